"""Local kernels: each cell of a tree has its own bias and centres, which only its rows meet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.nn.functional import pad

from sdulearn.core.arrays import blocks, centre, read_rows, to_device
from sdulearn.core.devices import FLOAT32_BYTES, allocate, full_float32
from sdulearn.core.kernels import kernel_to
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Positions
from sdulearn.expansions.local import LocalExpansion, LocalMulticlassExpansion
from sdulearn.models.pair.cells import Cells, Members, cells_of_rows
from sdulearn.models.pair.cross_fit import ALL

# The matrices are float32. This share of their diagonal outweighs its rounding.
_JITTER = 1e-5
# The jitter grows tenfold each time, so the last one outweighs the matrix.
_MAX_ATTEMPTS = 8


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Cells of about one size, whose rows are padded to the same number."""

    cells: Tensor
    """(n_cells,)."""
    rows: Positions
    """(n_cells, n_rows): positions in X."""
    indices: Tensor
    """(n_cells, n_rows): into the fit's rows. Padding has the index after the last row."""

    def take(self, padded_values: Tensor) -> Tensor:
        """(n_cells, n_functions, n_rows), from (n_functions, all rows + 1) values."""
        taken = padded_values.index_select(1, self.indices.flatten())
        return taken.unflatten(1, self.indices.shape).transpose(0, 1).contiguous()


class LocalOperator:
    """Each cell's (n_centres + 1, n_rows) kernel matrix, whose last row of ones is the bias's.

    Weights are (n_cells, n_functions, n_centres + 1), and scores are (n_functions, n_rows), both in
    float32. The batches that fit in `cache_bytes` are kept and the others recomputed, which changes
    no result.
    """

    def __init__(
        self, data: TrainingData, cells: Cells, members: Members, cache_bytes: int
    ) -> None:
        self.cells = cells
        self.n_rows = len(members.rows)
        self.n_weights = cells.centres.shape[1] + 1
        self.data = data
        self._batches = list(_batches(members, self.n_weights + data.n_features, data.device))

        ends = np.cumsum([0] + [batch.rows.size for batch in self._batches])
        ends = ends[ends * self.n_weights * FLOAT32_BYTES <= max(cache_bytes, 0)]
        memory = allocate(int(ends[-1]), self.n_weights, data.device)
        self._cache = [
            self._compute(batch, out=memory[start:end])
            for batch, start, end in zip(self._batches, ends, ends[1:], strict=False)
        ]

    def matvec(self, weights: Tensor) -> Tensor:
        """The scores of these weights."""
        scores = weights.new_empty(weights.shape[1], self.n_rows + 1)
        for batch, kernel in self.kernel_batches():
            by_cell = weights[batch.cells] @ kernel
            scores.index_copy_(1, batch.indices.flatten(), by_cell.transpose(0, 1).flatten(1))
        return scores[:, :-1]

    def rmatvec(self, grad_scores: Tensor) -> Tensor:
        """The gradient of the weights, from that of the scores."""
        padded = pad(grad_scores, (0, 1))
        grad_weights = padded.new_empty(self.cells.tree.n_cells, len(padded), self.n_weights)
        for batch, kernel in self.kernel_batches():
            grad_weights[batch.cells] = batch.take(padded) @ kernel.mT
        return grad_weights

    def gram(self, batch: Batch) -> Tensor:
        """The kernel among each cell's centres, with a 1 for the bias: the penalty's matrix."""
        # In float32, far centres would give it negative eigenvalues, and the objective no minimum.
        centres = self._centres(batch).double()
        gram = kernel_to(centres, self.cells.gamma)(centres).float()
        gram[:, -1] = 0
        gram[:, :, -1] = 0
        gram.diagonal(dim1=1, dim2=2).fill_(1)
        return gram

    def kernel_batches(self) -> Iterator[tuple[Batch, Tensor]]:
        """Each batch with its (n_cells, n_centres + 1, n_rows) kernel matrices."""
        yield from zip(self._batches, self._cache, strict=False)
        for batch in self._batches[len(self._cache) :]:
            out = allocate(batch.rows.size, self.n_weights, self.data.device)
            yield batch, self._compute(batch, out=out)

    def _compute(self, batch: Batch, *, out: Tensor) -> Tensor:
        points = read_rows(self.data.X, batch.rows.ravel(), self.data.device)
        origins = self.cells.origins[batch.cells, None]
        scales = self.cells.scales[batch.cells, None]
        points = centre(points.unflatten(0, batch.rows.shape), origins, torch.float32, scales)
        # With the rows last, products with a few vectors are a third faster.
        kernel = out.view(len(batch.cells), self.n_weights, -1)
        kernel_to(points, self.cells.gamma)(self._centres(batch), kernel)
        kernel[:, -1] = 1
        return kernel

    def _centres(self, batch: Batch) -> Tensor:
        """With one more, whose kernel is overwritten."""
        return pad(self.cells.centres[batch.cells], (0, 0, 0, 1))


def _batches(members: Members, numbers_per_row: int, device: torch.device) -> Iterator[Batch]:
    """Every cell once, from the largest down, so that a batch needs little padding."""
    n_rows = len(members.rows)
    rows_per_batch = next(blocks(n_rows, numbers_per_row, device)).stop
    remaining = np.argsort(-members.counts, kind="stable")
    while len(remaining):
        size = max(int(members.counts[remaining[0]]), 1)
        cells, remaining = np.split(remaining, [max(rows_per_batch // size, 1)])
        indices, is_real = members.first(size, cells)
        yield Batch(
            cells=to_device(cells, device),
            rows=members.rows[indices],
            indices=to_device(np.where(is_real, indices, n_rows), device),
        )


@dataclass(frozen=True, kw_only=True)
class LocalModels:
    """Models on the same cells."""

    data: TrainingData
    cells: Cells
    weights: Tensor
    """(n_models, n_scores, n_cells, n_centres + 1), float32. The last of a cell is its bias."""
    alpha: float

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        operator = LocalOperator(self.data, self.cells, members_of(self.data, self.cells, rows), 0)
        weights = self.weights[models]
        return operator.matvec(weights.flatten(0, 1).transpose(0, 1)).unflatten(
            0, weights.shape[:2]
        )

    def scaled(self, factor: float) -> "LocalModels":
        return replace(self, weights=self.weights * factor)

    def function(self) -> LocalExpansion | LocalMulticlassExpansion:
        weights = self.weights[0].double().permute(1, 2, 0)
        arrays: dict[str, Any] = {
            "weights": weights[:, :-1].contiguous(),
            "biases": weights[:, -1].contiguous(),
            "normals": self.cells.tree.normals,
            "offsets": self.cells.tree.offsets,
            "origins": self.cells.origins,
            "cell_scales": self.cells.scales,
            "centres": self.cells.centres,
        }
        if weights.shape[-1] == 1:
            return LocalExpansion(**arrays, bias=0.0, gamma=self.cells.gamma)
        return LocalMulticlassExpansion(**arrays, gamma=self.cells.gamma)


def members_of(data: TrainingData, cells: Cells, rows: Positions) -> Members:
    """Some rows, sorted into existing cells."""
    cell_of_row = cells_of_rows(cells.tree, data, rows)
    return Members.of(rows, cell_of_row, n_cells=cells.tree.n_cells, by=np.arange(len(rows)))


class LocalBasis:
    """A function's weights are those of each cell in turn, and its norm is Σ (‖g‖² + bias²).

    The preconditioner is each cell's Hessian KᵀDK + α·K(centres, centres), for the (n_rows,)
    `curvatures` D. Pairs that cross cells couple them only weakly, so these blocks are most of the
    whole Hessian. All the alphas share it, so they should be near each other.
    """

    def __init__(
        self, operator: LocalOperator, alphas: Sequence[float], curvatures: Tensor
    ) -> None:
        self.alphas = alphas
        self._operator = operator
        self._curvatures = curvatures / operator.n_rows
        shape = (operator.cells.tree.n_cells, operator.n_weights, operator.n_weights)
        self._grams = curvatures.new_empty(shape)
        self._inverse_factors = curvatures.new_empty(shape)
        padded = pad(self._curvatures[None], (0, 1))
        for batch, kernel in operator.kernel_batches():
            gram = operator.gram(batch)
            gram.diagonal(dim1=1, dim2=2).add_(_JITTER)
            with full_float32(kernel.device):
                hessian = (kernel * batch.take(padded)) @ kernel.mT
            hessian.add_(gram, alpha=alphas[len(alphas) // 2])
            self._grams[batch.cells] = gram
            self._inverse_factors[batch.cells] = _inverse_factors(hessian)

    def matvec(self, weights: Tensor) -> Tensor:
        return self._operator.matvec(self._by_cell(weights))

    def rmatvec(self, grad_scores: Tensor) -> Tensor:
        return _by_function(self._operator.rmatvec(grad_scores))

    def gram_product(self, weights: Tensor) -> Tensor:
        return _by_function(self._by_cell(weights) @ self._grams)

    def precondition(self, grad_weights: Tensor) -> Tensor:
        factors = self._inverse_factors
        return _by_function(self._by_cell(grad_weights) @ factors.mT @ factors)

    def project(self, scores: Tensor) -> Tensor:
        """A ridge regression, weighted by the curvatures."""
        return self.precondition(self.rmatvec(scores * self._curvatures))

    def models(self, weights: Tensor, alpha: float) -> LocalModels:
        return LocalModels(
            data=self._operator.data,
            cells=self._operator.cells,
            weights=weights.unflatten(-1, (-1, self._operator.n_weights)),
            alpha=alpha,
        )

    def _by_cell(self, weights: Tensor) -> Tensor:
        return weights.unflatten(1, (-1, self._operator.n_weights)).transpose(0, 1).contiguous()


def _by_function(by_cell: Tensor) -> Tensor:
    return by_cell.transpose(0, 1).flatten(1)


def _inverse_factors(hessians: Tensor) -> Tensor:
    """L⁻¹ for the Cholesky factor L of each matrix, with as much jitter as that one needs."""
    diagonals = hessians.diagonal(dim1=1, dim2=2)
    jitters = _JITTER * diagonals
    diagonals += jitters
    for _ in range(_MAX_ATTEMPTS):
        factors, failures = torch.linalg.cholesky_ex(hessians)
        if not failures.any():
            break
        jitters *= 10
        diagonals += jitters * (failures > 0)[:, None]
    identity = torch.eye(hessians.shape[1], dtype=hessians.dtype, device=hessians.device)
    return solve_triangular(factors, identity, upper=False)
