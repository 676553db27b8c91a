"""Cross-validation folds of pairs that share no row."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.errors import InputError
from sdulearn.core.pairs import Supervision, linked_groups
from sdulearn.core.types import Mask, Positions

# A deal of single rows is random, so one that lacks a kind of pair is worth repeating.
_N_DEALS_OF_SINGLE_ROWS = 5
_FOLD_COUNTS = (5, 3, 2)


@dataclass(frozen=True)
class Folds:
    """A fold for every row. A pair whose rows are in two folds is held out in neither."""

    supervision: Supervision
    fold_of_row: Positions
    count: int

    def masks(self) -> tuple[Mask, Mask]:
        """Which pairs each fold trains on and which it holds out, both (n_pairs, n_folds)."""
        folds_of_pair = self.fold_of_row[self.supervision.pairs]
        in_fold = folds_of_pair[..., None] == np.arange(self.count)  # (n_pairs, 2, n_folds).
        return ~in_fold.any(axis=1), in_fold.all(axis=1)

    def __iter__(self) -> Iterator[tuple[Supervision, Supervision]]:
        """The training and the held-out supervision of each fold."""
        train, held_out = self.masks()
        unlabeled = self.supervision.unlabeled
        for fold in range(self.count):
            in_fold = self.fold_of_row[unlabeled] == fold
            yield (
                self.supervision.select(train[:, fold], unlabeled[~in_fold]),
                self.supervision.select(held_out[:, fold], unlabeled[in_fold]),
            )


def most_folds(supervision: Supervision, n_rows: int, rng: np.random.Generator) -> Folds:
    """Five folds of a table of `n_rows`, or fewer where hub rows allow no more."""
    n_rarer_kind = min(len(supervision.similar), len(supervision.dissimilar))
    for n_folds in _FOLD_COUNTS:
        try:
            folds = make_folds(supervision, n_folds, rng)
        except InputError:
            # So few pairs of a kind would be no basis for a choice in fewer folds either.
            if n_folds == _FOLD_COUNTS[-1] or 0 < n_rarer_kind < n_folds:
                raise
        else:
            break
    # Extend the fold ids to labelled rows that are in no pair.
    return replace(folds, fold_of_row=np.resize(folds.fold_of_row, n_rows))


def folds_of_random_pairs(supervision: Supervision, n_rows: int, rng: np.random.Generator) -> Folds:
    """Five folds that keep the random pairs whole where they can, and deal other rows singly."""
    n_folds = _FOLD_COUNTS[0]
    at_random = supervision.drawn_at_random()
    if supervision.is_chosen is not None and at_random.has_both_kinds:
        with suppress(InputError):
            return replace(_make_folds(at_random, n_rows, n_folds, rng), supervision=supervision)
    return Folds(supervision, rng.permutation(n_rows) % n_folds, n_folds)


def make_folds(supervision: Supervision, n_folds: int, rng: np.random.Generator) -> Folds:
    """A stratified group k-fold of the rows: each fold holds out every kind of pair there is.

    Only random pairs can estimate, so if they are enough, the deal spreads those. It keeps chosen
    pairs whole too, unless they link too many rows for that.
    """
    n_rows = int(supervision.rows[-1]) + 1
    at_random = supervision.drawn_at_random()
    if supervision.is_chosen is None or not at_random.has_both_kinds:
        return _make_folds(supervision, n_rows, n_folds, rng)

    group_of_row = linked_groups(supervision.pairs, n_rows)
    largest_group = _count_pairs_within(group_of_row, supervision.pairs).max()
    if largest_group <= len(supervision.pairs) / n_folds:
        folds = Folds(at_random, _deal(group_of_row, at_random, n_folds, rng), n_folds)
        if _is_usable(folds):
            return replace(folds, supervision=supervision)
    with suppress(InputError):
        return replace(_make_folds(at_random, n_rows, n_folds, rng), supervision=supervision)
    return _make_folds(supervision, n_rows, n_folds, rng)


def _make_folds(
    supervision: Supervision, n_rows: int, n_folds: int, rng: np.random.Generator
) -> Folds:
    for name in ("similar", "dissimilar"):
        n_pairs = len(supervision.sets[name])
        if 0 < n_pairs < n_folds:
            raise InputError(
                f"{n_pairs} {name} pairs are too few for {n_folds} folds. "
                f"Collect at least {n_folds} {name} pairs."
            )
    pairs = supervision.pairs
    for group_of_row in _groupings(pairs, n_rows):
        fold_of_row = _deal(group_of_row, supervision, n_folds, rng)
        folds = Folds(supervision, fold_of_row, n_folds)
        if _is_usable(folds):
            return folds
    n_uses = np.bincount(pairs.ravel())
    raise InputError(
        f"The pairs cannot be split into {n_folds} folds that share no row: row {n_uses.argmax()} "
        f"alone is in {n_uses.max()} of the {len(pairs)} pairs. Add pairs among other rows."
    )


def _is_usable(folds: Folds) -> bool:
    """Whether every fold holds out each kind of pair, and has enough pairs left to train on."""
    train, held_out = folds.masks()
    is_similar = folds.supervision.is_similar
    for is_kind in (is_similar, ~is_similar):
        if is_kind.any() and not held_out[is_kind].any(axis=0).all():
            return False
    # If single rows are dealt, a fold trains on about this share of the pairs.
    expected_share = (1 - 1 / folds.count) ** 2
    return bool(train.mean(axis=0).min() >= expected_share / 2)


def _groupings(pairs: Positions, n_rows: int) -> Iterator[Positions]:
    """Ways to keep rows together, from one that loses no pair to those that lose most.

    Each is the group of every row, as (n_rows,).
    """
    yield linked_groups(pairs, n_rows)
    yield _groups_around_hubs(pairs, n_rows)
    for _ in range(_N_DEALS_OF_SINGLE_ROWS):
        yield np.arange(n_rows)


def _groups_around_hubs(pairs: Positions, n_rows: int) -> Positions:
    """Let each row follow the busiest row that it is paired with, for hubs link everything."""
    rows = pairs.ravel()
    partners = pairs[:, ::-1].ravel()
    # A rank orders the rows by their number of pairs, and its remainder by n_rows is the row.
    rank = np.bincount(rows, minlength=n_rows) * n_rows + np.arange(n_rows)
    highest_rank = rank.copy()
    np.maximum.at(highest_rank, rows, rank[partners])
    leader = highest_rank % n_rows
    # A hub that is paired with a busier one must stay with its own followers.
    hubs = np.unique(leader)
    leader[hubs] = hubs
    return leader


def _deal(
    group_of_row: Positions, supervision: Supervision, n_folds: int, rng: np.random.Generator
) -> Positions:
    """The fold of each row. Groups are dealt like cards, sorted so that both kinds are spread."""
    n_groups = len(group_of_row)  # Group numbers lie below this, and some are unused.
    n_similar = _count_pairs_within(group_of_row, supervision.similar)
    n_dissimilar = _count_pairs_within(group_of_row, supervision.dissimilar)
    # The last key sorts first: most dissimilar pairs, then most similar pairs, then at random.
    order = np.lexsort((rng.random(n_groups), -n_similar, -n_dissimilar))
    fold_of_group = np.empty(n_groups, np.int64)
    fold_of_group[order] = np.arange(n_groups) % n_folds
    return fold_of_group[group_of_row]


def _count_pairs_within(group_of_row: Positions, pairs: Positions) -> NDArray[np.intp]:
    """For each group, how many of the pairs have both rows in it."""
    first, second = group_of_row[pairs].T
    return np.bincount(first[first == second], minlength=len(group_of_row))
