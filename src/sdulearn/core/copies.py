"""Find the rows that are copies of others, exact or near, so that each item counts once.

A held-out row whose copy has trained tests a model's memory. Copies show as a gap among the
distances: many rows have others within some radius, and hardly any more within twice that.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances

from sdulearn.core.arrays import blocks, read_rows
from sdulearn.core.devices import CPU
from sdulearn.core.labels import NO_LABELS, Labels
from sdulearn.core.pairs import Supervision, evenly_spaced, linked_groups
from sdulearn.core.types import Floats, Matrix, Positions

# Rows are sorted along one direction, and compared within slabs of this many.
_SLAB_ROWS = 4096
# The distances from this many rows show whether one row in twenty has a copy.
_N_PROBES = 256
# Fewer close pairs than this make a gap by chance.
_MIN_CLOSE_PAIRS = 10
# Twice the radius may hold this many times as many pairs. Rows along a line would give 2.
_MAX_GROWTH = 1.25
# As shares of the median distance: what rounding can do, and the furthest that a copy may lie.
_EXACT = 1e-5
_NEAR = 0.15
# A row with more near copies than this is in a tight cluster, from which new rows will come too.
_MAX_NEAR_COPIES = 9
# In a column, copies differ by up to this many times their typical difference.
_COLUMN_TOLERANCE = 3.0
# Rows that chance would repeat at this share of the rate that is seen are different items.
_MAX_SHARE_BY_CHANCE = 0.1


def find_originals(X: Matrix, rows: Positions) -> Positions:
    """For each row of `X`, the first of its copies among the sorted `rows`, or else itself."""
    originals = np.arange(X.shape[0])
    slabs = _slabs(X, rows)
    radius = _radius_of_copies(X, slabs[len(slabs) // 2], sample=evenly_spaced(rows, _N_PROBES))
    if radius is None:
        return originals
    links = np.concatenate([_pairs_within(X, slab, radius) for slab in slabs])
    group_of_row = linked_groups(links, len(originals))
    return np.unique(group_of_row, return_index=True)[1][group_of_row]


def originals_in(X: Matrix, supervision: Supervision) -> Positions:
    """`find_originals`, unless most similar pairs are of copies, which are then the classes."""
    originals = find_originals(X, supervision.rows)
    are_copies = np.equal(*originals[supervision.similar].T)
    return np.arange(len(originals)) if 2 * are_copies.sum() > len(are_copies) else originals


def without_copies(supervision: Supervision, originals: Positions) -> Supervision:
    """The same, with each row's original in its place. A pair of two copies says nothing."""
    pairs = originals[supervision.pairs]
    renamed = replace(
        supervision,
        similar=pairs[supervision.is_similar],
        dissimilar=pairs[~supervision.is_similar],
    )
    is_unlabeled = np.zeros(len(originals), bool)
    is_unlabeled[originals[supervision.unlabeled]] = True
    is_unlabeled[pairs[pairs != supervision.pairs]] = False
    return renamed.select(np.not_equal(*pairs.T), np.flatnonzero(is_unlabeled))


def count_once(
    X: Matrix, supervision: Supervision, labels: Labels = NO_LABELS
) -> tuple[Supervision, Labels]:
    """Both without copies."""
    originals = originals_in(X, supervision.including(labels.rows))
    if (originals == np.arange(len(originals))).all():
        return supervision, labels
    rows, firsts = np.unique(originals[labels.rows], return_index=True)
    kept = Labels(labels.classes, rows, labels.codes[firsts])
    return without_copies(supervision, originals), kept


def _slabs(X: Matrix, rows: Positions) -> list[Positions]:
    """The rows in parts of about one size, with most copies in the part of their original."""
    if len(rows) <= _SLAB_ROWS:
        return [rows]
    direction = np.random.default_rng(0).standard_normal(X.shape[1])
    heights = [X[rows[block]] @ direction for block in blocks(len(rows), X.shape[1], CPU)]
    return np.array_split(rows[np.concatenate(heights).argsort()], -(-len(rows) // _SLAB_ROWS))


def _radius_of_copies(X: Matrix, slab: Positions, *, sample: Positions) -> float | None:
    """The distance within which rows are copies, or None if there are too few to matter."""
    probes = evenly_spaced(np.arange(len(slab)), _N_PROBES)
    distances = _distances(X, slab[probes], slab)
    distances[np.arange(len(probes)), probes] = np.inf
    typical = float(np.median(distances[:, :_N_PROBES]))
    close = np.sort(distances[distances < 2 * _NEAR * typical]).clip(min=_EXACT * typical)

    n_within = np.arange(1, len(close) + 1)
    is_gap = np.searchsorted(close, 2 * close, side="right") <= _MAX_GROWTH * n_within
    are_few = (close == _EXACT * typical) | (n_within <= _MAX_NEAR_COPIES * len(probes))
    radii = close[is_gap & are_few & (n_within >= _MIN_CLOSE_PAIRS) & (close < _NEAR * typical)]
    if not len(radii):
        return None

    radius = 1.5 * float(radii[-1])  # In the middle of the gap.
    probe, other = np.nonzero(distances <= radius)
    pairs = evenly_spaced(np.column_stack([slab[probes[probe]], slab[other]]), _N_PROBES)
    by_chance = len(slab) * _chance_of_agreeing(X, pairs, sample)
    return radius if by_chance < _MAX_SHARE_BY_CHANCE * len(probe) / len(probes) else None


def _chance_of_agreeing(X: Matrix, pairs: Positions, sample: Positions) -> float:
    """How often two rows would agree as closely as these `pairs` do, with independent columns.

    A few columns of categories repeat their rows, and will repeat them in new data too.
    """
    first, second, rows = (read_rows(X, some, CPU).numpy() for some in (*pairs.T, sample))
    tolerances = _COLUMN_TOLERANCE * np.sqrt(np.square(first - second).mean(axis=0))
    varies = np.ptp(rows, axis=0) > tolerances
    rows, tolerances = rows[:, varies], tolerances[varies]
    return float(np.mean([(np.abs(rows - row) <= tolerances).mean(axis=0).prod() for row in rows]))


def _pairs_within(X: Matrix, slab: Positions, radius: float) -> Positions:
    """(n_pairs, 2): each of the slab's rows, with the first that is within `radius` of it."""
    firsts = [
        (_distances(X, slab[block], slab) <= radius).argmax(axis=1)
        for block in blocks(len(slab), len(slab), CPU)
    ]
    return np.column_stack([slab, slab[np.concatenate(firsts)]])


@np.errstate(over="ignore", invalid="ignore")  # Rows that are too far to measure are no copies.
def _distances(X: Matrix, rows: Positions, others: Positions) -> Floats:
    first, second = X[rows].astype(np.float64), X[others].astype(np.float64)
    if sparse.issparse(X):
        return euclidean_distances(first, second)
    # Large offsets would cost the digits of the differences.
    origin = np.median(second[:_N_PROBES], axis=0)
    return euclidean_distances(first - origin, second - origin)
