"""Folds of pairs, for designs from disjoint pairs to all pairs."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from problems import answer
from sdulearn.core.errors import InputError
from sdulearn.core.folds import make_folds
from sdulearn.core.pairs import Supervision


def disjoint(rng):
    return np.arange(200).reshape(-1, 2)


def hubs(rng):
    return np.c_[rng.integers(0, 8, 192), np.arange(8, 200)]


def tangled(rng):
    return rng.integers(0, 200, (900, 2))


def complete(rng):
    return np.array(list(itertools.combinations(range(40), 2)))


def supervision_of(pairs, rng):
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return Supervision(*answer(pairs, rng.integers(0, 2, 200)), np.arange(200, 260))


@given(st.sampled_from([disjoint, hubs, tangled, complete]), st.integers(2, 5), st.integers(0, 99))
def test_folds_share_no_row_and_hold_both_kinds(design, count, seed):
    rng = np.random.default_rng(seed)
    folds = list(make_folds(supervision_of(design(rng), rng), count, rng))
    assert len(folds) == count
    for train, held in folds:
        assert not np.intersect1d(train.rows, held.rows).size
        assert min(map(len, [*train.sets.values(), *held.sets.values()])) > 0


@pytest.mark.parametrize("design", [disjoint, hubs])
def test_no_pair_is_lost_where_none_need_be(design):
    rng = np.random.default_rng(0)
    held = make_folds(supervision_of(design(rng), rng), 4, rng).masks()[1]
    assert (held.sum(axis=1) == 1).all()


def test_the_short_set_is_named():
    pairs = np.arange(100).reshape(-1, 2)
    with pytest.raises(InputError, match=r"3 dissimilar.*5 folds"):
        make_folds(Supervision(pairs[3:], pairs[:3], pairs[:0, 0]), 5, np.random.default_rng(0))


def test_a_single_hub_is_named():
    rng = np.random.default_rng(0)
    star = np.c_[np.full(99, 7), np.arange(100, 199)]
    with pytest.raises(InputError, match=r"row 7 .* 99"):
        make_folds(supervision_of(star, rng), 3, rng)


def with_chosen(random_pairs, chosen_pairs):
    """Alternate rows are of one class."""
    pairs = np.concatenate([random_pairs, chosen_pairs])
    is_chosen = np.arange(len(pairs)) >= len(random_pairs)
    is_similar = np.equal(*(pairs % 2).T)
    return Supervision(
        pairs[is_similar],
        pairs[~is_similar],
        unlabeled=np.empty(0, np.int64),
        is_chosen=np.r_[is_chosen[is_similar], is_chosen[~is_similar]],
    )


def test_chosen_pairs_that_link_few_rows_are_each_held_out_once():
    rng = np.random.default_rng(0)
    pairs = rng.permutation(400).reshape(-1, 2)
    _, held_out = make_folds(with_chosen(pairs[:50], pairs[50:]), 5, rng).masks()
    assert (held_out.sum(axis=1) == 1).all()


def test_chosen_pairs_that_link_every_row_cost_no_random_pair():
    rng = np.random.default_rng(0)
    supervision = with_chosen(rng.permutation(200).reshape(-1, 2), hubs(rng))
    _, held_out = make_folds(supervision, 5, rng).masks()
    assert held_out[~supervision.is_chosen].sum(axis=0).tolist() == [20] * 5
