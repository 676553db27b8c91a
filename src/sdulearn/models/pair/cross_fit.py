"""What every way of fitting returns: a model of all the pairs, and one for each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.core.types import Positions
from sdulearn.models.pair.problem import PairProblem, Sample
from sdulearn.models.pair.scores import as_logits, class_probabilities

ALL = slice(None)
_TEMPERATURES = (1.5, 2.5)


class Models(Protocol):
    """Fitted functions of one kind, which name the classes alike."""

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        """(n_models, n_scores, n_rows), in float32, at rows of the training data."""

    def scaled(self, factor: float) -> Self:
        """The functions, times a `factor`."""


ModelsT_co = TypeVar("ModelsT_co", bound=Models, covariant=True)


@dataclass(frozen=True, kw_only=True)
class CrossFit(Generic[ModelsT_co]):
    """Model 0 is fitted on all of a sample. Model k + 1 has seen no row of fold k."""

    sample: Sample
    models: ModelsT_co
    scores: Tensor
    """(n_models, n_scores, n_rows): at the sample's rows."""
    answer_params: Tensor
    """(n_models, n_answer_params): the likelihood's own unknowns."""
    history: Sequence[float]
    """The objective of model 0, at the start and after each iteration."""
    converged: bool
    is_judged_across_folds: bool = False
    """Whether a pair whose rows lie in two folds is held out too, each row by its own fold's model.
    That needs the models to agree on their classes, and gives several times as many pairs."""

    @property
    def n_folds(self) -> int:
        return len(self.scores) - 1

    @property
    def guide(self) -> int:
        """The model that may steer later fits. It leaves the first fold fit for validating them."""
        return min(1, self.n_folds)

    @cached_property
    def held_out_losses(self) -> Tensor:
        """The Brier score of each held-out pair and label, under the model that has not seen it."""
        return self._held_out_losses(self.scores)

    @cached_property
    def loss(self) -> float:
        """Their mean, which is NaN if there are no folds."""
        return float(self.held_out_losses.mean())

    @cached_property
    def tempered_loss(self) -> float:
        """The loss at the best of a few temperatures, which forgives a model for being too sure."""
        softened = (self._held_out_losses(self.scores / t).mean() for t in _TEMPERATURES)
        return min(self.loss, *map(float, softened))

    @cached_property
    def is_out_of_fold(self) -> Tensor:
        """(n_terms,): whether each row of a term is in one of the folds, the same or not."""
        is_held_out = self.sample.in_folds[: self.n_folds].any(dim=0)
        pairs, labels = self.sample.likelihood.pairs, self.sample.likelihood.labels
        of_pairs = [] if pairs is None else [is_held_out[pairs.pairs].all(dim=1)]
        return torch.cat(of_pairs + ([] if labels is None else [is_held_out[labels.rows]]))

    def out_of_fold_scores(self) -> Tensor:
        """(n_scores, n_rows): at the sample's rows, by the model that has not seen each, or 0."""
        return self._out_of_fold(self.scores)

    def scaled(self, factor: float) -> Self:
        return replace(self, models=self.models.scaled(factor), scores=self.scores * factor)

    def scores_at(self, rows: Positions, models: slice = ALL) -> Tensor:
        """(n_models, n_scores, n_rows), at any rows of the training data."""
        if rows is self.sample.rows:
            return self.scores[models]
        places, is_known = self._places_of(rows)
        scores = self.scores[models][..., places]
        if not is_known.all():
            scores[..., np.flatnonzero(~is_known)] = self.models.scores(rows[~is_known], models)
        return scores

    def out_of_fold_logits(self, problem: PairProblem, rows: Positions) -> NDArray[np.float64]:
        """(n_rows, n_classes): for rows of the folds, each by the model that has not seen it."""
        logits = np.empty((len(rows), problem.n_classes))
        for fold, in_fold in enumerate(problem.in_folds(rows, self.n_folds)):
            logits[in_fold] = logits_of(self, rows[in_fold], model=1 + fold)
        return logits

    def beliefs(self, rows: Positions, model: int) -> Tensor:
        """(n_classes, n_rows): a model's probabilities, with what its own answers add to them."""
        beliefs = class_probabilities(self.scores_at(rows, slice(model, model + 1))[0])
        pairs = self.sample.likelihood.pairs
        if pairs is not None:
            mask = self.sample.training[model, : len(pairs.answers)]
            posterior = pairs.posterior(self.scores[model], self.answer_params[model], mask)
            places, is_known = self._places_of(rows)
            beliefs[:, np.flatnonzero(is_known)] = posterior[:, places[is_known]]
        return beliefs

    def _held_out_losses(self, scores: Tensor) -> Tensor:
        likelihood = self.sample.likelihood
        if self.is_judged_across_folds:
            params = self.answer_params[1:].mean(dim=0, keepdim=True)
            (losses,) = likelihood.brier_scores(self._out_of_fold(scores)[None], params)
            return losses[self.is_out_of_fold]
        losses = likelihood.brier_scores(scores, self.answer_params)
        return losses[1:][self.sample.held_out[: self.n_folds]]

    def _out_of_fold(self, scores: Tensor) -> Tensor:
        return (scores[1:] * self.sample.in_folds[: self.n_folds, None]).sum(dim=0)

    def _places_of(self, rows: Positions) -> tuple[Positions, NDArray[np.bool_]]:
        """Each row's index among the sample's, and whether it is there at all."""
        known = self.sample.rows
        places = np.searchsorted(known, rows).clip(max=len(known) - 1)
        return places, known[places] == rows


def logits_of(fit: CrossFit[Models], rows: Positions, model: int = 0) -> NDArray[np.float64]:
    """(n_rows, n_classes), by one model."""
    (scores,) = fit.scores_at(rows, slice(model, model + 1))
    return as_logits(scores).T.double().cpu().numpy()
