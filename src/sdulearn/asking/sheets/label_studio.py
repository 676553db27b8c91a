"""A batch of questions as Label Studio's tasks, with the labelling configuration that shows them.

Users' text, even a column's name, stands only in the tasks. In the configuration, a $ in it would
name a variable.
"""

import json
from base64 import b64encode
from html import escape
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from PIL import Image

from sdulearn.asking.items import Column, thumbnail
from sdulearn.asking.pool import ANSWERS
from sdulearn.asking.sheets.content import (
    FILL_OF_DIFFERENCE,
    SIDES,
    Comparison,
    ShownQuestion,
    shown_text,
)
from sdulearn.embedding.pictures import Picture
from sdulearn.io.raw_table import ANSWER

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


def label_studio_files(questions: list[ShownQuestion], columns: list[Column]) -> list[bytes]:
    """The tasks as JSON, and their configuration as XML."""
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
