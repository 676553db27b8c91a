"""Searches shared through a real PostgreSQL and a real MLflow server, on loopback."""

import shutil
from contextlib import ExitStack

import optuna
import psutil
import pytest
from mlflow import MlflowClient
from optuna.trial import TrialState

from forked import forked, status_of
from postgres import PASSWORD, PROGRAMS, postgres
from project import (
    Project,
    closed_port,
    free_port,
    in_this_process,
    loopback,
    wait_for,
)
from sdulearn.core.errors import InputError
from sdulearn.experiments.stages import run_stage
from sdulearn.experiments.stages.worker import run_worker
from sdulearn.experiments.studies import open_storage
from sdulearn.experiments.tracking.databases import without_password
from sdulearn.model_selection.search import Search
from shortcuts import empty_store

pytestmark = pytest.mark.slow
TUNE = ("stage", "tune", "digits", "qsg-atsdu")
ENDED = [TrialState.COMPLETE, TrialState.PRUNED]


@pytest.fixture
def database(monkeypatch):
    if PROGRAMS is None:
        pytest.skip("PostgreSQL is not installed, so shared searches are not tested")
    with postgres() as server:
        monkeypatch.setenv("SDULEARN_STUDY_URI", server.uri)
        yield server


@pytest.fixture
def tracker(project, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    # As docs/experiments.md starts it.
    monkeypatch.setenv("MLFLOW_SERVER_ALLOWED_HOSTS", f"tracker:5000,127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_SERVER_CORS_ALLOWED_ORIGINS", "http://tracker:5000")
    (tmp_path / "server.db").write_bytes(empty_store("mlflow.db"))
    store = ["--backend-store-uri", f"sqlite:///{tmp_path}/server.db", "--workers", "1"]
    with project.serving("mlflow", "server", *store, "--host", "127.0.0.1", "--port", str(port)):
        wait_for(lambda: loopback.answers(f"http://127.0.0.1:{port}/health"))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        yield MlflowClient(f"http://127.0.0.1:{port}")


@pytest.fixture
def here():
    with in_this_process():
        yield


def trials(storage, states=None):
    names = optuna.get_all_study_names(storage)
    return [
        t
        for n in names
        for t in optuna.load_study(study_name=n, storage=storage).get_trials(states=states)
    ]


def owner(trial):
    return int(trial.user_attrs["process"].split()[1]) if "mlflow_run" in trial.user_attrs else None


@pytest.mark.forks
def test_workers_share_a_study_and_a_killed_trial_is_retried(
    database, tracker, project, tmp_path, monkeypatch, here
):
    project.set({"tune.trials": 6, "methods.qsg-atsdu.settings.n_steps": 30})
    project.prepare()
    elsewhere = Project(shutil.copytree(project.root, tmp_path / "elsewhere"))
    storage = open_storage()
    with ExitStack() as stack:
        leader = stack.enter_context(forked(project.root, *TUNE, child_writer=False))

        def caught_in_a_trial(process):
            psutil.Process(process.pid).suspend()
            if process.pid in map(owner, trials(storage, [TrialState.RUNNING])):
                return True
            return psutil.Process(process.pid).resume()

        # Hold the leader still, so that it leaves trials for the workers however slowly they start.
        wait_for(lambda: trials(storage) and caught_in_a_trial(leader))
        doomed, other = (
            stack.enter_context(forked(elsewhere.root, "worker", child_writer=False))
            for _ in range(2)
        )
        psutil.Process(other.pid).suspend()
        wait_for(lambda: trials(storage)[1:] and caught_in_a_trial(doomed))
        doomed.kill()
        psutil.Process(other.pid).resume()
        assert status_of(other) == 0

        monkeypatch.chdir(elsewhere.root)
        elsewhere.set({"pairs.seed": 1})
        elsewhere.prepare()
        with pytest.raises(InputError, match="worker's data differs"):
            run_worker([], 0)
        psutil.Process(leader.pid).resume()
        assert status_of(leader) == 0

    ended, failed = trials(storage, ENDED), trials(storage, [TrialState.FAIL])
    (killed,) = [trial for trial in failed if owner(trial) == doomed.pid]
    assert len(ended) == 6
    assert {leader.pid, other.pid} <= set(map(owner, ended))
    assert [trial.params for trial in ended].count(killed.params) == 1
    assert len({trial.params["gamma"] for trial in ended}) == 6

    parent = tracker.get_run(
        (project.root / "tracking/run-ids/tune.digits.qsg-atsdu").read_text().strip()
    )
    query = f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'"
    runs = tracker.search_runs([parent.info.experiment_id], query)
    finished = [run.info.run_id for run in runs if run.info.status == "FINISHED"]
    assert sorted(finished) == sorted(trial.user_attrs["mlflow_run"] for trial in ended)
    assert tracker.get_run(killed.user_attrs["mlflow_run"]).info.status == "KILLED"
    assert PASSWORD not in f"{runs} {parent} {project.logs()} {elsewhere.logs()}"

    def post_from_page_at(origin):
        url = f"{tracker.tracking_uri}/ajax-api/2.0/mlflow/runs/search"
        headers = {"Host": "tracker:5000", "Origin": origin}
        return loopback.post(url, json={"experiment_ids": ["0"]}, headers=headers).status_code

    assert post_from_page_at("http://tracker:5000") == 200
    assert post_from_page_at("http://another:5000") == 403


@pytest.mark.forks
def test_a_database_that_goes_away_gives_one_error_and_the_next_run_resumes(
    database, project, here, monkeypatch
):
    # The outage may come before a trial has named its process, and then only its age shows it lost.
    monkeypatch.setattr("sdulearn.model_selection.search.GRACE_SECONDS", 0)
    project.set({"tune.trials": 5, "methods.qsg-atsdu.settings.n_steps": 30})
    project.prepare()
    storage = open_storage()
    with forked(project.root, *TUNE, child_writer=False) as leader:
        wait_for(lambda: trials(storage, ENDED))
        database.stop()
        assert status_of(leader) == 1
    assert "postgresql://tests:***@127.0.0.1" in project.logs()
    assert "Traceback" not in project.logs()

    database.start()
    before = [trial.number for trial in trials(storage, ENDED)]
    run_stage("tune", ["digits", "qsg-atsdu"])
    after = [trial.number for trial in trials(storage, ENDED)]
    assert (len(after), after[: len(before)]) == (5, before)
    assert not project.runs("attributes.status = 'RUNNING'")
    assert PASSWORD not in f"{project.runs()} {project.logs()}"


def test_the_tune_stage_starts_local_workers(project, monkeypatch):
    project.set({"tune.workers": 2, "tune.trials": 2})
    project.prepare()
    # This process only leads, so each trial shows the worker at work.
    monkeypatch.setattr(Search, "try_one", lambda _: False)
    project.stage("tune", "digits", "qsg-atsdu")
    (study,) = project.studies()
    (worker,) = set(map(owner, study.get_trials(states=ENDED)))
    assert len(study.trials) == 2
    assert not psutil.pid_exists(worker)


def test_a_worker_with_no_search_to_join_says_so(project, here):
    project.prepare()
    with pytest.raises(InputError, match="--wait"):
        run_worker([], 0)


def test_a_lost_mlflow_server_is_one_error(project, monkeypatch, here):
    project.prepare()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr("sdulearn.experiments.tracking.store._check_server", lambda _: None)
    with closed_port() as held:
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{held.getsockname()[1]}"
        )
        with pytest.raises(InputError, match=r"MLflow server http://me:\*\*\*@.* is lost"):
            run_stage("track", [])


@pytest.mark.parametrize(
    "uri", ["postgresql://me:se@cr/et@db/x", "postgresql://db/x?password=secret&a=1"]
)
def test_passwords_are_hidden(uri):
    shown = without_password(f"at {uri} now")
    assert "***" in shown
    assert "cr" not in shown
