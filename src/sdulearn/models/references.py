"""The floor, the baseline and the ceilings that the report sets beside every method."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from sdulearn.core.errors import InputError
from sdulearn.core.labels import Labels
from sdulearn.core.pairs import Supervision
from sdulearn.core.settings import Rule, number
from sdulearn.core.training_data import TrainingData
from sdulearn.expansions.base import FittedFunction, LinearExpansion
from sdulearn.expansions.prototypes import Prototypes, nearest_prototype
from sdulearn.models.base import ExpansionClassifier
from sdulearn.models.pair.base import KernelLikelihoodClassifier
from sdulearn.models.pair.boosting_classifier import TreeClassifier
from sdulearn.models.pair.engine import KernelLearner
from sdulearn.models.pair.forest import Forest
from sdulearn.models.pair.problem import PairProblem

_N_CLASSES = {"n_classes": number("a whole number from 2 up", lambda count: count >= 2, Integral)}
# More rows would hardly move the means.
_MAX_CLUSTERED_ROWS = 10_000
# scikit-learn's long-time default. The start with the tightest clusters wins.
_N_KMEANS_STARTS = 10


class ConstantReference(ExpansionClassifier):
    """Always answers the class that `prior` says is the larger. Of more than two, it answers 0."""

    _rules: ClassVar[dict[str, Rule]] = ExpansionClassifier._rules | _N_CLASSES
    _reads_answers: ClassVar[bool] = False
    _warns_of_one_class: ClassVar[bool] = False

    def __init__(
        self,
        *,
        n_classes: int = 2,
        prior: float | None = 0.5,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        self.n_classes = n_classes
        self.prior = prior
        self.random_state = random_state
        self.device = device

    def _n_classes_asked(self) -> int:
        return self.n_classes

    def _fit(
        self, data: TrainingData, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> FittedFunction:
        if self.n_classes > 2:
            flat = _nearest_centre(data, data.origin.new_zeros(self.n_classes, data.n_features))
            return replace(flat, offsets=(flat.classes == 0).double())
        self.prior_ = self.prior or 0.5
        bias = 1.0 if self.prior_ >= 0.5 else -1.0
        return LinearExpansion(torch.zeros_like(data.origin), bias)


class KMeansReference(ExpansionClassifier):
    """k-means on the rows, paired or not. It reads no answer, and its classes come in no order."""

    prior = None
    _rules: ClassVar[dict[str, Rule]] = ExpansionClassifier._rules | _N_CLASSES
    _reads_answers: ClassVar[bool] = False

    def __init__(
        self, *, n_classes: int = 2, random_state: Any = None, device: str = "auto"
    ) -> None:
        self.n_classes = n_classes
        self.random_state = random_state
        self.device = device

    def _n_classes_asked(self) -> int:
        return self.n_classes

    def _fit(
        self, data: TrainingData, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> FittedFunction:
        rows = rng.permutation(supervision.rows)[:_MAX_CLUSTERED_ROWS]
        if len(rows) < self.n_classes:
            raise InputError(f"{len(rows)} rows cannot make {self.n_classes} clusters. Add rows.")
        seed = int(rng.integers(2**31))
        k_means = KMeans(self.n_classes, n_init=_N_KMEANS_STARTS, random_state=seed)
        clusters = k_means.fit_predict(data[rows].cpu().numpy())
        centres = torch.from_numpy(k_means.cluster_centers_).to(data.origin)
        if self.n_classes > 2:
            return _nearest_centre(data, centres)
        self.prior_ = float(clusters.mean())
        direction = centres[1] - centres[0]
        midpoint = data.origin + centres.mean(dim=0)
        return LinearExpansion(direction, bias=-float(direction @ midpoint))


def _nearest_centre(data: TrainingData, centres: Tensor) -> Prototypes:
    classes = torch.arange(len(centres), device=data.device)
    return nearest_prototype(centres, classes, data.origin, centres)


class SupervisedReference(KernelLikelihoodClassifier):
    """PairClassifier's expansion, search and solver, given the true labels of the paired rows.

    Like it, it takes local kernels where there are many pairs and held-out ones prefer them.
    """

    _rules: ClassVar[dict[str, Rule]] = KernelLikelihoodClassifier._rules | _N_CLASSES
    _reads_answers: ClassVar[bool] = False

    def __init__(
        self,
        *,
        n_classes: int = 2,
        gamma: float | None = None,
        alpha: float | None = None,
        n_components: int | None = None,
        prior: float | None = None,
        max_iter: int = 300,
        tol: float | None = None,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        self.n_classes = n_classes
        self.gamma = gamma
        self.alpha = alpha
        self.n_components = n_components
        self.prior = prior
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.device = device

    def _fit(
        self, data: TrainingData, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> FittedFunction:
        problem = self._make_problem(data, supervision, labels, rng, self._settings(data))
        contest = KernelLearner(problem).fit(int(self.n_classes))
        self._record_selection(contest.losses, contest.winner)
        self.prior_ = float(np.mean(labels.codes == 1))
        return self._record_kernel(contest.fit)


class SupervisedTreesReference(TreeClassifier):
    """PairBoostingClassifier's trees and search, given the true labels of the paired rows."""

    _reads_answers: ClassVar[bool] = False

    def _fit(self, problem: PairProblem) -> Forest:
        self.classes_ = problem.labels.classes
        self.prior_ = float(np.mean(problem.labels.codes == 1))
        contest = self._learner(problem).fit(max(problem.n_classes, 2))
        self._record_trees(contest)
        return contest.fit.models.forests[0]
