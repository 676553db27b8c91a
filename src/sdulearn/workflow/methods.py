"""The method table. A method is a row here and an entry under `methods` in params.yaml."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from sdulearn.workflow.params import Params


@dataclass(frozen=True)
class MethodRow:
    estimator: str
    """The class, as "module.Class" below `sdulearn.estimators`. It is imported when needed."""
    fixed: dict[str, Any] = field(default_factory=dict)
    robust: bool = False
    """Whether it trains against `threat`, and so is tuned on attacked rows too."""
    uses_labels: bool = False
    """Whether it is given the true labels of the paired rows."""

    def load(self) -> Any:
        module, name = self.estimator.split(".")
        return getattr(import_module(f"sdulearn.estimators.{module}"), name)


METHODS = {
    "pair": MethodRow("pair.PairClassifier"),
    "pair-robust": MethodRow("pair.PairClassifier", robust=True),
    "qsg-atsdu": MethodRow("qsg.QSGClassifier", robust=True),
    "supervised": MethodRow("references.SupervisedReference", uses_labels=True),
    "constant": MethodRow("references.ConstantReference"),
}


def build(method: str, params: Params, settings: dict[str, Any], seed: int = 0) -> Any:
    """An unfitted estimator. `settings` override those that params.yaml fixes."""
    row = METHODS[method]
    shared = {"prior": params.pairs.prior, "device": params.device, "random_state": seed}
    threat = params.threat.model_dump() if row.robust else {}
    return row.load()(**(shared | threat | row.fixed | params.methods[method].settings | settings))
