"""A user's rows, read in blocks as centred tensors."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from sdulearn.kernels.memory import default_budget, free_bytes

Matrix = Any
"""A two-dimensional NumPy array, or a SciPy matrix in CSR form."""

# A block of this many numbers stays in a processor's cache. A GPU needs more to be kept busy.
_CPU_BLOCK, _LARGEST_GPU_BLOCK = 1 << 20, 1 << 26
# Squared lengths of rows within this range are finite in float32.
_LARGEST = 1e15


def blocks(n_rows: int, width: int, device: torch.device) -> Iterator[slice]:
    """Split rows into blocks for work that holds `width` numbers for each row."""
    size = _CPU_BLOCK
    if device.type == "cuda":  # A power of 2, so that a little more or less memory changes nothing.
        size = min(_LARGEST_GPU_BLOCK, 1 << (free_bytes(device) // 256).bit_length())
    step = max(256, size // max(width, 1) // 64 * 64)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Send an array without waiting for the work that a GPU has queued."""
    return torch.from_numpy(array).to(device, non_blocking=True)


def read_rows(X: Matrix, rows: slice | NDArray[np.int64], device: torch.device) -> Tensor:
    """A dense float64 copy of some rows."""
    block = X[rows].toarray() if sparse.issparse(X) else X[rows]
    return to_device(np.array(block, dtype=np.float64, order="C"), device)


def centre(
    points: Tensor, origin: Tensor, dtype: torch.dtype, scales: Tensor | None = None
) -> Tensor:
    """Subtract the origin *before* rounding to `dtype`, so that large offsets cost no digits."""
    moved = points - origin
    if scales is not None:
        moved *= scales
    return moved if dtype == torch.float64 else moved.clamp_(-_LARGEST, _LARGEST).to(dtype)


class Table:
    """Training rows. Indexing gives float32 (row − origin)·scales on the device."""

    def __init__(
        self, X: Matrix, rows: NDArray[np.int64], device: torch.device, budget: int | None = None
    ) -> None:
        """Take the origin and the spread from `rows` alone: others may be held out.

        `budget` is the bytes that a fit may hold on the device beside `X`.
        """
        self.X, self.device, self.width = X, device, X.shape[1]
        self.budget = default_budget(X, device) if budget is None else budget
        self._resident = None
        if _stays_on(device, X, self.budget):
            self._resident = torch.empty(X.shape, dtype=torch.float64, device=device)
            for block in blocks(len(X), self.width, device):
                self._resident[block] = read_rows(X, block, device)
            self.budget -= self._resident.nbytes
        evenly = np.linspace(0, len(rows) - 1, min(len(rows), 512)).astype(np.int64)
        self._sample = read_rows(X, rows[evenly], device)
        # Medians, here and in `spread`, so that one far outlier moves neither.
        self.origin = self._sample.median(dim=0).values
        self.scales = torch.ones_like(self.origin)

    def scaled(self, scales: Tensor) -> "Table":
        """The same rows with other scales, which replace the present ones."""
        table = copy.copy(self)
        table.scales = scales
        vars(table).pop("distances", None)
        return table

    @cached_property
    def distances(self) -> Tensor:
        """Squared distances within a sample of the rows, without the zeros."""
        distances = torch.pdist(self._sample * self.scales).square()
        return distances[distances > 0]

    @property
    def spread(self) -> float:
        """The median squared distance between different rows."""
        return float(self.distances.median()) if len(self.distances) else 1.0

    def __getitem__(self, rows: NDArray[np.int64]) -> Tensor:
        out = torch.empty(len(rows), self.width, dtype=torch.float32, device=self.device)
        for block in blocks(len(rows), self.width, self.device):
            if self._resident is None:
                points = read_rows(self.X, rows[block], self.device)
            else:
                points = self._resident[to_device(rows[block].copy(), self.device)]
            out[block] = centre(points, self.origin, torch.float32, self.scales)
        return out


def _stays_on(device: torch.device, X: Matrix, budget: int) -> bool:
    """A GPU keeps dense rows that take up to half its budget. Others are sent block by block."""
    return device.type == "cuda" and not sparse.issparse(X) and 8 * X.size <= budget // 2
