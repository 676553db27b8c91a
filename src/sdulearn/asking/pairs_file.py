"""Add answers to an ordinary pairs file, and take them back.

Each change replaces the whole file and waits for the disk, so a kill leaves no half-written line.
"""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from typing import Literal, Self, get_args

from filelock import FileLock, Timeout

from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import InputError, setting
from sdulearn.tables.answers import AnswerTable
from sdulearn.tables.io.cells import cell_texts
from sdulearn.tables.io.paths import split_sheet
from sdulearn.tables.io.raw_table import CHOSEN, STANDARD_COLUMNS
from sdulearn.tables.io.streams import BYTE_ORDER_MARK
from sdulearn.tables.io.writing import escape_formula

Answer = Literal["same", "different", "not sure"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)

_SEPARATORS = ",;\t"


@dataclass(frozen=True, kw_only=True)
class PairsLayout:
    """What a pairs file calls its columns and its answers."""

    columns: Sequence[str] = STANDARD_COLUMNS[:3]
    """The two ids, and the answer."""
    answers: Mapping[Answer, str] = field(default_factory=dict)
    """The file's own word for an answer, where it has one."""

    @classmethod
    def of(cls, earlier: AnswerTable, given_words: Sequence[object]) -> Self:
        """That of a file which gave `earlier`. `given_words` are the user's for yes and no."""
        cells = earlier.table.cells
        words: dict[Answer, str] = {}
        for word, alike in zip(cell_texts(cells.iloc[:, -1]), earlier.alike, strict=True):
            words.setdefault("same" if alike else "different", word)
        if given_words:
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
            self._write(self._read())

    def add(self, ids: tuple[str, str], answer: Answer, *, chosen: bool) -> str:
        """Write one more line, and return it as `remove` takes it."""
        text = self._with_chosen_column(self._read())
        names = [*self._layout.columns, CHOSEN]
        word = self._layout.answers.get(answer, answer)
        values = [*map(escape_formula, ids), word, str(chosen).lower()]
        by_name = {name.casefold(): value for name, value in zip(names, values, strict=True)}
        line = self._format([[by_name.get(name, "") for name in _header(text, self._separator)]])
        if not text.endswith("\n"):
            text += "\n"
        self._write(text + line)
        return line

    def remove(self, line: str) -> None:
        """Take out a line that `add` wrote."""
        before, found, after = self._read().rpartition(f"\n{line}")
        if not found:
            raise InputError(f"{self.path} was changed by another program. Correct it there.")
        self._write(f"{before}\n{after}")

    def _find_separator(self) -> str:
        """The one under which the first line holds the names of the columns."""
        self._separator = "\t" if self.path.suffix.lower() == ".tsv" else ","
        text = self._read()
        names = {name.casefold() for name in self._layout.columns}
        for separator in _SEPARATORS:
            if names <= set(_header(text, separator)):
                return separator
        raise self._cannot_add()

    def _with_chosen_column(self, text: str) -> str:
        """Its cells are empty in the earlier lines, which `fit` reads as it did without it."""
        if CHOSEN in _header(text, self._separator):
            return text
        mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
        header, *rows = _rows(text, self._separator)
        padded = [row + [""] * (len(header) + 1 - len(row)) for row in rows if row]
        return mark + self._format([[*header, CHOSEN], *padded])

    def _format(self, rows: Sequence[Sequence[object]]) -> str:
        text = StringIO()
        csv.writer(text, delimiter=self._separator, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def _read(self) -> str:
        """The file's text, or a header if there is none yet."""
        if not is_begun(self.path):
            return self._format([[*self._layout.columns, CHOSEN]])
        try:
            return self.path.read_text(encoding="utf-8")
        except UnicodeDecodeError:
            raise self._cannot_add() from None

    def _write(self, text: str) -> None:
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


def _header(text: str, separator: str) -> list[str]:
    """The names in the first line, in lower case."""
    return [name.strip().casefold() for name in next(_rows(text, separator))]
