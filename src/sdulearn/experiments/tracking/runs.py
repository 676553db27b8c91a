"""Runs that always end with a true status, and carry their provenance and their cost.

A stage fills in plain records, and a writer sends them to MLflow. The records are also one of the
stage's DVC outputs, its journal. So when DVC restores a stage's results from its cache, the runs
can be logged again without computing anything.
"""

import os
import subprocess
import time
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, Field

from sdulearn.core.records import Record
from sdulearn.experiments.tracking.databases import without_password
from sdulearn.experiments.tracking.meter import Hardware, Meter

KEY_TAG = "record"
NOTE_TAG = "mlflow.note.content"
PARENT_TAG = "mlflow.parentRunId"

# The params that a run hands down to its children.
_IDENTITY = ("stage", "dataset", "method", "name")
_MAX_ERROR_LENGTH = 2000


def now_ms() -> int:
    return int(time.time() * 1000)


class DatasetRecord(Record):
    """Data that a run has read."""

    name: str
    digest: str
    context: str
    path: str
    profile: dict[str, int]


class ColumnRecord(Record):
    type: str
    """One of MLflow's data types, "any" or "array"."""
    name: str | None = None


class ModelRecord(Record):
    """A model file to log, with all that MLflow needs to know of it."""

    name: str
    file: str
    inputs: list[ColumnRecord]
    outputs: list[ColumnRecord]
    own_code: list[str] = []
    """The modules of a user's estimator, which must go with the model."""
    requirements: list[str] = []
    """The libraries that it needs beyond those of every model."""


class RunRecord(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="constants")

    key: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Names the run in every store that it is logged to. MLflow's id names it in only one."""
    name: str
    params: dict[str, str] = {}
    tags: dict[str, str] = {}
    metrics: dict[str, float] = {}
    curves: dict[str, list[tuple[int, float]]] = {}
    """Each a list of (step, value)."""
    artifacts: list[str] = []
    datasets: list[DatasetRecord] = []
    model: ModelRecord | None = None
    status: str = "FINISHED"
    start_ms: int = Field(default_factory=now_ms)
    end_ms: int | None = None
    children: list["RunRecord"] = []


class Writer(Protocol):
    """Sends runs to one MLflow experiment."""

    def connect(self) -> None:
        """Raise now if the store cannot be used."""

    def open(self, record: RunRecord, parent_id: str | None) -> str:
        """Create a running run with the record's name, params and tags, and return its id."""

    def close(self, run_id: str, record: RunRecord) -> None:
        """Log the rest of the record, apart from its children, and end the run."""

    def read(self, run_id: str) -> RunRecord | None:
        """The params, tags and metrics of a run, if it is in this store."""

    def end_lost(self, run_id: str) -> None:
        """Mark a run KILLED, if it is in this store and still running."""

    def disconnect(self) -> None:
        """Mark the runs that were opened and never closed KILLED."""


@dataclass(frozen=True)
class Run:
    """An open run. What is logged to it reaches MLflow when it ends."""

    writer: Writer
    id: str
    record: RunRecord
    hardware: Hardware
    shared_tags: dict[str, str]
    """The tags that its children get too."""

    def log_params(self, params: Mapping[str, Any]) -> None:
        self.record.params |= as_text(params)

    def log_metrics(self, metrics: Mapping[str, float]) -> None:
        self.record.metrics |= {name: float(value) for name, value in metrics.items()}

    def log_curve(self, name: str, points: Iterable[tuple[int, float]]) -> None:
        """Log a metric at several steps. `points` are (step, value)."""
        self.record.curves[name] = [(step, float(value)) for step, value in points]

    def log_artifact(self, path: Path) -> None:
        self.record.artifacts.append(path.as_posix())

    def tag(self, name: str, value: str) -> None:
        self.record.tags[name] = value

    def describe(self, markdown: str) -> None:
        self.tag(NOTE_TAG, markdown)

    def refuse(self, reason: Exception) -> None:
        """Record that the work cannot be done. The pipeline goes on without it."""
        self.tag("refused", str(reason))
        warnings.warn(f"{' '.join(self.identity.values())} was refused: {reason}", stacklevel=2)

    @property
    def identity(self) -> dict[str, str]:
        return {name: self.record.params[name] for name in _IDENTITY if name in self.record.params}

    def child(self, name: str, params: Mapping[str, Any]) -> AbstractContextManager["Run"]:
        return start_run(
            self.writer,
            name,
            {**self.identity, **params},
            tags=self.shared_tags,
            hardware=self.hardware,
            parent=self,
        )


@contextmanager
def start_run(
    writer: Writer,
    name: str,
    params: Mapping[str, Any],
    *,
    tags: dict[str, str],
    hardware: Hardware,
    parent: Run | None = None,
) -> Iterator[Run]:
    """Open a run, measure it, and end it as FINISHED, FAILED or, on a signal, KILLED."""
    record = RunRecord(name=name, params=as_text(params), tags=tags | {"device": hardware.name})
    run_id = writer.open(record, None if parent is None else parent.id)
    run = Run(writer, run_id, record, hardware, tags)
    meter = Meter(hardware)
    record.status = "KILLED"
    try:
        yield run
        record.status = "FINISHED"
    except Exception as error:
        record.status = "FAILED"
        message = without_password(f"{type(error).__name__}: {error}")
        run.tag("error", message[:_MAX_ERROR_LENGTH])
        raise
    finally:
        run.log_metrics(meter.stop())
        record.end_ms = now_ms()
        writer.close(run_id, record)
        if parent is not None:
            parent.record.children.append(record)


def provenance_tags() -> dict[str, str]:
    tags = {}
    commit = git_commit()
    if commit is not None:
        tags["mlflow.source.git.commit"] = commit.id
        tags["uncommitted_changes"] = str(commit.has_uncommitted_changes)
    experiment = dvc_experiment()
    if experiment is not None:
        tags["experiment"] = experiment
    return tags


def as_text(params: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in params.items()}


@dataclass(frozen=True)
class Commit:
    id: str
    has_uncommitted_changes: bool


def dvc_experiment() -> str | None:
    """The name that `dvc exp run` has given the experiment. A plain `dvc repro` gives none."""
    return os.environ.get("DVC_EXP_NAME") or None


def git_commit() -> Commit | None:
    """None if there is no Git, or no commit yet."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        described = subprocess.run(command, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    commit, _, dirty = described.stdout.strip().partition("-")
    return Commit(commit, has_uncommitted_changes=bool(dirty))
