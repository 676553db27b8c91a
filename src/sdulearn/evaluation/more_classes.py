"""Test whether the answers on random pairs fit two classes, given a classifier of two.

Let m be the mean true class, as ±1, of the rows in a predicted class. With two classes, the mean
answer on a pair of predicted classes is the product of their m, times the answers' reliability. So
the mean answers within each class multiply to the square of the mean answer between them, however
poor the classifier is. A third class lowers that product.
"""

import numpy as np

from sdulearn.core.arrays import Mask
from sdulearn.core.pairs import Supervision

_N_DRAWS = 2000
# Jeffreys' prior on each share of "yes".
_PRIOR_COUNT = 0.5


def chance_of_more_classes(at_random: Supervision, is_positive: Mask) -> float:
    """The posterior chance that the product falls short. `is_positive` are (n_rows,) predictions.

    Pairs of which too many similar ones were discarded fall short too.
    """
    n_positive_members = is_positive[at_random.pairs].sum(axis=1)
    counts = np.full((2, 3), _PRIOR_COUNT)
    places = (at_random.is_similar.astype(np.int64), n_positive_members)
    np.add.at(counts, places, 1)
    n_no, n_yes = counts
    shares_of_yes = np.random.default_rng(0).beta(n_yes, n_no, size=(_N_DRAWS, 3))
    within_first, between, within_second = (2 * shares_of_yes - 1).T
    is_short = within_first * within_second < between**2
    return float(np.mean(is_short | (within_first + within_second < 0)))
