"""Refit the model as answers come in, name its groups, and say whether more answers will help."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from sdulearn.asking.group_names import GroupNames
from sdulearn.asking.pool import AskedPairs, Pool
from sdulearn.core.arrays import Indices
from sdulearn.core.errors import InputError
from sdulearn.evaluation.metrics import matching_names
from sdulearn.tables.decisions import DecisionRule, leads
from sdulearn.tables.io.writing import write_table

# A model is compared with one from at least this many answers before,
_MIN_RECENT_ANSWERS = 30
# and this share of them: ten answers move little after a thousand, however much is left to learn.
_MIN_RECENT_SHARE = 0.2

# Refits move about this share of the items by chance, across the borders between groups.
_MAX_SETTLED_SHARE = 0.03
# Where classes overlap they move more: up to this part of those that are misplaced anyway.
_MAX_SETTLED_PART_OF_ERRORS = 0.5
# An interval of plus or minus five points is enough to act on.
_MAX_USEFUL_WIDTH = 0.1
# A model that leads the constant answer by less has found little.
_MIN_LEAD = 0.05

# A refit is due after this many answers. Fewer show no groups worth a look.
_ANSWERS_PER_REFIT = 10
_N_EXAMPLES = 8


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """One refit. A figure that is not known is NaN."""

    answers: int
    groups: int
    accuracy: float
    """Estimated from held-out random pairs, with its 95% interval from `low` to `high`."""
    low: float
    high: float
    constant: float
    """The share of the largest group."""
    recent: int
    """Over how many of the last answers the refits were compared with this one, or 0."""
    moved: float
    """The largest share of the items that one of those refits put in another group."""


class Progress:
    """The checkpoints of a pairs file, which are kept in a CSV file for the next start."""

    def __init__(self, path: Path, n_answers: int) -> None:
        self._path = path
        # Answers may have been taken out of the file since.
        self.checkpoints = [one for one in _read_checkpoints(path) if one.answers <= n_answers]
        self._groups_at: dict[int, Indices] = {}

    def record(
        self,
        n_answers: int,
        groups: Indices,
        *,
        accuracy: float,
        interval: tuple[float, float],
        shares: list[float],
    ) -> None:
        """Add the checkpoint of a model that puts the items in the (n_rows,) `groups`."""
        recent, moved = self._recent_change(n_answers, groups)
        checkpoint = Checkpoint(
            answers=n_answers,
            groups=len(shares),
            accuracy=accuracy,
            low=interval[0],
            high=interval[1],
            constant=max(shares),
            recent=recent,
            moved=moved,
        )
        self._groups_at[n_answers] = groups.astype(np.int16)
        earlier = [one for one in self.checkpoints if one.answers < n_answers]
        self.checkpoints = [*earlier, checkpoint]
        write_table(self._path, [pd.DataFrame(map(asdict, self.checkpoints)).round(4)])

    def _recent_change(self, n_answers: int, groups: Indices) -> tuple[int, float]:
        latest = n_answers - max(_MIN_RECENT_ANSWERS, _MIN_RECENT_SHARE * n_answers)
        old_enough = [count for count in self._groups_at if count <= latest]
        if old_enough:
            then = max(old_enough)
            since = [count for count in self._groups_at if then <= count < n_answers]
            moved = max(share_moved(self._groups_at[count], groups) for count in since)
            return n_answers - then, moved
        # Just after a start, the last comparison of the start before is the latest that is known.
        for checkpoint in self.checkpoints[-1:]:
            if checkpoint.answers > latest:
                return checkpoint.recent, checkpoint.moved
        return 0, math.nan


def share_moved(before: Indices, after: Indices) -> float:
    """The share of rows whose group differs, under the best one-to-one matching of the groups."""
    matched = matching_names(after, before, after.max() + 1)
    return float(np.mean(matched[after] != before))


def _read_checkpoints(path: Path) -> list[Checkpoint]:
    if not path.exists():
        return []
    try:
        return [Checkpoint(**row) for row in pd.read_csv(path).to_dict("records")]
    except (TypeError, ValueError):
        raise InputError(
            f"{path} is not the record of progress that `sdulearn ask` keeps. Move it away."
        ) from None


def advise(latest: Checkpoint | None) -> str:
    """Advice from the latest refit, which is None before the first."""
    if latest is None:
        return "Keep answering. Groups appear after a few answers of each kind."
    if math.isnan(latest.moved):
        return "Keep answering. It is too early to tell whether the groups have settled."

    change = f"The last {latest.recent} answers moved {latest.moved:.0%} of the items"
    if latest.high < latest.constant + _MIN_LEAD:
        return (
            "More answers are unlikely to help: the model does little better than putting all "
            "items in one group. The columns may lack what you compare the items by."
        )
    if not _has_settled(latest):
        return f"More answers will probably help. {change} to another group."

    settled = f"{change}, so more are unlikely to change the groups much."
    if math.isnan(latest.accuracy):
        return (
            f"{settled} That does not show that they are right: look at the examples, and answer "
            "more random questions to get an estimate."
        )
    if latest.high - latest.low > _MAX_USEFUL_WIDTH:
        return f"{settled} You can finish, or answer more random questions to narrow the estimate."
    return f"You can finish. {settled}"


def _has_settled(latest: Checkpoint) -> bool:
    if latest.moved <= _MAX_SETTLED_SHARE:
        return True
    least_error = 1 - latest.high  # NaN without an estimate, and the comparison is then false.
    return latest.moved <= _MAX_SETTLED_PART_OF_ERRORS * least_error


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
    important_columns: list[str]
    """The columns that the model relies on, the most first."""
    withheld_reason: str | None


class Refitter:
    """Fits the pool's estimator to the answers so far, with the groups' names as labels."""

    def __init__(self, pool: Pool, names: GroupNames, progress: Progress) -> None:
        self.latest: Refit | None = None
        self._pool = pool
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

        pool = self._pool
        task = pool.reload(None if self._lacks_second_name() else self.labels_file())
        model = clone(pool.estimator).fit(pool.X, task.labels, **task.answers.sets)
        rule = DecisionRule.of(model)
        scores = rule.class_scores(pool.X)
        refit = Refit(
            n_answers=len(task.answers.pairs),
            group_of_row=scores.argmax(axis=1),
            groups=_groups(scores),
            important_columns=list(rule.importances_if_few(pool.encoder, pool.X)),
            withheld_reason=model.withheld_reason_,
        )
        self._progress.record(
            refit.n_answers,
            refit.group_of_row,
            accuracy=model.accuracy_,
            interval=model.accuracy_interval_,
            shares=[group.share for group in refit.groups],
        )
        self.latest = refit

    def labels_file(self) -> Path | None:
        """The file that gives a model's classes the groups' names, if any group has one."""
        if self._lacks_second_name():
            raise InputError("Only one of the two groups has a name. Name the other one too.")
        return self._names.path if self._names.by_row else None

    def named_rows_beside(self, row: int) -> list[int]:
        """The rows that hold the name of the group of `row`."""
        if self.latest is None:
            return [row]
        group_of_row = self.latest.group_of_row
        return [named for named in self._names.by_row if group_of_row[named] == group_of_row[row]]

    def _lacks_second_name(self) -> bool:
        return self._pool.estimator.n_classes == 2 and len(set(self._names.by_row.values())) == 1


def _groups(class_scores: NDArray[np.float64]) -> list[Group]:
    """The classes that have a row, from the largest down."""
    group_of_row = class_scores.argmax(axis=1)
    confidence = leads(class_scores).max(axis=1)
    groups = []
    for number in np.unique(group_of_row).tolist():
        members = np.flatnonzero(group_of_row == number)
        surest_first = members[np.argsort(-confidence[members])]
        last = max(len(members) // 2, min(len(members), _N_EXAMPLES) - 1)
        places = np.unique(np.linspace(0, last, _N_EXAMPLES).round().astype(int))
        share = len(members) / len(group_of_row)
        groups.append(Group(number=number, share=share, examples=surest_first[places].tolist()))
    return sorted(groups, key=lambda group: -group.share)
