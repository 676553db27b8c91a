"""What the engine's estimators share: the problem going in, and their report coming out."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.utils import Tags

from sdulearn.core.copies import count_once
from sdulearn.core.errors import InputError, warn_data
from sdulearn.core.folds import most_folds
from sdulearn.core.labels import Labels, name_by_size
from sdulearn.core.pairs import Supervision
from sdulearn.core.settings import COMMON_RULES, COUNT, POSITIVE, Rule
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.assessment import Assessment, assess, class_shares, warn_of_assessment
from sdulearn.evaluation.assumptions import are_clearly_neighbours
from sdulearn.evaluation.reasons import Reason
from sdulearn.expansions.base import FittedFunction
from sdulearn.expansions.local import LocalKernels
from sdulearn.expansions.prototypes import Prototypes
from sdulearn.expansions.rbf import GlobalKernel
from sdulearn.models.base import (
    BasePairClassifier,
    ExpansionClassifier,
    labels_swap_classes,
    resolve_gamma,
    warn_unconverged,
)
from sdulearn.models.pair import checks as pair_checks
from sdulearn.models.pair.class_count import (
    Fitted,
    Learner,
    hints_at_more_classes,
    occupied_classes,
    prefers_more_classes,
)
from sdulearn.models.pair.cross_fit import CrossFit, Models, logits_of
from sdulearn.models.pair.problem import PairProblem, Settings, stratified_ranks


class LikelihoodClassifier(BasePairClassifier):
    """A classifier whose scores are logits, of two classes or more. It is kernels or trees."""

    n_classes: int | str
    prior: float | None

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The probability of each class, as (n_rows, n_classes) in the order of `classes_`."""
        scores = self.decision_function(X)
        if scores.ndim == 2:
            return softmax(scores, axis=1)
        return expit(np.stack([-scores, scores], axis=1))

    def _n_classes_asked(self) -> int | None:
        if not isinstance(self.n_classes, str):
            return int(self.n_classes)
        return None if self.prior is None else 2

    def _make_problem(
        self,
        data: TrainingData,
        supervision: Supervision,
        labels: Labels,
        rng: np.random.Generator,
        settings: Settings,
        on_fit: Callable[[], object] = lambda: None,
    ) -> PairProblem:
        """Check that the estimator can learn from this, and deal the rows into folds."""
        is_supervised = not self._reads_answers
        if is_supervised and not np.isin(supervision.pairs, labels.rows).all():
            raise InputError("The supervised reference needs a label in y for every paired row.")
        if not is_supervised:
            supervision, labels = count_once(data.X, supervision, labels)
            pair_checks.check_both_kinds(supervision)
            pair_checks.check_enough_pairs(supervision, labels, self._n_classes_asked() or 2)
        try:
            folds = most_folds(supervision, data.X.shape[0], rng)
        except InputError as error:
            folds = None
            warn_data(
                f"{error} No pairs could be held out, so the accuracy is not estimated, and the "
                "settings that were not given came from a rule of thumb."
            )
        are_neighbours = not is_supervised and are_clearly_neighbours(data.X, supervision)
        return PairProblem(
            data=data,
            supervision=supervision,
            labels=labels,
            folds=folds,
            ranks=stratified_ranks(supervision.answers, rng),
            settings=settings,
            rng=rng,
            on_fit=on_fit,
            are_neighbours=are_neighbours,
            is_supervised=is_supervised,
            needs_restarts=are_neighbours or supervision.is_chosen is not None,
        )

    def _record_selection(self, losses: Mapping[str, float], *winners: str) -> None:
        self.selection_ = pd.DataFrame({"candidate": list(losses), "loss": list(losses.values())})
        self.selection_["won"] = self.selection_["candidate"].isin(winners)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._n_classes_asked() != 2
        return tags


class KernelLikelihoodClassifier(LikelihoodClassifier, ExpansionClassifier):
    """Its fitted function is a global kernel, local ones, or prototypes."""

    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES | {
        "alpha": POSITIVE.or_none(),
        "n_components": COUNT.or_none(),
        "max_iter": COUNT,
        "tol": POSITIVE.or_none(),
        "memory_gib": POSITIVE.or_none(),
    }
    _warns_of_one_class: ClassVar[bool] = False
    gamma: float | None
    alpha: float | None
    n_components: int | None
    max_iter: int
    tol: float | None

    def _settings(self, data: TrainingData, *, local: bool | None = None) -> Settings:
        return Settings(
            gamma=None if self.gamma is None else resolve_gamma(self.gamma, data),
            alpha=self.alpha,
            n_components=self.n_components,
            local=local,
            max_iter=self.max_iter,
            tol=self.tol,
        )

    def _record_kernel(self, fit: CrossFit[Any]) -> FittedFunction:
        """Describe the final model, warn if it did not converge, and return its function."""
        function: GlobalKernel | LocalKernels | Prototypes = fit.models.function()
        self.gamma_ = math.nan if isinstance(function, Prototypes) else function.gamma
        self.alpha_ = fit.models.alpha
        self.n_components_ = function.centres.shape[:-1].numel()
        self.n_cells_ = function.tree.n_cells if isinstance(function, LocalKernels) else 1
        self.feature_scales_ = function.scales.cpu().numpy()
        self.loss_curve_ = list(fit.history)
        self.n_iter_ = len(fit.history) - 1
        if not fit.converged:
            warn_unconverged(self.max_iter)
        return function


class PairReport(LikelihoodClassifier):
    """Sets the attributes in which a model reports on itself. `PairClassifier` documents them."""

    def _report(
        self,
        learner: Learner[Fitted],
        problem: PairProblem,
        fit: CrossFit[Models],
        student: CrossFit[Models] | None = None,
    ) -> NDArray[np.int64]:
        """Assess the model, warn of what is amiss, and return the order that names its classes.

        The order lacks any class that no row is put in. A `student` of `fit` is the model that the
        user gets, and has fewer folds.
        """
        labels = problem.labels
        assessment = _assess(problem, fit, student)
        if self._has_too_few_classes(learner, problem, fit):
            pair_checks.warn_of_more_classes()
            if assessment.reason is None:
                assessment = assessment.withheld(Reason.PREFERS_MORE_CLASSES)
        if assessment.reason is None and self._may_have_missed_class(problem, fit):
            assessment = assessment.allowing_for_missed_class()
        shares = class_shares(
            problem.supervision, partial(logits_of, fit), assessment.similar_share
        )
        if problem.folds is not None:  # Otherwise `_make_problem` has warned.
            warn_of_assessment(assessment, shares)
        if problem.n_classes == 2:
            order = self._order_of_two(problem, student or fit, shares[1])
            self.classes_ = labels.classes
        else:
            is_occupied = occupied_classes(problem, student or fit)
            if is_occupied.sum() < 3:  # Robust training may empty classes, but not make it binary.
                is_occupied = occupied_classes(problem, fit)
            self.classes_, order = name_by_size(shares, labels, is_occupied)

        self.n_classes_ = len(order)
        self.named_classes_ = labels.classes[np.unique(labels.codes)]
        if (asked := self._n_classes_asked()) is not None:
            pair_checks.warn_of_empty_classes(asked, len(order))
        elif fit.sample.likelihood.pairs is not None:  # Groups need no count.
            pair_checks.warn_if_count_is_doubtful(problem, len(order))
        self.class_shares_ = shares[order] / shares[order].sum()
        self.prior_ = float(self.class_shares_[1])
        self._record_assessment(assessment.reordered(order))
        self._check_against_labels(problem, fit)
        return order

    def _has_too_few_classes(
        self, learner: Learner[Fitted], problem: PairProblem, fit: CrossFit[Models]
    ) -> bool:
        """Whether more are preferred to the two that were asked for, if anything is searched."""
        is_checked = problem.is_searched and self._n_classes_asked() == 2
        return is_checked and prefers_more_classes(problem, fit, learner.kernel_view)

    def _may_have_missed_class(self, problem: PairProblem, fit: CrossFit[Models]) -> bool:
        """Whether two were counted, though the answers hint at more. More allow for it anyway."""
        has_counted_two = self._n_classes_asked() is None and problem.n_classes == 2
        return has_counted_two and hints_at_more_classes(problem, fit)

    def _order_of_two(
        self, problem: PairProblem, fit: CrossFit[Models], share: float
    ) -> NDArray[np.int64]:
        """Class 1 is the larger class, or the smaller if `prior` says so, unless labels tell."""
        is_swapped = (share >= 0.5) != (self.prior is None or self.prior >= 0.5)
        labels = problem.labels
        if len(labels.rows):
            scores = np.diff(logits_of(fit, labels.rows))[:, 0]
            is_swapped ^= labels_swap_classes(labels, -scores if is_swapped else scores, self.prior)
        else:
            n_rows = len(problem.supervision.rows)
            pair_checks.warn_if_naming_is_arbitrary(share, prior=self.prior, n_rows=n_rows)
        return np.array([1, 0] if is_swapped else [0, 1])

    def _record_assessment(self, assessment: Assessment) -> None:
        self.accuracy_ = assessment.accuracy
        self.accuracy_interval_ = assessment.interval
        self.withheld_reason_ = assessment.withheld_reason
        self.withheld_code_ = assessment.withheld_code
        self.noise_rates_ = assessment.noise_rates
        self.recall_ = assessment.recall
        self.precision_ = assessment.precision
        self.pair_precision_ = assessment.pair_precision
        self.pair_recall_ = assessment.pair_recall

    def _check_against_labels(self, problem: PairProblem, fit: CrossFit[Models]) -> None:
        """Set the accuracy on held-out labels, and warn if it belies the estimate."""
        labels = problem.labels
        is_held_out = problem.in_folds(labels.rows, fit.n_folds).any(axis=0)
        predicted = fit.out_of_fold_logits(problem, labels.rows[is_held_out]).argmax(axis=1)
        is_right = predicted == labels.codes[is_held_out]
        self.label_accuracy_ = float(is_right.mean()) if len(is_right) else math.nan
        pair_checks.warn_if_labels_disagree(
            is_right, least_accuracy=self.accuracy_interval_[0], n_classes=self.n_classes_
        )


def _assess(
    problem: PairProblem, fit: CrossFit[Models], student: CrossFit[Models] | None
) -> Assessment:
    return assess(
        problem.data.X,
        problem.supervision,
        problem.held_out(fit.n_folds),
        partial(fit.out_of_fold_logits, problem),
        rng=problem.rng,
        judged=partial(student.out_of_fold_logits, problem) if student else None,
        judged_on=problem.held_out(student.n_folds) if student else None,
        final=partial(logits_of, student or fit),
    )
