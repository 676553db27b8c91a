"""Replay the loop of questions and answers, with known classes as the answerer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score, recall_score

from sdulearn.asking.suggest import RANDOM_SHARE, suggest_pairs
from sdulearn.core.arrays import Matrix, Positions
from sdulearn.core.errors import InputError, without_data_warnings
from sdulearn.evaluation.metrics import matching_names
from sdulearn.models.pair.classifier import PairClassifier

Classes = NDArray[Any]

# A batch has this many questions, or this share of the answers so far if that is more. So the
# number of batches grows only with the logarithm of the answers.
_MIN_BATCH_SIZE = 20
_BATCH_SHARE = 0.15

SCORES = ["accuracy", "balanced_accuracy", "adjusted_rand_index"]
# `estimate` is the model's own, without labels, and its interval runs from `low` to `high`.
_MEASURES = [*SCORES, "estimate", "low", "high", "n_classes"]


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """Questions in the order in which they were asked, with their answers."""

    pairs: Positions
    """(n_answers, 2)."""
    is_similar: NDArray[np.bool_]
    is_chosen: NDArray[np.bool_]

    def first(self, count: int) -> dict[str, Any]:
        """The first `count` answers, as keywords of `fit` and of `suggest_pairs`."""
        pairs = self.pairs[:count]
        return {
            "similar": pairs[self.is_similar[:count]],
            "dissimilar": pairs[~self.is_similar[:count]],
            "chosen": pairs[self.is_chosen[:count]],
        }


def simulate_answers(
    X: Matrix,
    y: Classes,
    n_answers: int,
    *,
    n_classes: int | str,
    wrong: float = 0.0,
    random_share: float = RANDOM_SHARE,
    seed: int = 0,
) -> Transcript:
    """Ask in batches, and answer from `y`, with the chance `wrong` of a flipped answer."""
    answerer = np.random.default_rng([seed, 1])
    nothing = np.empty(0, bool)
    transcript = Transcript(pairs=np.empty((0, 2), np.int64), is_similar=nothing, is_chosen=nothing)
    for size in _batch_sizes(n_answers):
        questions = suggest_pairs(
            X,
            size,
            **transcript.first(n_answers),
            n_classes=n_classes,
            random_share=random_share,
            random_state=seed,
        )
        pairs = questions[["a", "b"]].to_numpy()
        is_similar = np.equal(*y[pairs].T) ^ (answerer.random(len(pairs)) < wrong)
        transcript = Transcript(
            pairs=np.concatenate([transcript.pairs, pairs]),
            is_similar=np.concatenate([transcript.is_similar, is_similar]),
            is_chosen=np.concatenate([transcript.is_chosen, questions["chosen"]]),
        )
    return transcript


def replay(
    X: Matrix,
    y: Classes,
    X_test: Matrix,
    y_test: Classes,
    counts: Sequence[int],
    *,
    n_classes: int | str,
    wrong: float = 0.0,
    random_share: float = RANDOM_SHARE,
    seed: int = 0,
) -> pd.DataFrame:
    """How well `PairClassifier` does on the test rows after each of `counts` of answers.

    Classes are numbers from 0, and `y` serves only to answer. There is a row for each count, with
    `questions` "chosen" and again with "random". It holds NaN if so few answers were refused.
    """
    records = []
    for questions, share in {"chosen": random_share, "random": 1.0}.items():
        transcript = simulate_answers(
            X, y, max(counts), n_classes=n_classes, wrong=wrong, random_share=share, seed=seed
        )
        for count in counts:
            model = PairClassifier(n_classes=n_classes, random_state=seed)
            scores = _fit_and_score(model, X, transcript.first(count), X_test, y_test)
            records.append({"questions": questions, "n_answers": count, **scores})
    return pd.DataFrame(records, columns=["questions", "n_answers", *_MEASURES])


def matched_scores(y: Classes, predicted: Classes) -> dict[str, float]:
    """Scores under the best one-to-one matching of the predicted classes to the true ones."""
    named = matching_names(predicted, y, n_classes=int(predicted.max()) + 1)[predicted]
    return {
        "accuracy": float(np.mean(named == y)),
        "balanced_accuracy": float(recall_score(y, named, labels=np.unique(y), average="macro")),
        "adjusted_rand_index": float(adjusted_rand_score(y, predicted)),
    }


def _fit_and_score(
    model: PairClassifier, X: Matrix, answers: dict[str, Positions], X_test: Matrix, y_test: Classes
) -> dict[str, float]:
    with without_data_warnings():
        try:
            model.fit(X, **answers)
        except InputError:
            return {}
        predicted = model.predict(X_test)
    low, high = model.accuracy_interval_
    return {
        **matched_scores(y_test, predicted),
        "estimate": model.accuracy_,
        "low": low,
        "high": high,
        "n_classes": len(model.classes_),
    }


def _batch_sizes(n_answers: int) -> Iterator[int]:
    n_asked = 0
    while n_asked < n_answers:
        size = min(max(_MIN_BATCH_SIZE, round(_BATCH_SHARE * n_asked)), n_answers - n_asked)
        n_asked += size
        yield size
