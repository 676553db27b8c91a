"""The groups' names. Each is the label of one example, in a file that `fit --labels` reads."""

import csv
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import InputError
from sdulearn.tables.ids import RowFinder
from sdulearn.tables.io.cells import MISSING, cell_key, cell_texts
from sdulearn.tables.io.reading import read_table
from sdulearn.tables.io.writing import escape_formula
from sdulearn.tables.labels import match_listing
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import side_file_options

MAX_NAME_LENGTH = 60

# In a column of notes, it marks the lines that the page wrote, and may remove.
_MARK = "named on the page"


class GroupNames:
    """The file may hold a user's own labels too, which stay as they are."""

    def __init__(self, path: Path, finder: RowFinder) -> None:
        self.path = path
        self._finder = finder
        self.by_row: dict[int, str] = {}
        """It is replaced and never changed, so any thread may read it."""
        self._read()

    def give(self, row: int, name: str, *, in_place_of: Collection[int]) -> None:
        """Label `row`, and drop the names of the rows `in_place_of`. An empty name only drops."""
        name = " ".join(name.split())
        if name:
            _check_name(name)
        lines, id_column, label_column = self._read()
        rows = lines[id_column].map(self._finder.find)
        is_ours = (lines == _MARK).any(axis=1)
        if row in self.by_row and row not in set(rows[is_ours]):
            raise InputError(
                f"This group has the label {self.by_row[row]!r} from {self.path}, which the page "
                "did not write. Change it there."
            )

        lines = lines[~(is_ours & rows.isin([row, *in_place_of]))]
        if name:
            notes = next((title for title in lines if lines[title].iloc[0] == "note"), None)
            if notes is None:
                notes = "note"
                lines = lines.assign(note=["note"] + [""] * (len(lines) - 1))
            line = {id_column: escape_formula(self._finder.names[row]), label_column: name}
            lines = pd.concat([lines, pd.DataFrame([line | {notes: _MARK}])]).fillna("")
        self._write(lines)
        self._read()

    def _read(self) -> tuple[pd.DataFrame, str, str]:
        """Every line of the file, from a header on, and the columns of the ids and the labels."""
        if not self.path.exists():
            self.by_row = {}
            return pd.DataFrame({"1": ["id"], "2": ["label"]}), "1", "2"
        table = read_table(self.path, side_file_options(TableSpec()))
        listing = match_listing(table, self._finder, holds="label", skip_unknown_ids=False)
        labels = enumerate(listing.labels(len(self._finder.names)))
        self.by_row = {row: str(label) for row, label in labels if label is not None}

        lines = table.cells.apply(cell_texts)
        if len(listing.rows) == len(lines):
            header = pd.DataFrame([{listing.id_column: "id", listing.column: "label"}])
            lines = pd.concat([header.reindex(columns=lines.columns, fill_value="note"), lines])
        return lines.reset_index(drop=True), listing.id_column, listing.column

    def _write(self, lines: pd.DataFrame) -> None:
        if len(lines) == 1:
            self.path.unlink(missing_ok=True)
            return
        with atomic_path(self.path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(lines.to_numpy().tolist())


def _check_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"Give a name of at most {MAX_NAME_LENGTH} printable characters.")
    if cell_key(name) in {*MISSING, "-1"}:
        raise InputError(f"In a file of labels, {name!r} means unknown. Give another name.")
    if escape_formula(name) != name:
        raise InputError(f"A spreadsheet would run {name!r} as a formula. Start with a letter.")
