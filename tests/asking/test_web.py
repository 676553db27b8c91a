"""The page's server, on loopback in this process."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import sdulearn
from asking import Client, lines_of
from sdulearn.asking.group_names import GroupNames
from sdulearn.models.method_table import METHODS
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import load_task

pytestmark = pytest.mark.usefixtures("short_search")


@pytest.fixture(autouse=True)
def _no_search(monkeypatch):
    for name, value in {"gamma": 0.2, "alpha": 1e-3, "n_components": 40}.items():
        monkeypatch.setitem(METHODS["pair"].settings, name, value)


def test_only_the_page_itself_may_answer(tables, open_page):
    page = open_page("points.csv --pairs new.csv")
    press = {"turn": page.asking()["turn"], "answer": "same"}
    assert page.post("answer", {}, **press).status_code == 403
    assert page.post("answer", {"Origin": "http://example.test"}, **press).status_code == 403
    renamed = {"Host": "example.test", "Origin": "http://example.test"}
    assert page.post("answer", renamed, **press).status_code == 400
    assert page.get("state", Host="example.test").status_code == 400
    assert page.post("answer", turn=press["turn"], answer="perhaps").status_code == 422
    assert page.post("name", group=1, name="x" * 70_000).status_code == 413
    assert lines_of("new.csv") == []

    assert page.post("answer", **press).status_code == 200
    assert page.post("answer", **press).status_code == 409
    assert len(lines_of("new.csv")) == 1
    assert "default-src 'self'" in page.get("").headers["Content-Security-Policy"]
    for path in ("points.csv", "%2e%2e/web.py", "picture/0/0", "docs"):
        assert page.get(path).status_code == 404


def test_every_route_needs_the_token(tables, open_page):
    page = open_page("points.csv --pairs new.csv")
    press = {"turn": page.asking()["turn"], "answer": "same"}
    for token in ("", "0123abce"):
        page.address = f"{page.origin}/{token}/"
        for path in ("", "state", "groups", "answers", "page.js", "picture/0/0"):
            assert page.get(path).status_code == 403
        for path in ("answer", "undo", "change", "name", "move", "dissolve", "measure", "finish"):
            assert page.post(path, **press).status_code == 403
    assert lines_of("new.csv") == []


def test_naming_a_group_keeps_the_users_own_labels(tables):
    own = pd.DataFrame({"id": tables.points.id, "label": np.where(tables.truth, "dog", "cat")})[:60]
    own.to_csv("pairs.labels.csv", index=False)
    finder = load_task(Path("points.csv"), [Path("pairs.csv")], TableSpec()).answers.finder
    names = GroupNames(Path("pairs.labels.csv"), finder)
    names.give(100, "wolf")
    names.drop(range(60, 200))
    names.give(101, "fox")
    with pytest.raises(sdulearn.InputError, match="did not write"):
        names.drop(range(200))
    kept = pd.read_csv("pairs.labels.csv")[["id", "label"]]
    assert kept.to_numpy().tolist() == [*own.to_numpy().tolist(), ["p101", "fox"]]


@pytest.mark.slow
def test_a_model_of_other_answers_is_replaced_only_if_named(tables, open_page, command):
    command("fit points.csv --pairs pairs.csv -o model.sdu")
    assert "no model of these answers" in command("ask points.csv --pairs new.csv", fails=True)
    assert open_page("points.csv --pairs pairs.csv").asking()
    assert open_page("points.csv --pairs new.csv -o model.sdu").asking()


@pytest.mark.parametrize("show", ["", "--show email"])
def test_a_sheet_holds_a_left_out_column_only_if_named(tables, command, show):
    emails = [f"person{number}@example.test" for number in range(200)]
    tables.points.drop(columns="id").assign(email=emails).to_csv("points.csv", index=False)
    command(f"ask points.csv --sheet one.csv -n 10 {show}")
    assert ("@example.test" in Path("one.csv").read_text()) == bool(show)


@pytest.mark.parametrize("key", ["sku", None])
def test_answers_follow_their_items_in_a_table_with_no_id(tables, command, key):
    points = tables.points.rename(columns={"id": key}) if key else tables.points.drop(columns="id")
    points.to_csv("points.csv", index=False)
    command("ask points.csv --sheet one.csv -n 60")
    sheet = pd.read_csv("one.csv")
    class_of = dict(zip(points["size"], tables.truth, strict=True))
    sheet["answer"] = sheet["size (a)"].map(class_of) == sheet["size (b)"].map(class_of)
    sheet.to_csv("one.csv", index=False)

    points.sort_values("weight").to_csv("points.csv", index=False)
    command("fit points.csv --pairs one.csv -o model.sdu")
    assert sdulearn.load("model.sdu").score(points, tables.truth) > 0.95
    points[points["size"] != sheet["size (a)"][0]].to_csv("points.csv", index=False)
    assert sheet.a[0] in command("fit points.csv --pairs one.csv -o model.sdu", fails=True)


def test_fields_are_marked_and_ignored_ones_are_not_shown(tmp_path, monkeypatch, open_page):
    monkeypatch.chdir(tmp_path)
    sizes = [1, 2, 3, 400, 500, 600]
    colours = ["red", "Red", "blue", "red", "blue", "blue"]
    table = {"user_id": list("uvwxyz"), "size": sizes, "colour": colours, "secret": range(6)}
    pd.DataFrame(table).to_csv("points.csv", index=False)
    page = open_page("points.csv --pairs pairs.csv --ignore secret")
    while question := (state := page.asking())["answer"]["question"]:
        items = [question["item"], *question["options"][0]["members"]]
        a, b = ("uvwxyz".index(item["id"]) for item in items)
        size, colour = question["fields"]
        assert size["values"] == [str(sizes[a]), str(sizes[b])]
        assert size["difference"] == ("large" if abs(a - b) >= 3 else "small")
        is_one_colour = colours[a].lower() == colours[b].lower()
        assert colour["difference"] == ("none" if is_one_colour else "large")
        page.post("answer", turn=state["turn"], answer="not sure")
    assert len(lines_of("pairs.csv")) == 15
    assert 'No answer is "same" yet' in page.post("finish").json()["detail"]


def test_the_classes_of_random_pairs_are_shown_and_named(tables, open_page):
    page = open_page("points.csv --pairs pairs.csv --classes 2")
    assert page.state["counts"].startswith("80 saved")
    class_of = dict(zip(tables.points.id, tables.truth, strict=True))
    number_of = {class_of[members[0]]: number for number, members in page.members().items()}
    for name in ("=HYPERLINK(1)", "n/a", "x" * 61):
        assert page.post("name", group=1, name=name).status_code == 400
    assert page.post("name", group=9, name="cat").status_code == 400
    assert not Path("pairs.labels.csv").exists()

    page.do("name", group=number_of[0], name="007")
    assert "Name the other one" in page.post("finish").json()["detail"]
    page.do("name", group=number_of[1], name="7")
    assert page.do("finish")["summary"].split()[-2:] == ["Wrote", "model.sdu"]
    predicted = sdulearn.load("model.sdu").predict(tables.points)
    assert np.mean(predicted == np.where(tables.truth, "7", "007")) > 0.95


def test_a_table_that_has_changed_is_not_fitted(tables, open_page):
    page = open_page("points.csv --pairs pairs.csv --classes 2")
    tables.points[::-1].to_csv("points.csv", index=False)
    assert "points.csv has changed" in page.post("finish").json()["detail"]


def test_presses_at_the_same_moment_count_once(tables, open_page):
    page = open_page("points.csv --pairs new.csv")
    press = {"turn": page.asking()["turn"], "answer": "same"}
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: Client(page.address).post("answer", **press), range(6)))
    assert sum(reply.ok for reply in replies) == len(lines_of("new.csv")) == 1


def test_an_answer_that_cannot_be_written_is_asked_again(tables, open_page, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    page = open_page("points.csv --pairs new.csv")
    before = page.asking()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full_disk)
        assert (
            "No space" in page.post("answer", turn=before["turn"], answer="same").json()["detail"]
        )
    assert page.state["answer"]["question"] == before["answer"]["question"]
    page.do("answer", turn=before["turn"], answer="same")
    assert len(lines_of("new.csv")) == 1


def test_the_file_holds_just_the_answers_that_stand(tables, open_page):
    page = open_page("points.csv --pairs new.csv")
    standing = []
    for action in np.random.default_rng(0).choice(["same", "different", "not sure", "undo"], 25):
        state = page.asking()
        question = state["answer"]["question"]
        if action != "undo":
            page.do("answer", turn=state["turn"], answer=action)
            standing.append((question, action))
        elif standing:
            assert page.do("undo", turn=state["turn"])["answer"]["question"] == standing.pop()[0]
    expected = [
        [one["item"]["id"], one["options"][0]["members"][0]["id"], action, "true"]
        for one, action in standing
    ]
    assert [list(line.values()) for line in lines_of("new.csv")] == expected
    assert len({frozenset(line[:2]) for line in expected}) == len(expected)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("points.csv", "--pairs pairs.csv"),
        ("points.csv --pairs new.csv -n 5", "Add --sheet"),
        ("points.csv --pairs new.csv --step name", "Add --sheet"),
        ("points.csv --sheet names.csv --step name", "no groups yet"),
        ("points.csv --pairs points.csv", "would replace points.csv"),
        ("points.csv --pairs new.csv -o new.csv", "would replace new.csv"),
        ("points.csv --pairs new.xlsx", "only to a CSV file"),
        ("points.csv --pairs lost.csv --pairs new.csv", "lost.csv"),
        ("points.csv --sheet pairs.csv", "exists"),
    ],
)
def test_bad_arguments_are_refused(tables, command, arguments, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in command(f"ask {arguments}", fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_second_sheet_repeats_nothing_and_both_are_read_back(tables, command):
    assert "Wrote 40 questions" in command("ask points.csv --sheet one.csv -n 40")
    command("ask points.csv --pairs one.csv --sheet two.csv -n 40")
    class_of = dict(zip(tables.points.id, tables.truth, strict=True))
    asked = set()
    for name in ("one.csv", "two.csv"):
        sheet = pd.read_csv(name)
        asked |= set(map(frozenset, zip(sheet.a, sheet.b, strict=True)))
        is_same = sheet.a.map(class_of) == sheet.b.map(class_of)
        sheet["answer"] = is_same.map({True: "same", False: "different"})
        sheet.to_csv(name, index=False)
    assert len(asked) == 80
    assert "80 of them chosen" in command("fit points.csv --pairs one.csv --pairs two.csv -o m.sdu")


def test_the_example_pictures_are_the_bundled_digits(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert command("example --pictures") == "Wrote digits."
    assert len(list(Path("digits").iterdir())) == 250
    ink = 16 * (1 - np.array(Image.open("digits/001.png").resize((8, 8))).ravel() / 255)
    assert max(np.corrcoef(ink, digit)[0, 1] for digit in load_digits().data) > 0.95
    assert "exists" in command("example --pictures", fails=True)
