"""Tables of a run's trials, and of two runs side by side. A trial is one row with one seed."""

import numpy as np
import pandas as pd

from benchmarks.scorecard.rows import ROWS

_MEASURES = ["accuracy", "balanced", "certified", "classes", "calibration", "seconds"]
_BASELINES = ["true classes", "constant", "k-means", "labels"]


def summary(trials: pd.DataFrame, baselines: pd.DataFrame) -> pd.DataFrame:
    """The means over the seeds, and how many intervals were given and held the accuracy."""
    by_row = trials.merge(baselines, on=["row", "seed"]).groupby("row")
    table = by_row.mean().reindex(columns=_MEASURES + _BASELINES)
    counts = by_row[["covered", "given"]].sum()
    table = _in_order(table.join(counts))
    table.loc["mean"] = table.drop(columns=["classes", "true classes"]).mean()
    table.loc["mean", ["covered", "given"]] = counts.sum()
    intervals = [f"{covered:.0f} of {given:.0f}" for covered, given in table[counts.columns].values]
    table.insert(len(_MEASURES) - 1, "intervals", intervals)
    return table.drop(columns=counts.columns)


def comparison(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Each row's gain in accuracy and its noise, on the trials that both runs have.

    The noise is two standard errors of the difference between the two means over the seeds. A
    robust row's certified accuracy gets a line of its own.
    """
    both = _accuracies(before).merge(
        _accuracies(after), on=["row", "seed"], suffixes=("", " after")
    )
    both["gain"] = both["accuracy after"] - both["accuracy"]
    by_row = both.groupby("row")
    table = _in_order(by_row.mean().drop(columns="seed"))
    variances = by_row[["accuracy", "accuracy after"]].var().sum(axis=1, min_count=2)
    table["noise"] = 2 * np.sqrt(variances / by_row.size())

    # The seeds' luck is shared by the two runs, so the mean's noise is that of the paired gains.
    noise_of_mean = 2 * np.sqrt((by_row["gain"].var() / by_row.size()).sum()) / len(table)
    table.loc["mean"] = table.mean()
    table.loc["mean", "noise"] = noise_of_mean
    is_clear = table["gain"].abs() > table["noise"]
    table["verdict"] = np.where(is_clear, np.where(table["gain"] > 0, "better", "WORSE"), "")
    columns = ["accuracy", "accuracy after", "gain", "noise", "verdict", "seconds", "seconds after"]
    return table[columns]


def markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:.1f}"
        return str(value)

    lines = [["row", *table.columns], [":--", *["--:"] * len(table.columns)]]
    lines += [[cell(value) for value in values] for values in table.itertuples()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _accuracies(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials.reindex(columns=["row", "seed", "accuracy", "certified", "seconds"])
    robust = trials.dropna(subset="certified")
    certified = robust.assign(row=robust["row"] + ", certified", accuracy=robust["certified"])
    return pd.concat([trials, certified.drop(columns="seconds")]).drop(columns="certified")


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    names = [row.name + ending for row in ROWS for ending in ("", ", certified")]
    return table.loc[[name for name in names if name in table.index]]
