"""The width and the coverage of the intervals of `AccuracyCheck`, on the scorecard's tasks.

    python -m benchmarks.accuracy_check [DRAWS]

The truth is the accuracy on test rows, once each group has the name of its commonest class.
"""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sdulearn
from benchmarks.scorecard.rows import Array, Row, Task
from benchmarks.scorecard.trial import collect_answers, split_task

_TASKS = Path("results/scorecard/tasks")
_N_ANSWERS = 300
_BATCH_SIZE = 50
_N_DRAWS = 20
# Good models and poor ones, of few classes and of many, from random pairs and from chosen ones.
_ROWS = [
    Row("a9a", 60),
    Row("a9a", 300, "suggested", only_chosen=True),
    Row("covertype-2", 200),
    Row("cifar-2", 400),
    Row("mnist-6v8", 50),
    Row("digits", 100, "suggested", only_chosen=True),
    Row("mnist", 200, "suggested", only_chosen=True),
    Row("covertype-7", 300, "suggested", only_chosen=True),
    Row("stackoverflow", 500, "suggested", wrong=0.1, only_chosen=True),
    Row("banking77", 500, "suggested", n_rows=10_003, only_chosen=True),
    # Small tables, of whose rows the questions take a large share.
    Row("digits", 250, "suggested", n_rows=250, only_chosen=True),
    Row("mnist", 300, "suggested", n_rows=300, only_chosen=True),
    Row("stackoverflow", 400, "suggested", n_rows=400, only_chosen=True),
    Row("a9a", 250, "suggested", n_rows=400, only_chosen=True),
    Row("dogs3", 150, "people's"),
    Row("birds5", 100, "people's"),
]

Answerer = Callable[[int, int, np.random.Generator], bool | None]


def answerers(task: Task, y: Array) -> dict[str, Answerer]:
    def simulated(wrong: float) -> Answerer:
        return lambda a, b, rng: bool(y[a] == y[b]) != (rng.random() < wrong)

    if task.answers is None:
        return {"right": simulated(0), "10% wrong": simulated(0.1)}
    given = pd.concat([task.answers, task.answers.rename(columns={"a": "b", "b": "a"})])
    by_item_and_class = given.groupby(["a", y[given["b"]]])["same"].agg(list)

    def crowd(a: int, b: int, rng: np.random.Generator) -> bool | None:
        """A real answer about the item and another of the member's class."""
        said = by_item_and_class.get((a, y[b]))
        return None if said is None else bool(rng.choice(said))

    return {"people": crowd}


def trials(row: Row, n_draws: int) -> Iterator[dict[str, Any]]:
    task = pickle.loads((_TASKS / f"{row.task}.pickle").read_bytes())
    split = split_task(task, row, seed=0)
    answers = collect_answers(task, split, row, np.random.default_rng(0))
    model = sdulearn.PairClassifier(random_state=0).fit(split.X, **answers)
    names = pd.crosstab(model.predict(split.X), split.y).idxmax(axis=1)
    truth = np.mean(names.reindex(model.predict(split.X_test)).to_numpy() == split.y_test)
    similar, dissimilar = answers["similar"], answers["dissimilar"]
    for kind, answer in answerers(task, split.y).items():
        for draw in range(n_draws):
            rng = np.random.default_rng([draw, 2])
            check = sdulearn.AccuracyCheck(
                model, split.X, similar=similar, dissimilar=dissimilar, random_state=draw
            )
            for _ in range(_N_ANSWERS // _BATCH_SIZE):
                questions = check.ask(_BATCH_SIZE)
                check.tell(questions, [answer(a, b, rng) for a, b in questions.to_numpy()])
            low, high = check.accuracy_interval_
            figures = {"true": truth, "measured": check.accuracy_, "width": high - low}
            figures |= {"covers": low <= truth <= high, "wrong no": check.noise_rates_[1]}
            yield {"answers": kind, "row": row.name} | {k: 100 * v for k, v in figures.items()}


def main() -> None:
    warnings.simplefilter("ignore")
    n_draws = int(sys.argv[1]) if sys.argv[1:] else _N_DRAWS
    results = pd.DataFrame([trial for row in _ROWS for trial in trials(row, n_draws)])
    print(results.groupby(["answers", "row"]).mean().round(1).to_string())
    print(results.drop(columns="row").groupby("answers").mean().round(1).to_string())


if __name__ == "__main__":
    main()
