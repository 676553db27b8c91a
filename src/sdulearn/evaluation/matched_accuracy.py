"""The accuracy of a classifier of many classes, from pairs that it was not fitted on.

Let θ[p, t] be the chance that a row predicted as p is of the true class t. A random pair predicted
as p and q is then similar with the chance (θθᵀ)[p, q]. θ is fitted to the answers by EM, as a
latent class model, and gives the accuracy under the best one-to-one matching of the classes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import beta

from sdulearn.core.pairs import pair_worth
from sdulearn.core.types import Floats, Mask, Positions
from sdulearn.evaluation.likeness import MIN_SIGNAL, z_score_of_sum
from sdulearn.evaluation.noise_rates import share_or_nan

MIN_ESTIMATE = 0.8
"""Below this, a class that is split or merged can hardly be told from scattered mistakes, nor
either from wrong answers, and the interval was found to miss."""
MIN_PAIRS_OF_A_KIND = 15
"""With fewer, neither the assumptions' tests nor the bootstrap can be believed."""

# Draws of the Bayesian bootstrap. Five of them fall beyond each end of the interval.
_N_DRAWS = 200
_TAIL = 0.025
# The same pairs chose the settings, which flatters them, so the interval reaches further down.
_SEARCH_ALLOWANCE = 1.2
# EM moves slowly, since most answers are a "no" that says little.
_N_ROUNDS = 200
# EM starts from a model that is right this often.
_START_ACCURACY = 0.8
# Half a miss of each kind more, so that a perfect record still has an interval.
_PRIOR_COUNT = 0.5
# A predicted class may be an even mix if less than this share of it seems right.
_MIXED_BELOW = 0.7
# A share of fewer pairs than this is mostly luck.
_MIN_COUNTED_PAIRS = 10
# Keeps the chance of each answer above 0.
_MIN_ERROR_RATE = 1e-6


@dataclass(frozen=True)
class PredictedPairs:
    """Pairs with their answers, and their members' classes by a model that did not see them."""

    pairs: Positions
    """(n_pairs, 2): row positions, which tell which pairs share a row."""
    is_similar: Mask
    """(n_pairs,)."""
    classes: Positions
    """(n_pairs, 2), from 0 to below `n_classes`."""
    n_classes: int

    @property
    def predicts_similar(self) -> Mask:
        return np.equal(*self.classes.T)

    @property
    def shares(self) -> Floats:
        """(n_classes,): of the members, by predicted class."""
        return np.bincount(self.classes.ravel(), minlength=self.n_classes) / self.classes.size

    def precision_and_recall(self) -> tuple[float, float]:
        """The share of "yes" among the pairs put in one class, and the converse.

        Each is NaN if it would be a share of too few pairs.
        """
        precision = share_or_nan(self.is_similar[self.predicts_similar], _MIN_COUNTED_PAIRS)
        recall = share_or_nan(self.predicts_similar[self.is_similar], _MIN_COUNTED_PAIRS)
        return precision, recall

    def lacks_signal(self) -> bool:
        """Whether, among enough of both kinds, pairs put in one class are no likelier to be so."""
        is_similar = self.is_similar
        if min(is_similar.sum(), (~is_similar).sum()) < MIN_PAIRS_OF_A_KIND:
            return False
        predicts_similar = self.predicts_similar
        products = (is_similar - is_similar.mean()) * (predicts_similar - predicts_similar.mean())
        return z_score_of_sum(products, self.pairs) < MIN_SIGNAL


def estimate_matched_accuracy(
    predicted: PredictedPairs,
    *,
    wrong_no: float,
    rng: np.random.Generator,
    wrong_answers: float = 0.0,
) -> tuple[float, tuple[float, float]]:
    """The accuracy, and its 95% interval.

    The estimate and the lower end allow only for a known share of `wrong_answers`. The upper end
    allows for the rate `wrong_no`, and rests on a bound: no accuracy exceeds the root of the pairs'
    precision.
    """
    confusions = draw_confusions(predicted, wrong_answers, rng)
    accuracy = float(np.median(confusions.trace(axis1=1, axis2=2)))
    low = float(np.quantile(_least_accuracies(confusions), _TAIL))
    low = accuracy - _SEARCH_ALLOWANCE * (accuracy - low)

    worth = pair_worth(predicted.pairs) * predicted.predicts_similar
    n_hits = worth[predicted.is_similar].sum() + _PRIOR_COUNT
    n_misses = worth[~predicted.is_similar].sum() + _PRIOR_COUNT
    is_perfect = n_misses == _PRIOR_COUNT
    max_precision = 1.0 if is_perfect else beta.ppf(1 - _TAIL, n_hits, n_misses)
    high = np.sqrt(max_precision / (1 - wrong_no))
    return accuracy, (max(low, 1 / predicted.n_classes), float(np.clip(high, accuracy, 1)))


def draw_confusions(
    predicted: PredictedPairs,
    wrong_answers: float,
    rng: np.random.Generator,
    n_draws: int = _N_DRAWS,
) -> Floats:
    """(n_draws, n_classes, n_classes): shares of rows by predicted class and matched true class."""
    n_classes = predicted.n_classes
    identity = np.eye(n_classes)
    shares = predicted.shares
    worth = pair_worth(predicted.pairs)

    def draw_counts(kind: Mask, prior: Floats) -> Floats:
        """The pairs of one kind by their two classes, as a symmetric matrix for each draw."""
        counts = _PRIOR_COUNT * prior / max(prior.sum(), np.finfo(float).tiny)
        np.add.at(counts, tuple(predicted.classes[kind].T), worth[kind])
        draws = rng.gamma(counts, size=(n_draws, *counts.shape))
        return draws + draws.swapaxes(1, 2)

    yes = draw_counts(predicted.is_similar, prior=(1 - identity) * np.outer(shares, shares))
    no = draw_counts(~predicted.is_similar, prior=identity * shares)

    error_rate = max(wrong_answers, _MIN_ERROR_RATE)
    trust = 1 - 2 * error_rate
    spread = rng.dirichlet(np.ones(n_classes), size=(n_draws, n_classes))
    mixing = _START_ACCURACY * identity + (1 - _START_ACCURACY) * spread
    for _ in range(_N_ROUNDS):
        # [q, t]: the chance of "yes" for a row of the true class t and a row predicted as q.
        given_class = error_rate + trust * mixing
        chance = mixing @ given_class.swapaxes(1, 2)
        mixing *= (yes / chance) @ given_class + (no / (1 - chance)) @ (1 - given_class)
        mixing += np.finfo(np.float32).tiny
        mixing /= mixing.sum(axis=2, keepdims=True)

    confusions = shares[:, None] * mixing
    return np.array([table[:, linear_sum_assignment(-table)[1]] for table in confusions])


def _least_accuracies(confusions: Floats) -> Floats:
    """Each draw's accuracy, in which a mixed class counts for at most half of its rows.

    Near an even mix of two true classes, the share of "yes" hardly moves with the larger one's
    share, so noise only ever raises that.
    """
    hits = confusions.diagonal(axis1=1, axis2=2)
    shares = confusions.sum(axis=2)
    is_mixed = hits < _MIXED_BELOW * shares
    return np.where(is_mixed, np.minimum(hits, shares / 2), hits).sum(axis=1)
