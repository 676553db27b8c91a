"""The two SQLite files in the project's tracking/ folder."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from sdulearn.errors import InputError
from sdulearn.io.atomic import atomic_path
from sdulearn.pipeline.artifacts.layout import project_root

MLFLOW_FILE = "mlflow.db"
OPTUNA_FILE = "optuna.db"

_AFTER_A_LOSS = {
    MLFLOW_FILE: "`dvc repro` then logs the present results again",
    OPTUNA_FILE: "the results stay, and searches start anew",
}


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


def check_integrity() -> None:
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
