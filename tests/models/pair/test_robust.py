"""Robust training: its risk, and what it buys."""

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss
from torch.nn.functional import one_hot

import sdulearn
from kernel_fits import operator_on
from sdulearn import PairClassifier
from sdulearn.attacks import pgd
from sdulearn.evaluation.metrics import matching_names
from sdulearn.models.pair.certified_risk import CertifiedRisk, certified_margins, span_coordinates
from sdulearn.models.pair.global_basis import GlobalBasis
from sdulearn.models.pair.scores import class_probabilities, count_scores

pytestmark = pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")

NO_PARAMS = torch.empty(1, 0)


def test_the_training_margin_is_positive_where_the_certificate_holds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    basis = GlobalBasis(operator_on(X, 10, 0.3), [1.0], 0.1, rng)
    weights = np.append(rng.normal(size=10), 0.1)  # The last is the mean score.
    expansion = basis.models(torch.tensor(weights)[None, None], 1.0).function()
    scores, gradients = expansion.value_and_gradient(torch.tensor(X), torch.float64)
    margins = certified_margins(
        values=scores.sign() * (scores - expansion.bias),
        squared_slopes=gradients.square().sum(dim=1),
        squared_norm=expansion.weights @ basis.gram @ expansion.weights,
        bias=scores.sign() * expansion.bias,
        gamma=0.3,
        radius=0.3,
        order=1,
    )
    holds = expansion.certified_radius(torch.tensor(X)) >= 0.3
    assert 50 < holds.sum() < 450
    assert ((margins > 0) == holds).double().mean() > 0.995


def risk_and_weights(n_classes, radius, *, in_span=False):
    rng = np.random.default_rng(0)
    operator = operator_on(rng.normal(size=(50, 8)), 5, gamma=0.1)
    span = torch.linalg.qr(operator.centres.T).Q if in_span else None
    rows, centres = span_coordinates(operator, span)
    risk = CertifiedRisk(
        basis=GlobalBasis(operator, [1.0], 0.1, rng),
        rows=rows,
        centres=centres,
        is_own=one_hot(torch.arange(50) % n_classes).bool(),
        radius=radius,
    )
    return risk, torch.tensor(rng.normal(size=(1, count_scores(n_classes), 6)))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_at_the_radius_0_a_margin_is_the_log_odds_of_the_rows_class(n_classes):
    risk, weights = risk_and_weights(n_classes, radius=0.0)
    chances = class_probabilities(risk.basis.matvec(weights[0])).T[risk.is_own]
    expected = torch.sigmoid(-2 * chances.logit()).mean()
    assert risk(weights, NO_PARAMS)[0].item() == pytest.approx(expected.item(), abs=2e-3)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_risk_has_the_gradient_of_finite_differences_in_any_coordinates(n_classes):
    risk, weights = risk_and_weights(n_classes, radius=0.7)
    value, gradient, _ = risk(weights, NO_PARAMS)
    steps = 1e-2 * torch.eye(weights.numel()).view(-1, *weights.shape)
    differences = [risk(weights + s, NO_PARAMS)[0] - risk(weights - s, NO_PARAMS)[0] for s in steps]
    np.testing.assert_allclose(gradient[0], torch.cat(differences) / 2e-2, atol=1e-4)

    in_span, _ = risk_and_weights(n_classes, radius=0.7, in_span=True)
    assert in_span(weights, NO_PARAMS)[0].item() == pytest.approx(value.item(), rel=1e-5)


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
