"""Local kernels against their formula, finite differences and brute force."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from random_expansions import random_local
from sdulearn.expansions.base import ExpansionModule

pytestmark = pytest.mark.parametrize("n_classes", [2, 4])


def classes_of(expansion, points):
    return expansion.logits(points).argmax(dim=1)


def near_borders(expansion, rng, count):
    """Random points, moved to between 1e-12 and 0.1 from a border of their cell, on either side."""
    points = torch.tensor(rng.normal(size=(count, 2)))
    normals, distances = map(torch.stack, zip(*expansion.tree.borders(points), strict=True))
    nearest = (distances.argmin(dim=0), torch.arange(count))
    gaps = torch.tensor(rng.choice([-1, 1], count) * 10 ** rng.uniform(-12, -1, count))
    return points + (distances[nearest] + gaps)[:, None] * normals[nearest]


def disc(n_rings=12, n_angles=48):
    angles = torch.arange(n_angles).double() * 2 * np.pi / n_angles
    circle = torch.stack([angles.cos(), angles.sin()], dim=1)
    return torch.cat([circle * ring / n_rings for ring in range(1, n_rings + 1)])


@pytest.mark.parametrize("n_points", [0, 1, 40, 700])
def test_scores_follow_the_formula(n_classes, n_points):
    rng = np.random.default_rng(0)
    expansion = random_local(rng, n_classes, n_features=3)
    parts = {name: array.double().numpy() for name, array in expansion.arrays().items()}
    X = rng.normal(size=(n_points, 3))
    expected = np.empty((n_points, parts["biases"].shape[1]))
    for index, x in enumerate(X):
        node = 0
        while node < 7:
            node = 2 * node + (2 if parts["normals"][node] @ x > parts["offsets"][node] else 1)
        cell = node - 7
        moved = (x - parts["origins"][cell]) * parts["cell_scales"][cell]
        kernel = np.exp(-0.3 * np.square(moved - parts["centres"][cell]).sum(axis=1))
        expected[index] = kernel @ parts["weights"][cell] + parts["biases"][cell]
    expected = expected[:, 0] + 0.2 if n_classes == 2 else expected
    np.testing.assert_allclose(expansion.over_rows(expansion.value, X), expected, atol=1e-12)
    assert expansion.over_rows(expansion.certified_radius, X).shape == (n_points,)


def test_the_torch_module_has_the_gradient_of_finite_differences(n_classes):
    rng = np.random.default_rng(1)
    module = ExpansionModule(random_local(rng, n_classes))
    assert torch.autograd.gradcheck(module, torch.tensor(rng.normal(size=(6, 2))).requires_grad_())


def test_renaming_the_classes_renames_the_scores(n_classes):
    rng = np.random.default_rng(2)
    expansion = random_local(rng, n_classes)
    points = torch.tensor(rng.normal(size=(50, 2)))
    if n_classes == 2:
        renamed, expected = expansion.negated(), -expansion.value(points)
    else:
        renamed, expected = (
            expansion.reordered([2, 0, 3, 1]),
            expansion.value(points)[:, [2, 0, 3, 1]],
        )
    torch.testing.assert_close(renamed.value(points), expected)


@pytest.mark.parametrize("seed", range(4))
def test_no_flip_lies_within_the_radius_near_borders(n_classes, seed):
    rng = np.random.default_rng(seed)
    expansion = random_local(rng, n_classes, depth=2 + seed)
    points = torch.cat([near_borders(expansion, rng, 100), torch.tensor(rng.normal(size=(50, 2)))])
    if n_classes == 2:
        expansion = replace(expansion, threshold=0.3 * (seed % 2))
    radii = expansion.certified_radius(points).clamp_max(50)

    def flips_within(reach):
        moved = (points[:, None] + reach[:, None, None] * disc()).flatten(0, 1)
        classes = classes_of(expansion, moved).view(len(points), -1)
        return (classes != classes_of(expansion, points)[:, None]).any(dim=1)

    assert not flips_within(radii).any()
    # The test can fail: often a flip lies just outside. And radii do reach across borders.
    assert flips_within(1.2 * radii).float().mean() > 0.2
    to_border = torch.stack([distance for _, distance in expansion.tree.borders(points)]).amin(0)
    assert (radii > 2 * to_border).float().mean() > 0.1


def test_with_constant_cells_the_radius_is_the_distance_to_the_other_class(n_classes):
    """Four strips, cut at −1, 0 and 1. Only the last is of another class."""
    expansion = random_local(np.random.default_rng(3), n_classes, depth=2)
    biases = torch.zeros_like(expansion.biases)
    biases[:, 0] = torch.tensor([1.0, 1.0, 1.0, -1.0])
    biases[:, 1:2] = 0.5
    expansion = replace(
        expansion,
        weights=torch.zeros_like(expansion.weights),
        biases=biases,
        normals=torch.tensor([[1.0, 0.0]] * 3).double(),
        offsets=torch.tensor([0.0, -1.0, 1.0]).double(),
    )
    points = torch.tensor([[-3.0, 5], [-1, 0], [0, 0], [0.75, 1], [1, 0], [3, 0]]).double()
    np.testing.assert_allclose(expansion.certified_radius(points), [4, 2, 1, 0.25, 0, 2], atol=1e-9)

    uncut = replace(expansion, offsets=torch.tensor([0.0, -1.0, torch.inf]).double())
    assert uncut.certified_radius(points).isinf().all()
