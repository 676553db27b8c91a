"""A user's table with labels, from which the pairs are drawn."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.datasets.sampling import most_rows, split_positions
from sdulearn.errors import InputError, suggestion, warn_data
from sdulearn.pipeline.artifacts.dataset_info import DatasetInfo
from sdulearn.pipeline.own_data.encoding import encode, read_rows
from sdulearn.pipeline.params import LabelledTable, Params
from sdulearn.pipeline.splits import SplitDataset, draw_each_seed, split_rng
from sdulearn.tabular.labels import label_key

_LEFT_OUT = -1


def split_labelled(entry: LabelledTable, params: Params) -> SplitDataset:
    points = read_rows(entry)
    assert points.labels is not None
    if entry.classes is None:
        y, classes = _two_classes(entry, points.labels)
        prior = entry.prior or params.pairs.prior
    else:
        y, classes = _many_classes(entry, points.labels, entry.classes)
        prior = None
    kept = np.flatnonzero(y != _LEFT_OUT)
    train, test = split_positions(
        y[kept],
        prior=prior,
        test_share=params.pairs.test_share,
        most_test_rows=params.pairs.most_test_rows,
        rng=split_rng(params),
    )
    train, test = kept[train], kept[test]

    n_pairs, n_unlabeled = _sizes(entry, most_rows(y[train], prior))
    info = DatasetInfo(
        pairs=n_pairs,
        unlabeled=n_unlabeled,
        n_classes=len(classes),
        prior=prior,
        share=prior,
        classes=classes,
    )
    draws = draw_each_seed(y[train], info, params)
    encoding, X = encode(entry, points, train, draws[0])
    return SplitDataset(
        rows=X[train],
        draws=draws,
        truth={"y_train": y[train], "X_test": X[test], "y_test": y[test]},
        info=info,
        encoding=encoding,
    )


def _sizes(entry: LabelledTable, n_rows: int) -> tuple[int, int]:
    """The numbers of pairs and of unlabeled rows. By default, a third of the rows is unlabeled."""
    n_pairs = entry.pairs or max((n_rows - (entry.unlabeled or n_rows // 3)) // 2, 1)
    if entry.unlabeled is not None:
        return n_pairs, entry.unlabeled
    return n_pairs, max(n_rows - 2 * n_pairs, 0)


def _labels_by_key(entry: LabelledTable, labels: NDArray[Any], named: list[Any]) -> dict[str, Any]:
    """The table's distinct labels, the commonest first. All of `named` must be among them."""
    counts = Counter(label for label in labels if label is not None)
    by_key = {label_key(label): label for label, _ in counts.most_common()}
    for label in named:
        if label_key(label) not in by_key:
            cure = suggestion(str(label), by_key)
            raise InputError(f"{entry.table} has no label {label}. {cure}")
    n_missing = len(labels) - counts.total()
    if n_missing:
        warn_data(f"{n_missing:,} row(s) of {entry.table} have no label, and are left out.")
    return by_key


def _many_classes(
    entry: LabelledTable, labels: NDArray[Any], wanted: list[Any] | int
) -> tuple[NDArray[Any], list[Any]]:
    """Each row's place among the classes or `_LEFT_OUT`, and the names of the classes."""
    if isinstance(wanted, int):
        classes = list(_labels_by_key(entry, labels, []).values())
        if len(classes) != wanted:
            raise InputError(
                f"classes is {wanted}, but the column {entry.label} of {entry.table} holds "
                f"{len(classes):,} class(es). Give that number, or list the labels to keep."
            )
    else:
        by_key = _labels_by_key(entry, labels, wanted)
        classes = [by_key[label_key(label)] for label in wanted]
    code = {label: index for index, label in enumerate(classes)}
    return np.array([code.get(label, _LEFT_OUT) for label in labels], np.int32), classes


def _two_classes(entry: LabelledTable, labels: NDArray[Any]) -> tuple[NDArray[Any], list[Any]]:
    """1, 0 or `_LEFT_OUT` for each row, and the names of class 0 and class 1."""
    by_key = _labels_by_key(entry, labels, [*entry.positive, *entry.negative])
    if len(by_key) < 2 or (len(by_key) > 2 and not entry.positive):
        raise InputError(
            f"The column {entry.label} of {entry.table} holds {len(by_key)} class(es). Give two, "
            "or list those of class 1 under positive, or give their number under classes."
        )

    negative = [by_key[label_key(label)] for label in entry.negative]
    others = [label for label in by_key.values() if label not in negative]
    positive = [by_key[label_key(label)] for label in entry.positive] or others[:1]
    negative = negative or [label for label in others if label not in positive]
    code = dict.fromkeys(negative, 0) | dict.fromkeys(positive, 1)
    y = np.array([code.get(label, _LEFT_OUT) for label in labels], np.int8)
    is_one_label_each = len(negative) == len(positive) == 1
    return y, negative + positive if is_one_label_each else [0, 1]
