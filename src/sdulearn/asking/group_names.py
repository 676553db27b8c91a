"""The groups' names. Each is the label of one member, in a file that `fit` reads."""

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

_MAX_NAME_LENGTH = 60

# In a column of notes, it marks the lines that the page wrote, and may remove.
_MARK = "named on the page"


class GroupNames:
    """The file may hold a user's own labels too, which stay as they are."""

    def __init__(self, path: Path, finder: RowFinder) -> None:
        self.path = path
        self._finder = finder
        self.by_row: dict[int, str] = {}
        """It is replaced and never changed, so any thread may read it."""
        self._parsed = self.content(), self._read()

    def give(self, row: int, name: str) -> None:
        """Label a row that has no label."""
        lines, id_column, label_column = self._lines()
        notes = next((title for title in lines if lines[title].iloc[0] == "note"), None)
        if notes is None:
            notes = "note"
            lines = lines.assign(note=["note"] + [""] * (len(lines) - 1))
        line = {id_column: escape_formula(self._finder.names[row]), label_column: name}
        self._write(pd.concat([lines, pd.DataFrame([line | {notes: _MARK}])]).fillna(""))

    def drop(self, rows: Collection[int]) -> None:
        """Take away any labels of these rows, which must be the page's own."""
        lines, id_column, _ = self._lines()
        row_of_line = lines[id_column].map(self._finder.find)
        is_dropped = (lines == _MARK).any(axis=1) & row_of_line.isin(rows)
        for row in set(rows) & set(self.by_row) - set(row_of_line[is_dropped]):
            raise InputError(
                f"{self.path} gives {self._finder.names[row]} the label {self.by_row[row]!r}, "
                "which the page did not write. Change it there."
            )
        if is_dropped.any():
            self._write(lines[~is_dropped])

    def content(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def restore(self, content: bytes | None) -> None:
        if content is None:
            self.path.unlink(missing_ok=True)
        else:
            with atomic_path(self.path, durable=True) as draft:
                draft.write_bytes(content)
        self._lines()

    def _lines(self) -> tuple[pd.DataFrame, str, str]:
        """`_read`, which is slow, only if the file has changed."""
        if (content := self.content()) != self._parsed[0]:
            self._parsed = content, self._read()
        return self._parsed[1]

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
        text = lines.to_csv(header=False, index=False, lineterminator="\n")
        self.restore(text.encode() if len(lines) > 1 else None)


def names_beside(pairs: Path) -> Path:
    """Where the names of a pairs file's groups are kept, such as pairs.labels.csv."""
    return pairs.with_name(f"{pairs.stem}.labels.csv")


def check_name(name: str) -> str:
    """The name without spare spaces, if a file of labels can hold it. It may be empty."""
    name = " ".join(name.split())
    if len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"Give a name of at most {_MAX_NAME_LENGTH} printable characters.")
    if name and cell_key(name) in {*MISSING, "-1"}:
        raise InputError(f"In a file of labels, {name!r} means unknown. Give another name.")
    if escape_formula(name) != name:
        raise InputError(f"A spreadsheet would run {name!r} as a formula. Start with a letter.")
    return name
