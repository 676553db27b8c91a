"""The kernel certificate's bound at a fixed radius, as a risk to train two classes on."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from sdulearn.core.arrays import blocks
from sdulearn.core.nystrom import KernelOperator
from sdulearn.expansions.rbf import affordable_order
from sdulearn.expansions.rbf_bound import unseen_share
from sdulearn.models.pair.global_basis import GlobalBasis

# The second-order bound is too dear to train on. It loses about this share of what the
# first-order bound does, because training leaves the score flat around the rows.
_SECOND_ORDER_SHARE = 0.25
# Rounds off the square root of the slope's term, whose derivative is infinite at 0.
_SLOPE_SMOOTHING = 1e-6
# The same for the residual's root. It is larger, since that is a difference of large numbers.
_RESIDUAL_SMOOTHING = 1e-4


def certified_margins(
    *,
    values: Tensor,
    squared_slopes: Tensor,
    squared_norm: Tensor,
    bias: Tensor,
    gamma: float,
    radius: float,
    order: int,
) -> Tensor:
    """A lower bound on f = g + bias within `radius` of each row, as (n_rows,).

    `values` are g(x) and `squared_slopes` are ‖∇g(x)‖². `squared_norm` is ‖g‖² in the kernel's
    Hilbert space. `order` is that of the certificate which the model will be given; at order 2 the
    margins only approximate it. `expansions.rbf_bound` states the bound.
    """
    u = torch.tensor(gamma * radius**2, dtype=torch.float64)
    decay = math.exp(-u)
    unseen = float(max(unseen_share(u, order), _SECOND_ORDER_SHARE * unseen_share(u, 1)))

    linear_drop = (radius**2 * squared_slopes + _SLOPE_SMOOTHING).sqrt()
    # The part of g that its value and its gradient at the row say nothing about.
    squared_residual = squared_norm - values**2 - squared_slopes / (2 * gamma)
    residual = (squared_residual.clamp_min(0) + _RESIDUAL_SMOOTHING).sqrt()
    at_radius = decay * (values - linear_drop) - unseen * residual
    # Where the bias outweighs g, the bound can rise with the distance, and be worst at the row.
    return torch.minimum(at_radius, values) + bias


@dataclass(frozen=True, kw_only=True)
class CertifiedRisk:
    """The mean loss of the rows' certified margins, for one model.

    The loss is a sigmoid, which gives up the rows that cannot be certified. A convex loss would
    flatten the whole model for their sake.
    """

    basis: GlobalBasis
    rows: Tensor
    """(n_rows, n_coordinates), from `span_coordinates`."""
    centres: Tensor
    """(n_centres, n_coordinates), likewise."""
    signs: Tensor
    """(n_rows,): 1 for class 1, and −1 for class 0."""
    radius: float

    def initial_params(self, like: Tensor) -> Tensor:
        return like.new_empty(0)

    def __call__(self, weights: Tensor, params: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each block of rows is differentiated at once, so memory does not grow with the rows."""
        with torch.enable_grad():
            weights = weights.detach().requires_grad_()
            of_centres, bias = self.basis.split(weights[0, 0])
            arguments = (of_centres, bias, of_centres @ self.basis.gram @ of_centres)
            leaves = [argument.detach().float().requires_grad_() for argument in arguments]
            risk = weights.new_zeros(1)
            for block, kernel in self.basis.operator.kernel_blocks():
                margins = self._margins(block, kernel, *leaves)
                block_risk = torch.sigmoid(-2 * margins).sum() / len(self.rows)
                block_risk.backward()
                risk += block_risk.detach()
            grad_arguments = [leaf.grad.double() for leaf in leaves if leaf.grad is not None]
            (grad_weights,) = torch.autograd.grad(arguments, weights, grad_arguments)
        return risk, grad_weights.flatten(1), params

    def _margins(
        self, block: slice, kernel: Tensor, weights: Tensor, bias: Tensor, squared_norm: Tensor
    ) -> Tensor:
        operator = self.basis.operator
        values = kernel @ weights
        moments = kernel @ (weights[:, None] * self.centres)
        directions = moments - values[:, None] * self.rows[block]
        return certified_margins(
            values=self.signs[block] * values,
            squared_slopes=directions.square().sum(dim=1) * (2 * operator.gamma) ** 2,
            squared_norm=squared_norm,
            bias=self.signs[block] * bias,
            gamma=operator.gamma,
            radius=self.radius,
            order=affordable_order(operator.data.n_features),
        )


def span_coordinates(operator: KernelOperator, span: Tensor | None) -> tuple[Tensor, Tensor]:
    """The operator's rows and centres, in coordinates that keep the lengths of the slopes.

    `span` holds orthonormal columns whose span holds the centres, or is None for all the features.
    """

    def coordinates(points: Tensor) -> Tensor:
        if span is None:
            return points
        inside = points @ span
        outside = (points - inside @ span.T).norm(dim=1, keepdim=True)
        return torch.cat([inside, outside], dim=1)

    data = operator.data
    row_blocks = blocks(len(operator.rows), data.n_features, data.device)
    rows = torch.cat([coordinates(data[operator.rows[block]]) for block in row_blocks])
    return rows, coordinates(operator.centres)
