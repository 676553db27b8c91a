"""Preconditioned L-BFGS on a batch of problems, so that one pass over the data serves them all."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

_MEMORY = 10
_PATIENCE = 5


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float
    """A problem has converged when its last few steps together gained less than this share."""


@dataclass(frozen=True)
class Minimum:
    point: Tensor
    """(problems, unknowns)."""
    history: Tensor
    """Each problem's objective after each evaluation, as (problems, evaluations)."""
    converged: Tensor


def lbfgs(
    objective: Callable[[Tensor], tuple[Tensor, Tensor]],
    start: Tensor,
    precondition: Callable[[Tensor], Tensor],
    stopping: Stopping,
) -> Minimum:
    """Minimise each row of `start`. `objective` returns each row's value and gradient.

    Every iteration is one evaluation. A problem whose step fails stays where it is and tries a
    shorter one in the next, while the others move on.
    """
    point = start
    value, gradient = objective(point)
    scaled = precondition(gradient)
    memory: deque[tuple[Tensor, Tensor, Tensor, Tensor]] = deque(maxlen=_MEMORY)
    length, scale = torch.ones_like(value), torch.ones_like(value)
    history, converged = [value], torch.zeros_like(value, dtype=torch.bool)
    for _ in range(stopping.max_iter):
        step = -length[:, None] * _newton_direction(gradient, scaled, scale, memory)
        trial_value, trial_gradient = objective(point + step)
        trial_scaled = precondition(trial_gradient)
        promised = _dot(step, gradient)
        accepted = (trial_value <= value + 1e-4 * promised) & ~converged

        change, scaled_change = trial_gradient - gradient, trial_scaled - scaled
        curvature = _dot(step, change)
        usable = accepted & (curvature > -1e-6 * promised) & (curvature > 1e-30)
        change = torch.where(usable[:, None], change, 0.0)
        scaled_change = torch.where(usable[:, None], scaled_change, 0.0)
        memory.append((step, change, scaled_change, torch.where(usable, 1 / curvature, 0.0)))
        scale = torch.where(usable, curvature / _dot(change, scaled_change).clamp_min(1e-30), scale)
        # Where the surface curves down there is nothing to learn from a step, so take longer ones.
        length = torch.where(usable, 1.0, length * torch.where(accepted, 2.0, 0.25))

        moved = accepted[:, None]
        point = torch.where(moved, point + step, point)
        gradient = torch.where(moved, trial_gradient, gradient)
        scaled = torch.where(moved, trial_scaled, scaled)
        value = torch.where(accepted, trial_value, value)
        history.append(value)
        if len(history) > _PATIENCE:
            gain = torch.maximum(history[-1 - _PATIENCE] - value, promised.abs())
            # Growing steps mean that it is still leaving a saddle, however little they gain.
            settled = (length <= 1) | (gain <= 1e-12 * value.abs())
            converged |= settled & (gain <= stopping.tol * value.abs())
            if converged.all():
                break
    return Minimum(point, torch.stack(history, dim=1), converged)


def _newton_direction(
    gradient: Tensor,
    scaled: Tensor,
    scale: Tensor,
    memory: deque[tuple[Tensor, Tensor, Tensor, Tensor]],
) -> Tensor:
    """The two-loop recursion. `scaled` tracks the preconditioner's image of `gradient`."""
    shares = []
    for step, change, scaled_change, inverse in reversed(memory):
        shares.append((inverse * _dot(step, gradient))[:, None])
        gradient = torch.addcmul(gradient, shares[-1], change, value=-1)
        scaled = torch.addcmul(scaled, shares[-1], scaled_change, value=-1)
    direction = scale[:, None] * scaled
    for (step, change, _, inverse), share in zip(memory, reversed(shares), strict=True):
        direction.addcmul_(share - (inverse * _dot(change, direction))[:, None], step)
    return direction


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return torch.linalg.vecdot(first, second)
