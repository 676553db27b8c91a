"""Accuracy estimated from held-out pairs, with no labels."""

from typing import Any

from numpy.typing import NDArray

from sdulearn.attacks import pgd
from sdulearn.objectives.scores import label_free_error
from sdulearn.supervision.pairs import Supervision


def label_free_accuracy(
    model: Any,
    X: NDArray[Any],
    held_out: Supervision,
    prior: float,
    *,
    epsilon: float = 0.0,
    norm: str = "l2",
    wrong_answers: float = 0.0,
    n_steps: int = 5,
) -> dict[str, float]:
    """`est_clean` and, if `epsilon` is above 0, `est_pgd`. `prior` is the share of class 1."""
    rows, pairs = Supervision(
        held_out.similar, held_out.dissimilar, held_out.unlabeled[:0]
    ).compact()
    X = X[rows]
    predicted = model.predict(X)
    positive = predicted == model.classes_[1]
    metrics = {"est_clean": 1 - label_free_error(pairs, prior, positive, None, wrong_answers)}
    if epsilon > 0:
        # Whatever a row's class is, it is lost if its prediction can be flipped.
        moved = pgd(model, X, predicted, epsilon=epsilon, norm=norm, n_steps=n_steps, n_restarts=0)
        flipped = model.predict(moved) != predicted
        metrics["est_pgd"] = 1 - label_free_error(pairs, prior, positive, flipped, wrong_answers)
    return metrics
