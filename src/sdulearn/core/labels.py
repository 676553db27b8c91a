"""The few known labels that name the classes and say which is which."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score

from sdulearn.core.arrays import from_torch
from sdulearn.core.errors import InputError, LabelConflictWarning, setting, warn_data
from sdulearn.core.pair_arguments import RENUMBERING_ADVICE
from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Floats, Indices, Mask, Positions

# A row with the mean margin then casts 96% of a full vote.
_VOTE_SHARPNESS = 2
# A lead of less than a third of all votes is a majority of less than two to one.
_MAX_VOTES_PER_LEAD = 3
# More distinct numbers than this, not all whole, are measurements.
_MAX_FRACTIONAL_CLASSES = 20


@dataclass(frozen=True)
class Labels:
    """The names of the classes, and the rows whose class is known."""

    classes: NDArray[Any]
    """The classes, sorted."""
    rows: Positions
    """(n_labelled,)."""
    codes: Indices
    """For each of `rows`, the position of its class in `classes`."""

    @property
    def signs(self) -> Floats:
        """With two classes: +1 for each row of `classes[1]`, and −1 for each of `classes[0]`."""
        return 2.0 * self.codes - 1


NO_LABELS = Labels(classes=np.arange(2), rows=np.empty(0, np.int64), codes=np.empty(0, np.int64))


def check_labels(y: Any, n_rows: int, n_classes: int | None = 2) -> Labels:
    """Read `y`, of shape (n_rows,), in which -1, None and NaN mean unknown.

    If `n_classes` is None, the number is not known yet, and the classes are only those in `y`.
    """
    if y is None:
        return replace(NO_LABELS, classes=np.arange(n_classes or 0))
    rows, known, has_minus_one = _known_labels(y, n_rows)
    seen, codes = np.unique(known, return_inverse=True)
    if len(seen) > _MAX_FRACTIONAL_CLASSES and seen.dtype.kind == "f" and (seen % 1).any():
        raise InputError(
            f"y is continuous: it holds {len(seen)} values, such as {seen[:3].tolist()}. Give the "
            "classes of some rows, or leave y out."
        )
    if has_minus_one and seen.tolist() in ([1], ["1"]) and seen.dtype != bool:
        raise InputError(
            "y holds only -1 and +1, and -1 means 'unknown' here, so a class would be lost. If -1 "
            "is a class, write it as 0. If it means unknown, write None or NaN in its place."
        )
    if n_classes == 2:
        classes = _two_classes(seen)
        return Labels(classes, rows, (known == classes[1]).astype(np.int64))
    labels = Labels(seen, rows, codes)
    return labels if n_classes is None else with_n_classes(labels, n_classes)


def with_n_classes(labels: Labels, n_classes: int) -> Labels:
    """Add names for the classes that have no label: unused numbers, or "unnamed 1" and so on."""
    if len(labels.classes) > n_classes:  # Any spare names must go.
        named, codes = np.unique(labels.codes, return_inverse=True)
        labels = Labels(labels.classes[named], labels.rows, codes)
    seen = labels.classes
    if len(seen) > n_classes:
        raise InputError(
            f"y holds {len(seen)} classes, such as {seen.tolist()[:3]}, but the model is to have "
            f"{n_classes}. Merge some, or use {setting('n_classes', len(seen))}."
        )
    classes = _with_spare_names(seen, n_classes)
    places = np.searchsorted(classes, seen.astype(classes.dtype))
    return Labels(classes, labels.rows, places[labels.codes])


def _with_spare_names(seen: NDArray[Any], n_classes: int) -> NDArray[Any]:
    if not len(seen):
        return np.arange(n_classes)
    if len(seen) == n_classes:
        return seen
    if n_classes == 2 and seen[0] in (0, 1):
        return np.arange(2).astype(seen.dtype)
    spare: NDArray[Any] = np.arange(n_classes)
    if seen.dtype.kind not in "biuf":  # Booleans, integers and floats.
        seen = seen.astype(str)
        spare = np.array([f"unnamed {number + 1}" for number in range(n_classes)])
    return np.union1d(seen, spare[~np.isin(spare, seen)][: n_classes - len(seen)])


def accuracy_on_known(predicted: NDArray[Any], y: Any, sample_weight: Any = None) -> float:
    """The accuracy of the (n_rows,) predictions, on the rows whose label in `y` is known."""
    rows, known, has_minus_one = _known_labels(y, len(predicted))
    if not len(rows):
        raise InputError(
            "y holds no known label, only -1, None or NaN. Without labels, read accuracy_ or use "
            "sdulearn.model_selection.cross_val_pair_score."
        )
    if has_minus_one and np.unique(known).tolist() in ([1], ["1"]):
        warn_data(
            "y holds only -1 and +1, and -1 means 'unknown' here, so only the rows labelled +1 "
            "were scored. If -1 is a class, write it as 0."
        )
    if sample_weight is not None:
        sample_weight = np.asarray(from_torch(sample_weight))[rows]
    return float(accuracy_score(known, predicted[rows], sample_weight=sample_weight))


def warn_if_pairs_contradict(labels: Labels, supervision: Supervision, n_rows: int) -> None:
    """Warn of pairs whose answers are at odds with the known labels of their two rows."""
    codes = np.full(n_rows, -1)
    codes[labels.rows] = labels.codes
    members = codes[supervision.pairs]
    implied_answers = np.where(np.equal(*members.T), 1, -1) * (members >= 0).all(axis=1)
    is_contradicted = implied_answers == -supervision.answers
    if is_contradicted.any():
        first, second = supervision.pairs[is_contradicted][0]
        warn_data(
            f"{is_contradicted.sum():,} of the {np.count_nonzero(implied_answers):,} pairs of two "
            f"labelled rows contradict those labels, such as rows {first} and {second}. Check the "
            f"answers and the labels. {RENUMBERING_ADVICE}",
            LabelConflictWarning,
        )


def labels_confirm(labels: Labels, scores: Floats) -> bool:
    """Whether the known labels vote that a positive score means `classes[1]`.

    `scores` has one entry for each of `labels.rows`. A close vote gives a warning.
    """
    margins = labels.signs * scores
    typical_margin = np.abs(margins).mean() + 1e-300  # All margins may be 0.
    # tanh counts confident rows as one vote each, and lets doubtful rows count for less.
    votes = np.tanh(margins / typical_margin * _VOTE_SHARPNESS)
    if abs(votes.sum()) < np.abs(votes).sum() / _MAX_VOTES_PER_LEAD:
        warn_data(
            f"The model splits the {len(votes)} known labels {(margins > 0).sum()} to "
            f"{(margins <= 0).sum()}, so the names of the classes may be swapped. Check those "
            "labels, or add more.",
            LabelConflictWarning,
        )
    return bool(votes.sum() >= 0)


def _known_labels(y: Any, n_rows: int) -> tuple[Positions, NDArray[Any], bool]:
    """The rows whose label is known, those labels, and whether -1 marks any of the others."""
    values = np.asarray(from_torch(y), dtype=object)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"y has shape {values.shape}, but X has {n_rows} rows. Give one entry for each row, "
            "with -1, None or NaN where the label is unknown."
        )
    column = pd.Series(values.ravel())
    if column.isin([np.inf, -np.inf]).any():
        raise InputError("Input y contains infinity. Write -1, None or NaN for an unknown label.")
    # NumPy turns -1 and NaN into text when it puts them in one array with text.
    is_minus_one = column.isin([-1, "-1"])
    is_missing = column.isna() | column.isin(["nan"])
    rows = np.flatnonzero(~(is_minus_one | is_missing))
    return rows, np.array(column.iloc[rows].tolist()), bool(is_minus_one.any())


def _two_classes(seen: NDArray[Any]) -> NDArray[Any]:
    """The two classes, given the distinct known labels. A lone 0 or 1 implies the other."""
    names = seen.tolist()
    if len(names) == 2:
        return seen
    if len(names) > 2:
        raise InputError(
            f"Only binary classification is supported, but y holds {len(names)} classes, such as "
            f"{names[:3]}. Merge them into two, or give PairClassifier "
            f"{setting('n_classes', len(names))}."
        )
    if not names:
        return np.arange(2)
    if names[0] in (0, 1):
        return np.arange(2).astype(seen.dtype)
    raise InputError(
        f"y names only one class, {names[0]!r}. Label at least one row of the other class too."
    )


def name_by_size(shares: Floats, labels: Labels, is_kept: Mask) -> tuple[NDArray[Any], Indices]:
    """The names of the classes that are kept, and the position among `labels.classes` of each.

    Those that have no label take the spare names from the largest down.
    """
    named = np.unique(labels.codes)
    spare = np.setdiff1d(np.arange(len(shares)), named)
    by_size = spare[np.argsort(-shares[spare], kind="stable")]
    by_size = by_size[is_kept[by_size]]
    classes = _with_spare_names(labels.classes[named], int(is_kept.sum()))
    is_named = np.isin(classes, labels.classes[named])
    order = np.empty(len(classes), np.int64)
    order[is_named] = named
    order[~is_named] = by_size
    return classes, order
