"""The rows that stand for each group of a model: sure ones, that answers have joined.

A model with few answers among its surest rows first needs those checked against each other.
"""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np
import pandas as pd
from sklearn.metrics import euclidean_distances

from sdulearn.asking.asked import AskedPairs, Question
from sdulearn.core.pairs import linked_groups
from sdulearn.core.types import Floats, Indices, Matrix, Positions
from sdulearn.models.pair.groups.joining import net_votes
from sdulearn.tables.decisions import leads
from sdulearn.tables.pair_columns import Origin

# A group needs this many members, and this many more for all of the rows. A large group whose
# members were of a smaller class in it would cost the figure most.
_MIN_MEMBERS = 2
_MEMBERS_FOR_ALL_ROWS = 7
_MAX_QUESTIONS_PER_MEMBER = 3
# So many members are asked about, since any one of them may be wrong.
_N_ANCHORS = 5
# So many pairs of groups are compared, until "same" leads by two.
_N_NEAREST_GROUPS = 6
_MAX_COMPARISONS = 3


class Predictions:
    """Where a model puts the rows, from its (n_rows, n_groups) scores."""

    def __init__(self, class_scores: Floats) -> None:
        self.groups: Indices = class_scores.argmax(axis=1)
        self.shares = np.bincount(self.groups, minlength=class_scores.shape[1]) / len(self.groups)
        margins = pd.Series(leads(class_scores).max(axis=1))
        self.sureness = margins.groupby(self.groups).rank(method="first", pct=True).to_numpy()
        """(n_rows,): the share of its group that each row is as sure as."""
        order = np.argsort(-self.sureness)
        self.rows = [order[self.groups[order] == group] for group in range(len(self.shares))]
        """Each group's, from the surest on."""


class Members:
    """Answers link a group's rows into parts. The part with the most sure rows has the members."""

    def __init__(self, predictions: Predictions, asked: AskedPairs) -> None:
        self._predictions = predictions
        self._asked = asked = asked[asked.origins != Origin.CHECK]
        n_rows = len(predictions.groups)
        is_within = np.equal(*predictions.groups[asked.pairs].T)
        by_pair = net_votes(
            np.arange(n_rows), n_rows, asked.pairs[is_within], asked.votes[is_within]
        )
        self._parts = linked_groups(np.column_stack((by_pair > 0).nonzero()), n_rows)
        self._votes = net_votes(self._parts, n_rows, asked.pairs, asked.votes)
        self._votes_by_parts = dict(self._votes.todok().items())
        self.rows = [self._of_leading_part(group) for group in range(len(predictions.rows))]
        """Each group's members, from the surest on."""

    def anchors(self, group: int) -> list[int]:
        """The members to ask about, with the next candidates if they are too few."""
        members = self.rows[group][:_N_ANCHORS].tolist()
        others = (row for row in self._candidates(group) if self.may_stand_for(row, group))
        return members + list(islice(others, max(self._n_needed(group) - len(members), 0)))

    def may_stand_for(self, row: int, group: int) -> bool:
        """Whether the model puts the row in the group, and its members have not refused it."""
        is_in_group = self._predictions.groups[row] == group
        return is_in_group and self._between(row, self.rows[group][0]) >= 0

    def confirmations(self, group: int) -> list[Question]:
        """The questions that should give a group the members that it lacks."""
        asked, needed = self._asked, self._n_needed(group)
        is_own = (self._predictions.groups[asked.pairs] == group).all(axis=1)
        answers = asked.answers[is_own & (asked.origins == Origin.MEMBER_CHECK)]
        if len(answers) >= _MAX_QUESTIONS_PER_MEMBER * needed or not all(answers):
            return []
        return list(islice(self._next_tries(group), max(needed - len(self.rows[group]), 0)))

    def comparisons(self, X: Matrix) -> list[Question]:
        """Whether the nearest groups are one class, where the answers do not yet say."""
        questions = []
        for first, second in self._nearest_groups(X):
            pairs = product(self.anchors(first), self.anchors(second))
            possible = [Question(*pair, Origin.MEMBER_CHECK) for pair in pairs]
            answers = [
                word for one in possible for word in self._asked.answers[self._asked.is_of(one)]
            ]
            is_open = 0 <= self._between_groups(first, second) < 2
            if is_open and all(answers) and len(answers) < _MAX_COMPARISONS:
                questions += self._asked.unasked(possible)[:1]
        return questions

    def twins(self, X: Matrix) -> list[tuple[int, int]]:
        """Those of the nearest groups that the answers call one class."""
        return [groups for groups in self._nearest_groups(X) if self._between_groups(*groups) > 0]

    def _n_needed(self, group: int) -> int:
        return _MIN_MEMBERS + round(_MEMBERS_FOR_ALL_ROWS * self._predictions.shares[group])

    def _of_leading_part(self, group: int) -> Positions:
        rows = self._predictions.rows[group]
        if not len(rows):
            return rows
        weights = np.bincount(self._parts[rows], self._predictions.sureness[rows] ** 2)
        return rows[self._parts[rows] == weights.argmax()]

    def _candidates(self, group: int) -> list[int]:
        """The surest rows that are no members."""
        rows = self._predictions.rows[group]
        others = rows[~np.isin(rows, self.rows[group])]
        return others[: _MAX_QUESTIONS_PER_MEMBER * self._n_needed(group)].tolist()

    def _next_tries(self, group: int) -> Iterator[Question]:
        """A candidate goes to the members, or if they refuse it, to the first that they refused."""
        heads = self.rows[group][:1].tolist()
        for row in self._candidates(group):
            tries = [
                Question(row, head, Origin.MEMBER_CHECK)
                for head in heads
                if self._parts[row] != self._parts[head] and self._between(row, head) == 0
            ]
            yield from self._asked.unasked(tries)[:1]
            if len(heads) == 1 and self._between(row, heads[0]) < 0:
                heads.append(row)

    def _nearest_groups(self, X: Matrix) -> list[tuple[int, int]]:
        """By their surest rows, which no answer changes."""
        groups = np.flatnonzero(self._predictions.shares)
        surest = [self._predictions.rows[group][:_N_ANCHORS] for group in groups]
        distances = euclidean_distances(
            [np.asarray(X[rows].mean(axis=0)).ravel() for rows in surest]
        )
        pairs = np.column_stack(np.triu_indices(len(groups), k=1))
        nearest = pairs[np.argsort(distances[tuple(pairs.T)])[:_N_NEAREST_GROUPS]]
        return [(first, second) for first, second in groups[nearest].tolist()]

    def _between_groups(self, first: int, second: int) -> float:
        parts = [np.unique(self._parts[self.anchors(group)]) for group in (first, second)]
        return float(self._votes[np.ix_(*parts)].sum())

    def _between(self, first: int, second: int) -> float:
        """ "Same" less "different" between the parts of two rows."""
        return float(self._votes_by_parts.get((self._parts[first], self._parts[second]), 0))
