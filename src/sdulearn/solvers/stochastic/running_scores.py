"""The iterate's scores at all the rows of a small problem, kept up to date step by step.

Summing every earlier step's waves at each batch takes time quadratic in the number of steps.
Where the batches meet the same few rows again and again, updating those rows takes linear time.
"""

import numpy as np
import torch
from torch import Tensor

from sdulearn.backend.arrays import Positions, to_device
from sdulearn.kernels.rbf import sum_waves
from sdulearn.solvers.stochastic.descent import DescentProblem

# Sixteen of the smallest batches, so that updating pays from the 32nd step on.
_MAX_ROWS = 4096
# The rows are held dense. This many numbers take 64 MiB.
_MAX_NUMBERS = 1 << 24


def is_small(problem: DescentProblem) -> bool:
    n_rows = len(problem.rows)
    return n_rows <= _MAX_ROWS and n_rows * problem.data.n_features <= _MAX_NUMBERS


class RunningScores:
    """f at each of a problem's rows, from f = 0 on."""

    def __init__(self, problem: DescentProblem) -> None:
        self._rows = np.unique(problem.rows)
        self._points = problem.data[self._rows]
        self._scores = torch.zeros_like(self._points[:, 0])

    def at(self, rows: Positions) -> Tensor:
        positions = np.searchsorted(self._rows, rows)
        return self._scores[to_device(positions, self._scores.device)]

    def update(self, shrink: Tensor, frequencies: Tensor, weights: Tensor) -> None:
        """Follow the step f ← shrink·f + the waves of these frequencies and weights."""
        self._scores = shrink * self._scores + sum_waves(self._points, frequencies, weights)
