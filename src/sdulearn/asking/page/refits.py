"""Refit the model as answers come in, with the names that the user gives to its groups."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sdulearn.asking.items import Items
from sdulearn.asking.page.progress import Progress
from sdulearn.asking.pool import AskedPairs
from sdulearn.commands.fit import FitResult, fit_model
from sdulearn.commands.fit_request import FitRequest
from sdulearn.errors import InputError
from sdulearn.evaluation.naming import Indices
from sdulearn.io.cells import MISSING
from sdulearn.io.writing import escape_formula, write_table
from sdulearn.tabular.decisions import leads
from sdulearn.tabular.ids import RowFinder
from sdulearn.tabular.labels import label_key
from sdulearn.tabular.spec import TableSpec
from sdulearn.tabular.task import read_listing

MAX_NAME_LENGTH = 60

# A refit is due after this many answers. Fewer show no groups worth a look.
_ANSWERS_PER_REFIT = 10
_N_EXAMPLES = 8


class GroupNames:
    """Each name is the label of one of a group's examples, in a file that `fit --labels` reads."""

    def __init__(self, path: Path, finder: RowFinder, ids: list[str]) -> None:
        self.path = path
        self._ids = ids
        self.by_row: dict[int, str] = {}
        """It is replaced and never changed, so any thread may read it."""
        if path.exists():
            listing = read_listing(path, finder, TableSpec(), holds="label")
            labels = enumerate(listing.labels(len(ids)))
            self.by_row = {row: str(label) for row, label in labels if label is not None}

    def give(self, row: int, name: str, *, in_place_of: Collection[int]) -> None:
        """Label `row`, and drop the labels of the rows `in_place_of`. An empty name only drops."""
        name = " ".join(name.split())
        by_row = {other: label for other, label in self.by_row.items() if other not in in_place_of}
        if name:
            _check_name(name)
            by_row[row] = name
        if by_row:
            ids = [self._ids[named] for named in by_row]
            write_table(self.path, [pd.DataFrame({"id": ids, "label": by_row.values()})])
        else:
            self.path.unlink(missing_ok=True)
        self.by_row = by_row


def _check_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"Give a name of at most {MAX_NAME_LENGTH} printable characters.")
    if label_key(name) in {*MISSING, "-1"}:
        raise InputError(f"In a file of labels, {name!r} means unknown. Give another name.")
    if escape_formula(name) != name:
        raise InputError(f"A spreadsheet would run {name!r} as a formula. Start with a letter.")


@dataclass(frozen=True, kw_only=True)
class Group:
    number: int
    """Its value in `Refit.group_of_row`."""
    share: float
    examples: list[int]
    """Rows from the surest down to one of middling confidence, so that they do not flatter it."""


@dataclass(frozen=True, kw_only=True)
class Refit:
    """What one refit found."""

    n_answers: int
    group_of_row: Indices
    groups: list[Group]
    """Those that have a row, from the largest down."""
    important_columns: list[str]
    """The columns that the model relies on, the most first."""
    withheld_reason: str | None


class Refitter:
    """Fits as `sdulearn fit` would with `request`, and with the groups' names as labels."""

    def __init__(
        self, request: FitRequest, items: Items, names: GroupNames, progress: Progress
    ) -> None:
        self.latest: Refit | None = None
        self._request = request
        self._items = items
        self._names = names
        self._progress = progress
        self._n_answers_at_fit = 0
        self._names_at_fit = names.by_row

    def refit_if_due(self, asked: AskedPairs) -> None:
        has_news = abs(asked.n_answered - self._n_answers_at_fit) >= _ANSWERS_PER_REFIT
        has_both_kinds = asked.count("same") > 0 and asked.count("different") > 0
        if not has_both_kinds or not (has_news or self._names.by_row != self._names_at_fit):
            return
        self._n_answers_at_fit = asked.n_answered
        self._names_at_fit = self._names.by_row
        request = self._request if self._lacks_second_name() else self.final_request()
        result = fit_model(request)
        self._check_rows(result)
        refit = _refit_of(result)
        estimate = result.estimate
        self._progress.record(
            refit.n_answers,
            refit.group_of_row,
            accuracy=math.nan if estimate is None else estimate.accuracy,
            interval=(math.nan, math.nan) if estimate is None else estimate.interval,
            shares=[group.share for group in refit.groups],
        )
        self.latest = refit

    def final_request(self) -> FitRequest:
        """The fit whose classes have the groups' names."""
        if self._lacks_second_name():
            raise InputError("Only one of the two groups has a name. Name the other one too.")
        return replace(self._request, labels=self._names.path if self._names.by_row else None)

    def named_rows_beside(self, row: int) -> list[int]:
        """The rows that hold the name of the group of `row`."""
        if self.latest is None:
            return [row]
        group_of_row = self.latest.group_of_row
        return [named for named in self._names.by_row if group_of_row[named] == group_of_row[row]]

    def _check_rows(self, result: FitResult) -> None:
        """Each fit reads the points again, and its rows must be those that the page shows."""
        shown = self._items.table.cells
        if not result.task.points.table.cells.reindex(columns=shown.columns).equals(shown):
            raise InputError(f"{self._request.points} has changed. Start the command again.")

    def _lacks_second_name(self) -> bool:
        return self._request.n_classes == 2 and len(set(self._names.by_row.values())) == 1


def _refit_of(result: FitResult) -> Refit:
    group_of_row = result.class_scores.argmax(axis=1)
    confidence = leads(result.class_scores).max(axis=1)
    groups = []
    for number in np.unique(group_of_row):
        members = np.flatnonzero(group_of_row == number)
        surest_first = members[np.argsort(-confidence[members])]
        last = max(len(members) // 2, min(len(members), _N_EXAMPLES) - 1)
        places = np.unique(np.linspace(0, last, _N_EXAMPLES).round().astype(int))
        share = len(members) / len(group_of_row)
        groups.append(
            Group(number=int(number), share=share, examples=surest_first[places].tolist())
        )
    return Refit(
        n_answers=len(result.task.answers.pairs),
        group_of_row=group_of_row,
        groups=sorted(groups, key=lambda group: -group.share),
        important_columns=list(result.importances or ()),
        withheld_reason=result.withheld_reason,
    )
