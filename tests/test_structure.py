"""What dvc.yaml and the imports promise."""

import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from project import REPOSITORY
from sdulearn.experiments.stages import SUBJECTS

STAGES = {
    name: stage.get("do", stage)
    for name, stage in YAML(typ="safe").load(REPOSITORY / "dvc.yaml")["stages"].items()
}


def test_dvc_yaml_and_the_command_know_the_same_stages():
    steps = [step for stage in STAGES.values() for step in stage["cmd"].split()[2].split("+")]
    assert steps == list(SUBJECTS)


def test_dvc_yaml_names_no_path_of_the_package():
    text = (REPOSITORY / "dvc.yaml").read_text()
    assert ".py" not in text
    assert "src" not in text


@pytest.mark.slow
def test_tune_and_train_need_no_true_label(project):
    project.prepare()
    for path in ("data/pairs/digits/truth.npz", "data/fetched/digits.npz"):
        (project.root / path).unlink()
    for stage in ("tune", "train"):
        project.stage(stage, "digits", "qsg-atsdu")
    assert len(list(project.root.glob("results/datasets/digits/qsg-atsdu/models/*.sdu"))) == 2


@pytest.mark.parametrize(
    "steps",
    [
        {
            "import sdulearn.cli": {"numpy", "torch"},
            "import sdulearn.experiments.stages": {
                "mlflow",
                "optuna",
                "pandas",
                "sqlalchemy",
                "torch",
            },
            "from sdulearn.experiments.stages import report, track": {"sklearn", "torch"},
        },
        {
            "from sdulearn import *": {"lightgbm", "mlflow", "optuna"},
            "import sdulearn.model_selection, sdulearn.cli.fit": {
                "mlflow",
                "ruamel.yaml",
                "sdulearn.experiments",
            },
        },
    ],
    ids=["commands", "library"],
)
@pytest.mark.slow
def test_imports_stay_light(steps):
    """The steps share a process, which ends without unloading what they have imported."""
    lines = [f"{code}; print(*sys.modules, flush=True)" for code in steps]
    script = "; ".join(["import gc, os, sys; gc.disable()", *lines, "os._exit(0)"])
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    for unwanted, loaded in zip(steps.values(), printed.splitlines(), strict=True):
        assert "sdulearn" in loaded.split()
        assert not unwanted.intersection(loaded.split())


def test_telemetry_is_off_unless_the_user_has_chosen():
    script = (
        "import os, sdulearn.experiments.tracking as _;"
        "print(os.environ['MLFLOW_DISABLE_TELEMETRY'], os.environ['MLFLOW_UV_AUTO_DETECT'])"
    )
    chosen = {"MLFLOW_UV_AUTO_DETECT": "true"}
    output = subprocess.check_output([sys.executable, "-c", script], text=True, env=chosen)
    assert output.split() == ["true", "true"]
    assert "analytics = false" in (REPOSITORY / ".dvc/config").read_text()
