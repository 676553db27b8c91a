"""The kernel between training rows and centres, as an operator within a memory budget."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.kernels.memory import free_bytes
from sdulearn.kernels.rbf import RBFExpansion, rbf_kernel
from sdulearn.kernels.table import Table, blocks

_MOST_CACHE_BYTES = 4 << 30


class Design:
    """K(rows, centres). Rows that fit in memory are cached, and the others recomputed."""

    def __init__(
        self,
        table: Table,
        rows: NDArray[np.int64],
        centres: Tensor,
        gamma: float,
        *,
        cached: bool = True,
    ) -> None:
        self.table, self.rows, self.centres, self.gamma = table, rows, centres, gamma
        fitting = _cache_bytes(table.device) // (4 * len(centres)) if cached else 0
        self._cache = centres.new_empty(min(len(rows), fitting), len(centres))
        for block in blocks(len(self._cache), len(centres), table.device):
            rbf_kernel(table[rows[block]], centres, gamma, out=self._cache[block])

    def __getitem__(self, positions: NDArray[np.int64]) -> Tensor:
        if len(self._cache) == len(self.rows):
            return self._cache[positions]
        return rbf_kernel(self.table[self.rows[positions]], self.centres, self.gamma)

    def apply(self, weights: Tensor) -> Tensor:
        """Scores (models, rows) of the weights (models, centres)."""
        return torch.cat([weights @ kernel.T for _, kernel in self._blocks()], dim=1)

    def pull_back(self, slopes: Tensor) -> Tensor:
        """The gradient by the weights, given the gradient by the scores."""
        total = slopes.new_zeros(len(slopes), len(self.centres))
        for block, kernel in self._blocks():
            total.addmm_(slopes[:, block], kernel)
        return total

    def gram(self) -> Tensor:
        """K(centres, centres) in float64: ‖g‖² is its quadratic form."""
        centres = self.centres.double()
        return rbf_kernel(centres, centres, self.gamma).fill_diagonal_(1)

    def expansion(self, weights: Tensor, bias: float) -> RBFExpansion:
        origin, scales = self.table.origin, self.table.scales
        return RBFExpansion(weights.double(), bias, origin, scales, self.centres, self.gamma)

    def _blocks(self) -> Iterator[tuple[slice, Tensor]]:
        cached = len(self._cache)
        yield slice(cached), self._cache
        for part in blocks(len(self.rows) - cached, len(self.centres), self.table.device):
            block = slice(cached + part.start, cached + part.stop)
            yield block, rbf_kernel(self.table[self.rows[block]], self.centres, self.gamma)


def scores_of(expansions: list[RBFExpansion], table: Table, rows: NDArray[np.int64]) -> Tensor:
    """The (models, rows) scores of expansions that differ only in their weights and biases."""
    first = expansions[0]
    design = Design(table.scaled(first.scales), rows, first.centres, first.gamma, cached=False)
    weights = torch.stack([expansion.weights for expansion in expansions]).float()
    return design.apply(weights) + weights.new_tensor([[e.bias] for e in expansions])


def _cache_bytes(device: torch.device) -> int:
    half = free_bytes(device) // 2
    return half if device.type == "cuda" else min(half, _MOST_CACHE_BYTES)
