"""What the paper's methods minimise: a loss, in a pointwise risk that is corrected or robust."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

# How far each correction moves a sum s towards |s|. Halfway is max(s, 0).
_SHARE_OF_ABSOLUTE_VALUE = {"relu": 0.5, "abs": 1.0}
# |s| is taken as √(s² + this), which has no kink for L-BFGS to stall at.
_SMOOTHING = 1e-6


@dataclass(frozen=True)
class Loss:
    """A loss ℓ(z) and its derivative, or a subgradient at a kink. Both act on each entry."""

    value: Callable[[Tensor], Tensor]
    slope: Callable[[Tensor], Tensor]


LOGISTIC_CURVATURE = 0.25
"""The second derivative of the logistic loss at 0, where it is largest."""

# The robust objective holds only for these, which never rise with the margin.
DECREASING = ("logistic", "hinge", "double-hinge")

LOSSES = {
    "squared": Loss(
        value=lambda z: (z - 1) ** 2 / 4,
        slope=lambda z: (z - 1) / 2,
    ),
    "logistic": Loss(
        value=lambda z: softplus(-z),
        slope=lambda z: -torch.sigmoid(-z),
    ),
    "hinge": Loss(
        value=lambda z: (1 - z).clamp_min(0),
        slope=lambda z: -(z < 1).to(z.dtype),
    ),
    "double-hinge": Loss(
        value=lambda z: torch.maximum(-z, ((1 - z) / 2).clamp_min(0)),
        slope=lambda z: -((z < 1).to(z.dtype) + (z < -1).to(z.dtype)) / 2,
    ),
}


def corrected_risk(
    scores: Tensor, weights: Tensor, loss: Loss, correction: str | None
) -> tuple[Tensor, Tensor]:
    """The risk Σᵢ aᵢ·ℓ(fᵢ) + bᵢ·ℓ(−fᵢ), and its gradient by the (n_points,) scores f.

    `weights` holds the (aᵢ, bᵢ), as (n_points, 2). The a-sum and the b-sum each estimate one
    class's loss, so a negative one is overfitting. The correction "relu" counts it as 0, "abs" as
    its size, and None as it is.
    """
    margins = torch.stack([scores, -scores], dim=1)
    class_risks = (weights * loss.value(margins)).sum(dim=0)
    grad_class_risks = torch.ones_like(class_risks)
    if correction is not None:
        share = _SHARE_OF_ABSOLUTE_VALUE[correction]
        sizes = (class_risks**2 + _SMOOTHING).sqrt()
        grad_class_risks = grad_class_risks + share * (class_risks / sizes - 1)
        class_risks = class_risks + share * (sizes - class_risks)
    grad_margins = grad_class_risks * weights * loss.slope(margins)
    return class_risks.sum(), grad_margins[:, 0] - grad_margins[:, 1]


def feature_space_radius(gamma: float, epsilon: float) -> float:
    """ε′: how far a change of ℓ₂ length ε moves a point in the kernel's feature space."""
    return math.sqrt(-2 * math.expm1(-gamma * epsilon**2))


@dataclass(frozen=True)
class RobustRisk:
    """Σᵢ aᵢ·ℓ(f(xᵢ) − r) + bᵢ·ℓ(−f(xᵢ) − r) + (α/2)‖f‖².

    The paper prints ℓ(−f + r) in the second term, which is the *best* case for the negative
    class. `as_printed` keeps that, for comparison.
    """

    loss: Loss
    alpha: float
    radius: float
    """ε′, from `feature_space_radius`. At 0 this is the plain penalised risk."""
    as_printed: bool = False

    def evaluate(
        self, scores: Tensor, weights: Tensor, norm: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The objective, its gradient by the scores, and its derivative by `norm`.

        `scores` is f at each point, as (n_points,). `weights` holds the (aᵢ, bᵢ), as
        (n_points, 2). `norm` is ‖f‖ in the kernel's Hilbert space.
        """
        grad_scores, grad_norm = self.risk_gradient(scores, weights, norm)
        return self.values(scores, weights, norm), grad_scores, grad_norm + self.alpha * norm

    def risk_gradient(
        self, scores: Tensor, weights: Tensor, norm: float | Tensor
    ) -> tuple[Tensor, Tensor]:
        """The same two derivatives without the penalty's, so that those of several batches add."""
        slopes = weights * self.loss.slope(self._margins(scores, norm))
        if_positive, if_negative = slopes.unbind(dim=1)
        grad_scores = if_positive - if_negative
        by_cut = grad_scores if self.as_printed else slopes
        return grad_scores, -self.radius * by_cut.sum()

    def values(self, scores: Tensor, weights: Tensor, norms: Tensor) -> Tensor:
        """The objective of one function, or of n: (n, n_points) `scores` with (n,) `norms`."""
        losses = self.loss.value(self._margins(scores, norms[..., None]))
        return (weights * losses).sum(dim=(-2, -1)) + self.alpha / 2 * norms**2

    def _margins(self, scores: Tensor, norm: float | Tensor) -> Tensor:
        """Each point's cut margin if it is positive and if it is negative, on a last axis."""
        cut = self.radius * norm
        if_negative = cut - scores if self.as_printed else -cut - scores
        return torch.stack([scores - cut, if_negative], dim=-1)
