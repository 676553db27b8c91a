"""Refit the model as answers come in, and keep what the page shows of it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sdulearn.asking.asked import Asked
from sdulearn.asking.items import Items
from sdulearn.asking.page.names import Names
from sdulearn.asking.page.progress import Progress
from sdulearn.commands.fit import FitResult, fit_model
from sdulearn.commands.fit_request import FitRequest
from sdulearn.errors import InputError
from sdulearn.evaluation.naming import Indices
from sdulearn.tabular.decisions import leads

# A refit is due after this many answers. Fewer show no groups worth a look.
_ANSWERS_PER_REFIT = 10
_N_EXAMPLES = 8


@dataclass(frozen=True, kw_only=True)
class Group:
    number: int
    """Its value in `Findings.group_of_row`."""
    share: float
    examples: list[int]
    """Rows from the surest down to one of middling sureness, so that they do not flatter it."""


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What one refit found."""

    n_answers: int
    group_of_row: Indices
    groups: list[Group]
    """Those that have a row, from the largest down."""
    telling_columns: list[str]
    """The columns that the model relies on, the most first."""
    withheld_reason: str | None


class Learner:
    """Fits as `sdulearn fit` would with `request`, and with the groups' names as labels."""

    def __init__(self, request: FitRequest, items: Items, names: Names, progress: Progress) -> None:
        self.findings: Findings | None = None
        self._request = request
        self._items = items
        self._names = names
        self._progress = progress
        self._n_answers_at_fit = 0
        self._names_at_fit = names.by_row

    def refit_if_due(self, asked: Asked) -> None:
        has_news = abs(asked.n_answered - self._n_answers_at_fit) >= _ANSWERS_PER_REFIT
        has_both_kinds = asked.count("same") > 0 and asked.count("different") > 0
        if not has_both_kinds or not (has_news or self._names.by_row != self._names_at_fit):
            return
        self._n_answers_at_fit = asked.n_answered
        self._names_at_fit = self._names.by_row
        request = self._request if self._lacks_second_name() else self.final_request()
        result = fit_model(request)
        self._check_rows(result)
        findings = _findings_of(result)
        estimate = result.estimate
        self._progress.record(
            findings.n_answers,
            findings.group_of_row,
            accuracy=math.nan if estimate is None else estimate.accuracy,
            interval=(math.nan, math.nan) if estimate is None else estimate.interval,
            shares=[group.share for group in findings.groups],
        )
        self.findings = findings

    def final_request(self) -> FitRequest:
        """The fit whose classes have the groups' names."""
        if self._lacks_second_name():
            raise InputError("Only one of the two groups has a name. Name the other one too.")
        return replace(self._request, labels=self._names.path if self._names.by_row else None)

    def named_rows_beside(self, row: int) -> list[int]:
        """The rows that hold the name of the group of `row`."""
        if self.findings is None:
            return [row]
        group_of_row = self.findings.group_of_row
        return [named for named in self._names.by_row if group_of_row[named] == group_of_row[row]]

    def _check_rows(self, result: FitResult) -> None:
        """Each fit reads the points again, and its rows must be those that the page shows."""
        shown = self._items.table.cells
        if not result.task.points.table.cells.reindex(columns=shown.columns).equals(shown):
            raise InputError(f"{self._request.points} has changed. Start the command again.")

    def _lacks_second_name(self) -> bool:
        return self._request.n_classes == 2 and len(set(self._names.by_row.values())) == 1


def _findings_of(result: FitResult) -> Findings:
    group_of_row = result.class_scores.argmax(axis=1)
    sureness = leads(result.class_scores).max(axis=1)
    groups = []
    for number in np.unique(group_of_row):
        members = np.flatnonzero(group_of_row == number)
        surest_first = members[np.argsort(-sureness[members])]
        last = max(len(members) // 2, min(len(members), _N_EXAMPLES) - 1)
        places = np.unique(np.linspace(0, last, _N_EXAMPLES).round().astype(int))
        share = len(members) / len(group_of_row)
        groups.append(
            Group(number=int(number), share=share, examples=surest_first[places].tolist())
        )
    return Findings(
        n_answers=len(result.task.answers.pairs),
        group_of_row=group_of_row,
        groups=sorted(groups, key=lambda group: -group.share),
        telling_columns=list(result.importances or ()),
        withheld_reason=result.withheld_reason,
    )
