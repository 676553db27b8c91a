"""Robust fits with the default settings: the figures of docs/robustness.md.

Run it as `python -m benchmarks.robustness`. The data is read from the folder that
SDULEARN_DATA_DIR names, or else downloaded. Two-class sets are split and paired as on the paper's
page. Training labels answer the pairs and name the classes.
"""

import argparse
import re
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sdulearn import PairClassifier
from sdulearn.attacks import pgd
from sdulearn.core.pairs import Supervision
from sdulearn.evaluation.evaluate import AttackPlan, evaluate_model
from sdulearn.evaluation.metrics import matching_names
from sdulearn.experiments.datasets.catalog import SOURCES, load_source, two_classes
from sdulearn.experiments.datasets.sampling import Split, draw_supervision, split_rows

_DOWNLOADS = Path("data/downloads")
_PRIOR = 0.7
_N_TEST_ROWS = 10_000
_N_NAMING_ROWS = 2000
_N_TIMED_ROWS = 1000
# These give the survival rate of the rows that are right but not certified.
_N_ATTACKED_ROWS = 500


@dataclass(frozen=True)
class Data:
    source: str
    n_pairs: int
    n_unlabeled: int
    positive: tuple[int, ...] = ()
    """With none, the set keeps all its classes and its own test rows."""
    negative: tuple[int, ...] = ()
    scaling: str = "shared"

    def split(self) -> Split:
        X, y = load_source(SOURCES[self.source], _DOWNLOADS)
        if not self.positive:
            X_train, X_test = np.split(X.astype(np.float32) / np.float32(255), [-_N_TEST_ROWS])
            y_train, y_test = np.split(y.astype(np.int64), [-_N_TEST_ROWS])
            return Split(X_train, y_train, X_test, y_test)
        return split_rows(
            *two_classes((X, y), self.positive, self.negative),
            prior=_PRIOR,
            test_share=0.2,
            most_test_rows=_N_TEST_ROWS,
            scaling=self.scaling,
            rng=np.random.default_rng([0, 0]),
        )

    def supervision(self, y: np.ndarray, seed: int) -> Supervision:
        return draw_supervision(
            y,
            n_pairs=self.n_pairs,
            n_unlabeled=self.n_unlabeled,
            prior=_PRIOR if self.positive else None,
            wrong_answers=0,
            rng=np.random.default_rng([0, 1, seed]),
        )


DATA = {
    "mnist": Data("mnist", 10_000, 40_000),
    "mnist-6v8": Data("mnist", 2000, 3500, (6,), (8,)),
    "a9a": Data("a9a", 8000, 14_000, (-1,), (1,), "feature"),
    "cifar": Data("cifar10", 2000, 2500, (1,), (9,)),
    "covertype": Data("covertype", 100_000, 100_000, (2,), (1, 3, 4, 5, 6, 7), "feature"),
}
CASES = [("mnist", "l2", 1.58), ("mnist", "linf", 0.1), *((name, "l2", 0.3) for name in DATA)]


def run_trial(name: str, norm: str, epsilon: float, seed: int) -> dict[str, float]:
    warnings.simplefilter("ignore")
    split = DATA[name].split()
    supervision = DATA[name].supervision(split.y_train, seed)
    model = PairClassifier(epsilon=epsilon, norm=norm, random_state=seed)
    start, cpu_start = time.perf_counter(), time.process_time()
    model.fit(split.X_train, **supervision.fit_keywords)
    costs = {
        "fit s": time.perf_counter() - start,
        "CPU s": time.process_time() - cpu_start,
        "GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }
    named = supervision.pairs.ravel()[:_N_NAMING_ROWS]
    predicted = model.predict(split.X_train[named])
    model.classes_ = matching_names(predicted, split.y_train[named], model.n_classes_)

    X, y = split.X_test, split.y_test
    timed = slice(_N_TIMED_ROWS)
    start = time.process_time()
    model.certified_radius(X[timed])
    middle = time.process_time()
    pgd(model, X[timed], y[timed], epsilon=epsilon, norm=norm, n_steps=10, n_restarts=0)
    costs["PGD/certifying"] = (time.process_time() - middle) / (middle - start)

    plan = AttackPlan(epsilon=epsilon, norm=norm, attacks=["pgd"], max_rows=_N_ATTACKED_ROWS)
    metrics = evaluate_model(model, X, y, plan).metrics
    shares = metrics.model_dump(include={"clean", "balanced", "constant", "worst", "certified"})
    percentages = {column: 100 * share for column, share in shares.items()}
    return percentages | {"prototypes": float(np.isnan(model.gamma_))} | costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default="", help="a pattern, such as 'mnist l2'")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    # A process for each trial, so that its peak memory is its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for case in CASES:
            title = " ".join(map(str, case))
            if re.search(arguments.cases, title):
                trials = {s: pool.submit(run_trial, *case, s).result() for s in arguments.seeds}
                table = pd.DataFrame(trials).T
                table.loc["mean"] = table.mean()
                print(title, table.round(2).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
