"""The groups that people are shown. They are the classes that `fit` finds in the same files."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone

from sdulearn.asking.asked import AskedPairs
from sdulearn.asking.members import Members, Predictions
from sdulearn.asking.pool import Pool
from sdulearn.core.copies import count_once
from sdulearn.core.errors import InputError
from sdulearn.core.labels import check_labels
from sdulearn.core.pair_arguments import check_supervision
from sdulearn.core.pairs import evenly_spaced
from sdulearn.core.types import Floats, Indices, Positions
from sdulearn.models.pair.checks import allowed_classes
from sdulearn.models.pair.groups.teacher import groups_of
from sdulearn.tables.decisions import DecisionRule

# Fewer answers show no groups worth a look.
_MIN_ANSWERS = 20
# Of a model's rows, this many are kept to show.
_MAX_ROWS = 20_000
# Columns are ranked on this many rows.
_N_RANKING_ROWS = 2000

Names = Mapping[int, str]
"""The labels of rows."""


@dataclass(frozen=True, kw_only=True)
class Group:
    number: int
    """It stays with the group as that grows."""
    members: list[int]
    """The rows that answers have joined, from the surest and most typical on."""

    def name(self, names: Names) -> str:
        return " / ".join(dict.fromkeys(names[row] for row in self.members if row in names))

    def title(self, names: Names) -> str:
        return self.name(names) or f"Group {self.number}"


@dataclass(frozen=True, kw_only=True)
class Groups:
    """They are in the order of their numbers, so a new one comes last."""

    each: list[Group]
    rows: Positions
    """(n_rows,), in order: all of a table, or a sample of a large one."""
    beliefs: Floats
    """(n_rows, n_groups)."""

    @cached_property
    def predicted(self) -> Indices:
        """(n_rows,): indices into `each`."""
        return self.beliefs.argmax(axis=1)

    @cached_property
    def of_member(self) -> dict[int, Group]:
        return {row: group for group in self.each for row in group.members}

    def numbered(self, number: int) -> Group:
        for group in self.each:
            if group.number == number:
                return group
        raise InputError("That group is gone, since the answers have changed. Look again.")

    def share(self, group: Group) -> float:
        return float(np.mean(self.predicted == self.each.index(group)))

    def likeliest(self, row: int) -> list[tuple[Group, float]]:
        """Each group with the belief that the row is of it, the likeliest first, if it has any."""
        beliefs = self.beliefs[self.rows == row].ravel()
        return [(self.each[index], float(beliefs[index])) for index in np.argsort(-beliefs)]

    def nearest(self, group: Group) -> list[Group]:
        """The others, from the one that its rows are most taken for."""
        is_own = self.predicted == self.each.index(group)
        order = np.argsort(-self.beliefs[is_own].sum(axis=0), kind="stable")
        return [self.each[index] for index in order if self.each[index] is not group]

    def others_in(self, group: Group, n: int) -> list[int]:
        """Rows that are no members, evenly from the surest down to the most doubtful."""
        index = self.each.index(group)
        places = np.flatnonzero((self.predicted == index) & ~np.isin(self.rows, [*self.of_member]))
        places = places[np.argsort(-self.beliefs[places, index], kind="stable")]
        return evenly_spaced(self.rows[places], n).tolist()

    def numbered_as(self, earlier: Mapping[int, int], next_number: int) -> "Groups":
        """The same, each with the number that most of its members had `earlier`, or a new one."""
        overlaps = Counter(
            (index, earlier[row])
            for index, group in enumerate(self.each)
            for row in group.members
            if row in earlier
        )
        numbers: dict[int, int] = {}
        for (index, number), _ in overlaps.most_common():
            if index not in numbers and number not in numbers.values():
                numbers[index] = number
        new_numbers = count(next_number)
        each = [
            replace(group, number=numbers.get(index) or next(new_numbers))
            for index, group in enumerate(self.each)
        ]
        order = np.argsort([group.number for group in each])
        return replace(self, each=[each[index] for index in order], beliefs=self.beliefs[:, order])


def find_groups_in(pool: Pool, asked: AskedPairs, names: Names) -> Groups | None:
    """The groups of the answers, or else a fitted model's classes. None if the answers are few."""
    teaching = asked.teaching
    if len(teaching) < _MIN_ANSWERS or len(set(teaching.answers)) < 2:
        return None
    y = np.full(len(pool.items), None, object)
    y[list(names)] = list(names.values())
    try:
        return _of_answers(pool, teaching, y) or _of_model(pool, teaching, y)
    except InputError:
        if names:
            raise
        return None


def telling_columns(pool: Pool, groups: Groups) -> list[str]:
    """The columns, from the one whose variance lies most between the groups."""
    places = evenly_spaced(np.arange(len(groups.rows)), _N_RANKING_ROWS)
    X = pool.X[groups.rows[places]]
    X = X.toarray() if sparse.issparse(X) else X
    X = X - X.mean(axis=0)
    is_in = np.eye(len(groups.each))[groups.predicted[places]]
    between = (np.square(is_in.T @ X) / is_in.sum(axis=0).clip(min=1)[:, None]).sum(axis=0)
    totals = np.square(X).sum(axis=0)
    shares = [
        between[part].sum() / (totals[part].sum() or 1) for part in pool.encoder.feature_slices
    ]
    return [pool.encoder.names[index] for index in np.argsort(np.negative(shares), kind="stable")]


def _of_answers(pool: Pool, teaching: AskedPairs, y: np.ndarray) -> Groups | None:
    """By the first steps of `PairClassifier.fit`, which take no time."""
    n_rows = len(pool.items)
    sets = teaching.sets
    supervision, _ = check_supervision(
        n_rows,
        sets["similar"],
        sets["dissimilar"],
        None,
        chosen=sets["chosen"],
        has_two_classes=False,
    )
    supervision, labels = count_once(pool.X, supervision, check_labels(y, n_rows, None))
    grouping = groups_of(pool.X, supervision, labels, allowed_classes(pool.n_classes, labels))
    if grouping is None:
        return None
    rows = grouping.row_map.rows
    members = [rows[nodes].tolist() for nodes in grouping.members]
    return _from_oldest(members, rows, grouping.beliefs.astype(np.float64), teaching)


def _of_model(pool: Pool, teaching: AskedPairs, y: np.ndarray) -> Groups:
    """For pairs that were not asked about groups, such as random ones."""
    labelled = np.flatnonzero(y != None)  # noqa: E711
    lacks_second_name = pool.n_classes == 2 and len(set(y[labelled])) == 1
    model = clone(pool.estimator).fit(pool.X, None if lacks_second_name else y, **teaching.sets)
    scores = DecisionRule.of(model).class_scores(pool.X)
    scores = scores[:, np.unique(scores.argmax(axis=1))]
    predictions = Predictions(scores)
    members = [
        list(
            dict.fromkeys(
                [*rows.tolist(), *labelled[predictions.groups[labelled] == index].tolist()]
            )
        )
        for index, rows in enumerate(Members(predictions, teaching).rows)
    ]
    rows = evenly_spaced(np.arange(len(scores)), _MAX_ROWS)
    return _from_oldest(members, rows, softmax(scores[rows], axis=1), teaching)


def _from_oldest(
    members: list[list[int]], rows: Positions, beliefs: Floats, teaching: AskedPairs
) -> Groups:
    """Numbered by their first answers, which gives much the same order after a restart."""
    order = np.argsort([np.isin(teaching.pairs, own).argmax() for own in members], kind="stable")
    each = [Group(number=place + 1, members=members[index]) for place, index in enumerate(order)]
    return Groups(each=each, rows=rows, beliefs=beliefs[:, order])
