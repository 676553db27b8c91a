"""What `sdulearn evaluate` scores a model against: a column of labels, or held-out pairs."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.core.copies import count_once
from sdulearn.core.errors import InputError, suggestion, warn_data
from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Indices, Matrix, Positions
from sdulearn.evaluation.class_share import share_from_counts
from sdulearn.evaluation.metrics import matching_names
from sdulearn.expansions.capabilities import HasClassShare, LearnsManyClasses
from sdulearn.tables.classifier import TableClassifier, encoder_of
from sdulearn.tables.encoder import share_in_sketch
from sdulearn.tables.ids import Points
from sdulearn.tables.io.cells import cell_key
from sdulearn.tables.task import Task

# A column with more labels than this for each class holds ids or measurements.
_MAX_LABELS_PER_CLASS = 10
# Fresh pairs of the same rows repeat a few training pairs by chance, which flatters little.
_MAX_SHARE_OF_TRAINING_PAIRS = 0.1


def match_two_classes(
    points: Points, rows: Positions, classes: NDArray[Any], positive: str | None
) -> Indices:
    """The index in `classes` of each of the labelled `rows`."""
    assert points.labels is not None
    codes, distinct = pd.factorize(points.labels[rows])
    keys = np.array([cell_key(label) for label in distinct])[codes]
    if positive is None:
        is_foreign = ~np.isin(keys, [cell_key(name) for name in classes])
        if is_foreign.any():
            first = rows[is_foreign].min()
            raise InputError(
                f"{points.table.locate(first)} has the label {points.labels[first]!r}, but the "
                f"model's classes are {classes[0]} and {classes[1]}. Say with --positive which "
                f"label is its class {classes[1]}."
            )
    elif cell_key(positive) not in keys:
        raise InputError(
            f"No row has the label {positive}. {suggestion(positive, sorted(set(keys)))}"
        )
    return (keys == cell_key(classes[1] if positive is None else positive)).astype(np.int64)


def match_many_classes(
    labels: NDArray[Any], predicted: Indices, estimator: Any
) -> tuple[Indices, dict[str, str], list[str]]:
    """A named class has the label of its name. The others get those that make most rows right.

    Returns each row's class as an index, the label that each unnamed class got, and stand-ins for
    the labels that no class has. The indices of those follow the classes'.
    """
    classes = estimator.classes_
    named = estimator.named_classes_ if isinstance(estimator, LearnsManyClasses) else classes
    codes, distinct = pd.factorize(labels)
    if len(distinct) > _MAX_LABELS_PER_CLASS * len(classes):
        raise InputError(
            f"The --label-column holds {len(distinct):,} labels, and the model has {len(classes)} "
            "classes. Name the column that holds each row's class."
        )
    is_named = np.isin(classes, named)
    by_key = {cell_key(classes[index]): index for index in np.flatnonzero(is_named)}
    class_of_label = np.array([by_key.get(cell_key(label), -1) for label in distinct])
    if is_named.all() and (class_of_label < 0).all():
        raise InputError(
            f"No label is among the model's classes, such as {classes[0]} and {classes[1]}. Write "
            "the labels as they were written for the fit."
        )

    unnamed = np.flatnonzero(~is_named)
    spare = np.flatnonzero(class_of_label < 0)
    matched = {}
    for index, label in _best_matches(predicted, codes, unnamed, spare):
        class_of_label[label] = index
        matched[str(classes[index])] = str(distinct[label])

    is_other = class_of_label < 0
    if is_other.any():
        warn_data(
            f"{is_other[codes].sum():,} row(s) have a label that no class of the model stands for, "
            f"such as {distinct[is_other][0]!r}. They count as wrong."
        )
    class_of_label[is_other] = len(classes) + np.arange(is_other.sum())
    return class_of_label[codes], matched, [f"label {label}" for label in distinct[is_other]]


def _best_matches(
    predicted: Indices, true: Indices, classes: Indices, labels: Indices
) -> list[tuple[int, int]]:
    """Pairs of one of the sorted `classes` and one of the sorted `labels`, with none used twice."""
    is_open = np.isin(predicted, classes) & np.isin(true, labels)
    if not is_open.any():
        return []
    places = matching_names(
        np.searchsorted(classes, predicted[is_open]),
        np.searchsorted(labels, true[is_open]),
        len(classes),
    )
    return [
        (int(index), int(labels[place]))
        for index, place in zip(classes, places, strict=True)
        if place < len(labels)
    ]


def held_out_pairs(task: Task, X: Matrix, model: TableClassifier) -> Supervision:
    """The task's answers, if they can estimate. `X` holds the features of its points."""
    answers, source = task.answers, task.answers.source
    answers.check_matching(X)
    if answers.chosen.all():
        raise InputError(f"Every pair in {source} was chosen. Add some that were drawn at random.")
    if answers.chosen.any():
        warn_data(f"{answers.chosen.sum():,} chosen pair(s) cannot estimate, and were skipped.")
    has_two_classes = len(model.classes_) == 2
    pairs, _ = count_once(X, task.supervision(has_two_classes=has_two_classes))
    # One kind of pair gives an estimate only with unlabeled rows and a known class share.
    knows_share = has_two_classes and isinstance(model.estimator_, HasClassShare)
    if not pairs.drawn_at_random().has_both_kinds and not (knows_share and len(pairs.unlabeled)):
        raise InputError(f"{source} holds random pairs of one kind only. Add the other kind.")
    return pairs


def has_trained_on(task: Task, X: Matrix, model: TableClassifier) -> bool:
    """Whether the model's fit had more of the task's random pairs than chance would give it."""
    pairs = task.answers.pairs[~task.answers.chosen]
    return share_in_sketch(encoder_of(model).pair_sketch, X, pairs) > _MAX_SHARE_OF_TRAINING_PAIRS


def class_share(
    pairs: Supervision, class_scores: NDArray[np.float64], estimator: Any
) -> float | None:
    """The share of class 1 for a model of two classes, and None for one of more."""
    if len(estimator.classes_) > 2:
        return None
    if isinstance(estimator, HasClassShare):
        return estimator.prior_
    # The counts give the share of the larger class, and the predictions say which that is.
    at_random = pairs.drawn_at_random()
    larger_share = share_from_counts(len(at_random.similar), len(at_random.dissimilar))
    is_larger = np.mean(class_scores[at_random.pairs, 1] > 0) >= 0.5
    return larger_share if is_larger else 1 - larger_share
