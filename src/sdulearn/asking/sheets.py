"""Write a batch of questions for other people: as a spreadsheet, or as tasks for Label Studio.

Every format has the columns a, b, answer and chosen, so `fit` reads it back with no options.
"""

import csv
import json
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from html import escape
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from PIL import Image

from sdulearn.asking.items import (
    FILL_OF_DIFFERENCE,
    SIDES,
    Column,
    Comparison,
    Items,
    Question,
    ShownQuestion,
    headings,
    lay_out,
    shown_columns,
    shown_text,
    thumbnail,
)
from sdulearn.asking.pairs_file import ANSWERS
from sdulearn.asking.xlsx import xlsx_files
from sdulearn.core.errors import InputError, setting
from sdulearn.tables.embedding.pictures import Picture
from sdulearn.tables.ids import guard_id, guard_id_in_csv
from sdulearn.tables.io.raw_table import ANSWER
from sdulearn.tables.io.writing import escape_formula

# Weeks of work for one person. Later batches ask better questions than one huge batch.
_MAX_QUESTIONS = 10_000
# Nobody compares more fields than this.
_MAX_COLUMNS = 1000
# A sheet is built in memory, and this many take some tens of seconds.
_MAX_SHOWN_CELLS = 500_000
# They are embedded, and this many take about 100 MB.
_MAX_PICTURES = 4000
_MAX_ID_LENGTH = 10_000
# In units of UTF-16. Excel takes 32,767, and an escape or a guard may add a few.
_MAX_CELL_LENGTH = 32_000

# In pixels. The pictures are in the tasks themselves, which Label Studio loads by the page.
_PICTURE_SIZE = 320
_TAG_OF_KIND = {"image": "Image", "text": "Text"}
_FIELDS = "fields"
_STYLE = " ".join(
    [
        ".sides { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 1em; }",
        ".fields { margin-top: 1em; }",
        ".fields table { width: 100%; table-layout: fixed; overflow-wrap: anywhere; }",
        ".fields th, .fields td { padding: 0.2em 0.6em; text-align: left; }",
        ".fields tr { border-bottom: 1px solid #ddd; }",
        *(
            f".fields .{difference} td {{ background: #{fill}; color: black; }}"
            for difference, fill in FILL_OF_DIFFERENCE.items()
        ),
        ".fields .large td { font-weight: bold; }",
    ]
)


@dataclass(frozen=True)
class _Format:
    render: Callable[[list[ShownQuestion], list[Column]], Sequence[bytes]]
    """Gives the content of the sheet, and then that of each companion."""
    guard_id: Callable[[str], str] = guard_id
    companion_suffixes: tuple[str, ...] = ()
    embeds_pictures: bool = True
    is_spreadsheet: bool = True


def write_sheet(path: Path, questions: list[Question], items: Items) -> list[Path]:
    """Write `questions` in the format of the suffix. Returns the files."""
    check_sheet(path, len(questions), items)
    form = _format_of(path)
    laid_out = _with_guarded_ids(lay_out(questions, items), form, items)
    if form.is_spreadsheet:
        _check_lengths(laid_out)
    contents = form.render(laid_out, shown_columns(items))
    paths = _paths(path, form)
    _write_new_files(dict(zip(paths, contents, strict=True)))
    return paths


def check_sheet(path: Path, n_questions: int, items: Items | None = None) -> None:
    """Refuse, before any work, a sheet that would replace a file or be past a limit."""
    form = _format_of(path)
    for file in _paths(path, form):
        if file.exists() or file.is_symlink():
            raise InputError(f"{file} exists, and may hold someone's work. Choose another name.")
    if items is not None and len(items.columns) > _MAX_COLUMNS:
        raise InputError(
            f"The items have {len(items.columns):,} columns, and a sheet shows at most "
            f"{_MAX_COLUMNS:,}. Leave some out with {setting('ignore')}."
        )
    limit, reason = _question_limit(form, items)
    if n_questions > limit:
        raise InputError(
            f"A sheet holds at most {limit:,} questions{reason}, and not {n_questions:,}. Write "
            "several smaller ones."
        )


def _check_lengths(questions: list[ShownQuestion]) -> None:
    """People must see all that the model reads, so a text is never cut."""
    for question in questions:
        for comparison in question.comparisons:
            for name, text in zip(question.ids, comparison.texts, strict=True):
                if len(text.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH:
                    raise InputError(
                        f"The cell {comparison.column.name!r} of {name} has over "
                        f"{_MAX_CELL_LENGTH:,} characters, which no spreadsheet shows. Answer on "
                        "the page, or write a .json for Label Studio."
                    )


def _question_limit(form: _Format, items: Items | None) -> tuple[int, str]:
    """The most questions that a sheet of these items may hold, and words for the reason."""
    limits = [(_MAX_QUESTIONS, "")]
    if items is not None and items.columns:
        n_columns = len(items.columns)
        limits.append((_MAX_SHOWN_CELLS // (2 * n_columns), f" about {n_columns:,} columns"))
        n_pictures = 2 * len(items.names_of("image"))
        if n_pictures and form.embeds_pictures:
            limits.append((_MAX_PICTURES // n_pictures, f" of {n_pictures} pictures each"))
    return min(limits)


def _format_of(path: Path) -> _Format:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"{path} names no format of a sheet. Use .xlsx or .csv, or .json for Label Studio."
        )
    return _FORMATS[path.suffix.lower()]


def _paths(path: Path, form: _Format) -> list[Path]:
    return [path, *map(path.with_suffix, form.companion_suffixes)]


def _with_guarded_ids(
    questions: list[ShownQuestion], form: _Format, items: Items
) -> list[ShownQuestion]:
    all_ids = set(items.ids)
    guarded = {name: form.guard_id(name) for question in questions for name in question.ids}
    for name, cell in guarded.items():
        if len(cell) > _MAX_ID_LENGTH:
            raise InputError(
                f"The id {name[:40]!r}… is too long for a sheet, which takes "
                f"{_MAX_ID_LENGTH:,} characters. Name others with {setting('id_column')}."
            )
        if cell != name and cell in all_ids:
            raise InputError(
                f"The ids {name!r} and {cell!r} could not be told apart in this sheet. Change one, "
                "or use another format."
            )
    return [replace(one, ids=[guarded[name] for name in one.ids]) for one in questions]


def _write_new_files(contents: dict[Path, bytes]) -> None:
    """All of them or none, and never over a file, even one that has only just appeared."""
    with ExitStack() as undo:
        for path, content in contents.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(exist_ok=False)
                undo.callback(path.unlink)
                path.write_bytes(content)
            except OSError as error:
                raise InputError(
                    f"{path} cannot be written ({error.strerror}). Choose another place."
                ) from None
        undo.pop_all()


def _csv_files(questions: list[ShownQuestion], columns: list[Column]) -> list[bytes]:
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(["answer", *map(escape_formula, headings(columns)), *SIDES, "chosen"])
    for question in questions:
        cells = [escape_formula(cell) for one in question.comparisons for cell in one.texts]
        writer.writerow(["", *cells, *question.ids, str(question.chosen).lower()])
    return [text.getvalue().encode("utf-8-sig")]  # Excel knows UTF-8 only by its byte order mark.


def _label_studio_files(questions: list[ShownQuestion], columns: list[Column]) -> list[bytes]:
    """The tasks as JSON, and their configuration as XML.

    Users' text, even a column's name, stands only in the tasks. In the configuration, a $ in it
    would name a variable.
    """
    tasks = [json.dumps({"data": _data(question)}, ensure_ascii=False) for question in questions]
    lines = ",\n".join(tasks)
    return [f"[\n{lines}\n]\n".encode(), _configuration(columns).encode()]


def _data(question: ShownQuestion) -> dict[str, Any]:
    data: dict[str, Any] = dict(zip(SIDES, question.ids, strict=True))
    data["chosen"] = question.chosen
    for position, comparison in enumerate(question.comparisons):
        column = comparison.column
        if column.kind == "field":
            continue
        data[_key(column, position, "name")] = shown_text(column.name)
        values = [_data_url(picture) for picture in comparison.pictures] or comparison.texts
        for side, value in zip(SIDES, values, strict=True):
            data[_key(column, position, side)] = value
    fields = [one for one in question.comparisons if one.column.kind == "field"]
    if fields:
        data[_FIELDS] = f"<table>{''.join(map(_table_row, fields))}</table>"
    return data


def _key(column: Column, position: int, part: str) -> str:
    return f"{column.kind}{position + 1}_{part}"


def _table_row(field: Comparison) -> str:
    cells = "".join(f"<td>{escape(text)}</td>" for text in field.texts)
    name = escape(shown_text(field.column.name))
    return f'<tr class="{field.difference}"><th>{name}</th>{cells}</tr>'


def _data_url(picture: Picture | None) -> str:
    """The picture itself, so that no server need hold it."""
    jpeg = _blank_picture() if picture is None else thumbnail(picture, _PICTURE_SIZE)
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def _blank_picture() -> bytes:
    """For an item that has none. Label Studio would show an error for an empty address."""
    content = BytesIO()
    Image.new("L", (_PICTURE_SIZE, _PICTURE_SIZE), "lightgrey").save(content, "JPEG")
    return content.getvalue()


def _configuration(columns: list[Column]) -> str:
    root = Element("View")
    SubElement(root, "Style").text = _STYLE
    SubElement(root, "Text", name="question", value="Are these two of the same kind?")
    choices = SubElement(
        root,
        "Choices",
        name=ANSWER,
        toName="question",
        choice="single-radio",
        showInline="true",
        required="true",
    )
    for number, choice in enumerate(ANSWERS, start=1):
        SubElement(choices, "Choice", value=choice, hotkey=str(number))
    for position, column in enumerate(columns):
        if column.kind != "field":
            _add_sides(root, column, position)
    if any(column.kind == "field" for column in columns):
        view = SubElement(root, "View", className=_FIELDS)
        SubElement(view, "HyperText", name=_FIELDS, value=f"${_FIELDS}", inline="true")
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _add_sides(root: Element, column: Column, position: int) -> None:
    SubElement(root, "Header", value=f"${_key(column, position, 'name')}", size="5")
    sides = SubElement(root, "View", className="sides")
    for side in SIDES:
        key = _key(column, position, side)
        SubElement(SubElement(sides, "View"), _TAG_OF_KIND[column.kind], name=key, value=f"${key}")


_FORMATS = {
    ".xlsx": _Format(xlsx_files),
    ".csv": _Format(_csv_files, guard_id=guard_id_in_csv, embeds_pictures=False),
    ".json": _Format(_label_studio_files, companion_suffixes=(".xml",), is_spreadsheet=False),
}
