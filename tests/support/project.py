"""A project with tiny settings, and ways to run it and read its stores.

A stage in a process of its own spends seconds on imports. So `stage` and `dvc` run the stages in
this process, and `run` and `start` are for the few tests that are about processes.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import warnings
from contextlib import chdir, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import dvc.cli
import mlflow.pyfunc
import optuna
import pytest
import requests
from dvc.repo import Repo
from dvc.repo.experiments.queue import tasks
from dvc.stage.exceptions import StageCmdFailedError
from mlflow import MlflowClient

from forked import log_of
from sdulearn import cli
from sdulearn.experiments import stages
from sdulearn.experiments.params import load_params
from sdulearn.experiments.project import init_project
from sdulearn.experiments.tracking.databases import sqlite_uri
from sdulearn.experiments.tracking.workarounds import NoWriter
from sdulearn.experiments.tracking.writer import MlflowWriter
from shortcuts import draw_blank_charts, empty_store, let_dvc_write_json, read_yaml

# Only a hang takes this long, however busy the machine is.
PATIENCE = 1800
REPOSITORY = Path(__file__).parents[2]
TINY = {
    "run.methods": ["qsg-atsdu"],
    "seeds": 2,
    "tune.trials": 3,
    "tune.folds": 2,
    "attack.steps": 3,
    "attack.restarts": 0,
    "attack.curve": [0.6],
    "ablate.seeds": 1,
    "replay": None,
    "methods.qsg-atsdu.settings.n_steps": 10,
    "methods.qsg-atsdu.ablate": {"ratio": ["1:1", "5:1"], "alpha": [0.01]},
}
STORES = {"MLFLOW_TRACKING_URI": "mlflow.db", "SDULEARN_STUDY_URI": "optuna.db"}


@contextmanager
def in_this_process(*, is_tracked=True):
    """Let stages run with no child process, and undo what they do to the import path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", sys.path.copy())
        patch.setattr(stages, "ChildWriter", MlflowWriter if is_tracked else lambda _: NoWriter())
        yield patch


@dataclass
class Project:
    root: Path
    programs: Path | None = None
    """Searched before this environment's own."""
    is_tracked: bool = True
    """Whether `stage` logs to MLflow. Its journal is written either way."""

    @classmethod
    def create(cls, root):
        init_project(root, git=False)
        (root / ".dvc/config.local").unlink()
        project = cls(root)
        project.set(TINY)
        return project

    @classmethod
    def finished(cls, root, settings, write_data=lambda: None):
        """One whose stages have run. `write_data` is called in its folder."""
        project = cls.create(root / "project")
        project.set(settings)
        with chdir(project.root):
            write_data()
            project.run_stages()
        return project

    @classmethod
    def released(cls, root, project_format):
        """One that a release wrote. Python's tarfile would take seconds over its many files."""
        root.mkdir(exist_ok=True)
        archive = REPOSITORY / f"tests/release/project-{project_format}.tar.xz"
        subprocess.run(
            ["tar", "--extract", "--no-same-owner", "--file", archive], cwd=root, check=True
        )
        return cls(root)

    def copy(self, root):
        return Project(shutil.copytree(self.root, root, symlinks=True))

    def set(self, changes):
        file = self.root / "params.yaml"
        params = read_yaml(file)
        for key, value in changes.items():
            *parents, last = key.split(".")
            section = params
            for parent in parents:
                section = section.setdefault(parent, {})
            section[last] = deepcopy(value)
        file.write_text(json.dumps(params))

    def drop_other_datasets(self):
        """DVC copies params.yaml into dvc.lock, which it parses and writes after every stage."""
        params = read_yaml(self.root / "params.yaml")
        self.set(
            {"datasets": {name: params["datasets"][name] for name in params["run"]["datasets"]}}
        )

    @property
    def _variables(self):
        variables = {"DVC_SITE_CACHE_DIR": str(self.root.parent / "dvc-site")}
        for role in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{role}_NAME": "tests", f"GIT_{role}_EMAIL": "tests@example.org"}
        return variables

    def start(self, *command, **options):
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        path = [self.programs, Path(sys.executable).parent, os.environ["PATH"]]
        environment |= self._variables | {"PATH": os.pathsep.join(map(str, filter(None, path)))}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.root, env=environment, **streams | options)

    @contextmanager
    def serving(self, *command):
        """A process that logs to a file, and is ended with its children on leaving."""
        with (self.root / "processes.log").open("a") as log:
            process = self.start(*command, stdout=log, start_new_session=True)
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @contextmanager
    def ui(self):
        """The two links that `sdulearn ui` prints, while it runs."""
        with self.start("sdulearn", "ui", "--mlflow-port", "0", "--optuna-port", "0") as ui:
            try:
                links = (re.search(r"http://127\S+", line) for line in ui.stdout)
                yield [link[0] for link in islice(filter(None, links), 2)]
            finally:
                ui.terminate()

    def logs(self):
        return log_of(self.root)

    def run(self, *command, fails=False):
        process = self.start(*command)
        output = process.communicate(timeout=PATIENCE)[0]
        assert bool(process.returncode) == fails, output
        return output

    def commit(self):
        self.run("git", "init", "--quiet")
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Test")
        return self.run("git", "rev-parse", "HEAD").strip()

    def dvc(self, *arguments, fails=False):
        """Run DVC and its stages in this process.

        Returns the steps that ran, but check and track. `started` then names the stages.
        """
        ran, run_steps = set(), stages._run_steps
        self.started = set()

        def noting(params, steps, subject):
            ran.update(f"{step}@{'-'.join(subject)}".rstrip("@") for step in steps)
            run_steps(params, steps, subject)

        def run_stage(_shell, command, *, cwd, env, **_):
            self.started.add(env["DVC_STAGE"])
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(cwd)
                for name, value in env.items():
                    patch.setenv(name, value)
                if status := cli.run(command.split()[1:]):
                    raise StageCmdFailedError(command, status)

        self.add_empty_stores()
        with in_this_process() as patch, warnings.catch_warnings(action="ignore"):
            patch.chdir(self.root)
            for name, value in self._variables.items():
                patch.setenv(name, value)
            patch.setattr("dvc.stage.run._run", run_stage)
            let_dvc_write_json(patch)
            patch.setattr(stages, "_run_steps", noting)
            draw_blank_charts(patch)
            assert bool(dvc.cli.main(list(map(str, arguments)))) == fails
        return ran - {"check", "track"}

    def repro(self, *arguments):
        return self.dvc("repro", *arguments)

    def run_queue(self):
        """What `dvc exp run --run-all` has its worker do, in this process. Returns the steps."""
        ran = set()
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root)
            for name, value in self._variables.items():
                patch.setenv(name, value)
            let_dvc_write_json(patch)
            with Repo(str(self.root)) as repo:
                queue = repo.experiments.celery_queue
                entries = list(queue.iter_queued())
            for entry in entries:
                executor = tasks.setup_exp(entry.asdict())
                file = queue.get_infofile_path(entry.stash_rev)
                ran |= self.dvc("exp", "exec-run", "--infofile", file)
                tasks.collect_exp({}, entry.asdict())
                tasks.cleanup_exp(executor, file)
        return ran

    def add_empty_stores(self):
        """Creating their tables takes longer than most stages."""
        for variable, name in STORES.items():
            file = self.root / "tracking" / name
            if variable not in os.environ and not file.exists():
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(empty_store(name))

    def stage(self, name, *subject):
        """Run a stage in this process, whose working directory must be the project."""
        self.add_empty_stores()
        with in_this_process(is_tracked=self.is_tracked), warnings.catch_warnings():
            # Tiny settings and few pairs earn these. A real stage prints them and goes on.
            warnings.filterwarnings("ignore", ".*(learned nothing|accuracy is not estimated)")
            stages.run_stage(name, list(subject))

    def prepare(self):
        """Draw the pairs. `track` would log these steps from their journals."""
        dataset = read_yaml(self.root / "params.yaml")["run"]["datasets"][0]
        for step in ("fetch", "encode", "pairs"):
            replace(self, is_tracked=False).stage(step, dataset)

    def run_stages(self, *, draw_charts=False):
        """All that DVC would run after `check`. Charts are blank, unless they are asked for."""
        params = load_params()
        self.prepare()
        for method in params.run.methods:
            for stage in ("tune", "train", "attack", "ablate"):
                self.stage(stage, params.run.datasets[0], method)
        self.stage("replay", params.run.datasets[0])
        for experiment in params.paper.experiments:
            self.stage("experiment", experiment)
        with pytest.MonkeyPatch.context() as patch:
            if not draw_charts:
                draw_blank_charts(patch)
            self.stage("report")
        if self.is_tracked:
            self.stage("track")

    @property
    def client(self):
        return MlflowClient(sqlite_uri(self.root / "tracking/mlflow.db"))

    def runs(self, query=""):
        experiment = self.client.get_experiment_by_name("sdulearn")
        return self.client.search_runs([experiment.experiment_id], query)

    def load_model(self, uri):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", self.client.tracking_uri)
            patch.setattr(sys, "path", sys.path.copy())  # Loading puts the model's code first.
            return mlflow.pyfunc.load_model(uri)

    def results(self):
        return self.runs("params.stage = 'result'")

    def studies(self):
        storage = sqlite_uri(self.root / "tracking/optuna.db")
        names = optuna.get_all_study_names(storage)
        return [optuna.load_study(study_name=name, storage=storage) for name in names]


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class _Loopback(requests.Session):
    def answers(self, url):
        with suppress(requests.RequestException):
            return self.get(url, timeout=60).ok


loopback = _Loopback()
loopback.trust_env = False  # A proxy cannot reach this machine's loopback.


def free_port():
    with closed_port() as held:
        return held.getsockname()[1]


def closed_port():
    """A socket of ours that is bound but does not listen, so that connections are refused."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held
