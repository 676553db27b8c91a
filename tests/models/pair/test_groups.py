"""Groups of rows that answers have joined, against plain graph algorithms and known classes."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from sdulearn import PairClassifier, suggest_pairs
from sdulearn.asking.replay import simulate_answers
from sdulearn.models.pair.groups.grouping import Answered, find_groups
from sdulearn.models.pair.groups.joining import join, select_classes
from sdulearn.models.pair.groups.merge_prior import merge_prior
from sdulearn.models.pair.groups.row_map import map_rows

pytestmark = pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")


@given(seed=st.integers(0, 1000))
def test_right_answers_join_the_components_of_their_yes(seed):
    rng = np.random.default_rng(seed)
    pairs = rng.integers(30, size=(80, 2))
    pairs = pairs[np.not_equal(*pairs.T)]
    is_yes = np.equal(*rng.integers(4, size=30)[pairs].T)
    graph = sparse.coo_array((np.ones(is_yes.sum()), pairs[is_yes].T), (30, 30))
    parts = join(30, pairs, np.where(is_yes, 1.0, -1.0), lead=0)
    assert adjusted_rand_score(parts, connected_components(graph)[1]) == 1


def test_one_wrong_yes_does_not_join_two_groups():
    pairs = np.array([[0, 1], [1, 2], [3, 4], [4, 5], [0, 3]])
    assert join(6, pairs, np.ones(5), lead=1.5).tolist() == [0, 0, 0, 1, 1, 1]


def test_a_row_that_every_class_has_refused_is_a_class_among_many_open_ones():
    differs = np.zeros((12, 12), int)
    differs[:3, :3] = 1 - np.eye(3)
    needed = np.r_[0, 0, np.full(10, 5)]
    is_class = select_classes(sparse.csr_array(differs), needed, np.arange(12), range(2, 99))
    assert np.flatnonzero(is_class).tolist() == [0, 1, 2]


@pytest.fixture(scope="module")
def blobs():
    """The map of six classes, in which the rows from 40 * k on are of class k."""
    X, y = make_blobs([40] * 6, centers=8 * np.eye(6), shuffle=False, random_state=0)
    return map_rows(X, np.arange(len(X))), y


def test_a_class_is_not_lost_to_a_wrong_yes_about_its_first_row(blobs):
    row_map, y = blobs
    firsts = range(0, 240, 40)
    inside = [(first + step, first) for step in range(1, 5) for first in firsts]
    between = [pair for pair in combinations(firsts, 2) if pair != (0, 40)]
    # The first of each kind is wrong.
    similar, dissimilar = [(40, 0), *inside, (82, 81), (83, 81)], [(82, 83), *between]
    votes = np.repeat([1.0, -1.0], [len(similar), len(dissimilar)])
    answered = Answered.of(np.array(similar + dissimilar), votes)
    grouping = find_groups(row_map, answered, range(2, 99), chance_to_merge=0.9)
    assert adjusted_rand_score(y, grouping.beliefs.argmax(axis=1)) == 1


def test_a_small_territory_is_likely_a_part_and_a_large_far_one_may_be(blobs):
    row_map, y = blobs
    believed = np.where(np.arange(240) < 6, 6, y)
    members = np.array([10, 40, 80, 120, 160, 200, 0])
    chances = softmax(merge_prior(row_map, members, believed[members], believed), axis=1)
    assert chances[6, 0] > 0.9
    assert 0.001 < chances[1, 2] < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("wrong", "n_answers"), [(0, 500), (0.1, 900)])
def test_forty_uneven_classes_are_found_and_certified(wrong, n_answers):
    sizes = np.linspace(15, 80, 40).astype(int)
    X, y = make_blobs(sizes, centers=7 * np.eye(40), random_state=0)
    asked = simulate_answers(X, y, n_answers, n_classes="auto", wrong=wrong, random_share=0)
    model = PairClassifier(random_state=0).fit(X, **asked.first(n_answers))
    assert abs(model.n_classes_ - 40) <= 3
    assert adjusted_rand_score(y, model.predict(X)) > 0.93
    assert np.median(model.certified_radius(X)) > 0


def test_rows_of_a_new_class_are_outside_the_data_and_are_asked_about_first():
    X, y = make_blobs([150] * 7, centers=8 * np.eye(7, 20), random_state=0)
    old, fresh, new = np.flatnonzero(y < 6)[:600], np.flatnonzero(y < 6)[600:], X[y == 6]
    asked = simulate_answers(X[old], y[old], 100, n_classes="auto", random_share=0).first(100)
    model = PairClassifier(random_state=0).fit(X[old], **asked)
    assert model.is_outside_data(new).mean() > 0.8
    assert model.is_outside_data(X[fresh]).mean() < 0.08

    questions = suggest_pairs(np.vstack([X[old], new[:40]]), 10, **asked, random_share=0)
    assert (questions["a"] >= len(old)).any()
