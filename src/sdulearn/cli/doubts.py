"""Collect a command's warnings, so that its summary can list them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from typer import echo


@contextmanager
def collecting_doubts() -> Iterator[list[Warning]]:
    """Yield a list that gets the block's distinct warnings. If it fails, they are printed."""
    doubts: list[Warning] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)

        def collect(doubt: Warning | str, *_: Any, **__: Any) -> None:
            if isinstance(doubt, UserWarning) and all(doubt.args != seen.args for seen in doubts):
                doubts.append(doubt)

        warnings.showwarning = collect
        try:
            yield doubts
        except Exception:
            for doubt in doubts:
                echo(f"warning: {doubt}", err=True)
            raise
