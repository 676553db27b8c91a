"""The rates of wrong "yes" and of wrong "no", from pairs that a model was not fitted on.

A wrong "yes" calls a pair from two classes similar, and a wrong "no" calls a pair from one class
dissimilar. Each rate is a share of the pairs that could get that mistake. With one vote a pair,
a wrong answer cannot be told from the model's own mistake, so only bounds can be had.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln, logit, softmax

from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Floats, Mask

# Beyond this, many wrong answers of one kind cannot be told from more than two classes.
_MAX_ALLOWED_RATE = 0.3
# One pair in this many counts as sure. The larger class alone holds a quarter of random pairs.
_PAIRS_PER_SURE_PAIR = 5
# Fewer pairs than this say nothing of a rate.
_MIN_CLEAR_PAIRS = 15
# A count of mistakes leaves out this share of the rows, where the model's own mistakes gather.
_UNSURE_SHARE = 0.25
# With this many pairs of several votes, people's disagreement shows both rates.
_MIN_REPEATED_PAIRS = 50
# The rates stay short of 0, for their logarithms, and of ½, where answers say nothing.
_RATE_BOUNDS = (1e-4, 0.49)
# Scores may be too sure or too unsure by a factor of up to e to this power, and shifted this far.
_CALIBRATION_BOUNDS = (-2.0, 2.0)
# Two moderate rates, and the scores as they are.
_START = (0.1, 0.1, 0.0, 0.0)
# A rate has a standard error of a point or more, so the fit need not go far.
_TOLERANCE = 1e-6


def estimate_error_rates(
    held_out: Supervision, scores: Floats, similar_share: float
) -> tuple[float, float]:
    """The rates of wrong "yes" and wrong "no" among single votes, by maximum likelihood.

    `scores`, of shape (n_rows,), are logits of class 1, whose scale and offset are fitted along
    with the rates. `similar_share` is the share of similar answers that random pairs would get.
    Both rates are NaN unless many pairs have several votes.
    """
    pair_scores = scores[held_out.pairs]
    selection_offset = logit(np.mean(held_out.is_similar)) - logit(similar_share)

    def chance_of_same(log_factor: float, shift: float) -> Floats:
        first, second = np.tanh((np.exp(log_factor) * pair_scores + shift) / 2).T
        return (1 + first * second) / 2

    return _fit_error_rates(held_out, chance_of_same, selection_offset=selection_offset)


def estimate_many_class_error_rates(held_out: Supervision, logits: Floats) -> tuple[float, float]:
    """The same by (n_classes, n_pairs, 2) logits."""

    def chance_of_same(log_factor: float, _shift: float) -> Floats:
        return softmax(np.exp(log_factor) * logits, axis=0).prod(axis=2).sum(axis=0)

    return _fit_error_rates(held_out, chance_of_same, selection_offset=0.0)


def _fit_error_rates(
    held_out: Supervision,
    chance_of_same: Callable[[float, float], Floats],
    *,
    selection_offset: float,
) -> tuple[float, float]:
    """The two rates that maximise the likelihood of the votes.

    `chance_of_same` takes the logarithm of a factor on the scores and a shift of them, and gives
    each pair's chance of being of one class. `selection_offset` is what selecting the pairs added
    to the log-odds of a similar answer.
    """
    if not _has_many_repeats(held_out):
        return math.nan, math.nan

    def negative_log_likelihood(params: Floats) -> float:
        wrong_yes, wrong_no, log_factor, shift = params
        same = expit(logit(chance_of_same(log_factor, shift)) + selection_offset)
        return -float(np.log(_chance_of_votes(held_out, same, wrong_yes, wrong_no)).mean())

    bounds = [_RATE_BOUNDS, _RATE_BOUNDS, _CALIBRATION_BOUNDS, _CALIBRATION_BOUNDS]
    best = minimize(negative_log_likelihood, _START, bounds=bounds, tol=_TOLERANCE).x
    return float(best[0]), float(best[1])


def no_among_surest(held_out: Supervision, logits: Floats) -> float:
    """The share of "no" among the pairs that (n_classes, n_pairs, 2) logits surely put together.

    Wrong answers of that kind are about this common at most. It is 0 if too few pairs show it.
    """
    second, first = np.sort(logits, axis=0)[-2:]
    leads = first - second
    is_sure = (leads >= np.quantile(leads, _UNSURE_SHARE)).all(axis=1)
    is_together = np.equal(*logits.argmax(axis=0).T)
    is_no = ~held_out.is_similar[is_sure & is_together]
    return float(np.nan_to_num(share_or_nan(is_no, _MIN_CLEAR_PAIRS)))


def share_or_nan(is_hit: Mask, min_count: int) -> float:
    """The share of hits, or NaN if there are fewer than `min_count` trials."""
    return float(is_hit.mean()) if len(is_hit) >= min_count else math.nan


def _has_many_repeats(held_out: Supervision) -> bool:
    """Whether enough pairs have several votes to show both rates without the model's help."""
    votes = held_out.votes
    return votes is not None and bool(np.sum(votes.n_yes + votes.n_no > 1) >= _MIN_REPEATED_PAIRS)


def _chance_of_votes(
    held_out: Supervision, same: Floats, wrong_yes: float, wrong_no: float
) -> Floats:
    """The chance of each pair's votes, given that they did not tie, since ties were dropped."""
    assert held_out.votes is not None
    n_votes = held_out.votes.n_yes + held_out.votes.n_no

    def chance_of(n_yes: Floats) -> Floats:
        n_no = n_votes - n_yes
        log_orders = gammaln(n_votes + 1) - gammaln(n_yes + 1) - gammaln(n_no + 1)
        if_same = np.exp(log_orders + n_yes * np.log1p(-wrong_no) + n_no * np.log(wrong_no))
        if_not = np.exp(log_orders + n_yes * np.log(wrong_yes) + n_no * np.log1p(-wrong_yes))
        return same * if_same + (1 - same) * if_not

    tie = np.where(n_votes % 2 == 0, chance_of(n_votes / 2), 0)
    observed = chance_of(held_out.votes.n_yes.astype(np.float64))
    return (observed / (1 - tie)).clip(min=np.finfo(np.float64).tiny)


def max_error_rates(held_out: Supervision, scores: Floats) -> tuple[float, float]:
    """Upper bounds on the rates of wrong "yes" and wrong "no", from the (n_rows,) scores.

    Any set of pairs is called similar at least at the first rate, and dissimilar at least at the
    second. The sets that come closest are those that the model is surest of.
    """
    pair_scores = scores[held_out.pairs]
    is_yes = held_out.is_similar
    is_split = (pair_scores > 0).sum(axis=1) == 1
    wrong_yes = max_rate(is_yes[is_split])

    n_surest = len(is_yes) // _PAIRS_PER_SURE_PAIR
    surest_in_class_0 = np.argsort(pair_scores.max(axis=1))[:n_surest]
    surest_in_class_1 = np.argsort(-pair_scores.min(axis=1))[:n_surest]
    wrong_no = min(max_rate(~is_yes[surest_in_class_0]), max_rate(~is_yes[surest_in_class_1]))
    return wrong_yes, wrong_no


def max_rate(is_miss: Mask) -> float:
    """The share of misses plus about one standard error, up to the most that is allowed for."""
    n_misses = int(is_miss.sum()) + 1
    return min((n_misses + n_misses**0.5) / (len(is_miss) + 1), _MAX_ALLOWED_RATE)
