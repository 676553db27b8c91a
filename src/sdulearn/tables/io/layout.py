"""Tell a table's own rows from its header, the titles above it, and the notes and total below."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.tables.io.cells import MISSING, fold, is_number, parse_number

Cells = list[str]
"""The cells of one row. Rows may differ in length."""

# More rows than this above or below a table are not its titles or its notes.
MAX_MARGIN_ROWS = 20
# Enough rows to see whether a column holds numbers, and which words it repeats.
_N_COMPARED_ROWS = 200
# How spreadsheets label a last row that sums up the others.
_TOTAL_LABELS = ("total", "totals", "grand total", "sum")

# Fewer numbers than this may run in order by chance.
_MIN_NUMBERS_IN_ORDER = 3
# And fewer than this may be evenly spaced by chance.
_MIN_EVENLY_SPACED_NUMBERS = 4
# Enough rows, and enough columns, to see that the first row is unlike the others.
_N_JUDGED = 30
# Fewer rows than this do not show the range of a column.
_MIN_ROWS_FOR_RANGE = 5
# The name of a column has fewer, unless it is a question.
_MIN_SPACES_IN_SENTENCE = 4


class Record(NamedTuple):
    """A row of text cells, not all of them empty, and the line on which it starts."""

    line: int
    cells: Cells


def filled_columns(rows: Sequence[Cells], n_columns: int) -> list[int]:
    """The positions, below `n_columns`, at which some row has a cell that is not empty."""
    return [
        column
        for column in range(n_columns)
        if any(column < len(row) and row[column] for row in rows)
    ]


def commonest_length(rows: Sequence[Cells]) -> int:
    """The number of cells that most rows have. Of two as common, the greater."""
    counts = Counter(len(row) for row in rows)
    return max(counts, key=lambda length: (counts[length], length))


def _cells_of_column(rows: Sequence[Cells], column: int) -> Cells:
    """The first cells of a column, without the missing ones."""
    cells = [row[column] for row in rows[:_N_COMPARED_ROWS] if column < len(row)]
    return [cell for cell in cells if fold(cell) not in MISSING]


def _numbers_of_column(rows: Sequence[Cells], column: int, decimal: str) -> list[float]:
    """The numbers among the first cells of a column."""
    parsed = [parse_number(cell, decimal) for cell in _cells_of_column(rows, column)]
    return [number for number in parsed if number is not None]


def _has_word_above_numbers(rows: Sequence[Cells]) -> bool:
    """Whether the first row has a word at the top of a column of numbers, as a header does."""
    for column, cell in enumerate(rows[0]):
        if not is_number(cell):
            below = _cells_of_column(rows[1:], column)
            if below and all(map(is_number, below)):
                return True
    return False


def count_titles(records: Sequence[Record]) -> int:
    """How many records at the top are titles.

    A title is text that is narrower than the table, or has gaps, or stands apart above a header.
    """
    rows = [record.cells for record in records]
    body = rows[MAX_MARGIN_ROWS:] or rows
    columns = filled_columns(body, commonest_length(rows))
    for position, row in enumerate(rows[:MAX_MARGIN_ROWS]):
        if lacks_name_of_first_column(rows[position:]):
            return position
        if not (_is_narrow_text(row, columns) or _stands_above_header(records[position:])):
            return position
    return 0


def lacks_name_of_first_column(rows: Sequence[Cells]) -> bool:
    """Whether the first row is a header as R writes it, with no cell above the rows' names."""
    header, *body = rows
    if len(body) < 2 or len(header) < 2 or commonest_length(body) != len(header) + 1:
        return False
    row_names = [row[0] for row in body]
    are_names = len(set(row_names)) == len(body) and not any("." in name for name in row_names)
    return (
        are_names
        and all(cell and not is_number(cell) for cell in header)
        and any(row[-1] for row in body)
        and any(cell and is_number(cell) for cell in body[0])
        and not _has_word_above_numbers(body)
    )


def _is_narrow_text(row: Cells, columns: list[int]) -> bool:
    filled = [cell for cell in row if cell]
    if not columns or all(map(is_number, filled)):
        return False
    if len(row) <= columns[-1]:
        return True
    # The first column does not count, because pandas leaves its index column without a name.
    is_complete = all(row[column] for column in columns[1:])
    is_mostly_filled = len(filled) > max(2, len(columns) / 2)
    return not (is_complete or is_mostly_filled)


def _stands_above_header(records: Sequence[Record]) -> bool:
    first, *below = records
    if not below or below[0].line == first.line + 1:
        return False
    return _has_word_above_numbers([record.cells for record in below])


def without_footer(
    records: Iterable[Record],
    *,
    sample: Sequence[Record],
    n_footer_rows: int | None,
    decimal: str,
    source: str,
) -> Iterator[Record]:
    """The records, less the last `n_footer_rows`, or by default less any notes and a total.

    `sample` holds the first of the records.
    """
    n_held = MAX_MARGIN_ROWS if n_footer_rows is None else n_footer_rows
    held: deque[Record] = deque()
    for record in records:
        held.append(record)
        if len(held) > n_held:
            yield held.popleft()
    if n_footer_rows is not None or not held:
        return

    last = list(held)
    n_items = len(last) - _count_notes(last)
    if n_items > 1 and _is_total(last[n_items - 1], sample, decimal, source):
        n_items -= 1
    if n_items < len(last):
        warn_data(
            f"{source}: from line {last[n_items].line} on there is a total or a note and no item, "
            f"so that was skipped. {setting('skip_footer', 0)} keeps it."
        )
    yield from last[:n_items]


def _count_notes(last: list[Record]) -> int:
    """How many of the last records are prose with no cells beside it."""
    start = len(last)
    while start > 0 and _is_lone_text(last[start - 1].cells, len(last[0].cells)):
        start -= 1
    items = last[:start]
    if not items:
        return 0
    usual_step = items[-1].line - items[-2].line if len(items) > 1 else 1
    for position in range(start, len(last)):
        record = last[position]
        label = _label(record)
        above = _cells_of_column([item.cells for item in items], record.cells.index(label))
        stands_apart = record.line - last[position - 1].line > usual_step
        # An item may have just one cell. In a column of phrases, only a gap shows a note.
        if _is_prose(label) and (stands_apart or not any(map(_is_prose, above))):
            return len(last) - position
    return 0


def _is_lone_text(row: Cells, n_columns: int) -> bool:
    filled = [cell for cell in row if cell]
    is_lone = len(filled) == 1 or len(row) < n_columns
    return n_columns > 1 and is_lone and not is_number(filled[0])


def _is_prose(cell: str) -> bool:
    return " " in cell or cell.endswith(":") or cell.startswith(("*", "#", "`"))


def _label(record: Record) -> str:
    return next(cell for cell in record.cells if cell)


def _is_total(record: Record, sample: Sequence[Record], decimal: str, source: str) -> bool:
    """Whether a row called Total or Sum is one: it lacks the items' words, or their range."""
    if fold(_label(record)).rstrip(":") not in _TOTAL_LABELS:
        return False
    items = [item.cells for item in sample if item.line < record.line]
    is_outside = []
    for column, cell in enumerate(record.cells):
        numbers = _numbers_of_column(items, column, decimal)
        number = parse_number(cell, decimal)
        if not cell and not numbers and _cells_of_column(items, column):
            return True
        if numbers and cell:
            is_outside.append(number is None or not min(numbers) <= number <= max(numbers))
    if sum(is_outside) > len(is_outside) / 2:
        return True
    warn_data(
        f"{source}: line {record.line} is called {_label(record)}, but looks like an item and was "
        "kept. If it is a total, remove it."
    )
    return False


def starts_with_header(
    rows: Sequence[Cells],
    columns: list[int],
    *,
    decimal: str,
    known_names: Collection[str],
    is_expected: bool,
    where: str,
) -> bool:
    """Whether the first row names `columns`, or an error at `where` if it may be data as well.

    It does if it holds a known name, or a word above a column of numbers. Otherwise it is data if
    no header `is_expected` or every cell is like those below, and a header if fewer than half are.
    """
    first, *body = rows
    names = [first[column] for column in columns]
    if _counts_the_columns(names, decimal) or _holds_known_names(names, known_names):
        return True

    n_like_data = 0
    for column in columns:
        if is_number(first[column], decimal):
            n_like_data += 1
            continue
        below = _cells_of_column(body, column)
        if first[column] in below or _is_like(first[column], below):
            n_like_data += 1
        elif below and all(is_number(cell, decimal) for cell in below):
            return True
    is_like_data = n_like_data == len(columns) and not _may_be_axis(rows, columns, decimal)
    if is_like_data or not is_expected:
        return False
    if n_like_data < len(columns) / 2:
        return True
    raise InputError(
        f"{where} may be the header or a row of data. Say which with {setting('header', True)} or "
        f"{setting('header', False)}."
    )


def _is_like(cell: str, below: Cells) -> bool:
    """Whether it is a sentence above sentences, or a code such as t001 above codes of its form."""

    def form(text: str) -> str:
        is_sentence = text.count(" ") >= _MIN_SPACES_IN_SENTENCE and not text.endswith("?")
        return "a sentence" if is_sentence else re.sub(r"\d+", "0", text)

    return sum(form(other) == form(cell) for other in below) > len(below) / 2


def _holds_known_names(names: list[str], known_names: Collection[str]) -> bool:
    """One known word is enough. Known numbers could be data, so all of them must be there."""
    known = {fold(name) for name in known_names}
    found = known.intersection(fold(name) for name in names)
    return any(not name.isdigit() for name in found) or (len(found) > 1 and found == known)


def _counts_the_columns(names: list[str], decimal: str) -> bool:
    """Whether the numbers among `names` run 0, 1, 2 or 1, 2, 3, as pandas heads an array."""
    numbers = [name for name in names if name and is_number(name, decimal)]
    from_zero = [str(position) for position in range(len(numbers))]
    from_one = [str(position + 1) for position in range(len(numbers))]
    return len(numbers) >= _MIN_NUMBERS_IN_ORDER and numbers in (from_zero, from_one)


def _may_be_axis(rows: Sequence[Cells], columns: list[int], decimal: str) -> bool:
    """Whether the first row's numbers run in order, unlike the others', as wavelengths do."""
    first, *body = rows[:_N_JUDGED]
    columns = [column for column in columns if _numbers_of_column([first], column, decimal)]
    columns = columns[:_N_JUDGED]
    below = [_numbers_of_column(body, column, decimal) for column in columns]
    if len(columns) < _MIN_NUMBERS_IN_ORDER or min(map(len, below)) < _MIN_ROWS_FOR_RANGE:
        return False
    axis = np.array([parse_number(first[column], decimal) for column in columns], np.float64)
    steps = np.diff(axis)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False

    low = np.array([min(numbers) for numbers in below])
    high = np.array([max(numbers) for numbers in below])
    is_far = (axis < low - (high - low)) | (axis > high + (high - low))
    next_steps = np.diff([numbers[0] for numbers in below])
    alone_is_even = np.allclose(steps, steps[0]) and not np.allclose(next_steps, next_steps[0])
    return is_far.mean() > 0.5 or (alone_is_even and len(axis) >= _MIN_EVENLY_SPACED_NUMBERS)
