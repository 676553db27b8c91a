"""Write a file so that it is either complete or untouched."""

import glob
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sdulearn.core.errors import InputError
from sdulearn.core.permissions import OWNER_ONLY, allowed_mode

_TAG_LENGTH = 8


@contextmanager
def atomic_path(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` if the block ends without error.

    A file that is replaced keeps its permissions, unless the inputs are more private. If `durable`,
    the new content is on the disk before it takes the name, so that a power cut leaves the old file
    or the new one.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:_TAG_LENGTH]}-{path.name}")
    try:
        if path.exists():
            draft.touch(OWNER_ONLY)  # The old file may be private, so its draft must be.
        yield draft
        if durable:
            with draft.open("rb+") as stream:
                os.fsync(stream.fileno())
        if path.exists():
            draft.chmod(allowed_mode(path))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Remove what a killed writer of `path` has left. No other may be writing to it."""
    for draft in path.parent.glob(f".{'[0-9a-f]' * _TAG_LENGTH}-{glob.escape(path.name)}"):
        draft.unlink(missing_ok=True)
