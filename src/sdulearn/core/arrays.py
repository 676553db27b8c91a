"""The forms of array that users may pass, and their rows read a block at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from sdulearn.core.devices import free_bytes
from sdulearn.core.types import Matrix, Positions

ARRAY_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
"""Arguments for scikit-learn's checks that leave floating-point input uncopied."""

# A block of this many numbers stays in a processor's cache.
_CPU_BLOCK = 1 << 20
# A GPU needs larger blocks to be kept busy.
_MAX_GPU_BLOCK = 1 << 26
# Work on a block holds several float64 arrays of its size, and must leave most memory free.
_FREE_BYTES_PER_NUMBER = 256
# Matrix products of fewer rows are slow.
_MIN_BLOCK_ROWS = 256
# Blocks of a multiple of this many rows start at aligned addresses.
_ROW_MULTIPLE = 64
# The squared length of a point with no larger coordinate is finite in float32.
_MAX_COORDINATE = 1e15


def from_torch(values: Any) -> Any:
    """Turn a tensor into its NumPy or SciPy counterpart. Anything else passes through."""
    if not isinstance(values, torch.Tensor):
        return values
    values = values.detach().cpu()
    if values.dtype == torch.bfloat16:
        values = values.float()  # NumPy has no bfloat16.
    if values.layout == torch.strided:
        return values.numpy()
    values = values.to_sparse_coo().coalesce()
    rows, columns = values.indices().int().numpy()  # Much of scikit-learn refuses int64 here.
    return sparse.csr_array((values.values().numpy(), (rows, columns)), tuple(values.shape))


def blocks(
    n_rows: int, numbers_per_row: int, device: torch.device, *, max_rows: int | None = None
) -> Iterator[slice]:
    """Split `n_rows` rows into slices, for work that holds `numbers_per_row` for each row."""
    fitting_rows = _block_size(device) // max(numbers_per_row, 1)
    step = max(_MIN_BLOCK_ROWS, fitting_rows // _ROW_MULTIPLE * _ROW_MULTIPLE)
    if max_rows is not None:
        step = min(step, max_rows)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def map_blocks(
    function: Callable[[Tensor], Tensor],
    points: Tensor,
    numbers_per_row: int,
    *,
    max_rows: int | None = None,
) -> Tensor:
    """Apply `function` to each block of `points`, and concatenate the results."""
    # With no points there is one empty block, so that the result has the right shape.
    slices = blocks(max(len(points), 1), numbers_per_row, points.device, max_rows=max_rows)
    return torch.cat([function(points[block]) for block in slices])


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Send an array without waiting for the work that a GPU has queued."""
    return torch.from_numpy(array).to(device, non_blocking=True)


def read_rows(X: Matrix, rows: slice | Positions, device: torch.device) -> Tensor:
    """A dense float64 copy of some rows of `X`, as (n_rows, n_features)."""
    block = X[rows].toarray() if sparse.issparse(X) else X[rows]
    return to_device(np.array(block, dtype=np.float64, order="C"), device)


def centre(
    points: Tensor, origin: Tensor, dtype: torch.dtype, scales: Tensor | None = None
) -> Tensor:
    """(points − origin)·scales in `dtype`, for float64 points of shape (n_points, n_features).

    The origin is subtracted *before* rounding, so that large offsets cost no digits.
    """
    centred = points - origin
    if scales is not None:
        centred *= scales
    if dtype == torch.float64:
        return centred
    return centred.clamp_(-_MAX_COORDINATE, _MAX_COORDINATE).to(dtype)


def _block_size(device: torch.device) -> int:
    """How many numbers a block may hold."""
    if device.type != "cuda":
        return _CPU_BLOCK
    affordable = free_bytes(device) // _FREE_BYTES_PER_NUMBER
    # A power of 2, so that a little more or less free memory changes no result.
    return min(_MAX_GPU_BLOCK, 1 << affordable.bit_length())
