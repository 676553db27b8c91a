"""What the solvers of a pointwise risk on explicit features share."""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from sdulearn.backend.arrays import blocks
from sdulearn.backend.linalg import stable_cholesky


@dataclass(frozen=True)
class LinearProblem:
    """Minimise Σᵢ aᵢ·ℓ(φᵢ·w) + bᵢ·ℓ(−φᵢ·w) + (α/2)‖w‖² over w. The solver brings the loss ℓ.

    A weight may be negative, but every risk has aᵢ + bᵢ ≥ 0. That makes the problem convex for
    the losses with ℓ(z) − ℓ(−z) = −z: the squared, the logistic and the double hinge.
    """

    features: Tensor
    """The φᵢ, as (n_rows, n_components)."""
    risk_weights: Tensor
    """The (aᵢ, bᵢ), as (n_rows, 2)."""
    alpha: float


@dataclass(frozen=True)
class LinearFit:
    """The solution of a `LinearProblem`."""

    weights: Tensor
    """w, as (n_components,)."""
    history: list[float]
    """The objective at each iteration. A closed form has none."""
    converged: bool


class LinearSolver(Protocol):
    """A solver is built with its own settings, and all are called alike."""

    def solve(self, problem: LinearProblem) -> LinearFit: ...


def curvature_factor(features: Tensor, row_weights: Tensor, ridge: float) -> Tensor:
    """The lower Cholesky factor of Σᵢ row_weightᵢ·φᵢφᵢᵀ + ridge·I."""
    n_rows, n_components = features.shape
    gram = features.new_zeros(n_components, n_components)
    for block in blocks(n_rows, n_components, features.device):
        gram.addmm_(features[block].T * row_weights[block], features[block])
    gram.diagonal().add_(ridge)
    return stable_cholesky(gram)
