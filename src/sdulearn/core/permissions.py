"""Keep what is made from a user's files no more open than they are."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

OWNER_ONLY = stat.S_IRUSR | stat.S_IWUSR

# Like the umask, this holds for all the threads of the process.
_withheld = 0


def withheld_by(inputs: Iterable[Path]) -> int:
    """The permission bits of the group or of others, if some of the `inputs` keep them out."""
    bits = 0
    for mode in (path.stat().st_mode for path in inputs if path.exists()):
        bits |= 0 if mode & stat.S_IRGRP else stat.S_IRWXG
        bits |= 0 if mode & stat.S_IROTH else stat.S_IRWXO
    return bits


@contextmanager
def as_private_as(inputs: Iterable[Path]) -> Iterator[None]:
    """Within this block, files are written with no permission that the `inputs` withhold."""
    global _withheld
    before, _withheld = _withheld, _withheld | withheld_by(inputs)
    umask = os.umask(stat.S_IRWXG | stat.S_IRWXO)
    os.umask(umask | _withheld)
    try:
        yield
    finally:
        os.umask(umask)
        _withheld = before


def allowed_mode(path: Path) -> int:
    """The permissions that `path` has, less those that are withheld now."""
    return stat.S_IMODE(path.stat().st_mode) & ~_withheld
