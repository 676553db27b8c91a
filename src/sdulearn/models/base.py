"""What the estimators share: input checks, naming the classes, prediction and certificates."""

import warnings
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sdulearn.core.arrays import ARRAY_CHECKS, from_torch
from sdulearn.core.devices import GIB, default_budget, refusing_out_of_memory, resolve_device
from sdulearn.core.errors import InputError, PriorConflictWarning, warn_data
from sdulearn.core.labels import (
    Labels,
    accuracy_on_known,
    check_labels,
    labels_confirm,
    warn_if_pairs_contradict,
    with_n_classes,
)
from sdulearn.core.linalg import get_norm
from sdulearn.core.pair_arguments import check_supervision
from sdulearn.core.pairs import Supervision, evenly_spaced
from sdulearn.core.settings import COMMON_RULES, Rule, check_settings, make_generator
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Matrix, Positions
from sdulearn.evaluation.assessment import warn_learned_nothing
from sdulearn.evaluation.extent import distance_outside, feature_ranges, warn_of_outside_rows
from sdulearn.evaluation.measurement import STORED_AS
from sdulearn.expansions.base import Expansion, ExpansionModule, FittedFunction
from sdulearn.expansions.capabilities import own_norm

# A gamma is hopeless if the kernel is below e^(−30) even among the closest 1% of the pairs of rows.
_CLOSE_SHARE = 0.01
_MAX_EXPONENT = 30
# A class that is predicted for 2% of the rows all but surely shows among this many.
_N_CHECKED_ROWS = 256


class BasePairClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Checks of settings and rows, and prediction from a score."""

    _rules: ClassVar[dict[str, Rule]] = COMMON_RULES
    _reads_answers: ClassVar[bool] = True
    """False for a reference, which is given every label however wrong the answers are."""
    _keeps_rows = False
    """Whether training rows can be read out of the fitted model."""
    classes_: NDArray[Any]
    feature_ranges_: NDArray[np.float64] | None
    typical_distance_: float | None

    @abstractmethod
    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """The score of each row. Above 0 means `classes_[1]`."""

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row."""
        codes = _class_codes(self.decision_function(X))
        return self.classes_[codes]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the rows whose class `y` gives. -1, None and NaN are skipped."""
        return accuracy_on_known(self.predict(X), y, sample_weight)

    def is_outside_data(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Whether each row lies so far outside the training data that its prediction is a guess.

        That is further from the box around the training rows than the median distance between
        them. A model from a file of format 1 marks no row.
        """
        return self._is_outside_data(self._check_rows(X))

    def __getstate__(self) -> dict[str, Any]:
        """With the columns of `selection_` as lists, since skops cannot store a DataFrame."""
        state = dict(super().__getstate__())
        if "selection_" in state:
            state["selection_"] = state["selection_"].to_dict("list")
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "selection_" in state:
            state = state | {"selection_": pd.DataFrame(state["selection_"])}
        super().__setstate__(state)

    def _is_outside_data(self, X: Matrix) -> NDArray[np.bool_]:
        if self.feature_ranges_ is None or self.typical_distance_ is None:
            return np.zeros(X.shape[0], bool)
        return distance_outside(X, self.feature_ranges_) > self.typical_distance_

    def _record_extent(self, data: TrainingData, rows: Positions) -> None:
        """Remember where the `rows` that take part in the fit lie."""
        self.feature_ranges_ = feature_ranges(data.X, rows)
        self.typical_distance_ = data.median_squared_distance**0.5

    def _check_settings(self) -> None:
        """Refuse a constructor parameter that breaks its rule."""
        check_settings(self.get_params(deep=False), self._rules)

    def _check_rows(self, X: ArrayLike) -> Matrix:
        """`X` for a prediction, checked against the features of the fit."""
        check_is_fitted(self)
        return validate_data(self, from_torch(X), reset=False, **ARRAY_CHECKS)

    def _check_rows_to_predict(self, X: ArrayLike) -> Matrix:
        """`_check_rows`, with a warning of any rows that lie far outside the training data."""
        X = self._check_rows(X)
        warn_of_outside_rows(int(self._is_outside_data(X).sum()), X.shape[0])
        return X

    def _check_training_rows(self, X: ArrayLike) -> Matrix:
        """`X` for a fit, checked. The number and the names of its features are recorded."""
        self.__dict__.pop(STORED_AS, None)  # It was of the model that this fit replaces.
        return validate_data(self, from_torch(X), ensure_min_samples=2, **ARRAY_CHECKS)

    def _n_classes_asked(self) -> int | None:
        """The number of classes to learn, or None if the fit counts them."""
        return 2

    def _check_supervision(
        self,
        n_rows: int,
        y: ArrayLike | None,
        similar: ArrayLike | None,
        dissimilar: ArrayLike | None,
        unlabeled: ArrayLike | None,
        confidence: ArrayLike | None,
        chosen: ArrayLike | None,
        groups: Any,
    ) -> tuple[Supervision, Labels]:
        """The other arguments of `fit`, checked. The faults among the pairs are recorded."""
        labels = check_labels(y, n_rows, self._n_classes_asked())
        supervision, self.pair_faults_ = check_supervision(
            n_rows,
            similar,
            dissimilar,
            unlabeled,
            confidence,
            chosen=chosen,
            groups=groups,
            has_two_classes=self._n_classes_asked() == 2,
        )
        if self._reads_answers:
            warn_if_pairs_contradict(labels, supervision, n_rows)
        return supervision, labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        tags.target_tags.required = False
        return tags


class ExpansionClassifier(BasePairClassifier):
    """A classifier whose fitted state is an expansion. A subclass supplies `_fit`."""

    _expansion: FittedFunction
    prior_: float
    prior: float | None
    random_state: Any
    device: str
    memory_gib: float | None = None
    """A subclass may make this a parameter. None is a share of the free memory."""
    _warns_of_one_class: ClassVar[bool] = True
    """False where held-out pairs tell better whether anything was learned, or nothing should be."""

    @abstractmethod
    def _fit(
        self, data: TrainingData, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> FittedFunction:
        """Learn a score, and set `prior_` to the share of the class that it is positive for.

        If the known `labels` say that this class is `classes_[0]`, the caller swaps both. A model
        of many classes names them itself.
        """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        similar: ArrayLike | None = None,
        dissimilar: ArrayLike | None = None,
        unlabeled: ArrayLike | None = None,
        chosen: ArrayLike | None = None,
    ) -> Self:
        """Learn from pairs of rows of `X`.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or tensor of shape (n_rows, n_features)
            It is never rescaled, so bring the features to comparable scales first.
        y : array of shape (n_rows,), optional
            A few known labels, with -1, None or NaN elsewhere. They name the two classes and
            say which is which. Without them the classes are 0 and 1, and class 1 has the share
            `prior`, or is the larger class if `prior` is None.
        similar, dissimilar : arrays of shape (n_pairs, 2)
            Row positions in `X` of the pairs that are, and are not, of one class.
        unlabeled : array of shape (n_unlabeled,), optional
            Row positions of a random sample of rows. By default, the rows in no pair.
        chosen : array of shape (n_chosen, 2), optional
            The pairs among `similar` and `dissimilar` that were not drawn at random, such as
            neighbours or doubtful cases. They are trained on, and nothing is estimated from them.
        """
        return self._check_and_fit(
            X, y, similar=similar, dissimilar=dissimilar, unlabeled=unlabeled, chosen=chosen
        )

    def _check_and_fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None,
        *,
        similar: ArrayLike | None,
        dissimilar: ArrayLike | None,
        unlabeled: ArrayLike | None,
        chosen: ArrayLike | None,
        confidence: ArrayLike | None = None,
        groups: Any = None,
    ) -> Self:
        """Check the settings and the arguments, call `_fit`, and name the classes."""
        self._check_settings()
        device = resolve_device(self.device)
        self.__dict__.pop("_expansion", None)  # A refit that fails must not look fitted.
        checked_X = self._check_training_rows(X)
        supervision, labels = self._check_supervision(
            checked_X.shape[0], y, similar, dissimilar, unlabeled, confidence, chosen, groups
        )
        if self.memory_gib is None:
            budget = default_budget(X, device)  # Only the user's X shows that it is a memory map.
        else:
            budget = int(self.memory_gib * GIB)

        # Some solvers use autograd, which a caller's inference mode would forbid.
        with torch.inference_mode(False), refusing_out_of_memory(device):
            data = TrainingData(checked_X, supervision.rows, device, budget)
            check_varied(data)
            self.classes_ = labels.classes
            expansion = self._fit(data, supervision, labels, make_generator(self.random_state))
            self._record_extent(data, supervision.including(labels.rows).rows)
            if isinstance(expansion, Expansion):
                expansion = self._oriented(expansion, checked_X, with_n_classes(labels, 2))
            self._expansion = expansion
            if self._warns_of_one_class:
                _warn_if_one_class(self._expansion, checked_X, supervision.rows)
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """The score of each row. Above 0 means `classes_[1]`.

        With more than two classes it is (n_rows, n_classes), and the highest score wins.
        """
        X = self._check_rows_to_predict(X)
        expansion = self._placed_expansion()
        return expansion.over_rows(expansion.value, X)

    def certified_radius(self, X: ArrayLike, *, norm: str | None = None) -> NDArray[np.float64]:
        """For each row, a distance within which no change can flip its prediction.

        It is proven, in the units of `X`, and a lower bound: the nearest flip may be further.
        `norm` is "l2", "linf" or "l1", and defaults to the model's own.
        """
        X = self._check_rows_to_predict(X)
        if norm is None:
            norm = own_norm(self)
        expansion = self._placed_expansion()
        return expansion.over_rows(partial(expansion.radius_in, get_norm(norm)), X)

    def to_torch(self) -> torch.nn.Module:
        """The model as a differentiable module with a logit a class, for ART or Foolbox."""
        check_is_fitted(self)
        return ExpansionModule(self._placed_expansion()).eval()

    def _placed_expansion(self) -> FittedFunction:
        """The expansion on the device that `device` names now, as it may change after a load.

        It stays there, with all that it has cached, until `device` changes again.
        """
        self._expansion = self._expansion.to(resolve_device(self.device))
        return self._expansion

    def _oriented(self, expansion: Expansion, X: Matrix, labels: Labels) -> Expansion:
        """Swap the classes if the known labels say so."""
        if not len(labels.rows):
            return expansion
        scores = expansion.over_rows(expansion.value, X[labels.rows])
        if not labels_swap_classes(labels, scores, self.prior):
            return expansion
        self.prior_ = 1 - self.prior_
        return expansion.negated()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_expansion")


def labels_swap_classes(labels: Labels, scores: NDArray[np.float64], prior: float | None) -> bool:
    """Whether the known labels, whose rows have these scores, overrule the naming by size."""
    if labels_confirm(labels, scores):
        return False
    if prior not in (None, 0.5):
        warn_data(
            f"The prior {prior} is the share of {labels.classes.tolist()[1]!r}, but the "
            "known labels say that it is the other class's share. The labels were followed.",
            PriorConflictWarning,
        )
    return True


def check_varied(data: TrainingData) -> None:
    """Refuse rows that are all the same."""
    if not len(data.distances):
        raise InputError("The rows of X are identical, so nothing tells two classes apart.")


def _class_codes(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """The position in `classes_` that each row's score, or scores, stand for."""
    return (scores > 0).astype(np.int64) if scores.ndim == 1 else scores.argmax(axis=1)


def _warn_if_one_class(expansion: FittedFunction, X: Matrix, rows: Positions) -> None:
    """Warn of a model that gives the same class to all of a sample of `rows`."""
    sample = evenly_spaced(rows, _N_CHECKED_ROWS)
    scores = expansion.over_rows(expansion.value, X[sample])
    if len(np.unique(_class_codes(scores))) == 1:
        warn_learned_nothing(f"it puts all of {len(sample)} training rows in one class")


def resolve_gamma(gamma: float | None, data: TrainingData) -> float:
    """The given `gamma`, with a warning if it is hopeless, or else the median heuristic's."""
    if gamma is None:
        return 1 / data.median_squared_distance
    if (gamma * data.distances <= _MAX_EXPONENT).float().mean() < _CLOSE_SHARE:
        warn_data(
            f"With gamma={gamma:g} the kernel underflows between nearly all rows, so the model "
            f"cannot generalise. Scale the features, or use a gamma near "
            f"{1 / data.median_squared_distance:.2g}."
        )
    return float(gamma)


def warn_unconverged(max_iter: int) -> None:
    """Issue scikit-learn's `ConvergenceWarning`, with the cure."""
    message = f"The solver had not converged after max_iter={max_iter} iterations. "
    warnings.warn(message + "Raise max_iter or alpha.", ConvergenceWarning, stacklevel=2)
