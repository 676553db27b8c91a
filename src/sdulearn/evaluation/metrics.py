"""What is measured of a model, and how its classes are matched with the true ones.

The records' fields are the released names of the metrics.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment

from sdulearn.core.records import Record
from sdulearn.core.types import Floats, Indices

# A model that gives this share of the rows one class has learned next to nothing.
_ONE_CLASS_SHARE = 0.99


class CleanMetrics(Record):
    """Accuracy on unchanged rows, beside what puts it in its place."""

    clean: float
    balanced: float
    """The mean of the classes' accuracies."""
    constant: float
    """The accuracy of always answering the largest class."""
    one_class: float
    """1 if the model predicts one class for nearly every row, and otherwise 0."""


class RobustMetrics(Record):
    """Accuracy under attack. A field is None if that attack was not run.

    Each `…_hit` is the share of the attacked rows that the attack flipped.
    """

    fgsm: float | None = None
    fgsm_hit: float | None = None
    pgd: float | None = None
    pgd_hit: float | None = None
    cw: float | None = None
    cw_hit: float | None = None
    pgd10: float | None = None
    """The paper's PGD: ten steps of a fixed length."""
    pgd10_hit: float | None = None
    box: float | None = None
    """The black-box attack, for a model that has no gradient or may hide it."""
    box_hit: float | None = None
    worst: float | None = None
    """The share of rows that survive every attack."""
    certified: float | None = None
    """The share of rows that are proven to survive any attack."""


class Metrics(RobustMetrics, CleanMetrics):
    """Clean accuracy, and accuracy under the threat."""


class CurvePoint(Record):
    """Accuracy under one budget."""

    epsilon: float
    worst: float
    certified: float | None = None


class Evaluation(Record):
    """All that `evaluate_model` finds."""

    metrics: Metrics
    curve: list[CurvePoint] = []
    other_norms: dict[str, RobustMetrics] = {}


def is_one_class(largest_share: float) -> float:
    """`one_class`, given the share of the rows that get the commonest prediction."""
    return float(largest_share >= _ONE_CLASS_SHARE)


def class_indices(labels: ArrayLike, classes: NDArray[Any]) -> Indices:
    """Each label's position in `classes`. Labels that are not among them get further positions."""
    listed = np.concatenate([classes.astype(object), np.asarray(labels, dtype=object)])
    return pd.factorize(listed, use_na_sentinel=False)[0][len(classes) :]


def class_logits(model: Any, X: ArrayLike, threshold: float = 0.0) -> Floats:
    """A model's `decision_function` as (n_rows, n_classes). Of two, class 0 has `threshold`."""
    scores = model.decision_function(X)
    if scores.ndim == 2:
        return scores
    return np.column_stack([np.full(len(scores), threshold), scores])


def matching_names(predicted: Indices, true: Indices, n_classes: int) -> Indices:
    """For each of a model's `n_classes` classes, the true class that it stands for.

    It is the one-to-one matching under which most rows are right. If there are fewer true classes,
    those left over get numbers that no row has.
    """
    counts = np.zeros((n_classes, max(n_classes, true.max() + 1)), np.int64)
    np.add.at(counts, (predicted, true), 1)
    return linear_sum_assignment(counts, maximize=True)[1]
