"""Read params.yaml, and word faults and settings by their keys there."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sdulearn.errors import InputError
from sdulearn.pipeline.params.schema import Params


def read_yaml(path: Path) -> Any:
    """YAML 1.2, as DVC reads it: PyYAML would take 1e-05 for text."""
    try:
        return YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def load_params(path: Path = Path("params.yaml")) -> Params:
    try:
        return Params.model_validate(read_yaml(path))
    except FileNotFoundError:
        raise InputError(f"There is no {path} here. Run this in the project's folder.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_describe, error.errors()))}") from None


def _describe(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    return f"{key or 'the file'} is {error['input']!r}, but {error['msg'].lower()}"


def as_key(name: str, value: object) -> str:
    """A setting as it is typed in params.yaml, such as `first_row: 1`."""
    if name == "method":
        return f"the method {value}"
    if name == "y":
        return "`sdulearn register --labels`"
    if name == "n_classes":
        return "the data set's key classes"
    if value is None:
        return f"the key {name}"
    return f"`{name}: {json.dumps(value, ensure_ascii=False)}`"
