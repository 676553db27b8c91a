import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from sdulearn.core.devices import CPU
from sdulearn.core.neighbour_graph import (
    N_NEIGHBOURS,
    nearest_neighbours,
    neighbour_weights,
    smoothest_eigenvectors,
    spectral_coordinates,
)
from sdulearn.core.training_data import TrainingData


@pytest.mark.parametrize("n_points", [21, 333, 1500])
def test_the_neighbours_are_those_of_scikit_learn(n_points):
    points = np.random.default_rng(0).normal(size=(n_points, 5))
    squared_distances, indices = nearest_neighbours(torch.from_numpy(points))
    distances, expected = NearestNeighbors(n_neighbors=N_NEIGHBOURS).fit(points).kneighbors()
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_allclose(squared_distances, distances**2)


def test_the_eigenvalues_are_those_of_a_dense_solver_even_with_islands():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 2)) + 100 * (np.arange(600) % 4)[:, None]
    edges = sparse.csr_array(kneighbors_graph(points, 10), dtype=np.float32)
    weights = edges + edges.T
    eigenvalues, vectors = smoothest_eigenvectors(weights, 12, rng)
    dense = laplacian(weights.toarray().astype(float), normed=True)
    np.testing.assert_allclose(eigenvalues, np.linalg.eigvalsh(dense)[:12], atol=1e-4)
    np.testing.assert_allclose(dense @ vectors, vectors * eigenvalues, atol=1e-3)


def test_repeated_and_wide_rows_get_unit_vectors():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(8, 70)), 30, axis=0)
    rows = np.arange(len(X))
    weights = neighbour_weights(TrainingData(X, rows, CPU), rows, rng)
    coordinates = spectral_coordinates(weights, 30, rng)
    np.testing.assert_allclose(np.linalg.norm(coordinates, axis=1), 1, atol=1e-5)
