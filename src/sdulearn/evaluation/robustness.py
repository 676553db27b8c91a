"""Accuracy on labelled rows, under attack and by certificate."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sdulearn.attacks import carlini_wagner, fgsm, pgd
from sdulearn.kernels.norms import get_norm

Attack = Callable[..., NDArray[np.float64]]


class BrokenCertificateError(AssertionError):
    """An attack flipped a prediction inside its certified radius. That is a bug in sdulearn."""


def standard_attacks(norm: str, n_steps: int, n_restarts: int) -> dict[str, Attack]:
    """Every attack that exists for a norm, under the name of its metric."""
    attacks: dict[str, Attack] = {
        "fgsm": fgsm,
        "pgd": partial(pgd, n_steps=n_steps, n_restarts=n_restarts),
    }
    if norm == "l2":
        attacks["cw"] = partial(carlini_wagner, n_steps=n_steps)
    return attacks


def clean_metrics(predicted: NDArray[Any], y: NDArray[Any]) -> dict[str, float]:
    """Accuracy beside what puts it in its place. `one_class` is 1 for a constant answer."""
    correct, (classes, counts) = predicted == y, np.unique(y, return_counts=True)
    commonest = np.unique(predicted, return_counts=True)[1].max() / len(y)
    return {
        "clean": float(correct.mean()),
        "balanced": float(np.mean([correct[y == name].mean() for name in classes])),
        "constant": float(counts.max() / len(y)),
        "one_class": float(commonest >= 0.99),
    }


class Examination:
    """A model on labelled rows under one norm. It remembers where each row was first broken."""

    def __init__(self, model: Any, X: NDArray[Any], y: NDArray[Any], norm: str) -> None:
        self.model, self.X, self.y, self.norm = model, X, y, norm
        self.predicted = model.predict(X)
        self.correct = self.predicted == y
        self.radius = model.certified_radius(X, norm=norm)
        self.broken_at = np.where(self.correct, np.inf, 0.0)

    def clean(self) -> dict[str, float]:
        return clean_metrics(self.predicted, self.y)

    def attack(self, attacks: dict[str, Attack], epsilon: float) -> dict[str, float]:
        """Accuracy under each attack, and (`…_hit`) the share of correct rows that it broke."""
        metrics = {}
        for name, attack in attacks.items():
            broken = self._break(attack, np.flatnonzero(self.correct), epsilon)
            metrics[name] = float((self.correct.sum() - broken) / len(self.y))
            metrics[f"{name}_hit"] = float(broken / max(self.correct.sum(), 1))
        return metrics

    def sweep(self, attacks: dict[str, Attack], epsilons: Sequence[float]) -> None:
        """Attack with each budget. A row broken within a smaller one needs no second attack."""
        for epsilon in sorted(set(epsilons) - {0}):
            for attack in attacks.values():
                self._break(attack, np.flatnonzero(self.broken_at > epsilon), epsilon)

    def robust(self, epsilon: float) -> dict[str, float]:
        """The share of rows that survived every attack so far, and the share proven to."""
        return {
            "worst": float((self.broken_at > epsilon).mean()),
            "certified": float((self.correct & (self.radius >= epsilon)).mean()),
        }

    def _break(self, attack: Attack, rows: NDArray[np.intp], epsilon: float) -> int:
        if not len(rows):
            return 0
        moved = attack(self.model, self.X[rows], self.y[rows], epsilon=epsilon, norm=self.norm)
        flipped = self.model.predict(moved) != self.y[rows]
        rows, change = rows[flipped], moved[flipped] - self.X[rows[flipped]]
        distance = get_norm(self.norm).length(torch.from_numpy(change)).numpy()
        if (inside := distance < self.radius[rows]).any():
            row = rows[inside][0]
            raise BrokenCertificateError(
                f"Row {row} was flipped by an {self.norm} change of {distance[inside][0]:.6g}, "
                f"inside its certified radius of {self.radius[row]:.6g}. Please report this."
            )
        self.broken_at[rows] = np.minimum(self.broken_at[rows], distance)
        return len(rows)
