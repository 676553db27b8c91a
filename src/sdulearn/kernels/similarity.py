"""Similarities between rows for SemiBoost: symmetric, non-negative and 0 on the diagonal."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors

from sdulearn.backend.arrays import Matrix
from sdulearn.backend.devices import CPU, check_memory
from sdulearn.errors import InputError

# Two entries that differ by less than this share of the largest differ by float32 rounding.
_SYMMETRY_TOLERANCE = 1e-6
# In clusters this large, few rows have a neighbour in another.
_ROWS_PER_CLUSTER = 4000
# Rough clusters will do.
_N_KMEANS_STEPS = 10


def neighbour_similarity(X: Matrix, n_neighbors: int, gamma: float | None) -> Matrix:
    """The RBF kernel on the symmetric k-nearest-neighbour graph, as a sparse (n_rows, n_rows)."""
    return _kernel_on(_neighbour_distances(X, n_neighbors), gamma)


def clustered_neighbour_similarity(
    X: Matrix, n_neighbors: int, gamma: float | None, rng: np.random.Generator
) -> Matrix:
    """The same, with each row's neighbours sought only in its k-means cluster.

    That takes about linear time, where the search among all rows takes quadratic time.
    """
    n_clusters = math.ceil(X.shape[0] / _ROWS_PER_CLUSTER)
    k_means = KMeans(n_clusters, max_iter=_N_KMEANS_STEPS, random_state=rng.integers(2**31))
    clusters = k_means.fit_predict(X)
    members = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    graphs = [_neighbour_distances(X[rows], n_neighbors) for rows in members]
    places = np.concatenate(members).argsort()
    graph = sparse.csr_array(sparse.block_diag(graphs))
    return _kernel_on(graph[places][:, places], gamma)


def dense_similarity(X: Matrix, n_neighbors: int, gamma: float | None) -> Matrix:
    """The RBF kernel between all rows. `n_neighbors` only sets the default `gamma`."""
    n_rows = X.shape[0]
    check_memory(
        3 * 8 * n_rows**2,  # Three float64 matrices, while it is computed.
        CPU,
        job=f"A dense similarity of {n_rows:,} rows",
        way_out="Use similarity='knn', which is sparse.",
    )
    if gamma is None:
        gamma = _default_gamma(_neighbour_distances(X, n_neighbors))
    return rbf_kernel(X.astype(np.float64), gamma=gamma)


def checked_similarity(matrix: Any, n_rows: int) -> Matrix:
    """Check a user's (n_rows, n_rows) similarity, and return a copy that may be changed."""
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=float, copy=True)
        entries = matrix.data
    else:
        matrix = np.array(matrix, float)
        entries = matrix
    if matrix.shape != (n_rows, n_rows):
        raise InputError(
            f"The similarity has shape {matrix.shape}. It must be ({n_rows}, {n_rows})."
        )
    if not (np.isfinite(entries) & (entries >= 0)).all():
        raise InputError("The similarity has a negative, missing or infinite entry. Mend those.")
    if abs(matrix - matrix.T).max() > _SYMMETRY_TOLERANCE * matrix.max():
        raise InputError("The similarity is not symmetric. Give (S + S.T) / 2.")
    return matrix


def with_answers(
    matrix: Matrix, similar: NDArray[np.int64], dissimilar: NDArray[np.int64]
) -> Matrix:
    """Give similar pairs the largest similarity, and dissimilar pairs and the diagonal 0.

    The pairs are (n_pairs, 2) row positions. A dense matrix is changed in place.
    """
    rows = np.arange(matrix.shape[0])
    largest = float(matrix.max()) or 1.0
    matrix = _set_entries(matrix, similar, largest)
    matrix = _set_entries(matrix, dissimilar, 0.0)
    return _set_entries(matrix, np.column_stack([rows, rows]), 0.0)


def _set_entries(matrix: Matrix, pairs: NDArray[np.int64], value: float) -> Matrix:
    """Set the entries (i, j) and (j, i) for each pair (i, j)."""
    rows, columns = np.concatenate([pairs, pairs[:, ::-1]]).T
    if not sparse.issparse(matrix):
        matrix[rows, columns] = value
        return matrix
    # Assigning to new entries of a CSR matrix is slow, so add and subtract matrices.
    marked = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), matrix.shape)
    return matrix - matrix * marked + value * marked


def _kernel_on(graph: Matrix, gamma: float | None) -> Matrix:
    """Turn a graph's distances into kernel values, and make it symmetric."""
    if gamma is None:
        gamma = _default_gamma(graph)
    graph.data = np.exp(-gamma * graph.data**2)
    return graph.maximum(graph.T)


def _neighbour_distances(X: Matrix, n_neighbors: int) -> Matrix:
    """The distance from each row to its nearest rows, as a sparse (n_rows, n_rows)."""
    if X.shape[0] == 1:
        return sparse.csr_array((1, 1))
    search = NearestNeighbors(n_neighbors=min(n_neighbors, X.shape[0] - 1)).fit(X)
    return sparse.csr_array(search.kneighbors_graph(mode="distance"), dtype=float)


def _default_gamma(graph: Matrix) -> float:
    """The gamma at which the kernel is 1/e at the median distance between neighbours."""
    distances = graph.data[graph.data > 0]
    if not len(distances):
        return 1.0
    return 1 / float(np.median(distances)) ** 2
