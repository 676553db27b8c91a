"""Turn the records of a text file or of a sheet into chunks of a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import pandas as pd

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.tables.io.cells import MISSING, fold, parse_number
from sdulearn.tables.io.layout import (
    MAX_MARGIN_ROWS,
    Record,
    commonest_length,
    count_titles,
    filled_columns,
    lacks_name_of_first_column,
    starts_with_header,
    without_footer,
)
from sdulearn.tables.io.raw_table import (
    BYTES_PER_CHUNK,
    RawTable,
    ReadOptions,
    check_n_columns,
    check_names,
    header_names,
    positional_names,
    rows_per_chunk,
)

# The layout is judged from the start of a file, so that the cost does not grow with its length
_MAX_SAMPLED_RECORDS = 1000
# or with its width.
_MAX_SAMPLED_CELLS = 50_000

# A longer cell is prose, and is not worth parsing.
_MAX_NUMBER_LENGTH = 40


@dataclass(frozen=True, kw_only=True)
class _Layout:
    """Where the table lies among the records, and how it writes numbers."""

    has_header: bool
    n_cells: int
    """In the table's first record."""
    min_cells: int
    """A record with fewer lacks a column."""
    columns: dict[str, int]
    """The position in a record of each column, by name. Empty columns are not among them."""
    decimal: str


def read_grid(
    records: Iterator[Record], source: str, options: ReadOptions, separator: str | None = None
) -> Iterator[RawTable]:
    """The table among `records`, without titles, empty columns, notes or a total.

    `separator` is that of a text file, and None for a sheet.
    """
    records = (record for record in records if record.line > (options.skip_rows or 0))
    sample = _take_sample(records, source)
    if options.skip_rows is None:
        sample = _without_titles(sample, source)
    sample[0] = _aligned_first_record(sample)
    layout = _find_layout(sample, source, options, separator)
    first_items = sample[1:] if layout.has_header else sample
    if first_items and all(fold(cell) in MISSING for cell in first_items[0].cells):
        warn_data(
            f"{source}: line {first_items[0].line} holds no value, but counts as a row. If it is a "
            "row of units, remove it."
        )
    body = without_footer(
        chain(first_items, records),
        sample=first_items,
        n_footer_rows=options.skip_footer,
        decimal=layout.decimal,
        source=source,
    )
    for chunk in _in_chunks(body, rows_per_chunk(len(layout.columns))):
        _check_records(chunk, layout, source)
        yield RawTable(
            _as_frame(chunk, layout),
            source,
            index_word="row" if separator is None else "line",
            decimal=layout.decimal,
            has_header=layout.has_header,
        )


def _take_sample(records: Iterator[Record], source: str) -> list[Record]:
    sample = []
    n_cells = 0
    n_characters = 0
    for record in islice(records, _MAX_SAMPLED_RECORDS):
        check_n_columns(len(record.cells), source)
        sample.append(record)
        n_cells += len(record.cells)
        n_characters += _n_characters(record)
        is_full = n_cells > _MAX_SAMPLED_CELLS or n_characters > BYTES_PER_CHUNK
        # However wide the table is, its own rows must outnumber any titles.
        if is_full and len(sample) > 2 * MAX_MARGIN_ROWS:
            break
    if not sample:
        raise InputError(f"{source} is empty. Give a table with a row for each item.")
    return sample


def _in_chunks(records: Iterable[Record], max_rows: int) -> Iterator[list[Record]]:
    chunk = []
    n_characters = 0
    for record in records:
        chunk.append(record)
        n_characters += _n_characters(record)
        if len(chunk) == max_rows or n_characters > BYTES_PER_CHUNK:
            yield chunk
            chunk = []
            n_characters = 0
    if chunk:
        yield chunk


def _n_characters(record: Record) -> int:
    return len("".join(record.cells))


def _find_layout(
    sample: list[Record], source: str, options: ReadOptions, separator: str | None
) -> _Layout:
    first_line = sample[0].line
    rows = [record.cells for record in sample]
    positions = filled_columns(rows, len(rows[0]))

    decimal = options.decimal
    if decimal is None:
        cells = ((record.line, cell) for record in sample for cell in record.cells)
        decimal = _find_decimal_mark(islice(cells, _MAX_SAMPLED_CELLS), source, separator)

    has_header = options.header
    if has_header is None:
        has_header = starts_with_header(
            rows,
            positions,
            decimal=decimal,
            known_names=options.known_names,
            is_expected=options.expects_header,
            where=f"{source}, line {first_line}",
        )
    if has_header:
        names = header_names(rows[0], positions)
    else:
        # Columns go by position, so one that is empty so far still counts.
        positions = list(range(positions[-1] + 1))
        names = positional_names(len(positions))
    check_names(names, source)

    # Some programs, such as Mechanical Turk, write no cells for the empty columns at the end.
    min_cells = min(positions[-1] + 1, commonest_length(rows))
    if min_cells <= positions[-1]:
        warn_data(
            f"{source}: the rows end before the column {rows[0][min_cells]!r}, so the columns "
            "from there on were taken to be empty."
        )
    return _Layout(
        has_header=has_header,
        n_cells=len(rows[0]),
        min_cells=min_cells,
        columns=dict(zip(names, positions, strict=True)),
        decimal=decimal,
    )


def _without_titles(sample: list[Record], source: str) -> list[Record]:
    n_titles = count_titles(sample)
    if n_titles:
        warn_data(
            f"{source}: the table starts at line {sample[n_titles].line}. The text above it was "
            "skipped."
        )
    return sample[n_titles:]


def _aligned_first_record(sample: list[Record]) -> Record:
    """The first record with each name above its column. R writes a cell less, and NumPy a #."""
    rows = [record.cells for record in sample]
    line, cells = sample[0]
    if lacks_name_of_first_column(rows):
        return Record(line, ["", *cells])
    if cells[0] == "#" and len(cells) == commonest_length(rows) + 1:
        return Record(line, cells[1:])
    return sample[0]


def _check_records(records: list[Record], layout: _Layout, source: str) -> None:
    """Refuse a record that lacks a column, or has a cell that no column would keep."""
    unnamed = set(range(layout.n_cells)) - set(layout.columns.values())
    for line, cells in records:
        if len(cells) < layout.min_cells or any(cells[layout.n_cells :]):
            raise InputError(
                f"{source}, line {line} has {len(cells)} cells, and the table has "
                f"{layout.n_cells} columns. Mend or remove that line, quote any cell that holds "
                f"the separator, or name the right one with {setting('separator')}."
            )
        if unnamed and any(cells[position] for position in unnamed if position < len(cells)):
            raise InputError(f"{source}, line {line} fills a column with no name. Name it.")


def _as_frame(records: list[Record], layout: _Layout) -> pd.DataFrame:
    by_position = list(zip_longest(*(record.cells for record in records), fillvalue=""))
    by_position += [("",) * len(records)] * (layout.n_cells - len(by_position))
    return pd.DataFrame(
        {name: by_position[position] for name, position in layout.columns.items()},
        index=[record.line for record in records],
        dtype="string[pyarrow]",
    )


def _find_decimal_mark(cells: Iterable[tuple[int, str]], source: str, separator: str | None) -> str:
    """The mark under which more cells are numbers. Each cell comes with its line number.

    A cell such as 1,234 is a number under both marks, and a different one. If the other cells do
    not settle it, the user is asked. Only 1.234 passes for a decimal unasked, and not between
    semicolons, which are the separator of the countries that write a decimal comma.
    """
    n_only_point = 0
    n_only_comma = 0
    first_ambiguous = None
    for line, cell in cells:
        if len(cell) >= _MAX_NUMBER_LENGTH or ("." not in cell and "," not in cell):
            continue
        with_point = parse_number(cell, ".")
        with_comma = parse_number(cell, ",")
        if with_point is not None and with_comma is None:
            n_only_point += 1
        elif with_comma is not None and with_point is None:
            n_only_comma += 1
        elif with_point and with_comma and abs(with_point - with_comma) > 0:
            first_ambiguous = first_ambiguous or (line, cell)

    if n_only_point == n_only_comma and first_ambiguous:
        line, cell = first_ambiguous
        if "," in cell or separator == ";":
            raise InputError(
                f"{source}, line {line}: {cell} may have a decimal mark or a thousands mark. Name "
                f"the decimal mark with {setting('decimal', '.')} or {setting('decimal', ',')}"
            )
    return "," if n_only_comma > n_only_point else "."
