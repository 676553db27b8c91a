"""What every fitted model is, to the attacks and to the model file."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from sdulearn.backend.arrays import Matrix
from sdulearn.backend.blocks import blocks, read_rows
from sdulearn.expansions.boxes import BoxBounder

# A certificate holds dozens of numbers for each row, however few features there are.
_MIN_NUMBERS_PER_ROW = 32


@dataclass(frozen=True, eq=False)
class FittedFunction(ABC):
    """One score for two classes (an `Expansion`), or one for each class (`ClassScores`).

    Methods take float64 points of shape (n_points, n_features), in the user's coordinates, and
    return float64. Scores and certificates are computed in float64, so that the one is sound for
    the other. Gradients only steer attacks, and are computed in `dtype`.
    """

    weights: Tensor

    @abstractmethod
    def value(self, points: Tensor) -> Tensor:
        """The score at each point as (n_points,), or the scores as (n_points, n_classes)."""

    @abstractmethod
    def certified_radius(self, points: Tensor) -> Tensor:
        """For each point, an ℓ₂ distance within which its class cannot change."""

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

    def over_rows(self, method: Callable[[Tensor], Tensor], X: Matrix) -> NDArray[np.float64]:
        """Apply `value` or `certified_radius` to every row of `X`, block by block."""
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
    """A score f(x) = Σⱼ weightⱼ·basisⱼ(x) + bias, whose sign tells two classes apart."""

    bias: float

    @abstractmethod
    def value(self, points: Tensor) -> Tensor:
        """The score f at each point, as (n_points,)."""

    @abstractmethod
    def value_and_gradient(
        self, points: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """f as (n_points,), and its gradient by the point as (n_points, n_features)."""

    @abstractmethod
    def certified_radius(self, points: Tensor, threshold: float = 0.0) -> Tensor:
        """For each point, an ℓ₂ distance within which f cannot cross `threshold`."""

    def box_bounder(self, moving: Tensor) -> BoxBounder | None:
        """Bounds of f on boxes in the features with these indices, or None if too many move."""
        return None

    def negated(self) -> Self:
        """The expansion of −f, which swaps the classes."""
        return replace(self, weights=-self.weights, bias=-self.bias)

    def reordered(self, classes: ArrayLike) -> Self:
        return self if np.array_equal(classes, [0, 1]) else self.negated()


@dataclass(frozen=True, eq=False)
class ClassScores(FittedFunction):
    """One score for each of many classes. A point is of the class with the highest."""

    @property
    @abstractmethod
    def n_classes(self) -> int: ...

    @abstractmethod
    def mix_and_gradient(
        self, points: Tensor, mix: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        """Σₖ mixₖ·f_k for a (n_points, n_classes) `mix`, and its gradient by the point."""
