"""A user's table and people's answers on pairs of its rows. Held-out pairs stand in for labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.backend.devices import CPU
from sdulearn.backend.training_data import TrainingData
from sdulearn.errors import InputError
from sdulearn.estimation.assumptions import check_many_classes
from sdulearn.estimation.matched_accuracy import PredictedPairs
from sdulearn.estimation.reasons import Reason, Withheld
from sdulearn.estimators.pointwise import usable_share
from sdulearn.estimators.references import KMeansReference
from sdulearn.pipeline.artifacts.dataset_info import DatasetInfo
from sdulearn.pipeline.artifacts.layout import ledger_file
from sdulearn.pipeline.own_data.encoding import encode, load_answered
from sdulearn.pipeline.own_data.ledger import read_ledger, write_ledger
from sdulearn.pipeline.params import AnsweredPairs, Params
from sdulearn.pipeline.splits import SplitDataset, split_rng
from sdulearn.solvers.pilot_estimates import estimate_share, vet_pairs
from sdulearn.supervision.folds import make_folds
from sdulearn.supervision.pairs import Supervision


def split_answered(dataset: str, entry: AnsweredPairs, params: Params) -> SplitDataset:
    """The pairs that are held out share no row with those that train, in this run or any other.

    Only random pairs are held out. A chosen pair trains, unless one of its rows is held out.
    """
    task = load_answered(entry)
    points = task.points
    everything = task.supervision(has_two_classes=entry.classes == 2)
    at_random = everything.drawn_at_random()
    if not len(at_random.pairs):
        raise InputError(
            f"Every pair in {entry.pairs} is marked as chosen, so none can be held out to compare "
            "the methods. Answer 100 random pairs."
        )
    ids = points.ids or [str(position) for position in range(len(points))]

    rng = split_rng(params)
    n_folds = max(round(1 / params.pairs.test_share), 2)
    file = ledger_file(dataset, seed=params.pairs.seed, n_folds=n_folds)
    ledger = read_ledger(file)
    first_fold = make_folds(everything, n_folds, rng).fold_of_row == 0
    first_fold[np.setdiff1d(everything.pairs, at_random.pairs)] = False
    is_held_out = ledger.deal(ids, everything.pairs, links=at_random.pairs, proposed=first_fold)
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
    write_ledger(file, ledger.updated(ids, everything.pairs, is_held_out))

    prior = share = entry.prior
    if entry.prior is None and entry.classes == 2:
        share = estimate_share(TrainingData(X[train], seen.rows, CPU), seen, rng)
        prior = usable_share(share)
    if entry.classes == 2:
        withheld = vet_pairs(TrainingData(X, everything.rows, CPU), everything, rng)
    else:
        withheld = _vet_pairs_of_many_classes(X[test], held_out, entry.classes)
    if withheld is None and not _has_kinds_of(held_out, everything):
        withheld = Reason.NOTHING_HELD_OUT.explain()
    info = DatasetInfo(
        pairs=len(seen.pairs),
        unlabeled=len(seen.unlabeled),
        n_classes=entry.classes,
        prior=prior,
        share=share,
        labelled=False,
        classes=list(range(entry.classes)),
        withheld=None if withheld is None else withheld.sentences,
    )
    return SplitDataset(
        rows=X[train],
        draws=[seen] * params.seeds,
        truth={"X_test": X[test], **held_out.sets},
        info=info,
        encoding=encoding,
    )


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
