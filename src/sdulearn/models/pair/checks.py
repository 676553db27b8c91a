"""What the estimators of the pair likelihood refuse, and what they warn of."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from sdulearn.core.errors import (
    ClassCountWarning,
    InputError,
    LabelConflictWarning,
    setting,
    warn_data,
)
from sdulearn.core.labels import Labels
from sdulearn.core.pairs import Supervision, is_mostly_dissimilar
from sdulearn.evaluation.assessment import Assessment

# A class shows only through similar pairs or labels, and one alone could be a wrong answer.
_MIN_EXAMPLES_PER_CLASS = 2
# Counting costs a fit for each number, and each fit costs more than the last.
_MAX_COUNTED_CLASSES = 30
# A class that expects fewer similar pairs than this is easily missed by the count.
_MIN_PAIRS_TO_COUNT_A_CLASS = 3
# A class is empty if it gets less than this part of an even share of the rows.
_MIN_PART_OF_EVEN_SHARE = 0.01
# The chance that right labels and a right estimate disagree enough for a warning.
_FALSE_ALARM_RATE = 0.005
# However many rows there are, a model's own error can move the class share by this much.
_MIN_SHARE_ERROR = 0.02
# Two classes merged into one look like wrong "no" answers, beyond the rate of wrong "yes".
_SUSPICIOUS_EXCESS_OF_NO = 0.12


def check_both_kinds(supervision: Supervision) -> None:
    """Refuse pairs that all have the same answer."""
    if supervision.has_both_kinds:
        return
    missing = "similar" if len(supervision.similar) == 0 else "dissimilar"
    raise InputError(
        f"There are no {missing} pairs, and {setting('method', 'pair')} learns from the contrast "
        f"between the two kinds. Add some, or use {setting('method', 'qsg-atsdu')} or "
        f"{setting('method', 'sdu-dh')}, which learn from one kind of pair and unlabeled rows."
    )


def check_enough_pairs(supervision: Supervision, labels: Labels, n_classes: int) -> None:
    """Refuse pairs that cannot show so many classes, and warn of those that hardly can."""
    if n_classes == 2:
        return
    n_rows = len(np.union1d(supervision.pairs, labels.rows))
    n_answers = len(supervision.pairs) + len(labels.rows)
    # One random pair in `n_classes` is similar.
    cure = (
        f"Answer at least {3 * n_classes**2:,} random pairs, add labels or groups, or lower "
        f"{setting('n_classes')}."
    )
    if min(n_rows, n_answers) < n_classes:
        raise InputError(
            f"{len(supervision.pairs)} pairs among {n_rows} rows are too few for {n_classes} "
            f"classes. {cure}"
        )
    if len(supervision.similar) + len(labels.rows) < _MIN_EXAMPLES_PER_CLASS * n_classes:
        warn_data(
            f"{len(supervision.similar)} similar pairs are too few for {n_classes} classes, so the "
            f"model mostly follows the clusters in the features. {cure}",
            ClassCountWarning,
        )


def countable_classes(supervision: Supervision, labels: Labels, *, has_folds: bool) -> range:
    """The numbers of classes among which to choose."""
    if not has_folds:
        raise InputError(
            "The classes are counted on held-out pairs, and none could be held out. Answer more "
            f"random pairs, or give {setting('n_classes')} as a number."
        )
    return _countable(supervision, len(labels.classes))


def _countable(supervision: Supervision, n_named: int) -> range:
    least = max(2, n_named)
    most = min(len(supervision.similar) // _MIN_EXAMPLES_PER_CLASS, _MAX_COUNTED_CLASSES)
    return range(least, max(least, most) + 1)


def smallest_visible_share(supervision: Supervision) -> float:
    """The share of rows below which a class gets too few similar pairs to be counted."""
    return min(math.sqrt(_MIN_PAIRS_TO_COUNT_A_CLASS / len(supervision.pairs)), 0.5)


def warn_if_count_is_doubtful(supervision: Supervision, labels: Labels, n_classes: int) -> None:
    """Warn of a count at its limit, or one that could have missed a class of the average size."""
    allowed = _countable(supervision, len(np.unique(labels.codes)))
    smallest = smallest_visible_share(supervision)
    if n_classes >= _MAX_COUNTED_CLASSES and n_classes == allowed[-1]:
        warn_data(
            f"The count of classes stopped at its limit of {n_classes}, and there may be more. "
            f"Give {setting('n_classes')} as a number.",
            ClassCountWarning,
        )
    elif smallest > 1 / n_classes or (len(allowed) > 1 and n_classes == allowed[-1]):
        warn_data(
            f"{n_classes} classes were found, but with {len(supervision.pairs):,} pairs a class of "
            f"under {smallest:.0%} of the rows could have been missed. Answer more random pairs, "
            f"or give {setting('n_classes')} as a number.",
            ClassCountWarning,
        )


def warn_if_naming_is_arbitrary(share: float, *, prior: float | None, n_rows: int) -> None:
    """Warn of two classes that are too even for their sizes to name them."""
    two_standard_errors = 1 / math.sqrt(n_rows)
    margin = max(_MIN_SHARE_ERROR, two_standard_errors)
    if prior == 0.5 or abs(share - 0.5) < margin:
        warn_data(
            "The classes are of about equal size, so which one is called 1 is arbitrary. "
            f"Give a few known labels in {setting('y')} to name them."
        )


def warn_of_more_classes() -> None:
    """Tell the user of a model of two classes that held-out pairs prefer more."""
    warn_data(
        "Held-out pairs clearly prefer more than two classes. Fit with "
        f"{setting('n_classes', 'auto')}, or with their number.",
        ClassCountWarning,
    )


def warn_of_empty_classes(classes: NDArray[Any], predicted_shares: NDArray[np.float64]) -> None:
    """Warn of the classes in which the model puts next to no row."""
    empty = classes[predicted_shares < _MIN_PART_OF_EVEN_SHARE / len(classes)]
    if len(empty):
        warn_data(
            f"{len(empty)} of the {len(classes)} classes ended up empty: next to no row is "
            f"predicted as {', '.join(map(repr, empty.tolist()))}. Lower {setting('n_classes')}, "
            "or add pairs or labels of the missing classes.",
            ClassCountWarning,
        )


def warn_if_labels_disagree(
    is_right: NDArray[np.bool_], *, least_accuracy: float, n_classes: int
) -> None:
    """Warn if held-out labels are missed clearly more often than the pairs led one to expect.

    `least_accuracy` is the low end of the estimate, or NaN. Then the bar is halfway from chance.
    """
    has_estimate = not math.isnan(least_accuracy)
    expected = least_accuracy if has_estimate else (1 + 1 / n_classes) / 2
    if binom.cdf(is_right.sum(), len(is_right), expected) < _FALSE_ALARM_RATE:
        promise = f", though the pairs suggest at least {expected:.0%}" if has_estimate else ""
        warn_data(
            f"The model gets only {is_right.sum():,} of {len(is_right):,} known labels right when "
            f"they are held out{promise}. Check that the labels and the answers are about the "
            "same question.",
            LabelConflictWarning,
        )


def suggests_more_classes(assessment: Assessment, supervision: Supervision) -> bool:
    """Whether there is a sign of more than two classes, so that a fit of more is worth its time."""
    at_random = supervision.drawn_at_random()
    wrong_yes, wrong_no = assessment.noise_rates
    return (
        is_mostly_dissimilar(len(at_random.similar), len(at_random.dissimilar))
        or assessment.suggests_more_classes
        or wrong_no > wrong_yes + _SUSPICIOUS_EXCESS_OF_NO
    )
