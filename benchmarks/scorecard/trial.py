"""One row of the scorecard with one seed. It uses only the public interface, so a release can too.

True classes serve to answer the questions, to give the baselines their labels, and to score.
"""

import pickle
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.metrics.cluster import contingency_matrix

import sdulearn
from benchmarks import pair_designs
from benchmarks.scorecard.rows import Array, Row, Task

_TEST_SHARE = 0.25
_MAX_TEST_ROWS = 4000
_BATCH_SIZE = 50
_N_CALIBRATION_BINS = 10
_MAX_CLUSTERED_ROWS = 5000


@dataclass(frozen=True)
class Split:
    X: Any
    y: Array
    X_test: Any
    y_test: Array


def run_model(row: Row, seed: int, task_file: Path) -> dict[str, float]:
    """Collect the row's answers, fit with the count of classes not given, and score."""
    warnings.simplefilter("ignore")
    task = pickle.loads(task_file.read_bytes())
    split = split_task(task, row, seed)
    rng = np.random.default_rng([seed, 1])
    answers = collect_answers(task, split, row, rng)
    labels = np.full(len(split.y), -1)
    labelled = rng.permutation(len(labels))[: row.n_labels]
    labels[labelled] = split.y[labelled]

    estimator = sdulearn.PairBoostingClassifier() if row.trees else sdulearn.PairClassifier()
    estimator.set_params(n_classes="auto", random_state=seed)
    if row.epsilon:
        estimator.set_params(epsilon=row.epsilon)
    is_table = isinstance(split.X, pd.DataFrame)
    model = sdulearn.TableClassifier(estimator) if is_table else estimator
    start = time.process_time()
    try:
        model.fit(split.X, labels if row.n_labels else None, **answers)
    except sdulearn.InputError:
        # A refusal leaves the user with the constant answer.
        return _scores(split.y_test, np.zeros_like(split.y_test)) | {"classes": 1, "seconds": 0}
    seconds = time.process_time() - start

    probabilities = model.predict_proba(split.X_test)
    predicted = probabilities.argmax(axis=1)
    is_right = _matched(split.y_test, predicted) == split.y_test
    low, high = (model.estimator_ if is_table else model).accuracy_interval_
    result = _scores(split.y_test, predicted) | {
        "classes": probabilities.shape[1],
        "calibration": _calibration_error(probabilities.max(axis=1), is_right),
        "given": float(not np.isnan(low)),
        "covered": float(low <= is_right.mean() <= high),
        "seconds": seconds,
    }
    if row.epsilon:
        is_certified = model.certified_radius(split.X_test) >= row.epsilon
        result["certified"] = 100 * float(np.mean(is_right & is_certified))
    return result


def run_baselines(row: Row, seed: int, task_file: Path) -> dict[str, float]:
    """The constant answer, k-means told the count, and the better model of as many labels."""
    warnings.simplefilter("ignore")
    split = split_task(pickle.loads(task_file.read_bytes()), row, seed)
    X, X_test = _as_numbers(split)
    n_classes = len(np.unique(split.y))
    k_means = KMeans(n_classes, n_init=3, random_state=seed).fit(X[:_MAX_CLUSTERED_ROWS])

    learners = [LogisticRegression(C=10, max_iter=200)]
    if X.shape[1] < 200:  # Boosting suits tables, and not pixels or embeddings.
        learners.append(HistGradientBoostingClassifier(early_stopping=False, random_state=seed))
    n_labels = row.n_answers + row.n_labels
    with_labels = [
        learner.fit(X[:n_labels], split.y[:n_labels]).score(X_test, split.y_test)
        for learner in learners
    ]
    return {
        "true classes": n_classes,
        "constant": 100 * np.bincount(split.y_test).max() / len(split.y_test),
        "k-means": _scores(split.y_test, k_means.predict(X_test))["accuracy"],
        "labels": 100 * max(with_labels),
    }


def split_task(task: Task, row: Row, seed: int) -> Split:
    """The rows to learn from, in random order, and those to score on."""
    rng = np.random.default_rng([seed, 0])
    n_rows = len(task.y)
    if task.answers is not None:
        return Split(task.X, task.y, task.X, task.y)
    if task.n_fixed_test_rows:
        train, test = np.split(np.arange(n_rows), [n_rows - task.n_fixed_test_rows])
    else:
        n_test = min(round(_TEST_SHARE * n_rows), _MAX_TEST_ROWS)
        test, train = np.split(rng.permutation(n_rows), [n_test])
    train = rng.permutation(rng.permutation(train)[: row.n_rows].repeat(row.copies))

    X = task.X
    if row.useless_columns:
        X = np.hstack([X, rng.random((n_rows, row.useless_columns))])
    if isinstance(X, pd.DataFrame):
        X, X_test = (X.iloc[rows].reset_index(drop=True) for rows in (train, test))
        return Split(X, task.y[train], X_test, task.y[test])
    return Split(X[train], task.y[train], X[test], task.y[test])


def collect_answers(
    task: Task, split: Split, row: Row, rng: np.random.Generator
) -> dict[str, Array]:
    """The arguments of `fit` that hold the pairs."""

    def answer(pairs: Array) -> Array:
        return np.equal(*split.y[pairs].T) ^ (rng.random(len(pairs)) < row.wrong)

    if task.answers is not None:
        sample = task.answers.sample(row.n_answers, random_state=rng)
        pairs, is_yes = sample[["a", "b"]].to_numpy(), sample["same"].to_numpy() == 1
        return {"similar": pairs[is_yes], "dissimilar": pairs[~is_yes]}
    if row.questions != "suggested":
        pairs = pair_designs.DESIGNS[row.questions](split.X, split.y, row.n_answers, rng)
        is_yes = answer(pairs)
        return {"similar": pairs[is_yes], "dissimilar": pairs[~is_yes]}

    seed = int(rng.integers(2**31))
    answers: dict[str, Any] = dict.fromkeys(
        ("similar", "dissimilar", "chosen"), np.empty((0, 2), int)
    )
    settings = {"random_state": seed} | ({"random_share": 0} if row.only_chosen else {})
    for _ in range(row.n_answers // _BATCH_SIZE):
        questions = sdulearn.suggest_pairs(split.X, _BATCH_SIZE, **answers, **settings)
        pairs = questions[["a", "b"]].to_numpy()
        is_yes = answer(pairs)
        kinds = {"similar": is_yes, "dissimilar": ~is_yes, "chosen": questions["chosen"]}
        answers = {name: np.vstack([answers[name], pairs[kinds[name]]]) for name in answers}
    return answers


def _as_numbers(split: Split) -> tuple[Array, Array]:
    """A table's words become indicators, and its numbers are scaled to [0, 1]."""
    if not isinstance(split.X, pd.DataFrame):
        return split.X, split.X_test
    train = pd.get_dummies(split.X, dtype=float)
    test = pd.get_dummies(split.X_test, dtype=float).reindex(columns=train.columns, fill_value=0)
    low, span = train.min(), train.max() - train.min()
    return ((train - low) / span).fillna(0).to_numpy(), ((test - low) / span).fillna(0).to_numpy()


def _matched(y: Array, predicted: Array) -> Array:
    """The predictions under the best one-to-one matching to the true classes, or else −1."""
    true_classes = np.unique(y)
    _, predicted = np.unique(predicted, return_inverse=True)
    true, found = linear_sum_assignment(contingency_matrix(y, predicted), maximize=True)
    names = np.full(predicted.max() + 1, -1)
    names[found] = true_classes[true]
    return names[predicted]


def _scores(y: Array, predicted: Array) -> dict[str, float]:
    named = _matched(y, predicted)
    return {
        "accuracy": 100 * float(np.mean(named == y)),
        "balanced": 100 * recall_score(y, named, labels=np.unique(y), average="macro"),
    }


def _calibration_error(confidence: Array, is_right: Array) -> float:
    """The expected calibration error in points, over bins of equal width."""
    bins = np.minimum(confidence * _N_CALIBRATION_BINS, _N_CALIBRATION_BINS - 1).astype(int)
    return 100 * float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins))
