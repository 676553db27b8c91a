"""Optuna against the paper's grid: the same ranges, folds and label-free score, on digits."""

from collections.abc import Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
import optuna

from sdulearn.errors import without_data_warnings
from sdulearn.estimation.risks import label_free_error
from sdulearn.evaluation.evaluate import evaluate_model
from sdulearn.methods.spaces import Range, SearchSpace
from sdulearn.model_selection.sampler import make_pruner
from sdulearn.model_selection.search import Search, quiet_optuna
from sdulearn.paper.batched_fits import Variant, scores_of_variants
from sdulearn.paper.printed import QSG
from sdulearn.pipeline.artifacts.records import GridComparison, SearchOutcome, mean_figures
from sdulearn.pipeline.params import Params
from sdulearn.pipeline.splits import SplitDataset
from sdulearn.progress import progress
from sdulearn.supervision.folds import make_folds
from sdulearn.supervision.pairs import Supervision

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
# The paper's grid has no step size. Both searches get the middle of the method table's range.
_LEARNING_RATE = 5.0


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
            {"learning_rate": _LEARNING_RATE, **settings},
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
