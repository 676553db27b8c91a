"""Both descents against one that is written out in NumPy."""

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from problems import make_problem
from sdulearn import QSGClassifier
from sdulearn.backend.training_data import TrainingData
from sdulearn.estimation.risks import flatten, paper_risk
from sdulearn.objectives.losses import LOSSES
from sdulearn.objectives.robust_risk import RobustRisk
from sdulearn.solvers.stochastic import running_scores
from sdulearn.solvers.stochastic.descent import DescentProblem, Steps, shrink_and_norm
from sdulearn.solvers.stochastic.doubly_stochastic import DoublyStochasticSolver
from sdulearn.solvers.stochastic.kernel_sgd import KernelSGDSolver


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
    exact = KernelSGDSolver(steps).solve(descent_problem)
    random_features = DoublyStochasticSolver(steps, block_size=4000, rng=np.random.default_rng(0))
    approximate = random_features.solve(descent_problem)
    for descent, tolerance in ((exact, 1e-5), (approximate, 0.04)):
        scores = descent.expansion.value(torch.from_numpy(problem.X[rows])).numpy()
        np.testing.assert_allclose(scores, np.mean(iterates[-averaged:], axis=0), atol=tolerance)
        norm = np.sqrt(coefficients @ kernel @ coefficients)
        assert descent.norm == pytest.approx(norm, rel=tolerance / 2)
        np.testing.assert_allclose(descent.history, curve, atol=tolerance / 4)


def test_running_scores_give_the_model_that_summing_every_wave_gives(monkeypatch):
    problem = make_problem(300, 300, width=5)
    model = QSGClassifier(prior=0.7, epsilon=0.1, n_steps=40, n_components=16, random_state=0)
    running = model.fit(problem.X, **problem.supervision.sets).decision_function(problem.X)

    monkeypatch.setattr(running_scores, "_MAX_ROWS", 0)
    summed = model.fit(problem.X, **problem.supervision.sets).decision_function(problem.X)
    assert not np.array_equal(running, summed)
    np.testing.assert_allclose(running, summed, atol=1e-4)


def test_a_step_that_overshoots_stops_at_zero_and_does_not_reverse_the_model():
    zero = torch.tensor(0.0)
    shrink, norm = shrink_and_norm(torch.tensor(1.0), 3.0, torch.tensor(1.0), zero, zero)
    assert (shrink, norm) == (0, 0)
