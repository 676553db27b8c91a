"""What a model of many classes can tell about itself. Chosen pairs take no part in it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdulearn.backend.arrays import Matrix
from sdulearn.estimation.answer_errors import estimate_many_class_error_rates
from sdulearn.estimation.assumptions import check_many_classes
from sdulearn.estimation.matched_accuracy import (
    MIN_ESTIMATE,
    PredictedPairs,
    estimate_matched_accuracy,
)
from sdulearn.estimation.reasons import Reason, Withheld
from sdulearn.estimation.signal import classes_lack_signal
from sdulearn.expansions.base import ClassScores
from sdulearn.objectives.classes import class_probabilities
from sdulearn.solvers.nystrom.context import FitContext
from sdulearn.solvers.nystrom.scores import out_of_fold_logits, score_models
from sdulearn.solvers.nystrom.solution import Solution
from sdulearn.supervision.pairs import Supervision, evenly_spaced

Floats = NDArray[np.float64]

_UNKNOWN = (math.nan, math.nan)


@dataclass(frozen=True, kw_only=True)
class ManyAssessment:
    """All that may be reported about the model. What could not be estimated is NaN."""

    withheld_reason: Withheld | None = None
    """Why the accuracy is not estimated, and what to do about it."""
    accuracy: float = math.nan
    interval: tuple[float, float] = _UNKNOWN
    error_rates: tuple[float, float] = _UNKNOWN
    """Of wrong "yes" and of wrong "no"."""
    has_signal: bool = True
    """False if held-out pairs show that the model's classes say nothing about the answers."""


def assess_many(
    context: FitContext,
    solution: Solution,
    *,
    score_final: Callable[[Matrix], Floats],
    stand_in: ClassScores | None = None,
) -> ManyAssessment:
    """Judge the final model by the solution's fold models, each on its own random pairs.

    `score_final` gives its (n_rows, n_classes) scores.

    A `stand_in` is another model that has seen nothing of the first fold. Then the accuracy is
    estimated by it instead, on that fold alone.
    """
    held_out = context.held_out(solution.subsample.held_out_masks).drawn_at_random()
    if not held_out.has_both_kinds:
        return ManyAssessment(withheld_reason=Reason.NOTHING_HELD_OUT.explain())
    logits = out_of_fold_logits(context, solution, held_out.pairs)
    predicted = PredictedPairs.of(held_out, logits)
    has_signal = not classes_lack_signal(predicted)
    reason = check_many_classes(context.data.X, predicted)
    if reason is not None or not has_signal:
        return ManyAssessment(
            withheld_reason=reason or Reason.TOO_MANY_MISSES.explain(), has_signal=has_signal
        )

    error_rates = estimate_many_class_error_rates(held_out, logits)
    if stand_in is not None:
        held_out = context.held_out(solution.subsample.held_out_masks[:1]).drawn_at_random()
        predicted = PredictedPairs.of(held_out, _logits(context, stand_in, held_out))
        reason = check_many_classes(context.data.X, predicted)
        if reason is not None:
            return ManyAssessment(withheld_reason=reason, error_rates=error_rates)

    final_classes = score_final(context.data.X[held_out.pairs.ravel()]).argmax(axis=1)
    accuracy, interval = estimate_matched_accuracy(
        predicted,
        disagreement=float(np.mean(final_classes != predicted.classes.ravel())),
        wrong_no=float(np.nan_to_num(error_rates[1])),
        rng=context.rng,
    )
    if accuracy < MIN_ESTIMATE:
        return ManyAssessment(
            withheld_reason=Reason.TOO_MANY_MISSES.explain(), error_rates=error_rates
        )
    return ManyAssessment(accuracy=accuracy, interval=interval, error_rates=error_rates)


def pair_precision_and_recall(context: FitContext, solution: Solution) -> tuple[float, float]:
    """Of the held-out random pairs, for any number of classes. NaN if there are none."""
    held_out = context.held_out(solution.subsample.held_out_masks).drawn_at_random()
    if not len(held_out.pairs):
        return _UNKNOWN
    logits = out_of_fold_logits(context, solution, held_out.pairs)
    return PredictedPairs.of(held_out, logits).precision_and_recall()


def class_shares(context: FitContext, solution: Solution) -> tuple[Floats, Floats]:
    """Each class's mean probability over the rows, and the share of rows that are put in it."""
    rows = evenly_spaced(context.supervision.rows, context.schedule.max_share_rows)
    (scores,) = score_models([solution.full], context.data, rows)
    probabilities = class_probabilities(scores, len(scores)).double().cpu().numpy()
    counts = np.bincount(probabilities.argmax(axis=0), minlength=len(scores))
    shares = probabilities.mean(axis=1)
    return shares / shares.sum(), counts / len(rows)


def _logits(context: FitContext, expansion: ClassScores, held_out: Supervision) -> Floats:
    """(n_classes, n_pairs, 2): the scores of the pairs' members."""
    scores = expansion.over_rows(expansion.value, context.data.X[held_out.pairs.ravel()])
    return scores.T.reshape(expansion.n_classes, -1, 2)
