"""Many classes from answers that err as people's do: most on the classes that look alike."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from sdulearn import PairClassifier

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")]

# The chance of a "yes" for each two classes. The first two are often taken for each other.
CHANCE_OF_YES = np.array([[0.7, 0.4, 0.2], [0.4, 0.55, 0.3], [0.2, 0.3, 0.7]])


def answers(y, n_pairs, chance_of_yes):
    rng = np.random.default_rng(0)
    pairs = rng.permutation(len(y))[: 2 * n_pairs].reshape(-1, 2)
    says_yes = rng.random(n_pairs) < chance_of_yes[tuple(y[pairs].T)]
    return {"similar": pairs[says_yes], "dissimilar": pairs[~says_yes]}


@pytest.fixture(scope="module")
def wide_blobs():
    return make_blobs(1200, centers=5 * np.eye(3, 100), random_state=0)


@pytest.fixture(scope="module")
def named_model(wide_blobs):
    X, y = wide_blobs
    known = np.where(np.arange(len(y)) < 9, y, -1)
    model = PairClassifier(n_classes=3, random_state=0)
    return model.fit(X, known, **answers(y, 600, CHANCE_OF_YES))


def test_the_clusters_are_kept_and_named_where_a_third_of_the_answers_is_wrong(
    wide_blobs, named_model
):
    assert named_model.n_components_ == 3
    assert not named_model.uses_graph_
    assert named_model.score(*wide_blobs) > 0.99


def test_one_vote_a_pair_gives_no_rate_of_wrong_answers(named_model):
    assert np.isnan(named_model.noise_rates_).all()


def test_the_clusters_certificate_ends_short_of_the_border(wide_blobs, named_model):
    X, y = wide_blobs
    means = np.array([X[y == k].mean(axis=0) for k in range(3)])
    squares = np.square(X[:, None] - means).sum(axis=2)
    nearest, second = np.argsort(squares, axis=1)[:, :2].T
    gaps = np.diff(np.sort(squares, axis=1)[:, :2]).ravel()
    to_border = gaps / (2 * np.linalg.norm(means[nearest] - means[second], axis=1))
    radii = named_model.certified_radius(X)
    assert (radii <= to_border + 0.05).all()
    assert np.median(radii / to_border) > 0.25


def test_a_robust_model_learns_from_the_clusters(wide_blobs):
    X, y = wide_blobs
    model = PairClassifier(n_classes=3, epsilon=0.5, random_state=0)
    model.fit(X, **answers(y, 300, CHANCE_OF_YES))
    assert adjusted_rand_score(y, model.predict(X)) > 0.9


def test_clusters_that_are_not_the_classes_lose_despite_wrong_answers():
    rng = np.random.default_rng(0)
    y, cluster = rng.integers(3, size=(2, 1200))
    X = np.hstack([5 * np.eye(3)[y], 8 * np.eye(3)[cluster]]) + rng.normal(size=(1200, 6))
    model = PairClassifier(n_classes=3, random_state=0)
    model.fit(X, **answers(y, 600, 0.2 + 0.6 * np.eye(3)))
    assert adjusted_rand_score(y, model.predict(X)) > 0.8
