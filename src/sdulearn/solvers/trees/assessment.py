"""What trees of two classes can tell about themselves without labels."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from sdulearn.estimation.reasons import Reason
from sdulearn.solvers.nystrom.self_assessment import (
    Assessment,
    assess_scores,
    held_out_accuracy,
    held_out_supervision,
    paired_row_weights,
)
from sdulearn.solvers.trees.search import CrossValidation, TreeFit
from sdulearn.supervision.pairs import Supervision, evenly_spaced

Floats = NDArray[np.float64]


def assess_trees(fit: TreeFit) -> Assessment:
    """Estimate the accuracy of the folds' models, if its assumptions pass their tests."""
    context = fit.context
    if fit.validation is None:
        return Assessment(withheld_reason=Reason.NOTHING_HELD_OUT.explain())
    estimate = held_out_accuracy(context, fit.validation.solution)
    held_out = held_out_supervision(context, fit.validation.subsample.held_out_masks)
    scores = _out_of_fold_scores(fit, fit.validation, held_out)
    return assess_scores(context, held_out, scores, estimate)


def class_shares(fit: TreeFit, similar_share: float | None = None) -> tuple[Floats, Floats]:
    """Each class's mean probability over the rows, and the share of rows that are put in it.

    Paired rows are weighted back to the `similar_share` of answers that random pairs would get.
    """
    context = fit.context
    supervision = context.supervision
    weights = np.zeros(context.data.X.shape[0])
    weights[supervision.unlabeled] = 1
    weights[np.unique(supervision.pairs)] = paired_row_weights(supervision, similar_share)
    if not weights.any():  # Every row is in a chosen pair, so together they are the whole table.
        weights[supervision.rows] = 1

    rows = evenly_spaced(np.flatnonzero(weights), context.schedule.max_share_rows)
    probabilities = as_probabilities(fit.forest.scores(context.data.X[rows]))
    is_predicted = np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
    weights = weights[rows] / weights[rows].sum()
    return weights @ probabilities, weights @ is_predicted


def as_probabilities(scores: Floats) -> Floats:
    """(n_rows, n_classes), from a forest's scores."""
    if scores.ndim == 2:
        return softmax(scores, axis=1)
    return expit(np.stack([-scores, scores], axis=1))


def _out_of_fold_scores(fit: TreeFit, validation: CrossValidation, held_out: Supervision) -> Floats:
    """(n_rows,): for each row of `held_out`, the score of the model of its fold."""
    context = fit.context
    rows = held_out.rows
    scores = np.zeros(context.data.X.shape[0])
    in_folds = context.in_folds(rows, n_folds=len(validation.forests))
    for forest, in_fold in zip(validation.forests, in_folds, strict=True):
        if in_fold.any():
            scores[rows[in_fold]] = forest.scores(context.data.X[rows[in_fold]])
    return scores
