"""Turn tables of two ids and an answer into similar and dissimilar pairs of row positions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.core.types import Matrix, Positions
from sdulearn.tables.ids import NOT_FOUND, Points, RowFinder
from sdulearn.tables.io.cells import cell_key, cell_texts
from sdulearn.tables.io.raw_table import CHOSEN, STANDARD_COLUMNS, RawTable, as_raw_table
from sdulearn.tables.matching import (
    Alternative,
    Finders,
    RowMatch,
    check_against_alternative,
    finder_for_new_pairs,
    finders_of_frame,
    match_rows,
)
from sdulearn.tables.pair_columns import (
    CHECKS,
    Meaning,
    Origin,
    PairColumns,
    Vocabulary,
    answers_in,
    column_of_answerers,
    is_standard,
    origin_of,
)
from sdulearn.tables.spec import TableSpec

# Leaving out this share of hard pairs can add a few points to an estimate of accuracy.
_MAX_HARMLESS_UNSURE_SHARE = 0.1

_MEANING_OF_KIND = {"similar": Meaning.ALIKE, "dissimilar": Meaning.UNLIKE}


class Line(NamedTuple):
    rows: tuple[int, int]
    meaning: Meaning
    origin: Origin


@dataclass(frozen=True, kw_only=True)
class AnswerTable:
    """What one table of pairs gave."""

    table: RawTable
    """Its answered lines, as they were typed: the two ids, and the answer if any."""
    pairs: Positions
    """Row positions, of shape (n_pairs, 2)."""
    alike: NDArray[np.bool_]
    """Of shape (n_pairs,)."""
    unsure: Positions
    """The pairs of the lines that say "not sure"."""
    blank: Positions
    """The pairs of the lines with no answer."""
    all_lines: tuple[Positions, NDArray[np.object_], NDArray[np.object_]]
    """The pairs, meanings and origins of all that name two rows, those of a check too."""

    @property
    def lines(self) -> list[Line]:
        """People pass over hard questions, so a check's blank above an answer is "not sure"."""
        pairs, meanings, origins = self.all_lines
        is_filled = meanings != Meaning.EMPTY
        is_passed_over = ~is_filled & _is_check(origins) & (is_filled[::-1].cumsum()[::-1] > 0)
        meanings = np.where(is_passed_over, np.array(Meaning.UNSURE), meanings)
        return list(map(Line, map(tuple, pairs.tolist()), meanings, origins))

    @property
    def n_checks(self) -> int:
        return int(_is_check(self.all_lines[2]).sum())

    @property
    def words_for_alike(self) -> list[str]:
        """The distinct answers that were taken to mean alike. There are none without a column."""
        typed = self.table.cells.iloc[self.alike, 2:]
        cells = {cell for name in typed for cell in cell_texts(typed[name])}
        return sorted({cell_key(cell) for cell in cells})


@dataclass(frozen=True, kw_only=True)
class Answers:
    """The answered pairs, in the order in which they were written. Repeats are kept, as votes."""

    pairs: Positions
    """Row positions, of shape (n_pairs, 2)."""
    alike: NDArray[np.bool_]
    """Of shape (n_pairs,)."""
    chosen: NDArray[np.bool_]
    """Of shape (n_pairs,): marks the pairs that were not drawn at random."""
    answerers: NDArray[np.object_]
    """Of shape (n_pairs,): who gave each answer, or "" where no column says."""
    tables: list[AnswerTable]
    """What each table gave. Their pairs make up `pairs`, in this order."""
    finder: RowFinder
    """How the pairs name the rows."""
    alternatives: list[Alternative]
    is_standard: bool
    """Whether every table has the columns that `sdulearn ask` writes."""

    @property
    def source(self) -> str:
        """What messages call the tables together."""
        return _joint_source(self.tables)

    @property
    def id_column(self) -> str | None:
        """The column of the points that the pairs were matched by. None for row numbers."""
        return self.finder.id_column

    @property
    def similar(self) -> Positions:
        return self.pairs[self.alike]

    @property
    def dissimilar(self) -> Positions:
        return self.pairs[~self.alike]

    @property
    def sets(self) -> dict[str, Positions]:
        """The keyword arguments that an estimator's `fit` takes, with `chosen` only if any is."""
        return self.sets_of(np.ones(len(self.pairs), bool))

    def sets_of(self, is_kept: NDArray[np.bool_]) -> dict[str, Positions]:
        """The same for some of the answers."""
        kinds = {"similar": self.alike, "dissimilar": ~self.alike}
        if (self.chosen & is_kept).any():
            kinds["chosen"] = self.chosen
        return {name: self.pairs[is_kind & is_kept] for name, is_kind in kinds.items()}

    def check_matching(self, X: Matrix) -> None:
        """Refuse the pairs if another way to match them fits the encoded rows `X` far better."""
        for alternative in self.alternatives:
            check_against_alternative(X, self.pairs, self.alike, alternative)
            if len(self.tables) > 1:
                self._check_each_table(X, alternative)

    def _check_each_table(self, X: Matrix, alternative: Alternative) -> None:
        by_table = _split(alternative.pairs, [len(part.pairs) for part in self.tables])
        for part, other_pairs in zip(self.tables, by_table, strict=True):
            complaint = (
                f"{part.table.source} seems to name the rows in another way than the other files. "
                f"Name them in one way in all. {alternative.complaint}"
            )
            check_against_alternative(
                X, part.pairs, part.alike, Alternative(other_pairs, complaint)
            )


@dataclass(frozen=True, kw_only=True)
class _Responses:
    """Every line of one table of pairs, answered or not."""

    table: RawTable
    """The columns that were taken, as they were typed: the two ids, and the answer if any."""
    all_meanings: NDArray[np.object_]
    """The `Meaning` of each line's answer."""
    origins: NDArray[np.object_]
    """The `Origin` of each line's pair."""
    answerers: list[str]
    is_standard: bool
    """Whether the table has the columns that `sdulearn ask` writes."""

    @property
    def ids(self) -> NDArray[Any]:
        """As text, of shape (n_lines, 2)."""
        columns = [cell_texts(self.table.cells.iloc[:, side]) for side in (0, 1)]
        return np.array(columns, object).T

    @cached_property
    def meanings(self) -> NDArray[np.object_]:
        """With None for the lines of a check, which a fit does not read."""
        return np.where(_is_check(self.origins), np.array(None), self.all_meanings)

    @property
    def is_answered(self) -> NDArray[np.bool_]:
        return (self.meanings == Meaning.ALIKE) | (self.meanings == Meaning.UNLIKE)


def match_pairs(points: Points, pairs: Any, spec: TableSpec) -> Answers:
    """The answers in `pairs`: a table, or a Series or a table under a MultiIndex of two ids."""
    if isinstance(pairs, pd.MultiIndex):
        pairs = pairs.to_frame(index=False, name=["first", "second"][: pairs.nlevels])
    elif isinstance(pairs, pd.Series | pd.DataFrame) and pairs.index.nlevels == 2:
        # The two levels often have one name, which two columns cannot.
        pairs = pairs.rename_axis(["first", "second"]).reset_index()
    table = as_raw_table(pairs, "pairs")
    return parse_answers([table], finders_of_frame(points, spec.first_row), spec)


def parse_answers(
    tables: Sequence[RawTable], finders: Finders, spec: TableSpec, *, may_be_empty: bool = False
) -> Answers:
    """Match each answered pair of `tables` to its two rows. The others are skipped and counted.

    Each table has its own layout and words, but all name the rows in one way.
    """
    responses = _parse_responses(tables, finders.candidates, spec)
    if not may_be_empty:
        _require_an_answer(responses)
    _warn_of_skipped_lines(responses)
    _warn_of_copies(responses)

    match, alternatives = _match_all(responses, finders)
    by_table = _split(match.pairs, [len(one.table) for one in responses])
    parts = [
        _answer_table(one, pairs, match.finder, skip_unknown_ids=spec.skip_unknown_ids)
        for one, pairs in zip(responses, by_table, strict=True)
    ]
    meanings = np.array([meaning for one in responses for meaning in one.meanings], object)
    chosen = np.array([mark is Origin.CHOSEN for one in responses for mark in one.origins], bool)
    answerers = np.array([name for one in responses for name in one.answerers], object)
    is_known = (match.pairs != NOT_FOUND).all(axis=1)
    is_kept = is_known & ((meanings == Meaning.ALIKE) | (meanings == Meaning.UNLIKE))
    pairs = match.pairs[is_kept]
    if (pairs[:, 0] == pairs[:, 1]).all() and not may_be_empty:
        source = _joint_source(responses)
        raise InputError(f"Every pair in {source} names one row twice. Add some of two rows.")

    # Only the random pairs estimate, so only their gaps can flatter.
    unsure_at_random = match.pairs[is_known & ~chosen & (meanings == Meaning.UNSURE)]
    lacks_hard_pairs = _lacks_hard_pairs(match.pairs[is_kept & ~chosen], unsure_at_random)
    return Answers(
        pairs=pairs,
        alike=meanings[is_kept] == Meaning.ALIKE,
        chosen=chosen[is_kept] | lacks_hard_pairs,
        answerers=answerers[is_kept],
        tables=parts,
        finder=match.finder,
        alternatives=[replace(one, pairs=one.pairs[is_kept]) for one in alternatives],
        is_standard=all(one.is_standard for one in responses),
    )


def _warn_of_skipped_lines(responses: list[_Responses]) -> None:
    for one in responses:
        n_blank = np.sum(one.meanings == Meaning.EMPTY)
        n_unsure = np.sum(one.meanings == Meaning.UNSURE)
        source = one.table.source
        if n_blank:
            warn_data(f"{n_blank:,} pair(s) in {source} have no answer, and were skipped.")
        if n_unsure:
            warn_data(f"{n_unsure:,} answer(s) in {source} are not sure, and were skipped.")


def _warn_of_copies(responses: list[_Responses]) -> None:
    answered = [one.table for one in responses if one.is_answered.any()]
    for first, second in combinations(answered, 2):
        if first.cells.equals(second.cells):
            warn_data(
                f"{first.source} and {second.source} hold the very same answers, and both count. "
                "If one is a copy, leave it out."
            )


def _require_an_answer(responses: list[_Responses]) -> None:
    if any(one.is_answered.any() for one in responses):
        return
    if len(responses) != 1:
        raise InputError(f"There is no answered pair in {_joint_source(responses)}. Add some.")
    table = responses[0].table
    if not len(table):
        raise InputError(f"{table.source} holds no pair. Add some.")
    if _is_check(responses[0].origins).all():
        raise InputError(f"{table.source} only measures a model. Give the pairs that teach it too.")
    if (responses[0].meanings == Meaning.EMPTY).all():
        raise InputError(
            f"{table.source} holds no answered pair: its column {table.cells.columns[-1]!r} is "
            f"empty. Fill it, or name other columns with {setting('pair_columns')}."
        )
    raise InputError(f"{table.source} holds no answered pair, only 'not sure'. Add some.")


def _match_all(responses: list[_Responses], finders: Finders) -> tuple[RowMatch, list[Alternative]]:
    """One match of every line of every table, and its alternatives."""
    filled = [one for one in responses if len(one.table)]
    if not filled:
        return RowMatch(finder_for_new_pairs(finders), _stacked([]), share_known=1.0), []
    return match_rows(
        np.concatenate([one.ids for one in filled]),
        finders,
        _joint_source(filled),
        prefers_default=all(one.is_standard for one in filled),
    )


def _answer_table(
    responses: _Responses, pairs: Positions, finder: RowFinder, *, skip_unknown_ids: bool
) -> AnswerTable:
    """`pairs` has the rows of each line. One that is not found matters only if it is answered."""
    table = responses.table
    is_known = (pairs != NOT_FOUND).all(axis=1)
    is_kept = is_known & responses.is_answered
    lost = np.flatnonzero(~is_known & responses.is_answered)
    if len(lost):
        value = responses.ids[lost[0]][pairs[lost[0]] == NOT_FOUND][0]
        if not skip_unknown_ids or not is_kept.any():
            raise InputError(f"{table.locate(lost[0])}: {finder.explain_unknown(value)}")
        warn_data(
            f"{len(lost):,} pair(s) in {table.source} name an unknown row, such as {value!r}, and "
            "were skipped."
        )
    return AnswerTable(
        table=table.take(np.flatnonzero(is_kept)),
        pairs=pairs[is_kept],
        alike=responses.meanings[is_kept] == Meaning.ALIKE,
        unsure=pairs[is_known & (responses.meanings == Meaning.UNSURE)],
        blank=pairs[is_known & (responses.meanings == Meaning.EMPTY)],
        all_lines=(pairs[is_known], responses.all_meanings[is_known], responses.origins[is_known]),
    )


def _is_check(origins: NDArray[np.object_]) -> NDArray[np.bool_]:
    return np.array([origin in CHECKS for origin in origins], bool)


def _lacks_hard_pairs(answered: Positions, unsure: Positions) -> bool:
    """Whether so many random pairs got only "not sure" that the rest are no random sample."""
    if not len(unsure) or not len(answered):
        return False
    settled = set(map(frozenset, answered.tolist()))
    unsettled = set(map(frozenset, unsure.tolist())) - settled
    share = len(unsettled) / (len(settled) + len(unsettled))
    if share <= _MAX_HARMLESS_UNSURE_SHARE:
        return False
    warn_data(
        f"The {share:.0%} of the pairs that are not sure are probably the hard ones, so an "
        "estimate from the rest would be too high. The rest count as chosen, and only train. For "
        "an estimate, give those pairs your best guess."
    )
    return True


def _joint_source(parts: Sequence[_Responses | AnswerTable]) -> str:
    return " and ".join(part.table.source for part in parts)


def _stacked(pairs: list[Positions]) -> Positions:
    return np.concatenate([np.empty((0, 2), np.int64), *pairs])


def _split(pairs: Positions, lengths: list[int]) -> list[Positions]:
    stops = np.cumsum(lengths)
    return [pairs[stop - length : stop] for stop, length in zip(stops, lengths, strict=True)]


def _parse_responses(
    tables: Sequence[RawTable], finders: Sequence[RowFinder], spec: TableSpec
) -> list[_Responses]:
    """Read each table by its own layout and words."""
    if spec.pairs_are not in (None, *_MEANING_OF_KIND):
        raise InputError(
            f"{setting('pairs_are')} is {spec.pairs_are!r}. Choose similar or dissimilar."
        )
    spec = replace(spec, pair_columns=[str(name) for name in spec.pair_columns])
    pair_columns = PairColumns.of(finders, spec)
    tables = [pair_columns.apply_header(table) for table in tables]
    specs = [spec] if len(tables) == 1 else _spec_of_each(tables, spec, pair_columns)
    return [_parse_table(table, finders, own) for table, own in zip(tables, specs, strict=True)]


def _spec_of_each(
    tables: list[RawTable], spec: TableSpec, pair_columns: PairColumns
) -> list[TableSpec]:
    """An option holds for the tables that it fits, or if there are none, for all."""
    usual_columns = replace(pair_columns, vocabulary=Vocabulary())
    has_own_words = [pair_columns.finds_answers(table) for table in tables]
    lacks_answers = [
        not (own or is_standard(table) or usual_columns.finds_answers(table))
        for table, own in zip(tables, has_own_words, strict=True)
    ]
    kinds = [spec.pairs_are if lacks else None for lacks in _or_all(lacks_answers)]
    columns = spec.pair_columns
    has_columns = [
        len(columns) == _n_columns(kind) and all(map(table.find_column, columns))
        for table, kind in zip(tables, kinds, strict=True)
    ]
    return [
        TableSpec(
            pair_columns=columns if takes_columns else (),
            answers=spec.answers if takes_words else (),
            pairs_are=kind,
        )
        for takes_columns, takes_words, kind in zip(
            _or_all(has_columns), _or_all(has_own_words), kinds, strict=True
        )
    ]


def _or_all(fits: list[bool]) -> list[bool]:
    return fits if any(fits) else [True] * len(fits)


def _n_columns(pairs_are: str | None) -> int:
    return 3 if pairs_are is None else 2


def _parse_table(table: RawTable, finders: Sequence[RowFinder], spec: TableSpec) -> _Responses:
    if not len(table):
        table = replace(table, cells=pd.DataFrame(columns=list(STANDARD_COLUMNS)))
        spec = replace(spec, pair_columns=())
    pair_columns = PairColumns.of(finders, spec)
    names = [table.require_column(name) for name in spec.pair_columns] or pair_columns.choose(table)
    if len(set(names)) != len(names) or len(names) != _n_columns(spec.pairs_are):
        raise InputError(
            f"Name three columns in {setting('pair_columns')}: the two ids, then the answer. With "
            f"{setting('pairs_are')}, name only the ids."
        )
    if spec.pairs_are is None:
        meanings = np.array(answers_in(table, names[-1], pair_columns.vocabulary), object)
    else:
        meanings = np.full(len(table), _MEANING_OF_KIND[spec.pairs_are])
    origins = np.array([Origin.RANDOM] * len(table), object)
    marks = table.find_column(CHOSEN)
    if marks is not None and marks not in names:
        origins[:] = _origins(table, marks, is_blank=meanings == Meaning.EMPTY)
    people = column_of_answerers(table)
    has_people = people is not None and people not in names
    return _Responses(
        table=replace(table, cells=table.cells[names]),
        all_meanings=meanings,
        origins=origins,
        answerers=cell_texts(table.cells[people]) if has_people else [""] * len(table),
        is_standard=is_standard(table),
    )


def _origins(table: RawTable, column: str, *, is_blank: NDArray[np.bool_]) -> list[Origin]:
    """A line with no answer may hold any mark."""
    cells = cell_texts(table.cells[column])
    origins = {cell: origin_of(cell) for cell in dict.fromkeys(cells)}
    filled = [place for place in np.flatnonzero(~is_blank).tolist() if cells[place]]
    faulty = [place for place in filled if origins[cells[place]] is None]
    if len(faulty) > len(filled) / 2:
        warn_data(
            f"The column {column!r} of {table.source} does not say true or false, so every pair "
            "counts as drawn at random."
        )
        return [Origin.RANDOM] * len(cells)
    if faulty:
        raise InputError(
            f"{table.locate(faulty[0])}: {cells[faulty[0]][:40]!r} in the column {column!r} is not "
            "true or false. It marks the pairs that were not drawn at random; if it means "
            "something else, rename it."
        )
    return [origins[cell] or Origin.RANDOM for cell in cells]
