"""Names for classes that pairs have found, and their indices."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment

Indices = NDArray[np.int64]


def class_indices(labels: ArrayLike, classes: NDArray[Any]) -> Indices:
    """Each label's position in `classes`. Labels that are not among them get further positions."""
    listed = np.concatenate([classes.astype(object), np.asarray(labels, dtype=object)])
    return pd.factorize(listed, use_na_sentinel=False)[0][len(classes) :]


def class_logits(model: Any, X: ArrayLike) -> NDArray[np.float64]:
    """A model's `decision_function` as (n_rows, n_classes). Of two classes, class 0 scores 0."""
    scores = model.decision_function(X)
    return scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])


def matching_names(predicted: Indices, true: Indices, n_classes: int) -> Indices:
    """For each of a model's `n_classes` classes, the true class that it stands for.

    It is the one-to-one matching under which most rows are right. If there are fewer true classes,
    those left over get numbers that no row has.
    """
    counts = np.zeros((n_classes, max(n_classes, true.max() + 1)), np.int64)
    np.add.at(counts, (predicted, true), 1)
    return linear_sum_assignment(counts, maximize=True)[1]
