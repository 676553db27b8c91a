"""The two SQLite files in tracking/, and one clear error, with no password, for a lost store."""

import logging
import os
import re
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import InputError
from sdulearn.experiments.files import project_root

MLFLOW_FILE = "mlflow.db"
OPTUNA_FILE = "optuna.db"

_AFTER_A_LOSS = {
    MLFLOW_FILE: "`dvc repro` then logs the present results again",
    OPTUNA_FILE: "the results stay, and searches start anew",
}

STUDY_URI = "SDULEARN_STUDY_URI"

_PASSWORD_IN_ADDRESS = re.compile(r"(?<=://)([^:/@\s]*):\S*@")
_PASSWORD_IN_QUERY = re.compile(r"\bpassword=[^&\s]*")
_RESUME = "Start it or mend the address, and run this again: finished work is kept."


def store_folder() -> Path:
    folder = project_root() / "tracking"
    folder.mkdir(exist_ok=True)
    return folder


def creation_lock() -> FileLock:
    """Held while opening a store: of two processes that create a database at once, one crashes."""
    return FileLock(store_folder() / ".lock")


def sqlite_uri(path: Path) -> str:
    """SQLAlchemy would cut a path at ?, and decode its %20."""
    return f"sqlite:///{quote(path.as_posix(), safe='/: ')}"


def prepare_database(name: str, create_tables: Callable[[str], object]) -> None:
    """See that a store's file is there and can be opened. The caller holds `creation_lock`.

    A new one is made elsewhere and moved in whole, as a signal would leave it half made for good.
    """
    path = store_folder() / name
    if path.exists() and path.stat().st_size:
        # MLflow would try a damaged file again and again, for minutes.
        _check(path, "PRAGMA schema_version")
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        new = Path(folder, name)
        create_tables(sqlite_uri(new))
        with atomic_path(path) as draft:
            shutil.copyfile(new, draft)


def _check_integrity() -> None:
    """Read both files whole, to name the one that is damaged."""
    for name in _AFTER_A_LOSS:
        path = store_folder() / name
        if path.exists():
            _check(path, "PRAGMA quick_check")


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged ({cause}). Restore it from a backup, or move it aside: "
        f"{_AFTER_A_LOSS[path.name]}."
    )


def _check(path: Path, pragma: str) -> None:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            (answer,) = database.execute(pragma).fetchone()
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} cannot be opened ({error}). Check it and the disk.") from None
    except sqlite3.DatabaseError as error:
        raise _damaged(path, error) from None
    if isinstance(answer, str) and answer != "ok":
        raise _damaged(path, "it fails SQLite's integrity check")


def without_password(text: str) -> str:
    text = _PASSWORD_IN_ADDRESS.sub(r"\1:***@", text)
    return _PASSWORD_IN_QUERY.sub("password=***", text)


@contextmanager
def reporting_outages() -> Iterator[None]:
    usual_hook = threading.excepthook

    def hook(crash: threading.ExceptHookArgs) -> None:
        """The heartbeat's thread meets an outage first. The main thread will report it."""
        if _describe_outage(crash.exc_value) is None:
            usual_hook(crash)

    threading.excepthook = hook
    # These log each retry with its address, and each lost connection with its traceback.
    for name in ("urllib3", "sqlalchemy.pool"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # MLflow logs a database's error with its traceback, and then raises it.
    logging.getLogger("mlflow.store.db.utils").addFilter(_has_no_traceback)
    try:
        yield
    except Exception as error:
        message = _describe_outage(error)
        if message is None:
            raise
        raise InputError(without_password(message)) from None
    finally:
        threading.excepthook = usual_hook


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _describe_outage(error: BaseException | None) -> str | None:
    """Both libraries raise other errors while they handle this one, so follow the chain.

    The errors are told by their names, since a stage may have imported neither library.
    """
    while error is not None and not isinstance(error, InputError):
        package = type(error).__module__.partition(".")[0]
        kind = type(error).__name__
        if package == "sqlalchemy" and kind in (
            "OperationalError",
            "InterfaceError",
            "DatabaseError",
        ):
            return _describe_database_fault(error.__cause__ or error)
        if package == "mlflow" and str(error).startswith("API request to"):
            return f"The MLflow server {os.environ.get('MLFLOW_TRACKING_URI')} is lost. {_RESUME}"
        error = error.__cause__ or error.__context__
    return None


def _describe_database_fault(error: BaseException) -> str:

    try:
        _check_integrity()
    except InputError as damage:
        return str(damage)
    cause = str(error).strip().partition("\n")[0]
    uris = [os.environ.get(name, "") for name in (STUDY_URI, "MLFLOW_TRACKING_URI")]
    databases = [uri for uri in uris if uri and not uri.startswith("http")]
    if databases:
        return f"The database {' or '.join(databases)} cannot be used ({cause}). {_RESUME}"
    return (
        f"A database in tracking/ cannot be used ({cause}). If the disk is full, free some space "
        "and run this again. Otherwise move tracking/ aside, and `dvc repro` logs the results anew."
    )
