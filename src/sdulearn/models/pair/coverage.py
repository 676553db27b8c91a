"""How far from a kernel's centres the rows of its classes lie. Those of new ones lie further."""

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.arrays import blocks, centre, read_rows
from sdulearn.core.nystrom import mean_centres
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Floats, Matrix, Positions
from sdulearn.evaluation.extent import UNCOVERED_SHARE
from sdulearn.expansions.prototypes import Prototypes
from sdulearn.expansions.rbf import GlobalKernel

# Fewer rows cannot show where the last few percent of them lie.
_MIN_ROWS = 200
# So many rows are measured, of which at most this share is kept from the trial's centres.
_N_MEASURED_ROWS = 1500
_MAX_HELD_OUT_SHARE = 0.2


def coverage_radius(
    kernel: GlobalKernel | Prototypes, data: TrainingData, rows: Positions, rng: np.random.Generator
) -> float | None:
    """The distance from the nearest centre that all but `UNCOVERED_SHARE` of new rows are within.

    The centres are means of the `rows`, which so lie too near. Trial centres show by how much.
    """
    if len(rows) < _MIN_ROWS:
        return None
    data = data.scaled(kernel.scales)
    n_held_out = min(int(_MAX_HELD_OUT_SHARE * len(rows)), _N_MEASURED_ROWS)
    held_out, seen = np.split(rng.permutation(rows), [n_held_out])
    trial = mean_centres(data, seen, len(kernel.centres), rng)
    seen = seen[:_N_MEASURED_ROWS]

    def reach(centres: Tensor, some: Positions) -> float:
        return float(_to_nearest(data[some], centres).quantile(1 - UNCOVERED_SHARE))

    if not (in_sample := reach(trial, seen)):  # The rows are few points, each listed many times.
        return None
    return reach(kernel.centres, seen) * reach(trial, held_out) / in_sample


def distances_to_centres(kernel: GlobalKernel | Prototypes, X: Matrix) -> Floats:
    """(n_rows,): from each row to the nearest centre, in the kernel's coordinates."""
    distances = np.empty(X.shape[0])
    device = kernel.centres.device
    for block in blocks(X.shape[0], sum(kernel.centres.shape), device):
        points = centre(read_rows(X, block, device), kernel.origin, torch.float32, kernel.scales)
        distances[block] = _to_nearest(points, kernel.centres).cpu().numpy()
    return distances


def _to_nearest(points: Tensor, centres: Tensor) -> Tensor:
    return torch.cdist(points, centres).amin(dim=1)
