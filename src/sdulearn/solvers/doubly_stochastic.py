"""The paper's Algorithms 1 and 2: gradient descent with new random features at every step."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from sdulearn.kernels.fourier import FourierExpansion, draw_frequencies, fourier_features, sum_waves
from sdulearn.kernels.table import Table
from sdulearn.objectives.risks import Risk, flatten
from sdulearn.objectives.robust_risk import RobustRisk


@dataclass(frozen=True)
class Descent:
    expansion: FourierExpansion
    objective: list[float]
    """The objective on each step's batch, before the step."""
    norm: float
    """The running estimate of ‖f‖."""


def doubly_stochastic(
    table: Table,
    batches: Iterable[Risk],
    objective: RobustRisk,
    *,
    gamma: float,
    step_sizes: list[float],
    block_size: int,
    rng: np.random.Generator,
) -> Descent:
    """Take one step for each batch. It shrinks the old blocks of features and adds a new one."""
    total, device = block_size * len(step_sizes), table.device
    frequencies = torch.empty(total, table.width, device=device)
    weights = torch.zeros(total, 2, device=device)
    norm, values = torch.zeros((), device=device), []
    for step, (batch, size) in enumerate(zip(batches, step_sizes, strict=True)):
        old, new = slice(step * block_size), slice(step * block_size, (step + 1) * block_size)
        positions, risk_weights = flatten(batch)
        rows = table[positions]
        scores = sum_waves(rows, frequencies[old], weights[old])
        value, by_score, by_norm = objective.evaluate(
            scores, torch.from_numpy(risk_weights).to(rows), norm
        )
        values.append(value)

        frequencies[new] = draw_frequencies(block_size, table.width, gamma, rng)
        gradient = torch.tensordot(by_score, fourier_features(rows, frequencies[new]), dims=1)
        # The pull towards f = 0 stops there. Past it, it would reverse and magnify the model.
        shrink = torch.where(norm > 0, 1 - size * by_norm / norm, 1.0).clamp_min(0)
        weights[old] *= shrink
        weights[new] = gradient * (-size / math.sqrt(block_size))
        # ‖shrink·f − η·Σcᵢk(xᵢ, ·)‖², in which ⟨f, k(xᵢ, ·)⟩ is the score of row i.
        cross = 2 * size * shrink * (by_score @ scores)
        norm = ((shrink * norm) ** 2 - cross + (size * gradient.norm()) ** 2).clamp_min(0).sqrt()
    expansion = FourierExpansion(weights.double(), 0.0, table.origin, frequencies)
    return Descent(expansion, torch.stack(values).tolist(), float(norm))
