from pathlib import Path

from project import REPOSITORY
from sdulearn.experiments.project import FORMAT


def test_a_project_names_no_path_outside_itself(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert "accent" not in command("init project")
    files = [path for path in Path("project").rglob("*") if ".git" not in path.parts]
    assert not [path for path in files if path.is_symlink()]
    assert not [path for path in files if path.is_file() and str(REPOSITORY) in path.read_text()]


def test_an_accent_in_the_path_is_warned_of(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert "--queue` hangs" in command("init café")


def test_a_project_of_a_later_format_asks_for_an_upgrade(project, command):
    file = project.root / "dvc.yaml"
    file.write_text(file.read_text().replace(f"project_format: {FORMAT}", "project_format: 99"))
    for line in ("init .", "stage check"):
        assert "has format 99" in command(line, fails=True)
