"""Infer the type of each column of a user's table, or why it is of no use."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.tables.dates import holds_dates, may_be_serial_dates
from sdulearn.tables.embedding.models import Kind
from sdulearn.tables.features import categories_in, markers_that_are_values, vector_lengths
from sdulearn.tables.io.cells import MISSING, cell_texts, fold, parse_numbers
from sdulearn.tables.io.raw_table import PICTURE_SUFFIXES, RawTable
from sdulearn.tables.spec import TableSpec

# Each category is a dense feature, so more than this are encoded by their n-grams.
MAX_CATEGORIES = 1000

# Why a column is left out, in the words of the warning and of the model file.
HOLDS_THE_IDS = "the rows' ids"
_CONSTANT = "constant"
_UNEVEN_LISTS = "lists of different lengths"
_ID = "an id"
_FREE_TEXT = "free text"
_MOSTLY_DISTINCT = "an id or free text"
_PICTURE_PATHS = "paths of pictures"

# Fewer whole numbers than this may all differ by chance.
_MIN_ROWS_FOR_ID = 20
# A counter from which some rows were dropped spans less than this many times their number.
_MAX_COUNTER_SPREAD = 3
# Distinct numbers of one length, and of eight digits or more, are serial numbers.
_MIN_SERIAL_NUMBER = 1e7
# Up to this many distinct phrases may be the choices on a form.
_MAX_FIXED_PHRASES = 20
# More of them, of two words or more on average, tend to share words.
_MIN_SPACES_IN_PHRASES = 1
# Cells of five words or more, on average, are sentences.
_MIN_SPACES_IN_FREE_TEXT = 4
# Up to this many distinct words are categories, even in a table so small that few of them recur.
_MAX_RARE_CATEGORIES = 10
# Enough rows to see that a column pads its numbers.
_N_ROWS_FOR_CODES = 200

_PADDED_CODE = re.compile(r"0\d{2,}")
_ID_NAME = re.compile(
    r"""
    (?i:(^|[\W_])(id|uuid|index|idx|key)$)  # id, row_index, Order Key
    | (?i:^id_)                             # id_client
    | (?i:^unnamed:\ |^__index)             # pandas' index, back from CSV or Parquet
    | [a-z]I[dD]$                           # customerId
    """,
    re.VERBOSE,
)
_LABEL_NAMES = {"label", "labels", "class", "target", "truth"}


@dataclass(frozen=True)
class ColumnTypes:
    """What becomes of each column that the user did not ignore."""

    numeric: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    """The sorted categories of each categorical column."""
    phrases: list[str] = field(default_factory=list)
    """The columns of categories that are many and wordy, or very many."""
    dates: list[str] = field(default_factory=list)
    vectors: dict[str, int] = field(default_factory=dict)
    """The length of the lists in each column of them."""
    embedded: dict[str, Kind] = field(default_factory=dict)
    """The columns of texts and of pictures."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each column that is not used."""

    @property
    def used(self) -> list[str]:
        plain = [*self.numeric, *self.categories, *self.dates, *self.vectors]
        return [*plain, *self.phrases, *self.embedded]


def infer_types(table: RawTable, spec: TableSpec, id_column: str | None) -> ColumnTypes:
    """Give each column its type, and warn of those that are left out or may hold labels."""
    ignore = resolve_names(table, spec.ignore)
    categorical = resolve_names(table, spec.categorical)
    keep = resolve_names(table, spec.keep)
    kinds = kinds_to_embed(table, spec)

    types = ColumnTypes()
    for name in table.cells.columns:
        if name in kinds:
            types.embedded[name] = kinds[name]
        elif name == id_column and name not in keep:
            types.left_out[name] = HOLDS_THE_IDS
        elif name not in ignore:
            _add_column(types, table, name, categorical=name in categorical, keep=name in keep)

    for name in types.used:
        if fold(name) in _LABEL_NAMES and name not in keep:
            warn_data(
                f"The column {name!r} is used as a feature. If it holds labels, leave it out with "
                f"{setting('ignore', [name])}."
            )
    for name, reason in types.left_out.items():
        if reason == _UNEVEN_LISTS:
            warn_data(f"The column {name!r} holds {reason}, so it is left out. Give them one.")
        elif reason not in (_CONSTANT, HOLDS_THE_IDS):
            cure = _how_to_use(name, reason)
            warn_data(f"The column {name!r} looks like {reason}, so it is left out. {cure}")
    return types


def kinds_to_embed(table: RawTable, spec: TableSpec) -> dict[str, Kind]:
    """The columns that were named as texts or as pictures. A folder's pictures need no naming."""
    texts = resolve_names(table, spec.text)
    pictures = resolve_names(table, spec.image)
    taken = resolve_names(table, spec.ignore) | resolve_names(table, spec.categorical)
    named_twice = (texts & pictures) | ((texts | pictures) & taken)
    if named_twice:
        options = ", ".join(setting(name) for name in ("text", "image", "categorical", "ignore"))
        raise InputError(f"Name the column {min(named_twice)!r} in only one of {options}.")
    if table.picture_column is not None and table.picture_column in table.cells:
        pictures.add(table.picture_column)
    kinds: dict[str, Kind] = dict.fromkeys(texts, "text")
    kinds.update(dict.fromkeys(pictures, "image"))
    return kinds


def _how_to_use(name: str, reason: str) -> str:
    """The options that take in a column which was left out for `reason`."""
    if reason == _PICTURE_PATHS:
        return f"{setting('image', [name])} learns from the pictures."
    keep = setting("keep", [name])
    if reason == _ID or is_named_like_ids(name):
        return f"{keep} uses it."
    return f"{setting('text', [name])} reads its meaning, and {keep} uses it as categories."


def is_named_like_ids(name: str) -> bool:
    """Whether a column's name says that it holds ids, as customer_id and pandas' index do."""
    return bool(_ID_NAME.search(name))


def _add_column(
    types: ColumnTypes, table: RawTable, name: str, *, categorical: bool, keep: bool
) -> None:
    """Enter one column in `types`. The user may have asked for categories, or to keep it."""

    def is_left_out(reason: str | None) -> bool:
        if reason is None or (reason != _CONSTANT and (keep or categorical)):
            return False
        types.left_out[name] = reason
        return True

    lengths = set() if categorical else vector_lengths(table.cells[name])
    if len(lengths) == 1:
        types.vectors[name] = lengths.pop()
        return
    if lengths and is_left_out(_UNEVEN_LISTS):
        return

    values, is_text = parse_numbers(table.cells[name], table.decimal)
    numbers = values[~np.isnan(values)]
    # A few words among numbers are more likely slips than categories.
    has_codes = categorical or isinstance(table.cells[name].dtype, pd.CategoricalDtype)
    if not has_codes and len(numbers) >= is_text.sum():
        if not is_left_out(_reason_against_numbers(name, numbers)):
            types.numeric.append(name)
            if not keep:
                _warn_if_no_quantity(table.cells[name], name, numbers)
        return

    markers = MISSING if keep else markers_that_are_values(set(cell_texts(table.cells[name])))
    words = [word for word in categories_in(table, name, known=markers) if word]
    if not categorical and len(set(words)) > 1 and holds_dates(words):
        types.dates.append(name)
    elif not is_left_out(_reason_against_words(name, words, len(table))):
        categories = sorted(set(words))
        if len(categories) > MAX_CATEGORIES or (not categorical and _are_phrases(categories)):
            types.phrases.append(name)
        else:
            types.categories[name] = categories


def _warn_if_no_quantity(column: pd.Series, name: str, numbers: NDArray[np.float64]) -> None:
    """Point out numbers that may be dates, or codes such as the postcode 01067."""
    if may_be_serial_dates(name, numbers):
        cure = "If it holds dates, save them as dates, to gain season and weekday."
    elif any(map(_PADDED_CODE.fullmatch, cell_texts(column.iloc[:_N_ROWS_FOR_CODES]))):
        cure = f"If its leading zeros mark codes, give {setting('categorical', [name])}."
    else:
        return
    warn_data(
        f"The column {name!r} is used as plain numbers. {cure} {setting('keep', [name])} ends this "
        "warning."
    )


def resolve_names(table: RawTable, entries: Collection[str]) -> set[str]:
    """The table's own names. An entry that is no column's name may list several, with commas."""
    if isinstance(entries, str):
        entries = [entries]
    names = []
    for entry in entries:
        names += [entry] if table.find_column(entry) else entry.split(",")
    return {table.require_column(name) for name in names}


def _reason_against_numbers(name: str, numbers: NDArray[np.float64]) -> str | None:
    """Why a numeric column should be left out, or None. `numbers` holds no missing cell."""
    if not len(numbers) or numbers.min() == numbers.max():
        return _CONSTANT
    if (numbers != np.floor(numbers)).any():
        return None
    all_differ = pd.Index(numbers).is_unique
    # An index whose values recur is a measurement, such as a price index.
    is_measured_index = "index" in name.lower() and not all_differ
    if is_named_like_ids(name) and not is_measured_index:
        return _ID
    if len(numbers) < _MIN_ROWS_FOR_ID or not all_differ:
        return None
    if np.ptp(numbers) < _MAX_COUNTER_SPREAD * len(numbers):
        return _ID
    if numbers.min() >= _MIN_SERIAL_NUMBER and _n_digits(numbers.min()) == _n_digits(numbers.max()):
        return _ID
    return None


def _n_digits(number: float) -> int:
    return len(f"{number:.0f}")


def _reason_against_words(name: str, words: list[str], n_rows: int) -> str | None:
    """Why a column of words should be left out, or None. `words` holds no missing cell."""
    distinct = set(words)
    # One word and some empty cells are a tick box.
    has_empty_cells = len(words) < n_rows
    if not distinct or (len(distinct) == 1 and not has_empty_cells):
        return _CONSTANT
    are_pictures = all(word.endswith(PICTURE_SUFFIXES) for word in distinct)
    if not is_named_like_ids(name) and len(distinct) <= max(_MAX_RARE_CATEGORIES, len(words) / 2):
        return None
    if are_pictures:
        return _PICTURE_PATHS
    is_prose = _mean_spaces(distinct) >= _MIN_SPACES_IN_FREE_TEXT
    return _FREE_TEXT if is_prose and len(distinct) > _MAX_FIXED_PHRASES else _MOSTLY_DISTINCT


def _are_phrases(categories: list[str]) -> bool:
    is_wordy = _mean_spaces(categories) >= _MIN_SPACES_IN_PHRASES
    return is_wordy and len(categories) > _MAX_FIXED_PHRASES


def _mean_spaces(words: Collection[str]) -> float:
    return float(np.mean([word.count(" ") for word in words]))
