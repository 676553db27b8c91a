"""Batches for other people: what is written, and that it comes back."""

import csv
import json
import re
import shutil
import subprocess
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from PIL import Image

from sdulearn.asking import sheets
from sdulearn.asking.asked import AskedPairs, Question
from sdulearn.asking.items import Items
from sdulearn.asking.screens import Option, Screen
from sdulearn.asking.sheet_layout import sheet_of_questions
from sdulearn.asking.sheets import check_sheet
from sdulearn.core.errors import InputError
from sdulearn.tables.io.raw_table import as_raw_table
from sdulearn.tables.pair_columns import Origin
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import read_answers, split_points

pytestmark = pytest.mark.filterwarnings("ignore:.*were skipped")

IDS = [
    *["007", "7", "7.0", "1e5", "12345678901234567890", "MAR1", "1/2", "true", "TRUE", "NA"],
    *["=1+1", "=a", "=A", "-5", "+5%25", "@me", "'90s", "#N/A", "_x0041_", "A", "tab\there"],
    *["two\r\nlines", "bell\x07", 'é;"ü",😀'],
]
TEXTS = ["=SUM(A1:A9)", "<img src=x> & $a", 'a;b;c;d|e\n"f";g', "bell\x07 _x0041_", "😀" * 15_000]
WORDS = ["same", "Different", " SAME ", "different"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_sheet(path, questions, items):
    screens = [Screen([Option(question, [question.b])]) for question in questions]
    return sheets.write_sheet(path, sheet_of_questions(screens, items), items)


def asking(a, b, *, chosen):
    return Question(a, b, Origin.CHOSEN if chosen else Origin.RANDOM)


def neighbours(n_rows):
    """Each even row with the next, of which every third pair is chosen."""
    return [asking(row, row + 1, chosen=row % 3 == 0) for row in range(0, n_rows, 2)]


def items_of(frame, **kinds):
    points = split_points(as_raw_table(frame), None, None)
    return points, Items(points.table, points.ids, **kinds)


@pytest.fixture
def awkward():
    texts = [TEXTS[row % len(TEXTS)] for row in range(len(IDS))]
    columns = {"id": IDS, "=$note<b>": texts, "answer": "yes", "a": IDS[::-1], "chosen": 1}
    return items_of(pd.DataFrame(columns, dtype=object), text=["=$note<b>"])


@pytest.fixture
def shop():
    """Four items with a picture, a text and two fields. The last has no picture."""
    for name, size in [("red", (900, 300)), ("lime", (30, 60)), ("blue", (50, 50))]:
        Image.new("RGB", size, name).save(f"{name}.png")
    columns = {
        "id": ["p0", "p1", "p2", "p3"],
        "colour": ["red", "<green>", "blue", "Blue"],
        "price": ["1.5", "007", "3", "4"],
        "about": ["word " * 100, "short", "$b", ""],
        "photo": ["red.png", "lime.png", "blue.png", ""],
    }
    return items_of(pd.DataFrame(columns), text=["about"], image=["photo"])


def read(points, name):
    return read_answers([Path(name)], points, TableSpec(), may_be_empty=True)


def vote(word, **more):
    result = {"from_name": "answer", "type": "choices", "value": {"choices": [word]}}
    return {"result": [result], "was_cancelled": False, **more}


def fill(name, words):
    """Answer the first questions, as a person would."""
    path = Path(name)
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for row, word in enumerate(words, start=2):
            book.active.cell(row, 1, word)
        book.save(path)
    elif path.suffix == ".csv":
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        table.loc[: len(words) - 1, "answer"] = words
        table.to_csv(path, index=False, encoding="utf-8-sig")
    else:
        tasks = json.loads(path.read_bytes())
        for task, word in zip(tasks, words, strict=False):
            task["annotations"] = [vote(word)]
        path.write_text(json.dumps(tasks))


def assert_all_came_back(answers, questions):
    assert answers.pairs.tolist() == [[one.a, one.b] for one in questions]
    assert answers.chosen.tolist() == [one.origin is Origin.CHOSEN for one in questions]
    assert answers.alike.tolist() == [True, False] * (len(questions) // 2)


@pytest.mark.parametrize("name", ["batch.xlsx", "batch.csv", "batch.json"])
def test_ids_and_marks_come_back_exactly(awkward, name):
    points, items = awkward
    questions = neighbours(len(IDS))
    write_sheet(Path(name), questions, items)
    (sheet,) = read(points, name).tables
    assert sheet.blank.tolist() == [[one.a, one.b] for one in questions]
    fill(name, WORDS * 3)
    assert_all_came_back(read(points, name), questions)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_ids_come_back_after_libreoffice_saved_the_sheet(awkward, tmp_path, suffix):
    points, items = awkward
    questions = neighbours(len(IDS))
    name = f"batch.{suffix}"
    write_sheet(Path(name), questions, items)
    fill(name, WORDS * 3)
    # With commas, quotes and UTF-8, and with its detection of dates and other special numbers.
    reading = ["--infilter=CSV:44,34,76,1,,1033,false,true"] if suffix == "csv" else []
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        *reading,
        "--convert-to",
        "xlsx",
        "--outdir",
        "out",
    ]
    subprocess.run([*command, name], check=True, capture_output=True)
    assert_all_came_back(read(points, "out/batch.xlsx"), questions)


def test_only_ids_that_a_spreadsheet_would_change_are_guarded_in_csv():
    plain = ["p17", "42", "cats/001.jpg", "c-017"]
    changed = ["007", "1E5", "Sept2", "123456789012", "3-4", "=B2"]
    _, items = items_of(pd.DataFrame({"id": plain + changed, "=x": "@sum"}))
    write_sheet(Path("batch.csv"), neighbours(10), items)
    header, *rows = csv.reader(Path("batch.csv").read_text("utf-8-sig").splitlines())
    assert header == ["answer", "'=x (a)", "'=x (b)", "a", "b", "chosen"]
    assert rows[0][1] == "'@sum"
    assert [name for row in rows for name in row[3:5]] == plain + [f"'{one}" for one in changed]


def test_text_stays_text_in_a_workbook(awkward):
    write_sheet(Path("batch.xlsx"), neighbours(6), awkward[1])
    table = openpyxl.load_workbook("batch.xlsx").active
    assert {cell.data_type for row in table for cell in row} == {"s", "n"}
    assert (table["B1"].value, table["B2"].value) == ("=$note<b> (a)", "=SUM(A1:A9)")
    assert table["C3"].value.startswith("bell\ufffd")
    assert table["B4"].value == TEXTS[-1]


def test_a_text_that_no_cell_can_hold_is_not_cut():
    table = {"id": ["a", "b"], "body": ["long " * 7000, "short"]}
    _, items = items_of(pd.DataFrame(table), text=["body"])
    with pytest.raises(InputError, match="32,000 characters"):
        write_sheet(Path("batch.xlsx"), neighbours(2), items)


def test_a_workbook_is_laid_out_for_comparing(shop):
    assert write_sheet(Path("batch.xlsx"), neighbours(4), shop[1]) == [Path("batch.xlsx")]
    table = openpyxl.load_workbook("batch.xlsx").active
    names = [f"{name} ({side})" for name in ("photo", "about", "colour", "price") for side in "ab"]
    assert [cell.value for cell in table[1]] == ["answer", *names, "a", "b", "chosen"]
    assert [cell.value for cell in table[2][5:]] == [
        *["red", "<green>", 1.5, "007"],
        *["p0", "p1", "true"],
    ]
    assert table.freeze_panes == "B2"
    (drop_down,) = table.data_validations.dataValidation
    assert (str(drop_down.sqref), drop_down.formula1) == ("A2:A3", '"same,different,not sure"')
    assert [table[name].fill.fill_type for name in ("F2", "G2", "F3")] == ["solid", "solid", None]
    assert table["D2"].alignment.wrap_text

    colours = {}
    for image in table._images:
        start, end = image.anchor._from, image.anchor.to
        assert (start.row, start.col) == (end.row, end.col)
        pixel = Image.open(image.ref).getpixel((5, 5))
        colours[start.row, start.col] = pixel.index(max(pixel))
    assert colours == {(1, 1): 0, (1, 2): 1, (2, 1): 2}


def test_a_sheet_may_be_sorted_extended_and_partly_filled(shop):
    points, items = shop
    pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3)]
    write_sheet(Path("batch.xlsx"), [asking(a, b, chosen=b == 1) for a, b in pairs], items)
    table = pd.read_excel("batch.xlsx", dtype=str, engine="calamine")
    table["answer"] = ["Not sure", "YES", None, "different", None]
    table = table.assign(checked="no", partner="p3").rename(columns={"answer": "Answer"})
    table.iloc[::-1, ::-1].to_excel("back.xlsx", index=False)
    answers = read(points, "back.xlsx")
    assert (answers.similar.tolist(), answers.dissimilar.tolist()) == ([[0, 2]], [[1, 2]])
    assert not answers.chosen.any()
    (part,) = answers.tables
    assert (part.unsure.tolist(), part.blank.tolist()) == ([[0, 1]], [[1, 3], [0, 3]])


def test_the_configuration_shows_what_the_tasks_hold(shop):
    paths = write_sheet(Path("batch.json"), neighbours(4), shop[1])
    assert paths == [Path("batch.json"), Path("batch.xml")]
    first, second = (task["data"] for task in json.loads(paths[0].read_bytes()))
    root = ElementTree.parse(paths[1]).getroot()

    def shown(tag, data):
        values = [element.get("value") for element in root.iter(tag)]
        return [data[value[1:]] for value in values if value.startswith("$")]

    assert shown("Header", first) == ["photo", "about"]
    assert shown("Text", second) == ["$b", ""]
    urls = shown("Image", first) + shown("Image", second)
    jpegs = [b64decode(url.removeprefix("data:image/jpeg;base64,")) for url in urls]
    sizes = [Image.open(BytesIO(jpeg)).size for jpeg in jpegs]
    assert sizes == [(320, 107), (30, 60), (50, 50), (320, 320)]
    (fields,) = shown("HyperText", first)
    colour = ElementTree.fromstring(fields)[0]
    assert [cell.text for cell in colour] == ["colour", "red", "<green>"]
    assert colour.get("class") == "large"

    choices = root.find("Choices")
    assert [choice.get("value") for choice in choices] == ["same", "different", "not sure"]
    assert root.find(f"*[@name='{choices.get('toName')}']") is not None


def test_the_configuration_holds_none_of_the_users_text(awkward):
    write_sheet(Path("batch.json"), neighbours(2), awkward[1])
    variables = set(re.findall(r"\$(\w+)", Path("batch.xml").read_text()))
    (task,) = json.loads(Path("batch.json").read_bytes())
    assert variables == set(task["data"]) - {"a", "b", "chosen"}


def task(number, a, b, chosen, *annotations):
    data = {"a": a, "b": b, "chosen": chosen, "fields": "<table></table>"}
    return {"id": number, "data": data, "annotations": annotations, "predictions": [vote("same")]}


EXPORT = [
    task(11, "p0", "p1", True, vote("same"), vote("different"), vote("same", was_cancelled=True)),
    task(12, "p2", "p3", False, vote("same")),
    task(13, "p0", "p2", False, {"result": [], "was_cancelled": True}),
    task(14, "p0", "p3", False),
]
MINIMAL_EXPORT = [
    {"a": "p0", "b": "p1", "chosen": True, "id": 11, "answer": "same", "annotator": 1},
    {"a": "p0", "b": "p1", "chosen": True, "id": 11, "answer": "different", "annotator": 2},
    {"a": "p2", "b": "p3", "chosen": False, "id": 12, "answer": "same", "annotator": 1},
    {"a": "p0", "b": "p2", "chosen": False, "id": 13},
    {"a": "p0", "b": "p3", "chosen": False, "id": 14},
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(EXPORT).encode(),
        json.dumps(EXPORT, indent=2).encode("utf-16"),
        json.dumps(MINIMAL_EXPORT).encode("utf-8-sig"),
        pd.DataFrame(MINIMAL_EXPORT).sort_index(axis=1).to_csv(index=False).encode(),
    ],
    ids=["JSON", "JSON in UTF-16", "JSON-MIN", "CSV"],
)
def test_every_annotation_of_an_export_is_a_vote(shop, content):
    Path("export").write_bytes(content)
    answers = read(shop[0], "export")
    assert answers.pairs.tolist() == [[0, 1], [0, 1], [2, 3]]
    assert answers.alike.tolist() == [True, False, True]
    assert answers.chosen.tolist() == [True, True, False]
    asked = AskedPairs.in_files(answers)
    assert asked.pairs[asked.votes == 0].tolist() == [[0, 2], [0, 3]]


def test_an_export_of_another_configuration_is_read_by_its_content(shop):
    tasks = [task(1, "p0", "p1", False, vote("Yes")), task(2, "p2", "p3", True, vote("No"))]
    text = json.dumps(tasks).replace('"answer"', '"verdict"').replace('"a"', '"left"')
    for content in (text, text.replace('"left"', '"a"')):
        Path("export.json").write_text(content)
        assert read(shop[0], "export.json").alike.tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(EXPORT)[:-20], "not valid JSON"),
        (json.dumps([EXPORT[0], 7]), "Entry 2 of export.json"),
        (json.dumps([task(5, "p0", "p1", True, 7)]), "Entry 1 of export.json"),
        (json.dumps([task(5, "p0", "p9", True, vote("same"))]), "task 5: 'p9' is not an id"),
        (json.dumps([task(5, "p0", "p1", True, vote("red"))]), "task 5: 'red' is not an answer"),
        ("[]", "no rows"),
        ("a,annotation_id,b,chosen\np0,,p1,True\np2,,p3,False\n", "no answered pair"),
    ],
)
def test_a_fault_in_an_export_is_named(shop, text, message):
    Path("export.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read(shop[0], "export.json")


@pytest.mark.parametrize("appears_late", [False, True])
@pytest.mark.parametrize(("name", "taken"), [("x.xlsx", "x.xlsx"), ("x.json", "x.xml")])
def test_no_file_is_replaced_and_none_is_left(shop, monkeypatch, name, taken, appears_late):
    Path(taken).write_text("a day's work")
    if appears_late:
        monkeypatch.setattr(sheets, "check_sheet", lambda *_: None)
    with pytest.raises(InputError, match=f"{taken} .*exists"):
        write_sheet(Path(name), neighbours(4), shop[1])
    assert list(Path().glob("x.*")) == [Path(taken)]
    assert Path(taken).read_text() == "a day's work"


def test_what_cannot_be_written_is_refused(shop):
    _, wide = items_of(pd.DataFrame([range(1001)]).assign(id="p0"))
    _, broad = items_of(pd.DataFrame([range(500)]).assign(id="p0"))
    for name, n_questions, items, message in [
        ("x.ods", 1, None, r"Use \.xlsx"),
        ("x.csv", 10_001, None, "at most 10,000 questions"),
        ("x.csv", 1, wide, "1,001 columns"),
        ("x.csv", 501, broad, "at most 500 questions about 500 columns"),
        ("x.json", 2001, shop[1], "at most 2,000 questions of 2 pictures"),
    ]:
        with pytest.raises(InputError, match=message):
            check_sheet(Path(name), n_questions, items)
    check_sheet(Path("x.csv"), 2001, shop[1])

    for ids, message in [(["007", "'007"], "told apart"), (["a" * 10_001, "b"], "too long")]:
        with pytest.raises(InputError, match=message):
            write_sheet(Path("x.csv"), neighbours(2), items_of(pd.DataFrame({"id": ids}))[1])
    Path("lime.png").write_text("no picture")
    with pytest.raises(InputError, match=r"lime\.png"):
        write_sheet(Path("x.xlsx"), neighbours(4), shop[1])
    assert not list(Path().glob("x.*"))
