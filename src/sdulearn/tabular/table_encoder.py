"""The encoding of a table as a scikit-learn transformer."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sdulearn.backend.arrays import Matrix
from sdulearn.supervision.pairs import Positions
from sdulearn.tabular.counts import CellCounts
from sdulearn.tabular.encoder import Encoder, fit_encoder
from sdulearn.tabular.explanations import with_reference
from sdulearn.tabular.fingerprints import sketch_pairs
from sdulearn.tabular.ids import as_points
from sdulearn.tabular.spec import TableSpec

_DEFAULT_SPEC = TableSpec()


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns numbers, categories, dates, vectors, texts and pictures into features.

    Parameters
    ----------
    spec : TableSpec
        Overrules what is inferred about the columns.
    device : str
        Where pretrained models embed texts and pictures.

    Attributes
    ----------
    encoder_ : Encoder
        The fitted encoding as plain data, which is what a model file holds.
    n_missing_cells_ : int
        How many cells of the fit's table were filled.
    """

    def __init__(self, spec: TableSpec = _DEFAULT_SPEC, *, device: str = "auto") -> None:
        self.spec = spec
        self.device = device

    def fit(self, X: Any, y: ArrayLike | None = None, *, pairs: Positions | None = None) -> Self:
        """Infer the columns' types, and learn their categories, medians and scales.

        `X` is a DataFrame, an array or `Points`. Of the training `pairs`, which are positions in
        it, a sample is remembered, so that a later test on them can be noticed.
        """
        self.fit_transform(X, pairs=pairs)
        return self

    def fit_transform(
        self, X: Any, y: ArrayLike | None = None, *, pairs: Positions | None = None
    ) -> Matrix:
        """`fit` and `transform`, with the rows encoded only once."""
        points = as_points(X, self.spec.id_column)
        encoder = fit_encoder(points, self.spec, self.device)
        counts = CellCounts()
        features = encoder.encode(points.table, counts)
        counts.warn(points.table.source)
        if pairs is not None:
            encoder = replace(encoder, pair_sketch=sketch_pairs(features, pairs))
        self.encoder_: Encoder = with_reference(encoder, features)
        self.n_missing_cells_ = counts.missing
        return features

    def transform(self, X: Any) -> Matrix:
        """The features, of shape (n_rows, n_features). Columns are matched by name."""
        check_is_fitted(self)
        return self.encoder_.transform(as_points(X).table)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """A name for each feature, such as Income or Home_rent."""
        check_is_fitted(self)
        return np.array(self.encoder_.feature_names, object)
