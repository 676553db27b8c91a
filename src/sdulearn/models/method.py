"""What a method is, and how it becomes an estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pkgutil import resolve_name
from typing import Any

from sdulearn.core.errors import InputError
from sdulearn.models.spaces import SearchSpace, Setting


class LabelAccess(Enum):
    """What a method is given beside the pairs. Each comes from true labels."""

    PAIRED_LABELS = "paired"
    FEW_LABELS = "few"
    CONFIDENCES = "confidences"


@dataclass(frozen=True, kw_only=True)
class Method:
    """One row of the method table."""

    estimator: str
    """The import path of a scikit-learn estimator. It is imported only when it is needed."""
    description: str
    """What the method is, for a reader of the report."""
    fixed: dict[str, Setting] = field(default_factory=dict)
    """The parameters that tell this method from others of the same class."""
    settings: dict[str, Setting] = field(default_factory=dict)
    """Further parameters, which params.yaml may replace."""
    search: SearchSpace = field(default_factory=dict)
    """What Optuna tunes. The range of gamma suits features in [0, 1]."""
    ablate: dict[str, list[Setting]] = field(default_factory=dict)
    """What the ablations change, one thing at a time."""
    cheaper: dict[str, Setting] = field(default_factory=dict)
    """Parameters that make a trial quick, for the short search of `sdulearn fit`."""
    robust: bool = False
    """Whether it trains against the threat, and so is tuned on attacked rows too."""
    labels: LabelAccess | None = None
    reference: bool = False
    """Whether it only serves to put the other methods' figures in their place."""
    unnamed: bool = False
    """Whether it cannot tell which of even two classes is which, so that labels must name them."""

    def estimator_class(self) -> Any:
        try:
            return resolve_name(self.estimator)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"The estimator {self.estimator} cannot be imported ({error}). Write it as "
                "module.Class, with the module installed or in the project's folder."
            ) from None

    def takes_many_classes(self) -> bool:
        """Whether it learns more than two classes, as its parameter `n_classes` says."""
        return "n_classes" in self.estimator_class()().get_params()

    def build(
        self,
        overrides: Mapping[str, Any] | None = None,
        *,
        prior: float | None = None,
        n_classes: int = 2,
        epsilon: float = 0.0,
        norm: str = "l2",
        device: str = "auto",
        seed: int = 0,
    ) -> Any:
        """An unfitted estimator, whose parameters are the keywords, this row's and `overrides`.

        Later ones win. A keyword reaches the estimator only if that has such a parameter, and
        `epsilon` and `norm` only if the method is robust.
        """
        estimator = self.estimator_class()()
        offered = {"prior": prior, "n_classes": n_classes, "device": device, "random_state": seed}
        if self.robust:
            offered |= {"epsilon": epsilon, "norm": norm}
        estimator.set_params(**accepted_by(estimator, offered))
        return estimator.set_params(**{**self.fixed, **self.settings, **(overrides or {})})


def accepted_by(estimator: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `params` that the estimator has."""
    known = estimator.get_params()
    return {name: value for name, value in params.items() if name in known}
