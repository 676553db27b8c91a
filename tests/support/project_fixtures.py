import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project with tiny settings, as the working directory."""
    from project import Project

    project = Project.create(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project


@pytest.fixture
def untracked(project):
    """The same, for a test that reads only its files: its stages log nothing to MLflow."""
    project.is_tracked = False
    return project
