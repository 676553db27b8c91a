"""QSGClassifier, KernelSGDClassifier and AdversarialSDUClassifier."""

import pickle

import numpy as np
import pytest

from problems import make_problem
from sdulearn import AdversarialSDUClassifier, KernelSGDClassifier, QSGClassifier, SDUClassifier
from sdulearn.attacks import pgd
from sdulearn.evaluation.risks import flatten, paper_risk
from sdulearn.models.method_table import PLAIN_STEPS
from sdulearn.models.paper.objectives import DECREASING


def distance(problem, model, reference):
    """Between the scores of a model that is yet to be fitted and those of a fitted one."""
    scores, wanted = (m.decision_function(problem.X) for m in (problem.fit(model), reference))
    return np.linalg.norm(scores - wanted) / np.linalg.norm(wanted)


@pytest.mark.slow
def test_qsg_approaches_kernel_sgd_as_its_features_grow_and_sooner_if_it_reuses_them():
    problem = make_problem(width=20)
    settings = {"n_steps": 20, "learning_rate": 4.0, "epsilon": 0.3, "prior": 0.7}
    exact = [problem.fit(KernelSGDClassifier(**settings, random_state=seed)) for seed in range(3)]

    def error(**features):
        models = [QSGClassifier(**settings, **features, random_state=seed) for seed in range(3)]
        return np.mean([distance(problem, *pair) for pair in zip(models, exact, strict=True)])

    few, some, many = (error(n_components=count) for count in (2, 32, 256))
    assert few > 2 * some > 4 * many
    assert many < 0.06
    assert some < error(n_components=32, reuse_features=False)


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
@pytest.mark.parametrize("kind", [QSGClassifier, KernelSGDClassifier])
@pytest.mark.slow
def test_under_a_wide_kernel_only_preconditioned_steps_reach_the_minimum(problem, kind):
    shared = {"gamma": 0.001, "alpha": 1e-4, "epsilon": 0.3, "prior": 0.7, "random_state": 0}
    minimum = problem.fit(SDUClassifier(**shared, loss="logistic", n_components=50, tol=1e-9))
    model = kind(**shared, n_steps=50)
    assert distance(problem, model, minimum) < 0.1
    for size in (2.0, 8.0, 30.0):
        model.set_params(precondition=False, learning_rate=size)
        assert distance(problem, model, minimum) > 0.4


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
def test_where_the_minimum_is_zero_the_steps_end_near_it_and_not_in_noise(problem):
    shared = {"gamma": 0.1, "epsilon": 3.0, "prior": 0.7, "random_state": 0}
    minimum = problem.fit(SDUClassifier(**shared, loss="logistic", n_components=50))
    assert minimum.function_norm_ == 0
    model = problem.fit(QSGClassifier(**shared, n_components=4))
    assert 0 < model.function_norm_ < 0.02
    assert problem.accuracy(model) >= problem.accuracy(minimum)


@pytest.mark.parametrize("kind", [QSGClassifier, KernelSGDClassifier, AdversarialSDUClassifier])
def test_a_model_that_was_pickled_without_the_settings_of_the_steps_has_plain_ones(kind):
    model = kind(schedule="constant")
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()
    expected = {name: PLAIN_STEPS.get(name, value) for name, value in model.get_params().items()}
    for name in ("precondition", "reuse_features"):
        vars(model).pop(name, None)
    assert pickle.loads(pickle.dumps(model)).get_params() == expected


@pytest.mark.filterwarnings("ignore:.*learned nothing")  # At this size, one class is safest.
@pytest.mark.slow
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


@pytest.mark.slow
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
        QSGClassifier(n_steps=16, random_state=0, schedule=schedule, learning_rate=size)
        for schedule, size in (("theorem", 8.0), ("constant", 1.0))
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
        problem.fit(QSGClassifier(learning_rate=1e30, random_state=0, **PLAIN_STEPS))


def test_no_share_of_the_margin_is_clean_training_and_half_lies_between(problem):
    def fitted(**settings):
        return problem.fit(QSGClassifier(prior=0.7, n_steps=30, random_state=0, **settings))

    none, half, whole = (fitted(epsilon=1.0, margin_share=share) for share in (0, 0.5, 1))
    assert none.loss_curve_ == fitted(epsilon=0.0).loss_curve_
    assert none.function_norm_ > half.function_norm_ > whole.function_norm_
