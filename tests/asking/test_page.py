"""The page in a browser, before `sdulearn ask` in a process of its own."""

import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from sklearn.preprocessing import normalize

from asking import answer_by_key, asking, lines_of, shown_ids
from browser_fixtures import abort_unless_local
from sdulearn.tables.embedding import cache
from sdulearn.tables.embedding.embed import item_digest
from sdulearn.tables.embedding.models import DEFAULT_MODELS, find_model

pytestmark = pytest.mark.slow
expect.set_options(timeout=600_000)  # In milliseconds. A busy machine is no failure.

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture
def embed(tmp_path, monkeypatch):
    """Cache made-up embeddings, so that the page's process loads no pretrained model."""
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "cache"))

    def write(kind, items, vectors):
        cache.write_hub_model(DEFAULT_MODELS[kind], "revision", "digest")
        digests = map(item_digest, items)
        key = find_model(kind).cache_key
        cache.write_vectors(key, dict(zip(digests, normalize(vectors), strict=True)))

    return write


def written_pairs():
    return [(line["a"], line["b"]) for line in lines_of("answers.csv")]


def name_groups(page, name_of_example):
    for group in page.locator(".group").all():
        group.locator("input").fill(name_of_example(group.locator("li").first))
        page.keyboard.press("Enter")


def finish(page, process):
    page.click("#finish")
    expect(page.locator("#summary")).to_contain_text("Wrote")
    assert process.wait() == 0


def test_from_no_answers_to_predictions_through_a_kill(tables, browser_page, command):
    page = browser_page
    class_of = dict(zip(tables.points.id, tables.truth, strict=True))
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))

    with asking("points.csv --pairs answers.csv --classes 2 --port 0") as (process, address):
        page.goto(address)
        pairs = answer_by_key(page, class_of, 5)
        assert written_pairs() == pairs

        page.keyboard.press("z")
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
        pairs += answer_by_key(page, class_of, 1)
        other.keyboard.press("n")
        expect(other.locator("#notice")).to_contain_text("was not saved")
        other.close()

        pairs.append(tuple(shown_ids(page)))
        page.evaluate("for (const _ of [1, 2]) document.getElementById('unsure').click()")
        shown_ids(page)
        assert written_pairs() == pairs

        assert "Another" in command("ask points.csv --pairs answers.csv --port 0", fails=True)
        process.kill()
        expect(page.locator("#notice")).to_contain_text("has lost")

    # Someone else's random answers, so that few more are needed for an estimate.
    with Path("answers.csv").open("a") as file:
        for a, b, alike in tables.pairs.itertuples(index=False):
            if {a, b} not in map(set, pairs):
                file.write(f"{a},{b},{'same' if alike == 'yes' else 'different'},false\n")
    pairs = written_pairs()

    with asking("points.csv --pairs answers.csv --classes 2 --port 0") as (process, new_address):
        page.goto(new_address)
        pairs += answer_by_key(page, class_of, 3)
        page.check("#only-random")
        pairs += answer_by_key(page, class_of, 6)
        assert written_pairs() == pairs
        assert len(set(map(frozenset, pairs))) == len(pairs)
        assert {line["chosen"] for line in lines_of("answers.csv")[-5:]} == {"false"}

        expect(page.locator("#estimate")).to_contain_text("Estimated accuracy")
        expect(page.locator("#chart circle").first).to_be_attached()
        expect(page.locator("#groups-note")).not_to_contain_text("Refitting")
        name_groups(page, lambda item: ["<i>sad", "dog"][class_of[item.inner_text().split()[0]]])
        finish(page, process)

    assert written_pairs() == pairs  # The s, d and n of the names were no answers.
    assert all(one.startswith((address, new_address)) for one in addresses)
    command("predict model.sdu points.csv -o out.csv")
    predictions = pd.read_csv("out.csv").prediction
    assert (predictions == np.where(tables.truth, "dog", "<i>sad")).mean() > 0.95


def test_texts_stay_text_and_are_answered_by_touch(browser_page, tmp_path, monkeypatch, embed):
    monkeypatch.chdir(tmp_path)
    texts = [f"{MARKUP} {'long' * 40} question {number}" for number in range(8)]
    embed("text", texts, np.eye(8))
    table = {"id": [f"<u>{n}</u>" for n in range(8)], "body": texts, MARKUP: [MARKUP, "a"] * 4}
    pd.DataFrame(table).to_csv("points.csv", index=False)
    size = {"width": 390, "height": 700}
    phone = browser_page.context.browser.new_context(viewport=size, has_touch=True, is_mobile=True)
    phone.set_default_timeout(600_000)
    phone.route("**/*", abort_unless_local)
    page = phone.new_page()

    with asking("points.csv --pairs answers.csv --text body --port 0") as (process, address):
        page.goto(address)
        for button in ("same", "different", "different", "undo", "unsure"):
            rows = [table["id"].index(name) for name in shown_ids(page)]
            assert page.locator(".text p").all_text_contents() == [texts[row] for row in rows]
            box = page.locator(f"#{button}").bounding_box()
            assert box["y"] + box["height"] <= size["height"]
            page.tap(f"#{button}")
        shown_ids(page)
        assert page.locator("#question").locator("img, b, u").count() == 0
        assert MARKUP in page.inner_text("#question th")
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().count("\n") == 2  # The rest of its greeting, and no traceback.
    assert [line["answer"] for line in lines_of("answers.csv")] == ["same", "different", "not sure"]


def test_a_folder_of_pictures_becomes_a_classifier(
    browser_page, tmp_path, monkeypatch, command, embed
):
    monkeypatch.chdir(tmp_path)
    Path("shapes").mkdir()
    class_of = {f"shape #{number}.png": ["disc", "bars"][number % 2] for number in range(14)}
    for number, (name, shape) in enumerate(class_of.items()):
        picture = Image.new("RGB", (96, 96), "white")
        if shape == "disc":
            ImageDraw.Draw(picture).ellipse([number, number, 70 + number, 70 + number], "red")
        for top in range(0, 96, 12 + number) if shape == "bars" else ():
            ImageDraw.Draw(picture).rectangle([0, top, 96, top + 5], "blue")
        picture.save(Path("shapes", name))
    files = [Path("shapes", name) for name in class_of]
    embed("image", files, [255.0 - np.mean(Image.open(file), axis=(0, 1)) for file in files])
    Path("shapes", "notes.txt").write_text("private")
    page = browser_page

    with asking("shapes --pairs answers.csv --classes 2 --port 0") as (process, address):
        page.goto(address)
        answer_by_key(page, class_of, 20)
        expect(page.locator("#question img")).to_have_count(2)
        for picture in page.locator("#question img").all():
            expect(picture).to_have_js_property("naturalWidth", 96)
        for path in ("picture/14/0", "picture/-1/0", "picture/0/1", "shapes/notes.txt"):
            assert page.request.get(address + path).status == 404

        expect(page.locator(".group")).to_have_count(2)
        expect(page.locator("#groups-note")).not_to_contain_text("Refitting")
        name_groups(page, lambda item: class_of[item.locator("img").get_attribute("alt")])
        finish(page, process)

    command("predict model.sdu shapes -o out.csv")
    out = pd.read_csv("out.csv", index_col=0)
    assert out.prediction.to_dict() == class_of
