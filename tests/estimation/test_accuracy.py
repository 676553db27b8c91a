import numpy as np
import pytest

from problems import make_problem
from sdulearn.estimation.accuracy import estimate_accuracy
from sdulearn.estimation.signal import HeldOut


@pytest.mark.parametrize(
    "collected", [{}, {"counts": (200, 200), "prior": 0.8}, {"wrong": 0.2}, {"prior": 0.5}], ids=str
)
def test_the_interval_covers_a_fixed_classifiers_accuracy(collected):
    def score(X):
        return 3 * X[:, 0] + X[:, 1]

    large = make_problem(50_000, 0, gap=3.0, prior=collected.get("prior", 0.7))
    truth = np.mean((score(large.X) > 0) == large.y)
    intervals = []
    for seed in range(100):
        problem = make_problem(400, 0, gap=3.0, seed=seed, **collected)
        pairs = problem.supervision.pairs
        held = HeldOut(pairs, problem.supervision.answers, score(problem.X)[pairs])
        intervals.append(
            estimate_accuracy(held, held.scores > 0, np.random.default_rng(0)).interval
        )
    low, high = np.array(intervals).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.mean(high - low) < (0.3 if "wrong" in collected else 0.08)
