"""What stays the same through one fit, and the samples of its pairs that the search works on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.core.arrays import to_device
from sdulearn.core.folds import Folds
from sdulearn.core.labels import Labels, with_n_classes
from sdulearn.core.lbfgs import Stopping
from sdulearn.core.pairs import Supervision, evenly_spaced
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Positions
from sdulearn.models.pair.likelihood import LabelTerms, Likelihood, PairTerms

# Each fold is one more model to fit, so folds are used only until they hold out this many pairs.
ENOUGH_HELD_OUT_PAIRS = 4000
# Enough pairs to rank kernels, and few enough to try many.
_MIN_SEARCH_PAIRS = 2500
# Many classes get this many similar pairs each, up to a number of pairs that is affordable.
_SIMILAR_PAIRS_PER_CLASS = 20
_MAX_SEARCH_PAIRS = 10_000
# On many rows, iterations are dear and the late ones no longer change predictions.
_TOL_PER_ROW = 1e-7
_TOL_RANGE = (3e-3, 2e-2)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The estimator's parameters that the engine reads. None leaves the choice to it."""

    max_iter: int
    gamma: float | None = None
    alpha: float | None = None
    n_components: int | None = None
    local: bool | None = None
    tol: float | None = None

    @property
    def asks_for_kernel(self) -> bool:
        """Whether they describe one kernel model, which so has no rivals."""
        return any([self.gamma, self.alpha, self.n_components, self.local])


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Some or all of the pairs and labels. A fit on it makes a model of all, and one a fold."""

    rows: Positions
    """(n_rows,): the positions in X of the paired and the labelled rows, in order."""
    likelihood: Likelihood
    training: Tensor
    """(1 + n_folds, n_terms): the terms that each model trains on. The first model has them all."""
    held_out: Tensor
    """(n_folds, n_terms): the terms that each fold's model is validated on."""
    in_folds: Tensor
    """(n_folds, n_rows): the rows that each fold's model has not seen."""

    @property
    def n_models(self) -> int:
        return len(self.training)

    @cached_property
    def n_members(self) -> int:
        return int(self.likelihood.count_members(self.training[:1]))

    def alpha_for(self, C: float) -> float:
        """The penalty that amounts to an SVM's `C`, which carries over to samples of any size."""
        return 1 / (C * self.n_members)


@dataclass(frozen=True, kw_only=True)
class PairProblem:
    """The rows, what is known about them, the folds, the settings and the random state."""

    data: TrainingData
    supervision: Supervision
    labels: Labels
    """The known labels. Their `classes` are those to fit."""
    folds: Folds | None
    """None if no pairs could be held out. Then nothing is searched and nothing estimated."""
    ranks: Positions
    """(n_pairs,): from `stratified_ranks`. Samples are the first pairs by rank, so they nest."""
    settings: Settings
    rng: np.random.Generator
    on_fit: Callable[[], object] = lambda: None
    """Called after each run of a solver, to show progress."""
    are_neighbours: bool = False
    """Whether the pairs are of near neighbours, with too few random ones to go by."""
    is_supervised: bool = False
    """Whether the labels of the paired rows take the place of the answers, as in a reference."""
    needs_restarts: bool = False
    """Whether even two classes have local optima, as with pairs that were not drawn at random."""
    relative_gamma: float = 1.0
    """The gamma of a fit that searches for none, over the median squared distance."""

    @property
    def n_classes(self) -> int:
        return len(self.labels.classes)

    @property
    def n_pairs(self) -> int:
        return len(self.ranks)

    @property
    def n_search_pairs(self) -> int:
        """The size of the sample on which a search begins."""
        wanted = _SIMILAR_PAIRS_PER_CLASS * self.n_classes**2
        return min(max(wanted, _MIN_SEARCH_PAIRS), _MAX_SEARCH_PAIRS)

    @property
    def is_searched(self) -> bool:
        """Whether there are folds to judge by, and a gamma or an alpha left to choose."""
        return self.folds is not None and not (self.settings.gamma and self.settings.alpha)

    @property
    def is_open_contest(self) -> bool:
        """Whether there are folds to judge by, and no setting that asks for one kernel model."""
        return self.folds is not None and not self.settings.asks_for_kernel

    @property
    def has_labels_of_each_class(self) -> bool:
        """And answers beside them."""
        return not self.is_supervised and len(np.unique(self.labels.codes)) == self.n_classes

    def with_classes(self, n_classes: int) -> "PairProblem":
        """The problem of finding so many classes, if the labels name no more than that."""
        return replace(self, labels=with_n_classes(self.labels, n_classes))

    def in_folds(self, rows: Positions, n_folds: int) -> NDArray[np.bool_]:
        """(n_folds, n_rows): whether each of the rows is in each of the first folds."""
        if self.folds is None:
            return np.empty((0, len(rows)), bool)
        return self.folds.fold_of_row[rows] == np.arange(n_folds)[:, None]

    def held_out(self, n_folds: int) -> Supervision:
        """The pairs that lie within one of the first folds, and those folds' unlabeled rows."""
        first, second = (self.in_folds(rows, n_folds) for rows in self.supervision.pairs.T)
        unlabeled = self.supervision.unlabeled
        unlabeled = unlabeled[self.in_folds(unlabeled, n_folds).any(axis=0)]
        return self.supervision.select(np.logical_or.reduce(first & second), unlabeled)

    def final_stopping(self, n_rows: int) -> Stopping:
        """When to stop a fit, on this many rows, whose model the user may get."""
        tol = self.settings.tol or float(np.clip(n_rows * _TOL_PER_ROW, *_TOL_RANGE))
        return Stopping(max_iter=self.settings.max_iter, tol=tol)

    def sample(self, max_pairs: int) -> Sample:
        """The first pairs by rank, and their share of the known labels."""
        return self.full_sample if max_pairs >= self.n_pairs else self._sample(max_pairs)

    @cached_property
    def full_sample(self) -> Sample:
        return self._sample(self.n_pairs)

    def _sample(self, n_pairs: int) -> Sample:
        device = self.data.device
        supervision = self.supervision.select(self.ranks < n_pairs)
        labelled = self._labels_for(supervision)
        labelled_rows = self.labels.rows[labelled]
        rows, local = replace(supervision, unlabeled=labelled_rows).compact()

        n_folds = self._count_folds(supervision.pairs)
        # A pair whose rows lie in two folds is held out in neither.
        first, second = (self.in_folds(members, n_folds) for members in supervision.pairs.T)
        in_fold = self.in_folds(labelled_rows, n_folds)
        unseen, held_out = in_fold, in_fold
        pair_terms = label_terms = None
        if not self.is_supervised:
            pair_terms = self._pair_terms(local)
            unseen = np.hstack([first | second, in_fold])
            held_out = np.hstack([first & second, in_fold])
        if len(labelled):
            classes = to_device(self.labels.codes[labelled], device)
            label_terms = LabelTerms.of(to_device(local.unlabeled, device), classes, self.n_classes)

        training = np.vstack([np.ones(unseen.shape[1], bool), ~unseen])
        return Sample(
            rows=rows,
            likelihood=Likelihood(n_classes=self.n_classes, pairs=pair_terms, labels=label_terms),
            training=to_device(training, device),
            held_out=to_device(held_out, device),
            in_folds=to_device(self.in_folds(rows, n_folds), device),
        )

    def _pair_terms(self, supervision: Supervision) -> PairTerms:
        def tensor(values: NDArray[np.float64]) -> Tensor:
            return torch.from_numpy(values).float().to(self.data.device)

        votes = supervision.votes
        return PairTerms(
            pairs=to_device(supervision.pairs, self.data.device),
            answers=tensor(supervision.answers),
            n_classes=self.n_classes,
            reliability=None if votes is None else tensor(votes.reliability),
            are_neighbours=self.are_neighbours and self.n_classes == 2,
        )

    def _labels_for(self, supervision: Supervision) -> Positions:
        """Indices into the labels, for a sample with these pairs."""
        if self.is_supervised:
            return np.flatnonzero(np.isin(self.labels.rows, supervision.pairs))
        n_labels = len(self.labels.rows)
        share = len(supervision.answers) / self.n_pairs
        return evenly_spaced(np.arange(n_labels), max(round(share * n_labels), _MIN_SEARCH_PAIRS))

    def _count_folds(self, pairs: Positions) -> int:
        """As few folds as hold out enough of these pairs."""
        if self.folds is None:
            return 0
        first, second = self.folds.fold_of_row[pairs].T
        n_held_out = np.bincount(first[first == second], minlength=self.folds.count).cumsum()
        return min(int(np.searchsorted(n_held_out, ENOUGH_HELD_OUT_PAIRS)) + 1, self.folds.count)


def stratified_ranks(answers: NDArray[np.float64], rng: np.random.Generator) -> Positions:
    """A random rank for each pair, such that the lowest n hold both answers in proportion."""
    quantiles = np.empty(len(answers))
    for kind in (answers > 0, answers < 0):
        quantiles[kind] = rng.permutation(kind.sum()) / kind.sum()
    ranks = np.empty(len(answers), np.int64)
    ranks[quantiles.argsort()] = np.arange(len(answers))
    return ranks
