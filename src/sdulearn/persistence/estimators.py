"""Take a fitted estimator apart into a record and arrays, and put it together again.

Ours are stored by their public arguments and attributes. Any other is stored whole, by skops.
"""

from collections.abc import Collection
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from sdulearn.core.errors import InputError
from sdulearn.expansions.base import FittedFunction, LinearExpansion
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.expansions.local import LocalExpansion, LocalMulticlassExpansion
from sdulearn.expansions.multiclass import MulticlassExpansion
from sdulearn.expansions.prototypes import PrototypeExpansion, Prototypes
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.models.base import ExpansionClassifier
from sdulearn.models.pair.boosting_classifier import TreeClassifier
from sdulearn.models.pair.forest import Forest
from sdulearn.persistence.classes import CLASSES
from sdulearn.persistence.container import Arrays
from sdulearn.persistence.objects import from_json, pack, to_json, unpack
from sdulearn.persistence.schema import StoredEstimator

# The stored names of our estimators: the only classes that a file can name without being trusted.
_ESTIMATORS = (
    "AdversarialSDUClassifier",
    "ConstantReference",
    "KMeansReference",
    "KernelSGDClassifier",
    "PairBoostingClassifier",
    "PairClassifier",
    "QSGClassifier",
    "SDUClassifier",
    "SemiBoostClassifier",
    "SupervisedReference",
    "SupervisedTreesReference",
)
BUILT_IN = {name: CLASSES[name] for name in _ESTIMATORS}
_STORED_NAMES = {import_path: name for name, import_path in BUILT_IN.items()}
# The stored name of every other class.
_USER_ESTIMATOR = "UserEstimator"

# The two arrays that hold the bytes of skops: a user's whole estimator, and an ensemble's learners.
_USER_ARRAY = "user_estimator"
_LEARNERS_ARRAY = "learners"
SKOPS_ARRAYS = (_USER_ARRAY, _LEARNERS_ARRAY)
# The argument and the attributes of SemiBoost that hold scikit-learn estimators.
_LEARNERS = ("estimator", "estimators_", "base_estimator_")


class _Kind(NamedTuple):
    """A class of expansion, and the stored names of its parts, which are those of its fields."""

    expansion_class: type[FittedFunction]
    arrays: list[str]
    numbers: list[str]


_GLOBAL = ["weights", "origin", "scales", "centres"]
_LOCAL = ["weights", "biases", "normals", "offsets", "origins", "cell_scales", "centres"]
_PROTOTYPES = ["weights", "offsets", "classes", "origin", "centres"]
_KINDS = {
    "LinearExpansion": _Kind(LinearExpansion, ["weights"], ["bias"]),
    "FourierExpansion": _Kind(FourierExpansion, ["weights", "origin", "frequencies"], ["bias"]),
    "RBFExpansion": _Kind(RBFExpansion, _GLOBAL, ["bias", "gamma", "order", "trained_radius"]),
    "MulticlassExpansion": _Kind(MulticlassExpansion, [*_GLOBAL, "biases"], ["gamma", "order"]),
    "LocalExpansion": _Kind(LocalExpansion, _LOCAL, ["bias", "gamma"]),
    "LocalMulticlassExpansion": _Kind(LocalMulticlassExpansion, _LOCAL, ["gamma"]),
    "PrototypeExpansion": _Kind(PrototypeExpansion, _PROTOTYPES, ["bias"]),
    "Prototypes": _Kind(Prototypes, _PROTOTYPES, []),
}


def store_estimator(estimator: Any) -> tuple[StoredEstimator, Arrays]:
    """The record and the arrays of a fitted classifier."""
    estimator_class = type(estimator)
    name = _STORED_NAMES.get(f"{estimator_class.__module__}:{estimator_class.__qualname__}")
    if name is None:
        return _store_whole(estimator)

    check_is_fitted(estimator)
    params = _as_json(estimator.get_params(deep=False))
    fitted = _as_json(_fitted_attributes(vars(estimator)))
    if isinstance(estimator, TreeClassifier):
        numbers = {"factor": estimator._forest.factor}
        record = StoredEstimator(estimator=name, params=params, fitted=fitted, numbers=numbers)
        return record, _store_forest(estimator._forest)
    if not isinstance(estimator, ExpansionClassifier):
        learners = {attribute: getattr(estimator, attribute) for attribute in _LEARNERS}
        record = StoredEstimator(estimator=name, params=params, fitted=fitted)
        return record, {_LEARNERS_ARRAY: pack(learners, "The base estimator")}

    kind, arrays, numbers = _store_expansion(estimator._expansion)
    record = StoredEstimator(
        estimator=name, params=params, fitted=fitted, expansion=kind, numbers=_as_json(numbers)
    )
    return record, arrays


def restore_estimator(record: StoredEstimator, arrays: Arrays, trusted: Collection[str]) -> Any:
    """The estimator that `store_estimator` was given. An unknown name raises a KeyError."""
    if record.estimator == _USER_ESTIMATOR:
        estimator = unpack(arrays[_USER_ARRAY], trusted)
    else:
        estimator = _restore_built_in(record, arrays, trusted)
    # The GPU that it was fitted on may not exist here.
    if isinstance(estimator, ExpansionClassifier) and estimator.device != "cpu":
        estimator.device = "auto"
    return estimator


def _store_whole(estimator: Any) -> tuple[StoredEstimator, Arrays]:
    class_name = type(estimator).__name__
    if not {"fit", "predict", "get_params"} <= set(dir(estimator)):
        raise InputError(
            f"save takes a classifier with fit, predict and get_params, not a {class_name}."
        )
    check_is_fitted(estimator)
    arrays = {_USER_ARRAY: pack(estimator, f"This {class_name}")}
    return StoredEstimator(estimator=_USER_ESTIMATOR), arrays


def _restore_built_in(record: StoredEstimator, arrays: Arrays, trusted: Collection[str]) -> Any:
    estimator_class = resolve_name(BUILT_IN[record.estimator])
    estimator = estimator_class(**from_json(record.params))
    vars(estimator).update(_fitted_attributes(from_json(record.fitted)))
    if isinstance(estimator, TreeClassifier):
        estimator._forest = _restore_forest(arrays, record.numbers["factor"])
    elif record.expansion is None:
        learners = unpack(arrays[_LEARNERS_ARRAY], trusted)
        vars(estimator).update({attribute: learners[attribute] for attribute in _LEARNERS})
    else:
        estimator._expansion = _restore_expansion(record.expansion, arrays, record.numbers)
    return estimator


def _store_forest(forest: Forest) -> Arrays:
    return {
        "trees": np.frombuffer(forest.text.encode(), np.uint8),
        "class_order": np.array(forest.order, np.int64),
    }


def _restore_forest(arrays: Arrays, factor: float) -> Forest:
    """LightGBM is not needed until it predicts."""
    return Forest(arrays["trees"].tobytes().decode(), arrays["class_order"].tolist(), factor)


def _fitted_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Those that are public and end in an underscore, by scikit-learn's convention."""
    return {
        name: value
        for name, value in attributes.items()
        if name.endswith("_") and not name.startswith("_")
    }


def _as_json(values: dict[str, Any]) -> dict[str, Any]:
    """Tagged JSON of all but the learners, which skops stores."""
    return {name: to_json(value) for name, value in values.items() if name not in _LEARNERS}


def _store_expansion(expansion: FittedFunction) -> tuple[str, Arrays, dict[str, Any]]:
    """The stored name of its kind, its arrays and its numbers. It may be on any device."""
    (name,) = [name for name, kind in _KINDS.items() if kind.expansion_class is type(expansion)]
    kind = _KINDS[name]
    arrays = {
        field: np.ascontiguousarray(getattr(expansion, field).cpu().numpy())
        for field in kind.arrays
    }
    numbers = {field: getattr(expansion, field) for field in kind.numbers}
    return name, arrays, {field: value for field, value in numbers.items() if value is not None}


def _restore_expansion(name: str, arrays: Arrays, numbers: dict[str, Any]) -> FittedFunction:
    """On the CPU. An unknown kind raises a KeyError, and an unknown part a TypeError."""
    tensors = {field: torch.from_numpy(array) for field, array in arrays.items()}
    return _KINDS[name].expansion_class(**tensors, **numbers)
