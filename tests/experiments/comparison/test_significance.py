"""The intervals against SciPy's, and how often they find a difference that is not there."""

import numpy as np
import pytest
from scipy import stats

from made_up_results import make_entry
from sdulearn.experiments.comparison.significance import critical_difference, paired_interval
from sdulearn.experiments.comparison.standings import Verdict, compare, mean_ranks

N_DRAWS = 400
# A true rate of 5% would pass this in one run of a hundred.
MOST_FALSE = stats.binom.isf(0.01, N_DRAWS, 0.05)


def ends(interval):
    return interval.low, interval.high


def simulate(rng, n_methods, *, n_seeds=3, n_rows=200, seed_sd=0.3):
    """Which rows each seed of equally good methods gets right. Some rows are hard for all."""
    ease = rng.normal(1.2, 1, n_rows) + rng.normal(0, 0.5, (n_methods, 1, n_rows))
    ease = ease + rng.normal(0, seed_sd, (n_methods, n_seeds, 1))
    return (ease + rng.normal(0, 0.5, ease.shape) > 0).astype(float)


@pytest.mark.parametrize("n_seeds", [1, 3])
def test_seeds_that_agree_give_the_paired_t_test_over_the_rows(n_seeds):
    first, second = simulate(np.random.default_rng(0), 2, n_seeds=1)
    interval = paired_interval(first.repeat(n_seeds, axis=0), second.repeat(n_seeds, axis=0))
    assert ends(interval) == pytest.approx(
        stats.ttest_rel(first[0], second[0]).confidence_interval()
    )


def test_rows_that_agree_give_the_paired_t_test_over_the_seeds():
    first, second = np.random.default_rng(0).uniform(0.7, 0.9, (2, 5))
    rows = np.ones(30)
    paired = paired_interval(np.outer(first, rows), np.outer(second, rows), alpha=0.1)
    assert ends(paired) == pytest.approx(stats.ttest_rel(first, second).confidence_interval(0.9))
    unpaired = paired_interval(np.outer(first, rows), np.outer(second[:3], rows))
    welch = stats.ttest_ind(first, second[:3], equal_var=False)
    low, high = welch.confidence_interval()
    assert unpaired.low < low < high < unpaired.high < 2 * high - low


@pytest.mark.parametrize(("n_methods", "seed_sd"), [(2, 0.0), (2, 0.25), (6, 0.25)])
@pytest.mark.slow
def test_other_seeds_of_one_method_are_seldom_told_apart(n_methods, seed_sd):
    rng = np.random.default_rng(0)
    n_false = 0
    for _ in range(N_DRAWS):
        scores = simulate(rng, n_methods, seed_sd=seed_sd)
        (comparison,) = compare(make_entry(f"m{i}", one) for i, one in enumerate(scores))
        worse = [standing.entry.method for standing in comparison.with_verdict(Verdict.WORSE)]
        n_false += bool(worse) if n_methods == 2 else "m0" in worse
    assert n_false <= MOST_FALSE


def test_a_true_difference_is_mostly_found_and_covered():
    rng = np.random.default_rng(0)
    intervals = []
    for _ in range(N_DRAWS):
        first, second = simulate(rng, 2, n_seeds=5, n_rows=400, seed_sd=0.1)
        intervals.append(ends(paired_interval(first, second * (rng.random(400) > 0.15))))
    low, high = np.transpose(intervals)
    true = 0.15 * stats.norm.cdf(1.2 / np.sqrt(1 + 0.5**2 + 0.1**2 + 0.5**2))
    assert np.sum((true < low) | (high < true)) <= MOST_FALSE
    assert np.mean(low > 0) > 0.9


def test_pairs_that_share_rows_do_not_pass_for_independent():
    rng = np.random.default_rng(0)
    n_false = 0
    for _ in range(N_DRAWS):
        pairs = rng.permuted(np.tile(np.arange(100), (600, 1)), axis=1)[:, :2]
        is_wrong = rng.random((2, 1, 100)) < 0.15
        first, second = (is_wrong[..., pairs[:, 0]] == is_wrong[..., pairs[:, 1]]).astype(float)
        interval = paired_interval(first, second, pairs=pairs)
        n_false += not interval.low <= 0 <= interval.high
    assert n_false <= MOST_FALSE


def test_mean_ranks_are_those_of_friedmans_test():
    accuracies = np.random.default_rng(0).permutation(24).reshape(4, 6) / 24
    entries = [
        make_entry(f"m{method}", dataset=f"d{dataset}", figures={"clean": clean})
        for (method, dataset), clean in np.ndenumerate(accuracies)
    ]
    entries.append(make_entry("on-one-only", dataset="d0", figures={"clean": 1.0}))
    ranks = mean_ranks(entries).ranks
    assert ranks["m0", ""] == pytest.approx(1 + np.sum(accuracies > accuracies[0]) / 6)
    statistic = 12 * 6 / (4 * 5) * sum((rank - 2.5) ** 2 for rank in ranks.values())
    assert statistic == pytest.approx(stats.friedmanchisquare(*accuracies).statistic)
    # Of two methods, the rank difference is a sign test's statistic.
    assert critical_difference(2, 9) == pytest.approx(stats.norm.isf(0.025) / 3)
