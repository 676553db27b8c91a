"""Change the page's two files together, and take a change back."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sdulearn.asking.answer_log import AnswerLog
from sdulearn.asking.group_names import GroupNames
from sdulearn.asking.screens import Screen
from sdulearn.core.errors import InputError

# Each holds a copy of the files. Beyond them, answers are taken back one by one.
_MAX_CHANGES = 100

_Files = tuple[str, bytes | None]


@dataclass(frozen=True)
class Change:
    description: str
    screen: Screen | None
    """That of an answer."""
    before: _Files
    after: _Files


class Journal:
    def __init__(self, log: AnswerLog, names: GroupNames) -> None:
        self._log = log
        self._names = names
        self._changes: deque[Change] = deque(maxlen=_MAX_CHANGES)

    @property
    def last(self) -> Change | None:
        return self._changes[-1] if self._changes else None

    @contextmanager
    def change(self, description: str, screen: Screen | None = None) -> Iterator[None]:
        """All of the block's changes stand, or none."""
        before = self._files()
        try:
            yield
        except Exception:
            self._restore(before)
            raise
        self._changes.append(Change(description, screen, before, self._files()))

    def undo(self) -> Change:
        last = self._changes[-1]
        if self._files() != last.after:
            self._changes.clear()
            raise InputError("Another program has changed the files since, so nothing was undone.")
        self._restore(last.before)
        return self._changes.pop()

    def _files(self) -> _Files:
        return self._log.file.read(), self._names.content()

    def _restore(self, files: _Files) -> None:
        text, content = files
        if text != self._log.file.read():
            self._log.file.write(text)
            self._log.reload()
        if content != self._names.content():
            self._names.restore(content)
