"""Keep each embedding once it is computed, by the digests of the model and of the item.

It is one SQLite file, whose transactions survive a kill and let several processes share it. It
holds no text and no picture.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, importing_extra
from sdulearn.core.permissions import OWNER_ONLY

CACHE_VARIABLE = "SDULEARN_CACHE_DIR"

_FILE_NAME = "embeddings-1.sqlite"
# Another process holds the lock only while it writes one batch.
_SECONDS_TO_WAIT_FOR_LOCK = 60
_STORED_TYPE = np.dtype("<f4")
_GROUP_AND_OTHERS = 0o077
_TABLES = """
    CREATE TABLE IF NOT EXISTS vectors (
        model TEXT, item TEXT, vector BLOB, PRIMARY KEY (model, item)
    );
    CREATE TABLE IF NOT EXISTS hub_models (name TEXT PRIMARY KEY, revision TEXT, digest TEXT);
"""

_chosen_folder: ContextVar[Path | None] = ContextVar("cache_folder", default=None)
_is_off = ContextVar("cache_is_off", default=False)


def cache_path() -> Path:
    """The cache's file, which may not exist yet."""
    with importing_extra():
        from platformdirs import user_cache_path

    folder = _chosen_folder.get() or os.environ.get(CACHE_VARIABLE) or user_cache_path("sdulearn")
    return Path(folder).expanduser() / _FILE_NAME


@contextmanager
def without_cache() -> Iterator[None]:
    """Within this block, nothing is kept: the items are other people's."""
    token = _is_off.set(True)
    try:
        yield
    finally:
        _is_off.reset(token)


@contextmanager
def cache_in(folder: Path) -> Iterator[None]:
    """Within this block, use a cache in `folder` in place of the user's."""
    token = _chosen_folder.set(folder)
    try:
        yield
    finally:
        _chosen_folder.reset(token)


def read_vectors(model: str, items: Iterable[str]) -> dict[str, NDArray[np.float32]]:
    """The vectors of those `items` that the cache has. Models and items go by their digests."""
    query = "SELECT vector FROM vectors WHERE model = ? AND item = ?"
    vectors = {}
    with _transaction() as database:
        for item in items:
            row = database.execute(query, (model, item)).fetchone()
            if row is not None:
                vectors[item] = np.frombuffer(row[0], _STORED_TYPE)
    return vectors


def write_vectors(model: str, vectors: Mapping[str, NDArray[np.float32]]) -> None:
    """Add all of these vectors, or none."""
    rows = [
        (model, item, vector.astype(_STORED_TYPE).tobytes()) for item, vector in vectors.items()
    ]
    with _transaction() as database:
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)


def read_hub_model(name: str) -> tuple[str, str] | None:
    """The revision and the digest that a name on the hub stood for when it was first used."""
    query = "SELECT revision, digest FROM hub_models WHERE name = ?"
    with _transaction() as database:
        return database.execute(query, (name,)).fetchone()


def write_hub_model(name: str, revision: str, digest: str) -> None:
    """Remember what a name on the hub stands for."""
    statement = "INSERT OR IGNORE INTO hub_models VALUES (?, ?, ?)"
    with _transaction() as database:
        database.execute(statement, (name, revision, digest))


def _private_file(path: Path) -> Path:
    """An embedding gives much of its item away, so only the owner may read the cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(OWNER_ONLY)
    elif path.stat().st_mode & _GROUP_AND_OTHERS:
        path.chmod(OWNER_ONLY)
    return path


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    path = cache_path()
    try:
        file = ":memory:" if _is_off.get() else _private_file(path)
        with closing(sqlite3.connect(file, timeout=_SECONDS_TO_WAIT_FOR_LOCK)) as database:
            database.executescript(_TABLES)
            with database:
                yield database
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"The cache of embeddings, {path}, cannot be used ({error}). Delete it, or set "
            f"{CACHE_VARIABLE} to a folder that you can write to."
        ) from error
