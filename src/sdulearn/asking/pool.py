"""The pool of items to ask about, the pairs that were asked so far, and the next questions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sdulearn.asking.items import Items, Question
from sdulearn.asking.pairs_file import Answer, is_begun
from sdulearn.asking.suggest import RANDOM_SHARE, suggest_pairs
from sdulearn.core.arrays import Positions
from sdulearn.core.errors import InputError, without_data_warnings
from sdulearn.tables.answers import Answers
from sdulearn.tables.classifier import TableClassifier, encoder_of
from sdulearn.tables.columns import resolve_names
from sdulearn.tables.encoder import Encoder, share_of_sketch
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import Task, load_task

# With fewer items, sorting them by hand takes fewer looks than the pairs would.
_MIN_ITEMS = 4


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


class Pool:
    """The items in the file `points`, with the answers that the files `pairs` held at the start.

    Those need hold none, and the last need not exist yet. `estimator` is an unfitted
    `PairClassifier`, whose number of classes, seed and device hold for the questions too.
    People are shown the columns that it reads, and those in `show`.
    """

    def __init__(
        self,
        points: Path,
        pairs: list[Path],
        spec: TableSpec,
        estimator: Any,
        show: Sequence[str] = (),
    ) -> None:
        self.pairs = pairs
        self.spec = spec
        self.estimator = estimator
        self._points = points
        task = self._load_task()
        if task.points.table.sparse_features is not None:
            raise InputError(f"{points} is a LIBSVM file, with nothing to show. Give a table.")
        if len(task.points) < _MIN_ITEMS:
            raise InputError(f"{points} has {len(task.points)} item(s). Give {_MIN_ITEMS} or more.")
        encoder, self.X = task.encode(estimator.device)
        self.encoder = encoder.encoder_
        self.answers = task.answers
        self.items = _shown_items(task, self.encoder, show)
        self._table = task.points.table

    def choose(
        self, asked: AskedPairs, n: int, *, random_share: float = RANDOM_SHARE
    ) -> list[Question]:
        """The next `n` questions."""
        suggested = suggest_pairs(
            self.X,
            n,
            **asked.sets,
            n_classes=self.estimator.n_classes,
            random_share=random_share,
            random_state=self.estimator.random_state,
        )
        return [Question(**row) for row in suggested.to_dict("records")]

    def draw(self, asked: AskedPairs, n: int) -> list[Question]:
        """Only random questions, which take no time."""
        return self.choose(asked, n, random_share=1.0)

    def reload(self, labels: Path | None) -> Task:
        """The files as they are now. The points must still be the items that are shown."""
        task = self._load_task(labels)
        shown = self.items.table.cells
        if not task.points.table.cells.reindex(columns=shown.columns).equals(shown):
            raise InputError(f"{self._points} has changed. Start the command again.")
        return task

    def has_trained(self, model: TableClassifier) -> bool:
        """Whether most of the pairs that `model` was fitted on are in the files now."""
        encoder = encoder_of(model)
        with without_data_warnings():
            X = encoder.transform(self._table)
            return share_of_sketch(encoder.pair_sketch, X, self._load_task().answers.pairs) > 0.5

    def _load_task(self, labels: Path | None = None) -> Task:
        pairs = self.pairs[:-1] + [path for path in self.pairs[-1:] if is_begun(path)]
        return load_task(self._points, pairs, self.spec, labels=labels, is_unfinished=True)


def _shown_items(task: Task, encoder: Encoder, also: Sequence[str]) -> Items:
    """The columns that the model reads, and those that are named in `also`."""
    table = task.points.table
    names = set(encoder.names) | resolve_names(table, also)
    shown = replace(table, cells=table.cells[[name for name in table.cells if name in names]])
    return Items(shown, task.answers.finder.names, text=encoder.texts, image=encoder.pictures)
