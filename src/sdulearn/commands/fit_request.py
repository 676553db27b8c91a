"""What `sdulearn fit` is asked for, which method that calls for, and whether its labels suit it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.commands.training import AUTO
from sdulearn.errors import InputError, setting, suggestion, warn_data
from sdulearn.io.raw_table import RawTable
from sdulearn.methods.method import LabelAccess
from sdulearn.methods.table import METHODS
from sdulearn.tabular.answers import Answers
from sdulearn.tabular.spec import TableSpec
from sdulearn.tabular.task import Task, load_task

_OFFERED_METHODS = [AUTO, *(name for name, row in METHODS.items() if not row.reference)]
# The methods that learn many classes, and from groups.
_PAIR_METHODS = ("pair", "pair-robust", "pair-trees", AUTO)

# An error lists this many of the labels.
_N_LISTED_LABELS = 3


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    """The arguments of `sdulearn fit`."""

    points: Path
    pairs: Sequence[Path]
    output: Path
    spec: TableSpec
    label_column: str | None = None
    labels: Path | None = None
    groups: Path | None = None
    n_classes: int | str
    method: str | None
    epsilon: float | None = None
    norm: str = "l2"
    prior: float | None = None
    seed: int
    device: str
    review: Path | None = None
    verbose: bool = False

    def load_task(self, *, is_unfinished: bool = False) -> Task:
        return load_task(
            self.points,
            self.pairs,
            self.spec,
            label_column=self.label_column,
            labels=self.labels,
            groups=self.groups,
            is_unfinished=is_unfinished,
        )


def check_request(request: FitRequest) -> None:
    """Refuse what can be seen to be wrong before any file is read."""
    if request.labels is not None and request.label_column is not None:
        raise InputError(f"Give either {setting('labels')} or {setting('label_column')}.")
    if request.prior is not None and request.n_classes != 2:
        raise InputError(f"{setting('prior')} is for two classes. Leave it out.")
    if request.method is not None and request.method not in _OFFERED_METHODS:
        cure = suggestion(request.method, _OFFERED_METHODS)
        raise InputError(f"There is no method {request.method}. {cure}")
    if _needs_pair_method(request) and request.method not in (None, *_PAIR_METHODS):
        raise InputError(
            f"{request.method} learns two classes, and from no groups. Use "
            f"{setting('method', 'pair')}."
        )
    needs = METHODS[request.method].labels if request.method in METHODS else None
    if needs is LabelAccess.FEW_LABELS and request.label_column is None and request.labels is None:
        raise InputError(
            f"{request.method} needs a few labels. Name their column with "
            f"{setting('label_column')}, or use {setting('method', 'pair')}."
        )
    if needs is LabelAccess.CONFIDENCES:
        raise InputError(
            f"{request.method} needs a confidence for each pair, which a pairs file does not "
            f"hold. Use {setting('method', 'pair')}."
        )


def _needs_pair_method(request: FitRequest) -> bool:
    return request.n_classes != 2 or request.groups is not None


def choose_method(request: FitRequest, answers: Answers) -> str:
    """The method that was asked for, or else one that can learn from these kinds of answer."""
    method = request.method
    if method == AUTO:
        if answers.alike.any() and not answers.alike.all() and not request.epsilon:
            return AUTO
        method = None  # Trees need both kinds of answer, and cannot be made robust.
    if method is None and _needs_pair_method(request):
        method = "pair"
    only_similar = answers.alike.all()
    only_dissimilar = not answers.alike.any()
    if method is None and only_similar and not request.epsilon:
        return "su-sl"
    if method is None and (only_similar or only_dissimilar):
        return "qsg-atsdu"
    if method is None or method == "pair":
        return "pair-robust" if request.epsilon else "pair"
    if request.epsilon and not METHODS[method].robust:
        raise InputError(
            f"{method} cannot train for {setting('epsilon')}. Use pair-robust or qsg-atsdu."
        )
    return method


@dataclass(frozen=True)
class KnownLabels:
    """The `y` of a fit, and the names that its classes are to get afterwards."""

    y: NDArray[Any] | None
    """Of shape (n_rows,), with None for an unknown label."""
    classes: NDArray[Any] | None = None
    """None if `y` holds the names themselves."""

    @property
    def count(self) -> int:
        """How many rows have a label."""
        return 0 if self.y is None else sum(y is not None and str(y) != "-1" for y in self.y)


def known_labels(labels: NDArray[Any] | None, table: RawTable, n_classes: int | str) -> KnownLabels:
    """The (n_rows,) `labels`, which were read from `table`, checked against `n_classes`."""
    if labels is None:
        return KnownLabels(None)
    if n_classes == 2:
        return _labels_of_two_classes(labels, table)
    names = set(labels) - {None}
    others = {name for name in names if str(name) != "-1"}
    if isinstance(n_classes, int) and len(others) > n_classes:
        raise InputError(
            f"The labels in {table.source} name {len(others):,} classes, and "
            f"{setting('n_classes')} is {n_classes}. Merge some, or raise it."
        )
    # Only if every class has another name is it certain that -1 is none of them.
    if others != names and len(others) != n_classes:
        raise InputError(
            f"The label -1 in {table.source} may be a class, or mean unknown. Give that class "
            "another name, or leave those cells empty."
        )
    return KnownLabels(labels)


def _labels_of_two_classes(labels: NDArray[Any], table: RawTable) -> KnownLabels:
    """They must name both, or be a lone 0 or 1."""
    source = table.source
    names = set(labels) - {None}
    if names == {-1, 1}:
        if table.sparse_features is None and None not in set(labels):
            warn_data(
                f"The labels -1 and 1 in {source} were taken for two classes. If -1 means "
                "unknown, leave those cells empty."
            )
        return KnownLabels(np.where(labels == -1, 0, labels), classes=np.array([-1, 1]))

    listed = sorted(str(name) for name in names if str(name) != "-1")
    if len(listed) > 2 or (len(listed) == 1 and listed[0] not in ("0", "1")):
        cure = "Label a few rows of each of two classes, and leave the other cells empty."
        if len(listed) > 2:
            cure = f"Fit with {setting('n_classes', len(listed))}, or merge them into two."
        raise InputError(
            f"The labels in {source} name {len(listed):,} class(es), such as "
            f"{', '.join(listed[:_N_LISTED_LABELS])}. {cure}"
        )
    return KnownLabels(labels)
