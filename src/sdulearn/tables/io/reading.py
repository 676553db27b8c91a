"""Read a table of any supported format, which is told by its content, or a folder of pictures."""

import os
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from scipy import sparse

from sdulearn.core.errors import InputError, warn_data
from sdulearn.tables.io.delimited import read_delimited
from sdulearn.tables.io.formats import (
    is_json,
    is_json_lines,
    is_libsvm,
    is_npy,
    is_parquet,
    read_json_lines,
    read_libsvm,
    read_npy,
    read_parquet,
    read_tasks,
)
from sdulearn.tables.io.paths import split_sheet
from sdulearn.tables.io.raw_table import PICTURE_SUFFIXES, RawTable, ReadOptions
from sdulearn.tables.io.streams import open_bytes, read_lines, resolve_encoding
from sdulearn.tables.io.workbook import is_workbook, read_workbook

# Of a table that is held whole: 1.6 GB as features. Prediction streams, and has no such limit.
_MAX_CELLS = 200_000_000
# Enough to get past any indentation of JSON.
_N_SCREENED_BYTES = 256
_LIBSVM_SUFFIXES = {".svm", ".libsvm"}
# Text in these formats would pass for delimited text, and be misread. Each is told by its start.
_OTHER_FORMATS = {
    "an ARFF or KEEL file": re.compile(r"@relation\s", re.IGNORECASE),
    "JSON": re.compile(r"""\[?\s*\{\s*("|$)|\[\s*(\[|$)"""),
    "HTML or XML": re.compile(r"<(\?xml|!doctype|html|table)\b", re.IGNORECASE),
}
# ARFF files often start with a page or two of comments.
_MAX_COMMENT_LINES = 1000

_PICTURE_COLUMN = "image"
# A CPU would encode this many for days. Such a folder is more likely a whole disk, given by a slip.
MAX_FILES = 1_000_000


def read_chunks(
    path: Path, options: ReadOptions, *, may_be_folder: bool = False
) -> Iterator[RawTable]:
    """The table in a file, a bounded number of rows at a time. There is at least one row.

    If `may_be_folder`, a folder gives the table of its pictures.
    """
    if may_be_folder and path.is_dir():
        yield _read_picture_folder(path)
        return
    file, sheet = split_sheet(path)
    if not file.is_file():
        fault = "is not a regular file" if file.exists() else "does not exist"
        raise InputError(f"{file} {fault}. Give the path of a table.")
    has_rows = False
    try:
        for chunk in _read_by_format(file, sheet, options):
            has_rows = True
            yield replace(chunk, folder=path.parent)
    except PermissionError:
        raise InputError(f"{file} may not be read. Check its permissions.") from None
    except (OSError, EOFError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{file} is truncated or damaged ({error}). Save it again.") from error
    if not has_rows:
        raise InputError(f"{path} has no rows. Give a table with a row for each item.")


def read_table(path: Path, options: ReadOptions, *, may_be_folder: bool = False) -> RawTable:
    """The whole table in a file, of at most `_MAX_CELLS` cells."""
    chunks = []
    n_cells = 0
    for chunk in read_chunks(path, options, may_be_folder=may_be_folder):
        chunks.append(chunk)
        n_cells += chunk.cells.size
        if chunk.sparse_features is not None:
            n_cells += chunk.sparse_features.nnz
        if n_cells > _MAX_CELLS:
            raise InputError(
                f"{path} has over {_MAX_CELLS:,} cells, which is the limit for this command. Keep "
                "the paired rows and a sample of the others; `sdulearn predict` takes any number."
            )
    table = replace(chunks[0], cells=pd.concat([chunk.cells for chunk in chunks]))
    if table.sparse_features is None:
        return table
    features = sparse.vstack([chunk.sparse_features for chunk in chunks], format="csr")
    return replace(table, sparse_features=features)


def _read_by_format(path: Path, sheet: str | None, options: ReadOptions) -> Iterator[RawTable]:
    if is_workbook(path):
        return read_workbook(path, sheet, options)
    with open_bytes(path) as stream:
        start = stream.read(_N_SCREENED_BYTES)
    if is_npy(start):
        return read_npy(path)
    if is_parquet(start):
        return read_parquet(path)
    if is_json(start) and b"[" not in start.partition(b"{")[0]:
        encoding = resolve_encoding(path, options.encoding)
        if is_json_lines(read_lines(path, encoding), path):
            return read_json_lines(read_lines(path, encoding), str(path))
    if options.may_be_tasks and is_json(start):
        return read_tasks(path)
    encoding = resolve_encoding(path, options.encoding)
    _refuse_other_formats(path, encoding)
    if _LIBSVM_SUFFIXES.intersection(path.suffixes) or is_libsvm(read_lines(path, encoding)):
        return read_libsvm(read_lines(path, encoding), str(path))
    return read_delimited(path, encoding, options)


def _refuse_other_formats(path: Path, encoding: str) -> None:
    lines = (line.strip() for line in islice(read_lines(path, encoding), _MAX_COMMENT_LINES))
    first = next((line for line in lines if line and not line.startswith("%")), "")
    for name, start in _OTHER_FORMATS.items():
        if start.match(first):
            raise InputError(
                f"{path} is {name}, which sdulearn does not read. Save it as CSV, with a header "
                "and a row for each item."
            )


def _read_picture_folder(folder: Path) -> RawTable:
    """The columns id and image, which both hold the paths, in sorted order. No file is opened."""
    pictures = []
    skipped = []
    for path in _entries(folder):
        name = path.relative_to(folder).as_posix()
        if path.suffix.lower() in PICTURE_SUFFIXES and not _is_hidden(path.name) and path.is_file():
            _check_name(folder, name)
            pictures.append(name)
        else:
            skipped.append(name)
        if len(pictures) + len(skipped) > MAX_FILES:
            raise InputError(
                f"{folder} has over {MAX_FILES:,} files, the limit. Give a part of it."
            )

    if not pictures:
        raise InputError(
            f"{folder} is a folder with no pictures ({', '.join(PICTURE_SUFFIXES)}). Give one that "
            "has some, or the path of a table."
        )
    if skipped:
        example = min(skipped, key=lambda name: (_is_hidden(Path(name).name), name))
        warn_data(
            f"{len(skipped):,} of the entries in {folder} were skipped, such as {example!r}, since "
            "they are hidden or are no pictures of a known format."
        )
    pictures.sort()
    cells = pd.DataFrame({"id": pictures, _PICTURE_COLUMN: pictures}, range(1, len(pictures) + 1))
    return RawTable(
        cells, str(folder), index_word="picture", folder=folder, picture_column=_PICTURE_COLUMN
    )


def _entries(folder: Path) -> Iterator[Path]:
    """The files at any depth, and the subfolders that are not entered: hidden ones, and links."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and not _is_hidden(entry.name):
                yield from _entries(folder / entry.name)
            else:
                yield folder / entry.name


def _is_hidden(name: str) -> bool:
    return name.startswith(".")


def _check_name(folder: Path, name: str) -> None:
    """Refuse a name that would not come back as it is from a file of pairs."""
    is_unicode = name.encode(errors="replace").decode() == name
    if not is_unicode or name != name.strip():
        raise InputError(
            f"The name {name!r} in {folder} cannot be an id, since it starts with a space or is "
            "not Unicode. Rename it."
        )
