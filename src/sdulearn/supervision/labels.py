"""The few known labels that name the two classes and say which is which."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.errors import InputError
from sdulearn.supervision.pairs import Positions


@dataclass(frozen=True)
class Labels:
    """The two classes in order, the rows whose class is known, and +1 where it is the second."""

    classes: NDArray[Any]
    rows: Positions
    signs: NDArray[np.float64]


def check_labels(y: Any, n_rows: int) -> Labels:
    """Read `y`, in which -1, None and NaN mean unknown."""
    if y is None:
        return Labels(np.arange(2), np.empty(0, np.int64), np.empty(0))
    values = np.asarray(y.cpu() if hasattr(y, "cpu") else y, dtype=object)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"y has shape {values.shape}, but X has {n_rows} rows. Give one entry for each row, "
            "with -1, None or NaN where the label is unknown."
        )
    column = pd.Series(values.ravel())
    # NumPy turns -1 and NaN into text when it puts them in one array with text.
    minus_one = column.isin([-1, "-1"])
    rows = np.flatnonzero(~(minus_one | column.isna() | column.isin(["nan"])))
    known = np.array(column.iloc[rows].tolist())
    classes = _two_classes(np.unique(known), bool(minus_one.any()))
    return Labels(classes, rows, np.where(known == classes[1], 1.0, -1.0))


def _two_classes(seen: NDArray[Any], minus_one: bool) -> NDArray[Any]:
    names = seen.tolist()
    if len(names) == 2:
        return seen
    if len(names) > 2:
        raise InputError(
            f"Only binary classification is supported, but y holds {len(names)} classes, such as "
            f"{names[:3]}. Merge them into two."
        )
    if minus_one and names in ([1], ["1"]) and seen.dtype != bool:
        raise InputError(
            "y holds only -1 and +1, and -1 means 'unknown' here, so a class would be lost. If -1 "
            "is a class, write it as 0. If it means unknown, write None or NaN in its place."
        )
    if not names:
        return np.arange(2)
    if names[0] in (0, 1):
        return np.arange(2).astype(seen.dtype)
    raise InputError(
        f"y names only one class, {names[0]!r}. Label at least one row of the other class too."
    )
