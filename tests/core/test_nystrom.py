"""The centres and the kernel operator, against scikit-learn."""

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel

from sdulearn.core.devices import CPU, solver_bytes
from sdulearn.core.nystrom import KernelOperator, choose_centres
from sdulearn.core.training_data import TrainingData


def centres_of(X, count):
    data = TrainingData(X, np.arange(len(X)), CPU)
    centres = choose_centres(data, np.arange(len(X)), count, np.random.default_rng(0))
    return (centres + data.origin).numpy()


def test_centres_match_three_rounds_of_scikit_learns_k_means():
    X = np.random.default_rng(1).normal(size=(200, 3))
    first_centres = X[np.random.default_rng(0).permutation(200)[:20]]
    peer = KMeans(20, init=first_centres, n_init=1, max_iter=3, tol=0).fit(X)
    np.testing.assert_allclose(centres_of(X, 20), peer.cluster_centers_, atol=1e-5)


def test_repeated_rows_give_one_centre_each():
    corners = 10 * np.eye(3)
    centres = centres_of(np.repeat(corners, 100, axis=0), 50)
    assert sorted(centres.tolist()) == sorted(corners.tolist())


@pytest.mark.parametrize("n_models", [2, 9], ids=["tiled", "whole"])
@pytest.mark.parametrize(("room", "n_cached"), [(0, 0), (300, 256), (601, 601)])
def test_products_match_scikit_learn_whatever_is_cached(monkeypatch, n_models, room, n_cached):
    monkeypatch.setattr("sdulearn.core.arrays._CPU_BLOCK", 1)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(601, 3))
    rows = np.arange(len(X))
    data = TrainingData(X, rows, CPU, budget=solver_bytes(10, 601) + 4 * 10 * room)
    operator = KernelOperator(data, rows, data[rows[:10]], 0.3)
    assert len(operator._cache) == n_cached

    kernel = rbf_kernel(X, X[:10], gamma=0.3)
    weights = rng.normal(size=(n_models, 10))
    grad_scores = rng.normal(size=(n_models, 601))
    scores = operator.matvec(torch.tensor(weights).float())
    grad_weights = operator.rmatvec(torch.tensor(grad_scores).float())
    np.testing.assert_allclose(scores, weights @ kernel.T, atol=1e-4)
    np.testing.assert_allclose(grad_weights, grad_scores @ kernel, atol=1e-4)
    np.testing.assert_allclose(operator.dense(np.array([500, 3])), kernel[[500, 3]], atol=1e-5)
    np.testing.assert_allclose(operator.gram(), kernel[:10], atol=1e-5)
