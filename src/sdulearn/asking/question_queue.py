"""Which question is next, and what becomes of its answer."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass

from sdulearn.asking.items import Question
from sdulearn.asking.pairs_file import Answer, PairsFile
from sdulearn.asking.pool import AskedPairs

Suggest = Callable[[AskedPairs, int], list[Question]]
"""Given the pairs so far and a number, at most that many new questions."""

# The questions are chosen anew after this many answers,
_ANSWERS_PER_BATCH = 10
# and a batch has more, which are asked while the next is being chosen.
_QUESTIONS_PER_BATCH = 20
# The question on the screen and the next, whose pictures are being loaded, are never replaced.
_N_KEPT_QUESTIONS = 2


class StaleTurnError(Exception):
    """A press that was meant for an earlier question: from a second tab, or sent twice."""


@dataclass(frozen=True, kw_only=True)
class Turn:
    """What is on the screen between two presses."""

    key: str
    """A press must quote it, and so counts once."""
    questions: list[Question]
    """The one to answer, and those that follow. There are none if every pair was asked about."""
    asked: AskedPairs
    last_answer: Answer | None
    """What undo would take back."""
    only_random: bool


@dataclass(frozen=True)
class _Step:
    question: Question
    answer: Answer
    line: str


class QuestionQueue:
    """A queue of questions before a pairs file. Any thread may call its methods.

    `choose` may be slow. `draw` gives random questions, and must be quick.
    """

    def __init__(
        self, file: PairsFile, ids: list[str], asked: AskedPairs, *, choose: Suggest, draw: Suggest
    ) -> None:
        self._file = file
        self._ids = ids
        self._asked = asked
        self._choose = choose
        self._draw = draw
        self._lock = threading.RLock()
        self._key = secrets.token_hex()
        self._waiting: list[Question] = []
        self._steps: list[_Step] = []
        self._only_random = False
        self._n_asked_at_batch: int | None = None

    @property
    def asked(self) -> AskedPairs:
        return self._asked

    def turn(self) -> Turn:
        with self._lock:
            if len(self._waiting) < _N_KEPT_QUESTIONS:  # Nobody waits for a batch.
                self._enqueue(self._draw(self._asked, _N_KEPT_QUESTIONS))
            return Turn(
                key=self._key,
                questions=self._waiting[:_N_KEPT_QUESTIONS],
                asked=self._asked,
                last_answer=self._steps[-1].answer if self._steps else None,
                only_random=self._only_random,
            )

    def answer(self, key: str, answer: Answer) -> None:
        """Write the answer to the question of the turn `key`, and only then move on."""
        with self._lock:
            if key != self._key or not self._waiting:
                raise StaleTurnError
            question = self._waiting[0]
            ids = (self._ids[question.a], self._ids[question.b])
            line = self._file.add(ids, answer, chosen=question.chosen)
            self._steps.append(_Step(question, answer, line))
            self._asked = self._asked.adding(question, answer)
            del self._waiting[0]
            self._key = secrets.token_hex()

    def undo(self, key: str) -> None:
        """Take the last answer out of the file, and ask its question again."""
        with self._lock:
            if key != self._key or not self._steps:
                raise StaleTurnError
            self._file.remove(self._steps[-1].line)
            self._waiting.insert(0, self._steps.pop().question)
            self._asked = self._asked.without_last()
            self._key = secrets.token_hex()

    def set_only_random(self, only_random: bool) -> None:
        """Ask only random questions after the one on the screen, or go back to choosing."""
        with self._lock:
            self._only_random = only_random
            self._n_asked_at_batch = None
            del self._waiting[1:]

    def renew_questions(self) -> None:
        """Choose a new batch if one is due. Answering goes on meanwhile."""
        with self._lock:
            asked = self._asked
            last = self._n_asked_at_batch
            is_due = last is None or abs(len(asked) - last) >= _ANSWERS_PER_BATCH
            if self._only_random or not is_due:
                return
            self._n_asked_at_batch = len(asked)
        batch = self._choose(asked, _QUESTIONS_PER_BATCH)
        with self._lock:
            if not self._only_random:
                del self._waiting[_N_KEPT_QUESTIONS:]
                self._enqueue(batch)

    def _enqueue(self, questions: list[Question]) -> None:
        waiting = {question.rows for question in self._waiting}
        self._waiting += [one for one in self._asked.unasked(questions) if one.rows not in waiting]
