"""A user's torch network, as the gradient attacks see it."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sdulearn.core.arrays import read_rows
from sdulearn.core.errors import InputError
from sdulearn.core.types import Matrix

_N_COMPARED_ROWS = 64
# Rounding may decide between two logits that are this close, relative to the row's largest.
_TIE = 1e-4
# A guess at the activations of one row, which sets how many rows are attacked at once.
_NUMBERS_PER_ROW = 2048

_CURE = (
    "It must return a torch.nn.Module that takes the rows that predict takes, with any scaling "
    "inside it, and gives a logit for each of classes_, or one for two classes."
)


@dataclass(frozen=True, kw_only=True)
class Network:
    """It has what the attacks use of a `FittedFunction`, and computes in its weights' precision."""

    module: torch.nn.Module
    n_classes: int
    device: torch.device
    dtype: torch.dtype
    threshold: float
    """Of two classes, this is added to the logit of class 0."""
    n_terms: int = _NUMBERS_PER_ROW

    @classmethod
    def of(cls, model: Any, X: Matrix, threshold: float = 0.0) -> Self:
        """A copy of `model.to_torch()` without dropout, checked on the first rows of `X`.

        An attack on a network that is not the model's would fail, and so flatter the model.
        """
        module = model.to_torch()
        if not isinstance(module, torch.nn.Module):
            raise _wrong_network(model, f"returned a {type(module).__name__}")
        tensors = chain(module.parameters(), module.buffers())
        weights = next(filter(Tensor.is_floating_point, tensors), torch.empty(0))
        with torch.inference_mode(False):
            module = deepcopy(module).eval()
        network = cls(
            module=module,
            n_classes=len(model.classes_),
            device=weights.device,
            dtype=weights.dtype,
            threshold=threshold,
        )
        network._check_is_that_of(model, X[:_N_COMPARED_ROWS])
        return network

    @torch.no_grad()
    def logits(self, points: Tensor) -> Tensor:
        """(n_points, n_classes), in float64."""
        return self._forward(points)

    def mix_and_gradient(self, points: Tensor, mix: Tensor) -> tuple[Tensor, Tensor]:
        """Σₖ mixₖ·logitₖ for a (n_points, n_classes) `mix`, and its gradient by the points."""
        with torch.inference_mode(False), torch.enable_grad():
            points = points.clone().requires_grad_()
            value = (self._forward(points) * mix.clone()).sum(dim=1)
            (gradient,) = torch.autograd.grad(value.sum(), points)
        return value.detach(), gradient

    def _forward(self, points: Tensor) -> Tensor:
        if not len(points):  # Many networks cannot reshape an empty batch.
            return points[:, :1].expand(-1, self.n_classes)
        logits = self.module(points.to(self.dtype)).double().reshape(len(points), -1)
        if logits.shape[1] == 1:
            logits = torch.cat([torch.zeros_like(logits), logits], dim=1)
        if self.threshold:
            logits = logits + logits.new_tensor([self.threshold, 0])
        return logits

    def _check_is_that_of(self, model: Any, X: Matrix) -> None:
        points = read_rows(X, slice(None), self.device)
        try:
            logits = self.logits(points)
            self.mix_and_gradient(points, torch.ones_like(logits))
        except (RuntimeError, AttributeError, TypeError, ValueError) as error:
            fault = f"gives no logits with a gradient for rows of shape {X.shape} ({error})"
            raise _wrong_network(model, fault) from error
        if logits.shape[1] != self.n_classes:
            fault = f"gives {logits.shape[1]} logits for {self.n_classes} classes"
            raise _wrong_network(model, fault)

        scores = np.asarray(model.decision_function(X.toarray() if sparse.issparse(X) else X))
        classes = scores > self.threshold if scores.ndim == 1 else scores.argmax(axis=1)
        chosen = torch.as_tensor(classes, dtype=torch.int64, device=self.device)
        shortfall = logits.amax(dim=1) - logits.gather(1, chosen[:, None])[:, 0]
        tie = max(_TIE, 4 * torch.finfo(self.dtype).eps) * (1 + logits.abs().amax(dim=1))
        if n_others := int((shortfall > tie).sum()):
            fault = f"puts {n_others} of {len(points)} rows in another class than the model does"
            raise _wrong_network(model, fault)


def _wrong_network(model: Any, fault: str) -> InputError:
    return InputError(f"{type(model).__name__}.to_torch() {fault}. {_CURE}")
