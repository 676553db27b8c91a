"""Where the training rows lie, and which new rows are far outside that."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from sdulearn.core.arrays import blocks, read_rows
from sdulearn.core.devices import CPU
from sdulearn.core.errors import OutsideDataWarning, warn_data
from sdulearn.core.pairs import evenly_spaced
from sdulearn.core.types import Floats, Matrix, Positions

UNCOVERED_SHARE = 0.04
"""Of ordinary rows, a model that looks for new classes marks this share too."""

# The ranges come from this many cells at most, so that a large table is not read once more,
_MAX_CELLS = 2_000_000
# but from no fewer rows than this, however wide they are.
_MIN_ROWS = 500


def feature_ranges(X: Matrix, rows: Positions) -> Floats:
    """The least and the greatest value of each feature among `rows`, as (2, n_features)."""
    n_features = X.shape[1]
    rows = evenly_spaced(rows, max(_MIN_ROWS, _MAX_CELLS // n_features))
    extremes = []
    for block in blocks(len(rows), n_features, CPU):
        points = read_rows(X, rows[block], CPU)
        extremes += [points.amin(dim=0), points.amax(dim=0)]
    return torch.stack(torch.stack(extremes).aminmax(dim=0)).numpy()


def distance_outside(X: Matrix, ranges: Floats) -> Floats:
    """Each row's ℓ₂ distance from the box that `feature_ranges` spans, as (n_rows,)."""
    n_rows, n_features = X.shape
    low, high = torch.tensor(ranges)
    distances = np.empty(n_rows)
    for block in blocks(n_rows, n_features, CPU):
        points = read_rows(X, block, CPU)
        distances[block] = points.sub_(points.clamp(low, high)).norm(dim=1).numpy()
    return distances


def warn_of_outside_rows(n_outside: int, n_rows: int, usual_share: float = 0.0) -> None:
    """Give one warning for all such rows, if they are clearly more than the `usual_share`."""
    expected = usual_share * n_rows
    if n_outside > 2 * expected + 3 * expected**0.5:
        message = (
            f"{n_outside:,} of {n_rows:,} rows lie far outside the training data, "
            "so their predictions are guesses, however large their scores and radii. Check their "
            "values and units, and whether they are of a new class."
        )
        warn_data(message, OutsideDataWarning)


@contextmanager
def ignoring_outside_rows() -> Iterator[None]:
    """Silence that warning, for rows that are not the user's: attacked ones, or a fold's."""
    with warnings.catch_warnings(action="ignore", category=OutsideDataWarning):
        yield
