"""Items as people are shown them: ids, cells, pictures, and how two items differ."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.tables.embedded import pictures_in
from sdulearn.tables.embedding.pictures import Picture, read_picture
from sdulearn.tables.io.cells import cell_text, fold, parse_numbers
from sdulearn.tables.io.raw_table import RawTable

Kind = Literal["field", "text", "image"]

_JPEG_QUALITY = 88

Difference = Literal["none", "small", "large"]

# Nearly any two measurements differ. Those of two random rows are this far apart a third of the
# time, as a share of the rows.
_MIN_LARGE_GAP = 0.42
# A column with so few numbers holds codes, any two of which are far apart.
_MAX_CODES = 3

# A caption takes a line or two.
_MAX_CAPTION_LENGTH = 120
_MAX_CAPTION_CELL_LENGTH = 40


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind


class Items:
    """The rows of `table`, of whose columns those in `text` and `image` are shown as such.

    `ids` are what a pairs file calls the rows.
    """

    def __init__(
        self,
        table: RawTable,
        ids: list[str],
        *,
        text: Collection[str] = (),
        image: Collection[str] = (),
    ) -> None:
        kinds: dict[str, Kind] = dict.fromkeys(table.cells.columns, "field")
        kinds.update(dict.fromkeys(text, "text"))
        kinds.update(dict.fromkeys(image, "image"))
        self.table = table
        self.ids = ids
        self.columns = [Column(name, kind) for name, kind in kinds.items()]
        self._pictures = {name: pictures_in(table, name) for name in image}

    def __len__(self) -> int:
        return len(self.ids)

    def names_of(self, kind: Kind) -> list[str]:
        """The names of the columns of one kind."""
        return [column.name for column in self.columns if column.kind == kind]

    def cells(self, row: int) -> list[str]:
        """The row's text under each of `columns`. A picture's own bytes have none."""
        cells = self.table.cells.iloc[row].tolist()
        return ["" if isinstance(cell, bytes | dict) else cell_text(cell) for cell in cells]

    def named_cells(self, row: int) -> dict[str, str]:
        return {
            column.name: cell for column, cell in zip(self.columns, self.cells(row), strict=True)
        }

    def caption(self, row: int, first: Sequence[str] = (), n_fields: int = 3) -> str:
        """The start of its texts, or else a few fields, from those that are named `first`."""
        cells = self.named_cells(row)
        if texts := [cells[name] for name in self.names_of("text")]:
            return cut(" ".join(", ".join(texts).split()), _MAX_CAPTION_LENGTH)
        fields = self.names_of("field")
        names = [*dict.fromkeys([*(name for name in first if name in fields), *fields])][:n_fields]
        values = [cut(" ".join(cells[name].split()), _MAX_CAPTION_CELL_LENGTH) for name in names]
        # Words say what they are. Numbers and codes need their column's name.
        return " · ".join(
            value if " " in value and value[0].isalpha() else f"{name} {value or '–'}"
            for name, value in zip(names, values, strict=True)
        )

    def picture(self, row: int, column_name: str) -> Picture | None:
        """What a cell of a column of pictures names or holds, or None if it is empty."""
        return self._pictures[column_name][row]


def cut(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def thumbnail(picture: Picture, size: int) -> bytes:
    """The picture as the model sees it, in a JPEG whose longer side has at most `size` pixels."""
    image = read_picture(picture)
    image.thumbnail((size, size))
    encoded = BytesIO()
    image.save(encoded, "JPEG", quality=_JPEG_QUALITY)
    return encoded.getvalue()


@dataclass(frozen=True, kw_only=True)
class FieldComparison:
    name: str
    values: tuple[str, str]
    difference: Difference
    gap: float
    """From 0 for equal cells to 1 for different words, or for a column's two extremes."""
    ranks: tuple[float, float] | None
    """Of two measurements, the share of the column that lies below each."""


class FieldComparer:
    """Compares words by their spelling, and numbers by their ranks in their column."""

    def __init__(self, items: Items) -> None:
        self._items = items
        self._ranks: dict[str, NDArray[np.float32]] = {}
        for name in items.names_of("field"):
            numbers, is_text = parse_numbers(items.table.cells[name], items.table.decimal)
            column = pd.Series(numbers)
            if not is_text.any() and column.nunique() > _MAX_CODES:
                self._ranks[name] = column.rank(pct=True).to_numpy(np.float32)

    def compare(self, a: int, b: int) -> list[FieldComparison]:
        """The fields of the rows `a` and `b`, in the table's order."""
        items = self._items
        return [
            self._compare_field(column.name, (first, second), [a, b])
            for column, first, second in zip(
                items.columns, items.cells(a), items.cells(b), strict=True
            )
            if column.kind == "field"
        ]

    def _compare_field(
        self, name: str, values: tuple[str, str], rows: list[int]
    ) -> FieldComparison:
        ranks = None
        gap = float(fold(values[0]) != fold(values[1]))
        if name in self._ranks and not np.isnan(self._ranks[name][rows]).any():
            first, second = self._ranks[name][rows].tolist()
            ranks = (first, second)
            gap = abs(first - second)
        return FieldComparison(
            name=name, values=values, difference=_size(gap), gap=gap, ranks=ranks
        )


def _size(gap: float) -> Difference:
    if gap == 0:
        return "none"
    return "large" if gap >= _MIN_LARGE_GAP else "small"
