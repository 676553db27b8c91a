"""The Gaussian, or RBF, kernel exp(−γ‖x − z‖²), and its random Fourier features."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.arrays import blocks
from sdulearn.core.devices import full_float32

# Kernel values stop at 2 to this power: denormal numbers, or products that become them, are
# tens of times slower.
MIN_POWER = {torch.float32: -50.0, torch.float64: -400.0}


def rbf_kernel(points: Tensor, centres: Tensor, gamma: float) -> Tensor:
    """The kernel matrix, of shape (n_points, n_centres).

    Both sets must lie around the origin, or the squares in ‖x‖² − 2x·z + ‖z‖² cancel badly.
    """
    return kernel_to(centres, gamma)(points)


def kernel_to(centres: Tensor, gamma: float) -> Callable[..., Tensor]:
    """A function `kernel(points, out=None)` that is `rbf_kernel` for fixed centres.

    The whole exponent is one matrix product, (x, 1, ‖x‖²)·(2z, −‖z‖², −1), which saves two passes
    over the result. Its right side is built once. Points and centres may share a leading axis, for
    a batch of kernel matrices.
    """
    rate = gamma / math.log(2)  # exp2 is several times faster than exp on some processors.
    centre_squares = centres.square().sum(dim=-1, keepdim=True)
    right = torch.cat([2 * centres, -centre_squares, -torch.ones_like(centre_squares)], dim=-1)
    right = right.mul_(rate).mT

    def kernel(points: Tensor, out: Tensor | None = None) -> Tensor:
        point_squares = points.square().sum(dim=-1, keepdim=True)
        left = torch.cat([points, torch.ones_like(point_squares), point_squares], dim=-1)
        # The terms nearly cancel, and a small alpha magnifies what TF32 would lose of the rest.
        with full_float32(points.device):
            powers = torch.matmul(left, right, out=out)
        return powers.clamp_(MIN_POWER[points.dtype], 0).exp2_()

    return kernel


def draw_frequencies(
    n_frequencies: int, n_features: int, gamma: float, rng: np.random.Generator
) -> Tensor:
    """Draw (n_frequencies, n_features) float32 from the kernel's spectral density N(0, 2γI).

    They are drawn on the CPU, so that a seed gives the same ones on every device.
    """
    standard = rng.standard_normal((n_frequencies, n_features), np.float32)
    return torch.from_numpy(standard) * math.sqrt(2 * gamma)


def fourier_features(points: Tensor, frequencies: Tensor) -> Tensor:
    """φ(x) = (cos ω·x, sin ω·x)/√m for m frequencies ω, as (n_points, m, 2).

    φ(x)·φ(x′) is an unbiased estimate of the kernel.
    """
    phases = points @ frequencies.T
    return torch.stack([phases.cos(), phases.sin()], dim=2) / math.sqrt(len(frequencies))


def sum_waves(points: Tensor, frequencies: Tensor, weights: Tensor) -> Tensor:
    """Σⱼ aⱼ cos ωⱼ·x + bⱼ sin ωⱼ·x at each point. `weights` holds the (aⱼ, bⱼ), as (m, 2)."""
    amplitudes, shifts = polar_form(weights)  # One cosine a frequency, and no sine.
    sums = points.new_empty(len(points))
    for block, phases in _phases_by_block(points, frequencies, shifts):
        sums[block] = phases.cos_() @ amplitudes
    return sums


def waves_gradient(points: Tensor, frequencies: Tensor, weights: Tensor) -> Tensor:
    """The gradient of `sum_waves` at each point, as (n_points, n_features)."""
    amplitudes, shifts = polar_form(weights)
    gradient = torch.empty_like(points)
    for block, phases in _phases_by_block(points, frequencies, shifts):
        gradient[block] = phases.sin_().mul_(-amplitudes) @ frequencies
    return gradient


def polar_form(weights: Tensor) -> tuple[Tensor, Tensor]:
    """For each row (a, b), the amplitude r and the shift θ of a cos t + b sin t = r cos(t + θ)."""
    cosine_weights, sine_weights = weights.unbind(dim=1)
    return torch.hypot(cosine_weights, sine_weights), torch.atan2(-sine_weights, cosine_weights)


def _phases_by_block(
    points: Tensor, frequencies: Tensor, shifts: Tensor
) -> Iterator[tuple[slice, Tensor]]:
    """Each block of points with its ω·x + θ, which is valid only until the next is taken.

    That is the one product (x, 1)·(ω, θ), into one buffer, which saves a pass over the result.
    """
    left = torch.cat([points, points.new_ones(len(points), 1)], dim=1)
    right = torch.cat([frequencies, shifts[:, None]], dim=1).T
    buffer = points.new_empty(0)
    for block in blocks(len(points), len(frequencies), points.device):
        rows = left[block]
        yield block, torch.mm(rows, right, out=buffer.resize_(len(rows), len(frequencies)))
