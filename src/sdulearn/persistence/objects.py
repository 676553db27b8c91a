"""Store Python values without pickle: plain ones as tagged JSON, and any others by skops."""

import json
from collections.abc import Collection
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import JsonValue

from sdulearn.core.errors import InputError, setting
from sdulearn.persistence.classes import present_path
from sdulearn.persistence.tensors import SAFE_TORCH_TYPES, teach_skops

# skops is imported late throughout, because it imports all of scikit-learn.

# Plain data that skops does not vouch for. An SVM keeps its sparse support vectors in these.
_SPARSE_TYPES = {"scipy.sparse._csr.csr_array", "scipy.sparse._csr.csr_matrix"}
_SAFE_TYPES = _SPARSE_TYPES | SAFE_TORCH_TYPES


def to_json(value: Any) -> JsonValue:
    """`value` in plain JSON types. A random generator or a function becomes None."""
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | set | pd.Index):
        return [to_json(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": [to_json(item) for item in value]}
    if isinstance(value, np.ndarray):
        return {"$array": to_json(value.tolist()), "dtype": value.dtype.str}
    if isinstance(value, pd.DataFrame):
        return {"$frame": to_json(value.to_dict("list"))}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, torch.device):
        return str(value)
    if isinstance(value, np.random.Generator | np.random.RandomState) or callable(value):
        return None  # Only a fit needs them.
    return value


def from_json(value: Any) -> Any:
    """The value that `to_json` was given."""
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$tuple"}:
        return tuple(from_json(value["$tuple"]))
    if value.keys() == {"$array", "dtype"}:
        return np.array(from_json(value["$array"]), dtype=value["dtype"])
    if value.keys() == {"$frame"}:
        return pd.DataFrame(from_json(value["$frame"]))
    return {key: from_json(item) for key, item in value.items()}


def pack(value: Any, what: str) -> NDArray[np.uint8]:
    """The bytes of `value`, which is known to load again. An error calls it `what`."""
    try:
        return np.frombuffer(_checked_bytes(value), np.uint8)
    except Exception as error:  # The user's own __getstate__ and __setstate__ may raise anything.
        name = _unstorable_attribute(value)
        cause = f"its attribute {name}: {error}" if name else error
        raise InputError(
            f"{what} cannot be stored without pickle ({cause}). It may hold arrays, tensors, torch "
            "modules and scikit-learn's objects, and classes and functions from the top level of "
            "a module, but no lambda. Delete what only the fit needs."
        ) from error


def _checked_bytes(value: Any) -> bytes:
    import skops.io

    teach_skops()
    content = skops.io.dumps(value)
    # skops writes a lambda or a local class without complaint, and then cannot read it.
    skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    return content


def _unstorable_attribute(value: Any) -> str | None:
    for name, attribute in getattr(value, "__dict__", {}).items():
        try:
            _checked_bytes(attribute)
        except Exception:
            return name
    return None


def untrusted_types_in(packed: NDArray[np.uint8]) -> list[str]:
    """The present import paths of the types in `packed` that are not known to be safe."""
    return _untrusted_types(_with_present_paths(packed))


def unpack(packed: NDArray[np.uint8], trusted: Collection[str]) -> Any:
    """The value that `pack` was given, if each of its untrusted types is in `trusted`.

    `trusted` may name one of our classes by the path that it had in any release.
    """
    import skops.io

    content = _with_present_paths(packed)
    needed = _untrusted_types(content)
    if not set(needed) <= set(map(present_path, trusted)):
        raise InputError(
            "The model holds types that loading would import and run. If you trust the file, "
            f"load it with {setting('trusted', needed)}."
        )
    try:
        return skops.io.loads(content, trusted=[*needed, *_SAFE_TYPES])
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The model needs code that cannot be imported here ({error}). Install it, or put its "
            "folder on PYTHONPATH."
        ) from error


def _untrusted_types(content: bytes) -> list[str]:
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=content)) - _SAFE_TYPES)


def _with_present_paths(packed: NDArray[np.uint8]) -> bytes:
    """The zip archive of skops, in whose schema our classes have their present paths."""

    def relocate(node: dict[str, Any]) -> dict[str, Any]:
        stored = f"{node.get('__module__')}.{node.get('__class__')}"
        if present_path(stored) != stored:
            node["__module__"], _, node["__class__"] = present_path(stored).rpartition(".")
        return node

    content = BytesIO()
    with ZipFile(BytesIO(packed.tobytes())) as old, ZipFile(content, "w") as new:
        for name in old.namelist():
            member = old.read(name)
            if name == "schema.json":
                member = json.dumps(json.loads(member, object_hook=relocate)).encode()
            new.writestr(name, member)
    return content.getvalue()
