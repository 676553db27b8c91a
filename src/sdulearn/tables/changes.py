"""Carry limits on a user's columns through the encoding, and attacked rows back to their cells."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.attacks.limits import ChangeLimits
from sdulearn.core.arrays import read_rows
from sdulearn.core.devices import CPU
from sdulearn.core.errors import InputError, setting, suggestion, warn_data
from sdulearn.core.linalg import ROUNDING
from sdulearn.core.types import Floats, Matrix
from sdulearn.tables.dates import DateColumn
from sdulearn.tables.embedded import EmbeddedColumn
from sdulearn.tables.encoder import Encoder
from sdulearn.tables.features import CategoricalColumn, NumericColumn, VectorColumn, vectors_in
from sdulearn.tables.io.cells import fold
from sdulearn.tables.io.raw_table import RawTable
from sdulearn.tables.phrases import PhraseColumn

Change = str | Mapping[str, float | str]
"""Text such as "Income=5%,Age=2,Home=any", or {"Income": "5%", "Age": 2, "Home": "any"}."""

_EXAMPLE = "Income=5%,Age=2,Home=any"
_AMOUNT = re.compile(r"(?:±|\+-|\+/-)?\s*(?P<size>[-+.\de]+)\s*(?P<unit>%|d|days?)?")

MovableColumn = NumericColumn | CategoricalColumn | DateColumn | VectorColumn


@dataclass(frozen=True)
class Amount:
    """How far one column may change, either way."""

    size: float
    unit: str
    """"%" of the cell's value, "days", "any" category, or "" for the column's own units."""


def _parse_change(change: Change) -> list[tuple[str, Amount]]:
    """Each column's name as it was typed, with its amount."""
    if not isinstance(change, str | Mapping) or not change:
        raise InputError(
            f"{setting('change')} is {change!r}. Name columns and their limits, as in "
            f"{setting('change', _EXAMPLE)}."
        )
    entries = _split(change) if isinstance(change, str) else change.items()
    return [(str(name), _parse_amount(str(name), str(amount))) for name, amount in entries]


def _split(text: str) -> list[tuple[str, str]]:
    """An entry ends at the first comma after an equals sign, so a name may hold commas."""
    entries = []
    for entry in re.findall(r"([^=]*=[^,]*|.+),?", text.strip()):
        name, equals, amount = entry.rpartition("=")
        if not equals:
            raise InputError(
                f"{entry.strip()!r} in {setting('change')} has no limit. Write each as "
                f"COLUMN=LIMIT, as in {_EXAMPLE}, with a decimal point and no thousands marks."
            )
        entries.append((name.strip(), amount))
    return entries


def _parse_amount(name: str, typed: str) -> Amount:
    text = typed.strip().casefold()
    if text == "any":
        return Amount(math.inf, "any")
    parts = _AMOUNT.fullmatch(text)
    try:
        size = float(parts["size"]) if parts else math.nan
    except ValueError:
        size = math.nan
    if parts is None or not 0 <= size < math.inf:
        raise InputError(
            f"The limit of {name!r} in {setting('change')} is {typed!r}. Give a number from 0 up, "
            "which holds either way, a percentage such as 5%, or any for a category."
        )
    unit = parts["unit"] or ""
    return Amount(size, "days" if unit.startswith("d") else unit)


@dataclass(frozen=True)
class ColumnLimit:
    """How far one of a model's columns may change."""

    column: MovableColumn
    features: slice
    amount: Amount

    def __str__(self) -> str:
        name = self.column.name
        if isinstance(self.column, CategoricalColumn):
            return f"{name} to any category"
        if isinstance(self.column, DateColumn):
            return f"{name} by {self.amount.size:g} days"
        return f"{name} by {self.amount.size:g}{self.amount.unit}"


class TableLimits:
    """A user's `change`, checked against the columns of a model."""

    def __init__(self, change: Change, encoder: Encoder) -> None:
        self._encoder = encoder
        self.limits: list[ColumnLimit] = []
        columns = {column.name: column for column in encoder.columns}
        features = dict(zip(columns, encoder.feature_slices, strict=True))
        known = list(dict.fromkeys([*columns, *encoder.left_out, *(encoder.input_names or ())]))
        for typed, amount in _parse_change(change):
            name = _find_name(typed, known)
            column = columns.get(name)
            if column is None:
                warn_data(f"The model does not read the column {name!r}, so it may change freely.")
            elif isinstance(column, EmbeddedColumn):
                raise InputError(
                    f"The column {name!r} holds {column.holds}, and nothing can be proven about "
                    f"edits to them. Leave it out of {setting('change')}, and it stays as it is."
                )
            elif isinstance(column, PhraseColumn):
                raise InputError(
                    f"The column {name!r} is read by its n-grams, and nothing can be proven about "
                    f"other words in it. Leave it out of {setting('change')}, or fit with "
                    f"{setting('categorical', [name])}."
                )
            elif any(limit.column.name == name for limit in self.limits):
                raise InputError(f"{setting('change')} names {name!r} twice. Give it one limit.")
            else:
                _check_amount(column, amount)
                self.limits.append(ColumnLimit(column, features[name], amount))

    def __str__(self) -> str:
        return ", ".join(str(limit) for limit in self.limits) or "no column that the model reads"

    def encode(self, table: RawTable, X: Matrix) -> ChangeLimits:
        """The same limits on `X`, which holds the features of `table`."""
        moving: list[int] = []
        half_widths = [np.empty((len(table), 0))]
        categories = []
        shifts = []
        for limit in self.limits:
            column = limit.column
            indices = range(limit.features.start, limit.features.stop)
            if isinstance(column, CategoricalColumn):
                categories.append(indices)
            elif isinstance(column, DateColumn):
                shifts.append(_DateShifts(column, limit.features, int(limit.amount.size)))
            else:
                moving += indices
                values = self._values(column, limit.features, table, X)
                rounding = ROUNDING * (np.abs(values) + np.abs(_offsets(column)))
                distances = _distances(limit.amount, values) + rounding
                # An empty cell has no value to change, so it stays empty.
                half_widths.append(np.nan_to_num(distances / column.scale))
        return ChangeLimits(
            features=moving, half_widths=np.hstack(half_widths), categories=categories, edits=shifts
        )

    def decode(self, table: RawTable, X: Matrix, moved: Floats) -> dict[str, pd.Series]:
        """The new cells of each column, by the position of the rows in which `moved` is not `X`."""
        new_cells = {}
        for limit in self.limits:
            column = limit.column
            before = _dense(X, limit.features)
            after = moved[:, limit.features]
            rows = np.flatnonzero((after != before).any(axis=1))
            cells: Any
            if isinstance(column, CategoricalColumn):
                cells = np.array(column.spellings or column.categories, object)[
                    after[rows].argmax(axis=1)
                ]
            elif isinstance(column, DateColumn):
                cells = column.dates_of(after[rows])
            else:
                values = self._values(column, limit.features, table, X)
                distances = _distances(limit.amount, values)
                # Clipping takes back the allowance for rounding.
                steps = ((after - before) * column.scale).clip(-distances, distances)
                rows = np.flatnonzero((np.abs(steps) > 0).any(axis=1))
                new_values = (values + steps)[rows]
                cells = new_values[:, 0] if isinstance(column, NumericColumn) else list(new_values)
            new_cells[column.name] = pd.Series(cells, index=rows)
        return new_cells

    def _values(
        self, column: NumericColumn | VectorColumn, features: slice, table: RawTable, X: Matrix
    ) -> Floats:
        """The numbers in a column's cells, as (n_rows, n_features), with NaN if one is missing."""
        if table.sparse_features is not None:
            return _dense(X, features) * column.scale + _offsets(column)
        name = self._encoder.names_in(table)[column.name]
        if isinstance(column, VectorColumn):
            return vectors_in(table, name, column.n_features)
        return column.numbers(table, name)[:, None]


@dataclass(frozen=True)
class _DateShifts:
    """Moves a date by whole days. Its features lie on circles, so each day is tried by itself."""

    column: DateColumn
    features: slice
    max_days: int

    def __len__(self) -> int:
        return 2 * self.max_days + 1

    def apply(self, points: Floats, choices: NDArray[np.int64]) -> None:
        # In the order 0, 1, −1, 2, −2, so that an attack finds a short shift first.
        shifts = np.where(choices % 2, 1, -1) * ((choices + 1) // 2)
        days = self.column.days_of(points[:, self.features])
        is_moved = (shifts != 0) & ~np.isnan(days)
        points[is_moved, self.features] = self.column.features_of((days + shifts)[is_moved])


def _find_name(typed: str, names: list[str]) -> str:
    """The model's own spelling of a column's name."""
    matches = [typed] if typed in names else [name for name in names if fold(name) == fold(typed)]
    if len(matches) != 1:
        raise InputError(
            f"{setting('change')} names {typed!r}, and the model has no such column. "
            f"{suggestion(typed, names)}"
        )
    return matches[0]


def _check_amount(column: MovableColumn, amount: Amount) -> None:
    """Refuse an amount that does not suit the column's type."""
    name = column.name
    if isinstance(column, CategoricalColumn):
        if amount.unit != "any":
            raise InputError(
                f"The column {name!r} holds categories, which have no distance. "
                f"{setting('change', f'{name}=any')} lets it switch to any of them."
            )
    elif isinstance(column, DateColumn):
        if amount.unit not in ("", "days") or not amount.size.is_integer():
            raise InputError(
                f"The column {name!r} holds dates. Give its limit in whole days, as in "
                f"{setting('change', f'{name}=30')}."
            )
    elif amount.unit not in ("", "%"):
        raise InputError(
            f"The column {name!r} holds numbers. Give its limit as a number or a percentage, or "
            f"fit with {setting('categorical', [name])} if they are codes."
        )


def _distances(amount: Amount, values: Floats) -> Floats:
    """How far each value may move, in its own units. NaN for a missing one."""
    if amount.unit == "%":
        return np.abs(values) * amount.size / 100
    return np.where(np.isnan(values), np.nan, amount.size)


def _offsets(column: NumericColumn | VectorColumn) -> Floats:
    return np.array([column.offset] if isinstance(column, NumericColumn) else column.offsets)


def _dense(X: Matrix, features: slice) -> Floats:
    return read_rows(X[:, features], slice(None), CPU).numpy()
