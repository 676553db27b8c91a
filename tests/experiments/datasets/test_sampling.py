"""Pairs and test sets drawn from labelled rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdulearn.experiments.datasets.sampling import draw_supervision, split_rows

Y = np.arange(20_000) % 2


def draw(n_pairs=3000, n_unlabeled=2000, prior=0.7, wrong_answers=0.0, seed=0):
    sizes = {"n_pairs": n_pairs, "n_unlabeled": n_unlabeled}
    rng = np.random.default_rng(seed)
    return draw_supervision(Y, **sizes, prior=prior, wrong_answers=wrong_answers, rng=rng)


def split(X, scaling="feature", most_test_rows=10_000):
    settings = {"prior": 0.7, "test_share": 0.2, "most_test_rows": most_test_rows}
    return split_rows(X, Y, **settings, scaling=scaling, rng=np.random.default_rng(0))


@given(st.floats(0.2, 0.8), st.integers(0, 99))
def test_a_draw_has_the_share_and_true_answers_and_repeats_no_row(prior, seed):
    drawn = draw(prior=prior, seed=seed)
    assert len(drawn.rows) == 8000
    assert Y[drawn.rows].mean() == pytest.approx(prior, abs=1e-3)
    np.testing.assert_array_equal(np.equal(*Y[drawn.pairs].T), drawn.answers > 0)
    assert len(drawn.similar) / 3000 == pytest.approx(prior**2 + (1 - prior) ** 2, abs=0.04)


def test_wrong_answers_come_at_their_rate():
    drawn = draw(wrong_answers=0.2)
    assert np.mean(np.equal(*Y[drawn.pairs].T) != (drawn.answers > 0)) == pytest.approx(
        0.2, abs=0.02
    )


def test_more_pairs_than_the_rows_allow_are_refused():
    with pytest.raises(ValueError, match=r"need 20,000 rows.*allow 14,285"):
        draw(n_pairs=9000)


def test_the_test_set_is_apart_and_at_the_share():
    parts = split(np.arange(len(Y))[:, None], "none", most_test_rows=1000)
    assert not np.intersect1d(parts.X_train, parts.X_test).size
    assert (len(parts.y_train), len(parts.y_test), parts.y_test.sum()) == (16_000, 1000, 700)
    np.testing.assert_array_equal(parts.y_test, Y[parts.X_test[:, 0].astype(int)])


@pytest.mark.parametrize("scaling", ["feature", "shared"])
def test_test_rows_do_not_reach_the_scaling(scaling):
    X = np.random.default_rng(0).random((len(Y), 3)) * [1, 10, 0]
    spoiled = X.copy()
    spoiled[split(np.arange(len(Y))[:, None], "none").X_test[:, 0].astype(int)] = 1e6
    scaled = split(X, scaling).X_train
    np.testing.assert_array_equal(split(spoiled, scaling).X_train, scaled)
    np.testing.assert_allclose(scaled.max(axis=0), [1 if scaling == "feature" else 0.1, 1, 0], 0.01)


def test_many_classes_keep_their_shares_in_the_test_set_and_in_the_pairs():
    shares = np.array([0.5, 0.3, 0.15, 0.05])
    y = np.repeat(np.arange(4), (20_000 * shares).astype(int))
    rng = np.random.default_rng(0)
    sizes = {"test_share": 0.2, "most_test_rows": 10_000}
    rows = split_rows(np.arange(len(y))[:, None], y, prior=None, **sizes, scaling="none", rng=rng)
    assert len(np.union1d(rows.X_train, rows.X_test)) == len(y)
    np.testing.assert_allclose(np.bincount(rows.y_test) / 4000, shares)

    settings = {"n_pairs": 6000, "prior": None, "wrong_answers": 0.1, "rng": rng}
    drawn = draw_supervision(rows.y_train, n_unlabeled=4000, **settings)
    is_same = np.equal(*rows.y_train[drawn.pairs].T)
    assert len(drawn.rows) == 16_000
    assert is_same.mean() == pytest.approx(shares @ shares, abs=0.02)
    assert np.mean(is_same != (drawn.answers > 0)) == pytest.approx(0.1, abs=0.015)
    with pytest.raises(ValueError, match="16,001 rows"):
        draw_supervision(rows.y_train, n_unlabeled=4001, **settings)
