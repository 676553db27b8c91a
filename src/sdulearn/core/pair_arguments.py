"""Check the pairs and groups that `fit` is given, and report repeats and contradictions."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sdulearn.core.arrays import from_torch
from sdulearn.core.errors import InputError, warn_data
from sdulearn.core.pairs import (
    Supervision,
    is_mostly_dissimilar,
    linked_groups,
    pair_ids,
    tally,
)
from sdulearn.core.types import Floats, Indices, Mask, Positions

RENUMBERING_ADVICE = (
    "If this fit is inside scikit-learn's cross_val_score or GridSearchCV, their folds renumber "
    "the rows, so the pairs point at others: use cross_val_pair_score or PairSearchCV from "
    "sdulearn.model_selection."
)
_WORDING = {
    "self_pairs": "paired a row with itself (dropped)",
    "repeated": "repeated an earlier pair (counted as votes)",
    "both_answers": "had both answers (the majority was taken, and a tie dropped)",
    "contradictory_groups": "linked group(s) held a contradiction (kept as noise)",
}


def check_supervision(
    n_rows: int,
    similar: ArrayLike | None,
    dissimilar: ArrayLike | None,
    unlabeled: ArrayLike | None,
    confidence: ArrayLike | None = None,
    *,
    chosen: ArrayLike | None = None,
    groups: Any = None,
    pairs_needed: bool = True,
    has_two_classes: bool = True,
) -> tuple[Supervision, dict[str, int]]:
    """Check the arguments of `fit`. Return them, and the count of each fault among the pairs.

    A pair of a row with itself carries nothing, so it is dropped. A pair that is listed several
    times is kept once, with the answer of the majority. Contradictions between different pairs are
    wrong answers like any others, so they stay. If `unlabeled` is None, it is every row that is in
    no pair. `groups` become similar pairs that count as chosen.
    """
    similar = check_pairs("similar", similar, n_rows)
    dissimilar = check_pairs("dissimilar", dissimilar, n_rows)
    given = Supervision(
        similar,
        dissimilar,
        unlabeled=np.empty(0, np.int64),
        confidence=_check_confidence(confidence, len(similar) + len(dissimilar)),
        is_chosen=check_chosen(chosen, np.concatenate([similar, dissimilar]), n_rows),
    )

    is_self_pair = np.equal(*given.pairs.T)
    answered = given.select(~is_self_pair)
    ids = pair_ids(answered.pairs, n_rows)
    is_new = _is_first_occurrence(2 * ids + answered.is_similar)
    distinct = answered.select(is_new)
    count_contradictions = _count_unbalanced_groups if has_two_classes else _count_divided_groups
    counts = {
        "self_pairs": int(is_self_pair.sum()),
        "repeated": int((~is_new).sum()),
        "both_answers": int(is_new.sum() - _is_first_occurrence(ids).sum()),
        "contradictory_groups": count_contradictions(distinct.similar, distinct.dissimilar, n_rows),
    }
    has_votes = counts["repeated"] or counts["both_answers"]
    kept = _merge_votes(answered, ids, is_new) if has_votes else answered
    kept = _with_groups(kept, pairs_from_groups(groups, n_rows), n_rows)
    if pairs_needed and not len(kept.pairs):
        _refuse_no_pairs(n_ties=counts["both_answers"])

    if unlabeled is None:
        unlabeled = np.flatnonzero(np.bincount(kept.pairs.ravel(), minlength=n_rows) == 0)
    else:
        unlabeled = _check_unlabeled(unlabeled, n_rows)

    if found := [f"{count} {_WORDING[fault]}" for fault, count in counts.items() if count]:
        warn_data(f"Among the pairs, {'; '.join(found)}.")
    if has_two_classes:
        _warn_if_mostly_dissimilar(kept.drawn_at_random())
    return replace(kept, unlabeled=unlabeled), counts


def check_pairs(name: str, values: ArrayLike | None, n_rows: int) -> Positions:
    """The argument `name` as (n_pairs, 2) row positions. None means no pairs."""
    pairs = _check_positions(name, [] if values is None else values, n_rows)
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
        raise InputError(
            f"{name} has shape {pairs.shape}. It must be (n, 2): two row positions in X a pair."
        )
    return pairs.reshape(-1, 2)


def check_chosen(values: ArrayLike | None, pairs: Positions, n_rows: int) -> Mask | None:
    """Which of the (n_pairs, 2) `pairs` the argument `chosen` lists, or None if it lists none."""
    chosen = check_pairs("chosen", values, n_rows)
    if not len(chosen):
        return None
    chosen_ids = pair_ids(chosen, n_rows)
    answered_ids = pair_ids(pairs, n_rows)
    unanswered = np.flatnonzero(~np.isin(chosen_ids, answered_ids))
    if len(unanswered):
        index = unanswered[0]
        raise InputError(
            f"chosen[{index}] is {chosen[index].tolist()}, which is in neither similar nor "
            "dissimilar. List in chosen only pairs that have an answer."
        )
    return np.isin(answered_ids, chosen_ids)


def _check_unlabeled(values: ArrayLike, n_rows: int) -> Positions:
    """The argument `unlabeled` as (n_unlabeled,) row positions."""
    rows = _check_positions("unlabeled", values, n_rows)
    if rows.ndim != 1:
        raise InputError(
            f"unlabeled has shape {rows.shape}. It must be a flat list of row positions in X."
        )
    return rows


def _check_confidence(values: ArrayLike | None, n_pairs: int) -> Floats | None:
    """The argument `confidence` as (n_pairs,) probabilities, if it was given."""
    if values is None:
        return None
    confidence = np.array(from_torch(values), np.float64)
    is_probability = (confidence >= 0) & (confidence <= 1)
    if confidence.shape != (n_pairs,) or not is_probability.all():
        raise InputError(
            f"confidence must hold one number from 0 to 1 for each of the {n_pairs} pairs, those "
            "of similar first."
        )
    return confidence


def _check_positions(name: str, values: ArrayLike, n_rows: int) -> Positions:
    """Row positions in an array of any shape. Whole floats are accepted."""
    cure = f"Give whole row positions in X, from 0 to {n_rows - 1}."
    try:
        array = np.asarray(from_torch(values))
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers ({error}). {cure}") from None
    if array.dtype.kind not in "iuf":  # Signed and unsigned integers, and floats.
        raise InputError(f"{name} holds values of type {array.dtype}. {cure}")
    is_position = (array >= 0) & (array < n_rows) & (array == np.floor(array))
    if not is_position.all():
        index = np.argwhere(~is_position)[0].tolist()
        value = array[tuple(index)]
        if value >= n_rows:
            cure += f" {RENUMBERING_ADVICE}"
        raise InputError(f"{name}{index} is {value}. {cure}")
    return array.astype(np.int64)


def pairs_from_groups(groups: Any, n_rows: int) -> Positions:
    """(n_pairs, 2): a ring through the rows of each group, so that each is in two pairs.

    That says all that the group does, while every pair of its rows would count it many times over.
    `groups` holds either lists of row positions, or a group's name for each row.
    """
    rings = [_ring(np.unique(rows)) for rows in _rows_of_groups(groups, n_rows)]
    pairs = np.concatenate([np.empty((0, 2), np.int64), *rings])
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return pairs[_is_first_occurrence(pair_ids(pairs, n_rows))]


def _rows_of_groups(groups: Any, n_rows: int) -> list[Positions]:
    if groups is None:
        return []
    groups = from_torch(groups)
    if not pd.api.types.is_list_like(groups) or isinstance(groups, dict | pd.DataFrame):
        raise _misshapen(f"is a {type(groups).__name__}", n_rows)
    entries = list(groups)
    if all(map(pd.api.types.is_list_like, entries)):
        return [
            _check_positions(f"groups[{index}]", list(rows), n_rows).ravel()
            for index, rows in enumerate(entries)
        ]
    if len(entries) != n_rows or any(map(pd.api.types.is_list_like, entries)):
        raise _misshapen(f"has {len(entries)} entries, not all of which are lists", n_rows)
    names = pd.Series(entries, dtype=object)
    # NumPy turns -1 and NaN into text when it puts them in one array with text.
    names = names.mask(names.isin([-1, "-1", "nan"]))
    return list(names.groupby(names, sort=False).indices.values())


def _misshapen(fault: str, n_rows: int) -> InputError:
    return InputError(
        f"groups {fault}. Give a list of lists of row positions in X, such as [[0, 5, 9], [2, 3]], "
        f"or a group's name for each of the {n_rows} rows, with -1, None or NaN for a row in none."
    )


def _ring(rows: Positions) -> Positions:
    # Neighbours in a sorted table are alike, and a pair of such rows says little.
    shuffled = np.random.default_rng(len(rows)).permutation(rows).astype(np.int64)
    return np.column_stack([shuffled, np.roll(shuffled, 1)])


def _with_groups(answered: Supervision, grouped: Positions, n_rows: int) -> Supervision:
    """Add the pairs within groups that have no answer yet, as chosen similar pairs of one vote."""
    if not len(grouped):
        return answered
    is_answered = np.isin(pair_ids(grouped, n_rows), pair_ids(answered.pairs, n_rows))
    grouped = grouped[~is_answered]
    is_chosen = answered.is_chosen
    if is_chosen is None:
        is_chosen = np.zeros(len(answered.pairs), bool)
    votes = answered.votes
    if votes is not None:
        ones = np.ones(len(grouped), np.int64)
        votes = replace(votes, n_yes=np.r_[ones, votes.n_yes], n_no=np.r_[0 * ones, votes.n_no])
    return replace(
        answered,
        similar=np.concatenate([grouped, answered.similar]),
        is_chosen=np.concatenate([np.ones(len(grouped), bool), is_chosen]),
        votes=votes,
    )


def _merge_votes(answered: Supervision, ids: Indices, is_new: Mask) -> Supervision:
    """Each pair once, with its votes. `is_new` marks the first of each answer to each pair."""
    _, pair_index = np.unique(ids, return_inverse=True)
    if answered.confidence is not None:
        # The confidence is the answer then, whichever list holds the pair.
        means = np.bincount(pair_index, answered.confidence) / np.bincount(pair_index)
        return replace(answered, confidence=means[pair_index]).select(_is_first_occurrence(ids))

    votes = tally(pair_index, is_yes=answered.is_similar)
    is_majority = answered.answers * (votes.n_yes - votes.n_no) > 0
    if votes.error_rate == 0:
        # Repeats that never disagree are copies, and no evidence that the answers are right.
        return answered.select(is_new)
    return replace(answered, votes=votes).select(is_new & is_majority)


def _is_first_occurrence(ids: Indices) -> Mask:
    is_first = np.zeros(len(ids), bool)
    is_first[np.unique(ids, return_index=True)[1]] = True
    return is_first


def _count_unbalanced_groups(similar: Positions, dissimilar: Positions, n_rows: int) -> int:
    """Count the groups of linked rows whose answers fit no split into two classes.

    These are the unbalanced components of the signed graph, found on its double cover. Node i
    stands for "row i is in class 1" and node n_rows + i for "it is in class 0". Answers link the
    statements that imply each other, so a contradiction links a row's two nodes.
    """
    links = [
        similar,
        similar + n_rows,
        dissimilar + np.array([0, n_rows]),
        dissimilar + np.array([n_rows, 0]),
    ]
    groups = linked_groups(np.concatenate(links), 2 * n_rows)
    group_if_1, group_if_0 = groups.reshape(2, n_rows)
    return len(np.unique(group_if_1[group_if_1 == group_if_0]))


def _count_divided_groups(similar: Positions, dissimilar: Positions, n_rows: int) -> int:
    """Count the groups of similar rows that hold a dissimilar pair, which no classes allow."""
    first, second = linked_groups(similar, n_rows)[dissimilar].T
    return len(np.unique(first[first == second]))


def _warn_if_mostly_dissimilar(at_random: Supervision) -> None:
    n_similar, n_dissimilar = len(at_random.similar), len(at_random.dissimilar)
    if n_similar and is_mostly_dissimilar(n_similar, n_dissimilar):
        warn_data(
            f"There are {n_similar} similar and {n_dissimilar} dissimilar pairs, but random pairs "
            "from two classes are at least half similar. Either these pairs were selected, which "
            "is fine, or there are more than two classes, which one binary model cannot describe."
        )


def _refuse_no_pairs(*, n_ties: int) -> NoReturn:
    if n_ties:
        raise InputError(
            f"Each of the {n_ties} pairs is called similar as often as dissimilar, so there is "
            "nothing to learn from. Check that the two sets of pairs are not the same."
        )
    raise InputError(
        "There are no pairs of two different rows to learn from. Call "
        "fit(X, similar=..., dissimilar=...) with (n, 2) arrays of row positions in X."
    )
