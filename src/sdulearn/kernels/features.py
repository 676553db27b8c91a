"""Explicit features of the RBF kernel, on which a kernel model is a linear one."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.kernels.centres import choose_centres
from sdulearn.kernels.memory import check_memory
from sdulearn.kernels.rbf import RBFExpansion, rbf_kernel
from sdulearn.kernels.table import Table, blocks

_MOST_EXACT_ROWS = 6000
_MOST_CENTRES, _MOST_ENTRIES = 2000, 1 << 28
_JITTER = 1e-8


class Features:
    """`matrix` is Φ, in float64, with ΦΦᵀ the kernel on the rows or its Nyström approximation.

    So f = Φw at the rows, and ‖f‖ = ‖w‖.
    """

    def __init__(
        self,
        table: Table,
        rows: NDArray[np.int64],
        gamma: float,
        n_centres: int | None,
        rng: np.random.Generator,
    ) -> None:
        """With a centre for each row the kernel is exact. None takes that where it is cheap."""
        count = len(rows)
        if n_centres is None and count > _MOST_EXACT_ROWS:
            n_centres = max(100, min(_MOST_CENTRES, _MOST_ENTRIES // count))
        size = min(n_centres or count, count)
        check_memory(
            8 * size * (count + 3 * size + 2 * table.width),
            table.device,
            f"A kernel of {count:,} rows and {size:,} centres",
            "Lower n_components, or use PairClassifier or QSGClassifier, which need less.",
        )
        self.table, self.gamma = table, gamma
        self.centres = table[rows] if size == count else choose_centres(table, rows, size, rng)
        centres = self.centres.double()
        gram = rbf_kernel(centres, centres, gamma).fill_diagonal_(1 + _JITTER)
        self.matrix = self._factor = stable_cholesky(gram)
        if size < count:
            self.matrix = gram.new_empty(count, len(centres))
            for block in blocks(count, len(centres), table.device):
                kernel = rbf_kernel(table[rows[block]].double(), centres, gamma)
                whitened = torch.linalg.solve_triangular(self._factor, kernel.T, upper=False)
                self.matrix[block] = whitened.T

    def expansion(self, weights: Tensor) -> RBFExpansion:
        on_centres = torch.linalg.solve_triangular(self._factor.T, weights[:, None], upper=True)
        origin, scales = self.table.origin, self.table.scales
        return RBFExpansion(on_centres[:, 0], 0.0, origin, scales, self.centres, self.gamma)


def stable_cholesky(matrix: Tensor) -> Tensor:
    """Factorise, adding to the diagonal in place if rounding has left the matrix indefinite."""
    jitter = 1e-6 * matrix.diagonal().max()
    for _ in range(8):
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if not failed:
            return factor
        matrix.diagonal().add_(jitter)
        jitter = jitter * 10
    return torch.linalg.cholesky(matrix)
