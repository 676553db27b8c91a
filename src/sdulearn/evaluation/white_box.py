"""Gradient attacks on a model, checked against its certificate."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sdulearn.attacks.limits import ChangeLimits
from sdulearn.attacks.within_limits import attack_within_limits
from sdulearn.backend.arrays import Matrix
from sdulearn.backend.norms import get_norm
from sdulearn.evaluation.certificates import at_threshold, certified_within_limits
from sdulearn.evaluation.metrics import CurvePoint, RobustMetrics
from sdulearn.evaluation.naming import class_indices
from sdulearn.evaluation.scorers import LabelScorer, Mask, Scorer

Attack = Callable[..., NDArray[np.float64]]

# Attacking a row in every corner of its box takes far longer than proving it.
_N_CHECKED_ROWS = 100


class BrokenCertificateError(AssertionError):
    """An attack flipped a prediction that was certified. That is a bug in sdulearn."""


class RobustnessEvaluator:
    """A model on held-out rows under one norm. It remembers how near each row was flipped.

    With labels, `max_attacked` limits the attacks to the first rows. Certified rows are proven to
    survive, so only the survival rate of the correct but uncertified rows is taken from those.
    """

    def __init__(
        self,
        model: Any,
        X: Matrix,
        scorer: Scorer,
        norm: str,
        max_attacked: int | None = None,
        *,
        threshold: float = 0.0,
    ) -> None:
        self._model = model
        self._threshold = threshold
        self._decider = at_threshold(model, threshold)
        self._X = X
        self._scorer = scorer
        self._norm = norm
        self._predicted = self._decider.predict(X)
        self._indices = class_indices(self._predicted, model.classes_)
        self._radius = self._decider.certified_radius(X, norm=norm)
        self._correct = scorer.countable(self._indices)
        self._flipped_at = np.where(self._correct, np.inf, 0.0)
        self._attacked = self._correct.copy()
        if max_attacked and isinstance(scorer, LabelScorer):
            self._attacked[max_attacked:] = False

    def attack(self, attack: Attack, epsilon: float) -> tuple[float, float]:
        """The accuracy under this attack alone, and the share of its rows that it flipped."""
        flipped = self._flip(attack, self._attacked, epsilon)
        survives_attack = self._correct.copy()
        survives_attack[flipped] = False
        hit_rate = len(flipped) / max(int(self._attacked.sum()), 1)
        return self._attacked_accuracy(survives_attack, epsilon), hit_rate

    def attack_survivors(self, attack: Attack, epsilon: float) -> None:
        """Attack the rows that nothing has yet flipped within this budget."""
        self._flip(attack, self._attacked & (self._flipped_at > epsilon), epsilon)

    def at(self, epsilon: float) -> CurvePoint:
        """The share of rows that survived every attack so far, and the share proven to."""
        worst = self._attacked_accuracy(self._flipped_at > epsilon, epsilon)
        certified = self._scorer.accuracy(self._indices, self._radius >= epsilon)
        if not isinstance(self._scorer, LabelScorer):
            # Certified rows are among the survivors, but an estimate for fewer rows may be higher.
            certified = min(certified, worst)
        return CurvePoint(epsilon=epsilon, worst=worst, certified=certified)

    def _attacked_accuracy(self, survives_attack: Mask, epsilon: float) -> float:
        uncertified = self._correct & (self._radius < epsilon)
        tried = uncertified & self._attacked
        spared = uncertified & ~self._attacked
        survival_rate = survives_attack[tried].sum() / max(tried.sum(), 1)
        measured = self._scorer.accuracy(self._indices, survives_attack & ~spared)
        return measured + float(survival_rate * spared.mean())

    def _flip(self, attack: Attack, among: Mask, epsilon: float) -> NDArray[np.intp]:
        """Attack some rows, and return those that were flipped."""
        rows = np.flatnonzero(among)
        if not len(rows):
            return rows
        classes = self._predicted[rows]
        moved = attack(
            self._model,
            self._X[rows],
            classes,
            epsilon=epsilon,
            norm=self._norm,
            threshold=self._threshold,
        )
        is_flipped = self._decider.predict(moved) != classes
        rows = rows[is_flipped]
        change = np.asarray(moved[is_flipped] - self._X[rows])
        distance = get_norm(self._norm).length(torch.from_numpy(change)).numpy()
        self._check_certificate(rows, distance)
        self._flipped_at[rows] = np.minimum(self._flipped_at[rows], distance)
        return rows

    def _check_certificate(self, rows: NDArray[np.intp], distance: NDArray[np.float64]) -> None:
        inside = distance < self._radius[rows]
        if inside.any():
            row = rows[inside][0]
            raise BrokenCertificateError(
                f"Row {row} was flipped by an {self._norm} change of {distance[inside][0]:.6g}, "
                f"inside its certified radius of {self._radius[row]:.6g}. Please report this."
            )


def robustness_within_limits(
    model: Any, X: Matrix, scorer: Scorer, limits: ChangeLimits, threshold: float
) -> RobustMetrics:
    """The share of rows that withstand an attack within `limits`, and the share proven to."""
    decider = at_threshold(model, threshold)
    predicted = decider.predict(X)
    indices = class_indices(predicted, model.classes_)
    is_certified = certified_within_limits(model, X, limits, threshold=threshold)

    # Certified rows need no attack. The first few get one all the same, to check the proofs.
    is_attacked = ~is_certified
    is_attacked[:_N_CHECKED_ROWS] = True
    rows = np.flatnonzero(is_attacked)
    their_limits = replace(limits, half_widths=limits.checked(*X.shape).half_widths[rows])
    moved = attack_within_limits(model, X[rows], predicted[rows], their_limits, threshold=threshold)
    is_flipped = np.zeros_like(is_certified)
    is_flipped[rows] = decider.predict(moved) != predicted[rows]
    if (is_flipped & is_certified).any():
        raise BrokenCertificateError(
            f"Row {np.argmax(is_flipped & is_certified)} was flipped by a change within the "
            "limits for which it was certified. Please report this."
        )
    worst = scorer.accuracy(indices, ~is_flipped)
    # An estimate from pairs may be higher for fewer rows.
    return RobustMetrics(worst=worst, certified=min(scorer.accuracy(indices, is_certified), worst))
