"""A score that is a sum of waves, as random Fourier features give it."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from sdulearn.core.arrays import centre, map_blocks
from sdulearn.core.kernels import polar_form, sum_waves
from sdulearn.core.linalg import ROUNDING
from sdulearn.expansions.base import Expansion


@dataclass(frozen=True, eq=False)
class FourierExpansion(Expansion):
    """f(x) = Σⱼ aⱼ cos ωⱼ·(x − origin) + bⱼ sin ωⱼ·(x − origin) + bias.

    `weights` holds the (aⱼ, bⱼ), as (n_frequencies, 2).
    """

    origin: Tensor
    """(n_features,), float64."""
    frequencies: Tensor
    """The ωⱼ, as (n_frequencies, n_features), float32."""

    def value(self, points: Tensor) -> Tensor:
        return sum_waves(points - self.origin, self._frequencies64, self.weights) + self.bias

    def value_and_gradient(
        self, points: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        frequencies = self._frequencies64 if dtype == torch.float64 else self.frequencies
        amplitudes, shifts = polar_form(self.weights.to(dtype))
        phases = torch.addmm(shifts, centre(points, self.origin, dtype), frequencies.T)
        value = phases.cos() @ amplitudes
        gradient = phases.sin_().mul_(-amplitudes) @ frequencies
        return value.double() + self.bias, gradient.double()

    def certified_radius(self, points: Tensor) -> Tensor:
        """The positive root t of the Taylor bound |f(x) − threshold| − t‖∇f(x)‖ − ½t²·curvature.

        A sum of waves is not in the kernel's Hilbert space, so no bound in ‖f‖ holds for it.
        """
        columns = map_blocks(self._value_and_slope, points, 2 * len(self.weights))
        value, slope = columns.unbind(dim=1)
        value_error, slope_error = self._rounding_errors(points)
        value_error = value_error + ROUNDING * abs(self.threshold)
        margin = ((value - self.threshold).abs() - value_error).clamp_min(0)
        slope = slope + slope_error
        # This form of the quadratic formula has no cancellation.
        root = 2 * margin / (slope + (slope.square() + 2 * self._curvature * margin).sqrt())
        return root.nan_to_num(nan=0.0, posinf=math.inf)

    def _value_and_slope(self, points: Tensor) -> Tensor:
        """The columns f(x) and ‖∇f(x)‖."""
        value, gradient = self.value_and_gradient(points, torch.float64)
        return torch.stack([value, gradient.norm(dim=1)], dim=1)

    def _rounding_errors(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Bounds on the errors of f(x) and of ‖∇f(x)‖, from the sum and from each phase."""
        n_features = points.shape[1]
        amplitudes, _ = polar_form(self.weights)
        frequency_norms = self._frequencies64.norm(dim=1)
        max_phase = (points - self.origin).norm(dim=1) * frequency_norms.max() + math.pi
        relative_error = ROUNDING * (len(amplitudes) + (n_features + 2) * max_phase)
        max_value = amplitudes.sum() + abs(self.bias)
        max_slope = amplitudes @ frequency_norms
        return relative_error * max_value, relative_error * max_slope

    @cached_property
    def _frequencies64(self) -> Tensor:
        return self.frequencies.double()

    @cached_property
    def _curvature(self) -> float:
        """λ_max(Σⱼ rⱼωⱼωⱼᵀ) for the amplitudes rⱼ. No second derivative of f exceeds it."""
        amplitudes, _ = polar_form(self.weights)
        factor = self._frequencies64 * amplitudes.sqrt()[:, None]
        n_frequencies, n_features = factor.shape
        # Both Gram matrices have the same largest eigenvalue, so take the smaller matrix.
        gram = factor.T @ factor if n_features < n_frequencies else factor @ factor.T
        largest = float(torch.linalg.eigvalsh(gram)[-1])
        return largest * (1 + ROUNDING * factor.numel())
