"""The paper's robust objective: a pointwise risk at margins cut by r = ε′‖f‖."""

import math
from dataclasses import dataclass

from torch import Tensor

from sdulearn.objectives.losses import Loss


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
    as_printed: bool = False

    def evaluate(
        self, scores: Tensor, weights: Tensor, norm: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The objective, its derivative by each score, and its derivative by `norm`, ‖f‖."""
        a, b = weights.unbind(dim=1)
        side = -1 if self.as_printed else 1
        positive, negative = scores - self.radius * norm, -scores - side * self.radius * norm
        value = a @ self.loss.value(positive) + b @ self.loss.value(negative)
        p, q = a * self.loss.slope(positive), b * self.loss.slope(negative)
        by_norm = self.alpha * norm - self.radius * (p + side * q).sum()
        return value + self.alpha / 2 * norm**2, p - q, by_norm
