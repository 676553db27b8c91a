"""What a pair model can tell about itself without labels. Chosen pairs take no part in it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from sdulearn.estimation.accuracy import Estimate, estimate_accuracy, estimate_confusion
from sdulearn.estimation.answer_errors import estimate_error_rates
from sdulearn.estimation.assumptions import check_two_classes
from sdulearn.estimation.reasons import Reason, Withheld
from sdulearn.estimation.signal import HeldOut
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.solvers.nystrom.context import FitContext
from sdulearn.solvers.nystrom.scores import out_of_fold_logits, score_rows, score_rows_together
from sdulearn.solvers.nystrom.solution import Solution
from sdulearn.supervision.pairs import Supervision, evenly_spaced

Floats = NDArray[np.float64]

# A paired row counts for less than an unlabeled one, because its weight is itself an estimate.
_PAIRED_ROW_WEIGHT = 0.5


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """All that may be reported about a model. What could not be estimated is None."""

    withheld_reason: Withheld | None = None
    """Why there is no estimate, and what to do about it."""
    estimate: Estimate | None = None
    confusion: Floats | None = None
    """(2, 2): the shares of rows by true class and by predicted class."""
    error_rates: tuple[float, float] | None = None
    """Of wrong "yes" and of wrong "no"."""


def held_out_accuracy(
    context: FitContext, solution: Solution, *, stand_in: RBFExpansion | None = None
) -> Estimate | None:
    """The accuracy of the solution's models, each on its own fold. Its assumptions are not tested.

    A `stand_in` is another model that has seen nothing of the first fold. Then its accuracy is
    estimated instead, on that fold alone. The result is None if a kind of pair is not held out.
    """
    if not solution.held_out:
        return None
    subsample = solution.subsample
    masks = subsample.held_out_masks if stand_in is None else subsample.held_out_masks[:1]
    if context.supervision.is_chosen is not None:
        masks = masks & ~torch.from_numpy(context.supervision.is_chosen).to(masks.device)
    fold_index, pair_index = masks.nonzero(as_tuple=True)
    sample = context.rng.permutation(len(pair_index))[: context.schedule.max_estimate_pairs]
    fold_index = fold_index[sample]
    pair_index = pair_index[sample]

    pairs = subsample.pairs[pair_index]
    scores_by_fold = torch.stack([model.scores for model in solution.held_out])
    scores = scores_by_fold[fold_index[:, None], pairs]
    held_out = HeldOut(
        pairs=pairs.cpu().numpy(),
        answers=subsample.answers[pair_index].double().cpu().numpy(),
        scores=scores.double().cpu().numpy(),
    )
    if held_out.is_similar.all() or not held_out.is_similar.any():
        return None
    if stand_in is not None:
        scores = score_rows(stand_in, context.data, subsample.rows)[pairs]
    is_positive = (scores > 0).cpu().numpy()
    return estimate_accuracy(held_out, is_positive, context.rng)


def assess(
    context: FitContext,
    solution: Solution,
    estimate: Estimate | None,
    *,
    stand_in: RBFExpansion | None = None,
) -> Assessment:
    """Test the assumptions of `held_out_accuracy`'s `estimate`, and add the other figures.

    `solution` is that of all the pairs. `context.rng` is not drawn from.
    """
    if context.folds is None:
        return Assessment(withheld_reason=Reason.NOTHING_HELD_OUT.explain())
    held_out = held_out_supervision(context, solution.subsample.held_out_masks)
    scores = _out_of_fold_scores(context, solution, held_out)
    assessment = assess_scores(context, held_out, scores, estimate)
    if stand_in is None or assessment.estimate is None:
        return assessment

    first_fold = held_out_supervision(context, solution.subsample.held_out_masks[:1])
    rows = np.unique(first_fold.pairs)
    scores[rows] = score_rows(stand_in, context.data, rows).cpu().numpy()
    confusion = estimate_confusion(first_fold, scores > 0, assessment.estimate.similar_share)
    return replace(assessment, confusion=confusion)


def assess_scores(
    context: FitContext, held_out: Supervision, scores: Floats, estimate: Estimate | None
) -> Assessment:
    """The assessment of any model, from the out-of-fold `scores` of the rows in `held_out`."""
    reason = check_two_classes(context.data.X, context.supervision, scores, held_out=held_out)
    if reason is not None or estimate is None:
        return Assessment(withheld_reason=reason or Reason.NOTHING_HELD_OUT.explain())

    error_rates = None
    if estimate.has_signal:
        error_rates = estimate_error_rates(held_out, scores, estimate.similar_share)
    confusion = estimate_confusion(held_out, scores > 0, estimate.similar_share)
    return Assessment(estimate=estimate, confusion=confusion, error_rates=error_rates)


def held_out_supervision(context: FitContext, masks: torch.Tensor) -> Supervision:
    """The random pairs that any of the (n_folds, n_pairs) masks marks, and some unlabeled rows."""
    unlabeled = context.supervision.unlabeled
    unlabeled = unlabeled[context.in_folds(unlabeled, n_folds=len(masks)).any(axis=0)]
    unlabeled = evenly_spaced(unlabeled, context.schedule.max_compared_rows)
    is_held_out = masks.any(dim=0).cpu().numpy()
    return context.supervision.select(is_held_out, unlabeled).drawn_at_random()


def _out_of_fold_scores(context: FitContext, solution: Solution, held_out: Supervision) -> Floats:
    """(n_rows,): for each row of `held_out`, the score of a model that did not train on it."""
    assert context.folds is not None
    scores = np.zeros(context.data.X.shape[0])

    # A student trains on the unlabeled rows too, but not on those of its fold.
    unlabeled = held_out.unlabeled
    expansions = [model.expansion for model in solution.held_out]
    by_model = score_rows_together(expansions, context.data, unlabeled).cpu().numpy()
    places = np.arange(len(unlabeled))
    scores[unlabeled] = by_model[context.folds.fold_of_row[unlabeled], places]

    rows = solution.subsample.rows
    fold_of_row = context.folds.fold_of_row[rows]
    for fold, model in enumerate(solution.held_out):
        in_fold = fold_of_row == fold
        scores[rows[in_fold]] = model.scores.cpu().numpy()[in_fold]
    return scores


def held_out_label_hits(context: FitContext, solution: Solution) -> NDArray[np.bool_]:
    """For each known label that a fold holds out, whether that fold's model predicts it."""
    labels = context.labels
    is_held_out = context.in_folds(labels.rows, n_folds=len(solution.held_out)).any(axis=0)
    if not is_held_out.any():
        return np.empty(0, bool)
    logits = out_of_fold_logits(context, solution, labels.rows[is_held_out])
    return logits.argmax(axis=0) == labels.codes[is_held_out]


def class_share(context: FitContext, solution: Solution, estimate: Estimate | None) -> float:
    """The share of class 1: the mean probability of it over the paired and the unlabeled rows.

    `solution` is that of all the pairs. With an `estimate`, the pairs are first weighted back to
    the share of similar answers that random pairs would have got.
    """
    similar_share = None if estimate is None else estimate.similar_share
    paired_weights = paired_row_weights(context.supervision, similar_share)
    paired_scores = solution.full.scores[solution.subsample.pairs.unique()]

    unlabeled = context.supervision.unlabeled
    stride = len(unlabeled) // context.schedule.max_share_rows + 1
    sample = unlabeled[::stride]
    sample_scores = score_rows(solution.full.expansion, context.data, sample)
    sample_weights = np.full(len(sample), len(unlabeled) / max(len(sample), 1))

    probabilities = torch.cat([paired_scores, sample_scores]).sigmoid()
    weights = np.concatenate([paired_weights, sample_weights])
    if not weights.any():
        # Every row is in a chosen pair, so together they are the whole table.
        return float(probabilities.mean())
    return float(np.average(probabilities.cpu().numpy(), weights=weights))


def paired_row_weights(supervision: Supervision, similar_share: float | None) -> Floats:
    """The importance weight of each paired row, in order. It counts once however many its pairs.

    A row that is only in chosen pairs has none.
    """
    at_random = supervision.drawn_at_random()
    is_similar = at_random.answers > 0
    pair_weights = np.ones(len(is_similar))
    if similar_share is not None:
        collected_share = is_similar.mean()
        pair_weights[is_similar] = similar_share / collected_share
        pair_weights[~is_similar] = (1 - similar_share) / (1 - collected_share)

    is_paired = np.bincount(supervision.pairs.ravel()) > 0
    members = at_random.pairs.ravel()
    totals = np.bincount(members, weights=pair_weights.repeat(2), minlength=len(is_paired))
    counts = np.bincount(members, minlength=len(is_paired)).clip(min=1)
    return totals[is_paired] / counts[is_paired] * _PAIRED_ROW_WEIGHT
