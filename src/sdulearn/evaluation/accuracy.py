"""The accuracy of a classifier of two classes, with an interval, from held-out pairs.

For random pairs, predictions h = ±1 and answers s = ±1, the agreement E[s·h·h′] equals
trust·(2·accuracy − 1)², where trust is 1 − 2·(share of wrong answers). Selected pairs are first
weighted back to random ones. The interval comes from a Bayesian bootstrap over the pairs.

Throughout, `scores` are (n_rows,) logits of class 1, by a model that did not see the pairs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from sdulearn.core.pairs import Supervision, pair_worth
from sdulearn.core.types import Floats, Mask
from sdulearn.evaluation.likeness import MIN_SIGNAL, dyadic_variance

# Bootstrap draws. Ten of them fall beyond each end of the interval.
_N_DRAWS = 400
# The median, between the ends of a 95% interval.
_QUANTILES = (0.025, 0.5, 0.975)
# The same pairs chose the settings, which flatters them, so the interval reaches further down.
_SEARCH_ALLOWANCE = 1.4
# Jeffreys' prior: half a hit and half a miss more, so that a perfect record still has an interval.
_PRIOR_COUNT = 0.5
# The grid of the posterior of trust: from no wrong answers to 40%, in steps of one point.
_TRUSTS = np.linspace(1, 0.2, 41)
# A model may be too sure or too unsure, so that posterior averages over these factors on scores.
_SCORE_FACTORS = 2 ** np.linspace(-1.5, 3, 10)
# No pair is taken as certain, which keeps the logarithms finite.
_MAX_CERTAINTY = 0.9999
# The most confident pairs are one in this many, few enough that the model is rarely wrong on them.
_PAIRS_PER_CONFIDENT_PAIR = 20
# They are at least this many, so that one miss among them counts for no more than a point.
_MIN_CONFIDENT_PAIRS = 100
# Random pairs from two classes are at least half similar.
_MIN_SIMILAR_SHARE = 0.5
# Keeps the share's logit finite.
_MAX_SIMILAR_SHARE = 0.999
# Above this share of similar pairs, the smaller class is under a tenth of the rows.
_RARE_CLASS_SIMILAR_SHARE = 0.82
# Fewer dissimilar pairs than this hardly show how rare such a class is, beyond their own share.
_MIN_RARE_PAIRS = 100
# Keeps weights and covariances, which are divided by, away from 0.
_TINY = 1e-12
# Keeps the rounding errors of a constant score from passing for a signal.
_MIN_VARIANCE = 1e-24


@dataclass(frozen=True)
class Estimate:
    """An accuracy on new rows. It assumes that the classes are named correctly."""

    accuracy: float
    interval: tuple[float, float]
    """95%. Its lower end assumes that every answer is correct, because pairs cannot tell a wrong
    answer from a row that looks like the other class."""
    similar_share: float
    """The share of similar answers that random pairs would have got."""
    has_signal: bool
    """Whether the scores tell the two kinds of pair apart at all."""
    wrong_answers: float
    """The share of wrong answers that `accuracy` allows for."""


def estimate_accuracy(
    held_out: Supervision, scores: Floats, is_positive: Mask, rng: np.random.Generator
) -> Estimate:
    """The accuracy of a classifier whose (n_rows,) predictions are `is_positive`.

    `scores` only serve to judge how the pairs were collected and answered, so they may come from a
    better model than the predictions do.
    """
    worth = pair_worth(held_out.pairs)
    weights = _draw_bootstrap_weights(worth, rng)
    is_similar = held_out.is_similar
    pair_scores = scores[held_out.pairs]
    is_hit = np.equal(*is_positive[held_out.pairs].T) == is_similar

    similar_shares = _random_similar_shares(is_similar, pair_scores, weights)
    collected_share = float(is_similar.mean())
    # The share that was collected stands, unless the draws show that the pairs were selected.
    low, median, high = np.quantile(similar_shares, _QUANTILES).tolist()
    similar_share = collected_share if low <= collected_share <= high else median
    # Dissimilar pairs are both rare and few, as those of a rare class are.
    is_lopsided = (
        collected_share > _RARE_CLASS_SIMILAR_SHARE and len(held_out.dissimilar) < _MIN_RARE_PAIRS
    )
    if is_lopsided:
        # Rows of a rare class that the model misses would pass for a still rarer class.
        similar_share = min(similar_share, collected_share)
    agreements = _draw_agreements(is_similar, is_hit, weights, similar_shares, rng)

    selection_offset = logit(collected_share) - logit(similar_share)
    trusts = _draw_trusts(held_out.answers, pair_scores, worth, selection_offset, rng)
    # From the low end if every answer is correct to the high end if some are wrong.
    low, _ = _interval_around(_accuracy_from(agreements))
    _, high = _interval_around(_accuracy_from(agreements / trusts))

    trust = max(float(np.median(trusts)), _min_trust(held_out.answers, pair_scores, worth))
    if similar_share > _RARE_CLASS_SIMILAR_SHARE:
        # A missed row of a rare class looks just like a wrong "no", and must not be excused as one.
        trust = 1.0
    accuracy = float(np.clip(_accuracy_from(np.median(agreements) / trust), low, high))

    shows_signal = has_signal(held_out, scores)
    if not shows_signal or is_lopsided:
        # The scores hardly tell how to weight these pairs, so they may be random as they are.
        as_collected = _accuracy_from(weights @ np.where(is_hit, 1.0, -1.0) / weights.sum(axis=1))
        low = min(low, _interval_around(as_collected)[0]) if shows_signal else 0.5
        high = max(high, _interval_around(as_collected)[1])
        if not shows_signal or similar_share == collected_share:
            accuracy = float(np.median(as_collected))
            trust = 1.0
    return Estimate(
        accuracy, (low, high), similar_share, has_signal=shows_signal, wrong_answers=(1 - trust) / 2
    )


def has_signal(held_out: Supervision, scores: Floats) -> bool:
    """Whether the scores agree more within similar pairs than within dissimilar ones."""
    return signal_strength(held_out, scores) > MIN_SIGNAL


def signal_strength(held_out: Supervision, scores: Floats) -> float:
    """The scores' agreement in similar pairs less that in dissimilar ones, in standard errors."""
    agreements = np.tanh(scores[held_out.pairs] / 2).prod(axis=1)
    difference = 0.0
    residuals = np.empty(len(agreements))
    for sign, is_kind in ((1, held_out.is_similar), (-1, ~held_out.is_similar)):
        terms = sign * agreements[is_kind]
        if len(terms):
            difference += terms.mean()
            residuals[is_kind] = (terms - terms.mean()) / len(terms)
    (variance,) = dyadic_variance(residuals[:, None], held_out.pairs)
    return float(difference / np.sqrt(variance + _MIN_VARIANCE))


def _accuracy_from(agreement: Floats | np.floating) -> Floats:
    """Solve agreement = (2·accuracy − 1)², which holds when every answer is correct."""
    return (1 + np.sqrt(np.clip(agreement, 0, 1))) / 2


def _interval_around(accuracies: Floats) -> tuple[float, float]:
    """The 95% interval of the draws, with the allowance for the search."""
    low, median, high = np.quantile(accuracies, _QUANTILES)
    low = median - _SEARCH_ALLOWANCE * (median - low)
    return float(max(low, 0.5)), float(high)


def _draw_bootstrap_weights(worth: Floats, rng: np.random.Generator) -> Floats:
    """(n_draws, n_pairs) weights, from Gamma distributions whose shapes are the pairs' worth."""
    weights = rng.standard_exponential((_N_DRAWS, len(worth)))
    shares_a_row = worth < 1
    size = (_N_DRAWS, int(shares_a_row.sum()))
    weights[:, shares_a_row] = rng.gamma(worth[shares_a_row], size=size) + _TINY
    return weights


def _random_similar_shares(is_similar: Mask, pair_scores: Floats, weights: Floats) -> Floats:
    """For each draw, the share of similar answers that random pairs would have got.

    The members of a random pair are independent, so it is the mix of the two kinds of pair in
    which their votes are uncorrelated.
    """
    votes = np.tanh(pair_scores / 2)
    similar_mean, similar_cov = _vote_moments(votes, is_similar, weights)
    dissimilar_mean, dissimilar_cov = _vote_moments(votes, ~is_similar, weights)
    similar_cov = similar_cov.clip(min=_TINY)
    dissimilar_cov = dissimilar_cov.clip(max=-_TINY)

    # The root in [0, 1] of w·similar_cov + (1 − w)·dissimilar_cov + w(1 − w)·gap = 0.
    gap = (similar_mean - dissimilar_mean) ** 2
    linear = similar_cov - dissimilar_cov + gap
    root = -2 * dissimilar_cov / (linear + np.sqrt(linear**2 + 4 * gap * dissimilar_cov))
    return root.clip(_MIN_SIMILAR_SHARE, _MAX_SIMILAR_SHARE)


def _vote_moments(votes: Floats, kind: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """For each draw, the mean vote in the pairs of one kind, and the covariance of their two."""
    terms = np.stack([np.ones(len(votes)), votes.mean(axis=1), votes.prod(axis=1)]) * kind
    total_weight, vote_sum, product_sum = terms @ weights.T
    mean = vote_sum / total_weight
    return mean, product_sum / total_weight - mean**2


def _draw_agreements(
    is_similar: Mask,
    is_hit: Mask,
    weights: Floats,
    similar_shares: Floats,
    rng: np.random.Generator,
) -> Floats:
    """For each draw, the agreement E[s·h·h′] that random pairs would have shown."""

    def agreement_among(kind: Mask) -> Floats:
        hits = weights @ (kind & is_hit) + rng.gamma(_PRIOR_COUNT, size=_N_DRAWS)
        misses = weights @ (kind & ~is_hit) + rng.gamma(_PRIOR_COUNT, size=_N_DRAWS)
        return (hits - misses) / (hits + misses)

    among_similar = agreement_among(is_similar)
    among_dissimilar = agreement_among(~is_similar)
    return similar_shares * among_similar + (1 - similar_shares) * among_dissimilar


def _draw_trusts(
    answers: Floats,
    pair_scores: Floats,
    worth: Floats,
    selection_offset: float,
    rng: np.random.Generator,
) -> Floats:
    """Draw from the posterior of trust. Wrong answers show as misses among confident pairs.

    `selection_offset` is what selecting the pairs added to the log-odds of a similar answer.
    """
    votes = np.tanh(_SCORE_FACTORS[:, None, None] * pair_scores / 2)
    expected_answers = votes.prod(axis=2) * _MAX_CERTAINTY
    # These are (n_trusts, n_factors, n_pairs), and are about the answer that was given.
    probabilities = (1 + _TRUSTS[:, None, None] * (answers * expected_answers)) / 2
    odds_against = (1 / probabilities - 1) * np.exp(-answers * selection_offset)
    log_likelihoods = -np.log((1 + odds_against).astype(np.float32)) @ worth

    posterior = np.exp(log_likelihoods - log_likelihoods.max()).sum(axis=1)
    # The prior gives even odds that every answer is correct, and is flat on the other trusts.
    posterior[0] *= len(_TRUSTS) - 1
    return rng.choice(_TRUSTS, _N_DRAWS, p=posterior / posterior.sum())


def _min_trust(answers: Floats, pair_scores: Floats, worth: Floats) -> float:
    """A floor on trust: wrong answers are no commoner than misses among the most confident pairs.

    It is needed because the posterior assumes that the scores are logits, up to a factor, and so
    mistakes a model's misfit for noise.
    """
    confidence = np.abs(pair_scores).min(axis=1)
    n_confident = max(_MIN_CONFIDENT_PAIRS, len(worth) // _PAIRS_PER_CONFIDENT_PAIR)
    confident = np.argsort(-confidence)[:n_confident]
    is_miss = answers[confident] * pair_scores[confident].prod(axis=1) <= 0
    return 1 - 2 * float(np.average(is_miss, weights=worth[confident]))


def estimate_confusion(held_out: Supervision, is_positive: Mask, similar_share: float) -> Floats:
    """The (2, 2) shares of rows by true class and predicted class. Answers are taken as right.

    Let g be a row's one-hot prediction and y = ±1 its class. Over random pairs with the answer s,
    E[s·g·g′ᵀ] = vvᵀ for v = E[y·g], so the top eigenvector gives each predicted class's balance of
    true classes. `is_positive` is (n_rows,), and `similar_share` is that among random pairs.
    """
    weight_of_similar = similar_share / len(held_out.similar)
    weight_of_dissimilar = (1 - similar_share) / len(held_out.dissimilar)
    weights = np.where(held_out.is_similar, weight_of_similar, weight_of_dissimilar)
    one_hot = np.eye(2)[is_positive[held_out.pairs].astype(np.int64)]  # (n_pairs, 2, 2).
    predicted_shares = weights @ one_hot.mean(axis=1)

    cross = (one_hot[:, 0].T * (weights * held_out.answers)) @ one_hot[:, 1]
    eigenvalues, eigenvectors = np.linalg.eigh((cross + cross.T) / 2)
    balances = eigenvectors[:, -1] * np.sqrt(max(eigenvalues[-1], 0))
    # An eigenvector's sign is arbitrary. Take the one under which the model beats chance.
    if balances[1] < balances[0]:
        balances = -balances
    balances = balances.clip(-predicted_shares, predicted_shares)
    return np.stack([predicted_shares - balances, predicted_shares + balances]) / 2


def recall_and_precision(confusion: Floats) -> tuple[Floats, Floats]:
    """Both as (n_classes,), by class. A class that is never predicted has a precision of NaN."""
    hits = confusion.diagonal()
    with np.errstate(invalid="ignore"):
        return hits / confusion.sum(axis=1), hits / confusion.sum(axis=0)
