"""suggest_pairs: the next questions, from the rows and the answers so far."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from sdulearn.asking.choice import proposals
from sdulearn.asking.committee import Answered, class_beliefs, classes_to_look_for
from sdulearn.asking.row_map import map_rows
from sdulearn.asking.unasked import Pair, UnaskedPairs
from sdulearn.core.arrays import ARRAY_CHECKS, Matrix, Positions, from_torch
from sdulearn.core.errors import InputError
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
from sdulearn.tables.encoder import TableEncoder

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
# The committee reads a sample of this many answers, and tells this many classes apart, at most.
_MAX_READ_ANSWERS = 5000
_MAX_CLASSES = 100
# If this many proposals in a row are repeats, the table has few useful pairs left.
_MAX_REPEATS = 20
# The cells get finer as the answers come in, up to a number that k-means finds quickly.
_MIN_CELLS_PER_CLASS = 3
_QUESTIONS_PER_CELL = 4
_MAX_CELLS = 200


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
        "auto" looks for a few more classes than the answers have shown so far.
    random_share : float
        The share of the questions that are drawn at random. Only those can estimate an accuracy.
    random_state : int or NumPy generator, optional

    Returns
    -------
    DataFrame with the columns a, b and chosen
        Two row positions, and False for a pair that was drawn at random. The questions are in the
        order in which to ask them, with the random ones spread evenly.
    """
    settings = {"n_classes": n_classes, "random_share": random_share, "random_state": random_state}
    check_settings({"n": n, **settings}, _RULES)
    X = _check_rows(X)
    n_rows = X.shape[0]
    supervision = Supervision(
        similar=check_pairs("similar", similar, n_rows),
        dissimilar=check_pairs("dissimilar", dissimilar, n_rows),
        unlabeled=np.empty(0, np.int64),
    )
    check_chosen(chosen, supervision.pairs, n_rows)
    unsure = check_pairs("unsure", unsure, n_rows)

    unasked = UnaskedPairs(n_rows, np.concatenate([supervision.pairs, unsure]))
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
    useful = _useful_pairs(X, supervision, unsure, n_classes=n_classes, n=n, rng=rng)
    for place in np.flatnonzero(is_chosen):
        pairs[place] = unasked.take_first(islice(useful, _MAX_REPEATS)) or unasked.take_random(rng)
    return pd.DataFrame({"a": pairs[:, 0], "b": pairs[:, 1], "chosen": is_chosen})


def _check_rows(X: Any) -> Matrix:
    """`X` as a matrix of finite numbers."""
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
    unsure: Positions,
    *,
    n_classes: int | str,
    n: int,
    rng: np.random.Generator,
) -> Iterator[Pair]:
    """Pairs of rows without end, the most useful first. Nothing is fitted until one is wanted."""
    supervision = supervision.at_most(_MAX_READ_ANSWERS, rng)
    count = None if isinstance(n_classes, str) else min(n_classes, _MAX_CLASSES)
    # The committee uses autograd, which a caller's inference mode would forbid.
    with torch.inference_mode(False):
        row_map = map_rows(X, count)
        answered = Answered(row_map.nodes_of(X, supervision.pairs), supervision.answers)
        count = count or classes_to_look_for(row_map, answered, rng)
        beliefs = class_beliefs(row_map, answered, count, rng)
    n_cells = min((len(answered.pairs) + n) // _QUESTIONS_PER_CELL, _MAX_CELLS)
    cells = row_map.cells(max(n_cells, _MIN_CELLS_PER_CLASS * count), rng)
    for nodes in proposals(beliefs, cells, answered, row_map.nodes_of(X, unsure), rng):
        first, second = row_map.rows[list(nodes)].tolist()
        yield first, second
