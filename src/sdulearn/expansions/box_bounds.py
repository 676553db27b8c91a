"""Lower bounds of f − threshold on boxes, for each kind of expansion.

Linear scores and prototypes have a closed form. The other bounders find a quadratic that lies below
f on the box: its Taylor polynomial at the box's centre, less the remainder.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from sdulearn.core.arrays import blocks, centre
from sdulearn.core.kernels import kernel_to, polar_form
from sdulearn.core.linalg import ROUNDING
from sdulearn.expansions.base import Expansion, LinearExpansion
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.expansions.prototypes import PrototypeExpansion
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.expansions.rbf_bound import MAX_EXPONENT_ERROR, min_square, unseen_share

# A quadratic needs n_terms × n_moving² products. This many take 256 MiB.
_MAX_PRODUCTS = 1 << 25
# A slice's norm costs n_centres² for each box. With more centres, that of all of g stands in.
_MAX_CENTRES_TO_SLICE = 4096
# The remainder is raised by this factor, which covers the error of the incomplete gamma function.
_REMAINDER_ALLOWANCE = 1 + 1e-12


@dataclass(frozen=True)
class MarginBound:
    """What is known of the margin on each box."""

    lowest: Tensor
    """(n_boxes,). No margin in the box is lower, even as prediction rounds it."""
    worst_step: Tensor
    """A guess at where the margin is lowest, as shares of the half-widths."""


class BoxBounder(Protocol):
    """Bounds the margin f − threshold on boxes, for one choice of the moving features."""

    numbers_per_box: int
    """The size of the arrays that `bound` holds for each box."""
    scales: Tensor
    """(n_moving,). Of two features with equal widths, that of the larger scale bends f more."""

    @property
    def f(self) -> Expansion: ...

    def bound(self, centres: Tensor, half_widths: Tensor) -> MarginBound:
        """For (n_boxes, n_features) centres and (n_boxes, n_moving) half-widths."""


def box_bounder(
    expansion: Expansion, moving: Tensor, cancelled_weight: float = 0.0
) -> BoxBounder | None:
    """For boxes in the features with the indices `moving`. None if no bound is affordable.

    If f is the difference of two scores, `cancelled_weight` is the sizes of their weights and
    biases added up. Prediction rounds each score apart, so its error grows with these.
    """
    if isinstance(expansion, LinearExpansion):
        return _LinearBounder(expansion, moving)
    if isinstance(expansion, PrototypeExpansion):
        return _PrototypeBounder(expansion, moving)
    if expansion.n_terms * len(moving) ** 2 > _MAX_PRODUCTS:
        return None
    if isinstance(expansion, FourierExpansion):
        return _FourierBounder(expansion, moving)
    if isinstance(expansion, RBFExpansion):
        return _RBFBounder(expansion, moving, cancelled_weight)
    return None


class _LinearBounder:
    """The lowest value of a linear score is at one corner, so this is exact but for rounding."""

    def __init__(self, f: LinearExpansion, moving: Tensor) -> None:
        self.f = f
        self.numbers_per_box = 4 * f.n_terms
        self.scales = f.weights[moving].abs()
        self._downhill = -f.weights[moving].sign()

    def bound(self, centres: Tensor, half_widths: Tensor) -> MarginBound:
        f = self.f
        fall = half_widths @ self.scales
        size = centres.abs() @ f.weights.abs() + fall + abs(f.bias) + abs(f.threshold)
        rounding = ROUNDING * (f.n_terms + 2) * size
        return MarginBound(f.value(centres) - f.threshold - fall - rounding, self._downhill)


class _PrototypeBounder:
    """The lead of the centre's nearest prototype over each rival is linear, and lowest at a corner.

    So this is exact where that prototype is the nearest of its class in all of the box.
    """

    def __init__(self, f: PrototypeExpansion, moving: Tensor) -> None:
        self.f = f
        self.numbers_per_box = f.n_terms + f.weights.shape[1]
        self._slopes = f.weights[:, moving]
        self.scales = self._slopes.amax(dim=0) - self._slopes.amin(dim=0)
        self._is_rival = f.classes == 0

    def bound(self, centres: Tensor, half_widths: Tensor) -> MarginBound:
        lower, upper = self.f.affinity_bounds(centres, reach=half_widths.norm(dim=1))
        highest, nearest = lower.masked_fill_(self._is_rival, -math.inf).max(dim=1)
        leads = highest[:, None] - upper[:, self._is_rival]
        own, rivals = self._slopes[nearest], self._slopes[self._is_rival]
        max_boxes = max(_MAX_PRODUCTS // rivals.numel(), 1)
        for block in blocks(len(own), rivals.numel(), own.device, max_rows=max_boxes):
            differences = (own[block, None] - rivals).abs_()
            leads[block] -= (differences @ half_widths[block, :, None])[..., 0]
        lowest, worst = leads.min(dim=1)
        return MarginBound(lowest, (rivals[worst] - own).sign())


class _FourierBounder:
    """A wave with the phase p at the centre, and the change t = ω·δ of that phase, is

        cos(p + t) = cos p − t·sin p − t²·cos p/2 ± (|t|³·|sin p|/6 + t⁴·|cos p|/24).

    On the box |t| ≤ s = Σᵢ |ωᵢ|·hᵢ, so the remainder is at most t²·(s·|sin p|/6 + s²·|cos p|/24).
    That is a quadratic in δ too. It is far smaller than its value at |t| = s, since no one δ is
    the worst for many waves.
    """

    def __init__(self, f: FourierExpansion, moving: Tensor) -> None:
        self.f = f
        self.numbers_per_box = 4 * (f.n_terms + len(moving) ** 2)
        self.scales = torch.ones_like(f.origin[moving])
        self._amplitudes, self._shifts = polar_form(f.weights)
        self._frequencies = f.frequencies.double()
        self._max_frequency = self._frequencies.norm(dim=1).max()
        self._moving_frequencies = self._frequencies[:, moving]
        self._frequency_products = _outer_products(self._moving_frequencies)

    def bound(self, centres: Tensor, half_widths: Tensor) -> MarginBound:
        centres = centres - self.f.origin
        phases = torch.addmm(self._shifts, centres, self._frequencies.T)
        cosines = phases.cos()
        sines = phases.sin_()
        swings = half_widths @ self._moving_frequencies.abs().T

        # However wide the swing, a cosine stays within t² of its second-order polynomial.
        remainders = (swings * (sines.abs() / 6 + swings * cosines.abs() / 24)).clamp_max_(1)
        bends = remainders.add_(cosines, alpha=0.5).mul_(-self._amplitudes)
        quadratic = torch.tensordot(bends, self._frequency_products, dims=1)
        gradient = sines.mul_(-self._amplitudes) @ self._moving_frequencies
        margin = cosines @ self._amplitudes + (self.f.bias - self.f.threshold)
        return bound_quadratic(
            constant=margin - self._rounding_error(centres, half_widths),
            linear=gradient * half_widths,
            quadratic=quadratic * _outer_products(half_widths),
        )

    def _rounding_error(self, centres: Tensor, half_widths: Tensor) -> Tensor:
        """A bound on the errors of the polynomial, and of f at any point of the box, together."""
        n_frequencies, n_features = self._frequencies.shape
        max_swing = half_widths.norm(dim=1) * self._max_frequency
        max_phase = centres.norm(dim=1) * self._max_frequency + max_swing + math.pi
        relative_error = ROUNDING * (n_frequencies + (n_features + 2) * max_phase)
        size = self._amplitudes.sum() * (1 + max_swing) ** 3
        return 2 * relative_error * (size + abs(self.f.bias) + abs(self.f.threshold))


class _RBFBounder:
    """The kernel is a product over the features.

    So with the others held still, g is an RBF expansion in the moving features alone, with the
    weights vⱼ = wⱼ·k(still part of zⱼ, still part of x). That *slice* has a far smaller norm than
    g. With its moments Mₙ (see `rbf_bound`) and u = γ‖δ‖²,

        g(x + δ) = e^(−u)·(M₀ + 2γ·M₁·δ + 2γ²·δᵀM₂δ) ± rest·unseen(u),

    where `rest` is the norm that these three moments leave of the slice.
    """

    def __init__(self, f: RBFExpansion, moving: Tensor, cancelled_weight: float) -> None:
        self.f = f
        self.moving = moving
        self.numbers_per_box = 4 * (f.n_terms + len(moving) ** 2)
        self.scales = f.scales[moving]
        self._total_weight = f.weights.abs().sum() + cancelled_weight
        centres = f.centres.double()
        self._max_centre_square = centres.square().sum(dim=1).max()
        self._is_still = torch.ones_like(f.origin).index_fill_(0, moving, 0)
        self._still_kernel = kernel_to(centres * self._is_still, f.gamma)
        self._moving_centres = centres[:, moving]
        self._moving_kernel = kernel_to(self._moving_centres, f.gamma)
        self._centre_products = _outer_products(self._moving_centres)

    def bound(self, centres: Tensor, half_widths: Tensor) -> MarginBound:
        f = self.f
        gamma = f.gamma
        points = centre(centres, f.origin, torch.float64, f.scales)
        moving_part = points[:, self.moving]
        # The allowance covers the rounding of `centre`, here and at any point of the box.
        half_widths = half_widths * self.scales
        half_widths = half_widths + ROUNDING * (half_widths + moving_part.abs())
        diagonal = half_widths.norm(dim=1)
        u = gamma * diagonal**2

        slice_weights = self._still_kernel(points * self._is_still).mul_(f.weights)
        m0, m1, m2 = self._moments(slice_weights, moving_part)

        relative_error = self._relative_error(points.norm(dim=1) + diagonal)
        m0_error = relative_error * self._total_weight
        # Each factor (z − x) of a moment multiplies its error by at most this.
        reach = 2 * (moving_part.norm(dim=1) + self._moving_centres.norm(dim=1).max())
        seen = (
            min_square(m0, m0_error)
            + 2 * gamma * min_square(m1.norm(dim=1), m0_error * reach)
            + 2 * gamma**2 * min_square(torch.linalg.matrix_norm(m2), m0_error * reach**2)
        )
        squared_norm = self._squared_norm(slice_weights, relative_error) + m0_error**2
        rest = (squared_norm - seen).clamp_min(0).sqrt()

        # In shares of the half-widths, with e^(−u) replaced by 1 − u for M₀ and by 1 for the rest.
        linear = 2 * gamma * m1 * half_widths
        second_order = 2 * gamma**2 * m2 * _outer_products(half_widths)
        quadratic = second_order - torch.diag_embed(gamma * m0[:, None] * half_widths**2)
        max_change = linear.abs().sum(dim=1) + second_order.abs().sum(dim=(1, 2))
        lost_by_replacing = m0.abs() * u**2 / 2 - torch.expm1(-u) * max_change
        remainder = lost_by_replacing + rest * unseen_share(u, order=2)

        rounding = 2 * m0_error * (1 + u) ** 2 * (1 + 2 * gamma * reach * diagonal) ** 2
        rounding += ROUNDING * (abs(f.bias) + abs(f.threshold))
        margin = m0 + (f.bias - f.threshold)
        constant = margin - remainder * _REMAINDER_ALLOWANCE - rounding
        return bound_quadratic(constant, linear, quadratic)

    def _moments(self, slice_weights: Tensor, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """M₀, M₁ and M₂ of each box's slice, at its (n_boxes, n_moving) centre."""
        terms = self._moving_kernel(points).mul_(slice_weights)
        m0 = terms.sum(dim=1)
        m1 = terms @ self._moving_centres - m0[:, None] * points
        about_origin = torch.tensordot(terms, self._centre_products, dims=1)
        shift = (m1 + m0[:, None] * points / 2)[:, :, None] * points[:, None, :]
        return m0, m1, about_origin - shift - shift.mT

    def _squared_norm(self, slice_weights: Tensor, relative_error: Tensor) -> Tensor:
        """The squared norm of each slice in the kernel's Hilbert space, rounded up."""
        if self.f.n_terms > _MAX_CENTRES_TO_SLICE:
            return torch.full_like(relative_error, self.f.squared_norm)
        squared_norm = ((slice_weights @ self._moving_gram) * slice_weights).sum(dim=1)
        # Each of its terms is a product of two weights and a kernel value.
        return squared_norm + 4 * relative_error * slice_weights.abs().sum(dim=1) ** 2

    def _relative_error(self, max_length: Tensor) -> Tensor:
        """A bound on the rounding of each term of g, at points no further from the origin."""
        n_centres, n_features = self.f.centres.shape
        squares = max_length**2 + self._max_centre_square
        error = ROUNDING * (n_centres + 8 + 2 * self.f.gamma * (n_features + 4) * squares)
        return torch.where(error < MAX_EXPONENT_ERROR, error, math.inf)

    @cached_property
    def _moving_gram(self) -> Tensor:
        return self._moving_kernel(self._moving_centres)


def bound_quadratic(constant: Tensor, linear: Tensor, quadratic: Tensor) -> MarginBound:
    """A lower bound of constant + linear·t + tᵀ·quadratic·t over t in [−1, 1]ⁿ.

    The shapes are (n_boxes,), (n_boxes, n) and (n_boxes, n, n), and `quadratic` is symmetric. The
    exact minimum is NP-hard. But |tᵢtⱼ| ≤ (tᵢ² + tⱼ²)/2 moves the cross terms to the diagonal,
    and leaves one parabola for each feature. That is done about two points, and the better wins.
    """
    n_moving = linear.shape[1]
    diagonal = quadratic.diagonal(dim1=1, dim2=2)
    cross_terms = quadratic - torch.diag_embed(diagonal)

    # About the centre, any cross term can do harm.
    bends = diagonal - cross_terms.abs().sum(dim=2)
    falls, _ = _minimise_parabolas(linear, bends, low=-1.0, high=1.0)
    about_centre = constant + falls.sum(dim=1)

    # About the corner that the slope points to, t = corner·(1 − s) with s in [0, 2]ⁿ, only the
    # negative ones can. This is exact where the slope outweighs the curvature.
    corner = torch.ones_like(linear).copysign(-linear)
    half_turn = (quadratic @ corner[:, :, None])[:, :, 0]
    at_corner = constant + ((linear + half_turn) * corner).sum(dim=1)
    slopes = -corner * (linear + 2 * half_turn)
    inward_terms = cross_terms * corner[:, :, None] * corner[:, None, :]
    bends = diagonal + inward_terms.clamp_max(0).sum(dim=2)
    falls, inward = _minimise_parabolas(slopes, bends, low=0.0, high=2.0)
    about_corner = at_corner + falls.sum(dim=1)

    size = constant.abs() + linear.abs().sum(dim=1) + quadratic.abs().sum(dim=(1, 2))
    # Each sum has n_moving terms or so, and with s = 2 they reach 9 times the size.
    rounding = ROUNDING * 9 * (n_moving + 4) * size
    lowest = torch.maximum(about_centre, about_corner) - rounding
    return MarginBound(lowest, worst_step=corner * (1 - inward))


def _minimise_parabolas(
    slopes: Tensor, bends: Tensor, *, low: float, high: float
) -> tuple[Tensor, Tensor]:
    """The minimum of slope·s + bend·s² over s in [low, high], and the s of it, for each entry."""
    vertex = (-slopes / (2 * bends)).clamp(low, high)
    falls_towards_high = slopes + bends * (low + high) < 0
    lower_end = torch.where(falls_towards_high, high, low).to(slopes.dtype)
    best = torch.where(bends > 0, vertex, lower_end)
    return best * (slopes + bends * best), best


def _outer_products(rows: Tensor) -> Tensor:
    """vvᵀ for each row v of (n_rows, n), as (n_rows, n, n)."""
    return rows[:, :, None] * rows[:, None, :]
