"""The page's server, on loopback in this process."""

import socket
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import uvicorn
from PIL import Image
from sklearn.datasets import load_digits

import sdulearn
from asking import lines_of
from sdulearn.asking.group_names import GroupNames
from sdulearn.asking.web import build_app
from sdulearn.cli import ask
from sdulearn.models.method_table import METHODS
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import load_task

TOKEN = "0123abcd"


@pytest.fixture(autouse=True)
def _no_search(monkeypatch):
    for name, value in {"gamma": 0.2, "alpha": 1e-3, "n_components": 40}.items():
        monkeypatch.setitem(METHODS["pair"].settings, name, value)


@pytest.fixture
def open_page(command, monkeypatch):
    """Start `sdulearn ask` up to its session, and serve that with nothing in the background."""
    stops = []

    def start(arguments):
        sessions = []
        monkeypatch.setattr(
            ask,
            "_ask_on_page",
            lambda options, asking: sessions.append(
                ask.open_session(
                    options, show=asking.show or [], is_output_named=bool(asking.output)
                )
            ),
        )
        command(f"ask {arguments}")
        app = build_app(sessions[0], TOKEN, on_finish=lambda: None)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        listener = socket.create_server(("127.0.0.1", 0))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stops.append((server, thread))
        return Client(f"http://127.0.0.1:{listener.getsockname()[1]}", sessions[0])

    yield start
    for server, thread in stops:
        server.should_exit = True
        thread.join()


class Client:
    def __init__(self, origin, session):
        self.origin = origin
        self.session = session
        self.token = TOKEN

    def get(self, path, **headers):
        address = f"{self.origin}/{self.token}/{path}"
        return requests.get(address, headers=headers, proxies={"no_proxy": "*"})

    def post(self, path, headers=None, **body):
        headers = {"Origin": self.origin} if headers is None else headers
        address = f"{self.origin}/{self.token}/{path}"
        return requests.post(address, json=body, headers=headers, proxies={"no_proxy": "*"})

    @property
    def state(self):
        return self.get("state").json()


def test_only_the_page_itself_may_answer(tables, open_page):
    page = open_page("points.csv --pairs new.csv")
    press = {"turn": page.state["turn"], "answer": "same"}
    assert page.post("answer", {}, **press).status_code == 403
    assert page.post("answer", {"Origin": "http://example.test"}, **press).status_code == 403
    renamed = {"Host": "example.test", "Origin": "http://example.test"}
    assert page.post("answer", renamed, **press).status_code == 400
    assert page.get("state", Host="example.test").status_code == 400
    assert page.post("answer", turn=press["turn"], answer="perhaps").status_code == 422
    assert page.post("name", row=0, name="x" * 5000).status_code == 413
    assert lines_of("new.csv") == []

    assert page.post("answer", **press).status_code == 200
    assert page.post("answer", **press).status_code == 409
    assert len(lines_of("new.csv")) == 1
    assert "default-src 'self'" in page.get("").headers["Content-Security-Policy"]
    for path in ("points.csv", "%2e%2e/web.py", "picture/0/0", "docs"):
        assert page.get(path).status_code == 404


def test_every_route_needs_the_token(tables, open_page):
    page = open_page("points.csv --pairs new.csv")
    press = {"turn": page.state["turn"], "answer": "same"}
    for page.token in ("", "0123abce"):
        for path in ("", "state", "page.js", "picture/0/0"):
            assert page.get(path).status_code == 403
        for path in ("answer", "undo", "name", "finish"):
            assert page.post(path, **press).status_code == 403
    assert lines_of("new.csv") == []


def test_naming_a_group_keeps_the_users_own_labels(tables):
    own = pd.DataFrame({"id": tables.points.id, "label": np.where(tables.truth, "dog", "cat")})[:60]
    own.to_csv("pairs.labels.csv", index=False)
    finder = load_task(Path("points.csv"), [Path("pairs.csv")], TableSpec()).answers.finder
    names = GroupNames(Path("pairs.labels.csv"), finder)
    names.give(100, "wolf", in_place_of=range(200))
    names.give(101, "fox", in_place_of=range(200))
    kept = pd.read_csv("pairs.labels.csv")[["id", "label"]]
    assert kept.to_numpy().tolist() == [*own.to_numpy().tolist(), ["p101", "fox"]]


def test_a_model_of_other_answers_is_replaced_only_if_named(tables, open_page, command):
    command("fit points.csv --pairs pairs.csv -o model.sdu")
    assert "no model of these answers" in command("ask points.csv --pairs new.csv", fails=True)
    assert open_page("points.csv --pairs pairs.csv").state["question"]
    assert open_page("points.csv --pairs new.csv -o model.sdu").state["question"]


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
    while question := (state := page.state)["question"]:
        a, b = ("uvwxyz".index(item["id"]) for item in question["items"])
        size, colour = question["fields"]
        assert size["values"] == [str(sizes[a]), str(sizes[b])]
        assert size["difference"] == ("large" if abs(a - b) >= 3 else "small")
        is_one_colour = colours[a].lower() == colours[b].lower()
        assert colour["difference"] == ("none" if is_one_colour else "large")
        page.post("answer", turn=state["turn"], answer="not sure")
    assert len(lines_of("pairs.csv")) == 15
    assert 'No answer is "same" yet' in page.post("finish").json()["detail"]


def test_names_become_the_models_classes(tables, open_page, command):
    page = open_page("points.csv --pairs pairs.csv --classes 2")
    assert page.state["counts"].startswith("80 saved")
    for name in ("=HYPERLINK(1)", "n/a", "x" * 61):
        assert page.post("name", row=0, name=name).status_code == 400
    assert page.post("name", row=200, name="cat").status_code == 404
    assert not Path("pairs.labels.csv").exists()

    cat, dog = (int((tables.truth == label).argmax()) for label in (0, 1))
    page.post("name", row=cat, name="cat")
    assert "Name the other one" in page.post("finish").json()["detail"]
    page.post("name", row=dog, name="dog")
    assert page.post("finish").json()["summary"].split()[-2:] == ["Wrote", "model.sdu"]
    command("predict model.sdu points.csv -o out.csv")
    is_dog = pd.read_csv("out.csv").prediction == "dog"
    assert (is_dog == tables.truth).mean() > 0.95


@pytest.mark.parametrize("is_changed", [False, True])
def test_groups_are_shown_only_of_the_items_that_were_read(tables, open_page, is_changed):
    page = open_page("points.csv --pairs pairs.csv --classes 2")
    if is_changed:
        tables.points[::-1].to_csv("points.csv", index=False)
    page.session.start()
    while "Refitting" in (state := page.state)["groups_note"]:
        time.sleep(0.1)
    page.session.stop()
    assert ("points.csv has changed" in state["groups_note"]) == is_changed
    classes = [{tables.truth[one["row"]] for one in group["examples"]} for group in state["groups"]]
    assert sorted(map(list, classes)) == ([] if is_changed else [[0], [1]])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("points.csv", "--pairs pairs.csv"),
        ("points.csv --pairs new.csv -n 5", "Add --sheet"),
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
    assert "60 of them chosen" in command("fit points.csv --pairs one.csv --pairs two.csv -o m.sdu")


def test_the_example_pictures_are_the_bundled_digits(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert command("example --pictures") == "Wrote digits."
    assert len(list(Path("digits").iterdir())) == 250
    ink = 16 * (1 - np.array(Image.open("digits/001.png").resize((8, 8))).ravel() / 255)
    assert max(np.corrcoef(ink, digit)[0, 1] for digit in load_digits(n_class=5).data) > 0.95
    assert "exists" in command("example --pictures", fails=True)
