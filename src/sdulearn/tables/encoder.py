"""Turn a user's table into features. An `Encoder` is plain data, which the model file holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sdulearn.core.devices import CPU, check_memory
from sdulearn.core.errors import InputError, TooLargeError, warn_data
from sdulearn.core.types import Matrix, Positions
from sdulearn.evaluation import attribution
from sdulearn.tables.columns import infer_types
from sdulearn.tables.dates import DateColumn, check_date_order
from sdulearn.tables.embedded import EmbeddedColumn, fit_embedded
from sdulearn.tables.embedding.models import find_copy
from sdulearn.tables.features import (
    SPARSE_UNITS,
    UNITS,
    CategoricalColumn,
    CellCounts,
    NumericColumn,
    VectorColumn,
    check_scaling,
    scale_dense,
    scale_sparse,
    total_variance,
)
from sdulearn.tables.ids import Points, as_points
from sdulearn.tables.io.raw_table import RawTable, positional_names
from sdulearn.tables.phrases import PhraseColumn
from sdulearn.tables.spec import TableSpec

Column = (
    NumericColumn | CategoricalColumn | DateColumn | VectorColumn | PhraseColumn | EmbeddedColumn
)

# An error names at most this many absent columns, so that it stays one readable line.
_MAX_LISTED_COLUMNS = 5
# A change of category turns one feature off and another on.
_LENGTH_OF_CATEGORY_CHANGE = {"l2": "√2", "linf": "1", "l1": "2"}
_RADII_OF_EMBEDDINGS = "radii hold for the embedding, and prove nothing about edits to {}"
_ONE_ITEM = {"text": "a text", "image": "a picture"}

_DEFAULT_SPEC = TableSpec()

# About 15 kB of a model file. It shows a hundredth of the training pairs ten times over.
_SKETCH_SIZE = 1000
# A hash keeps 48 bits, so that any reader of JSON holds it exactly.
_N_DROPPED_BITS = 16


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """The fitted encoding of each column. The numeric columns' features come first."""

    numeric: list[NumericColumn]
    categorical: list[CategoricalColumn] = field(default_factory=list)
    dates: list[DateColumn] = field(default_factory=list)
    vectors: list[VectorColumn] = field(default_factory=list)
    phrases: Sequence[PhraseColumn] = ()
    embedded: list[EmbeddedColumn] = field(default_factory=list)
    scaling: str
    """The key in `UNITS` that gave the numeric columns their scales."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each column that the fit judged to be of no use."""
    n_positional_columns: int | None = None
    """The number of columns of a table with no header, which are matched by position."""
    is_sparse: bool = False
    """Whether it was fitted on a LIBSVM file, whose columns are named by their indices."""
    input_names: list[str] | None = None
    """All the columns of the fit's table in their order, if it had a header and they are known."""
    reference_rows: list[list[float]] = field(default_factory=list)
    """The features of a few made-up rows, with which an explanation compares a row."""
    id_column: str | None = None
    """The column of the fit's table that held the ids, if one did."""
    pair_sketch: list[int] = field(default_factory=list)
    """Hashes of a sample of the training pairs."""

    @property
    def columns(self) -> list[Column]:
        """In the order of their features."""
        plain: list[Column] = [*self.numeric, *self.categorical, *self.dates, *self.vectors]
        return [*plain, *self.phrases, *self.embedded]

    @property
    def names(self) -> list[str]:
        """Of `columns`."""
        return [column.name for column in self.columns]

    @property
    def texts(self) -> list[str]:
        """The names of the columns of texts."""
        return [column.name for column in self.embedded if column.model.kind == "text"]

    @property
    def pictures(self) -> list[str]:
        """The names of the columns of pictures."""
        return [column.name for column in self.embedded if column.model.kind == "image"]

    @property
    def feature_slices(self) -> list[slice]:
        """Where the features of each of `columns` are."""
        ends = accumulate((column.n_features for column in self.columns), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    @property
    def has_numbers(self) -> bool:
        """Whether any feature can take a small step."""
        return bool(self.numeric or self.vectors or self.embedded)

    @property
    def discrete_features(self) -> list[int]:
        """Those of categories and dates, which no cell could have after a small step."""
        return self._features_of(CategoricalColumn, DateColumn, PhraseColumn)

    @property
    def vector_features(self) -> list[int]:
        """Those of the columns in which one cell may be a whole item."""
        return self._features_of(VectorColumn, PhraseColumn, EmbeddedColumn)

    def _features_of(self, *kinds: type) -> list[int]:
        return [
            feature
            for column, features in zip(self.columns, self.feature_slices, strict=True)
            if isinstance(column, kinds)
            for feature in range(features.start, features.stop)
        ]

    @property
    def column_units(self) -> dict[str, float]:
        """The change in each column that has the length 1. For dates it is in days."""
        return (
            {column.name: column.scale for column in self.numeric}
            | {column.name: column.unit for column in self.dates}
            | {column.name: column.scale for column in self.vectors}
        )

    def units(self, norm: str) -> str:
        """The units of ε and of radii under `norm`, in words."""
        parts = []
        if self.numeric:
            parts.append((SPARSE_UNITS if self.is_sparse else UNITS)[self.scaling])
        if self.dates or self.vectors:
            parts.append("the unit that the fit gave each column of dates or vectors")
        if self.embedded:
            is_scaled = any(column.scale != 1 for column in self.embedded)
            parts.append("weighted embeddings" if is_scaled else "embeddings of length 1")
        clauses = [" and ".join(parts) or "encoded rows"]
        if self.categorical:
            clauses.append(f"a change of category is {_LENGTH_OF_CATEGORY_CHANGE[norm]}")
        if self.phrases:
            clauses.append("radii prove nothing about a change of a wordy category")
        if self.embedded:
            items = dict.fromkeys(_ONE_ITEM[column.model.kind] for column in self.embedded)
            clauses.append(_RADII_OF_EMBEDDINGS.format(" or ".join(items)))
        return "; ".join(clauses)

    def describe(self) -> dict[str, str]:
        """What each column became, or why it was left out, in words."""
        return (
            {column.name: "numbers" for column in self.numeric}
            | {column.name: f"{column.n_features} categories" for column in self.categorical}
            | {column.name: _describe_dates(column) for column in self.dates}
            | {column.name: f"vectors of {column.n_features}" for column in self.vectors}
            | {column.name: "many categories, by their n-grams" for column in self.phrases}
            | {column.name: f"{column.holds} by {column.model.name}" for column in self.embedded}
            | {name: f"left out: {reason}" for name, reason in self.left_out.items()}
        )

    def adapted(self, spec: TableSpec, device: str) -> Self:
        """The same encoding with what may change after a fit.

        That is the order of day and month, and where the pretrained models lie and compute.
        """
        check_date_order(spec.date_order)
        dates = [replace(column, order=spec.date_order or column.order) for column in self.dates]
        embedded = []
        for column in self.embedded:
            model = find_copy(column.model, spec.pretrained_model(column.model.kind))
            embedded.append(replace(column, model=model, device=device))
        return replace(self, dates=dates, embedded=embedded)

    @property
    def can_explain(self) -> bool:
        """Whether the columns are few enough to weigh each of them."""
        return len(self.columns) <= attribution.MAX_COLUMNS

    def check_can_explain(self) -> None:
        if not self.can_explain:
            raise TooLargeError(
                f"The model has {len(self.columns):,} columns, and at most "
                f"{attribution.MAX_COLUMNS:,} can be weighed one by one. Fit it on fewer."
            )

    def with_reference(self, X: Matrix) -> Self:
        """With the rows that explanations start from, which are drawn from the features `X`."""
        rows = attribution.reference_rows(X, self.feature_slices, averaged=self.vector_features)
        return replace(self, reference_rows=rows.tolist())

    def ensure_reference(self, X: Matrix) -> Self:
        """With reference rows from `X`, if this is a bare estimator's or an older file's."""
        self.check_can_explain()
        if self.reference_rows:
            return self
        warn_data(
            "This model does not record how its columns were spread, so each row is explained by "
            "how it differs from the other rows given here. To mend that, fit it anew on a table."
        )
        return self.with_reference(X)

    def transform(self, table: RawTable) -> Matrix:
        """The features of `table`, with a warning of any missing or unseen cells."""
        counts = CellCounts()
        features = self.encode(table, counts)
        counts.warn(table.source)
        return features

    def encode(self, table: RawTable, counts: CellCounts) -> Matrix:
        """The features, of shape (n_rows, n_features). `counts` gains the cells that had none."""
        if table.sparse_features is not None:
            return self._encode_sparse(table, counts)
        names_in_table = self.names_in(table)
        n_features = sum(column.n_features for column in self.columns)
        n_bytes = 8 * len(table) * n_features
        check_memory(n_bytes, CPU, f"A table of {n_features:,} features", "Use fewer rows.")

        # It is filled column by column, and then read row by row.
        X = np.zeros((len(table), n_features), order="F")
        for column, features in zip(self.columns, self.feature_slices, strict=True):
            column.encode(table, names_in_table[column.name], X[:, features], counts)
        counts.n_rows += len(table)
        return np.ascontiguousarray(X)

    def names_in(self, table: RawTable) -> dict[str, str]:
        """What `table` calls each of the columns."""
        if self.n_positional_columns is not None:
            present = list(table.cells.columns)
            if len(present) != self.n_positional_columns:
                raise InputError(
                    f"{table.source} has {len(present)} columns of features, but the model was "
                    f"fitted on {self.n_positional_columns} with no names. Give those, in the "
                    "same order."
                )
            return {name: present[int(name) - 1] for name in self.names}

        absent = [name for name in self.names if table.find_column(name) is None]
        if absent:
            listed = ", ".join(repr(name) for name in absent[:_MAX_LISTED_COLUMNS])
            if len(absent) > _MAX_LISTED_COLUMNS:
                listed += " and more"
            cure = "Add or rename it." if table.has_header else "Add a header."
            raise InputError(f"{table.source} lacks the model's column {listed}. {cure}")
        return {name: table.require_column(name) for name in self.names}

    def _encode_sparse(self, table: RawTable, counts: CellCounts) -> Matrix:
        """An encoder of unnamed numbers takes a LIBSVM file too, as its columns 1, 2, and so on."""
        takes_unnamed_numbers = (
            self.n_positional_columns is not None and self.columns == self.numeric
        )
        if not (self.is_sparse or takes_unnamed_numbers):
            raise InputError(f"{table.source} is a LIBSVM file. Give a table like the fit's.")
        indices = [int(column.name) for column in self.numeric]
        X = table.sparse_features[:, indices]
        counts.unseen += table.sparse_features.count_nonzero() - X.count_nonzero()

        scales = np.array([column.scale for column in self.numeric])
        if self.is_sparse:
            X = sparse.csr_array(X @ sparse.diags_array(1 / scales))
            # scikit-learn's SVMs and trees refuse 64-bit indices.
            return sparse.csr_array(
                (X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape
            )
        offsets = np.array([column.offset for column in self.numeric])
        return (X.toarray() - offsets) / scales


def _describe_dates(column: DateColumn) -> str:
    written = "dates" if column.order is None else f"{column.order} dates"
    return f"{written} as time, season and weekday"


def _fit_encoder(points: Points, spec: TableSpec, device: str) -> Encoder:
    """Infer the types of the columns, and learn their categories, medians and scales."""
    check_scaling(spec.scaling)
    check_date_order(spec.date_order)
    table = points.table
    # An index is no column, so a later table would have nothing under its name.
    is_column = points.is_set_apart or points.id_column in table.cells
    id_column = points.id_column if is_column else None
    if table.sparse_features is not None:
        named = (spec.ignore, spec.categorical, spec.keep, spec.text, spec.image)
        if any(len(names) for names in named):
            raise InputError(f"{table.source} is a LIBSVM file, whose features cannot be chosen.")
        numeric, scaling = scale_sparse(table, spec.scaling)
        return Encoder(numeric=numeric, scaling=scaling, is_sparse=True, id_column=id_column)

    types = infer_types(table, spec, None if points.is_set_apart else id_column)
    if not types.used:
        raise InputError(f"No column of {table.source} can be learned from. Add some that vary.")
    numeric, scaling = scale_dense(table, types.numeric, spec.scaling)
    encoder = Encoder(
        numeric=numeric,
        categorical=[
            CategoricalColumn.of(table, name, words) for name, words in types.categories.items()
        ],
        dates=[DateColumn.fit(table, name, scaling, spec.date_order) for name in types.dates],
        vectors=[
            VectorColumn.fit(table, name, scaling, length) for name, length in types.vectors.items()
        ],
        scaling=scaling,
        left_out=types.left_out,
        n_positional_columns=None if table.has_header else table.cells.shape[1],
        input_names=list(table.cells.columns) if table.has_header else None,
        id_column=id_column,
    )
    if not types.phrases and not types.embedded:
        return encoder
    variance = _variance_of_each_embedded(encoder, table, len(types.phrases) + len(types.embedded))
    return replace(
        encoder,
        phrases=[PhraseColumn.fit(table, name, variance) for name in types.phrases],
        embedded=fit_embedded(table, types.embedded, spec, device, variance),
    )


def _variance_of_each_embedded(others: Encoder, table: RawTable, n_embedded: int) -> float | None:
    """Phrases, texts and pictures together get as much of a say as all the `others`.

    Standardised one by one, their hundreds of features would swamp a few columns. At unit length,
    for which this is None, they would vanish among many.
    """
    if others.scaling == "none" or (n_embedded == 1 and not others.columns):
        return None
    variance = total_variance(others.encode(table, CellCounts()))
    return (variance or 1.0) / n_embedded


def identity_encoder(n_features: int, names: list[str] | None) -> Encoder:
    """An encoder that passes numbers on as they are. With no `names`, columns go by position."""
    numeric = [NumericColumn(name, fill=np.nan) for name in names or positional_names(n_features)]
    n_positional_columns = n_features if names is None else None
    return Encoder(
        numeric=numeric,
        scaling="none",
        n_positional_columns=n_positional_columns,
        input_names=names,
    )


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
        encoder = _fit_encoder(points, self.spec, self.device)
        counts = CellCounts()
        features = encoder.encode(points.table, counts)
        counts.warn(points.table.source)
        if pairs is not None:
            encoder = replace(encoder, pair_sketch=_sketch_pairs(features, pairs))
        self.encoder_: Encoder = (
            encoder.with_reference(features) if encoder.can_explain else encoder
        )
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


def share_of_sketch(sketch: Sequence[int], X: Matrix, pairs: Positions) -> float:
    """The share of the sketched pairs that are among `pairs`."""
    is_among = np.isin(np.array(sketch, np.uint64), _pair_keys(_row_keys(X), pairs))
    return float(is_among.mean()) if len(sketch) else 0.0


def _row_keys(X: Matrix) -> NDArray[np.uint64]:
    # Single precision forgets the order in which a machine sums.
    projection = np.asarray(X @ np.cos(np.arange(X.shape[1])))
    return np.arcsinh(projection).astype(np.float32).view(np.uint32).astype(np.uint64)


def _pair_keys(row_keys: NDArray[np.uint64], pairs: Positions) -> NDArray[np.uint64]:
    members = np.sort(row_keys[pairs], axis=1)
    return pd.util.hash_array((members[:, 0] << 32) | members[:, 1]) >> _N_DROPPED_BITS
