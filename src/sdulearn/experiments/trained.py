"""Trained models: their files, the names of their classes, and their test set."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.pairs import Supervision
from sdulearn.evaluation.evaluate import Truth
from sdulearn.evaluation.metrics import class_indices, matching_names
from sdulearn.evaluation.scorers import pair_scorer
from sdulearn.expansions.capabilities import LearnsManyClasses
from sdulearn.experiments.files import DatasetFiles, existing, read_arrays, read_dataset_info
from sdulearn.models.method import Method
from sdulearn.persistence.model_file import load, load_around, save, untrusted_types
from sdulearn.tables.classifier import TableClassifier


def save_trained(model: Any, dataset: str, path: Path, *, is_named: bool = True) -> None:
    """Save a model of the stages. If `is_named`, its sorted classes are the data set's."""
    info = read_dataset_info(dataset)
    classes = info.classes
    if is_named and classes is not None and len(model.classes_) == len(classes):
        ranks = np.searchsorted(np.sort(model.classes_), model.classes_)
        model.classes_ = np.array(classes)[ranks]
    if is_named and info.labelled and isinstance(model, LearnsManyClasses):
        model.named_classes_ = model.classes_
    if classes is not None:
        model = load_around(model, existing(DatasetFiles(dataset).encoding))
    save(model, path)


def load_trained(path: Path) -> Any:
    """The estimator as the stages see it: on encoded rows, with classes that count from 0."""
    # The train stage wrote this file, with the classes that params.yaml names.
    model = load(path, trusted=untrusted_types(existing(path)))
    if isinstance(model, TableClassifier):
        model = model.estimator_
        model.classes_ = np.arange(len(model.classes_))
    return model


def read_test_set(dataset: str) -> tuple[NDArray[Any], Truth]:
    """Its rows, with their labels or else their pairs."""
    arrays = read_arrays(DatasetFiles(dataset).truth)
    info = read_dataset_info(dataset)
    if info.labelled:
        return arrays["X_test"], arrays["y_test"]
    pairs = Supervision(arrays["similar"], arrays["dissimilar"], arrays["unlabeled"])
    # With one kind of pair, the estimate divides by the gap between the two classes' shares.
    prior = info.share if pairs.has_both_kinds else info.prior
    return arrays["X_test"], pair_scorer(pairs, n_classes=info.n_classes, prior=prior)


def name_classes(model: Any, method: Method, dataset: str) -> None:
    """If they need it, renumber a fitted model's classes to match the labels of training rows."""
    if not read_dataset_info(dataset).needs_naming(method):
        return
    arrays = read_arrays(DatasetFiles(dataset).truth)
    predicted = class_indices(model.predict(arrays["X_naming"]), model.classes_)
    model.classes_ = matching_names(predicted, arrays["y_naming"], len(model.classes_))
