"""Attacks and certificates of many classes and of local kernels, against exact answers and ART."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from art.attacks.evasion import ProjectedGradientDescent
from art.estimators.classification import PyTorchClassifier

from random_expansions import ManyClassModel, many_classes, random_local
from sdulearn.attacks import carlini_wagner, fgsm, pgd
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.attacks.within_limits import attack_within_limits
from sdulearn.core.errors import InputError
from sdulearn.evaluation.certificates import certified_radius, certified_within_limits
from sdulearn.expansions.base import ExpansionModule

DUALS = {"l2": 2, "linf": 1, "l1": np.inf}


def model_and_rows(n_features, gamma, n_rows=150, order=1):
    rng = np.random.default_rng(0)
    expansion = many_classes(rng, n_features, gamma, 30, 6, order)
    expansion = replace(expansion, origin=0 * expansion.origin, biases=0.1 * expansion.biases)
    return ManyClassModel(expansion), rng.normal(size=(n_rows, n_features))


@pytest.fixture(scope="module")
def nearest_centre():
    """Each class is one kernel, so the boundaries are the planes halfway between the centres."""
    model, X = model_and_rows(5, gamma=1e-4)
    expansion = replace(
        model.expansion,
        weights=torch.eye(12).double(),
        biases=torch.zeros(12).double(),
        scales=torch.ones(5).double(),
        centres=model.expansion.centres[:12],
    )
    return ManyClassModel(expansion), X


def distance_to_a_boundary(model, X, norm):
    centres = model.expansion.centres.double().numpy()
    squares = ((X[:, None] - centres) ** 2).sum(axis=2)
    own = squares.argmin(axis=1)
    gaps = np.linalg.norm(centres[own][:, None] - centres, DUALS[norm], axis=2)
    leads = (squares - squares.min(axis=1, keepdims=True)) / 2
    return np.divide(leads, gaps, out=np.full_like(gaps, np.inf), where=gaps > 0).min(axis=1)


@pytest.mark.parametrize("attack", [fgsm, pgd])
@pytest.mark.parametrize("norm", DUALS)
def test_just_the_rows_within_reach_of_any_boundary_are_flipped(nearest_centre, attack, norm):
    model, X = nearest_centre
    y = model.predict(X)
    distance = distance_to_a_boundary(model, X, norm)
    epsilon = np.quantile(distance, 0.5)
    is_flipped = model.predict(attack(model, X, y, epsilon=epsilon, norm=norm)) != y
    np.testing.assert_array_equal(is_flipped, distance < epsilon)


def test_carlini_wagner_and_the_certificate_meet_at_the_nearest_boundary(nearest_centre):
    model, X = nearest_centre
    distance = distance_to_a_boundary(model, X, "l2")
    moved = carlini_wagner(model, X, model.predict(X), epsilon=2 * distance.max())
    np.testing.assert_allclose(np.linalg.norm(moved - X, axis=1), distance, rtol=0.01, atol=1e-3)
    radius = certified_radius(model, X)
    assert (radius <= distance).all()
    np.testing.assert_allclose(radius, distance, rtol=0.02)


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.slow
def test_strong_attacks_flip_nothing_inside_the_certified_radius(norm, order):
    model, X = model_and_rows(20, gamma=0.02, order=order)
    y = model.predict(X)
    radius = certified_radius(model, X, norm=norm)
    for epsilon in np.quantile(radius, [0.2, 0.5, 0.8]):
        moved = pgd(model, X, y, epsilon=epsilon, norm=norm, n_steps=40, n_restarts=4)
        is_flipped = model.predict(moved) != y
        assert not is_flipped[radius >= epsilon].any()
        assert is_flipped[radius < epsilon].mean() > 0.5


def test_pgd_flips_as_many_rows_as_that_of_art():
    model, X = model_and_rows(8, gamma=0.2)
    y = model.predict(X)
    peer = PyTorchClassifier(ExpansionModule(model.expansion), torch.nn.CrossEntropyLoss(), (8,), 6)
    attack = ProjectedGradientDescent(
        peer, 2, 0.4, 0.05, max_iter=20, batch_size=150, verbose=False
    )
    by_art = np.mean(model.predict(attack.generate(X.astype(np.float32))) != y)
    assert 0.2 < by_art <= np.mean(model.predict(pgd(model, X, y, epsilon=0.4)) != y)


def test_within_limits_the_proof_and_the_attack_agree_with_a_grid():
    model, X = model_and_rows(6, gamma=0.3)
    X[:, 4:] = np.eye(2)[(X[:, 4] > 0).astype(int)]
    y = model.predict(X)
    limits = ChangeLimits(features=[0, 2], half_widths=[0.5, 0.3], categories=[[4, 5]])
    side = np.linspace(-1, 1, 21)
    grid = np.repeat(X[:, None], 2 * 21 * 21, axis=1)
    first, second, category = (axis.ravel() for axis in np.meshgrid(side, side, [0, 1]))
    grid[:, :, 0] += 0.5 * first
    grid[:, :, 2] += 0.3 * second
    grid[:, :, 4:] = np.eye(2)[category]
    is_safe = (model.predict(grid.reshape(-1, 6)).reshape(len(X), -1) == y[:, None]).all(axis=1)

    is_certified = certified_within_limits(model, X, limits)
    survives = model.predict(attack_within_limits(model, X, y, limits)) == y
    assert 0.1 < is_safe.mean() < 0.9
    assert not (is_certified & ~is_safe).any()
    assert np.mean(is_certified != is_safe) < 0.02
    assert np.mean(survives != is_safe) < 0.02


def test_a_threshold_or_a_foreign_label_is_refused():
    model, X = model_and_rows(3, gamma=0.3, n_rows=4)
    with pytest.raises(InputError, match=r"threshold.*has 6"):
        certified_radius(model, X, threshold=0.5)
    with pytest.raises(InputError, match="y holds 'z'"):
        pgd(model, X, ["a", "f", "z", "b"], epsilon=0.1)


@pytest.mark.parametrize(
    ("attack", "options"),
    [(carlini_wagner, {}), (pgd, {"n_restarts": 0}), (pgd, {"n_restarts": 0, "norm": "linf"})],
)
def test_a_jump_is_found_though_no_gradient_leads_there(attack, options):
    rng = np.random.default_rng(0)
    expansion = random_local(rng, 3, n_features=20, depth=1)
    flat = replace(
        expansion, weights=torch.zeros_like(expansion.weights), biases=torch.eye(2, 3).double()
    )
    model = ManyClassModel(flat, n_features=20)
    X = rng.normal(size=(100, 20))
    y = model.predict(X)
    normal = flat.normals[0].numpy()
    dual_norm = np.linalg.norm(normal, 1 if "norm" in options else 2)
    distances = np.abs(X @ normal - float(flat.offsets)) / dual_norm
    epsilon = float(np.median(distances))
    is_flipped = model.predict(attack(model, X, y, epsilon=epsilon, **options)) != y
    np.testing.assert_array_equal(is_flipped, distances < epsilon)


def test_no_attack_flips_a_certified_row_of_local_kernels():
    rng = np.random.default_rng(1)
    model = ManyClassModel(random_local(rng, 3, n_features=3, depth=4), n_features=3)
    X = rng.normal(size=(150, 3))
    y = model.predict(X)
    is_flipped = model.predict(pgd(model, X, y, epsilon=0.1, n_steps=5)) != y
    is_certified = model.certified_radius(X) >= 0.1
    assert min(is_flipped.sum(), is_certified.sum()) > 10
    assert not (is_flipped & is_certified).any()

    limits = ChangeLimits(features=[0, 2], half_widths=0.07)
    is_flipped = model.predict(attack_within_limits(model, X, y, limits, n_steps=5)) != y
    is_certified = certified_within_limits(model, X, limits)
    assert min(is_flipped.sum(), is_certified.sum()) > 10
    assert not (is_flipped & is_certified).any()
