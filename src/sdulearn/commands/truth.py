"""What `sdulearn evaluate` scores a model against: a column of labels, or held-out pairs."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.backend.arrays import Matrix
from sdulearn.capabilities import HasClassShare
from sdulearn.errors import InputError, setting, suggestion, warn_data
from sdulearn.estimation.class_share import share_from_counts
from sdulearn.supervision.pairs import Positions, Supervision, check_supervision
from sdulearn.tabular.answers import Answers
from sdulearn.tabular.classifier import TableClassifier, share_of_training_pairs
from sdulearn.tabular.ids import Points
from sdulearn.tabular.labels import label_key

# Fresh pairs of the same rows repeat a few training pairs by chance, which flatters little.
_MAX_SHARE_OF_TRAINING_PAIRS = 0.1


def sampling_rng() -> np.random.Generator:
    """A fixed seed, so that the same files always give the same sample and the same figures."""
    return np.random.default_rng(0)


def labelled_rows(points: Points) -> Positions:
    """The rows that have a label. They are shuffled, because the attacks take the first of them."""
    labelled = np.flatnonzero(pd.notna(points.labels))
    if not len(labelled):
        raise InputError(
            f"No row of {points.table.source} has a label. Add some, or use {setting('pairs')}."
        )
    return sampling_rng().permutation(labelled)


def two_classes_from_labels(
    points: Points, rows: Positions, classes: NDArray[Any], positive: str | None
) -> NDArray[Any]:
    """The classes of the labelled `rows`, under the model's names."""
    assert points.labels is not None
    key_by_label = {label: label_key(label) for label in set(points.labels[rows])}
    keys = np.array([key_by_label[label] for label in points.labels[rows]])

    if positive is None:
        positive_key = label_key(classes[1])
        is_foreign = ~np.isin(keys, [label_key(name) for name in classes])
        if is_foreign.any():
            first = rows[is_foreign].min()
            raise InputError(
                f"{points.table.locate(first)} has the label {points.labels[first]!r}, but the "
                f"model's classes are {classes[0]} and {classes[1]}. Say with "
                f"{setting('positive')} which label is its class {classes[1]}."
            )
    else:
        positive_key = label_key(positive)
        if positive_key not in keys:
            cure = suggestion(positive, sorted(set(keys)))
            raise InputError(f"No row has the label {positive}. {cure}")
    return classes[(keys == positive_key).astype(np.int64)]


def held_out_pairs(answers: Answers, X: Matrix, model: TableClassifier) -> Supervision:
    """The answers that can estimate, as positions in the encoded rows `X`."""
    source = answers.source
    answers.check_matching(X)
    if answers.chosen.all():
        raise InputError(f"Every pair in {source} was chosen. Add some that were drawn at random.")
    if answers.chosen.any():
        warn_data(f"{answers.chosen.sum():,} chosen pair(s) cannot estimate, and were skipped.")
    share_seen = share_of_training_pairs(model, X, answers.pairs[~answers.chosen])
    if share_seen > _MAX_SHARE_OF_TRAINING_PAIRS:
        warn_data(
            f"The model was fitted on about {share_seen:.0%} of the pairs in {source}, so these "
            "figures flatter it. Use pairs that it has not seen, or the estimate of the fit."
        )
    has_two_classes = len(model.classes_) == 2
    pairs, _ = check_supervision(
        X.shape[0],
        answers.similar,
        answers.dissimilar,
        None,
        chosen=answers.pairs[answers.chosen],
        has_two_classes=has_two_classes,
    )
    # One kind of pair gives an estimate only with unlabeled rows and a known class share.
    knows_share = has_two_classes and isinstance(model.estimator_, HasClassShare)
    if not pairs.drawn_at_random().has_both_kinds and not (knows_share and len(pairs.unlabeled)):
        raise InputError(f"{source} holds random pairs of one kind only. Add the other kind.")
    return pairs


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
