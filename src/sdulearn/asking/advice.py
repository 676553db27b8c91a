"""Whether more answers will help: by how far the latest ones have moved the groups."""

from dataclasses import dataclass

import numpy as np

from sdulearn.asking.asked import AskedPairs
from sdulearn.asking.groups import Groups, find_groups_in
from sdulearn.asking.pool import Pool
from sdulearn.core.types import Indices
from sdulearn.evaluation.metrics import matching_names

# The groups are compared with those from at least this many answers before,
_MIN_RECENT_ANSWERS = 30
# and this share of them: ten answers move little after a thousand, however much is left to learn.
_MIN_RECENT_SHARE = 0.2
# About this share of the items moves by chance, across the borders between groups.
_MAX_SETTLED_SHARE = 0.03
# With fewer, groups may rest only because their borders have not been asked about.
_MIN_ANSWERS_PER_GROUP = 10
# Where classes overlap, items move for ever. After so many answers that gains little.
_MOST_ANSWERS = 300
_MOST_ANSWERS_PER_GROUP = 25


@dataclass(frozen=True)
class Advice:
    reason: str
    has_enough: bool = False


TOO_EARLY = Advice("It is too early to tell whether the groups have settled.")


def advise(pool: Pool, asked: AskedPairs, groups: Groups | None) -> Advice:
    """`groups` are those of all that was `asked`."""
    teaching = asked.teaching
    n_recent = max(_MIN_RECENT_ANSWERS, round(_MIN_RECENT_SHARE * len(teaching)))
    earlier = find_groups_in(pool, teaching[:-n_recent], {})
    if groups is None or earlier is None:
        return TOO_EARLY
    _, now, then = np.intersect1d(groups.rows, earlier.rows, return_indices=True)
    moved = share_moved(earlier.predicted[then], groups.predicted[now])
    change = f"The last {n_recent:,} answers moved {moved:.0%} of the items to another group"
    if moved <= _MAX_SETTLED_SHARE and len(teaching) >= _MIN_ANSWERS_PER_GROUP * len(groups.each):
        return Advice(f"{change}, so the groups have settled.", has_enough=True)
    if len(teaching) >= max(_MOST_ANSWERS, _MOST_ANSWERS_PER_GROUP * len(groups.each)):
        return Advice(f"{change}, but further ones would gain little.", has_enough=True)
    return Advice(f"{change}.")


def share_moved(before: Indices, after: Indices) -> float:
    """The share of rows whose group differs, under the best one-to-one matching of the groups."""
    matched = matching_names(after, before, after.max() + 1)
    return float(np.mean(matched[after] != before))
