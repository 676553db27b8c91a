"""How cells of numbers, categories and vectors become features, and how those are scaled.

A column's scale sets the units of ε and of radii.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, MissingCellsWarning, setting, warn_data
from sdulearn.core.types import Positions
from sdulearn.tables.io.cells import (
    MISSING,
    cell_text,
    cell_texts,
    fold,
    parse_number,
    parse_numbers,
)
from sdulearn.tables.io.raw_table import RawTable

# In fewer rows, a column may be empty by chance.
_MIN_ROWS_FOR_LOST_COLUMN = 20

# A column of 1 and 0 may come back in these words. An empty cell is missing.
_TRUTH_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "": np.nan}

# Spreadsheets write the same truth value in many ways.
_SYNONYMS = {"true": "yes", "false": "no"}
# A column of yes and no may come back in these forms.
_TRUTH_CODES = {"1": "yes", "y": "yes", "t": "yes", "0": "no", "n": "no", "f": "no"}
# A code such as EU or EMEA. Among these, NA is one too.
_CODE = re.compile("[A-Z]{2,5}")
_DECIMAL_NUMBER = re.compile(r"-?\d+[.,]\d+")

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


@dataclass
class CellCounts:
    """A running tally, so that a file that is encoded in chunks gets one warning."""

    missing: int = 0
    unseen: int = 0
    """Cells with a category, or a LIBSVM index, that the fit did not see."""
    n_rows: int = 0
    by_column: Counter[str] = field(default_factory=Counter)
    """The missing and the unseen cells together."""
    first_without_item: dict[str, str] = field(default_factory=dict)
    """For each column of texts or pictures that has empty cells, where the first of them is."""
    unreadable: list[int] = field(default_factory=list)
    """The rows, counted through all the chunks, with a text that its model cannot read."""
    first_unreadable: str = ""

    def add(self, column: str, *, missing: int, unseen: int = 0) -> None:
        self.missing += missing
        self.unseen += unseen
        self.by_column[column] += missing + unseen

    def add_unreadable(self, table: RawTable, rows: Positions) -> None:
        if len(rows):
            self.first_unreadable = self.first_unreadable or table.locate(int(rows[0]))
            self.unreadable += (self.n_rows + rows).tolist()

    def warn(self, source: str) -> None:
        """Warn of each count that is not 0."""
        if self.missing:
            message = f"{source} has {self.missing:,} missing cell(s), which were filled."
            warn_data(message, MissingCellsWarning)
        if self.unseen:
            warn_data(
                f"{source} has {self.unseen:,} cell(s) with a category or a feature index that "
                "the fit did not see. They were taken as missing."
            )
        for column, place in self.first_without_item.items():
            warn_data(
                f"The column {column!r} is empty in {self.by_column[column]:,} row(s), first at "
                f"{place}. They got its average embedding, which says nothing about their class. "
                "Fill those cells, or take the rows out."
            )
        if self.unreadable:
            warn_data(
                f"The text model does not know the characters of {len(self.unreadable):,} text(s), "
                f"first at {self.first_unreadable}. Their rows are outside the data, and their "
                f"predictions are guesses. {read_other_scripts()}"
            )
        lost = [name for name, count in self.by_column.items() if count == self.n_rows]
        if lost and self.n_rows >= _MIN_ROWS_FOR_LOST_COLUMN:
            warn_data(
                f"{len(lost):,} column(s) of {source}, such as {lost[0]!r}, hold nothing that the "
                "model can use, so it may be far less accurate than its estimate."
            )


def read_other_scripts() -> str:
    """The cure for texts that their model cannot read."""
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    return f"Fit with a model that reads them, such as {setting('text_model', model)}."


@dataclass(frozen=True)
class NumericColumn:
    """Becomes the one feature (number − offset) / scale."""

    name: str
    fill: float
    """The number that stands in for a missing cell. NaN if a missing cell is an error."""
    offset: float = 0.0
    scale: float = 1.0

    @property
    def n_features(self) -> int:
        return 1

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    def numbers(self, table: RawTable, column: str) -> NDArray[np.float64]:
        """The number in each cell of `table`'s `column`, or NaN where it is missing."""
        # The median of a column of 1 and 0 is one of the two.
        return _numbers_in(table, column, may_be_truth_values=self.fill in (0, 1))

    def encode(
        self, table: RawTable, column: str, out: NDArray[np.float64], counts: CellCounts
    ) -> None:
        """Write the feature of `table`'s `column` into `out`, of shape (n_rows, 1)."""
        numbers = self.numbers(table, column)
        is_missing = np.isnan(numbers)
        if is_missing.any() and np.isnan(self.fill):
            raise InputError(
                f"{table.locate(int(is_missing.argmax()))}: the column {self.name!r} is empty or "
                "NaN, and this model has no value to fill it with. Fill the cell."
            )
        counts.add(column, missing=int(is_missing.sum()))
        out[:, 0] = (np.where(is_missing, self.fill, numbers) - self.offset) / self.scale


def _numbers_in(
    table: RawTable, column: str, *, may_be_truth_values: bool = False
) -> NDArray[np.float64]:
    """The number in each cell, or NaN where it is missing. Anything else is an error."""
    numbers, is_text = parse_numbers(table.cells[column], table.decimal)
    if may_be_truth_values and is_text.any():
        words = [fold(cell) for cell in cell_texts(table.cells[column])]
        if set(words) <= _TRUTH_VALUES.keys():
            return np.array([_TRUTH_VALUES[word] for word in words])
    is_invalid = is_text | np.isinf(numbers)
    if is_invalid.any():
        position = int(is_invalid.argmax())
        text = cell_text(table.cells[column].iloc[position])
        raise InputError(
            f"{table.locate(position)}: {text[:40]!r} in the column {column!r} is not a finite "
            f"number (the decimal mark is {table.decimal!r}). Mend or empty the cell, or fit with "
            f"{setting('ignore', [column])} or {setting('categorical', [column])}."
        )
    return numbers


@dataclass(frozen=True)
class CategoricalColumn:
    """Becomes a 0 or a 1 for each category. A missing or unseen category is all 0."""

    name: str
    categories: list[str]
    spellings: list[str] | None = None
    """How the fit's table first wrote each. Files from before format 3 do not say."""

    @classmethod
    def of(cls, table: RawTable, name: str, categories: list[str]) -> "CategoricalColumn":
        cells = list(dict.fromkeys(cell_texts(table.cells[name])))
        spelt = {_category_of(cell, table.decimal, set()): cell for cell in reversed(cells)}
        return cls(name, categories, [spelt.get(word, word) for word in categories])

    @property
    def n_features(self) -> int:
        return len(self.categories)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}_{category}" for category in self.categories]

    def encode(
        self, table: RawTable, column: str, out: NDArray[np.float64], counts: CellCounts
    ) -> None:
        """Write the features of `table`'s `column` into the zeros `out`, (n_rows, n_features)."""
        words = self.words_in(table, column)
        codes = pd.Index(self.categories).get_indexer(words)
        is_known = codes >= 0
        out[is_known, codes[is_known]] = 1
        n_missing = words.count("")
        counts.add(column, missing=n_missing, unseen=int((~is_known).sum()) - n_missing)

    def words_in(self, table: RawTable, column: str) -> list[str]:
        """The category of each cell, which the fit may not have seen, or "" if it is missing."""
        words = categories_in(table, column, known=self.categories)
        if set(self.categories) <= set(_SYNONYMS.values()):
            return [_TRUTH_CODES.get(word, word) for word in words]
        if table.cells[column].dtype.kind not in "iuf":
            return words
        return self._of_numbers(words, where=f"The column {column!r} of {table.source}")

    def _of_numbers(self, words: list[str], where: str) -> list[str]:
        """The one category that each number can be. pandas reads the code 007 as 7."""
        by_number: dict[float | None, list[str]] = {}
        for category in self.categories:
            by_number.setdefault(parse_number(category, "."), []).append(category)
        spellings = {word: by_number.get(parse_number(word, "."), [word]) for word in set(words)}
        for word, (first, *others) in spellings.items():
            if others:
                raise InputError(
                    f"{where} came as numbers, so {word} may be the category {first!r} or "
                    f"{others[0]!r}. Give its cells as text."
                )
        return [spellings[word][0] for word in words]


def categories_in(table: RawTable, column: str, known: Collection[str] = ()) -> list[str]:
    """The category of each cell in one spelling, or "" where the cell is missing.

    A marker of missing cells that is among the `known` categories is a category.
    """
    cells = cell_texts(table.cells[column])
    missing = MISSING - set(known)
    spellings = {cell: _category_of(cell, table.decimal, missing) for cell in set(cells)}
    return [spellings[cell] for cell in cells]


def markers_that_are_values(cells: Collection[str]) -> set[str]:
    """The markers of missing cells that the other cells show to be values: - by +, NA by EU."""
    values = {cell for cell in cells if fold(cell) not in MISSING}
    markers = set()
    if "+" in values:
        markers.add("-")
    if values and all(_CODE.fullmatch(value) and fold(value) not in _SYNONYMS for value in values):
        markers.add("na")
    return markers


def _category_of(cell: str, decimal: str, missing: set[str]) -> str:
    word = fold(cell)
    if word in missing:
        return ""
    # A column of codes with a gap in it is often saved as 1.0, 2.0, and so on.
    if _DECIMAL_NUMBER.fullmatch(word):
        number = parse_number(word, decimal)
        if number is not None:
            return cell_text(number)
    return _SYNONYMS.get(word, word.removesuffix("."))


@dataclass(frozen=True, kw_only=True)
class VectorColumn:
    """Becomes (vector − offsets) / scale. One scale for all entries keeps the distances' shape."""

    name: str
    fills: list[float]
    """The vector that stands in for a missing cell."""
    offsets: list[float]
    scale: float

    @classmethod
    def fit(cls, table: RawTable, name: str, scaling: str, length: int) -> Self:
        """Scaled by the mean variance or the range of all the column's entries."""
        vectors = np.ma.masked_invalid(vectors_in(table, name, length))
        means = vectors.mean(axis=0).filled(0).tolist()
        if scaling == "none":
            return cls(name=name, fills=means, offsets=[0.0] * length, scale=1.0)
        scale = np.sqrt(vectors.var(axis=0).mean()) if scaling == "standard" else np.ma.ptp(vectors)
        # A constant column is left at 0.
        return cls(name=name, fills=means, offsets=means, scale=float(scale) or 1.0)

    @property
    def n_features(self) -> int:
        return len(self.fills)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}_{position}" for position in range(self.n_features)]

    def encode(
        self, table: RawTable, column: str, out: NDArray[np.float64], counts: CellCounts
    ) -> None:
        """Write the features of `table`'s `column` into `out`, of shape (n_rows, n_features)."""
        vectors = vectors_in(table, column, self.n_features)
        is_missing = np.isnan(vectors)
        counts.add(column, missing=int(is_missing.any(axis=1).sum()))
        out[:] = (np.where(is_missing, self.fills, vectors) - self.offsets) / self.scale


def vector_lengths(column: pd.Series) -> set[int]:
    """The lengths of a column's lists of numbers. There are none if it holds anything else."""
    if column.dtype.kind != "O":
        return set()
    lengths = set()
    for cell in column:
        if _is_missing(cell):
            continue
        vector = _as_vector(cell)
        if vector is None:
            return set()
        lengths.add(len(vector))
        # Texts such as [1] and [2, 3] may as well be categories.
        if len(lengths) > 1 and isinstance(cell, str):
            return set()
    return lengths


def vectors_in(table: RawTable, column: str, length: int) -> NDArray[np.float64]:
    """The cells as (n_rows, length), with NaN where one is missing. Anything else is an error."""
    vectors = np.full((len(table), length), np.nan)
    for position, cell in enumerate(table.cells[column]):
        if _is_missing(cell):
            continue
        vector = _as_vector(cell)
        if vector is None or len(vector) != length or np.isinf(vector).any():
            raise InputError(
                f"{table.locate(position)}: the cell in the column {column!r} is not a list of "
                f"{length} finite numbers. Mend it, or fit with {setting('ignore', [column])}."
            )
        vectors[position] = vector
    return vectors


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def _is_missing(cell: Any) -> bool:
    return len(cell) == 0 if _is_list(cell) else cell_text(cell) in ("", "[]")


def _as_vector(cell: Any) -> NDArray[np.float64] | None:
    """The numbers of a list, or of a list of lists, with NaN for a null. None for other cells.

    A CSV file holds a list as the text [0.1, 0.2], and a NumPy array as [0.1 0.2].
    """
    is_written_list = isinstance(cell, str) and cell.startswith("[") and cell.endswith("]")
    if not (is_written_list or _is_list(cell)):
        return None
    try:
        if is_written_list:
            return np.array(cell[1:-1].replace(",", " ").split(), np.float64)
        entries = np.asarray(cell)
        if entries.dtype == object:
            entries = np.array(entries.tolist())
        return None if entries.dtype.kind in "SUM" else entries.astype(np.float64).ravel()
    except (TypeError, ValueError):
        return None


@dataclass(frozen=True, kw_only=True)
class ColumnStatistics:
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
    statistics = [column_statistics(_numbers_in(table, name)) for name in names]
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


def total_variance(X: NDArray[np.float64]) -> float:
    """The sum of the winsorised variances of the features `X`, (n_rows, n_features)."""
    return sum(column_statistics(feature).deviation ** 2 for feature in X.T)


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


def _choose_scaling(statistics: list[ColumnStatistics]) -> str:
    """Pixels and counts are mostly 0, and a deviation would blow up their rare columns."""
    total_share = np.sum([column.share_at_minimum for column in statistics])
    is_mostly_zeros = total_share > _MAX_SHARE_AT_MINIMUM * len(statistics)
    return "feature" if is_mostly_zeros else "standard"


def column_statistics(numbers: NDArray[np.float64]) -> ColumnStatistics:
    numbers = numbers[~np.isnan(numbers)]
    levels = [0, _LOWER_QUANTILE, 0.5, _UPPER_QUANTILE, 1]
    minimum, lower, median, upper, maximum = np.quantile(numbers, levels, method="lower").tolist()
    winsorised = numbers.clip(lower, upper) if lower < upper else numbers
    # Dividing by the span first keeps the squares of huge numbers finite.
    span = np.ptp(winsorised) or 1.0
    return ColumnStatistics(
        median=median,
        minimum=minimum,
        maximum=maximum,
        deviation=float((winsorised / span).std() * span),
        share_at_minimum=float(np.mean(numbers == minimum)),
    )
