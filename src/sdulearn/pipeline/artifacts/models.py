"""The pipeline's model files. One from a user's table holds its encoding, and takes raw rows."""

from pathlib import Path
from typing import Any

import numpy as np

from sdulearn.capabilities import LearnsManyClasses
from sdulearn.persistence.model_file import load, load_around, save, untrusted_types
from sdulearn.pipeline.artifacts.dataset_info import read_dataset_info
from sdulearn.pipeline.artifacts.files import existing
from sdulearn.pipeline.artifacts.layout import DatasetFiles
from sdulearn.tabular.classifier import TableClassifier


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
