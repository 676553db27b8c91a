"""The names that the user gives to groups. Each is kept as the label of one of its examples."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from sdulearn.errors import InputError
from sdulearn.io.cells import MISSING
from sdulearn.io.writing import escape_formula, write_table
from sdulearn.tabular.ids import RowFinder
from sdulearn.tabular.labels import label_key
from sdulearn.tabular.spec import TableSpec
from sdulearn.tabular.task import read_listing

MAX_NAME_LENGTH = 60


class Names:
    """A file of ids and labels, as `sdulearn fit --labels` reads it."""

    def __init__(self, path: Path, finder: RowFinder, ids: list[str]) -> None:
        self.path = path
        self._ids = ids
        self.by_row: dict[int, str] = {}
        """It is replaced and never changed, so any thread may read it."""
        if path.exists():
            listing = read_listing(path, finder, TableSpec(), holds="label")
            labels = enumerate(listing.labels(len(ids)))
            self.by_row = {row: str(label) for row, label in labels if label is not None}

    def give(self, row: int, name: str, *, in_place_of: Collection[int]) -> None:
        """Label `row`, and drop the labels of the rows `in_place_of`. An empty name only drops."""
        name = " ".join(name.split())
        by_row = {other: label for other, label in self.by_row.items() if other not in in_place_of}
        if name:
            _check_name(name)
            by_row[row] = name
        if by_row:
            ids = [self._ids[named] for named in by_row]
            write_table(self.path, [pd.DataFrame({"id": ids, "label": by_row.values()})])
        else:
            self.path.unlink(missing_ok=True)
        self.by_row = by_row


def _check_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"Give a name of at most {MAX_NAME_LENGTH} printable characters.")
    if label_key(name) in {*MISSING, "-1"}:
        raise InputError(f"In a file of labels, {name!r} means unknown. Give another name.")
    if escape_formula(name) != name:
        raise InputError(f"A spreadsheet would run {name!r} as a formula. Start with a letter.")
