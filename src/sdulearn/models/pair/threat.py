"""The changes that a robust model should withstand, and how well a candidate does."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from sdulearn.core.linalg import Norm
from sdulearn.core.training_data import TrainingData
from sdulearn.expansions.base import FittedFunction
from sdulearn.models.pair.distillation import SoftTargets

CLEAN_WEIGHT = 0.25
"""The weight of clean accuracy beside certified accuracy. Without it, a constant model, which is
certified everywhere, would win too easily."""


@dataclass(frozen=True)
class Threat:
    radius: float
    norm: Norm

    def error(self, data: TrainingData, function: FittedFunction, targets: SoftTargets) -> float:
        """A mix of the clean and the certified error, in expectation over the beliefs."""
        if not len(targets.rows):
            return math.nan
        X = data.X[targets.rows]
        predicted = function.over_rows(function.logits, X).argmax(axis=1)
        chance_correct = targets.beliefs[0].cpu().numpy()[predicted, np.arange(len(predicted))]
        radii = function.over_rows(partial(function.radius_in, self.norm), X)
        credit = CLEAN_WEIGHT + (1 - CLEAN_WEIGHT) * (radii >= self.radius)
        return float(1 - np.mean(chance_correct * credit))
