"""The pool of items to ask about, the pairs that were asked so far, and the next questions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.asking.items import Items
from sdulearn.backend.arrays import Matrix
from sdulearn.commands.fit_request import FitRequest
from sdulearn.errors import InputError
from sdulearn.io.raw_table import RawTable
from sdulearn.questions.suggest import RANDOM_SHARE, suggest_pairs
from sdulearn.supervision.pairs import Positions
from sdulearn.tabular.answers import Answers
from sdulearn.tabular.encoder import InputColumns

Answer = Literal["same", "different", "not sure"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)

# With fewer items, sorting them by hand takes fewer looks than the pairs would.
_MIN_ITEMS = 4


@dataclass(frozen=True)
class Question:
    """Are the rows at the positions `a` and `b` alike?"""

    a: int
    b: int
    chosen: bool
    """False if the pair was drawn at random."""

    @property
    def rows(self) -> frozenset[int]:
        """The pair, in no order."""
        return frozenset((self.a, self.b))


@dataclass(frozen=True, kw_only=True)
class AskedPairs:
    """Pairs of row positions, with what was said of each. A repeat is another vote."""

    pairs: Positions
    """(n_pairs, 2)."""
    answers: NDArray[np.str_]
    """(n_pairs,): each is an `Answer`, or empty for a pair that is still out on a sheet."""
    chosen: NDArray[np.bool_]
    """(n_pairs,)."""

    @classmethod
    def in_files(cls, answers: Answers) -> Self:
        unsure = [pair for table in answers.tables for pair in table.unsure]
        blank = [pair for table in answers.tables for pair in table.blank]
        words = [*np.where(answers.alike, "same", "different")]
        words += ["not sure"] * len(unsure) + [""] * len(blank)
        return cls(
            pairs=np.vstack([answers.pairs, *unsure, *blank]),
            answers=np.array(words, str),
            chosen=np.append(answers.chosen, np.zeros(len(unsure) + len(blank), bool)),
        )

    def __len__(self) -> int:
        return len(self.pairs)

    def count(self, answer: Answer) -> int:
        return int((self.answers == answer).sum())

    @property
    def n_answered(self) -> int:
        """Of the answers that teach."""
        return self.count("same") + self.count("different")

    @property
    def sets(self) -> dict[str, Positions]:
        """The keyword arguments that `suggest_pairs` takes."""
        is_unsure = ~np.isin(self.answers, ["same", "different"])
        return {
            "similar": self.pairs[self.answers == "same"],
            "dissimilar": self.pairs[self.answers == "different"],
            "chosen": self.pairs[self.chosen & ~is_unsure],
            "unsure": self.pairs[is_unsure],
        }

    def unasked(self, questions: Iterable[Question]) -> list[Question]:
        """Those of `questions` that are not among these pairs, in either order."""
        ordered = np.sort(self.pairs, axis=1)
        return [one for one in questions if not (ordered == sorted(one.rows)).all(axis=1).any()]

    def adding(self, question: Question, answer: Answer) -> Self:
        return type(self)(
            pairs=np.vstack([self.pairs, (question.a, question.b)]),
            answers=np.append(self.answers, answer),
            chosen=np.append(self.chosen, question.chosen),
        )

    def without_last(self) -> Self:
        return type(self)(pairs=self.pairs[:-1], answers=self.answers[:-1], chosen=self.chosen[:-1])


@dataclass(frozen=True, kw_only=True)
class Pool:
    request: FitRequest
    """How the files are read, and how a model is fitted to them."""
    items: Items
    X: Matrix
    """The items' features, as that model has them."""
    answers: Answers

    def suggest(
        self, asked: AskedPairs, n: int, *, random_share: float = RANDOM_SHARE
    ) -> pd.DataFrame:
        """The next `n` questions, as `suggest_pairs` gives them."""
        return suggest_pairs(
            self.X,
            n,
            **asked.sets,
            n_classes=self.request.n_classes,
            random_share=random_share,
            random_state=self.request.seed,
        )

    def choose(self, asked: AskedPairs, n: int) -> list[Question]:
        return _questions(self.suggest(asked, n))

    def draw(self, asked: AskedPairs, n: int) -> list[Question]:
        """Only random questions, which take no time."""
        return _questions(self.suggest(asked, n, random_share=1.0))


def read_pool(request: FitRequest) -> Pool:
    """Read and encode the points. The pairs files need hold no answer."""
    task = request.load_task(is_unfinished=True)
    points, answers = task.points, task.answers
    if points.table.sparse_features is not None:
        raise InputError(f"{request.points} is a LIBSVM file, with nothing to show. Give a table.")
    if len(points) < _MIN_ITEMS:
        raise InputError(f"{request.points} has {len(points)} item(s). Give {_MIN_ITEMS} or more.")
    encoder, X = task.encode(request.device)
    columns = encoder.encoder_.input_columns

    finder = answers.finder
    ids = finder.ids or [str(finder.first_row + row) for row in range(len(points))]
    shown = _shown_table(points.table, columns, finder.id_column)
    items = Items(shown, list(ids), text=columns.texts, image=columns.pictures)
    return Pool(request=request, items=items, X=X, answers=answers)


def _shown_table(table: RawTable, columns: InputColumns, id_column: str | None) -> RawTable:
    """Without the ids and the ignored columns. People may learn from one that the model cannot."""
    names = set(columns.used) | (set(columns.left_out) - {id_column})
    return replace(table, cells=table.cells[[name for name in table.cells if name in names]])


def _questions(suggested: pd.DataFrame) -> list[Question]:
    return [Question(**row) for row in suggested.to_dict("records")]
