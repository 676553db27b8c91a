"""What fit, predict and evaluate give a user to act on."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

import sdulearn
from sdulearn.evaluation import evaluate
from table_fixtures import figure

FIT = "fit points.csv --pairs pairs.csv -o model.sdu --classes 2"
PREDICT = "predict model.sdu points.csv -o out.csv"
EVALUATE = "evaluate model.sdu points.csv"
QUICK = sdulearn.PairClassifier(n_classes=2, gamma=0.2, alpha=1e-2, random_state=0)


def confusion_in(text):
    """The six figures of the two true classes, and the two precisions."""
    cells = re.search(r"recall 0 (\S+ \S+ \S+) 1 (\S+ \S+ \S+) precision (\S+ \S+)", text).groups()
    numbers = [float(cell.rstrip("%")) for cell in " ".join(cells).split()]
    return np.reshape(numbers[:6], (2, 3)), numbers[6:]


@pytest.fixture
def saved(tables):
    """A model in model.sdu, and labels beside the points."""
    model = sdulearn.TableClassifier(QUICK).fit(tables.points.set_index("id"), pairs=tables.pairs)
    sdulearn.save(model, "model.sdu")
    tables.points.assign(y=tables.truth).to_csv("points.csv", index=False)
    return model


def test_a_threshold_moves_the_predictions_and_the_radii(tables, command, saved):
    assert "predicted above 0.9" in command(f"{PREDICT} --threshold 0.9")
    out = pd.read_csv("out.csv")
    np.testing.assert_allclose(out.probability, saved.predict_proba(tables.points)[:, 1])
    assert (out.prediction == (out.probability > 0.9)).all()
    assert (out.prediction != (out.score > 0)).any()
    radii = saved.certified_radius(tables.points, threshold=0.9)
    np.testing.assert_allclose(out.certified_radius, radii)


@pytest.mark.parametrize("option", ["", "--threshold 0.9"])
def test_radii_are_true_in_the_printed_units(tables, command, saved, option):
    printed = command(f"{PREDICT} {option}")
    out = pd.read_csv("out.csv")
    units = re.search(r"1 unit is (\S+) of size, (\S+) of weight", printed).groups()
    for name, unit in zip(("size", "weight"), units, strict=True):
        for sign in (-1, 1):
            cells = tables.points[name] + sign * 0.9999 * out.certified_radius * float(unit)
            tables.points.assign(**{name: cells}).to_csv("moved.csv", index=False)
            command(f"predict model.sdu moved.csv -o again.csv {option}")
            assert (pd.read_csv("again.csv").prediction == out.prediction).all()


def test_rows_far_outside_the_data_are_marked_with_one_warning(tables, command, saved, monkeypatch):
    monkeypatch.setattr("sdulearn.tables.io.raw_table.CELLS_PER_CHUNK", 1)
    tables.points.loc[[3, 150], "weight"] = 1000
    tables.points.to_csv("points.csv", index=False)
    printed = command(f"{PREDICT} --explain --change size=1")
    assert re.findall(r"(\d+ of \d+) rows lie far outside", printed) == ["2 of 200"]
    assert np.flatnonzero(pd.read_csv("out.csv").outside_data).tolist() == [3, 150]


def test_reasons_quote_the_cells_that_speak_for_the_prediction(tables, command, saved):
    command(f"{PREDICT} --explain")
    out = pd.read_csv("out.csv")
    support = saved.explain(tables.points).mul(2 * out.prediction - 1, axis=0)
    typed = pd.read_csv("points.csv", dtype=str)
    for row in np.flatnonzero(support.max(axis=1) > 0):
        name = support.iloc[row].idxmax()
        assert out.reason_1[row] == f"{name} = {typed[name][row]} ({support[name][row]:+.2g})"
    assert out.reason_1.str.startswith("size = ").mean() > 0.8


def test_predict_proves_or_shows_a_flip(tables, command, saved):
    printed = command(f"{PREDICT} --change size=1500 --change café=any")
    out = pd.read_csv("out.csv")
    assert (out.certified == saved.is_certified(tables.points, "size=1500,café=any")).all()
    flips = out.flipped_by.dropna()
    assert len(flips) > 10
    assert re.search(rf" {out.certified.sum()} rows are proven\D+{len(flips)} can be", printed)
    edited = tables.points.loc[flips.index].astype(object)
    for row, flip in flips.items():
        for name, cell in (part.split(" = ") for part in flip.split("; ")):
            edited.loc[row, name] = cell
    assert (saved.predict(edited) != out.prediction[flips.index]).all()


def test_sparse_rows_and_a_bare_estimator_take_the_options_too(tables, command):
    X = tables.points[["size", "weight"]].to_numpy() / [1000, 1]
    pairs = np.arange(160).reshape(-1, 2)
    alike = tables.pairs.alike == "yes"
    model = sdulearn.PairClassifier(**QUICK.get_params())
    sdulearn.save(model.fit(X, similar=pairs[alike], dissimilar=pairs[~alike]), "model.sdu")
    dump_svmlight_file(X, tables.truth, "x.svm", zero_based=False)
    printed = command("predict model.sdu x.svm -o out.parquet --explain --change 1=1.5")
    assert "fit it anew" in printed
    out = pd.read_parquet("out.parquet")
    ends = [model.predict(X + np.array([step, 0])) for step in (-1.5, 1.5)]
    assert (out.certified == (ends[0] == ends[1])).all()
    assert out.reason_1.str.startswith("column 1 = ").mean() > 0.8


def test_evaluate_gives_scikit_learns_confusion_matrix(tables, command, saved):
    predicted = saved.predict_proba(tables.points)[:, 1] > 0.9
    precision, recall, *_ = precision_recall_fscore_support(tables.truth, predicted)
    counts = confusion_matrix(tables.truth, predicted)
    assert counts[1, 0] > counts[0, 1] + 10
    rows, precisions = confusion_in(command(f"{EVALUATE} --label-column y --threshold 0.9"))
    np.testing.assert_allclose(rows, np.column_stack([counts, 100 * recall]), atol=0.051)
    np.testing.assert_allclose(precisions, 100 * precision, atol=0.051)

    tables.write_fresh_pairs()
    estimated, _ = confusion_in(command(f"{EVALUATE} --pairs fresh.csv --threshold 0.9"))
    np.testing.assert_allclose(estimated[:, :2], counts / 2, atol=6)


def test_evaluate_keeps_to_the_change(tables, command, saved):
    printed = command(f"{EVALUATE} --label-column y --change size=1500,café=any")
    is_right = saved.predict(tables.points) == tables.truth
    expected = np.mean(is_right & saved.is_certified(tables.points, "size=1500,café=any"))
    assert expected < is_right.mean() - 0.05
    assert figure("Certified", printed) == figure("Attacked", printed) == pytest.approx(expected)
    assert "Give one or the other" in command(
        f"{EVALUATE} --label-column y --change size=1 --epsilon 1", fails=True
    )


def test_no_attack_makes_a_fraction_of_a_category(command, saved, monkeypatch):
    moved = []

    def recording(attack):
        def recorded(*arguments, **options):
            moved.append(attack(*arguments, **options))
            return moved[-1]

        return recorded

    for name in ("fgsm", "pgd", "carlini_wagner"):
        monkeypatch.setattr(evaluate, name, recording(getattr(evaluate, name)))
    assert "They move only numbers" in command(f"{EVALUATE} --label-column y --epsilon 0.9")
    assert len(moved) == 3
    assert np.unique(np.concatenate(moved)[:, 2:]).tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
def test_an_attack_that_could_move_nothing_gives_no_figure(tables, command, saved):
    kinds = tables.points[["id", "café"]].assign(kind=np.array(["n", "p"])[tables.truth])
    sdulearn.save(saved.fit(kinds, pairs=tables.pairs), "model.sdu")
    kinds.assign(y=tables.truth).to_csv("points.csv", index=False)
    assert "Attacked not run" in command(f"{EVALUATE} --label-column y --epsilon 2")
    assert figure("Attacked", command(f"{EVALUATE} --label-column y --change kind=any")) == 0


def test_fit_prints_its_estimates_and_the_columns_that_matter(tables, command):
    summary = command(FIT)
    estimator = sdulearn.load("model.sdu").estimator_
    assert "Relies on size (" in summary
    assert f"{estimator.recall_[0]:.0%} of the smaller class, 0" in summary
    assert "wrong" not in summary  # Every answer is right.
    assert "Doubts none" in summary


def test_several_votes_give_the_rates_of_wrong_answers(tables, command):
    votes = pd.concat([tables.pairs] * 5, ignore_index=True)
    is_wrong = np.random.default_rng(0).random(len(votes)) < 0.15
    votes.assign(alike=(votes.alike == "yes") ^ is_wrong).to_csv("pairs.csv", index=False)
    assert figure("Answers about", command(FIT)) == pytest.approx(0.15, abs=0.06)


def test_a_withheld_figure_comes_with_its_reason_and_is_a_doubt(tables, command, saved):
    inverted = tables.pairs.assign(alike=tables.pairs.alike.map({"yes": "no", "no": "yes"}))
    inverted.to_csv("pairs.csv", index=False)
    tables.write_fresh_pairs()
    pd.read_csv("fresh.csv").eval("alike = ~alike").to_csv("fresh.csv", index=False)
    evaluated = command(f"{EVALUATE} --pairs fresh.csv")
    assert re.search("Clean not estimated. .*which answer", evaluated)
    assert "Certified" not in evaluated
    summary = command(f"{FIT} --ignore y")
    assert re.search("Accuracy not estimated. .*which answer", summary)
    assert "Doubts none" not in summary
    assert "Recall" not in summary


def test_a_flip_spells_a_category_as_the_table_does(tables, command):
    tables.points.assign(sex=np.where(tables.truth, "F", "M"))[["id", "sex", "café"]].to_csv(
        "points.csv", index=False
    )
    command(FIT)
    command("predict model.sdu points.csv -o out.csv --change sex=any")
    assert set(pd.read_csv("out.csv").flipped_by) == {"sex = F", "sex = M"}
