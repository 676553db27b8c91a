"""Values, gradients and certificates of every kind of expansion."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from random_expansions import fourier, linear, rbf, scaled, second_order, trained
from sdulearn.core.kernels import rbf_kernel
from sdulearn.expansions.base import LinearExpansion
from sdulearn.expansions.rbf import RBFExpansion


def test_fourier_value_is_the_sum_of_waves():
    rng = np.random.default_rng(0)
    expansion, points = fourier(rng, 3, 0.5, 7, 0.3), torch.tensor(rng.normal(size=(9, 3)))
    phases = (points - expansion.origin) @ expansion.frequencies.double().T
    expected = phases.cos() @ expansion.weights[:, 0] + phases.sin() @ expansion.weights[:, 1] + 0.3
    np.testing.assert_allclose(expansion.value(points), expected)


@pytest.mark.parametrize("make", [rbf, scaled, fourier, linear])
@pytest.mark.parametrize("gamma", [0.05, 0.7])
def test_gradients_match_finite_differences(make, gamma):
    rng = np.random.default_rng(0)
    expansion, points = make(rng, 5, gamma, 20, 0.1), torch.tensor(rng.normal(size=(10, 5)))
    steps = 1e-6 * torch.eye(5, dtype=torch.float64)
    slopes = [(expansion.value(points + s) - expansion.value(points - s)) / 2e-6 for s in steps]
    for dtype, tolerance in ((torch.float64, 1e-7), (torch.float32, 1e-4)):
        value, gradient = expansion.value_and_gradient(points, dtype)
        np.testing.assert_allclose(value, expansion.value(points), atol=tolerance)
        np.testing.assert_allclose(gradient, torch.stack(slopes, dim=1), atol=tolerance)


@pytest.mark.parametrize("make", [rbf, scaled, second_order, trained, fourier, linear])
@given(
    seed=st.integers(0, 10_000),
    gamma=st.sampled_from([0.01, 0.3, 2.0, 20.0]),
    size=st.sampled_from([1, 2, 5, 40]),
    bias=st.sampled_from([0.0, 0.05, -0.6, 2.0]),
    threshold=st.sampled_from([0.0, 0.4, -1.0]),
)
@pytest.mark.slow
def test_brute_force_finds_no_flip_inside_a_certified_disc(
    make, seed, gamma, size, bias, threshold
):
    rng = np.random.default_rng(seed)
    expansion, points = make(rng, 2, gamma, size, bias), torch.tensor(rng.normal(size=(12, 2)))
    radius = replace(expansion, threshold=threshold).certified_radius(points).clamp_max(30)
    disc = torch.polar(
        *torch.cartesian_prod(torch.linspace(0, 1, 40), torch.linspace(0, 6.28, 120)).T
    )
    disc = torch.view_as_real(disc).double() * (1 - 1e-6)
    for point, reach in zip(points, radius, strict=True):
        positive = expansion.value(point + reach * disc) > threshold
        assert positive.all() or not positive.any()
    assert radius.max() > 0 or gamma == 20  # So narrow a kernel may reach none of the points.


@pytest.mark.parametrize("make", [rbf, fourier])
def test_certificates_are_tight_near_the_boundary(make):
    rng = np.random.default_rng(1)
    expansion, points = make(rng, 2, 0.5, 10, 0.0), torch.tensor(rng.normal(size=(20_000, 2)))
    points = points[(points - expansion.origin).norm(dim=1) < 1]
    expansion = replace(expansion, bias=-float(expansion.value(points).mean()))
    value, gradient = expansion.value_and_gradient(points, torch.float64)
    to_boundary = value.abs() / gradient.norm(dim=1)
    nearest = to_boundary.argsort()[:5]
    np.testing.assert_allclose(
        expansion.certified_radius(points[nearest]), to_boundary[nearest], rtol=0.05
    )


@pytest.mark.parametrize("make", [rbf, second_order, trained, fourier, linear])
def test_a_threshold_acts_as_a_change_of_bias(make):
    rng = np.random.default_rng(0)
    expansion, points = make(rng, 3, 0.3, 10, 0.2), torch.tensor(rng.normal(size=(50, 3)))
    expected = replace(expansion, bias=-0.5).certified_radius(points)
    radius = replace(expansion, threshold=0.7).certified_radius(points)
    np.testing.assert_allclose(radius, expected, rtol=1e-6)


def test_the_second_order_certificate_uses_the_true_curvature_and_is_tighter():
    rng = np.random.default_rng(0)
    expansion, points = second_order(rng, 3, 0.4, 30, 0.0), torch.tensor(rng.normal(size=(50, 3)))
    rows, centres = points - expansion.origin, expansion.centres.double()
    terms = rbf_kernel(rows, centres, 0.4) * expansion.weights
    offsets = centres - rows[:, None]
    first = torch.einsum("nm,nmd->nd", terms, offsets)
    second = torch.einsum("nm,nmd,nme->nde", terms, offsets, offsets)
    np.testing.assert_allclose(
        expansion._second_moments.at(rows, terms, terms.sum(dim=1), first), second
    )
    gain = expansion.certified_radius(points) / replace(expansion, order=1).certified_radius(points)
    assert gain.min() >= 1
    assert gain.median() > 1.2


def test_the_cheap_eigenvalue_bound_loses_no_row_at_the_trained_radius():
    rng = np.random.default_rng(0)
    expansion, points = second_order(rng, 8, 0.05, 60, 0.0), torch.tensor(rng.normal(size=(400, 8)))
    exact = expansion.certified_radius(points)
    wanted = float(exact.quantile(0.5))
    untrained = replace(expansion, trained_radius=0.0).certified_radius(points)
    radius = replace(expansion, trained_radius=wanted).certified_radius(points)
    assert ((exact > wanted) & (untrained < wanted)).any()
    assert torch.equal(radius > wanted, exact > wanted)
    assert (radius <= exact * (1 + 1e-6)).all()
    assert (radius / exact).min() > 0.85


def test_one_bump_has_its_exact_radius_at_its_centre():
    zeros = torch.zeros(1, 3, dtype=torch.float64)
    bump = RBFExpansion(
        weights=torch.ones(1).double(),
        bias=-0.25,
        origin=zeros[0],
        scales=zeros[0] + 1,
        centres=zeros.float(),
        gamma=2.0,
    )
    exact = np.sqrt(np.log(4) / 2)
    assert exact * 0.9999 < bump.certified_radius(zeros) < exact


def test_a_score_that_cannot_change_sign_has_an_infinite_radius():
    expansion = rbf(np.random.default_rng(0), 2, 1.0, 3, 50.0)
    assert expansion.certified_radius(torch.zeros(1, 2).double()).isinf().all()


def test_a_linear_radius_is_the_distance_to_the_line():
    line = LinearExpansion(torch.tensor([3.0, 4.0]).double(), -5.0)
    radius = line.certified_radius(torch.tensor([[0.0, 0.0], [3.0, 4.0], [-1.0, 2.0]]).double())
    np.testing.assert_allclose(radius, [1, 4, 0])
    assert (radius <= torch.tensor([1, 4, 0])).all()
