"""The questions that are waiting, and the one that is on the screen."""

import threading
from collections.abc import Callable

from sdulearn.asking.asked import AskedPairs, Question
from sdulearn.asking.screens import Screen

Choose = Callable[[AskedPairs, int], list[Question]]
"""Given the pairs so far and a number, at most that many new questions. It may be slow."""

_QUESTIONS_PER_BATCH = 10
# These are answered while the next batch is being chosen.
_N_SPARE_QUESTIONS = 3


class QuestionQueue:
    """Any thread may call its methods."""

    def __init__(self, choose: Choose, lay_out: Callable[[Question], Screen]) -> None:
        self.is_exhausted = False
        """Whether nothing more was found to ask, since the answers last changed."""
        self._choose = choose
        self._lay_out = lay_out
        self._lock = threading.Lock()
        self._screen: Screen | None = None
        self._waiting: list[Question] = []
        self._version = 0

    @property
    def screen(self) -> Screen | None:
        with self._lock:
            if self._screen is None and self._waiting:
                self._screen = self._lay_out(self._waiting.pop(0))
            return self._screen

    @property
    def upcoming(self) -> list[Question]:
        return self._waiting[:1]

    def advance(self, asked: AskedPairs, *, placed: int | None = None) -> None:
        """Leave the screen. Further questions about a row that it has `placed` are spare."""
        with self._lock:
            self._screen = None
            self._waiting = [one for one in asked.unasked(self._waiting) if one.a != placed]
            self._changed()

    def restart(self, first: Screen | None = None) -> None:
        """Drop the questions that earlier answers had led to."""
        with self._lock:
            self._screen, self._waiting = first, []
            self._changed()

    def redraw(self) -> None:
        """Lay the screen's question out anew, as when a group has got a name."""
        with self._lock:
            self._screen, self._waiting = None, self._due()

    def renew(self, asked: Callable[[], AskedPairs]) -> None:
        """Choose a batch if few questions are left. Answering goes on meanwhile."""
        with self._lock:
            due, version = self._due(), self._version
        if len(due) > _N_SPARE_QUESTIONS:
            return
        before = asked()
        batch = self._choose(before.awaiting(before.unasked(due)), _QUESTIONS_PER_BATCH)
        with self._lock:
            new = asked().awaiting(self._due()).unasked(batch)
            self._waiting += new
            self.is_exhausted = not new and version == self._version

    def _due(self) -> list[Question]:
        return ([self._screen.question] if self._screen else []) + self._waiting

    def _changed(self) -> None:
        self.is_exhausted = False
        self._version += 1
