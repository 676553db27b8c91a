"""The test set, which only the attack and ablate stages read."""

from typing import Any

from numpy.typing import NDArray

from sdulearn.evaluation.label_free import PairJudge
from sdulearn.evaluation.robustness import Truth
from sdulearn.supervision.pairs import Supervision
from sdulearn.workflow.arrays import read_arrays
from sdulearn.workflow.facts import read_facts
from sdulearn.workflow.layout import DatasetFiles


def read_test_set(dataset: str) -> tuple[NDArray[Any], Truth]:
    """Its rows, with their labels or else their pairs."""
    truth, facts = read_arrays(DatasetFiles(dataset).truth), read_facts(dataset)
    X = truth.pop("X_test")
    if facts.labelled:
        return X, truth["y_test"]
    pairs = Supervision(truth["similar"], truth["dissimilar"], truth["unlabeled"])
    return X, PairJudge(pairs, facts.share if pairs.has_both_kinds else facts.prior)
