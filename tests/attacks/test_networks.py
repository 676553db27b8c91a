"""The gradient attacks on a user's network, against the exact answers for a linear one."""

import numpy as np
import pytest
import torch

from own_networks import NetworkClassifier
from problems import make_problem, three_gaussians
from sdulearn import InputError, attacks
from sdulearn.evaluation.evaluate import AttackPlan, evaluate_model
from sdulearn.model_selection.validation import Scoring

EPSILON = 1.0


def distances_to_boundary(model, X, threshold=0.0):
    """Of a linear network."""
    weights = model.network_.weight.detach().double().numpy()
    scores = model.decision_function(X)
    if scores.ndim == 1:
        return np.abs(scores - threshold) / np.linalg.norm(weights)
    own = scores.argmax(axis=1)
    slopes = np.linalg.norm(weights[own, None] - weights, axis=2)
    with np.errstate(invalid="ignore"):
        return np.nanmin((scores.max(axis=1, keepdims=True) - scores) / slopes, axis=1)


@pytest.mark.parametrize("attack", [attacks.fgsm, attacks.pgd, attacks.carlini_wagner])
@pytest.mark.parametrize(("n_classes", "threshold"), [(2, 0.0), (2, 1.5), (3, 0.0)])
def test_just_the_rows_near_the_boundary_are_flipped(problem, attack, n_classes, threshold):
    if n_classes == 3:
        problem = make_problem(draw=three_gaussians)
    model = problem.fit(NetworkClassifier("linear", n_classes, n_steps=20))

    def predict(X):
        return model.decision_function(X) > threshold if threshold else model.predict(X)

    X = problem.X_test[:200]
    with torch.inference_mode():
        moved = attack(model, X, predict(X), epsilon=EPSILON, threshold=threshold)
    distances = distances_to_boundary(model, X, threshold)
    is_clear = np.abs(distances - EPSILON) > 0.01
    is_flipped = predict(moved) != predict(X)
    assert 10 < is_flipped.sum() < 190
    np.testing.assert_array_equal(is_flipped[is_clear], distances[is_clear] < EPSILON)
    assert np.linalg.norm(moved - X, axis=1).max() <= EPSILON


def survivors(problem, kind):
    """A fitted linear network with its test rows, and the share of them that no attack can flip."""
    model = problem.fit(NetworkClassifier(kind, n_steps=20))
    X, y = problem.X_test[:200], problem.y_test[:200]
    y = y if model.score(X, y) > 0.5 else 1 - y
    return model, X, y, np.mean((model.predict(X) == y) & (distances_to_boundary(model, X) > 1))


def test_an_evaluation_runs_both_kinds_of_attack_and_claims_no_certificate(problem):
    model, X, y, exact = survivors(problem, "linear")
    plan = AttackPlan(epsilon=EPSILON, curve=[0.5], other_norms={"linf": 0.3}, black_box_rows=20)
    evaluation = evaluate_model(model, X, y, plan)
    metrics = evaluation.metrics
    assert metrics.pgd == metrics.worst == evaluation.curve[-1].worst == pytest.approx(exact)
    assert metrics.box < metrics.clean
    assert {one.certified for one in (metrics, *evaluation.curve)} == {None}
    assert evaluation.other_norms["linf"].worst < metrics.clean


def test_a_hidden_gradient_does_not_pass_for_robustness(problem):
    model, X, y, exact = survivors(problem, "stairs")
    plan = AttackPlan(epsilon=EPSILON, restarts=0, black_box_rows=200)
    metrics = evaluate_model(model, X, y, plan).metrics
    assert metrics.pgd == metrics.clean > exact + 0.1
    assert metrics.worst == pytest.approx(exact, abs=0.03)


def test_a_search_can_tune_for_accuracy_under_attack(problem):
    model = problem.fit(NetworkClassifier("linear", n_steps=20))
    prior = 0.7 if model.predict(problem.X).mean() > 0.5 else 0.3
    estimate = Scoring(prior=prior, epsilon=EPSILON).estimate(model, problem.X, problem.supervision)
    assert estimate.attacked < estimate.clean - 0.05


def test_the_users_network_is_left_as_it_was(problem):
    model = problem.fit(NetworkClassifier("linear"))
    model.network_.train().zero_grad()
    attacks.pgd(model, problem.X_test[:9], problem.y_test[:9], epsilon=EPSILON)
    assert model.network_.training
    assert model.network_.weight.grad is None


class Detached(torch.nn.Module):
    def forward(self, rows):
        return rows[:, :2].detach()


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (None, "NoneType"),
        (torch.nn.Linear(5, 2), "shape"),
        (Detached(), "gradient"),
        (torch.nn.Identity(), "4 logits"),
        (torch.nn.AdaptiveMaxPool1d(1), "another class"),
    ],
)
def test_a_network_that_is_not_the_models_is_refused(problem, network, cause):
    model = problem.fit(NetworkClassifier("linear"))
    model.to_torch = lambda: network
    with pytest.raises(InputError, match=cause):
        attacks.fgsm(model, problem.X_test, problem.y_test, epsilon=EPSILON)
