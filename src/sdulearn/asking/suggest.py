"""suggest_pairs: the next questions, from the rows and the answers so far."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from sdulearn.asking.choice import Batch, EquivalentPairs, first_questions
from sdulearn.asking.unasked import Pair, UnaskedPairs
from sdulearn.core.arrays import ARRAY_CHECKS, from_torch
from sdulearn.core.copies import originals_in, without_copies
from sdulearn.core.errors import InputError
from sdulearn.core.labels import NO_LABELS
from sdulearn.core.pair_arguments import check_chosen, check_pairs
from sdulearn.core.pairs import Supervision
from sdulearn.core.settings import (
    COMMON_RULES,
    FRACTION,
    N_CLASSES,
    check_settings,
    make_generator,
    number,
)
from sdulearn.core.types import Matrix, Positions
from sdulearn.models.pair.checks import allowed_classes
from sdulearn.models.pair.groups.grouping import MAX_PAIRS, Answered, find_groups
from sdulearn.models.pair.groups.row_map import map_rows
from sdulearn.tables.encoder import TableEncoder
from sdulearn.tables.io.raw_table import as_frame, is_foreign_frame

RANDOM_SHARE = 0.25
"""Two classes then get an estimate of the accuracy within 100 to 300 answers."""

_RULES = {
    "n": number("a whole number from 0 up", lambda n: n >= 0, Integral),
    "n_classes": N_CLASSES,
    "random_share": FRACTION,
    "random_state": COMMON_RULES["random_state"],
}
# Far more than anyone answers before the next batch, and still under a minute of work.
_MAX_QUESTIONS = 100_000
# A wrong merge would never be asked about again, so two groups stay two until they are surely one.
_CHANCE_TO_MERGE = 0.9


def suggest_pairs(
    X: ArrayLike,
    n: int,
    *,
    similar: ArrayLike | None = None,
    dissimilar: ArrayLike | None = None,
    chosen: ArrayLike | None = None,
    unsure: ArrayLike | None = None,
    n_classes: int | str = "auto",
    random_share: float = RANDOM_SHARE,
    random_state: Any = None,
) -> pd.DataFrame:
    """The next `n` pairs of rows to ask about, given the answers so far or none.

    Parameters
    ----------
    X : array, DataFrame, sparse matrix or tensor of shape (n_rows, n_features)
        Numbers are never rescaled, as in `PairClassifier`. A DataFrame with other columns, or with
        missing cells, is encoded as `TableClassifier` does by default.
    n : int
        The number of questions, up to 100,000. There are fewer only if the pairs run out.
    similar, dissimilar : arrays of shape (n_pairs, 2), optional
        Row positions in `X` of the pairs that were answered "same" and "different".
    chosen : array of shape (n_chosen, 2), optional
        The pairs among `similar` and `dissimilar` that were not drawn at random, as in `fit`.
        Both kinds of pair teach alike.
    unsure : array of shape (n_unsure, 2), optional
        Pairs that were asked and have no answer. They teach nothing, and are not asked again.
    n_classes : int or "auto"
        "auto" goes on seeking classes, up to 500, for as long as it finds them.
    random_share : float
        The share of the questions that are drawn at random. Only those can estimate an accuracy.
    random_state : int or NumPy generator, optional

    Returns
    -------
    DataFrame with the columns a, b and chosen
        Two row positions, and False for a pair that was drawn at random. The questions are in the
        order in which to ask them, with the random ones spread evenly.

    Examples
    --------
    Four rounds of 25 questions, which the labels `y` answer in place of a person.
    `PairClassifier().fit(X, **answers)` would then learn from them.

    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import suggest_pairs
    >>> X, y = make_blobs(400, centers=[[0, 0], [8, 0], [0, 8], [8, 8]], random_state=0)
    >>> answers = {name: np.empty((0, 2), int) for name in ("similar", "dissimilar", "chosen")}
    >>> for _ in range(4):
    ...     questions = suggest_pairs(X, 25, **answers, random_state=0)
    ...     pairs = questions[["a", "b"]].to_numpy()
    ...     same = y[pairs[:, 0]] == y[pairs[:, 1]]
    ...     new = {"similar": same, "dissimilar": ~same, "chosen": questions.chosen}
    ...     answers = {name: np.vstack([answers[name], pairs[new[name]]]) for name in new}
    >>> len(answers["similar"]) + len(answers["dissimilar"]), len(answers["chosen"])
    (100, 75)
    """
    settings = {"n_classes": n_classes, "random_share": random_share, "random_state": random_state}
    check_settings({"n": n, **settings}, _RULES)
    X = _check_rows(X)
    n_rows = X.shape[0]
    supervision = Supervision(
        similar=check_pairs("similar", similar, n_rows),
        dissimilar=check_pairs("dissimilar", dissimilar, n_rows),
        unlabeled=np.arange(n_rows),
    )
    check_chosen(chosen, supervision.pairs, n_rows)
    unsure = check_pairs("unsure", unsure, n_rows)

    # Copies of a row are one row, which the first of them stands for.
    originals = originals_in(X, supervision)
    supervision, unsure = without_copies(supervision, originals), originals[unsure]
    asked = np.concatenate([supervision.pairs, unsure])
    unasked = UnaskedPairs(np.unique(originals), asked)
    n = min(n, len(unasked))
    if n > _MAX_QUESTIONS:
        raise InputError(
            f"{n:,} questions are too many for one batch. Ask for at most {_MAX_QUESTIONS:,}, and "
            "for more when those have answers."
        )
    # A loop that passes one seed every time still gets new draws for each batch.
    seed = int(make_generator(random_state).integers(2**63))
    rng = np.random.default_rng([seed, unasked.n_asked])
    is_chosen = _are_chosen(n, random_share, n_before=unasked.n_asked)
    pairs = np.empty((n, 2), np.int64)
    # The random pairs go first, so that this batch's choices take none away from them.
    for place in np.flatnonzero(~is_chosen):
        pairs[place] = unasked.take_random(rng)
    allowed = allowed_classes(None if isinstance(n_classes, str) else n_classes, NO_LABELS)
    useful = _useful_pairs(X, supervision, asked, unasked, allowed, n=int(is_chosen.sum()), rng=rng)
    for place in np.flatnonzero(is_chosen):
        pairs[place] = next(useful, None) or unasked.take_random(rng)
    return pd.DataFrame({"a": pairs[:, 0], "b": pairs[:, 1], "chosen": is_chosen})


def _check_rows(X: Any) -> Matrix:
    """`X` as a matrix of finite numbers."""
    if is_foreign_frame(X):
        X = as_frame(X)
    if isinstance(X, pd.DataFrame) and not _is_all_numbers(X):
        return TableEncoder().fit_transform(X)
    try:
        return check_array(from_torch(X), input_name="X", **ARRAY_CHECKS)
    except ValueError as error:
        raise InputError(
            f"X is not a matrix of finite numbers ({str(error).splitlines()[0]}). Give one row for "
            "each item, and a table with words or missing cells as a DataFrame."
        ) from None


def _is_all_numbers(frame: pd.DataFrame) -> bool:
    return all(map(pd.api.types.is_numeric_dtype, frame.dtypes)) and not frame.isna().any(axis=None)


def _are_chosen(n: int, random_share: float, *, n_before: int) -> NDArray[np.bool_]:
    """(n,): False wherever the share of all questions so far reaches another whole number."""
    n_random = np.floor(random_share * np.arange(n_before, n_before + n + 1))
    return np.diff(n_random) == 0


def _useful_pairs(
    X: Matrix,
    supervision: Supervision,
    asked: Positions,
    unasked: UnaskedPairs,
    allowed: range,
    *,
    n: int,
    rng: np.random.Generator,
) -> Iterator[Pair]:
    """Up to `n` of the `unasked` pairs, the most useful first. It works once one is wanted."""
    row_map = map_rows(X, unasked.rows)
    is_asked = np.isin(np.arange(len(row_map.rows)), row_map.nodes_of(X, asked))
    taken: list[Pair] = []

    def take(question: EquivalentPairs) -> bool:
        pairs = (tuple(row_map.rows[list(nodes)].tolist()) for nodes in question)
        pair = unasked.take_first((a, b) for a, b in pairs if (X[[a]] != X[[b]]).sum())
        taken.extend([pair] if pair else [])
        return pair is not None

    supervision = supervision.at_most(MAX_PAIRS, rng)
    answered = Answered.of(row_map.nodes_of(X, supervision.pairs), supervision.answers)
    grouping = None
    if len(answered.pairs):
        counts = range(2, allowed.stop)
        grouping = find_groups(row_map, answered, counts, chance_to_merge=_CHANCE_TO_MERGE)
    if grouping is None or grouping.n_groups < 2:
        list(islice(filter(take, first_questions(row_map, is_asked, n)), n))
    else:
        Batch(grouping, is_asked, allowed[0], rng).fill(n, take)
    yield from taken
