"""The label-free score by which a search compares settings."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sdulearn.attacks import pgd
from sdulearn.backend.arrays import Indices, Mask, Matrix
from sdulearn.capabilities import Differentiable
from sdulearn.estimation.extent import ignoring_outside_rows
from sdulearn.estimation.risks import label_free_error
from sdulearn.evaluation.metrics import class_indices
from sdulearn.evaluation.scorers import ManyClassPairScorer, needed_rows
from sdulearn.supervision.pairs import Supervision

# Every fold of every trial is attacked, so the attack is a short one.
_PGD_STEPS = 5


@dataclass(frozen=True)
class FoldEstimate:
    """Accuracies from held-out pairs. Of two classes they are unbiased, and may leave [0, 1]."""

    clean: float
    attacked: float | None


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Clean accuracy or, if `epsilon` is above 0, its blend with the accuracy under PGD."""

    prior: float | None
    """The share of class 1, or None for many classes. All trials share it, so that they compare."""
    wrong_answers: float = 0.0
    epsilon: float = 0.0
    norm: str = "l2"
    attacked_weight: float = 0.0

    @ignoring_outside_rows()
    def estimate(self, model: Any, X: Matrix, held_out: Supervision) -> FoldEstimate:
        """Estimate a model's accuracies from pairs of rows of `X` that it has not seen."""
        rows, pairs = needed_rows(held_out)
        X = X[rows]
        predicted = model.predict(X)
        indices = class_indices(predicted, model.classes_)
        accuracy = partial(self._accuracy, pairs, indices, n_classes=len(model.classes_))
        clean = accuracy(flipped=np.zeros(len(rows), bool))
        if self.epsilon == 0 or not isinstance(model, Differentiable):
            return FoldEstimate(clean, attacked=None)

        # Whatever a row's class is, it is lost if its prediction can be flipped.
        moved = pgd(
            model,
            X,
            predicted,
            epsilon=self.epsilon,
            norm=self.norm,
            n_steps=_PGD_STEPS,
            n_restarts=0,
        )
        return FoldEstimate(clean, attacked=accuracy(flipped=model.predict(moved) != predicted))

    def _accuracy(
        self, pairs: Supervision, predicted: Indices, *, flipped: Mask, n_classes: int
    ) -> float:
        if self.prior is None or n_classes > 2:
            scorer = ManyClassPairScorer(
                pairs, n_classes=n_classes, wrong_answers=self.wrong_answers
            )
            return scorer.accuracy(predicted, survives_attack=~flipped)
        return 1 - label_free_error(pairs, self.prior, predicted == 1, flipped, self.wrong_answers)

    def score(self, estimate: FoldEstimate) -> float:
        attacked = estimate.clean if estimate.attacked is None else estimate.attacked
        return (1 - self.attacked_weight) * estimate.clean + self.attacked_weight * attacked

    @property
    def is_blend(self) -> bool:
        return self.epsilon > 0 and self.attacked_weight > 0

    @property
    def name(self) -> str:
        """What the score is, in words."""
        if not self.is_blend:
            return "label-free accuracy"
        clean_weight = 1 - self.attacked_weight
        return f"label-free blend: {clean_weight:g} clean + {self.attacked_weight:g} attacked"
