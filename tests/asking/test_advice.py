from itertools import permutations

import numpy as np
import pytest

from sdulearn.asking.advice import share_moved


@pytest.mark.parametrize(("n_before", "n_after"), [(3, 3), (2, 4), (4, 2)])
def test_the_share_moved_is_that_of_the_best_renaming(n_before, n_after):
    rng = np.random.default_rng(0)
    before = rng.integers(n_before, size=60)
    after = rng.integers(n_after, size=60)
    by_brute_force = min(
        np.mean(np.array(names)[after] != before) for names in permutations(range(4))
    )
    assert share_moved(before, after) == pytest.approx(by_brute_force)
