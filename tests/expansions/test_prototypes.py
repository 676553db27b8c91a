"""Nearest prototypes: their scores, and their certificates against brute force."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn.neighbors import KNeighborsClassifier

from sdulearn.core.linalg import NORMS
from sdulearn.expansions.branch_and_bound import Boxes, prove_boxes
from sdulearn.expansions.prototypes import nearest_prototype

CASES = pytest.mark.parametrize(
    ("n_classes", "threshold"), [(2, 0.0), (2, -0.4), (5, 0.0)], ids=["two", "threshold", "five"]
)


def random_prototypes(n_classes, threshold=0.0, *, n_features=2, count=15, offset=0.0):
    rng = np.random.default_rng(n_classes)
    prototypes = torch.tensor(rng.normal(size=(count, n_features)))
    origin = torch.full((n_features,), offset, dtype=torch.float64)
    function = nearest_prototype(prototypes, torch.arange(count) % n_classes, origin, prototypes)
    points = origin + torch.tensor(rng.normal(size=(40, n_features)))
    return replace(function, threshold=threshold) if threshold else function, points


def predict(function, points):
    return function.logits(points).argmax(dim=1)


@cache
def square_grid(n_steps):
    return torch.cartesian_prod(*[torch.linspace(-1, 1, n_steps, dtype=torch.float64)] * 2)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_class_is_that_of_the_nearest_neighbour(n_classes):
    function, points = random_prototypes(n_classes, n_features=6)
    neighbours = KNeighborsClassifier(1).fit(function.weights, function.classes)
    np.testing.assert_array_equal(predict(function, points), neighbours.predict(points))
    order = np.roll(np.arange(n_classes), 1)
    renamed = predict(function.reordered(order), points)
    np.testing.assert_array_equal(order[renamed], neighbours.predict(points))


@CASES
def test_the_gradient_is_that_of_finite_differences(n_classes, threshold):
    function, points = random_prototypes(n_classes, threshold, n_features=3)
    mix = torch.tensor(np.random.default_rng(1).normal(size=(len(points), n_classes)))

    def mixed(moved):
        return (mix * function.logits(moved)).sum(dim=1)

    value, gradient = function.mix_and_gradient(points, mix, torch.float64)
    differences = [mixed(points + step) - mixed(points - step) for step in 2**-20 * torch.eye(3)]
    np.testing.assert_allclose(value, mixed(points))
    np.testing.assert_allclose(gradient, torch.stack(differences, dim=1) * 2**19, atol=1e-7)


@CASES
@pytest.mark.parametrize("name", NORMS)
def test_no_point_of_a_ball_flips_and_one_of_a_larger_ball_does(n_classes, threshold, name):
    function, points = random_prototypes(n_classes, threshold)
    norm = NORMS[name]
    grid = square_grid(41)
    ball = grid / norm.length(grid).clamp_min(1)[:, None]
    radii = function.radius_in(norm, points)

    def flips(factor):
        moved = points[:, None] + factor * radii[:, None, None] * ball
        predicted = predict(function, moved.flatten(0, 1)).view(len(points), -1)
        return (predicted != predict(function, points)[:, None]).any(dim=1)

    assert not flips(1).any()
    # In the other norms the radius is exact only where one prototype's border is the nearest.
    assert flips(1.05).double().mean() > (0.85 if name == "l2" else 0.5)


def test_the_radius_is_the_distance_to_the_nearest_cell_of_another_class():
    function, points = random_prototypes(3, n_features=8, count=12)
    prototypes, classes = function.weights.numpy(), function.classes.numpy()

    def distance_to_cell(point, cell):
        normals = prototypes[cell] - prototypes
        levels = (normals * (prototypes[cell] + prototypes)).sum(axis=1) / 2
        inside = {"type": "ineq", "fun": lambda z: normals @ z - levels, "jac": lambda _: normals}
        best = minimize(
            lambda z: (np.square(z - point).sum(), 2 * (z - point)),
            prototypes[cell],
            jac=True,
            constraints=inside,
            tol=1e-12,
        )
        return best.fun**0.5

    exact = [
        min(distance_to_cell(point, cell) for cell in np.flatnonzero(classes != own))
        for point, own in zip(points.numpy(), predict(function, points).numpy(), strict=True)
    ]
    np.testing.assert_allclose(function.certified_radius(points), exact, rtol=1e-3)


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("offset", [0.0, 1e6])
def test_rounding_is_allowed_for_right_up_to_the_border(name, offset):
    function, points = random_prototypes(2, n_features=300, count=2, offset=offset)
    norm = NORMS[name]
    value, gradient = function.value_and_gradient(points, torch.float64)
    downhill = -value.sign()[:, None] * norm.steepest(gradient)
    exact = value.abs() / (gradient * downhill).sum(dim=1).abs()
    radii = function.radius_in(norm, points)
    np.testing.assert_allclose(radii, exact, rtol=1e-5)
    moved = torch.nextafter(points + radii[:, None] * downhill, points)
    assert (predict(function, moved) == predict(function, points)).all()


def test_prototypes_of_two_classes_in_one_place_prove_nothing():
    places = torch.tensor([[0.0, 0.0], [0.0, 0.0], [3.0, 0.0]])
    function = nearest_prototype(places, torch.arange(3), torch.zeros(2).double(), places)
    radii = function.certified_radius(torch.tensor([[0.5, 1.0], [2.5, 0.0]]).double())
    np.testing.assert_allclose(radii, [0, 1])


@CASES
def test_the_boxes_that_are_proven_are_those_without_a_flip(n_classes, threshold):
    function, points = random_prototypes(n_classes, threshold, n_features=3)
    half_widths = torch.tensor([0.5, 0.05]).double().expand(len(points), -1)
    boxes = Boxes(points, half_widths, predict(function, points))
    is_proven = prove_boxes(function, boxes, torch.tensor([0, 2]), max_parts=200)

    moved = points[:, None].repeat(1, 41**2, 1)
    moved[..., [0, 2]] += half_widths[:, None] * square_grid(41)
    predicted = predict(function, moved.flatten(0, 1)).view(len(points), -1)
    holds = (predicted == boxes.classes[:, None]).all(dim=1)
    assert is_proven.tolist() == holds.tolist()
    assert (is_proven & (function.certified_radius(points) < 0.5)).any()
    assert not holds.all()
