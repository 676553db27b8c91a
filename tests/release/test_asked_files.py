"""The files that a release's `sdulearn ask` wrote are still read whole.

Each folder was written once. truth.csv has the classes that the answers came from.

ask-2/ is of version 0.2: 60 answers on the page, three names, and a sheet of six further questions
in each format. ask-3/ is of version 0.3, and its rows have no ids, so they go by their content. It
has 40 answers, three names and 50 answers that measure. Beside the three sheets of questions, it
has one of names and one that measures.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sdulearn

pytestmark = pytest.mark.usefixtures("short_search")

FIT = "fit points.csv --classes 3 --pairs pairs.csv -o model.sdu"


@pytest.fixture
def truth(request, tmp_path, monkeypatch):
    released = Path(__file__).with_name(f"ask-{request.param}")
    monkeypatch.chdir(shutil.copytree(released, tmp_path / "ask"))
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


@pytest.mark.parametrize(
    ("truth", "counts"), [(2, (54, 23, 60)), (3, (48, 9, 57))], indirect=["truth"]
)
def test_the_answers_the_names_and_the_filled_sheets_give_a_model(command, truth, counts):
    fill_sheets(truth)
    sheets = "--pairs sheet.csv --pairs sheet.xlsx --pairs sheet.json"
    printed = command(f"{FIT} {sheets} --labels pairs.labels.csv")
    assert re.search(r"{} similar and {} dissimilar \({} of them chosen".format(*counts), printed)
    command("predict model.sdu points.csv -o out.csv")
    assert pd.read_csv("out.csv").prediction.tolist() == truth.tolist()


@pytest.mark.parametrize(("truth", "n_answers"), [(2, 60), (3, 90)], indirect=["truth"])
def test_the_page_goes_on_where_the_release_left_off(open_page, truth, n_answers):
    page = open_page("points.csv --pairs pairs.csv --classes 3")
    assert page.state["counts"].startswith(f"{n_answers} saved")
    assert {card["name"] for card in page.get("groups").json()} == set(truth)


@pytest.mark.parametrize("truth", [3], indirect=True)
def test_the_sheet_of_names_and_the_checks_name_and_measure_a_model(command, truth):
    check = pd.read_csv("check.csv", dtype=str, keep_default_na=False)
    is_same = truth[check.a].to_numpy() == truth[check.b].to_numpy()
    check.assign(answer=np.where(is_same, "same", "different")).to_csv("check.csv", index=False)
    Path("pairs.labels.csv").unlink()
    command(f"{FIT} --pairs check.csv --labels names.xlsx")

    model = sdulearn.load("model.sdu")
    assert model.predict(pd.read_csv("points.csv")).tolist() == truth.tolist()
    answers = pd.concat([pd.read_csv("pairs.csv"), check])
    assert model.estimator_.measured_["n_rows"] == answers.a[answers.chosen == "check"].nunique()
