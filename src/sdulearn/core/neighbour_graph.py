"""Coordinates in which rows are close if a chain of near neighbours joins them.

They are the smoothest eigenvectors of a neighbour graph's Laplacian. They read no answer, so one
set of them serves every fold.
"""

import numpy as np
import torch
from scipy import linalg, sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from torch import Tensor

from sdulearn.core.arrays import blocks
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Float32s, Positions

N_NEIGHBOURS = 20
# Distances on this many principal components are cheaper than on all, and less noisy.
_N_PRINCIPAL_COMPONENTS = 50
# Enough rows to find those components.
_N_PCA_ROWS = 2000
# An edge weighs exp(−this) at the distance of a row's last neighbour.
_EDGE_DECAY = 6.0
# An edge counts this little unless each end is among the other's neighbours. One-sided edges run
# from outliers to hubs, and often cross from one class to another.
_ONE_SIDED_WEIGHT = 0.05
# The nearest nodes are sought among the groups of this many that hold the least distances.
_GROUP_SIZE = 32
# Each eigenvector is divided by √(λ + this·λ_max), so that the smoother ones count for more.
_EIGENVALUE_FLOOR = 0.1
# The floor is at least this, for a graph with more islands than there are coordinates.
_MIN_EIGENVALUE = 1e-5
# The last vectors of a subspace iteration converge slowly, so these more are carried along.
_N_SPARE_VECTORS = 14
# Rounds of subspace iteration, and the degree of the polynomial that each applies.
_N_ROUNDS = 6
_FILTER_DEGREE = 12
# The filter damps the adjacency's eigenvalues below a cutoff: at first this, later the last found.
_FIRST_CUTOFF = 0.9
# A lower one would magnify the first vectors so much that float32 loses the last.
_MIN_CUTOFF = 0.6
# Keeps divisions by a distance or a length defined.
_TINY = 1e-30


def neighbour_weights(
    data: TrainingData, rows: Positions, rng: np.random.Generator
) -> sparse.csr_array:
    """(n_rows, n_rows). The search is exact, so it costs the square of the number of rows."""
    return edge_weights(*nearest_neighbours(_principal_components(data, rows, rng)))


def edge_weights(squared_distances: Tensor, neighbours: Tensor) -> sparse.csr_array:
    """The same from what `nearest_neighbours` has found."""
    edges = _edges(squared_distances, neighbours)
    return sparse.csr_array(edges.multiply(edges.T).sqrt() + _ONE_SIDED_WEIGHT * (edges + edges.T))


def spectral_coordinates(
    weights: sparse.csr_array, n_coordinates: int, rng: np.random.Generator
) -> Float32s:
    """A unit vector for each node, as (n_nodes, n_coordinates)."""
    eigenvalues, eigenvectors = smoothest_eigenvectors(weights, n_coordinates, rng)
    floor = max(_EIGENVALUE_FLOOR * float(eigenvalues.max()), _MIN_EIGENVALUE)
    coordinates = eigenvectors / np.sqrt(eigenvalues + floor)
    return coordinates / (np.linalg.norm(coordinates, axis=1, keepdims=True) + _TINY)


def _principal_components(data: TrainingData, rows: Positions, rng: np.random.Generator) -> Tensor:
    """(n_rows, at most 50): the rows, on their first principal components if they are wider."""
    if data.n_features <= _N_PRINCIPAL_COMPONENTS:
        return data[rows]
    sample = data[rng.permutation(rows)[:_N_PCA_ROWS]]
    sample -= sample.mean(dim=0)
    # A randomised range finder with two power iterations, then an exact SVD within that range.
    shape = (len(sample), 2 * _N_PRINCIPAL_COMPONENTS)
    mixes = torch.from_numpy(rng.standard_normal(shape, np.float32)).to(data.device)
    basis = torch.linalg.qr(sample.T @ mixes).Q
    for _ in range(2):
        basis = torch.linalg.qr(sample.T @ (sample @ basis)).Q
    rotation = torch.linalg.svd(sample @ basis, full_matrices=False).Vh
    axes = basis @ rotation[:_N_PRINCIPAL_COMPONENTS].T
    row_blocks = blocks(len(rows), data.n_features, data.device)
    return torch.cat([data[rows[block]] @ axes for block in row_blocks])


def _edges(squared_distances: Tensor, neighbours: Tensor) -> sparse.csr_array:
    """(n_points, n_points): the weights from each point to its nearest neighbours."""
    weights = torch.exp(-_EDGE_DECAY * squared_distances / (squared_distances[:, -1:] + _TINY))
    row_starts = np.arange(0, weights.numel() + 1, N_NEIGHBOURS)
    entries = (weights.flatten().cpu().numpy(), neighbours.flatten().cpu().numpy(), row_starts)
    return sparse.csr_array(entries, shape=(len(neighbours), len(neighbours)))


def nearest_neighbours(points: Tensor) -> tuple[Tensor, Tensor]:
    """The squared distances to each point's nearest others, in rising order, and their indices.

    Both are (n_points, N_NEIGHBOURS).
    """
    n_nodes = len(points)
    device = points.device
    n_groups = max(-(-n_nodes // _GROUP_SIZE), N_NEIGHBOURS)
    # (x, 1)·(−2z, ‖z‖²) ranks the nodes z as ‖x − z‖ does. The padding is infinitely far.
    squares = points.square().sum(dim=1, keepdim=True)
    left = torch.cat([points, torch.ones_like(squares)], dim=1)
    right = left.new_zeros(_GROUP_SIZE * n_groups, left.shape[1])
    right[:n_nodes] = torch.cat([-2 * points, squares], dim=1)
    right[n_nodes:, -1] = torch.finfo(right.dtype).max
    group_offsets = n_groups * torch.arange(_GROUP_SIZE, device=device)

    buffer = left.new_empty(0)  # A new matrix for each block can double the time.
    distances = []
    indices = []
    for block in blocks(len(points), len(right), device):
        n_rows = block.stop - block.start
        ranks = torch.mm(left[block], right.T, out=buffer.resize_(n_rows, len(right)))
        ranks[:, :n_nodes].diagonal(block.start).fill_(torch.inf)
        # Sorting is slow and minima are fast, and the k least entries lie in the k least groups.
        least_of_group = ranks.view(n_rows, _GROUP_SIZE, n_groups).amin(dim=1)
        groups = least_of_group.topk(N_NEIGHBOURS, largest=False).indices
        candidates = (groups[..., None] + group_offsets).flatten(1)
        nearest = ranks.gather(1, candidates).topk(N_NEIGHBOURS, largest=False)
        distances.append((nearest.values + squares[block]).clamp_min(0))
        indices.append(candidates.gather(1, nearest.indices))
    return torch.cat(distances), torch.cat(indices)


def smoothest_eigenvectors(
    weights: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[Float32s, Float32s]:
    """The `count` least eigenvalues of the normalised Laplacian, and its (n_nodes, count) vectors.

    It is a subspace iteration with Chebyshev filters. Unlike Lanczos' method, that finds all of a
    repeated eigenvalue, which every island of the graph adds to.
    """
    scaling = sparse.diags_array(1 / np.sqrt(weights.sum(axis=1)))
    # With neighbours close together in memory, the products are three times as fast.
    order = reverse_cuthill_mckee(weights, symmetric_mode=True)
    adjacency = sparse.csr_array(scaling @ weights @ scaling, dtype=np.float32)[order][:, order]
    n_nodes = adjacency.shape[0]
    vectors = rng.standard_normal((n_nodes, min(count + _N_SPARE_VECTORS, n_nodes)), np.float32)
    cutoff = _FIRST_CUTOFF
    for _ in range(_N_ROUNDS):
        basis = linalg.qr(_chebyshev_filter(adjacency, vectors, cutoff), mode="economic")[0]
        eigenvalues, rotation = linalg.eigh(basis.T @ (adjacency @ basis))
        vectors = basis @ rotation[:, ::-1]
        cutoff = max(float(eigenvalues[0]), _MIN_CUTOFF)
    return (1 - eigenvalues[::-1][:count]).clip(min=0), vectors[order.argsort(), :count]


def _chebyshev_filter(adjacency: sparse.csr_array, vectors: Float32s, cutoff: float) -> Float32s:
    """Magnify the parts of `vectors` whose eigenvalues are above `cutoff`, and bound the rest."""
    identity = sparse.eye_array(adjacency.shape[0], dtype=np.float32)
    # This maps the eigenvalues from −1 to `cutoff` onto [−1, 1], and doubles them.
    doubled = (4 * adjacency + 2 * (1 - cutoff) * identity) / (1 + cutoff)
    doubled = sparse.csr_array(doubled, dtype=np.float32)
    previous = vectors
    current = doubled @ vectors / 2
    for _ in range(_FILTER_DEGREE - 1):
        previous, current = current, doubled @ current - previous
    return current
