"""Cross-validation on pairs, and the label-free score by which a search compares settings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import optuna
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from sdulearn.attacks import pgd
from sdulearn.core.copies import count_once
from sdulearn.core.errors import InputError, without_data_warnings
from sdulearn.core.folds import make_folds
from sdulearn.core.labels import check_labels
from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Indices, Mask, Matrix
from sdulearn.evaluation.assessment import Assessment, assess
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.evaluation.metrics import class_indices, class_logits, matching_names
from sdulearn.evaluation.risks import label_free_error
from sdulearn.evaluation.scorers import ManyClassPairScorer, needed_rows
from sdulearn.expansions.capabilities import Differentiable, HasNetwork

# Every fold of every trial is attacked, so the attack is a short one.
_PGD_STEPS = 5


@dataclass(frozen=True)
class FoldEstimate:
    """Accuracies from held-out pairs. Of two classes they are unbiased, and may leave [0, 1]."""

    clean: float
    attacked: float | None


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Clean accuracy or, if `epsilon` is above 0, its blend with the accuracy under PGD."""

    prior: float | None
    """The share of class 1, or None for many classes. All trials share it, so that they compare."""
    wrong_answers: float = 0.0
    epsilon: float = 0.0
    norm: str = "l2"
    attacked_weight: float = 0.0

    @ignoring_outside_rows()
    def estimate(self, model: Any, X: Matrix, held_out: Supervision) -> FoldEstimate:
        """Estimate a model's accuracies from pairs of rows of `X` that it has not seen."""
        rows, pairs = needed_rows(held_out)
        X = X[rows]
        predicted = model.predict(X)
        indices = class_indices(predicted, model.classes_)
        accuracy = partial(self._accuracy, pairs, indices, n_classes=len(model.classes_))
        clean = accuracy(flipped=np.zeros(len(rows), bool))
        if self.epsilon == 0 or not isinstance(model, Differentiable | HasNetwork):
            return FoldEstimate(clean, attacked=None)

        # Whatever a row's class is, it is lost if its prediction can be flipped.
        moved = pgd(
            model,
            X,
            predicted,
            epsilon=self.epsilon,
            norm=self.norm,
            n_steps=_PGD_STEPS,
            n_restarts=0,
        )
        return FoldEstimate(clean, attacked=accuracy(flipped=model.predict(moved) != predicted))

    def _accuracy(
        self, pairs: Supervision, predicted: Indices, *, flipped: Mask, n_classes: int
    ) -> float:
        if self.prior is None or n_classes > 2:
            scorer = ManyClassPairScorer(
                pairs, n_classes=n_classes, wrong_answers=self.wrong_answers
            )
            return scorer.accuracy(predicted, survives_attack=~flipped)
        return 1 - label_free_error(pairs, self.prior, predicted == 1, flipped, self.wrong_answers)

    def score(self, estimate: FoldEstimate) -> float:
        attacked = estimate.clean if estimate.attacked is None else estimate.attacked
        return (1 - self.attacked_weight) * estimate.clean + self.attacked_weight * attacked

    @property
    def is_blend(self) -> bool:
        return self.epsilon > 0 and self.attacked_weight > 0


class NoFoldsError(InputError):
    """The pairs are too few, or share too many rows, for any to be held out."""


@dataclass(frozen=True)
class TrialResult:
    """A trial's means over the folds that it ran."""

    estimate: FoldEstimate
    score: float
    n_folds: int
    pruned: bool

    def for_optuna(self) -> float:
        """The value for an objective to return. A pruned trial raises, as Optuna expects."""
        if self.pruned:
            raise optuna.TrialPruned
        return self.score


class CrossValidation:
    """A subsample of the pairs, in folds that share no row. It is made once for all trials.

    `y` holds any labels that the estimator learns from. Those of held-out pairs are hidden.
    """

    def __init__(
        self,
        X: Matrix,
        supervision: Supervision,
        y: ArrayLike | None = None,
        *,
        n_folds: int,
        max_pairs: int,
        seed: int,
    ) -> None:
        rng = np.random.default_rng(seed)
        sample = count_once(X, supervision)[0].at_most(max_pairs, rng)
        if y is not None:
            # Rows with a label must not be lost to the subsample.
            known = check_labels(y, X.shape[0], n_classes=None)
            labelled = np.intersect1d(known.rows, supervision.unlabeled)
            every_pair = np.ones(len(sample.pairs), bool)
            sample = sample.select(every_pair, np.union1d(sample.unlabeled, labelled))
        rows, sample = sample.compact()
        self.X = X[rows]
        self.supervision = sample
        self.y = None if y is None else np.asarray(y, dtype=object)[rows]
        try:
            self.folds = list(make_folds(sample, n_folds, rng))
        except InputError as error:
            raise NoFoldsError(str(error)) from None

    def fold_models(self, estimator: Any) -> Iterator[tuple[Any, Supervision]]:
        """Fit a clone on each fold in turn, and yield it with what it has not seen."""
        for train, held_out in self.folds:
            y = None
            if self.y is not None:
                y = self.y.copy()
                y[held_out.pairs] = None
            # A search tries poor settings on purpose. The final fit warns about its own.
            with without_data_warnings():
                model = clone(estimator).fit(self.X, y, **train.fit_keywords)
            yield model, held_out

    def run_trial(self, trial: optuna.Trial, estimator: Any, scoring: Scoring) -> TrialResult:
        """Score the estimator fold by fold, until the folds end or Optuna prunes the trial."""
        estimates: list[FoldEstimate] = []
        for fold, (model, held_out) in enumerate(self.fold_models(estimator)):
            estimates.append(scoring.estimate(model, self.X, held_out))
            trial.report(scoring.score(_mean(estimates)), step=fold)
            if len(estimates) < len(self.folds) and trial.should_prune():
                break
        mean = _mean(estimates)
        pruned = len(estimates) < len(self.folds)
        return TrialResult(mean, scoring.score(mean), len(estimates), pruned)

    def assess(
        self,
        models: Iterable[tuple[Any, Supervision]],
        *,
        prior: float | None,
        wrong_answers: float = 0.0,
    ) -> Assessment:
        """Assess some `fold_models` as one. Only if they have two classes, give their `prior`."""
        logits = self._out_of_fold_logits(models, are_named_alike=prior is not None)
        parts = [held_out.drawn_at_random() for _, held_out in self.folds]
        held_out = Supervision(
            similar=np.concatenate([part.similar for part in parts]),
            dissimilar=np.concatenate([part.dissimilar for part in parts]),
            unlabeled=np.concatenate([part.unlabeled for part in parts]),
        )
        return assess(
            self.X,
            self.supervision,
            held_out,
            lambda rows: logits[rows],
            rng=np.random.default_rng(0),
            prior=prior,
            wrong_answers=wrong_answers,
        )

    @ignoring_outside_rows()
    def _out_of_fold_logits(
        self, models: Iterable[tuple[Any, Supervision]], *, are_named_alike: bool
    ) -> NDArray[np.float64]:
        """(n_rows, n_classes): each held-out row's logits, by the model that did not see it.

        Unless the models name their classes alike, these are matched to the first model's.
        """
        by_fold = [(class_logits(model, self.X), held_out.rows) for model, held_out in models]
        first_classes = by_fold[0][0].argmax(axis=1)
        n_classes = max(logits.shape[1] for logits, _ in by_fold)
        # A class that a fold's model lacks must never win on that fold.
        lowest = min(logits.min() for logits, _ in by_fold) - 1
        pooled = np.full((self.X.shape[0], n_classes), lowest, np.float64)
        for logits, rows in by_fold:
            names = np.arange(logits.shape[1])
            if not are_named_alike:
                names = matching_names(logits.argmax(axis=1), first_classes, len(names))
            pooled[np.ix_(rows, names)] = logits[rows]
        return pooled


def _mean(estimates: list[FoldEstimate]) -> FoldEstimate:
    attacked = [estimate.attacked for estimate in estimates if estimate.attacked is not None]
    return FoldEstimate(
        clean=fmean(estimate.clean for estimate in estimates),
        attacked=fmean(attacked) if attacked else None,
    )
