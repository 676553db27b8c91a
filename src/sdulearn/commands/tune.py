"""Fit a method for `sdulearn fit`, after a short search if the method does not tune itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from sdulearn.backend.arrays import Matrix
from sdulearn.capabilities import EstimatesAccuracy, WithholdsEstimates
from sdulearn.errors import warn_data
from sdulearn.methods.method import LabelAccess, accepted_by
from sdulearn.methods.table import METHODS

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


class MethodTrainer(BaseEstimator):
    """Stands in for the estimator of a `TableClassifier`, and so is handed the encoded rows.

    Parameters
    ----------
    method : str
        The name of a row of the method table.
    estimator : estimator
        What that row built.
    check_features : callable
        Is given the encoded rows before any training, and raises if they are unfit.
    seed : int
        Of the search.

    Attributes
    ----------
    estimator_ : the fitted clone, which is the model to keep
    estimate_ : AccuracyEstimate, or None if there is none that can be trusted
    withheld_reason_, withheld_code_ : str or None
        Why there is none, if the method tried to make one: in sentences, and as a `Reason`.
    """

    def __init__(
        self,
        method: str,
        estimator: Any,
        *,
        check_features: Callable[[Matrix], None],
        seed: int,
    ) -> None:
        self.method = method
        self.estimator = estimator
        self.check_features = check_features
        self.seed = seed

    def fit(self, X: Matrix, y: ArrayLike | None, **sets: Any) -> Self:
        """Check the rows, tune if the method needs it and the pairs allow it, and fit."""
        self.check_features(X)
        row = METHODS[self.method]
        # A method that learns from a few labels cannot spare any for folds.
        needs_search = bool(row.search) and row.labels is not LabelAccess.FEW_LABELS
        search = self._search(X, y, sets) if needs_search else None
        if search is None:
            self.estimator_ = clone(self.estimator).fit(X, y, **sets)
        else:
            self.estimator_ = search.best_estimator_
        assessed = self.estimator_ if search is None else search
        self.estimate_ = _estimate_of(assessed)
        self.withheld_reason_ = (
            assessed.withheld_reason_ if isinstance(assessed, WithholdsEstimates) else None
        )
        self.withheld_code_ = getattr(assessed, "withheld_code_", None)
        self.classes_ = self.estimator_.classes_
        return self

    def _search(self, X: Matrix, y: ArrayLike | None, sets: dict[str, Any]) -> Any:
        """A fitted `PairSearchCV`, or None if the pairs cannot be dealt into folds."""
        # Imported late, because the default method has no use for Optuna.
        from sdulearn.model_selection import PairSearchCV
        from sdulearn.model_selection.validation import NoFoldsError

        # The search has one progress bar, so its many fits need none.
        quiet = accepted_by(self.estimator, {"verbose": False})
        search = PairSearchCV(
            self.estimator,
            n_trials=N_TRIALS,
            cv=_N_FOLDS,
            max_pairs=_MAX_PAIRS,
            attacked_weight=_ATTACKED_WEIGHT,
            cheaper=METHODS[self.method].cheaper | quiet,
            random_state=self.seed,
            verbose=True,
        )
        try:
            return search.fit(X, y, **sets)
        except NoFoldsError as error:
            warn_data(f"{error} So {self.method} was not tuned, and its accuracy is not estimated.")
            return None


def _estimate_of(model: Any) -> AccuracyEstimate | None:
    if isinstance(model, EstimatesAccuracy) and not np.isnan(model.accuracy_):
        return AccuracyEstimate(model.accuracy_, model.accuracy_interval_)
    return None
