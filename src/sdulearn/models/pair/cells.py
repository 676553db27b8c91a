"""The cells of local kernels: the tree that cuts them, their rows, and where their kernels lie."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.core.arrays import blocks, centre, read_rows
from sdulearn.core.linalg import unit
from sdulearn.core.nystrom import rows_in_a_mean
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Positions
from sdulearn.expansions.local import CellTree

# Any direction of large spread will do, so it is found roughly, and from few rows.
_MAX_DIRECTION_ROWS = 256
_N_POWER_ITERATIONS = 6
# Rows whose projections differ by less than this share of their size may be equal rows.
_MIN_GAP = 1e-5
# A cell's middle and its spread are medians over this many of its centres.
_N_SPREAD_CENTRES = 32
# The means are taken among this many rows for each centre.
_ROWS_PER_MEAN_CENTRE = 3
# Their distances then stay in a processor's cache.
_CELLS_AT_ONCE = 8


@dataclass(frozen=True, kw_only=True)
class Members:
    """A fit's rows, sorted by their cells."""

    rows: Positions
    """(n_rows,): positions in X."""
    order: Positions
    """(n_rows,): indices into `rows`, cell after cell."""
    counts: Positions
    """(n_cells,)."""

    @classmethod
    def of(cls, rows: Positions, cells: Positions, *, n_cells: int, by: Positions) -> "Members":
        """The `rows` of these `cells`. Within a cell they keep the order of the indices `by`."""
        order = by[np.argsort(cells[by], kind="stable")]
        return cls(rows=rows, order=order, counts=np.bincount(cells, minlength=n_cells))

    def first(self, count: int, cells: Positions) -> tuple[Positions, NDArray[np.bool_]]:
        """(len(cells), count): indices of each cell's first rows, and whether each is no repeat.

        A cell with too few rows starts over, and an empty one borrows a row.
        """
        starts = (self.counts.cumsum() - self.counts)[cells, None]
        counts = self.counts[cells, None]
        ranks = np.arange(count)
        places = (starts + ranks % counts.clip(min=1)).clip(max=len(self.order) - 1)
        return self.order[places], ranks < counts


@dataclass(frozen=True, kw_only=True)
class Cells:
    """The fields of `LocalKernels` that are settled before its weights are fitted."""

    tree: CellTree
    origins: Tensor
    scales: Tensor
    centres: Tensor
    gamma: float


def place_kernels(
    data: TrainingData, tree: CellTree, members: Members, *, n_centres: int, scales: Tensor
) -> Cells:
    """Put the centres on each cell's first rows. All cells get these `scales`, and a gamma of 1."""
    indices, _ = members.first(n_centres, np.arange(tree.n_cells))
    origins = []
    centres = []
    for cell_rows in members.rows[indices]:
        points = read_rows(data.X, cell_rows, data.device)
        origins.append(points[:_N_SPREAD_CENTRES].median(dim=0).values)
        centres.append(centre(points, origins[-1], torch.float32, scales))
    return Cells(
        tree=tree,
        origins=torch.stack(origins),
        scales=scales.repeat(tree.n_cells, 1),
        centres=torch.stack(centres),
        gamma=1.0,
    )


def with_mean_centres(data: TrainingData, cells: Cells, members: Members) -> Cells:
    """Move each centre to the mean of its nearest rows, so that the model gives no row away."""
    n_centres = cells.centres.shape[1]
    n_averaged = rows_in_a_mean(len(members.rows))
    n_rows = min(max(_ROWS_PER_MEAN_CENTRE * n_centres, n_averaged), len(members.rows))
    # A cell with too few rows of its own borrows those of the next.
    starts = (members.counts.cumsum() - members.counts).clip(max=len(members.rows) - n_rows)
    rows = members.rows[members.order[starts[:, None] + np.arange(n_rows)]]
    means = []
    for some in torch.arange(len(rows)).split(_CELLS_AT_ONCE):
        points = read_rows(data.X, rows[some.numpy()].ravel(), data.device)
        origins, scales = cells.origins[some, None], cells.scales[some, None]
        points = centre(points.unflatten(0, (len(some), n_rows)), origins, torch.float32, scales)
        distances = torch.cdist(cells.centres[some], points)
        nearest = distances.topk(n_averaged, largest=False, sorted=False).indices
        means.append(distances.zero_().scatter_(-1, nearest, 1 / n_averaged) @ points)
    return replace(cells, centres=torch.cat(means))


def with_own_widths(cells: Cells, sharpness: float) -> Cells:
    """Rescale each cell so that its gamma is `sharpness` over its median squared distance."""
    some = cells.centres[:, :_N_SPREAD_CENTRES]
    distances = torch.cdist(some, some, compute_mode="donot_use_mm_for_euclid_dist").flatten(1)
    spreads = torch.where(distances > 0, distances, torch.nan).nanmedian(dim=1).values
    typical = float(spreads.nanmedian().nan_to_num(1.0))
    factors = (typical / spreads).nan_to_num(1.0)
    return replace(
        cells,
        scales=cells.scales * factors[:, None],
        centres=cells.centres * factors[:, None, None],
        gamma=sharpness / typical**2,
    )


def grow_tree(
    data: TrainingData, sample: Positions, depth: int, rng: np.random.Generator
) -> CellTree:
    """Halve `sample` at the median of its first principal direction, `depth` times over.

    `sample` holds rows in random order, at least one for each cell, and the directions are those of
    the scaled `data`.
    """
    n_cells = 2**depth
    points = data[sample[: len(sample) // n_cells * n_cells]]
    members = torch.arange(len(points), device=data.device)[None]  # (n_nodes, rows of a node).
    directions = [points.new_empty(0, data.n_features)]
    cuts = [points.new_empty(0)]
    for _ in range(depth):
        groups = points.index_select(0, members.flatten()).unflatten(0, members.shape)
        direction = _principal_directions(groups[:, :_MAX_DIRECTION_ROWS], rng)
        projections, order = (direction[:, None] @ groups.mT)[:, 0].sort(dim=1)
        directions.append(direction)
        cuts.append(_cuts_near_medians(projections))
        # Sorting the members brings back their random order.
        members = members.gather(1, order).view(2 * len(members), -1).sort(dim=1).values

    normals = torch.cat(directions).double() * data.scales
    lengths = normals.norm(dim=1)
    offsets = (torch.cat(cuts) + normals @ data.origin) / lengths
    return CellTree(unit(normals), torch.where(lengths > 0, offsets, torch.inf))


def cells_of_rows(tree: CellTree, data: TrainingData, rows: Positions) -> Positions:
    """(n_rows,): the cell of each, as prediction finds it."""
    cells = [
        tree.cells_of(read_rows(data.X, rows[block], data.device))
        for block in blocks(len(rows), 8 * data.n_features, data.device)
    ]
    return torch.cat(cells).cpu().numpy()


def _principal_directions(groups: Tensor, rng: np.random.Generator) -> Tensor:
    """(n_groups, n_features), by power iteration. It is 0 for a group of equal rows."""
    centred = groups - groups.mean(dim=1, keepdim=True)
    start = rng.standard_normal((len(groups), groups.shape[2]))
    directions = torch.from_numpy(start).to(groups)
    for _ in range(_N_POWER_ITERATIONS):
        projections = unit((directions[:, None] @ centred.mT)[:, 0])
        directions = unit((projections[:, None] @ centred)[:, 0])
    return directions


def _cuts_near_medians(projections: Tensor) -> Tensor:
    """For each sorted row, the middle of the gap nearest to its median, or ∞ if it has no gap.

    So no cut passes through a heap of equal rows, whose cell would then depend on rounding.
    """
    below = projections[:, :-1]
    above = projections[:, 1:]
    is_gap = above - below > _MIN_GAP * (above.abs() + below.abs())
    n_gaps = is_gap.shape[1]
    from_median = (torch.arange(n_gaps, device=is_gap.device) - n_gaps // 2).abs()
    nearest = torch.where(is_gap, from_median, n_gaps).argmin(dim=1, keepdim=True)
    cuts = ((below + above) / 2).gather(1, nearest)[:, 0]
    return torch.where(is_gap.any(dim=1), cuts, torch.inf)
