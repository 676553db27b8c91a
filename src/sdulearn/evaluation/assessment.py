"""All that held-out pairs tell about a model, with no labels. Chosen pairs take no part in it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from sdulearn.core.errors import WithheldEstimateWarning, warn_data
from sdulearn.core.pairs import Supervision, evenly_spaced
from sdulearn.core.types import Floats, Matrix, Positions
from sdulearn.evaluation.accuracy import (
    estimate_accuracy,
    estimate_confusion,
    recall_and_precision,
)
from sdulearn.evaluation.assumptions import check_many_classes, check_two_classes
from sdulearn.evaluation.matched_accuracy import (
    MIN_ESTIMATE,
    PredictedPairs,
    estimate_matched_accuracy,
)
from sdulearn.evaluation.noise_rates import (
    estimate_error_rates,
    estimate_many_class_error_rates,
    no_among_surest,
)
from sdulearn.evaluation.reasons import Reason, Withheld
from sdulearn.evaluation.risks import accuracy_from_one_kind

Logits = Callable[[Positions], Floats]
"""From row positions in `X`, perhaps none, to a model's (n_rows, n_classes) logits."""

_UNKNOWN = (math.nan, math.nan)
# This many pairs give every figure to about a third of a point,
_MAX_PAIRS = 20_000
# unless one kind of pair is rare. Then as many are read as hold this many of that kind.
_MIN_PAIRS_OF_RARER_KIND = 2000
# The bootstrap of two classes holds hundreds of weights for each pair.
_MAX_BOOTSTRAP_PAIRS = 8000
# This many unlabeled rows show whether the paired ones are clearly harder or easier.
_MAX_COMPARED_ROWS = 500
# This many rows give a class's share to a third of a point.
_MAX_SHARE_ROWS = 20_000
# A paired row counts for less than an unlabeled one, because its weight is itself an estimate.
_PAIRED_ROW_WEIGHT = 0.5
# A model can miss the whole of a smaller class than this, and still seem good by its accuracy.
_RARE_SHARE = 0.15
# Below this, it misses more of that class than it finds.
_MIN_RECALL = 0.5
# Where two models differ, each is right about as often. One leads by these shares of those rows.
_MAX_NET_GAIN = 1 / 3
_MAX_NET_LOSS = 1 / 6


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """What may be reported about a model of any number of classes. What is unknown is NaN."""

    confusion: Floats
    """(n_classes, n_classes): shares of rows by true and predicted class. Known for two only."""
    accuracy: float = math.nan
    """On new rows. It assumes that the classes are named correctly."""
    interval: tuple[float, float] = _UNKNOWN
    """95%. Its lower end takes every answer as right."""
    reason: Reason | None = None
    """Why the accuracy is withheld."""
    withheld_reason: str | None = None
    """The same in whole sentences, with the cure."""
    noise_rates: tuple[float, float] = _UNKNOWN
    """Of wrong "yes" and of wrong "no". Only several votes on a pair can show them."""
    wrong_answers: float = 0.0
    """The share of wrong answers that `accuracy` allows for. Overlap does not count in it."""
    pair_precision: float = math.nan
    pair_recall: float = math.nan
    """These two are counted, need no assumption, and are never withheld."""
    similar_share: float | None = None
    """For two classes, the share of similar answers that random pairs would have got."""
    has_signal: bool = True
    """False if held-out pairs show that the model says nothing about the answers."""

    @classmethod
    def unknown(cls, n_classes: int) -> "Assessment":
        return cls(confusion=np.full((n_classes, n_classes), np.nan))

    @property
    def recall(self) -> Floats:
        """(n_classes,)."""
        return recall_and_precision(self.confusion)[0]

    @property
    def precision(self) -> Floats:
        """(n_classes,)."""
        return recall_and_precision(self.confusion)[1]

    @property
    def withheld_code(self) -> str | None:
        """`reason` as a plain string, which an estimator keeps as `withheld_code_`."""
        return None if self.reason is None else self.reason.value

    def withheld(self, why: Reason | Withheld) -> "Assessment":
        """The same without the estimates, as in `withheld(Reason.PREFERS_MORE_CLASSES)`."""
        why = why.explain() if isinstance(why, Reason) else why
        return replace(
            self,
            reason=why.reason,
            withheld_reason=why.sentences,
            accuracy=math.nan,
            interval=_UNKNOWN,
            noise_rates=_UNKNOWN,
            wrong_answers=0.0,
            confusion=np.full_like(self.confusion, np.nan),
        )

    def allowing_for_missed_class(self) -> "Assessment":
        """However many classes there are, the accuracy is at least the pairs' precision."""
        low, high = self.interval
        return replace(self, interval=(min(low, self.pair_precision), high))

    def reordered(self, order: ArrayLike) -> "Assessment":
        """The assessment of the model whose class k is this one's class `order[k]`."""
        order = np.asarray(order)
        return replace(self, confusion=self.confusion[np.ix_(order, order)])


def assess(
    X: Matrix,
    supervision: Supervision,
    held_out: Supervision,
    logits: Logits,
    *,
    rng: np.random.Generator,
    judged: Logits | None = None,
    judged_on: Supervision | None = None,
    final: Logits | None = None,
    prior: float | None = None,
    wrong_answers: float = 0.0,
) -> Assessment:
    """Estimate a model's accuracy and the answers' noise, if the pairs pass the assumptions' tests.

    Parameters
    ----------
    X, supervision
        The rows, and all the pairs that were given.
    held_out
        The pairs and unlabeled rows on which `logits` is out-of-sample. It may be empty or huge,
        and may hold chosen pairs.
    logits
        It is asked once, for sorted and distinct rows of `held_out`.
    judged
        Another out-of-sample model, whose accuracy is wanted instead. Then `logits` only serves to
        tell how the pairs were collected and answered.
    judged_on
        The part of `held_out` on which `judged` is out-of-sample, such as one fold. By default all.
    final
        The model that the user gets. Where it disagrees, the interval widens.
    prior
        The share of class 1, without which one kind of pair alone gives no estimate.
    wrong_answers
        Their share, if it is known. The estimate of many classes allows for it, and otherwise
        takes every answer as right. That of two classes infers the share by itself.
    """
    model = _Scored.of(_random_sample(held_out, rng), logits)
    assessment = Assessment.unknown(model.n_classes)
    if not len(model.held_out.pairs):
        return assessment.withheld(Reason.NOTHING_HELD_OUT)
    precision, recall = model.predicted.precision_and_recall()
    assessment = replace(assessment, pair_precision=precision, pair_recall=recall)

    subject = model
    if judged is not None:
        pairs = model.held_out if judged_on is None else _random_sample(judged_on, rng)
        subject = _Scored.of(pairs, judged)
    if model.n_classes > 2:
        assessment = _assess_many_classes(assessment, X, model, subject, wrong_answers, rng)
    elif supervision.has_both_kinds:
        assessment = _assess_two_classes(assessment, X, supervision, model, subject, rng)
    else:
        assessment = _assess_one_kind(assessment, X, supervision, subject, prior, rng)
    if final is None or assessment.reason is not None:
        return assessment
    return _widened(assessment, subject, _Scored.of(subject.held_out, final))


def class_shares(
    supervision: Supervision, logits: Logits, similar_share: float | None = None
) -> Floats:
    """Each class's mean probability over the rows.

    Rows in random pairs are weighted back to the `similar_share` of answers that they would get.
    """
    rows, supervision = supervision.compact()
    is_paired = np.bincount(supervision.pairs.ravel(), minlength=len(rows)) > 0
    weights = _paired_row_weights(supervision, len(rows), similar_share)
    if is_paired[supervision.unlabeled].any():  # They are a sample in their own right.
        is_sampled = np.isin(np.arange(len(rows)), supervision.unlabeled)
    else:  # They are what the chosen pairs left over, and typical only together with those.
        is_sampled = np.ones(len(rows), bool)
    weights[is_sampled & (weights == 0)] = 1

    sample = evenly_spaced(np.flatnonzero(weights), _MAX_SHARE_ROWS)
    weights = weights[sample] / weights[sample].sum()
    return weights @ softmax(np.asarray(logits(rows[sample]), np.float64), axis=1)


def warn_of_assessment(assessment: Assessment, class_shares: Floats) -> None:
    """Warn of a withheld accuracy, of a model that learned nothing, and of a missed rare class."""
    if assessment.withheld_reason is not None:
        message = f"The accuracy is not estimated. {assessment.withheld_reason}"
        warn_data(message, WithheldEstimateWarning)
    if not assessment.has_signal:
        warn_learned_nothing("on held-out pairs, its scores do not tell the two answers apart")
    elif assessment.accuracy <= class_shares.max():
        largest = "larger" if len(class_shares) == 2 else "largest"
        warn_learned_nothing(
            f"its estimated accuracy is {assessment.accuracy:.1%}, and always answering the "
            f"{largest} class gets {class_shares.max():.1%}"
        )
    _warn_if_rare_class_is_missed(assessment.confusion)


def warn_learned_nothing(evidence: str) -> None:
    """Warn that a model is no better than the constant answer. `evidence` is a clause."""
    warn_data(
        f"The model seems to have learned nothing: {evidence}. Check which answer means similar, "
        "that the features bear on the question, and any settings that you gave. Then answer more "
        "random pairs."
    )


def _warn_if_rare_class_is_missed(confusion: Floats) -> None:
    shares = confusion.sum(axis=1)
    rare = shares.argmin()
    if shares[rare] < _RARE_SHARE and confusion[rare, rare] < _MIN_RECALL * shares[rare]:
        warn_data(
            f"One class is rare, about {shares[rare]:.1%} of the rows, and the model finds only "
            f"about {confusion[rare, rare] / shares[rare]:.0%} of it, which its accuracy hides. "
            "Judge it by recall and precision, and answer more pairs that hold that class."
        )


@dataclass(frozen=True)
class _Scored:
    """Random held-out pairs, and a model's logits at their rows."""

    held_out: Supervision
    rows: Positions
    """Those of `held_out`, sorted."""
    logits: Floats
    """(len(rows), n_classes)."""

    @classmethod
    def of(cls, held_out: Supervision, logits: Logits) -> "_Scored":
        rows = held_out.rows
        return cls(held_out, rows, np.asarray(logits(rows), np.float64))

    @property
    def n_classes(self) -> int:
        return self.logits.shape[1]

    @property
    def pair_logits(self) -> Floats:
        """(n_classes, n_pairs, 2): of the pairs' members."""
        return self.logits.T[:, np.searchsorted(self.rows, self.held_out.pairs)]

    @property
    def predicted(self) -> PredictedPairs:
        classes = self.pair_logits.argmax(axis=0)
        return PredictedPairs(
            self.held_out.pairs, self.held_out.is_similar, classes, self.n_classes
        )

    def scores(self, n_rows: int) -> Floats:
        """(n_rows,): for two classes, the log-odds of class 1 by position in `X`, or else 0."""
        scores = np.zeros(n_rows)
        scores[self.rows] = self.logits[:, 1] - self.logits[:, 0]
        return scores


def _random_sample(held_out: Supervision, rng: np.random.Generator) -> Supervision:
    """The random pairs and the unlabeled rows, but no more of them than the figures need."""
    held_out = held_out.drawn_at_random()
    if not held_out.has_both_kinds:  # The estimate rests on the unlabeled rows too.
        return held_out.at_most(_MAX_PAIRS, rng)
    n_pairs = len(held_out.pairs)
    rarer_share = min(len(held_out.similar), len(held_out.dissimilar)) / n_pairs
    keep = rng.permutation(n_pairs) < max(_MAX_PAIRS, _MIN_PAIRS_OF_RARER_KIND / rarer_share)
    return held_out.select(keep, evenly_spaced(held_out.unlabeled, _MAX_COMPARED_ROWS))


def _assess_two_classes(
    assessment: Assessment,
    X: Matrix,
    supervision: Supervision,
    model: _Scored,
    subject: _Scored,
    rng: np.random.Generator,
) -> Assessment:
    scores = model.scores(X.shape[0])
    fault = check_two_classes(X, supervision, scores, held_out=model.held_out)
    sample = subject.held_out.at_most(_MAX_BOOTSTRAP_PAIRS, rng)
    if not sample.has_both_kinds:
        return assessment.withheld(fault or Reason.NOTHING_HELD_OUT)

    is_positive = subject.scores(X.shape[0]) > 0
    estimate = estimate_accuracy(sample, scores, is_positive, rng)
    assessment = replace(assessment, similar_share=estimate.similar_share)
    if fault is not None:
        return assessment.withheld(fault)

    noise_rates = _UNKNOWN
    if estimate.has_signal:
        answered = model.held_out.at_most(_MAX_BOOTSTRAP_PAIRS, rng)
        noise_rates = estimate_error_rates(answered, scores, estimate.similar_share)
    return replace(
        assessment,
        accuracy=estimate.accuracy,
        interval=estimate.interval,
        has_signal=estimate.has_signal,
        noise_rates=noise_rates,
        wrong_answers=estimate.wrong_answers,
        confusion=estimate_confusion(subject.held_out, is_positive, estimate.similar_share),
    )


def _assess_one_kind(
    assessment: Assessment,
    X: Matrix,
    supervision: Supervision,
    subject: _Scored,
    prior: float | None,
    rng: np.random.Generator,
) -> Assessment:
    scores = subject.scores(X.shape[0])
    fault = check_two_classes(X, supervision, scores, held_out=subject.held_out)
    if fault is not None or prior is None or not len(subject.held_out.unlabeled):
        return assessment.withheld(fault or Reason.NOTHING_HELD_OUT)
    accuracy, interval = accuracy_from_one_kind(subject.held_out, prior, scores > 0, rng)
    return replace(assessment, accuracy=accuracy, interval=interval)


def _assess_many_classes(
    assessment: Assessment,
    X: Matrix,
    model: _Scored,
    subject: _Scored,
    wrong_answers: float,
    rng: np.random.Generator,
) -> Assessment:
    if not model.held_out.has_both_kinds:
        return assessment.withheld(Reason.NOTHING_HELD_OUT)
    predicted = model.predicted
    assessment = replace(assessment, has_signal=not predicted.lacks_signal())
    fault = check_many_classes(X, predicted)
    if fault is not None or not assessment.has_signal:
        return assessment.withheld(fault or Reason.TOO_MANY_MISSES)

    # From here on the pairs are sound, so their noise is reported even if the accuracy is not.
    noise_rates = estimate_many_class_error_rates(model.held_out, model.pair_logits)
    if subject is not model:
        predicted = subject.predicted
        if (fault := check_many_classes(X, predicted)) is not None:
            return replace(assessment.withheld(fault), noise_rates=noise_rates)

    wrong_no = wrong_answers or noise_rates[1]
    if math.isnan(wrong_no):
        wrong_no = no_among_surest(model.held_out, model.pair_logits)
    accuracy, interval = estimate_matched_accuracy(
        predicted, wrong_no=wrong_no, wrong_answers=wrong_answers, rng=rng
    )
    if accuracy < MIN_ESTIMATE:
        return replace(assessment.withheld(Reason.TOO_MANY_MISSES), noise_rates=noise_rates)
    return replace(
        assessment,
        accuracy=accuracy,
        interval=interval,
        noise_rates=noise_rates,
        wrong_answers=wrong_answers,
    )


def _widened(assessment: Assessment, held_out: _Scored, final: _Scored) -> Assessment:
    """The final model has seen more pairs, so where it differs it is more often the right one."""
    disagreement = float(np.mean(final.predicted.classes != held_out.predicted.classes))
    low, high = assessment.interval
    low = max(low - _MAX_NET_LOSS * disagreement, 1 / final.n_classes)
    return replace(assessment, interval=(low, min(high + _MAX_NET_GAIN * disagreement, 1.0)))


def _paired_row_weights(
    supervision: Supervision, n_rows: int, similar_share: float | None
) -> Floats:
    """(n_rows,): the mean importance weight of each row's random pairs, or 0 if it is in none."""
    at_random = supervision.drawn_at_random()
    is_similar = at_random.is_similar
    pair_weights = np.ones(len(is_similar))
    if similar_share is not None:
        collected_share = is_similar.mean()
        pair_weights[is_similar] = similar_share / collected_share
        pair_weights[~is_similar] = (1 - similar_share) / (1 - collected_share)

    members = at_random.pairs.ravel()
    totals = np.bincount(members, weights=pair_weights.repeat(2), minlength=n_rows)
    counts = np.bincount(members, minlength=n_rows).clip(min=1)
    return totals / counts * _PAIRED_ROW_WEIGHT
