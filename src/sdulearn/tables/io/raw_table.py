"""A user's table before its cells become features, how to read it, and the limits on its size."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import narwhals.stable.v2 as narwhals
import numpy as np
import pandas as pd
from scipy import sparse

from sdulearn.core.errors import InputError, suggestion

# Columns are judged and encoded one at a time, so a far wider table would seem to hang.
MAX_COLUMNS = 20_000
# About 50 MB of Python strings, which is all of a file that a reader holds at once.
CELLS_PER_CHUNK = 500_000
# In smaller chunks of a very wide table, making each DataFrame would take most of the time.
_MIN_ROWS_PER_CHUNK = 100
# Long texts and lists fill a chunk before its cells do.
BYTES_PER_CHUNK = 16_000_000
# By these, in any letter case, a path is known to name a picture.
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
# What `sdulearn ask` writes in a pairs file. These columns are taken by their names.
STANDARD_COLUMNS = ("a", "b", "answer", "chosen")
ANSWER, CHOSEN = STANDARD_COLUMNS[2:]
# The names under which pandas' index comes back from a CSV file, once for each time it was saved.
PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. An option that is None is worked out from the file."""

    decimal: str | None = None
    """The decimal mark, "." or ","."""
    encoding: str | None = None
    """The name of any of Python's text encodings."""
    header: bool | None = None
    """Whether the first row holds the names of the columns."""
    separator: str | None = None
    r"""The character between two cells. A tab may also be spelt `tab` or `\t`."""
    separator_may_differ: bool = False
    """Whether `separator` was given for another file too, and holds only if this one has it."""
    skip_rows: int | None = None
    """How many lines above the table are not part of it."""
    skip_footer: int | None = None
    """How many rows at the end, not counting empty ones, are notes or totals."""
    known_names: tuple[str, ...] = ()
    """Names of columns that the caller expects. A first row that holds one is the header."""
    expects_header: bool = True
    """If False, the first row is taken for a header only where that is plain."""
    usual_header: tuple[str, ...] = ()
    """Names in lower case. A first line that holds them all shows the separator."""
    may_be_tasks: bool = False
    """Whether JSON is read, as the tasks of Label Studio."""


@dataclass(frozen=True)
class RawTable:
    """Cells as they were typed, with what an error needs in order to point at one."""

    cells: pd.DataFrame
    """The names of its columns are text. For a file, its index holds the line numbers."""
    source: str = "X"
    """What messages call the table: the path of a file, or the name of an argument."""
    index_word: str = "row"
    """What messages call an entry of the index: "line" or "row"."""
    decimal: str = "."
    """The decimal mark of the cells that are text."""
    has_header: bool = True
    """Whether the columns came with names. If not, they are called 1, 2, and so on."""
    sparse_features: Any = None
    """Of a LIBSVM file: a CSR array that holds each feature in the column of its own index."""
    index_column: str | None = None
    """The column that was the index of a DataFrame, where that is known."""
    folder: Path = Path()
    """Where the paths in its cells start from."""
    picture_column: str | None = None
    """The column of paths, if the table lists a folder of pictures."""

    def __len__(self) -> int:
        return len(self.cells)

    def locate(self, position: int) -> str:
        """Where the user finds a row, such as "points.csv, line 12"."""
        return f"{self.source}, {self.index_word} {self.cells.index[position]}"

    def find_column(self, name: str) -> str | None:
        """The table's own spelling of a column's name, in any letter case, or None."""
        if name in self.cells.columns:
            return name
        matches = self._columns_by_spelling.get(name.strip().casefold(), [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _columns_by_spelling(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for column in self.cells.columns:
            columns.setdefault(column.strip().casefold(), []).append(column)
        return columns

    def require_column(self, name: str) -> str:
        """The table's own spelling of a column's name, or an error that suggests a near one."""
        found = self.find_column(name)
        if found is None:
            cure = suggestion(name, self.cells.columns)
            raise InputError(f"{self.source} has no column {name!r}. {cure}")
        return found

    def take(self, positions: Any) -> Self:
        """The rows at `positions`, which is a slice or an array of integers."""
        features = None if self.sparse_features is None else self.sparse_features[positions]
        return replace(self, cells=self.cells.iloc[positions], sparse_features=features)


def as_raw_table(X: Any, source: str = "X") -> RawTable:
    """Wrap a DataFrame, or an array of shape (n_rows, n_columns)."""
    if isinstance(X, RawTable):
        return X
    if sparse.issparse(X):
        raise InputError(f"{source} is sparse, so it needs no encoding. Give it to an estimator.")
    frame = as_frame(X)
    n_columns = frame.shape[1]
    has_header = not frame.columns.equals(pd.RangeIndex(n_columns))
    names = [str(name) for name in frame.columns] if has_header else positional_names(n_columns)
    check_names(names, source)
    return RawTable(frame.set_axis(names, axis=1), source, has_header=has_header)


def as_frame(X: Any) -> pd.DataFrame:
    """An array, or a data frame of any library, as one of pandas."""
    if is_foreign_frame(X):
        return narwhals.from_native(X, eager_only=True).to_pandas()
    return pd.DataFrame(X)


def is_foreign_frame(X: Any) -> bool:
    """Whether it is a data frame of polars, Arrow or another library than pandas."""
    return not isinstance(X, pd.DataFrame) and narwhals.dependencies.is_into_dataframe(X)


def header_names(cells: list[str], positions: Iterable[int]) -> list[str]:
    """Empty cells get pandas' names. An index that was saved twice has the first of those too."""
    names = []
    for position in positions:
        name = cells[position] or f"Unnamed: {position}"
        names.append(name if cells[position] or name not in cells else f"{name}.{len(cells)}")
    return names


def positional_names(n_columns: int) -> list[str]:
    """The names of the columns of a table with no header: "1", "2", and so on."""
    return [str(position + 1) for position in range(n_columns)]


def rows_per_chunk(n_columns: int) -> int:
    """How many rows a reader hands over at once."""
    return max(CELLS_PER_CHUNK // max(n_columns, 1), _MIN_ROWS_PER_CHUNK)


def check_names(names: list[str], source: str) -> None:
    """Refuse a header with too many names, or with one name twice."""
    check_n_columns(len(names), source)
    is_repeated = pd.Index(names).duplicated()
    if is_repeated.any():
        name = names[int(np.argmax(is_repeated))]
        raise InputError(f"{source} has two columns called {name!r}. Rename one.")


def check_n_columns(n_columns: int, source: str) -> None:
    """Refuse a table that is wider than `MAX_COLUMNS`."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer, or "
            "save sparse features in LIBSVM format."
        )
