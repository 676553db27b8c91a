"""Check the arguments that the attacks and the certificates share."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from sdulearn.attacks.network import Network
from sdulearn.attacks.target import Box, Margins, Target
from sdulearn.core.arrays import ARRAY_CHECKS, from_torch, read_rows
from sdulearn.core.errors import InputError
from sdulearn.core.linalg import get_norm
from sdulearn.core.settings import COMMON_RULES, COUNT, POSITIVE, WHOLE, check_settings, number
from sdulearn.core.types import Indices, Matrix
from sdulearn.expansions.base import Expansion, FittedFunction, LinearExpansion
from sdulearn.expansions.capabilities import Differentiable, HasNetwork

Bounds = tuple[ArrayLike, ArrayLike]

_RULES = COMMON_RULES | {
    "threshold": number("a finite number", lambda _: True),
    "n_steps": COUNT,
    "n_searches": COUNT,
    "n_restarts": WHOLE,
    "max_parts": COUNT,
    "step_size": POSITIVE.or_none(),
}


def check_arguments(**arguments: Any) -> None:
    """Refuse the first of these numbers that is out of its range."""
    check_settings(arguments, _RULES)


def make_target(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    epsilon: float,
    norm: str,
    bounds: Bounds | None,
    fixed: ArrayLike | None,
    threshold: float,
) -> Target:
    """Check an attack's arguments, which `fgsm` describes."""
    check_arguments(epsilon=epsilon)
    function, X = _attacked_function(model, X, threshold)
    points = read_rows(X, slice(None), function.device)
    return Target(
        points=points,
        margins=Margins.of(function, check_classes(y, model.classes_, len(points))),
        epsilon=float(epsilon),
        norm=get_norm(norm),
        box=None if bounds is None else _check_bounds(bounds, points),
        is_free=None if fixed is None else _free_features(fixed, points),
    )


def _attacked_function(
    model: Any, X: ArrayLike, threshold: float
) -> tuple[FittedFunction | Network, Matrix]:
    """As `check_inputs`, which serves the certificates too, but also for a user's network."""
    if isinstance(model, Differentiable) or not isinstance(model, HasNetwork):
        return check_inputs(model, X, threshold)
    check_is_fitted(model)
    rows = validate_data(model, from_torch(X), reset=False, **ARRAY_CHECKS)
    return Network.of(model, rows, check_threshold(threshold, model)), rows


def check_inputs(model: Any, X: ArrayLike, threshold: float) -> tuple[FittedFunction, Matrix]:
    """The model's function, deciding at `threshold`, and `X` checked against its features."""
    function = _function_of(model)
    if check_threshold(threshold, model):
        assert isinstance(function, Expansion)
        function = replace(function, threshold=float(threshold))
    return function, validate_data(model, from_torch(X), reset=False, **ARRAY_CHECKS)


def check_threshold(threshold: float, model: Any) -> float:
    """Refuse a threshold that is not a finite number, or that the model has no one score for."""
    check_arguments(threshold=threshold)
    if threshold != 0 and len(model.classes_) > 2:
        raise InputError(
            f"A threshold divides two classes, and this model has {len(model.classes_)}. Leave it "
            "out: each row gets the class of highest score."
        )
    return float(threshold)


def check_features(name: str, values: ArrayLike, n_features: int) -> Indices:
    """The argument `name` as a flat array of indices of features."""
    indices = np.asarray(from_torch(values))
    is_whole = indices.dtype.kind in "iu" or not indices.size
    if indices.ndim != 1 or not is_whole or ((indices < 0) | (indices >= n_features)).any():
        raise InputError(
            f"{name} holds {values!r}. Give a list of indices of features, from 0 to "
            f"{n_features - 1}."
        )
    return indices.astype(np.int64)


def check_classes(y: ArrayLike, classes: NDArray[Any], n_rows: int) -> Indices:
    """The class of each row, as its index in `classes`."""
    labels = np.asarray(from_torch(y))
    if labels.shape != (n_rows,):
        raise InputError(f"y has shape {labels.shape}. Give one label for each of {n_rows} rows.")
    is_of_class = np.stack([labels == name for name in classes.tolist()], axis=1)
    is_known = is_of_class.any(axis=1)
    if not is_known.all():
        raise InputError(
            f"y holds {labels[~is_known].tolist()[0]!r}, but the model's classes are "
            f"{classes.tolist()}. Give each row's true class."
        )
    return is_of_class.argmax(axis=1)


def _function_of(model: Any) -> FittedFunction:
    check_is_fitted(model)
    if isinstance(model, Differentiable):
        return model._placed_expansion()
    # No Protocol can tell: every SVC has the property `coef_`, which raises unless it is linear.
    if hasattr(model, "coef_") and len(getattr(model, "classes_", ())) == 2:
        coefficients = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
        weights = torch.tensor(np.ravel(coefficients), dtype=torch.float64)
        return LinearExpansion(weights, bias=float(np.ravel(model.intercept_)[0]))
    raise InputError(
        f"A {type(model).__name__} has no gradient to follow. Attack an sdulearn kernel model, a "
        "binary linear model or one with to_torch(); of a Pipeline or a TableClassifier, attack "
        "the estimator inside with the transformed rows."
    )


def _free_features(fixed: ArrayLike, points: Tensor) -> Tensor:
    """Which features may move, given the indices of the others or a mask of them."""
    n_features = points.shape[1]
    is_fixed = np.asarray(from_torch(fixed))
    if is_fixed.dtype != bool or is_fixed.shape != (n_features,):
        is_fixed = np.isin(np.arange(n_features), check_features("fixed", fixed, n_features))
    return torch.from_numpy(~is_fixed).to(points.device)


def _check_bounds(bounds: Bounds, points: Tensor) -> Box:
    """The box of `bounds`, in which all the points must lie."""

    def for_each_feature(bound: ArrayLike) -> Tensor:
        values = np.broadcast_to(np.asarray(from_torch(bound), float), points.shape[1])
        return torch.from_numpy(values.copy()).to(points)

    try:
        low, high = bounds
        box = Box(for_each_feature(low), for_each_feature(high))
    except (TypeError, ValueError):
        raise InputError(
            f"bounds is {bounds!r}. It must be (low, high), each a number or one a feature."
        ) from None
    inside = (points >= box.low) & (points <= box.high)
    if not inside.all():
        row, column = (~inside).nonzero()[0].tolist()
        raise InputError(
            f"X[{row}, {column}] is {float(points[row, column]):g}, which is outside bounds. "
            "Widen bounds, or leave it out."
        )
    return box
