"""One RBF score for each of many classes, all on the same centres, and their certificate.

The certified radius is the least, over the rivals, of the radius of the margin over that rival,
which `rbf_bound` gives. All margins share one kernel matrix, from which the bound of order 0
follows at no further cost. Each higher order costs a product with the centres for each rival, so
it is computed only for the rivals whose radius may still be the least.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from sdulearn.core.arrays import blocks, map_blocks
from sdulearn.core.linalg import ROUNDING
from sdulearn.expansions.rbf import GlobalKernel, RBFExpansion
from sdulearn.expansions.rbf_bound import (
    Margin,
    exponent_roundings,
    squared_distances,
    term_roundings,
    value_error,
)
from sdulearn.expansions.second_moments import MAX_EIGENPROBLEMS

# Blocks are this many times the usual size, since each search for a radius has a fixed cost.
_BLOCK_FACTOR = 4
# That search holds dozens of numbers for each rival.
_NUMBERS_PER_RIVAL = 32


@dataclass(frozen=True, kw_only=True)
class _Block:
    """What all the margins of some points share."""

    points: Tensor
    kernel: Tensor
    """(n_points, n_centres)."""
    values: Tensor
    """(n_points, n_classes): each class's score without its bias."""
    errors: Tensor
    """(n_points, n_classes): bounds on the rounding of `values`."""
    winners: Tensor
    """(n_points,): the predicted classes."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MulticlassExpansion(GlobalKernel):
    """f_k(x) = g_k(x) + biasₖ, for each class k."""

    weights: Tensor
    """(n_centres, n_classes), float64."""
    biases: Tensor
    """(n_classes,), float64."""

    @property
    def n_classes(self) -> int:
        return len(self.biases)

    def value(self, points: Tensor) -> Tensor:
        return self._kernel_sums(points) + self.biases

    def mix_and_gradient(
        self, points: Tensor, mix: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        value, gradient = self._sum_and_gradient(points, mix.to(dtype) @ self.weights.to(dtype).T)
        return value + mix @ self.biases, gradient

    def between(self, first: int, second: int) -> RBFExpansion:
        """The margin of one class over another, f_first − f_second."""
        return RBFExpansion(
            weights=self.weights[:, first] - self.weights[:, second],
            bias=float(self.biases[first] - self.biases[second]),
            origin=self.origin,
            scales=self.scales,
            centres=self.centres,
            gamma=self.gamma,
            order=self.order,
        )

    def reordered(self, classes: ArrayLike) -> Self:
        columns = torch.as_tensor(classes, device=self.device)
        return replace(self, weights=self.weights[:, columns], biases=self.biases[columns])

    def certified_radius(self, points: Tensor) -> Tensor:
        return self.rival_radii(points).amin(dim=1)

    def rival_radii(self, points: Tensor) -> Tensor:
        """The winner's own is infinite. Only a row's least is as large as `order` can make it."""
        numbers_per_point = (self.n_terms + _NUMBERS_PER_RIVAL * self.n_classes) // _BLOCK_FACTOR
        return map_blocks(self._block_radii, self._centred(points), numbers_per_point)

    # From here on, points are in the coordinates of the centres.

    def _block_radii(self, points: Tensor) -> Tensor:
        kernel = self._kernel64(points)
        values, errors = self._values_and_errors(points, kernel)
        winners = (values + self.biases).argmax(dim=1)
        block = _Block(points=points, kernel=kernel, values=values, errors=errors, winners=winners)

        radii = torch.full_like(values, math.inf)
        is_rival = torch.arange(len(self.biases), device=points.device) != winners[:, None]
        rows, rivals = is_rival.nonzero().unbind(dim=1)
        radii[rows, rivals] = self._margin(block, rows, rivals).zeroth_order().radius()

        # The best radius of the rival that looks nearest is a ceiling for the least of them all.
        looks_nearest = torch.zeros_like(is_rival).scatter_(1, radii.argmin(1, keepdim=True), True)
        for order in range(1, self.order + 1):
            self._raise_radii(radii, block, looks_nearest & is_rival, order)
        ceiling = torch.where(looks_nearest, radii, math.inf).amin(dim=1, keepdim=True)
        for order in range(1, self.order + 1):
            self._raise_radii(radii, block, radii < ceiling, order)
        return radii

    def _raise_radii(self, radii: Tensor, block: _Block, is_wanted: Tensor, order: int) -> None:
        """Raise the wanted entries of `radii` to what the bound of this order proves."""
        rows, rivals = is_wanted.nonzero().unbind(dim=1)
        if not len(rows):
            return
        n_centres, n_features = self.centres.shape
        numbers_per_row = max(2 * n_centres, n_features**order)
        parts = blocks(len(rows), numbers_per_row, rows.device, max_rows=MAX_EIGENPROBLEMS)
        moments = torch.cat([self._moments(block, rows[at], rivals[at], order) for at in parts])
        margin = self._margin(block, rows, rivals)
        if order == 1:
            bound = margin.first_order(*moments.unbind(dim=1))
        else:
            bound = margin.second_order(*moments.unbind(dim=1))
        radii[rows, rivals] = radii[rows, rivals].maximum(bound.radius())

    def _margin(self, block: _Block, rows: Tensor, rivals: Tensor) -> Margin:
        """The margin of each row's winner over the rival beside it."""
        winners = block.winners[rows]
        own_bias = self.biases[winners]
        rival_bias = self.biases[rivals]
        return Margin(
            gamma=self.gamma,
            value=block.values[rows, winners] - block.values[rows, rivals],
            value_error=block.errors[rows, winners] + block.errors[rows, rivals],
            floor=own_bias - rival_bias - ROUNDING * (own_bias.abs() + rival_bias.abs()),
            squared_norm=self._squared_distances[winners, rivals],
            point_norms=block.points.norm(dim=1)[rows],
        )

    def _moments(self, block: _Block, rows: Tensor, rivals: Tensor, order: int) -> Tensor:
        """The column ‖M₁‖ of those margins. Order 2 adds ‖M₂‖ and M₂'s lowest eigenvalue."""
        points = block.points[rows]
        terms = self._weights_by_class[block.winners[rows]] - self._weights_by_class[rivals]
        terms *= block.kernel[rows]
        value = terms.sum(dim=1)
        first_moment = (terms @ self._centres64).addcmul_(value[:, None], points, value=-1)
        columns = [first_moment.norm(dim=1)]
        if order == 2:
            measure = self._second_moments.norm_and_lowest_eigenvalue
            columns.extend(measure(points, terms, value, first_moment))
        return torch.stack(columns, dim=1)

    def _values_and_errors(self, points: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
        values, size, centre_roundings = (kernel @ self._summands).chunk(3, dim=1)
        errors = value_error(
            size=size,
            centre_roundings=centre_roundings,
            point_roundings=exponent_roundings(points, self.gamma)[:, None],
            total_weight=self.weights.abs().sum(dim=0),
        )
        return values, errors

    @cached_property
    def _summands(self) -> Tensor:
        """(n_centres, 3·n_classes), so that one product with the kernel gives every sum."""
        sizes = self.weights.abs()
        # One more rounding, for the subtraction of the rival's weight or value.
        roundings = term_roundings(self._centres64, self.gamma) + 1
        return torch.cat([self.weights, sizes, sizes * roundings[:, None]], dim=1)

    @cached_property
    def _weights_by_class(self) -> Tensor:
        return self.weights.T.contiguous()

    @cached_property
    def _squared_distances(self) -> Tensor:
        """(n_classes, n_classes): ‖g_a − g_b‖² in the RKHS, rounded up."""

        def values_beside_errors(points: Tensor) -> Tensor:
            return torch.cat(self._values_and_errors(points, self._kernel64(points)), dim=1)

        at_centres = map_blocks(values_beside_errors, self._centres64, 2 * self.n_terms)
        return squared_distances(self.weights, *at_centres.chunk(2, dim=1))
