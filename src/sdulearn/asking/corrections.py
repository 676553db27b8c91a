"""Say what a correction of the groups means in ordinary answers, so that `fit` obeys it too.

Earlier answers that contradict it are changed. New ones join what it has put together, and part
what it has taken apart.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from sdulearn.asking.asked import Answer, AskedPairs, Question
from sdulearn.asking.groups import Group, Groups
from sdulearn.core.errors import InputError, setting
from sdulearn.core.pairs import linked_groups

# Where some answers are wrong, it takes two to join groups, and a third outweighs the features.
_N_LINKS = 3

Correction = dict[Question, Answer]


def move(
    asked: AskedPairs,
    groups: Groups,
    rows: Sequence[int],
    target: Group | None,
    n_classes: int | None,
) -> Correction:
    """Put the `rows` into the `target`, or into a new group. All of a group's rows merge it."""
    rows = [row for row in dict.fromkeys(rows) if target is None or row not in target.members]
    others = [group.members for group in groups.each if group is not target]
    remaining = [[row for row in members if row not in rows] for members in others]
    if not rows:
        raise InputError("Those items are in that group already.")
    joined = [*(target.members if target else ()), *rows]
    after = [joined, *filter(None, remaining)]
    _check_count(len(after), n_classes)

    correction = _agreeing(asked, rows, after)
    correction |= dict.fromkeys(_links(asked, correction, joined), "same")
    refusals = [] if target else [(joined[0], members[0]) for members in after[1:]]
    for before, left in zip(others, remaining, strict=True):
        if left and left != before:
            correction |= dict.fromkeys(_links(asked, correction, left), "same")
            refusals += islice(product(rows, left), _N_LINKS)
            # What refused the group through the rows that have gone still refuses it.
            lost = _refusers(asked, before, after) - _refusers(asked, left, after)
            refusals += [(left[0], head) for head in sorted(lost) if head != left[0]]
    return correction | dict.fromkeys(_distinct(refusals, correction), "different")


def dissolve(asked: AskedPairs, groups: Groups, group: Group, n_classes: int | None) -> Correction:
    """Withdraw what was said of its members, so that they go to the groups that they resemble."""
    _check_count(len(groups.each) - 1, n_classes)
    pairs = asked.teaching.pairs
    touching = pairs[np.isin(pairs, group.members).any(axis=1)].tolist()
    return dict.fromkeys(_distinct(touching, {}), "not sure")


def _check_count(n_groups: int, n_classes: int | None) -> None:
    """Refuse a number of groups that no fit would keep. `n_classes` is any that was given."""
    if n_groups < 2:
        raise InputError("That would leave one group, and a classifier needs two. Answer more.")
    if n_classes not in (None, n_groups):
        raise InputError(
            f"That would make {n_groups} groups, and {setting('n_classes', n_classes)} was given. "
            "Start the command again without it."
        )


def _agreeing(asked: AskedPairs, rows: list[int], members: list[list[int]]) -> Correction:
    """The earlier answers about the moved `rows` that the groups of `members` contradict."""
    group_of = {row: index for index, own in enumerate(members) for row in own}
    teaching = asked.teaching
    teaching = teaching[np.logical_or(*np.isin(teaching.pairs, rows).T)]
    right: dict[frozenset[int], tuple[Question, Answer]] = {}
    for (a, b), vote in zip(teaching.pairs.tolist(), teaching.votes, strict=True):
        if a in group_of and b in group_of and (group_of[a] == group_of[b]) != (vote > 0):
            right[frozenset((a, b))] = Question(a, b), "different" if vote > 0 else "same"
    return dict(right.values())


def _refusers(asked: AskedPairs, rows: list[int], groups: list[list[int]]) -> set[int]:
    """The first member of each of the `groups` that one of the `rows` was called different from."""
    pairs = asked.sets["dissimilar"]
    partners = pairs[:, ::-1][np.isin(pairs, rows)]
    return {members[0] for members in groups if np.isin(members, partners).any()}


def _links(asked: AskedPairs, correction: Correction, members: list[int]) -> Iterator[Question]:
    """From each piece of a group that answers do not join to its first member."""
    teaching = asked.teaching
    votes = {
        frozenset(pair): vote
        for pair, vote in zip(teaching.pairs.tolist(), teaching.votes, strict=True)
    }
    overruled = {question.rows for question in correction}
    alike = [tuple(pair) for pair, vote in votes.items() if vote > 0 and pair not in overruled]
    inside = np.array(
        [pair for pair in alike if len(pair) == 2 and set(pair) <= set(members)], np.int64
    )
    pieces = linked_groups(inside.reshape(-1, 2), max(members) + 1)[members]
    anchors = np.compress(pieces == pieces[0], members).tolist()
    for piece in np.unique(pieces[pieces != pieces[0]]):
        rows = np.compress(pieces == piece, members).tolist()
        yield from _distinct(list(islice(product(rows, anchors), _N_LINKS)), correction)


def _distinct(pairs: Sequence[Sequence[int]], correction: Correction) -> list[Question]:
    """Each once in whichever order, and none that the `correction` has."""
    taken = {question.rows for question in correction}
    by_rows = {frozenset(pair): pair for pair in pairs}
    return [Question(a, b) for rows, (a, b) in by_rows.items() if rows not in taken]
