"""What a method is given for one seed: pairs, unlabeled rows and, for a few methods, labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdulearn.datasets.sampling import draw_supervision
from sdulearn.supervision.pairs import Supervision
from sdulearn.workflow.arrays import read_arrays
from sdulearn.workflow.layout import DatasetFiles
from sdulearn.workflow.methods import METHODS
from sdulearn.workflow.params import Pairs


def draw(y: NDArray[Any], sizes: tuple[int, int], settings: Pairs, seed: int) -> Supervision:
    """`sizes` is (pairs, unlabeled rows)."""
    return draw_supervision(
        y,
        n_pairs=sizes[0],
        n_unlabeled=sizes[1],
        prior=settings.prior,
        wrong_answers=settings.wrong_answers,
        rng=np.random.default_rng([settings.seed, 1, seed]),
    )


def given_labels(
    method: str, y: NDArray[Any], supervision: Supervision
) -> NDArray[np.float32] | None:
    """The labels that a method may see, with NaN elsewhere."""
    if not METHODS[method].uses_labels:
        return None
    given = np.full(len(y), np.nan, np.float32)
    given[supervision.pairs] = y[supervision.pairs]
    return given


def read_draw(files: DatasetFiles, seed: int) -> Supervision:
    return Supervision(**read_arrays(files.draw(seed)))


def read_given_labels(files: DatasetFiles, method: str, seed: int) -> NDArray[np.float32] | None:
    """The `y` to fit a method with: NaN where unknown, and None if it is given no label."""
    return read_arrays(files.labels(method)).get(str(seed))
