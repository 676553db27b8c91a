"""Estimates of the rate of wrong answers, by mixture proportion estimation.

Wrong answers make the pairs that are called similar a mixture of truly similar pairs and random
pairs. The *dilution* κ is the share of the random ones, and every rate of noise follows from it.

Overlapping classes make similar pairs look like random ones too. The two are told apart by where
that happens: overlap fades among the rows that a model is surest of, and wrong answers do not.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sdulearn.core.errors import InputError, warn_data
from sdulearn.core.pairs import Supervision
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Floats
from sdulearn.evaluation.pilot import pilot_scores
from sdulearn.evaluation.risks import dissimilar_share

# Wrong answers blunt the pilot model too, so telling them from overlap takes many pairs.
_MAX_PAIRS = 20_000
# With no noise, the likelihood-ratio statistic exceeds this in about one sample of a hundred.
_CRITICAL_VALUE = 7.3
# The log-odds of the class are slope·(z − threshold), for the standardised score z. The slope runs
# from no sign of the class to a step.
_LOG_SLOPE_BOUNDS = (-3.0, 4.0)
_THRESHOLD_BOUNDS = (-4.0, 4.0)
# A dilution stays short of 0 and 1, where a likelihood would be 0 or flat.
_MIN_DILUTION = 1e-6
_MAX_DILUTION = 0.99
# A moderate slope, and moderate noise.
_START_LOG_SLOPE = 1.0
_START_DILUTION = 0.2
# Keeps the share of dissimilar pairs above 0 where a threshold leaves one class empty.
_MIN_SHARE = 1e-9


def estimate_dilution(
    data: TrainingData, supervision: Supervision, rng: np.random.Generator
) -> float:
    """The κ of `dilution_from_scores`, or 0 with a warning if no pairs can be held out."""
    at_random = supervision.drawn_at_random()
    try:
        sample, scores = pilot_scores(data, at_random, rng, ridge_factor=1.0, max_pairs=_MAX_PAIRS)
    except InputError as error:
        warn_data(f"{error} The noise could not be estimated and was taken for 0. Give noise_rate.")
        return 0.0
    return dilution_from_scores(sample, scores)


def dilution_from_scores(supervision: Supervision, scores: Floats) -> float:
    """κ by maximum likelihood, or 0 if overlap alone explains the pairs about as well.

    `scores`, of shape (n_rows,), must not have been fitted on these pairs. The classes' log-odds
    are taken to be linear in them. Dissimilar pairs help to fit that line, and have their own κ.
    """
    rows = supervision.unlabeled if len(supervision.unlabeled) > 1 else supervision.pairs.ravel()
    spread = scores[rows].std()
    if spread == 0 or not len(supervision.similar):
        return 0.0
    standardised = (scores - scores[rows].mean()) / spread
    likelihood = _MixtureLikelihood(
        similar=standardised[supervision.similar],
        dissimilar=standardised[supervision.dissimilar],
        random=standardised[rows],
    )

    without_noise, _ = likelihood.maximum(max_dilution=_MIN_DILUTION)
    with_noise, dilution = likelihood.maximum(max_dilution=_MAX_DILUTION)
    statistic = 2 * (with_noise - without_noise)
    if statistic <= _CRITICAL_VALUE:
        return 0.0
    # An estimate that only just passes the test is mostly luck, and too much noise harms more than
    # too little. So shrink it, by a factor that soon reaches 1 as the evidence grows.
    return dilution * (1 - (_CRITICAL_VALUE / statistic) ** 2)


@dataclass(frozen=True, kw_only=True)
class _MixtureLikelihood:
    """The density of "similar" pairs over that of random ones is κ + (1 − κ)·P(same)/π_S.

    That of "dissimilar" pairs is alike. The number of pairs of each kind is not used.
    """

    similar: Floats
    dissimilar: Floats
    """The standardised scores of each kind's members, as (n_pairs, 2)."""
    random: Floats
    """Those of random rows, as (n_rows,)."""

    def maximum(self, max_dilution: float) -> tuple[float, float]:
        """The highest log-likelihood with dilutions up to `max_dilution`, and the similar κ."""
        start_dilution = min(_START_DILUTION, max_dilution)
        dilution_bounds = (_MIN_DILUTION, max_dilution)
        n_pairs = len(self.similar) + len(self.dissimilar)
        best = minimize(
            lambda params: -self._log_likelihood(*params) / n_pairs,
            x0=[_START_LOG_SLOPE, 0.0, start_dilution, start_dilution],
            bounds=[_LOG_SLOPE_BOUNDS, _THRESHOLD_BOUNDS, dilution_bounds, dilution_bounds],
        )
        return -best.fun * n_pairs, float(best.x[2])

    def _log_likelihood(
        self, log_slope: float, threshold: float, similar_kappa: float, dissimilar_kappa: float
    ) -> float:
        def expected_sign(scores: Floats) -> Floats:
            return np.tanh(math.exp(log_slope) * (scores - threshold) / 2)

        pi_d = max((1 - expected_sign(self.random).mean() ** 2) / 2, _MIN_SHARE)
        same = (1 + expected_sign(self.similar).prod(axis=1)) / 2
        different = (1 - expected_sign(self.dissimilar).prod(axis=1)) / 2
        similar_ratio = similar_kappa + (1 - similar_kappa) * same / (1 - pi_d)
        dissimilar_ratio = dissimilar_kappa + (1 - dissimilar_kappa) * different / pi_d
        return float(np.log(similar_ratio).sum() + np.log(dissimilar_ratio).sum())


def undiluted_share(apparent_share: float, dilution: float) -> float:
    """The larger class's share, given one that was estimated as if all answers were right."""
    # Wrong answers narrow the apparent gap between the class shares by about √(1 − κ).
    return 0.5 + (apparent_share - 0.5) / math.sqrt(1 - dilution)


def contamination_rate(dilution: float, prior: float) -> float:
    """The share of the "similar" pairs that is in truth dissimilar, as the nSU risk takes it."""
    return dilution * dissimilar_share(prior)


def flip_rate(dilution: float, prior: float) -> float:
    """The rate of wrong answers that causes this dilution, if both kinds of pair have one rate."""
    pi_d = dissimilar_share(prior)
    return dilution * (1 - pi_d) / (1 + dilution * (1 - 2 * pi_d))
