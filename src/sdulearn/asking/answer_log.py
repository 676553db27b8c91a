"""All the answers of a page: those of earlier files, and those of the file that it may change."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from sdulearn.asking.asked import WORD_OF_MEANING, Answer, AskedPairs, Question, votes_of
from sdulearn.asking.pairs_file import NewLine, PairsFile
from sdulearn.core.errors import InputError
from sdulearn.tables.ids import NOT_FOUND, RowFinder
from sdulearn.tables.pair_columns import CHECKS, Meaning, Origin, Vocabulary, origin_of


class AnswerLog:
    def __init__(
        self, file: PairsFile, earlier: AskedPairs, finder: RowFinder, vocabulary: Vocabulary
    ) -> None:
        self.file = file
        self._earlier = earlier
        self._ids = finder.names
        # The file is read again after each change, and nearly all of its cells are the same.
        self._row_of = cache(finder.find)
        self._meaning_of = cache(vocabulary.meaning)
        self._origin_of = cache(origin_of)
        self.reload()

    def reload(self) -> None:
        questions, words, self._places = [], [], []
        for place, (first, second, word, mark) in enumerate(self.file.lines()):
            rows = self._row_of(first), self._row_of(second)
            if NOT_FOUND not in rows:
                questions.append(Question(*rows, self._origin_of(mark) or Origin.RANDOM))
                words.append(WORD_OF_MEANING[self._meaning_of(word) or Meaning.EMPTY])
                self._places.append(place)
        self._own = AskedPairs.of(questions, words)
        self.asked = self._earlier + self._own
        """It is replaced and never changed, so any thread may read it."""

    @property
    def has_own_answer(self) -> bool:
        return bool(self._places)

    def record(self, answers: Mapping[Question, Answer]) -> None:
        """Make these the answers. The file's own are rewritten, and earlier files' are outvoted."""
        self.reload()
        changes: dict[int, Answer] = {}
        additions: list[NewLine] = []
        for question, answer in answers.items():
            own = np.flatnonzero(_votes_on(question, self._own))
            changes |= {self._places[index]: answer for index in own}
            earlier = self._earlier.votes[_votes_on(question, self._earlier)]
            ids = self._ids[question.a], self._ids[question.b]
            further = _to_outvote(int(earlier.sum()) + len(own) * int(votes_of(answer)), answer)
            if not len(own) and not len(earlier):
                further = [answer]
            additions += [NewLine(ids, word, question.origin) for word in further]
        self.file.change(changes, additions)
        self.reload()

    def remove_last(self) -> Question:
        self.reload()
        if not self._places:
            raise InputError(f"{self.file.path} holds no answer to take back.")
        (a, b), origin = self._own.pairs[-1].tolist(), self._own.origins[-1]
        self.file.remove(self._places[-1])
        self.reload()
        return Question(a, b, Origin(origin))


def _votes_on(question: Question, asked: AskedPairs) -> np.ndarray:
    """A pair that measures is kept apart from the same pair where it teaches."""
    return asked.is_of(question) & (asked.is_check == (question.origin in CHECKS))


def _to_outvote(total: int, answer: Answer) -> list[Answer]:
    """The further votes that give a pair this answer. A tie says nothing."""
    if answer == "not sure":
        return ["different" if total > 0 else "same"] * abs(total)
    return [answer] * (1 - int(votes_of(answer)) * total)
