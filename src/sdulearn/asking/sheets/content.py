"""What a batch of questions shows, whatever its format."""

import re
from dataclasses import dataclass

import pandas as pd

from sdulearn.asking.items import Column, Difference, FieldComparer, Items
from sdulearn.embedding.pictures import Picture

SIDES = ("a", "b")
FILL_OF_DIFFERENCE: dict[Difference, str] = {"small": "FEF3E2", "large": "FBD39B"}
"""Colours in hexadecimal. They differ in lightness, so that they need no colour vision."""
MAX_SHOWN_CHARACTERS = 10_000
"""More than anyone reads for one answer, and safely within Excel's 32,767 units of UTF-16."""

# What tells most at a glance comes first.
_ORDER_OF_KINDS = ("image", "text", "field")
_CUT_MARK = " […]"
# Control characters other than the tab and the line feed, and code points that are no characters.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The two items of a question under one column."""

    column: Column
    texts: list[str]
    pictures: list[Picture | None]
    """Empty unless the column holds pictures."""
    difference: Difference
    """Only fields are compared."""


@dataclass(frozen=True, kw_only=True)
class ShownQuestion:
    ids: list[str]
    chosen: bool
    comparisons: list[Comparison]
    """One for each of the `shown_columns`."""


def shown_columns(items: Items) -> list[Column]:
    """The pictures, then the texts, then the fields."""
    return sorted(items.columns, key=lambda column: _ORDER_OF_KINDS.index(column.kind))


def headings(columns: list[Column]) -> list[str]:
    """Two for each column. None can be the name of a standard column of pairs."""
    names = [shown_text(column.name).replace("\n", "↵") for column in columns]
    return [f"{name} ({side})" for name in names for side in SIDES]


def lay_out(questions: pd.DataFrame, items: Items) -> list[ShownQuestion]:
    """`questions` has the row positions `a` and `b`, and `chosen`."""
    comparer = FieldComparer(items)
    return [
        ShownQuestion(
            ids=[items.ids[a], items.ids[b]],
            chosen=bool(chosen),
            comparisons=_compare(items, comparer, a, b),
        )
        for a, b, chosen in questions[["a", "b", "chosen"]].itertuples(index=False)
    ]


def _compare(items: Items, comparer: FieldComparer, a: int, b: int) -> list[Comparison]:
    differences = {field.name: field.difference for field in comparer.compare(a, b)}
    cells = [dict(zip(items.columns, items.cells(row), strict=True)) for row in (a, b)]
    comparisons = []
    for column in shown_columns(items):
        pictured_rows = (a, b) if column.kind == "image" else ()
        comparison = Comparison(
            column=column,
            texts=[shown_text(item[column]) for item in cells],
            pictures=[items.picture(row, column.name) for row in pictured_rows],
            difference=differences.get(column.name, "none"),
        )
        comparisons.append(comparison)
    return comparisons


def shown_text(text: str) -> str:
    """Text that every format can hold: a long one is cut, and � stands for what cannot be shown."""
    if len(text) > MAX_SHOWN_CHARACTERS:
        text = text[:MAX_SHOWN_CHARACTERS] + _CUT_MARK
    return _UNPRINTABLE.sub("\ufffd", re.sub("\r\n?", "\n", text))
