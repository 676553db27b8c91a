"""The accuracy from pairs, of two classes and of many, against that on labels."""

import numpy as np
import pytest

from problems import make_problem
from sdulearn.evaluation.accuracy import estimate_accuracy
from sdulearn.evaluation.assumptions import check_many_classes
from sdulearn.evaluation.matched_accuracy import PredictedPairs, estimate_matched_accuracy
from sdulearn.evaluation.reasons import Reason


@pytest.mark.parametrize(
    "collected", [{}, {"counts": (200, 200), "prior": 0.8}, {"wrong": 0.2}, {"prior": 0.5}], ids=str
)
@pytest.mark.slow
def test_the_interval_covers_a_fixed_classifiers_accuracy(collected):
    def score(X):
        return 3 * X[:, 0] + X[:, 1]

    large = make_problem(50_000, 0, gap=3.0, prior=collected.get("prior", 0.7))
    truth = np.mean((score(large.X) > 0) == large.y)
    intervals = []
    for seed in range(100):
        problem = make_problem(400, 0, gap=3.0, seed=seed, **collected)
        scores = score(problem.X)
        rng = np.random.default_rng(0)
        intervals.append(estimate_accuracy(problem.supervision, scores, scores > 0, rng).interval)
    low, high = np.array(intervals).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.mean(high - low) < (0.3 if "wrong" in collected else 0.08)


def predicted_pairs(y, classes):
    pairs = np.arange(len(y)).reshape(-1, 2)
    return PredictedPairs(pairs, np.equal(*y[pairs].T), classes[pairs], int(y.max()) + 1)


def scattered(y, rng):
    return np.where(rng.random(len(y)) < 0.1, (y + rng.integers(1, 6, len(y))) % 6, y)


def confused(y, rng):
    return np.where((y == 0) & (rng.random(len(y)) < 0.3), 1, y)


def merged_and_split(y, rng):
    return np.where((y == 2) & (rng.random(len(y)) < 0.5), 1, np.where(y == 1, 0, y))


@pytest.mark.parametrize(
    ("predict", "truth", "tolerance"),
    # Near an even merge, the share of "yes" hardly moves with the larger class's share.
    [(scattered, 0.9, 0.015), (confused, 0.95, 0.015), (merged_and_split, 0.75, 0.05)],
)
def test_it_recovers_the_accuracy_of_each_kind_of_mistake(predict, truth, tolerance):
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=20_000)
    predicted = predicted_pairs(y, predict(y, rng))
    accuracy, (low, high) = estimate_matched_accuracy(predicted, wrong_no=0, rng=rng)
    assert accuracy == pytest.approx(truth, abs=tolerance)
    assert low < truth < high


def test_precision_and_recall_count_the_pairs():
    rows = np.array([[0, 0, 1, 1, 2, 2, 0, 1], [0, 0, 1, 2, 2, 0, 1, 1]])
    predicted = predicted_pairs(*np.tile(rows, 5))
    assert predicted.precision_and_recall() == pytest.approx((1 / 2, 1 / 3))
    assert np.isnan(predicted_pairs(*rows).precision_and_recall()).all()


def test_only_random_pairs_pass():
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=1000)
    X = rng.normal(size=(1000, 3))
    random = predicted_pairs(y, y)
    assert check_many_classes(X, random) is None

    by_answer = y.copy()
    by_answer[1:300:2] = y[:300:2]
    assert check_many_classes(X, predicted_pairs(by_answer, by_answer)).reason is Reason.NOT_RANDOM
    blocked = X.copy()
    blocked[1::2, 0] = X[::2, 0]
    assert check_many_classes(blocked, random).reason is Reason.NOT_RANDOM
    too_few = check_many_classes(X, predicted_pairs(y[:60], y[:60]))
    assert too_few.reason is Reason.TOO_FEW_FOR_MANY_CLASSES


def test_classes_that_ignore_the_answers_lack_signal():
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=1000)
    assert predicted_pairs(y, rng.permutation(y)).lacks_signal()
    assert not predicted_pairs(y, scattered(y, rng)).lacks_signal()
