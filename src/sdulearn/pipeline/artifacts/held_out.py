"""The test set, and the labels that name a model's classes. No tune or train stage reads them."""

from typing import Any

from numpy.typing import NDArray

from sdulearn.evaluation.evaluate import Truth
from sdulearn.evaluation.metrics import class_indices, matching_names
from sdulearn.evaluation.scorers import pair_scorer
from sdulearn.methods.method import Method
from sdulearn.pipeline.artifacts.arrays import read_arrays
from sdulearn.pipeline.artifacts.dataset_info import read_dataset_info
from sdulearn.pipeline.artifacts.layout import DatasetFiles
from sdulearn.supervision.pairs import Supervision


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
