"""Each correction is stored as ordinary answers, which the page and `fit` both obey."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import sdulearn
from asking import lines_of
from sdulearn.asking.replay import simulate_answers

pytestmark = pytest.mark.usefixtures("short_search")

ASK = "items.csv --pairs pairs.csv"


def write_answers(class_of, n=80, wrong=0.0, name="pairs.csv"):
    items = pd.read_csv("items.csv", index_col="id")
    y = items.index.map(class_of).to_numpy()
    X = (items / items.std()).to_numpy()
    asked = simulate_answers(X, y, n, n_classes="auto", wrong=wrong, random_share=0)
    pairs = pd.DataFrame(items.index.to_numpy()[asked.pairs], columns=["a", "b"])
    pairs.assign(answer=np.where(asked.is_similar, "same", "different"), chosen="true").to_csv(
        name, index=False
    )


def numbers_by_kind(page, kind_of):
    return {kind_of[members[0]]: number for number, members in page.members().items()}


def rows_of(ids):
    return [int(name[1:]) for name in ids]


def fitted_classes(command, pairs="--pairs pairs.csv"):
    command(f"fit items.csv {pairs} -o model.sdu")
    return sdulearn.load("model.sdu").predict(pd.read_csv("items.csv"))


@pytest.mark.parametrize("wrong", [0, 0.08])
@pytest.mark.slow
def test_a_group_is_split_and_two_are_merged(blobs, open_page, command, wrong):
    write_answers(blobs | {one: "ant" for one in blobs if blobs[one] == "bee"}, 120, wrong)
    page = open_page(ASK)
    (mixed,) = [ids for ids in page.members().values() if {"ant", "bee"} <= {blobs[i] for i in ids}]
    page.do("move", rows=rows_of(one for one in mixed if blobs[one] == "bee"))
    number = numbers_by_kind(page, blobs)
    page.do("merge", group=number["dog"], into=number["cat"])

    assert sorted(page.members()) == sorted(number[kind] for kind in ("ant", "bee", "cat"))
    wanted = [kind.replace("dog", "cat") for kind in blobs.values()]
    assert adjusted_rand_score(wanted, fitted_classes(command)) > 0.95


@pytest.mark.slow
def test_a_name_stays_with_its_group_and_one_name_merges_two(blobs, open_page, command):
    write_answers(blobs)
    page = open_page(ASK)
    number = numbers_by_kind(page, blobs)
    for kind in number:
        page.do("name", group=number[kind], name=kind)
    before = page.members()
    bearer = lines_of("pairs.labels.csv")[0]["id"]
    other = next(kind for kind in number if kind != blobs[bearer])
    page.do("move", rows=rows_of([bearer]), into=number[other])
    after = page.members()
    assert set(after[number[other]]) == {bearer, *before[number[other]]}
    assert set(after[number[blobs[bearer]]]) == set(before[number[blobs[bearer]]]) - {bearer}
    assert {card["number"]: card["name"] for card in page.get("groups").json()} == {
        value: kind for kind, value in number.items()
    }

    page.do("undo", turn=page.state["turn"])
    assert page.members() == before
    page.do("name", group=number["dog"], name="Cat")
    wanted = [kind.replace("dog", "cat") for kind in blobs.values()]
    assert np.mean(fitted_classes(command) == wanted) > 0.97


@pytest.mark.slow
def test_a_dissolved_group_leaves_its_items_to_the_others(blobs, open_page, command):
    write_answers(blobs)
    n_lines = len(lines_of("pairs.csv"))
    page = open_page(ASK)
    number = numbers_by_kind(page, blobs)
    page.do("dissolve", group=number.pop("dog"))
    assert numbers_by_kind(page, blobs) == number
    assert len(lines_of("pairs.csv")) == n_lines
    assert len(set(fitted_classes(command))) == 3
    page.do("merge", group=number["ant"], into=number["bee"])
    page.members()
    assert (
        "needs two" in page.post("merge", group=number["bee"], into=number["cat"]).json()["detail"]
    )


def test_a_correction_against_the_given_number_of_classes_is_refused(blobs, open_page):
    write_answers(blobs)
    page = open_page(f"{ASK} --classes 4")
    first, second, *_ = page.members()
    assert "without it" in page.post("merge", group=first, into=second).json()["detail"]


@pytest.mark.slow
def test_an_earlier_file_is_outvoted_and_never_changed(blobs, open_page, command):
    write_answers(blobs, name="old.csv")
    old = Path("old.csv").read_bytes()
    page = open_page("items.csv --pairs old.csv --pairs pairs.csv")
    number = numbers_by_kind(page, blobs)
    page.do("merge", group=number["dog"], into=number["cat"])
    assert len(page.members()) == 3
    assert len(set(fitted_classes(command, "--pairs old.csv --pairs pairs.csv"))) == 3
    assert Path("old.csv").read_bytes() == old


def test_any_answer_is_changed_or_taken_back_after_a_restart(blobs, open_page):
    write_answers(blobs, 60)
    lines = lines_of("pairs.csv")
    page = open_page(ASK)
    line = page.get("answers?search=15").json()["lines"][0]
    assert [item["id"] for item in line["items"]] == [lines[14]["a"], lines[14]["b"]]
    rows = [item["row"] for item in line["items"]]
    assert page.post("change", number=16, rows=rows, answer="not sure").status_code == 400
    page.do("change", number=15, rows=rows, answer="not sure")
    lines[14]["answer"] = "not sure"
    assert lines_of("pairs.csv") == lines

    page = open_page(ASK)
    state = page.do("undo", turn=page.state["turn"])
    assert state["answer"]["question"]["item"]["id"] == lines.pop()["a"]
    assert lines_of("pairs.csv") == lines


@pytest.mark.slow
def test_sheets_lead_from_no_answers_to_a_named_and_measured_model(blobs, command):
    def fill(name):
        sheet = pd.read_csv(name)
        sheet["answer"] = sheet.a.map(blobs) == sheet.b.map(blobs)
        sheet.to_csv(name, index=False)
        return sheet

    given = ""
    for batch in range(3):
        printed = command(f"ask items.csv {given} --sheet {batch}.csv -n 40")
        sheet = fill(f"{batch}.csv")
        given += f" --pairs {batch}.csv"
    assert "show 4 groups" in printed
    assert "--step name" in printed
    assert sheet["group (of b)"].str.startswith("Group").mean() > 0.5
    assert sheet["more of it (1)"].notna().any()

    command(f"ask items.csv {given} --sheet names.xlsx --step name")
    names = pd.read_excel("names.xlsx", engine="openpyxl")
    names.assign(label=names.id.map(blobs)).to_excel("names.xlsx", index=False)
    given += " --labels names.xlsx"
    command(f"ask items.csv {given} --sheet check.csv --step measure -n 60")
    assert set(fill("check.csv")["group (of b)"].dropna()) <= set(blobs.values())

    unmeasured = fitted_classes(command, given)
    assert "measured on" in command(f"fit items.csv {given} --pairs check.csv -o model.sdu")
    model = sdulearn.load("model.sdu")
    assert (
        model.predict(pd.read_csv("items.csv")).tolist() == unmeasured.tolist() == [*blobs.values()]
    )
    assert model.estimator_.measured_["interval"][1] == 1
    assert "measured on" in command("evaluate model.sdu items.csv")
