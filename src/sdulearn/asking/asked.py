"""Questions, and the pairs that have been asked with what was said of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sdulearn.core.types import Floats, Mask, Positions
from sdulearn.tables.answers import Answers
from sdulearn.tables.pair_columns import CHECKS, Meaning, Origin

Answer = Literal["same", "different", "not sure"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)
UNANSWERED = ""

WORD_OF_MEANING = {
    Meaning.ALIKE: "same",
    Meaning.UNLIKE: "different",
    Meaning.UNSURE: "not sure",
    Meaning.EMPTY: UNANSWERED,
}


def votes_of(answers: ArrayLike) -> Floats:
    """+1 for "same", −1 for "different", and otherwise 0."""
    words = np.asarray(answers)
    return (words == "same").astype(float) - (words == "different")


@dataclass(frozen=True)
class Question:
    """Is the row at the position `a` of the kind of the row at `b`?"""

    a: int
    b: int
    origin: Origin = Origin.CHOSEN

    @property
    def rows(self) -> frozenset[int]:
        """The pair, in no order."""
        return frozenset((self.a, self.b))


@dataclass(frozen=True, kw_only=True)
class AskedPairs:
    """In the order in which they were asked. A repeat is another vote."""

    pairs: Positions
    """(n_pairs, 2)."""
    answers: NDArray[np.str_]
    """(n_pairs,): each is an `Answer`, or `UNANSWERED`."""
    origins: NDArray[np.str_]
    """(n_pairs,): each is an `Origin`."""

    @classmethod
    def of(cls, questions: Sequence[Question], answers: Sequence[str]) -> Self:
        return cls(
            pairs=np.array([(one.a, one.b) for one in questions], np.int64).reshape(-1, 2),
            answers=np.array(answers, str),
            origins=np.array([one.origin for one in questions], str),
        )

    @classmethod
    def in_files(cls, answers: Answers, n_files: int | None = None) -> Self:
        """Those of the first `n_files`, or of all."""
        lines = [line for table in answers.tables[:n_files] for line in table.lines]
        questions = [Question(*line.rows, line.origin) for line in lines]
        return cls.of(questions, [WORD_OF_MEANING[line.meaning] for line in lines])

    def __len__(self) -> int:
        return len(self.pairs)

    def __add__(self, later: Self) -> Self:
        return type(self)(
            pairs=np.vstack([self.pairs, later.pairs]),
            answers=np.append(self.answers, later.answers),
            origins=np.append(self.origins, later.origins),
        )

    def __getitem__(self, which: Mask | slice) -> Self:
        return type(self)(
            pairs=self.pairs[which], answers=self.answers[which], origins=self.origins[which]
        )

    @property
    def votes(self) -> Floats:
        """(n_pairs,)."""
        return votes_of(self.answers)

    @property
    def is_check(self) -> Mask:
        return np.isin(self.origins, CHECKS)

    @property
    def teaching(self) -> Self:
        """The answers that a fit learns from."""
        return self[(self.votes != 0) & ~self.is_check]

    @property
    def sets(self) -> dict[str, Positions]:
        """Those, as the keyword arguments of `fit`."""
        teaching = self.teaching
        return {
            "similar": teaching.pairs[teaching.votes > 0],
            "dissimilar": teaching.pairs[teaching.votes < 0],
            "chosen": teaching.pairs[teaching.origins == Origin.CHOSEN],
        }

    def is_of(self, question: Question) -> Mask:
        """Marks the answers to this question, whichever row came first."""
        return (self._sorted_pairs == sorted((question.a, question.b))).all(axis=1)

    def unasked(self, questions: Iterable[Question]) -> list[Question]:
        return [question for question in questions if not self.is_of(question).any()]

    def awaiting(self, questions: Sequence[Question]) -> Self:
        """The same, and then questions that have no answer yet."""
        return self + type(self).of(questions, [UNANSWERED] * len(questions))

    @cached_property
    def _sorted_pairs(self) -> Positions:
        return np.sort(self.pairs, axis=1)
