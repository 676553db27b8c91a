"""Estimates of the larger class's share, the class prior. Pairs never tell *which* is larger."""

import numpy as np
from scipy.stats import binom
from scipy.stats import t as student_t

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.core.pairs import Supervision
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Floats
from sdulearn.evaluation.accuracy import signal_strength
from sdulearn.evaluation.pilot import pilot_scores

# The risks divide by π₊ − π₋, so a noisy estimate is kept this far from ½.
_MIN_ESTIMATE = 0.55
# At a share of 1 no pair would be dissimilar.
_MAX_ESTIMATE = 0.99
# A share with a larger standard deviation is little more than a guess.
_MAX_SHARE_ERROR = 0.1

# Enough for a standard error that is good to about a tenth.
_N_BOOTSTRAPS = 64
# An estimate that fails in many bootstrap samples rests on a covariance near 0.
_MIN_SHARE_OF_FINITE_REPLICATES = 0.9
# An estimate that is clipped in every sample has no variance, and must not get infinite weight.
_MIN_VARIANCE = 1e-6
# Scores that owe their signal to luck look precise to the bootstrap. So this, over the square of
# the signal's strength, is added to the error: 6 points at a strength of 3, and 1 at 7.
_ERROR_OF_WEAK_SCORES = 0.5
# The grid of the posterior, whose prior is flat.
_SHARES = np.linspace(0.5, 0.995, 199)
# The scores' estimate is sometimes far off, so its error has the heavy tails of Student's t.
_DEGREES_OF_FREEDOM = 4
# Before the evidence, pairs are taken to be random nine times in ten.
_CHANCE_OF_RANDOM = 0.9


def resolve_prior(
    prior: float | None, data: TrainingData, supervision: Supervision, rng: np.random.Generator
) -> float:
    """The given prior, or else an estimate of the larger class's share."""
    if prior is not None:
        return float(prior)
    return usable_share(estimate_share(data, supervision, rng))


def usable_share(share: float) -> float:
    """An estimated share, kept away from ½ and from 1."""
    if share < _MIN_ESTIMATE:
        warn_data(
            "The pairs show no clearly larger class, and this risk is unstable for balanced "
            f"classes. It was fitted with a share of {_MIN_ESTIMATE}. Give {setting('prior')} "
            f"if you know it, or use {setting('method', 'pair')}, which needs none."
        )
    return min(max(share, _MIN_ESTIMATE), _MAX_ESTIMATE)


def estimate_share(
    data: TrainingData, supervision: Supervision, rng: np.random.Generator, *, quiet: bool = False
) -> float:
    """The larger class's share. Unless `quiet`, it warns if the pairs leave that uncertain."""
    supervision = supervision.drawn_at_random()
    try:
        sample, scores = pilot_scores(data, supervision, rng)
    except InputError:  # No pairs can be held out, so only their counts are left.
        share, error = _combined_share(supervision, from_scores=0.5, error=np.inf)
    else:
        estimate = share_from_scores(sample, np.tanh(scores), rng)
        share, error = _combined_share(supervision, *estimate)
    if error > _MAX_SHARE_ERROR and not quiet:
        warn_data(
            f"The pairs hardly show the larger class's share: {share:.0%}, give or take "
            f"{100 * error:.0f} points. Give {setting('prior')} if you know it, or answer more "
            "random pairs."
        )
    return share


def share_from_counts(n_similar: int, n_dissimilar: int) -> float:
    """The paper's estimate. It holds only if pairs were drawn at random and then answered."""
    return share_from_similar(n_similar / (n_similar + n_dissimilar))


def share_from_similar(similar_share: float) -> float:
    """The π₊ ≥ ½ that solves π_S = π₊² + π₋², or ½ if there is none."""
    squared_gap = max(2 * similar_share - 1, 0.0)
    return (1 + squared_gap**0.5) / 2


def share_from_scores(
    supervision: Supervision, scores: Floats, rng: np.random.Generator
) -> tuple[float, float]:
    """A method-of-moments estimate that ignores the counts of pairs, and its standard error.

    `scores`, of shape (n_rows,), may be any function of the rows that was not fitted on their
    pairs. Each two of the three sets give an estimate, and these are combined by inverse-variance
    weights from a bootstrap. If none gives one, the result is ½ with an infinite error.
    """
    similar = scores[supervision.similar]
    dissimilar = scores[supervision.dissimilar]
    unlabeled = scores[supervision.unlabeled, None].repeat(2, axis=1)  # In the shape of pairs.
    gaps = _share_gaps(similar, dissimilar, unlabeled)
    replicates = np.empty((_N_BOOTSTRAPS, len(gaps)))
    for index in range(_N_BOOTSTRAPS):
        replicates[index] = _share_gaps(
            _resample(similar, rng), _resample(dissimilar, rng), _resample(unlabeled, rng)
        )

    is_stable = np.isfinite(replicates).mean(axis=0) > _MIN_SHARE_OF_FINITE_REPLICATES
    usable = np.isfinite(gaps) & is_stable
    strength = signal_strength(supervision, scores - scores.mean())
    if not usable.any() or strength <= 0:
        return 0.5, np.inf
    precisions = 1 / (np.nanvar(replicates[:, usable], axis=0) + _MIN_VARIANCE)
    weights = precisions / precisions.sum()
    gap = gaps[usable] @ weights
    gap_error = np.nanstd(replicates[:, usable] @ weights)
    error = np.hypot(gap_error / 2, _ERROR_OF_WEAK_SCORES / strength**2)
    return float(1 + gap) / 2, float(error)


def _combined_share(
    supervision: Supervision, from_scores: float, error: float
) -> tuple[float, float]:
    """The posterior mean of the share and its standard deviation, from the counts and the scores.

    `from_scores` and its standard `error` are the result of `share_from_scores`. The counts are
    more precise, but say nothing if the pairs were selected by their answers. Both cases are
    weighed by how well they explain the scores, so the result moves smoothly between them.
    """
    likelihoods = student_t.pdf((_SHARES - from_scores) / error, _DEGREES_OF_FREEDOM)
    n_similar = len(supervision.similar)
    n_pairs = len(supervision.pairs)
    # Equal counts hardly ever come about by chance.
    if supervision.has_both_kinds and 2 * n_similar != n_pairs:
        if_random = binom.pmf(n_similar, n_pairs, _SHARES**2 + (1 - _SHARES) ** 2)
        if_selected = 1 / (n_pairs + 1)
        likelihoods *= _CHANCE_OF_RANDOM * if_random + (1 - _CHANCE_OF_RANDOM) * if_selected
    mean = np.average(_SHARES, weights=likelihoods)
    variance = np.average((_SHARES - mean) ** 2, weights=likelihoods)
    return float(mean), float(np.sqrt(variance))


def _resample(pairs: Floats, rng: np.random.Generator) -> Floats:
    """A bootstrap sample of the (n_pairs, 2) scores."""
    return rng.choice(pairs, len(pairs)) if len(pairs) else pairs


def _share_gaps(similar: Floats, dissimilar: Floats, unlabeled: Floats) -> Floats:
    """|π₊ − π₋| from S and U, from D and U, and from S and D; NaN where there is no estimate.

    The shift in mean score between two sets grows with that gap and with the distance between the
    classes' mean scores. The covariance within pairs measures the distance, which so cancels.
    """
    mean_s, covariance_s = _moments(similar)
    mean_d, covariance_d = _moments(dissimilar)
    mean_u, _ = _moments(unlabeled)
    with np.errstate(invalid="ignore", divide="ignore"):
        shifts = np.abs([mean_s - mean_u, mean_u - mean_d, mean_s - mean_d])
        distances = np.sqrt([covariance_s, -covariance_d, -covariance_d])
        gap_su, gap_du, ratio_sd = np.minimum(shifts / distances, 1)
    # Between S and D the ratio is 2·gap/(1 + gap²).
    gap_sd = ratio_sd / (1 + np.sqrt(1 - ratio_sd**2))
    return np.array([gap_su, gap_du, gap_sd])


def _moments(pairs: Floats) -> tuple[float, float]:
    """The mean of the (n_pairs, 2) scores, and the covariance between a pair's members."""
    if len(pairs) < 2:
        return np.nan, np.nan
    mean = pairs.mean()
    covariance = (pairs - mean).prod(axis=1).mean()
    return mean, covariance
