"""How the commands lay out what they print."""

import math
import sys
from collections.abc import Iterable
from decimal import ROUND_DOWN, Context
from io import StringIO
from pathlib import Path
from textwrap import TextWrapper

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sdulearn.tables.encoder import Encoder

Line = tuple[str, str]
"""A title and its text."""

# The longest title and two spaces.
_TITLE_WIDTH = 11
# With its title, a line has 100 characters. rich would break a long path, which users copy.
_PARAGRAPH = TextWrapper(100 - _TITLE_WIDTH, break_long_words=False, break_on_hyphens=False)
# A list of more columns would push the rest off the screen.
_MAX_LISTED_COLUMNS = 50
# The units of this many columns take about three lines. Of more, only a sample is printed.
_MAX_LISTED_UNITS = 12
_N_SAMPLE_UNITS = 3
# A unit is rounded down, so that a radius stays true in the unit as it is printed.
_UNIT_ROUNDING = Context(prec=3, rounding=ROUND_DOWN)


def aligned(lines: list[Line]) -> str:
    """Each title, with its text in a column beside it. Text of several lines is not wrapped."""
    table = Table.grid(Column(min_width=_TITLE_WIDTH), Column())
    for title, text in lines:
        table.add_row(Text(title), Text(text if "\n" in text else _PARAGRAPH.fill(text)))
    return _rendered(table)


def grid(rows: list[list[str]], *, ends_in_words: bool = False) -> str:
    """A table whose first column is set left, as is a last one of words, and the others right."""
    table = Table.grid(Column(), *(Column(justify="right") for _ in rows[0][1:]), padding=(0, 2))
    if ends_in_words:
        table.columns[-1].justify = "left"
    for row in rows:
        table.add_row(*map(Text, row))
    return _rendered(table)


def _rendered(table: Table) -> str:
    """Plain text, whatever the terminal. Its cells are `Text`, so none is read as markup."""
    text = StringIO()
    Console(file=text, width=sys.maxsize, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def listed(entries: list[str]) -> str:
    """The entries with commas between them, cut short if they are many."""
    text = ", ".join(entries[:_MAX_LISTED_COLUMNS])
    if len(entries) > _MAX_LISTED_COLUMNS:
        text += f" and {len(entries) - _MAX_LISTED_COLUMNS:,} more"
    return text


def column_title(name: str) -> str:
    """A column's name, with the word "column" before one that is only a number."""
    return f"column {name}" if name.isdigit() else name


def unit_amounts(encoder: Encoder) -> dict[str, str]:
    """Each column's unit as it is printed."""
    amounts = {
        name: f"{float(_UNIT_ROUNDING.create_decimal(repr(unit))):g}"
        for name, unit in encoder.column_units.items()
    }
    return amounts | {column.name: f"{amounts[column.name]} days" for column in encoder.dates}


def column_units(encoder: Encoder, *, model: Path, first: Iterable[str] = ()) -> list[Line]:
    """The columns' units. Of many it gives a few, from `first` if it can."""
    amounts = unit_amounts(encoder)
    names = list(amounts)
    if len(names) > _MAX_LISTED_UNITS:
        names = [name for name in dict.fromkeys([*first, *names]) if name in amounts]
        names = names[:_N_SAMPLE_UNITS]
    text = ", ".join(f"{amounts[name]} of {column_title(name)}" for name in names)
    lines = [("1 unit is", text)] if names else []
    if len(names) < len(amounts):
        lines.append(("", f"`sdulearn columns {model}` lists all {len(amounts):,}"))
    return lines


def with_interval(accuracy: float, interval: tuple[float, float] | None) -> str:
    if interval is None:
        return f"{accuracy:.1%}"
    low, high = interval
    return f"{accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"


def percent(share: float) -> str:
    """A share in percent, or a dash for NaN."""
    return "-" if math.isnan(share) else f"{share:.1%}"


def pair_figures(precision: float, recall: float) -> str:
    return (
        f"pair precision {percent(precision)} (of the pairs put in one class, those called alike), "
        f"pair recall {percent(recall)} (of those called alike, the ones put in one class)"
    )
