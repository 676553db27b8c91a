"""fit, predict and evaluate with more than two classes, labels and groups."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

import sdulearn
from sdulearn import InputError, PairClassifier, TableClassifier
from table_fixtures import figure

FIT = "fit points.csv --pairs pairs.csv -o model.sdu"
PREDICT = "predict model.sdu points.csv -o out.csv"
EVALUATE = "evaluate model.sdu labelled.csv"
NAMES = np.array(["oak", "elm", "ash"])
QUICK = PairClassifier(n_classes=3, gamma=0.3, alpha=1e-3, n_components=30, random_state=0)

pytestmark = pytest.mark.filterwarnings("ignore::sdulearn.core.errors.WithheldEstimateWarning")


@pytest.fixture
def trees(tmp_path, monkeypatch):
    """Three kinds of unequal size, whose ids are numbers but not their positions."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    kinds = rng.permutation(np.repeat([0, 1, 2], [150, 90, 60]))
    numbers = np.array([[0, 0], [6, 0], [0, 6]])[kinds] + rng.normal(size=(300, 2))
    table = pd.DataFrame(numbers.round(3), columns=["height", "girth"]).assign(kind=NAMES[kinds])
    table.index = pd.Index(rng.permutation(300), name="id")
    first, second = table.index.to_numpy().reshape(-1, 2).T
    alike = kinds[::2] == kinds[1::2]
    pd.DataFrame({"a": first, "b": second, "alike": alike}).to_csv("pairs.csv", index=False)
    table.drop(columns="kind").to_csv("points.csv")
    table.to_csv("labelled.csv")
    return table


def fit(trees, y=None, estimator=QUICK, **arguments):
    model = TableClassifier(estimator, ignore=["kind"])
    model.fit(trees, y, pairs=pd.read_csv("pairs.csv"), **arguments)
    sdulearn.save(model, "model.sdu")
    return model


def test_fit_counts_the_classes_and_takes_labels_and_groups(trees, command):
    trees.kind[:20].to_csv("labels.csv")
    trees.kind[20:50].reset_index()[["kind", "id"]].to_csv("groups.csv", index=False, header=False)
    summary = command(
        f"{FIT} --classes auto --labels labels.csv --groups groups.csv --review r.csv"
    )
    assert re.search("show 3 classes.*labels named", summary)
    assert "Groups 3, with 30 members" in summary
    assert "Labels 20 known" in summary
    assert figure("pair precision", summary) > 0.9
    for name, share in trees.kind.value_counts(normalize=True).items():
        percent, *typical = re.search(rf"{name} (\d+)% (\d+): .*?(\d+): ", summary).groups()
        assert int(percent) == pytest.approx(100 * share, abs=2)
        assert (trees.kind[[int(row) for row in typical]] == name).all()
    assert sdulearn.load("model.sdu").score(trees, trees.kind) > 0.98


def test_the_classes_are_counted_unless_two_are_asked_for(trees, command):
    command(FIT)
    assert len(sdulearn.load("model.sdu").classes_) == 3
    assert "more than two classes" in command(f"{FIT} --classes 2")


def test_predict_gives_each_probability_reasons_and_proofs(trees, command):
    model = fit(trees, trees.kind.where(np.arange(300) < 20))
    command(f"{PREDICT} --explain --change height=2")
    out = pd.read_csv("out.csv", index_col="id")
    assert list(out)[:4] == ["prediction", "score", "certified_radius", "probability"]
    by_class = out[["probability_ash", "probability_elm", "probability_oak"]].to_numpy()
    np.testing.assert_allclose(by_class, model.predict_proba(trees))
    np.testing.assert_allclose(out.probability, by_class.max(axis=1))
    runner_up, winner = np.sort(by_class, axis=1).T[1:]
    np.testing.assert_allclose(out.score, np.log(winner / runner_up), atol=1e-9)
    np.testing.assert_allclose(out.certified_radius, model.certified_radius(trees))

    moved = [
        model.predict(trees.assign(height=trees.height + step)) for step in np.linspace(-2, 2, 9)
    ]
    holds = (np.array(moved) == out.prediction.to_numpy()).all(axis=0)
    assert 0.5 < holds.mean() < 0.95
    assert out.certified.tolist() == out.flipped_by.isna().tolist() == holds.tolist()
    for name, column in (("elm", "height"), ("ash", "girth")):
        assert out.reason_1[out.prediction == name].str.startswith(column).mean() > 0.9
        assert (model.explain(trees)[out.prediction == name][column] > 0).all()

    assert "this model has 3" in command(f"{PREDICT} --threshold 0.3", fails=True)


def test_evaluate_matches_only_the_classes_with_no_name(trees, command):
    model = fit(trees)
    printed = command(f"{EVALUATE} --label-column kind --epsilon 0.5")
    assert "Matched 0 as oak, 1 as elm, 2 as ash." in printed
    predicted = NAMES[model.predict(trees)]
    assert figure("Clean", printed) == pytest.approx(np.mean(predicted == trees.kind), abs=6e-4)
    assert figure("Certified", printed) <= figure("Attacked", printed) < figure("Clean", printed)
    for name in NAMES:
        counts = [np.sum((trees.kind == name) & (predicted == other)) for other in NAMES]
        assert f"{name} {counts[0]} {counts[1]} {counts[2]} " in printed

    # Two classes are named the wrong way round, which no matching may hide.
    swapped = trees.kind.map({"oak": "elm", "elm": "oak"}).where(np.arange(300) < 20)
    fit(trees, swapped)
    printed = command(f"{EVALUATE} --label-column kind")
    assert "Matched unnamed 1 as ash." in printed
    assert figure("Clean", printed) == pytest.approx(0.2, abs=0.02)


def test_a_label_that_no_class_has_counts_as_wrong(trees, command, monkeypatch):
    monkeypatch.setattr("sdulearn.cli.evaluate._MAX_CLASSES_IN_MATRIX", 2)
    fit(trees)
    trees.assign(kind=trees.kind.mask(np.arange(300) < 30, "fir")).to_csv("labelled.csv")
    printed = command(f"{EVALUATE} --label-column kind")
    assert "30 row(s)" in printed
    assert "label fir - 30 0.0% - 0 (" in printed
    assert figure("Clean", printed) == pytest.approx(0.9, abs=0.02)
    assert "holds each row's class" in command(f"{EVALUATE} --label-column id", fails=True)


def test_pairs_give_pair_precision_and_recall(trees, command):
    predicted = fit(trees).predict(trees)
    ids = trees.index.to_numpy()
    alike = trees.kind.to_numpy()[:100] == trees.kind.to_numpy()[200:]
    alike[:15] = ~alike[:15]
    pd.DataFrame({"a": ids[:100], "b": ids[200:], "alike": alike}).to_csv("new.csv", index=False)
    printed = command(f"{EVALUATE} --pairs new.csv")
    together = predicted[:100] == predicted[200:]
    for title, score in (("precision", precision_score), ("recall", recall_score)):
        assert figure(f"pair {title}", printed) == pytest.approx(score(alike, together), abs=6e-4)
    assert "binary" not in printed

    pd.read_csv("new.csv")[15:45].to_csv("few.csv", index=False)
    printed = command(f"{EVALUATE} --pairs few.csv")
    assert re.search("not estimated.*too few similar", printed)
    assert figure("Certified", printed) <= figure("Attacked", printed)


def test_pairs_give_the_accuracy_of_many_classes(trees, command):
    accuracy = np.mean(NAMES[fit(trees).predict(trees)] == trees.kind)
    first, second = np.random.default_rng(1).choice(trees.index, (2, 400))
    alike = trees.kind[first].to_numpy() == trees.kind[second].to_numpy()
    pairs = pd.DataFrame({"a": first, "b": second, "alike": alike})
    pairs[first != second].to_csv("new.csv", index=False)
    printed = command(f"{EVALUATE} --pairs new.csv --epsilon 0.5")
    assert figure("Clean", printed) == pytest.approx(accuracy, abs=0.02)
    assert figure("Certified", printed) <= figure("Attacked", printed) < figure("Clean", printed)


def test_groups_name_the_rows_as_the_pairs_do(trees):
    members = trees.kind[:30]
    positions = [np.flatnonzero(members == name) for name in members.unique()]
    by_position = TableClassifier(QUICK, ignore=["kind"]).fit(
        trees, groups=positions, **pairs_by_position(trees)
    )
    expected = by_position.decision_function(trees)
    assert not np.allclose(fit(trees).decision_function(trees), expected)
    for groups in (
        members.reset_index(),
        members,
        [trees.index[rows].tolist() for rows in positions],
        members.reindex(trees.index),
    ):
        np.testing.assert_allclose(fit(trees, groups=groups).decision_function(trees), expected)
    with pytest.raises(InputError, match="'300' names no row"):
        fit(trees, groups=[[300, 1, 2]])


def pairs_by_position(trees):
    pairs = np.arange(300).reshape(-1, 2)
    first, second = trees.kind.to_numpy()[pairs.T]
    return {"similar": pairs[first == second], "dissimilar": pairs[first != second]}


@pytest.mark.parametrize(
    ("options", "listing", "message"),
    [
        ("--classes 1", "", "from 2 to 500"),
        ("--classes 3 --method su-sl", "", "su-sl learns two classes"),
        ("--classes 3 --prior 0.7", "", "--prior is for two classes"),
        ("--labels list.csv --classes 2", "1,a\n2,b\n3,c\n", "Fit with --classes 3"),
        ("--labels list.csv --classes 3", "1,a\n2,b\n3,c\n4,d\n", "--classes is 3"),
        ("--labels list.csv --classes 3", "5,-1\n6,0\n7,1\n", "label -1"),
        ("--labels list.csv", "1,a\n2,b\n1,b\n", "line 3 gives"),
        ("--groups list.csv", "id,group\n1,a\n999,a\n", "line 3: '999' names no row"),
        ("--groups list.csv", "1,a\n2,b\n", "No group"),
        ("--groups list.csv", "1,2,3\n", "Give two"),
        ("--groups list.csv --review list.csv", "1,a\n2,a\n", "would replace list.csv"),
    ],
)
def test_wrong_options_and_listings_are_refused(trees, command, options, listing, message):
    Path("list.csv").write_text(listing)
    assert message in command(f"{FIT} {options}", fails=True)
