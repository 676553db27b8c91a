"""Labels as people spell them, and the tables that give rows a label or put them in groups."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.core.types import Positions
from sdulearn.tables.features import markers_that_are_values
from sdulearn.tables.ids import NOT_FOUND, RowFinder
from sdulearn.tables.io.cells import MISSING, cell_key, cell_texts, fold
from sdulearn.tables.io.raw_table import RawTable, as_frame, as_raw_table, is_foreign_frame

_CODE = re.compile(r"0\d+")
_WHOLE_NUMBER = re.compile(r"-?[1-9]\d*|0")
_NOTES = re.compile(r"(note|comment|remark)s?")
# The titles of pandas' index and of notes.
_ASIDE = re.compile(rf"(unnamed: 0(\.\d+)?)?|{_NOTES.pattern}")


def label_key(cell: str) -> str:
    """One spelling for a class. With its zeros, 007 is a code, and not the number 7."""
    return cell if _CODE.fullmatch(cell) else cell_key(cell)


def parse_labels(column: pd.Series, known: Collection[Any] = ()) -> NDArray[Any]:
    """Whole numbers if all labels are, and otherwise each class as it is first spelt."""
    cells = cell_texts(column)
    distinct = dict.fromkeys(cells)
    missing = MISSING - {cell_key(label) for label in known}
    # Two classes leave no room for a third, so then NA means missing whatever they look like.
    if len({cell_key(cell) for cell in distinct if fold(cell) not in missing}) < 2:
        missing -= markers_that_are_values(distinct)
    keys = {cell: label_key(cell) for cell in distinct if fold(cell) not in missing}
    all_whole = all(_WHOLE_NUMBER.fullmatch(key) for key in keys.values())
    classes: dict[str, int | str] = {}
    for cell, key in keys.items():
        classes.setdefault(key, int(key) if all_whole else cell)
    return np.array([classes[keys[cell]] if cell in keys else None for cell in cells], object)


@dataclass(frozen=True)
class Listing:
    """The entries of such a table that name a row."""

    table: RawTable
    id_column: str
    column: str
    """The one that holds the labels or the groups."""
    rows: Positions
    """For each entry, the position of its row among the points."""

    def groups(self) -> list[Positions]:
        """The rows of each group of two or more. Names are text, and an empty one is no group."""
        names = pd.Series(cell_texts(self.table.cells[self.column]), dtype=object)
        entries = names.groupby(names.mask(names == ""), sort=False).indices.values()
        groups = [np.unique(self.rows[members]) for members in entries]
        groups = [rows for rows in groups if len(rows) > 1]
        if not groups:
            raise InputError(
                f"No group in {self.table.source} has two rows. Give each member a line, with its "
                "id and the name of its group."
            )
        return groups

    def labels(self, n_rows: int) -> NDArray[Any]:
        """The label of each of the points, with None where there is none."""
        labels = parse_labels(self.table.cells[self.column])
        by_row = np.full(n_rows, None, object)
        for position, (row, label) in enumerate(zip(self.rows, labels, strict=True)):
            if label is None:
                continue
            if by_row[row] not in (None, label):
                raise InputError(
                    f"{self.table.locate(position)} gives the label {label!r} to a row that has "
                    f"the label {by_row[row]!r} already. Keep one."
                )
            by_row[row] = label
        return by_row


def match_listing(
    table: RawTable, finder: RowFinder, *, holds: str, skip_unknown_ids: bool
) -> Listing:
    """Find the row of each entry. The first may be a header."""
    titles = _titles(table)
    if len(titles) > 2:
        titles = {name: title for name, title in titles.items() if not _ASIDE.fullmatch(title)}
    found = {
        name: np.array([finder.find(cell) for cell in cell_texts(table.cells[name])], np.int64)
        for name in titles
    }
    # Labels and groups may be numbers that are ids too, but they name fewer rows.
    id_column = max(found, key=lambda name: len(set(found[name]) - {NOT_FOUND}), default="")
    others = [name for name in titles if name != id_column]
    if len(others) > 1:
        others = [name for name in others if titles[name] in (holds, f"{holds}s", "class")]
    if len(others) != 1:
        raise InputError(
            f"{table.source} has {table.cells.shape[1]} column(s). Give two: a row's id, and its "
            f"{holds}. Among more, head the second with the word {holds}."
        )
    (column,) = others

    is_known = found[id_column] != NOT_FOUND
    if _NOTES.fullmatch(titles[column]) and (table.has_header or not is_known[0]):
        raise InputError(
            f"{table.source} has only ids and {titles[column]}. Add a column headed {holds}."
        )
    unknown = np.flatnonzero(~is_known)
    if not table.has_header:
        unknown = unknown[unknown > 0]
    if len(unknown):
        name = cell_texts(table.cells[id_column])[unknown[0]]
        if not skip_unknown_ids:
            raise InputError(
                f"{table.locate(unknown[0])}: {name!r} names no row of {finder.source}. Name the "
                "rows as the pairs do, or remove it."
            )
        warn_data(
            f"{len(unknown):,} line(s) of {table.source} name an unknown row, such as {name!r}, "
            "and were skipped."
        )
    known = np.flatnonzero(is_known)
    if not len(known):
        raise InputError(f"{table.source} names no row of {finder.source}. Add some.")
    return Listing(table.take(known), id_column, column, found[id_column][known])


def _titles(table: RawTable) -> dict[str, str]:
    """What heads each column: its name, or else its first cell."""
    names = list(table.cells.columns)
    heads = names if table.has_header or not len(table) else cell_texts(table.cells.iloc[0])
    return {name: fold(head) for name, head in zip(names, heads, strict=True)}


def groups_by_position(
    groups: Any, points: RawTable, finder: RowFinder, *, skip_unknown_ids: bool
) -> Any:
    """`groups` for an estimator, from lists or a table that name the rows as `finder` expects.

    A group's name for each of the points names no row, so it is passed on as it is.
    """
    if isinstance(groups, dict):
        groups = pd.Series(groups)
    elif is_foreign_frame(groups):
        groups = as_frame(groups)
    if not pd.api.types.is_list_like(groups):
        raise InputError(f"{setting('groups')} is {groups!r}. Give a table of ids and groups.")
    if isinstance(groups, pd.DataFrame):
        frame = groups
    elif all(map(pd.api.types.is_list_like, groups)):
        members = [(row, f"group {number}") for number, rows in enumerate(groups) for row in rows]
        frame = pd.DataFrame(members, columns=["id", "group"])
    elif isinstance(groups, pd.Series) and not groups.index.equals(points.cells.index):
        frame = groups.rename_axis("id").reset_index(name="group")
    else:
        return groups
    table = as_raw_table(frame.rename(columns=str), "groups")
    return match_listing(table, finder, holds="group", skip_unknown_ids=skip_unknown_ids).groups()
