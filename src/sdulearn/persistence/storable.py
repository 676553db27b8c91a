"""Try a user's method on made-up rows, to learn before any tuning whether it can be stored."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.attacks.network import Network
from sdulearn.core.errors import InputError
from sdulearn.core.pairs import Supervision
from sdulearn.expansions.capabilities import Differentiable, HasNetwork
from sdulearn.models.method import Method
from sdulearn.models.spaces import Choices, Setting
from sdulearn.persistence.estimators import BUILT_IN
from sdulearn.persistence.model_file import load, save, untrusted_types
from sdulearn.persistence.objects import pack

_N_PAIRS = 64
_N_UNLABELED = 64
_N_FEATURES = 16
_PRIOR = 0.7
# The scores of a model that was fitted on a GPU differ by rounding once it is on the CPU.
_TOLERANCE = 1e-3


def check_storable(method: Method, **context: Any) -> None:
    """Refuse a method whose fitted estimator cannot be saved, or loads as another model.

    `context` goes to `Method.build`. A network exists only after a fit, so this makes a small one.
    """
    kind = method.estimator_class()
    if f"{kind.__module__}:{kind.__qualname__}" in BUILT_IN.values():
        return
    for overrides in _variants(method):
        _check_estimator(method.build(overrides, **{"prior": _PRIOR, **context}))


def _variants(method: Method) -> Iterator[dict[str, Setting]]:
    """Its own settings, and each searched choice that is no number, as it may change the parts."""
    yield {}
    for name, values in method.search.items():
        if isinstance(values, Choices):
            yield from ({name: one} for one in values.choices if type(one) not in (int, float))


def _check_estimator(estimator: Any) -> None:
    what = f"This {type(estimator).__name__}"
    X, supervision = _made_up_problem()
    with warnings.catch_warnings(), TemporaryDirectory() as folder:
        warnings.simplefilter("ignore")  # They would be about rows that are not the user's.
        try:
            estimator.fit(X, None, **supervision.fit_keywords)
            scores = estimator.decision_function(X)
        except Exception:
            # It may need rows of its own width or kind. What it has built so far can be judged.
            pack(estimator, what)
            return
        path = Path(folder, "model.sdu")
        save(estimator, path)
        loaded = load(path, trusted=untrusted_types(path))
        try:
            is_same = np.allclose(
                loaded.decision_function(X), scores, _TOLERANCE, _TOLERANCE, equal_nan=True
            )
        except Exception as error:
            raise InputError(
                f"{what} cannot predict once it is saved and loaded ({error}). Keep all that it "
                "learns in its attributes, and send the rows to the device of its weights, which "
                "are loaded on the CPU."
            ) from error
    if not is_same:
        raise InputError(
            f"{what} gives other scores once it is saved and loaded. Keep all that it learns in "
            "its attributes, and end fit with the network's eval(), which turns dropout off."
        )
    if isinstance(loaded, HasNetwork) and not isinstance(loaded, Differentiable):
        Network.of(loaded, X)  # The attacks would refuse a wrong one only after the tuning.


def _made_up_problem() -> tuple[NDArray[np.float32], Supervision]:
    """Two plain classes, in [0, 1] as the stages' rows are."""
    rng = np.random.default_rng(0)
    n_rows = 2 * _N_PAIRS + _N_UNLABELED
    y = rng.random(n_rows) < _PRIOR
    X = (rng.random((n_rows, _N_FEATURES)) + y[:, None]) / 2
    pairs = np.arange(2 * _N_PAIRS).reshape(-1, 2)
    is_same = y[pairs[:, 0]] == y[pairs[:, 1]]
    unlabeled = np.arange(2 * _N_PAIRS, n_rows)
    return X.astype(np.float32), Supervision(pairs[is_same], pairs[~is_same], unlabeled)
