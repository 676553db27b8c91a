"""Settings and fitted attributes as JSON, with tags for the types that it lacks."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import JsonValue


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
