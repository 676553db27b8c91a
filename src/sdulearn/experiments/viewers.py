"""Serve the MLflow UI and the Optuna dashboard on loopback, and link them to each other."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import optuna
import psutil
import requests
from optuna.storages import RDBStorage
from optuna_dashboard import get_note, save_note

from sdulearn.core.errors import InputError
from sdulearn.core.processes import LOOPBACK, choose_port
from sdulearn.experiments.params import load_params
from sdulearn.experiments.studies import load_studies, open_storage, study_uri
from sdulearn.experiments.tracking.databases import STUDY_URI, store_folder, without_password
from sdulearn.experiments.tracking.descriptions import STUDY_TITLE, plain
from sdulearn.experiments.tracking.runs import NOTE_TAG
from sdulearn.experiments.tracking.store import Experiment, is_server, open_experiment, tracking_uri
from sdulearn.experiments.tracking.tracked_results import FINISHED_ROWS
from sdulearn.experiments.tracking.view import save_view

_START_SECONDS = 300
_STOP_SECONDS = 5
_POLL_SECONDS = 2

_HEADING = "### Results in MLflow"
_STUDY_LINK = re.compile(rf"(?<={STUDY_TITLE})(\[`[^`]*`\]\([^)\s]*\)|`[^`]*`)")
_OUR_LINK = re.compile(r"\n- \[[^\]\n]*\]\([^)\s]*#/experiments/\w+/runs/[\w?=]+\)(?=\r?\n|\Z)")


@dataclass(frozen=True)
class Server:
    name: str
    url: str
    log: Path
    process: subprocess.Popen[bytes]

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise InputError(f"{self.name} stopped. Its output is in {self.log}.")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with requests.Session() as session:
            session.trust_env = False  # A proxy cannot reach this machine's loopback.
            while time.monotonic() < deadline:
                self.check_alive()
                with suppress(requests.RequestException):
                    if session.get(self.url, timeout=10).ok:
                        return
                time.sleep(0.3)
        raise InputError(f"{self.name} did not answer in {_START_SECONDS} s. See {self.log}.")


@contextmanager
def _serving(
    name: str, python_arguments: list[str], port: int, variables: dict[str, str]
) -> Iterator[Server]:
    log = store_folder() / f"{name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, *python_arguments, "--host", LOOPBACK, "--port", str(port)],
            stdout=output,
            stderr=output,
            cwd=store_folder(),
            env=os.environ | variables,
        )
    try:
        yield Server(name, f"http://{LOOPBACK}:{port}", log, process)
    finally:
        if process.poll() is None:
            _stop_family(psutil.Process(process.pid))


def _stop_family(parent: psutil.Process) -> None:
    alive = [parent, *parent.children(recursive=True)]
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in alive:
            with suppress(psutil.NoSuchProcess):
                stop(process)
        _, alive = psutil.wait_procs(alive, timeout=_STOP_SECONDS)


@dataclass(frozen=True)
class Viewers:
    runs: str
    """The address of the result rows in MLflow."""
    studies: str
    servers: list[Server]
    links: "Links"

    def serve_forever(self) -> None:
        while True:
            for server in self.servers:
                server.check_alive()
            self.links.update()
            time.sleep(_POLL_SECONDS)


@contextmanager
def viewers(mlflow_port: int | None, optuna_port: int | None) -> Iterator[Viewers]:
    """Start both, and stop them on leaving. A port of None is the usual one, or else a free one."""
    experiment = open_experiment(load_params().tracking.experiment)
    storage = open_storage()
    servers = []
    with ExitStack() as stack:
        mlflow_url = without_password(tracking_uri()).rstrip("/")
        if not is_server(mlflow_url):
            mlflow = stack.enter_context(_mlflow_server(mlflow_port))
            mlflow_url = mlflow.url
            servers.append(mlflow)
        dashboard = stack.enter_context(_optuna_dashboard(optuna_port))
        servers.append(dashboard)
        links = Links(experiment, storage, mlflow_url, f"{dashboard.url}/dashboard")
        links.update()
        page = save_view(experiment)
        for server in servers:
            server.wait_until_ready()
        yield Viewers(f"{mlflow_url}/{page}", links.dashboard_url, servers, links)


# Both get their database by a variable and not by a flag, so that no process list has a password.
def _mlflow_server(port: int | None) -> AbstractContextManager[Server]:
    return _serving(
        "mlflow",
        ["-m", "mlflow", "server", "--workers", "1", "--no-serve-artifacts"],
        choose_port(port, usual=5000, flag="--mlflow-port"),
        {"MLFLOW_BACKEND_STORE_URI": tracking_uri(), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
    )


def _optuna_dashboard(port: int | None) -> AbstractContextManager[Server]:
    script = (
        f"import os, sys; sys.argv.append(os.environ['{STUDY_URI}']);"
        "from optuna_dashboard._cli import main; main()"
    )
    return _serving(
        "optuna-dashboard",
        ["-c", script],
        choose_port(port, usual=8080, flag="--optuna-port"),
        {STUDY_URI: study_uri()},
    )


@dataclass
class Links:
    """Those between results and studies, which hold the two servers' addresses."""

    experiment: Experiment
    storage: RDBStorage
    mlflow_url: str
    dashboard_url: str
    _newest: list[str] = field(default_factory=list)

    def update(self) -> None:
        """Write them, if a result has come since the last time."""
        found = self.experiment.client.search_runs(
            [self.experiment.id],
            FINISHED_ROWS,
            max_results=1,
            order_by=["attributes.end_time DESC"],
        )
        newest = [row.info.run_id for row in found]
        if newest == self._newest:
            return
        self._newest = newest
        rows = self.experiment.runs(FINISHED_ROWS)
        for study in load_studies(self.storage):
            if its_rows := [row for row in rows if row.data.tags.get("study") == study.study_name]:
                self._link(study, its_rows)

    def _link(self, study: optuna.Study, rows: list[Any]) -> None:
        name = study.study_name
        address = f"{self.dashboard_url}/studies/{self.storage.get_study_id_from_name(name)}"
        links = []
        for row in rows:
            run_id = row.info.run_id
            note = row.data.tags.get(NOTE_TAG, "")
            linked = _STUDY_LINK.sub(f"[`{name}`]({address})", note)
            if linked != note:
                self.experiment.client.set_tag(run_id, NOTE_TAG, linked)
            page = f"{self.mlflow_url}/{self.experiment.link(run_id)}"
            links.append(f"- [{plain(row.info.run_name)}]({page})")
        note = get_note(study)
        if (linked := with_links(note or _summary(study), links)) != note:
            save_note(study, linked)


def with_links(note: str, links: list[str]) -> str:
    """The note with these links in place of the earlier ones, and all else as it was."""
    before, _, after = note.partition(_HEADING)
    after = _OUR_LINK.sub("", after)
    return "\n".join([before + _HEADING, *links]) + after


def _summary(study: optuna.Study) -> str:
    about = {key: plain(text) for key, text in study.user_attrs.items()}
    return (
        f"{about['description']}\n\n**Searched:** {about['searched']}.\n\n"
        f"**Objective:** {about['objective']}\n\n**Settings:** {about['settings']}.\n\n"
    )
