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
_MAX_STEPS = 100

_Files = tuple[str, bytes | None]


@dataclass(frozen=True)
class Step:
    description: str
    screen: Screen | None
    """That of an answer."""
    before: _Files
    after: _Files


class Journal:
    def __init__(self, log: AnswerLog, names: GroupNames) -> None:
        self._log = log
        self._names = names
        self._steps: deque[Step] = deque(maxlen=_MAX_STEPS)

    @property
    def last(self) -> Step | None:
        return self._steps[-1] if self._steps else None

    @contextmanager
    def step(self, description: str, screen: Screen | None = None) -> Iterator[None]:
        """All of the block's changes stand, or none."""
        before = self._files()
        try:
            yield
        except Exception:
            self._restore(before)
            raise
        self._steps.append(Step(description, screen, before, self._files()))

    def undo(self) -> Step:
        step = self._steps[-1]
        if self._files() != step.after:
            self._steps.clear()
            raise InputError("Another program has changed the files since, so nothing was undone.")
        self._restore(step.before)
        return self._steps.pop()

    def _files(self) -> _Files:
        return self._log.file.read(), self._names.content()

    def _restore(self, files: _Files) -> None:
        text, content = files
        if text != self._log.file.read():
            self._log.file.write(text)
            self._log.reload()
        if content != self._names.content():
            self._names.restore(content)
