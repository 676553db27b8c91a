"""The items to ask about, and what the pairs files say of them so far."""

from dataclasses import dataclass, replace

import pandas as pd

from sdulearn.asking.asked import Asked, Question
from sdulearn.asking.items import Items
from sdulearn.backend.arrays import Matrix
from sdulearn.commands.fit_request import FitRequest
from sdulearn.errors import InputError
from sdulearn.io.raw_table import RawTable
from sdulearn.questions.suggest import RANDOM_SHARE, suggest_pairs
from sdulearn.tabular.answers import Answers
from sdulearn.tabular.encoder import InputColumns

# With fewer items, sorting them by hand takes fewer looks than the pairs would.
_MIN_ITEMS = 4


@dataclass(frozen=True, kw_only=True)
class Survey:
    request: FitRequest
    """How the files are read, and how a model is fitted to them."""
    items: Items
    X: Matrix
    """The items' features, as that model has them."""
    answers: Answers

    def suggest(self, asked: Asked, n: int, *, random_share: float = RANDOM_SHARE) -> pd.DataFrame:
        """The next `n` questions, as `suggest_pairs` gives them."""
        return suggest_pairs(
            self.X,
            n,
            **asked.sets,
            n_classes=self.request.n_classes,
            random_share=random_share,
            random_state=self.request.seed,
        )

    def choose(self, asked: Asked, n: int) -> list[Question]:
        return _questions(self.suggest(asked, n))

    def draw(self, asked: Asked, n: int) -> list[Question]:
        """Only random questions, which take no time."""
        return _questions(self.suggest(asked, n, random_share=1.0))


def read_survey(request: FitRequest) -> Survey:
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
    return Survey(request=request, items=items, X=X, answers=answers)


def _shown_table(table: RawTable, columns: InputColumns, id_column: str | None) -> RawTable:
    """Without the ids and the ignored columns. People may learn from one that the model cannot."""
    names = set(columns.used) | (set(columns.left_out) - {id_column})
    return replace(table, cells=table.cells[[name for name in table.cells if name in names]])


def _questions(suggested: pd.DataFrame) -> list[Question]:
    return [Question(**row) for row in suggested.to_dict("records")]
