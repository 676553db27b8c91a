"""The Cholesky factor of a singular matrix, and projections against their definition."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sdulearn.core.linalg import NORMS, stable_cholesky


def test_a_singular_matrix_is_factorised_with_little_change():
    with pytest.raises(torch.linalg.LinAlgError):
        torch.linalg.cholesky(torch.ones(3, 3))
    factor = stable_cholesky(torch.ones(3, 3))
    torch.testing.assert_close(factor @ factor.T, torch.ones(3, 3), atol=1e-4, rtol=0)


@given(st.sampled_from(list(NORMS)), st.floats(0, 3), st.integers(0, 999))
def test_projection_gives_the_nearest_point_of_the_ball(name, radius, seed):
    rng, norm = np.random.default_rng(seed), NORMS[name]
    change = torch.tensor(rng.normal(size=(1, 5)))
    projected = norm.project(change, radius)
    assert norm.length(projected) <= radius + 1e-12
    inside = torch.tensor(rng.normal(size=(500, 5)) ** 3)
    inside *= radius / norm.length(inside)[:, None]
    assert ((inside - projected) @ (change - projected).T).max() <= 1e-9
