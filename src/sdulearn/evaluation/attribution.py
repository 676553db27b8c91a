"""Which columns a model's scores depend on: in each row, and over a table. No label is read.

A column is a slice of the features, so that a one-hot category is replaced as a whole. The model
is only asked for scores, so any model will do.
"""

from collections.abc import Callable, Sequence

import numpy as np

from sdulearn.core.arrays import blocks, read_rows
from sdulearn.core.devices import CPU
from sdulearn.core.nystrom import rows_in_a_mean
from sdulearn.core.types import Floats, Matrix

ClassScores = Callable[[Floats], Floats]
"""From rows of shape (n_rows, n_features) to scores of shape (n_rows, n_classes)."""

MAX_COLUMNS = 1000
"""Each column costs scores of its own, so the time grows with the square of the width."""

# Each costs two scores for every column of an explained row.
_N_REFERENCE_ROWS = 16
# A sample of this many rows places a column's quantiles well enough.
_MAX_SAMPLED_ROWS = 2000
# The importances share this many scores among the columns,
_N_SHUFFLED_CELLS = 30_000
# but each column gets this many, however wide the table is.
_MIN_SHUFFLED_ROWS = 30
# 16 MB of rows for the model to score at once.
_NUMBERS_PER_CALL = 2_000_000
# A row gets the same explanation whenever, and beside whichever rows, it is explained.
_SEED = 0


def reference_rows(X: Matrix, columns: Sequence[slice], averaged: Sequence[int] = ()) -> Floats:
    """A few made-up rows, in which each column's values are spread as they are in `X`.

    They are a Latin hypercube sample: evenly spaced quantiles of each column, in a random order.
    The `averaged` features are means of the rows around each quantile, so that none is an item's.
    """
    rng = np.random.default_rng(_SEED)
    sample = _sample_rows(X, _MAX_SAMPLED_ROWS, rng)
    levels = (np.arange(_N_REFERENCE_ROWS) + 0.5) / _N_REFERENCE_ROWS
    ranks = (levels * len(sample)).astype(np.int64)
    reference = np.empty((_N_REFERENCE_ROWS, X.shape[1]))
    n_averaged = rows_in_a_mean(len(sample))
    for column in columns:
        ascending = np.lexsort(sample[:, column].T[::-1])
        width = n_averaged if column.start in averaged else 1
        starts = rng.permutation(ranks).clip(max=len(sample) - width)
        reference[:, column] = sample[ascending[starts[:, None] + np.arange(width)], column].mean(1)
    return reference


def shapley_values(
    class_scores: ClassScores, X: Matrix, columns: Sequence[slice], reference: Floats
) -> Floats:
    """What each column adds to each score, as (n_rows, n_columns, n_classes).

    A walk turns a reference row into the explained row, one column at a time, and credits each
    column with the change of the scores at its step. Every reference row is walked in one random
    order and in its reverse (antithetic permutation sampling). That is exact unless three or more
    columns interact, and a row's values always add up to its scores less the reference rows' mean.
    """
    rng = np.random.default_rng(_SEED)
    start_scores = class_scores(reference)
    n_rows, n_features = X.shape
    totals = np.zeros((n_rows, len(columns), start_scores.shape[1]))
    widths = [column.stop - column.start for column in columns]
    for start, start_score in zip(reference, start_scores, strict=True):
        forwards = rng.permutation(len(columns))
        for step_of_column in (forwards, len(columns) - 1 - forwards):
            # (n_steps, n_features): which features are the explained row's after each step.
            is_reached = step_of_column.repeat(widths) <= np.arange(len(columns))[:, None]
            rows_per_call = max(1, _NUMBERS_PER_CALL // is_reached.size)
            for block in blocks(n_rows, n_features, CPU, max_rows=rows_per_call):
                rows = read_rows(X, block, CPU).numpy()
                path = np.where(is_reached, rows[:, None, :], start)
                scores = class_scores(path.reshape(-1, n_features))
                scores = scores.reshape(len(rows), len(columns), -1) - start_score
                totals[block] += np.diff(scores, axis=1, prepend=0)[:, step_of_column]
    return totals / (2 * len(reference))


def permutation_importances(
    class_scores: ClassScores, X: Matrix, columns: Sequence[slice]
) -> Floats:
    """How far shuffling each column moves the classes' scores against each other, as shares of 1.

    They are all 0 for a model that depends on no column.
    """
    rng = np.random.default_rng(_SEED)
    n_rows = max(_MIN_SHUFFLED_ROWS, _N_SHUFFLED_CELLS // len(columns))
    sample = _sample_rows(X, min(n_rows, _MAX_SAMPLED_ROWS), rng)
    scores = class_scores(sample)
    movements = np.empty(len(columns))
    for index, column in enumerate(columns):
        shuffled = sample.copy()
        shuffled[:, column] = np.roll(sample[:, column], 1, axis=0)  # The sample has no order.
        movements[index] = np.ptp(class_scores(shuffled) - scores, axis=1).mean()
    return movements / (movements.sum() or 1.0)


def _sample_rows(X: Matrix, max_rows: int, rng: np.random.Generator) -> Floats:
    """Dense rows of `X`, in a random order."""
    return read_rows(X, rng.permutation(X.shape[0])[:max_rows], CPU).numpy()
