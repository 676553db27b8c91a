"""Chosen questions against random ones and against k-means: the figures of docs/questions.md.

Run it as `python -m benchmarks.questions PART...`. MNIST, a9a and Covertype are read from the
folder that SDULEARN_DATA_DIR names, or else downloaded. Times are CPU seconds.
"""

import argparse
import time
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from benchmarks.many_classes import Case, load_table, split
from sdulearn import suggest_pairs
from sdulearn.asking.replay import SCORES, matched_scores, replay, simulate_answers

# A rare class keeps this share of its training rows, and all of its test rows.
_KEPT_SHARE_OF_RARE_CLASS = 0.2


@dataclass(frozen=True)
class Trial:
    """A table, and the numbers of answers after which a model is fitted."""

    table: str
    counts: tuple[int, ...]
    n_rows: int | None = None
    classes: str = "all"
    wrong: float = 0.0
    counts_classes: bool = False
    """Whether the questions and the model both have `n_classes="auto"`."""
    rare_class: int | None = None


def run_seed(trial: Trial, seed: int) -> pd.DataFrame:
    """The test scores of both kinds of question, of k-means and of the constant answer."""
    rng = np.random.default_rng(seed)
    case = Case(trial.table, max(trial.counts), n_rows=trial.n_rows, classes=trial.classes)
    X, y, X_test, y_test = split(case, rng)
    keep = (y != trial.rare_class) | (rng.random(len(y)) < _KEPT_SHARE_OF_RARE_CLASS)
    X, y = X[keep], y[keep]
    n_classes = int(y.max()) + 1
    asked = "auto" if trial.counts_classes else n_classes
    curves = replay(
        X, y, X_test, y_test, trial.counts, n_classes=asked, wrong=trial.wrong, seed=seed
    )
    references = {
        "kmeans": KMeans(n_classes, n_init=10, random_state=seed).fit(X).predict(X_test),
        "constant": np.zeros_like(y_test),
    }
    unanswered = [
        {"questions": name, "n_answers": 0, **matched_scores(y_test, predicted)}
        for name, predicted in references.items()
    ]
    return pd.concat([curves, pd.DataFrame(unanswered)])


def run_trial(trial: Trial, seeds: range) -> None:
    """Print the means over the seeds, and how often there was an interval that held the truth."""
    results = pd.concat([run_seed(trial, seed) for seed in seeds], ignore_index=True)
    results["estimated"] = results["estimate"].notna()
    results["covered"] = results["accuracy"].between(results["low"], results["high"])
    groups = results.groupby(["n_answers", "questions"])
    table = 100 * groups[SCORES].agg(lambda scores: scores.mean(skipna=False))
    table["worst"] = 100 * groups["accuracy"].min()
    table["n_classes"] = groups["n_classes"].mean()
    table = table.join(groups[["estimated", "covered"]].sum())
    print(trial, table.round(1).to_string(), sep="\n", flush=True)


def many(seeds: range) -> None:
    """Ten classes."""
    run_trial(Trial("digits", (200, 250)), seeds)
    run_trial(Trial("digits", (500,), wrong=0.1), seeds)
    run_trial(Trial("digits", (250,), rare_class=8), seeds)
    run_trial(Trial("mnist", (500,), n_rows=8000), seeds)


def two(seeds: range) -> None:
    """Two classes. Those of a9a and Covertype overlap."""
    counts = (100, 300)
    run_trial(Trial("breast-cancer", counts), seeds)
    run_trial(Trial("mnist", counts, n_rows=4000, classes="even or odd"), seeds)
    run_trial(Trial("a9a", counts, n_rows=4000), seeds)
    run_trial(Trial("covertype", counts, n_rows=4000, classes="second or not"), seeds)


def auto(seeds: range) -> None:
    """Nothing is told the number of classes but k-means."""
    run_trial(Trial("digits", (100, 250), counts_classes=True), seeds)


def estimate(seeds: range) -> None:
    """Enough answers for the random ones to estimate the accuracy on ten classes."""
    run_trial(Trial("digits", (800,)), seeds)


def speed(seeds: range) -> None:
    """Batches of 50 questions on 10,000 rows of 784 columns, after 500 answers."""
    X, y = load_table("mnist")
    batches: dict[str, int | str] = {"first": 10, "next": 10, "next, auto": "auto"}
    for seed in seeds:
        rows = np.random.default_rng(seed).permutation(len(X))[:10_000]
        sample = X[rows]
        asked = simulate_answers(sample, y[rows], 500, n_classes=10, random_share=1, seed=seed)
        suggest = partial(suggest_pairs, sample, 50, **asked.first(500), random_state=seed)
        for name, n_classes in batches.items():
            start = time.process_time()
            suggest(n_classes=n_classes)
            print(f"seed {seed}, {name}: {time.process_time() - start:.2f} s", flush=True)


PARTS = {part.__name__: part for part in (many, two, auto, estimate, speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--seeds", type=int, default=3, help="how many draws of each trial")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.parts:
        PARTS[name](range(arguments.first_seed, arguments.first_seed + arguments.seeds))


if __name__ == "__main__":
    main()
