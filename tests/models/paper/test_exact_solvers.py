"""The iterative solvers against SciPy's on the primal problem."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from problems import make_problem
from sdulearn.core.lbfgs import Stopping
from sdulearn.evaluation.risks import by_row, sdu_risk
from sdulearn.models.paper.exact_solvers import (
    LinearProblem,
    solve_double_hinge,
    solve_robust,
    solve_smooth,
)
from sdulearn.models.paper.objectives import LOSSES


@pytest.fixture(scope="module")
def small():
    """Features and (a, b) of an SU risk, whose paired rows have a + b = 0."""
    problem = make_problem(15, 20, gap=2.0)
    rows, weights = by_row(sdu_risk(problem.supervision, 0.7, su=1))
    return np.c_[problem.X[rows], np.ones(len(rows))], weights


def test_the_double_hinge_closes_its_gap_and_matches_the_primal_program(small):
    features, weights = small
    a, b = weights.T
    n, d = features.shape
    alpha = 0.1
    problem = LinearProblem(torch.tensor(features), torch.tensor(weights), alpha)
    fit = solve_double_hinge(problem, Stopping(1000, 1e-7))
    assert fit.converged

    # ℓ(z) − ℓ(−z) = −z, so the risk is Σ(a + b)·ℓ(z) + b·z, with ℓ the largest of three lines.
    def objective(x):
        return (a + b) @ x[d:] + b @ features @ x[:d] + alpha / 2 * x[:d] @ x[:d]

    def above_lines(x):
        scores = features @ x[:d]
        return np.concatenate([x[d:], x[d:] + scores, x[d:] - (1 - scores) / 2])

    constraint = {"type": "ineq", "fun": above_lines}
    peer = minimize(
        objective,
        np.ones(d + n),
        method="SLSQP",
        constraints=constraint,
        tol=1e-12,
        options={"maxiter": 500},
    )
    assert fit.history[-1] == pytest.approx(peer.fun, abs=1e-6)
    np.testing.assert_allclose(fit.weights, peer.x[:d], atol=2e-3)


def test_the_logistic_fit_matches_scipys(small):
    features, weights = small

    def objective(w):
        scores = features @ w
        return (weights * np.logaddexp(0, np.c_[-scores, scores])).sum() + 0.05 * w @ w

    problem = LinearProblem(torch.tensor(features), torch.tensor(weights), alpha=0.1)
    fit = solve_smooth(problem, Stopping(200, 1e-12), LOSSES["logistic"])
    np.testing.assert_allclose(fit.weights, minimize(objective, np.zeros(5)).x, atol=1e-3)


def robust_fit(features, weights, radius):
    problem = LinearProblem(torch.tensor(features), torch.tensor(weights), alpha=0.1)
    return solve_robust(problem, Stopping(500, 1e-12), LOSSES["logistic"], radius)


def test_the_robust_fit_matches_a_search_without_gradients(small):
    features, weights = small

    def objective(w):
        margins = np.c_[features @ w, -features @ w] - 0.3 * np.linalg.norm(w)
        return (weights * np.logaddexp(0, -margins)).sum() + 0.05 * w @ w

    fit = robust_fit(features, weights, radius=0.3)
    peer = minimize(objective, np.ones(features.shape[1]), method="Powell", tol=1e-10)
    assert fit.converged
    assert fit.history[-1] == pytest.approx(peer.fun, abs=1e-7)
    np.testing.assert_allclose(fit.weights, peer.x, atol=1e-3)


def test_the_robust_minimum_is_zero_once_the_radius_exceeds_the_classes_mean_difference(small):
    # Along a unit vector u, the slope at 0 is (radius − u·m)/2 for m = Σᵢ (aᵢ − bᵢ)φᵢ.
    features, weights = small
    critical_radius = np.linalg.norm((weights[:, 0] - weights[:, 1]) @ features)
    assert robust_fit(features, weights, 0.95 * critical_radius).weights.any()
    at_zero = robust_fit(features, weights, 2 * critical_radius)
    assert not at_zero.weights.any()
    assert at_zero.history[-1] == pytest.approx(np.log(2))
