"""The outside of a model file: named arrays and one entry of JSON, in a safetensors file."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import InputError

Arrays = dict[str, NDArray[Any]]

# The only key of the metadata, because safetensors writes several in no fixed order.
_METADATA_KEY = "sdulearn"
# The metadata comes first, so even a truncated file has its key within this many bytes.
_N_LEADING_BYTES = 64


@dataclass(frozen=True)
class Contents:
    """What a model file holds. The container does not know what any of it means."""

    format: int
    description: dict[str, Any]
    """Plain JSON values, in the schema of `format`."""
    arrays: Arrays


def write_container(path: Path, contents: Contents) -> None:
    """Write `contents` with their checksum, whole or not at all."""
    description = json.dumps(contents.description)
    header = {
        "format": contents.format,
        "sha256": _checksum(contents.format, description, contents.arrays),
        "model": description,
    }
    content = safetensors.numpy.save(contents.arrays, {_METADATA_KEY: json.dumps(header)})
    with atomic_path(path) as draft:
        draft.write_bytes(content)


def read_container(path: Path, newest_format: int) -> Contents:
    """Read a model file. One that is damaged, foreign or too new gets an error that says so."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Check the path.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            header = json.loads(metadata[_METADATA_KEY])
            # Before the checksum, which a newer format may compute in another way.
            if header["format"] > newest_format:
                raise InputError(
                    f"{path} has model format {header['format']}, and this sdulearn reads up to "
                    f"{newest_format}. Upgrade sdulearn."
                )
            arrays = file.get_tensors()
        if header["sha256"] != _checksum(header["format"], header["model"], arrays):
            raise _damaged(path)
        if header["format"] == 1 and not _has_types_of_format_1(arrays):
            raise _damaged(path)
        return Contents(header["format"], json.loads(header["model"]), arrays)
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        if starts_like_a_model(path):
            raise _damaged(path) from error
        raise InputError(
            f"{path} is not an sdulearn model. Give a file that sdulearn saved."
        ) from error


def _checksum(file_format: int, description: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(arrays):
        array = arrays[name]
        if file_format > 1:
            digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _has_types_of_format_1(arrays: Arrays) -> bool:
    """Its checksum leaves types out, but it held nothing other than floats and bytes."""
    return all(array.dtype.kind == "f" or array.dtype == "uint8" for array in arrays.values())


def starts_like_a_model(path: Path) -> bool:
    with path.open("rb") as stream:
        return f'"{_METADATA_KEY}"'.encode() in stream.read(_N_LEADING_BYTES)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is a truncated or damaged model file. Copy or save it again.")
