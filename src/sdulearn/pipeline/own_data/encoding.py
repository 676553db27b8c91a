"""Encode a user's table as its entry in params.yaml says."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sdulearn.backend.devices import CPU
from sdulearn.backend.memory import check_memory
from sdulearn.errors import MissingCellsWarning
from sdulearn.estimators.references import ConstantReference
from sdulearn.pipeline.own_data.embeddings import model_place
from sdulearn.pipeline.params import AnsweredPairs, OwnData
from sdulearn.supervision.pairs import Supervision
from sdulearn.tabular.classifier import TableClassifier
from sdulearn.tabular.points import Points

# The stages hold the table in float32, and at times once more in float64.
_BYTES_PER_CELL = 12


def table_classifier(entry: OwnData, estimator: Any) -> TableClassifier:
    """An unfitted model that treats the columns as the entry says."""
    return TableClassifier(
        estimator,
        scaling=entry.scaling,
        ignore=entry.ignore,
        categorical=entry.categorical,
        keep=entry.keep,
        text=entry.text,
        image=entry.image,
        text_model=model_place(entry.text_model),
        image_model=model_place(entry.image_model),
        date_order=entry.date_order,
        first_row=entry.first_row if isinstance(entry, AnsweredPairs) else None,
    )


def fit_encoding(
    entry: OwnData, train: Points, pairs: Supervision, *, n_classes: int
) -> TableClassifier:
    """The constant answer on the training rows. Each train stage puts its own model in its place.

    So the table is encoded once for all methods, by an encoding that has seen no test row.
    """
    constant = ConstantReference(n_classes=n_classes, device="cpu")
    # `encode` counts the missing cells of all rows.
    with warnings.catch_warnings(action="ignore", category=MissingCellsWarning):
        return table_classifier(entry, constant).fit(train, **pairs.sets)


def encode(encoding: TableClassifier, points: Points) -> NDArray[np.float32]:
    X = encoding.transform(points).astype(np.float32)
    if not sparse.issparse(X):
        return X
    n_rows, n_features = X.shape
    way_out = "Use `sdulearn fit`, which keeps it sparse."
    check_memory(_BYTES_PER_CELL * n_rows * n_features, CPU, "The pipeline's dense table", way_out)
    return X.toarray()
