"""Read Label Studio's tasks, or its JSON or JSON-MIN export, as a table of votes."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from sdulearn.errors import InputError
from sdulearn.io.cells import cell_text
from sdulearn.io.raw_table import ANSWER, CHOSEN, RawTable, check_n_columns
from sdulearn.io.streams import open_bytes

# The file is held whole. The largest batch of pictures takes about a quarter of this.
_MAX_BYTES = 1 << 29
# Enough to get past any indentation.
_N_SCREENED_BYTES = 256
_JSON_START = re.compile(rb"""(\[\s*)?\{\s*"|\[\s*\]\s*$""")
# Byte order marks and white space.
_LEADING_BYTES = b"\xef\xbb\xbf\xff\xfe \t\r\n"

Row = dict[str, str]


def is_json(path: Path) -> bool:
    """Whether the file is, or unpacks to, a JSON object or a list of them."""
    with open_bytes(path) as stream:
        start = stream.read(_N_SCREENED_BYTES)
    return bool(_JSON_START.match(start.replace(b"\0", b"").lstrip(_LEADING_BYTES)))


def read_tasks(path: Path) -> Iterator[RawTable]:
    """A column for each key of the tasks' data, and one for each `Choices` tag.

    A task that nobody has answered gives one row with no answer.
    """
    rows: list[Row] = []
    numbers = []
    has_votes = False
    for position, task in enumerate(_load_tasks(path), start=1):
        try:
            data, votes = _split(task)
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
        content = stream.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise InputError(
            f"{path} has over {_MAX_BYTES >> 20} MiB, which is the limit for JSON. Export the "
            "project as CSV."
        )
    try:
        tasks = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Export it again.") from None
    return tasks if isinstance(tasks, list) else [tasks]


def _split(task: dict[str, Any]) -> tuple[Row, list[Row]]:
    """A task's data, and the choices of each annotation that was not cancelled."""
    is_minimal = not isinstance(task.get("data"), dict)
    if is_minimal:  # Any answer stands among the data.
        cells = _cells(task)
        return cells, [cells] if cells.get("annotator") else []
    annotations = [one for one in task.get("annotations") or [] if not one.get("was_cancelled")]
    return _cells(task["data"]), [_choices(annotation) for annotation in annotations]


def _choices(annotation: dict[str, Any]) -> Row:
    results = [result for result in annotation["result"] or [] if result.get("type") == "choices"]
    return _cells({result["from_name"]: result["value"] for result in results})


def _cells(values: dict[str, Any]) -> Row:
    return {name: _cell(value) for name, value in values.items()}


def _cell(value: Any) -> str:
    """Several choices at once become one text, which is then refused as an answer."""
    if isinstance(value, dict) and "choices" in value:
        return " and ".join(value["choices"])
    return cell_text(value)
