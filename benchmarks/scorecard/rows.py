"""The scorecard's rows: each is a data set, and the way in which answers about it are collected."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Task:
    """Items with their true classes, which count from 0."""

    X: Array | pd.DataFrame
    y: Array
    n_fixed_test_rows: int = 0
    """The data set's own test rows are its last. With none, each seed draws its own."""
    answers: pd.DataFrame | None = None
    """People's answers: row positions `a` and `b`, and `same`. Then all the items are scored."""


@dataclass(frozen=True)
class Row:
    """One condition. Whatever it does not name has the default setting."""

    task: str
    n_answers: int
    questions: Literal["random", "near", "suggested", "people's"] = "random"
    n_rows: int = 4000
    """The most items to learn from."""
    wrong: float = 0.0
    """The share of the answers that are flipped."""
    n_labels: int = 0
    copies: int = 1
    """How often each item is listed."""
    useless_columns: int = 0
    epsilon: float = 0.0
    trees: bool = False
    only_chosen: bool = False
    """Whether no random questions are among the suggested ones."""

    @property
    def name(self) -> str:
        conditions = {
            f"{self.wrong:.0%} wrong": self.wrong,
            f"{self.n_labels} labels": self.n_labels,
            f"listed {self.copies} times": self.copies > 1,
            f"{self.useless_columns} useless columns": self.useless_columns,
            f"robust at {self.epsilon}": self.epsilon,
            "trees": self.trees,
            "none random": self.only_chosen,
        }
        held = [condition for condition, holds in conditions.items() if holds]
        return ", ".join([f"{self.task}: {self.n_answers} {self.questions}", *held])


ROWS = [
    # Two classes.
    Row("breast-cancer", 60),
    Row("breast-cancer", 100, "suggested"),
    Row("breast-cancer", 400, useless_columns=10),
    Row("a9a", 300),
    Row("a9a", 300, "suggested", only_chosen=True),
    Row("a9a", 5000, n_rows=20_000),
    Row("a9a", 1000, wrong=0.1),
    Row("a9a", 600, n_rows=300, copies=3),
    Row("a9a", 250, "near"),
    Row("a9a", 1000, "near"),
    Row("a9a", 2000, epsilon=0.3),
    Row("covertype-2", 2500, n_rows=10_000),
    Row("covertype-2", 30_000, n_rows=100_000),
    Row("covertype-2", 30_000, n_rows=100_000, trees=True),
    Row("covertype-2", 2500, n_rows=5000, epsilon=0.1),
    Row("mnist-6v8", 50),
    Row("mnist-6v8", 1000, "near"),
    Row("mnist-6v8", 500, n_rows=2000, epsilon=1.0),
    Row("cifar-2", 1500),
    Row("mnist-rare", 1000),
    # A few classes.
    Row("digits", 300),
    Row("digits", 1000, wrong=0.1),
    Row("digits", 250, "suggested"),
    Row("digits", 100, "suggested", only_chosen=True),
    Row("digits", 250, "suggested", only_chosen=True),
    Row("digits", 200, n_labels=30),
    Row("digits", 600, epsilon=0.3),
    Row("mnist", 1000, n_rows=8000),
    Row("mnist", 500, "suggested"),
    Row("mnist", 500, "suggested", n_rows=8000, only_chosen=True),
    Row("covertype-7", 3000, n_rows=6000),
    Row("wine", 60),
    Row("wine", 300, useless_columns=13),
    Row("salaries", 600, n_rows=3000),
    Row("salaries", 1500, n_rows=3000, trees=True),
    Row("survey", 1500),
    # Dozens of classes.
    Row("banking77", 1000, "suggested", n_rows=10_003),
    Row("banking77", 1000, "suggested", n_rows=10_003, only_chosen=True),
    Row("banking77", 2000, "suggested", n_rows=10_003, only_chosen=True),
    Row("banking77", 2000, "suggested", n_rows=10_003, wrong=0.1, only_chosen=True),
    Row("clinc150", 1000, "suggested", n_rows=15_000),
    Row("clinc150", 2000, "suggested", n_rows=15_000, only_chosen=True),
    Row("stackoverflow", 750, "suggested", wrong=0.1),
    Row("stackoverflow", 750, "suggested", wrong=0.1, only_chosen=True),
    Row("stackoverflow", 2000, n_labels=40),
    # People's answers.
    Row("dogs3", 1000, "people's"),
    Row("birds5", 1000, "people's"),
]
