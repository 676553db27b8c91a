"""What the two stochastic descents in the kernel's Hilbert space share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from sdulearn.backend.arrays import Positions
from sdulearn.backend.training_data import TrainingData
from sdulearn.estimation.risks import Risk
from sdulearn.expansions.base import Expansion
from sdulearn.objectives.robust_risk import RobustRisk


@dataclass(frozen=True)
class DescentProblem:
    """Minimise `objective` over the Hilbert space of the RBF kernel with this `gamma`."""

    data: TrainingData
    rows: Positions
    """Every row that a batch may hold."""
    batches: Iterable[Risk]
    """One sample of the risk for each step."""
    sample: Risk
    """The one sample of the risk on which the learning curve is measured."""
    objective: RobustRisk
    gamma: float


@dataclass(frozen=True)
class Steps:
    """A schedule of `count` steps of one `size`, with tail averaging."""

    count: int
    size: float
    averaged: int = 1
    """The result is the mean of this many last iterates, which all lie on the same basis."""

    def share(self, step: int) -> float:
        """The weight in the result of the iterate after `step`, which counts from 0."""
        if step < self.count - self.averaged:
            return 0.0
        return 1 / self.averaged

    def averaged_after(self, n_steps: int) -> int:
        """How many iterates a descent of `n_steps` would average, to keep the same share."""
        return max(1, round(self.averaged * n_steps / self.count))


@dataclass(frozen=True)
class Descent:
    """The solution of a `DescentProblem`."""

    expansion: Expansion
    history: list[float]
    """The learning curve: the objective on the problem's `sample` after each step."""
    norm: float
    """‖f‖ of the last iterate, as the steps have tracked it."""
    averaged_norm: float
    """The mean of that over the averaged iterates, which bounds the result's norm from above."""


class DescentSolver(Protocol):
    """A solver is built with its own settings, and all are called alike."""

    def solve(self, problem: DescentProblem) -> Descent: ...


def shrink_and_norm(
    norm: Tensor, step_size: float, grad_norm: Tensor, overlap: Tensor, length: Tensor
) -> tuple[Tensor, Tensor]:
    """The factor `shrink` of the gradient step f ← shrink·f − step_size·d, and the new ‖f‖.

    The objective depends on f through its norm, with the derivative `grad_norm`, and through its
    scores, with the gradient c. The first gives `shrink` and the second d = Σᵢ cᵢ·k(xᵢ, ·).
    `norm` is ‖f‖, `overlap` is ⟨f, d⟩ = Σᵢ cᵢ·f(xᵢ), and `length` is ‖d‖.
    """
    shrink = torch.where(norm > 0, 1 - step_size * grad_norm / norm, 1.0)
    # The pull towards f = 0 stops there. Past it, it would reverse and magnify the model.
    shrink = shrink.clamp_min(0)
    squared = (shrink * norm) ** 2 - 2 * step_size * shrink * overlap + (step_size * length) ** 2
    return shrink, squared.clamp_min(0).sqrt()
