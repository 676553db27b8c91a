"""Answers from several people, of whom one may guess."""

import re

import numpy as np
import pandas as pd
import pytest

import sdulearn
from problems import make_problem

PEOPLE = np.array(["first", "second", "third", "fourth", "fifth"])
QUICK = sdulearn.PairClassifier(n_classes=2, gamma=0.1, alpha=1e-3, n_components=30, random_state=0)


def answered(wrong_by_fifth):
    """The others get one answer in twenty wrong."""
    rng = np.random.default_rng(0)
    problem = make_problem(800, 0)
    pairs = pd.DataFrame(problem.supervision.pairs, columns=["a", "b"])
    pairs["answerer"] = rng.choice(PEOPLE, 800)
    is_wrong = rng.random(800) < np.where(pairs.answerer == "fifth", wrong_by_fifth, 0.05)
    pairs["same"] = (problem.supervision.answers > 0) ^ is_wrong
    return pd.DataFrame(problem.X, columns=list("wxyz")), pairs


def scores_from(points, pairs):
    return sdulearn.TableClassifier(QUICK).fit(points, pairs=pairs).decision_function(points)


def test_a_guesser_is_named_and_the_model_is_that_of_the_others():
    points, pairs = answered(0.5)
    with pytest.warns(sdulearn.DataWarning, match="answers of fifth"):
        scores = scores_from(points, pairs)
    others = pairs[pairs.answerer != "fifth"].drop(columns="answerer")
    np.testing.assert_array_equal(scores, scores_from(points, others))


def test_someone_who_errs_more_but_is_of_use_is_kept_and_listed(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    points, pairs = answered(0.25)
    points.to_csv("points.csv", index_label="id")
    pairs.to_csv("pairs.csv", index=False)
    summary = command("fit points.csv --pairs pairs.csv --classes 2 -o model.sdu")
    assert "left out" not in summary
    name, *rates = re.search(r'wrong "no" (\w+) \d+ (\d+)% (\d+)%', summary).groups()
    assert name == "fifth"
    assert list(map(int, rates)) == pytest.approx([27, 27], abs=10)
