"""What a fitted model may be able to do. Ask with `isinstance(model, Certifiable)`.

Every model has `classes_`, `predict` and `decision_function`. The rest is optional, and a user's
own estimator gains a capability by having its members.
"""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from sdulearn.expansions.base import FittedFunction


@runtime_checkable
class Certifiable(Protocol):
    """Proves, for each row, a distance within which its prediction cannot change."""

    def certified_radius(self, X: ArrayLike, *, norm: str | None = None) -> NDArray[np.float64]: ...


@runtime_checkable
class Differentiable(Protocol):
    """Its score is an expansion, whose gradient the attacks can follow."""

    def predict(self, X: ArrayLike) -> NDArray[Any]: ...

    def _placed_expansion(self) -> FittedFunction: ...


@runtime_checkable
class HasNetwork(Protocol):
    """Gives a torch module from rows to logits, whose gradient the attacks can follow."""

    def predict(self, X: ArrayLike) -> NDArray[Any]: ...

    def to_torch(self) -> torch.nn.Module: ...


@runtime_checkable
class Probabilistic(Protocol):
    """Gives each class a probability."""

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]: ...


@runtime_checkable
class EstimatesAccuracy(Protocol):
    """Estimates its own accuracy from held-out pairs. The figures are NaN if it could not."""

    accuracy_: float
    accuracy_interval_: tuple[float, float]


@runtime_checkable
class WithholdsEstimates(Protocol):
    """Says why its estimates are NaN and what to do about it, or None if they are given."""

    withheld_reason_: str | None


@runtime_checkable
class EstimatesErrors(Protocol):
    """Estimates each class's recall and precision, and the rates of wrong "yes" and "no"."""

    recall_: NDArray[np.float64]
    precision_: NDArray[np.float64]
    noise_rates_: tuple[float, float]


@runtime_checkable
class KnowsItsData(Protocol):
    """Can tell which rows lie far outside its training data."""

    def is_outside_data(self, X: ArrayLike) -> NDArray[np.bool_]: ...


@runtime_checkable
class HasClassShare(Protocol):
    """Was given, or has estimated, the share of `classes_[1]`."""

    prior_: float


@runtime_checkable
class LearnsManyClasses(Protocol):
    """Can learn more than two classes, from groups and labels too, and judges itself on pairs."""

    classes_: NDArray[Any]
    class_shares_: NDArray[np.float64]
    named_classes_: NDArray[Any]
    pair_precision_: float
    pair_recall_: float
    label_accuracy_: float


@runtime_checkable
class MayUseGraph(Protocol):
    """May have learned from unlabeled rows, through a neighbour graph."""

    uses_graph_: bool


@runtime_checkable
class HasThreat(Protocol):
    """Trains against changes of the size `epsilon` in `norm`. The size may be 0."""

    epsilon: float
    norm: str


def own_epsilon(model: object) -> float:
    """The size of the changes that a model trains against, which is 0 if it has no threat."""
    return model.epsilon if isinstance(model, HasThreat) else 0.0


def own_norm(model: object) -> str:
    """The norm of a model's threat, and so of its radii. It is ℓ₂ if it has no threat."""
    return model.norm if isinstance(model, HasThreat) else "l2"


@runtime_checkable
class HasKernelWidth(Protocol):
    """Was given, or has chosen, the gamma of an RBF kernel."""

    gamma_: float


@runtime_checkable
class HasPenalty(Protocol):
    """Was given, or has chosen, the strength of its penalty."""

    alpha_: float


@runtime_checkable
class HasLossCurve(Protocol):
    """Records its objective as it learns."""

    loss_curve_: list[float]


@runtime_checkable
class HasBaseLearner(Protocol):
    """Is an ensemble, and keeps the learner that it started from, with the classes −1 and +1."""

    base_estimator_: Any


@runtime_checkable
class IsSearch(Protocol):
    """Has tried several settings, and predicts by the estimator that it fitted with the best."""

    best_estimator_: Any


@runtime_checkable
class ChecksSettings(Protocol):
    """Can refuse a wrong setting before it sees any data."""

    def _check_settings(self) -> None: ...
