"""SemiBoost's rounds. Classes are −1 and +1 here."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.backend.arrays import Floats, Matrix

# A member that no row contradicts would get an infinite weight.
_MAX_WEIGHT = 2.0
# e^(2H) must stay finite.
_MAX_SCORE = 150.0
# A member whose edge is below this share has none but for rounding.
_MIN_EDGE = 1e-9


@dataclass(frozen=True)
class Round:
    """A new member of the ensemble, with its weight and what it did to the objective."""

    member: Any
    weight: float
    objective_before: float
    objective_after: float
    """At most `objective_before`/cosh(2·weight)."""


def boost(
    X: Matrix,
    signs: Floats,
    similarity: Matrix,
    fit_member: Callable[[Matrix, Floats], Any],
    *,
    votes_of: Callable[[Any, Matrix], NDArray[Any]],
    unlabeled_weight: float | None,
    sample_size: int,
    rng: np.random.Generator,
) -> Iterator[Round]:
    """Yield rounds for as long as they lower the objective.

    `signs`, of shape (n_rows,), is the class y of each labelled row l, and 0 on each unlabeled
    row u. With H the ensemble's score, S the (n_rows, n_rows) `similarity` and C the
    `unlabeled_weight`, the objective is Σ S_lu·exp(−2y_l·H_u) + C·Σ S_uu′·exp(H_u − H_u′).
    """
    unlabeled = np.flatnonzero(signs == 0)
    labelled = np.flatnonzero(signs)
    if not len(unlabeled):
        return
    if unlabeled_weight is None:
        unlabeled_weight = len(labelled) / len(unlabeled)
    objective = _Objective(signs, similarity, unlabeled_weight)
    X_unlabeled = X[unlabeled]

    scores = np.zeros(len(unlabeled))
    p, q = objective.confidences(scores)
    while (p != q).any():
        drawn = _draw_confident_rows(np.abs(p - q), sample_size, rng)
        pseudo_labels = np.sign(p - q)[drawn]
        rows = np.concatenate([labelled, unlabeled[drawn]])
        member = fit_member(X[rows], np.concatenate([signs[labelled], pseudo_labels]))

        votes = votes_of(member, X_unlabeled)
        agreement = np.where(votes > 0, p, q).sum()
        disagreement = np.where(votes > 0, q, p).sum()
        if agreement <= disagreement * (1 + _MIN_EDGE):
            return
        # The weight ¼·ln(agreement/disagreement) minimises a bound on the new objective.
        odds = max(disagreement / agreement, math.exp(-4 * _MAX_WEIGHT))
        weight = -math.log(odds) / 4
        scores += weight * votes
        p, q = objective.confidences(scores)
        yield Round(
            member,
            weight,
            objective_before=float(agreement + disagreement),
            objective_after=float((p + q).sum()),
        )


class _Objective:
    """SemiBoost's objective, as a function of the unlabeled rows' scores."""

    def __init__(self, signs: Floats, similarity: Matrix, unlabeled_weight: float) -> None:
        self._similarity = similarity
        self._unlabeled_weight = unlabeled_weight
        self._unlabeled = np.flatnonzero(signs == 0)
        in_class = np.stack([signs > 0, signs < 0], axis=1).astype(float)
        self._similarity_to_class = self._sum_over_neighbours(in_class)

    def confidences(self, scores: Floats) -> Floats:
        """The confidences p and q that each unlabeled row is positive and negative.

        They are the two rows of a (2, n_unlabeled) array, whose sum is the objective. A rise of
        a row's score lowers its p, and a fall lowers its q.
        """
        exponentials = np.exp(np.stack([scores, -scores]).clip(-_MAX_SCORE, _MAX_SCORE))
        on_all_rows = np.zeros((self._similarity.shape[0], 2))
        on_all_rows[self._unlabeled] = exponentials.T
        neighbours = self._sum_over_neighbours(on_all_rows)
        from_labelled = self._similarity_to_class / exponentials**2
        from_unlabeled = self._unlabeled_weight / 2 * neighbours / exponentials
        return from_labelled + from_unlabeled

    def _sum_over_neighbours(self, values: Floats) -> Floats:
        """Σⱼ S_uj·valuesⱼ for each unlabeled row u: from (n_rows, 2) to (2, n_unlabeled)."""
        return (self._similarity @ values)[self._unlabeled].T


def _draw_confident_rows(
    confidence: Floats, sample_size: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Draw up to `sample_size` different indices, with chances in proportion to `confidence`."""
    chances = confidence / confidence.sum()
    size = min(sample_size, int(np.count_nonzero(chances)))
    return rng.choice(len(chances), size, replace=False, p=chances)
