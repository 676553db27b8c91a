"""The paper's Algorithms 1 and 2: gradient descent with new random features at every step."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from sdulearn.backend.devices import check_memory
from sdulearn.estimation.risks import flatten
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.kernels.rbf import (
    draw_frequencies,
    fourier_features,
    sum_waves,
    sum_waves_by_group,
    waves_gradient,
)
from sdulearn.solvers.stochastic.adversary import Adversary
from sdulearn.solvers.stochastic.descent import Descent, DescentProblem, Steps, shrink_and_norm
from sdulearn.solvers.stochastic.learning_curve import LearningCurve
from sdulearn.solvers.stochastic.running_scores import RunningScores, is_small


@dataclass(frozen=True)
class DoublyStochasticSolver:
    """Doubly stochastic gradients: each step samples both the rows and the Fourier features.

    A step shrinks the weights of the old blocks of features, and adds a new block.
    """

    steps: Steps
    block_size: int
    """The number of frequencies that a step adds."""
    rng: np.random.Generator
    adversary: Adversary | None = None
    """Attacks each batch before the step, for adversarial training."""

    def solve(self, problem: DescentProblem) -> Descent:
        data = problem.data
        n_frequencies = self.block_size * self.steps.count
        check_memory(
            (4 + 8) * n_frequencies * data.n_features,  # In float32, and to predict in float64.
            data.device,
            job=f"A model of {n_frequencies:,} frequencies on {data.n_features:,} features",
            way_out="Lower n_steps or n_components.",
        )
        frequencies = torch.empty(
            n_frequencies, data.n_features, dtype=torch.float32, device=data.device
        )
        weights = frequencies.new_zeros(n_frequencies, 2)
        averaged_weights = torch.zeros_like(weights)
        norm = frequencies.new_zeros(())
        curve = LearningCurve(problem, self.steps)
        first_weights = torch.empty_like(weights)  # Those of each block before any shrinking.
        # An adversary moves the points, so their scores cannot be kept from step to step.
        running = RunningScores(problem) if self.adversary is None and is_small(problem) else None

        for step, batch in enumerate(problem.batches):
            old = slice(0, step * self.block_size)
            new = slice(old.stop, old.stop + self.block_size)

            rows, batch_weights = flatten(batch)
            points = data[rows]
            risk_weights = torch.from_numpy(batch_weights).to(points)
            if self.adversary is not None:
                grad_f = partial(waves_gradient, frequencies=frequencies[old], weights=weights[old])
                points, risk_weights = self.adversary.perturb(batch, points, risk_weights, grad_f)
            if running is None:
                scores = sum_waves(points, frequencies[old], weights[old])
            else:
                scores = running.at(rows)
            _, grad_scores, grad_norm = problem.objective.evaluate(scores, risk_weights, norm)

            frequencies[new] = draw_frequencies(
                self.block_size, data.n_features, problem.gamma, self.rng
            )
            features = fourier_features(points, frequencies[new])
            gradient = torch.tensordot(grad_scores, features, dims=1)
            shrink, norm = shrink_and_norm(
                norm,
                self.steps.size,
                grad_norm,
                overlap=grad_scores @ scores,
                length=gradient.norm(),
            )
            weights[old] *= shrink
            # The weights are those of bare waves, which lack the features' factor 1/√block_size.
            weights[new] = gradient * (-self.steps.size / math.sqrt(self.block_size))
            averaged_weights.add_(weights, alpha=self.steps.share(step))

            if running is not None:
                running.update(shrink, frequencies[new], weights[new])
            curve.record(shrink, norm)
            first_weights[new] = weights[new]

        expansion = FourierExpansion(
            weights=averaged_weights.double(), bias=0.0, origin=data.origin, frequencies=frequencies
        )
        additions = sum_waves_by_group(curve.points, frequencies, first_weights, self.block_size).T
        return Descent(expansion, curve.objectives(additions), float(norm), curve.averaged_norm())
