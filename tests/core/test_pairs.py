"""The record of pairs, on cases small enough to check by eye."""

import numpy as np
import pytest

from sdulearn.core.pairs import Supervision, Votes, pair_worth, tally


def test_pairs_that_share_a_row_are_worth_one_together():
    pairs = np.array([[0, 1], [2, 0], [0, 3], [4, 5]])
    assert pair_worth(pairs) == pytest.approx([1 / 3, 1 / 3, 1 / 3, 1])


def test_compact_positions_point_at_the_same_rows():
    supervision = Supervision(np.array([[9, 2]]), np.array([[2, 5]]), np.array([7]))
    rows, compacted = supervision.compact()
    assert rows.tolist() == [2, 5, 7, 9]
    for name, positions in compacted.sets.items():
        np.testing.assert_array_equal(rows[positions], supervision.sets[name])


def test_disagreement_gives_the_error_rate():
    rng = np.random.default_rng(0)
    is_yes = (rng.random(2000) < 0.6).repeat(3) ^ (rng.random(6000) < 0.2)
    assert tally(np.arange(2000).repeat(3), is_yes).error_rate == pytest.approx(0.2, abs=0.02)


def test_reliability_is_the_posterior_of_the_majority():
    votes = Votes(n_yes=np.array([1, 1]), n_no=np.array([0, 3]), error_rate=0.2)
    majority_is_right = np.array([0.8, 0.8**3 * 0.2 / (0.8**3 * 0.2 + 0.2**3 * 0.8)])
    assert votes.reliability == pytest.approx(2 * majority_is_right - 1)
