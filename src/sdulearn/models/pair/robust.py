"""Robust training: students of the clean model, of which the best certified one is kept.

Each candidate first learns from the rows outside the first fold, and is judged on that fold. Only
the winner goes on to learn from all the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy

from sdulearn.core.types import Positions
from sdulearn.expansions.base import FittedFunction
from sdulearn.models.pair.cross_fit import ALL, CrossFit
from sdulearn.models.pair.distillation import SoftTargets, split_targets
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.prototypes import PrototypeStudent
from sdulearn.models.pair.robust_kernel import KernelStudent
from sdulearn.models.pair.scores import as_logits
from sdulearn.models.pair.solver import KernelModels
from sdulearn.models.pair.threat import Threat

PROTOTYPES = "prototypes"
ROBUST_KERNEL = "robust kernel"

# A robust row needs its gradient and so costs far more. This bounds the cost of the final fit.
_ROWS_PER_CLASS = 15_000
_MAX_ROWS = 60_000
# Calibration multiplies the scores by 2 to a power in this range. It is bounded because the best
# factor is infinite when the student agrees with a certain teacher on every row.
_CALIBRATION_POWERS = (-8, 8)


class Student(Protocol):
    """Has learned from the rows outside the first fold."""

    @property
    def trial(self) -> KernelModels: ...

    def finish(self, targets: SoftTargets) -> tuple[KernelModels, Sequence[float], bool]:
        """The model of all the rows, its loss curve, and whether it converged."""


@dataclass(frozen=True)
class RobustModels:
    """The final student, and then its trial, which has not seen the first fold."""

    students: Sequence[KernelModels]

    @property
    def alpha(self) -> float:
        return self.students[0].alpha

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        return torch.cat([student.scores(rows) for student in self.students[models]])

    def scaled(self, factor: float) -> "RobustModels":
        return replace(self, students=[student.scaled(factor) for student in self.students])

    def function(self) -> FittedFunction:
        return self.students[0].function()


@dataclass(frozen=True, kw_only=True)
class RobustContest:
    losses: dict[str, float]
    """Each candidate's `Threat.error` on the first fold, or NaN without folds."""
    winner: str
    fit: CrossFit[RobustModels]


def make_robust(
    problem: PairProblem, teacher: CrossFit[KernelModels], threat: Threat
) -> RobustContest:
    """The teacher labels the rows, unlabeled ones too, and a student learns to be certified."""
    rows = problem.rng.permutation(np.union1d(teacher.sample.rows, problem.supervision.unlabeled))
    rows = rows[: min(_ROWS_PER_CLASS * problem.n_classes, _MAX_ROWS)]
    training, validation = split_targets(problem, teacher, rows)

    students: dict[str, Student] = {}
    if problem.n_classes > 2 or not problem.settings.asks_for_kernel:
        students[PROTOTYPES] = PrototypeStudent(problem, training, threat)
    if problem.n_classes == 2 and (problem.folds is not None or not students):
        students[ROBUST_KERNEL] = KernelStudent(problem, teacher, rows, threat)
    error = partial(threat.error, problem.data, targets=validation)
    losses = {name: error(student.trial.function()) for name, student in students.items()}
    winner = min(losses, key=losses.__getitem__)

    targets = SoftTargets.of(teacher, rows, 0)
    final, history, converged = students[winner].finish(targets)
    n_models = 1 + min(teacher.n_folds, 1)
    models = RobustModels([_calibrated(final, targets), students[winner].trial][:n_models])
    fit = CrossFit(
        sample=teacher.sample,
        models=models,
        scores=models.scores(teacher.sample.rows),
        answer_params=teacher.answer_params[:n_models],
        history=history,
        converged=converged and teacher.converged,
    )
    return RobustContest(losses=losses, winner=winner, fit=fit)


def _calibrated(student: KernelModels, targets: SoftTargets) -> KernelModels:
    """Temperature scaling against the teacher's beliefs. It moves no boundary and no radius."""
    logits = as_logits(student.scores(targets.rows)[0]).T

    def log_loss(power: float) -> float:
        return float(cross_entropy(2**power * logits, targets.beliefs[0].T))

    factor = 2 ** float(minimize_scalar(log_loss, bounds=_CALIBRATION_POWERS, method="bounded").x)
    return student.scaled(factor)
