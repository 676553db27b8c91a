"""Binary classifiers from similar pairs, dissimilar pairs and unlabeled rows.

The names here and in `sdulearn.attacks` are the public interface. Other modules may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sdulearn.estimators.pair import PairClassifier
    from sdulearn.estimators.qsg import QSGClassifier
    from sdulearn.files.model_file import load, save

__all__ = ["PairClassifier", "QSGClassifier", "load", "save"]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "PairClassifier": "estimators.pair",
    "QSGClassifier": "estimators.qsg",
    "load": "files.model_file",
    "save": "files.model_file",
}


def __getattr__(name: str) -> Any:
    if name == "attacks":
        return import_module("sdulearn.attacks")
    if name not in _HOMES:
        raise AttributeError(f"module 'sdulearn' has no attribute {name!r}")
    return getattr(import_module(f"sdulearn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "attacks"]
