"""The search for the radius, and the second moments, against their definitions."""

import numpy as np
import pytest
import torch
from scipy.optimize import brentq

from sdulearn.expansions.rbf_bound import Bound
from sdulearn.expansions.second_moments import SecondMoments


def test_the_radius_stops_at_the_first_dip_of_a_bound_that_recovers():
    def bound(t):
        return np.exp(-(t**2)) * (0.1 - 3 * t) + 1

    assert bound(5) > 0 > bound(0.7)
    parts = {"height": 0.1, "slope": 3.0, "rest": 0.0, "floor": 1.0, "bend": 0.0}
    radius = Bound(1.0, 1, **{k: torch.tensor([v]).double() for k, v in parts.items()}).radius()
    assert 0.999 * brentq(bound, 0, 0.7) < radius < brentq(bound, 0, 0.7)


def dense(rng):
    return rng.normal(size=(300, 6))


def one_hot(rng):
    return np.c_[rng.normal(size=(300, 2)), np.eye(9)[rng.integers(8, size=300)]]


def one_feature(rng):
    return rng.normal(size=(5, 1))


def all_at_the_origin(rng):
    return np.zeros((2, 3))


@pytest.mark.parametrize("make_centres", [dense, one_hot, one_feature, all_at_the_origin])
@pytest.mark.parametrize("offset", [0.0, 1e3])
def test_moments_and_their_bounds_follow_the_definition(make_centres, offset):
    rng = np.random.default_rng(0)
    centres = torch.tensor(make_centres(rng))
    points = torch.tensor(rng.normal(size=(40, centres.shape[1])))
    centres[:, 0] += offset
    points[:, 0] += offset
    terms = torch.tensor(rng.normal(size=(40, len(centres))))
    steps = centres - points[:, None]
    first = torch.einsum("nm,nmd->nd", terms, steps)
    second = torch.einsum("nm,nmd,nme->nde", terms, steps, steps)
    eigenvalues = torch.linalg.eigvalsh(second)

    rounding = 1e-12 * (1 + offset) ** 2  # Of the entries, which the margin allows for.
    moments = SecondMoments(centres)
    arguments = (points, terms, terms.sum(dim=1), first)
    np.testing.assert_allclose(moments.at(*arguments), second, atol=rounding)
    norm, lowest = moments.lower_bounds(*arguments)
    assert (norm <= eigenvalues.norm(dim=1)).all()
    assert (lowest <= eigenvalues[:, 0] + rounding).all()
    if offset == 0:
        np.testing.assert_allclose(norm, eigenvalues.norm(dim=1), rtol=1e-6)
        assert (lowest >= -norm - 1e-4).all()
