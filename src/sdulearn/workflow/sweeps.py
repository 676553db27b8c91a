"""Ablations that change the data and not a setting. Each gives (pairs, unlabeled rows)."""

from sdulearn.errors import InputError
from sdulearn.workflow.params import Dataset, Setting


def _ratio(dataset: Dataset, value: Setting) -> tuple[int, int]:
    """Rows in pairs to unlabeled rows, such as "1:5", at the data set's total."""
    parts = str(value).split(":")
    if len(parts) != 2 or not all(part.isdigit() and int(part) for part in parts):
        raise InputError(f'{value!r} is not a ratio. Write two whole numbers, such as "1:5".')
    paired, unlabeled = map(int, parts)
    total = 2 * dataset.pairs + dataset.unlabeled
    n_pairs = total * paired // (paired + unlabeled) // 2
    return n_pairs, total - 2 * n_pairs


def _pairs(dataset: Dataset, value: Setting) -> tuple[int, int]:
    """A share of the data set's pairs, with its unlabeled rows."""
    if not isinstance(value, int | float) or not 0 < value <= 1:
        raise InputError(f"{value!r} is not a share of the pairs. Give a number in (0, 1].")
    return round(value * dataset.pairs), dataset.unlabeled


DATA_SWEEPS = {"ratio": _ratio, "pairs": _pairs}
