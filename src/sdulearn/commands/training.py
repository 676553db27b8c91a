"""Train a method for `sdulearn fit`, after a short search if it does not tune itself."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from sdulearn.backend.arrays import Matrix
from sdulearn.capabilities import EstimatesAccuracy, LearnsManyClasses, WithholdsEstimates
from sdulearn.errors import warn_data
from sdulearn.methods.method import LabelAccess, accepted_by
from sdulearn.methods.table import METHODS

AUTO = "auto"
"""The method that fits the kernel model and the trees, and keeps the better on held-out pairs."""
# The trees come first, so that a missing extra costs no wait.
AUTO_METHODS = ("pair-trees", "pair")

# Someone is waiting at a terminal, so the search is shorter than the pipeline's
N_TRIALS = 20
# and sees fewer pairs.
_MAX_PAIRS = 3000
# Each fold costs a fit in every trial, and with two, a fit would see only half of the pairs.
_N_FOLDS = 3
# Of attacked beside clean accuracy. With much more, the constant answer would win the search.
_ATTACKED_WEIGHT = 0.25


@dataclass(frozen=True)
class AccuracyEstimate:
    """Clean accuracy from held-out pairs."""

    accuracy: float
    interval: tuple[float, float]
    """Its 95% interval."""


@dataclass(frozen=True, kw_only=True)
class Trained:
    """A row of the method table, fitted."""

    method: str
    estimator: Any
    estimate: AccuracyEstimate | None
    """None if there is none that can be trusted."""
    withheld_reason: str | None
    """Why there is none, if the method tried to make one."""
    withheld_code: str | None
    """The same as a `Reason`."""


def train(
    method: str, estimator: Any, X: Matrix, y: ArrayLike | None, *, seed: int, **sets: Any
) -> Trained:
    """Fit the `estimator` that `method` built, tuned if it needs that and the pairs allow it."""
    row = METHODS[method]
    # A method that learns from a few labels cannot spare any for folds.
    if row.search and row.labels is not LabelAccess.FEW_LABELS:
        # Imported late, because the default method has no use for Optuna.
        from sdulearn.model_selection import PairSearchCV
        from sdulearn.model_selection.validation import NoFoldsError

        # The search has one progress bar, so its many fits need none.
        quiet = accepted_by(estimator, {"verbose": False})
        search = PairSearchCV(
            estimator,
            n_trials=N_TRIALS,
            cv=_N_FOLDS,
            max_pairs=_MAX_PAIRS,
            attacked_weight=_ATTACKED_WEIGHT,
            cheaper=row.cheaper | quiet,
            random_state=seed,
            verbose=True,
        )
        try:
            search.fit(X, y, **sets)
        except NoFoldsError as error:
            warn_data(f"{error} So {method} was not tuned, and its accuracy is not estimated.")
        else:
            return _trained(method, search.best_estimator_, assessed=search)
    fitted = clone(estimator).fit(X, y, **sets)
    return _trained(method, fitted, assessed=fitted)


def train_better(
    fit: Callable[[str], Trained], similar_share: float
) -> tuple[Trained, dict[str, float]]:
    """The better of `AUTO_METHODS`, and the `agreement` of each, the better first.

    One seed gives both the same folds. Unless the trees are seen to be better, the kernel is, since
    it has a certificate. Only the winner's warnings are shown.
    """
    fits, doubts, agreements = {}, {}, {}
    for method in AUTO_METHODS:
        with warnings.catch_warnings(record=True) as doubts[method]:
            fits[method] = fit(method)
        agreements[method] = agreement(fits[method].estimator, similar_share)
    trees, kernel = AUTO_METHODS
    ranked = [trees, kernel] if agreements[trees] > agreements[kernel] else [kernel, trees]
    for doubt in doubts[ranked[0]]:
        warnings.warn(doubt.message, stacklevel=2)
    return fits[ranked[0]], {method: agreements[method] for method in ranked}


def agreement(model: LearnsManyClasses, similar_share: float) -> float:
    """The share of held-out answers that `model` predicts, if `similar_share` of them are "yes"."""
    if model.pair_precision_ == 0:
        return math.nan
    found = similar_share * model.pair_recall_
    missed = similar_share - found
    false_alarms = found / model.pair_precision_ - found
    return 1 - missed - false_alarms


def _trained(method: str, estimator: Any, *, assessed: Any) -> Trained:
    estimate = None
    if isinstance(assessed, EstimatesAccuracy) and not np.isnan(assessed.accuracy_):
        estimate = AccuracyEstimate(assessed.accuracy_, assessed.accuracy_interval_)
    reason = assessed.withheld_reason_ if isinstance(assessed, WithholdsEstimates) else None
    return Trained(
        method=method,
        estimator=estimator,
        estimate=estimate,
        withheld_reason=reason,
        withheld_code=getattr(assessed, "withheld_code_", None),
    )
