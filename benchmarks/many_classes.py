"""PairClassifier with many classes and with unlabeled rows: the figures of docs/many-classes.md.

Run it as `python -m benchmarks.many_classes PART...`. MNIST, a9a and Covertype are read from the
folder that SDULEARN_DATA_DIR names, or else downloaded. Times are CPU seconds, and the memory is
the process's peak so far, the data included.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import make_blobs
from sklearn.metrics import confusion_matrix
from sklearn.preprocessing import minmax_scale

from benchmarks.pair_designs import DESIGNS, Array
from sdulearn import PairClassifier
from sdulearn.experiments.datasets.catalog import SOURCES, load_source

# MNIST's own test rows are its last.
_N_MNIST_TRAINING_ROWS = 60_000
# Other tables keep a fifth of their rows for testing, up to this many.
_MAX_TEST_ROWS = 10_000
_DOWNLOADS = Path("data/downloads")


@dataclass(frozen=True)
class Case:
    """A table and the answers that are collected on it."""

    table: str
    n_pairs: int
    n_rows: int | None = None
    """The most rows to train on."""
    classes: str = "all"
    """A key of `CLASSES`."""
    design: str = "random"
    wrong: float = 0.0
    """The share of the answers that are flipped."""

    def __str__(self) -> str:
        rows = "" if self.n_rows is None else f", {self.n_rows:,} rows"
        wrong = f", {self.wrong:.0%} wrong" if self.wrong else ""
        return f"{self.table} ({self.classes}){rows}, {self.n_pairs:,} {self.design} pairs{wrong}"


CLASSES: dict[str, Callable[[Array], Array]] = {
    "all": lambda classes: classes,
    "even or odd": lambda classes: classes % 2,
    "by threes": lambda classes: classes % 3,
    "second or not": lambda classes: (classes == 1).astype(np.int64),
}


@cache
def load_table(name: str) -> tuple[Array, Array]:
    """The rows scaled to [0, 1], and their classes from 0."""
    X, classes = load_source(SOURCES[name], _DOWNLOADS)
    X = X / np.float32(255) if name == "mnist" else minmax_scale(X.astype(np.float32))
    return X, np.unique(classes, return_inverse=True)[1]


def split(case: Case, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """Training rows, their classes, test rows and theirs."""
    X, y = load_table(case.table)
    y = CLASSES[case.classes](y)
    if case.table == "mnist":
        train, test = np.split(np.arange(len(X)), [_N_MNIST_TRAINING_ROWS])
        train = rng.permutation(train)
    else:
        test, train = np.split(rng.permutation(len(X)), [min(len(X) // 5, _MAX_TEST_ROWS)])
    train = train[: case.n_rows]
    return X[train], y[train], X[test], y[test]


def fit(X: Array, y: Array, case: Case, seed: int, **settings: Any) -> PairClassifier:
    """Draw and answer the case's pairs, and fit. `y` serves only to answer them."""
    rng = np.random.default_rng([seed, 1])
    pairs = DESIGNS[case.design](X, y, case.n_pairs, rng)
    is_similar = np.equal(*y[pairs].T) ^ (rng.random(len(pairs)) < case.wrong)
    model = PairClassifier(n_classes=int(y.max()) + 1, random_state=seed).set_params(**settings)
    return model.fit(X, similar=pairs[is_similar], dissimilar=pairs[~is_similar])


def matched_accuracies(y: Array, predicted: Array) -> tuple[float, float]:
    """The accuracy and the balanced accuracy under the best one-to-one matching of the classes."""
    table = confusion_matrix(y, predicted)
    hits = table[linear_sum_assignment(-table)]
    sizes = table.sum(axis=1)
    return hits.sum() / len(y), np.mean(hits[sizes > 0] / sizes[sizes > 0])


def run_trial(case: Case, seed: int) -> dict[str, float]:
    """One fit with the default settings, scored on the test rows."""
    X, y, X_test, y_test = split(case, np.random.default_rng(seed))
    start = time.process_time()
    model = fit(X, y, case, seed)
    seconds = time.process_time() - start
    accuracy, balanced = matched_accuracies(y_test, model.predict(X_test))
    low, high = model.accuracy_interval_
    return {
        "accuracy": 100 * accuracy,
        "balanced": 100 * balanced,
        "constant": 100 * np.bincount(y_test).max() / len(y_test),
        "estimate": 100 * model.accuracy_,
        "low": 100 * low,
        "high": 100 * high,
        "graph": model.uses_graph_,
        "seconds": seconds,
        "GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def run_case(case: Case, seeds: range) -> pd.DataFrame:
    """Print the trials of a case and their means, and return them."""
    trials = pd.DataFrame([run_trial(case, seed) for seed in seeds], index=seeds, dtype=float)
    table = pd.concat([trials, trials.mean().to_frame("mean").T])
    print(case, table.round(2).to_string(), sep="\n", flush=True)
    return trials


def small(seeds: range) -> None:
    """Few pairs, where the graph does the most."""
    run_case(Case("digits", 300), seeds)
    run_case(Case("mnist", 150, n_rows=8000, classes="even or odd"), seeds)


def mnist(seeds: range) -> None:
    """Ten classes, on all the training rows."""
    for n_pairs in (1000, 5000, 10_000):
        run_case(Case("mnist", n_pairs), seeds)


def graph_cost(seeds: range) -> None:
    """Overlapping classes, which a graph does not help, with it on offer and without."""
    for case in (
        Case("a9a", 150, n_rows=4000),
        Case("covertype", 150, n_rows=4000, classes="second or not"),
        Case("breast-cancer", 50),
        Case("covertype", 500, n_rows=4000),
    ):
        run_case(case, seeds)
        print("The same without a graph:")
        with mock.patch("sdulearn.solvers.nystrom.pair_model.build_graph", return_value=None):
            run_case(case, seeds)


def rows(seeds: range) -> None:
    """The same number of pairs among ten times the rows, and ten times again."""
    for n_rows in (5000, 50_000, 500_000):
        run_case(Case("covertype", 1000, n_rows=n_rows), seeds)


def count(seeds: range) -> None:
    """`n_classes="auto"` with 1,000 pairs, on 3 to 10 of the digits and on as many blobs."""
    case = Case("digits", 1000)
    for seed in seeds:
        n_classes = 3 + seed % 8
        X, y = load_table("digits")
        keep = np.isin(y, np.random.default_rng(seed).permutation(10)[:n_classes])
        tables = {
            "digits": (X[keep], np.unique(y[keep], return_inverse=True)[1]),
            "blobs": make_blobs(2000, 10, centers=n_classes, cluster_std=3, random_state=seed),
        }
        for name, (X, y) in tables.items():
            found = fit(X, y, case, seed, n_classes="auto").n_classes_
            print(f"{name}, seed {seed}: {n_classes} classes, {found} found", flush=True)


def coverage(seeds: range) -> None:
    """How often there is an interval, and how often it holds the accuracy on the test rows."""
    digits = Case("digits", 500)
    cases = [
        replace(digits, n_pairs=300),
        replace(digits, n_pairs=1000),
        replace(digits, wrong=0.05),
        replace(digits, n_pairs=200, classes="by threes"),
        Case("covertype", 300, n_rows=1500),
        Case("mnist", 500, n_rows=1500),
        *(replace(digits, n_pairs=300, design=name) for name in ("near", "blocked")),
    ]
    trials = pd.concat({str(case): run_case(case, seeds) for case in cases})
    given = trials.dropna()
    summary = pd.DataFrame(
        {
            "given": 1,
            "covered": given.accuracy.between(given.low, given.high),
            "width": given.high - given.low,
            "bias": given.estimate - given.accuracy,
        }
    )
    totals = {"given": "sum", "covered": "sum", "width": "mean", "bias": "mean"}
    print(summary.groupby(level=0).agg(totals).round(1).to_string())


PARTS = {part.__name__: part for part in (small, mnist, graph_cost, rows, count, coverage)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--seeds", type=int, default=3, help="how many draws of each case")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.parts:
        PARTS[name](range(arguments.first_seed, arguments.first_seed + arguments.seeds))


if __name__ == "__main__":
    main()
