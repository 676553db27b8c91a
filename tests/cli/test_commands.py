"""fit, predict and evaluate, as a user runs them."""

import re
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import sdulearn
from sdulearn.attacks.gradient import carlini_wagner, fgsm, pgd
from sdulearn.models.method_table import METHODS
from table_fixtures import figure

FIT = "fit points.csv --pairs pairs.csv -o model.sdu --classes 2"
PREDICT = "predict model.sdu points.csv -o out.csv"


@pytest.fixture
def saved(tables):
    """A model in model.sdu, with settings that need no search."""
    estimator = sdulearn.PairClassifier(n_classes=2, gamma=0.2, alpha=1e-3, random_state=0)
    model = sdulearn.TableClassifier(estimator)
    model.fit(tables.points.set_index("id"), pairs=tables.pairs)
    sdulearn.save(model, "model.sdu")
    return model


def test_fit_and_predict_give_what_python_gives(tables, command):
    summary = command(FIT.removesuffix(" --classes 2"))
    assert "200 rows, 2 numeric and 1 categorical" in summary
    assert "winsorised deviations" in summary
    assert figure("Accuracy", summary) > 0.9
    command(PREDICT)
    out, points = pd.read_csv("out.csv"), tables.points.set_index("id")
    model = sdulearn.TableClassifier(
        sdulearn.PairClassifier(random_state=0, **METHODS["pair"].settings)
    )
    model.fit(points, pairs=tables.pairs)
    assert list(out)[:5] == ["id", "prediction", "score", "certified_radius", "probability"]
    assert out.id.tolist() == points.index.tolist()
    assert np.mean(out.prediction == tables.truth) > 0.97
    np.testing.assert_allclose(out.score, model.decision_function(points))
    np.testing.assert_allclose(out.certified_radius, model.certified_radius(points))


def test_labels_name_the_classes_and_wrong_answers_come_up_for_review(tables, command):
    names = np.array(["spam", "=ham"])[tables.truth]
    tables.points.assign(kind=np.where(np.arange(200) < 12, names, "")).to_csv(
        "points.csv", index=False
    )
    tables.pairs.loc[7, "alike"] = {"yes": "no", "no": "yes"}[tables.pairs.alike[7]]
    tables.pairs.to_csv("pairs.csv", index=False)
    assert "=ham" in command(f"{FIT} --label-column kind --review review.csv")
    assert ["p14", 9] in pd.read_csv("review.csv").loc[:1, ["first", "line"]].to_numpy().tolist()
    command(PREDICT)
    assert np.mean(pd.read_csv("out.csv").prediction == np.char.replace(names, "=", "'=")) > 0.97


def test_ids_stay_text(tables, command, saved):
    ids = ["007", "7", "=1+1", "@x", "-5", "-x"]
    tables.points[:6].assign(id=ids).to_csv("points.csv", index=False)
    command(PREDICT)
    assert pd.read_csv("out.csv").id.tolist() == ["007", "7", "'=1+1", "'@x", "-5", "'-x"]
    command("predict model.sdu points.csv -o out.parquet")
    assert pd.read_parquet("out.parquet").id.tolist() == ids


@pytest.mark.parametrize(
    ("answers", "options", "method"),
    [
        ("yes", "", "su-sl"),
        ("no", "", "qsg-atsdu"),
        ("yes no", "--epsilon 0.2", "pair-robust"),
        ("yes no", "--method noisy-sd", "noisy-sd"),
    ],
)
@pytest.mark.slow
def test_the_method_suits_the_pairs_and_is_tuned(
    tables, command, monkeypatch, answers, options, method
):
    monkeypatch.setattr("sdulearn.cli.fit.N_TRIALS", 6)
    monkeypatch.setitem(METHODS["qsg-atsdu"].settings, "n_steps", 30)
    pairs = tables.pairs[tables.pairs.alike.isin(answers.split())]
    pairs.to_csv("pairs.csv", index=False)
    summary = command(f"{FIT} {options} --ignore café,weight --prior 0.7")
    assert f"Method {method}" in summary
    assert "95% interval" in summary
    assert sdulearn.load("model.sdu").score(tables.points, tables.truth) > 0.85


def test_evaluate_prints_what_the_attacks_and_the_certificate_give(tables, command, saved):
    tables.points.assign(y=tables.truth).to_csv("test.csv")
    printed = command("evaluate model.sdu test.csv --epsilon 0.9 --label-column y")

    estimator = saved.estimator_
    X = saved.transform(tables.points)
    y = tables.truth
    correct = estimator.predict(X) == y
    certified = correct & (estimator.certified_radius(X) > 0.9)
    threat = {"epsilon": 0.9, "fixed": [2, 3, 4]}  # Those features are the category's.
    survivors = {
        title: correct & (estimator.predict(attack(estimator, X, y, **threat)) == y)
        for title, attack in {"FGSM": fgsm, "PGD": pgd, "Carlini-Wagner": carlini_wagner}.items()
    }
    survive_all = np.all(list(survivors.values()), axis=0)
    # The three must differ, or one could be printed in another's place.
    assert 0 < certified.mean() < survive_all.mean() - 0.02 < correct.mean() - 0.04
    assert figure("Clean", printed) == pytest.approx(correct.mean())
    assert figure("Certified", printed) == pytest.approx(certified.mean())
    # The command's attacks have other random starts and step counts, which may move one row.
    for title, rows in {**survivors, "Attacked": survive_all}.items():
        assert figure(title, printed) == pytest.approx(rows.mean(), abs=0.006)


def test_evaluate_takes_other_labels_or_pairs(tables, command, saved):
    tables.points.assign(y=tables.truth, word=np.array(["n", "p"])[tables.truth]).to_csv("test.csv")
    evaluate = "evaluate model.sdu test.csv --epsilon 0.6"
    labelled = command(f"{evaluate} --label-column y")
    assert command(f"{evaluate} --label-column word --positive P") == labelled
    assert "Say with --positive" in command(f"{evaluate} --label-column word", fails=True)
    assert "worse than chance" in command(f"{evaluate} --label-column word --positive n")
    tables.write_fresh_pairs()
    estimated = command(f"{evaluate} --pairs fresh.csv")
    for title in ("Clean", "balanced", "Attacked", "Certified"):
        assert figure(title, estimated) == pytest.approx(figure(title, labelled), abs=0.05)


@pytest.mark.parametrize("separator_of_pairs", ["^", ","])
def test_every_command_takes_a_separator(tables, command, separator_of_pairs):
    tables.points.to_csv("points.csv", sep="^", index=False)
    tables.pairs.to_csv("pairs.csv", sep=separator_of_pairs, index=False)
    assert "2 numeric and 1 categorical" in command(f"{FIT} --separator ^")
    assert "Wrote 200 rows" in command(f"{PREDICT} --separator ^")
    tables.write_fresh_pairs()
    evaluated = command("evaluate model.sdu points.csv --pairs fresh.csv --separator ^")
    assert figure("Clean", evaluated) > 0.9


def test_missing_cells_are_counted_and_are_no_doubt(tables, command):
    tables.points.loc[:2, "weight"] = np.nan
    tables.points.to_csv("points.csv", index=False)
    summary = command(FIT)
    assert "3 missing cells filled" in summary
    assert "Doubts none" in summary
    assert "has 3 missing cell(s)" in command(PREDICT)


def test_pairs_that_allow_no_folds_are_fitted_without_a_search(tables, command):
    tables.pairs[tables.pairs.alike == "yes"][:2].to_csv("pairs.csv", index=False)
    summary = command(f"{FIT} --prior 0.7")
    assert "su-sl was not tuned" in summary
    assert "Accuracy not estimated" in summary
    assert isinstance(sdulearn.load("model.sdu").estimator_, sdulearn.SDUClassifier)


@pytest.mark.parametrize("name", ["x.npy", "x.svm", "x.csv"])
def test_tables_with_no_names_go_by_row_number(tables, command, name):
    X = tables.points[["size", "weight"]].to_numpy()
    np.save("x.npy", X)
    np.savetxt("x.csv", X, delimiter=",")
    dump_svmlight_file(X, tables.truth, "x.svm", zero_based=False)
    numbered = tables.pairs.assign(a=range(0, 160, 2), b=range(1, 160, 2))
    numbered.to_csv("pairs.csv", index=False)
    labels = "--label-column label" if name == "x.svm" else ""
    command(f"fit {name} --pairs pairs.csv -o model.sdu {labels}")
    command(f"predict model.sdu {name} -o out.csv")
    out = pd.read_csv("out.csv")
    assert out.id.tolist() == list(range(200))
    assert np.mean(out.prediction == tables.truth) > 0.97
    tables.write_fresh_pairs(range(200))
    assert figure("Certified", command(f"evaluate model.sdu {name} --pairs fresh.csv")) > 0.85


def test_row_numbers_that_fit_only_from_1_are_refused(tables, command):
    tables.points[["size"]].to_csv("points.csv", index=False)
    tables.pairs.assign(a=range(1, 161, 2), b=range(2, 161, 2)).to_csv("pairs.csv", index=False)
    assert "or --first-row 1" in command(FIT, fails=True)
    assert figure("Accuracy", command(f"{FIT} --first-row 1")) > 0.9


def test_a_bare_estimator_and_semiboost_predict_too(tables, command):
    X, y = tables.points[["size", "weight"]], np.where(np.arange(200) < 20, tables.truth, -1)
    model = sdulearn.SemiBoostClassifier(n_estimators=2, random_state=0).fit(X, y)
    sdulearn.save(model, "model.sdu")
    command(PREDICT)
    out = pd.read_csv("out.csv")
    assert (out.prediction == model.predict(X)).all()
    assert out.certified_radius.isna().all()
    tables.points.assign(y=tables.truth).to_csv("test.csv")
    evaluated = command("evaluate model.sdu test.csv --label-column y")
    assert figure("Clean", evaluated) == pytest.approx(model.score(X, tables.truth))
    assert re.search("black-box.* 50 rows Certified .*no certificate", evaluated)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit points.csv --pairs pairs.csv -o ./pairs.csv", "would replace pairs.csv"),
        (f"{FIT} --review model.sdu", "would replace model.sdu"),
        (f"{FIT} --method piar", "Did you mean pair?"),
        (f"{FIT} --method su-sl --epsilon 1", "cannot train for --epsilon"),
        (f"{FIT} --ignore wieght", "Did you mean weight?"),
        (f"{FIT} --prior 2", "prior is 2"),
        (f"{FIT} --label-column café", "au lait, crème, noir. Fit with --classes 3"),
        (f"{FIT} --method semiboost", "Name their column with --label-column"),
        (f"{FIT} --answers yes", "--answers YES,NO"),
        (f"{FIT} --seed x", "--seed"),
        ("fit none.csv --pairs pairs.csv -o m", "none.csv does not exist"),
        ("predict pairs.csv points.csv -o out.csv", "not an sdulearn model"),
        ("predict model.sdu points.csv -o points.csv", "would replace"),
        ("predict model.sdu points.csv -o out.xlsx", "Use .csv"),
        (
            "evaluate model.sdu points.csv --pairs pairs.csv --label-column y",
            "either --pairs or --label-column",
        ),
        ("example", "points.csv exists"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(tables, command, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command(line, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_late_fault_leaves_the_old_output(tables, command, saved, monkeypatch):
    command(PREDICT)
    whole = Path("out.csv").read_text()
    monkeypatch.setattr("sdulearn.tables.io.raw_table.CELLS_PER_CHUNK", 1)
    command(PREDICT)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), pd.read_csv(StringIO(whole)))
    whole = Path("out.csv").read_text()
    with Path("points.csv").open("a") as points:
        points.write("last,big,1,noir\n")
    assert "line 202: 'big'" in command(PREDICT, fails=True)
    assert Path("out.csv").read_text() == whole
    assert not list(Path().glob(".*"))


def test_no_budget_is_trained_for_that_was_not_asked_for(tables, command):
    assert "no --epsilon" in command(f"{FIT} --method pair-robust")
    assert sdulearn.load("model.sdu").estimator_.epsilon == 0
