"""The Nyström method: centres by k-means, and the kernel to them as a linear operator."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.arrays import blocks
from sdulearn.core.devices import FLOAT32_BYTES, allocate, solver_bytes
from sdulearn.core.kernels import kernel_to, rbf_kernel
from sdulearn.core.linalg import add_rows
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Positions

# Enough rows to average into a centre. It keeps the cost of k-means independent of the data's size.
_ROWS_PER_CENTRE = 10
# Centres only need to cover the rows, and the first rounds of k-means do most of that.
_N_ROUNDS = 3
# A model is shared and its rows are private. So a stored centre is the mean of this many or more,
ROWS_IN_A_MEAN = 5
# and there are this many rows for each centre, so that the means cannot be solved for the rows.
MIN_ROWS_PER_CENTRE = 2
# A product with at most this many vectors is bound by memory, and a CPU's BLAS gives it one thread.
_MAX_VECTORS_TO_TILE = 8
# As a batch of products, one for each of this many tiles of rows, it gets more threads.
_N_TILES = 8
# Blocks are this many times the usual size, since each product pays a fixed cost for every block.
_BLOCK_FACTOR = 4


def choose_centres(
    data: TrainingData, rows: Positions, count: int, rng: np.random.Generator
) -> Tensor:
    """Up to `count` centres, from a few rounds of k-means on a sample of `rows`.

    They are (n_centres, n_features), in the centred and scaled coordinates of `data`. If the sample
    has no more than `count` distinct rows, those are the centres.
    """
    sample = rng.permutation(rows)[: count * _ROWS_PER_CENTRE]
    batches = [sample[block] for block in blocks(len(sample), count + data.n_features, data.device)]
    distinct_rows = sample[_first_occurrences(data, batches, rng)]
    centres = data[distinct_rows[:count]]
    if len(distinct_rows) > count:
        for _ in range(_N_ROUNDS):
            centres = lloyd_round((data[batch] for batch in batches), centres)
    return centres


def mean_centres(
    data: TrainingData, rows: Positions, count: int, rng: np.random.Generator
) -> Tensor:
    """The same for a model that the user gets, which must give no row away."""
    sample = rng.permutation(rows)[: count * _ROWS_PER_CENTRE]
    count = min(count, max(len(sample) // MIN_ROWS_PER_CENTRE, 1))
    return means_around(data, sample, choose_centres(data, sample, count, rng))


def means_around(data: TrainingData, rows: Positions, centres: Tensor) -> Tensor:
    """One more round of k-means, in which a centre with too few `rows` takes its nearest ones."""
    batches = [rows[block] for block in blocks(len(rows), len(centres), data.device)]
    means, counts = _cluster_means((data[batch] for batch in batches), centres)
    n_averaged = rows_in_a_mean(len(rows))
    lonely = centres[counts < n_averaged]
    distances = torch.cat([torch.cdist(lonely, data[batch]) for batch in batches], dim=1)
    nearest = rows[distances.topk(n_averaged, largest=False).indices.cpu().numpy()]
    means[counts < n_averaged] = data[nearest.ravel()].view(*nearest.shape, data.n_features).mean(1)
    return means


def rows_in_a_mean(n_rows: int) -> int:
    """Fewer in a tiny table, whose means would otherwise all be alike."""
    return min(max(n_rows // 4, 2), ROWS_IN_A_MEAN, n_rows)


def _first_occurrences(
    data: TrainingData, batches: list[Positions], rng: np.random.Generator
) -> Positions:
    """The indices, through all the batches and in order, of the rows that repeat no earlier one."""
    # Equal rows have equal random projections, which are far cheaper to compare.
    direction = torch.from_numpy(rng.standard_normal(data.n_features)).to(data.device)
    projections = torch.cat([(data[batch] * direction).sum(dim=1) for batch in batches])
    _, first_indices = np.unique(projections.cpu().numpy(), return_index=True)
    return np.sort(first_indices)


def nearest_centres(points: Tensor, centres: Tensor) -> Tensor:
    """The index of each point's nearest centre."""
    # ‖z‖²/2 − x·z ranks the centres z as ‖x − z‖ does.
    half_squared_norms = centres.square().sum(dim=1) / 2
    return torch.addmm(half_squared_norms, points, centres.T, alpha=-1).min(dim=1).indices


def lloyd_round(batches: Iterable[Tensor], centres: Tensor) -> Tensor:
    """Move each centre to the mean of the rows nearest to it. One that has none stays."""
    means, counts = _cluster_means(batches, centres)
    return torch.where(counts[:, None] > 0, means, centres)


def _cluster_means(batches: Iterable[Tensor], centres: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the number of the rows that are nearest to each centre."""
    sums = torch.zeros_like(centres)
    counts = centres.new_zeros(len(centres))
    for points in batches:
        nearest = nearest_centres(points, centres)
        add_rows(sums, nearest, points)
        add_rows(counts, nearest, torch.ones_like(points[:, 0]))
    return sums / counts[:, None].clamp_min(1), counts


class KernelOperator:
    """The (n_rows, n_centres) RBF kernel matrix K, in float32, which need not fit in memory.

    Blocks of rows that fit in the budget of `data` are cached, and the others are recomputed for
    each product. Either way the same operations run on the same blocks, so the budget changes no
    result. `rows` are positions in `data`, and `centres` are in its centred, scaled coordinates.
    Pass `cached=False` for an operator that is used only once.
    """

    def __init__(
        self,
        data: TrainingData,
        rows: Positions,
        centres: Tensor,
        gamma: float,
        *,
        cached: bool = True,
    ) -> None:
        self.data = data
        self.rows = rows
        self.centres = centres
        self.gamma = gamma
        self._kernel = kernel_to(centres, gamma)
        numbers_per_row = max(len(centres), data.n_features)
        self._blocks = list(blocks(len(rows), numbers_per_row // _BLOCK_FACTOR, data.device))

        cached_blocks = self._blocks_within_budget() if cached else []
        n_cached_rows = cached_blocks[-1].stop if cached_blocks else 0
        self._cache = allocate(n_cached_rows, len(centres), data.device)
        for block in cached_blocks:
            self._compute(block, out=self._cache[block])

    def matvec(self, weights: Tensor) -> Tensor:
        """K times each row of `weights` (n_models, n_centres): the (n_models, n_rows) scores."""
        n_models = len(weights)
        scores = weights.new_empty(n_models, len(self.rows))
        for block, kernel in self.kernel_blocks():
            tiles = _tiles(kernel, n_models)
            scores_by_tile = torch.bmm(weights.expand(len(tiles), -1, -1), tiles.mT)
            scores[:, block] = scores_by_tile.transpose(0, 1).flatten(1)
        return scores

    def rmatvec(self, grad_scores: Tensor) -> Tensor:
        """Kᵀ times each row of `grad_scores` (n_models, n_rows): the gradient of the weights."""
        n_models = len(grad_scores)
        grad_weights = grad_scores.new_zeros(n_models, len(self.centres))
        for block, kernel in self.kernel_blocks():
            tiles = _tiles(kernel, n_models)
            grad_by_tile = grad_scores[:, block].unflatten(1, tiles.shape[:2]).transpose(0, 1)
            grad_weights += torch.bmm(grad_by_tile.contiguous(), tiles).sum(dim=0)
        return grad_weights

    def dense(self, indices: Positions) -> Tensor:
        """Some rows of K. They are computed anew, so that they do not depend on the cache."""
        kernel = allocate(len(indices), len(self.centres), self.data.device)
        numbers_per_row = len(self.centres) + self.data.n_features
        for block in blocks(len(indices), numbers_per_row, self.data.device):
            points = self.data[self.rows[indices[block]]]
            self._kernel(points, kernel[block])
        return kernel

    def gram(self) -> Tensor:
        """The kernel among the centres, in float64. ‖g‖² is its quadratic form in the weights."""
        centres = self.centres.double()
        return rbf_kernel(centres, centres, self.gamma).fill_diagonal_(1)

    def _blocks_within_budget(self) -> list[slice]:
        """The leading blocks that fit in what the solver leaves of the budget."""
        n_centres = len(self.centres)
        spare_bytes = self.data.budget - solver_bytes(n_centres, self.data.X.shape[0])
        max_rows = spare_bytes // (FLOAT32_BYTES * n_centres)
        return [block for block in self._blocks if block.stop <= max_rows]

    def kernel_blocks(self) -> Iterator[tuple[slice, Tensor]]:
        """Each block of rows with its part of K, which is valid only until the next is taken."""
        buffer = None
        for block in self._blocks:
            if block.stop <= len(self._cache):
                yield block, self._cache[block]
                continue
            n_rows = block.stop - block.start
            if buffer is None:
                buffer = allocate(n_rows, len(self.centres), self.data.device)
            yield block, self._compute(block, out=buffer[:n_rows])

    def _compute(self, block: slice, *, out: Tensor) -> Tensor:
        return self._kernel(self.data[self.rows[block]], out)


def _tiles(kernel: Tensor, n_vectors: int) -> Tensor:
    """A view of a block as (n_tiles, rows of a tile, n_centres), with one tile unless more pay."""
    pays = kernel.is_cpu and n_vectors <= _MAX_VECTORS_TO_TILE
    n_tiles = _N_TILES if pays and len(kernel) % _N_TILES == 0 else 1
    return kernel.unflatten(0, (n_tiles, -1))
