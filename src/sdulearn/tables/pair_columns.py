"""Which columns of a table of pairs hold the ids and the answer, and what its words mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from typing import NoReturn, Self

import numpy as np

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.tables.ids import NOT_FOUND, RowFinder
from sdulearn.tables.io.cells import MISSING, cell_key, cell_texts, fold, is_number
from sdulearn.tables.io.raw_table import (
    CHOSEN,
    PANDAS_INDEX,
    STANDARD_COLUMNS,
    RawTable,
    check_names,
    header_names,
)
from sdulearn.tables.spec import TableSpec

_ALIKE_WORDS = {"same", "similar", "alike", "match", "duplicate"}
_UNLIKE_WORDS = {"different", "dissimilar", "unlike", "distinct", "mismatch"}
_NEGATED = re.compile(rf"(not|non|no)[-_ ]?(a |the )?({'|'.join(sorted(_ALIKE_WORDS))})")
_LINKS = re.compile(r"(must|can['’]?t|can ?not)[-_ ]?link")
_YES_WORDS = {"yes", "y", "true", "t", *_ALIKE_WORDS}
_NO_WORDS = {"no", "n", "false", "f", *_UNLIKE_WORDS}
_UNSURE = re.compile(
    r"(not[-_ ]|un)(sure|certain|clear|known|decided)|(i )?(don['’]?t|do not) know"
    r"|(can['’]?t|cannot) (tell|say)|maybe|skip(ped)?|u"
)
# Under a header that ends in one of these, "yes" would mean that the two are not alike.
_OPPOSITE_QUESTIONS = ("different", "dissimilar", "differ", "unlike", "distinct")

# Enough rows to see which two words a table answers with.
_N_ROWS_FOR_HEADER = 200
# Enough rows, spread over the table, to see what a column holds.
_N_ROWS_FOR_COLUMNS = 500
# A column may have some slips and still be chosen. Each then gets an error with its line.
_MIN_VALID_SHARE = 0.9
# A column of no more words than this could be answers: yes, no, unsure and a slip.
_MAX_ANSWER_WORDS = 4
# An error names at most this many columns.
_MAX_LISTED_COLUMNS = 20
_ANSWER_NAME = re.compile(r"(.*[\W_])?(answer|same|similar|alike|match|duplicate|label|y)\??")


class Meaning(Enum):
    """What one cell in a column of answers says."""

    ALIKE = auto()
    UNLIKE = auto()
    UNSURE = auto()
    EMPTY = auto()


class Origin(StrEnum):
    """Why a pair was asked, as the column `chosen` says it."""

    RANDOM = "false"
    CHOSEN = "true"
    CHECK = "check"
    """A random row, and a member of its predicted group."""
    MEMBER_CHECK = "check of members"


CHECKS = (Origin.CHECK, Origin.MEMBER_CHECK)
"""These measure a model, and so never teach one."""


def origin_of(cell: str) -> Origin | None:
    """What a cell of the column `chosen` says, or None if it is no such mark."""
    if fold(cell) in CHECKS:
        return Origin(fold(cell))
    meaning = Vocabulary().meaning(cell)
    if meaning in (None, Meaning.UNSURE):
        return None
    return Origin.CHOSEN if meaning is Meaning.ALIKE else Origin.RANDOM


class Vocabulary:
    """The user's own two words for alike and not alike, or with none, all the usual ones."""

    def __init__(self, words: Sequence[object] = ()) -> None:
        keys = [cell_key(word) for word in words]
        if keys and (isinstance(words, str) or len(keys) != 2 or keys[0] == keys[1]):
            raise InputError(
                f"Give two words, the one for alike first, as in {_answers_setting('YES', 'NO')}."
            )
        self._own = dict(zip(keys, (Meaning.ALIKE, Meaning.UNLIKE), strict=False))

    @property
    def is_own(self) -> bool:
        return bool(self._own)

    def meaning(self, cell: str) -> Meaning | None:
        """What a cell says, or None if it is no answer."""
        key = cell_key(cell)
        if key in self._own:
            return self._own[key]
        if key in MISSING or key in ("none", "missing"):
            return Meaning.EMPTY
        if _UNSURE.fullmatch(key):
            return Meaning.UNSURE
        if self._own:
            return None
        if link := _LINKS.fullmatch(key):
            return Meaning.ALIKE if link[1] == "must" else Meaning.UNLIKE
        if key in _YES_WORDS or key == "1":
            return Meaning.ALIKE
        if key in _NO_WORDS or key in ("0", "-1") or _NEGATED.fullmatch(key):
            return Meaning.UNLIKE
        return None


def answers_in(table: RawTable, column: str, vocabulary: Vocabulary) -> list[Meaning]:
    """The meaning of each cell of a column. One that has none, or two, is an error."""
    cells = cell_texts(table.cells[column])
    meanings = {}
    for cell in dict.fromkeys(cells):
        meaning = vocabulary.meaning(cell)
        if meaning is None:
            raise InputError(
                f"{table.locate(cells.index(cell))}: {cell[:40]!r} is not an answer. Write yes, no "
                f"or not sure, or name your words with {_answers_setting('YES', 'NO')}."
            )
        meanings[cell] = meaning
    if not vocabulary.is_own:
        _check_unmistakable({cell_key(cell) for cell in meanings}, column, table.source)
    return [meanings[cell] for cell in cells]


def _check_unmistakable(keys: set[str], column: str, source: str) -> None:
    if {"0", "-1"} <= keys:
        raise InputError(
            f"The answers in {source} hold both 0 and -1, and one of them may mean unsure. "
            "Use one for 'different', and leave unsure answers empty."
        )
    question = fold(column).strip("?")
    asks_the_opposite = question.endswith(_OPPOSITE_QUESTIONS) or _NEGATED.fullmatch(question)
    if asks_the_opposite and keys.isdisjoint(_ALIKE_WORDS | _UNLIKE_WORDS):
        raise InputError(
            f"The answers in {source} stand under {column!r}, but yes and 1 mean alike here. Name "
            f"the word for alike first, as in {_answers_setting('no', 'yes')}."
        )


def _answers_setting(alike: str, unlike: str) -> str:
    return setting("answers", (alike, unlike))


@dataclass(frozen=True)
class PairColumns:
    """Knows a table of pairs by its content: the values that name rows, and the answers."""

    finders: Sequence[RowFinder]
    vocabulary: Vocabulary
    has_answers: bool

    @classmethod
    def of(cls, finders: Sequence[RowFinder], spec: TableSpec) -> Self:
        return cls(finders, Vocabulary(spec.answers), has_answers=spec.pairs_are is None)

    def apply_header(self, table: RawTable) -> RawTable:
        """Name the columns by the first row, unless they have names or that row is a pair."""
        if table.has_header or not len(table):
            return table
        first = cell_texts(table.cells.iloc[0].astype(object))
        if self._is_pair(first, table):
            return table
        names = header_names(first, range(len(first)))
        check_names(names, table.source)
        return replace(table, cells=table.cells.iloc[1:].set_axis(names, axis=1), has_header=True)

    def _is_pair(self, first: list[str], table: RawTable) -> bool:
        if {fold(cell) for cell in first}.issuperset(STANDARD_COLUMNS):
            return False
        if first[-3:] == ["0", "1", "2"]:  # As pandas heads an array.
            return False
        # A header may be a,b,similar where a and b are ids too. Then other words answer below it.
        last_column = cell_texts(table.cells.iloc[1:_N_ROWS_FOR_HEADER, -1])
        words_below = {fold(cell) for cell in last_column} - MISSING
        has_two_words = len(words_below) == 2 and self._has_both_answers(last_column)
        if has_two_words and fold(first[-1]) in _YES_WORDS - words_below:
            return False
        filled = [cell for cell in first if cell]
        ids = [cell for cell in filled if self._is_id(cell) or is_number(cell)]
        answers = [cell for cell in filled if self.vocabulary.meaning(cell) is not None]
        # One cell cannot be both, as the 0 in pandas' header left,right,0 would be.
        return len(ids) > 1 or (len(ids) == 1 and bool(answers) and answers != ids)

    def choose(self, table: RawTable) -> list[str]:
        """The names of the two columns of ids, and then that of the answers if there are any."""
        n_needed = 3 if self.has_answers else 2
        if is_standard(table):
            return [table.require_column(name) for name in STANDARD_COLUMNS[:n_needed]]
        samples = _sample_columns(table)
        marks = table.find_column(CHOSEN)
        if marks in samples and self._are_marks(marks, samples):
            del samples[marks]
        if (people := column_of_answerers(table)) in samples and len(samples) > n_needed:
            del samples[people]
        named = [name for name in table.cells if _is_named_like_answers(name)]
        # If the column for the answers is still empty, no other may pass for it.
        if self.has_answers and named and samples.keys().isdisjoint(named):
            return self._unanswered_columns(samples, named[0], table.source)
        if len(samples) < n_needed:
            self._refuse_too_few(table, samples)

        if not self.has_answers:
            answer_columns = []
        elif len(samples) == n_needed:
            answer_columns = [self._likeliest_answers(samples)]
        else:
            answer_columns = self._possible_answers(samples, table.source)
        id_columns = [name for name in samples if name not in answer_columns]
        if len(samples) > n_needed:
            id_columns = self._two_id_columns({name: samples[name] for name in id_columns})
        if len(id_columns) == 2 and len(answer_columns) == n_needed - 2:
            if marks in answer_columns:
                _doubt_that_chosen_answers(table)
            return [*id_columns, *answer_columns]

        example = ["A", "B", "ANSWER"][:n_needed]
        if len(id_columns) == 2:
            example[:2] = id_columns
        raise InputError(
            f"It is not certain which columns of {table.source} hold the two ids and the answer: "
            f"it has {_listed(samples)}. Name them with {setting('pair_columns', example)}, and "
            f"any unusual words for the answers with {setting('answers', ('YES', 'NO'))}."
        )

    def finds_answers(self, table: RawTable) -> bool:
        """Whether a column, beside two for the ids, holds answers in this vocabulary."""
        samples = _sample_columns(table)
        samples.pop(table.find_column(CHOSEN) or CHOSEN, None)
        if is_standard(table):
            answers = samples.get(table.require_column("answer"))
            return answers is not None and self._holds_answers(answers)
        return len(samples) > 2 and any(map(self._holds_answers, samples.values()))

    def _unanswered_columns(
        self, samples: dict[str, list[str]], answers: str, source: str
    ) -> list[str]:
        id_columns = list(samples) if len(samples) == 2 else self._two_id_columns(samples)
        if not id_columns:
            raise InputError(
                f"{source} holds no answered pair: its column {answers!r} is empty. Fill it, or "
                f"name other columns with {setting('pair_columns')}."
            )
        return [*id_columns, answers]

    def _two_id_columns(self, samples: dict[str, list[str]]) -> list[str]:
        """The only two columns that name rows in one way, or none. Others may count the pairs."""
        names = [name for name, cells in samples.items() if self._holds_ids(cells)]
        by_finder = {
            tuple(name for name in names if _share_found(samples[name], finder) > _MIN_VALID_SHARE)
            for finder in self.finders
        }
        twos = [columns for columns in by_finder if len(columns) == 2]
        return list(twos[0]) if len(twos) == 1 else []

    def _are_marks(self, name: str, samples: dict[str, list[str]]) -> bool:
        """Whether the column called chosen says yes or no, and is not needed for the answers."""
        others = [cells for other, cells in samples.items() if other != name]
        has_other_answers = len(others) > 2 and any(
            self._holds_answers(cells) or self._may_be_unknown_answers(cells) for cells in others
        )
        says_yes_or_no = all(
            origin_of(cell) or Vocabulary().meaning(cell) for cell in set(samples[name])
        )
        return says_yes_or_no and (has_other_answers or not self.has_answers)

    def _refuse_too_few(self, table: RawTable, samples: dict[str, list[str]]) -> NoReturn:
        cure = "Add what is missing."
        if len(samples) == 2:
            cure = (
                f"Add the answers, or if all are the same, give {setting('pairs_are', 'similar')} "
                f"or {setting('pairs_are', 'dissimilar')}."
            )
        raise InputError(
            f"{table.source} must have two columns of ids and one of answers, and has "
            f"{_listed(samples)}. {cure}"
        )

    def _likeliest_answers(self, samples: dict[str, list[str]]) -> str:
        def likelihood(name: str) -> float:
            return self._share_of_answers(samples[name]) - self._share_of_ids(samples[name])

        # Reversed, so that the last column wins a tie.
        return max(reversed(samples), key=likelihood)

    def _possible_answers(self, samples: dict[str, list[str]], source: str) -> list[str]:
        """Among many columns, those that read as answers and are no constant number or flag."""
        readable = [name for name, cells in samples.items() if self._holds_answers(cells)]
        varied = [name for name in readable if self._has_both_answers(samples[name])]
        if self.vocabulary.is_own:
            return varied or readable
        in_other_words = [
            name
            for name, cells in samples.items()
            if name not in readable and self._may_be_unknown_answers(cells)
        ]
        # Numbers and flags could say anything, unless the column's name says that they answer.
        named = [name for name in readable if _is_named_like_answers(name)]
        in_words = [name for name in readable if not _are_flags(samples[name])]
        plain = list(dict.fromkeys(named + in_words))
        if not varied:
            return [name for name in named if name in in_words] if in_other_words else plain
        if set(named) & set(varied):
            return [name for name in plain if name in varied + named]
        if set(plain) & set(varied):
            return plain
        if len(varied) == 1 and in_other_words and not plain:
            warn_data(
                f"The answers in {source} were taken from the column {varied[0]!r}, and not from "
                f"{in_other_words[0]!r}. {setting('pair_columns')} names the right one."
            )
        return plain + varied

    def _holds_answers(self, cells: list[str]) -> bool:
        return self._share_of_answers(cells) > _MIN_VALID_SHARE and bool(self._verdicts(cells))

    def _has_both_answers(self, cells: list[str]) -> bool:
        return len(self._verdicts(cells)) == 2

    def _verdicts(self, cells: list[str]) -> set[Meaning | None]:
        return set(map(self.vocabulary.meaning, set(cells))) & {Meaning.ALIKE, Meaning.UNLIKE}

    def _may_be_unknown_answers(self, cells: list[str]) -> bool:
        n_words = len({fold(cell) for cell in cells} - MISSING)
        return 1 < n_words <= _MAX_ANSWER_WORDS and not self._holds_ids(cells)

    def _holds_ids(self, cells: list[str]) -> bool:
        is_mostly_ids = self._share_of_ids(cells) > _MIN_VALID_SHARE
        return is_mostly_ids and self._share_of_answers(cells) <= _MIN_VALID_SHARE

    def _share_of_answers(self, cells: list[str]) -> float:
        return float(np.mean([self.vocabulary.meaning(cell) is not None for cell in cells if cell]))

    def _share_of_ids(self, cells: list[str]) -> float:
        return max(_share_found(cells, finder) for finder in self.finders)

    def _is_id(self, cell: str) -> bool:
        return self._share_of_ids([cell]) > 0


def _share_found(cells: list[str], finder: RowFinder) -> float:
    return float(np.mean([finder.find(cell) != NOT_FOUND for cell in cells]))


def column_of_answerers(table: RawTable) -> str | None:
    """The one that says who gave each answer. Label Studio calls it annotator."""
    return table.find_column("answerer") or table.find_column("annotator")


def is_standard(table: RawTable) -> bool:
    """Whether the table has all of `STANDARD_COLUMNS`, in any order and among any others."""
    return all(map(table.find_column, STANDARD_COLUMNS))


def _doubt_that_chosen_answers(table: RawTable) -> None:
    source = table.source
    # Label Studio's export has no column for the answers until someone has given one.
    if table.find_column("annotation_id"):
        raise InputError(f"{source} holds no answered pair. Export it once some are answered.")
    warn_data(
        f"The column {CHOSEN!r} of {source} was taken for the answers, since no other holds any. "
        "If it marks the pairs that were not drawn at random, add the answers. "
        f"{setting('pair_columns')} ends this warning."
    )


def _is_named_like_answers(name: str) -> bool:
    return bool(_ANSWER_NAME.fullmatch(fold(name)))


def _sample_columns(table: RawTable) -> dict[str, list[str]]:
    """Some cells of each column that is not empty. pandas' index counts only if it is needed."""
    step = 1 + len(table) // _N_ROWS_FOR_COLUMNS
    samples = {}
    for name in table.cells:
        cells = cell_texts(table.cells[name])
        filled = [cell for cell in cells if cell]
        if filled:
            samples[name] = cells[::step] if any(cells[::step]) else filled[:_N_ROWS_FOR_COLUMNS]
    # A Series with two levels of ids leaves both without a name.
    if "Unnamed: 1" in samples:
        return samples
    return {name: cells for name, cells in samples.items() if not PANDAS_INDEX.fullmatch(name)}


def _are_flags(cells: list[str]) -> bool:
    return all(is_number(cell) or fold(cell) in ("true", "false") for cell in set(cells))


def _listed(samples: dict[str, list[str]]) -> str:
    return ", ".join(list(samples)[:_MAX_LISTED_COLUMNS])
