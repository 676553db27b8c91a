"""The attacks against exact answers and against ART. The contract tests attack every model."""

import copy

import numpy as np
import pytest
import torch
from art.attacks.evasion import CarliniL2Method, FastGradientMethod, ProjectedGradientDescent
from art.estimators.classification import PyTorchClassifier
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sdulearn import QSGClassifier
from sdulearn.attacks import carlini_wagner, fgsm, pgd
from sdulearn.expansions.rbf import RBFExpansion

ORDERS = {"l2": 2, "linf": np.inf, "l1": 1}
DUALS = {"l2": 2, "linf": 1, "l1": np.inf}


@pytest.fixture(scope="module")
def rows(problem):
    return problem.X_test[:300], problem.y_test[:300]


@pytest.fixture(scope="module")
def linear(problem):
    model = LogisticRegression().fit(problem.X, problem.y)
    model.coef_ += [0, 1, -0.5, 0.2]
    return model


@pytest.fixture(scope="module")
def curved(problem):
    return problem.fit(QSGClassifier(gamma=0.3, n_steps=30, learning_rate=4, random_state=0))


def margins(model, X, y):
    return (2 * y - 1) * model.decision_function(X)


@pytest.mark.parametrize("attack", [fgsm, pgd])
@pytest.mark.parametrize("norm", ORDERS)
def test_a_linear_margin_falls_by_epsilon_times_the_dual_norm(linear, rows, attack, norm):
    X, y = rows
    exact = margins(linear, X, y) - 0.8 * np.linalg.norm(linear.coef_[0], DUALS[norm])
    np.testing.assert_allclose(
        margins(linear, attack(linear, X, y, epsilon=0.8, norm=norm), y), exact
    )


def test_carlini_wagner_finds_the_distance_to_a_linear_boundary(linear, rows):
    X, y = rows
    distance = margins(linear, X, y) / np.linalg.norm(linear.coef_)
    moved = carlini_wagner(linear, X, y, epsilon=1.5)
    reachable = (distance > 0) & (distance < 1.5 / 1.002)
    assert reachable.sum() > 50
    assert (linear.predict(moved) != y)[reachable].all()
    length = np.linalg.norm(moved - X, axis=1)
    np.testing.assert_allclose(length[reachable], distance[reachable], rtol=0.005)
    assert not length[(distance < 0) | (distance > 1.5)].any()


@pytest.mark.parametrize("norm", ["linf", "l1"])
def test_pgd_within_bounds_matches_linear_programming(linear, norm):
    X, y = np.random.default_rng(0).random((20, 4)), np.ones(20, int)
    moved = pgd(linear, X, y, epsilon=0.9, norm=norm, bounds=(0, 1), n_steps=60)
    assert 0 <= moved.min() <= moved.max() <= 1
    weights = linear.coef_[0]
    for row, found in zip(X, moved, strict=True):
        room = np.minimum(np.where(weights > 0, row, 1 - row), 0.9)
        budget = {"A_ub": np.ones((1, 4)), "b_ub": [0.9]} if norm == "l1" else {}
        best = linprog(-np.abs(weights), bounds=np.c_[np.zeros(4), room], **budget).fun
        assert weights @ (found - row) == pytest.approx(best, rel=0.03)


class TwoLogits(torch.nn.Module):
    """The fitted function written out again, so that ART differentiates it by itself."""

    def __init__(self, expansion):
        super().__init__()
        self.expansion = expansion

    def forward(self, X):
        e = self.expansion
        phases = (X - e.origin.float()) @ e.frequencies.T
        score = phases.cos() @ e.weights[:, 0].float() + phases.sin() @ e.weights[:, 1].float()
        return torch.stack([-score / 2, score / 2], dim=1)


@pytest.fixture(scope="module")
def art_model(curved):
    network = TwoLogits(curved._expansion.to(torch.device("cpu")))
    loss = torch.nn.CrossEntropyLoss()
    return PyTorchClassifier(network, loss, (4,), 2, clip_values=(-20, 20), device_type="cpu")


@pytest.mark.parametrize("norm", ORDERS)
def test_fgsm_takes_arts_step(curved, art_model, rows, norm):
    X, y = rows
    theirs = FastGradientMethod(art_model, ORDERS[norm], eps=0.2).generate(np.float32(X), y)
    ours = fgsm(curved, X, y, epsilon=0.2, norm=norm)
    stepped = np.abs(ours - X).any(axis=1)
    assert stepped.mean() > 0.95
    np.testing.assert_allclose(ours[stepped], theirs[stepped], atol=2e-3)


@pytest.mark.parametrize("norm", ORDERS)
def test_pgd_is_at_least_as_strong_as_arts(curved, art_model, rows, norm):
    X, y = rows
    attack = ProjectedGradientDescent(
        art_model, ORDERS[norm], eps=1.0, eps_step=0.1, max_iter=40, batch_size=300, verbose=False
    )
    theirs = curved.score(attack.generate(np.float32(X), y), y)
    assert curved.score(pgd(curved, X, y, epsilon=1.0, norm=norm), y) <= theirs
    assert theirs < curved.score(X, y) - 0.05


@pytest.mark.slow
def test_carlini_wagner_finds_changes_as_short_as_arts(curved, art_model, rows):
    X, y = (part[:60] for part in rows)
    attack = CarliniL2Method(art_model, max_iter=15, initial_const=10, batch_size=60, verbose=False)
    moved = attack.generate(np.float32(X), y), carlini_wagner(curved, X, y, epsilon=2.0)
    theirs, ours = (
        np.where(curved.predict(m) != y, np.linalg.norm(m - X, axis=1), np.inf) for m in moved
    )
    comparable = (theirs < 1.9) & (curved.predict(X) == y)
    assert comparable.sum() > 10
    assert (ours[comparable] <= 1.02 * theirs[comparable]).all()


def test_art_attacks_the_models_torch_module(curved, rows):
    X, y = rows
    classifier = PyTorchClassifier(
        curved.to_torch(), torch.nn.CrossEntropyLoss(), (4,), 2, device_type="cpu"
    )
    theirs = FastGradientMethod(classifier, norm=2, eps=0.5).generate(X.astype(np.float32), y)
    assert (
        curved.score(theirs, y)
        == curved.score(fgsm(curved, X, y, epsilon=0.5), y)
        < curved.score(X, y)
    )


def test_a_restart_towards_the_other_class_finds_what_the_gradient_leads_away_from(curved):
    """The score falls gently towards a dip on the left, but only one on the right flips it."""
    model = copy.copy(curved)
    model._expansion = RBFExpansion(
        weights=torch.tensor([-0.5, -2.0]).double(),
        bias=1.0,
        origin=torch.zeros(4).double(),
        scales=torch.ones(4).double(),
        centres=torch.tensor([[-0.1, 0, 0, 0], [1.0, 0, 0, 0]]),
        gamma=50.0,
    )
    X = np.array([[0.0, 0, 0, 0], [1.0, 0, 0, 0]])
    y = np.array([1, 0])
    moved = [pgd(model, X, y, epsilon=0.95, n_restarts=count)[:1] for count in (0, 1)]
    assert [model.predict(row)[0] for row in moved] == [1, 0]


@pytest.mark.parametrize("attack", [fgsm, pgd, carlini_wagner])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epsilon": -1}, "epsilon is -1"),
        ({"norm": "l3"}, "norm is 'l3'"),
        ({"bounds": (0, 1)}, "outside bounds"),
        ({"bounds": 3}, "bounds is 3"),
        ({"fixed": [4]}, r"fixed holds \[4\]"),
        ({"fixed": [True, False]}, "fixed holds"),
        ({"threshold": np.nan}, "threshold is nan"),
        ({"y": np.full(300, 2)}, "y holds 2"),
        ({"y": [0]}, "one label for each"),
    ],
)
def test_bad_arguments_are_named(linear, rows, attack, change, message):
    with pytest.raises(ValueError, match=message):
        attack(linear, **{"X": rows[0], "y": rows[1], "epsilon": 0.1, **change})


@pytest.mark.parametrize("fixed", [[0, 3], [True, False, False, True]])
@pytest.mark.parametrize(
    ("attack", "norm", "dual_order"),
    [
        (fgsm, "l2", 2),
        (fgsm, "l1", np.inf),
        (pgd, "linf", 1),
        (pgd, "l2", 2),
        (carlini_wagner, "l2", 2),
    ],
)
def test_fixed_features_stay_and_the_others_get_the_whole_budget(
    linear, rows, attack, norm, dual_order, fixed
):
    X, y = rows
    moved = attack(linear, X, y, epsilon=3.0, norm=norm, fixed=fixed, threshold=2.0)
    np.testing.assert_array_equal(moved[:, [0, 3]], X[:, [0, 3]])
    margins = (2 * y - 1) * (linear.decision_function(X) - 2.0)
    survives = margins > 3.0 * np.linalg.norm(linear.coef_[0, 1:3], dual_order)
    is_right = (linear.decision_function(moved) > 2.0) == y
    assert np.mean(is_right != survives) < 0.01
    assert survives.mean() < np.mean(margins > 0) - 0.05


@pytest.mark.parametrize("attack", [fgsm, pgd, carlini_wagner])
def test_nothing_moves_if_every_feature_is_fixed(linear, rows, attack):
    np.testing.assert_array_equal(attack(linear, *rows, epsilon=1.0, fixed=range(4)), rows[0])


def test_what_cannot_be_attacked_is_refused(linear, rows):
    with pytest.raises(ValueError, match="DecisionTreeClassifier has no gradient"):
        pgd(DecisionTreeClassifier().fit(*rows), *rows, epsilon=0.1)
    with pytest.raises(ValueError, match="Use pgd"):
        carlini_wagner(linear, *rows, epsilon=0.1, norm="linf")


def test_an_svc_is_attacked_only_if_it_is_linear(rows):
    X, y = rows
    linear_svc = SVC(kernel="linear").fit(X, y)
    assert linear_svc.score(fgsm(linear_svc, X, y, epsilon=2.0), y) < 0.7
    with pytest.raises(ValueError, match="SVC has no gradient"):
        fgsm(SVC().fit(X, y), X, y, epsilon=2.0)


def test_an_svc_that_was_fitted_to_sparse_rows_is_attacked_like_a_dense_one(rows):
    X, y = rows
    attacked = [
        fgsm(SVC(kernel="linear").fit(form, y), X, y, epsilon=2.0)
        for form in (X, sparse.csr_matrix(X))
    ]
    np.testing.assert_allclose(*attacked, atol=1e-2)
