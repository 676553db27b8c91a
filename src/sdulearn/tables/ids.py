"""The rows of a table with their ids, and how to find the row that a pair refers to."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote, unquote

from numpy.typing import NDArray

from sdulearn.core.errors import InputError, setting
from sdulearn.core.types import Positions
from sdulearn.tables.io.cells import cell_text, cell_texts, fold
from sdulearn.tables.io.raw_table import RawTable, as_raw_table

NOT_FOUND = -1

# What `id_column` and messages call an index that has no name.
_INDEX = "index"
# How a whole number looks once it has been a float: 39.0, or 3.900e+01 from NumPy's savetxt.
_ZERO_FRACTION = re.compile(r"(?<=\d)[.,]0+$")
_EXPONENT_FORM = re.compile(r"\d([.]\d+)?e\+\d\d")

_GUARD = "'"
# XML has no place for these characters, and Excel takes _x0041_ for the letter A.
_FRAGILE = r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
# Excel saves a longer number as 1.23457E+11.
_STABLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")
_FORMULA_STARTS = ("=", "+", "-", "@")
_WORD = re.compile(r"[^\W\d_]+")
# The words within numbers, times and dates, the months in the languages of western Europe.
_WORD_OF_A_VALUE = re.compile(
    r"e|t|[ap]m|(jan|ene|gen|f[eé][bv]|m[aä]r|mr[tz]|a[pbv]r|ma[ygi]|mei|ju[nli]|giu|lug|aug|ago"
    r"|aoû|se[pt]|o[cktu]t|nov|d[eéi][cz]).{0,7}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Points:
    """The rows of a table, with its ids and labels set apart from its features.

    `TableClassifier` takes them in place of a DataFrame, and never looks at `labels`.
    """

    table: RawTable
    """The columns that may become features."""
    id_column: str | None = None
    ids: list[str] | None = None
    """One for each row, as text. None if the table has no column of ids."""
    labels: NDArray[Any] | None = None
    """Of shape (n_rows,), with None for a missing label. None if no column of them was named."""
    is_set_apart: bool = field(default=False, kw_only=True)
    """Whether `id_column` was taken out of `table`."""
    is_presumed: bool = field(default=False, kw_only=True)
    """Whether `id_column` was taken for its name alone, and not at the user's word."""
    with_labels: RawTable | None = field(default=None, kw_only=True)
    """`table` with the column of labels still in it, if one was taken out."""

    def __len__(self) -> int:
        return len(self.table)

    def take(self, positions: Positions) -> Self:
        """The points at `positions`, an array of integers, with their ids and labels."""
        ids = None if self.ids is None else [self.ids[position] for position in positions]
        labels = None if self.labels is None else self.labels[positions]
        table = self.table.take(positions)
        return replace(self, table=table, ids=ids, labels=labels, with_labels=None)

    def with_ids(self, column: str | None) -> Self:
        """The same points, known by the ids in one of their columns if they had none."""
        if column is None or self.ids is not None:
            return self
        return replace(self, id_column=column, ids=cell_texts(self.table.cells[column]))

    def with_ids_of(self, finder: "RowFinder") -> Self:
        """The same points, known by the ids that the pairs hold if they had none."""
        if finder.ids is None or self.ids is not None:
            return self
        return replace(self, id_column=finder.id_column, ids=list(finder.ids))


def as_points(X: Any, id_column: str | None = None) -> Points:
    """A DataFrame or an array with the ids in `id_column`, which may be the name of its index."""
    if isinstance(X, Points):
        return X
    table = as_raw_table(X)
    if id_column is None:
        return Points(table)
    if table.find_column(str(id_column)) is None and id_column == _index_name(table):
        return Points(table).with_ids_of(finder_by_index(table))
    return Points(table).with_ids(table.require_column(str(id_column)))


def finder_by_index(table: RawTable) -> "RowFinder":
    """Takes the index of a DataFrame for its ids."""
    ids = cell_texts(table.cells.index.to_series())
    return RowFinder(table, ids, id_column=_index_name(table))


def _index_name(table: RawTable) -> str:
    name = table.cells.index.name
    return _INDEX if name is None else str(name)


class RowFinder:
    """Finds a row of `table` by its id. With no `ids`, by its number, counted from `first_row`."""

    def __init__(
        self,
        table: RawTable,
        ids: Sequence[str] | None,
        *,
        id_column: str | None = None,
        first_row: int = 0,
    ) -> None:
        self.ids = ids
        self.id_column = id_column
        self.source = table.source
        self.first_row = first_row
        if ids is None:
            ids = [str(first_row + position) for position in range(len(table))]
        self._table = table
        self._positions = {name: position for position, name in enumerate(ids) if name}

    @cached_property
    def names(self) -> list[str]:
        """What a pairs file calls each row."""
        return list(self.ids or self._positions)

    @property
    def meaning(self) -> str:
        """What those names are, in words."""
        if self.ids is None:
            return f"row numbers counted from {self.first_row}"
        return f"the ids in {self.id_column!r}"

    def check_ids(self) -> None:
        """Refuse ids of which one is empty or repeated."""
        if self.ids is not None and len(self._positions) < len(self.ids):
            _refuse_first_fault(self._table, self.ids)

    def find(self, name: str) -> int:
        """The row's position, or `NOT_FOUND`. Another spelling counts if it can mean one row."""
        for spelling in (name, _unguard_id(name)):
            if spelling in self._positions:
                return self._positions[spelling]
        return self._positions_by_spelling.get(_loose_spelling(name), NOT_FOUND)

    def explain_unknown(self, name: str) -> str:
        """Why `find` does not know `name`, and what the user can do."""
        if self.ids is not None:
            message = (
                f"{name!r} is not an id in {self.source} ({self.id_column}). Add that row, skip "
                f"such pairs with {setting('skip_unknown_ids', True)}, or name another column of "
                f"ids with {setting('id_column')}."
            )
            if name.isdigit():
                message += (
                    f" If the pairs hold row numbers, say so with {setting('first_row', 0)} or 1."
                )
            return message
        n_rows = len(self._positions)
        cure = f"If the pairs hold ids, name their column with {setting('id_column')}."
        if name == str(n_rows):
            cure += f" If the rows are counted from 1, say so with {setting('first_row', 1)}."
        return (
            f"{name!r} is not a row number of {self.source}, from {self.first_row} to "
            f"{self.first_row + n_rows - 1}. {cure}"
        )

    @cached_property
    def _positions_by_spelling(self) -> dict[str, int]:
        spellings = {name: _loose_spelling(name) for name in self._positions}
        n_uses = Counter(spellings.values())
        return {
            spelling: self._positions[name]
            for name, spelling in spellings.items()
            if n_uses[spelling] == 1
        }


def _refuse_first_fault(table: RawTable, ids: Sequence[str]) -> None:
    positions: dict[str, int] = {}
    for position, name in enumerate(ids):
        if not name:
            raise InputError(f"{table.locate(position)} has no id. Give every row one.")
        if name in positions:
            earlier = table.cells.index[positions[name]]
            raise InputError(
                f"{table.locate(position)} repeats the id {name!r} of {table.index_word} "
                f"{earlier}. Give every row its own."
            )
        positions[name] = position


def _loose_spelling(name: str) -> str:
    """An id without letter case, a spreadsheet's apostrophe, or the marks of a float."""
    name = fold(name).removeprefix("'")
    if _EXPONENT_FORM.fullmatch(name):
        return cell_text(float(name))
    return _ZERO_FRACTION.sub("", name)


def guard_id(name: str) -> str:
    """An id for a format in which text is marked as text, such as xlsx or JSON.

    If another program would change it, it gets an apostrophe, and its fragile characters are
    percent-encoded. `RowFinder` undoes both.
    """
    return _guarded(name) if re.search(_FRAGILE, name) else name


def guard_id_in_csv(name: str) -> str:
    """An id for a CSV file, in which a spreadsheet takes 007 for 7, and MAR1 for a date."""
    return _guarded(name) if _would_be_converted(name) else guard_id(name)


def _unguard_id(cell: str) -> str:
    """The id that a guarded cell stands for. Any other cell stays as it is."""
    if not cell.startswith(_GUARD):
        return cell
    return unquote(cell.removeprefix(_GUARD), errors="surrogateescape")


def _guarded(name: str) -> str:
    return _GUARD + re.sub(f"%|{_FRAGILE}", _percent_encoded, name)


def _percent_encoded(match: re.Match[str]) -> str:
    return quote(match[0], errors="surrogateescape").replace("_", "%5F")


def _would_be_converted(name: str) -> bool:
    if _STABLE_NUMBER.fullmatch(name):
        return False
    if name.startswith((*_FORMULA_STARTS, _GUARD)) or name.casefold() in ("true", "false"):
        return True
    has_digit = any(character.isdigit() for character in name)
    return has_digit and all(map(_WORD_OF_A_VALUE.fullmatch, _WORD.findall(name)))
