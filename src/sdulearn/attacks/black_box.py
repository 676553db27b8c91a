"""An attack that only asks for predictions, for models that have no gradient or may hide it.

It walks along the decision boundary towards each row, steering by the answers to random probes, as
the HopSkipJump attack does. It is weaker than a gradient attack, above all on wide data, so its
accuracy is an upper bound.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances_argmin

from sdulearn.core.linalg import get_norm
from sdulearn.core.types import Floats, Mask, Positions

Flipped = Callable[[Floats], Mask]
"""For points (..., rows, features): whether each is classified otherwise than its row."""

_N_ROUNDS = 8
_N_BISECTIONS = 8
# Probes lie this share of the distance to the row away from the boundary point.
_PROBE_RADIUS = 0.2
# The steps to try along the boundary's normal, longest first, as shares of that distance.
_STEP_SHARES = np.array([1, 0.4, 0.15, 0])


def black_box_accuracy(
    model: Any,
    X: NDArray[Any],
    y: NDArray[Any],
    epsilons: Sequence[float],
    *,
    norm: str,
    n_rows: int,
    n_queries: int,
) -> list[float]:
    """For each budget, the clean accuracy times the survival rate of `n_rows` correct rows."""
    clean_accuracy = float(np.mean(model.predict(X) == y))
    _, distances = black_box_distances(model, X, y, norm=norm, n_rows=n_rows, n_queries=n_queries)
    return [clean_accuracy * survival_rate(distances, epsilon) for epsilon in epsilons]


def survival_rate(distances: Floats, epsilon: float) -> float:
    """The share of the rows whose nearest known flip is beyond the budget, or 1 of no rows."""
    return float(np.mean(distances > epsilon)) if len(distances) else 1.0


def black_box_distances(
    model: Any, X: NDArray[Any], y: NDArray[Any], *, norm: str, n_rows: int, n_queries: int
) -> tuple[Positions, Floats]:
    """Up to `n_rows` correct rows, and the distance from each to the nearest flip that it finds."""
    predicted = model.predict(X)
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(predicted == y))[:n_rows]
    if not len(rows) or len(set(predicted)) == 1:
        return rows, np.full(len(rows), np.inf)

    points = X[rows].astype(np.float64)
    starts = _nearest_of_other_class(X, predicted, rows)

    def flipped(probes: Floats) -> Mask:
        answers = model.predict(probes.reshape(-1, X.shape[1]))
        return answers.reshape(probes.shape[:-1]) != y[rows]

    moved = _nearest_flips(flipped, points, starts, n_queries, rng)
    return rows, np.linalg.norm(moved - points, get_norm(norm).order, axis=1)


def _nearest_flips(
    flipped: Flipped, points: Floats, starts: Floats, n_queries: int, rng: np.random.Generator
) -> Floats:
    """The flipped points nearest to `points` that it finds, from the flipped points `starts`."""
    n_probes = max(n_queries // _N_ROUNDS, 2)
    edge = _bisect(flipped, points, starts)
    best = edge
    for n_rounds in range(1, _N_ROUNDS + 1):
        # Estimate the boundary's normal from which of the probes around the edge are flipped.
        distance = np.linalg.norm(edge - points, axis=1, keepdims=True)
        probes = _unit(rng.standard_normal((n_probes, *points.shape)))
        answers = flipped(edge + _PROBE_RADIUS * distance * probes).astype(float)
        normal = _unit(np.einsum("pr,prf->rf", answers - answers.mean(axis=0), probes))

        # Take the longest step along it that stays flipped, and come back to the boundary.
        steps = _STEP_SHARES[:, None, None] * distance / np.sqrt(n_rounds) * normal
        longest = flipped(edge + steps).argmax(axis=0)
        edge = _bisect(flipped, points, edge + steps[longest, np.arange(len(points))])

        nearer = np.linalg.norm(edge - points, axis=1) < np.linalg.norm(best - points, axis=1)
        best = np.where(nearer[:, None], edge, best)
    return best


def _nearest_of_other_class(X: NDArray[Any], predicted: NDArray[Any], rows: Positions) -> Floats:
    nearest = np.empty((len(rows), X.shape[1]))
    for label in set(predicted[rows]):
        others = X[predicted != label]
        in_class = predicted[rows] == label
        nearest[in_class] = others[pairwise_distances_argmin(X[rows[in_class]], others)]
    return nearest


def _bisect(flipped: Flipped, inside: Floats, outside: Floats) -> Floats:
    """A flipped point near the boundary, on the line from `inside` to the flipped `outside`."""
    for _ in range(_N_BISECTIONS):
        middle = (inside + outside) / 2
        crossed = flipped(middle)[:, None]
        inside = np.where(crossed, inside, middle)
        outside = np.where(crossed, middle, outside)
    return outside


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)
