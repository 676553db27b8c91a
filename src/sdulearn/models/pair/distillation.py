"""Train a student, a global kernel on the features, to agree with a teacher's beliefs.

A search on some of the rows finds the student's kernel. It trains on the beliefs of the teacher that
has not seen the first fold, and validates on that fold. What agreeing means is the `Goal`'s affair.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot, softplus

from sdulearn.core.arrays import Positions
from sdulearn.core.lbfgs import Stopping
from sdulearn.core.nystrom import KernelOperator, choose_centres
from sdulearn.expansions.rbf import RBFExpansion, affordable_order
from sdulearn.models.pair._ablation import num, off
from sdulearn.models.pair.certified_risk import CertifiedRisk, span_coordinates
from sdulearn.models.pair.cross_fit import CrossFit, Models
from sdulearn.models.pair.global_basis import GlobalBasis, GlobalModels
from sdulearn.models.pair.global_search import GlobalFit, count_centres, equivalent_gamma
from sdulearn.models.pair.likelihood import CURVATURE, LabelTerms, Likelihood
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.scores import as_logits, as_scores
from sdulearn.models.pair.selection import hill_climb
from sdulearn.models.pair.solver import Solution, fit_likelihood, minimise, weights_near

# A student starts from its teacher's logits, with no probability below about this.
_MIN_START_PROBABILITY = 0.01
# The search makes many fits, so each gets few rows and centres, and stops early.
_SEARCH_ROWS = num("DR", 5000)
_SEARCH_CENTRES = 400
_SEARCH_STOPPING = Stopping(max_iter=num("DI", 30), tol=1e-2)
# These give a candidate's error to within a point.
_VALIDATION_ROWS = 3000
# Doublings of the first gamma, and multiples of this factor on the first alpha.
_DOUBLINGS = range(-8, 9)
_ALPHA_FACTOR = 5.0

# A robust row needs its gradient and so costs far more. This bounds the cost of the final fit.
_ROBUST_ROWS_PER_CLASS = 15_000
_MAX_ROBUST_ROWS = 60_000
# A robust score is smooth, so its centres need not grow far with the rows.
_ROBUST_CENTRES_PER_CLASS = 500
_MAX_ROBUST_CENTRES = 2000
# The centres keep this many principal directions, or as many as hold this share of their squared
# lengths. Each costs a product, and small changes swamp the weak ones anyway.
_MIN_DIRECTIONS = 64
_DIRECTION_ENERGY = num("ENERGY", 0.9)
# Growing the radius in steps keeps the parts of the model that a jump would flatten.
_RADIUS_RAMP = (1 / 3, 2 / 3, 1.0)
# The weight of clean accuracy beside certified accuracy in the choice of settings. Without it, a
# constant model, which is certified everywhere, would win too easily.
_CLEAN_WEIGHT = 0.25
# Calibration multiplies the scores by 2 to a power in this range. It is bounded because the best
# factor is infinite when the student agrees with a certain teacher on every row.
_CALIBRATION_POWERS = (-8, 8)


@dataclass(frozen=True)
class Lessons:
    """Rows with the beliefs of one or more teachers."""

    rows: Positions
    beliefs: Tensor
    """(n_teachers, n_classes, n_rows)."""
    masks: Tensor | None = None
    """(n_teachers, n_rows): the rows that each one's student learns from, if not all."""

    @property
    def start(self) -> Tensor:
        logits = (self.beliefs + _MIN_START_PROBABILITY).log()
        return as_scores(logits - logits.mean(dim=1, keepdim=True))


@dataclass(frozen=True, kw_only=True)
class Student:
    models: GlobalModels
    solution: Solution
    loss: float = 0.0
    """On the validation rows."""


class Goal(Protocol):
    """What a student is trained for, and how the search for its settings goes."""

    @property
    def C(self) -> float:
        """The first penalty, as an SVM's."""

    @property
    def first_doublings(self) -> Sequence[int]: ...

    @property
    def alpha_steps(self) -> range: ...

    def place_centres(
        self, problem: PairProblem, rows: Positions, count: int
    ) -> tuple[Tensor, Tensor | None]: ...

    def fit(
        self,
        problem: PairProblem,
        lessons: Lessons,
        centres: tuple[Tensor, Tensor | None],
        gamma: float,
        alpha: float,
        stopping: Stopping,
        start: Tensor | None = None,
    ) -> Student: ...

    def error(self, problem: PairProblem, models: GlobalModels, lessons: Lessons) -> float: ...


def search_student(
    problem: PairProblem, teacher: CrossFit[Models], rows: Positions, goal: Goal, gamma: float
) -> Student:
    """The best small student: hill-climb gamma and then alpha, each unless it is given."""
    settings = problem.settings
    rows = problem.rng.permutation(rows)
    in_fold = problem.in_folds(rows, 1).any(axis=0)
    # Neighbours give no estimate that must stay honest, and a fold's model may cut them elsewhere.
    guide = 0 if problem.are_neighbours else teacher.guide
    training = _lessons(teacher, rows[~in_fold][:_SEARCH_ROWS], guide)
    n_centres = min(_SEARCH_CENTRES, count_centres(problem, len(training.rows)))
    centres = goal.place_centres(problem, training.rows, n_centres)
    gamma = settings.gamma or gamma
    alpha = settings.alpha or 1 / (goal.C * len(training.rows))
    if not in_fold.any():
        return goal.fit(problem, training, centres, gamma, alpha, _SEARCH_STOPPING)
    validation = _lessons(teacher, rows[in_fold][:_VALIDATION_ROWS], 0)

    def attempt(gamma: float, alpha: float) -> Student:
        """It starts from the teacher. Another student may be flat, and no fit recovers from that."""
        student = goal.fit(problem, training, centres, gamma, alpha, _SEARCH_STOPPING)
        return replace(student, loss=goal.error(problem, student.models, validation))

    first, within = ((0,), range(1)) if settings.gamma else (goal.first_doublings, _DOUBLINGS)
    best = hill_climb(lambda step: attempt(gamma * 2.0**step, alpha), first, within)
    return hill_climb(
        lambda step: attempt(best.models.gamma, alpha * _ALPHA_FACTOR**step) if step else best,
        first=(0,),
        within=range(1) if settings.alpha else goal.alpha_steps,
    )


def _lessons(teacher: CrossFit[Models], rows: Positions, model: int) -> Lessons:
    return Lessons(rows, teacher.beliefs(rows, model)[None])


class Imitation:
    """The cross-entropy against the teacher's beliefs."""

    # A teacher's beliefs are smooth, so they need little penalty, and a search gains nothing.
    C = 200.0
    first_doublings = (1,)
    alpha_steps = range(1)

    def place_centres(self, problem, rows, count):
        return choose_centres(problem.data, rows, count, problem.rng), None

    def fit(self, problem, lessons, centres, gamma, alpha, stopping, start=None):
        likelihood = self._likelihood(lessons)
        masks = torch.ones_like(lessons.beliefs[:, 0]) if lessons.masks is None else lessons.masks
        operator = KernelOperator(problem.data, lessons.rows, centres[0], gamma)
        basis = GlobalBasis(operator, [alpha], 2 * likelihood.curvature, problem.rng)
        solution = fit_likelihood(basis, likelihood, masks, lessons.start, stopping)
        problem.on_fit()
        return Student(models=basis.models(solution.weights[0], alpha), solution=solution)

    def error(self, problem, models, lessons):
        return float(
            self._likelihood(lessons).labels.brier_scores(models.scores(lessons.rows)).mean()
        )

    def _likelihood(self, lessons):
        rows = torch.arange(len(lessons.rows), device=lessons.beliefs.device)
        labels = LabelTerms(rows=rows, targets=lessons.beliefs)
        return Likelihood(n_classes=lessons.beliefs.shape[1], labels=labels)


def imitate(problem: PairProblem, teacher: CrossFit[Models], rows: Positions) -> GlobalFit:
    goal = Imitation()
    gamma = (
        problem.settings.gamma
        or search_student(
            problem, teacher, rows, goal, 1 / problem.data.median_squared_distance
        ).models.gamma
    )
    beliefs = torch.stack([teacher.beliefs(rows, model) for model in range(1 + teacher.n_folds)])
    masks = np.vstack([np.ones(len(rows), bool), ~problem.in_folds(rows, teacher.n_folds)])
    lessons = Lessons(rows, beliefs, torch.from_numpy(masks).to(beliefs.device))
    centres = goal.place_centres(problem, rows, count_centres(problem, len(rows)))
    stopping = Stopping(problem.settings.max_iter, problem.settings.tol or 1e-2)
    student = goal.fit(problem, lessons, centres, gamma, 1 / (goal.C * len(rows)), stopping)
    solution = student.solution
    return replace(
        teacher,
        models=student.models,
        scores=solution.scores[0][..., np.searchsorted(rows, teacher.sample.rows)],
        history=solution.history[0, 0].tolist(),
        converged=bool(solution.converged[0, 0]),
    )


@dataclass(frozen=True)
class Certification:
    radius: float
    C = 25.0
    # Wide kernels certify further. The wider is first, so the walk goes on from it after a tie.
    first_doublings = (-2, 0)
    alpha_steps = range(1) if off("robustalpha") else range(-2, 3)

    def place_centres(self, problem, rows, count):
        centres = choose_centres(problem.data, rows, count, problem.rng)
        if centres.shape[1] <= _MIN_DIRECTIONS:
            return centres, None
        _, singular_values, directions = torch.linalg.svd(centres, full_matrices=False)
        energy = singular_values.square().cumsum(dim=0)
        n_needed = int((energy < _DIRECTION_ENERGY * energy[-1]).sum()) + 1
        span = directions[: max(n_needed, _MIN_DIRECTIONS)].T
        return centres @ span @ span.T, span

    def fit(self, problem, lessons, centres, gamma, alpha, stopping, start=None):
        operator = KernelOperator(problem.data, lessons.rows, centres[0], gamma)
        basis = GlobalBasis(operator, [alpha], CURVATURE, problem.rng)
        rows, in_span = span_coordinates(operator, centres[1])
        beliefs = lessons.beliefs[0]
        is_own = one_hot(beliefs.argmax(dim=0), len(beliefs)).bool()
        logistic = lambda m: softplus(-m)
        bounded = (
            (lambda m: torch.sigmoid(-2 * m))
            if not off("bounded2")
            else (lambda m: 4 * torch.sigmoid(-m))
        )
        stages = [(bounded, share) for share in _RADIUS_RAMP]
        if off("ramp"):
            stages = [(bounded, 1.0)]
        if off("ramp3"):
            stages = [(bounded, 0.5), (bounded, 1.0)]
        if off("bounded"):
            stages = [(logistic, 1.0)]
        if off("nologistic"):
            stages = [(logistic, 0.5), (bounded, 1.0)]
        if start is not None:
            stages = stages[-1:]
        weights = weights_near(basis, lessons.start if start is None else start)
        for loss, share in stages:
            risk = CertifiedRisk(
                basis=basis,
                rows=rows,
                centres=in_span,
                is_own=is_own,
                loss=loss,
                radius=share * self.radius,
            )
            solution = minimise(basis, risk, weights, stopping)
            weights = solution.weights
        problem.on_fit()
        return Student(models=basis.models(solution.weights[0], alpha), solution=solution)

    def error(self, problem, models, lessons):
        """A mix of the clean and the certified error, in expectation over the beliefs."""
        function = self.function(models)
        predicted = as_logits(models.scores(lessons.rows))[0].argmax(dim=0, keepdim=True)
        chance_correct = lessons.beliefs[0].gather(0, predicted)[0].cpu().numpy()
        radii = function.over_rows(function.certified_radius, problem.data.X[lessons.rows])
        credit = _CLEAN_WEIGHT + (1 - _CLEAN_WEIGHT) * (radii >= self.radius)
        return float(1 - np.mean(chance_correct * credit))

    def function(self, models):
        function = replace(models.function(), order=affordable_order(models.data.n_features))
        if isinstance(function, RBFExpansion):
            return replace(function, trained_radius=float(self.radius))
        return function


def make_robust(problem, teacher, radius):
    gamma = equivalent_gamma(teacher.models, problem.data)
    goal = Certification(radius)
    rows = problem.rng.permutation(np.union1d(teacher.sample.rows, problem.supervision.unlabeled))
    rows = rows[: min(_ROBUST_ROWS_PER_CLASS * problem.n_classes, _MAX_ROBUST_ROWS)]
    pilot = search_student(problem, teacher, rows, goal, gamma).models
    lessons = _lessons(teacher, rows, 0)
    n_centres = problem.settings.n_components or min(
        _ROBUST_CENTRES_PER_CLASS * problem.n_classes,
        _MAX_ROBUST_CENTRES,
        count_centres(problem, len(rows)),
    )
    centres = goal.place_centres(problem, rows, n_centres)
    final = goal.fit(
        problem,
        lessons,
        centres,
        pilot.gamma,
        pilot.alpha,
        problem.final_stopping(len(rows)),
        start=pilot.scores(rows),
    )
    logits = as_logits(final.solution.scores[0, 0]).T

    def log_loss(power: float) -> float:
        return float(cross_entropy(2**power * logits, lessons.beliefs[0].T))

    factor = 2 ** float(minimize_scalar(log_loss, bounds=_CALIBRATION_POWERS, method="bounded").x)
    models = replace(
        final.models, weights=final.models.weights * factor, biases=final.models.biases * factor
    )
    robust = RobustModels(goal, [models, pilot][: 1 + min(teacher.n_folds, 1)])
    return replace(
        teacher,
        models=robust,
        scores=robust.scores(teacher.sample.rows),
        answer_params=teacher.answer_params[:2],
        history=final.solution.history[0, 0].tolist(),
        converged=bool(final.solution.converged[0, 0]) and teacher.converged,
    )


@dataclass(frozen=True)
class RobustModels:
    goal: Certification
    parts: list

    @property
    def alpha(self):
        return self.parts[0].alpha

    def scores(self, rows, models=slice(None)):
        return torch.cat([part.scores(rows) for part in self.parts[models]])

    def function(self):
        return self.goal.function(self.parts[0])
