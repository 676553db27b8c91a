"""Choose questions of one form: does this row belong with these members of a group?

A batch first settles what earlier answers have left open. Then it seeks new classes, and spends the
rest where an answer should put most rows right: on groups that may be one, or on a row in doubt.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice, product

import numpy as np

from sdulearn.asking.unasked import Pair
from sdulearn.core.types import Mask
from sdulearn.models.pair.groups.grouping import OPEN, Grouping
from sdulearn.models.pair.groups.row_map import RowMap

EquivalentPairs = Iterable[Pair]
"""One question, as pairs of nodes that each put it, the best first. The first unasked is taken."""

# The search for classes goes on until it has asked about this many rows for each group,
_SEEKERS_PER_GROUP = 4
# in up to this share of a batch. Ever after it has this share, for rare classes and new rows.
_MAX_SEEKING_SHARE = 0.8
_MIN_SEEKING_SHARE = 0.1
# The first batch is about this many rows, or more if it is large.
_N_FIRST_SEEKERS = 30
_FIRST_SEEKERS_PER_QUESTION = 2 / 3
# In the first batches there is little else to ask, so a row is asked about two groups at once.
_N_EARLY_ANSWERS = 150
# An open row is asked about until it is this surely of one group. A member is checked below this.
_SURE_OF_OPEN_ROW = 0.9
_SURE_OF_MEMBER = 0.7
# Or until the groups that it has not been refused by had this share of its prior.
_MIN_PRIOR_LEFT = 0.1
# Some members are asked about twice, which shows whether answers are wrong: this share of the
# questions until so many are, and then this share.
_FIRST_CHECKING_SHARE = 0.08
_N_FIRST_CHECKS = 25
_CHECKING_SHARE = 0.02
# Two groups are compared first if they are one with this chance, in up to this share of a batch.
_URGENT_CHANCE = 0.12
_MAX_URGENT_SHARE = 0.3
# The part of a cell's doubt that an answer about one of its rows removes.
_DOUBT_REMOVED = 0.5
# A seeker puts this many rows right, on average, since a cell may be of a class of its own.
_WORTH_OF_SEEKER = 0.25
# Each row of a cell that has been asked about counts this much against another.
_COST_OF_REPEAT = 0.5
# Questions go to a group's most typical members, so that no odd one can spoil many answers.
_N_ANCHORS = 4


def first_questions(row_map: RowMap, is_asked: Mask, n: int) -> Iterator[EquivalentPairs]:
    """With no answer yet: typical rows that cover the map, each with the nearest before it."""
    n_seekers = max(min(n + 1, _N_FIRST_SEEKERS), round(_FIRST_SEEKERS_PER_QUESTION * n))
    seekers = np.array(list(islice(_seekers(row_map, is_asked), n_seekers)), np.int64)
    cosines = row_map.points[seekers] @ row_map.points[seekers].T
    nearest_before = [np.argsort(-cosines[place, :place]) for place in range(len(seekers))]
    for rank in range(len(seekers) - 1):
        places = np.arange(rank + 1, len(seekers))
        partners = np.array([nearest_before[place][rank] for place in places])
        for index in np.argsort(-cosines[places, partners]):
            yield [(int(seekers[places[index]]), int(seekers[partners[index]]))]


def _seekers(row_map: RowMap, is_asked: Mask) -> Iterator[int]:
    """Medoids, each covering most of what those before have not: greedy facility location."""
    medoids = row_map.medoids
    points = row_map.points[medoids]
    cosines = points @ points.T
    cover = (points @ row_map.points[is_asked].T).max(axis=1, initial=-1)
    cell_sizes = np.bincount(row_map.cells).astype(np.float32)
    is_free = ~is_asked[medoids]
    while is_free.any():
        gains = (cosines - cover).clip(min=0) @ cell_sizes
        best = int(np.where(is_free, gains, -1).argmax())
        is_free[best] = False
        cover = np.maximum(cover, cosines[best])
        yield int(medoids[best])


class Batch:
    """The questions of one batch. `take` is given each in turn, and says whether it had a pair."""

    def __init__(
        self, grouping: Grouping, is_asked: Mask, least_classes: int, rng: np.random.Generator
    ) -> None:
        """`is_asked` marks the nodes of every earlier question, answered or not."""
        self._grouping = grouping
        self._map = grouping.row_map
        self._nodes = grouping.answered.nodes
        self._is_asked = is_asked
        self._least_classes = least_classes
        self._rng = rng
        self._is_early = len(grouping.answered.pairs) < _N_EARLY_ANSWERS

    def fill(self, n: int, take: Callable[[EquivalentPairs], bool]) -> None:
        """Offer questions until `n` are taken, or none is left."""
        room = n

        def offer(questions: Iterable[EquivalentPairs], share: float = 1.0) -> None:
            nonlocal room
            # Rounding at random gives batches of one question the same shares.
            limit = min(int(share * (n if share < 1 else room) + self._rng.random()), room)
            room -= len(list(islice(filter(take, questions), limit)))

        if not self._is_early:
            offer(self._comparisons(_URGENT_CHANCE).values(), _MAX_URGENT_SHARE)
        offer(self._follow_ups())
        offer(self._checks(), self._checking_share())
        if self._is_early:
            offer(self._second_tries())
        seekers = map(self._about, _seekers(self._map, self._is_known))
        offer(seekers, self._seeking_share(room) * room / n)
        by_worth = self._comparisons(0) | self._doubtful_rows()
        worthwhile = [key for key in by_worth if key[0] > _WORTH_OF_SEEKER]
        offer(by_worth[key] for key in sorted(worthwhile, reverse=True))
        offer(seekers)
        offer(map(self._about, np.argsort(self._grouping.beliefs.max(axis=1)).tolist()))

    @cached_property
    def _is_known(self) -> Mask:
        """The members and the seekers. A row of a random pair says nothing of those around it."""
        is_known = self._is_asked & self._map.is_medoid
        is_known[self._nodes[self._grouping.is_member]] = True
        return is_known

    def _about(self, node: int, group: int | None = None) -> EquivalentPairs:
        """Is this node of that group, or by default of its likeliest?"""
        group = int(self._grouping.beliefs[node].argmax()) if group is None else group
        return [(int(node), anchor) for anchor in self._anchors[group]]

    @cached_property
    def _anchors(self) -> list[list[int]]:
        return [members[:_N_ANCHORS].tolist() for members in self._grouping.members]

    def _follow_ups(self) -> Iterator[EquivalentPairs]:
        """The next try of each open seeker, open row and doubtful member."""
        grouping = self._grouping
        for node, ranked in self._open_seekers:
            yield self._about(node, ranked[0])

        was_subject = np.isin(np.arange(len(self._nodes)), grouping.answered.pairs[:, 0])
        votes = grouping.votes_by_part[grouping.parts]
        is_in_doubt = grouping.posteriors.max(axis=1) < _SURE_OF_OPEN_ROW
        if not grouping.is_noisy:  # Then a surprising "no" is a sign of a new class.
            is_in_doubt |= (grouping.priors * (votes >= 0)).sum(axis=1) < _MIN_PRIOR_LEFT
        n_votes = np.abs(votes).sum(axis=1)
        is_open = ~grouping.is_member & ~self._map.is_medoid[self._nodes] & was_subject
        for index in np.flatnonzero(
            is_open & is_in_doubt & (n_votes > 0) & (n_votes <= grouping.n_tries)
        ):
            yield self._about(self._nodes[index], grouping.posteriors[index].argmax())

        own = grouping.posteriors[np.arange(len(self._nodes)), grouping.groups]
        for index in np.flatnonzero(grouping.is_member & (own < _SURE_OF_MEMBER)):
            yield self._about(self._nodes[index], grouping.groups[index])

    @cached_property
    def _open_seekers(self) -> list[tuple[int, list[int]]]:
        """One of each open part, with the groups that have not refused it, the likeliest first."""
        grouping = self._grouping
        indices = np.flatnonzero((grouping.groups == OPEN) & self._map.is_medoid[self._nodes])
        seekers = []
        for index in indices[np.unique(grouping.parts[indices], return_index=True)[1]]:
            ranked = np.argsort(-grouping.posteriors[index])
            ranked = ranked[grouping.votes_by_part[grouping.parts[index], ranked] >= 0]
            if len(ranked):
                seekers.append((int(self._nodes[index]), ranked.tolist()))
        return seekers

    def _second_tries(self) -> Iterator[EquivalentPairs]:
        return (self._about(node, ranked[1]) for node, ranked in self._open_seekers if ranked[1:])

    def _checks(self) -> Iterator[EquivalentPairs]:
        """The least likely of the members that one "yes" has made, against another member."""
        grouping = self._grouping
        pairs, votes = grouping.answered.pairs, grouping.answered.votes
        n_yes = np.bincount(pairs[votes > 0].ravel(), minlength=len(self._nodes))
        indices = np.flatnonzero(grouping.is_member & (n_yes == 1))
        for index in indices[np.argsort(grouping.priors[indices, grouping.groups[indices]])]:
            yield self._about(self._nodes[index], grouping.groups[index])

    def _checking_share(self) -> float:
        grouping = self._grouping
        n_joins = len(grouping.parts) - len(grouping.group_of_part)
        n_checks = np.sum(grouping.answered.votes > 0) - n_joins
        return _FIRST_CHECKING_SHARE if n_checks < _N_FIRST_CHECKS else _CHECKING_SHARE

    def _seeking_share(self, room: int) -> float:
        """Of the `room` that is left."""
        grouping = self._grouping
        n_groups = int(np.sum(~grouping.is_stray))
        wanted = _SEEKERS_PER_GROUP * max(n_groups, self._least_classes)
        missing = wanted - self._is_asked[self._map.medoids].sum()
        return float(np.clip(missing / max(room, 1), _MIN_SEEKING_SHARE, _MAX_SEEKING_SHARE))

    def _comparisons(self, min_chance: float) -> dict[tuple[float, int], EquivalentPairs]:
        """Of two groups, under the number of rows that a merge would put right, the most first."""
        grouping = self._grouping
        chances = grouping.chances_of_same
        worths = (chances * (grouping.territories[:, None] + 1) * (chances > min_chance)).ravel()
        best = np.argsort(-worths)[: min(np.count_nonzero(worths), len(self._map.medoids))]
        anchors = self._anchors
        return {
            (worths[place], -1 - place): product(
                *sorted((anchors[first], anchors[second]), key=len)
            )
            for place, first, second in zip(best, *np.divmod(best, len(chances)), strict=True)
        }

    def _doubtful_rows(self) -> dict[tuple[float, int], EquivalentPairs]:
        """Each cell's most doubtful row, under the number of rows that it should put right."""
        cells = self._map.cells
        second, first = np.partition(self._grouping.beliefs, -2, axis=1)[:, -2:].T
        doubts = np.where(self._is_asked, 0, 1 - (first - second)) ** 2
        repeats = _COST_OF_REPEAT * np.bincount(cells, self._is_asked)
        worths = _DOUBT_REMOVED * np.bincount(cells, doubts) / (1 + repeats)

        free = np.flatnonzero(~self._is_asked & ~self._map.is_medoid)
        free = free[np.argsort(-(doubts + self._map.graph @ doubts)[free])]
        nodes = free[np.unique(cells[free], return_index=True)[1]].tolist()
        return {(worths[cells[node]], node): self._about(node) for node in nodes}
