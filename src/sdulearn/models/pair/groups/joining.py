"""Join rows by their answers: greedy correlation clustering, and which parts are classes."""

from collections import defaultdict

import numpy as np
from scipy import sparse

from sdulearn.core.types import Floats, Indices, Mask

# So many tries are modelled. A row's class is hardly ever further down its list.
_MAX_TRIES = 10
# Before any answer, try r is taken to get a "yes" with this chance over r, as if seen twice.
_FIRST_CHANCE = 0.4
_PRIOR_TRIES = 2
# A try with a smaller chance is not worth its question.
_MIN_CHANCE = 0.07
# A bar that rose higher would dissolve the groups that had been founded under a lower one.
_MAX_REFUSALS_TO_FOUND = 2


def join(n_rows: int, pairs: Indices, votes: Floats, *, lead: float) -> Indices:
    """(n_rows,): each row's part. Two parts join where "yes" leads in all the `votes` between them.

    It must do so by `lead`, unless one is a single row. The pairs are taken in their order, so the
    surest go first: a later wrong "yes" does not join two parts that have grown.
    """
    parent = list(range(n_rows))
    sizes = [1] * n_rows
    between: list[dict[int, float]] = [defaultdict(float) for _ in range(n_rows)]
    for (first, second), vote in zip(pairs.tolist(), votes.tolist(), strict=True):
        between[first][second] += vote
        between[second][first] += vote

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    def absorb(kept: int, dropped: int) -> None:
        parent[dropped] = kept
        sizes[kept] += sizes[dropped]
        for other, total in between[dropped].items():
            del between[other][dropped]
            if other != kept:
                between[kept][other] += total
                between[other][kept] += total

    has_changed = True
    while has_changed:
        has_changed = False
        for pair in pairs[votes > 0].tolist():
            smaller, larger = sorted(map(root, pair), key=sizes.__getitem__)
            total = 0 if smaller == larger else between[smaller][larger]
            if total > 0 and (sizes[smaller] == 1 or total >= lead):
                absorb(larger, smaller)
                has_changed = True
    return np.unique([root(row) for row in range(n_rows)], return_inverse=True)[1]


def net_votes(parts: Indices, n_parts: int, pairs: Indices, votes: Floats) -> sparse.csr_array:
    """(n_parts, n_parts): "yes" less "no" between each two different parts."""
    first, second = parts[pairs].T
    apart = first != second
    one_way = sparse.csr_array((votes[apart], (first[apart], second[apart])), (n_parts, n_parts))
    return one_way + one_way.T


def count_tries(n_refusals: Indices, has_joined: Mask, error_rate: float) -> tuple[int, int]:
    """After how many "no" a row founds a group, and after how many to stop asking.

    They are learned from the tries at which "yes" has come, to the rows that sought new classes.
    """
    tries = np.arange(1, _MAX_TRIES + 1)
    n_hits = np.bincount(n_refusals[has_joined], minlength=_MAX_TRIES)[:_MAX_TRIES]
    n_asked = n_hits + (n_refusals[:, None] >= tries).sum(axis=0)
    n_right_hits = (n_hits - error_rate * n_asked).clip(min=0) / (1 - 2 * error_rate)
    chances = (n_right_hits + _PRIOR_TRIES * _FIRST_CHANCE / tries) / (n_asked + _PRIOR_TRIES)
    # [r]: the chance that no try after the first r gets a "yes".
    none_later = np.append(np.cumprod(1 - chances.clip(max=1)[::-1])[::-1], 1)
    to_found = max(int(np.argmax(none_later >= 0.5)), 1)
    to_stop = 2 + int(np.argmax(np.append(chances, 0)[2:] < _MIN_CHANCE))
    return min(to_found, _MAX_REFUSALS_TO_FOUND), max(to_stop, to_found)


def select_classes(
    differs: sparse.csr_array, needed: Indices, strengths: Indices, allowed: range
) -> Mask:
    """The parts that differ from as many other classes as `needed`, or from all. It is a k-core.

    `differs` is (n_parts, n_parts). The parts of the least `strengths` go first, and as many stay
    as are `allowed`.
    """
    is_class = np.ones(len(needed), bool)
    weakest_first = np.argsort(strengths, kind="stable")
    while (n_classes := int(is_class.sum())) > allowed[0]:
        falls_short = is_class & (differs @ is_class < np.minimum(needed, n_classes - 1))
        if not falls_short.any() and n_classes <= allowed[-1]:
            break
        candidates = weakest_first[(falls_short if falls_short.any() else is_class)[weakest_first]]
        # Dropping a part makes it easier for others to differ from all, so the last go one by one.
        n_dropped = min(len(candidates), n_classes - allowed[0]) // 4 if falls_short.any() else 1
        is_class[candidates[: max(n_dropped, 1)]] = False
    # A part may have gone while the others were many, and yet differ from all that are left.
    while is_class.sum() < allowed[-1]:
        returning = ~is_class & (differs @ is_class == is_class.sum())
        if not returning.any():
            break
        is_class[np.where(returning, strengths, -1).argmax()] = True
    return is_class
