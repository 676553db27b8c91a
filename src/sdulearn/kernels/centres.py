"""Choose the centres of a Nyström expansion."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.kernels.table import Table, blocks

_ROWS_A_CENTRE = 10
_ROUNDS = 4


def choose_centres(
    table: Table, rows: NDArray[np.int64], count: int, rng: np.random.Generator
) -> Tensor:
    """Up to `count` distinct centres, from a few rounds of k-means on a sample of the rows."""
    sample = table[rng.permutation(rows)[: count * _ROWS_A_CENTRE]]
    # Equal rows have equal projections, which are far cheaper to compare.
    direction = torch.from_numpy(rng.standard_normal(table.width)).to(sample.device)
    marks = (sample * direction).sum(dim=1).cpu().numpy()
    distinct = np.sort(np.unique(marks, return_index=True)[1])
    centres = sample[distinct[:count]]
    for _ in range(_ROUNDS if len(distinct) > count else 0):
        sums, sizes = torch.zeros_like(centres), centres.new_zeros(count)
        halves = centres.square().sum(dim=1) / 2
        for block in blocks(len(sample), count, table.device):
            nearest = torch.addmm(halves, sample[block], centres.T, alpha=-1).argmin(dim=1)
            # Unlike index_add_, this sums in a fixed order on a GPU too.
            sums.index_put_((nearest,), sample[block], accumulate=True)
            sizes += torch.bincount(nearest, minlength=count)
        centres = torch.where(sizes[:, None] > 0, sums / sizes.clamp_min(1)[:, None], centres)
    return centres
