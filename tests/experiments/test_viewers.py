"""The links that `sdulearn ui` writes into a study's note."""

from sdulearn.experiments.viewers import with_links


def test_what_a_user_wrote_before_and_after_the_links_stays():
    old, new = (f"- [pair](http://127.0.0.1:{port}/#/experiments/1/runs/ab)" for port in (1, 2))
    note = with_links("Before.\n", [old]) + "\n\nAfter, with [a link](notes.html)."
    assert with_links(note, [new]) == note.replace(old, new)
