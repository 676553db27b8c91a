"""The pipeline on users' files, and the models that it logs."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

import sdulearn
from problems import gaussians, make_problem, three_gaussians
from project import Project
from sdulearn import cli
from sdulearn.cli.example import write_example
from sdulearn.core.errors import InputError
from sdulearn.experiments.draws import read_pairs
from sdulearn.experiments.files import (
    DatasetFiles,
    MethodFiles,
    read_arrays,
    read_dataset_info,
    read_json,
)
from sdulearn.experiments.params import load_params
from sdulearn.experiments.results import AttackResults, TrainedSeed
from sdulearn.experiments.stages import train
from sdulearn.experiments.tracking.tracker import Tracker
from sdulearn.experiments.tracking.writer import MlflowWriter

pytestmark = pytest.mark.slow

QUICK = {
    "run.datasets": ["mine"],
    "run.methods": ["pair", "qsg-atsdu", "supervised", "constant"],
    "seeds": 1,
    "tune.trials": 1,
    "attack.other_norms": {},
    "ablate.seeds": 2,  # More than there are draws.
    "methods.pair.settings": {"gamma": 0.01, "alpha": 1e-3, "n_components": 50},
    "methods.supervised.settings": {"gamma": 0.01, "alpha": 1e-3, "n_components": 50},
}
ANSWERED = {"points": "data/points.csv", "pairs": "data/pairs.csv", "classes": 2}


def metrics(project):
    return json.loads((project.root / "results/metrics.json").read_text())["mine"]


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("own") / "project")
    write_example(project.root / "data")
    replay = {"answers": [20], "seeds": 1, "most_rows": 100}
    project.set(QUICK | {"datasets.mine": ANSWERED, "replay": replay})
    with pytest.MonkeyPatch.context() as patch, pytest.warns(UserWarning, match="needs labels"):  # noqa: PT031
        patch.chdir(project.root)
        project.run_stages()
    return project


def test_without_labels_every_stage_reports_estimates(answered):
    figures, new = metrics(answered), pd.read_csv(answered.root / "data/new.csv")
    model = sdulearn.load(answered.root / "results/datasets/mine/pair/models/0.sdu")
    accuracy = model.score(new, new.diagnosis == "benign")
    assert figures["pair"]["clean"] == pytest.approx(accuracy, abs=0.06)
    is_right = model.predict(new) == (new.diagnosis == "benign")
    certified = np.mean(is_right & (model.certified_radius(new) >= 0.3))
    assert figures["pair"]["certified"] == pytest.approx(certified, abs=0.1)
    assert figures["constant"]["clean"] == figures["constant"]["constant"] < 0.7
    assert figures["supervised"] == {}
    report = (answered.root / "results/report/report.md").read_text()
    assert "held-out pairs" in report
    assert "needs labels" in report


@pytest.mark.usefixtures("untracked")
def test_a_labelled_table_gives_a_model_of_raw_rows_and_named_classes(project):
    write_example(project.root / "data")
    entry = {"table": "data/new.csv", "label": "diagnosis"}
    project.set(
        QUICK | {"datasets.mine": entry, "run.methods": ["pair"], "methods.pair.ablate": {}}
    )
    project.run_stages()
    assert metrics(project)["pair"]["clean"] > 0.85
    model, new = (
        sdulearn.load("results/datasets/mine/pair/models/0.sdu"),
        pd.read_csv("data/new.csv"),
    )
    assert model.score(new, new.diagnosis) > 0.9
    # The encoding has seen the training rows alone.
    np.testing.assert_allclose(
        np.quantile(np.load("data/pairs/mine/rows.npy"), 0.5, 0, method="lower"), 0
    )


def write_labelled(project, n_rare, n_common):
    y = np.repeat(["rare", "common"], [n_rare, n_common])
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 4 * (y == "rare")[:, None]
    pd.DataFrame(X, columns=list("pqr")).assign(kind=y).to_csv("table.csv", index=False)
    entry = {"table": "table.csv", "label": "kind"}
    project.set(QUICK | {"datasets.mine": entry, "methods.pair.ablate": {}})


@pytest.mark.parametrize(
    ("settings", "n_used", "common_share"),
    [
        ({}, 2000, 0.94),
        ({"pairs.most_test_rows": 100}, 2000, 0.94),
        ({"datasets.mine.positive": ["rare"]}, 2000, 0.94),
        ({"datasets.mine.prior": 0.75}, 480, 0.75),
    ],
)
def test_a_table_is_used_whole_unless_a_prior_is_asked_for(project, settings, n_used, common_share):
    write_labelled(project, n_rare=120, n_common=1880)
    project.set(settings)
    project.prepare()
    info, truth = read_dataset_info("mine"), read_arrays(DatasetFiles("mine").truth)
    drawn = truth["y_train"][read_pairs(DatasetFiles("mine"), seed=0).rows]
    assert (info.source_rows, info.used_rows) == (2000, n_used)
    assert len(drawn) + len(truth["y_test"]) == n_used
    for y in (drawn, truth["y_test"]):
        assert np.mean(y == info.classes.index("common")) == pytest.approx(common_share)
    assert info.prior == pytest.approx(drawn.mean())


@pytest.mark.usefixtures("untracked")
def test_a_balanced_table_has_its_classes_named_and_refuses_the_papers_risks(project):
    write_labelled(project, n_rare=100, n_common=100)
    project.set({"run.methods": ["pair", "su-sl"], "seeds": 2})
    project.prepare()
    for stage in ("tune", "train", "attack"):
        project.stage(stage, "mine", "pair")
    attacked = read_json(MethodFiles("mine", "pair").attack, AttackResults)
    assert min(seed.metrics.clean for seed in attacked.seeds) > 0.95
    with pytest.warns(UserWarning, match="su-sl was refused.*balanced"):
        project.stage("tune", "mine", "su-sl")


@pytest.mark.usefixtures("untracked")
def test_a_false_alarm_does_not_call_the_pipelines_own_pairs_not_random(project, monkeypatch):
    monkeypatch.setattr("sdulearn.evaluation.assumptions._is_significant", lambda *_: True)
    write_labelled(project, n_rare=100, n_common=200)
    project.prepare()
    project.stage("tune", "mine", "pair")
    with warnings.catch_warnings(action="error"):
        train.run(load_params(), Tracker(load_params(), MlflowWriter("sdulearn")), "mine", "pair")
    (seed,) = read_json(MethodFiles("mine", "pair").train, list[TrainedSeed])
    assert seed.withheld == train.FALSE_ALARM


def test_a_replay_without_labels_is_skipped_with_the_reason(answered):
    assert "not replayed" in (answered.root / "results/report/report.md").read_text()
    assert not answered.runs("params.stage = 'replay'")


def test_a_missing_file_is_named_before_any_work(project):
    project.set(QUICK | {"datasets.mine": ANSWERED})
    with pytest.raises(InputError, match=r"datasets\.mine\.points: there is no file"):
        project.stage("check")


def test_a_logged_model_loads_by_its_run(answered):
    new = pd.read_csv(answered.root / "data/new.csv")[:5]
    saved = sdulearn.load(answered.root / "results/datasets/mine/pair/models/0.sdu")
    (run,) = answered.runs(
        "params.stage = 'train' and params.seed = '0' and params.method = 'pair'"
    )
    loaded = answered.load_model(f"runs:/{run.info.run_id}/model")
    np.testing.assert_array_equal(loaded.predict(new).score, saved.decision_function(new))
    assert not list(answered.root.rglob("tracking/**/*.pkl"))


def test_a_temporary_experiment_reads_and_extends_the_projects_ledger(project):
    def sides():
        (file,) = project.root.glob("held-out/*.json")
        return json.loads(file.read_text())["paired"]

    write_example(project.root / "data")
    answers = pd.read_csv("data/pairs.csv")
    answers[:100].to_csv("data/pairs.csv", index=False)
    project.set(QUICK | {"datasets.mine": ANSWERED, "run.methods": ["pair"]})
    project.drop_other_datasets()
    project.commit()
    project.prepare()  # The ledger is not committed, so DVC's copy of the project lacks it.
    first = sides()

    answers[::-1].to_csv("data/pairs.csv", index=False)
    project.dvc("exp", "run", "--temp", "pairs")
    assert first.items() < sides().items()


def test_an_edit_of_the_users_file_reruns_the_steps_that_read_it(project):
    write_example(project.root / "data")
    project.set(QUICK | {"datasets.mine": ANSWERED, "run.methods": ["constant"]})
    project.commit()
    assert len(project.repro("pairs")) == 3
    pairs = project.root / "data/pairs.csv"
    pairs.write_text(pairs.read_text().replace("same", "different", 1))
    project.set({"run.datasets": ["mine", "digits"]})
    added = {"fetch@digits", "encode@digits", "pairs@digits"}
    assert project.repro("pairs") == {"fetch@mine", "pairs@mine", *added}


def write_made_up_answers(project, n_random):
    """Write pairs of neighbours, marked as chosen if random ones follow. Return new rows."""
    rng = np.random.default_rng(0)
    X, y = gaussians(4000, rng, gap=2.5)
    points = pd.DataFrame(X, columns=list("pqrs"))
    nearest = NearestNeighbors(n_neighbors=1).fit(X[:2000]).kneighbors(return_distance=False)
    near = np.c_[np.arange(300), nearest[:300]]
    pairs = pd.DataFrame(np.r_[near, rng.choice(2000, (n_random, 2), replace=False)])
    pairs.columns = ["a", "b"]
    pairs["answer"] = np.where(y[pairs.a] == y[pairs.b], "same", "different")
    if n_random:
        pairs["chosen"] = pairs.index < len(near)
    (project.root / "data").mkdir(exist_ok=True)
    points[:2000].to_csv(project.root / "data/points.csv", index_label="id")
    pairs.to_csv(project.root / "data/pairs.csv", index=False)
    return points[2000:], y[2000:]


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
def test_pairs_of_neighbours_are_tuned_and_trained_on_and_give_no_figure(project, capsys):
    write_made_up_answers(project, n_random=0)
    project.set(QUICK | {"datasets.mine": ANSWERED, "run.methods": ["pair", "su-sl"]})
    project.set({"methods.su-sl.settings": {"n_components": 20}})
    with pytest.warns(UserWarning, match=r"mine.*more alike"):
        project.run_stages()

    assert metrics(project) == {"pair": {}, "su-sl": {}}
    assert (project.root / "results/datasets/mine/su-sl/models/0.sdu").exists()
    report = (project.root / "results/report/report.md").read_text()
    assert re.search("No accuracy.*random pairs", report, re.DOTALL)
    assert "| clean |" not in report
    for run in project.runs("params.stage = 'result'"):
        assert "more alike" in run.data.tags["withheld"]
        assert not {"clean", "est_clean"} & run.data.metrics.keys()
    assert cli.run(["register"]) != 0
    assert "cannot be ranked" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
@pytest.mark.usefixtures("untracked")
def test_pairs_that_are_marked_as_chosen_train_and_the_others_estimate(project):
    new, truth = write_made_up_answers(project, n_random=500)
    project.set(QUICK | {"datasets.mine": ANSWERED, "run.methods": ["pair"]})
    project.set({"methods.pair.ablate": {}})
    project.run_stages()

    folder = project.root / "results/datasets/mine/pair"
    model = sdulearn.load(folder / "models/0.sdu")
    low, high = json.loads((folder / "attack.json").read_text())["seeds"][0]["interval"]
    assert low < model.score(new, truth) < high
    assert model.estimator_.withheld_reason_ is None
    assert np.load("data/pairs/mine/draws/0.npz")["is_chosen"].any()


def test_the_classes_of_own_pairs_are_counted_and_a_private_table_closes_the_folders(project):
    problem = make_problem(400, 0, draw=three_gaussians)
    pd.DataFrame(problem.X, columns=list("wxyz")).to_csv("points.csv", index_label="id")
    pairs = pd.DataFrame(problem.supervision.pairs, columns=["a", "b"])
    pairs.assign(same=problem.supervision.answers > 0).to_csv("pairs.csv", index=False)
    Path("points.csv").chmod(0o600)
    entry = {"points": "points.csv", "pairs": "pairs.csv"}
    project.set({"run.datasets": ["mine"], "run.methods": ["pair"], "datasets.mine": entry})
    project.stage("check")
    project.prepare()
    assert read_dataset_info("mine").n_classes == 3
    assert not Path("results").stat().st_mode & 0o077
