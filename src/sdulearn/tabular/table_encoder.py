"""The encoding of a table as a scikit-learn transformer, and its sketch of the training pairs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sdulearn.backend.arrays import Matrix
from sdulearn.supervision.pairs import Positions
from sdulearn.tabular.encoder import Encoder, fit_encoder
from sdulearn.tabular.explanations import with_reference
from sdulearn.tabular.features import CellCounts
from sdulearn.tabular.ids import as_points
from sdulearn.tabular.spec import TableSpec

_DEFAULT_SPEC = TableSpec()

# About 15 kB of a model file. It shows a hundredth of the training pairs ten times over.
_SKETCH_SIZE = 1000
# A hash keeps 48 bits, so that any reader of JSON holds it exactly.
_N_DROPPED_BITS = 16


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
            encoder = replace(encoder, pair_sketch=_sketch_pairs(features, pairs))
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


def _sketch_pairs(X: Matrix, pairs: Positions) -> list[int]:
    """A bottom-k sketch of `pairs`, positions in the encoded rows `X`: their smallest hashes.

    A pair is hashed by its two rows' features, so neither ids nor order matter. A duplicated row
    could turn up again in honest test data, so its pairs are left out.
    """
    keys = _row_keys(X)
    has_twin = pd.Index(keys).duplicated(keep=False)
    distinctive = pairs[~has_twin[pairs].any(axis=1)]
    return np.unique(_pair_keys(keys, distinctive))[:_SKETCH_SIZE].tolist()


def share_in_sketch(sketch: Sequence[int], X: Matrix, pairs: Positions) -> float:
    """An estimate of the share of `pairs` that were among the sketched ones."""
    keys = _pair_keys(_row_keys(X), pairs)
    if len(sketch) == _SKETCH_SIZE:
        keys = keys[keys <= sketch[-1]]
    return float(np.isin(keys, np.array(sketch, np.uint64)).mean()) if len(keys) else 0.0


def _row_keys(X: Matrix) -> NDArray[np.uint64]:
    # Single precision forgets the order in which a machine sums.
    projection = np.asarray(X @ np.cos(np.arange(X.shape[1])))
    return np.arcsinh(projection).astype(np.float32).view(np.uint32).astype(np.uint64)


def _pair_keys(row_keys: NDArray[np.uint64], pairs: Positions) -> NDArray[np.uint64]:
    members = np.sort(row_keys[pairs], axis=1)
    return pd.util.hash_array((members[:, 0] << 32) | members[:, 1]) >> _N_DROPPED_BITS
