"""Certified against attacked accuracy, when a few columns of a real table may change.

    python -m benchmarks.box_certificate [TABLE ...]

Covertype and a9a are downloaded, unless SDULEARN_DATA_DIR names a folder that holds them.
"""

import argparse
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from sdulearn import PairClassifier, QSGClassifier
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.evaluation.certificates import certified_within_limits
from sdulearn.evaluation.evaluate import evaluate_model
from sdulearn.experiments.datasets.catalog import SOURCES, load_source, two_classes
from sdulearn.experiments.datasets.sampling import draw_supervision, split_positions

PRIOR = 0.7
MAX_TEST_ROWS = 500
N_MOVING = (2, 5, 10)
SHARES_OF_VALUE = (0.05, 0.2)
MODELS = (
    PairClassifier(prior=PRIOR, random_state=0),
    QSGClassifier(prior=PRIOR, average=0.3, n_passes=3, random_state=0),
)


@dataclass(frozen=True, kw_only=True)
class Table:
    positive: list[int]
    negative: list[int]
    n_pairs: int
    n_numeric: int
    """The leading features that are numbers, and are standardised. The others are 0 or 1."""
    categories: tuple[range, ...] = ()
    """One-hot groups, of which the first one, two and three may switch in turn."""


TABLES = {
    "breast-cancer": Table(positive=[1], negative=[0], n_pairs=150, n_numeric=30),
    "covertype": Table(positive=[2], negative=[1, 3, 4, 5, 6, 7], n_pairs=3000, n_numeric=10),
    # All of a9a is categories. These are the bins of age and of working hours, and the employer.
    "a9a": Table(
        positive=[-1],
        negative=[1],
        n_pairs=3000,
        n_numeric=0,
        categories=(range(0, 5), range(77, 82), range(5, 13)),
    ),
}


def threats(table: Table, sizes: NDArray[Any]) -> dict[str, ChangeLimits]:
    """The limits to measure, by name. `sizes` is each test value's size in the model's units."""
    by_name = {}
    if table.n_numeric:
        for share in SHARES_OF_VALUE:
            for count in N_MOVING:
                limits = ChangeLimits(features=range(count), half_widths=share * sizes[:, :count])
                by_name[f"{count} by {share:.0%}"] = limits
    for count in range(1, len(table.categories) + 1):
        by_name[f"{count} switching"] = ChangeLimits(categories=table.categories[:count])
    return by_name


def measure(name: str) -> None:
    """Print one row of the table for each model and threat."""
    table = TABLES[name]
    labelled = load_source(SOURCES[name], Path("data/downloads"))
    X, y = two_classes(labelled, table.positive, table.negative)
    rng = np.random.default_rng(0)
    train, test = split_positions(
        y, prior=PRIOR, test_share=0.25, most_test_rows=MAX_TEST_ROWS, rng=rng
    )
    rows, supervision = draw_supervision(
        y[train],
        n_pairs=table.n_pairs,
        n_unlabeled=table.n_pairs // 2,
        prior=PRIOR,
        wrong_answers=0,
        rng=rng,
    ).compact()
    X_train = X[train[rows]].astype(np.float64)
    is_numeric = np.arange(X.shape[1]) < table.n_numeric
    scales = np.where(is_numeric, X_train.std(axis=0), 1)
    X_test = X[test] / scales

    for unfitted in MODELS:
        model = clone(unfitted).fit(X_train / scales, **supervision.sets)
        is_right = model.predict(X_test) == y[test]
        radius = model.certified_radius(X_test, norm="l2")
        for threat, limits in threats(table, np.abs(X_test)).items():
            started = time.process_time()
            certified_within_limits(model, X_test, limits)
            milliseconds = 1000 * (time.process_time() - started) / len(test)
            metrics = evaluate_model(model, X_test, y[test], limits).metrics
            # Switching one category is a change of length √2.
            squares = np.square(limits.checked(*X_test.shape).half_widths).sum(axis=1)
            in_ball = radius > np.sqrt(squares + 2 * len(limits.categories))
            figures = [metrics.clean, metrics.worst, metrics.certified, np.mean(is_right & in_ball)]
            cells = [name, type(model).__name__, threat]
            cells += [f"{100 * (figure or 0):.1f}" for figure in figures]
            print(f"| {' | '.join(cells)} | {milliseconds:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the certificate for limits on columns.")
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| table | model | columns | clean | attacked | certified | by radius | ms a row |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for name in options.tables:
        measure(name)


if __name__ == "__main__":
    main()
