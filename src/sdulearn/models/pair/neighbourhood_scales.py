"""Scale the features so that a row's nearest neighbours are of its class.

This is neighbourhood components analysis with a diagonal metric, on the classes that a model
believes the rows to have. Slopes would not do: within a cell they miss whatever the tree cuts on.
"""

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.devices import full_float32
from sdulearn.core.training_data import TrainingData
from sdulearn.models.pair.cells import Members

# Neighbours are sought within a cell, among this many of its rows.
_MAX_NEIGHBOURS = 512
# Each step of the descent judges this many rows in each of this many cells.
_N_JUDGED_ROWS = 128
_CELLS_PER_STEP = 6
# Adam's steps on the logarithms of the scales. They shrink to 0, since each sees only a few cells.
_N_STEPS = 40
_FIRST_STEP_SIZE = 0.3
_MOMENTUM = 0.7
# At first, a row at a cell's median distance weighs e to the minus this.
_FIRST_SHARPNESS = 16.0
# A row with no neighbour of its class costs no more than one with this share.
_MIN_AGREEMENT = 0.02
# Further neighbours all weigh e to the minus this, since denormal numbers are slow.
_MAX_EXPONENT = 30.0


def neighbourhood_scales(
    data: TrainingData, members: Members, beliefs: Tensor, rng: np.random.Generator
) -> Tensor:
    """(n_features,) scales of which the largest is 1, starting from those of `data`.

    `beliefs` are the (n_classes, n_rows) probabilities of the members' classes.
    """
    n_neighbours = min(int(np.median(members.counts[members.counts > 0])), _MAX_NEIGHBOURS)
    large_cells = np.flatnonzero(members.counts >= n_neighbours)
    log_factors = torch.zeros_like(data.scales, dtype=torch.float32)
    mean_gradient = torch.zeros_like(log_factors)
    mean_square = torch.zeros_like(log_factors)
    rate = None
    for step in range(_N_STEPS):
        indices, _ = members.first(n_neighbours, rng.choice(large_cells, _CELLS_PER_STEP))
        indices = rng.permuted(indices, axis=1)
        points = data[members.rows[indices].ravel()].unflatten(0, indices.shape)
        points = points - points[:, :1]
        if rate is None:
            rate = (_FIRST_SHARPNESS / points.square().sum(dim=2).median()).sqrt()
        classes = beliefs.T[torch.from_numpy(indices).to(data.device)]
        gradient = _gradient(points * (rate * log_factors.exp()), classes).nan_to_num(0, 0, 0)

        mean_gradient.lerp_(gradient, 1 - _MOMENTUM)
        mean_square.lerp_(gradient.square(), 1 / (step + 1))
        step_size = _FIRST_STEP_SIZE * (1 - step / _N_STEPS)
        log_factors -= step_size * (mean_gradient / mean_square.sqrt()).nan_to_num(0, 0, 0)
    scales = data.scales * log_factors.exp()
    return scales / scales.max()


def _gradient(points: Tensor, classes: Tensor) -> Tensor:
    """Of −Σ log(a row's agreement with its neighbours), by the logarithms of the scales."""
    judged = points[:, :_N_JUDGED_ROWS]
    with full_float32(points.device):
        logits = 2 * judged @ points.mT - points.square().sum(dim=2)[:, None]
    logits.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
    weights = (logits - logits.amax(dim=2, keepdim=True)).clamp_min(-_MAX_EXPONENT).softmax(dim=2)
    agreements = classes[:, :_N_JUDGED_ROWS] @ classes.mT
    mean_agreements = (weights * agreements).sum(dim=2, keepdim=True)
    pulls = weights * (agreements - mean_agreements) / (mean_agreements + _MIN_AGREEMENT)
    # Σᵢⱼ pullᵢⱼ·(xᵢ − xⱼ)² for each feature. A row's pulls add up to 0, so xᵢ² drops out.
    of_squares = (pulls.sum(dim=1)[:, :, None] * points.square()).sum(dim=(0, 1))
    return of_squares - 2 * (judged * (pulls @ points)).sum(dim=(0, 1))
