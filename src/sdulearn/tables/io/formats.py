"""Read the formats that programs write: NumPy's npy, Parquet, LIBSVM, and two kinds of JSON."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sdulearn.core.errors import InputError
from sdulearn.tables.io.cells import cell_text
from sdulearn.tables.io.raw_table import (
    ANSWER,
    BYTES_PER_CHUNK,
    CELLS_PER_CHUNK,
    CHOSEN,
    RawTable,
    as_raw_table,
    check_n_columns,
    rows_per_chunk,
)
from sdulearn.tables.io.streams import open_bytes, starts_with

_NPY_SIGNATURE = b"\x93NUMPY"
# NumPy's codes for booleans, integers, floats, text and records.
_TABLE_KINDS = "biufUV"
# Enough rows of a Parquet file to see how many bytes one takes in memory.
_N_MEASURED_ROWS = 32
# With a buffer, Arrow reads a column a page at a time, and not a whole row group.
_PARQUET_BUFFER_SIZE = 1 << 20
# What pandas calls an index with no name in a Parquet file.
_UNNAMED_INDEX = "__index_level_0__"

# Each index in use becomes a column of the encoder, and a feature of every kernel centre.
_MAX_LIBSVM_INDEX = 100_000
# A row of zeros is only a label, and says nothing of the format. This many are looked past.
_MAX_SAMPLED_LINES = 1000
# What a row's line number, label and dictionary weigh in a chunk, counted in cells.
_CELLS_PER_EMPTY_ROW = 4

_ONLY_LABEL = re.compile(r"[+-]?[\d.]+$")
_START_OF_ROW = re.compile(
    r"""
    ([+-]?[\d.]+\s+)?   # a label
    (qid:\d+\s+)?       # a query's id, in data for ranking
    \d+:[^\s,;:]+       # a feature
    (\s+\d+:|\s*$)      # and another or the end, which a time of day in a CSV file lacks
    """,
    re.VERBOSE,
)

_JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}
# The file is held whole. The largest batch of pictures takes about a quarter of this.
_MAX_JSON_BYTES = 1 << 29
_JSON_START = re.compile(rb"""(\[\s*)?\{\s*"|\[\s*\]\s*$""")
# Byte order marks and white space.
_LEADING_BYTES = b"\xef\xbb\xbf\xff\xfe \t\r\n"

_Cells = dict[str, str]


def is_npy(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a NumPy array."""
    return start.startswith(_NPY_SIGNATURE)


def is_parquet(start: bytes) -> bool:
    # A CSV file may start with a column whose name starts so.
    return start.startswith(b"PAR1") and not start[4:8].isalnum()


def is_json(start: bytes) -> bool:
    """Whether it is a JSON object or a list of them, in any Unicode encoding."""
    return bool(_JSON_START.match(start.replace(b"\0", b"").lstrip(_LEADING_BYTES)))


def read_npy(path: Path) -> Iterator[RawTable]:
    """An array of shape (n_rows, ...) in chunks. Further axes, as of images, are flattened."""
    return _with_row_numbers(_npy_frames(path), path)


def read_parquet(path: Path) -> Iterator[RawTable]:
    """A Parquet file in chunks. The index of the DataFrame that it was is a column too."""
    import pyarrow.parquet

    with open_bytes(path) as stream:
        file = pyarrow.parquet.ParquetFile(
            stream, pre_buffer=False, buffer_size=_PARQUET_BUFFER_SIZE
        )
        check_n_columns(len(file.schema_arrow), str(path))
        index_column, index_range = _pandas_index(file)
        for table in _with_row_numbers(_parquet_frames(file), path):
            if index_range is not None:
                table.cells[index_column] = [index_range[row - 1] for row in table.cells.index]
            yield replace(table, index_column=index_column)


def _with_row_numbers(frames: Iterator[pd.DataFrame], path: Path) -> Iterator[RawTable]:
    start = 1
    for frame in frames:
        stop = start + len(frame)
        yield as_raw_table(frame.set_axis(range(start, stop)), str(path))
        start = stop


def _npy_frames(path: Path) -> Iterator[pd.DataFrame]:
    array = _load_array(path)
    if array.ndim == 0 or array.dtype.kind not in _TABLE_KINDS:
        raise InputError(f"{path} is not a table of real numbers. Save a row for each item.")
    n_columns = math.prod(array.shape[1:])
    check_n_columns(n_columns, str(path))
    if n_columns == 0:
        return
    native_dtype = array.dtype.newbyteorder("=")  # pandas takes no other byte order.
    has_named_fields = array.dtype.names is not None
    step = rows_per_chunk(n_columns)
    for start in range(0, len(array), step):
        block = array[start : start + step].astype(native_dtype)
        yield pd.DataFrame(block if has_named_fields else block.reshape(len(block), n_columns))


def _load_array(path: Path) -> NDArray[Any]:
    """A plain file is mapped into memory. A compressed one has to be read whole."""
    try:
        if starts_with(path, _NPY_SIGNATURE):
            return np.load(path, mmap_mode="r")
        with open_bytes(path) as stream:
            return np.lib.format.read_array(stream)
    except (ValueError, MemoryError) as error:
        raise InputError(
            f"{path} is not a whole array of numbers ({error}). Save it again, with a numeric type."
        ) from error


def _parquet_frames(file: Any) -> Iterator[pd.DataFrame]:
    first = next(file.iter_batches(_N_MEASURED_ROWS), None)
    if first is None:
        return
    n_rows_by_bytes = 1 + BYTES_PER_CHUNK * len(first) // max(first.nbytes, 1)
    for batch in file.iter_batches(min(rows_per_chunk(first.num_columns), n_rows_by_bytes)):
        # A stored index is a column like any other, and a null must not turn ids into floats.
        yield batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)


def _pandas_index(file: Any) -> tuple[str | None, range | None]:
    """The name of a Parquet file's index, and its values if they are kept only as metadata."""
    schema = file.schema_arrow
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    if len(levels) != 1:
        return None, None
    level = levels[0]
    if isinstance(level, str):
        return (level if level in schema.names else None), None

    values = range(level["start"], level["stop"], level["step"])
    name = _UNNAMED_INDEX if level["name"] is None else str(level["name"])
    is_default = level["name"] is None and values == range(len(values))
    # Other programs drop rows and leave pandas' metadata as it was.
    is_stale = len(values) != file.metadata.num_rows
    if is_default or is_stale or name in schema.names:
        return None, None
    return name, values


class _SparseRow(NamedTuple):
    line: int
    label: str
    features: dict[int, float]


def is_libsvm(lines: Iterable[str]) -> bool:
    """Whether the first line that is more than a label has the form of a LIBSVM row."""
    for _, content in islice(_without_comments(lines), _MAX_SAMPLED_LINES):
        if not _ONLY_LABEL.match(content):
            return bool(_START_OF_ROW.match(content))
    return False


def read_libsvm(lines: Iterable[str], source: str) -> Iterator[RawTable]:
    """The rows in chunks, with the column `label` and sparse features.

    A line has a label, and then index:value for each feature that is not 0. A feature keeps its
    index as its column, so no file's lowest index is ever guessed.
    """
    rows = []
    n_cells = 0
    for line, content in _without_comments(lines):
        tokens = content.split()
        label = "" if ":" in tokens[0] else tokens.pop(0)
        rows.append(
            _SparseRow(line, label, _parse_features(tokens, where=f"{source}, line {line}"))
        )
        n_cells += len(tokens) + _CELLS_PER_EMPTY_ROW
        if n_cells > CELLS_PER_CHUNK:
            yield _sparse_table(rows, source)
            rows = []
            n_cells = 0
    if rows:
        yield _sparse_table(rows, source)


def _without_comments(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The number and the content of each line that has any."""
    for number, line in enumerate(lines, start=1):
        content = line.partition("#")[0].strip()
        if content:
            yield number, content


def _parse_features(tokens: list[str], where: str) -> dict[int, float]:
    features: dict[int, float] = {}
    for token in tokens:
        index_text, _, value_text = token.partition(":")
        if index_text == "qid":
            continue
        try:
            index = int(index_text)
            value = float(value_text)
        except ValueError:
            raise InputError(f"{where}: {token[:40]!r} is not index:value. Mend it.") from None
        if not math.isfinite(value):
            raise InputError(f"{where}: {token} is not a finite number. Mend or remove it.")
        if not 0 <= index <= _MAX_LIBSVM_INDEX:
            raise InputError(
                f"{where}: the index {index} is not from 0 to {_MAX_LIBSVM_INDEX:,}, which is the "
                "limit. Number the features anew."
            )
        if index in features:
            raise InputError(f"{where}: the index {index} is there twice. Keep one.")
        features[index] = value
    return features


def _sparse_table(rows: list[_SparseRow], source: str) -> RawTable:
    positions = [position for position, row in enumerate(rows) for _ in row.features]
    indices = [index for row in rows for index in row.features]
    values = [value for row in rows for value in row.features.values()]
    shape = (len(rows), _MAX_LIBSVM_INDEX + 1)
    features = sparse.csr_array((values, (positions, indices)), shape=shape, dtype=float)
    labels = pd.DataFrame({"label": [row.label for row in rows]}, index=[row.line for row in rows])
    return RawTable(labels, source, index_word="line", sparse_features=features)


def is_json_lines(lines: Iterable[str], path: Path) -> bool:
    """Whether the first line is a whole JSON object, and more follow or the name says so."""
    first = list(islice(filter(str.strip, lines), 2))
    if len(first) < 2 and not _JSON_LINES_SUFFIXES.intersection(path.suffixes):
        return False
    return bool(first) and _as_object(first[0]) is not None


def read_json_lines(lines: Iterable[str], source: str) -> Iterator[RawTable]:
    """A row for each line, in chunks. An inner object gives columns such as meta.source."""
    rows: dict[int, dict[str, Any]] = {}
    names: dict[str, None] = {}
    n_characters = 0

    def chunk() -> RawTable:
        frame = pd.json_normalize(list(rows.values())).set_axis(list(rows))
        names.update(dict.fromkeys(frame.columns))
        table = as_raw_table(frame.reindex(columns=list(names)), source)
        return replace(table, index_word="line")

    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if (row := _as_object(line)) is None:
            raise InputError(f"{source}, line {number} is no JSON object. Mend or remove it.")
        rows[number] = row
        n_characters += len(line)
        if n_characters > BYTES_PER_CHUNK:
            yield chunk()
            rows.clear()
            n_characters = 0
    if rows:
        yield chunk()


def _as_object(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        value = json.loads(line)
        return value if isinstance(value, dict) else None
    return None


def read_tasks(path: Path) -> Iterator[RawTable]:
    """Label Studio's tasks, or its JSON or JSON-MIN export, with a row for each vote.

    There is a column for each key of the tasks' data, and one for each `Choices` tag. A task that
    nobody has answered gives one row with no answer.
    """
    rows: list[_Cells] = []
    numbers = []
    has_votes = False
    for position, task in enumerate(_load_tasks(path), start=1):
        try:
            data, votes = _data_and_votes(task)
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"Entry {position} of {path} is not a task of Label Studio. Export the project as "
                "JSON, JSON-MIN or CSV."
            ) from None
        has_votes = has_votes or any(votes)
        for vote in votes or [{}]:
            rows.append(data | vote)
            numbers.append(cell_text(task.get("id", position)))
    if not rows:
        return
    names = dict.fromkeys(name for row in rows for name in row)
    check_n_columns(len(names), str(path))
    if not has_votes and CHOSEN in names:
        names.setdefault(ANSWER)  # Until someone has answered, the tag is nowhere in the file.
    cells = pd.DataFrame(rows, index=numbers, columns=list(names), dtype=object).fillna("")
    yield RawTable(cells, str(path), index_word="task")


def _load_tasks(path: Path) -> list[Any]:
    with open_bytes(path) as stream:
        content = stream.read(_MAX_JSON_BYTES + 1)
    if len(content) > _MAX_JSON_BYTES:
        raise InputError(
            f"{path} has over {_MAX_JSON_BYTES >> 20} MiB, which is the limit for JSON. Export the "
            "project as CSV."
        )
    try:
        tasks = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Export it again.") from None
    return tasks if isinstance(tasks, list) else [tasks]


def _data_and_votes(task: dict[str, Any]) -> tuple[_Cells, list[_Cells]]:
    """A task's data, and the choices of each annotation that was not cancelled."""
    is_minimal = not isinstance(task.get("data"), dict)
    if is_minimal:  # Any answer stands among the data.
        cells = _cells(task)
        return cells, [cells] if cells.get("annotator") else []
    annotations = [one for one in task.get("annotations") or [] if not one.get("was_cancelled")]
    return _cells(task["data"]), [_choices(annotation) for annotation in annotations]


def _choices(annotation: dict[str, Any]) -> _Cells:
    results = [result for result in annotation["result"] or [] if result.get("type") == "choices"]
    choices = {result["from_name"]: result["value"] for result in results}
    if choices and (person := annotation.get("completed_by")):
        choices["annotator"] = person["id"] if isinstance(person, dict) else person
    return _cells(choices)


def _cells(values: dict[str, Any]) -> _Cells:
    return {name: _cell(value) for name, value in values.items()}


def _cell(value: Any) -> str:
    """Several choices at once become one text, which is then refused as an answer."""
    if isinstance(value, dict) and "choices" in value:
        return " and ".join(value["choices"])
    return cell_text(value)
