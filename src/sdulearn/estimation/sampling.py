"""Statistics of how pairs were collected. They are z-scores, near 0 under random sampling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import euclidean_distances

from sdulearn.backend.arrays import Matrix
from sdulearn.backend.blocks import blocks, read_rows
from sdulearn.backend.devices import CPU
from sdulearn.estimation.likeness import (
    Floats,
    Likeness,
    dyadic_variance,
    likeness_of_kernel,
)
from sdulearn.supervision.pairs import Positions, Supervision, evenly_spaced

Mask = NDArray[np.bool_]

# The distances between all their members are held at once.
_MAX_PAIRS_OF_A_KIND = 500
# As many rows as those pairs have, so that neither side limits a comparison of the two.
_MAX_UNLABELED_ROWS = 2000
# A sparse table is made dense in this many of its fullest columns.
_MAX_SPARSE_COLUMNS = 1000
# Two rows are neighbours if they are closer than this share of all pairs of rows.
_NEIGHBOUR_QUANTILE = 0.1
# The quantiles of the distances come from this many rows.
_N_QUANTILE_ROWS = 40
# The kernel is as good as 0 beyond this, and an outlier's exponent would overflow.
_MAX_EXPONENT = 50
# Neighbours show so plainly that this many pairs of each kind are enough to find them.
_N_SCREENED_PAIRS = 100
# Chance goes this far about once in a billion times.
_CERTAIN_STANDARD_ERRORS = 6
# This many random pairs tie distant regions together, whatever the chosen ones are like.
_MIN_ANCHORING_PAIRS = 20


@dataclass(frozen=True)
class Sample:
    """Few enough pairs and unlabeled rows for the tests, with the rows that they index."""

    supervision: Supervision
    rows: Positions
    """(n_rows,): positions in the whole table."""
    X: Matrix
    """(n_rows, n_features)."""


@dataclass(frozen=True)
class Distances:
    """Two measures of how close the members of pairs lie."""

    closeness: Likeness
    """A wide Gaussian kernel, which is positive definite."""
    neighbours: Likeness
    """Whether they are neighbours. It shows a small share of very near pairs."""


def take_sample(X: Matrix, supervision: Supervision) -> Sample:
    """Evenly spaced pairs of each kind, and evenly spaced unlabeled rows."""
    sample = Supervision(
        similar=evenly_spaced(supervision.similar, _MAX_PAIRS_OF_A_KIND),
        dissimilar=evenly_spaced(supervision.dissimilar, _MAX_PAIRS_OF_A_KIND),
        unlabeled=evenly_spaced(supervision.unlabeled, _MAX_UNLABELED_ROWS),
    )
    rows, sample = sample.compact()
    return Sample(sample, rows, X[rows])


def measure_distances(sample: Sample) -> Distances:
    """Compare the distances within the pairs with those between all their members."""
    no_rows = sample.supervision.unlabeled[:0]
    rows, pairs = Supervision(
        sample.supervision.similar, sample.supervision.dissimilar, no_rows
    ).compact()
    squared = _squared_distances(sample.X[rows], sample.X[rows])
    near, median = _distance_quantiles(squared, [_NEIGHBOUR_QUANTILE, 0.5])
    # Single precision is plenty for a mean, and much quicker.
    closeness = np.exp((squared / -median).clip(min=-_MAX_EXPONENT).astype(np.float32))
    is_neighbour = (squared <= near).astype(np.float32)
    return Distances(
        closeness=likeness_of_kernel(pairs, closeness, step=0.0),
        neighbours=likeness_of_kernel(pairs, is_neighbour, step=1.0),
    )


def are_clearly_neighbours(X: Matrix, supervision: Supervision) -> bool:
    """Whether even the dissimilar pairs lie much closer than chance, and none are known as random.

    It changes how a model is fitted, so its bar is one that random pairs never reach.
    """
    n_random = len(supervision.drawn_at_random().pairs)
    if supervision.is_chosen is not None and n_random >= _MIN_ANCHORING_PAIRS:
        return False
    few = Supervision(
        similar=evenly_spaced(supervision.similar, _N_SCREENED_PAIRS),
        dissimilar=evenly_spaced(supervision.dissimilar, _N_SCREENED_PAIRS),
        unlabeled=supervision.unlabeled[:0],
    )
    closeness = measure_distances(take_sample(X, few)).closeness
    # A tolerance of the whole contrast leaves only what the dissimilar pairs add to the excess.
    return bool(closeness.excess((1.0, 1.0))[0] > _CERTAIN_STANDARD_ERRORS)


def column_traits(sample: Sample) -> Mask:
    """Whether each row is above each column's mean, as (n_rows, n_columns)."""
    X = sample.X
    if sparse.issparse(X):
        n_filled = np.bincount(X.indices, minlength=X.shape[1])
        X = X[:, np.argsort(-n_filled)[:_MAX_SPARSE_COLUMNS]]
    means = np.asarray(X.mean(axis=0)).ravel()
    row_blocks = blocks(X.shape[0], X.shape[1], CPU)
    return np.concatenate([read_rows(X, block, CPU).numpy() > means for block in row_blocks])


def shift_from_unlabeled(supervision: Supervision, traits: Mask) -> Floats:
    """How far each trait's share among the unlabeled rows is from any that the pairs allow.

    Random rows are a mixture of the members of similar and of dissimilar pairs, so that share lies
    between the shares in those two. `traits` is (n_rows, n_traits).
    """
    unlabeled = traits[supervision.unlabeled]
    share = unlabeled.mean(axis=0)
    pooled = traits.mean(axis=0)
    variance_of_row = pooled * (1 - pooled)

    def shift_of(pairs: Positions) -> Floats:
        in_pair = traits[pairs].mean(axis=1)
        mean = in_pair.mean(axis=0)
        observed = dyadic_variance((in_pair - mean) / len(pairs), pairs)
        # A rare trait that no pair happens to have shows no variance at all.
        variance = np.maximum(observed, variance_of_row / pairs.size) + 1 / len(pairs) ** 2
        return (mean - share) / np.sqrt(variance + variance_of_row / len(unlabeled))

    shifts = np.stack([shift_of(supervision.similar), shift_of(supervision.dissimilar)])
    return np.maximum(shifts.min(axis=0), -shifts.max(axis=0)).clip(min=0)


def excess_of_near_pairs(sample: Sample) -> float:
    """For similar pairs alone: how far their share of neighbours is above the most it can be.

    At least half of all pairs are similar, so neighbours are at most twice as common among them.
    """
    pairs = sample.supervision.similar
    firsts = sample.X[pairs[:, 0]]
    reference = sample.X[evenly_spaced(sample.supervision.unlabeled, _MAX_PAIRS_OF_A_KIND)]
    (near,) = _distance_quantiles(_squared_distances(reference, reference), [_NEIGHBOUR_QUANTILE])
    within = _squared_distances(firsts, sample.X[pairs[:, 1]]).diagonal()
    max_share = 2 * _NEIGHBOUR_QUANTILE
    error = np.sqrt(max_share * (1 - max_share) / len(pairs))
    return float((np.mean(within <= near) - max_share) / error)


def _squared_distances(first: Matrix, second: Matrix) -> Floats:
    if sparse.issparse(first):
        return euclidean_distances(
            first.astype(np.float64), second.astype(np.float64), squared=True
        )
    # Large offsets would cost the digits of the differences.
    origin = np.median(first[:_N_QUANTILE_ROWS], axis=0).astype(np.float64)
    return euclidean_distances(first - origin, second - origin, squared=True)


def _distance_quantiles(squared: Floats, quantiles: list[float]) -> Floats:
    """Quantiles of the distances between different rows, or ones if all rows are the same."""
    some = squared[evenly_spaced(np.arange(len(squared)), _N_QUANTILE_ROWS)]
    # Rounding leaves equal rows a little apart.
    different = some[some > 1e-12 * np.median(some)]
    return np.quantile(different, quantiles) if len(different) else np.ones(len(quantiles))
