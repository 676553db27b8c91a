"""Read CSV and other delimited text, at the separator that the user names or CleverCSV finds."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import clevercsv

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.tables.io.cells import fold, parse_number
from sdulearn.tables.io.grid import read_grid
from sdulearn.tables.io.layout import Record
from sdulearn.tables.io.raw_table import RawTable, ReadOptions, check_n_columns
from sdulearn.tables.io.streams import MAX_LINE_LENGTH, read_lines

_SEPARATORS = ["\t", ";", "|", ",", " "]
# For a table of one column. A tab is the least likely to be inside its cells.
_NO_SEPARATOR = "\t"
# A tab is hard to type in a shell.
_SPELLINGS_OF_TAB = ("tab", r"\t")
# Excel reads and writes a first line such as sep=; that names the separator.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]*$', re.IGNORECASE)
# Enough lines to outweigh any titles.
_MAX_SAMPLED_LINES = 100
# CleverCSV parses its sample once for each dialect, so a wide table gives it fewer lines.
_MAX_SAMPLED_CHARACTERS = 200_000
# With fewer lines than this, a separator in only one of them need not be a title's.
_MIN_LINES_FOR_TITLE = 4
# The lines that may stand above a single column: a title and a header.
_MAX_LINES_ABOVE_COLUMN = 2
# Fewer lines of a text may each hold a separator by chance.
_MIN_SWALLOWED_LINES = 4
# Between spaces, a quoted phrase is one cell.
_WORD = re.compile(r'"[^"]*"|\S+')
_TAB_BETWEEN_CELLS = re.compile(r"(?<=[^\s,;|])\t(?=\S)")
# Zeros after a text are padding. Within one, they are damage.
_ZEROS_WITHIN_TEXT = re.compile(r"[\w.]\x00+[\w.]")


def read_delimited(path: Path, encoding: str, options: ReadOptions) -> Iterator[RawTable]:
    """The table in a text file, in chunks."""
    separator = _resolve_separator(path, encoding, options)
    return read_grid(_read_records(path, encoding, separator), str(path), options, separator)


def _resolve_separator(path: Path, encoding: str, options: ReadOptions) -> str:
    lines = _first_lines(path, encoding, options.skip_rows or 0)
    if lines and (usual := _separator_of_header(lines[0], options.usual_header)):
        return usual
    if options.separator is not None:
        given = _parse_separator(options.separator)
        if not options.separator_may_differ or any(given in line for line in lines):
            return given
    hint = _EXCEL_HINT.match(lines[0]) if lines else None
    if hint:
        return hint[1]
    if _has_regular_tabs(lines):
        return "\t"
    if _is_named_column(lines, options.known_names):
        return _NO_SEPARATOR
    if _is_column_of_decimal_commas(lines, path, options.decimal):
        return _NO_SEPARATOR

    min_lines = 2 if len(lines) >= _MIN_LINES_FOR_TITLE else 1
    candidates = [mark for mark in _SEPARATORS if sum(mark in line for line in lines) >= min_lines]
    if " " in candidates and _is_prose(lines):
        candidates.remove(" ")
    if not candidates:
        return _NO_SEPARATOR
    dialect = clevercsv.Detector().detect("".join(lines), delimiters=candidates)
    if dialect is None:
        raise InputError(
            f"{path} can be split into columns in more than one way. Name the character between "
            f"its cells with {setting('separator')}."
        )
    return dialect.delimiter or _NO_SEPARATOR


def _has_regular_tabs(lines: list[str]) -> bool:
    """Whether every line has as many tabs between filled cells, which no prose has."""
    counts = {len(_TAB_BETWEEN_CELLS.findall(line)) for line in lines}
    return len(lines) > 1 and len(counts) == 1 and counts != {0}


def _separator_of_header(line: str, names: tuple[str, ...]) -> str | None:
    """The one that splits `line` into these names, among any others."""
    for separator in _SEPARATORS:
        cells = {cell.strip().strip('"').casefold() for cell in line.split(separator)}
        if names and cells.issuperset(names):
            return separator
    return None


def _is_named_column(lines: list[str], known_names: Collection[str]) -> bool:
    """Whether the first line is just an expected name, and no title above a wider header."""
    names = {fold(name) for name in known_names}
    first, *others = [fold(line.replace('"', "")) for line in lines] or [""]
    cells_below = [set(map(str.strip, re.split("[;|,]", line))) for line in others]
    return first in names and not any(names & cells for cells in cells_below)


def _is_prose(lines: list[str]) -> bool:
    """Whether the lines' numbers of words differ too much for spaces to separate cells."""
    n_words = Counter(len(_WORD.findall(line)) for line in lines)
    del n_words[1]  # A line of one cell speaks for no separator.
    return max(n_words.values(), default=0) < len(lines) / 2


def _is_column_of_decimal_commas(lines: list[str], path: Path, decimal: str | None) -> bool:
    """Whether lines such as 1,5 are one number each. Under a single name, the user is asked."""
    above = lines[:_MAX_LINES_ABOVE_COLUMN]
    body = lines[_MAX_LINES_ABOVE_COLUMN:]
    has_commas = any("," in line for line in body)
    if decimal == "." or not has_commas or any(parse_number(line, ",") is None for line in body):
        return False
    texts = [line for line in above if parse_number(line, ",") is None]
    if texts and "," in texts[-1]:
        return False  # A header of two names.
    if texts and decimal is None:
        raise InputError(
            f"{path} may be one column with decimal commas, or two columns under a title. Say "
            f"which with {setting('decimal', ',')} or {setting('separator', ',')}"
        )
    return decimal == ","


def _parse_separator(given: str) -> str:
    if given.lower() in _SPELLINGS_OF_TAB:
        return "\t"
    if len(given) != 1 or given in '"\r\n':
        raise InputError(
            f"The separator is {given!r}. Give one character other than a quote or a line end, "
            "or the word tab."
        )
    return given


def _first_lines(path: Path, encoding: str, n_skipped: int) -> list[str]:
    """The first lines that are not blank, after the skipped ones."""
    kept_lines = islice(_trimmed_lines(path, encoding), n_skipped, None)
    filled_lines = (line for line in kept_lines if line.strip())
    lines = []
    n_characters = 0
    for line in islice(filled_lines, _MAX_SAMPLED_LINES):
        lines.append(line[:_MAX_SAMPLED_CHARACTERS])
        n_characters += len(line)
        if n_characters >= _MAX_SAMPLED_CHARACTERS:
            break
    return lines


def _trimmed_lines(path: Path, encoding: str) -> Iterator[str]:
    """Lines that end in LF and in no spaces, which would be an error after a closing quote."""
    for number, line in enumerate(read_lines(path, encoding), start=1):
        if "\0" in line:
            if _ZEROS_WITHIN_TEXT.search(line):
                raise InputError(
                    f"{path}, line {number} has a zero byte (NUL) inside a cell. Remove it, or "
                    f"name the file's encoding with {setting('encoding')}."
                )
            line = line.replace("\0", "")
        yield line.rstrip(" \r\n") + "\n"


def _with_stray_quotes_escaped(lines: Iterator[str]) -> Iterator[str]:
    """Most programs write TSV with no quoting, so a quote there may be a mere character.

    It is one if it breaks the rules of quoting within a line that is a whole row, as the next is.
    """
    first = list(islice(lines, _MAX_SAMPLED_LINES))
    n_tabs = max(Counter(line.count("\t") for line in first).most_common(1), default=(0, 0))[0]
    for line, following in pairwise(chain(first, lines, ["\t" * n_tabs])):
        are_rows = n_tabs and line.count("\t") == following.count("\t") == n_tabs
        if are_rows and '"' in line and not _is_well_quoted(line):
            cells = line.rstrip("\n").replace('"', '""').split("\t")
            yield "\t".join(f'"{cell}"' for cell in cells) + "\n"
        else:
            yield line


def _is_well_quoted(line: str) -> bool:
    try:
        next(csv.reader([line], delimiter="\t", skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _warn_if_rows_are_swallowed(record: Record, separator: str, path: Path) -> None:
    """Warn of a quoted cell in which many further lines each have the cells of a row."""
    for cell in record.cells:
        counts = [line.count(separator) for line in cell.split("\n")[1:]]
        if len(counts) >= _MIN_SWALLOWED_LINES and min(counts) >= max(len(record.cells) - 1, 1):
            warn_data(
                f"{path}, line {record.line}: a quoted cell holds {len(counts)} further lines that "
                "look like rows. If they are, remove or double the quote that opens it."
            )


def _read_records(path: Path, encoding: str, separator: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    lines = _trimmed_lines(path, encoding)
    if separator == "\t":
        lines = _with_stray_quotes_escaped(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    first_line = 1  # Of the next record. A quoted cell may span several lines.
    empty_cell_lines = []
    try:
        for raw_cells in reader:
            check_n_columns(len(raw_cells), str(path))
            cells = list(map(str.strip, raw_cells))
            is_hint = first_line == 1 and bool(cells) and cells[0].lower().startswith("sep=")
            if any(cells) and not is_hint:
                if reader.line_num - first_line >= _MIN_SWALLOWED_LINES:
                    _warn_if_rows_are_swallowed(Record(first_line, cells), separator, path)
                yield Record(first_line, cells)
            elif raw_cells == [""]:  # Written as "", so the only cell of a row. A blank line is [].
                empty_cell_lines.append(first_line)
            first_line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {first_line}: a quoted cell is not closed, or text follows its closing "
            f"quote. Mend the quotes, or if the separator is not {separator!r}, name it with "
            f"{setting('separator')}."
        ) from None
    if empty_cell_lines:
        warn_data(
            f"{path} has {len(empty_cell_lines):,} row(s) of one empty cell, first at line "
            f"{empty_cell_lines[0]}. They were skipped, and row numbers do not count them. To keep "
            "them, add a column of ids."
        )
