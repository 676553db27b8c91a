"""Fit a method on all of a user's answers, with classes that mean what they meant before.

Pairs say which rows belong together, but not which class is which. Left to itself a fit numbers
the classes by their sizes, whose order may change with the next batch of answers.
"""

import tempfile
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.errors import (
    InputError,
    LabelConflictWarning,
    PriorConflictWarning,
    settings_worded,
    warn_data,
    without_data_warnings,
)
from sdulearn.core.pairs import Supervision
from sdulearn.experiments.entries import AnsweredPairs
from sdulearn.experiments.job import Job
from sdulearn.experiments.own_data.entries import load_answered
from sdulearn.experiments.params import Params, as_key
from sdulearn.experiments.results import Result
from sdulearn.experiments.tracking.descriptions import in_words
from sdulearn.experiments.tracking.registry import Version, download_model_file
from sdulearn.experiments.tracking.writer import MlflowWriter
from sdulearn.persistence.model_file import load, untrusted_types
from sdulearn.tables.classifier import TableClassifier, as_table_model
from sdulearn.tables.decisions import DecisionRule, leads
from sdulearn.tables.ids import Points

# Unrelated models agree on half of each class. Under two to one, they tell other things apart.
_MIN_AGREEMENT = 2 / 3
# Labels teach as well as name, and the previous version should only name. So it gives few.
_N_LABELS_PER_CLASS = 5
_START_ANEW = "Name the classes with --labels, or start another registered model with --name."


@dataclass(frozen=True)
class PreviousVersion:
    """The registered version whose classes a new one takes over."""

    writer: MlflowWriter
    name: str
    version: Version

    def load(self) -> TableClassifier:
        with tempfile.TemporaryDirectory() as folder:
            file = download_model_file(self.writer.client, self.name, self.version, Path(folder))
            # A registered model is trusted: whoever loads it by MLflow runs its code.
            return as_table_model(load(file, trusted=untrusted_types(file)))

    def predict(self, points: Points) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """Its class for each of the points, and by how much that class's score leads."""
        try:
            model = self.load()
            with without_data_warnings():  # New rows may have new categories.
                scores = DecisionRule.of(model.estimator_).class_scores(model.transform(points))
        except InputError as error:
            raise InputError(f"{self} cannot classify these rows: {error} {_START_ANEW}") from None
        predicted = model.classes_[scores.argmax(axis=1)]
        if len(set(predicted)) < 2:
            raise InputError(f"{self} gives all these rows one class. {_START_ANEW}")
        return predicted, leads(scores).max(axis=1)

    def __str__(self) -> str:
        return f"Version {self.version.number} of {self.name}"


@dataclass(frozen=True)
class FinalFit:
    model: TableClassifier
    n_pairs: int
    naming: str
    """How its classes got their names, as a sentence."""


@settings_worded(as_key)
def fit_on_all_answers(
    params: Params, result: Result, *, labels_file: Path | None, previous: PreviousVersion | None
) -> FinalFit:
    """Fit a result's chosen settings. Labels name the classes, or else the previous version."""
    entry = params.datasets[result.dataset]
    assert isinstance(entry, AnsweredPairs)
    task = load_answered(entry, labels=labels_file)
    points = task.points
    pairs = task.supervision(has_two_classes=result.info.n_classes == 2)
    estimator = Job(params, result.dataset, result.name).build(result.best, seed=0)
    model = TableClassifier(estimator, **task.spec.model_params)

    if task.labels is not None:
        _check_labels(task.labels, task.labels_table.source, result.info.n_classes)
        naming = _fit_with_labels(model, points, pairs, task.labels)
        if previous is not None:
            _warn_if_meaning_changed(model, points, previous)
    elif previous is not None:
        naming = _fit_like_previous(model, points, pairs, previous)
    else:
        model.fit(points, **pairs.fit_keywords)
        naming = f"{_describe_numbering(model, points)} --labels names them."
    return FinalFit(model, len(pairs.pairs), naming)


def _describe_numbering(model: TableClassifier, points: Points) -> str:
    if len(model.classes_) > 2:
        return f"The classes are numbered from 0 to {len(model.classes_) - 1}."
    share = np.mean(model.decision_function(points) > 0)
    return f"The classes are 0 and 1, and {share:.0%} of the rows get 1."


def _check_labels(y: NDArray[Any], source: str, n_classes: int) -> None:
    classes = set(y) - {None}
    if len(classes) != n_classes:
        raise InputError(
            f"{source} names {len(classes)} class(es). Label a few rows of each of {n_classes}."
        )
    if -1 in classes:
        raise InputError(f"{source} has the label -1, which means unknown. Write that class as 0.")


def _fit_with_labels(
    model: TableClassifier, points: Points, pairs: Supervision, y: NDArray[Any]
) -> str:
    _fit_named(model, points, pairs, y)
    rows = np.flatnonzero([label is not None for label in y])
    n_right = np.sum(model.predict(points.take(rows)) == y[rows])
    return (
        f"{len(rows):,} labels named the classes {in_words(model.classes_)}, and the model agrees "
        f"with {n_right:,} of them."
    )


def _fit_like_previous(
    model: TableClassifier, points: Points, pairs: Supervision, previous: PreviousVersion
) -> str:
    earlier, margins = previous.predict(points)
    n_classes = model.estimator.get_params().get("n_classes", 2)
    if len(set(earlier)) != n_classes:
        raise InputError(
            f"{previous} gives these rows {len(set(earlier))} classes, and the new model is to "
            f"have {n_classes}. {_START_ANEW}"
        )
    y = np.full(len(points), None, object)
    surest_first = np.argsort(-margins)
    for name in np.unique(earlier).tolist():
        y[surest_first[earlier[surest_first] == name][:_N_LABELS_PER_CLASS]] = name
    # These are no labels of the user's, and the agreement is judged below.
    with warnings.catch_warnings(action="ignore", category=LabelConflictWarning):
        _fit_named(model, points, pairs, y)
    agreement = _balanced_agreement(earlier, model.predict(points))
    if agreement < _MIN_AGREEMENT:
        raise InputError(
            f"{previous} and the new model agree on only {agreement:.0%} of the rows of a class, "
            f"on average, so the classes would not keep their meaning. {_START_ANEW}"
        )
    return (
        f"The classes {in_words(model.classes_)} keep their meaning from version "
        f"{previous.version.number}. On average, {agreement:.0%} of a class's rows stay in it."
    )


def _fit_named(model: TableClassifier, points: Points, pairs: Supervision, y: NDArray[Any]) -> None:
    """Fit with a few labels, which name the classes and say which is which."""
    # The pipeline's prior is the share of either class, since it knows no names.
    with warnings.catch_warnings(action="ignore", category=PriorConflictWarning):
        model.fit(points, y, **pairs.fit_keywords)
    if set(model.classes_) != set(y) - {None}:
        raise InputError(
            f"{type(model.estimator_).__name__} does not name its classes by the y of its fit. "
            "Make it do so, or choose another method with --method."
        )


def _warn_if_meaning_changed(
    model: TableClassifier, points: Points, previous: PreviousVersion
) -> None:
    # Labels are the way out when the previous version cannot classify these rows.
    with suppress(InputError):
        earlier, _ = previous.predict(points)
        if _balanced_agreement(earlier, model.predict(points)) < _MIN_AGREEMENT:
            warn_data(
                f"{previous} has other classes than the labels give. The labels were followed, so "
                "check the programs that read its answers."
            )


def _balanced_agreement(earlier: NDArray[Any], now: NDArray[Any]) -> float:
    """The share of a class's rows that stay in it, as a mean over the `earlier` classes."""
    stays = earlier.astype(object) == now.astype(object)
    return float(np.mean([stays[earlier == name].mean() for name in np.unique(earlier)]))
