"""QSGClassifier, KernelSGDClassifier and AdversarialSDUClassifier."""

import numpy as np
import pytest

from problems import make_problem
from sdulearn import AdversarialSDUClassifier, KernelSGDClassifier, QSGClassifier
from sdulearn.attacks import pgd
from sdulearn.evaluation.risks import flatten, paper_risk
from sdulearn.models.paper.objectives import DECREASING


def test_qsg_approaches_kernel_sgd_as_its_features_grow(problem):
    def error(n_components, seed):
        settings = {"n_steps": 20, "epsilon": 0.3, "prior": 0.7, "random_state": seed}
        models = (
            KernelSGDClassifier(**settings),
            QSGClassifier(**settings, n_components=n_components),
        )
        exact, scores = (problem.fit(model).decision_function(problem.X) for model in models)
        return np.linalg.norm(scores - exact) / np.linalg.norm(exact)

    errors = [np.mean([error(count, seed) for seed in range(4)]) for count in (4, 64, 1024)]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]
    assert errors[2] < 0.04


@pytest.mark.filterwarnings("ignore:.*learned nothing")  # At this size, one class is safest.
def test_adversarial_training_is_qsg_without_a_budget_and_more_robust_with_one():
    problem = make_problem(2000, 2000, gap=2.0)
    X, y = problem.X_test[:500], problem.y_test[:500]
    settings = {"n_steps": 40, "learning_rate": 1.0, "prior": 0.7, "random_state": 0}
    plain, robust = (problem.fit(AdversarialSDUClassifier(epsilon=e, **settings)) for e in (0, 1))
    qsg = problem.fit(QSGClassifier(**settings))
    np.testing.assert_array_equal(plain.decision_function(X), qsg.decision_function(X))
    attacked = [model.score(pgd(model, X, y, epsilon=1.0), y) for model in (plain, robust)]
    assert attacked[1] > attacked[0] + 0.04


@pytest.mark.parametrize("loss", DECREASING)
def test_every_loss_learns(problem, loss):
    model = problem.fit(QSGClassifier(loss=loss, random_state=0))
    assert problem.accuracy(model) > 0.9
    assert np.mean(model.loss_curve_[-20:]) < model.loss_curve_[0]


@pytest.mark.parametrize("kind", [QSGClassifier, KernelSGDClassifier, AdversarialSDUClassifier])
def test_the_learning_curve_ends_at_the_risk_of_the_fitted_model(problem, kind):
    model = kind(n_steps=30, average=0.3, alpha=0.0, prior=0.7, random_state=0)
    problem.fit(model)
    rows, weights = flatten(paper_risk(problem.supervision, 0.7, model.du_weight))
    scores = model.decision_function(problem.X[rows])
    risk = weights[:, 0] @ np.logaddexp(0, -scores) + weights[:, 1] @ np.logaddexp(0, scores)
    assert len(model.loss_curve_) == 30
    assert model.loss_curve_[-1] == pytest.approx(risk, abs=1e-5)


def test_the_learning_curve_falls_although_the_batches_are_noisy():
    problem = make_problem(3000, 3000)
    model = QSGClassifier(learning_rate=0.5, average=0.3, prior=0.7, random_state=0)
    curve = problem.fit(model).loss_curve_
    assert np.mean(np.diff(curve) < 0) > 0.95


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


def test_no_share_of_the_margin_is_clean_training_and_half_lies_between(problem):
    def fitted(**settings):
        return problem.fit(QSGClassifier(prior=0.7, n_steps=30, random_state=0, **settings))

    none, half, whole = (fitted(epsilon=1.0, margin_share=share) for share in (0, 0.5, 1))
    assert none.loss_curve_ == fitted(epsilon=0.0).loss_curve_
    assert none.function_norm_ > half.function_norm_ > whole.function_norm_
