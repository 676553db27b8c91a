"""Split a user's data into what trains and what tests.

From a table with labels, the pairs are drawn. Of people's answers, some are held out, and stand in
for labels.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.copies import without_copies
from sdulearn.core.devices import CPU
from sdulearn.core.errors import (
    ClassCountWarning,
    InputError,
    suggestion,
    warn_data,
    without_data_warnings,
)
from sdulearn.core.folds import make_folds
from sdulearn.core.pairs import Supervision
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.assumptions import check_many_classes
from sdulearn.evaluation.class_share import estimate_share, usable_share
from sdulearn.evaluation.matched_accuracy import PredictedPairs
from sdulearn.evaluation.pilot import vet_pairs
from sdulearn.evaluation.reasons import Reason, Withheld
from sdulearn.experiments.datasets.sampling import most_rows, split_positions
from sdulearn.experiments.draws import SplitDataset, draw_each_seed, split_rng
from sdulearn.experiments.entries import AnsweredPairs, LabelledTable
from sdulearn.experiments.files import DatasetFiles, DatasetInfo, ledger_file
from sdulearn.experiments.own_data.entries import encode, find_copies, load_answered, load_points
from sdulearn.experiments.own_data.ledger import read_ledger, write_ledger
from sdulearn.experiments.params import Params
from sdulearn.models.pair.classifier import PairClassifier
from sdulearn.models.references import KMeansReference
from sdulearn.tables.content_keys import ContentFinder
from sdulearn.tables.embedding.cache import cache_in
from sdulearn.tables.io.cells import cell_key

_LEFT_OUT = -1


def split_own_data(
    dataset: str, entry: AnsweredPairs | LabelledTable, params: Params
) -> SplitDataset:
    """Texts and pictures get the vectors that the encode stage has stored, so no model runs."""
    with cache_in(DatasetFiles(dataset).encoded):
        if isinstance(entry, AnsweredPairs):
            split = _split_answered(dataset, entry, params)
        else:
            split = _split_labelled(entry, params)
    embedded = {column.name: column.model.name for column in split.encoding.encoder_.embedded}
    return replace(split, info=split.info.model_copy(update={"embedded": embedded or None}))


def _split_answered(dataset: str, entry: AnsweredPairs, params: Params) -> SplitDataset:
    """The pairs that are held out share no row with those that train, in this run or any other.

    Only random pairs are held out. A chosen pair trains, unless one of its rows is held out.
    """
    task = load_answered(entry)
    points = task.points
    everything = task.supervision(has_two_classes=entry.classes == 2)
    originals = find_copies(entry, points)
    everything = without_copies(everything, originals)
    at_random = everything.drawn_at_random()
    if not len(at_random.pairs):
        raise InputError(
            f"Every pair in {entry.pairs} is marked as chosen, so none can be held out to compare "
            "the methods. Answer 100 random pairs."
        )
    ids = points.ids or [str(position) for position in range(len(points))]
    if isinstance(task.answers.finder, ContentFinder):
        ids = task.answers.finder.names

    rng = split_rng(params)
    n_folds = max(round(1 / params.pairs.test_share), 2)
    file = ledger_file(dataset, seed=params.pairs.seed, n_folds=n_folds)
    ledger = read_ledger(file)
    first_fold = make_folds(everything, n_folds, rng).fold_of_row == 0
    first_fold[np.setdiff1d(everything.pairs, at_random.pairs)] = False
    first_fold = np.resize(first_fold, len(ids))
    is_held_out = ledger.assign(
        ids, everything.pairs, links=at_random.pairs, proposed=first_fold, originals=originals
    )
    seen = _within(everything, ~is_held_out)
    held_out = _within(at_random, is_held_out)
    if not len(seen.pairs) or not len(held_out.pairs):
        raise InputError(
            f"With the rows that {file} holds out, {len(seen.pairs)} pairs would train and "
            f"{len(held_out.pairs)} would test. Answer random pairs of other rows, or delete that "
            "file to split the pairs anew."
        )
    train, seen = seen.compact()
    test, held_out = held_out.at_most(params.pairs.most_test_rows // 2, rng).compact()

    encoding, X = encode(entry, points, train, seen)
    task.answers.check_matching(X)
    write_ledger(file, ledger.updated(ids, everything.pairs, is_held_out, originals))

    n_classes = _count_classes(entry, X[train], seen, params)
    prior = share = entry.prior
    if entry.prior is None and n_classes == 2:
        share = estimate_share(TrainingData(X[train], seen.rows, CPU), seen, rng)
        prior = usable_share(share)
    if n_classes == 2:
        withheld = vet_pairs(TrainingData(X, everything.rows, CPU), everything, rng)
    else:
        withheld = _vet_pairs_of_many_classes(X[test], held_out, n_classes)
    if withheld is None and not _has_kinds_of(held_out, everything):
        withheld = Reason.NOTHING_HELD_OUT.explain()
    info = DatasetInfo(
        pairs=len(seen.pairs),
        unlabeled=len(seen.unlabeled),
        source_rows=len(points),
        used_rows=len(train) + len(test),
        n_classes=n_classes,
        prior=prior,
        share=share,
        labelled=False,
        classes=list(range(n_classes)),
        withheld=None if withheld is None else withheld.sentences,
    )
    return SplitDataset(
        rows=X[train],
        draws=[seen] * params.seeds,
        truth={"X_test": X[test], **held_out.sets},
        info=info,
        encoding=encoding,
    )


def _count_classes(entry: AnsweredPairs, X: NDArray[Any], seen: Supervision, params: Params) -> int:
    """From the training pairs, once for all methods. One kind of answer alone cannot tell."""
    if entry.classes != "auto":
        return entry.classes
    if entry.prior is not None or not seen.has_both_kinds:
        return 2
    counter = PairClassifier(random_state=params.pairs.seed, device=params.device)
    with without_data_warnings(but=ClassCountWarning):
        return counter.fit(X, **seen.fit_keywords).n_classes_


def _vet_pairs_of_many_classes(
    X: NDArray[Any], held_out: Supervision, n_classes: int
) -> Withheld | None:
    """Clusters serve as the predictions that the tests need, since they have seen no answer."""
    if not held_out.has_both_kinds or len(held_out.rows) < n_classes:
        return Reason.NOTHING_HELD_OUT.explain()
    k_means = KMeansReference(n_classes=n_classes, random_state=0, device="cpu")
    clusters = k_means.fit(X, **held_out.sets).predict(X)
    pairs = held_out.pairs
    return check_many_classes(
        X, PredictedPairs(pairs, held_out.answers > 0, clusters[pairs], n_classes)
    )


def _has_kinds_of(part: Supervision, whole: Supervision) -> bool:
    return len(part.pairs) > 0 and part.has_both_kinds == whole.has_both_kinds


def _within(supervision: Supervision, is_inside: NDArray[np.bool_]) -> Supervision:
    """The pairs and the unlabeled rows that lie wholly among the marked rows."""
    unlabeled = supervision.unlabeled[is_inside[supervision.unlabeled]]
    first_rows, second_rows = supervision.pairs.T
    return supervision.select(is_inside[first_rows] & is_inside[second_rows], unlabeled)


def _split_labelled(entry: LabelledTable, params: Params) -> SplitDataset:
    """Every row trains or tests, unless the entry asks for a `prior` or for fewer rows."""
    points = load_points(entry)
    assert points.labels is not None
    if entry.classes is None:
        y, classes = _two_classes(entry, points.labels)
    else:
        y, classes = _many_classes(entry, points.labels, entry.classes)
    originals = find_copies(entry, points)
    is_copy = (originals != np.arange(len(y))) & (y[originals] == y)
    if is_copy.any():
        warn_data(
            f"{is_copy.sum():,} row(s) of {entry.table} are copies of others, and count once."
        )
    kept = np.flatnonzero((y != _LEFT_OUT) & ~is_copy)
    test_share = params.pairs.test_share
    if entry.prior is None:
        test_share = min(test_share, params.pairs.most_test_rows / len(kept))
    train, test = split_positions(
        y[kept],
        prior=entry.prior,
        test_share=test_share,
        most_test_rows=params.pairs.most_test_rows,
        rng=split_rng(params),
    )
    train, test = kept[train], kept[test]

    prior = entry.prior or (float(y[train].mean()) if len(classes) == 2 else None)
    n_pairs, n_unlabeled = _sizes(entry, most_rows(y[train], prior))
    info = DatasetInfo(
        pairs=n_pairs,
        unlabeled=n_unlabeled,
        source_rows=len(points),
        used_rows=2 * n_pairs + n_unlabeled + len(test),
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
    by_key = {cell_key(label): label for label, _ in counts.most_common()}
    for label in named:
        if cell_key(label) not in by_key:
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
        classes = [by_key[cell_key(label)] for label in wanted]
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

    negative = [by_key[cell_key(label)] for label in entry.negative]
    others = [label for label in by_key.values() if label not in negative]
    positive = [by_key[cell_key(label)] for label in entry.positive] or others[:1]
    negative = negative or [label for label in others if label not in positive]
    code = dict.fromkeys(negative, 0) | dict.fromkeys(positive, 1)
    y = np.array([code.get(label, _LEFT_OUT) for label in labels], np.int8)
    is_one_label_each = len(negative) == len(positive) == 1
    return y, negative + positive if is_one_label_each else [0, 1]
