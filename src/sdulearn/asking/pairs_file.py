"""Add answers to an ordinary pairs file, change them, and take them back.

Each change replaces the whole file and waits for the disk, so a kill leaves no half-written line.
"""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock, Timeout

from sdulearn.asking.asked import ANSWERS, Answer
from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import InputError, setting
from sdulearn.tables.answers import AnswerTable
from sdulearn.tables.io.cells import cell_texts
from sdulearn.tables.io.paths import split_sheet
from sdulearn.tables.io.raw_table import CHOSEN, STANDARD_COLUMNS
from sdulearn.tables.io.streams import BYTE_ORDER_MARK
from sdulearn.tables.io.writing import escape_formula
from sdulearn.tables.pair_columns import Meaning, Origin, Vocabulary

_SEPARATORS = ",;\t"


class NewLine(NamedTuple):
    ids: tuple[str, str]
    answer: Answer
    origin: Origin


@dataclass(frozen=True, kw_only=True)
class PairsLayout:
    """What a pairs file calls its columns and its answers."""

    columns: Sequence[str] = STANDARD_COLUMNS[:3]
    """The two ids, and the answer."""
    answers: Mapping[Answer, str] = field(default_factory=dict)
    """The file's own word for an answer, where it has one."""

    @property
    def vocabulary(self) -> Vocabulary:
        """The usual one, unless the file has words of its own."""
        words = [self.answers.get(answer, answer) for answer in ANSWERS[:2]]
        are_usual = [Vocabulary().meaning(word) for word in words] == [
            Meaning.ALIKE,
            Meaning.UNLIKE,
        ]
        return Vocabulary(() if are_usual else words)

    @classmethod
    def of(cls, earlier: AnswerTable, given_words: Sequence[object]) -> Self:
        """That of a file which gave `earlier`. `given_words` are the user's for yes and no."""
        cells = earlier.table.cells
        words: dict[Answer, str] = {}
        for word, alike in zip(cell_texts(cells.iloc[:, -1]), earlier.alike, strict=True):
            words.setdefault("same" if alike else "different", word)
        if given_words and all(map(Vocabulary(given_words).meaning, words.values())):
            words = {"same": str(given_words[0]), "different": str(given_words[1])}
        return cls(columns=list(cells.columns), answers=words)


class PairsFile:
    """A CSV file with a header. One that exists keeps its columns, and gains `chosen`."""

    def __init__(self, path: Path, layout: PairsLayout) -> None:
        self.path = path
        self._layout = layout
        if path.suffix.lower() not in (".csv", ".tsv", ".txt") or len(layout.columns) != 3:
            raise self._cannot_add()
        self._separator = self._find_separator()

    def begin(self) -> None:
        """Write the header of a new file, so that a folder that cannot be written shows at once."""
        if not is_begun(self.path):
            self.write(self.read())

    def lines(self) -> list[tuple[str, ...]]:
        """The two ids, the answer and the mark of each line below the header."""
        header, *rows = self._table()
        places = self._places(header)
        return [tuple(row[place].strip() for place in places) for row in rows]

    def change(self, answers: Mapping[int, Answer], additions: Sequence[NewLine]) -> None:
        """Give some of the `lines` other answers, and add more."""
        header, *rows = self._table()
        places = self._places(header)
        for line, answer in answers.items():
            rows[line][places[2]] = self._layout.answers.get(answer, answer)
        for ids, answer, origin in additions:
            word = self._layout.answers.get(answer, answer)
            cells = [*map(escape_formula, ids), word, origin]
            by_place = dict(zip(places, map(str, cells), strict=True))
            rows.append([by_place.get(place, "") for place in range(len(header))])
        self._write_table([header, *rows])

    def remove(self, line: int) -> None:
        header, *rows = self._table()
        del rows[line]
        self._write_table([header, *rows])

    def _table(self) -> list[list[str]]:
        """With the column `chosen`. It is empty in earlier lines, which `fit` reads as before."""
        header, *rows = _rows(self.read(), self._separator)
        if CHOSEN not in _folded(header):
            header.append(CHOSEN)
        return [header, *(row + [""] * (len(header) - len(row)) for row in rows if row)]

    def _places(self, header: list[str]) -> list[int]:
        return [_folded(header).index(name) for name in _folded([*self._layout.columns, CHOSEN])]

    def _write_table(self, rows: list[list[str]]) -> None:
        mark = BYTE_ORDER_MARK if self.read().startswith(BYTE_ORDER_MARK) else ""
        self.write(mark + self._format(rows))

    def _find_separator(self) -> str:
        """The one under which the first line holds the names of the columns."""
        self._separator = "\t" if self.path.suffix.lower() == ".tsv" else ","
        text = self.read()
        names = set(_folded(self._layout.columns))
        for separator in _SEPARATORS:
            if names <= set(_folded(next(_rows(text, separator)))):
                return separator
        raise self._cannot_add()

    def _format(self, rows: Sequence[Sequence[object]]) -> str:
        text = StringIO()
        csv.writer(text, delimiter=self._separator, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def read(self) -> str:
        """The file's text, or a header if there is none yet."""
        if not is_begun(self.path):
            return self._format([[*self._layout.columns, CHOSEN]])
        try:
            return self.path.read_text(encoding="utf-8")
        except UnicodeDecodeError:
            raise self._cannot_add() from None

    def write(self, text: str) -> None:
        with atomic_path(self.path.resolve(), durable=True) as draft:
            draft.write_text(text, encoding="utf-8")

    def _cannot_add(self) -> InputError:
        return InputError(
            f"Answers are added only to a CSV file in UTF-8 whose first line names its columns of "
            f"ids and answers, which {self.path} is not. Give a file for the new answers last, as "
            f"in {setting('pairs', 'more.csv')}."
        )


def is_begun(path: Path) -> bool:
    """Whether there is a file, and it is not empty."""
    file, _ = split_sheet(path)
    return file.is_file() and file.stat().st_size > 0


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep a second program from asking into the same file. A kill ends the claim too."""
    file = path.resolve()
    lock = FileLock(file.with_name(f".{file.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another `sdulearn ask` is writing to {path}. Use its page, or stop it first."
        ) from None
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(StringIO(text.removeprefix(BYTE_ORDER_MARK)), delimiter=separator)


def _folded(names: Sequence[str]) -> list[str]:
    return [name.strip().casefold() for name in names]
