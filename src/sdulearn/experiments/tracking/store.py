"""Open the MLflow experiment, and mend what a kill or a move of the project left in it."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import requests
import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from sdulearn.core.errors import InputError
from sdulearn.core.processes import has_died
from sdulearn.experiments.tracking import descriptions
from sdulearn.experiments.tracking.databases import (
    MLFLOW_FILE,
    creation_lock,
    prepare_database,
    sqlite_uri,
    store_folder,
    without_password,
)
from sdulearn.experiments.tracking.runs import NOTE_TAG
from sdulearn.experiments.tracking.workarounds import relocate

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 60  # A busy server is slow, but it is there.


@dataclass(frozen=True)
class Experiment:
    client: MlflowClient
    id: str
    foreign_artifacts: str | None = None
    """Where MLflow would put artifacts, if another project made the experiment in a database."""

    def runs(self, query: str) -> list[Run]:
        """Every run that matches a filter, the newest first."""
        page = self.client.search_runs([self.id], query)
        runs = list(page)
        while page.token:
            page = self.client.search_runs([self.id], query, page_token=page.token)
            runs += page
        return runs

    def page(self, path: str) -> str:
        """The address of one of the experiment's pages, from any other page of the MLflow UI."""
        # Without the last part, MLflow shows its pages for language models, which list no runs.
        return f"#/experiments/{self.id}/{path}?workflowType=machine_learning"

    def link(self, run_id: str) -> str:
        return self.page(f"runs/{run_id}")

    def keep_artifacts_here(self, location: str) -> None:
        """Move the location of a new run or logged model into this project, if it is not there."""
        if self.foreign_artifacts is not None:
            here = location.replace(self.foreign_artifacts, _own_artifacts())
            relocate(self.client.tracking_uri, location, here)


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _own_uri()


def _is_database(uri: str) -> bool:
    """Otherwise it is a server or a service, which itself decides where artifacts go."""
    return urlsplit(uri).scheme.partition("+")[0] in _DATABASES


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def open_client() -> MlflowClient:
    uri = tracking_uri()
    if is_server(uri):
        _check_server(uri)
    elif urlsplit(uri).scheme in ("", "file") and uri != "databricks":
        raise InputError(
            f"MLFLOW_TRACKING_URI is the folder {uri}, and MLflow no longer tracks in folders. "
            "Unset it, or give a database (sqlite:///...) or a server."
        )
    with creation_lock():
        if not _is_own_store(uri):
            return MlflowClient(uri)
        prepare_database(MLFLOW_FILE, create_tables=MlflowClient)
        client = MlflowClient(uri)
        # If the project was moved or copied, its artifacts came with it.
        for experiment in client.search_experiments(ViewType.ALL):
            if _is_another_projects(experiment.artifact_location):
                relocate(uri, experiment.artifact_location, _own_artifacts())
        return client


def open_experiment(name: str) -> Experiment:
    """Open the experiment, which is created if need be."""
    uri = tracking_uri()
    client = open_client()
    with creation_lock():
        found = client.get_experiment_by_name(name)
        if found is None:
            artifacts = _own_artifacts() if _is_database(uri) else None
            kind = {"mlflow.experimentKind": "custom_model_development"}
            found = client.get_experiment(client.create_experiment(name, artifacts, kind))
    if found.lifecycle_stage == "deleted":
        raise InputError(
            f"The MLflow experiment {name!r} was deleted, and its name stays taken. Set "
            "tracking.experiment in params.yaml to another name, or run: MLFLOW_TRACKING_URI="
            f"{without_password(uri)} mlflow experiments restore -x {found.experiment_id}"
        )
    if NOTE_TAG not in found.tags:
        client.set_experiment_tag(found.experiment_id, NOTE_TAG, descriptions.EXPERIMENT)

    is_shared = _is_database(uri) and _is_another_projects(found.artifact_location)
    experiment = Experiment(
        client, found.experiment_id, found.artifact_location if is_shared else None
    )
    for run in experiment.runs("attributes.status = 'RUNNING'"):
        if has_died(run.data.tags.get("process", "")):
            client.set_terminated(run.info.run_id, "KILLED")
    return experiment


def _own_uri() -> str:
    return sqlite_uri(store_folder() / MLFLOW_FILE)


def _is_own_store(uri: str) -> bool:
    if urlsplit(uri).scheme != "sqlite":
        return False
    file = Path(sqlalchemy.make_url(uri).database or "")
    return file.resolve() == (store_folder() / MLFLOW_FILE).resolve()


def _own_artifacts() -> str:
    return (store_folder() / "artifacts").as_uri()


def _is_another_projects(location: str) -> bool:
    is_a_projects = location.startswith("file:") and location.endswith("/tracking/artifacts")
    return is_a_projects and location != _own_artifacts()


def _check_server(uri: str) -> None:
    """Fail at once, and not after minutes of retries or of computing."""
    shown = without_password(uri)
    try:
        # Not /health, which answers whatever host name it is called by.
        url = f"{uri.rstrip('/')}/api/2.0/mlflow/experiments/get"
        answer = requests.get(url, timeout=(_CONNECT_SECONDS, _ANSWER_SECONDS))
    except requests.exceptions.SSLError:
        return  # It is there, and MLflow has its own settings for certificates.
    except requests.RequestException:
        raise InputError(
            f"No MLflow server answers at {shown}. Start it, or unset MLFLOW_TRACKING_URI to "
            "track in this project's own database."
        ) from None
    if answer.status_code == 403 and "host" in answer.text.lower():
        raise InputError(
            f"The MLflow server at {shown} refuses that host name. Start it with "
            f"MLFLOW_SERVER_ALLOWED_HOSTS={urlsplit(uri).netloc.rpartition('@')[2]}."
        )
