"""SDUClassifier with each risk, loss and correction."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge

from problems import make_problem
from sdulearn import SDUClassifier
from sdulearn.core.errors import TooLargeError
from sdulearn.evaluation.risks import by_row, paper_risk
from sdulearn.models.paper.objectives import LOSSES


def test_the_closed_form_is_weighted_kernel_ridge_regression(problem):
    model = problem.fit(SDUClassifier(gamma=0.2, alpha=0.01, prior=0.7, n_components=900))
    rows, weights = by_row(paper_risk(problem.supervision, 0.7, 0.5))
    a, b = weights.T
    ridge = KernelRidge(alpha=2 * 0.01, kernel="rbf", gamma=0.2)
    ridge.fit(problem.X[rows], (a - b) / (a + b), sample_weight=a + b)
    assert model.n_components_ == len(problem.X)
    np.testing.assert_allclose(
        model.decision_function(problem.X_test), ridge.predict(problem.X_test), atol=1e-5
    )


def test_nystrom_centres_approach_the_exact_kernel(problem):
    exact, *fewer = (
        problem.fit(SDUClassifier(n_components=m, random_state=0)).decision_function(problem.X_test)
        for m in (900, 10, 200)
    )
    errors = [np.abs(scores - exact).mean() for scores in fewer]
    assert errors[1] < min(errors[0] / 10, 0.005)


@pytest.mark.parametrize("loss", ["squared", "double-hinge", "logistic"])
@pytest.mark.parametrize("risk", ["sdu", "su", "du", "sd", "nsu", "noisy-sd", "sconf"])
@pytest.mark.usefixtures("short_search")
def test_every_risk_learns_with_every_loss(risk, loss):
    problem = make_problem(600, 600)
    model = SDUClassifier(risk=risk, loss=loss, n_components=30, random_state=0)
    assert problem.accuracy(problem.fit(model)) > 0.92


@pytest.mark.parametrize("loss", ["squared", "double-hinge", "logistic"])
@pytest.mark.parametrize("correction", ["relu", "abs"])
@pytest.mark.slow
def test_the_correction_keeps_the_risk_from_going_negative(problem, correction, loss):
    settings = {"loss": loss, "gamma": 0.5, "alpha": 1e-4, "prior": 0.7, "n_components": 200}
    rows, weights = by_row(paper_risk(problem.supervision, 0.7, 0.5))

    def risk(model):
        scores = torch.tensor(problem.fit(model).decision_function(problem.X[rows]))
        return float(
            (weights * LOSSES[loss].value(torch.stack([scores, -scores], dim=1)).numpy()).sum()
        )

    plain = SDUClassifier(**settings, tol=1e-2, random_state=0)
    corrected = SDUClassifier(**settings, correction=correction, random_state=0)
    assert risk(plain) < -0.1
    assert risk(corrected) > -0.05
    assert problem.accuracy(corrected) > problem.accuracy(plain)


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(
    ("noisy", "clean", "rate"),
    [("nsu", "su", 0.42 * 0.3 / (0.58 * 0.7 + 0.42 * 0.3)), ("noisy-sd", "sd", 0.3)],
)
@pytest.mark.slow
def test_allowing_for_noise_beats_ignoring_it(noisy, clean, rate, given):
    problem = make_problem(20_000, 20_000, wrong=0.3, gap=3.0)
    settings = {"prior": 0.7, "n_components": 30, "random_state": 0}
    aware = problem.fit(SDUClassifier(risk=noisy, noise_rate=rate if given else None, **settings))
    assert aware.noise_rate_ == pytest.approx(rate, abs=0.05)
    assert (
        problem.accuracy(aware)
        > problem.accuracy(problem.fit(SDUClassifier(risk=clean, **settings))) + 0.02
    )


@pytest.mark.parametrize("risk", ["nsu", "noisy-sd"])
@pytest.mark.parametrize("prior", [0.7, 0.85])
@pytest.mark.slow
def test_the_share_is_recovered_under_noise(risk, prior):
    problem = make_problem(4000, 4000, wrong=0.15, prior=prior, gap=5.0)
    model = problem.fit(SDUClassifier(risk=risk, n_components=10, random_state=0))
    assert model.prior_ == pytest.approx(prior, abs=0.06)


@pytest.mark.parametrize(("noisy", "clean"), [("nsu", "su"), ("noisy-sd", "sd")])
def test_overlapping_classes_with_right_answers_get_the_clean_risk(noisy, clean):
    problem = make_problem(2000, 2000, gap=1.0)
    settings = {"prior": 0.7, "n_components": 30, "random_state": 0}
    aware = problem.fit(SDUClassifier(risk=noisy, **settings))
    plain = problem.fit(SDUClassifier(risk=clean, **settings))
    assert aware.noise_rate_ == 0
    assert problem.accuracy(aware) == pytest.approx(problem.accuracy(plain), abs=0.01)


@pytest.mark.parametrize("prior", [0.7, 0.3])
def test_where_zero_is_the_robust_minimum_the_larger_class_is_answered(prior):
    problem = make_problem(prior=prior)
    model = SDUClassifier(loss="logistic", epsilon=10.0, prior=prior, n_components=20)
    with pytest.warns(UserWarning, match="learned nothing"):
        problem.fit(model)
    assert set(model.predict(problem.X_test)) == {int(prior > 0.5)}
    assert model.certified_radius(problem.X_test[:5]).min() > 10


def test_confidences_alone_are_enough_and_stay_with_their_pairs():
    problem = make_problem(1000, 0, gap=3.0)
    pairs = np.arange(2000).reshape(-1, 2)
    p = expit(3 * problem.X[:, 0] + np.log(0.7 / 0.3))[pairs]
    confidence = p.prod(axis=1) + (1 - p).prod(axis=1)
    model = SDUClassifier(risk="sconf", n_components=30, random_state=0)
    scores = model.fit(problem.X, similar=pairs, confidence=confidence).decision_function(problem.X)
    assert problem.accuracy(model) > 0.92
    assert model.prior_ == pytest.approx(0.7, abs=0.04)
    with pytest.warns(UserWarning, match="itself"):
        model.fit(problem.X, similar=np.r_[[[5, 5]], pairs], confidence=np.r_[1, confidence])
    np.testing.assert_array_equal(model.decision_function(problem.X), scores)


@pytest.mark.parametrize(
    ("settings", "sets", "message"),
    [
        ({"risk": "su"}, {"unlabeled": []}, "unlabeled.*risk='sdu'"),
        ({"risk": "sd"}, {"dissimilar": None}, "dissimilar"),
        ({"risk": "sconf"}, {"confidence": [0.5]}, "confidence.*300"),
        ({}, {"confidence": [0.5]}, "confidence.*sconf"),
        ({"epsilon": 0.1}, {}, "needs loss='logistic'"),
        ({"noise_rate": 0.1}, {}, "noise_rate.*nsu"),
        ({"risk": "nsu", "noise_rate": 0.45, "prior": 0.7}, {}, "0.42"),
    ],
)
def test_what_a_risk_cannot_use_is_explained(problem, settings, sets, message):
    with pytest.raises(ValueError, match=message):
        problem.fit(SDUClassifier(**settings), **sets)


@pytest.mark.parametrize("loss", ["double-hinge", "logistic"])
def test_stopping_early_is_a_convergence_warning(problem, loss):
    with pytest.warns(ConvergenceWarning):
        problem.fit(SDUClassifier(loss=loss, max_iter=1, n_components=30))


def test_a_kernel_that_cannot_fit_is_refused_with_its_size():
    problem = make_problem(250_000, 500_000, width=1)
    with pytest.raises(TooLargeError, match=r"1,000,000 rows.*29,802\.\d GiB.*Lower n_components"):
        problem.fit(SDUClassifier(n_components=10**6, prior=0.7))
