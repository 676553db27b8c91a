"""SemiBoost's rounds, and the similarities between rows that steer them.

Classes are −1 and +1 here. A similarity is symmetric, non-negative and 0 on the diagonal.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors

from sdulearn.core.devices import CPU, check_memory
from sdulearn.core.errors import InputError
from sdulearn.core.types import Floats, Matrix, Positions

# A member that no row contradicts would get an infinite weight.
_MAX_WEIGHT = 2.0
# e^(2H) must stay finite.
_MAX_SCORE = 150.0
# A member whose edge is below this share has none but for rounding.
_MIN_EDGE = 1e-9

# Two entries that differ by less than this share of the largest differ by float32 rounding.
_SYMMETRY_TOLERANCE = 1e-6
# In clusters this large, few rows have a neighbour in another.
_ROWS_PER_CLUSTER = 4000
# Rough clusters will do.
_N_KMEANS_STEPS = 10


@dataclass(frozen=True)
class Round:
    """A new member of the ensemble, with its weight and what it did to the objective."""

    member: Any
    weight: float
    objective_before: float
    objective_after: float
    """At most `objective_before`/cosh(2·weight)."""


def boost(
    X: Matrix,
    signs: Floats,
    similarity: Matrix,
    fit_member: Callable[[Matrix, Floats], Any],
    *,
    votes_of: Callable[[Any, Matrix], NDArray[Any]],
    unlabeled_weight: float | None,
    sample_size: int,
    rng: np.random.Generator,
) -> Iterator[Round]:
    """Yield rounds for as long as they lower the objective.

    `signs`, of shape (n_rows,), is the class y of each labelled row l, and 0 on each unlabeled
    row u. With H the ensemble's score, S the (n_rows, n_rows) `similarity` and C the
    `unlabeled_weight`, the objective is Σ S_lu·exp(−2y_l·H_u) + C·Σ S_uu′·exp(H_u − H_u′).
    """
    unlabeled = np.flatnonzero(signs == 0)
    labelled = np.flatnonzero(signs)
    if not len(unlabeled):
        return
    if unlabeled_weight is None:
        unlabeled_weight = len(labelled) / len(unlabeled)
    objective = _Objective(signs, similarity, unlabeled_weight)
    X_unlabeled = X[unlabeled]

    scores = np.zeros(len(unlabeled))
    p, q = objective.confidences(scores)
    while (p != q).any():
        drawn = _draw_confident_rows(np.abs(p - q), sample_size, rng)
        pseudo_labels = np.sign(p - q)[drawn]
        rows = np.concatenate([labelled, unlabeled[drawn]])
        member = fit_member(X[rows], np.concatenate([signs[labelled], pseudo_labels]))

        votes = votes_of(member, X_unlabeled)
        agreement = np.where(votes > 0, p, q).sum()
        disagreement = np.where(votes > 0, q, p).sum()
        if agreement <= disagreement * (1 + _MIN_EDGE):
            return
        # The weight ¼·ln(agreement/disagreement) minimises a bound on the new objective.
        odds = max(disagreement / agreement, math.exp(-4 * _MAX_WEIGHT))
        weight = -math.log(odds) / 4
        scores += weight * votes
        p, q = objective.confidences(scores)
        yield Round(
            member,
            weight,
            objective_before=float(agreement + disagreement),
            objective_after=float((p + q).sum()),
        )


class _Objective:
    """SemiBoost's objective, as a function of the unlabeled rows' scores."""

    def __init__(self, signs: Floats, similarity: Matrix, unlabeled_weight: float) -> None:
        self._similarity = similarity
        self._unlabeled_weight = unlabeled_weight
        self._unlabeled = np.flatnonzero(signs == 0)
        in_class = np.stack([signs > 0, signs < 0], axis=1).astype(float)
        self._similarity_to_class = self._sum_over_neighbours(in_class)

    def confidences(self, scores: Floats) -> Floats:
        """The confidences p and q that each unlabeled row is positive and negative.

        They are the two rows of a (2, n_unlabeled) array, whose sum is the objective. A rise of
        a row's score lowers its p, and a fall lowers its q.
        """
        exponentials = np.exp(np.stack([scores, -scores]).clip(-_MAX_SCORE, _MAX_SCORE))
        on_all_rows = np.zeros((self._similarity.shape[0], 2))
        on_all_rows[self._unlabeled] = exponentials.T
        neighbours = self._sum_over_neighbours(on_all_rows)
        from_labelled = self._similarity_to_class / exponentials**2
        from_unlabeled = self._unlabeled_weight / 2 * neighbours / exponentials
        return from_labelled + from_unlabeled

    def _sum_over_neighbours(self, values: Floats) -> Floats:
        """Σⱼ S_uj·valuesⱼ for each unlabeled row u: from (n_rows, 2) to (2, n_unlabeled)."""
        return (self._similarity @ values)[self._unlabeled].T


def _draw_confident_rows(
    confidence: Floats, sample_size: int, rng: np.random.Generator
) -> Positions:
    """Draw up to `sample_size` different indices, with chances in proportion to `confidence`."""
    chances = confidence / confidence.sum()
    size = min(sample_size, int(np.count_nonzero(chances)))
    return rng.choice(len(chances), size, replace=False, p=chances)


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


def with_answers(matrix: Matrix, similar: Positions, dissimilar: Positions) -> Matrix:
    """Give similar pairs the largest similarity, and dissimilar pairs and the diagonal 0.

    The pairs are (n_pairs, 2) row positions. A dense matrix is changed in place.
    """
    rows = np.arange(matrix.shape[0])
    largest = float(matrix.max()) or 1.0
    matrix = _set_entries(matrix, similar, largest)
    matrix = _set_entries(matrix, dissimilar, 0.0)
    return _set_entries(matrix, np.column_stack([rows, rows]), 0.0)


def _set_entries(matrix: Matrix, pairs: Positions, value: float) -> Matrix:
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
