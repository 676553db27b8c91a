"""Fit an expansion whose certificate holds at as many rows as possible."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sdulearn.kernels.design import Design
from sdulearn.kernels.rbf import RBFExpansion, affordable_order
from sdulearn.kernels.slopes import Slopes
from sdulearn.objectives.certified_margin import certified_margins
from sdulearn.solvers.lbfgs import Stopping, lbfgs
from sdulearn.solvers.preconditioner import Preconditioner


@dataclass(frozen=True)
class RobustFit:
    expansion: RBFExpansion
    alpha: float
    history: list[float]
    converged: bool


def fit_robust(
    design: Design,
    positive: Tensor,
    start: Tensor,
    alpha: float,
    radii: Sequence[float],
    stopping: Stopping,
    rng: np.random.Generator,
) -> RobustFit:
    """Minimise mean sigmoid(−2·certified margin) + (α/2)‖g‖² at each of `radii` in turn.

    `positive` holds each row's class, and `start` its first score. The loss is bounded, so rows
    that cannot be certified are given up: a convex loss would flatten the whole model for them.
    """
    hessian, slopes = Preconditioner(design, [alpha], rng), Slopes(design)
    order = affordable_order(design.table.width)

    def objective(point: Tensor, radius: float) -> tuple[Tensor, Tensor]:
        weights, bias = (part.detach().requires_grad_() for part in hessian.unpack(point)[:2])
        with torch.enable_grad():
            squared_norm = weights[0] @ hessian.gram @ weights[0]
            parts = *slopes.at(weights[0].float()), squared_norm.float(), bias.float()
            margins = certified_margins(*parts, gamma=design.gamma, radius=radius, order=order)
            risk = torch.sigmoid(-2 * torch.where(positive, margins[0], margins[1])).mean()
            value = risk + alpha / 2 * squared_norm
            gradients = torch.autograd.grad(value, (weights, bias))
        return value.detach()[None], hessian.pack(*gradients)

    point = hessian.imitate(start[None])
    for radius in radii:
        minimum = lbfgs(partial(objective, radius=radius), point, hessian.solve, stopping)
        point = minimum.point
    weights, bias, _ = hessian.unpack(point)
    expansion = replace(design.expansion(weights[0], float(bias)), order=order)
    return RobustFit(expansion, alpha, minimum.history[0].tolist(), bool(minimum.converged))
