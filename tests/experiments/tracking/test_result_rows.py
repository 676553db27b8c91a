"""The rows that sum each method up, and their links."""

import json
import re
from collections import defaultdict
from statistics import fmean, stdev

import pytest

from project import Project
from simulated_gpu import simulated_gpu

pytestmark = pytest.mark.slow
NOTE = "mlflow.note.content"


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("rows") / "project")
    small = {"n_components": 30, "gamma": 0.1}
    project.set({"run.methods": ["qsg-atsdu", "pair", "constant"]})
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
    assert row.metrics["fit_s"] > 0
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
    assert curve("ratio/clean") == [(1, clean[2])]


def test_an_emptied_store_gets_the_same_runs_again(tracked, tmp_path, monkeypatch):
    monkeypatch.chdir(tracked.root)
    n_runs = len(tracked.runs())
    tracked.stage("track")
    assert len(tracked.runs()) == n_runs

    other = Project(tmp_path)
    monkeypatch.setenv("DVC_ROOT", str(other.root))
    tracked.stage("track")

    def content(project):
        return sorted(
            (run.info.run_name, sorted(run.data.params.items()), sorted(run.data.metrics.items()))
            for run in project.runs()
        )

    assert content(other) == content(tracked)
    assert len(list(other.root.glob("tracking/artifacts/models/*/artifacts/MLmodel"))) == 6


def test_each_experiment_gets_its_own_rows_and_a_repeated_name_replaces_them(project, monkeypatch):
    def run(epsilon):
        project.set({"run.methods": ["constant"], "seeds": 1, "threat.epsilon": epsilon})
        project.run_stages()
        params = [row.data.params for row in project.results()]
        return sorted((one["experiment"], one["threat.epsilon"]) for one in params)

    assert run(0.1) == [("repro-1", "0.1")]
    assert run(0.2) == [("repro-1", "0.1"), ("repro-2", "0.2")]
    monkeypatch.setenv("DVC_EXP_NAME", "wide")
    assert run(0.3)[2:] == [("wide", "0.3")]
    assert run(0.4)[2:] == [("wide", "0.4")]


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
