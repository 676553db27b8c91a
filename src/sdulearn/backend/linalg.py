"""Linear algebra that withstands rounding."""

import torch
from torch import Tensor

ROUNDING = 4 * torch.finfo(torch.float64).eps
"""The relative error that certificates allow for each float64 operation, with room to spare."""

# The first jitter, as a share of the largest diagonal entry. It is a few float32 roundings.
_MIN_JITTER = 1e-6
# The jitter grows tenfold each time, so the last one outweighs the matrix.
_MAX_ATTEMPTS = 8


def stable_cholesky(matrix: Tensor) -> Tensor:
    """The lower Cholesky factor of a positive semidefinite (n, n) matrix.

    If rounding has left the matrix indefinite, jitter is added to its diagonal, in place.
    """
    jitter = _MIN_JITTER * matrix.diagonal().max()
    for _ in range(_MAX_ATTEMPTS):
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if not failed:
            return factor
        matrix.diagonal().add_(jitter)
        jitter = jitter * 10
    return torch.linalg.cholesky(matrix)


def add_rows(sums: Tensor, indices: Tensor, values: Tensor) -> None:
    """Add each row of `values` to the row of `sums` that `indices` names, in a fixed order.

    Each of torch's two ways to do so adds from several threads on one kind of device, and then
    rounds differently from run to run.
    """
    if sums.is_cpu:
        sums.index_add_(0, indices, values)
    else:
        sums.index_put_((indices,), values, accumulate=True)
