"""The files that a release's `sdulearn ask` wrote are still read whole.

ask/ was written once, by version 0.2: 60 answers on the page, three names, and a sheet of six
further questions in each format. truth.csv has the classes that the answers came from.
"""

import json
import re
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

FIT = "fit points.csv --classes 3 --pairs pairs.csv -o model.sdu"


@pytest.fixture(autouse=True)
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("ask"), tmp_path / "ask"))
    return pd.read_csv("truth.csv", dtype=str, index_col="id").label


def fill_sheets(truth):
    """Answer the six questions in each format, as a person would."""
    tasks = json.loads(Path("sheet.json").read_bytes())
    book = openpyxl.load_workbook("sheet.xlsx")
    table = pd.read_csv("sheet.csv", dtype=str, keep_default_na=False)
    for row, task in enumerate(tasks):
        word = "same" if truth[task["data"]["a"]] == truth[task["data"]["b"]] else "different"
        result = {"from_name": "answer", "type": "choices", "value": {"choices": [word]}}
        task["annotations"] = [{"result": [result]}]
        book.active.cell(row + 2, 1, word)
        table.loc[row, "answer"] = word
    Path("sheet.json").write_text(json.dumps(tasks))
    book.save("sheet.xlsx")
    table.to_csv("sheet.csv", index=False)


def test_the_answers_the_names_and_the_filled_sheets_give_a_model(command, truth):
    fill_sheets(truth)
    sheets = "--pairs sheet.csv --pairs sheet.xlsx --pairs sheet.json"
    printed = command(f"{FIT} {sheets} --labels pairs.labels.csv")
    assert re.search("54 similar.*23 dissimilar.*60 .*chosen", printed)
    command("predict model.sdu points.csv -o out.csv")
    assert pd.read_csv("out.csv").prediction.tolist() == truth.tolist()


def test_the_page_goes_on_where_the_release_left_off(open_page, truth):
    page = open_page("points.csv --pairs pairs.csv --classes 3")
    assert page.state["counts"].startswith("60 saved")
    assert {card["name"] for card in page.get("groups").json()} == set(truth)
