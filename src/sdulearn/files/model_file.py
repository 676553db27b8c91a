"""The model file: arrays and JSON in a safetensors container. Loading one runs no code."""

import hashlib
import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sdulearn.errors import InputError
from sdulearn.estimators.base import ExpansionClassifier
from sdulearn.estimators.pair import PairClassifier
from sdulearn.estimators.qsg import QSGClassifier
from sdulearn.estimators.references import ConstantReference, SupervisedReference
from sdulearn.files.atomic import atomic_path
from sdulearn.kernels.fourier import FourierExpansion
from sdulearn.kernels.linear import LinearExpansion
from sdulearn.kernels.rbf import RBFExpansion

FORMAT = 1

# A file can name only these. Their names are part of the format.
_ESTIMATORS = {
    kind.__name__: kind
    for kind in (ConstantReference, PairClassifier, QSGClassifier, SupervisedReference)
}
_EXPANSIONS: dict[str, Any] = {
    kind.__name__: kind for kind in (FourierExpansion, LinearExpansion, RBFExpansion)
}


def save(model: ExpansionClassifier, path: str | PathLike[str]) -> None:
    """Write a fitted model to `path`, whole or not at all."""
    if _ESTIMATORS.get(type(model).__name__) is not type(model):
        raise InputError(f"save takes one of sdulearn's estimators, not a {type(model).__name__}.")
    check_is_fitted(model)
    expansion = model._expansion
    arrays = {name: np.ascontiguousarray(t.cpu().numpy()) for name, t in expansion.arrays().items()}
    numbers = [field.name for field in fields(expansion) if field.name not in arrays]
    description = json.dumps(
        _encode(
            {
                "estimator": type(model).__name__,
                "params": model.get_params(),
                "fitted": {name: value for name, value in vars(model).items() if name[-1] == "_"},
                "expansion": type(expansion).__name__,
                "numbers": {name: getattr(expansion, name) for name in numbers},
            }
        )
    )
    # One key, because safetensors writes several in no fixed order.
    header = {"format": FORMAT, "sha256": _digest(description, arrays), "model": description}
    with atomic_path(Path(path)) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, {"sdulearn": json.dumps(header)}))


def load(path: str | PathLike[str]) -> Any:
    """Read a model that `save` wrote. It runs on whatever device this machine has."""
    description, arrays = _read(Path(path))
    try:
        stored = json.loads(description, object_hook=_decode)
        model = _ESTIMATORS[stored["estimator"]](**stored["params"])
        model.__dict__.update({name: v for name, v in stored["fitted"].items() if name[-1] == "_"})
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        model._expansion = _EXPANSIONS[stored["expansion"]](**tensors, **stored["numbers"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} holds a model that this sdulearn does not know ({error}). Upgrade sdulearn."
        ) from error
    return model if model.device == "cpu" else model.set_params(device="auto")


def _read(path: Path) -> tuple[str, dict[str, NDArray[Any]]]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Check the path.")
    damaged = InputError(f"{path} is a truncated or damaged model file. Copy or save it again.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["sdulearn"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} has model format {header['format']}, and this sdulearn reads up to "
                    f"{FORMAT}. Upgrade sdulearn."
                )
            arrays = file.get_tensors()
            if header["sha256"] != _digest(header["model"], arrays):
                raise damaged
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        with path.open("rb") as stream:
            if b'"sdulearn"' in stream.read(64):
                raise damaged from error
        raise InputError(
            f"{path} is not an sdulearn model. Give a file that sdulearn saved."
        ) from error
    return header["model"], arrays


def _digest(description: str, arrays: dict[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _encode(value: Any) -> Any:
    """Write arrays and tuples, which JSON lacks, as tagged objects."""
    if isinstance(value, dict):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return {"$array": _encode(value.tolist()), "dtype": value.dtype.str}
    if isinstance(value, list | tuple):
        items = [_encode(item) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # Its state has moved on since the fit, so it could not repeat it anyway.
    if isinstance(value, torch.device):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: dict[str, Any]) -> Any:
    if "$array" in value:
        return np.array(value["$array"], dtype=value["dtype"])
    return tuple(value["$tuple"]) if "$tuple" in value else value
