"""Preconditioned L-BFGS on a batch of problems, so that one pass over the data serves them all."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import vecdot

# The number of past steps that shape the next one. This is the usual choice.
_MEMORY = 10
# Progress is judged over this many iterations, since a rejected step gains nothing.
_PATIENCE = 5
# Armijo's condition, with its usual constant: a step must gain this share of what its slope says.
_SUFFICIENT_DECREASE = 1e-4
# A step is remembered only if the slope along it rose by this share: less would be rounding.
_MIN_SLOPE_CHANGE = 1e-6
# Keeps divisions by a curvature finite.
_MIN_CURVATURE = 1e-30
# Where the surface curves down there is nothing to learn from a step, so the next is longer.
_LENGTHEN = 2.0
# Each rejected step costs a whole iteration, so backtracking goes faster than by halves.
_SHORTEN = 0.25
# A gain below this share of the value is rounding.
_NEGLIGIBLE_GAIN = 1e-12


@dataclass(frozen=True)
class Stopping:
    """When an iterative solver stops."""

    max_iter: int
    tol: float
    """A problem has converged when its last few steps together gained less than this share."""


@dataclass(frozen=True)
class Minimum:
    """Where each problem of a batch ended."""

    point: Tensor
    """(n_problems, n_unknowns)."""
    history: Tensor
    """(n_problems, 1 + n_iter): the objective at the start and after each iteration."""
    converged: Tensor
    """(n_problems,)."""


@dataclass(frozen=True, kw_only=True)
class _Iterate:
    """Each problem's point, with the objective there. "Scaled" means preconditioned."""

    point: Tensor
    value: Tensor
    gradient: Tensor
    scaled_gradient: Tensor

    def moved_to(self, other: "_Iterate", *, where: Tensor) -> "_Iterate":
        """`other` for the problems that `where` marks, and this one for the rest."""
        rows = where[:, None]
        return _Iterate(
            point=torch.where(rows, other.point, self.point),
            value=torch.where(where, other.value, self.value),
            gradient=torch.where(rows, other.gradient, self.gradient),
            scaled_gradient=torch.where(rows, other.scaled_gradient, self.scaled_gradient),
        )


@dataclass(frozen=True, kw_only=True)
class _Correction:
    """A step s, the gradient's change y over it, y preconditioned, and 1/(s·y).

    The last three are 0 for a problem that learned nothing from the step.
    """

    step: Tensor
    change: Tensor
    scaled_change: Tensor
    inverse_curvature: Tensor


def lbfgs(
    objective: Callable[[Tensor], tuple[Tensor, Tensor]],
    start: Tensor,
    precondition: Callable[[Tensor], Tensor],
    stopping: Stopping,
) -> Minimum:
    """Minimise from each row of `start`, which is (n_problems, n_unknowns).

    `objective` returns each row's value and gradient. `precondition` multiplies gradients by the
    inverse of an approximate Hessian.

    Every iteration is one evaluation, with no inner line search. A problem whose step fails stays
    where it is and tries a shorter one in the next iteration, while the others move on.
    """

    def evaluate(point: Tensor) -> _Iterate:
        value, gradient = objective(point)
        return _Iterate(
            point=point, value=value, gradient=gradient, scaled_gradient=precondition(gradient)
        )

    current = evaluate(start)
    corrections: deque[_Correction] = deque(maxlen=_MEMORY)
    step_length = torch.ones_like(current.value)
    hessian_scale = torch.ones_like(current.value)
    converged = torch.zeros_like(current.value, dtype=torch.bool)
    history = [current.value]
    for _ in range(stopping.max_iter):
        step = -step_length[:, None] * _two_loop_recursion(current, hessian_scale, corrections)
        trial = evaluate(current.point + step)
        slope = vecdot(step, current.gradient)
        accepted = (trial.value <= current.value + _SUFFICIENT_DECREASE * slope) & ~converged

        change = trial.gradient - current.gradient
        scaled_change = trial.scaled_gradient - current.scaled_gradient
        curvature = vecdot(step, change)
        curves_up = (curvature > -_MIN_SLOPE_CHANGE * slope) & (curvature > _MIN_CURVATURE)
        informative = accepted & curves_up
        correction = _Correction(
            step=step,
            change=torch.where(informative[:, None], change, 0.0),
            scaled_change=torch.where(informative[:, None], scaled_change, 0.0),
            inverse_curvature=torch.where(informative, 1 / curvature, 0.0),
        )
        corrections.append(correction)
        change_size = vecdot(correction.change, correction.scaled_change).clamp_min(_MIN_CURVATURE)
        hessian_scale = torch.where(informative, curvature / change_size, hessian_scale)

        length_factor = torch.where(accepted, _LENGTHEN, _SHORTEN).to(step_length.dtype)
        step_length = torch.where(informative, 1.0, step_length * length_factor)
        current = current.moved_to(trial, where=accepted)
        history.append(current.value)

        if len(history) > _PATIENCE:
            converged |= _has_converged(history, slope, step_length, stopping.tol)
            if converged.all():
                break
    return Minimum(current.point, torch.stack(history, dim=1), converged)


def _two_loop_recursion(
    current: _Iterate, hessian_scale: Tensor, corrections: Sequence[_Correction]
) -> Tensor:
    """The gradient times L-BFGS's inverse Hessian, which starts from scale × preconditioner.

    The preconditioner is linear, so the first loop updates its image of the gradient alongside the
    gradient, and it need not be applied again.
    """
    gradient = current.gradient
    scaled_gradient = current.scaled_gradient
    coefficients = []
    for past in reversed(corrections):
        coefficient = (past.inverse_curvature * vecdot(past.step, gradient))[:, None]
        gradient = torch.addcmul(gradient, coefficient, past.change, value=-1)
        scaled_gradient = torch.addcmul(scaled_gradient, coefficient, past.scaled_change, value=-1)
        coefficients.append(coefficient)

    direction = hessian_scale[:, None] * scaled_gradient
    for past, coefficient in zip(corrections, reversed(coefficients), strict=True):
        overlap = (past.inverse_curvature * vecdot(past.change, direction))[:, None]
        direction.addcmul_(coefficient - overlap, past.step)
    return direction


def _has_converged(history: list[Tensor], slope: Tensor, step_length: Tensor, tol: float) -> Tensor:
    """Whether each problem gained little of late, and its last step's slope promised no more."""
    value = history[-1]
    gain = torch.maximum(history[-1 - _PATIENCE] - value, slope.abs())
    # Growing steps mean that it is still leaving a saddle, however little they gain.
    has_settled = (step_length <= 1) | (gain <= _NEGLIGIBLE_GAIN * value.abs())
    return has_settled & (gain <= tol * value.abs())
