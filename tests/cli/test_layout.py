"""How the commands lay out what they print."""

from sdulearn.cli.layout import aligned, grid


def test_users_text_is_never_markup(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = "[bold]a[/b] :smile: \\[x] 12"
    assert aligned([("Classes", text)]) == f"Classes    {text}"
    assert grid([[text, text]]) == f"{text}  {text}"


def test_sentences_wrap_but_paths_and_tables_stay_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "dumb")
    path = "a-long/" * 30
    table = grid([["class", path], ["猫", "5"]])
    lines = aligned([("Doubt", "word " * 30), ("Wrote", path), ("Classes", table)]).splitlines()
    assert [len(line) for line in lines[:2]] == [100, 70]
    assert lines[2:4] == [f"Wrote      {path}", f"Classes    class  {path}"]
    # The character is two cells wide.
    assert lines[4] == " " * 11 + "猫" + "5".rjust(len(path) + 5)
