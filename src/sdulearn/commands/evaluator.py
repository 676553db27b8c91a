"""Measure a table's model under the threat that `sdulearn evaluate` was asked about."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdulearn.attacks.limits import ChangeLimits
from sdulearn.backend.arrays import Matrix
from sdulearn.capabilities import HasThreat
from sdulearn.errors import setting, warn_data
from sdulearn.evaluation.evaluate import AttackPlan, Truth, evaluate_model
from sdulearn.evaluation.metrics import Metrics
from sdulearn.evaluation.naming import Indices
from sdulearn.supervision.pairs import Positions
from sdulearn.tabular.changes import TableLimits
from sdulearn.tabular.classifier import TableClassifier, encoder_of, norm_of
from sdulearn.tabular.decisions import Decider
from sdulearn.tabular.ids import Points

MAX_ATTACKED_ROWS = 2000
"""The attacks take most of the time, and this many rows give a figure to about two points."""

# For a model that was trained for no budget: a small change, in the units of any scaling.
_DEFAULT_EPSILON = 0.1
# A balanced accuracy this far below one half is unlikely to be chance.
_MIN_BALANCED_ACCURACY = 0.45


@dataclass(frozen=True)
class ScoredRows:
    """The points, their features, and their (n_rows, n_classes) scores."""

    points: Points
    X: Matrix
    class_scores: NDArray[np.float64]

    @property
    def predicted(self) -> Indices:
        return self.class_scores.argmax(axis=1)


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A model's figures under a threat."""

    metrics: Metrics
    threat: str
    """The changes that the attacks and the certificate cover, in words."""
    attack_note: str | None
    """What the attacks left alone, or why none was run."""
    n_black_box_rows: int = AttackPlan.black_box_rows


class Evaluator:
    """A model with a threshold, and with a threat: `change`, or else a ball of `epsilon`."""

    def __init__(
        self,
        model: TableClassifier,
        *,
        threshold: float | None,
        change: str | None,
        epsilon: float | None,
        norm: str | None,
    ) -> None:
        self._model = model
        self._encoder = encoder_of(model)
        self.decider = Decider.of(model.estimator_, threshold)
        self._plan = _plan_attacks(model, epsilon, norm)
        self._limits = None
        if change is not None:
            self.decider.check_takes_limits()
            self._limits = TableLimits(change, self._encoder)

    def score(self, points: Points) -> ScoredRows:
        """Encode and score the points, with warnings of missing cells and of far-off rows."""
        X = self._model.transform(points)
        return ScoredRows(points, X, self.decider.class_scores(X))

    def measure(self, rows: ScoredRows, positions: Positions, truth: Truth) -> Measurement:
        """The figures on some of the `rows`, whose classes `truth` tells."""
        X = rows.X[positions]
        plan: AttackPlan | ChangeLimits
        if self._limits is None:
            plan = self._plan
            threat = f"{plan.norm} {plan.epsilon:g}, in {self._encoder.units(plan.norm)}"
        else:
            plan = self._limits.encode(rows.points.table.take(positions), X)
            threat = f"{self._limits}, and no other column"
        estimator = self.decider.estimator
        metrics = evaluate_model(
            estimator, X, truth, plan, threshold=self.decider.threshold
        ).metrics
        if self._limits is None and not self._encoder.has_numbers:
            # Every row survives an attack that may move nothing, which shows nothing.
            metrics = metrics.model_copy(update={"worst": None})
        if self.decider.has_two_classes and metrics.balanced < _MIN_BALANCED_ACCURACY:
            warn_data(
                "The model is worse than chance here, so its classes may be named the other way "
                "round."
            )
        return Measurement(metrics=metrics, threat=threat, attack_note=self._attack_note(metrics))

    def _attack_note(self, metrics: Metrics) -> str | None:
        if self._limits is not None:
            return None
        change = setting("change")
        if not self._encoder.has_numbers:
            return f"The model reads only categories and dates, which {change} can move"
        if metrics.worst is None:
            return "A model with no gradient is attacked only with labels, on a table of numbers"
        if len(self._plan.fixed):
            return f"They move only numbers. {change} moves categories and dates too"
        return None


def _plan_attacks(model: TableClassifier, epsilon: float | None, norm: str | None) -> AttackPlan:
    """Attack with the budget that was asked for, or else with the one that was trained for."""
    if epsilon is None:
        trained_for = model.estimator_.epsilon if isinstance(model.estimator_, HasThreat) else 0.0
        epsilon = trained_for or _DEFAULT_EPSILON
    return AttackPlan(
        epsilon=epsilon,
        norm=norm or norm_of(model),
        fixed=encoder_of(model).discrete_features,
        max_rows=MAX_ATTACKED_ROWS,
    )
