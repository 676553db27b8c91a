"""A column of dates, which becomes time, season and weekday."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, setting
from sdulearn.tables.features import CellCounts, column_statistics
from sdulearn.tables.io.cells import MISSING, cell_texts, fold
from sdulearn.tables.io.raw_table import RawTable

_DATE_ORDERS = ("dmy", "mdy")

# The season and the weekday are points on circles, which turn once in this many days.
_PERIODS = (365.2425, 7.0)
# Enough cells to see whether a column holds dates.
_N_SAMPLED_CELLS = 200
_SECONDS_PER_DAY = 86_400
# Where days are counted from.
_EPOCH = pd.Timestamp("1970-01-01")
# How MySQL writes that there is no date.
_ZERO_DATE = "0000-00-00"

# From 1954 to 2064, in the days since 1900 by which spreadsheets count.
_SERIAL_DATES = (20_000, 60_000)
_DATE_NAME = re.compile(r"date|day|time|_(at|on)$", re.IGNORECASE)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""
    ^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<day>
        \d{{4}}[-/.]\d\d?[-/.]\d\d?                 # 2024-01-31
        | \d\d?[-/.]\d\d?[-/.]\d{{4}}               # 31.1.2024
        | \d\d?/\d\d?/\d\d | \d\d[-.]\d\d[-.]\d\d   # 1/31/24, but not the version 1.2.10
        | \d\d?\.?[-/\ ]{_MONTH}[-/\ ]\d\d(?:\d\d)? # 31 Jan 2024
        | {_MONTH}\ \d\d?,?\ \d{{4}}                # January 31, 2024
    )
    (?:
        ,?[\ t](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?
        \ ?(?P<half>[ap]m)?
        [-+:\ a-z\d]{{0,12}}  # A time zone. Season and weekday go by the clock as it is written.
    )?$
    """,
    re.VERBOSE,
)
# Of a date whose parts are joined by slashes, and whose month has at most three letters.
_UNMISTAKABLE_FORMATS = ("%Y/%m/%d", "%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y")
_FORMATS_BY_ORDER = {"dmy": ("%d/%m/%Y", "%d/%m/%y"), "mdy": ("%m/%d/%Y", "%m/%d/%y")}


@dataclass(frozen=True, kw_only=True)
class DateColumn:
    """Becomes five features: the time, and the sine and cosine of the season and of the weekday.

    The time is (days since 1970 − offset) / scale. A missing date is all 0.
    """

    name: str
    offset: float
    scale: float
    order: str | None
    """That of the day and the month in the fit's table, if it wrote them before the year."""

    @classmethod
    def fit(cls, table: RawTable, name: str, scaling: str, order: str | None) -> Self:
        """Days are always scaled, or they would drown the other columns."""
        days, order = _days_in(table, name, order)
        column = column_statistics(days)
        scale = column.deviation if scaling == "standard" else column.maximum - column.minimum
        return cls(name=name, offset=column.median, scale=scale or 1.0, order=order)

    @property
    def n_features(self) -> int:
        return 1 + 2 * len(_PERIODS)

    @property
    def unit(self) -> float:
        """A number of days that moves the features by at most 1, in any norm."""
        # A turn by an angle moves a sine and a cosine by at most √2 times the angle in all.
        turning = sum(np.sqrt(2) * 2 * np.pi / period for period in _PERIODS)
        return float(1 / (1 / self.scale + turning))

    @property
    def feature_names(self) -> list[str]:
        parts = ("time", "season_sin", "season_cos", "weekday_sin", "weekday_cos")
        return [f"{self.name}_{part}" for part in parts]

    def encode(
        self, table: RawTable, column: str, out: NDArray[np.float64], counts: CellCounts
    ) -> None:
        """Write the features of `table`'s `column` into the zeros `out`, (n_rows, n_features)."""
        days, _ = _days_in(table, column, self.order)
        is_known = ~np.isnan(days)
        counts.add(column, missing=int((~is_known).sum()))
        out[is_known] = self.features_of(days[is_known])

    def features_of(self, days: NDArray[np.float64]) -> NDArray[np.float64]:
        """The (n_rows, n_features) features of dates that are given in days since 1970."""
        features = [(days - self.offset) / self.scale]
        for period in _PERIODS:
            angles = 2 * np.pi * days / period
            features += [np.sin(angles), np.cos(angles)]
        return np.column_stack(features)

    def days_of(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        """The inverse of `features_of`, with NaN for a missing date."""
        return np.where(features.any(axis=1), features[:, 0] * self.scale + self.offset, np.nan)

    def dates_of(self, features: NDArray[np.float64]) -> pd.DatetimeIndex:
        """The dates that have these features, to the second."""
        seconds = np.round(self.days_of(features) * _SECONDS_PER_DAY)
        return pd.to_datetime(seconds, unit="s")


def check_date_order(order: str | None) -> None:
    """Refuse an unknown order of day and month."""
    if order not in (None, *_DATE_ORDERS):
        raise InputError(f"{setting('date_order')} is {order!r}. Choose dmy or mdy.")


def holds_dates(words: list[str]) -> bool:
    """Whether most of a column's filled cells, after `fold`, are written as dates."""
    sample = words[:: 1 + len(words) // _N_SAMPLED_CELLS]
    return sum(bool(_DATE.match(word)) for word in sample) > len(sample) / 2


def may_be_serial_dates(name: str, numbers: NDArray[np.float64]) -> bool:
    """Whether a column is named like dates, and holds a spreadsheet's count of days."""
    low, high = _SERIAL_DATES
    return bool(_DATE_NAME.search(name)) and low < numbers.min() and numbers.max() < high


def _days_in(
    table: RawTable, column: str, order: str | None
) -> tuple[NDArray[np.float64], str | None]:
    """Each cell in days since 1970, and the order of day and month if one was needed.

    A cell with no digit is missing, and NaN. With no `order`, only one may fit the cells.
    """
    cells = cell_texts(table.cells[column])
    codes, distinct = pd.factorize(np.array(cells, object))
    texts = pd.Series([fold(cell) for cell in distinct], dtype=object)
    is_missing = texts.isin(MISSING) | texts.str.startswith(_ZERO_DATE) | ~texts.str.contains(r"\d")
    parts = texts.str.extract(_DATE).fillna("")
    dates = parts["day"].str.replace(r"([a-z]{3})[a-z]*", r"\1", regex=True)
    dates = dates.str.replace(r"[-/., ]+", "/", regex=True)

    def first_of(is_marked: pd.Series) -> str:
        position = int(is_marked.to_numpy()[codes].argmax())
        return f"{table.locate(position)}: {cells[position][:40]!r} in the column {column!r}"

    days = _parse(dates, _UNMISTAKABLE_FORMATS)
    if (days.notna() | is_missing).all():
        order = None
    else:
        readings = {
            name: days.fillna(_parse(dates, _FORMATS_BY_ORDER[name])) for name in _DATE_ORDERS
        }
        is_ambiguous = (readings["dmy"] - readings["mdy"]).abs() > 0
        n_read = {name: reading.count() for name, reading in readings.items()}
        if order is None and n_read["dmy"] == n_read["mdy"] and is_ambiguous.any():
            raise InputError(
                f"{first_of(is_ambiguous)} may start with the day or with the month. Say which "
                f"with {setting('date_order', 'dmy')} or {setting('date_order', 'mdy')}."
            )
        order = order or max(n_read, key=lambda name: n_read[name])
        days = readings[order]

    is_invalid = days.isna() & ~is_missing
    if is_invalid.any():
        raise InputError(
            f"{first_of(is_invalid)} is not a date such as 2024-01-31, nor one in the order "
            f"{order}. Mend or empty the cell, or name the order with {setting('date_order')}."
        )
    return (days + _share_of_day(parts)).to_numpy(np.float64)[codes], order


def _parse(dates: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    """The days since 1970 of each date that has one of the formats, and NaN for the others."""
    days = pd.Series(np.nan, dates.index)
    for date_format in formats:
        parsed = pd.to_datetime(dates[days.isna()], format=date_format, errors="coerce")
        days = days.fillna((parsed - _EPOCH).dt.days)
    return days


def _share_of_day(parts: pd.DataFrame) -> pd.Series:
    clock = parts[["hour", "minute", "second"]].replace("", "0").astype(float)
    hours = clock["hour"].where(parts["half"] == "", clock["hour"] % 12)
    hours = hours + 12 * (parts["half"] == "pm")
    return (3600 * hours + 60 * clock["minute"] + clock["second"]) / _SECONDS_PER_DAY
