"""The groups that the answers make, and what they say about every row.

Answers join rows into parts. A part is a group, and so a class, once it is known to differ from
the groups nearest to it. The other parts are open: each is probably of some group.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import logit, logsumexp, softmax
from sklearn.preprocessing import normalize

from sdulearn.core.types import Float32s, Floats, Indices, Mask, Positions
from sdulearn.models.pair.groups.beliefs import (
    STRAY_SHARE,
    propagate,
    regress,
    self_train,
    with_strays,
)
from sdulearn.models.pair.groups.joining import count_tries, join, net_votes, select_classes
from sdulearn.models.pair.groups.merge_prior import merge_prior
from sdulearn.models.pair.groups.row_map import RowMap

OPEN = -1
MAX_PAIRS = 50_000
"""Nobody answers more questions one by one, and joining them would take long."""

# The first holds while no answers contradict each other.
_ERROR_RATES = np.array([0.003, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.13, 0.16, 0.2])
_FIRST_GUESS_OF_ERRORS = 0.05
# The map's own mistakes pass for wrong answers too, so only this share of the rate is believed.
_BELIEVED_SHARE_OF_ERRORS = 0.5
# From this rate on, a surprising "no" is more often wrong than a sign of a new class.
_MIN_NOISY_RATE = 0.02
# A row that did not seek a new class lies among known ones, and needs this many more "no".
_EXTRA_REFUSALS = 2
# A part of this size is a group whatever it is known to differ from, until answers merge it.
_LASTING_SIZE = 3
# Further votes add no certainty, since people repeat their mistakes.
_MAX_LEAD = 4
# A member leaves a group that it is of with less than this chance, and joins a likely one.
_MIN_CHANCE_TO_STAY = 0.3
_MIN_CHANCE_TO_JOIN = 0.5
# A group that is a class with less than this chance is a stray.
_MIN_CHANCE_OF_CLASS = 0.3
# The beliefs of a member's neighbours count this much beside its own.
_TYPICALITY_WEIGHT = 0.2


@dataclass(frozen=True, kw_only=True)
class Answered:
    """The answers, among the nodes of a map that they name."""

    nodes: Positions
    """(n_asked,), in order."""
    pairs: Indices
    """(n_pairs, 2): indices into `nodes`, first the row that was asked about, then the member."""
    votes: Floats
    """(n_pairs,): above 0 for "same". An ordinary answer weighs 1."""
    is_labelled: Mask
    """(n_asked,): marks the nodes whose parts are classes in any case."""

    @property
    def own_votes(self) -> Floats:
        """With 0 for the pairs that stand for labels, which tell nothing of how people answer."""
        return self.votes * (np.abs(self.votes) <= 1)

    @classmethod
    def of(cls, pairs: Positions, votes: Floats, labelled: Positions | None = None) -> "Answered":
        labelled = np.empty(0, np.int64) if labelled is None else labelled
        is_pair = np.not_equal(*pairs.T)
        nodes = np.union1d(pairs[is_pair], labelled)
        return cls(
            nodes=nodes,
            pairs=np.searchsorted(nodes, pairs[is_pair]),
            votes=votes[is_pair],
            is_labelled=np.isin(nodes, labelled),
        )


@dataclass(frozen=True, kw_only=True)
class Grouping:
    row_map: RowMap
    answered: Answered
    parts: Indices
    """(n_asked,)."""
    group_of_part: Indices
    """(n_parts,), with `OPEN` for a part that is no group."""
    error_rate: float
    n_tries: int
    """How many "no" are worth asking for, before a row is left as a new class."""

    @property
    def is_noisy(self) -> bool:
        return self.error_rate >= _MIN_NOISY_RATE

    @cached_property
    def n_groups(self) -> int:
        return int(self.group_of_part.max()) + 1

    @cached_property
    def groups(self) -> Indices:
        """(n_asked,): each asked node's group, or `OPEN`."""
        return self.group_of_part[self.parts]

    @cached_property
    def is_member(self) -> Mask:
        return self.groups != OPEN

    @cached_property
    def sizes(self) -> Indices:
        """(n_groups,): their members."""
        return np.bincount(self.groups[self.is_member])

    @cached_property
    def votes_by_part(self) -> Floats:
        """(n_parts, n_groups): "yes" less "no" between each part and each other group."""
        votes = net_votes(
            self.parts, len(self.group_of_part), self.answered.pairs, self.answered.votes
        )
        return votes[:, np.flatnonzero(self.group_of_part != OPEN)].toarray()

    @property
    def votes_between(self) -> Floats:
        """(n_groups, n_groups)."""
        return self.votes_by_part[self.group_of_part != OPEN]

    @cached_property
    def priors(self) -> Float32s:
        """(n_asked, n_groups): what the other members say of each asked node."""
        return with_strays(self._regression[self.answered.nodes], self.n_groups)

    @cached_property
    def posteriors(self) -> Float32s:
        """(n_asked, n_groups): the same with the node's own answers, or its open part's."""
        votes = self._votes_of_nodes(self.answered.votes, both_ways=True)
        votes[~self.is_member] = self.votes_by_part[self.parts[~self.is_member]]
        odds = self.priors * np.exp(self._log_odds(votes))
        is_certain = self.is_member & ((self.sizes[self.groups] == 1) | self.answered.is_labelled)
        odds[is_certain] = np.eye(self.n_groups)[self.groups[is_certain]]
        return normalize(odds, "l1").astype(np.float32)

    @cached_property
    def beliefs(self) -> Float32s:
        """(n_nodes, n_groups)."""
        nodes, known = self.answered.nodes, self.posteriors
        beliefs = propagate(self.row_map, self._regression, nodes, known)
        beliefs = self_train(self.row_map, beliefs, nodes, n_members=int(self.is_member.sum()))
        return propagate(self.row_map, beliefs, nodes, known)

    @cached_property
    def territories(self) -> Indices:
        """(n_groups,): the number of nodes that are believed to be of each."""
        return np.bincount(self.beliefs.argmax(axis=1), minlength=self.n_groups)

    @property
    def chances_of_same(self) -> Floats:
        """(n_groups, n_groups): that each group is part of each one with a larger territory."""
        return self._chances[:, :-1]

    @property
    def is_stray(self) -> Mask:
        """(n_groups,): marks those that have no label, and are probably parts of larger ones."""
        may_be_part = ((self.chances_of_same > 0) & (self.votes_between >= 0)).any(axis=1)
        is_stray = may_be_part & (self._chances[:, -1] < _MIN_CHANCE_OF_CLASS)
        is_stray[self.groups[self.answered.is_labelled]] = False
        return is_stray

    @cached_property
    def members(self) -> list[Positions]:
        """Each group's nodes, from the surest and most typical on."""
        indices = np.flatnonzero(self.is_member)
        nodes, groups = self.answered.nodes[indices], self.groups[indices]
        around = self.row_map.graph[nodes] @ self.beliefs
        merits = self.posteriors[indices] + _TYPICALITY_WEIGHT * around
        order = np.argsort(-merits[np.arange(len(nodes)), groups], kind="stable")
        return [nodes[order][groups[order] == group] for group in range(self.n_groups)]

    def without(self, is_dropped: Mask) -> "Grouping":
        """The same, with the marked groups as open parts."""
        numbers = np.append(np.where(is_dropped, OPEN, np.cumsum(~is_dropped) - 1), OPEN)
        return replace(self, group_of_part=numbers[self.group_of_part])

    def relocated(self) -> Indices:
        """The parts, after each node has left an unlikely group, or joined a likely one.

        It joins only on a lead of "yes". This is a step of iterated conditional modes.
        """
        nodes = np.arange(len(self.parts))
        leaves = self.is_member & (self.posteriors[nodes, self.groups] < _MIN_CHANCE_TO_STAY)
        parts = np.where(leaves, len(nodes) + nodes, self.parts)
        votes = self._votes_of_nodes(self.answered.votes, both_ways=True)
        joining, groups = np.nonzero((self.posteriors > _MIN_CHANCE_TO_JOIN) & (votes > 0))
        parts[joining] = np.flatnonzero(self.group_of_part != OPEN)[groups]
        return np.unique(parts, return_inverse=True)[1]

    def likeliest_error_rate(self) -> float:
        """By the likelihood of each row's own questions, over the groups that it may be of."""
        votes = self.answered.own_votes
        is_founder = self.is_member & (self.sizes[self.groups] == 1)
        n_yes = self._votes_of_nodes((votes > 0).astype(np.float64))[~is_founder]
        n_no = self._votes_of_nodes((votes < 0).astype(np.float64))[~is_founder]
        log_priors = np.log(self.priors[~is_founder])

        def log_likelihood(rate: float) -> float:
            if_in_group = logsumexp(log_priors - logit(rate) * (n_yes - n_no), axis=1)
            if_in_none = n_yes.sum() * np.log(rate) + n_no.sum() * np.log1p(-rate)
            return float(np.logaddexp(if_in_group, np.log(STRAY_SHARE)).sum() + if_in_none)

        return float(max(_ERROR_RATES, key=log_likelihood))

    @cached_property
    def _chances(self) -> Floats:
        """(n_groups, n_groups + 1): that each is part of each larger one, or else a class."""
        members, groups = self.answered.nodes[self.is_member], self.groups[self.is_member]
        log_odds = merge_prior(self.row_map, members, groups, self.beliefs.argmax(axis=1))
        log_odds[:, :-1] += self._log_odds(self.votes_between)
        return softmax(log_odds, axis=1)

    @cached_property
    def _regression(self) -> Float32s:
        members = self.answered.nodes[self.is_member]
        return regress(self.row_map, members, self.groups[self.is_member], self.n_groups)

    def _votes_of_nodes(self, votes: Floats, *, both_ways: bool = False) -> Floats:
        """(n_asked, n_groups): the sum of `votes` on each node's questions about each group."""
        totals = np.zeros((len(self.parts), self.n_groups))
        pairs = self.answered.pairs
        for asked, partners in (pairs.T, pairs.T[::-1]) if both_ways else (pairs.T,):
            counts = self.is_member[partners]
            np.add.at(totals, (asked[counts], self.groups[partners[counts]]), votes[counts])
        return totals

    def _log_odds(self, votes: Floats) -> Floats:
        return -logit(self.error_rate) * votes.clip(-_MAX_LEAD, _MAX_LEAD)


def find_groups(
    row_map: RowMap, answered: Answered, allowed: range, *, chance_to_merge: float = 0.4
) -> Grouping:
    """As many groups as the answers show and are `allowed`, or fewer if there are too few parts.

    Where answers are wrong, one "yes" merges two groups only if that leaves the `chance_to_merge`.
    """
    n_asked, pairs, votes = len(answered.nodes), answered.pairs, answered.votes
    parts = join(n_asked, pairs, votes, lead=0)
    if (np.equal(*parts[pairs].T) == (votes > 0)).all():
        return _grouping(row_map, answered, parts, _ERROR_RATES[0], allowed)

    # Some answers are wrong, so it takes two to join groups, or one and their nearness. The nearest
    # pairs go first: each class then gathers before the wrong "yes" that would tie it to another.
    nearest_first = np.argsort(-row_map.points[answered.nodes[pairs]].prod(axis=1).sum(axis=1))
    parts = join(n_asked, pairs[nearest_first], votes[nearest_first], lead=1.5)
    first = _grouping(row_map, answered, parts, _FIRST_GUESS_OF_ERRORS, allowed)
    error_rate = max(_BELIEVED_SHARE_OF_ERRORS * first.likeliest_error_rate(), _ERROR_RATES[0])
    parts = replace(first, error_rate=error_rate).relocated()
    parts = _merged(_grouping(row_map, answered, parts, error_rate, allowed), chance_to_merge)
    return _grouping(row_map, answered, parts, error_rate, allowed)


def _grouping(
    row_map: RowMap, answered: Answered, parts: Indices, error_rate: float, allowed: range
) -> Grouping:
    pairs, votes = answered.pairs, answered.votes
    sizes = np.bincount(parts)
    n_refusals = np.bincount(pairs[answered.own_votes < 0, 0], minlength=len(parts))
    has_joined = np.bincount(pairs[answered.own_votes > 0, 0], minlength=len(parts)) > 0
    is_medoid = row_map.is_medoid[answered.nodes]
    sought = is_medoid & (has_joined | (n_refusals > 0))
    to_found, to_stop = count_tries(n_refusals[sought], has_joined[sought], error_rate)

    has_medoid = np.bincount(parts, is_medoid) > 0
    needed = np.where(has_medoid, to_found, to_stop + _EXTRA_REFUSALS) - (sizes - 1)
    has_label = np.bincount(parts, answered.is_labelled) > 0
    needed = np.where((sizes >= _LASTING_SIZE) | has_label, 0, needed.clip(min=1))
    differs = sparse.csr_array(net_votes(parts, len(sizes), pairs, votes) < 0, dtype=np.int64)
    strengths = np.lexsort((has_medoid, differs.sum(axis=1), sizes, has_label)).argsort()
    is_group = select_classes(differs, needed, strengths, allowed)
    return Grouping(
        row_map=row_map,
        answered=answered,
        parts=parts,
        group_of_part=np.where(is_group, is_group.cumsum() - 1, OPEN),
        error_rate=float(error_rate),
        n_tries=to_stop,
    )


def _merged(grouping: Grouping, min_chance: float) -> Indices:
    """The parts, with the groups that are probably one class as one, the likeliest first."""
    chances = grouping.chances_of_same
    first_members = [np.argmax(grouping.groups == group) for group in range(grouping.n_groups)]
    parts = grouping.parts.copy()
    pairs, votes = grouping.answered.pairs, grouping.answered.votes
    likely = np.argwhere(chances > min_chance)
    for groups in likely[np.argsort(-chances[tuple(likely.T)])]:
        kept, dropped = sorted(parts[first_members[group]] for group in groups)
        is_between = (np.sort(parts[pairs]) == (kept, dropped)).all(axis=1)
        if votes[is_between].sum() > 0:
            parts[parts == dropped] = kept
    return np.unique(parts, return_inverse=True)[1]
