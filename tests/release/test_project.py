"""A project that a release made, with its stores and its logged models, lives on.

Each project-N.tar.xz was written once, by the release that brought format N: one tiny run on
made-up pairs. The first has QSG-ATSDU alone. The others have `pair` too, and registered it.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sdulearn
import shortcuts
from forked import printed_by
from project import REPOSITORY, Project
from sdulearn import cli
from sdulearn.experiments.params import load_params
from sdulearn.experiments.project import project_format
from sdulearn.experiments.stages.check import check_params
from sdulearn.experiments.tracking.store import open_experiment
from sdulearn.models.method_table import PLAIN_STEPS

RESULTS = "results/datasets/mine/qsg-atsdu"


@pytest.fixture
def released(request, tmp_path, monkeypatch):
    """As it is after the package was upgraded. The link of format 1 leads to today's code."""
    root = Project.released(tmp_path / "project", request.param).root
    if request.param == 1:
        (root / "src").mkdir()
        (root / "src/sdulearn").symlink_to(Path(sdulearn.__file__).parent)
    monkeypatch.chdir(root)
    shortcuts.take_all(monkeypatch)
    return Project(root)


def of_format(*formats):
    return pytest.mark.parametrize("released", formats, indirect=True)


@of_format(1, 2, 3)
def test_its_params_stay_valid(released):
    released.set({"run.methods": list(load_params().methods)})
    params = load_params()
    check_params(params)
    assert params.method("qsg-atsdu").settings["n_steps"] < 100  # It was made tiny.


@pytest.mark.slow
@of_format(1, 2)
def test_a_new_run_keeps_the_runs_the_study_and_the_figures(released):
    params = Path("params.yaml").read_bytes()
    figures = json.loads(Path("results/metrics.json").read_text())["mine"]["qsg-atsdu"]
    best = json.loads(Path(RESULTS, "best.json").read_text())
    runs = {run.info.run_id: run.data.metrics for run in released.runs()}
    trials = [(trial.params, trial.value) for trial in released.studies()[0].trials]

    assert cli.run(["init", "."]) == 0
    assert Path("params.yaml").read_bytes() == params
    # The releases took the paper's plain steps, so only those can repeat their figures.
    released.set({f"methods.qsg-atsdu.settings.{key}": value for key, value in PLAIN_STEPS.items()})
    assert "train@mine-qsg-atsdu" in released.repro()

    today = {run.info.run_id: run.data.metrics for run in released.runs()}
    assert runs.items() <= today.items()
    assert [(trial.params, trial.value) for trial in released.studies()[0].trials] == trials
    assert json.loads(Path(RESULTS, "best.json").read_text()) == pytest.approx(best)
    result, *_ = released.runs("params.stage = 'result' AND params.method = 'qsg-atsdu'")
    assert result.info.run_id not in runs
    # They rest on the estimated class share, which version 0.1 took at its likeliest value.
    assert {name: result.data.metrics[name] for name in figures} == pytest.approx(figures, abs=2e-3)

    # The names of the metrics, on the same kinds of run.
    def names(ids):
        runs = map(released.client.get_run, ids)
        return {(run.data.params["stage"], name) for run in runs for name in run.data.metrics}

    lost = names(runs) - names(today.keys() - runs.keys())
    assert {stage for stage, _ in lost} <= {"check", "register"}


@pytest.mark.slow
@of_format(1, 2, 3)
@pytest.mark.forks
def test_its_logged_model_loads_beside_todays_package_and_on_its_own(released, monkeypatch):
    open_experiment("sdulearn")  # As any stage does, which mends the paths of a moved project.
    (seed,) = json.loads(Path(RESULTS, "train.json").read_text())
    uri = f"runs:/{seed['run']}/model"
    points = pd.read_csv("data/points.csv")
    expected = sdulearn.load(Path(RESULTS, "models/0.sdu")).decision_function(points)
    np.testing.assert_allclose(released.load_model(uri).predict(points).score, expected)

    if project_format(Path()) != 2:  # Alone, a model runs its own code. One format shows that.
        return
    monkeypatch.setenv("MLFLOW_TRACKING_URI", released.client.tracking_uri)
    script = (
        f"import mlflow, pandas; model = mlflow.pyfunc.load_model('{uri}');"
        "print(model.predict(pandas.read_csv('data/points.csv')).score[0])"
    )
    alone = printed_by(script, released.root).split()[-1]
    assert float(alone) == pytest.approx(expected[0])


@pytest.mark.slow
@of_format(2)
def test_its_registered_model_predicts_what_it_did_and_gets_a_next_version(released):
    open_experiment("sdulearn")
    points = pd.read_csv("data/points.csv")
    first = released.load_model("models:/mine@champion").predict(points)
    np.testing.assert_allclose(first.score[:3], [1.77565911, 0.47798279, 2.25294072], rtol=1e-6)

    released.set({"datasets.mine.classes": 2})  # The changelog's step, in place of a count.
    assert cli.run(["register"]) == 0  # From the release's results, with no stage run again.
    assert released.client.get_registered_model("mine").aliases == {"champion": 2}
    second = released.load_model("models:/mine@champion").predict(points)
    assert np.mean(second.prediction == first.prediction) > 0.95


@of_format(3)
def test_its_results_are_compared_and_its_registered_model_is_known(released, command):
    command("init .")
    command("compare -o table.csv")
    table = pd.read_csv("table.csv", index_col="method")
    figures = json.loads(Path("results/metrics.json").read_text())["mine"]
    assert table.clean.to_dict() == {name: one["clean"] for name, one in figures.items()}
    assert table.low.count() == 1  # An interval, from the stored predictions.

    served = released.load_model("models:/mine@champion").predict(pd.read_csv("data/points.csv"))
    np.testing.assert_allclose(served.score[:3], [2.45527396, 1.40479956, 2.87527462], rtol=1e-6)
    command("register")
    assert released.client.get_registered_model("mine").aliases == {"champion": 1}


@pytest.mark.slow
@of_format(3)
def test_a_new_search_keeps_the_trials_and_the_held_out_rows(released, command):
    (ledger,) = Path("held-out").iterdir()
    sides = json.loads(ledger.read_text())
    held_out = dict(np.load("data/pairs/mine/truth.npz"))
    runs = {run.info.run_id: run.data.metrics for run in released.runs()}
    trials = [(trial.params, trial.value) for trial in released.studies()[0].trials]

    command("init .")
    released.prepare()
    released.stage("tune", "mine", "qsg-atsdu")
    assert json.loads(ledger.read_text()) == sides
    np.testing.assert_array_equal(
        np.load("data/pairs/mine/truth.npz")["similar"], held_out["similar"]
    )
    assert runs.items() < {run.info.run_id: run.data.metrics for run in released.runs()}.items()
    assert [(trial.params, trial.value) for trial in released.studies()[0].trials] == trials


@of_format(1, 2)
def test_a_stage_asks_for_init_which_keeps_the_old_dvc_yaml(released, command):
    old = Path("dvc.yaml").read_bytes()
    backup = Path(f"dvc.yaml.format-{project_format(Path())}")
    assert "sdulearn init ." in command("stage check", fails=True)
    assert backup.name in command("init .")
    assert "Upgraded" not in command("init .")
    assert backup.read_bytes() == old
    assert Path("dvc.yaml").read_bytes() == (REPOSITORY / "dvc.yaml").read_bytes()
    assert not Path("src").exists()


@of_format(1)
@pytest.mark.parametrize("fate", ["dangles", "became a copy"])
def test_init_mends_a_link_that_broke(released, fate):
    link = Path("src/sdulearn")
    link.unlink()
    if fate == "dangles":
        link.symlink_to(released.root / "a-colleagues-environment")
    else:
        link.mkdir()
        (link / "__init__.py").write_text("EDITED = True\n")
    assert cli.run(["init", "."]) == 0
    assert not link.is_symlink()
    assert not link.exists()
    assert Path("dvc.yaml").read_bytes() == (REPOSITORY / "dvc.yaml").read_bytes()
    kept = [path.read_text() for path in Path().glob("src/*/__init__.py")]
    assert kept == ([] if fate == "dangles" else ["EDITED = True\n"])
