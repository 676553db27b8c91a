"""Set results against the best one on their test set, and rank them over the data sets."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import fmean
from typing import Literal

import numpy as np
import scipy

from sdulearn.core.types import Floats
from sdulearn.experiments.comparison.significance import (
    ALPHA,
    Interval,
    critical_difference,
    paired_interval,
)
from sdulearn.experiments.predictions import Predictions

Measure = Literal["clean", "balanced"]

# Two means of the same scores may differ in their last bits, and are still a tie.
_TIE_DECIMALS = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """One method's result on one data set, in one experiment."""

    dataset: str
    method: str
    experiment: str = ""
    is_reference: bool = False
    """A reference, or a method that is given labels. It is compared, but is never the best."""
    figures: Mapping[str, float]
    """Means over the seeds, under the names of a result's metrics in MLflow."""
    settings: Mapping[str, str] = field(default_factory=dict)
    predictions: Predictions | None = None
    lacks: str | None = None
    """Why it has no figures, or no predictions, in whole sentences."""

    @property
    def test_set(self) -> Hashable:
        """Equal for results that can be paired row by row, and for like ones that cannot be."""
        if self.predictions is None:
            return self.figures["constant"]
        pairs = self.predictions.pairs
        return self.predictions.truth.tobytes(), None if pairs is None else pairs.tobytes()

    def scores(self, by: Measure) -> Floats:
        """(n_seeds, n_rows), whose mean is the measure."""
        assert self.predictions is not None
        is_right = self.predictions.is_right
        if by == "clean":
            return is_right.astype(float)
        _, classes, sizes = np.unique(
            self.predictions.truth, return_inverse=True, return_counts=True
        )
        return is_right * (sizes.mean() / sizes[classes])

    def value(self, by: Measure) -> float:
        mean = self.figures[by] if self.predictions is None else self.scores(by).mean()
        return round(float(mean), _TIE_DECIMALS)


class Verdict(StrEnum):
    BEST = "best"
    WITHIN_NOISE = "within noise"
    WORSE = "worse"
    BETTER = "better"
    """Only a reference can be."""
    NO_INTERVAL = "no interval"
    NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Standing:
    entry: Entry
    verdict: Verdict
    difference: float | None = None
    """From the best, as a share."""
    interval: Interval | None = None


@dataclass(frozen=True)
class Comparison:
    """The results on one test set."""

    dataset: str
    by: Measure
    standings: list[Standing]
    """The best first, the references last, and then those that were not measured."""

    def with_verdict(self, verdict: Verdict) -> list[Standing]:
        return [standing for standing in self.standings if standing.verdict is verdict]

    @property
    def predictions(self) -> Predictions | None:
        """Those of the best, whose test set all share."""
        return self.standings[0].entry.predictions


def compare(entries: Iterable[Entry], by: Measure = "clean") -> list[Comparison]:
    """One comparison for each test set of each data set, in the order of `entries`."""
    by_dataset = defaultdict(list)
    for entry in entries:
        by_dataset[entry.dataset].append(entry)
    comparisons = []
    for dataset, results in by_dataset.items():
        by_test_set = defaultdict(list)
        for entry in results:
            if by in entry.figures:
                by_test_set[entry.test_set].append(entry)
        groups = [_standings(group, by) for group in by_test_set.values()] or [[]]
        groups[-1] += [
            Standing(one, Verdict.NOT_MEASURED) for one in results if by not in one.figures
        ]
        comparisons += [Comparison(dataset, by, standings) for standings in groups]
    return comparisons


def _standings(entries: list[Entry], by: Measure) -> list[Standing]:
    best, *others = sorted(entries, key=lambda entry: (entry.is_reference, -entry.value(by)))
    # The best was picked on these very rows. A method that is as good could lose to any of its
    # rivals by chance, so they share the error of that one side, as in Hsu's comparisons.
    rivals = {
        entry.predictions.is_right.tobytes()
        for entry in entries
        if entry.predictions is not None and entry.is_reference == best.is_reference
    }
    alpha = 2 * ALPHA / max(len(rivals) - 1, 2)
    return [Standing(best, Verdict.BEST), *(_against(best, entry, by, alpha) for entry in others)]


def _against(best: Entry, entry: Entry, by: Measure, alpha: float) -> Standing:
    difference = entry.value(by) - best.value(by)
    if entry.predictions is None:
        return Standing(entry, Verdict.NO_INTERVAL, difference)
    pairs = entry.predictions.pairs
    interval = paired_interval(entry.scores(by), best.scores(by), alpha=alpha, pairs=pairs)
    verdict = Verdict.WITHIN_NOISE
    if not interval.low <= 0 <= interval.high:
        verdict = Verdict.WORSE if difference < 0 else Verdict.BETTER
    return Standing(entry, verdict, difference, interval)


def changed_settings(entries: Iterable[Entry]) -> list[str]:
    """Those in which some method's experiments on a data set differ, the most varied first."""
    by_job = defaultdict(list)
    for entry in entries:
        by_job[entry.dataset, entry.method].append(entry.settings)
    n_values: dict[str, int] = defaultdict(int)
    for experiments in by_job.values():
        for key in {key for settings in experiments for key in settings}:
            n_values[key] = max(n_values[key], len({settings.get(key) for settings in experiments}))
    changed = [key for key, count in n_values.items() if count > 1]
    return sorted(changed, key=lambda key: (-n_values[key], key))


@dataclass(frozen=True)
class MeanRanks:
    ranks: dict[tuple[str, str], float]
    """By method and experiment, the best first. The experiment is empty if it need not be said."""
    datasets: list[str]
    critical_difference: float


def mean_ranks(entries: Sequence[Entry], by: Measure = "clean") -> MeanRanks | None:
    """Of the methods, but not the references, that were measured on every data set.

    None unless there are two of them, and two data sets.
    """
    ranked = [entry for entry in entries if by in entry.figures and not entry.is_reference]
    has_repeats = len({(entry.dataset, entry.method) for entry in ranked}) < len(ranked)
    figures: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for entry in ranked:
        name = entry.method, entry.experiment if has_repeats else ""
        figures[name][entry.dataset] = entry.figures[by]
    datasets = list(dict.fromkeys(entry.dataset for entry in ranked))
    names = [name for name in figures if len(figures[name]) == len(datasets)]
    if len(datasets) < 2 or len(names) < 2:
        return None
    errors = [[1 - figures[name][dataset] for dataset in datasets] for name in names]
    ranks = scipy.stats.rankdata(errors, axis=0)
    means = sorted(zip(names, map(fmean, ranks), strict=True), key=lambda item: item[1])
    return MeanRanks(dict(means), datasets, critical_difference(len(names), len(datasets)))
