import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from problems import make_problem
from sdulearn import QSGClassifier
from sdulearn.attacks import pgd
from sdulearn.kernels.table import Table
from sdulearn.objectives.losses import LOSSES
from sdulearn.objectives.risks import flatten, paper_risk
from sdulearn.objectives.robust_risk import RobustRisk
from sdulearn.solvers.doubly_stochastic import doubly_stochastic


@pytest.mark.parametrize("as_printed", [False, True])
def test_many_features_approach_gradient_descent_with_the_exact_kernel(as_printed):
    problem, gamma, steps = make_problem(40, 40, width=2), 0.3, [1.5] * 12
    risk = paper_risk(problem.supervision, 0.7, 0.5)
    rows, weights = flatten(risk)
    kernel, (a, b) = rbf_kernel(problem.X[rows], gamma=gamma), weights.T
    alpha, radius, side = 0.05, 0.2, -1 if as_printed else 1

    # The same descent written out in NumPy, with the exact norm.
    coefficients = np.zeros(len(rows))
    for size in steps:
        scores = kernel @ coefficients
        norm = np.sqrt(coefficients @ scores)
        p = -a / (1 + np.exp(scores - radius * norm))
        q = -b / (1 + np.exp(-scores - side * radius * norm))
        pull = alpha - radius * (p + side * q).sum() / norm if norm else 0
        coefficients = coefficients * (1 - size * pull) - size * (p - q)

    descent = doubly_stochastic(
        Table(problem.X, rows, torch.device("cpu")),
        [risk] * len(steps),
        RobustRisk(LOSSES["logistic"], alpha, radius, as_printed),
        gamma=gamma,
        step_sizes=steps,
        block_size=4000,
        rng=np.random.default_rng(0),
    )
    scores = descent.expansion.value(torch.from_numpy(problem.X[rows])).numpy()
    np.testing.assert_allclose(scores, kernel @ coefficients, atol=0.04)
    assert descent.norm == pytest.approx(np.sqrt(coefficients @ kernel @ coefficients), rel=0.02)


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_learns(problem, loss):
    model = problem.fit(QSGClassifier(loss=loss, random_state=0))
    assert problem.accuracy(model) > 0.9
    assert np.mean(model.loss_curve_[-20:]) < model.loss_curve_[0]


def test_training_against_epsilon_raises_accuracy_under_attack():
    problem = make_problem(2000, 2000, gap=2.0)

    def attacked(epsilon):
        model = problem.fit(
            QSGClassifier(epsilon=epsilon, learning_rate=0.5, prior=0.7, random_state=0)
        )
        moved = pgd(model, problem.X_test[:500], problem.y_test[:500], epsilon=1.0, n_restarts=0)
        return model.score(moved, problem.y_test[:500])

    assert attacked(0.5) > attacked(0.0) + 0.02


def test_the_theorems_schedule_divides_the_step(problem):
    models = [
        QSGClassifier(n_steps=16, random_state=0, **settings)
        for settings in ({"learning_rate": 8.0, "schedule": "theorem"}, {"learning_rate": 1.0})
    ]
    np.testing.assert_array_equal(*(problem.fit(m).decision_function(problem.X) for m in models))


def test_an_linf_budget_trains_for_the_l2_ball_around_it(problem):
    models = [
        QSGClassifier(n_steps=10, random_state=0, **threat)
        for threat in ({"epsilon": 0.25, "norm": "linf"}, {"epsilon": 0.5})  # √4 features.
    ]
    np.testing.assert_array_equal(*(problem.fit(m).decision_function(problem.X) for m in models))


def test_balanced_classes_get_a_warning_and_a_finite_model():
    problem = make_problem(counts=(2000, 2000), prior=0.5)
    with pytest.warns(UserWarning, match="PairClassifier"):
        model = problem.fit(QSGClassifier(random_state=0))
    assert np.isfinite(model.decision_function(problem.X)).all()


def test_divergence_is_an_error(problem):
    with pytest.raises(ValueError, match=r"diverged at learning_rate=1e\+30"):
        problem.fit(QSGClassifier(learning_rate=1e30, random_state=0))
