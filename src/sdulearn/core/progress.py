"""Progress of long work: a bar on a terminal, and an occasional line in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, what: str, **options: Any) -> Any:
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, what, mininterval=interval, **options)
