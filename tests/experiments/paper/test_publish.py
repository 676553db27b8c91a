from pathlib import Path

import pytest

from sdulearn import cli
from sdulearn.experiments.paper import running

OLD_PAGE = "# Reproducing the paper\nOld."
NEW_PAGE = "# Reproducing the paper\nNew."
PUBLISHED = Path("docs/reproduction")


@pytest.fixture(autouse=True)
def checkout_with_a_finished_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = Path("paper/results/report/paper")
    for folder, page, picture in [(PUBLISHED, OLD_PAGE, "old.png"), (written, NEW_PAGE, "new.png")]:
        folder.mkdir(parents=True)
        (folder / "README.md").write_text(page)
        (folder / picture).touch()
    monkeypatch.setattr(running, "run_project", lambda *_: 0)


def test_the_small_run_replaces_the_page_and_its_pictures():
    assert cli.run(["paper", "--small"]) == 0
    assert (PUBLISHED / "README.md").read_text() == NEW_PAGE
    assert sorted(file.name for file in PUBLISHED.iterdir()) == ["README.md", "new.png"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    ["", "--small --plan", "--small --seeds 1", "--small --datasets a9a", "--small --methods nsu"],
)
def test_no_other_run_is_published(arguments):
    assert cli.run(["paper", *arguments.split()]) == 0
    assert (PUBLISHED / "README.md").read_text() == OLD_PAGE


def test_a_run_that_failed_is_not_published(monkeypatch):
    monkeypatch.setattr(running, "run_project", lambda *_: 255)
    assert cli.run(["paper", "--small"]) == 255
    assert (PUBLISHED / "README.md").read_text() == OLD_PAGE


def test_another_page_in_that_place_is_kept():
    (PUBLISHED / "README.md").write_text("# My notes")
    assert cli.run(["paper", "--small"]) == 0
    assert (PUBLISHED / "README.md").read_text() == "# My notes"
    assert (PUBLISHED / "old.png").exists()
