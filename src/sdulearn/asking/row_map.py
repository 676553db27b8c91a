"""A map of the rows, on which a linear model can tell the classes apart.

It reads no answer, so the last one is kept for the next batch of questions.
"""

import hashlib
import pickle
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.extmath import randomized_svd
from torch import Tensor
from torch.nn.functional import normalize

from sdulearn.core.arrays import Matrix, Positions
from sdulearn.core.devices import CPU
from sdulearn.core.neighbour_graph import graph_coordinates
from sdulearn.core.nystrom import lloyd_round, nearest_centres
from sdulearn.core.training_data import TrainingData

# The search for neighbours costs the square of this. A larger table is sampled.
_MAX_MAPPED_ROWS = 10_000
# Among fewer rows, twenty neighbours are not near.
_MIN_GRAPH_NODES = 100
# As many as the neighbour graph reads.
_N_PRINCIPAL_COMPONENTS = 50
# Each coordinate of the graph sets about one cluster apart, and a class may be several.
_MIN_COORDINATES = 40
_COORDINATES_PER_CLASS = 2
# A row further out than this many typical lengths is drawn in, lest it steer a linear model.
_MAX_LENGTH = 3.0
# Rows are copies of each other if they agree to this many decimals of the table's spread.
_N_DECIMALS = 4
# k-means sees this many nodes: enough for a few of a class that holds a 500th of them.
_MAX_CLUSTERED_NODES = 2000
# Cells only need to be compact, and the first rounds of k-means do most of that.
_N_ROUNDS = 4


@dataclass(frozen=True, kw_only=True)
class RowMap:
    """The distinct rows of a table, or of a sample of it. Each is a node."""

    rows: Positions
    """(n_nodes,): positions in X."""
    points: Tensor
    """(n_nodes, n_coordinates): close together for nodes that a chain of neighbours joins."""
    features: Tensor
    """(n_nodes, n_features): `points`, the principal components and a constant. Where classes
    overlap and form no clusters, the components tell them apart better."""

    def nodes_of(self, X: Matrix, rows: Positions) -> Positions:
        """The node of each of `rows`, in their shape. A row that is none gets the nearest."""
        node_of_row = np.full(X.shape[0], -1)
        node_of_row[self.rows] = np.arange(len(self.rows))
        others = np.setdiff1d(rows, self.rows)
        if len(others):
            node_of_row[others] = pairwise_distances_argmin(X[others], X[self.rows])
        return node_of_row[rows]

    def cells(self, count: int, rng: np.random.Generator) -> Positions:
        """(n_nodes,): a k-means clustering into at most `count` cells, none of them empty."""
        sample = self.points[rng.permutation(len(self.rows))[:_MAX_CLUSTERED_NODES]]
        seed = int(rng.integers(2**31))
        seeds, _ = kmeans_plusplus(sample.numpy(), min(count, len(sample)), random_state=seed)
        centres = torch.from_numpy(seeds)
        for _ in range(_N_ROUNDS):
            centres = lloyd_round([sample], centres)
        return np.unique(nearest_centres(self.points, centres).numpy(), return_inverse=True)[1]


_last_map: dict[str, RowMap] = {}
"""The last map alone, by a digest of all that it was made from. It takes about 5 MB."""


def map_rows(X: Matrix, n_classes: int | None = None) -> RowMap:
    """The map of `X`. Its own generator makes it the same whether or not it was kept."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(X.shape[0])[:_MAX_MAPPED_ROWS])
    sample = X[rows]
    n_coordinates = max(_MIN_COORDINATES, _COORDINATES_PER_CLASS * (n_classes or 0))
    digest = hashlib.sha256(pickle.dumps((rows, sample, n_coordinates))).hexdigest()
    row_map = _last_map.get(digest) or _make_map(rows, sample, n_coordinates, rng)
    _last_map.clear()
    _last_map[digest] = row_map
    return row_map


def _make_map(
    rows: Positions, sample: Matrix, n_coordinates: int, rng: np.random.Generator
) -> RowMap:
    components = _principal_components(sample)
    _, distinct = np.unique(components.round(_N_DECIMALS), axis=0, return_index=True)
    components = components[distinct].astype(np.float32)
    bounded = torch.from_numpy(components).renorm(2, dim=0, maxnorm=_MAX_LENGTH)
    points = bounded
    if len(distinct) >= _MIN_GRAPH_NODES:
        nodes = np.arange(len(distinct))
        data = TrainingData(components, nodes, CPU)
        points = torch.from_numpy(graph_coordinates(data, nodes, n_coordinates, rng))
    features = torch.cat([normalize(points), bounded, torch.ones(len(distinct), 1)], dim=1)
    return RowMap(rows=rows[distinct], points=points - points.mean(dim=0), features=features)


def _principal_components(sample: Matrix) -> Matrix:
    """The rows on at most 50 components: dense, centred, and typically of length 1.

    A sparse matrix cannot be centred beforehand, so one of its components goes to its mean.
    """
    sample = sample.astype(np.float64)
    if not sparse.issparse(sample):
        sample -= sample.mean(axis=0)
    *_, axes = randomized_svd(sample, _N_PRINCIPAL_COMPONENTS, n_iter=3, random_state=0)
    components = sample @ axes.T
    components -= np.median(components, axis=0)
    lengths = np.linalg.norm(components, axis=1)
    return components / np.median(lengths[lengths > 0]) if lengths.any() else components
