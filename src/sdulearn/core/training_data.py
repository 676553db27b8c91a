"""A user's rows, read in blocks as centred tensors."""

import copy
from functools import cached_property

import torch
from scipy import sparse
from torch import Tensor

from sdulearn.core.arrays import blocks, centre, read_rows, to_device
from sdulearn.core.devices import default_budget
from sdulearn.core.pairs import evenly_spaced
from sdulearn.core.types import Matrix, Positions

# Enough rows for a median, and few enough for the distances between all of them.
_MAX_SAMPLE_ROWS = 512


class TrainingData:
    """The matrix `X` of a fit.

    `data[rows]` gives the points (X[rows] − origin)·scales, as a float32 tensor of shape
    (len(rows), n_features) on the device.
    """

    def __init__(
        self, X: Matrix, rows: Positions, device: torch.device, budget: int | None = None
    ) -> None:
        """Take the origin and the spread from `rows` alone, because others may be held out.

        `budget` is the bytes that a fit may hold on the device beside `X`.
        """
        self.X = X
        self.device = device
        self.n_features = X.shape[1]
        self.budget = default_budget(X, device) if budget is None else budget

        self._resident = None
        if _stays_on(device, X, self.budget):
            self._resident = _copy_to(device, X)
            self.budget -= self._resident.nbytes

        self._sample = read_rows(X, evenly_spaced(rows, _MAX_SAMPLE_ROWS), device)
        # Medians, here and in the distances, so that one far outlier moves neither.
        self.origin = self._sample.median(dim=0).values
        self.scales = torch.ones_like(self.origin)

    def scaled(self, scales: Tensor) -> "TrainingData":
        """The same data with `scales`, of shape (n_features,), in place of the present ones."""
        data = copy.copy(self)
        data.scales = scales
        for name in ("distances", "median_squared_distance"):
            vars(data).pop(name, None)  # It was cached for the old scales.
        return data

    @cached_property
    def distances(self) -> Tensor:
        """Squared distances within a sample of the rows, without the zeros."""
        distances = torch.pdist(self._sample * self.scales).square()
        return distances[distances > 0]

    @cached_property
    def median_squared_distance(self) -> float:
        """The median squared distance between different rows."""
        return float(self.distances.median()) if len(self.distances) else 1.0

    def __getitem__(self, rows: Positions) -> Tensor:
        out = torch.empty(len(rows), self.n_features, dtype=torch.float32, device=self.device)
        for block in blocks(len(rows), self.n_features, self.device):
            if self._resident is None:
                points = read_rows(self.X, rows[block], self.device)
            else:
                points = self._resident[to_device(rows[block].copy(), self.device)]
            out[block] = centre(points, self.origin, torch.float32, self.scales)
        return out


def _stays_on(device: torch.device, X: Matrix, budget: int) -> bool:
    """A GPU keeps dense rows that take up to half its budget. Others are sent block by block."""
    if device.type != "cuda" or sparse.issparse(X):
        return False
    float64_bytes = 8 * X.size
    return float64_bytes <= budget // 2


def _copy_to(device: torch.device, X: Matrix) -> Tensor:
    """All of `X` in float64 on the device, without a second copy on the host."""
    points = torch.empty(X.shape, dtype=torch.float64, device=device)
    for block in blocks(len(X), X.shape[1], device):
        points[block] = read_rows(X, block, device)
    return points
