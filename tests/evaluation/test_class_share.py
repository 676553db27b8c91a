"""The class share from counts, from scores and from a pilot model, against the true share."""

import numpy as np
import pytest
import torch

from problems import make_problem
from sdulearn.core.errors import DataWarning
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.class_share import estimate_share, share_from_counts, share_from_scores


def test_counts_invert_the_share_of_similar_pairs():
    assert share_from_counts(58, 42) == pytest.approx(0.7)
    assert share_from_counts(40, 60) == 0.5


@pytest.mark.parametrize(
    ("counts", "n_unlabeled"), [((5000, 5000), 0), ((8000, 0), 20_000), ((0, 8000), 20_000)]
)
def test_any_two_sets_recover_the_share(counts, n_unlabeled):
    problem = make_problem(counts=counts, n_unlabeled=n_unlabeled, width=1)
    share, error = share_from_scores(problem.supervision, problem.X[:, 0], np.random.default_rng(0))
    assert error < 0.02
    assert share == pytest.approx(0.7, abs=3 * error)


def estimate(problem, seed=0):
    supervision = problem.supervision
    data = TrainingData(problem.X, supervision.rows, torch.device("cpu"))
    return estimate_share(data, supervision, np.random.default_rng(seed))


@pytest.mark.parametrize("prior", [0.65, 0.85])
@pytest.mark.parametrize("counts", [None, (600, 600), (1000, 200), (300, 900)])
def test_the_share_is_recovered_however_the_pairs_were_collected(prior, counts):
    problem = make_problem(1200, 1000, counts=counts, prior=prior)
    assert estimate(problem) == pytest.approx(prior, abs=0.06)


def test_the_share_hardly_depends_on_the_seed_when_the_signal_is_weak():
    problem = make_problem(300, 1000, prior=0.76, gap=1.5, width=60)
    shares = [estimate(problem, seed) for seed in range(8)]
    assert np.ptp(shares) < 0.04
    assert shares[0] == pytest.approx(0.76, abs=0.08)


def test_a_share_that_nothing_shows_is_called_uncertain():
    with pytest.warns(DataWarning, match="hardly show"):
        estimate(make_problem(counts=(100, 100), gap=0.0))
