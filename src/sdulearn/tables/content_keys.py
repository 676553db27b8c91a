"""Name the rows of a table that has no ids by their content, so that answers follow their rows."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.core.errors import setting
from sdulearn.tables.ids import NOT_FOUND, RowFinder
from sdulearn.tables.io.cells import cell_texts, fold, parse_numbers
from sdulearn.tables.io.raw_table import RawTable

_KEY = re.compile(r"row-[0-9a-f]{12}(-\d+)?")
_N_DROPPED_BITS = 16
# About twelve digits, which survive any program that saves the table again.
_MANTISSA_STEPS = 2.0**40


class ContentFinder(RowFinder):
    """Finds a row by a hash of its cells, whatever the order of the rows and the columns."""

    def __init__(self, table: RawTable) -> None:
        super().__init__(table.take(slice(0)), None)
        self._table = table

    @cached_property
    def names(self) -> list[str]:
        """Equal rows are numbered, since it does not matter which is which."""
        hashes = pd.Series(_row_hashes(self._table) >> _N_DROPPED_BITS)
        repeats = hashes.groupby(hashes).cumcount()
        return [
            f"row-{value:012x}-{repeat + 1}" if repeat else f"row-{value:012x}"
            for value, repeat in zip(hashes.tolist(), repeats.tolist(), strict=True)
        ]

    @property
    def meaning(self) -> str:
        return "the rows' content"

    def find(self, name: str) -> int:
        return self._rows.get(name, NOT_FOUND) if is_content_key(name) else NOT_FOUND

    def explain_unknown(self, name: str) -> str:
        return (
            f"{name!r} stands for the content of a row, and {self.source} has no such row now. "
            "Undo the change to its cells or its columns, or skip such pairs with "
            f"{setting('skip_unknown_ids', True)}."
        )

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}


def is_content_key(name: str) -> bool:
    return bool(_KEY.fullmatch(name))


def _row_hashes(table: RawTable) -> NDArray[np.uint64]:
    """A sum over the filled cells. Pairs files hold these, so the arithmetic never changes."""
    totals = np.zeros(len(table), np.uint64)
    for name, cells in table.cells.items():
        numbers, is_text = parse_numbers(cells, table.decimal)
        mantissas, exponents = np.frexp(numbers)
        rounded = np.ldexp(np.round(mantissas * _MANTISSA_STEPS), exponents) + 0.0  # No −0.
        hashes = pd.util.hash_array(rounded)
        words = [fold(cell) for cell in cell_texts(cells[is_text])]
        hashes[is_text] = pd.util.hash_array(np.array(words, object))
        hashes += pd.util.hash_array(np.array([fold(str(name))], object))
        totals += pd.util.hash_array(hashes) * (is_text | ~np.isnan(numbers))
    return totals
