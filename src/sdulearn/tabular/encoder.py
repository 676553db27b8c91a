"""Turn a user's table into features. An encoder is plain data, which the model file holds."""

from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from scipy import sparse

from sdulearn.backend.arrays import Matrix
from sdulearn.backend.devices import CPU
from sdulearn.backend.memory import check_memory
from sdulearn.embedding.models import find_copy
from sdulearn.errors import InputError
from sdulearn.io.raw_table import RawTable, positional_names
from sdulearn.tabular.columns import HOLDS_THE_IDS, infer_types
from sdulearn.tabular.dates import DateColumn, check_date_order
from sdulearn.tabular.embedded import EmbeddedColumn, fit_embedded
from sdulearn.tabular.features import CategoricalColumn, CellCounts, NumericColumn, VectorColumn
from sdulearn.tabular.ids import Points
from sdulearn.tabular.scaling import (
    SPARSE_UNITS,
    UNITS,
    check_scaling,
    scale_dates,
    scale_dense,
    scale_sparse,
    scale_vectors,
    total_variance,
)
from sdulearn.tabular.spec import TableSpec

Column = NumericColumn | CategoricalColumn | DateColumn | VectorColumn | EmbeddedColumn

# An error names at most this many absent columns, so that it stays one readable line.
_MAX_LISTED_COLUMNS = 5
# A change of category turns one feature off and another on.
_LENGTH_OF_CATEGORY_CHANGE = {"l2": "√2", "linf": "1", "l1": "2"}
_RADII_OF_EMBEDDINGS = "radii hold for the embedding, and prove nothing about edits to {}"
_ONE_ITEM = {"text": "a text", "image": "a picture"}


@dataclass(frozen=True, kw_only=True)
class InputColumns:
    """What a fitted encoder asks of a table, and what it made of the fit's."""

    numeric: list[str]
    categorical: list[str]
    dates: list[str]
    vectors: list[str]
    texts: list[str]
    pictures: list[str]
    left_out: list[str]
    """The fit's columns that were judged to be of no use. The ignored ones are not among them."""
    id_column: str | None
    counts_id_column: bool
    """Whether the ids stayed in the fit's table, and so take up a position in it."""
    n_positional_columns: int | None
    """How many columns a table must have if they go by position, the unused ones included."""

    @property
    def used(self) -> list[str]:
        """The names of all the columns that become features."""
        plain = [*self.numeric, *self.categorical, *self.dates, *self.vectors]
        return [*plain, *self.texts, *self.pictures]

    @property
    def by_position(self) -> bool:
        """Whether the fit's table had no header, so that its columns are called 1, 2, and so on."""
        return self.n_positional_columns is not None


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """The fitted encoding of each column. The numeric columns' features come first."""

    numeric: list[NumericColumn]
    categorical: list[CategoricalColumn] = field(default_factory=list)
    dates: list[DateColumn] = field(default_factory=list)
    vectors: list[VectorColumn] = field(default_factory=list)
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
    def input_columns(self) -> InputColumns:
        return InputColumns(
            numeric=[column.name for column in self.numeric],
            categorical=[column.name for column in self.categorical],
            dates=[column.name for column in self.dates],
            vectors=[column.name for column in self.vectors],
            texts=[column.name for column in self.embedded if column.model.kind == "text"],
            pictures=[column.name for column in self.embedded if column.model.kind == "image"],
            counts_id_column=HOLDS_THE_IDS in self.left_out.values(),
            left_out=list(self.left_out),
            id_column=self.id_column,
            n_positional_columns=self.n_positional_columns,
        )

    @property
    def columns(self) -> list[Column]:
        """In the order of their features."""
        return [*self.numeric, *self.categorical, *self.dates, *self.vectors, *self.embedded]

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
    def discrete_features(self) -> range:
        """Those of categories and dates, which no cell could have after a small step."""
        start = len(self.numeric)
        columns: list[Column] = [*self.categorical, *self.dates]
        return range(start, start + sum(column.n_features for column in columns))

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
        names_in_table = self._match_columns(table)
        n_features = sum(column.n_features for column in self.columns)
        n_bytes = 8 * len(table) * n_features
        check_memory(n_bytes, CPU, f"A table of {n_features:,} features", "Use fewer rows.")

        # It is filled column by column, and then read row by row.
        X = np.zeros((len(table), n_features), order="F")
        start = 0
        for column, name in zip(self.columns, names_in_table, strict=True):
            stop = start + column.n_features
            column.encode(table, name, X[:, start:stop], counts)
            start = stop
        counts.n_rows += len(table)
        return np.ascontiguousarray(X)

    def names_in(self, table: RawTable) -> dict[str, str]:
        """What `table` calls each of the columns."""
        names = [column.name for column in self.columns]
        return dict(zip(names, self._match_columns(table), strict=True))

    def _match_columns(self, table: RawTable) -> list[str]:
        """The table's own name for each of `columns`."""
        needed = [column.name for column in self.columns]
        if self.n_positional_columns is not None:
            present = list(table.cells.columns)
            if len(present) != self.n_positional_columns:
                raise InputError(
                    f"{table.source} has {len(present)} columns of features, but the model was "
                    f"fitted on {self.n_positional_columns} with no names. Give those, in the "
                    "same order."
                )
            return [present[int(name) - 1] for name in needed]

        absent = [name for name in needed if table.find_column(name) is None]
        if absent:
            listed = ", ".join(repr(name) for name in absent[:_MAX_LISTED_COLUMNS])
            if len(absent) > _MAX_LISTED_COLUMNS:
                listed += " and more"
            cure = "Add or rename it." if table.has_header else "Add a header."
            raise InputError(f"{table.source} lacks the model's column {listed}. {cure}")
        return [table.require_column(name) for name in needed]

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


def fit_encoder(points: Points, spec: TableSpec, device: str) -> Encoder:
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
        categorical=[CategoricalColumn(name, words) for name, words in types.categories.items()],
        dates=[scale_dates(table, name, scaling, spec.date_order) for name in types.dates],
        vectors=[
            scale_vectors(table, name, scaling, length) for name, length in types.vectors.items()
        ],
        scaling=scaling,
        left_out=types.left_out,
        n_positional_columns=None if table.has_header else table.cells.shape[1],
        input_names=list(table.cells.columns) if table.has_header else None,
        id_column=id_column,
    )
    if not types.embedded:
        return encoder
    variance = _variance_of_each_embedded(encoder, table, len(types.embedded))
    embedded = fit_embedded(table, types.embedded, spec, device, variance)
    return replace(encoder, embedded=embedded)


def _variance_of_each_embedded(others: Encoder, table: RawTable, n_embedded: int) -> float | None:
    """Texts and pictures together get as much of a say as all the `others`. None for unit length.

    Standardised one by one, their hundreds of features would swamp a few columns. At unit length
    they would vanish among many.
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
