"""The rows that sum each method up, and their links."""

import json
import re
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pandas as pd
import pytest
from optuna_dashboard import get_note

import sdulearn
from project import Project
from sdulearn.experiments.comparison.significance import paired_interval
from sdulearn.experiments.studies import open_storage
from sdulearn.experiments.tracking.store import open_experiment
from sdulearn.experiments.viewers import Links
from simulated_gpu import simulated_gpu

pytestmark = pytest.mark.slow
NOTE = "mlflow.note.content"


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("rows") / "project")
    small = {"n_components": 30, "gamma": 0.1}
    project.set({"run.methods": ["qsg-atsdu", "pair", "constant"], "attack.other_norms": {}})
    project.set({"methods.pair": {"settings": small, "ablate": {}}})
    project.set({"methods.qsg-atsdu.ablate": {"alpha": [1e-5, 10.0], "ratio": ["1:1"]}})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        project.run_stages()
    return project


def row_of(project, method):
    (row,) = project.runs(f"params.stage = 'result' AND params.method = '{method}'")
    return row


def read(project, name):
    return json.loads((project.root / "results" / name).read_text())


def test_each_method_has_one_row_with_its_figures_and_settings(tracked):
    assert [row.data.params["method"] for row in tracked.results()] == [
        "qsg-atsdu",
        "pair",
        "constant",
    ]
    row = row_of(tracked, "qsg-atsdu").data
    seeds = [s["metrics"] for s in read(tracked, "datasets/digits/qsg-atsdu/attack.json")["seeds"]]
    for name, spread in {"clean": "clean_sd", "worst": "worst_sd", "certified": "cert_sd"}.items():
        assert row.metrics[name] == pytest.approx(fmean(seed[name] for seed in seeds), abs=1e-4)
        assert row.metrics[spread] == pytest.approx(stdev(seed[name] for seed in seeds), abs=1e-4)
    trials = tracked.runs("attributes.run_name LIKE 'trial %'")
    search = sum(trial.data.metrics["wall_s"] for trial in trials)
    assert 0 < row.metrics["fit_s"] == pytest.approx(row.metrics["total_s"] - search, abs=1e-3)
    assert row_of(tracked, "constant").data.tags["warning"] == "one class"
    assert "warning" not in row_of(tracked, "pair").data.tags
    for name, value in read(tracked, "datasets/digits/qsg-atsdu/best.json").items():
        assert float(row.params[f"chosen.{name}"]) == pytest.approx(value, rel=1e-3)
    assert row.params.items() >= {
        ("experiment", "repro-1"),
        ("pairs.wrong_answers", "0.0"),
        ("data.pairs", "350"),
        ("settings.n_steps", "10"),
        ("tune.trials", "3"),
        ("attack.steps", "3"),
    }
    assert "chosen.alpha" in row_of(tracked, "pair").data.params


def test_grouping_all_runs_by_method_gives_the_reports_figures(tracked):
    groups = defaultdict(list)
    for run in tracked.runs():
        for name, value in run.data.metrics.items():
            groups[run.data.params.get("method"), name].append(value)
    for method, figures in read(tracked, "metrics.json")["digits"].items():
        for name, figure in figures.items():
            assert fmean(groups[method, name]) == pytest.approx(figure, abs=1e-4)
    assert len(groups["qsg-atsdu (ablated)", "clean"]) == 3


def test_a_result_and_its_runs_link_to_each_other(tracked):
    row = row_of(tracked, "qsg-atsdu")
    runs = {run.info.run_id: run for run in tracked.runs()}
    linked = [runs[id] for id in re.findall(r"/runs/(\w+)\?", row.data.tags[NOTE])]
    (report,) = re.findall(r"/runs/(\w+)/artifacts/report.html", row.data.tags[NOTE])
    assert "report.html" in [file.path for file in tracked.client.list_artifacts(report)]
    stages = sorted(run.data.params["stage"] for run in linked)
    assert stages == ["ablate", *["attack"] * 3, "pairs", *["train"] * 3, "tune", "tune"]
    for run in linked:
        if run.data.params["stage"] != "pairs":
            assert f"/runs/{row.info.run_id}?" in run.data.tags[NOTE]
            assert f"/runs/{row.data.tags['tune_run']}?" in run.data.tags[NOTE]
    (study,) = tracked.studies()
    assert row.data.tags["study"] == study.study_name
    assert row.data.tags["best_trial_run"] == study.best_trial.user_attrs["mlflow_run"]


def test_models_have_telling_names_params_and_metrics(tracked):
    row = row_of(tracked, "pair")
    seeds = read(tracked, "datasets/digits/pair/attack.json")["seeds"]
    model_ids = re.findall(r"/models/([\w-]+)\?", row.data.tags[NOTE])
    assert len(model_ids) == len(seeds) == 2
    for seed, model_id in enumerate(model_ids):
        model = tracked.client.get_logged_model(model_id)
        assert model.name == f"pair-on-digits-seed-{seed}"
        assert model.params["n_components"] == "30"
        metrics = {metric.key: metric.value for metric in model.metrics}
        assert metrics["certified"] == seeds[seed]["metrics"]["certified"]
        assert metrics["fit_s"] > 0


def test_everything_is_described_and_idle_stages_leave_no_run(tracked):
    assert "result" in tracked.client.get_experiment_by_name("sdulearn").tags[NOTE]
    assert all(run.data.tags[NOTE] for run in tracked.runs())
    stages = {run.data.params["stage"] for run in tracked.runs("params.method = 'constant'")}
    assert stages == {"train", "attack", "result"}
    inputs = row_of(tracked, "pair").inputs.dataset_inputs
    assert {one.dataset.name for one in inputs} == {"digits", "digits-test"}


def test_each_ablation_is_a_curve_on_its_run(tracked):
    run_id = row_of(tracked, "qsg-atsdu").data.tags["ablate_run"]

    def curve(name):
        return [(m.step, m.value) for m in tracked.client.get_metric_history(run_id, name)]

    points = read(tracked, "datasets/digits/qsg-atsdu/ablate.json")
    clean = [point["seeds"][0]["clean"] for point in points]
    assert curve("alpha/clean") == [(1, clean[0]), (2, clean[1])]
    assert curve("alpha/value") == [(1, 1e-5), (2, 10.0)]
    assert curve("ratio/clean") == [(50, clean[2])]  # Half of the rows are in pairs.


def test_an_emptied_store_gets_the_same_runs_again(tracked, tmp_path, monkeypatch):
    monkeypatch.chdir(tracked.root)
    n_runs = len(tracked.runs())
    tracked.stage("track")
    assert len(tracked.runs()) == n_runs

    other = Project(tmp_path)
    other.add_empty_stores()
    monkeypatch.setenv("DVC_ROOT", str(other.root))
    tracked.stage("track")

    def content(project):
        return sorted(
            (run.info.run_name, sorted(run.data.params.items()), sorted(run.data.metrics.items()))
            for run in project.runs()
        )

    assert content(other) == content(tracked)
    assert len(list(other.root.glob("tracking/artifacts/models/*/artifacts/MLmodel"))) == 6


def test_compare_pairs_the_tracked_predictions_and_the_report_agrees(tracked, command, monkeypatch):
    monkeypatch.chdir(tracked.root)
    command("compare repro-* -o table.csv")
    table = pd.read_csv("table.csv", index_col="method")
    truth = np.load("data/pairs/digits/truth.npz")
    is_right = {}
    for method in ("pair", "qsg-atsdu"):
        files = sorted(Path("results/datasets/digits", method, "models").glob("*.sdu"))
        predicted = [sdulearn.load(file).predict(truth["X_test"]) for file in files]
        is_right[method] = 1.0 * (np.array(predicted) == truth["y_test"])
    interval = paired_interval(is_right["qsg-atsdu"], is_right["pair"])
    difference = table.clean["qsg-atsdu"] - table.clean["pair"]
    assert list(table.loc["qsg-atsdu", ["difference", "low", "high"]]) == pytest.approx(
        [difference, interval.low, interval.high], abs=2e-4
    )
    assert f"−{-100 * interval.low:.1f} to " in Path("results/report/report.md").read_text()
    assert "Did you mean repro-1?" in command("compare repro1", fails=True)


def test_a_result_without_predictions_keeps_its_figures(tmp_path, command, monkeypatch):
    Project.released(tmp_path, 2)
    monkeypatch.chdir(tmp_path)
    command("compare -o table.csv")
    table = pd.read_csv("table.csv", index_col="method")
    released = json.loads(Path("results/metrics.json").read_text())["mine"]
    assert table.clean.to_dict() == {name: one["clean"] for name, one in released.items()}
    assert list(table.verdict) == ["best", "no interval"]
    assert table.note.notna().all()


def test_each_experiment_gets_its_own_rows_and_a_repeated_name_replaces_them(
    project, command, monkeypatch
):
    def track(**changes):
        project.set({"run.methods": ["constant"]} | changes)
        project.stage("track")
        params = [row.data.params for row in project.results()]
        return sorted((one["experiment"], one["method"], one["device"]) for one in params)

    project.add_empty_stores()
    assert "dvc repro" in command("compare", fails=True)
    project.set({"run.methods": ["constant", "kmeans"], "seeds": 1, "attack.other_norms": {}})
    project.run_stages()
    first = [("repro-1", "constant", "auto"), ("repro-1", "kmeans", "auto")]
    assert track() == first
    assert track(device="cpu") == [*first, ("repro-2", "constant", "cpu")]
    monkeypatch.setenv("DVC_EXP_NAME", "wide")
    assert len(track(**{"run.methods": ["constant", "kmeans"]})) == 5
    assert track()[3:] == [("wide", "constant", "cpu")]
    assert track(device="auto")[3:] == [("wide", "constant", "auto")]

    for file in project.root.glob("tracking/artifacts/*/artifacts/predictions.npz"):
        file.unlink()
    assert "no interval" in command("compare repro-1")


def test_a_result_that_comes_while_the_ui_runs_is_linked_with_its_study(
    tracked, tmp_path, monkeypatch
):
    project = Project(tmp_path)
    shutil.copytree(
        tracked.root / "tracking", tmp_path / "tracking", ignore=shutil.ignore_patterns("artifacts")
    )
    monkeypatch.chdir(tracked.root)
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    links = Links(open_experiment("sdulearn"), open_storage(), "http://runs", "http://studies")
    links.update()
    monkeypatch.setenv("DVC_EXP_NAME", "later")
    tracked.stage("track")
    links.update()
    rows = project.runs("params.stage = 'result' AND params.method = 'qsg-atsdu'")
    assert [row.data.tags[NOTE].count("(http://studies/studies/1)") for row in rows] == [1, 1]
    note = get_note(project.studies()[0])
    assert all(note.count(row.info.run_id) == 1 for row in rows)


def test_gpu_time_reaches_the_result_only_from_a_gpu(tracked, project):
    assert not [run for run in tracked.runs() if {"gpu_s", "fit_gpu_s"} & run.data.metrics.keys()]
    project.set(
        {
            "seeds": 1,
            "device": "cuda",
            "tune.trials": 1,
            "attack.other_norms": {},
            "methods.qsg-atsdu.ablate": {},
        }
    )
    with simulated_gpu():
        project.run_stages()
    (row,) = project.results()
    assert row.data.metrics["fit_gpu_s"] > 0
    assert not row.data.tags["device"].startswith("CPU")
    for run in project.runs("params.method = 'qsg-atsdu' AND params.stage != 'result'"):
        assert min(run.data.metrics["gpu_s"], run.data.metrics["gpu_mib"]) > 0
