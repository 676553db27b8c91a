"""What each seed's model predicted for each test row, by which two results are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Mask, Positions
from sdulearn.experiments.files import read_arrays, write_arrays


@dataclass(frozen=True)
class Predictions:
    """The fields are the arrays of predictions.npz. Classes are numbered, and no row is kept."""

    predicted: NDArray[Any]
    """(n_seeds, n_rows)."""
    truth: NDArray[Any]
    """Each row's class or, if there are `pairs`, whether each was answered as similar."""
    pairs: Positions | None = None
    """(n_pairs, 2): the held-out pairs, where they stand in for labels."""

    @classmethod
    def of(cls, by_seed: Sequence[NDArray[Any]], truth: NDArray[Any] | Supervision) -> Self:
        if isinstance(truth, Supervision):
            return cls(np.array(by_seed), truth.is_similar, truth.pairs)
        return cls(np.array(by_seed), truth)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if no model was tested, or if an earlier release tested it."""
        arrays = read_arrays(path) if path.exists() else {}
        return cls(**arrays) if arrays else None

    def write(self, path: Path) -> None:
        write_arrays(path, **{name: one for name, one in vars(self).items() if one is not None})

    @property
    def is_right(self) -> Mask:
        """(n_seeds, len(truth)). A pair is right if its two classes agree with its answer."""
        if self.pairs is None:
            return self.predicted == self.truth
        first, second = self.pairs.T
        return (self.predicted[:, first] == self.predicted[:, second]) == self.truth
