"""Read one sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sdulearn.core.errors import InputError, suggestion, warn_data
from sdulearn.tables.io.cells import cell_text
from sdulearn.tables.io.grid import read_grid
from sdulearn.tables.io.layout import Record
from sdulearn.tables.io.raw_table import RawTable, ReadOptions
from sdulearn.tables.io.streams import is_zip, starts_with

_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# The member that tells an xlsx or an ods file from any other zip archive.
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "content.xml"}
# A workbook is held whole, and a small file can unpack to a huge one.
_MAX_UNPACKED_BYTES = 2 << 30

# A rectangle of this many cells takes 64 MB, and is loaded however empty it is.
_MAX_UNCHECKED_AREA = 2_000_000
# A table fills far more of its rectangle than this.
_MIN_FILLED_SHARE = 0.01
_BLOCK_SIZE = 1 << 22
# The start tag of a cell with a content. One that only has a style closes itself.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>/]*>""")
_RELATION_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def is_workbook(path: Path) -> bool:
    """Whether the file is an xls, xlsx or ods workbook, whatever its name."""
    if not is_zip(path):
        return starts_with(path, _XLS_SIGNATURE)
    with zipfile.ZipFile(path) as archive:
        return not _WORKBOOK_MEMBERS.isdisjoint(archive.namelist())


def read_workbook(path: Path, sheet: str | None, options: ReadOptions) -> Iterator[RawTable]:
    """The table on the named sheet, or else on the first visible one with cells, in chunks."""
    _check_unpacked_size(path)
    source = f"{path}#{sheet}" if sheet else str(path)
    return read_grid(_records(_read_sheet(path, sheet)), source, options)


def _check_unpacked_size(path: Path) -> None:
    if not is_zip(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over 2 GiB, which is the limit. Save it as CSV.")


def _read_sheet(path: Path, name: str | None) -> Any:
    """The named sheet, or the first visible one that is not empty, or None."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        if name is None:
            visible = SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            return _first_filled_sheet(path, book, names)
        if name not in book.sheet_names:
            raise InputError(f"{path} has no sheet {name}. {suggestion(name, book.sheet_names)}")
        return _load_sheet(path, book, name)
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it as CSV."
        ) from None


def _first_filled_sheet(path: Path, book: Any, names: list[str]) -> Any:
    for position, name in enumerate(names):
        sheet = _load_sheet(path, book, name)
        if sheet.height:
            later = (other for other in names[position + 1 :] if _has_cells(path, book, other))
            other = next(later, None)
            if other is not None:
                warn_data(f"Read the sheet {name} of {path}. For another, write {path}#{other}.")
            return sheet
    return None


def _has_cells(path: Path, book: Any, name: str) -> bool:
    try:
        return _load_sheet(path, book, name).height > 0
    except InputError:  # Its cells lie too far apart to load, so it has some.
        return True


def _load_sheet(path: Path, book: Any, name: str) -> Any:
    if is_zip(path):
        _check_extent(path, name)
    return book.get_sheet_by_name(name)


def _records(sheet: Any) -> Iterator[Record]:
    """The rows that are not empty, with the numbers and the positions that the user sees."""
    if sheet is None or not sheet.height:
        return
    _, n_empty_columns = sheet.start
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if row.count("") == len(row):
            continue
        cells = [""] * n_empty_columns + [cell_text(value) for value in row]
        if any(cells):
            yield Record(number, cells)


def _check_extent(path: Path, sheet: str) -> None:
    """Refuse a sheet of the zipped workbook `path` whose few cells span a huge rectangle.

    The reader holds the whole rectangle, so one stray cell in a far corner would take gigabytes.
    """
    n_cells = 0
    last_row = 0
    columns: set[bytes] = set()
    with zipfile.ZipFile(path) as archive:
        member = _member_of(archive, sheet)
        if member is None:
            return
        with archive.open(member) as stream:
            rest = b""
            while block := stream.read(_BLOCK_SIZE):
                whole_tags, _, rest = (rest[-_BLOCK_SIZE:] + block).rpartition(b"<")
                cells = _FILLED_CELL.findall(whole_tags)
                rest = b"<" + rest
                n_cells += len(cells)
                columns.update(column for column, _ in cells)
                last_row = max([last_row, *(int(row) for _, row in cells)])

    last_column = max(columns, key=_column_number, default=b"A")
    area = last_row * _column_number(last_column)
    if area > _MAX_UNCHECKED_AREA and n_cells < _MIN_FILLED_SHARE * area:
        raise InputError(
            f"The sheet {sheet} of {path} has only {n_cells:,} cell(s), but they reach to row "
            f"{last_row:,} and column {last_column.decode()}. Delete the stray cells, or save the "
            "table as CSV."
        )


def _member_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The archive's file that holds a sheet, or None if the workbook is laid out otherwise."""
    try:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        ids = {tag.get("name"): tag.get(_RELATION_ID) for tag in book.iterfind(".//{*}sheet")}
        targets = {tag.get("Id"): tag.get("Target", "") for tag in relations}
        target = targets[ids[sheet]]
        return archive.getinfo(target[1:] if target.startswith("/") else f"xl/{target}").filename
    except (KeyError, ElementTree.ParseError):
        return None


def _column_number(letters: bytes) -> int:
    """1 for A, 26 for Z, 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
