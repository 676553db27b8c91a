"""`sdulearn compare`, on made-up results. tracking/test_result_rows.py runs it on a real store."""

import html
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from made_up_results import make_entry
from sdulearn import cli
from sdulearn.experiments.comparison.standings import Entry, Verdict, compare
from sdulearn.experiments.comparison.sweep import draw_sweep, find_sweep
from sdulearn.experiments.predictions import Predictions

MARKUP = r"""=1+1 <b>*a*</b> [b](c) | $\input{x}$ & 5% #1 _d_ ^e ~f "g" `h` --i ''j''"""


def right_on(share, n_rows=200):
    """Three seeds that are right on the first rows."""
    return np.tile(np.arange(n_rows) < share * n_rows, (3, 1))


@pytest.fixture
def run(project, monkeypatch, capsys):
    """Run the command as if the store held these entries, and return what it printed."""

    def run(entries, *arguments, fails=False):
        reader = "sdulearn.experiments.tracking.tracked_results.read_entries"
        monkeypatch.setattr(reader, lambda *_: entries)
        assert bool(cli.run(["compare", *arguments])) == fails
        return "".join(capsys.readouterr())

    return run


def odd_entries():
    return [
        make_entry(method, right_on(share), dataset=dataset, experiment=name, settings={"k": name})
        for dataset in ("my_table", "digits")
        for method, share in {"my_net": 0.9, "pair": 0.6}.items()
        for name in (MARKUP, "plain")
    ]


def test_each_result_gets_its_verdict_and_a_reference_is_never_the_best(run):
    shares = {"poor": 0.7, "close": 0.89, "top": 0.9}
    entries = [make_entry(name, right_on(share)) for name, share in shares.items()]
    entries.append(make_entry("supervised", right_on(1.0), is_reference=True))
    entries.append(Entry(dataset="digits", method="refused", figures={}, lacks="It needs 9 GB."))
    assert "It needs 9 GB." in run(entries, "-o", "table.csv")
    table = pd.read_csv("table.csv", index_col="method")
    assert list(table.verdict.items()) == [
        ("top", "best"),
        ("close", "within noise"),
        ("poor", "worse"),
        ("supervised", "better"),
        ("refused", "not measured"),
    ]
    test = stats.ttest_rel(1.0 * right_on(0.7)[0], 1.0 * right_on(0.9)[0])
    expected = [-0.2, *test.confidence_interval()]
    assert list(table.loc["poor", ["difference", "low", "high"]]) == pytest.approx(
        expected, abs=1e-6
    )


def test_a_result_that_a_sweep_left_alone_is_shown_once(run):
    entries = []
    for name, share in {"short": 0.7, "long": 0.8}.items():
        entries.append(make_entry("pair", right_on(0.9), experiment=name))
        entries.append(make_entry("mine", right_on(share), experiment=name))
    rows = [line.split()[:2] for line in run(entries, "-o", "table.csv").splitlines()[2:5]]
    assert rows == [["pair", "all"], ["mine", "long"], ["mine", "short"]]
    assert len(pd.read_csv("table.csv")) == 4


def test_only_results_on_one_test_set_are_paired():
    old = {"predictions": None, "lacks": "It is old."}
    entries = [
        make_entry("a", right_on(0.9)),
        make_entry("b", right_on(0.8, n_rows=100)),
        make_entry("c", right_on(0.6), **old),
        make_entry("d", right_on(0.7), **old),
    ]
    tables = [[(s.entry.method, s.verdict) for s in one.standings] for one in compare(entries)]
    best = Verdict.BEST
    assert tables == [[("a", best)], [("b", best)], [("d", best), ("c", Verdict.NO_INTERVAL)]]


def test_by_balanced_accuracy_the_constant_answer_does_not_win():
    truth = (np.arange(200) < 12).astype(int)
    predicted = {"constant-like": 0 * truth, "useful": (np.arange(200) < 30).astype(int)}
    entries = [
        make_entry(name, right_on(1), predictions=Predictions(one[None], truth))
        for name, one in predicted.items()
    ]
    assert compare(entries)[0].standings[0].entry.method == "constant-like"
    _, second = compare(entries, "balanced")[0].standings
    expected = 0.5 - balanced_accuracy_score(truth, predicted["useful"])
    assert (second.difference, second.verdict) == (pytest.approx(expected), Verdict.WORSE)


def test_users_names_stay_text_in_csv_and_markdown(run):
    run(odd_entries(), "-o", "table.csv", "-o", "table.md", "-o", "curve.svg")
    table = pd.read_csv("table.csv")
    assert set(table.experiment) == set(table.k) == {f"'{MARKUP}", "plain"}
    assert set(table.mean_rank) == {1.5, 3.5}
    viewer = MarkdownIt("commonmark", {"html": True}).enable("table")
    page = viewer.render(Path("table.md").read_text(encoding="utf-8"))
    assert page.count(f">{html.escape(MARKUP).replace('&#x27;', chr(39))}</td>") == 8
    assert "<b>" not in page


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="There is no pdflatex on the PATH.")
def test_the_latex_table_compiles_within_the_margins(run):
    run(odd_entries(), "-o", "table.tex")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_only_an_earlier_comparison_is_replaced(run):
    entries = [make_entry("pair", right_on(0.9))]
    for name in ("paper.tex", "notes.md", "pairs.csv"):
        Path(name).write_text("a,b,same\n")
        assert name in run(entries, "-o", name, fails=True)
        assert Path(name).read_text() == "a,b,same\n"
        for _ in range(2):
            run(entries, "-o", f"new-{name}")
    assert ".tex" in run(entries, "-o", "table.docx", fails=True)
    assert "--queue" in run(entries, "-o", "curve.png", fails=True)


def test_a_sweep_is_a_curve_of_each_method_in_the_order_of_its_values():
    entries = []
    for steps, share in {"100": 0.9, "20": 0.7, "50": 0.8}.items():
        for noise in ("0.0", "0.2"):
            shared = {"experiment": f"{steps}-{noise}", "settings": {"noise": noise}}
            entries.append(make_entry("pair", right_on(0.95), **shared))
            shared["settings"] = {"noise": noise, "settings.n_steps": steps}
            entries.append(make_entry("mine", right_on(share - float(noise)), **shared))
    (axes,) = draw_sweep(find_sweep(entries), entries, "clean").axes
    assert axes.get_xlabel() == "settings.n_steps"
    curves = {bars.get_label(): np.array(bars[0].get_data(), float) for bars in axes.containers}
    assert len(curves) == 4
    np.testing.assert_allclose(curves["mine, noise=0.2"], [[20, 50, 100], [50, 60, 70]], atol=0.6)
    np.testing.assert_allclose(curves["pair, noise=0.0"], [[20, 50, 100], [95, 95, 95]])
