"""Optuna against the paper's grid: the same ranges, folds and label-free score, on digits.

Fits that differ only in alpha and du_weight share their batches and their random features. So they
run at once, and track only their scores of the rows, which takes the grid from an hour to seconds.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import optuna
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.core.devices import CPU
from sdulearn.core.errors import without_data_warnings
from sdulearn.core.folds import make_folds
from sdulearn.core.kernels import draw_frequencies, fourier_features
from sdulearn.core.pairs import Supervision
from sdulearn.core.progress import progress
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.evaluate import evaluate_model
from sdulearn.evaluation.risks import Risk, flatten, label_free_error, paper_risk
from sdulearn.experiments.draws import SplitDataset
from sdulearn.experiments.paper.printed import QSG
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import GridComparison, SearchOutcome, mean_figures
from sdulearn.model_selection.sampler import make_pruner
from sdulearn.model_selection.search import Search, quiet_optuna
from sdulearn.models.method_table import PLAIN_STEPS
from sdulearn.models.paper.descent import Steps, draw_batches, shrink_and_norm
from sdulearn.models.paper.objectives import LOSSES, RobustRisk, feature_space_radius
from sdulearn.models.spaces import Range, SearchSpace

POWERS = [2.0**power for power in range(-10, 11)]
"""The paper's values of gamma and of alpha."""

# The paper's values of du_weight.
_DU_WEIGHTS = [tenths / 10 for tenths in range(1, 11)]
# The paper's number of folds.
_N_FOLDS = 5
# Optuna may spend this share of the grid's fits.
_SHARE_OF_FITS = 1 / 50
# A fit is random, so the chosen settings are tested by the mean of several.
_N_FINAL_FITS = 5
# The paper's grid has no step size. Both searches get its plain steps, at a middling size.
_STEPS = PLAIN_STEPS | {"learning_rate": 5.0, "average": 0.3}

# At this weight the risk uses all three sets, so its batches serve every other weight.
_MIXED_DU_WEIGHT = 0.5


class Variant(NamedTuple):
    """The settings in which the fits differ."""

    alpha: float
    du_weight: float


def compare_searches(params: Params, split: SplitDataset) -> GridComparison:
    """Tune QSG-ATSDU by the grid and by Optuna, on each seed's pairs, and test both choices."""
    by_grid = []
    by_optuna = []
    for seed, supervision in enumerate(progress(split.draws, "seeds")):
        problem = _TuningProblem(params, split, supervision, seed)
        by_grid.append(_search_grid(problem))
        by_optuna.append(_search_optuna(problem, max_fits=_SHARE_OF_FITS * by_grid[-1].fits))
    return GridComparison(grid=by_grid, optuna=by_optuna)


class _TuningProblem:
    """One seed's pairs, in the folds that both searches use."""

    def __init__(
        self, params: Params, split: SplitDataset, supervision: Supervision, seed: int
    ) -> None:
        self.seed = seed
        self._params = params
        self._split = split
        self._supervision = supervision
        self._folds = list(make_folds(supervision, _N_FOLDS, np.random.default_rng(seed)))

    def fold_scores(self, fold: int, gamma: float, variants: Sequence[Variant]) -> list[float]:
        """Each variant's label-free accuracy on the fold's held-out pairs."""
        train, held_out = self._folds[fold]
        model = self._build({"gamma": gamma}, self.seed)
        all_scores = scores_of_variants(model, variants, self._split.rows, train)
        prior = self._params.pairs.prior
        return [1 - label_free_error(held_out, prior, scores > 0) for scores in all_scores]

    def outcome(self, settings: dict[str, float], *, score: float, n_fits: int) -> SearchOutcome:
        """Fit the settings that a search chose on all the pairs, and test them."""
        X_test, y_test = self._split.truth["X_test"], self._split.truth["y_test"]
        metrics = []
        for seed in range(_N_FINAL_FITS):
            model = self._build(settings, seed)
            with without_data_warnings():  # The metrics say if it predicts one class.
                model.fit(self._split.rows, **self._supervision.sets)
            metrics.append(evaluate_model(model, X_test, y_test).metrics)
        return SearchOutcome(**mean_figures(metrics), fits=n_fits, score=score, settings=settings)

    def _build(self, settings: Mapping[str, float], seed: int) -> Any:
        return self._params.method(QSG).build(
            {**_STEPS, **settings},
            prior=self._params.pairs.prior,
            epsilon=self._params.threat.epsilon,
            norm=self._params.threat.norm,
            device="cpu",
            seed=seed,
        )


def _search_grid(problem: _TuningProblem) -> SearchOutcome:
    variants = [Variant(alpha, du_weight) for alpha, du_weight in product(POWERS, _DU_WEIGHTS)]
    scores = np.empty((_N_FOLDS, len(POWERS), len(variants)))
    for fold in range(_N_FOLDS):
        for row, gamma in enumerate(POWERS):
            scores[fold, row] = problem.fold_scores(fold, gamma, variants)

    means = scores.mean(axis=0)
    best_row, best_column = np.unravel_index(means.argmax(), means.shape)
    settings = {"gamma": POWERS[best_row], **variants[best_column]._asdict()}
    return problem.outcome(settings, score=float(means.max()), n_fits=scores.size)


def _search_optuna(problem: _TuningProblem, max_fits: float) -> SearchOutcome:
    """Run one trial, and then more for as long as a whole one stays within `max_fits`."""
    n_fits = 0

    def objective(trial: optuna.Trial, settings: dict[str, Any]) -> float:
        nonlocal n_fits
        variant = Variant(settings["alpha"], settings["du_weight"])
        scores: list[float] = []
        for fold in range(_N_FOLDS):
            scores += problem.fold_scores(fold, settings["gamma"], [variant])
            n_fits += 1
            trial.report(fmean(scores), fold)
            if len(scores) < _N_FOLDS and trial.should_prune():
                raise optuna.TrialPruned
        return fmean(scores)

    powers = Range(low=min(POWERS), high=max(POWERS), log=True)
    du_weights = Range(low=min(_DU_WEIGHTS), high=max(_DU_WEIGHTS))
    space: SearchSpace = {"gamma": powers, "alpha": powers, "du_weight": du_weights}
    with quiet_optuna():
        study = optuna.create_study(direction="maximize", pruner=make_pruner())
    # A trial takes at least one fit, so the fits run out before the trials do.
    n_trials = int(max_fits) + 1
    search = Search(
        study=study, space=space, objective=objective, n_trials=n_trials, seed=problem.seed
    )

    search.try_one()
    while n_fits + _N_FOLDS <= max_fits and search.try_one():
        pass
    return problem.outcome(study.best_params, score=study.best_value, n_fits=n_fits)


def scores_of_variants(
    model: Any, variants: Sequence[Variant], X: NDArray[Any], supervision: Supervision
) -> NDArray[np.float32]:
    """The (n_variants, n_rows) scores of `X` from a QSGClassifier `model` with plain steps.

    Row i is what `decision_function` returns after a fit with the settings of `variants[i]`. At
    a du_weight of 0 or 1 the risk is the same but the batches are not, as the estimator leaves the
    unused kind of pair out of them.
    """
    data = TrainingData(X, supervision.rows, CPU)
    points = data[np.arange(len(X))]
    _, batch_rng, feature_rng = np.random.default_rng(model.random_state).spawn(3)
    n_averaged = max(1, round(model.average * model.n_steps))
    steps = Steps(model.n_steps, model.learning_rate, n_averaged)
    mixed_risk = paper_risk(supervision, model.prior, _MIXED_DU_WEIGHT)
    batches = draw_batches(mixed_risk, steps.count, model.n_passes, batch_rng)

    alphas = torch.tensor([variant.alpha for variant in variants])
    set_weights = _set_weights(variants, supervision, model.prior)
    radius = feature_space_radius(model.gamma, model.epsilon)

    @torch.vmap
    def evaluate_each(alpha: Any, scores: Tensor, weights: Tensor, norm: Tensor) -> Any:
        return RobustRisk(LOSSES[model.loss], alpha, radius).evaluate(scores, weights, norm)

    scores = points.new_zeros(len(variants), len(X))
    averaged_scores = torch.zeros_like(scores)
    norms = torch.zeros_like(alphas)
    for step, batch in enumerate(batches):
        rows, _ = flatten(batch)
        weights = _row_weights(batch, set_weights)
        _, grad_scores, grad_norms = evaluate_each(alphas, scores[:, rows], weights, norms)

        frequencies = draw_frequencies(
            model.n_components, data.n_features, model.gamma, feature_rng
        )
        features = fourier_features(points, frequencies).flatten(1)
        gradients = grad_scores @ features[rows]
        overlaps = (grad_scores * scores[:, rows]).sum(dim=1)
        squares = gradients.square().sum(dim=1)
        stepped = shrink_and_norm(
            norms.numpy(), steps.size, grad_norms.numpy(), overlaps.numpy(), squares.numpy()
        )
        shrink, norms = (scores.new_tensor(values) for values in stepped)

        scores.mul_(shrink[:, None])
        scores.addmm_(gradients, features.T, alpha=-steps.size)
        averaged_scores.add_(scores, alpha=steps.share(step))
    return averaged_scores.numpy()


def _set_weights(
    variants: Sequence[Variant], supervision: Supervision, prior: float
) -> dict[str, Tensor]:
    """For each set of rows, the (n_variants, 2) weights of its two losses in the risk."""
    weights = {name: np.zeros((len(variants), 2)) for name in supervision.sets}
    for place, variant in enumerate(variants):
        for name, term in paper_risk(supervision, prior, variant.du_weight).items():
            # All rows of a set have the same weights.
            weights[name][place] = term.weights[0]
    return {name: torch.tensor(values).float() for name, values in weights.items()}


def _row_weights(batch: Risk, set_weights: dict[str, Tensor]) -> Tensor:
    """The (n_variants, n_batch_rows, 2) weights, with each set's spread over its rows."""
    parts = []
    for name, term in batch.items():
        n_rows = len(term.rows)
        parts.append(set_weights[name][:, None].expand(-1, n_rows, -1) / n_rows)
    return torch.cat(parts, dim=1)
