"""How many errors a check misses, because it can ask only about rows that the model was not taught.

Chosen questions take the hard rows, so on a small table the others are far easier than new ones.
A row counts as hard if a kernel model of the other rows' groups puts it in another group. That is
known of the taught rows too, which gives the difference estimator of survey sampling.
"""

import numpy as np
from sklearn.metrics import euclidean_distances

from sdulearn.core.types import Indices, Mask, Matrix, Positions

# The kernel matrix of so many rows is inverted in under a second.
_MAX_ROWS = 2000
_RIDGE = 0.3


def missed_errors(X: Matrix, groups: Indices, *, taught: Positions, free: Positions) -> float:
    """The share of hard rows in the table, less that among the `free` ones, or else 0.

    Both sets are in random order, and hold no copies.
    """
    kept_share = min(_MAX_ROWS / (len(taught) + len(free)), 1)
    taught, free = (rows[: round(kept_share * len(rows))] for rows in (taught, free))
    if not len(taught) or not len(free):
        return 0.0
    rows = np.concatenate([free, taught])
    is_hard = _is_hard(X[rows], groups[rows])
    return max(float(is_hard.mean() - is_hard[: len(free)].mean()), 0.0)


def _is_hard(X: Matrix, groups: Indices) -> Mask:
    """By the closed form of kernel ridge regression's leave-one-out predictions."""
    squares = euclidean_distances(X.astype(np.float64), squared=True)
    kernel = np.exp(-squares / np.median(squares[squares > 0]))
    inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(kernel)))
    targets = np.eye(groups.max() + 1)[groups]
    left_out = targets - inverse @ targets / np.diag(inverse)[:, None]
    return left_out.argmax(axis=1) != groups
