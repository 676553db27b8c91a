"""The command line with trees, and its choice between trees and kernels."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

import sdulearn
from sdulearn import PairBoostingClassifier, PairClassifier
from sdulearn.cli.fit import agreement
from sdulearn.models.method_table import METHODS

FIT = "fit points.csv --pairs pairs.csv -o model.sdu --classes 2"


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setitem(METHODS["pair-trees"].settings, "max_leaf_nodes", 4)


def test_trees_fit_predict_and_explain_a_table(tables, command):
    assert "pair-trees; it has no certificate" in command(f"{FIT} --method pair-trees")
    command("predict model.sdu points.csv -o out.csv --explain --threshold 0.4")
    predicted = pd.read_csv("out.csv")
    assert np.mean(predicted.prediction == tables.truth) > 0.95
    assert predicted.certified_radius.isna().all()
    assert predicted.filter(like="reason").iloc[:, 0].str.contains("size").mean() > 0.9
    error = command("predict model.sdu points.csv -o out.csv --change size=5%", fails=True)
    assert "has no certificate" in error


@pytest.mark.parametrize(
    ("rule", "winner"),
    [(lambda X: X[:, 0] < 0.5, PairBoostingClassifier), (lambda X: X.sum(1) < 1.5, PairClassifier)],
    ids=["one column", "the sum of all"],
)
@pytest.mark.slow
def test_auto_keeps_the_model_that_suits_the_rule(rule, winner, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(600, 8))
    y = rule(X)
    pd.DataFrame(X, columns=list("stuvwxyz")).to_csv("points.csv", index=False)
    first, second = np.arange(600).reshape(-1, 2).T
    pairs = pd.DataFrame({"a": first, "b": second, "alike": y[first] == y[second]})
    pairs.to_csv("pairs.csv", index=False)
    summary = command(f"{FIT} --method auto")
    assert type(sdulearn.load(Path("model.sdu")).estimator_) is winner
    kept, other = re.search(r"rightly: \S+ ([\d.]+)%, \S+ ([\d.]+)%", summary).groups()
    assert float(kept) > float(other)


def test_agreement_is_the_share_of_answers_that_are_predicted():
    answers, predicted = np.random.default_rng(0).random((2, 100)) < 0.6
    model = SimpleNamespace(
        pair_precision_=precision_score(answers, predicted),
        pair_recall_=recall_score(answers, predicted),
    )
    assert agreement(model, answers.mean()) == pytest.approx(np.mean(answers == predicted))
