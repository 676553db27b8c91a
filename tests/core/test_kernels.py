"""The RBF kernel and its random Fourier features, against scikit-learn's kernel."""

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel as sklearn_kernel

from sdulearn.core.kernels import draw_frequencies, fourier_features, rbf_kernel


def test_the_kernel_matches_scikit_learns_and_never_goes_denormal():
    X = np.random.default_rng(0).normal(size=(40, 5))
    rows = torch.tensor(X).float()
    np.testing.assert_allclose(rbf_kernel(rows, rows, 0.4), sklearn_kernel(X, gamma=0.4), atol=1e-5)
    assert rbf_kernel(rows, rows, 1e4).min() ** 2 > torch.finfo(torch.float32).tiny


@pytest.mark.parametrize("gamma", [0.1, 1, 10])
def test_random_features_match_the_kernel(gamma):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3)) / np.sqrt(6 * gamma)
    frequencies = draw_frequencies(20_000, 3, gamma, rng)
    features = fourier_features(torch.tensor(X).float(), frequencies).flatten(1)
    np.testing.assert_allclose(features @ features.T, sklearn_kernel(X, gamma=gamma), atol=0.025)
