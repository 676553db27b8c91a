"""Newton boosting of the likelihood by LightGBM, for several models of one sample in step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.lbfgs import Stopping
from sdulearn.core.types import Matrix, Positions
from sdulearn.models.pair.cross_fit import ALL, CrossFit, Models
from sdulearn.models.pair.forest import N_THREADS, Forest, for_lightgbm, import_lightgbm
from sdulearn.models.pair.likelihood import fit_answer_params
from sdulearn.models.pair.problem import PairProblem, Sample
from sdulearn.models.pair.scores import score_probabilities

_PARAMS = {
    "objective": "none",
    "verbose": -1,
    # The same trees for any number of threads.
    "deterministic": True,
    "force_col_wise": True,
    "min_data_in_leaf": 10,
    # So that leaves of sure rows, with next to no curvature, stay small.
    "lambda_l2": 1.0,
    # Each tree sees a random part of the features, which makes the trees differ.
    "feature_fraction": 0.8,
    "feature_pre_filter": False,
}
# With fewer rows, LightGBM's threads wait for each other for longer than they work.
_MIN_ROWS_FOR_THREADS = 50_000
# Keeps Newton's step finite at rows of which the model is sure.
_MIN_CURVATURE = 1e-3
# After each stage, the answer parameters are refitted and the held-out loss is taken.
_ROUNDS_PER_STAGE = 10
# They move little from one stage to the next.
_ANSWER_STOPPING = Stopping(max_iter=4, tol=1e-4)


@dataclass(frozen=True, kw_only=True)
class Forests:
    """Models of boosted trees."""

    X: Matrix
    forests: Sequence[Forest]
    n_leaves: int
    n_rounds: int
    """On the likelihood, after those that followed the pilot."""

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        X = self.X[rows]
        scores = [np.atleast_2d(forest.scores(X).T) for forest in self.forests[models]]
        return torch.from_numpy(np.stack(scores)).float()

    def scaled(self, factor: float) -> "Forests":
        forests = [replace(forest, factor=forest.factor * factor) for forest in self.forests]
        return replace(self, forests=forests)


@dataclass(frozen=True)
class Pilot:
    """A fit of some of the pairs, and the number of rounds for which the trees follow it."""

    fit: CrossFit[Models]
    n_rounds: int


@dataclass(frozen=True, kw_only=True)
class TreeSample:
    """A sample, with its features binned once for all the models that are fitted to it."""

    X: Matrix
    sample: Sample
    dataset: Any
    """LightGBM's, of the sample's rows."""
    params: dict[str, Any]
    pilot: Pilot | None
    """None for a likelihood that needs no start."""

    @classmethod
    def of(cls, problem: PairProblem, pilot: Pilot | None, learning_rate: float) -> "TreeSample":
        X = problem.data.X
        sample = problem.full_sample
        n_threads = N_THREADS if len(sample.rows) >= _MIN_ROWS_FOR_THREADS else 1
        params = _PARAMS | {"seed": int(problem.rng.integers(2**31)), "num_threads": n_threads}
        dataset = import_lightgbm().Dataset(for_lightgbm(X[sample.rows]), params=params).construct()
        params |= {"learning_rate": learning_rate, "num_class": sample.likelihood.n_scores}
        return cls(X=X, sample=sample, dataset=dataset, params=params, pilot=pilot)


@dataclass(frozen=True, kw_only=True)
class Stage:
    """Where the models stand after some rounds."""

    n_rounds: int
    scores: Tensor
    answer_params: Tensor
    n_iterations: list[int]
    """LightGBM's count for each model. It includes the pilot's rounds, and skips idle ones."""


class Boosting:
    """Boosts those of a sample's models that the slice `models` picks.

    A row's gradient is that of the likelihood. Its curvature is p(1 − p) for each term that it is
    in, which a label would give: the true one is often negative, and this is EM's bound on it.
    """

    def __init__(self, binned: TreeSample, models: slice, n_leaves: int) -> None:
        self._binned = binned
        self._models = models
        self._n_leaves = n_leaves
        self._likelihood = binned.sample.likelihood
        self._masks = binned.sample.training[models].float()
        self._n_uses = _count_uses(binned.sample, self._masks)
        params = binned.params | {"num_leaves": n_leaves}
        self._boosters = [import_lightgbm().Booster(params, binned.dataset) for _ in self._masks]

    def stages(self, max_rounds: int) -> Iterator[Stage]:
        """Follow the pilot, and then the likelihood for up to `max_rounds` rounds."""
        likelihood = self._likelihood
        scores = torch.zeros_like(self._n_uses).repeat(1, likelihood.n_scores, 1)
        if self._binned.pilot is not None:
            scores = self._follow(self._binned.pilot, scores)
        params = likelihood.initial_params(scores).repeat(len(scores), 1)
        yield self._stage(0, scores, params)

        # A row that a model holds out may still count in a prior on the mean score.
        is_used = self._n_uses > 0
        for n_rounds in range(1, max_rounds + 1):
            gradient = likelihood.loss(scores, params, self._masks).grad_scores
            scores = self._grow(gradient * is_used, self._n_uses * _curvature(scores))
            if n_rounds % _ROUNDS_PER_STAGE == 0 or n_rounds == max_rounds:
                params, _ = fit_answer_params(
                    likelihood, scores, self._masks, params, _ANSWER_STOPPING
                )
                yield self._stage(n_rounds, scores, params)

    def forests(self, stage: Stage) -> Forests:
        """Each model's trees, as they stood at `stage`."""
        order = list(range(self._likelihood.n_classes))
        forests = [
            Forest(booster.model_to_string(num_iteration=count), order)
            for booster, count in zip(self._boosters, stage.n_iterations, strict=True)
        ]
        return Forests(
            X=self._binned.X, forests=forests, n_leaves=self._n_leaves, n_rounds=stage.n_rounds
        )

    def _stage(self, n_rounds: int, scores: Tensor, params: Tensor) -> Stage:
        counts = [booster.current_iteration() for booster in self._boosters]
        return Stage(n_rounds=n_rounds, scores=scores, answer_params=params, n_iterations=counts)

    def _follow(self, pilot: Pilot, scores: Tensor) -> Tensor:
        """Some rounds of cross-entropy against each model's own pilot, on that pilot's rows."""
        places = np.searchsorted(self._binned.sample.rows, pilot.fit.sample.rows)
        targets = torch.zeros_like(scores)
        targets[..., places] = score_probabilities(pilot.fit.scores[self._models][: len(scores)])
        weights = torch.zeros_like(self._n_uses)
        weights[..., places] = 1
        weights *= self._n_uses > 0
        for _ in range(pilot.n_rounds):
            gradient = score_probabilities(scores) - targets
            scores = self._grow(weights * gradient, weights * _curvature(scores))
        return scores

    def _grow(self, gradient: Tensor, curvature: Tensor) -> Tensor:
        """Add a tree to each score of each model, and return the new scores."""
        scores = torch.empty_like(gradient)
        for model, booster in enumerate(self._boosters):
            # LightGBM wants the classes last, and no axis for a single score.
            derivatives = [values[model].squeeze(0).numpy().T for values in (gradient, curvature)]
            booster.update(fobj=lambda *_, derivatives=derivatives: derivatives)
            _copy_scores(booster, out=scores[model])
        return scores


def _curvature(scores: Tensor) -> Tensor:
    probabilities = score_probabilities(scores)
    return (probabilities * (1 - probabilities)).clamp_min(_MIN_CURVATURE)


def _count_uses(sample: Sample, masks: Tensor) -> Tensor:
    """(n_models, 1, n_rows): in how many of the pairs and labels that `masks` mark each row is."""
    likelihood = sample.likelihood
    counts = masks.new_zeros(len(masks), len(sample.rows))
    if likelihood.pairs is not None:
        for members in likelihood.pairs.pairs.T:
            counts.index_add_(1, members, masks[:, : likelihood.n_pairs])
    if likelihood.labels is not None:
        counts.index_add_(1, likelihood.labels.rows, masks[:, likelihood.n_pairs :])
    return counts[:, None]


def _copy_scores(booster: Any, *, out: Tensor) -> None:
    """LightGBM keeps the scores of its training rows, and shows them only to a metric."""

    def metric(scores: Any, _dataset: Any) -> list[Any]:
        out.copy_(torch.from_numpy(scores.T))
        return []

    booster.eval_train(metric)
