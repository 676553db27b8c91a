"""What a cell says: its text, whether it is missing, and its number."""

import datetime
import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# How people, spreadsheets, R, SAS and databases write that a cell has no value, after `fold`.
MISSING = {"", "?", "-", "--", ".", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"}
# Among words these two may be a category. Among numbers they cannot.
_MISSING_NUMBER = MISSING | {"none", "missing"}
# Above this, a float no longer holds every whole number.
_MAX_EXACT_INTEGER = 2**53


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """A number with this decimal mark, whose whole part may be grouped in threes."""
    starts_with_digit = rf"(?=[{decimal}]?\d)"
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    fraction = rf"(?:[{decimal}]\d*)?"
    exponent = r"(?:e[+-]?\d+)?"
    return re.compile(rf"[+-]?{starts_with_digit}(?:\d*|{grouped}){fraction}{exponent}", re.ASCII)


_NUMBER = {
    ".": _number_pattern(decimal=".", thousands=","),
    ",": _number_pattern(decimal=",", thousands="."),
}
_INFINITY = re.compile("[+-]?inf(inity)?")
_CURRENCY = re.compile(r" ?[$€£¥₹] ?")


class ParsedNumbers(NamedTuple):
    """A column read as numbers. Both arrays have the shape (n_rows,)."""

    values: NDArray[np.float64]
    """NaN where a cell is missing or is no number."""
    is_text: NDArray[np.bool_]
    """True where a cell is filled with something other than a number."""


def cell_text(value: Any) -> str:
    """A cell of any format as a text file would hold it. A missing one is empty."""
    if isinstance(value, str):
        return value.strip()
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    if is_whole and abs(float(value)) < _MAX_EXACT_INTEGER:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value).strip()


def cell_texts(cells: pd.Series) -> list[str]:
    """The `cell_text` of each cell of a column or a row."""
    return [cell_text(value) for value in cells.tolist()]


def fold(text: str) -> str:
    """Text without the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def parse_number(text: str, decimal: str) -> float | None:
    """A number as a spreadsheet shows it, NaN for a missing cell, or None for any other text.

    It may have a currency sign, thousands marks or a percent sign. Accountants write a negative
    number in brackets, or with the minus after it.
    """
    text = fold(text).replace("−", "-")
    text = _CURRENCY.sub("", text)
    if text in _MISSING_NUMBER:
        return np.nan
    if _INFINITY.fullmatch(text):
        return float(text)
    factor = 1.0
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
        factor = -factor
    if text.endswith("-"):
        text = text[:-1]
        factor = -factor
    if text.endswith("%"):
        text = text[:-1].rstrip()
        factor = factor / 100
    if not _NUMBER[decimal].fullmatch(text):
        return None
    ungrouped = re.sub(rf"[^\d{decimal}e+-]", "", text)
    return factor * float(ungrouped.replace(",", "."))


def is_number(text: str, decimal_marks: str = ".,") -> bool:
    """Whether a cell is a number under any of these marks, or is missing."""
    return any(parse_number(text, mark) is not None for mark in decimal_marks)


def cell_key(value: Any) -> str:
    """One spelling for a label or an answer, so that "Ham." is ham, and +1, 1.0 and 1,0 are 1."""
    word = fold(cell_text(value))
    number = parse_number(word.replace(",0", ".0"), ".")
    if number is None:
        return word.removesuffix(".")
    return cell_text(number) or word


def parse_numbers(column: pd.Series, decimal: str) -> ParsedNumbers:
    """Read each cell of a column as `parse_number` does."""
    no_text = np.zeros(len(column), bool)
    if column.dtype.kind in "biuf":
        return ParsedNumbers(column.to_numpy(np.float64, na_value=np.nan), no_text)
    if column.dtype.kind == "m":  # Durations, which count in days.
        return parse_numbers(column / pd.Timedelta(days=1), decimal)
    try:
        return ParsedNumbers(_parse_plain_numbers(column, decimal), no_text)
    except (pa.ArrowException, TypeError):
        return _parse_distinct_cells(column, decimal)


def _parse_plain_numbers(column: pd.Series, decimal: str) -> NDArray[np.float64]:
    """The fast path, for a column of nothing but plain numbers and empty cells. Others raise."""
    cells = pa.array(column, pa.large_string())
    if decimal == ",":
        # A point is a thousands mark here. Spoil it, or Arrow would take it for a decimal mark.
        cells = pc.replace_substring(cells, ".", "!")
        cells = pc.replace_substring(cells, ",", ".")
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    return np.asarray(cells.cast(pa.float64()), np.float64)


def _parse_distinct_cells(column: pd.Series, decimal: str) -> ParsedNumbers:
    codes, distinct = pd.factorize(np.array(cell_texts(column), object))
    parsed = [parse_number(text, decimal) for text in distinct]
    values = np.array(parsed, np.float64)
    is_text = np.array([value is None for value in parsed], bool)
    return ParsedNumbers(values[codes], is_text[codes])
