"""Accuracy under attack, with and without gradients, of two classes and of many."""

import copy
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestCentroid

from problems import gaussians
from random_expansions import ManyClassModel, many_classes
from sdulearn import QSGClassifier
from sdulearn.attacks import fgsm, pgd
from sdulearn.attacks.black_box import black_box_accuracy
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.evaluation.evaluate import (
    AttackPlan,
    BrokenCertificateError,
    RobustnessEvaluator,
    evaluate_model,
)
from sdulearn.evaluation.metrics import class_indices, matching_names
from sdulearn.evaluation.scorers import LabelScorer


@pytest.fixture(scope="module")
def rows(problem):
    return problem.X_test[:300], problem.y_test[:300]


@pytest.fixture(scope="module")
def curved(problem):
    return problem.fit(QSGClassifier(gamma=0.3, n_steps=30, learning_rate=4, random_state=0))


def test_worst_counts_the_rows_that_survive_every_attack(curved, rows):
    X, y = rows

    def on_half(parity):
        def attack(model, rows, labels, **budget):
            moved = pgd(model, rows, labels, **budget)
            return np.where((np.arange(len(rows)) % 2 == parity)[:, None], moved, rows)

        return attack

    evaluator = RobustnessEvaluator(curved, X, LabelScorer(y == 1), "l2")
    halves = [evaluator.attack(on_half(parity), 1.0)[0] for parity in (0, 1)]
    whole = curved.score(pgd(curved, X, y, epsilon=1.0), y)
    assert evaluator.at(1.0).worst == pytest.approx(whole, abs=0.01)
    assert whole < min(halves)


def test_the_figures_are_those_of_the_attacks_and_the_certificate_themselves(curved, rows):
    X, y = rows
    plan = AttackPlan(epsilon=1.0, steps=5, curve=[0.5], other_norms={"linf": 0.2})
    evaluation = evaluate_model(curved, X, y, plan)
    is_right = curved.predict(X) == y
    for point in evaluation.curve:
        assert point.certified == np.mean(is_right & (curved.certified_radius(X) >= point.epsilon))
    metrics = evaluation.metrics
    assert metrics.fgsm == curved.score(fgsm(curved, X, y, epsilon=1.0), y)
    assert metrics.fgsm_hit == pytest.approx(1 - metrics.fgsm / metrics.clean)
    assert 0 < metrics.certified < metrics.worst <= min(metrics.fgsm, metrics.pgd, metrics.cw)
    linf = evaluation.other_norms["linf"]
    assert linf.fgsm == curved.score(fgsm(curved, X, y, epsilon=0.2, norm="linf"), y)
    assert linf.cw is None


def test_a_broken_certificate_fails_loudly(curved, rows, monkeypatch):
    honest = QSGClassifier.certified_radius
    monkeypatch.setattr(QSGClassifier, "certified_radius", lambda *a, **k: 10 * honest(*a, **k))
    with pytest.raises(BrokenCertificateError, match="radius"):
        evaluate_model(curved, *rows, AttackPlan(epsilon=1.0, steps=5))


def test_an_attack_that_finds_nothing_breaks_no_row(curved, rows):
    metrics = dict(evaluate_model(curved, *rows, AttackPlan(epsilon=1e-9, steps=3)).metrics)
    for name in ("fgsm", "pgd", "cw"):
        assert (metrics[name], metrics[f"{name}_hit"]) == (curved.score(*rows), 0)


def test_the_black_box_attack_comes_close_to_the_exact_linear_answer():
    rows, y = gaussians(400, np.random.default_rng(1), width=20)
    model, budgets = LogisticRegression().fit(rows, y), [0, 0.5, 1, 2]
    distance = (2 * y - 1) * model.decision_function(rows) / np.linalg.norm(model.coef_)
    exact = np.array([np.mean(distance > epsilon) for epsilon in budgets])
    found = black_box_accuracy(model, rows, y, budgets, norm="l2", n_rows=400, n_queries=800)
    assert (found >= exact - 1e-12).all()
    np.testing.assert_allclose(found, exact, atol=0.06)


def test_a_threshold_reaches_every_figure(curved, rows):
    shifted = copy.copy(curved)
    shifted._expansion = replace(curved._expansion, bias=-0.8)
    plan = AttackPlan(epsilon=0.5, steps=5, curve=[1.0], other_norms={"linf": 0.2}, paper_step=0.1)
    evaluation = evaluate_model(curved, *rows, plan, threshold=0.8)
    assert evaluation == evaluate_model(shifted, *rows, plan)
    assert evaluation.metrics.clean != curved.score(*rows)


def test_a_threshold_reaches_the_black_box_attack(rows):
    model = LogisticRegression().fit(*rows)
    shifted = copy.deepcopy(model)
    shifted.intercept_ -= 3.0
    plan = AttackPlan(epsilon=1.0, black_box_queries=80)
    assert evaluate_model(model, *rows, plan, threshold=3.0) == evaluate_model(shifted, *rows, plan)


def test_no_attack_of_a_plan_moves_its_fixed_features(curved, rows):
    plan = AttackPlan(epsilon=2.0, fixed=range(4), steps=2, paper_step=1.0, other_norms={"l1": 2.0})
    evaluation = evaluate_model(curved, *rows, plan)
    assert evaluation.metrics.worst == evaluation.other_norms["l1"].worst == curved.score(*rows)


@pytest.fixture(scope="module")
def task():
    """A model, rows, and labels that it gets wrong at times. One is no class of the model's."""
    rng = np.random.default_rng(0)
    model = ManyClassModel(many_classes(rng, 4, 0.2, 30, 5))
    X = model.expansion.origin.numpy() + rng.normal(size=(200, 4))
    y = model.predict(X)
    y[:30] = rng.choice(list("abcdez"), 30)
    return model, X, y


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize(
    "plan", [AttackPlan(epsilon=0.2), ChangeLimits(features=[0, 1], half_widths=0.2)]
)
def test_the_figures_are_those_of_scikit_learn_and_in_order(task, plan):
    model, X, y = task
    metrics = evaluate_model(model, X, y, plan).metrics
    assert metrics.clean == np.mean(model.predict(X) == y)
    assert metrics.balanced == pytest.approx(balanced_accuracy_score(y, model.predict(X)))
    assert metrics.constant == np.unique(y, return_counts=True)[1].max() / len(y)
    assert not metrics.one_class
    assert 0.3 < metrics.certified <= metrics.worst < metrics.clean


def test_the_black_box_attack_finds_nearly_every_row_near_a_boundary():
    rng = np.random.default_rng(1)
    centres = 2 * rng.normal(size=(5, 2))
    model = NearestCentroid().fit(np.vstack([centres - 0.1, centres + 0.1]), list("abcde" * 2))
    X = 2 * rng.normal(size=(100, 2))
    squares = ((X[:, None] - centres) ** 2).sum(axis=2)
    gaps = np.linalg.norm(centres[squares.argmin(axis=1), None] - centres, axis=2)
    leads = (squares - squares.min(axis=1, keepdims=True)) / 2
    exact = np.mean((leads >= 0.5 * gaps).all(axis=1))

    plan = AttackPlan(epsilon=0.5, black_box_rows=100, black_box_queries=200)
    assert exact <= evaluate_model(model, X, model.predict(X), plan).metrics.box < exact + 0.05


@pytest.mark.parametrize("n_true", [3, 4, 5])
def test_the_matching_is_the_best_of_all(n_true):
    rng = np.random.default_rng(n_true)
    true = rng.integers(n_true, size=60)
    predicted = np.where(rng.random(60) < 0.4, (true + 1) % 4, rng.integers(4, size=60))
    names = matching_names(predicted, true, 4)
    best = max(np.sum(np.array(order)[predicted] == true) for order in permutations(range(5), 4))
    assert len(set(names)) == 4
    assert np.sum(names[predicted] == true) == best


def test_labels_are_found_among_classes_in_any_order_and_of_any_type():
    assert class_indices([0, 7, 2, 7, 9], np.array([2.0, 0.0, 1.0])).tolist() == [1, 3, 0, 3, 4]
    assert class_indices([1, 0], np.array([False, True])).tolist() == [1, 0]
