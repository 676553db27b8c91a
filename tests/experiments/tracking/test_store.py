import multiprocessing
import re
import shutil
import sqlite3
import sys
import threading
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy
from mlflow import MlflowClient

from project import PATIENCE, Project, closed_port
from sdulearn.core.errors import InputError
from sdulearn.experiments.studies import open_study
from sdulearn.experiments.tracking import store, workarounds
from sdulearn.experiments.tracking.databases import prepare_database, reporting_outages
from sdulearn.experiments.tracking.store import open_experiment
from shortcuts import empty_store

pytestmark = pytest.mark.slow


def train_constant(project):
    project.set({"run.methods": ["constant"], "seeds": 1})
    project.prepare()
    for stage in ("tune", "train"):
        project.stage(stage, "digits", "constant")


@pytest.mark.skipif(
    sys.platform != "linux", reason="It forks, to spare the processes their imports."
)
def test_processes_that_create_the_stores_at_once_all_succeed(project):
    context = multiprocessing.get_context("fork")
    all_ready = context.Barrier(2)

    def create_both():
        all_ready.wait()
        open_experiment("sdulearn")
        open_study("key", "study")

    processes = [context.Process(target=create_both) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(PATIENCE)
    assert [process.exitcode for process in processes] == [0, 0]
    assert len(project.studies()) == 1


def test_a_signal_while_a_store_is_made_leaves_none(project):
    def make_half(uri):
        with closing(sqlite3.connect(uri.removeprefix("sqlite:///"))) as database:
            database.execute("CREATE TABLE datasets (name TEXT)")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare_database("mlflow.db", make_half)
    assert not list(project.root.glob("tracking/*"))


@pytest.mark.parametrize("name", ["mlflow.db", "optuna.db"])
@pytest.mark.parametrize("kept_bytes", [0, 8192])
def test_a_damaged_store_is_named_with_its_cure(project, name, kept_bytes):
    file = project.root / "tracking" / name
    file.parent.mkdir()
    content = empty_store(name)
    file.write_bytes(content[:kept_bytes].ljust(len(content), b"x"))

    open_store = {"mlflow.db": open_experiment, "optuna.db": partial(open_study, name="study")}
    with pytest.raises(InputError, match=f"{name} is damaged"), reporting_outages():
        open_store[name]("sdulearn")


def test_the_stores_stay_inside_a_project_with_an_odd_path(tmp_path, monkeypatch):
    folder = "what? a%20b #1"
    project = Project.create(tmp_path / folder)
    monkeypatch.chdir(project.root)
    train_constant(project)
    open_study("key", "study")
    assert [path.name for path in tmp_path.iterdir()] == [folder]
    assert len(project.studies()) == 1
    assert project.runs()
    assert list(project.root.glob("tracking/artifacts/models/*/artifacts/MLmodel"))


def test_artifacts_and_registered_models_follow_a_moved_project(project, tmp_path, monkeypatch):
    train_constant(project)
    (seed,) = project.runs("params.seed = '0' AND params.stage = 'train'")
    model_id = seed.outputs.model_outputs[0].model_id
    project.client.create_registered_model("best")
    with monkeypatch.context() as patch:
        # MLflow's registry looks the model up in the global store, and not in its client's.
        patch.setenv("MLFLOW_TRACKING_URI", project.client.tracking_uri)
        project.client.create_model_version("best", f"models:/{model_id}", model_id=model_id)

    moved = Project(Path(shutil.move(project.root, tmp_path / "another place")))
    monkeypatch.chdir(moved.root)
    moved.stage("attack", "digits", "constant")
    assert not project.root.exists()
    for uri in (f"runs:/{seed.info.run_id}/model", f"models:/{model_id}", "models:/best/1"):
        assert moved.load_model(uri).predict(np.zeros((1, 64))).prediction.tolist() == [1]


def test_we_know_every_column_in_which_mlflow_stores_a_location(tmp_path):
    (tmp_path / "mlflow.db").write_bytes(empty_store("mlflow.db"))
    schema = sqlalchemy.inspect(sqlalchemy.create_engine(f"sqlite:///{tmp_path}/mlflow.db"))
    columns = {
        (table, column["name"])
        for table in schema.get_table_names()
        for column in schema.get_columns(table)
    }
    assert columns >= set(workarounds.COLUMNS)
    locations = {one for one in columns if re.search("location|artifact", one[1])}
    unused = {one for one in columns if one[0] == "workspaces"}
    assert locations - unused <= set(workarounds.COLUMNS)


def test_two_projects_with_one_database_keep_their_own_artifacts(tmp_path, monkeypatch):
    (tmp_path / "shared.db").write_bytes(empty_store("mlflow.db"))
    uri = f"sqlite:///{tmp_path}/shared.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    projects = [Project.create(tmp_path / name) for name in ("first", "second")]
    for project in projects:
        monkeypatch.chdir(project.root)
        train_constant(project)
    for project in projects:
        assert not (project.root / "tracking/mlflow.db").exists()
        # The logged model, and its copy in its run.
        assert len(list(project.root.glob("tracking/artifacts/**/MLmodel"))) == 2
    models = MlflowClient(uri).search_logged_models([open_experiment("sdulearn").id])
    assert len({model.artifact_location.partition("/tracking/")[0] for model in models}) == 2


def test_a_service_decides_where_artifacts_go_and_a_folder_is_refused(project, monkeypatch):
    (project.root / "service.db").write_bytes(empty_store("mlflow.db"))
    client = MlflowClient(f"sqlite:///{project.root}/service.db")
    monkeypatch.setattr(store, "MlflowClient", lambda _: client)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    experiment = client.get_experiment(open_experiment("sdulearn").id)
    assert "tracking/artifacts" not in experiment.artifact_location

    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(project.root / "mlruns"))
    with pytest.raises(InputError, match="folder"):
        open_experiment("sdulearn")


def test_a_closed_port_is_reported_without_its_password(project, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with closed_port() as held:
        address = f"127.0.0.1:{held.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@{address}")
        with pytest.raises(InputError, match=rf"http://me:\*+@{address}"):
            open_experiment("sdulearn")


def test_a_refused_host_name_gets_its_cure(project, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403, "Invalid Host header")

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(InputError, match=r"MLFLOW_SERVER_ALLOWED_HOSTS=127\.0\.0\.1"):
            open_experiment("sdulearn")


def test_a_deleted_experiment_gets_its_cure(project):
    project.add_empty_stores()
    experiment = open_experiment("sdulearn")
    experiment.client.delete_experiment(experiment.id)
    with pytest.raises(InputError, match=f"mlflow experiments restore -x {experiment.id}"):
        open_experiment("sdulearn")
