"""Scores and searches of many classes, from pairs alone, against the true labels."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from sdulearn import DataWarning, PairClassifier
from sdulearn.core.pairs import Supervision
from sdulearn.evaluation.metrics import matching_names
from sdulearn.evaluation.scorers import LabelScorer, ManyClassPairScorer
from sdulearn.model_selection import PairSearchCV, cross_val_pair_score
from sdulearn.models.references import KMeansReference

pytestmark = [
    pytest.mark.filterwarnings("ignore::sdulearn.core.errors.WithheldEstimateWarning"),
    pytest.mark.usefixtures("short_search"),
]

SHARES = np.array([0.35, 0.25, 0.2, 0.12, 0.08])


def answered(y, n_pairs):
    pairs = np.arange(2 * n_pairs).reshape(-1, 2)
    is_same = np.equal(*y[pairs].T)
    return {"similar": pairs[is_same], "dissimilar": pairs[~is_same]}


def matched(predicted, y):
    return matching_names(predicted, y, predicted.max() + 1)[predicted]


@pytest.mark.parametrize("fault", ["scattered", "merged", "constant"])
def test_pairs_estimate_what_labels_measure(fault):
    rng = np.random.default_rng(0)
    y = rng.choice(5, 12_000, p=SHARES)
    predicted = {
        "scattered": np.where(rng.random(len(y)) < 0.15, rng.integers(5, size=len(y)), y),
        "merged": np.choose(y, [rng.choice([0, 2], len(y), p=[0.7, 0.3]), 1, 1, 3, 4]),
        "constant": np.zeros_like(y),
    }[fault]
    # Wrong rows are lost more often than right ones, as they are under an attack.
    survives_attack = rng.random(len(y)) < np.where(predicted == y, 0.8, 0.3)
    pairs = Supervision(**answered(y, 6000), unlabeled=np.arange(0))
    by_pairs = ManyClassPairScorer(pairs, n_classes=5)
    by_labels = LabelScorer(y)
    renumbered = (predicted + 2) % 5

    estimate = by_pairs.clean_metrics(renumbered)
    exact = by_labels.clean_metrics(matched(predicted, y))
    assert estimate.model_dump() == pytest.approx(exact.model_dump(), abs=0.04)
    assert by_pairs.accuracy(renumbered, survives_attack) == pytest.approx(
        by_labels.accuracy(matched(predicted, y), survives_attack), abs=0.04
    )


def test_cross_validation_estimates_the_accuracy_of_overlapping_clusters():
    X, y = make_blobs(4000, centers=3 * np.eye(5), random_state=0)
    model = KMeansReference(n_classes=5, random_state=0)
    scores = cross_val_pair_score(model, X, **answered(y, 2000), cv=2, random_state=0)
    accuracy = np.mean(matched(model.fit(X, **answered(y, 2000)).predict(X), y) == y)
    assert 0.9 < accuracy < 0.96
    assert scores.mean() == pytest.approx(accuracy, abs=0.025)


def test_pairs_that_were_selected_by_their_answer_get_a_warning():
    X, y = make_blobs(2000, centers=4 * np.eye(5), random_state=0)
    pairs = answered(y, 1000)
    pairs["dissimilar"] = pairs["dissimilar"][: len(pairs["similar"])]
    with pytest.warns(DataWarning, match="selected"):
        cross_val_pair_score(KMeansReference(n_classes=5), X, **pairs, cv=2, random_state=0)


@pytest.mark.slow
def test_a_search_finds_the_number_of_clusters_and_pools_its_folds():
    X, y = make_blobs(1200, centers=4 * np.eye(5), random_state=0)
    search = PairSearchCV(KMeansReference(n_classes=3), {"n_classes": [3, 5, 9]}, n_trials=8)
    search.set_params(random_state=0).fit(X, **answered(y, 600))
    low, high = search.accuracy_interval_
    assert search.best_params_ == {"n_classes": 5}
    assert 0.93 < low <= np.mean(matched(search.predict(X), y) == y) <= high


@pytest.mark.slow
def test_a_search_rejects_a_hopeless_kernel():
    X, y = make_blobs(400, centers=5 * np.eye(3), random_state=0)
    model = PairClassifier(n_classes=3, alpha=1e-4, n_components=12, max_iter=100, tol=0.05)
    search = PairSearchCV(model, {"gamma": [30.0, 0.05]}, n_trials=2, cv=2, random_state=0)
    search.fit(X, **answered(y, 200))
    assert search.best_params_ == {"gamma": 0.05}
    assert search.predict_proba(X).shape == search.decision_function(X).shape == (400, 3)
