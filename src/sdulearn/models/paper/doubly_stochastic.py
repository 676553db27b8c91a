"""The paper's Algorithms 1 and 2: gradient descent with new random features at every step."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.arrays import Positions, to_device
from sdulearn.core.devices import check_memory
from sdulearn.core.kernels import (
    draw_frequencies,
    fourier_features,
    sum_waves,
    sum_waves_by_group,
    waves_gradient,
)
from sdulearn.core.linalg import Norm
from sdulearn.evaluation.risks import Risk, flatten
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.models.paper.descent import (
    Descent,
    DescentProblem,
    LearningCurve,
    Steps,
    shrink_and_norm,
)

# The steps add up to this many times epsilon: enough to cross the ball, with some to spare.
_PATH_LENGTH = 2.5

# Running scores are kept for up to sixteen of the smallest batches, and pay from the 32nd step on.
_MAX_ROWS = 4096
# Their rows are held dense. This many numbers take 64 MiB.
_MAX_NUMBERS = 1 << 24


@dataclass(frozen=True)
class Adversary:
    """Moves the points of a batch, each by at most `epsilon` in `norm`, to raise the risk."""

    sets: Collection[str]
    """The names of the risk's terms whose points it may move."""
    epsilon: float
    norm: Norm
    n_steps: int

    def perturb(
        self, batch: Risk, points: Tensor, weights: Tensor, gradient: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The batch's points and weights, with each movable point replaced by two.

        `points` and their (n_points, 2) `weights` are in the order of `flatten(batch)`, and
        `gradient` gives ∇f at any points. A point's class is unknown, so one copy is moved against
        each class: the first lowers f and keeps (a, 0), the second raises f and keeps (0, b).
        """
        masks = [np.full(len(term.rows), name in self.sets) for name, term in batch.items()]
        movable = torch.from_numpy(np.concatenate(masks)).to(points.device)
        a, b = weights[movable].unbind(dim=1)
        zeros = torch.zeros_like(a)

        moved = self._push_both_ways(points[movable], gradient)
        if_positive = torch.stack([a, zeros], dim=1)
        if_negative = torch.stack([zeros, b], dim=1)
        return (
            torch.cat([points[~movable], moved]),
            torch.cat([weights[~movable], if_positive, if_negative]),
        )

    def _push_both_ways(self, points: Tensor, gradient: Callable[[Tensor], Tensor]) -> Tensor:
        """Two copies of the points, one moved so that f falls and one so that it rises."""
        step_size = _PATH_LENGTH * self.epsilon / self.n_steps
        ones = points.new_ones(len(points), 1)
        directions = torch.cat([-ones, ones])
        copies = points.repeat(2, 1)
        change = torch.zeros_like(copies)
        # Until they move, both copies have the same gradient.
        gradients = gradient(points).repeat(2, 1)
        for n_taken in range(self.n_steps):
            if n_taken > 0:
                gradients = gradient(copies + change)
            step = self.norm.steepest(directions * gradients)
            change = self.norm.project(change + step_size * step, self.epsilon)
        return copies + change


def descend_with_random_features(
    problem: DescentProblem,
    steps: Steps,
    block_size: int,
    rng: np.random.Generator,
    adversary: Adversary | None = None,
) -> Descent:
    """Doubly stochastic gradients: each step samples both the rows and the Fourier features.

    A step shrinks the weights of the old blocks of features, and adds `block_size` frequencies.
    An `adversary` attacks each batch before its step.
    """
    data = problem.data
    n_frequencies = block_size * steps.count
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
    curve = LearningCurve(problem, steps)
    first_weights = torch.empty_like(weights)  # Those of each block before any shrinking.
    # An adversary moves the points, so their scores cannot be kept from step to step.
    running = _RunningScores(problem) if adversary is None and _is_small(problem) else None

    for step, batch in enumerate(problem.batches):
        old = slice(0, step * block_size)
        new = slice(old.stop, old.stop + block_size)

        rows, batch_weights = flatten(batch)
        points = data[rows]
        risk_weights = torch.from_numpy(batch_weights).to(points)
        if adversary is not None:
            grad_f = partial(waves_gradient, frequencies=frequencies[old], weights=weights[old])
            points, risk_weights = adversary.perturb(batch, points, risk_weights, grad_f)
        if running is None:
            scores = sum_waves(points, frequencies[old], weights[old])
        else:
            scores = running.at(rows)
        _, grad_scores, grad_norm = problem.objective.evaluate(scores, risk_weights, norm)

        frequencies[new] = draw_frequencies(block_size, data.n_features, problem.gamma, rng)
        features = fourier_features(points, frequencies[new])
        gradient = torch.tensordot(grad_scores, features, dims=1)
        shrink, norm = shrink_and_norm(
            norm,
            steps.size,
            grad_norm,
            overlap=grad_scores @ scores,
            length=gradient.norm(),
        )
        weights[old] *= shrink
        # The weights are those of bare waves, which lack the features' factor 1/√block_size.
        weights[new] = gradient * (-steps.size / math.sqrt(block_size))
        averaged_weights.add_(weights, alpha=steps.share(step))

        if running is not None:
            running.update(shrink, frequencies[new], weights[new])
        curve.record(shrink, norm)
        first_weights[new] = weights[new]

    expansion = FourierExpansion(
        weights=averaged_weights.double(), bias=0.0, origin=data.origin, frequencies=frequencies
    )
    additions = sum_waves_by_group(curve.points, frequencies, first_weights, block_size).T
    return Descent(expansion, curve.objectives(additions), float(norm), curve.averaged_norm())


def _is_small(problem: DescentProblem) -> bool:
    n_rows = len(problem.rows)
    return n_rows <= _MAX_ROWS and n_rows * problem.data.n_features <= _MAX_NUMBERS


class _RunningScores:
    """f at each row of a small problem, from f = 0 on.

    Summing every earlier step's waves at each batch takes time quadratic in the number of steps.
    Where the batches meet the same few rows again and again, updating those takes linear time.
    """

    def __init__(self, problem: DescentProblem) -> None:
        self._rows = np.unique(problem.rows)
        self._points = problem.data[self._rows]
        self._scores = torch.zeros_like(self._points[:, 0])

    def at(self, rows: Positions) -> Tensor:
        positions = np.searchsorted(self._rows, rows)
        return self._scores[to_device(positions, self._scores.device)]

    def update(self, shrink: Tensor, frequencies: Tensor, weights: Tensor) -> None:
        """Follow the step f ← shrink·f + the waves of these frequencies and weights."""
        self._scores = shrink * self._scores + sum_waves(self._points, frequencies, weights)
