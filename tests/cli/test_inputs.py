"""What the commands take from awkward files, and what they say of it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.tree import DecisionTreeClassifier

import sdulearn
from sdulearn.models import base
from sdulearn.persistence.model_file import untrusted_types

FIT = "fit points.csv --pairs pairs.csv -o model.sdu --classes 2"
PREDICT = "predict model.sdu points.csv -o out.csv"


def number_the_pairs(tables, numbers):
    pairs = tables.pairs.assign(a=numbers[0:160:2], b=numbers[1:160:2])
    pairs.to_csv("pairs.csv", index=False)


def test_fit_prints_what_it_took_and_units_that_are_rounded_down(tables, command):
    tables.points.assign(site="A").to_csv("points.csv", index=False)
    summary = command(FIT)
    assert "matched by the column id" in summary
    assert re.search("Taken .*a and b.* alike.* yes means", summary)
    assert "Encoded café (3 categories)" in summary
    assert "Left out site (constant)" in summary
    for name, unit in sdulearn.load("model.sdu").column_units_.items():
        assert 0.99 * unit < float(re.search(rf"([\d.]+) of {name}", summary)[1]) <= unit


def test_of_many_units_fit_prints_a_few_and_columns_prints_all(tables, command):
    rng = np.random.default_rng(0)
    noise = {f"noise{number}": rng.normal(size=len(tables.points)) for number in range(15)}
    tables.points.assign(**noise).to_csv("points.csv", index=False)
    assert "`sdulearn columns model.sdu` lists all 17" in command(FIT)
    listing = command("columns model.sdu")
    assert "café (3 categories)" in listing
    for name, unit in sdulearn.load("model.sdu").column_units_.items():
        assert 0.99 * unit < float(re.search(rf"{name} \(numbers\) ([\d.]+)", listing)[1]) <= unit


@pytest.mark.parametrize("header", [True, False])
def test_ids_under_another_name_are_matched_and_written(tables, command, header):
    ids = np.random.default_rng(0).permutation(200) + 500
    points = tables.points[["size", "weight"]].assign(number=ids)
    points.to_csv("points.csv", index=False, header=header)
    number_the_pairs(tables, ids)
    assert f"matched by the column {'number' if header else 3}" in command(FIT)
    command(PREDICT)
    out = pd.read_csv("out.csv")
    assert out.id.tolist() == ids.tolist()
    assert np.mean(out.prediction == tables.truth) > 0.97


def test_a_column_that_only_looks_like_the_pairs_ids_is_refused(tables, command):
    shuffled = np.random.default_rng(0).permutation(200)
    tables.points[["size"]].set_axis(shuffled).to_csv("points.csv")
    number_the_pairs(tables, range(200))
    assert "or --first-row 0" in command(FIT, fails=True)


@pytest.mark.parametrize("name", [None, "id"])
def test_predict_writes_the_index_of_a_parquet_file(tables, command, name):
    command(FIT)
    index = pd.RangeIndex(101, 301, name=name)
    tables.points.drop(columns="id").set_axis(index).to_parquet("new.parquet")
    command("predict model.sdu new.parquet -o out.csv")
    assert pd.read_csv("out.csv").id.tolist() == list(index)


def test_predict_numbers_rows_as_the_fit_did(tables, command):
    tables.points[["size"]].to_csv("points.csv", index=False)
    number_the_pairs(tables, range(1, 201))
    command(f"{FIT} --first-row 1")
    for option, first in (("", 1), ("--first-row 0", 0)):
        command(f"{PREDICT} {option}")
        assert pd.read_csv("out.csv").id.tolist() == list(range(first, first + 200))


@pytest.mark.parametrize("method", ["pair", "su-sl"])
def test_radii_are_in_the_norm_that_was_asked_for(tables, command, method):
    command(f"{FIT} --norm linf --method {method} --prior 0.7")
    assert "Radii are linf" in command(PREDICT)
    in_l2 = sdulearn.load("model.sdu").certified_radius(tables.points, norm="l2")
    np.testing.assert_allclose(pd.read_csv("out.csv").certified_radius, in_l2 / np.sqrt(5))


@pytest.mark.parametrize("method", ["pair", "semiboost"])
def test_libsvm_labels_of_minus_one_are_a_class(tables, command, method):
    signs = 2 * tables.truth - 1
    dump_svmlight_file(tables.points[["size", "weight"]].to_numpy(), signs, "x.svm")
    number_the_pairs(tables, range(200))
    command(f"fit x.svm --pairs pairs.csv -o model.sdu --label-column label --method {method}")
    command("predict model.sdu x.svm -o out.csv")
    assert np.mean(pd.read_csv("out.csv").prediction == signs) > 0.97
    assert "200 labelled rows" in command("evaluate model.sdu x.svm --label-column label")


def test_plus_and_minus_are_labels_and_unlabelled_rows_are_counted(tables, command):
    labels = np.where(np.arange(200) < 50, np.array(["-", "+"])[tables.truth], "")
    tables.points.assign(sign=labels).to_csv("points.csv", index=False)
    command(f"{FIT} --label-column sign")
    evaluated = command("evaluate model.sdu points.csv --label-column sign")
    assert re.search("50 labelled.* 150 .*skipped", evaluated)


def test_evaluate_notices_the_training_pairs_under_other_ids(tables, command):
    command(FIT)
    tables.points.drop(columns="id").to_csv("points.csv", index=False)
    evaluate = "evaluate model.sdu points.csv --pairs pairs.csv --first-row 0"
    number_the_pairs(tables, range(200))
    assert "Clean not estimated. The model was fitted on" in command(evaluate)
    first = np.arange(100)
    fresh = {"a": first, "b": first + 100, "same": tables.truth[:100] == tables.truth[100:]}
    pd.DataFrame(fresh).assign(chosen=first < 10).to_csv("pairs.csv", index=False)
    evaluated = command(evaluate)
    assert "fitted on" not in evaluated
    assert "Scored on 90 pairs" in evaluated


def test_warnings_are_printed_when_the_fit_fails(tables, command):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"about": ["See overleaf"]}).to_excel(book, sheet_name="notes", index=False)
        tables.points.to_excel(book, sheet_name="data", index=False)
    failed = command("fit book.xlsx --pairs pairs.csv -o model.sdu", fails=True)
    assert "book.xlsx#data" in failed


def test_the_options_for_pairs_and_dates_reach_the_readers(tables, command):
    days = [f"0{1 + row % 9}/0{1 + row % 7}/2024" for row in range(200)]
    text = tables.points.assign(day=days)[1:].to_csv(index=False)
    Path("points.csv").write_text(f"a,b,c,d,e\n{text}1,2,3,4,5\n")
    tables.pairs.replace({"yes": "twin", "no": "other"}).to_csv("pairs.csv", index=False)
    line = f"{FIT} --skip-rows 1 --skip-footer 1 --answers twin,other --skip-unknown-ids"
    assert "--date-order dmy or --date-order mdy" in command(line, fails=True)
    summary = command(f"{line} --date-order mdy")
    assert "199 rows" in summary
    assert "day (mdy dates" in summary
    assert "1 pair(s) in pairs.csv" in summary


def test_a_model_with_other_types_needs_trust(tables, command):
    X = tables.points[["size", "weight"]]
    y = np.where(np.arange(200) < 20, tables.truth, -1)
    model = sdulearn.SemiBoostClassifier(DecisionTreeClassifier(), n_estimators=1).fit(X, y)
    sdulearn.save(model, "model.sdu")
    option = f"--trusted {','.join(untrusted_types('model.sdu'))}"
    assert option in command(PREDICT, fails=True)
    assert "Wrote 200 rows" in command(f"{PREDICT} {option}")
    tables.points.assign(y=tables.truth).to_csv("test.csv")
    assert "Clean" in command(f"evaluate model.sdu test.csv --label-column y {option}")


@pytest.mark.parametrize("method", ["pair", "sdu-dh"], ids=["untuned", "tuned"])
def test_chosen_pairs_and_every_vote_reach_each_fit(tables, command, monkeypatch, method):
    given = []
    real_check = base.check_supervision

    def recording_check(*arguments, **keywords):
        supervision, counts = real_check(*arguments, **keywords)
        given.append(supervision)
        return supervision, counts

    monkeypatch.setattr(base, "check_supervision", recording_check)
    pairs = tables.pairs.assign(chosen=np.arange(80) < 10)
    dissent = pairs.replace({"alike": {"yes": "no", "no": "yes"}})
    pd.concat([pairs, dissent, pairs]).to_csv("pairs.csv", index=False)
    command(f"{FIT} --method {method} --prior 0.7")
    assert max(supervision.is_chosen.sum() for supervision in given) == 10
    for supervision in given:
        assert set(supervision.votes.n_yes + supervision.votes.n_no) == {3}


def test_the_estimators_errors_name_flags(tables, command):
    tables.pairs.query("alike == 'yes'").to_csv("pairs.csv", index=False)
    assert "use --method qsg-atsdu" in command(f"{FIT} --method pair", fails=True)


def test_row_numbers_are_not_taken_for_the_column_id_unless_the_user_says_so(tables, command):
    tables.points.assign(id=np.random.default_rng(0).permutation(200)).to_csv(
        "points.csv", index=False
    )
    number_the_pairs(tables, range(200))
    assert "--id-column id or --first-row 0" in command(FIT, fails=True)
    assert "matched by the column id" in command(f"{FIT} --id-column id")
