"""The many-class expansion, against its formula, brute force and its two-class margins."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from random_expansions import many_classes
from sdulearn.expansions.base import ExpansionModule
from sdulearn.expansions.multiclass import MulticlassExpansion


def near_the_centres(expansion, rng, n_points):
    return expansion.origin + torch.tensor(rng.normal(size=(n_points, len(expansion.origin))))


def test_the_scores_are_kernel_sums_and_a_margin_is_their_difference():
    rng = np.random.default_rng(0)
    expansion = many_classes(rng, 5, 0.3, 30, 4)
    points = near_the_centres(expansion, rng, 50)
    centred = (points - expansion.origin) * expansion.scales
    kernel = rbf_kernel(centred, expansion.centres.double(), gamma=0.3)
    expected = kernel @ expansion.weights.numpy() + expansion.biases.numpy()

    assert np.allclose(expansion.over_rows(expansion.value, points.numpy()), expected)
    assert np.allclose(expansion.between(3, 1).value(points), expected[:, 3] - expected[:, 1])
    assert np.allclose(expansion.reordered([2, 0, 3]).value(points), expected[:, [2, 0, 3]])
    assert np.allclose(pickle.loads(pickle.dumps(expansion)).value(points), expected)


def test_the_torch_module_has_the_gradient_of_finite_differences():
    rng = np.random.default_rng(1)
    expansion = many_classes(rng, 4, 0.3, 20, 5)
    points = near_the_centres(expansion, rng, 6).requires_grad_()
    assert torch.autograd.gradcheck(ExpansionModule(expansion), points)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("gamma", [0.05, 0.5, 5.0])
def test_no_point_of_a_certified_disc_has_another_class(order, gamma):
    rng = np.random.default_rng(2)
    expansion = many_classes(rng, 2, gamma, 25, 6, order)
    expansion = replace(expansion, scales=torch.ones(2).double())
    points = near_the_centres(expansion, rng, 100)
    radii = expansion.certified_radius(points).clamp_max(100)
    angles = torch.linspace(0, 2 * np.pi, 90).double()
    circle = torch.stack([angles.cos(), angles.sin()], dim=1)
    disc = (torch.linspace(0, 1, 12)[:, None, None] * circle).view(-1, 2)

    def is_broken(radii):
        moved = points[:, None] + radii[:, None, None] * disc
        classes = expansion.value(moved.view(-1, 2)).argmax(dim=1).view(len(points), -1)
        return (classes != classes[:, :1]).any(dim=1)

    assert not is_broken(radii).any()
    assert is_broken(2 * radii).float().mean() > 0.2  # The radii are not merely tiny.


@pytest.mark.parametrize("order", [1, 2])
def test_the_radius_is_the_least_of_the_margins_though_most_get_no_dear_bound(order, monkeypatch):
    rng = np.random.default_rng(3)
    expansion = many_classes(rng, 6, 0.1, 40, 8, order)
    points = near_the_centres(expansion, rng, 60)
    winners = expansion.value(points).argmax(dim=1)
    expected = torch.full((len(points),), np.inf).double()
    for first in winners.unique().tolist():
        rows = winners == first
        for second in set(range(8)) - {first}:
            radius = expansion.between(first, second).certified_radius(points[rows])
            expected[rows] = expected[rows].minimum(radius)

    n_dear = []
    moments = MulticlassExpansion._moments

    def counted(self, block, rows, rivals, wanted_order):
        n_dear.append(len(rows) * (wanted_order == order))
        return moments(self, block, rows, rivals, wanted_order)

    monkeypatch.setattr(MulticlassExpansion, "_moments", counted)
    assert np.allclose(expansion.certified_radius(points), expected, rtol=1e-4)
    assert sum(n_dear) < 0.5 * 7 * len(points)


def test_a_tie_and_a_far_outlier_get_no_radius_and_a_constant_model_an_infinite_one():
    rng = np.random.default_rng(4)
    expansion = many_classes(rng, 3, 0.3, 10, 3, order=2)
    points = near_the_centres(expansion, rng, 5)
    assert (expansion.reordered([0, 0, 1, 1]).certified_radius(points) == 0).all()
    assert expansion.certified_radius(points[:1] + 1e200).item() == 0
    constant = replace(expansion, weights=0 * expansion.weights)
    assert constant.certified_radius(points).isinf().all()
    assert expansion.over_rows(expansion.value, np.empty((0, 3))).shape == (0, 3)
