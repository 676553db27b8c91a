"""A map of the rows, on which a linear model of a few members tells the classes apart.

It reads no answer, so the last one is kept for the next batch of questions, and for the fit.
"""

import hashlib
import pickle
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin
from torch import Tensor
from torch.nn.functional import normalize

from sdulearn.core.arrays import blocks
from sdulearn.core.devices import CPU
from sdulearn.core.kernels import rbf_kernel
from sdulearn.core.neighbour_graph import edge_weights, nearest_neighbours, spectral_coordinates
from sdulearn.core.nystrom import lloyd_round, nearest_centres
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Float32s, Matrix, Positions

# The search for neighbours costs the square of this. A larger table is sampled.
_MAX_NODES = 20_000
# Kernel PCA on this many rows gives this many components, of which the first find the neighbours.
_N_LANDMARKS = 1000
_N_COMPONENTS = 256
_N_NEIGHBOUR_COMPONENTS = 128
# Smaller eigenvalues are rounding.
_MIN_EIGENVALUE = 1e-4
# Among fewer rows, the nearest neighbours are not near.
_MIN_GRAPH_NODES = 100
_N_NEIGHBOURS = 15
# An edge counts this little unless each end is among the other's neighbours.
_ONE_SIDED_WEIGHT = 0.2
# A row's neighbours together weigh this many times as much as the row.
_SMOOTHING = 2.0
_N_SPECTRAL_COORDINATES = 40
# Cells are so small that nearly each is of one class. There are three for each of 500 classes.
_NODES_PER_CELL = 8
_CELLS_RANGE = (40, 1500)
# Cells only need to be compact, and the first rounds of k-means do most of that.
_N_ROUNDS = 4


@dataclass(frozen=True, kw_only=True)
class RowMap:
    """The rows of a table, or a sample of them. Each is a node."""

    rows: Positions
    """(n_nodes,): positions in X, in order."""
    points: Float32s
    """(n_nodes, n_coordinates): unit vectors, close for nodes that a chain of neighbours joins."""
    n_components: int
    """How many of the coordinates are kernel components. The rest are spectral."""
    graph: sparse.csr_array
    """(n_nodes, n_nodes): multiplying by it averages over each node's neighbours."""
    cells: Positions
    """(n_nodes,): a fine k-means clustering, with no empty cell."""
    medoids: Positions
    """(n_cells,): the most typical node of each."""

    @property
    def components(self) -> Float32s:
        """They tell how far apart two clusters are, which spectral coordinates do not."""
        return self.points[:, : self.n_components]

    @property
    def is_medoid(self) -> NDArray[np.bool_]:
        return self.medoids[self.cells] == np.arange(len(self.rows))

    def nodes_of(self, X: Matrix, rows: Positions) -> Positions:
        """The node of each of `rows`, in their shape. A row that is none gets the nearest."""
        node_of_row = np.full(X.shape[0], -1)
        node_of_row[self.rows] = np.arange(len(self.rows))
        others = np.unique(rows[node_of_row[rows] < 0])
        if len(others):
            node_of_row[others] = pairwise_distances_argmin(X[others], X[self.rows])
        return node_of_row[rows]


_last_map: dict[str, RowMap] = {}
"""The last map alone, by a digest of all that it was made from. It takes up to 30 MB."""


def map_rows(X: Matrix, rows: Positions) -> RowMap:
    """The map of the sorted `rows`. Its own generator makes it the same, kept or made anew."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(rows)[:_MAX_NODES])
    digest = hashlib.sha256(pickle.dumps((rows, X[rows]))).hexdigest()
    row_map = _last_map.get(digest) or _make_map(TrainingData(X, rows, CPU), rows, rng)
    _last_map.clear()
    _last_map[digest] = row_map
    return row_map


def _make_map(data: TrainingData, rows: Positions, rng: np.random.Generator) -> RowMap:
    components = _kernel_components(data, rows, rng)
    points = normalize(components)
    graph = sparse.eye_array(len(rows), format="csr", dtype=np.float32)
    if len(rows) >= _MIN_GRAPH_NODES:
        distances, neighbours = nearest_neighbours(
            normalize(components[:, :_N_NEIGHBOUR_COMPONENTS])
        )
        graph = _averaging_graph(neighbours[:, :_N_NEIGHBOURS].numpy())
        smoothed = normalize(points + _SMOOTHING * torch.from_numpy(graph @ points.numpy()))
        weights = edge_weights(distances, neighbours)
        spectral = spectral_coordinates(weights, _N_SPECTRAL_COORDINATES, rng)
        spectral -= spectral.mean(axis=0)
        points = normalize(torch.cat([smoothed, torch.from_numpy(spectral).float()], dim=1))
    cells, medoids = _cells_and_medoids(points, rng)
    return RowMap(
        rows=rows,
        points=points.numpy(),
        n_components=components.shape[1],
        graph=graph,
        cells=cells,
        medoids=medoids,
    )


def _kernel_components(data: TrainingData, rows: Positions, rng: np.random.Generator) -> Tensor:
    """(n_rows, n_components): kernel PCA, which makes directions of a table's positions too."""
    landmarks = data[rng.permutation(rows)[:_N_LANDMARKS]]
    gamma = 1 / data.median_squared_distance
    kernel = rbf_kernel(landmarks.double(), landmarks.double(), gamma).float()
    means = kernel.mean(dim=0)
    eigenvalues, eigenvectors = torch.linalg.eigh(kernel - means - means[:, None] + means.mean())
    axes = (eigenvectors / eigenvalues.clamp_min(_MIN_EIGENVALUE).sqrt()).flip(1)
    n_components = int((eigenvalues > _MIN_EIGENVALUE).sum().clamp(1, _N_COMPONENTS))
    parts = [
        (rbf_kernel(data[rows[block]], landmarks, gamma) - means) @ axes[:, :n_components]
        for block in blocks(len(rows), len(landmarks) + data.n_features, CPU)
    ]
    return torch.cat(parts)


def _averaging_graph(neighbours: Positions) -> sparse.csr_array:
    n_nodes, n_neighbours = neighbours.shape
    places = (np.arange(n_nodes).repeat(n_neighbours), neighbours.ravel())
    edges = sparse.csr_array((np.ones(neighbours.size), places), shape=(n_nodes, n_nodes))
    weights = edges.multiply(edges.T) + _ONE_SIDED_WEIGHT * (edges + edges.T)
    return sparse.csr_array(sparse.diags_array(1 / weights.sum(axis=1)) @ weights, dtype=np.float32)


def _cells_and_medoids(points: Tensor, rng: np.random.Generator) -> tuple[Positions, Positions]:
    n_cells = int(np.clip(len(points) // _NODES_PER_CELL, *_CELLS_RANGE))
    centres = points[rng.permutation(len(points))[:n_cells]]
    for _ in range(_N_ROUNDS):
        centres = lloyd_round([points], centres)
    nearest = nearest_centres(points, centres)
    closeness = (points * normalize(centres)[nearest]).sum(dim=1).numpy()
    order = np.argsort(-closeness, kind="stable")
    used, firsts = np.unique(nearest.numpy()[order], return_index=True)
    return np.searchsorted(used, nearest.numpy()), order[firsts]
