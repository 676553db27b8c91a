"""What `sdulearn fit` prints of a model's estimates of itself, and of the doubts about them."""

import math
from typing import TYPE_CHECKING

from sdulearn.cli.layout import Line, pair_figures, with_interval
from sdulearn.errors import ClassCountWarning, WithheldEstimateWarning

if TYPE_CHECKING:
    from sdulearn.commands.fit import FitResult

# No number of pairs shows that there are no mistakes at all.
_MIN_PRINTED_RATE = 0.01


def describe_estimates(result: "FitResult") -> list[Line]:
    """The accuracy or why it is withheld, recall and precision, and the wrong answers."""
    detail = _smaller_class if len(result.class_shares) == 2 else _held_out_pairs
    return [("Accuracy", _accuracy(result)), *detail(result), *_wrong_answers(result)]


def list_doubts(result: "FitResult", warnings: list[Warning]) -> list[Line]:
    """Each warning of the fit. A model whose accuracy nobody knows is a doubt in itself."""
    doubts = [str(w) for w in warnings if not isinstance(w, WithheldEstimateWarning)]
    if result.estimate is None:
        doubts.insert(0, "The model's accuracy is not known. See Accuracy above.")
    if result.may_have_more_classes and not any(isinstance(w, ClassCountWarning) for w in warnings):
        doubts.append("If there may be more than two classes, fit with --classes auto.")
    return [("Doubt", doubt) for doubt in doubts] or [("Doubts", "none")]


def _accuracy(result: "FitResult") -> str:
    if result.withheld_reason is not None:
        return f"not estimated. {result.withheld_reason}"
    if result.estimate is None:
        return "not estimated, since no pairs were held out. Run evaluate on new pairs or labels."
    accuracy = with_interval(result.estimate.accuracy, result.estimate.interval)
    superlative = "larger" if len(result.class_shares) == 2 else "largest"
    return (
        f"{accuracy}, estimated from held-out pairs; always answering the {superlative} class gets "
        f"{result.class_shares.max():.1%}"
    )


def _smaller_class(result: "FitResult") -> list[Line]:
    """Accuracy hides how a small class fares."""
    smaller = int(result.class_shares.argmin())
    if result.errors is None or math.isnan(result.errors.recall_[smaller]):
        return []
    name = result.model.classes_[smaller]
    recall = result.errors.recall_[smaller]
    precision = result.errors.precision_[smaller]
    text = f"about {recall:.0%} of the smaller class, {name}, is found"
    if not math.isnan(precision):
        text += f"; its precision is about {precision:.0%}"
    return [("Recall", text)]


def _held_out_pairs(result: "FitResult") -> list[Line]:
    learner = result.learner
    if learner is None or math.isnan(learner.pair_precision_) or math.isnan(learner.pair_recall_):
        return []
    return [("Held out", pair_figures(learner.pair_precision_, learner.pair_recall_))]


def _wrong_answers(result: "FitResult") -> list[Line]:
    if result.errors is None:
        return []
    if len(result.class_shares) == 2:
        hedge = "at most about"
        caveat = "Overlap between the classes may count as such mistakes"
    else:
        hedge = "about"
        caveat = "People may err more often on the unclear items"
    kinds = ('unlike pairs got a wrong "yes"', 'alike pairs got a wrong "no"')
    rates = [
        f"{hedge} {max(rate, _MIN_PRINTED_RATE):.0%} of {kind}"
        for rate, kind in zip(result.errors.noise_rates_, kinds, strict=True)
        if not math.isnan(rate)
    ]
    if not rates:
        return []
    return [("Answers", f"{', and '.join(rates)}. {caveat}")]
