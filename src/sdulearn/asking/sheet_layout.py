"""What a sheet holds, whatever its format: a line for each question, or for each group to name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sdulearn.asking.asked import ANSWERS
from sdulearn.asking.groups import Groups, Names
from sdulearn.asking.items import Difference, FieldComparer, Items, Kind
from sdulearn.asking.screens import Screen
from sdulearn.tables.embedding.pictures import Picture
from sdulearn.tables.io.raw_table import ANSWER, CHOSEN

SIDES = ("a", "b")
FILL_OF_DIFFERENCE: dict[Difference, str] = {"small": "FEF3E2", "large": "FBD39B"}
"""Colours in hexadecimal. They differ in lightness, so that they need no colour vision."""

_FURTHER_MEMBERS = ("1", "2")
_EXAMPLES = ("1", "2", "3", "4")
_N_CAPTION_FIELDS = 6
# What tells most at a glance comes first.
_ORDER_OF_KINDS = ("image", "text", "field")
# Control characters other than the tab and the line feed, and code points that are no characters.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Block:
    """Cells that stand side by side, such as those of two items under one column."""

    name: str
    kind: Kind
    sides: Sequence[str] = SIDES

    @property
    def headings(self) -> list[str]:
        """None can be the name of a standard column of pairs."""
        name = shown_text(self.name).replace("\n", "↵")
        return [f"{name} ({side})" for side in self.sides]


@dataclass(frozen=True, kw_only=True)
class Cells:
    """One line's, with an entry for each side of the block."""

    block: Block
    texts: list[str]
    pictures: Sequence[Picture | None] = ()
    """Empty unless the block holds pictures."""
    difference: Difference = "none"
    """Only fields are compared."""


@dataclass(frozen=True, kw_only=True)
class SheetLine:
    cells: list[Cells]
    ids: list[str]
    mark: str
    answer: str = ""


@dataclass(frozen=True, kw_only=True)
class Sheet:
    lines: list[SheetLine]
    title: str = "Questions"
    answer_heading: str = ANSWER
    last_headings: Sequence[str] = (*SIDES, CHOSEN)
    """Of the ids, and of the mark."""
    choices: Sequence[str] = ANSWERS

    @property
    def blocks(self) -> list[Block]:
        return [cells.block for cells in self.lines[0].cells]

    @property
    def header(self) -> list[str]:
        shown = [heading for block in self.blocks for heading in block.headings]
        return [self.answer_heading, *shown, *self.last_headings]


def sheet_of_questions(screens: list[Screen], items: Items, telling: Sequence[str] = ()) -> Sheet:
    """The two items of each, and then the second one's group, once there are groups."""
    comparer = FieldComparer(items)
    has_groups = any(screen.options[0].title for screen in screens)
    lines = []
    for screen in screens:
        question, (option,) = screen.question, screen.options
        cells = _compared(items, comparer, question.a, question.b)
        if has_groups:
            name = Cells(block=Block("group", "text", ["of b"]), texts=[shown_text(option.title)])
            cells += [
                name,
                _at_a_glance("more of it", _FURTHER_MEMBERS, option.members[1:], items, telling),
            ]
        ids = [items.ids[question.a], items.ids[question.b]]
        lines.append(SheetLine(cells=cells, ids=ids, mark=str(question.origin)))
    return Sheet(lines=lines)


def sheet_of_groups(groups: Groups, names: Names, items: Items, telling: Sequence[str]) -> Sheet:
    """Once it is filled, it is a file of labels: each name is that of the group's surest member."""
    lines = []
    for group in groups.each:
        examples = [*group.members, *groups.others_in(group, 2 * len(_EXAMPLES))]
        line = SheetLine(
            answer=group.name(names),
            cells=[_at_a_glance("example", _EXAMPLES, examples[: len(_EXAMPLES)], items, telling)],
            ids=[items.ids[group.members[0]]],
            mark=f"{groups.share(group):.1%} of the items",
        )
        lines.append(line)
    return Sheet(
        lines=lines,
        title="Groups",
        answer_heading="label",
        last_headings=("id", "size"),
        choices=(),
    )


def shown_text(text: str) -> str:
    """Text that every format can hold, in which � stands for what cannot be shown."""
    return _UNPRINTABLE.sub("\ufffd", re.sub("\r\n?", "\n", text))


def _compared(items: Items, comparer: FieldComparer, a: int, b: int) -> list[Cells]:
    differences = {field.name: field.difference for field in comparer.compare(a, b)}
    both = [items.named_cells(row) for row in (a, b)]
    return [
        Cells(
            block=Block(column.name, column.kind),
            texts=[shown_text(cells[column.name]) for cells in both],
            pictures=[items.picture(row, column.name) for row in (a, b) if column.kind == "image"],
            difference=differences.get(column.name, "none"),
        )
        for column in sorted(items.columns, key=lambda column: _ORDER_OF_KINDS.index(column.kind))
    ]


def _at_a_glance(
    name: str, sides: Sequence[str], rows: list[int], items: Items, telling: Sequence[str]
) -> Cells:
    """A cell for each of the rows: its first picture, or else its caption."""
    n_empty = len(sides) - len(rows)
    if not items.names_of("image"):
        captions = [shown_text(items.caption(row, telling, _N_CAPTION_FIELDS)) for row in rows]
        return Cells(block=Block(name, "text", sides), texts=captions + [""] * n_empty)
    column = items.names_of("image")[0]
    return Cells(
        block=Block(name, "image", sides),
        texts=[shown_text(items.named_cells(row)[column]) for row in rows] + [""] * n_empty,
        pictures=[items.picture(row, column) for row in rows] + [None] * n_empty,
    )
