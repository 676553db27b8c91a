"""A sheet as tasks for Label Studio, with their labelling configuration."""

import json
from base64 import b64encode
from html import escape
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from PIL import Image

from sdulearn.asking.asked import ANSWERS
from sdulearn.asking.items import thumbnail
from sdulearn.asking.sheet_layout import (
    FILL_OF_DIFFERENCE,
    SIDES,
    Block,
    Cells,
    Sheet,
    SheetLine,
    shown_text,
)
from sdulearn.tables.embedding.pictures import Picture
from sdulearn.tables.io.raw_table import ANSWER, CHOSEN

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


def label_studio_files(sheet: Sheet) -> list[bytes]:
    """The tasks as JSON, and their configuration as XML.

    Users' text, even a column's name, stands only in the tasks. In the configuration, a $ in it
    would name a variable.
    """
    tasks = [json.dumps({"data": _data(line)}, ensure_ascii=False) for line in sheet.lines]
    lines = ",\n".join(tasks)
    return [f"[\n{lines}\n]\n".encode(), _configuration(sheet.blocks).encode()]


def _data(line: SheetLine) -> dict[str, Any]:
    data: dict[str, Any] = dict(zip(SIDES, line.ids, strict=True))
    data[CHOSEN] = {"true": True, "false": False}.get(line.mark, line.mark)
    for position, cells in enumerate(line.cells):
        block = cells.block
        if block.kind == "field":
            continue
        data[_key(block, position, "name")] = shown_text(block.name)
        values = [_data_url(picture) for picture in cells.pictures] or cells.texts
        for side, value in zip(block.sides, values, strict=True):
            data[_key(block, position, side)] = value
    fields = [one for one in line.cells if one.block.kind == "field"]
    if fields:
        data[_FIELDS] = f"<table>{''.join(map(_table_row, fields))}</table>"
    return data


def _key(block: Block, position: int, part: str) -> str:
    return f"{block.kind}{position + 1}_{part.replace(' ', '_')}"


def _table_row(field: Cells) -> str:
    cells = "".join(f"<td>{escape(text)}</td>" for text in field.texts)
    name = escape(shown_text(field.block.name))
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


def _configuration(blocks: list[Block]) -> str:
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
    for position, block in enumerate(blocks):
        if block.kind != "field":
            _add_sides(root, block, position)
    if any(block.kind == "field" for block in blocks):
        view = SubElement(root, "View", className=_FIELDS)
        SubElement(view, "HyperText", name=_FIELDS, value=f"${_FIELDS}", inline="true")
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _add_sides(root: Element, block: Block, position: int) -> None:
    SubElement(root, "Header", value=f"${_key(block, position, 'name')}", size="5")
    sides = SubElement(root, "View", className="sides")
    for side in block.sides:
        key = _key(block, position, side)
        SubElement(SubElement(sides, "View"), _TAG_OF_KIND[block.kind], name=key, value=f"${key}")
