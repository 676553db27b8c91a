"""What every fitted model is, to the attacks and to the model file."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import one_hot

from sdulearn.core.arrays import blocks, read_rows
from sdulearn.core.linalg import ROUNDING, Norm
from sdulearn.core.types import Floats, Matrix

# A certificate holds dozens of numbers for each row, however few features there are.
_MIN_NUMBERS_PER_ROW = 32


@dataclass(frozen=True, eq=False)
class FittedFunction(ABC):
    """A logit for each class. A point is of the first class that has the highest.

    Methods take float64 points of shape (n_points, n_features), in the user's coordinates, and
    return float64. Scores and certificates are computed in float64, so that the one is sound for
    the other. Gradients only steer attacks, and are computed in `dtype`.
    """

    weights: Tensor

    @property
    @abstractmethod
    def n_classes(self) -> int: ...

    @abstractmethod
    def value(self, points: Tensor) -> Tensor:
        """What `decision_function` returns: the logits or, of an `Expansion`, its one score."""

    def logits(self, points: Tensor) -> Tensor:
        """(n_points, n_classes)."""
        return self.value(points)

    @abstractmethod
    def mix_and_gradient(
        self, points: Tensor, mix: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """Σₖ mixₖ·logitₖ for a (n_points, n_classes) float64 `mix`, and its input gradient."""

    @abstractmethod
    def certified_radius(self, points: Tensor) -> Tensor:
        """For each point, an ℓ₂ distance within which its class cannot change."""

    def radius_in(self, norm: Norm, points: Tensor) -> Tensor:
        """The same in any norm. By default its ball must fit into the ℓ₂ ball."""
        return self.certified_radius(points) / norm.l2_factor(points.shape[1])

    def rival_radii(self, points: Tensor) -> Tensor:
        """(n_points, n_classes): ℓ₂ distances within which each other class cannot take over."""
        return self.certified_radius(points)[:, None].expand(-1, self.n_classes)

    @abstractmethod
    def reordered(self, classes: ArrayLike) -> Self:
        """The function whose class k is this one's `classes[k]`."""

    @property
    def device(self) -> torch.device:
        return self.weights.device

    @property
    def n_terms(self) -> int:
        """The number of terms in one point's score."""
        return len(self.weights)

    def to(self, device: torch.device) -> Self:
        """The same function, with its tensors on `device`."""
        if device == self.device:
            return self
        moved: dict[str, Any] = {name: tensor.to(device) for name, tensor in self.arrays().items()}
        return replace(self, **moved)

    def arrays(self) -> dict[str, Tensor]:
        """The fields that are tensors, by name."""
        return {name: value for name, value in self._fields().items() if isinstance(value, Tensor)}

    def over_rows(self, method: Callable[[Tensor], Tensor], X: Matrix) -> Floats:
        """Apply one of its methods to every row of `X`, block by block."""
        n_rows, n_features = X.shape
        # With no rows there is one empty block, so that the result has the right shape.
        slices = blocks(max(n_rows, 1), max(n_features, _MIN_NUMBERS_PER_ROW), self.device)
        return torch.cat([method(read_rows(X, rows, self.device)) for rows in slices]).cpu().numpy()

    def _fields(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getstate__(self) -> dict[str, object]:
        """The fields, with NumPy arrays for the tensors, and no cached property.

        skops cannot store a tensor, and a pickled one would need the GPU that it was on.
        """
        state = self._fields()
        for name, tensor in self.arrays().items():
            state[name] = tensor.cpu().numpy()
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        for name, value in state.items():
            # A copy, because joblib may hand over a read-only memory map.
            restored = torch.tensor(value) if isinstance(value, np.ndarray) else value
            object.__setattr__(self, name, restored)  # The dataclass is frozen.


@dataclass(frozen=True, eq=False)
class Expansion(FittedFunction):
    """Two classes by one score, f(x) = Σⱼ weightⱼ·basisⱼ(x) + bias: the logit of class 1."""

    bias: float
    threshold: float = field(default=0.0, kw_only=True)
    """The logit of class 0, which f must exceed. It is 0 in every fitted estimator."""

    @property
    def n_classes(self) -> int:
        return 2

    @abstractmethod
    def value_and_gradient(
        self, points: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """f as (n_points,), and its gradient by the point as (n_points, n_features)."""

    def logits(self, points: Tensor) -> Tensor:
        value = self.value(points)
        return torch.stack([torch.full_like(value, self.threshold), value], dim=1)

    def mix_and_gradient(
        self, points: Tensor, mix: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        value, gradient = self.value_and_gradient(points, dtype)
        return mix[:, 0] * self.threshold + mix[:, 1] * value, mix[:, 1:] * gradient

    def negated(self) -> Self:
        """The expansion of −f, which swaps the classes."""
        return replace(self, weights=-self.weights, bias=-self.bias, threshold=-self.threshold)

    def reordered(self, classes: ArrayLike) -> Self:
        return self if np.array_equal(classes, [0, 1]) else self.negated()


@dataclass(frozen=True, eq=False)
class LinearExpansion(Expansion):
    """f(x) = weights·x + bias, for which the attacks and the certificate have exact answers."""

    def value(self, points: Tensor) -> Tensor:
        return points @ self.weights + self.bias

    def value_and_gradient(
        self, points: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        return self.value(points), self.weights.expand_as(points)

    def certified_radius(self, points: Tensor) -> Tensor:
        """The distance |f(x) − threshold|/‖weights‖ to the hyperplane, less rounding."""
        size = points.abs() @ self.weights.abs() + abs(self.threshold)
        error = ROUNDING * (points.shape[1] + 1) * size
        margin = (self.value(points) - self.threshold).abs() * (1 - ROUNDING) - error
        return torch.where(margin > 0, margin / self.weights.norm(), 0.0)


def margin_mix(classes: Tensor, rivals: Tensor, n_classes: int) -> Tensor:
    """The `mix` that stands for the margin of each point's class over its rival."""
    return (one_hot(classes, n_classes) - one_hot(rivals, n_classes)).double()


class ExpansionModule(torch.nn.Module):
    """A fitted function for other libraries' attacks: from rows, or images, to a logit a class.

    With two classes those are (−f/2, f/2).
    """

    def __init__(self, expansion: FittedFunction) -> None:
        super().__init__()
        self._expansion = expansion

    def forward(self, inputs: Tensor) -> Tensor:
        self._expansion = self._expansion.to(inputs.device)
        logits = _Logits.apply(inputs.flatten(1).double(), self._expansion)
        if self._expansion.n_classes == 2:
            logits = logits - logits.mean(dim=1, keepdim=True)
        return logits.to(inputs.dtype)


class _Logits(torch.autograd.Function):
    """The logits for autograd. The backward pass is one gradient, whatever the classes."""

    @staticmethod
    def forward(context: Any, points: Tensor, expansion: FittedFunction) -> Tensor:
        context.save_for_backward(points)
        context.expansion = expansion
        return expansion.logits(points)

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad_scores: Tensor) -> tuple[Tensor, None]:
        (points,) = context.saved_tensors
        _, gradient = context.expansion.mix_and_gradient(points, grad_scores, torch.float64)
        return gradient, None
