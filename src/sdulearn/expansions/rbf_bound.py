"""How far a sum of RBF kernels can fall within an ℓ₂ distance t of a point x, with rounding.

For g(x) = Σⱼ wⱼ·k(zⱼ, x), the n-th moment at x is Mₙ = Σⱼ wⱼ·k(zⱼ, x)·(zⱼ − x)^⊗n. So M₀ is g(x),
2γM₁ is ∇g(x), and the squared norm of g in the kernel's Hilbert space (the RKHS) is
Σₙ (2γ)ⁿ/n!·‖Mₙ‖². The first moments are computed, and the norm that they leave bounds the others.
With u = γt², a margin y·(g + bias) then has

    y·(g(x + δ) + bias) ≥ e^(−u)·(height − t·slope − t²·bend) − rest·unseen(u) + floor,

where height = y·g(x), slope = ‖∇g(x)‖ and floor = y·bias. `rest` is the norm of the part of g
that those moments do not see, and unseen(u) that of the moved point's feature vector. `bend` is
the worst second-order term, and 0 at first order. docs/robustness.md derives it.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sdulearn.core.kernels import MIN_POWER
from sdulearn.core.linalg import ROUNDING

# At u = 64 the moved point has left the kernel's reach, and the bound no longer changes.
_HORIZON = 64.0
# The search for the radius lengthens its step after a success, and shortens it after a failure.
_GROWTH = 1.5
_SHRINKAGE = 0.4
# By then the step is negligible. Stopping sooner would give a smaller radius, never a wrong one.
_N_STEPS = 60
# The bound must exceed this share of its terms' sizes, which covers their rounding.
_MIN_RELATIVE_MARGIN = 1e-12
# A centre further than this many times 1/√γ adds e^(−36) of its weight, which is below rounding.
_KERNEL_REACH = 6
# The error of exp is taken to be that of its exponent, which holds only while that is small.
MAX_EXPONENT_ERROR = 1e-3


def unseen_share(u: Tensor, order: int) -> Tensor:
    """unseen(u) = √(1 − e^(−2u)·Σₙ (2u)ⁿ/n!) over n ≤ order.

    Its square is a regularised incomplete gamma function, which avoids the cancellation.
    """
    return torch.special.gammainc(torch.full_like(u, order + 1), 2 * u).sqrt()


@dataclass(frozen=True)
class Bound:
    """The terms of the bound. Each tensor is (n_points,) float64, and rounded to the safe side."""

    gamma: float
    order: int
    height: Tensor
    slope: Tensor
    bend: Tensor
    rest: Tensor
    floor: Tensor

    def radius(self) -> Tensor:
        """The furthest distance found up to which the bound is positive at *every* t.

        The bound need not be monotone, so a root is not enough. Starting at 0, accept a step only
        if the bound holds on its whole interval, and adapt the step's length.
        """
        horizon = math.sqrt(_HORIZON / self.gamma)
        reached = torch.zeros_like(self.height)
        step = self._first_step().clamp(0, horizon)
        for _ in range(_N_STEPS):
            end = (reached + step).clamp_max(horizon)
            holds = self._holds_between(reached, end)
            reached = torch.where(holds, end, reached)
            step = step * torch.where(holds, _GROWTH, _SHRINKAGE)
        holds_everywhere = (reached >= horizon) & self._holds_beyond(horizon)
        return torch.where(holds_everywhere, math.inf, reached)

    def radius_at_least(self, known: Tensor) -> Tensor:
        """The larger of `radius` and `known`. It is searched for only where it may be larger."""
        may_gain = self.holds_at(known)
        radius = known.clone()
        if may_gain.any():
            radius[may_gain] = self[may_gain].radius()
        return radius.maximum(known)

    def holds_at(self, distances: Tensor) -> Tensor:
        """Whether the bound is positive at each distance, as it is if `radius` reaches that far."""
        return self._holds_between(distances, distances)

    def __getitem__(self, points: Tensor) -> "Bound":
        terms = (self.height, self.slope, self.bend, self.rest, self.floor)
        return Bound(self.gamma, self.order, *(term[points] for term in terms))

    def _first_step(self) -> Tensor:
        """The margin over the rate at which the bound falls: a rough guess at the radius."""
        margin = self.height + self.floor
        rate = self.slope + self.rest * math.sqrt(self.gamma)
        return (margin / rate).nan_to_num(0.0)

    def _holds_between(self, start: Tensor, end: Tensor) -> Tensor:
        """Whether the bound is positive on all of [start, end], by interval arithmetic."""
        polynomial = self.height - end * (self.slope + end * self.bend)
        # The factor e^(−u) hurts a positive polynomial most at the end, a negative at the start.
        worst_distance = torch.where(polynomial > 0, end, start)
        seen = polynomial * torch.exp(-self.gamma * worst_distance.square())
        unseen = self.rest * unseen_share(self.gamma * end.square(), self.order)
        rounding = _MIN_RELATIVE_MARGIN * (seen.abs() + self.floor.abs() + unseen)
        return seen + self.floor - unseen > rounding

    def _holds_beyond(self, horizon: float) -> Tensor:
        """Whether the bias outweighs all that g can be at any distance past the horizon."""
        polynomial = self.height.abs() + horizon * (self.slope + horizon * self.bend)
        return self.floor > self.rest + math.exp(-_HORIZON) * polynomial


@dataclass(frozen=True, kw_only=True)
class Margin:
    """A margin y·(g + bias) at some points. Each tensor is (n_points,) float64."""

    gamma: float
    value: Tensor
    """y·g(x)."""
    value_error: Tensor
    floor: Tensor
    """y·bias, rounded down."""
    squared_norm: Tensor | float
    """‖g‖² in the RKHS, rounded up."""
    point_norms: Tensor
    """‖x‖, in the coordinates of the centres."""

    def zeroth_order(self) -> Bound:
        """The bound that needs nothing but the value."""
        return Bound(
            gamma=self.gamma,
            order=0,
            height=self.value - 2 * self.value_error,  # Once here, and once at the moved point.
            slope=torch.zeros_like(self.value),
            bend=torch.zeros_like(self.value),
            rest=self._unseen_norm(min_square(self.value, self.value_error)),
            floor=self.floor,
        )

    def first_order(self, m1_norm: Tensor) -> Bound:
        """The bound that also knows ‖M₁‖."""
        return replace(
            self.zeroth_order(),
            order=1,
            slope=2 * self.gamma * (m1_norm + self.value_error * self._reach),
            rest=self._unseen_norm(self._seen_at_first_order(m1_norm)),
        )

    def second_order(self, m1_norm: Tensor, m2_norm: Tensor, lowest_eigenvalue: Tensor) -> Bound:
        """The bound that also knows ‖M₂‖ and the lowest eigenvalue of y·M₂."""
        m2_error = 2 * self.value_error * self._reach**2
        seen = self._seen_at_first_order(m1_norm)
        seen = seen + 2 * self.gamma**2 * min_square(m2_norm, m2_error)
        return replace(
            self.first_order(m1_norm),
            order=2,
            bend=2 * self.gamma**2 * (m2_error - lowest_eigenvalue).clamp_min(0),
            rest=self._unseen_norm(seen),
        )

    @property
    def _reach(self) -> Tensor:
        """Each factor (z − x) of a moment multiplies its error by at most this."""
        return 2 * self.point_norms + _KERNEL_REACH / math.sqrt(self.gamma)

    def _seen_at_first_order(self, m1_norm: Tensor) -> Tensor:
        m1_error = self.value_error * self._reach
        seen = min_square(self.value, self.value_error)
        return seen + 2 * self.gamma * min_square(m1_norm, m1_error)

    def _unseen_norm(self, seen: Tensor) -> Tensor:
        """The norm that is left of g, when the known moments make up `seen` of its square."""
        return (self.squared_norm - seen).clamp_min(0).sqrt()


def exponent_roundings(points: Tensor, gamma: float) -> Tensor:
    """The error that each point or centre brings into an exponent, in units of `ROUNDING`."""
    n_features = points.shape[1]
    return 2 * gamma * (n_features + 4) * points.square().sum(dim=1)


def term_roundings(centres: Tensor, gamma: float) -> Tensor:
    """(n_centres,): a term is rounded in its exponent, and then once for each term of the sum."""
    return len(centres) + exponent_roundings(centres, gamma)


def value_error(
    *, size: Tensor, centre_roundings: Tensor, point_roundings: Tensor, total_weight: Tensor
) -> Tensor:
    """A bound on the rounding error of g at each point. The arguments are broadcast together.

    `size` is Σⱼ |wⱼ|·k(zⱼ, x), and `centre_roundings` is that sum with each term counted
    `term_roundings` times. `point_roundings` are the `exponent_roundings` of x, and `total_weight`
    is Σⱼ |wⱼ|.
    """
    underflow = total_weight * 2 ** MIN_POWER[torch.float64]
    error = ROUNDING * (centre_roundings + point_roundings * size) + underflow
    # Far from the origin an exponent may be all noise, but no kernel value leaves [0, 1].
    return torch.where(ROUNDING * point_roundings < MAX_EXPONENT_ERROR, error, total_weight)


def squared_distances(weights: Tensor, values: Tensor, errors: Tensor) -> Tensor:
    """‖g_a − g_b‖² in the RKHS for each two classes, rounded up, as (…, n_classes, n_classes).

    `values` ± `errors` is g at the centres. All three are (…, n_centres, n_classes).
    """
    products = weights.mT @ values
    product_errors = 2 * weights.abs().mT @ errors
    # ⟨a, a⟩ + ⟨b, b⟩ − ⟨a, b⟩ − ⟨b, a⟩, with each term rounded to make it larger.
    own = (products + product_errors).diagonal(dim1=-2, dim2=-1)
    cross = products - product_errors
    return own[..., :, None] + own[..., None, :] - cross - cross.mT


def min_square(size: Tensor, error: Tensor) -> Tensor:
    """The least that the square of a number can be, if it was computed as `size` ± `error`."""
    return (size.abs() - error).clamp_min(0).square()
