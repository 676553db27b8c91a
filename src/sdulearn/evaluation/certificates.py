"""Proofs that a decision cannot be flipped, in a ball or within limits.

With two classes the decision is `score > threshold`, and with more it is the highest score.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from sdulearn.attacks.arguments import check_arguments, check_inputs, check_threshold
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.core.linalg import get_norm
from sdulearn.core.types import Floats, Mask
from sdulearn.expansions.branch_and_bound import prove_boxes
from sdulearn.expansions.capabilities import own_norm


def certified_radius(
    model: Any, X: ArrayLike, *, norm: str | None = None, threshold: float = 0.0
) -> Floats:
    """For each row, a distance within which no change takes its score across `threshold`.

    It is the model's own `certified_radius` for any threshold of `decision_function`.
    """
    function, rows = check_inputs(model, X, threshold)
    if norm is None:
        norm = own_norm(model)
    return function.over_rows(partial(function.radius_in, get_norm(norm)), rows)


def certified_within_limits(
    model: Any,
    X: ArrayLike,
    limits: ChangeLimits,
    *,
    threshold: float = 0.0,
    max_parts: int = 1000,
) -> Mask:
    """For each row, True only if no change within `limits` can flip its decision.

    False means that such a change exists, or that none was ruled out. A row's box is halved until
    every part is proven, into at most `max_parts` parts for each combination of categories.
    """
    check_arguments(max_parts=max_parts)
    function, checked_X = check_inputs(model, X, threshold)
    checked = limits.checked(*checked_X.shape)
    moving = torch.from_numpy(checked.features).to(function.device)
    predicted = function.over_rows(lambda points: function.logits(points).argmax(dim=1), checked_X)
    classes = torch.from_numpy(predicted).to(function.device)
    is_certified = np.ones(len(classes), bool)
    for rows, boxes in checked.boxes(checked_X, classes, is_certified):
        is_proven = prove_boxes(function, boxes, moving, max_parts).cpu().numpy()
        is_certified[rows[~is_proven]] = False
    return is_certified


def at_threshold(model: Any, threshold: float) -> Any:
    """The model, or a view of it whose `predict` and `certified_radius` use another threshold."""
    if check_threshold(threshold, model) == 0:
        return model
    return _AtThreshold(model, threshold)


@dataclass(frozen=True)
class _AtThreshold:
    model: Any
    threshold: float

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        is_positive = self.model.decision_function(X) > self.threshold
        return self.model.classes_[is_positive.astype(np.int64)]

    def certified_radius(self, X: ArrayLike, *, norm: str | None = None) -> Floats:
        return certified_radius(self.model, X, norm=norm, threshold=self.threshold)
