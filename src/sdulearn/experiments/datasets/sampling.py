"""Turn labelled rows into an SDU problem: a test set, pairs with answers, and unlabeled rows.

Labels count from 0. Of two classes, class 1 is drawn with the share `prior`. With `prior` None, as
for more classes, every class has the share that it has in the data.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.errors import InputError
from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Positions

# The model behind `class_probabilities` only has to be a fair judge, so it is kept quick.
_MAX_TRAINING_ROWS = 3000
_MAX_COMPONENTS = 300
# A weak penalty, so that the confidences do not all lie near the class share.
_INVERSE_PENALTY = 30
# Predicting in blocks bounds the memory of the kernel features.
_MAX_BLOCK_ROWS = 10_000


@dataclass(frozen=True)
class Split:
    """Scaled rows with their labels. The test rows hold the classes at the asked share."""

    X_train: NDArray[np.float32]
    y_train: NDArray[Any]
    X_test: NDArray[np.float32]
    y_test: NDArray[Any]


def split_rows(
    X: NDArray[Any],
    y: NDArray[Any],
    *,
    prior: float | None,
    test_share: float,
    most_test_rows: int,
    scaling: str,
    rng: np.random.Generator,
) -> Split:
    """Hold out a share of each class, and scale to [0, 1] by the training rows alone.

    `scaling` is "feature" (each by its own range), "shared" (all by one, as for pixels) or "none".
    """
    train, test = split_positions(
        y, prior=prior, test_share=test_share, most_test_rows=most_test_rows, rng=rng
    )
    X_train = X[train].astype(np.float64)
    X_test = X[test].astype(np.float64)
    if scaling != "none":
        axis = 0 if scaling == "feature" else None
        low = X_train.min(axis=axis)
        span = np.ptp(X_train, axis=axis)
        # A feature that is constant in training has no scale, and nothing was learned from it.
        factor = np.divide(1, span, out=np.zeros_like(span), where=span > 0)
        X_train = (X_train - low) * factor
        X_test = (X_test - low) * factor
    return Split(
        X_train=X_train.astype(np.float32),
        y_train=y[train],
        X_test=X_test.astype(np.float32),
        y_test=y[test],
    )


def split_positions(
    y: NDArray[Any],
    *,
    prior: float | None,
    test_share: float,
    most_test_rows: float,
    rng: np.random.Generator,
) -> tuple[Positions, Positions]:
    """A stratified split: the training rows and the test rows, each in random order.

    `test_share` of each class is held out, and the test rows are the most of those, up to
    `most_test_rows`, among which class 1 has the share `prior`.
    """
    is_held_out = np.zeros(len(y), bool)
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        n_held_out = round(test_share * len(rows))
        is_held_out[rows[:n_held_out]] = True
    train = rng.permutation(np.flatnonzero(~is_held_out))
    held_out = np.flatnonzero(is_held_out)

    n_test = int(min(most_rows(y[held_out], prior), most_test_rows))
    test = held_out[draw_rows(y[held_out], n_test, prior, rng)]
    if len(np.unique(y[test])) < len(np.unique(y)):
        raise InputError(
            f"The test set would have {n_test} rows and lack a class. Hold out more rows."
        )
    return train, test


def most_rows(y: NDArray[Any], prior: float | None) -> int:
    """The most rows that can be drawn with the share `prior` of class 1."""
    if prior is None or math.isclose(prior, y.mean()):
        return len(y)
    return int(min(np.sum(y == 1) / prior, np.sum(y == 0) / (1 - prior)))


def draw_supervision(
    y: NDArray[Any],
    *,
    n_pairs: int,
    n_unlabeled: int,
    prior: float | None,
    wrong_answers: float,
    rng: np.random.Generator,
) -> Supervision:
    """Pair rows at random and answer by their labels. No row is used twice."""
    count = 2 * n_pairs + n_unlabeled
    if count > most_rows(y, prior):
        raise InputError(
            f"{n_pairs:,} pairs and {n_unlabeled:,} unlabeled rows need {count:,} rows, but "
            f"{_describe_supply(y, prior)}. Ask for fewer."
        )
    paired, unlabeled = np.split(draw_rows(y, count, prior, rng), [2 * n_pairs])
    pairs = paired.reshape(-1, 2)
    same_class = y[pairs[:, 0]] == y[pairs[:, 1]]
    is_wrong = rng.random(n_pairs) < wrong_answers
    called_similar = same_class ^ is_wrong
    return Supervision(pairs[called_similar], pairs[~called_similar], unlabeled)


def draw_rows(
    y: NDArray[Any], count: int, prior: float | None, rng: np.random.Generator
) -> Positions:
    """Draw `count` different rows in random order, of which the share `prior` is of class 1."""
    if prior is None:
        return rng.choice(len(y), count, replace=False)
    n_positive = round(prior * count)
    positive = rng.choice(np.flatnonzero(y == 1), n_positive, replace=False)
    negative = rng.choice(np.flatnonzero(y == 0), count - n_positive, replace=False)
    return rng.permutation(np.concatenate([positive, negative]))


def _describe_supply(y: NDArray[Any], prior: float | None) -> str:
    if prior is None:
        return f"the training set has {len(y):,}"
    return (
        f"at a class share of {prior} the training set's {np.sum(y == 1):,} rows of class 1 and "
        f"{np.sum(y == 0):,} of class 0 allow {most_rows(y, prior):,}"
    )


def class_probabilities(
    X: NDArray[Any], y: NDArray[Any], supervision: Supervision
) -> NDArray[np.float32]:
    """P(class 1) of each row, as (n_rows,), with NaN for the rows that are in no pair.

    It stands in for a person's confidence. The model is a kernel logistic regression on the true
    labels of the unlabeled rows, so it has seen no paired row.
    """
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    train = supervision.unlabeled[:_MAX_TRAINING_ROWS]
    paired = supervision.pairs.ravel()
    if len(np.unique(y[train])) < 2:
        raise InputError(
            "Confidences come from a model of the unlabeled rows, which must hold both classes. "
            "Raise the data set's unlabeled in params.yaml."
        )
    mean_squared_distance = 2 * float(X[train].var(axis=0).sum())
    n_components = min(_MAX_COMPONENTS, len(train))
    model = make_pipeline(
        Nystroem(gamma=1 / mean_squared_distance, n_components=n_components, random_state=0),
        LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000),
    )
    model.fit(X[train], y[train])

    probabilities = np.full(len(y), np.nan, np.float32)
    for rows in np.array_split(paired, len(paired) // _MAX_BLOCK_ROWS + 1):
        probabilities[rows] = model.predict_proba(X[rows])[:, 1]
    return probabilities
