"""Robust training on ten-class MNIST: the figures of docs/robustness.md.

Run it as `python -m benchmarks.robust_classes`. MNIST is read from the folder that
SDULEARN_DATA_DIR names, or else downloaded. Times are CPU seconds.
"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from sdulearn import PairClassifier
from sdulearn.evaluation.evaluate import AttackPlan, evaluate_model
from sdulearn.evaluation.metrics import matching_names
from sdulearn.experiments.datasets.catalog import SOURCES, load_source

# MNIST's own test rows are its last.
_N_TRAINING_ROWS = 60_000
_N_PAIRS = 10_000
_N_CLASSES = 10
# The two radii at which published certificates are compared.
_RADII = (0.3, 1.58)
# These give the survival rate of the rows that are right but not certified.
_N_ATTACKED_ROWS = 500


def run_trial(X: np.ndarray, y: np.ndarray, epsilon: float, seed: int) -> dict[str, float]:
    """One fit with the default settings. Training labels answer the pairs and name the classes."""
    X_train, X_test = np.split(X, [_N_TRAINING_ROWS])
    y_train, y_test = np.split(y, [_N_TRAINING_ROWS])
    pairs = np.random.default_rng(seed).choice(_N_TRAINING_ROWS, (_N_PAIRS, 2), replace=False)
    is_similar = np.equal(*y_train[pairs].T)

    model = PairClassifier(n_classes=_N_CLASSES, epsilon=epsilon, random_state=seed)
    start = time.process_time()
    model.fit(X_train, similar=pairs[is_similar], dissimilar=pairs[~is_similar])
    seconds = time.process_time() - start
    named = pairs[:1000].ravel()
    model.classes_ = matching_names(model.predict(X_train[named]), y_train[named], _N_CLASSES)

    plan = AttackPlan(epsilon=_RADII[0], attacks=["pgd"], curve=_RADII, max_rows=_N_ATTACKED_ROWS)
    evaluation = evaluate_model(model, X_test, y_test, plan)
    shares = evaluation.metrics.model_dump(include={"clean", "balanced", "constant"})
    for point in evaluation.curve[1:]:
        shares[f"PGD {point.epsilon}"] = point.worst
        shares[f"certified {point.epsilon}"] = point.certified
    peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {name: 100 * share for name, share in shares.items()} | {"s": seconds, "GiB": peak_gib}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epsilon", type=float, default=0.3, help="the radius to train for")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    pixels, digits = load_source(SOURCES["mnist"], Path("data/downloads"))
    X = pixels / np.float32(255)
    y = digits.astype(np.int64)

    trials = {}
    for seed in arguments.seeds:
        trials[seed] = pd.Series(run_trial(X, y, arguments.epsilon, seed))
        print(f"seed {seed}:", trials[seed].round(2).to_dict(), flush=True)
    print("mean:", pd.DataFrame(trials).mean(axis=1).round(2).to_dict())


if __name__ == "__main__":
    main()
