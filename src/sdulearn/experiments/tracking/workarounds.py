"""The three things that MLflow's public interface lacks.

MLflow stores absolute locations of artifacts, and has no call that changes them. So `relocate`
runs SQL on its tables, whose columns a test pins.

To save a model, MLflow lists the files of every installed package, only to compare the model's
requirements with them. Ours are read from those packages, so `unchecked_requirements` skips that.

Importing MLflow and opening its store take seconds, and so does importing torch. `ChildWriter`
overlaps the two, which on small data saves a third of a stage's time.
"""

import gc
import multiprocessing
import os
import signal
import traceback
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection
from typing import Any

from sdulearn.core.errors import InputError
from sdulearn.experiments.tracking.databases import reporting_outages
from sdulearn.experiments.tracking.runs import RunRecord

COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def relocate(database_uri: str, old: str, new: str) -> None:
    """Let every stored location that starts with `old` start with `new`."""
    import sqlalchemy  # Not in the stage's process, which only needs `ChildWriter`.

    engine = sqlalchemy.create_engine(database_uri, poolclass=sqlalchemy.NullPool)
    with engine.begin() as database:
        for table, name in COLUMNS:
            column = sqlalchemy.column(name, sqlalchemy.String)
            is_stale = column.startswith(old, autoescape=True)
            moved = {name: sqlalchemy.func.replace(column, old, new)}
            database.execute(sqlalchemy.table(table, column).update().where(is_stale).values(moved))


def unchecked_requirements() -> AbstractContextManager[Any]:
    """It saves over a second in each process. If MLflow renames the check, it does nothing."""
    from unittest.mock import patch

    return patch("mlflow.utils.environment.warn_dependency_requirement_mismatches", create=True)


class NoWriter:
    """A `Writer` for a run that is to reach only its journal."""

    def connect(self) -> None: ...

    def open(self, record: RunRecord, parent_id: str | None) -> str:
        return record.key

    def close(self, run_id: str, record: RunRecord) -> None: ...

    def read(self, run_id: str) -> RunRecord | None: ...

    def end_lost(self, run_id: str) -> None: ...

    def disconnect(self) -> None: ...


class ChildWriter:
    """A `Writer` whose calls a child process carries out, one at a time.

    The child outlives a stage that is killed, just long enough to mark its runs KILLED.
    """

    def __init__(self, experiment_name: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, experiment_name), daemon=True)
        self._process.start()
        far_end.close()
        self._n_calls = 0

    def connect(self) -> None:
        self._call("connect")

    def open(self, record: RunRecord, parent_id: str | None) -> str:
        return self._call("open", record, parent_id)

    def close(self, run_id: str, record: RunRecord) -> None:
        self._call("close", run_id, record)

    def read(self, run_id: str) -> RunRecord | None:
        return self._call("read", run_id)

    def end_lost(self, run_id: str) -> None:
        self._call("end_lost", run_id)

    def disconnect(self) -> None:
        if self._n_calls == 0:
            self._process.kill()  # It has logged nothing, and may still be importing.
        self._pipe.close()
        self._process.join()

    def _call(self, method: str, *arguments: Any) -> Any:
        self._n_calls += 1
        try:
            self._pipe.send((self._n_calls, method, arguments))
            number, result, error = self._pipe.recv()
            # A signal may have ended the wait for an earlier call, whose answer then comes first.
            while number != self._n_calls:
                number, result, error = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise InputError(
                "The process that logs to MLflow has ended. Run this again: finished work is kept."
            ) from None
        if error is not None:
            raise error
        return result


def _serve(pipe: Connection, experiment_name: str) -> None:
    """Answer calls until the stage closes the pipe, or dies."""
    # A signal to the whole group is for the stage, which needs this process to close its runs.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    gc.set_threshold(100_000)  # As in `cli.main`.
    from sdulearn.experiments.tracking.writer import MlflowWriter

    writer = MlflowWriter(experiment_name)
    _, failure = _carry_out(writer.connect)
    with suppress(EOFError, OSError):
        while True:
            number, method, arguments = pipe.recv()
            outcome = (
                (None, failure) if failure else _carry_out(getattr(writer, method), *arguments)
            )
            pipe.send((number, *outcome))
    _carry_out(writer.disconnect)
    os._exit(0)  # The stage is waiting, and nothing here needs Python's slow clean-up.


def _carry_out(method: Any, *arguments: Any) -> tuple[Any, Exception | None]:
    """The result, or else an error that the stage can unpickle without importing MLflow."""
    try:
        with reporting_outages():
            return method(*arguments), None
    except (InputError, OSError) as error:
        return None, error
    except Exception as error:
        plain = RuntimeError(f"{type(error).__name__}: {error}")
        plain.add_note(traceback.format_exc())
        return None, plain
