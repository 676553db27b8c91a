"""Robust training: a student of the clean model, trained on its own certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from sdulearn.core.arrays import Positions
from sdulearn.core.nystrom import KernelOperator, mean_centres
from sdulearn.expansions.multiclass import MulticlassExpansion
from sdulearn.expansions.rbf import RBFExpansion, affordable_order
from sdulearn.models.pair.certified_risk import CertifiedRisk, span_coordinates
from sdulearn.models.pair.cross_fit import ALL, CrossFit
from sdulearn.models.pair.distillation import Distilled, Setup, SoftTargets, Student, search_student
from sdulearn.models.pair.global_basis import GlobalBasis, GlobalModels
from sdulearn.models.pair.global_search import count_centres, equivalent_gamma
from sdulearn.models.pair.likelihood import CURVATURE
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.scores import as_logits
from sdulearn.models.pair.solver import KernelModels, minimise, weights_near

# A robust row needs its gradient and so costs far more. This bounds the cost of the final fit.
_ROWS_PER_CLASS = 15_000
_MAX_ROWS = 60_000
# A robust score is smooth, so its centres need not grow far with the rows.
_CENTRES_PER_CLASS = 500
_MAX_CENTRES = 2000
# The centres keep this many principal directions, or as many as hold this share of their squared
# lengths. Each costs a product, and small changes swamp the weak ones anyway.
_MIN_DIRECTIONS = 64
_DIRECTION_ENERGY = 0.9
# The weight of clean accuracy beside certified accuracy in the choice of gamma. Without it, a
# constant model, which is certified everywhere, would win too easily.
_CLEAN_WEIGHT = 0.25
# Calibration multiplies the scores by 2 to a power in this range. It is bounded because the best
# factor is infinite when the student agrees with a certain teacher on every row.
_CALIBRATION_POWERS = (-8, 8)


@dataclass(frozen=True)
class RobustModels:
    """The final student, and then the search's best, which has not seen the first fold."""

    students: Sequence[GlobalModels]
    radius: float

    @property
    def alpha(self) -> float:
        return self.students[0].alpha

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        return torch.cat([student.scores(rows) for student in self.students[models]])

    def scaled(self, factor: float) -> "RobustModels":
        return replace(self, students=[student.scaled(factor) for student in self.students])

    def function(self) -> RBFExpansion | MulticlassExpansion:
        """With the tightest certificate that its width affords."""
        final = self.students[0]
        function = replace(final.function(), order=affordable_order(final.data.n_features))
        if isinstance(function, RBFExpansion):
            return replace(function, trained_radius=float(self.radius))
        return function


@dataclass(frozen=True)
class Certification:
    """The goal of being certified, at an ℓ₂ radius, in the class that the teacher predicts."""

    radius: float
    C = 25.0
    # Wide kernels certify further. The wider is first, so the walk goes on from it after a tie.
    first_doublings = (-2, 0)

    def fit(
        self, problem: PairProblem, targets: SoftTargets, setup: Setup, start: Tensor | None = None
    ) -> Student:
        """From the scores `start` of a robust model, or else from the teacher's."""
        centres, span = _in_principal_span(setup.centres)
        operator = KernelOperator(problem.data, targets.rows, centres, setup.gamma)
        basis = GlobalBasis(operator, [setup.alpha], CURVATURE, problem.rng)
        rows, centres = span_coordinates(operator, span)
        is_own = one_hot(targets.beliefs[0].argmax(dim=0), problem.n_classes).bool()
        risk = CertifiedRisk(
            basis=basis, rows=rows, centres=centres, is_own=is_own, radius=self.radius
        )

        weights = weights_near(basis, targets.scores if start is None else start)
        solution = minimise(basis, risk, weights, setup.stopping)
        problem.on_fit()
        return Student(basis.models(solution.weights[0], setup.alpha), solution)

    def error(self, problem: PairProblem, models: GlobalModels, targets: SoftTargets) -> float:
        """A mix of the clean and the certified error, in expectation over the beliefs."""
        function = RobustModels([models], self.radius).function()
        predicted = as_logits(models.scores(targets.rows))[0].argmax(dim=0, keepdim=True)
        chance_correct = targets.beliefs[0].gather(0, predicted)[0].cpu().numpy()
        radii = function.over_rows(function.certified_radius, problem.data.X[targets.rows])
        credit = _CLEAN_WEIGHT + (1 - _CLEAN_WEIGHT) * (radii >= self.radius)
        return float(1 - np.mean(chance_correct * credit))


def make_robust(
    problem: PairProblem, teacher: CrossFit[KernelModels], radius: float
) -> CrossFit[RobustModels]:
    """The teacher labels the rows, unlabeled ones too, and a student learns to be certified."""
    clean = teacher.models.student if isinstance(teacher.models, Distilled) else teacher.models
    assert isinstance(clean, GlobalModels), "`epsilon` rules local kernels out."
    goal = Certification(radius)
    rows = problem.rng.permutation(np.union1d(teacher.sample.rows, problem.supervision.unlabeled))
    rows = rows[: min(_ROWS_PER_CLASS * problem.n_classes, _MAX_ROWS)]
    gamma = equivalent_gamma(clean, problem.data)
    searched = search_student(problem, teacher, rows, goal, gamma)

    n_centres = problem.settings.n_components or min(
        _CENTRES_PER_CLASS * problem.n_classes, _MAX_CENTRES, count_centres(problem, len(rows))
    )
    setup = Setup(
        centres=mean_centres(problem.data, rows, n_centres, problem.rng),
        gamma=searched.gamma,
        alpha=searched.alpha,
        stopping=problem.final_stopping(len(rows)),
    )
    targets = SoftTargets.of(teacher, rows, 0)
    final = goal.fit(problem, targets, setup, start=searched.scores(rows))

    n_models = 1 + min(teacher.n_folds, 1)
    models = RobustModels([_calibrated(final, targets), searched][:n_models], radius)
    return CrossFit(
        sample=teacher.sample,
        models=models,
        scores=models.scores(teacher.sample.rows),
        answer_params=teacher.answer_params[:n_models],
        history=final.solution.history[0, 0].tolist(),
        converged=bool(final.solution.converged[0, 0]) and teacher.converged,
    )


def _in_principal_span(centres: Tensor) -> tuple[Tensor, Tensor | None]:
    """The centres, projected on their main directions, and those as columns. None is all."""
    if centres.shape[1] <= _MIN_DIRECTIONS:
        return centres, None
    _, singular_values, directions = torch.linalg.svd(centres, full_matrices=False)
    energy = singular_values.square().cumsum(dim=0)
    n_needed = int((energy < _DIRECTION_ENERGY * energy[-1]).sum()) + 1
    span = directions[: max(n_needed, _MIN_DIRECTIONS)].T
    return centres @ span @ span.T, span


def _calibrated(student: Student, targets: SoftTargets) -> GlobalModels:
    """Temperature scaling against the teacher's beliefs. It moves no boundary and no radius."""
    logits = as_logits(student.solution.scores[0, 0]).T

    def log_loss(power: float) -> float:
        return float(cross_entropy(2**power * logits, targets.beliefs[0].T))

    factor = 2 ** float(minimize_scalar(log_loss, bounds=_CALIBRATION_POWERS, method="bounded").x)
    return student.models.scaled(factor)
