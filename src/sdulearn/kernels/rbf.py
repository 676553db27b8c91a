"""The kernel exp(−γ‖x − z‖²), and the model that it spans on a set of centres."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from sdulearn.kernels.expansion import ROUNDING, Expansion
from sdulearn.kernels.rbf_bound import Bound
from sdulearn.kernels.table import blocks, centre

# Kernel values stop at 2 to this power: denormal numbers, or products that become them, are
# tens of times slower.
_LOWEST_POWER = {torch.float32: -50.0, torch.float64: -400.0}
# The second-order certificate costs centres × features² for each row.
_WIDEST_FOR_SECOND_ORDER = 100


def affordable_order(width: int) -> int:
    return 2 if width <= _WIDEST_FOR_SECOND_ORDER else 1


def rbf_kernel(rows: Tensor, centres: Tensor, gamma: float, out: Tensor | None = None) -> Tensor:
    """The (rows, centres) kernel matrix. Both must be centred, or the squares cancel badly."""
    rate = gamma / math.log(2)  # exp2 is several times faster than exp on some processors.
    squares = centres.square().sum(dim=1)
    powers = torch.addmm(squares, rows, centres.T, beta=-rate, alpha=2 * rate, out=out)
    powers.sub_(rows.square().sum(dim=1, keepdim=True), alpha=rate)
    return powers.clamp_(_LOWEST_POWER[rows.dtype], 0).exp2_()


@dataclass(frozen=True, eq=False)
class RBFExpansion(Expansion):
    """f(x) = g(x) + bias, with g(x) = Σⱼ weightⱼ·exp(−γ‖(x − origin)·scales − centreⱼ‖²).

    No scale exceeds 1, so scaling lengthens no change, and a radius proven after it holds before.
    """

    origin: Tensor
    scales: Tensor
    centres: Tensor
    gamma: float
    order: int = 1
    """The highest order of the certificates that are tried."""

    def value(self, points: Tensor) -> Tensor:
        kernel = rbf_kernel(self._rows(points), self._exact_centres, self.gamma)
        return kernel @ self.weights + self.bias

    def value_and_gradient(
        self, points: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        rows = self._rows(points, dtype)
        centres = self._exact_centres if dtype == torch.float64 else self.centres
        terms = rbf_kernel(rows, centres, self.gamma).mul_(self.weights.to(dtype))
        value, moment = _first_moments(rows, centres, terms)
        return value.double() + self.bias, moment * (2 * self.gamma * self.scales)

    def certified_radius(self, points: Tensor) -> Tensor:
        rows, gamma = self._rows(points), self.gamma
        kernel = rbf_kernel(rows, self._exact_centres, gamma)
        error, terms = self._rounding_error(rows, kernel), kernel.mul_(self.weights)
        value, moment = _first_moments(rows, self._exact_centres, terms)
        # Each factor (z − x) multiplies the error, and only centres within about 6/√γ count.
        reach = 2 * rows.norm(dim=1) + 6 / math.sqrt(gamma)
        sign, length = (value + self.bias).sign(), moment.norm(dim=1)
        seen = _least_square(value, error) + 2 * gamma * _least_square(length, error * reach)
        bound = Bound(
            gamma,
            order=1,
            height=sign * value - 2 * error,  # Once for this score, and once for the moved row's.
            slope=2 * gamma * (length + error * reach),
            bend=torch.zeros_like(value),
            rest=(self._squared_norm - seen).clamp_min(0).sqrt(),
            floor=sign * self.bias - ROUNDING * abs(self.bias),
        )
        if self.order == 1:
            return bound.radius()

        spread = self._second_moment(rows, terms, value, moment) * sign[:, None, None]
        spread, slack = spread.nan_to_num(0.0, 0.0, 0.0), 2 * error * reach**2
        seen += 2 * gamma**2 * _least_square(torch.linalg.matrix_norm(spread), slack)
        finer = replace(
            bound,
            order=2,
            bend=2 * gamma**2 * (slack - torch.linalg.eigvalsh(spread)[:, 0]).clamp_min(0),
            rest=(self._squared_norm - seen).clamp_min(0).sqrt(),
        )
        return torch.maximum(bound.radius(), finer.radius())

    def _rows(self, points: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        return centre(points, self.origin, dtype, self.scales)

    def _second_moment(self, rows: Tensor, terms: Tensor, value: Tensor, moment: Tensor) -> Tensor:
        """Σⱼ termⱼ·(zⱼ − x)(zⱼ − x)ᵀ for each row x."""
        width = rows.shape[1]
        first, second = torch.tril_indices(width, width, device=self.device)
        about_origin = rows.new_empty(len(rows), width, width)
        lower = terms @ self._centre_products
        about_origin[:, first, second] = about_origin[:, second, first] = lower
        shift = (moment + value[:, None] * rows / 2)[:, :, None] * rows[:, None, :]
        return about_origin.sub_(shift).sub_(shift.mT)

    def _rounding_error(self, rows: Tensor, kernel: Tensor) -> Tensor:
        """A bound on the error of g at each row, from its sum and from each exponent."""
        sizes, per_square = self.weights.abs(), 2 * self.gamma * (rows.shape[1] + 2)
        by_centre = sizes * (len(sizes) + per_square * self._exact_centres.square().sum(dim=1))
        by_row = per_square * rows.square().sum(dim=1)
        floor = sizes.sum() * 2 ** _LOWEST_POWER[torch.float64]
        error = ROUNDING * (kernel @ by_centre + by_row * (kernel @ sizes)) + floor
        # So far from the origin an exponent may be all noise, but no kernel value leaves [0, 1].
        return torch.where(ROUNDING * by_row < 1e-3, error, sizes.sum())

    @cached_property
    def _exact_centres(self) -> Tensor:
        return self.centres.double()

    @cached_property
    def _centre_products(self) -> Tensor:
        """The lower triangle of each zⱼzⱼᵀ."""
        width = self.centres.shape[1]
        first, second = torch.tril_indices(width, width, device=self.device)
        return self._exact_centres[:, first] * self._exact_centres[:, second]

    @cached_property
    def _squared_norm(self) -> float:
        """‖g‖² in the kernel's Hilbert space, rounded up."""
        centres, total = self._exact_centres, 0.0
        for block in blocks(len(centres), len(centres), self.device):
            kernel = rbf_kernel(centres[block], centres, self.gamma)
            error = self._rounding_error(centres[block], kernel)
            weights = self.weights[block]
            total += float(weights @ (kernel @ self.weights) + 2 * weights.abs() @ error)
        return total


def _first_moments(rows: Tensor, centres: Tensor, terms: Tensor) -> tuple[Tensor, Tensor]:
    """g = Σⱼ termⱼ, and Σⱼ termⱼ·(zⱼ − x), which is ∇g/(2γ)."""
    value = terms.sum(dim=1)
    return value, (terms @ centres).addcmul_(value[:, None], rows, value=-1)


def _least_square(size: Tensor, error: Tensor) -> Tensor:
    return (size.abs() - error).clamp_min(0).square()
