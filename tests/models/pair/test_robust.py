"""Robust training: its risk, and what it buys."""

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss

import sdulearn
from kernel_fits import operator_on
from sdulearn import PairClassifier
from sdulearn.attacks import pgd
from sdulearn.evaluation.metrics import matching_names
from sdulearn.models.pair.certified_risk import CertifiedRisk, certified_margins, span_coordinates
from sdulearn.models.pair.global_basis import GlobalBasis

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


def risk_and_weights(radius, *, in_span=False):
    rng = np.random.default_rng(0)
    operator = operator_on(rng.normal(size=(50, 8)), 5, gamma=0.1)
    span = torch.linalg.qr(operator.centres.T).Q if in_span else None
    rows, centres = span_coordinates(operator, span)
    risk = CertifiedRisk(
        basis=GlobalBasis(operator, [1.0], 0.1, rng),
        rows=rows,
        centres=centres,
        signs=(-1.0) ** torch.arange(50),
        radius=radius,
    )
    return risk, torch.tensor(rng.normal(size=(1, 1, 6)))


def test_at_the_radius_0_a_margin_is_the_log_odds_of_the_rows_class():
    risk, weights = risk_and_weights(radius=0.0)
    expected = torch.sigmoid(-2 * risk.signs * risk.basis.matvec(weights[0])).mean()
    assert risk(weights, NO_PARAMS)[0].item() == pytest.approx(expected.item(), abs=2e-3)


def test_the_risk_has_the_gradient_of_finite_differences_in_any_coordinates():
    risk, weights = risk_and_weights(radius=0.7)
    value, gradient, _ = risk(weights, NO_PARAMS)
    steps = 1e-2 * torch.eye(weights.numel()).view(-1, *weights.shape)
    differences = [risk(weights + s, NO_PARAMS)[0] - risk(weights - s, NO_PARAMS)[0] for s in steps]
    np.testing.assert_allclose(gradient[0], torch.cat(differences) / 2e-2, atol=1e-4)

    in_span, _ = risk_and_weights(radius=0.7, in_span=True)
    assert in_span(weights, NO_PARAMS)[0].item() == pytest.approx(value.item(), rel=1e-5)


def brittle_blobs(n_rows, n_features, seed):
    """Four classes, which the last features tell apart without fail, but only by a little."""
    X, y = make_blobs(n_rows, centers=4 * np.eye(4), random_state=seed)
    rng = np.random.default_rng(seed)
    quiet = 0.02 * rng.normal(size=(n_rows, n_features - 4))
    quiet[:, :4] += 0.3 * np.eye(4)[y]
    return np.hstack([X, quiet]), y


@pytest.mark.parametrize("n_features", [8, 140])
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


def random_pairs(y, n_pairs):
    pairs = np.arange(2 * n_pairs).reshape(-1, 2)
    is_same = np.equal(*y[pairs].T)
    return {"similar": pairs[is_same], "dissimilar": pairs[~is_same]}


@pytest.mark.slow
def test_prototypes_are_trained_for_the_norm_that_was_asked_for():
    # Feature 0 parts the classes by 4, and each of 100 others by 0.5. Together those are 5 apart,
    # and yet a change of 0.6 in each undoes them all.
    gaps = np.append(4.0, np.full(100, 0.5))
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=900)
    X = y[:, None] * gaps + 0.3 * rng.normal(size=(900, 101))

    def certified_share(**threat):
        model = PairClassifier(n_classes=3, gamma=0.02, alpha=1e-3, n_components=30, **threat)
        model.set_params(random_state=0).fit(X[:600], **random_pairs(y, 150))
        is_right = matching_names(model.predict(X), y, 3)[model.predict(X[600:])] == y[600:]
        return np.mean(is_right & (model.certified_radius(X[600:], norm="linf") >= 0.6))

    assert certified_share(epsilon=0.6) < 0.2 < 0.9 < certified_share(epsilon=0.6, norm="linf")


@pytest.mark.slow
def test_the_robust_candidate_that_certifies_held_out_rows_best_is_kept():
    X, y = make_blobs(300, centers=3 * np.eye(2, 5), random_state=0)
    model = PairClassifier(n_classes=2, epsilon=1.0, random_state=0).fit(X, **random_pairs(y, 100))
    robust = model.selection_.set_index("candidate").loc[["prototypes", "robust kernel"]]
    assert robust["won"].tolist() == (robust["loss"] == robust["loss"].min()).tolist()
    assert np.isnan(model.gamma_) == robust.loc["prototypes", "won"]
