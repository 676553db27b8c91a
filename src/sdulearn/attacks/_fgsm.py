"""The fast gradient method."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from sdulearn.attacks._target import Bounds, Target, make_target


def fgsm(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    epsilon: float,
    norm: str = "l2",
    bounds: Bounds | None = None,
) -> NDArray[np.float64]:
    """Move each row one step of length `epsilon` in the direction that lowers its margin fastest.

    A row stays where it is if that step would raise its margin.

    Parameters
    ----------
    model : fitted classifier
    X : array of shape (n_rows, n_features)
    y : array of shape (n_rows,)
        The true class of each row.
    epsilon : float
        The largest change, in the units of `X`.
    norm : {"l2", "linf", "l1"}
    bounds : (low, high), optional
        The range that the moved rows must stay in: numbers, or one for each feature.
    """
    return make_target(model, X, y, epsilon, norm, bounds).moved_by(_one_step)


def _one_step(target: Target) -> Tensor:
    none = torch.zeros_like(target.points)
    change = target.project(target.epsilon * target.norm.steepest(target.descent(none)[1]))
    return change * (target.margin(change) < target.margin(none))[:, None]
