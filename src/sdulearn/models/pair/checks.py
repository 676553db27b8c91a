"""What the estimators of the pair likelihood refuse, and what they warn of."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from sdulearn.core.errors import (
    ClassCountWarning,
    InputError,
    LabelConflictWarning,
    UnnamedClassesWarning,
    setting,
    warn_data,
)
from sdulearn.core.labels import Labels
from sdulearn.core.pairs import Supervision, linked_groups
from sdulearn.core.settings import MAX_CLASSES
from sdulearn.models.pair.problem import PairProblem

# A class shows only through similar pairs or labels, and one alone could be a wrong answer.
_MIN_EXAMPLES_PER_CLASS = 2
# Counting costs a fit for each number, and each fit costs more than the last.
_MAX_COUNTED_CLASSES = 30
# A class that expects fewer similar pairs than this is easily missed by the count.
_MIN_PAIRS_TO_COUNT_A_CLASS = 3
# The chance that right labels and a right estimate disagree enough for a warning.
_FALSE_ALARM_RATE = 0.005
# However many rows there are, a model's own error can move the class share by this much.
_MIN_SHARE_ERROR = 0.02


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
    if len(labels.classes) > MAX_CLASSES:
        raise InputError(
            f"The labels name {len(labels.classes):,} classes, and the limit is {MAX_CLASSES}. "
            "Merge some."
        )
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


def allowed_classes(n_asked: int | None, labels: Labels) -> range:
    """The number of classes that was asked for, or those among which to count."""
    if n_asked is not None:
        return range(n_asked, n_asked + 1)
    return range(max(2, len(labels.classes)), MAX_CLASSES + 1)


def countable(supervision: Supervision, allowed: range) -> range:
    """Those of the `allowed` numbers of classes among which held-out pairs can choose."""
    most = min(len(supervision.similar) // _MIN_EXAMPLES_PER_CLASS, _MAX_COUNTED_CLASSES)
    return range(allowed[0], max(min(most, allowed[-1]), allowed[0]) + 1)


def fewest_classes(supervision: Supervision, labels: Labels) -> int:
    """The fewest that the labels and all the answers allow, as a greedy colouring finds them."""
    from networkx import Graph, greedy_color  # Slow to import, and seldom needed.

    rows, supervision = supervision.compact()
    differing = linked_groups(supervision.similar, len(rows))[supervision.dissimilar]
    colours = greedy_color(Graph(differing[np.not_equal(*differing.T)].tolist()), "DSATUR")
    return max(2, len(set(colours.values())), len(np.unique(labels.codes)))


def _smallest_visible_share(supervision: Supervision) -> float:
    """The share of rows below which a class gets too few similar pairs to be counted."""
    return min(math.sqrt(_MIN_PAIRS_TO_COUNT_A_CLASS / len(supervision.pairs)), 0.5)


def warn_if_count_is_doubtful(problem: PairProblem, n_classes: int) -> None:
    """Warn of a count at its limit, or one that could have missed a class of the average size."""
    supervision = problem.supervision
    allowed = countable(
        supervision, range(max(2, len(np.unique(problem.labels.codes))), MAX_CLASSES)
    )
    smallest = _smallest_visible_share(supervision)
    if problem.folds is None:
        warn_data(
            f"The answers are too few to count the classes by, so the model has {n_classes}, the "
            f"fewest that they allow. Answer more random pairs, or give {setting('n_classes')}.",
            ClassCountWarning,
        )
    elif n_classes >= _MAX_COUNTED_CLASSES and n_classes == allowed[-1]:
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
            f"Give a few known labels in {setting('y')} to name them.",
            UnnamedClassesWarning,
        )


def warn_of_more_classes() -> None:
    """Tell the user of a model of two classes that held-out pairs prefer more."""
    warn_data(
        "Held-out pairs clearly prefer more than two classes. Fit with "
        f"{setting('n_classes', 'auto')}, or with their number.",
        ClassCountWarning,
    )


def warn_of_empty_classes(n_asked: int, n_classes: int) -> None:
    """Warn of a model with fewer classes than were asked for."""
    if n_classes < n_asked:
        warn_data(
            f"{n_asked - n_classes} of the {n_asked} classes got no row, so the model has "
            f"{n_classes}. Lower {setting('n_classes')}, or add pairs or labels of the others.",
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
