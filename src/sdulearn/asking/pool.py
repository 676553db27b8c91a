"""The pool of items to ask about, and the next questions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sdulearn.asking.asked import AskedPairs, Question
from sdulearn.asking.items import Items
from sdulearn.asking.pairs_file import is_begun
from sdulearn.asking.suggest import suggest_pairs
from sdulearn.core.errors import InputError, without_data_warnings
from sdulearn.tables.classifier import TableClassifier, encoder_of
from sdulearn.tables.columns import resolve_names
from sdulearn.tables.encoder import Encoder, share_of_sketch
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import Task, load_task

# With fewer items, sorting them by hand takes fewer looks than the pairs would.
_MIN_ITEMS = 4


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
        self.items = shown_items(task, self.encoder, show)
        self._table = task.points.table

    @property
    def n_classes(self) -> int | None:
        """If it was given."""
        return None if self.estimator.n_classes == "auto" else self.estimator.n_classes

    def choose(self, asked: AskedPairs, n: int) -> list[Question]:
        """The next `n` questions. None is random, since the accuracy is measured afterwards."""
        suggested = suggest_pairs(
            self.X,
            n,
            **asked.sets,
            unsure=asked.pairs[(asked.votes == 0) | asked.is_check],
            n_classes=self.estimator.n_classes,
            random_share=0,
            random_state=self.estimator.random_state,
        )
        return [Question(a, b) for a, b in suggested[["a", "b"]].to_numpy().tolist()]

    def check_unchanged(self) -> None:
        """The points must still be the items that are shown."""
        shown = self.items.table.cells
        if not self._load_task().points.table.cells.reindex(columns=shown.columns).equals(shown):
            raise InputError(f"{self._points} has changed. Start the command again.")

    def has_trained(self, model: TableClassifier) -> bool:
        """Whether most of the pairs that `model` was fitted on are in the files now."""
        encoder = encoder_of(model)
        with without_data_warnings():
            X = encoder.transform(self._table)
            return share_of_sketch(encoder.pair_sketch, X, self._load_task().answers.pairs) > 0.5

    def _load_task(self) -> Task:
        pairs = self.pairs[:-1] + [path for path in self.pairs[-1:] if is_begun(path)]
        return load_task(self._points, pairs, self.spec, is_unfinished=True)


def shown_items(task: Task, encoder: Encoder, also: Sequence[str] = ()) -> Items:
    """The columns that the model reads, and those that are named in `also`."""
    table = task.points.table
    names = set(encoder.names) | resolve_names(table, also)
    shown = replace(table, cells=table.cells[[name for name in table.cells if name in names]])
    return Items(shown, task.answers.finder.names, text=encoder.texts, image=encoder.pictures)
