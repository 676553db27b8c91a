"""The fitted attributes in which a model of the pairs' likelihood reports on itself."""

import math

import numpy as np
from numpy.typing import NDArray

from sdulearn.estimation.accuracy import recall_and_precision
from sdulearn.estimation.assessment import warn_withheld
from sdulearn.estimation.reasons import Withheld
from sdulearn.estimation.signal import warn_learned_nothing
from sdulearn.estimators import pair_checks
from sdulearn.solvers.nystrom.context import FitContext
from sdulearn.solvers.nystrom.many_assessment import ManyAssessment
from sdulearn.solvers.nystrom.self_assessment import Assessment, held_out_label_hits
from sdulearn.solvers.nystrom.solution import Solution

UNKNOWN = (math.nan, math.nan)


class PairEstimates:
    """Records the estimates of kernels and of trees alike. `PairClassifier` documents them."""

    n_classes_: int
    recall_: NDArray[np.float64]
    precision_: NDArray[np.float64]

    def _record_assessment(self, assessment: Assessment) -> None:
        """Set the estimates of two classes, with NaN for each that is missing."""
        estimate = assessment.estimate
        self.accuracy_ = math.nan if estimate is None else estimate.accuracy
        self.accuracy_interval_ = UNKNOWN if estimate is None else estimate.interval
        self._record_withheld(assessment.withheld_reason)
        self.noise_rates_ = assessment.error_rates or UNKNOWN
        self.recall_, self.precision_ = np.full((2, 2), np.nan)
        if assessment.confusion is not None:
            self.recall_, self.precision_ = recall_and_precision(assessment.confusion)

    def _record_many_assessment(self, assessment: ManyAssessment, *, has_folds: bool) -> None:
        """Set the estimates of more classes, and warn if they are withheld or show no signal."""
        self.accuracy_ = assessment.accuracy
        self.accuracy_interval_ = assessment.interval
        self._record_withheld(assessment.withheld_reason)
        self.noise_rates_ = assessment.error_rates
        self.recall_, self.precision_ = np.full((2, self.n_classes_), np.nan)
        # Without folds, `_make_context` has warned.
        if has_folds and assessment.withheld_reason is not None:
            warn_withheld(assessment.withheld_reason.sentences)
        if not assessment.has_signal:
            warn_learned_nothing("on held-out pairs, its classes do not tell the two answers apart")

    def _record_withheld(self, withheld: Withheld | None) -> None:
        self.withheld_reason_ = None if withheld is None else withheld.sentences
        self.withheld_code_ = None if withheld is None else withheld.reason.value

    def _check_against_labels(self, context: FitContext, solution: Solution) -> None:
        """Set the accuracy on held-out labels, and warn if it belies the estimate."""
        is_right = held_out_label_hits(context, solution)
        self.label_accuracy_ = float(is_right.mean()) if len(is_right) else math.nan
        pair_checks.warn_if_labels_disagree(
            is_right, least_accuracy=self.accuracy_interval_[0], n_classes=self.n_classes_
        )
