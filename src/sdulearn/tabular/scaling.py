"""Choose the offset and the scale of each numeric column, which set the units of ε and radii."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdulearn.errors import InputError, setting
from sdulearn.io.raw_table import RawTable
from sdulearn.tabular.dates import DateColumn, days_in
from sdulearn.tabular.features import NumericColumn, VectorColumn, numbers_in, vectors_in

UNITS = {
    "standard": "winsorised deviations of each numeric column (its outer 1% clipped)",
    "feature": "shares of each numeric column's range",
    "shared": "shares of the range of all numeric columns together",
    "none": "the columns' own units",
}
# Clipping would erase a sparse feature that is seldom filled.
SPARSE_UNITS = UNITS | {"standard": "population standard deviations of each numeric column"}

# The deviation is winsorised at these quantiles, so that a few outliers do not inflate it.
_LOWER_QUANTILE = 0.005
_UPPER_QUANTILE = 0.995
# With more of its cells than this at their column's minimum, a table is like pixels or counts.
_MAX_SHARE_AT_MINIMUM = 0.4


@dataclass(frozen=True, kw_only=True)
class _Statistics:
    """Of the cells of one column that are not missing."""

    median: float
    minimum: float
    maximum: float
    deviation: float
    share_at_minimum: float


def check_scaling(scaling: str) -> None:
    """Refuse an unknown name of a scaling."""
    if scaling not in ("auto", *UNITS):
        raise InputError(
            f"{setting('scaling')} is {scaling!r}. Choose one of auto, {', '.join(UNITS)}."
        )


def scale_dense(table: RawTable, names: list[str], scaling: str) -> tuple[list[NumericColumn], str]:
    """The encodings of the columns `names`, and `scaling` with "auto" resolved."""
    statistics = [_measure(numbers_in(table, name)) for name in names]
    if scaling == "auto":
        scaling = _choose_scaling(statistics)
    lowest = min((column.minimum for column in statistics), default=0.0)
    highest = max((column.maximum for column in statistics), default=0.0)

    columns = []
    for name, column in zip(names, statistics, strict=True):
        offset, scale = {
            "standard": (column.median, column.deviation),
            "feature": (column.minimum, column.maximum - column.minimum),
            "shared": (lowest, highest - lowest),
            "none": (0.0, 1.0),
        }[scaling]
        columns.append(NumericColumn(name, fill=column.median, offset=offset, scale=scale))
    return columns, scaling


def scale_dates(table: RawTable, name: str, scaling: str, order: str | None) -> DateColumn:
    """The encoding of a column of dates. Days are always scaled, or they would drown the rest."""
    days, order = days_in(table, name, order)
    column = _measure(days)
    scale = column.deviation if scaling == "standard" else column.maximum - column.minimum
    return DateColumn(name=name, offset=column.median, scale=scale or 1.0, order=order)


def scale_vectors(table: RawTable, name: str, scaling: str, length: int) -> VectorColumn:
    """The encoding of a column of lists, by the mean variance or the range of all its entries."""
    vectors = np.ma.masked_invalid(vectors_in(table, name, length))
    means = vectors.mean(axis=0).filled(0).tolist()
    if scaling == "none":
        return VectorColumn(name=name, fills=means, offsets=[0.0] * length, scale=1.0)
    scale = np.sqrt(vectors.var(axis=0).mean()) if scaling == "standard" else np.ma.ptp(vectors)
    # A constant column is left at 0.
    return VectorColumn(name=name, fills=means, offsets=means, scale=float(scale) or 1.0)


def total_variance(X: NDArray[np.float64]) -> float:
    """The sum of the winsorised variances of the features `X`, (n_rows, n_features)."""
    return sum(_measure(feature).deviation ** 2 for feature in X.T)


def scale_sparse(table: RawTable, scaling: str) -> tuple[list[NumericColumn], str]:
    """The encodings of a LIBSVM file's features that are ever not 0, and the resolved `scaling`.

    They have no offset, which would fill the zeros, and which a kernel of distances does not need.
    """
    if scaling == "auto":
        scaling = "feature"
    features = table.sparse_features
    indices = np.unique(features.indices[features.data != 0])
    if not len(indices):
        raise InputError(f"Every row of {table.source} is all zeros. Add features.")
    X = features[:, indices]
    minima = X.min(axis=0).toarray().ravel()
    maxima = X.max(axis=0).toarray().ravel()
    variances = np.maximum(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2, 0)
    scales = {
        "standard": np.sqrt(variances),
        "feature": maxima - minima,
        "shared": np.full(len(indices), maxima.max() - minima.min()),
        "none": np.ones(len(indices)),
    }[scaling]
    scales[scales == 0] = 1  # A constant feature is left as it is.
    columns = [
        NumericColumn(str(index), fill=0.0, scale=float(scale))
        for index, scale in zip(indices, scales, strict=True)
    ]
    return columns, scaling


def _choose_scaling(statistics: list[_Statistics]) -> str:
    """Pixels and counts are mostly 0, and a deviation would blow up their rare columns."""
    total_share = np.sum([column.share_at_minimum for column in statistics])
    is_mostly_zeros = total_share > _MAX_SHARE_AT_MINIMUM * len(statistics)
    return "feature" if is_mostly_zeros else "standard"


def _measure(numbers: NDArray[np.float64]) -> _Statistics:
    numbers = numbers[~np.isnan(numbers)]
    levels = [0, _LOWER_QUANTILE, 0.5, _UPPER_QUANTILE, 1]
    minimum, lower, median, upper, maximum = np.quantile(numbers, levels, method="lower").tolist()
    winsorised = numbers.clip(lower, upper) if lower < upper else numbers
    # Dividing by the span first keeps the squares of huge numbers finite.
    span = np.ptp(winsorised) or 1.0
    return _Statistics(
        median=median,
        minimum=minimum,
        maximum=maximum,
        deviation=float((winsorised / span).std() * span),
        share_at_minimum=float(np.mean(numbers == minimum)),
    )
