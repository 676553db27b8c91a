"""The page in a browser."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

import sdulearn
from asking import Client, answer_by_key, asking, lines_of, shown_ids
from browser_fixtures import abort_unless_local
from forked import status_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_search")]
expect.set_options(timeout=600_000)  # In milliseconds. A busy machine is no failure.

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def written_pairs():
    return [(line["a"], line["b"]) for line in lines_of("answers.csv")]


def name_cards(page, server, class_of):
    """From box to box, by the keyboard alone."""
    page.click("nav >> text=Groups")
    page.locator(".card input").first.focus()
    for members in server.members().values():
        page.keyboard.type(class_of[members[0]])
        page.keyboard.press("Enter")
    expect(page.locator("#advice")).to_contain_text("Every group has a name")


def phone_page(browser_page):
    size = {"width": 390, "height": 700}
    phone = browser_page.context.browser.new_context(viewport=size, has_touch=True, is_mobile=True)
    phone.set_default_timeout(600_000)
    phone.route("**/*", abort_unless_local)
    return phone.new_page()


@pytest.mark.forks
def test_no_answer_is_lost_or_doubled_by_a_reload_a_second_tab_or_a_kill(
    blobs, browser_page, command
):
    page = browser_page
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    Path(".0123abcd-answers.csv").write_text("What a killed writer left.")

    with asking("items.csv --pairs answers.csv --port 0") as (process, address):
        page.goto(address)
        pairs = answer_by_key(page, blobs, 3)
        assert written_pairs() == pairs
        assert not list(Path().glob(".*-answers.csv"))

        page.keyboard.press("z")
        expect(page.locator("#status")).to_contain_text("Undone")
        assert tuple(shown_ids(page)) == pairs.pop()
        assert written_pairs() == pairs

        waiting = shown_ids(page)
        page.reload()
        assert shown_ids(page) == waiting

        # A second tab that has not heard of the first one's answer.
        other = page.context.new_page()
        other.goto(address)
        assert shown_ids(other) == waiting
        other.route("**/state", lambda route: None)
        pairs += answer_by_key(page, blobs, 1)
        other.keyboard.press("n")
        expect(other.locator("#notice")).to_contain_text("was not saved")
        other.close()

        pairs.append(tuple(shown_ids(page)))
        page.evaluate("for (const _ of [1, 2]) document.getElementById('unsure').click()")
        expect(page.locator("#status")).to_contain_text("not sure")
        assert "Another" in command("ask items.csv --pairs answers.csv --port 0", fails=True)
        process.kill()
        expect(page.locator("#notice")).to_contain_text("has lost")

    assert written_pairs() == pairs
    assert all(one.startswith(address) for one in addresses)


def test_the_whole_path_with_each_correction(blobs, browser_page, open_page, command, monkeypatch):
    monkeypatch.setattr("sdulearn.asking.measuring.N_CHECKED_ROWS", 15)
    page, server = browser_page, open_page("items.csv --pairs answers.csv")
    while not server.state["advice"]["has_enough"]:
        server.answer(blobs, 10)
    page.goto(server.address)
    answer_by_key(page, blobs, 1)
    expect(page.locator("#advice")).to_contain_text("You can stop")
    page.click("#next")
    cards, status = page.locator(".card"), page.locator("#status")
    expect(cards).to_have_count(4)

    def open_group(place):
        page.click("nav >> text=Groups")
        cards.nth(place).locator("a").click()

    first, *_ = (members := server.members()).values()
    open_group(0)
    page.check(f'label[data-id="{first[-1]}"] input')
    page.click("text=Make a new group")
    expect(page.locator(".items").first.locator("label")).to_have_count(len(first) - 1)
    open_group(4)
    page.click("text=Merge into…")
    page.fill("#find-target", f"group {min(members)}")
    page.locator("#targets button:visible", has_text=f"Group {min(members)}").click()
    expect(cards).to_have_count(4)

    open_group(0)
    page.check(f'label[data-id="{first[-1]}"] input')
    page.click("text=Move to…")
    page.locator("#targets button").first.click()
    expect(status).to_contain_text("1 item went into")
    page.click("#undo")
    expect(page.locator(".items").first.locator("label")).to_have_count(len(first))
    page.click("text=Dissolve")
    expect(cards).to_have_count(3)
    page.click("#undo")
    expect(cards).to_have_count(4)

    page.click("#counts")
    page.fill("#find-answer", "15")
    page.click('li[data-number="15"] >> text=not sure')
    expect(status).to_contain_text("answer 15 is now")
    assert lines_of("answers.csv")[14]["answer"] == "not sure"

    taught = lines_of("answers.csv")
    name_cards(page, server, blobs)
    for key in ("Backspace", "s", "d"):
        page.keyboard.press(key)
    page.fill("#find-group", "bee")
    expect(page.locator(".card:visible")).to_have_count(1)
    assert lines_of("answers.csv") == taught

    page.click("#next")
    page.click("#start")
    answer_by_key(page, blobs, 2)
    assert server.state["measure"]["result"] is None
    server.answer(blobs, step="measure")
    expect(page.locator("#accuracy")).to_contain_text("to 100%")
    measured = server.state["measure"]["result"]

    other = page.context.new_page()
    other.goto(server.address)
    shown_ids(other)
    other.route("**/state", lambda route: route.abort())
    page.click("#next")
    page.click("#write")
    for tab in (page, other):
        expect(tab.locator("#summary")).to_contain_text("measured on 15 random rows")

    command("fit items.csv --pairs answers.csv -o again.sdu")
    for model in map(sdulearn.load, ("model.sdu", "again.sdu")):
        assert model.predict(pd.read_csv("items.csv")).tolist() == list(blobs.values())
        assert model.estimator_.measured_["accuracy"] == measured["accuracy"]


def test_texts_stay_text_and_groups_are_picked_by_touch(
    browser_page, tmp_path, monkeypatch, embed, open_page
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sdulearn.asking.screens._MAX_BELIEF_TO_PICK", 2)
    texts = [f"{MARKUP} {'long' * 20} question {number}" for number in range(60)]
    topics = np.arange(60) % 4
    embed("text", texts, np.eye(4, 20)[topics] + np.random.default_rng(0).normal(0, 0.1, (60, 20)))
    class_of = {f"<u>{number}</u>": f"<i>{topic}" for number, topic in enumerate(topics)}
    table = {"id": list(class_of), "body": texts, MARKUP: [MARKUP, "a"] * 30}
    pd.DataFrame(table).to_csv("points.csv", index=False)
    page, server = phone_page(browser_page), open_page("points.csv --pairs answers.csv --text body")

    def check_screen(*in_sight):
        assert page.locator("main, footer").locator("img, b, u, i").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for selector in in_sight:
            box = page.locator(selector).bounding_box()
            assert box["y"] + box["height"] <= 700

    page.goto(server.address)
    item, _ = shown_ids(page)
    assert page.inner_text(".subject .text") == texts[table["id"].index(item)]
    assert MARKUP in page.inner_text("#question tbody th")
    check_screen("#same", "#advice", "#undo")

    server.answer(class_of, 45)
    name_cards(page, server, class_of)
    check_screen()
    while len(server.asking()["answer"]["question"]["options"]) < 2:
        server.answer(class_of, 1)
    page.tap("nav >> text=Answer")
    item, *members = shown_ids(page)
    page.locator("button.option").last.tap()
    expect(page.locator("#status")).to_contain_text(f"it is {class_of[members[-1]]}")
    check_screen("#status")
    assert list(lines_of("answers.csv")[-1].values()) == [item, members[-1], "same", "true"]


@pytest.mark.forks
def test_a_folder_of_pictures_becomes_a_classifier(
    browser_page, tmp_path, monkeypatch, command, embed
):
    monkeypatch.chdir(tmp_path)
    Path("shapes").mkdir()
    class_of = {f"shape #{number}.png": ["disc", "bars"][number % 2] for number in range(20)}
    for number, (name, shape) in enumerate(class_of.items()):
        picture = Image.new("RGB", (96, 96), "white")
        if shape == "disc":
            ImageDraw.Draw(picture).ellipse([number, number, 70 + 2 * number, 70 + number], "red")
        for top in range(0, 96, 12 + number) if shape == "bars" else ():
            ImageDraw.Draw(picture).rectangle([0, top, 96, top + 5], "blue")
        picture.save(Path("shapes", name))
    files = [Path("shapes", name) for name in class_of]
    embed("image", files, [255.0 - np.mean(Image.open(file), axis=(0, 1)) for file in files])
    Path("shapes", "notes.txt").write_text("private")
    page = browser_page

    with asking("shapes --pairs answers.csv --classes 2 --port 0") as (process, address):
        server = Client(address)
        server.answer(class_of, 30)
        page.goto(address)
        shown_ids(page)
        for picture in page.locator("#question img").all():
            expect(picture).to_have_js_property("naturalWidth", 96)
        for path in ("picture/20/0", "picture/-1/0", "picture/0/1", "shapes/notes.txt"):
            assert server.get(path).status_code == 404

        name_cards(page, server, class_of)
        page.click("nav >> text=Finish")
        page.click("#write")
        expect(page.locator("#summary")).to_contain_text("Wrote")
        assert status_of(process) == 0

    command("predict model.sdu shapes -o out.csv")
    assert pd.read_csv("out.csv", index_col=0).prediction.to_dict() == class_of
