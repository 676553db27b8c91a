"""The package as a wheel, installed outside the checkout."""

import subprocess
import sys
import sysconfig

import pytest

from project import REPOSITORY, TINY, Project
from sdulearn import cli

pytestmark = pytest.mark.slow


def test_init_gives_a_project_that_runs(tmp_path, monkeypatch):
    # An environment with this one's libraries, but not its link to the checkout.
    python = tmp_path / "env/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    install = ["install", "--no-deps", "--no-index", "--ignore-installed", *tmp_path.glob("*.whl")]
    subprocess.run([python, "-m", "pip", *install], check=True)

    monkeypatch.delenv("PYTHONPATH", raising=False)
    Project(tmp_path, python.parent).run("sdulearn", "init", "project")
    project = Project(tmp_path / "project", python.parent)
    assert not (project.root / "src").exists()
    for name in ("dvc.yaml", "params.yaml"):
        assert (project.root / name).read_bytes() == (REPOSITORY / name).read_bytes()

    assert cli.run(["example", str(project.root / "data")]) == 0
    entry = {"points": "data/points.csv", "pairs": "data/pairs.csv", "classes": 2}
    project.set(
        TINY
        | {
            "datasets.mine": entry,
            "run.datasets": ["mine"],
            "run.methods": ["constant"],
            "seeds": 1,
        }
    )
    project.drop_other_datasets()
    project.add_empty_stores()
    assert project.run("dvc", "repro").count("Running stage") == 6
    (result,) = project.results()
    assert result.data.metrics["clean"] == result.data.metrics["constant"]
    assert {run.info.status for run in project.runs()} == {"FINISHED"}

    params = (project.root / "params.yaml").read_text()
    assert "Kept" in project.run("sdulearn", "init", ".")
    assert (project.root / "params.yaml").read_text() == params
