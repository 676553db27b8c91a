"""Linear algebra that withstands rounding, and the norms in which a change is measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from sdulearn.core.errors import InputError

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


@dataclass(frozen=True)
class Norm:
    """An ℓₚ norm with p = `order`. Its functions take (n_points, n_features), a row at a time."""

    order: float
    steepest: Callable[[Tensor], Tensor]
    """The direction of steepest ascent: the change of length 1 that gains most along a gradient."""
    project: Callable[[Tensor, float], Tensor]
    """The Euclidean projection of a change on the ball of a radius."""

    @property
    def dual_order(self) -> float:
        """The norm of a gradient in this order is the most that a change of length 1 gains."""
        return math.inf if self.order == 1 else 1 / (1 - 1 / self.order)

    def length(self, change: Tensor) -> Tensor:
        """The norm of each row, as (n_points,)."""
        return torch.linalg.vector_norm(change, ord=self.order, dim=1)

    def l2_factor(self, n_features: int) -> float:
        """The ℓ₂ radius of the smallest ball around this norm's unit ball."""
        return math.sqrt(n_features) if self.order == math.inf else 1.0


def unit(vectors: Tensor) -> Tensor:
    """Scale each row to ℓ₂ length 1. A row of zeros stays."""
    return torch.nn.functional.normalize(vectors, dim=1, eps=torch.finfo(vectors.dtype).tiny)


def _largest_entry(gradient: Tensor) -> Tensor:
    """The steepest ℓ₁ step, which is all in the feature with the largest gradient."""
    feature = gradient.abs().argmax(dim=1, keepdim=True)
    direction = gradient.gather(1, feature).sign()
    return torch.zeros_like(gradient).scatter_(1, feature, direction)


def _project_l2(change: Tensor, radius: float) -> Tensor:
    length = change.norm(dim=1, keepdim=True)
    return change * torch.where(length > radius, radius / length, 1.0)


def _project_linf(change: Tensor, radius: float) -> Tensor:
    return change.clamp(-radius, radius)


def _project_l1(change: Tensor, radius: float) -> Tensor:
    """Soft thresholding, at the one threshold that leaves a total of `radius`."""
    sizes = change.abs()
    largest_first = sizes.sort(dim=1, descending=True).values
    n_kept = torch.arange(1, change.shape[1] + 1, device=change.device)
    candidates = (largest_first.cumsum(dim=1) - radius) / n_kept
    threshold = candidates.amax(dim=1, keepdim=True).clamp_min(0)
    return change.sign() * (sizes - threshold).clamp_min(0)


NORMS = {
    "l2": Norm(order=2, steepest=unit, project=_project_l2),
    "linf": Norm(order=math.inf, steepest=torch.sign, project=_project_linf),
    "l1": Norm(order=1, steepest=_largest_entry, project=_project_l1),
}


def get_norm(name: str) -> Norm:
    """The norm called "l2", "linf" or "l1"."""
    if name not in NORMS:
        raise InputError(f"norm is {name!r}. Choose one of {', '.join(map(repr, NORMS))}.")
    return NORMS[name]


def enclosing_l2_radius(epsilon: float, norm: str, n_features: int) -> float:
    """The radius of the smallest ℓ₂ ball that holds every change of size `epsilon` in `norm`."""
    return epsilon * get_norm(norm).l2_factor(n_features)
