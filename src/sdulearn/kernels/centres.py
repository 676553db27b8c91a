"""Choose the centres of a Nyström expansion by k-means."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.backend.blocks import blocks
from sdulearn.backend.linalg import add_rows
from sdulearn.backend.training_data import TrainingData

# Enough rows to average into a centre. It keeps the cost of k-means independent of the data's size.
ROWS_PER_CENTRE = 10
# Centres only need to cover the rows, and the first rounds of k-means do most of that.
_N_ROUNDS = 3


def choose_centres(
    data: TrainingData, rows: NDArray[np.int64], count: int, rng: np.random.Generator
) -> Tensor:
    """Up to `count` centres, from a few rounds of k-means on a sample of `rows`.

    They are (n_centres, n_features), in the centred and scaled coordinates of `data`. If the sample
    has no more than `count` distinct rows, those are the centres.
    """
    sample = rng.permutation(rows)[: count * ROWS_PER_CENTRE]
    batches = [sample[block] for block in blocks(len(sample), count + data.n_features, data.device)]
    distinct_rows = sample[_first_occurrences(data, batches, rng)]
    centres = data[distinct_rows[:count]]
    if len(distinct_rows) > count:
        for _ in range(_N_ROUNDS):
            centres = lloyd_round((data[batch] for batch in batches), centres)
    return centres


def _first_occurrences(
    data: TrainingData, batches: list[NDArray[np.int64]], rng: np.random.Generator
) -> NDArray[np.int64]:
    """The indices, through all the batches and in order, of the rows that repeat no earlier one."""
    # Equal rows have equal random projections, which are far cheaper to compare.
    direction = torch.from_numpy(rng.standard_normal(data.n_features)).to(data.device)
    projections = torch.cat([(data[batch] * direction).sum(dim=1) for batch in batches])
    _, first_indices = np.unique(projections.cpu().numpy(), return_index=True)
    return np.sort(first_indices)


def nearest_centres(points: Tensor, centres: Tensor) -> Tensor:
    """The index of each point's nearest centre."""
    # ‖z‖²/2 − x·z ranks the centres z as ‖x − z‖ does.
    half_squared_norms = centres.square().sum(dim=1) / 2
    return torch.addmm(half_squared_norms, points, centres.T, alpha=-1).min(dim=1).indices


def lloyd_round(batches: Iterable[Tensor], centres: Tensor) -> Tensor:
    """Move each centre to the mean of the rows nearest to it. One that has none stays."""
    sums = torch.zeros_like(centres)
    counts = centres.new_zeros(len(centres))
    for points in batches:
        nearest = nearest_centres(points, centres)
        add_rows(sums, nearest, points)
        add_rows(counts, nearest, torch.ones_like(points[:, 0]))
    counts = counts[:, None]
    return torch.where(counts > 0, sums / counts.clamp_min(1), centres)
