"""Local kernels: a tree of cells, each with its own centres, and their certificate.

To certify a point x, extend each cell's scores to the whole space. A change that flips x ends in
some cell. So it is at least as long as the distance from x to that cell, and, if that cell's scores
give x the same class, at least as long as the radius that they certify at x. The least of these
bounds over all the cells is the radius.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from sdulearn.core.arrays import blocks, centre, map_blocks
from sdulearn.core.kernels import kernel_to
from sdulearn.core.linalg import ROUNDING
from sdulearn.expansions.base import Expansion, FittedFunction, margin_mix
from sdulearn.expansions.rbf_bound import (
    Margin,
    exponent_roundings,
    squared_distances,
    term_roundings,
    value_error,
)

# It divides the rows of every block, and so does each smaller power of 2.
_MAX_TILE_SIZE = 64
# Blocks are this many times the usual size, since points that share a cell share much work.
_BLOCK_FACTOR = 4
# Each round examines this many times as many cells as the last, and there are few rounds.
_GROWTH = 3


@dataclass(frozen=True, eq=False)
class CellTree:
    """A complete binary tree, in the user's coordinates. Points are float64.

    Node i sends a point x on to node 2i + 2 if normalᵢ·x > offsetᵢ, and else to node 2i + 1. The
    leaves are the cells, numbered from 0. A node with an infinite offset does not cut.
    """

    normals: Tensor
    """(n_cells − 1, n_features), float64, each of length 1."""
    offsets: Tensor
    """(n_cells − 1,), float64."""

    @property
    def n_cells(self) -> int:
        return len(self.offsets) + 1

    @property
    def depth(self) -> int:
        return len(self.offsets).bit_length()

    def cells_of(self, points: Tensor) -> Tensor:
        """(n_points,): the cell that holds each point."""
        return map_blocks(self._descend, points, 8 * points.shape[1])

    def distances(self, points: Tensor) -> Tensor:
        """(n_points, n_cells): lower bounds of the ℓ₂ distance from each point to each cell.

        A cell is at least as far as any hyperplane above it that has the point on its other side.
        That holds for whatever `cells_of` puts in the cell, however its sums are rounded.
        """
        heights = points @ self.normals.T - self.offsets
        relative_error = ROUNDING * (points.shape[1] + 4)
        errors = relative_error * (points.abs() @ self.normals.abs().T)
        bounds = points.new_zeros(len(points), 1)
        for level in range(self.depth):
            nodes = slice(2**level - 1, 2 ** (level + 1) - 1)
            to_left = bounds.maximum(heights[:, nodes] - errors[:, nodes])
            to_right = bounds.maximum(-heights[:, nodes] - errors[:, nodes])
            bounds = torch.stack([to_left, to_right], dim=2).flatten(1)
        return bounds.nan_to_num(nan=0.0, posinf=torch.inf) * (1 - relative_error)

    def borders(self, points: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each level, the hyperplane above each point's cell: its outward normal and distance.

        They are (n_points, n_features) and (n_points,).
        """
        nodes = self.cells_of(points) + len(self.offsets)
        borders = []
        for _ in range(self.depth):
            nodes = (nodes - 1) // 2
            heights = self._heights(points, nodes)
            normals = self.normals[nodes]
            borders.append((torch.where(heights[:, None] > 0, -normals, normals), heights.abs()))
        return borders

    def _descend(self, points: Tensor) -> Tensor:
        nodes = torch.zeros(len(points), dtype=torch.int64, device=points.device)
        for _ in range(self.depth):
            nodes = 2 * nodes + 1 + (self._heights(points, nodes) > 0)
        return nodes - len(self.offsets)

    def _heights(self, points: Tensor, nodes: Tensor) -> Tensor:
        """How far each point lies above the hyperplane of the node beside it."""
        return self.normals.index_select(0, nodes).mul_(points).sum(dim=1) - self.offsets[nodes]


@dataclass(frozen=True, kw_only=True)
class _Tiles:
    """Equally large groups of points. Each is in the coordinates of one cell."""

    cells: Tensor
    """(n_tiles,)."""
    indices: Tensor
    """(n_tiles, tile_size): which points these are."""
    points: Tensor
    """(n_tiles, tile_size, n_features)."""
    centres: Tensor
    """(n_tiles, n_centres, n_features)."""
    kernel: Tensor
    """(n_tiles, tile_size, n_centres)."""

    def value_and_first_moment(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Σⱼ wⱼ·k(zⱼ, x) as a column, and Σⱼ wⱼ·k(zⱼ, x)·(zⱼ − x), which is its gradient over 2γ.

        `weights` are broadcast against the kernel.
        """
        terms = self.kernel * weights
        value = terms.sum(dim=2, keepdim=True)
        return value, (terms @ self.centres).addcmul_(value, self.points, value=-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalKernels(FittedFunction):
    """In cell c, a score is Σⱼ weight_cj·exp(−γ‖(x − origin_c)·scales_c − centre_cj‖²) + bias_c.

    The cells are those of a `CellTree`, and the scores jump at their borders.
    """

    weights: Tensor
    """(n_cells, n_centres, n_scores), float64."""
    biases: Tensor
    """(n_cells, n_scores), float64."""
    normals: Tensor
    offsets: Tensor
    origins: Tensor
    """(n_cells, n_features), float64."""
    cell_scales: Tensor
    """(n_cells, n_features), float64. They may exceed 1, which narrows the cell's kernel."""
    centres: Tensor
    """(n_cells, n_centres, n_features), float32, already centred and scaled."""
    gamma: float

    @property
    def tree(self) -> CellTree:
        return CellTree(self.normals, self.offsets)

    @property
    def n_terms(self) -> int:
        return self.centres.shape[1]

    @property
    def scales(self) -> Tensor:
        """(n_features,): each feature's median scale over the cells, as a share of the largest."""
        medians = self.cell_scales.median(dim=0).values
        return medians / medians.max()

    def _scores(self, points: Tensor, biases: Tensor) -> Tensor:
        """(n_points, n_scores), each by the cell that holds the point."""
        cells = self.tree.cells_of(points)
        sums = self._map_tiles(
            lambda tiles: tiles.kernel @ self.weights[tiles.cells], points, cells
        )
        return sums + biases[cells]

    def _mix_and_gradient(
        self, points: Tensor, mix: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        """Σₖ mixₖ·scoreₖ for a (n_points, n_scores) `mix`, and its gradient within the cell."""

        def value_beside_moment(tiles: _Tiles) -> Tensor:
            weights = mix[tiles.indices] @ self.weights[tiles.cells].mT
            return torch.cat(tiles.value_and_first_moment(weights.to(dtype)), dim=2)

        cells = self.tree.cells_of(points)
        columns = self._map_tiles(value_beside_moment, points, cells, dtype)
        value = columns[:, 0].double() + (mix * self.biases[cells]).sum(dim=1)
        return value, columns[:, 1:] * (2 * self.gamma * self.cell_scales[cells])

    def _map_tiles(
        self,
        function: Callable[[_Tiles], Tensor],
        points: Tensor,
        cells: Tensor,
        dtype: torch.dtype = torch.float64,
    ) -> Tensor:
        """Apply `function` to each point in the cell beside it, which need not be the point's own.

        It returns (n_tiles, tile_size, n_columns), and the result is (n_points, n_columns).
        """
        indices, places = _group_into_tiles(cells)
        n_tiles, tile_size = indices.shape
        _, n_centres, n_features = self.centres.shape
        numbers_per_point = 4 * (n_centres + n_features + n_centres * n_features // tile_size)
        results = []
        # With no points there is one empty block, so that the result has the right shape.
        for block in blocks(max(n_tiles, 1) * tile_size, numbers_per_point, self.device):
            some = indices[block.start // tile_size : block.stop // tile_size]
            tiles = self._tiles(points, some, cells[some[:, 0]], dtype)
            results.append(function(tiles).flatten(0, 1))
        return torch.cat(results)[places]

    def _tiles(self, points: Tensor, indices: Tensor, cells: Tensor, dtype: torch.dtype) -> _Tiles:
        origins = self.origins[cells, None]
        centred = centre(points[indices], origins, dtype, self.cell_scales[cells, None])
        centres = self.centres.index_select(0, cells).to(dtype)
        kernel = kernel_to(centres, self.gamma)(centred)
        return _Tiles(cells=cells, indices=indices, points=centred, centres=centres, kernel=kernel)


def _group_into_tiles(cells: Tensor) -> tuple[Tensor, Tensor]:
    """The (n_tiles, tile_size) indices of points that share a cell, and each point's place there.

    A cell's last tile is filled up with copies of its last point.
    """
    sorted_cells, order = cells.sort(stable=True)
    _, groups, counts = sorted_cells.unique_consecutive(return_inverse=True, return_counts=True)
    mean_count = len(cells) // max(len(counts), 1)
    tile_size = min(1 << max(mean_count.bit_length() - 1, 0), _MAX_TILE_SIZE)

    padding = -counts % tile_size
    places = torch.empty_like(cells)
    padding_before = padding.cumsum(dim=0) - padding
    places[order] = torch.arange(len(cells), device=cells.device) + padding_before[groups]
    repeats = torch.ones_like(cells)
    repeats[counts.cumsum(dim=0) - 1] += padding
    return order.repeat_interleave(repeats).view(-1, tile_size), places


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalMulticlassExpansion(LocalKernels):
    """One score for each class, on the same cells and centres."""

    @property
    def n_classes(self) -> int:
        return self.biases.shape[1]

    def value(self, points: Tensor) -> Tensor:
        return self._scores(points, self.biases)

    def mix_and_gradient(
        self, points: Tensor, mix: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        return self._mix_and_gradient(points, mix, dtype)

    def reordered(self, classes: ArrayLike) -> Self:
        columns = torch.as_tensor(classes, device=self.device)
        return replace(self, weights=self.weights[..., columns], biases=self.biases[:, columns])

    def certified_radius(self, points: Tensor) -> Tensor:
        return map_blocks(self._block_radius, points, self.tree.n_cells // _BLOCK_FACTOR)

    def _block_radius(self, points: Tensor) -> Tensor:
        """Examine the cells from the nearest on, until all others lie beyond the radius so far."""
        winners = self.value(points).argmax(dim=1)
        distances, cells = self.tree.distances(points).sort(dim=1)
        radius = points.new_full((len(points),), torch.inf)
        ranks = slice(0, 1)
        while (is_near := distances[:, ranks] < radius[:, None]).any():
            rows = is_near.nonzero()[:, 0]
            near_cells = cells[:, ranks][is_near]
            parts = blocks(len(rows), points.shape[1] // _BLOCK_FACTOR, points.device)
            own_radii = [
                self._cell_radius(points[rows[part]], near_cells[part], winners[rows[part]])
                for part in parts
            ]
            bounds = distances[:, ranks][is_near].maximum(torch.cat(own_radii))
            radius.scatter_reduce_(0, rows, bounds, "amin")
            ranks = slice(ranks.stop, _GROWTH * ranks.stop)
        return radius

    def _cell_radius(self, points: Tensor, cells: Tensor, winners: Tensor) -> Tensor:
        """The distance within which the scores of `cells` keep `winners` ahead, or else 0."""
        radius = points.new_full((len(points),), torch.inf)
        for shift in range(1, self.n_classes):
            rivals = (winners + shift) % self.n_classes
            radius = radius.minimum(self._lead_radius(points, cells, winners, rivals))
        # A cell's scales lengthen a change by at most the largest of them.
        return radius / self.cell_scales.amax(dim=1)[cells] * (1 - ROUNDING)

    def _lead_radius(
        self, points: Tensor, cells: Tensor, winners: Tensor, rivals: Tensor
    ) -> Tensor:
        """The first-order radius of each winner's margin over its rival, after scaling."""
        mix = margin_mix(winners, rivals, self.n_classes)
        columns = self._map_tiles(partial(self._margin_terms, mix=mix), points, cells)
        value, error, m1_norm, point_norms = columns.unbind(dim=1)
        biases = mix * self.biases[cells]
        margin = Margin(
            gamma=self.gamma,
            value=value,
            value_error=error,
            floor=biases.sum(dim=1) - ROUNDING * biases.abs().sum(dim=1),
            squared_norm=self._squared_distances[cells, winners, rivals],
            point_norms=point_norms,
        )
        return margin.first_order(m1_norm).radius()

    def _margin_terms(self, tiles: _Tiles, mix: Tensor) -> Tensor:
        """The columns g, g's error, ‖M₁‖ and ‖x‖, for the margin that `mix` stands for."""
        mix = mix[tiles.indices]
        weights = self.weights[tiles.cells]
        value, first_moment = tiles.value_and_first_moment(mix @ weights.mT)
        errors = self._value_errors(tiles.points, tiles.kernel, tiles.cells)
        error = (errors * mix.abs()).sum(dim=2)
        columns = [value[..., 0], error, first_moment.norm(dim=2), tiles.points.norm(dim=2)]
        return torch.stack(columns, dim=2)

    def _value_errors(self, points: Tensor, kernel: Tensor, cells: Tensor | slice) -> Tensor:
        """(n_tiles, tile_size, n_classes): bounds on the rounding of each class's sum."""
        sizes = self.weights[cells].abs()
        point_roundings = exponent_roundings(points.flatten(0, 1), self.gamma)
        return value_error(
            size=kernel @ sizes,
            centre_roundings=kernel @ (sizes * self._term_roundings[cells, :, None]),
            point_roundings=point_roundings.view(*points.shape[:2], 1),
            total_weight=sizes.sum(dim=1, keepdim=True),
        )

    @cached_property
    def _term_roundings(self) -> Tensor:
        """(n_cells, n_centres), with one more for the subtraction of the rival's weight."""
        by_cell = [term_roundings(centres.double(), self.gamma) for centres in self.centres]
        return torch.stack(by_cell) + 1

    @cached_property
    def _squared_distances(self) -> Tensor:
        """(n_cells, n_classes, n_classes): ‖g_a − g_b‖² in each cell's RKHS, rounded up."""
        return torch.cat([self._squared_distances_in(cell) for cell in range(self.tree.n_cells)])

    def _squared_distances_in(self, cell: int) -> Tensor:
        cells = slice(cell, cell + 1)
        centres = self.centres[cells].double()
        weights = self.weights[cells]
        gram = kernel_to(centres, self.gamma)(centres)
        return squared_distances(weights, gram @ weights, self._value_errors(centres, gram, cells))


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalExpansion(LocalKernels, Expansion):
    """The one score of two classes. `bias` is added in every cell."""

    def value(self, points: Tensor) -> Tensor:
        return self._scores(points, self.biases + self.bias)[:, 0]

    def value_and_gradient(
        self, points: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        value, gradient = self._mix_and_gradient(points, points.new_ones(len(points), 1), dtype)
        return value + self.bias, gradient

    def certified_radius(self, points: Tensor) -> Tensor:
        return self._with_both_logits.certified_radius(points)

    def negated(self) -> Self:
        return replace(super().negated(), biases=-self.biases)

    @cached_property
    def _with_both_logits(self) -> LocalMulticlassExpansion:
        thresholds = torch.full_like(self.biases, self.threshold)
        arrays = self.arrays() | {
            "weights": torch.cat([torch.zeros_like(self.weights), self.weights], dim=2),
            "biases": torch.cat([thresholds, self.biases + self.bias], dim=1),
        }
        return LocalMulticlassExpansion(**arrays, gamma=self.gamma)
