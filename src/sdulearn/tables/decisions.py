"""What any fitted estimator says of encoded rows, at any threshold, and which columns say it."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from sdulearn.attacks.limits import ChangeLimits
from sdulearn.attacks.within_limits import attack_within_limits
from sdulearn.core.arrays import read_rows
from sdulearn.core.devices import CPU
from sdulearn.core.errors import InputError, setting
from sdulearn.core.types import Floats, Matrix
from sdulearn.evaluation import attribution
from sdulearn.evaluation.certificates import certified_radius, certified_within_limits
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.evaluation.metrics import class_logits
from sdulearn.expansions.capabilities import Certifiable, Differentiable, IsSearch, Probabilistic
from sdulearn.models.pair.boosting_classifier import TreeClassifier
from sdulearn.tables.encoder import Encoder

# How far a probability may be from the logistic function of its score, as in single precision.
_PROBABILITY_TOLERANCE = 1e-5


@dataclass(frozen=True)
class DecisionRule:
    """A fitted estimator with a rule that turns its scores into classes."""

    estimator: Any
    threshold: float = 0.0
    """Of two classes, a score above this means `classes_[1]`."""

    @classmethod
    def of(cls, estimator: Any, probability: float | None = None) -> "DecisionRule":
        """The rule that `classes_[1]` needs more than this probability, or else the model's own."""
        if isinstance(estimator, IsSearch):
            estimator = estimator.best_estimator_
        if probability is None:
            return cls(estimator)
        _check_probability(estimator, probability)
        return cls(estimator, float(logit(probability)))

    @property
    def has_two_classes(self) -> bool:
        return len(self.estimator.classes_) == 2

    def class_scores(self, X: Matrix) -> Floats:
        """(n_rows, n_classes). The highest wins, and of equals the first."""
        return class_logits(self.estimator, X, self.threshold)

    def predict(self, X: Matrix) -> NDArray[Any]:
        return self.estimator.classes_[self.class_scores(X).argmax(axis=1)]

    def certified_radius(self, X: Matrix, norm: str | None) -> Floats:
        """A distance within which each prediction holds, or NaN if the model proves none."""
        if self.threshold == 0 and isinstance(self.estimator, Certifiable):
            return self.estimator.certified_radius(X, norm=norm)
        if isinstance(self.estimator, Differentiable):
            return certified_radius(self.estimator, X, norm=norm, threshold=self.threshold)
        return np.full(X.shape[0], np.nan)

    def table(self, X: Matrix, norm: str | None, *, by_class: bool = False) -> pd.DataFrame:
        """Each row's prediction, score, certified_radius and probability. NaN where it has none.

        With two classes, the score and the probability are those of `classes_[1]`. With more, they
        are the predicted class's lead over the runner-up and its probability, and `by_class` adds
        the probability of each class.
        """
        classes = self.estimator.classes_
        class_scores = self.class_scores(X)
        winners = class_scores.argmax(axis=1)
        probabilities = np.full(class_scores.shape, np.nan)
        if isinstance(self.estimator, Probabilistic):
            probabilities = self.estimator.predict_proba(X)
        if self.has_two_classes:
            score = class_scores[:, 1]
            probability = probabilities[:, 1]
        else:
            score = leads(class_scores).max(axis=1)
            probability = probabilities[np.arange(len(winners)), winners]
        columns = {
            "prediction": classes[winners],
            "score": score,
            "certified_radius": self.certified_radius(X, norm),
            "probability": probability,
        }
        if by_class and not self.has_two_classes:
            names = [f"probability_{name}" for name in classes]
            columns |= dict(zip(names, probabilities.T, strict=True))
        return pd.DataFrame(columns)

    def is_certified(self, X: Matrix, limits: ChangeLimits) -> NDArray[np.bool_]:
        """Whether each prediction is proven to withstand every change within `limits`."""
        self.check_takes_limits()
        return certified_within_limits(self.estimator, X, limits, threshold=self.threshold)

    def attack(self, X: Matrix, limits: ChangeLimits) -> Floats:
        """The rows moved within `limits` to flip their predictions, or unmoved if that fails."""
        self.check_takes_limits()
        predicted = self.predict(X)
        moved = attack_within_limits(self.estimator, X, predicted, limits, threshold=self.threshold)
        is_unflipped = self.predict(moved) == predicted
        moved[is_unflipped] = read_rows(X, np.flatnonzero(is_unflipped), CPU).numpy()
        return moved

    def check_takes_limits(self) -> None:
        """Refuse a model that can be neither certified nor attacked within limits."""
        if not isinstance(self.estimator, Differentiable):
            raise InputError(
                f"A {type(self.estimator).__name__} has no certificate, so it cannot take "
                f"{setting('change')}. Fit a kernel model, such as the default."
            )

    def contributions(self, encoder: Encoder, X: Matrix) -> pd.DataFrame:
        """What each column adds to each row's score, which is the one that `table` gives."""
        if not self.has_two_classes:
            return self.support(encoder, X)
        return pd.DataFrame(self._shapley_values(encoder, X)[:, :, 1], columns=encoder.names)

    def support(self, encoder: Encoder, X: Matrix) -> pd.DataFrame:
        """What each column adds to the lead of each row's predicted class over the runner-up."""
        winners, runners_up = np.argsort(-self.class_scores(X), axis=1, kind="stable").T[:2]
        values = self._shapley_values(encoder, X)
        rows = np.arange(len(values))
        support = values[rows, :, winners] - values[rows, :, runners_up]
        return pd.DataFrame(support, columns=encoder.names)

    @ignoring_outside_rows()
    def importances(self, encoder: Encoder, X: Matrix) -> pd.Series:
        """Each column's share of the scores' movement over the rows `X`, the largest first."""
        encoder.check_can_explain()
        shares = attribution.permutation_importances(self.class_scores, X, encoder.feature_slices)
        importances = pd.Series(shares, encoder.names, name="importance")
        return importances.sort_values(ascending=False, kind="stable")

    def importances_if_few(self, encoder: Encoder, X: Matrix) -> dict[str, float]:
        """The `importances`, or none if the columns are too many to weigh."""
        return self.importances(encoder, X).to_dict() if encoder.can_explain else {}

    @ignoring_outside_rows()
    def _shapley_values(self, encoder: Encoder, X: Matrix) -> Floats:
        reference = np.array(encoder.reference_rows)
        return attribution.shapley_values(self.class_scores, X, encoder.feature_slices, reference)


def leads(class_scores: Floats) -> Floats:
    """By how much each of the (n_rows, n_classes) scores exceeds the highest other in its row."""
    ascending = np.sort(class_scores, axis=1)
    highest = ascending[:, -1:]
    return class_scores - np.where(class_scores == highest, ascending[:, -2:-1], highest)


def _check_probability(estimator: Any, probability: float) -> None:
    """Refuse a threshold that is no probability, or a model whose score is not its log-odds."""
    name = setting("threshold")
    if len(estimator.classes_) > 2:
        raise InputError(
            f"{name} chooses between two classes, and this model has {len(estimator.classes_)}. "
            "Leave it out, and pick rows by the probability of the class that you care about."
        )
    if not isinstance(probability, Real) or not 0 < probability < 1:
        raise InputError(f"{name} is {probability!r}. Give a probability above 0 and below 1.")
    if not isinstance(estimator, Probabilistic) or not _scores_are_log_odds(estimator):
        raise InputError(
            f"The scores of a {type(estimator).__name__} give no probability, so it cannot take "
            f"{name}. Fit the default method, or compare the scores with a cut-off of your own."
        )


def _scores_are_log_odds(estimator: Any) -> bool:
    """Ours are. A user's own estimator is asked about a few rows."""
    if isinstance(estimator, Differentiable | TreeClassifier):
        return True
    rows = np.linspace(-1, 1, 5)[:, None] * np.ones(estimator.n_features_in_)
    difference = expit(estimator.decision_function(rows)) - estimator.predict_proba(rows)[:, 1]
    return bool(np.abs(difference).max() < _PROBABILITY_TOLERANCE)
