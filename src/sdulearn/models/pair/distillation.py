"""Train a student, a global kernel on the features, on the beliefs of a teacher.

A search finds the student's kernel. It trains on the beliefs of the teacher that has not seen the
first fold, and validates on that fold. A `Goal` says what the student is trained for: to imitate
its teacher, or to be certified (`robust_kernel.py`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.lbfgs import Stopping
from sdulearn.core.nystrom import KernelOperator, choose_centres, mean_centres
from sdulearn.core.types import Positions
from sdulearn.expansions.base import FittedFunction
from sdulearn.models.pair.cross_fit import ALL, CrossFit, Models
from sdulearn.models.pair.global_basis import GlobalBasis, GlobalModels
from sdulearn.models.pair.global_search import GlobalFit, count_centres
from sdulearn.models.pair.likelihood import LabelTerms, Likelihood
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.scores import as_scores
from sdulearn.models.pair.selection import hill_climb
from sdulearn.models.pair.solver import Solution, fit_likelihood

# A student starts from its teacher's logits, with no probability below about this.
_MIN_START_PROBABILITY = 0.01
# The search makes many fits, so each gets few rows and centres, and stops early.
_SEARCH_ROWS = 5000
_SEARCH_CENTRES = 400
_SEARCH_STOPPING = Stopping(max_iter=30, tol=1e-2)
# These give a candidate's error to within a point.
_VALIDATION_ROWS = 3000
# The doublings of the first gamma that a search may reach.
_DOUBLINGS = range(-8, 9)
# Further iterations only sharpen probabilities that are nearly 0 or 1.
_IMITATION_TOL = 1e-2
# Smooth beliefs need little penalty. Those of groups follow single members, and gain from more.
_SMOOTH_C = 200.0
_ROUGH_C = 25.0

ModelsT = TypeVar("ModelsT", bound=Models)


@dataclass(frozen=True)
class SoftTargets:
    """Rows with the beliefs of one or more teachers, each of which gets its own student."""

    rows: Positions
    beliefs: Tensor
    """(n_teachers, n_classes, n_rows)."""
    masks: Tensor
    """(n_teachers, n_rows): the rows that each student learns from."""

    @classmethod
    def of(cls, teacher: CrossFit[Models], rows: Positions, model: int) -> "SoftTargets":
        beliefs = teacher.beliefs(rows, model)[None]
        return cls(rows, beliefs, masks=torch.ones_like(beliefs[:, 0]))

    @property
    def scores(self) -> Tensor:
        """(n_teachers, n_scores, n_rows), to start from."""
        logits = (self.beliefs + _MIN_START_PROBABILITY).log()
        return as_scores(logits - logits.mean(dim=1, keepdim=True))


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The settings of one fit of students."""

    centres: Tensor
    gamma: float
    alpha: float
    stopping: Stopping


@dataclass(frozen=True)
class Student:
    models: GlobalModels
    solution: Solution
    loss: float = np.nan
    """On the validation rows."""


class Goal(Protocol):
    """What a student is trained for, and where the search for its gamma begins."""

    @property
    def C(self) -> float:
        """The penalty, as an SVM's."""

    @property
    def first_doublings(self) -> Sequence[int]: ...

    def fit(self, problem: PairProblem, targets: SoftTargets, setup: Setup) -> Student: ...

    def error(self, problem: PairProblem, models: GlobalModels, targets: SoftTargets) -> float: ...


def split_targets(
    problem: PairProblem, teacher: CrossFit[Models], rows: Positions, max_rows: int | None = None
) -> tuple[SoftTargets, SoftTargets]:
    """The first `rows` outside the first fold, to train on, and those in it, to validate on."""
    in_fold = problem.in_folds(rows, 1).any(axis=0)
    training = SoftTargets.of(teacher, rows[~in_fold][:max_rows], teacher.guide)
    return training, SoftTargets.of(teacher, rows[in_fold][:_VALIDATION_ROWS], 0)


def search_student(
    problem: PairProblem, teacher: CrossFit[Models], rows: Positions, goal: Goal, gamma: float
) -> GlobalModels:
    """The best small student: a hill climb from `gamma`, unless the settings give one."""
    settings = problem.settings
    rows = problem.rng.permutation(rows)
    training, validation = split_targets(problem, teacher, rows, _SEARCH_ROWS)
    n_centres = min(_SEARCH_CENTRES, count_centres(problem, len(training.rows)))
    first = Setup(
        centres=choose_centres(problem.data, training.rows, n_centres, problem.rng),
        gamma=settings.gamma or gamma,
        alpha=settings.alpha or 1 / (goal.C * len(training.rows)),
        stopping=_SEARCH_STOPPING,
    )
    if settings.gamma or not len(validation.rows):
        return goal.fit(problem, training, first).models

    def attempt(doublings: int) -> Student:
        """Each starts from the teacher. Another student may be flat, which no fit recovers from."""
        student = goal.fit(problem, training, replace(first, gamma=first.gamma * 2.0**doublings))
        return replace(student, loss=goal.error(problem, student.models, validation))

    return hill_climb(
        attempt, goal.first_doublings, _DOUBLINGS, lambda student: student.loss
    ).models


@dataclass(frozen=True)
class Imitation:
    """The cross-entropy against the teacher's beliefs."""

    C: float
    first_doublings = (1,)

    def fit(self, problem: PairProblem, targets: SoftTargets, setup: Setup) -> Student:
        likelihood = Likelihood(n_classes=problem.n_classes, labels=_label_terms(targets))
        operator = KernelOperator(problem.data, targets.rows, setup.centres, setup.gamma)
        basis = GlobalBasis(operator, [setup.alpha], 2 * likelihood.curvature, problem.rng)
        solution = fit_likelihood(basis, likelihood, targets.masks, targets.scores, setup.stopping)
        problem.on_fit()
        return Student(basis.models(solution.weights[0], setup.alpha), solution)

    def error(self, problem: PairProblem, models: GlobalModels, targets: SoftTargets) -> float:
        return float(_label_terms(targets).brier_scores(models.scores(targets.rows)).mean())


@dataclass(frozen=True)
class Distilled:
    """The student of a teacher's first model, and then the teacher's models of the folds."""

    student: GlobalModels
    teacher: Models

    @property
    def alpha(self) -> float:
        return self.student.alpha

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        scores = self.teacher.scores(rows, models)
        return scores if models.start else torch.cat([self.student.scores(rows), scores[1:]])

    def scaled(self, factor: float) -> "Distilled":
        return Distilled(self.student.scaled(factor), self.teacher.scaled(factor))

    def function(self) -> FittedFunction:
        return self.student.function()


def imitate(problem: PairProblem, teacher: CrossFit[Models], rows: Positions) -> GlobalFit:
    """A student of each of the teacher's models, on those of the sorted `rows` outside its fold."""
    student = _fit_students(problem, teacher, rows, 1 + teacher.n_folds, Imitation(_SMOOTH_C))
    scores = student.solution.scores[0][..., np.searchsorted(rows, teacher.sample.rows)]
    return _in_place_of(teacher, student.models, scores, student.solution)


def distil(problem: PairProblem, teacher: CrossFit[Models], rows: Positions) -> CrossFit[Distilled]:
    """A student of the first model alone, where one for each fold would cost too much."""
    student = _fit_students(problem, teacher, rows, 1, Imitation(_ROUGH_C))
    models = Distilled(student.models, teacher.models)
    return _in_place_of(teacher, models, models.scores(teacher.sample.rows), student.solution)


def _fit_students(
    problem: PairProblem, teacher: CrossFit[Models], rows: Positions, n_models: int, goal: Imitation
) -> Student:
    settings = problem.settings
    gamma = settings.gamma
    if gamma is None:
        by_median = 1 / problem.data.median_squared_distance
        gamma = search_student(problem, teacher, rows, goal, by_median).gamma

    beliefs = torch.stack([teacher.beliefs(rows, model) for model in range(n_models)])
    masks = np.vstack([np.ones(len(rows), bool), ~problem.in_folds(rows, n_models - 1)])
    targets = SoftTargets(rows, beliefs, torch.from_numpy(masks).to(beliefs.device))
    setup = Setup(
        centres=mean_centres(problem.data, rows, count_centres(problem, len(rows)), problem.rng),
        gamma=gamma,
        alpha=1 / (goal.C * len(rows)),
        stopping=Stopping(settings.max_iter, settings.tol or _IMITATION_TOL),
    )
    return goal.fit(problem, targets, setup)


def _in_place_of(
    teacher: CrossFit[Models], models: ModelsT, scores: Tensor, solution: Solution
) -> CrossFit[ModelsT]:
    return CrossFit(
        sample=teacher.sample,
        models=models,
        scores=scores,
        answer_params=teacher.answer_params,
        history=solution.history[0, 0].tolist(),
        converged=bool(solution.converged[0, 0]),
    )


def _label_terms(targets: SoftTargets) -> LabelTerms:
    rows = torch.arange(len(targets.rows), device=targets.beliefs.device)
    return LabelTerms(rows=rows, targets=targets.beliefs)
