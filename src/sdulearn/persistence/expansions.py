"""The stored names of each kind of expansion and of its parts, and the code's names for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from sdulearn.expansions.base import FittedFunction, LinearExpansion
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.expansions.local import LocalExpansion, LocalMulticlassExpansion
from sdulearn.expansions.multiclass import MulticlassExpansion
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.persistence.container import Arrays


@dataclass(frozen=True)
class _Kind:
    """A class of expansion. Each dictionary leads from a stored name to one of its fields."""

    expansion_class: type[FittedFunction]
    arrays: dict[str, str]
    numbers: dict[str, str]


_LOCAL_ARRAYS = {
    "weights": "weights",
    "biases": "biases",
    "normals": "normals",
    "offsets": "offsets",
    "origins": "origins",
    "cell_scales": "cell_scales",
    "centres": "centres",
}
_KINDS = {
    "LinearExpansion": _Kind(
        LinearExpansion,
        arrays={"weights": "weights"},
        numbers={"bias": "bias"},
    ),
    "FourierExpansion": _Kind(
        FourierExpansion,
        arrays={"weights": "weights", "origin": "origin", "frequencies": "frequencies"},
        numbers={"bias": "bias"},
    ),
    "RBFExpansion": _Kind(
        RBFExpansion,
        arrays={"weights": "weights", "origin": "origin", "scales": "scales", "centres": "centres"},
        numbers={
            "bias": "bias",
            "gamma": "gamma",
            "order": "order",
            "trained_radius": "trained_radius",
        },
    ),
    "MulticlassExpansion": _Kind(
        MulticlassExpansion,
        arrays={
            "weights": "weights",
            "biases": "biases",
            "origin": "origin",
            "scales": "scales",
            "centres": "centres",
        },
        numbers={"gamma": "gamma", "order": "order"},
    ),
    "LocalExpansion": _Kind(
        LocalExpansion, arrays=_LOCAL_ARRAYS, numbers={"bias": "bias", "gamma": "gamma"}
    ),
    "LocalMulticlassExpansion": _Kind(
        LocalMulticlassExpansion, arrays=_LOCAL_ARRAYS, numbers={"gamma": "gamma"}
    ),
}
_STORED_NAMES = {kind.expansion_class: name for name, kind in _KINDS.items()}


@dataclass(frozen=True)
class ExpansionParts:
    """An expansion under its stored names."""

    name: str
    arrays: Arrays
    numbers: dict[str, Any]


def store_expansion(expansion: FittedFunction) -> ExpansionParts:
    """Take an expansion on any device apart."""
    name = _STORED_NAMES[type(expansion)]
    kind = _KINDS[name]
    arrays = {
        stored: np.ascontiguousarray(getattr(expansion, field).cpu().numpy())
        for stored, field in kind.arrays.items()
    }
    numbers = {stored: getattr(expansion, field) for stored, field in kind.numbers.items()}
    given = {stored: number for stored, number in numbers.items() if number is not None}
    return ExpansionParts(name, arrays, given)


def restore_expansion(parts: ExpansionParts) -> FittedFunction:
    """Put an expansion together on the CPU. An unknown name raises a KeyError."""
    kind = _KINDS[parts.name]
    fields: dict[str, Any] = {}
    for stored, array in parts.arrays.items():
        fields[kind.arrays[stored]] = torch.from_numpy(array)
    for stored, number in parts.numbers.items():
        fields[kind.numbers[stored]] = number
    return kind.expansion_class(**fields)
