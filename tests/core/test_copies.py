"""Copies of a row are found, and rows that are merely alike are not."""

import numpy as np
import pytest
from scipy import sparse

from sdulearn.core.copies import find_originals

RNG = np.random.default_rng(0)


def originals_of(X):
    return find_originals(X, np.arange(X.shape[0]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_exact_and_near_copies_get_their_first_listing(form, noise):
    items = RNG.permutation(np.arange(200).repeat(3))
    X = RNG.normal(size=(200, 10))[items] + RNG.normal(0, noise, (600, 10))
    first_listings = np.unique(items, return_index=True)[1]
    np.testing.assert_array_equal(originals_of(form(X)), first_listings[items])


@pytest.mark.parametrize(
    "X",
    [
        RNG.normal(size=(3000, 2)),
        RNG.integers(3, size=(600, 3)).astype(float),
        RNG.normal(np.arange(600)[:, None] % 6 * 100, 1, (600, 5)),
    ],
    ids=["dense", "few categories", "tight clusters"],
)
def test_rows_that_are_alike_by_chance_are_different_items(X):
    np.testing.assert_array_equal(originals_of(X), np.arange(len(X)))
