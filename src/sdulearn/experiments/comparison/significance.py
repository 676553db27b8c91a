"""The interval of a difference between two methods, and the critical difference of mean ranks."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from sdulearn.core.types import Floats, Positions
from sdulearn.evaluation.likeness import dyadic_variance

ALPHA = 0.05


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


def paired_interval(
    first: Floats, second: Floats, *, alpha: float = ALPHA, pairs: Positions | None = None
) -> Interval:
    """The confidence interval of `first.mean() - second.mean()`, over new rows and new seeds.

    Both hold scores of shape (n_seeds, n_rows), on the same rows. Rows and seeds are crossed random
    effects, so the variance of the mean is the sum of theirs, less the interaction that both hold.
    With one seed, or with seeds that agree, it is the interval of the paired t-test over the rows.

    Seeds are paired too, unless their numbers differ. If the columns are pairs of rows, give these
    `pairs`, so that it allows for those that share a row.
    """
    by_row = first.mean(axis=0) - second.mean(axis=0)
    of_rows = _variance_of_mean(by_row)
    if pairs is not None:
        residuals = (by_row - by_row.mean())[:, None] / len(by_row)
        of_rows = max(of_rows, dyadic_variance(residuals, pairs).item())
    samples = [first - second] if len(first) == len(second) else [first, second]
    samples = [scores for scores in samples if len(scores) > 1]
    of_seeds = [_variance_of_mean(scores.mean(axis=1)) for scores in samples]
    interaction = sum(map(_interaction_variance, samples))
    of_rows -= min(interaction, of_rows, sum(of_seeds))

    # Each variance gets its own t quantile, as in Banerjee's interval. Satterthwaite's common one
    # gives up to 12% of false differences, since two or three seeds often agree by chance.
    sizes = [len(by_row), *map(len, samples)]
    quantiles = scipy.stats.t.isf(alpha / 2, df=np.maximum(sizes, 2) - 1)
    half_width = math.sqrt(quantiles**2 @ [of_rows, *of_seeds])
    low, high = np.clip(by_row.mean() + np.array([-half_width, half_width]), -1, 1)
    return Interval(float(low), float(high))


def _variance_of_mean(values: Floats) -> float:
    return float(values.var(ddof=1) / len(values)) if len(values) > 1 else 0.0


def _interaction_variance(scores: Floats) -> float:
    """What the interaction of seeds and rows adds to the variance of the mean."""
    n_seeds, n_rows = scores.shape
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    return float(np.sum(residuals**2) / max((n_seeds - 1) * (n_rows - 1), 1) / scores.size)


def critical_difference(n_methods: int, n_datasets: int) -> float:
    """Nemenyi's: two mean ranks that lie further apart differ at the 5% level."""
    quantile = scipy.stats.studentized_range.isf(ALPHA, n_methods, math.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(n_methods * (n_methods + 1) / (6 * n_datasets)))
