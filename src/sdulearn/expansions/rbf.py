"""A score that is a weighted sum of RBF kernels on a set of centres, and its certificate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor

from sdulearn.core.arrays import centre, map_blocks
from sdulearn.core.kernels import kernel_to
from sdulearn.core.linalg import ROUNDING
from sdulearn.expansions.base import Expansion, FittedFunction
from sdulearn.expansions.rbf_bound import (
    Bound,
    Margin,
    exponent_roundings,
    term_roundings,
    value_error,
)
from sdulearn.expansions.second_moments import MAX_EIGENPROBLEMS, SecondMoments

# The second-order certificate costs n_centres × n_features² for each point.
_MAX_FEATURES_FOR_SECOND_ORDER = 100

# The columns of `RBFExpansion._summands`. Summed against the kernel at x, they give:
_VALUE = 0  # g(x),
_SIZE = 1  # Σⱼ |wⱼ|·k(zⱼ, x),
_CENTRE_ROUNDINGS = 2  # that sum, with each term counted once for each rounding that zⱼ causes,
_WEIGHTED_CENTRES = 3  # and, in all columns from here on, Σⱼ wⱼ·k(zⱼ, x)·zⱼ.

# A method of `SecondMoments` that gives ‖M₂‖ and M₂'s lowest eigenvalue, or lower bounds on them.
_Measure = Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def affordable_order(n_features: int) -> int:
    """The highest order of certificate, 1 or 2, that is worth its time."""
    return 2 if n_features <= _MAX_FEATURES_FOR_SECOND_ORDER else 1


@dataclass(frozen=True, eq=False, kw_only=True)
class GlobalKernel(FittedFunction):
    """A score without its bias is g(x) = Σⱼ weightⱼ·exp(−γ‖(x − origin)·scales − centreⱼ‖²).

    No scale exceeds 1, so scaling lengthens no change, and a radius proven after it holds before.
    """

    origin: Tensor
    """(n_features,), float64."""
    scales: Tensor
    """(n_features,), float64."""
    centres: Tensor
    """(n_centres, n_features), float32, already centred and scaled."""
    gamma: float
    order: int = 1
    """The highest order of the certificates that are tried."""

    def _kernel_sums(self, points: Tensor) -> Tensor:
        """g at each point, with a column for each column of `weights`."""
        n_centres = len(self.weights)
        buffer = points.new_empty(0)  # A new matrix for each block can double the time.

        def block_sums(block: Tensor) -> Tensor:
            kernel = self._kernel64(block, out=buffer.resize_(len(block), n_centres))
            return kernel @ self.weights

        return map_blocks(block_sums, self._centred(points), 2 * n_centres)

    def _sum_and_gradient(self, points: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """g and its gradient for other `weights`, computed in their dtype.

        They are (n_centres,), or (n_points, n_centres) if each point has its own.
        """
        points = self._centred(points, weights.dtype)
        if weights.dtype == torch.float64:
            centres = self._centres64
            kernel = self._kernel64(points)
        else:
            centres = self.centres
            kernel = self._kernel32(points)
        terms = kernel.mul_(weights)
        value = terms.sum(dim=1)
        # Σⱼ termⱼ·(centreⱼ − x), which is ∇g/(2γ).
        first_moment = (terms @ centres).addcmul_(value[:, None], points, value=-1)
        return value.double(), first_moment * (2 * self.gamma * self.scales)

    def _centred(self, points: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """The points in the coordinates of the centres."""
        return centre(points, self.origin, dtype, self.scales)

    @cached_property
    def _second_moments(self) -> SecondMoments:
        return SecondMoments(self._centres64)

    @cached_property
    def _centres64(self) -> Tensor:
        return self.centres.double()

    @cached_property
    def _kernel64(self) -> Callable[..., Tensor]:
        return kernel_to(self._centres64, self.gamma)

    @cached_property
    def _kernel32(self) -> Callable[..., Tensor]:
        return kernel_to(self.centres, self.gamma)


@dataclass(frozen=True, eq=False, kw_only=True)
class RBFExpansion(GlobalKernel, Expansion):
    """f(x) = g(x) + bias, the one score of two classes."""

    trained_radius: float | None = None
    """The ℓ₂ radius that robust training aimed at. It saves the certificate most of its time, as
    M₂'s lowest eigenvalue is then only bounded, unless this radius depends on it."""

    def value(self, points: Tensor) -> Tensor:
        return self._kernel_sums(points) + self.bias

    def value_and_gradient(
        self, points: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        value, gradient = self._sum_and_gradient(points, self.weights.to(dtype))
        return value + self.bias, gradient

    def certified_radius(self, points: Tensor) -> Tensor:
        """By the bounds of `rbf_bound`, from the moments at each point."""
        points = self._centred(points)
        if self.order == 1:
            margin, (m1_norm,) = self._margin_and_moments(points)
            return margin.first_order(m1_norm).radius()
        exactly = self._second_moments.norm_and_lowest_eigenvalue
        if self.trained_radius is None:
            return self._second_order(points, exactly)[0]

        radius, bound = self._second_order(points, self._second_moments.lower_bounds)
        unbent = replace(bound, bend=torch.zeros_like(bound.bend))  # No eigenvalue does better.
        wanted = torch.full_like(radius, self.trained_radius)
        in_doubt = (radius <= wanted) & unbent.holds_at(wanted)
        if in_doubt.any():
            radius[in_doubt] = self._second_order(points[in_doubt], exactly)[0]
        return radius

    @cached_property
    def squared_norm(self) -> float:
        """‖g‖² = Σⱼ wⱼ·g(zⱼ) in the RKHS, rounded up."""
        centres = self._centres64
        summands = self._summands[:, :_WEIGHTED_CENTRES]
        sums = map_blocks(lambda block: self._kernel64(block) @ summands, centres, 2 * len(centres))
        error = self._value_error(centres, sums)
        return float(self.weights @ sums[:, _VALUE] + 2 * self.weights.abs() @ error)

    # From here on, points are in the coordinates of the centres.

    def _second_order(self, points: Tensor, measure: _Measure) -> tuple[Tensor, Bound]:
        """The better radius of orders 1 and 2, and the bound of order 2."""
        margin, (m1_norm, m2_norm, lowest) = self._margin_and_moments(points, measure)
        bound = margin.second_order(m1_norm, m2_norm, lowest)
        return margin.first_order(m1_norm).radius_at_least(bound.radius()), bound

    def _margin_and_moments(
        self, points: Tensor, measure: _Measure | None = None
    ) -> tuple[Margin, list[Tensor]]:
        """The margin at each point, and the columns of `_local_terms` from ‖M₁‖ on."""
        bias = self.bias - self.threshold
        local_terms = partial(self._local_terms, bias=bias, measure=measure)
        n_centres, n_features = self.centres.shape
        if measure is None:
            columns = map_blocks(local_terms, points, 2 * n_centres)
        else:
            numbers_per_point = max(2 * n_centres, n_features**2)
            columns = map_blocks(local_terms, points, numbers_per_point, max_rows=MAX_EIGENPROBLEMS)
        value, error, *moments = columns.unbind(dim=1)
        sign = (value + bias).sign()
        margin = Margin(
            gamma=self.gamma,
            value=sign * value,
            value_error=error,
            floor=sign * bias - ROUNDING * (abs(bias) + abs(self.threshold)),
            squared_norm=self.squared_norm,
            point_norms=points.norm(dim=1),
        )
        return margin, moments

    def _local_terms(self, points: Tensor, bias: float, measure: _Measure | None) -> Tensor:
        """The columns g, g's error and ‖M₁‖, and then the two that `measure` takes of y·M₂."""
        kernel = self._kernel64(points)
        sums = kernel @ self._summands
        value = sums[:, _VALUE]
        first_moment = torch.addcmul(sums[:, _WEIGHTED_CENTRES:], value[:, None], points, value=-1)
        columns = [value, self._value_error(points, sums), first_moment.norm(dim=1)]
        if measure is not None:
            sign = (value + bias).sign()
            terms = kernel.mul_(self.weights).mul_(sign[:, None])
            columns.extend(measure(points, terms, sign * value, sign[:, None] * first_moment))
        return torch.stack(columns, dim=1)

    def _value_error(self, points: Tensor, sums: Tensor) -> Tensor:
        """A bound on the rounding error of g at each point, given its sums of `_summands`."""
        return value_error(
            size=sums[:, _SIZE],
            centre_roundings=sums[:, _CENTRE_ROUNDINGS],
            point_roundings=exponent_roundings(points, self.gamma),
            total_weight=self.weights.abs().sum(),
        )

    @cached_property
    def _summands(self) -> Tensor:
        """(n_centres, 3 + n_features), so that one product with the kernel gives every sum."""
        sizes = self.weights.abs()
        roundings = term_roundings(self._centres64, self.gamma)
        weighted_centres = self.weights[:, None] * self._centres64
        return torch.column_stack([self.weights, sizes, sizes * roundings, weighted_centres])
