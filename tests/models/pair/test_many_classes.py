"""PairClassifier with more than two classes, with labels and groups, and with its graph."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import make_blobs
from sklearn.metrics import confusion_matrix

from sdulearn import InputError, PairClassifier

pytestmark = pytest.mark.usefixtures("short_search")

SHARES = np.array([0.4, 0.3, 0.2, 0.1])
CORNERS = 6.0 * np.eye(4)
# Quick settings. With alpha given, no graph is tried.
QUICK = {"gamma": 0.03, "alpha": 1e-4, "n_components": 30, "random_state": 0}


def blobs(n_rows=800, seed=0):
    return make_blobs((n_rows * SHARES).astype(int), centers=CORNERS, random_state=seed)


def answered(y, n_pairs, *, wrong_yes=0.0, wrong_no=0.0, n_votes=1):
    rng = np.random.default_rng(0)
    pairs = rng.permutation(len(y))[: 2 * n_pairs].reshape(-1, 2).repeat(n_votes, axis=0)
    is_same = np.equal(*y[pairs].T)
    says_yes = rng.random(len(pairs)) < np.where(is_same, 1 - wrong_no, wrong_yes)
    return {"similar": pairs[says_yes], "dissimilar": pairs[~says_yes]}


def matched_accuracy(y, predicted):
    table = confusion_matrix(y, predicted)
    return table[linear_sum_assignment(-table)].sum() / len(y)


def fit(X, y=None, *, settings, **supervision):
    """The model, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = PairClassifier(**settings).fit(X, y, **supervision)
    return model, " ".join(str(warning.message) for warning in caught)


@pytest.fixture(scope="module")
def four_classes():
    X, y = blobs()
    settings = {"n_classes": 4, "n_components": 30, "random_state": 0}
    return fit(X, settings=settings, **answered(y, 300))[0]


@pytest.mark.slow
def test_it_finds_the_classes_and_numbers_them_from_the_largest(four_classes):
    X, y = blobs(seed=1)
    assert four_classes.n_classes_ == 4
    assert four_classes.score(X, y) > 0.98
    np.testing.assert_allclose(four_classes.class_shares_, SHARES, atol=0.03)
    low, high = four_classes.accuracy_interval_
    assert 0.9 < low <= four_classes.score(X, y) <= high
    assert min(four_classes.pair_precision_, four_classes.pair_recall_) > 0.95


def test_scores_probabilities_and_predictions_agree(four_classes):
    X, _ = blobs(seed=1)
    scores = four_classes.decision_function(X)
    probabilities = four_classes.predict_proba(X)
    assert scores.shape == probabilities.shape == (len(X), 4)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), four_classes.predict(X))


def test_sparse_rows_and_a_small_budget_change_nothing():
    X, y = blobs()
    pairs = answered(y, 200)
    settings = QUICK | {"n_classes": 4}
    dense, _ = fit(X, settings=settings, **pairs)
    lean, _ = fit(sparse.csr_array(X), settings=settings | {"memory_gib": 1e-4}, **pairs)
    np.testing.assert_array_equal(dense.decision_function(X), lean.decision_function(X))


def test_a_few_labels_name_the_classes_and_the_rest_stay_unnamed():
    X, y = blobs()
    names = np.array(["yew", "ash", "unnamed 1", "oak"], object)[y]
    known = np.full(len(y), None)
    for name in ("yew", "ash", "oak"):
        known[np.flatnonzero(names == name)[:2]] = name
    model, _ = fit(X, known, settings=QUICK | {"n_classes": 4}, **answered(y, 200))
    assert model.classes_.tolist() == ["ash", "oak", "unnamed 1", "yew"]
    assert np.mean(model.predict(X) == names) > 0.98
    np.testing.assert_allclose(model.class_shares_, [0.3, 0.1, 0.2, 0.4], atol=0.04)


def test_the_two_error_rates_are_told_apart():
    X, y = blobs(4000)
    pairs = answered(y, 2000, wrong_yes=0.03, wrong_no=0.2, n_votes=3)
    model, _ = fit(X, settings=QUICK | {"n_classes": 4}, **pairs)
    assert matched_accuracy(y, model.predict(X)) > 0.98
    np.testing.assert_allclose(model.noise_rates_, (0.03, 0.2), atol=0.035)


@pytest.mark.parametrize("merged", [(0, 1, 2, 3), (0, 1, 1, 0)])
def test_auto_counts_the_classes_of_the_answers_and_not_the_clusters(merged):
    X, y = blobs()
    y = np.array(merged)[y]
    model, _ = fit(X, settings=QUICK | {"n_classes": "auto"}, **answered(y, 400))
    assert model.n_classes_ == len(set(merged))
    assert matched_accuracy(y, model.predict(X)) > 0.98
    assert model.decision_function(X).ndim == (1 if model.n_classes_ == 2 else 2)


@pytest.mark.parametrize(("merged", "warns"), [((0, 1, 2, 3), True), ((0, 1, 1, 0), False)])
def test_a_model_of_two_classes_warns_only_of_more_classes_in_the_answers(merged, warns):
    X, y = blobs()
    pairs = answered(np.array(merged)[y], 400, wrong_no=0.25)
    model, text = fit(X, settings=QUICK | {"n_classes": 2, "alpha": None}, **pairs)
    assert ("prefer more than two classes. Fit with n_classes='auto'" in text) == warns
    assert np.isnan(model.accuracy_) == warns


def test_too_many_classes_for_the_pairs_are_refused_or_warned_of():
    X, y = blobs()
    with pytest.raises(InputError, match="12 pairs among 24 rows are too few for 20 classes"):
        PairClassifier(n_classes=20).fit(X, **answered(y, 12))
    _, text = fit(X, settings=QUICK | {"n_classes": 12}, **answered(y, 40))
    assert "similar pairs are too few for 12 classes" in text


def test_no_empty_class_is_returned():
    X = np.repeat(CORNERS[:3], 100, axis=0)
    y = np.repeat(np.arange(3), 100)
    model, text = fit(X, settings=QUICK | {"n_classes": 4}, **answered(y, 150))
    assert "1 of the 4 classes got no row" in text
    assert set(model.predict(X)) == set(model.classes_) == {0, 1, 2}


@pytest.mark.parametrize("n_classes", [1, 501, 2.5, True, "many", None])
def test_a_wrong_number_of_classes_is_refused(n_classes):
    X, y = blobs()
    with pytest.raises(InputError, match="a whole number from 2 to 500, or 'auto'"):
        PairClassifier(n_classes=n_classes).fit(X, **answered(y, 50))


def test_more_labelled_classes_than_asked_for_are_refused():
    X, y = blobs()
    with pytest.raises(InputError, match="n_classes=4"):
        PairClassifier(n_classes=3).fit(X, y, **answered(y, 50))
