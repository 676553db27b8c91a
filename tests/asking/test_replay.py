"""What the loop of questions and answers learns, with known classes as the answerer."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import recall_score

from sdulearn import PairClassifier
from sdulearn.asking.replay import simulate_answers
from sdulearn.core.errors import without_data_warnings
from sdulearn.evaluation.metrics import matching_names


def blobs(sizes, seed):
    """Clusters far apart, and the cluster of each row."""
    return make_blobs(sizes, 8, cluster_std=0.7, random_state=seed)


def model_of(X, transcript, **settings):
    model = PairClassifier(random_state=0, **settings)
    with without_data_warnings():
        return model.fit(X, **transcript.first(len(transcript.pairs)))


def matched_accuracy(y, predicted):
    named = matching_names(predicted, y, predicted.max() + 1)[predicted]
    return recall_score(y, named, labels=np.unique(y), average="macro")


def balanced_accuracy(X, y, transcript):
    return matched_accuracy(y, model_of(X, transcript).predict(X))


def test_the_answerer_errs_as_often_as_it_is_told_to():
    X, y = blobs([100, 100], seed=0)
    transcript = simulate_answers(X, y, 1000, n_classes=2, wrong=0.2, random_share=1)
    is_wrong = transcript.is_similar != np.equal(*y[transcript.pairs].T)
    assert len(is_wrong) == 1000
    assert is_wrong.mean() == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_rare_class_that_k_means_misses_is_found(seed):
    """Each large class is two clusters, and the rare one lies beside one of them."""
    centres = 10 * np.eye(5)
    centres[4] = centres[0] + centres[4] / 2
    X, clusters = make_blobs([150] * 4 + [15], centers=centres, cluster_std=0.7, random_state=seed)
    y = clusters // 2
    k_means = KMeans(3, random_state=0).fit_predict(X)
    assert matched_accuracy(y, k_means) < 0.7
    assert balanced_accuracy(X, y, simulate_answers(X, y, 100, n_classes=3, seed=seed)) > 0.95


@pytest.mark.slow
def test_classes_of_far_apart_clusters_are_joined_despite_wrong_answers():
    X, clusters = blobs([50] * 9, seed=0)
    y = clusters % 3
    assert balanced_accuracy(X, y, simulate_answers(X, y, 140, n_classes=3, wrong=0.1)) > 0.95


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.slow
def test_the_groups_follow_the_answers_and_not_the_clusters(n_classes):
    X, clusters = blobs([60] * 6, seed=1)
    transcript = simulate_answers(X, clusters % n_classes, 120, n_classes="auto")
    assert model_of(X, transcript).n_classes_ == n_classes


@pytest.mark.slow
def test_the_random_share_estimates_the_accuracy():
    X, y = make_blobs([1400, 1000], centers=[[0, 0], [3, 0]], random_state=0)
    model = model_of(X[:1000], simulate_answers(X[:1000], y[:1000], 200, n_classes=2), n_classes=2)
    accuracy = max(model.score(X[1000:], y[1000:]), model.score(X[1000:], 1 - y[1000:]))
    low, high = model.accuracy_interval_
    assert low <= accuracy <= high
    assert accuracy > 0.91  # The best possible is 0.935.


@pytest.mark.slow
def test_two_hundred_answers_teach_the_digits():
    X, y = load_digits(return_X_y=True)
    test, train = np.split(np.random.default_rng(7).permutation(len(X)), [400])
    model = model_of(X[train], simulate_answers(X[train], y[train], 200, n_classes="auto"))
    assert matched_accuracy(y[test], model.predict(X[test])) > 0.95
