"""Similarities between rows, on a matrix small enough to check by eye."""

import numpy as np
import pytest
from scipy import sparse

from sdulearn.models.paper.semiboost_solver import (
    clustered_neighbour_similarity,
    neighbour_similarity,
    with_answers,
)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_answers_override_the_similarity(form):
    matrix = form([[1, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 1]])
    changed = with_answers(matrix, np.array([[2, 0]]), np.array([[0, 1]]))
    np.testing.assert_allclose(changed @ np.eye(3), [[0, 0, 1], [0, 0, 0.2], [1, 0.2, 0]])


def test_neighbours_are_linked_both_ways_and_the_median_link_is_one_over_e():
    similarity = neighbour_similarity(np.array([[0.0], [2.0], [6.0]]), n_neighbors=1, gamma=None)
    near = np.exp(-1)
    far = np.exp(-4)
    np.testing.assert_allclose(similarity.toarray(), [[0, near, 0], [near, 0, far], [0, far, 0]])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_neighbours_within_clusters_are_the_true_ones_where_clusters_lie_apart(form, monkeypatch):
    monkeypatch.setattr("sdulearn.models.paper.semiboost_solver._ROWS_PER_CLUSTER", 25)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 2)) + 100 * rng.integers(3, size=(100, 1))
    rows[7] = -1000  # A cluster of its own, with no neighbour.
    rough = clustered_neighbour_similarity(form(rows), 4, 0.5, rng)
    exact = neighbour_similarity(rows, 4, 0.5)
    np.testing.assert_allclose(rough.toarray(), exact.toarray(), atol=1e-9)
