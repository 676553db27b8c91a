"""A table of two columns that gives some rows a label, or puts them in groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.errors import InputError, warn_data
from sdulearn.io.cells import cell_texts
from sdulearn.io.raw_table import RawTable
from sdulearn.supervision.pairs import Positions
from sdulearn.tabular.ids import NOT_FOUND, RowFinder
from sdulearn.tabular.labels import parse_labels


@dataclass(frozen=True)
class Listing:
    """The entries of such a table that name a row."""

    table: RawTable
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
    if table.cells.shape[1] != 2:
        raise InputError(
            f"{table.source} has {table.cells.shape[1]} column(s). Give two: a row's id, and its "
            f"{holds}."
        )
    found = {
        name: np.array([finder.find(cell) for cell in cell_texts(table.cells[name])], np.int64)
        for name in table.cells
    }
    # Labels and groups may be numbers that are ids too, but they name fewer rows.
    id_column = max(found, key=lambda name: len(set(found[name]) - {NOT_FOUND}))
    (column,) = set(found) - {id_column}

    is_known = found[id_column] != NOT_FOUND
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
    return Listing(table.take(known), column, found[id_column][known])
