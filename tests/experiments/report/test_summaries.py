import pytest
from scipy.stats import binomtest

from made_up_results import attacked_seed
from sdulearn.experiments.report.summaries import measured, wilson_interval


@pytest.mark.parametrize(("n_right", "n_rows"), [(0, 10), (7, 10), (250, 254), (30, 30)])
def test_the_wilson_interval_is_scipys(n_right, n_rows):
    expected = binomtest(n_right, n_rows).proportion_ci(method="wilson")
    assert wilson_interval(n_right / n_rows, n_rows) == pytest.approx(tuple(expected))


def test_a_metric_that_was_not_measured_is_empty_and_an_unknown_one_fails():
    seeds = [attacked_seed().metrics]
    assert measured(seeds, "box") == []
    with pytest.raises(AttributeError, match="black_box"):
        measured(seeds, "black_box")
