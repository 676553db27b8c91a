"""Summaries of a figure over the seeds, and its uncertainty."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean, stdev

from sdulearn.evaluation.metrics import CleanMetrics, CurvePoint, RobustMetrics
from sdulearn.experiments.results import AblationPoint, Result

Interval = tuple[float, float]

# The normal quantile that leaves 2.5% in each tail.
_Z_95 = NormalDist().inv_cdf(0.975)


def measured(
    records: Iterable[CleanMetrics | RobustMetrics | CurvePoint], name: str
) -> list[float]:
    """Each record's figure, or none if it was not measured. An unknown name is an error."""
    figures = [getattr(record, name) for record in records]
    return [figure for figure in figures if figure is not None]


def mean_and_sd(values: Sequence[float]) -> tuple[float, float]:
    """The standard deviation of a single value is taken as 0."""
    sd = stdev(values) if len(values) > 1 else 0.0
    return fmean(values), sd


def _mean_interval(intervals: Sequence[Interval]) -> Interval | None:
    """The mean of the seeds' lower ends and of their upper ends, if they have intervals."""
    if not intervals:
        return None
    return fmean(low for low, _ in intervals), fmean(high for _, high in intervals)


def wilson_interval(accuracy: float, n_rows: int) -> Interval:
    """The 95% Wilson score interval of an accuracy that was counted on `n_rows` rows."""
    pseudo_rows = _Z_95**2
    centre = (accuracy * n_rows + pseudo_rows / 2) / (n_rows + pseudo_rows)
    variance = n_rows * accuracy * (1 - accuracy) + pseudo_rows / 4
    half_width = _Z_95 * math.sqrt(variance) / (n_rows + pseudo_rows)
    return max(centre - half_width, 0.0), min(centre + half_width, 1.0)


def clean_interval(result: Result) -> Interval | None:
    """The 95% interval of the clean accuracy, from the test labels or the held-out pairs."""
    if not result.attack.seeds:
        return None
    if result.info.labelled:
        return wilson_interval(fmean(result.metric("clean")), result.attack.rows)
    return _mean_interval([seed.interval for seed in result.attack.seeds if seed.interval])


def own_estimate_interval(result: Result) -> Interval | None:
    """The 95% interval that the models gave of their own accuracy, if the method gives one."""
    intervals = [
        (seed.metrics.est_low, seed.metrics.est_high)
        for seed in result.train
        if seed.metrics.est_low is not None and seed.metrics.est_high is not None
    ]
    return _mean_interval(intervals)


def curve_by_budget(result: Result) -> dict[float, list[CurvePoint]]:
    """For each budget of the attacks, every seed's accuracy. Empty if nothing was attacked."""
    by_budget: dict[float, list[CurvePoint]] = {}
    for seed in result.attack.seeds:
        for point in seed.curve:
            by_budget.setdefault(point.epsilon, []).append(point)
    return by_budget


def sweep_points(result: Result, sweep: str) -> list[AblationPoint]:
    """The points of one ablation. Empty if the method was not ablated in that way."""
    return [point for point in result.ablate if point.sweep == sweep]


def predicts_one_class(result: Result) -> bool:
    """Whether the model of some seed gives nearly every row the same class."""
    return any(result.metric("one_class"))
