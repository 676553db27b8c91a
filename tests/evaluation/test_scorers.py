"""Estimates from pairs, and from a sample of attacked rows, against the labelled figures."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from problems import make_problem
from sdulearn import SDUClassifier
from sdulearn.core.pairs import Supervision
from sdulearn.evaluation.evaluate import AttackPlan, evaluate_model
from sdulearn.evaluation.metrics import class_logits
from sdulearn.evaluation.scorers import LabelScorer, TwoClassPairScorer


@pytest.fixture(scope="module")
def model(problem):
    return problem.fit(SDUClassifier(n_components=20, random_state=0))


def figures(model, X, truth, max_rows=None):
    plan = AttackPlan(epsilon=1.2, attacks=["pgd"], steps=5, restarts=0, max_rows=max_rows)
    metrics = evaluate_model(model, X, truth, plan).metrics
    return metrics.model_dump(include={"clean", "balanced", "constant", "worst", "certified"})


def test_labels_give_scikit_learns_accuracies():
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.3
    predicted = truth & (rng.random(200) < 0.6)
    metrics = LabelScorer(truth).clean_metrics(predicted)
    assert metrics.clean == accuracy_score(truth, predicted)
    assert metrics.balanced == pytest.approx(balanced_accuracy_score(truth, predicted))
    assert metrics.constant == accuracy_score(truth, np.zeros(200, bool))
    assert (metrics.one_class, LabelScorer(truth).clean_metrics(truth & False).one_class) == (0, 1)


@pytest.mark.parametrize("counts", [None, (3000, 3000), (6000, 0), (0, 6000)], ids=str)
@pytest.mark.slow
def test_pairs_estimate_what_labels_measure(model, counts):
    held = make_problem(6000, 12_000, counts=counts, gap=2.5, seed=1)
    scorer = TwoClassPairScorer(held.supervision, prior=0.7)
    true = make_problem(15_000, 0, gap=2.5, seed=2)
    measured = figures(model, true.X, true.y)
    assert measured["certified"] + 0.01 < measured["worst"] < measured["clean"] - 0.1
    assert figures(model, held.X, scorer) == pytest.approx(measured, abs=0.025)
    low, high = scorer.interval(held.X, class_logits(model, held.X))
    assert low < measured["clean"] < high < low + 0.15


def test_a_perfect_model_is_estimated_exactly():
    pairs = Supervision(np.array([[0, 1]]), np.array([[2, 3]]), np.arange(0))
    scorer = TwoClassPairScorer(pairs, prior=0.7)
    assert scorer.clean_metrics(np.array([True, True, True, False])).clean == 1


def test_attacking_a_sample_keeps_the_order_and_comes_close(model, problem):
    whole, sampled = (figures(model, problem.X_test, problem.y_test, n) for n in (None, 500))
    assert sampled["certified"] == whole["certified"] < sampled["worst"] != whole["worst"]
    assert sampled["worst"] == pytest.approx(whole["worst"], abs=0.02)
