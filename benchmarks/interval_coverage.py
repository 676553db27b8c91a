"""How often PairClassifier gives a 95% interval, and how often that holds the true accuracy.

Run it as `python -m benchmarks.interval_coverage`. a9a and Covertype are read from the folder that
SDULEARN_DATA_DIR names, or else downloaded.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import minmax_scale

from benchmarks.pair_designs import DESIGNS, Array
from sdulearn import PairClassifier
from sdulearn.experiments.datasets.catalog import SOURCES, load_source

# For each table, which of its classes count as class 1.
TABLES: dict[str, Callable[[Array], Array]] = {
    "breast-cancer": lambda classes: classes == 1,
    "digits": lambda classes: classes < 7,
    "a9a": lambda classes: classes == -1,
    "covertype": lambda classes: classes == 2,
}
COLUMNS = [
    "given an interval",
    "covered",
    "width",
    "bias",
    "accuracy",
    "balanced",
    "constant",
    "beats constant",
]
# Of each table, this share is kept for training, up to a number that keeps the neighbours quick.
_TRAINING_SHARE = 0.6
_MAX_TRAINING_ROWS = 2000
# The true accuracy is measured on the other rows. This many give it to within a point.
_MAX_TEST_ROWS = 5000


@dataclass(frozen=True)
class Trial:
    """One fit. The estimate and its interval are NaN if they were withheld."""

    truth: float
    balanced: float
    constant: float
    estimate: float
    low: float
    high: float


def run_trial(X: Array, y: Array, design: str, *, n_pairs: int, wrong: float, seed: int) -> Trial:
    """Split the table, draw and answer pairs among its training rows, and fit."""
    rng = np.random.default_rng(seed)
    n_training = min(round(_TRAINING_SHARE * len(X)), _MAX_TRAINING_ROWS)
    train, test = np.split(rng.permutation(len(X)), [n_training])
    test = test[:_MAX_TEST_ROWS]
    pairs = DESIGNS[design](X[train], y[train], n_pairs, rng)
    is_similar = np.equal(*y[train][pairs].T) ^ (rng.random(len(pairs)) < wrong)

    model = PairClassifier(random_state=seed)
    model.fit(X[train], similar=pairs[is_similar], dissimilar=pairs[~is_similar])
    predicted = model.predict(X[test])
    if np.mean(predicted == y[test]) < 0.5:
        predicted = 1 - predicted  # The estimate assumes that the classes are named correctly.
    low, high = model.accuracy_interval_
    return Trial(
        truth=np.mean(predicted == y[test]),
        balanced=balanced_accuracy_score(y[test], predicted),
        constant=np.bincount(y[test]).max() / len(test),
        estimate=model.accuracy_,
        low=low,
        high=high,
    )


def load_table(name: str, downloads: Path) -> tuple[Array, Array]:
    """The rows scaled to [0, 1], and their classes as 0 and 1."""
    X, classes = load_source(SOURCES[name], downloads)
    return minmax_scale(X), TABLES[name](classes).astype(np.int64)


def summary_row(name: str, trials: pd.DataFrame) -> str:
    """One line of the table. The width and the bias are over the draws that got an interval."""
    given = trials.dropna()
    n_covered = given.truth.between(given.low, given.high).sum()
    cells = [name, f"{len(given)} of {len(trials)}", f"{n_covered} of {len(given)}"]
    for values in (given.high - given.low, given.estimate - given.truth):
        cells.append(f"{100 * values.mean():.1f}" if len(given) else "")
    cells += [f"{100 * trials[figure].mean():.1f}" for figure in ("truth", "balanced", "constant")]
    cells.append(f"{(trials.truth > trials.constant).sum()} of {len(trials)}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10, help="for each table and design")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--pairs", type=int, default=250)
    parser.add_argument("--wrong", type=float, default=0.0, help="the share of wrong answers")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--downloads", type=Path, default=Path("data/downloads"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    tables = [load_table(name, args.downloads) for name in args.tables]
    seeds = range(args.first_seed, args.first_seed + args.draws)
    print(f"| pairs | {' | '.join(COLUMNS)} |")
    print("|---|" + "--:|" * len(COLUMNS))
    results = []
    for design in args.designs:
        trials = [
            run_trial(X, y, design, n_pairs=args.pairs, wrong=args.wrong, seed=seed)
            for X, y in tables
            for seed in seeds
        ]
        results.append(pd.DataFrame(map(asdict, trials)))
        print(summary_row(design, results[-1]), flush=True)
    print(summary_row("all", pd.concat(results)))


if __name__ == "__main__":
    main()
