"""Show that a change to the code changes no result.

    python -m benchmarks.same_results record before.json     # On the old code.
    python -m benchmarks.same_results compare before.json    # On the new code.

Each case fits through the public interface with a fixed seed, and keeps a digest of every bit of
what comes out. Rounding differs between processors and thread counts, so run both on one machine.
"""

import argparse
import contextlib
import hashlib
import io
import json
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sdulearn import (
    AdversarialSDUClassifier,
    KernelSGDClassifier,
    PairBoostingClassifier,
    PairClassifier,
    QSGClassifier,
    SDUClassifier,
    SemiBoostClassifier,
    attacks,
    cli,
    suggest_pairs,
)

FITTED_ATTRIBUTES = ("prior_", "gamma_", "alpha_", "accuracy_", "accuracy_interval_", "loss_curve_")
N_TEST_ROWS = 100


def fit_estimator(
    estimator: Any,
    *,
    n_pairs: int = 300,
    n_features: int = 6,
    hubs: bool = False,
    is_sparse: bool = False,
    n_labels: int = 0,
    n_groups: int = 0,
    n_chosen: int = 0,
    n_classes: int = 2,
) -> list[Any]:
    """Fit on a curved boundary with some wrong answers, and return all that the model says."""
    rng = np.random.default_rng(0)
    n_rows = 2 * n_pairs + 200
    X = rng.standard_normal((n_rows, n_features))
    y = np.digitize(X[:, 0] + 0.5 * X[:, 1] ** 2, np.arange(n_classes - 1) - 0.1)
    pairs = np.arange(2 * n_pairs).reshape(-1, 2)
    if hubs:
        pairs[:, 0] = 2 * rng.integers(12, size=n_pairs)
    alike = (y[pairs[:, 0]] == y[pairs[:, 1]]) ^ (rng.random(n_pairs) < 0.03)
    labels = np.where(np.arange(n_rows) < n_labels, y, -1) if n_labels else None

    model = estimator.set_params(random_state=0)
    rows = sparse.csr_array(X) if is_sparse else X
    sets: dict[str, Any] = {"similar": pairs[alike], "dissimilar": pairs[~alike]}
    if n_groups:
        sets["groups"] = np.array_split(np.flatnonzero(y == 0)[: 4 * n_groups], n_groups)
    if n_chosen:
        sets["chosen"] = pairs[:n_chosen]
    model.fit(rows, labels, **sets)

    X_test, y_test = X[-N_TEST_ROWS:], y[-N_TEST_ROWS:]
    results = [getattr(model, name, 0.0) for name in FITTED_ATTRIBUTES]
    results.append(model.decision_function(X_test))
    if not isinstance(model, SemiBoostClassifier | PairBoostingClassifier):
        results.append(model.certified_radius(X_test))
        for attack in (attacks.fgsm, attacks.pgd, attacks.carlini_wagner):
            results.append(attack(model, X_test, y_test, epsilon=0.3))
        for norm in ("linf", "l1"):
            results.append(attacks.pgd(model, X_test, y_test, epsilon=0.1, norm=norm))
    return results


def ask_questions() -> list[Any]:
    """The questions that follow some answers about three classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    X = rng.standard_normal((len(y), 6)) + 3 * np.eye(6)[y]
    pairs = np.arange(200).reshape(-1, 2)
    alike = np.equal(*y[pairs].T)
    questions = suggest_pairs(X, 20, similar=pairs[alike], dissimilar=pairs[~alike], random_state=0)
    return [questions[["a", "b", "chosen"]]]


def run_commands(fit_options: str, answers: tuple[str, ...] = ("same", "different")) -> list[Any]:
    """Fit, predict and evaluate on the example files, and return the scores and the figures."""
    printed = io.StringIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        cli.run(["example"])
        pairs = pd.read_csv("pairs.csv")
        pairs[pairs.answer.isin(answers)].to_csv("pairs.csv", index=False)
        for command in (
            f"fit points.csv --pairs pairs.csv -o model.sdu {fit_options}",
            "predict model.sdu new.csv -o out.csv",
            "evaluate model.sdu new.csv --label-column diagnosis --positive benign",
            "evaluate model.sdu new.csv --pairs new-pairs.csv",
        ):
            if cli.run(command.split()):
                raise RuntimeError(f"`sdulearn {command}` failed.")
        out = pd.read_csv("out.csv")
    words = printed.getvalue().split()
    percentages = [
        float(word.partition("%")[0]) for word in words if "%" in word and word[0] != "("
    ]
    return [out.score, out.certified_radius, percentages]


CASES: dict[str, Callable[[], list[Any]]] = {
    "pair": partial(fit_estimator, PairClassifier()),
    "pair, many pairs": partial(fit_estimator, PairClassifier(n_components=150), n_pairs=20_000),
    "pair, few pairs": partial(fit_estimator, PairClassifier(), n_pairs=9),
    "pair, hub rows": partial(fit_estimator, PairClassifier(n_components=60), hubs=True),
    "pair, sparse": partial(fit_estimator, PairClassifier(gamma=0.2), is_sparse=True, n_labels=20),
    "pair, given settings": partial(fit_estimator, PairClassifier(gamma=0.2, alpha=1e-3)),
    "pair, groups": partial(fit_estimator, PairClassifier(), n_groups=5),
    "pair, chosen pairs": partial(fit_estimator, PairClassifier(), n_chosen=100),
    "pair, local kernels": partial(fit_estimator, PairClassifier(local=True), n_pairs=2000),
    "pair, many classes": partial(fit_estimator, PairClassifier(n_classes=3), n_classes=3),
    "pair, counted classes": partial(
        fit_estimator, PairClassifier(n_classes="auto"), n_classes=3, n_labels=10
    ),
    "pair-robust, many classes": partial(
        fit_estimator, PairClassifier(n_classes=3, epsilon=0.2, n_components=80), n_classes=3
    ),
    "pair-robust": partial(fit_estimator, PairClassifier(epsilon=0.2, n_components=80)),
    "pair-robust, wide": partial(
        fit_estimator, PairClassifier(epsilon=0.2, alpha=1e-3, n_components=40), n_features=120
    ),
    "pair-robust, few pairs": partial(fit_estimator, PairClassifier(epsilon=0.2), n_pairs=9),
    "trees": partial(fit_estimator, PairBoostingClassifier()),
    "trees, many classes": partial(fit_estimator, PairBoostingClassifier(n_classes=3), n_classes=3),
    "questions": ask_questions,
    "qsg": partial(fit_estimator, QSGClassifier(epsilon=0.1, average=0.3)),
    "qsg, printed": partial(fit_estimator, QSGClassifier(epsilon=0.1, objective="printed")),
    "kernel sgd": partial(fit_estimator, KernelSGDClassifier(epsilon=0.1, loss="hinge")),
    "adversarial": partial(fit_estimator, AdversarialSDUClassifier(n_steps=20, perturb="similar")),
    "sdu": partial(fit_estimator, SDUClassifier()),
    "sdu, double hinge": partial(
        fit_estimator, SDUClassifier(loss="double-hinge", n_components=50)
    ),
    "nsu": partial(fit_estimator, SDUClassifier(risk="nsu")),
    "noisy-sd": partial(fit_estimator, SDUClassifier(risk="noisy-sd")),
    "sconf": partial(fit_estimator, SDUClassifier(risk="sconf", loss="logistic", correction="abs")),
    "semiboost": partial(fit_estimator, SemiBoostClassifier(), n_labels=20),
    "command": partial(run_commands, ""),
    "command, robust": partial(run_commands, "--epsilon 0.5"),
    "command, similar pairs only": partial(run_commands, "", answers=("same",)),
    "command, qsg-atsdu": partial(run_commands, "--method qsg-atsdu"),
}


def digest(results: list[Any]) -> str:
    content = b"".join(np.asarray(result, np.float64).tobytes() for result in results)
    return hashlib.sha256(content).hexdigest()[:16]


def main() -> int:
    parser = argparse.ArgumentParser(description="Record or compare digests of results.")
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("prefixes", nargs="*", default=[""], help="Run the cases that start so.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    names = [name for name in CASES if name.startswith(tuple(options.prefixes))]
    digests = {name: digest(CASES[name]()) for name in names}
    if options.action == "record":
        options.file.write_text(json.dumps(digests, indent=1) + "\n")
        return 0
    recorded = json.loads(options.file.read_text())
    changed = [name for name in names if digests[name] != recorded[name]]
    print(f"{len(names) - len(changed)} of {len(names)} cases are the same to the last bit.")
    for name in changed:
        print(f"changed: {name}")
    return len(changed)


if __name__ == "__main__":
    sys.exit(main())
