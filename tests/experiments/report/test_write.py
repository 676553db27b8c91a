import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from made_up_results import (
    LABELLED,
    UNLABELLED,
    attacked_seed,
    clean_figures,
    make_params,
    make_result,
    refused_result,
    sweep,
    trained_seed,
)
from sdulearn.experiments.predictions import Predictions
from sdulearn.experiments.report import charts, write
from sdulearn.experiments.report.figures import colour, learning_chart
from sdulearn.experiments.results import AttackedSeed, AttackResults, ReplayResults
from sdulearn.experiments.tracking.runs import Commit
from sdulearn.models.method_table import METHODS

HTML = Path("results/report/report.html")
MARKUP = r"<script>alert(1)</script> *a* [b](c) ![d](e.png) $\f$ | &lt; {{ g }}"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_EXP_NAME", raising=False)


@pytest.fixture(autouse=True)
def blank_charts_unless_slow(request, monkeypatch):
    if "slow" not in request.keywords:
        monkeypatch.setattr(charts, "_pixels", lambda _: np.zeros((1, 1, 4), np.uint8))


def report(*results, params=None, replay=None):
    """Write the report of these results on one data set, and return its Markdown."""
    dataset = results[0].dataset
    replays = {} if replay is None else {dataset: replay}
    write.write_report(params or make_params(), {dataset: list(results)}, replays)
    return Path("results/report/report.md").read_text(encoding="utf-8")


def params_with_dataset(entry, **sections):
    run = {"datasets": ["mine"], "methods": ["pair"]}
    return make_params(run=run, datasets={"mine": entry}, **sections)


def every_kind_of_result():
    black_box = {
        "metrics": clean_figures(0.85) | {"box": 0.8, "box_hit": 0.06, "worst": 0.8},
        "curve": [{"epsilon": 0.0, "worst": 0.85}, {"epsilon": 0.3, "worst": 0.8}],
    }
    return [
        make_result(
            "pair",
            attacked_seed(0.9, 0.8),
            attacked_seed(0.92, 0.84),
            train=[trained_seed(est_clean=0.91, est_low=0.85, est_high=0.97)],
            ablate=sweep("pairs", {0.5: 0.8, 1.0: 0.9}),
        ),
        make_result(
            "qsg-atsdu",
            best={"gamma": 0.12345, "learning_rate": 29.0},
            train=[trained_seed(loss=[1.0, 0.6, 0.5])],
            ablate=sweep("alpha", {0.001: 0.9, 0.1: 0.7}) + sweep("ratio", {"1:1": 0.8}),
        ),
        make_result("semiboost", AttackedSeed(**black_box, base=black_box)),
        refused_result("su-sl", "It needs 9 GB."),
    ]


def made_up_replay():
    """The second seed's first 25 random answers gave no model."""
    chosen = {25: clean_figures(0.8), 50: clean_figures(0.9), 100: clean_figures(0.95)}
    later = {50: clean_figures(0.7), 100: clean_figures(0.9)}
    seeds = [
        {"chosen": chosen, "random": chosen, "kmeans": clean_figures(0.6)},
        {"chosen": chosen, "random": later, "kmeans": clean_figures(0.7)},
    ]
    return ReplayResults(rows=500, seeds=seeds)


def test_the_report_explains_the_task_the_methods_and_every_table_and_figure():
    results = every_kind_of_result()
    text = report(*results, replay=made_up_replay())
    assert "0, 2, 4, 6, 8" in text
    assert all(result.method.description in text for result in results)
    assert "| pair | 91.0 ± 1.4 | 86.0 ± 1.4 | 70.0 ± 0.0 | 82.0 ± 2.8 |" in text
    assert "| semiboost's base learner alone † | 85.0 |" in text
    assert "20 true labels" in text
    assert "| su-sl | – | – |" in text
    assert "It needs 9 GB." in text

    blocks = text.split("\n\n")
    for block, following in zip(blocks, [*blocks[1:], ""], strict=True):
        if block.startswith(("|", "![")):
            assert following.startswith("> "), f"no caption under {block}"
    prose = " ".join(block for block in blocks if not block.startswith("|"))
    for header in [block.splitlines()[0] for block in blocks if block.startswith("|")]:
        columns = header.strip("| ").split(" | ")
        for column in set(columns) - {"method", "95% interval"}:
            assert f"*{column.removeprefix('flipped by ')}*" in prose, f"{column} is not explained"
        if {"clean", "worst"} & set(columns):
            assert {"balanced", "constant"} <= set(columns)


def test_the_report_compares_the_methods_and_ranks_them_over_the_data_sets():
    def tested(method, share, dataset):
        predictions = Predictions(np.tile(np.arange(200) < 200 * share, (3, 1)), np.ones(200))
        info = LABELLED.model_copy(update={"source_rows": 2000, "used_rows": 1987})
        shared = {"dataset": dataset, "predictions": predictions, "info": info}
        return make_result(method, attacked_seed(share), search_seconds=20.0, **shared)

    shares = {"su-sl": 0.75, "pair": 0.9, "qsg-atsdu": 0.89}
    results = {
        dataset: [tested(method, share, dataset) for method, share in shares.items()]
        for dataset in ("digits", "mnist")
    }
    write.write_report(make_params(), results, {})
    text = Path("results/report/report.md").read_text(encoding="utf-8")
    assert "| qsg-atsdu | within noise | −1.0 |" in text
    assert "| su-sl | worse | −15.0 |" in text
    assert "| su-sl | 3.00 |" in text
    assert "| 1.00 | 21.00 |" in text
    assert re.search("2,000.*1,987", text)


def test_a_replay_gives_means_only_where_every_seed_has_a_model():
    text = report(refused_result("pair", "No."), replay=made_up_replay())
    assert "| none (kmeans) | 65.0 ± 7.1 | 60.0 ± 7.1 | 70.0 ± 0.0 |" in text
    assert "| 25 chosen | 80.0 ± 0.0 | 75.0 ± 0.0 | 70.0 ± 0.0 |" in text
    assert "| 25 random | – | – | – |" in text
    assert "| 50 random | 80.0 ± 14.1 |" in text
    assert (HTML.parent / "digits-replay.png").exists()


def test_the_files_have_their_released_names_and_keys_and_the_html_loads_nothing():
    report(*every_kind_of_result())
    pictures = {path.name for path in HTML.parent.glob("*.png")}
    kinds = ("robustness", "learning", "pairs", "ablations")
    assert pictures == {f"digits-{kind}.png" for kind in kinds}

    metrics = json.loads(Path("results/metrics.json").read_text())["digits"]
    expected = {"clean": 0.91, "balanced": 0.86, "constant": 0.7, "worst": 0.82, "certified": 0.72}
    assert metrics["pair"] == expected
    assert metrics["su-sl"] == {}
    curve = json.loads(Path("results/plots/digits.semiboost.json").read_text())
    assert curve[1] == {"epsilon": 0.3, "worst": 0.8, "certified": 0.0}
    assert not Path("results/plots/digits.su-sl.json").exists()

    addresses = re.findall(r'(?:src|href)="(data:|[^"]*)', HTML.read_text(encoding="utf-8"))
    assert set(addresses) == {"data:", "#digits"}
    assert '<h2 id="digits">' in HTML.read_text(encoding="utf-8")


def test_a_labelled_test_set_and_a_models_own_estimate_get_intervals():
    train = [trained_seed(est_clean=0.91, est_low=0.85, est_high=0.97)]
    text = report(make_result("pair", attacked_seed(0.9), train=train))
    # Wilson's interval for 180 of 200.
    assert "| pair | 90.0 | 85.1 to 93.4 |" in text
    assert "| pair | 91.0 | 85.0 to 97.0 |" in text


def test_figures_from_pairs_get_the_pairs_interval():
    params = params_with_dataset({"points": "rows.csv", "pairs": "answers.csv"})
    seeds = [attacked_seed(interval=(0.6, 0.96)), attacked_seed(interval=(0.7, 1.0))]
    attack = AttackResults(rows=29, pairs=12, seeds=seeds)
    text = report(
        make_result("pair", dataset="mine", info=UNLABELLED, attack=attack), params=params
    )
    assert "12 held-out pairs" in text
    assert "| 65.0 to 98.0 |" in text
    assert "Wilson" not in text


def test_the_report_says_which_commit_and_experiment_made_it(monkeypatch):
    refused = refused_result("pair", "It needs 9 GB.")
    monkeypatch.setattr(write, "git_commit", lambda: None)
    assert "without a Git commit" in report(refused)
    monkeypatch.setattr(write, "git_commit", lambda: Commit("a" * 40, False))
    assert "a" * 12 in report(refused)
    assert "uncommitted" not in report(refused)
    monkeypatch.setattr(write, "git_commit", lambda: Commit("a" * 40, True))
    monkeypatch.setenv("DVC_EXP_NAME", "noisy-answers")
    assert re.search("a with uncommitted.*noisy-answers", report(refused))


def test_users_text_stays_text(monkeypatch):
    monkeypatch.setenv("DVC_EXP_NAME", f"experiment {MARKUP}")
    params = params_with_dataset(
        {"table": "table.csv", "label": f"column {MARKUP}"},
        methods={"mine": {"estimator": "my.Model", "description": f"description\n\n# {MARKUP}"}},
    )
    shared = {"dataset": "mine", "info": LABELLED.model_copy(update={"classes": ["no", MARKUP]})}
    ours = make_result(
        "mine", params=params, best={"kind": MARKUP}, ablate=sweep("kind", {MARKUP: 0.8}), **shared
    )
    text = report(ours, refused_result("pair", f"refusal {MARKUP}", **shared), params=params)

    viewer = MarkdownIt("commonmark", {"html": True}).enable("table")
    for page in (HTML.read_text(encoding="utf-8"), viewer.render(text)):
        assert "<script" not in page
        for before in ("experiment ", "column ", "description # ", "“", "kind ", "= ", "refusal "):
            assert html.escape(before + MARKUP, quote=False) in page


def test_a_class_that_merges_several_labels_is_named_by_them():
    params = params_with_dataset({"table": "t.csv", "label": "pet", "positive": ["cat", "dog"]})
    info = LABELLED.model_copy(update={"classes": [0, 1]})
    text = report(refused_result("pair", "No.", dataset="mine", info=info), params=params)
    assert "“cat” or “dog”" in text


def test_a_users_estimator_with_no_attack_is_reported():
    params = make_params(methods={"mine": {"estimator": "my.Model"}})
    seed = AttackedSeed(metrics=clean_figures(0.9))
    text = report(make_result("mine", seed, params=params), params=params)
    assert "| mine | 90.0 | 85.0 | 70.0 |\n" in text
    assert "not attacked" in text


def test_every_method_has_a_colour_of_its_own():
    names = [*METHODS, "mine", "yours"]
    assert len({colour(name, names) for name in names}) == len(names)
    assert colour("pair") == colour("pair", names)
    assert colour("mine") == colour("mine", names)


def test_another_built_in_method_would_get_a_colour_of_its_own(monkeypatch):
    monkeypatch.setitem(METHODS, "another", METHODS["pair"])
    assert len({colour(name) for name in [*METHODS, "mine"]}) == len(METHODS) + 1


@pytest.mark.slow
def test_long_tick_labels_leave_a_learning_curves_title_inside_its_panel():
    result = make_result("qsg-atsdu", train=[trained_seed(loss=[-0.00101, -0.00118])])
    (panel,) = learning_chart(make_params(), [result]).panels
    assert (panel[:, 0] == 255).all()


@pytest.mark.slow
def test_the_page_is_no_wider_than_a_phones_screen(browser_page, monkeypatch):
    monkeypatch.setenv("DVC_EXP_NAME", "a_long_name_" * 10)
    report(*every_kind_of_result(), replay=made_up_replay())
    browser_page.set_viewport_size({"width": 390, "height": 844})
    browser_page.goto(HTML.resolve().as_uri())
    assert browser_page.evaluate("document.documentElement.scrollWidth") <= 390

    box = browser_page.locator(".table-box").first
    method = box.locator("td").first
    before = method.bounding_box()["x"]
    assert box.evaluate("box => { box.scrollLeft = 200; return box.scrollLeft }") == 200
    assert method.bounding_box()["x"] == before
    for panel in browser_page.locator("img").all():
        assert 300 < panel.bounding_box()["width"] < 390
