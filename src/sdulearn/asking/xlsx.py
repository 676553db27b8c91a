"""A sheet as a workbook: a row for each line, with the answer in the first column."""

import math
import re
import unicodedata
from io import BytesIO

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.drawing.image import Image
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.utils.units import pixels_to_EMU, pixels_to_points
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from sdulearn.asking.items import thumbnail
from sdulearn.asking.sheet_layout import FILL_OF_DIFFERENCE, SIDES, Sheet, SheetLine
from sdulearn.tables.embedding.pictures import Picture

# Widths are in characters, of which Excel's default font takes 7 pixels for each.
_PIXELS_PER_CHARACTER = 7
_INDENT_WIDTH = 2
_MIN_WIDTH = 10
_ANSWER_WIDTH = 12
_MAX_FIELD_WIDTH = 28
# Two texts of this width fit on a laptop's screen.
_MAX_TEXT_WIDTH = 60
# Words wrap before a line is full.
_FILLED_SHARE_OF_LINE = 0.9
# Heights are in points. Excel allows no taller row.
_LINE_HEIGHT = 15
_ROW_PADDING = 6
_MAX_ROW_HEIGHT = 409
# In pixels. Three questions fit on a laptop's screen.
_PICTURE_SIZE = 200
_PICTURE_MARGIN = 4
# A number that a spreadsheet shows just as it was typed. As text, Excel would flag its cell.
_PLAIN_NUMBER = re.compile(r"(?=.{1,11}$)(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9])")
# Excel reads _x0041_ as the letter A, unless its first underscore is written in the same way.
_ESCAPE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


def xlsx_files(content: Sheet) -> list[bytes]:
    """The one file of a workbook."""
    book = Workbook()
    _add_styles(book)
    sheet = book.active
    sheet.title = content.title
    header = content.header
    widths = _widths(content)
    for number, (heading, width) in enumerate(zip(header, widths, strict=True), start=1):
        sheet.column_dimensions[get_column_letter(number)].width = width
        _put_text(sheet.cell(1, number), heading, "heading")
    sheet.row_dimensions[1].height = _height(header, widths)
    for row, line in enumerate(content.lines, start=2):
        _add_line(sheet, row, line, widths)

    if content.choices:
        sheet.add_data_validation(_drop_down(content))
    sheet.freeze_panes = "B2"
    file = BytesIO()
    book.save(file)
    return [file.getvalue()]


def _add_styles(book: Workbook) -> None:
    """A darker line stands before each pair of columns, which starts with the side a."""
    light = Side("thin", color="D9D9D9")
    dark = Side("thin", color="7F7F7F")

    def add(name: str, *, fill: str = "", left: Side = light, **font: object) -> None:
        style = NamedStyle(
            name,
            font=Font(name="Calibri", size=11, **font),
            fill=PatternFill("solid", fgColor=fill) if fill else PatternFill(),
            border=Border(left=left, bottom=dark),
            alignment=Alignment(horizontal="left", vertical="center", wrap_text=True, indent=1),
        )
        book.add_named_style(style)

    add("heading", fill="1F3A5F", bold=True, color="FFFFFF")
    add("answer", fill="E3EFFB", bold=True)
    add("reference", left=dark, color="7F7F7F")
    for side, left in zip(SIDES, (dark, light), strict=True):
        add(f"none {side}", left=left)
        for difference, fill in FILL_OF_DIFFERENCE.items():
            add(f"{difference} {side}", fill=fill, left=left, bold=difference == "large")


def _add_line(sheet: Worksheet, row: int, line: SheetLine, widths: list[int]) -> None:
    _put_text(sheet.cell(row, 1), line.answer, "answer")
    texts = [line.answer]
    has_picture = False
    for cells in line.cells:
        for position in range(len(cells.texts)):
            side = SIDES[min(position, 1)]
            cell = sheet.cell(row, len(texts) + 1)
            text = "" if cells.pictures else cells.texts[position]
            texts.append(text)
            _put_text(cell, text, f"{cells.difference} {side}")
            if cells.block.kind == "field" and _PLAIN_NUMBER.fullmatch(text):
                cell.value = float(text)
            if cells.pictures and (picture := cells.pictures[position]):
                sheet.add_image(_picture_in(cell, picture))
                has_picture = True
    references = [*line.ids, line.mark]
    for number, text in enumerate(references, start=len(texts) + 1):
        cell = sheet.cell(row, number)
        _put_text(cell, text, "reference")
        cell.number_format = "@"

    height = _height(texts + references, widths)
    if has_picture:
        height = max(height, pixels_to_points(_PICTURE_SIZE + 2 * _PICTURE_MARGIN))
    sheet.row_dimensions[row].height = height


def _put_text(cell: Cell, text: str, style: str) -> None:
    """It stays text although it looks like a formula or an error, also if someone edits it."""
    cell.style = style
    if text:
        cell.value = _ESCAPE_START.sub("_x005F_", text)
        cell.data_type = "s"
        cell.quotePrefix = text.startswith(("=", "+", "-", "@"))


def _picture_in(cell: Cell, picture: Picture) -> Image:
    """Both of its corners lie in the cell, so that it moves with its row when rows are sorted."""
    image = Image(BytesIO(thumbnail(picture, _PICTURE_SIZE)))
    scale = _PICTURE_SIZE / max(image.width, image.height)

    def corner(x: float, y: float) -> AnchorMarker:
        return AnchorMarker(
            col=cell.column - 1,
            colOff=pixels_to_EMU(_PICTURE_MARGIN + x),
            row=cell.row - 1,
            rowOff=pixels_to_EMU(_PICTURE_MARGIN + y),
        )

    far_corner = corner(scale * image.width, scale * image.height)
    image.anchor = TwoCellAnchor("twoCell", corner(0, 0), far_corner)
    return image


def _drop_down(content: Sheet) -> DataValidation:
    """Other words only get a warning, since `fit` also reads yes, no and their like."""
    return DataValidation(
        sqref=f"A2:A{len(content.lines) + 1}",
        type="list",
        formula1=f'"{",".join(content.choices)}"',
        allow_blank=True,
        showErrorMessage=True,
        errorStyle="warning",
        error="Choose same, different or not sure.",
    )


def _widths(content: Sheet) -> list[int]:
    """Of every column of the sheet. The sides of a block are equally wide."""
    widths = [_ANSWER_WIDTH if content.choices else _MAX_FIELD_WIDTH]
    for position, column in enumerate(content.blocks):
        texts = [text for line in content.lines for text in line.cells[position].texts]
        if column.kind == "image":
            width = math.ceil((_PICTURE_SIZE + 2 * _PICTURE_MARGIN) / _PIXELS_PER_CHARACTER)
        else:
            limit = _MAX_TEXT_WIDTH if column.kind == "text" else _MAX_FIELD_WIDTH
            width = _width_for(texts + column.name.split(), limit)
        widths += [width] * len(column.sides)
    id_width = _width_for([name for line in content.lines for name in line.ids], _MAX_FIELD_WIDTH)
    mark_width = _width_for([line.mark for line in content.lines], _MAX_FIELD_WIDTH)
    return [*widths, *[id_width] * len(content.lines[0].ids), mark_width]


def _width_for(texts: list[str], limit: int) -> int:
    longest = max((_length(text[:limit]) for text in texts), default=0)
    return min(max(math.ceil(longest / _FILLED_SHARE_OF_LINE) + _INDENT_WIDTH, _MIN_WIDTH), limit)


def _height(texts: list[str], widths: list[int]) -> float:
    """A guess, because not every program fits a row to its wrapped text on opening."""
    n_lines = max(map(_count_lines, texts, widths))
    return min(n_lines * _LINE_HEIGHT + _ROW_PADDING, _MAX_ROW_HEIGHT)


def _count_lines(text: str, width: int) -> int:
    per_line = (width - _INDENT_WIDTH) * _FILLED_SHARE_OF_LINE
    return sum(max(math.ceil(_length(line) / per_line), 1) for line in text.split("\n"))


def _length(text: str) -> int:
    """In widths of a Latin letter."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
