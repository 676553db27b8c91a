"""Robust training of many classes: its risk, and what it buys."""

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss
from torch.nn.functional import cross_entropy, one_hot, softplus

import sdulearn
from sdulearn import PairClassifier
from sdulearn.attacks import pgd
from sdulearn.core.devices import CPU
from sdulearn.core.nystrom import KernelOperator
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.metrics import matching_names
from sdulearn.models.pair.certified_risk import CertifiedRisk, span_coordinates

pytestmark = pytest.mark.filterwarnings("ignore:The accuracy is not estimated")


def risk_and_arguments(radius, *, in_span=False):
    rng = np.random.default_rng(0)
    rows = np.arange(50)
    data = TrainingData(rng.normal(size=(50, 8)), rows, CPU)
    operator = KernelOperator(data, rows, data[rows[:5]], gamma=0.1)
    basis = torch.linalg.qr(operator.centres.T).Q if in_span else None
    points, centres = span_coordinates(operator, basis)
    risk = CertifiedRisk(
        operator=operator,
        rows=points,
        centres=centres,
        is_own=one_hot(torch.arange(50) % 4).bool(),
        loss=lambda margins: softplus(-margins),
        radius=radius,
        order=1,
    )

    def of(weights, biases):
        return risk(weights, biases, weights @ operator.gram() @ weights.T)

    weights = torch.tensor(rng.normal(size=(4, 5)), requires_grad=True)
    biases = torch.tensor(rng.normal(size=4), requires_grad=True)
    return of, operator, (weights, biases)


def test_at_the_radius_0_the_risk_is_the_cross_entropy():
    risk, operator, (weights, biases) = risk_and_arguments(radius=0.0)
    scores = operator.dense(np.arange(50)).double() @ weights.T + biases
    expected = cross_entropy(scores, torch.arange(50) % 4)
    assert risk(weights, biases).item() == pytest.approx(expected.item(), abs=2e-3)


def test_the_risk_has_the_gradient_of_finite_differences_in_any_coordinates():
    risk, _, arguments = risk_and_arguments(radius=0.7)
    assert torch.autograd.gradcheck(risk, arguments, eps=1e-2, atol=1e-3)
    in_span, _, _ = risk_and_arguments(radius=0.7, in_span=True)
    assert in_span(*arguments).item() == pytest.approx(risk(*arguments).item(), rel=1e-5)


def brittle_blobs(n_rows, n_features, seed):
    """Four classes, which the last features tell apart without fail, but only by a little."""
    X, y = make_blobs(n_rows, centers=4 * np.eye(4), random_state=seed)
    rng = np.random.default_rng(seed)
    quiet = 0.02 * rng.normal(size=(n_rows, n_features - 4))
    quiet[:, :4] += 0.3 * np.eye(4)[y]
    return np.hstack([X, quiet]), y


@pytest.mark.parametrize("n_features", [8, 120])
@pytest.mark.slow
def test_training_raises_the_certified_accuracy_and_attacks_respect_it(n_features, tmp_path):
    X, y = brittle_blobs(500, n_features, seed=0)
    pairs = np.arange(400).reshape(-1, 2)
    is_same = np.equal(*y[pairs].T)
    X_test, y_test = brittle_blobs(200, n_features, seed=1)

    def certified_accuracy(epsilon):
        gamma = None if epsilon else 0.3
        model = PairClassifier(n_classes=4, epsilon=epsilon, gamma=gamma, n_components=70)
        model.set_params(random_state=0).fit(X, similar=pairs[is_same], dissimilar=pairs[~is_same])
        sdulearn.save(model, tmp_path / "model.sdu")
        model = sdulearn.load(tmp_path / "model.sdu")
        true = np.argsort(matching_names(model.predict(X), y, 4))[y_test]
        is_certified = (model.predict(X_test) == true) & (model.certified_radius(X_test) >= 1)
        assert (model.predict(pgd(model, X_test, true, epsilon=1)) == true)[is_certified].all()
        assert log_loss(true, model.predict_proba(X_test)) < 0.2
        return is_certified.mean()

    assert certified_accuracy(epsilon=0) < 0.7 < 0.85 < certified_accuracy(epsilon=1)
