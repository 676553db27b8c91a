"""DVC on a tiny project. test_installed.py has a whole run with every stage in its own process."""

import json
import shutil
from collections import Counter
from pathlib import Path

import dvc.api
import numpy as np
import pytest
import requests

import sdulearn
from manual import examples
from notebook_runs import pictures_of
from project import PATIENCE, REPOSITORY, Project, loopback
from sdulearn.experiments import stages

pytestmark = pytest.mark.slow
ON_METHOD = ("tune", "train", "attack", "ablate")


def stages_of(dataset):
    return {
        f"fetch@{dataset}",
        f"encode@{dataset}",
        f"pairs@{dataset}",
        f"replay@{dataset}",
        *(f"{s}@{dataset}-qsg-atsdu" for s in ON_METHOD),
    }


README_EXPERIMENT, README_COMPARE, _ = examples("README.md")[1].commands
EVERY_STAGE = {"report", *stages_of("digits")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A project as `sdulearn init` makes it, after its first run."""
    project = Project.create(tmp_path_factory.mktemp("pipeline") / "project")
    project.set({"replay": {"answers": [20], "seeds": 1, "most_rows": 100}})
    project.set({"methods.pair.settings": {"gamma": 0.01, "alpha": 1e-3, "n_components": 30}})
    project.drop_other_datasets()
    project.run("git", "init", "--quiet")
    project.first_commit = project.commit()
    assert project.repro() == EVERY_STAGE
    assert len(project.started) == 6
    project.commit()
    return project


@pytest.fixture
def copied(finished, tmp_path):
    return finished.copy(tmp_path / "copy")


@pytest.fixture(scope="module")
def two_experiments(finished, tmp_path_factory):
    project = finished.copy(tmp_path_factory.mktemp("two") / "copy")
    project.dvc(*README_EXPERIMENT.split()[1:])
    return project


def test_every_stage_trial_seed_and_point_is_a_finished_run(finished):
    runs = {run.info.run_id: run for run in finished.runs("params.stage != 'result'")}
    parents = {key: run.data.tags.get("mlflow.parentRunId") for key, run in runs.items()}
    recorded = {path.read_text().strip() for path in (finished.root / "tracking/run-ids").iterdir()}
    assert recorded == {key for key, parent in parents.items() if parent is None}
    assert len(recorded) == len(EVERY_STAGE - {"encode@digits"})  # It has nothing to do.
    children = Counter(runs[parent].data.params["stage"] for parent in parents.values() if parent)
    assert children == {"tune": 3, "train": 2, "attack": 2, "ablate": 3}
    for run in runs.values():
        tags, metrics = run.data.tags, run.data.metrics
        assert run.info.status == "FINISHED"
        assert tags["mlflow.source.git.commit"] == finished.first_commit
        assert "data" in tags
        assert min(metrics["wall_s"], metrics["peak_mib"]) > 0
        assert not tags["device"].startswith("CPU") or "gpu_s" not in metrics
    (result,) = finished.results()
    assert max(map(len, result.data.metrics)) <= 10  # The compare page cuts longer names.


def test_the_study_holds_the_trials_and_its_best_is_trained(finished):
    (study,) = finished.studies()
    for trial in study.trials:
        run = finished.client.get_run(trial.user_attrs["mlflow_run"])
        assert run.data.metrics["score"] == pytest.approx(trial.value)
    (seed,) = finished.runs("params.stage = 'train' and params.seed = '1'")
    assert {name: float(seed.data.params[name]) for name in study.best_params} == study.best_params
    assert len(finished.client.get_metric_history(seed.info.run_id, "loss")) >= 10
    assert len(seed.outputs.model_outputs) == 1


def test_a_logged_model_of_features_takes_both_floats_and_no_nan(finished):
    folder = finished.root / "results/datasets/digits/qsg-atsdu"
    run_id = json.loads((folder / "train.json").read_text())[0]["run"]
    loaded = finished.load_model(f"runs:/{run_id}/model")
    X = np.load(finished.root / "data/pairs/digits/rows.npy")
    expected = sdulearn.load(folder / "models/0.sdu").decision_function(X)
    for kind in (np.float32, np.float64):
        np.testing.assert_array_equal(loaded.predict(X.astype(kind)).score, expected)
    X[1, 2] = np.nan
    with pytest.raises(ValueError, match=r"row 1.*'3'.*NaN"):
        loaded.predict(X)


def test_dvc_shows_metrics_and_plots(finished, tmp_path):
    figures = dvc.api.metrics_show(repo=str(finished.root))["digits"]["qsg-atsdu"]
    (result,) = finished.results()
    assert figures == pytest.approx({name: result.data.metrics[name] for name in figures}, abs=1e-4)
    assert figures.keys() == {"clean", "balanced", "constant", "worst", "certified"}
    finished.dvc("plots", "show", "--out", tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert "digits-robustness.png" in page
    assert "digits.qsg-atsdu.json" in page


def test_the_analysis_notebook_reads_both_stores(finished, monkeypatch):
    (finished.root / "notebooks").mkdir()
    monkeypatch.chdir(finished.root / "notebooks")
    # The notebook sets both.
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._tracking_uri", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    assert pictures_of("analysis.ipynb") == 2


def files_under(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_change_reruns_only_what_it_touches_and_going_back_reruns_nothing(copied):
    folder = copied.root / "results/datasets/digits/qsg-atsdu"
    before = files_under(folder)
    copied.set({"attack.steps": 2})
    assert copied.repro() == {"attack@digits-qsg-atsdu", "report"}
    after = files_under(folder)
    assert after.keys() == before.keys()
    assert after["train.json"] == before["train.json"]

    copied.run("git", "checkout", "params.yaml")
    n_runs = len(copied.runs())
    assert copied.repro() == set()
    assert len(copied.runs()) == n_runs
    steps = {
        row.data.params["experiment"]: row.data.params["attack.steps"] for row in copied.results()
    }
    assert steps == {"repro-1": "3", "repro-2": "2"}


def test_a_method_runs_alone_and_whole_if_it_is_forced_or_the_cache_is_gone(copied):
    stage, whole = "method@digits-constant", {f"{step}@digits-constant" for step in ON_METHOD}
    folder = copied.root / "results/datasets/digits/constant"
    copied.set({"run.methods": ["qsg-atsdu", "constant"]})
    assert copied.repro("method") == {"pairs@digits", *whole}

    before = files_under(folder)
    copied.set({"methods.constant.ablate": {"pairs": [0.5]}, "tune.workers": 2})
    assert copied.repro("method") == {"ablate@digits-constant"}
    assert copied.started == {"check", stage}
    assert before.items() - files_under(folder).items() == {("ablate.json", b"[]\n")}
    assert copied.repro("--force", "--single-item", stage) == whole

    shutil.rmtree(copied.root / ".dvc/cache")
    copied.set({"attack.steps": 2})
    assert copied.repro("--single-item", "check", stage) == whole


def test_a_queued_sweep_of_the_attack_fits_nothing_and_gives_a_result_for_each_value(copied):
    copied.dvc("exp", "run", "--queue", "--name", "steps", "-S", "attack.steps=2,3")
    assert copied.run_queue() == {"attack@digits-qsg-atsdu", "report"}
    rows = {row.data.params["experiment"]: row.data for row in copied.results()}
    steps = {name: row.params["attack.steps"] for name, row in rows.items()}
    assert steps == {"repro-1": "3", "steps-1": "2", "steps-2": "3"}
    assert len({row.tags["train_run"] for row in rows.values()}) == 1


def test_a_checkout_runs_its_own_code_and_not_the_installed_one(project):
    """A temporary or queued experiment is such a checkout."""
    shutil.copytree(REPOSITORY / "src", project.root / "src")
    with (project.root / Path(stages.__file__).relative_to(REPOSITORY)).open("a") as code:
        code.write("print(__file__)\n")
    assert str(project.root) in project.run("sdulearn", "stage", "encode", "digits")


def test_an_experiment_logs_to_the_projects_stores(two_experiments):
    rows = {row.data.params["experiment"]: row.data for row in two_experiments.results()}
    assert {name: row.params["pairs.wrong_answers"] for name, row in rows.items()} == {
        "repro-1": "0.0",
        "noisy": "0.2",
    }
    assert len(two_experiments.studies()) == 2
    here = two_experiments.root.as_uri() + "/tracking"
    assert all(run.info.artifact_uri.startswith(here) for run in two_experiments.runs())


def test_compare_shows_both_experiments(two_experiments, command, monkeypatch):
    monkeypatch.chdir(two_experiments.root)
    assert {"repro-1", "noisy"} <= set(command(README_COMPARE.removeprefix("sdulearn ")).split())


def test_a_mistyped_key_stops_everything_before_any_work(project, capsys):
    project.set({"methods.qsg-atsdu.settings.n_step": 5})
    project.commit()
    assert project.dvc("repro", fails=True) == set()
    assert "Did you mean n_steps?" in capsys.readouterr().err
    assert not list((project.root / "data").iterdir())


def test_a_name_in_params_never_reaches_the_shell(project):
    project.set({"paper.experiments": ["grid;touch X"], "run.methods": ["pair;touch Y"]})
    project.commit()
    output = project.start("dvc", "repro", "--keep-going").communicate(timeout=PATIENCE)[0]
    assert "params.yaml: " in output
    assert not list(project.root.glob("[XY]"))


def test_the_printed_link_shows_the_experiments_side_by_side(two_experiments, browser_page):
    page = browser_page
    page.set_viewport_size({"width": 1280, "height": 900})
    rows = {row.info.run_name: row.data for row in two_experiments.results()}
    with two_experiments.ui() as (runs, studies):
        # At a first visit, MLflow gives a quarter of the window to its assistant.
        page.add_init_script("localStorage['mlflow.assistant.fab.autoOpenedOnFirstLoad_v1'] = true")
        page.goto(runs)
        page.get_by_text("2 matching runs").wait_for()
        for name, row in rows.items():
            link = page.get_by_role("link", name=name)
            index = link.locator("xpath=ancestor::div[@role='row']").get_attribute("row-index")
            cells = page.locator(f"[role=row][row-index='{index}'] [role=gridcell]")
            for metric in ("clean", "worst", "certified", "fit_s", "total_s"):
                cell = cells.and_(page.locator(f"[col-id='metrics.`{metric}`']"))
                assert float(cell.inner_text()) == row.metrics[metric]
                assert cell.bounding_box()["x"] + cell.bounding_box()["width"] < 1250
            changed = cells.and_(page.locator("[col-id='params.`pairs.wrong_answers`']"))
            assert changed.inner_text() == row.params["pairs.wrong_answers"]

        # From a result to its study, and back.
        name = "qsg-atsdu on digits (noisy)"
        page.get_by_role("link", name=name).click()
        study = page.get_by_role("link", name=rows[name].tags["study"])
        study.click(trial=True)  # A folded description takes no click below its second line.
        page.goto(study.get_attribute("href"))
        page.goto(f"{page.url}/note")
        page.goto(page.get_by_role("link", name=name).get_attribute("href"))
        page.get_by_role("heading", name=name).wait_for()

    for url in (runs, studies):
        with pytest.raises(requests.ConnectionError):
            loopback.get(url, timeout=PATIENCE)
