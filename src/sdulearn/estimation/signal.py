"""Whether a model has learned anything, judged on held-out pairs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdulearn.errors import warn_data
from sdulearn.estimation.likeness import dyadic_variance, z_score_of_sum
from sdulearn.estimation.matched_accuracy import MIN_PAIRS_OF_A_KIND, PredictedPairs
from sdulearn.supervision.pairs import Positions, Supervision

# The same pairs chose the model among many, so the bar is above the usual two standard errors.
_MIN_STANDARD_ERRORS = 2.5
# Keeps the rounding errors of a constant score from passing for a signal.
_MIN_VARIANCE = 1e-24


@dataclass(frozen=True)
class HeldOut:
    """Pairs with their answers, and the scores of a model that did not see them."""

    pairs: Positions
    """(n_pairs, 2): row positions, which tell which pairs share a row."""
    answers: NDArray[np.float64]
    """(n_pairs,): +1 for a similar pair and −1 for a dissimilar one."""
    scores: NDArray[np.float64]
    """(n_pairs, 2): each member's logit of class 1."""

    @classmethod
    def from_rows(cls, supervision: Supervision, scores: NDArray[np.float64]) -> "HeldOut":
        """The pairs of `supervision`, given the (n_rows,) scores of the rows that they index."""
        return cls(supervision.pairs, supervision.answers, scores[supervision.pairs])

    @property
    def is_similar(self) -> NDArray[np.bool_]:
        return self.answers > 0


def has_signal(held_out: HeldOut) -> bool:
    """Whether the scores agree more within similar pairs than within dissimilar ones."""
    return signal_strength(held_out) > _MIN_STANDARD_ERRORS


def signal_strength(held_out: HeldOut) -> float:
    """The scores' agreement in similar pairs less that in dissimilar ones, in standard errors."""
    agreements = np.tanh(held_out.scores / 2).prod(axis=1)
    difference = 0.0
    residuals = np.empty(len(agreements))
    for sign, is_kind in ((1, held_out.is_similar), (-1, ~held_out.is_similar)):
        terms = sign * agreements[is_kind]
        if len(terms):
            difference += terms.mean()
            residuals[is_kind] = (terms - terms.mean()) / len(terms)
    (variance,) = dyadic_variance(residuals[:, None], held_out.pairs)
    return float(difference / np.sqrt(variance + _MIN_VARIANCE))


def classes_lack_signal(predicted: PredictedPairs) -> bool:
    """Whether pairs put in one class are no likelier to be similar, among enough of both kinds."""
    is_similar = predicted.is_similar
    if min(is_similar.sum(), (~is_similar).sum()) < MIN_PAIRS_OF_A_KIND:
        return False
    predicts_similar = predicted.predicts_similar
    products = (is_similar - is_similar.mean()) * (predicts_similar - predicts_similar.mean())
    return z_score_of_sum(products, predicted.pairs) < _MIN_STANDARD_ERRORS


def warn_learned_nothing(evidence: str) -> None:
    """Warn that a model is no better than the constant answer. `evidence` is a clause."""
    warn_data(
        f"The model seems to have learned nothing: {evidence}. Check which answer means similar, "
        "that the features bear on the question, and any settings that you gave. Then answer more "
        "random pairs."
    )
