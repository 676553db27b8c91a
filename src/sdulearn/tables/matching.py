"""Decide what the values in a table of pairs refer to: a column of ids, or row numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.core.types import Matrix, Positions
from sdulearn.tables.columns import is_named_like_ids
from sdulearn.tables.content_keys import ContentFinder, is_content_key
from sdulearn.tables.ids import NOT_FOUND, Points, RowFinder, finder_by_index
from sdulearn.tables.io.cells import cell_texts, parse_numbers
from sdulearn.tables.io.raw_table import RawTable

# Most columns show in this many rows that they hold no ids.
_N_SCREENED_ROWS = 1000
# A column that is named like ids may have some slips, which the user then hears of.
_MIN_SHARE_OF_IDS = 0.9
# A longer cell is prose.
_MAX_ID_LENGTH = 500
# This many pairs show a wrong match plainly, and more would only cost time.
_MAX_COMPARED_PAIRS = 2000
# In standard errors. Chance reaches it about once in 30,000 files.
_MIN_EVIDENCE = 4
_CODE_NAME = re.compile(
    r"(^|[\W_])(sku|code|ref|reference|serial|isbn|ean|upc|asin|ticket|file|filename)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RowMatch:
    """The rows that pairs name, if their values are looked up by one finder."""

    finder: RowFinder
    pairs: Positions
    """Of shape (n_pairs, 2), with `NOT_FOUND` for a value that names no row."""
    share_known: float
    """Of the distinct values."""

    @property
    def is_named_like_ids(self) -> bool:
        return is_named_like_ids(self.finder.id_column or "")

    def agrees_with(self, other: "RowMatch") -> bool:
        """Whether each value that both know names the same row."""
        both_know = (self.pairs != NOT_FOUND) & (other.pairs != NOT_FOUND)
        return np.array_equal(self.pairs[both_know], other.pairs[both_know])


@dataclass(frozen=True)
class Alternative:
    """Another match of the same pairs, which their values do not rule out."""

    pairs: Positions
    complaint: str
    """The error for the case that it fits the rows far better."""


@dataclass(frozen=True)
class Finders:
    """The ways in which a value in a table of pairs may name a row."""

    candidates: Sequence[RowFinder]
    """One of these is taken. The first is the default."""
    unlikely: Sequence[RowFinder] = ()
    """These are never taken unasked, but the pairs are refused if one fits the rows far better."""


def finders_of(points: Points, first_row: int | None) -> Finders:
    """By row number if `first_row` says so, or by the points' ids, or else by whatever fits."""
    table = points.table
    if first_row not in (None, 0, 1):
        raise InputError(f"{setting('first_row')} is {first_row!r}. Give 0 or 1.")
    if first_row is not None:
        return Finders([RowFinder(table, None, first_row=first_row)])
    by_content = [ContentFinder(one) for one in (table, points.with_labels) if one is not None]
    if points.ids is None:
        from_zero, from_one = _finders_by_number(table)
        return Finders([from_zero, *_finders_by_column(table), *by_content], unlikely=[from_one])
    by_ids = RowFinder(table, points.ids, id_column=points.id_column)
    if points.is_presumed:
        unlikely = _finders_by_number(table) + _finders_by_column(table)
        return Finders([by_ids, *by_content], unlikely)
    return Finders([by_ids])


def finders_of_frame(points: Points, first_row: int | None) -> Finders:
    """As for a file, unless the frame has an index of its own and nothing else was named."""
    table = points.table
    index = table.cells.index
    is_default_index = index.name is None and np.array_equal(index, np.arange(len(table)))
    if first_row is not None or points.ids is not None or is_default_index:
        return finders_of(points, first_row)

    by_index = finder_by_index(table)
    by_number = _finders_by_number(table)
    by_column = _finders_by_column(table)
    if index.name is not None:
        return Finders([by_index], unlikely=by_number + by_column)
    if by_column and not index.is_unique:  # As pd.concat leaves it.
        return Finders(by_column, unlikely=by_number)
    return Finders([by_index, *by_column, ContentFinder(table)], unlikely=by_number)


def _finders_by_number(table: RawTable) -> list[RowFinder]:
    """The finders of row numbers that count from 0, and from 1."""
    return [RowFinder(table, None, first_row=first_row) for first_row in (0, 1)]


def _finders_by_column(table: RawTable) -> list[RowFinder]:
    """A finder for each column that could hold ids: each row has its own word or whole number."""
    finders = []
    for name in table.cells:
        column = table.cells[name]
        min_share = _MIN_SHARE_OF_IDS if is_named_like_ids(name) else 1
        if _may_be_ids(column.iloc[:_N_SCREENED_ROWS], table.decimal, min_share):
            ids = cell_texts(column)
            if _distinct_share(ids) >= min_share:
                finders.append(RowFinder(table, ids, id_column=name))
    return finders


def _may_be_ids(column: pd.Series, decimal: str, min_share: float) -> bool:
    first = column.iloc[0]
    if not pd.api.types.is_scalar(first) or len(str(first)) > _MAX_ID_LENGTH:
        return False
    numbers, is_text = parse_numbers(column, decimal)
    has_fractions = (numbers > np.floor(numbers)).any()
    if has_fractions and not is_text.any():
        return False
    return _distinct_share(cell_texts(column)) >= min_share


def _distinct_share(cells: list[str]) -> float:
    return len(set(cells) - {""}) / len(cells)


def finder_for_new_pairs(finders: Finders) -> RowFinder:
    """How to name rows so that they are found again in a changed table, unless the user has said.

    Other columns with no repeats, such as one of e-mail addresses, must not reach a sheet.
    """
    candidates = finders.candidates
    named = [finder for finder in candidates if is_named_like_ids(finder.id_column or "")]
    by_content = [finder for finder in candidates if isinstance(finder, ContentFinder)]
    finder = [*named, *filter(_holds_codes, candidates), *by_content, *candidates][0]
    finder.check_ids()
    return finder


def _holds_codes(finder: RowFinder) -> bool:
    """Whether its column is named like codes of things, which cannot pass for row numbers."""
    if finder.ids is None or not _CODE_NAME.search(finder.id_column or ""):
        return False
    return not any(name.isdecimal() and int(name) <= len(finder.ids) for name in finder.ids)


def match_rows(
    values: NDArray[Any], finders: Finders, source: str, *, prefers_default: bool = False
) -> tuple[RowMatch, list[Alternative]]:
    """Look up the (n_pairs, 2) `values` of the table `source` by the candidate that knows most.

    If several know as many and disagree on the rows, only a name such as user_id can speak for one
    of them. Otherwise the user is asked. With `prefers_default`, for values that probably come from
    `finder_for_new_pairs`, the first of them is taken with a warning.
    """
    matches = _match_by_each(values, finders.candidates)
    most_known = max(match.share_known for match in matches)
    # Where no column comes near, the default's error says most.
    best = [match for match in matches if match.share_known == most_known > 0.5]
    by_content = [match for match in matches if isinstance(match.finder, ContentFinder)]
    best = best or (by_content if by_content and is_content_key(values[0, 0]) else matches)[:1]
    named = [match for match in best if match.is_named_like_ids]
    taken = (named or best)[0]
    taken.finder.check_ids()
    for equal in named or best:
        if not taken.agrees_with(equal) and not prefers_default:
            raise InputError(_choice_between(taken, equal, source))

    # Ids that lack a few of the values may only have lost some rows.
    for other in _at_odds_with(taken, matches):
        if other.is_named_like_ids or other.share_known == most_known:
            warn_data(
                f"The values in {source} were taken for {taken.finder.meaning}, but may be "
                f"{other.finder.meaning}. {_setting_for(other.finder)} says so, and "
                f"{_setting_for(taken.finder)} ends this warning."
            )
    alternatives = [
        Alternative(
            np.where(other.pairs == NOT_FOUND, taken.pairs, other.pairs),
            f"{_choice_between(taken, other, source)} The latter fit the rows far better.",
        )
        for other in _at_odds_with(taken, matches + _match_by_each(values, finders.unlikely))
    ]
    return taken, alternatives


def _match_by_each(values: NDArray[Any], finders: Sequence[RowFinder]) -> list[RowMatch]:
    codes, distinct = pd.factorize(values.ravel())
    matches = []
    for finder in finders:
        rows = np.array([finder.find(value) for value in distinct], np.int64)
        share_known = float(np.mean(rows != NOT_FOUND))
        matches.append(RowMatch(finder, rows[codes].reshape(values.shape), share_known))
    return matches


def _at_odds_with(taken: RowMatch, matches: list[RowMatch]) -> list[RowMatch]:
    """The matches that know nearly all the values too, but give other rows."""
    plausible = [match for match in matches if match.share_known >= _MIN_SHARE_OF_IDS]
    return [match for match in plausible if not taken.agrees_with(match)]


def _choice_between(first: RowMatch, second: RowMatch, source: str) -> str:
    return (
        f"The values in {source} may be {first.finder.meaning} or {second.finder.meaning}. Say "
        f"which with {_setting_for(first.finder)} or {_setting_for(second.finder)}."
    )


def _setting_for(finder: RowFinder) -> str:
    if finder.ids is None:
        return setting("first_row", finder.first_row)
    return setting("id_column", finder.id_column)


def check_against_alternative(
    X: Matrix, pairs: Positions, alike: NDArray[np.bool_], alternative: Alternative
) -> None:
    """Refuse a match of the pairs if its alternative fits the encoded rows `X` far better.

    Similar rows lie closer together than dissimilar ones, but only if they are the right rows. The
    two matches are compared by the Wilcoxon rank-sum statistic of the pairs' distances.
    """
    alike = alike[:_MAX_COMPARED_PAIRS]
    if alike.all() or not alike.any():
        return
    own_fit = _rank_sum(X, pairs[:_MAX_COMPARED_PAIRS], alike)
    alternative_fit = _rank_sum(X, alternative.pairs[:_MAX_COMPARED_PAIRS], alike)
    standard_error = np.sqrt(len(alike) ** 3 / 12 * alike.var())
    if alternative_fit > max(own_fit, 0) + _MIN_EVIDENCE * standard_error:
        raise InputError(alternative.complaint)


def _rank_sum(X: Matrix, pairs: Positions, alike: NDArray[np.bool_]) -> float:
    """The centred rank sum of the dissimilar pairs' distances: above 0 if they are the longer."""
    differences = X[pairs[:, 0]] - X[pairs[:, 1]]
    squared_distances = (differences * differences).sum(axis=1)
    ranks = pd.Series(squared_distances).rank().to_numpy()
    return float((ranks - ranks.mean()) @ (alike.mean() - alike))
