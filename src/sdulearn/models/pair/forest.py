"""A fitted sum of trees, and the one import of LightGBM."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sdulearn.core.errors import RefusalError
from sdulearn.core.types import Matrix

# On macOS, torch and LightGBM each load an OpenMP library, and crash if both start threads.
N_THREADS = 1 if sys.platform == "darwin" else 0
"""LightGBM's, where 0 is as many as OpenMP has."""


def import_lightgbm() -> ModuleType:
    """LightGBM, which is an extra. Without it, the error says what to install."""
    try:
        import lightgbm
    except ImportError as error:
        raise RefusalError(
            "Trees need LightGBM, which is not installed. Run: pip install 'sdulearn[trees]'"
        ) from error
    except OSError as error:
        raise RefusalError(
            "Trees need LightGBM, which cannot load its OpenMP library. Install that: on macOS "
            "with `brew install libomp`, and on Linux as the package libgomp1."
        ) from error
    return lightgbm


def for_lightgbm(X: Matrix) -> Matrix:
    """`X`, with a sparse array as the sparse matrix that LightGBM takes without a warning."""
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


@dataclass(frozen=True)
class Forest:
    """One score for two classes, or one for each of more."""

    text: str
    """The trees, in LightGBM's own text format."""
    order: list[int]
    """For each class, the one that it is in `text`."""
    factor: float = 1.0
    """On the trees' sums, which calibrates them."""

    def scores(self, X: Matrix) -> NDArray[np.float64]:
        """(n_rows,) for two classes, or else (n_rows, n_classes)."""
        scores = self.factor * self._booster.predict(
            for_lightgbm(X), raw_score=True, num_threads=N_THREADS
        )
        if len(self.order) == 2:
            return scores if self.order == [0, 1] else -scores
        return scores[:, self.order]

    def reordered(self, order: Iterable[int]) -> "Forest":
        """The same trees, with the present class `order[k]` as class k."""
        return replace(self, order=[self.order[place] for place in order])

    @cached_property
    def _booster(self) -> Any:
        return import_lightgbm().Booster(model_str=self.text)

    def __getstate__(self) -> dict[str, object]:
        """Without the booster, which holds a pointer."""
        return {"text": self.text, "order": self.order, "factor": self.factor}
