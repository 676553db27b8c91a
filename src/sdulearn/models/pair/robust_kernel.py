"""A global kernel of two classes, trained on its own certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sdulearn.core.nystrom import KernelOperator, mean_centres
from sdulearn.core.types import Positions
from sdulearn.expansions.rbf import RBFExpansion, affordable_order
from sdulearn.models.pair.certified_risk import CertifiedRisk, span_coordinates
from sdulearn.models.pair.cross_fit import ALL, CrossFit
from sdulearn.models.pair.distillation import Setup, SoftTargets, Student, search_student
from sdulearn.models.pair.global_basis import GlobalBasis, GlobalModels
from sdulearn.models.pair.global_search import count_centres, equivalent_gamma
from sdulearn.models.pair.likelihood import CURVATURE
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.solver import KernelModels, minimise, weights_near
from sdulearn.models.pair.threat import Threat

# A robust score is smooth, so its centres need not grow far with the rows.
_MAX_CENTRES = 1000
# The centres keep this many principal directions, or as many as hold this share of their squared
# lengths. Each costs a product, and small changes swamp the weak ones anyway.
_MIN_DIRECTIONS = 64
_DIRECTION_ENERGY = 0.9


@dataclass(frozen=True)
class CertifiedKernel:
    """A model whose function has the tightest certificate that its width affords."""

    model: GlobalModels
    l2_radius: float

    @property
    def alpha(self) -> float:
        return self.model.alpha

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        return self.model.scores(rows, models)

    def scaled(self, factor: float) -> "CertifiedKernel":
        return replace(self, model=self.model.scaled(factor))

    def function(self) -> RBFExpansion:
        function = self.model.function()
        assert isinstance(function, RBFExpansion)
        order = affordable_order(self.model.data.n_features)
        return replace(function, order=order, trained_radius=float(self.l2_radius))


@dataclass(frozen=True)
class Certification:
    """The goal of being certified in the class that the teacher predicts."""

    threat: Threat
    l2_radius: float
    """That of the ℓ₂ ball around the threat's."""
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
        signs = 2 * targets.beliefs[0].argmax(dim=0).float() - 1
        risk = CertifiedRisk(
            basis=basis, rows=rows, centres=centres, signs=signs, radius=self.l2_radius
        )

        weights = weights_near(basis, targets.scores if start is None else start)
        solution = minimise(basis, risk, weights, setup.stopping)
        problem.on_fit()
        return Student(basis.models(solution.weights[0], setup.alpha), solution)

    def error(self, problem: PairProblem, models: GlobalModels, targets: SoftTargets) -> float:
        function = CertifiedKernel(models, self.l2_radius).function()
        return self.threat.error(problem.data, function, targets)


class KernelStudent:
    """Its trial is the best of a search for gamma, from the teacher's if that has one."""

    def __init__(
        self, problem: PairProblem, teacher: CrossFit[KernelModels], rows: Positions, threat: Threat
    ) -> None:
        data = problem.data
        self._problem = problem
        self._goal = Certification(threat, threat.radius * threat.norm.l2_factor(data.n_features))
        gamma = 1 / data.median_squared_distance
        if isinstance(teacher.models, GlobalModels):
            gamma = equivalent_gamma(teacher.models, data)
        searched = search_student(problem, teacher, rows, self._goal, gamma)
        self.trial = CertifiedKernel(searched, self._goal.l2_radius)

    def finish(self, targets: SoftTargets) -> tuple[CertifiedKernel, Sequence[float], bool]:
        problem, rows, searched = self._problem, targets.rows, self.trial.model
        n_centres = problem.settings.n_components or min(
            _MAX_CENTRES, count_centres(problem, len(rows))
        )
        setup = Setup(
            centres=mean_centres(problem.data, rows, n_centres, problem.rng),
            gamma=searched.gamma,
            alpha=searched.alpha,
            stopping=problem.final_stopping(len(rows)),
        )
        final = self._goal.fit(problem, targets, setup, start=searched.scores(rows))
        history, converged = final.solution.history[0, 0], final.solution.converged[0, 0]
        return replace(self.trial, model=final.models), history.tolist(), bool(converged)


def _in_principal_span(centres: Tensor) -> tuple[Tensor, Tensor | None]:
    """The centres, projected on their main directions, and those as columns. None is all."""
    if centres.shape[1] <= _MIN_DIRECTIONS:
        return centres, None
    _, singular_values, directions = torch.linalg.svd(centres, full_matrices=False)
    energy = singular_values.square().cumsum(dim=0)
    n_needed = int((energy < _DIRECTION_ENERGY * energy[-1]).sum()) + 1
    span = directions[: max(n_needed, _MIN_DIRECTIONS)].T
    return centres @ span @ span.T, span
