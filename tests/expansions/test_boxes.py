"""Bounds on boxes, and branch and bound, against a fine grid."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from random_expansions import fourier, linear, rbf, scaled
from sdulearn.expansions.box_bounds import bound_quadratic, box_bounder
from sdulearn.expansions.branch_and_bound import Boxes, prove_boxes
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.expansions.rbf import RBFExpansion

KINDS = [rbf, scaled, fourier, linear]
N_FEATURES = 4


def unit_grid(n_moving):
    side = torch.linspace(-1, 1, {1: 201, 2: 41, 3: 13}[n_moving], dtype=torch.float64)
    return torch.cartesian_prod(*[side] * n_moving).view(-1, n_moving)


def random_boxes(rng, expansion, n_moving, width, n_boxes=12):
    centres = torch.tensor(rng.normal(size=(n_boxes, N_FEATURES)))
    half_widths = torch.tensor(width * rng.random((n_boxes, n_moving)))
    return Boxes(centres, half_widths, expansion.logits(centres).argmax(dim=1))


def lowest_on_grid(expansion, boxes, moving):
    grid = unit_grid(len(moving))
    points = boxes.centres[:, None].repeat(1, len(grid), 1)
    points[:, :, moving] += grid * boxes.half_widths[:, None]
    scores = expansion.value(points.flatten(0, 1)).view(-1, len(grid))
    signs = 2 * boxes.classes[:, None] - 1
    return (signs * (scores - expansion.threshold)).amin(dim=1)


def lower_bound(expansion, boxes, moving):
    """Of the margin of each box's own class."""
    bounders = [box_bounder(f, torch.tensor(moving)) for f in (expansion.negated(), expansion)]
    if_0, if_1 = (bounder.bound(boxes.centres, boxes.half_widths).lowest for bounder in bounders)
    return torch.where(boxes.classes == 1, if_1, if_0)


@pytest.mark.parametrize("n_moving", [1, 2, 3])
@pytest.mark.parametrize("slope", [0.0, 1.0, 100.0])
def test_a_quadratic_is_bounded_and_exactly_so_if_it_is_steep_or_has_one_feature(n_moving, slope):
    rng = np.random.default_rng(0)
    linear_terms = torch.tensor(slope * rng.choice([-1, -0.5, 0.5, 1], (200, n_moving)))
    matrices = torch.tensor(rng.normal(size=(200, n_moving, n_moving)))
    matrices = matrices + matrices.mT
    grid = unit_grid(n_moving)
    values = 1 + linear_terms @ grid.T + torch.einsum("gi,bij,gj->bg", grid, matrices, grid)
    gap = (
        values.amin(dim=1)
        - bound_quadratic(torch.ones(200).double(), linear_terms, matrices).lowest
    )
    assert gap.min() >= 0
    if n_moving == 1 or slope == 100:
        assert gap.max() < 1e-3


@pytest.mark.parametrize("make", KINDS)
@given(
    seed=st.integers(0, 10_000),
    moving=st.sampled_from([[2], [3, 0], [0, 1, 3]]),
    gamma=st.sampled_from([0.01, 0.3, 2.0]),
    size=st.sampled_from([1, 2, 5, 40]),
    threshold=st.sampled_from([0.0, 0.3, -1.0]),
)
@pytest.mark.slow
def test_no_point_of_a_box_lies_below_its_bound(make, seed, moving, gamma, size, threshold):
    rng = np.random.default_rng(seed)
    expansion = replace(make(rng, N_FEATURES, gamma, size, 0.1), threshold=threshold)
    for width in (0.01, 0.3, 1.0, 10.0):
        boxes = random_boxes(rng, expansion, len(moving), width, n_boxes=6)
        lowest = lowest_on_grid(expansion, boxes, moving)
        assert (lower_bound(expansion, boxes, moving) <= lowest).all()


def test_the_remainder_covers_a_flat_top_that_the_quadratic_takes_for_a_constant():
    zero = torch.zeros(1).double()
    # About (1 + x²)·exp(−x²), and cos x − cos(2x)/4.
    bump_weights = torch.tensor([64, -126.5, 64]).double()
    bumps = RBFExpansion(
        weights=bump_weights,
        bias=0.0,
        origin=zero,
        scales=zero + 1,
        centres=torch.tensor([[-1], [0], [1]]) / 16,
        gamma=1.0,
    )
    wave_weights = torch.tensor([[1, 0], [-0.25, 0]]).double()
    waves = FourierExpansion(wave_weights, 0.0, zero, torch.tensor([[1.0], [2.0]]))
    box = Boxes(centres=zero[None], half_widths=zero[None] + 0.5, classes=zero.long() + 1)
    for expansion in (bumps, waves):
        lowest = lowest_on_grid(expansion, box, [0])
        assert lowest - 0.2 < lower_bound(expansion, box, [0]) < lowest


def test_the_bound_holds_with_too_many_centres_to_slice_and_is_tighter_with_few(monkeypatch):
    rng = np.random.default_rng(0)
    expansion = rbf(rng, N_FEATURES, 0.5, 30, 0.0)
    boxes = random_boxes(rng, expansion, 2, 0.5, n_boxes=50)
    sliced = lower_bound(expansion, boxes, [0, 1])
    monkeypatch.setattr("sdulearn.expansions.box_bounds._MAX_CENTRES_TO_SLICE", 29)
    whole = lower_bound(expansion, boxes, [0, 1])
    assert (whole < sliced).all()
    assert (sliced <= lowest_on_grid(expansion, boxes, [0, 1])).all()


@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize("moving", [[1, 2], [0, 1, 3]])
def test_branch_and_bound_proves_the_boxes_that_hold_no_flip_and_no_others(make, moving):
    rng = np.random.default_rng(0)
    expansion = replace(make(rng, N_FEATURES, 0.4, 20, 0.0), threshold=0.1)
    boxes = random_boxes(rng, expansion, len(moving), 1.0, n_boxes=200)
    lowest = lowest_on_grid(expansion, boxes, moving)

    def prove(max_parts):
        return prove_boxes(expansion, boxes, torch.tensor(moving), max_parts)

    is_proven = prove(1000)
    assert 0.1 < (lowest > 0).double().mean() < 0.95
    assert not is_proven[lowest <= 0].any()
    assert is_proven[lowest > 0.02].all()
    assert prove(1).sum() < is_proven.sum() or make is linear


def test_a_narrow_dip_that_no_probe_meets_is_not_proven_away():
    expansion = rbf(np.random.default_rng(0), 2, 1e4, 1, 0.5)
    dip = replace(expansion, weights=-torch.ones(1).double())
    offsets = torch.tensor(np.random.default_rng(1).uniform(-1, 1, (100, 2)))
    boxes = Boxes(
        dip.origin + dip.centres + offsets, torch.ones_like(offsets), torch.ones(100).long()
    )
    assert not prove_boxes(dip, boxes, torch.arange(2), max_parts=1000).any()


@pytest.mark.parametrize("make", KINDS)
def test_a_threshold_within_rounding_of_the_score_is_never_proven(make):
    rng = np.random.default_rng(0)
    expansion = make(rng, N_FEATURES, 0.3, 20, 1e6)
    point = torch.tensor(rng.normal(size=(1, N_FEATURES)))
    threshold = float(np.nextafter(float(expansion.value(point)), 0))
    boxes = Boxes(point, torch.zeros(1, 2).double(), torch.ones(1).long())
    assert not prove_boxes(replace(expansion, threshold=threshold), boxes, torch.arange(2), 9)
    assert prove_boxes(replace(expansion, threshold=threshold - 1e-3), boxes, torch.arange(2), 1)


@pytest.mark.parametrize("make", [rbf, fourier])
def test_with_too_many_moving_features_the_certified_ball_decides(make, monkeypatch):
    monkeypatch.setattr("sdulearn.expansions.box_bounds._MAX_PRODUCTS", 1)
    rng = np.random.default_rng(0)
    expansion = make(rng, N_FEATURES, 0.3, 20, 0.0)
    boxes = random_boxes(rng, expansion, 3, 0.3, n_boxes=100)
    is_proven = prove_boxes(expansion, boxes, torch.arange(3), max_parts=1000)
    in_ball = expansion.certified_radius(boxes.centres) > boxes.half_widths.norm(dim=1)
    assert in_ball.any()
    assert torch.equal(is_proven, in_ball)
