"""The descents against one written out in NumPy, with their batches and their adversary."""

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from problems import make_problem
from sdulearn import QSGClassifier
from sdulearn.core.linalg import NORMS
from sdulearn.core.pairs import Supervision
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.risks import (
    flatten,
    paper_risk,
)
from sdulearn.models.paper.descent import (
    DescentProblem,
    Gradient,
    Steps,
    draw_batches,
    shrink_and_norm,
)
from sdulearn.models.paper.doubly_stochastic import Adversary, descend_with_random_features
from sdulearn.models.paper.kernel_sgd import descend_with_exact_kernel
from sdulearn.models.paper.objectives import LOSSES, RobustRisk


@pytest.mark.parametrize("averaged", [1, 5])
@pytest.mark.parametrize("as_printed", [False, True])
def test_both_solvers_match_gradient_descent_written_out(as_printed, averaged):
    problem, gamma, steps = make_problem(40, 40, width=2), 0.3, Steps(12, 1.5, averaged)
    risk = paper_risk(problem.supervision, 0.7, 0.5)
    rows, weights = flatten(risk)
    kernel, (a, b) = rbf_kernel(problem.X[rows], gamma=gamma), weights.T
    alpha, radius, side = 0.05, 0.2, -1 if as_printed else 1

    # The same descent written out in NumPy, with the exact norm.
    coefficients, iterates, norms = np.zeros(len(rows)), [], []
    for size in [steps.size] * steps.count:
        scores = kernel @ coefficients
        norm = np.sqrt(coefficients @ scores)
        p = -a / (1 + np.exp(scores - radius * norm))
        q = -b / (1 + np.exp(-scores - side * radius * norm))
        pull = alpha - radius * (p + side * q).sum() / norm if norm else 0
        coefficients = coefficients * (1 - size * pull) - size * (p - q)
        iterates.append(kernel @ coefficients)
        norms.append(np.sqrt(coefficients @ kernel @ coefficients))

    curve = []
    for end in range(1, steps.count + 1):
        tail = slice(end - max(1, round(averaged * end / steps.count)), end)
        scores, norm = np.mean(iterates[tail], axis=0), np.mean(norms[tail])
        if_positive = np.logaddexp(0, -scores + radius * norm)
        if_negative = np.logaddexp(0, scores + side * radius * norm)
        curve.append(a @ if_positive + b @ if_negative + alpha / 2 * norm**2)

    descent_problem = DescentProblem(
        data=TrainingData(problem.X, rows, torch.device("cpu")),
        rows=rows,
        batches=[risk] * steps.count,
        sample=risk,
        objective=RobustRisk(LOSSES["logistic"], alpha, radius, as_printed),
        gamma=gamma,
    )
    exact = descend_with_exact_kernel(descent_problem, steps)
    rng = np.random.default_rng(0)
    approximate = descend_with_random_features(descent_problem, steps, block_size=4000, rng=rng)
    reusing = descend_with_random_features(descent_problem, steps, 4000, rng, reuse=True)
    for descent, tolerance in ((exact, 1e-5), (approximate, 0.04), (reusing, 0.04)):
        scores = descent.expansion.value(torch.from_numpy(problem.X[rows])).numpy()
        np.testing.assert_allclose(scores, np.mean(iterates[-averaged:], axis=0), atol=tolerance)
        norm = np.sqrt(coefficients @ kernel @ coefficients)
        assert descent.norm == pytest.approx(norm, rel=tolerance / 2)
        np.testing.assert_allclose(descent.history, curve, atol=tolerance / 4)


@pytest.mark.parametrize("variance", [0.01, 0.9])
def test_a_preconditioned_step_is_the_gradient_times_a_matrix(variance):
    rng = np.random.default_rng(0)
    f, d, unit = rng.standard_normal((3, 5))
    unit /= np.linalg.norm(unit)
    mean, pull, norm = np.sqrt(1 - variance) * unit, 0.002, np.linalg.norm(f)
    # Halfway through the steps: half of the rate over the variance, and half of Newton's step.
    size = 1 / (variance / 10 + pull)
    size_on_mean = min(size, 2 / (1 - variance))
    matrix = size * np.eye(5) + (size_on_mean - size) * np.outer(unit, unit)
    expected = f - matrix @ (d + pull * f)

    basis = np.stack([d, mean])
    gradient = Gradient(pull * norm, basis @ f, basis @ basis.T)
    step = Steps(10, 20.0, decays=True, preconditioned=True).take(5, norm, gradient)
    np.testing.assert_allclose(step.shrink * f + step.factors @ basis, expected)
    assert step.norm == pytest.approx(np.linalg.norm(expected))


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("keeps_waves", [False, True])
def test_saving_memory_changes_neither_the_model_nor_its_curve(
    problem, monkeypatch, reuse, keeps_waves
):
    model = QSGClassifier(
        prior=0.7, epsilon=0.1, n_steps=8, n_passes=8, reuse_features=reuse, random_state=0
    )
    scores, curve = problem.fit(model).decision_function(problem.X), model.loss_curve_

    monkeypatch.setattr("sdulearn.core.arrays._CPU_BLOCK", 1)
    if not keeps_waves:
        monkeypatch.setattr("sdulearn.models.paper.doubly_stochastic._MAX_KEPT_NUMBERS", 0)
    monkeypatch.setattr("sdulearn.models.paper.doubly_stochastic._MAX_PENDING_STEPS", 3)
    np.testing.assert_allclose(problem.fit(model).decision_function(problem.X), scores, atol=1e-3)
    np.testing.assert_allclose(model.loss_curve_, curve, atol=1e-4)


def test_a_step_that_overshoots_stops_at_zero_and_does_not_reverse_the_model():
    assert shrink_and_norm(1.0, 3.0, 1.0, overlap=0.0, squared_length=0.0) == (0, 0)


def logistic(z):
    return np.logaddexp(0, -z)


def risk_value(risk, scores):
    rows, weights = flatten(risk)
    return weights[:, 0] @ logistic(scores[rows]) + weights[:, 1] @ logistic(-scores[rows])


def test_batches_average_to_the_risk_over_one_pass():
    supervision = make_problem().supervision
    even = Supervision(supervision.similar[:100], supervision.dissimilar[:50], np.arange(300))
    risk, scores = paper_risk(even, 0.7, 0.5), np.random.default_rng(0).standard_normal(900)
    batches = draw_batches(risk, 2, 1.0, np.random.default_rng(0))
    mean = np.mean([risk_value(batch, scores) for batch in batches])
    assert mean == pytest.approx(risk_value(risk, scores))


@pytest.mark.parametrize(("n_passes", "n_rows"), [(5.0, 450), (1.0, 256), (100.0, 900)])
def test_passes_set_the_size_of_a_batch_within_limits(problem, n_passes, n_rows):
    risk = paper_risk(problem.supervision, 0.7, 0.5)
    batches = list(draw_batches(risk, 10, n_passes, np.random.default_rng(0)))
    sizes = [len(flatten(batch)[0]) for batch in batches]
    assert sizes == pytest.approx([n_rows] * 10, abs=len(risk))  # Each term rounds up.


@pytest.mark.parametrize(("norm", "dual"), [("l2", 2), ("linf", 1), ("l1", np.inf)])
@pytest.mark.parametrize("moved", [("similar",), ("similar", "dissimilar", "unlabeled")])
def test_the_inner_attack_reaches_the_worst_case_of_a_linear_score(problem, moved, norm, dual):
    risk = paper_risk(problem.supervision, 0.7, 0.5)
    rows, weights = flatten(risk)
    points = torch.tensor(problem.X[rows]).float()
    slope = torch.tensor([1.0, -2, 0.5, 0])

    adversary = Adversary(moved, epsilon=0.4, norm=NORMS[norm], n_steps=10)
    attacked, split = adversary.perturb(
        risk, points, torch.tensor(weights).float(), slope.expand_as
    )
    objective = RobustRisk(LOSSES["logistic"], alpha=0.0, radius=0.0)
    found, _, _ = objective.evaluate(attacked @ slope, split, torch.zeros(()))

    movable = np.concatenate([[name in moved] * len(term.rows) for name, term in risk.items()])
    drop = 0.4 * np.linalg.norm(slope, dual) * movable
    scores = (points @ slope).numpy()
    a, b = weights.T
    worst = a @ np.logaddexp(0, drop - scores) + b @ np.logaddexp(0, drop + scores)
    assert found == pytest.approx(worst, rel=1e-4)
