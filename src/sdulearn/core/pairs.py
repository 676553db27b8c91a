"""Similar pairs, dissimilar pairs and unlabeled rows. Pairs are (n_pairs, 2) row positions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sdulearn.core.types import Floats, Indices, Mask, Positions

# Votes that disagree as often as coins do would otherwise make every pair worthless.
_MAX_ERROR_RATE = 0.4
# Even balanced classes give so large an excess of dissimilar pairs only about once in 700 times.
_MAX_STANDARD_DEVIATIONS = 3


@dataclass(frozen=True)
class Votes:
    """How many votes for "similar" and for "dissimilar" each pair got, both (n_pairs,)."""

    n_yes: NDArray[np.int64]
    n_no: NDArray[np.int64]
    error_rate: float
    """The chance that one vote is wrong, judged by how often two on the same pair disagree."""

    @property
    def reliability(self) -> Floats:
        """1 − 2·(the chance that a pair's majority is wrong), as (n_pairs,)."""
        lead = np.abs(self.n_yes - self.n_no)
        odds_of_wrong = (self.error_rate / (1 - self.error_rate)) ** lead
        return (1 - odds_of_wrong) / (1 + odds_of_wrong)

    def select(self, keep: Mask) -> "Votes":
        """The votes on the pairs that the (n_pairs,) mask marks."""
        return replace(self, n_yes=self.n_yes[keep], n_no=self.n_no[keep])


def tally(pair_index: Indices, is_yes: Mask) -> Votes:
    """For each answer, all the votes on its pair. `pair_index` numbers the pairs from 0."""
    n_votes = np.bincount(pair_index)
    n_yes = np.bincount(pair_index[is_yes], minlength=len(n_votes))
    n_no = n_votes - n_yes

    # A lone vote counts as one agreement, so that a few disputed pairs do not discredit the rest.
    n_comparisons = (n_votes * (n_votes - 1) // 2).clip(min=1).sum()
    disagreement = (n_yes * n_no).sum() / n_comparisons
    # Two votes on a pair disagree with probability 2e(1 − e), for the error rate e.
    error_rate = (1 - max(1 - 2 * disagreement, 0) ** 0.5) / 2
    return Votes(n_yes[pair_index], n_no[pair_index], min(float(error_rate), _MAX_ERROR_RATE))


@dataclass(frozen=True)
class Supervision:
    """What a fit learns from, as row positions in `X`.

    `similar` is (n_similar, 2), `dissimilar` is (n_dissimilar, 2) and `unlabeled` (n_unlabeled,).
    """

    similar: Positions
    dissimilar: Positions
    unlabeled: Positions
    confidence: Floats | None = None
    """For each of `pairs`, the probability that it is similar, where that was given."""
    is_chosen: Mask | None = None
    """Marks those of `pairs` that were not drawn at random. None means that all were."""
    votes: Votes | None = None
    """The votes behind each answer, if those on some pair disagree."""

    @property
    def sets(self) -> dict[str, Positions]:
        """The three sets, under the names of the arguments of `fit`."""
        return {"similar": self.similar, "dissimilar": self.dissimilar, "unlabeled": self.unlabeled}

    @property
    def fit_keywords(self) -> dict[str, NDArray[Any]]:
        """The arguments that hand all of this to an estimator's `fit`, each vote as a pair."""
        keywords: dict[str, NDArray[Any]] = self.sets
        if self.votes is not None:
            keywords["similar"] = self.pairs.repeat(self.votes.n_yes, axis=0)
            keywords["dissimilar"] = self.pairs.repeat(self.votes.n_no, axis=0)
        if self.confidence is not None:
            keywords["confidence"] = self.confidence
        if self.is_chosen is not None:
            keywords["chosen"] = self.pairs[self.is_chosen]
        return keywords

    @property
    def pairs(self) -> Positions:
        """Every pair, as (n_pairs, 2), the similar ones first."""
        return np.concatenate([self.similar, self.dissimilar])

    @property
    def answers(self) -> Floats:
        """+1 for each similar one of `pairs` and -1 for each dissimilar one."""
        return np.repeat([1.0, -1.0], [len(self.similar), len(self.dissimilar)])

    @property
    def is_similar(self) -> Mask:
        """Marks the similar ones of `pairs`."""
        return self.answers > 0

    @property
    def has_both_kinds(self) -> bool:
        return bool(len(self.similar) and len(self.dissimilar))

    @property
    def rows(self) -> Positions:
        """Every row that takes part, once, in order."""
        n_uses = np.bincount(np.concatenate([self.pairs.ravel(), self.unlabeled]))
        return np.flatnonzero(n_uses)

    def select(self, keep: Mask, unlabeled: Positions | None = None) -> "Supervision":
        """Keep the pairs that the (n_pairs,) mask marks, with the given unlabeled rows or none."""
        keep_similar, keep_dissimilar = np.split(keep, [len(self.similar)])
        return Supervision(
            similar=self.similar[keep_similar],
            dissimilar=self.dissimilar[keep_dissimilar],
            unlabeled=np.empty(0, np.int64) if unlabeled is None else unlabeled,
            confidence=None if self.confidence is None else self.confidence[keep],
            is_chosen=None if self.is_chosen is None else self.is_chosen[keep],
            votes=None if self.votes is None else self.votes.select(keep),
        )

    def including(self, rows: Positions) -> "Supervision":
        """The same with further single `rows`, such as labelled ones, after the unlabeled."""
        return replace(self, unlabeled=np.concatenate([self.unlabeled, rows]))

    def drawn_at_random(self) -> "Supervision":
        """The same without the chosen pairs. It is all that an estimate may read."""
        if self.is_chosen is None:
            return self
        return replace(self.select(~self.is_chosen, self.unlabeled), is_chosen=None)

    def at_most(self, count: int, rng: np.random.Generator) -> "Supervision":
        """A random subsample with no more than `count` pairs and `count` unlabeled rows."""
        keep = rng.permutation(len(self.similar) + len(self.dissimilar)) < count
        unlabeled = rng.permutation(self.unlabeled)[:count]
        return self.select(keep, unlabeled)

    def thinned(self, max_of_a_kind: int, max_unlabeled: int = 0) -> "Supervision":
        """Evenly spaced pairs of each kind and unlabeled rows, without their votes and marks."""
        return Supervision(
            similar=evenly_spaced(self.similar, max_of_a_kind),
            dissimilar=evenly_spaced(self.dissimilar, max_of_a_kind),
            unlabeled=evenly_spaced(self.unlabeled, max_unlabeled),
        )

    def compact(self) -> tuple[Positions, "Supervision"]:
        """The `rows` that take part, and the same supervision as positions in `X[rows]`."""
        rows = self.rows
        new_position = np.empty(rows.max(initial=0) + 1, np.int64)
        new_position[rows] = np.arange(len(rows))
        return rows, replace(
            self,
            similar=new_position[self.similar],
            dissimilar=new_position[self.dissimilar],
            unlabeled=new_position[self.unlabeled],
        )


def pair_worth(pairs: Positions) -> Floats:
    """What each pair adds to the effective sample size, as (n_pairs,).

    Pairs that share a row repeat that row's luck, so together they count as one.
    """
    n_uses = np.bincount(pairs.ravel())
    return 1 / n_uses[pairs].max(axis=1)


def pair_ids(pairs: Positions, n_rows: int) -> Indices:
    """One number for each pair, which does not depend on the order of its two rows."""
    return pairs.min(axis=1) * n_rows + pairs.max(axis=1)


def is_mostly_dissimilar(n_similar: int, n_dissimilar: int) -> bool:
    """Whether there are more dissimilar pairs than random pairs from two classes can hold."""
    excess = n_dissimilar - n_similar
    return excess > _MAX_STANDARD_DEVIATIONS * (n_similar + n_dissimilar) ** 0.5


def linked_groups(pairs: Positions, n_rows: int) -> Indices:
    """The connected component of each row, as (n_rows,), in the graph whose edges are `pairs`."""
    graph = sparse.coo_array((np.ones(len(pairs), bool), pairs.T), shape=(n_rows, n_rows))
    _, group_of_row = connected_components(graph, directed=False)
    return group_of_row.astype(np.int64)


def evenly_spaced(items: Positions, count: int) -> Positions:
    """At most `count` of some rows or pairs: a sample that draws from no generator."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(np.int64)]
