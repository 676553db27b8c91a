"""What the stochastic descents share: mini-batches, the step, and the learning curve."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.arrays import Indices, Positions
from sdulearn.core.devices import CPU
from sdulearn.core.training_data import TrainingData
from sdulearn.evaluation.risks import Risk, Term, flatten
from sdulearn.expansions.base import Expansion
from sdulearn.models.paper.objectives import RobustRisk

# The paper makes one pass, which on small data would leave a batch too small to steer by.
_MIN_BATCH_ROWS = 256
# The learning curve costs one prediction on this many rows, which is under a tenth of 100 steps on
# the smallest batches. On half as many, the sample's own noise bends the curve.
_MAX_FIXED_ROWS = 1024

# The second derivative of the logistic loss is at most this.
_LOSS_CURVATURE = 0.25
# Below this variance, float32 cannot tell the features from their mean well enough.
_MIN_VARIANCE = 1e-4
# Where f = 0 is the minimum, damped steps would shrink f until it underflows. They stop about here.
_MIN_NORM = 0.01


@dataclass(frozen=True)
class DescentProblem:
    """Minimise `objective` over the Hilbert space of the RBF kernel with this `gamma`."""

    data: TrainingData
    rows: Positions
    """Every row that a batch may hold."""
    batches: Iterable[Risk]
    """One sample of the risk for each step."""
    sample: Risk
    """The one sample of the risk on which the learning curve is measured."""
    objective: RobustRisk
    gamma: float


class Gradient(NamedTuple):
    """All that a step needs to know of a batch's gradient, which is d + by_norm·f/‖f‖.

    With cᵢ the derivative by the score f(xᵢ), d is Σᵢ cᵢ·k(xᵢ, ·). The batch's mean embedding μ is
    the mean of the k(xᵢ, ·).
    """

    by_norm: Tensor
    """The objective's derivative by ‖f‖."""
    overlaps: Tensor
    """⟨f, d⟩ and ⟨f, μ⟩."""
    gram: Tensor
    """The (2, 2) inner products among d and μ."""


class Step(NamedTuple):
    """f ← shrink·f + factors[0]·d + factors[1]·μ, after which ‖f‖ is `norm`."""

    shrink: Tensor
    factors: Tensor
    norm: Tensor


@dataclass(frozen=True)
class Steps:
    """A schedule of `count` steps, with tail averaging. By default they are the paper's."""

    count: int
    size: float
    averaged: int = 1
    """The result is the mean of this many last iterates, which all lie on the same basis."""
    decays: bool = False
    """Whether the size falls linearly towards 0."""
    preconditioned: bool = False

    def take(self, step: int, norm: Tensor, gradient: Gradient) -> Step:
        """The step with this number, which counts from 0, from a function with this `norm`."""
        decay = 1 - step / self.count if self.decays else 1.0
        if self.preconditioned:
            size, along_mean = _precondition(self.size, decay, norm, gradient)
        else:
            size, along_mean = norm.new_full((), decay * self.size), torch.zeros_like(norm)
        direction = torch.stack([torch.ones_like(along_mean), -along_mean])
        shrink, norm = shrink_and_norm(
            norm,
            size,
            gradient.by_norm,
            overlap=direction @ gradient.overlaps,
            length=(direction @ gradient.gram @ direction).clamp_min(0).sqrt(),
        )
        return Step(shrink, -size * direction, norm)

    def share(self, step: int) -> float:
        """The weight in the result of the iterate after `step`, which counts from 0."""
        if step < self.count - self.averaged:
            return 0.0
        return 1 / self.averaged

    def averaged_after(self, n_steps: int) -> int:
        """How many iterates a descent of `n_steps` would average, to keep the same share."""
        return max(1, round(self.averaged * n_steps / self.count))


@dataclass(frozen=True)
class Descent:
    """The solution of a `DescentProblem`."""

    expansion: Expansion
    history: list[float]
    """The learning curve: the objective on the problem's `sample` after each step."""
    norm: float
    """‖f‖ of the last iterate, as the steps have tracked it."""
    averaged_norm: float
    """The mean of that over the averaged iterates, which bounds the result's norm from above."""


def _precondition(
    learning_rate: float, decay: float, norm: Tensor, gradient: Gradient
) -> tuple[Tensor, Tensor]:
    """The size of a step on standardised features, and the multiple of μ to take from its gradient.

    Under a wide kernel all features lie close to their mean μ. The curvature along μ then limits
    a plain step to a size at which no other direction moves. Here μ gets at most Newton's step,
    and the other directions get `learning_rate` over the features' variance, 1 − ‖μ‖².
    """
    d_overlap, mean_square = gradient.gram[1]
    size = decay * learning_rate / (1 - mean_square).clamp_min(_MIN_VARIANCE)
    # The pull towards f = 0 is taken implicitly, as in a proximal step, so it cannot overshoot.
    pull = gradient.by_norm / norm.clamp_min(_MIN_NORM)
    size = 1 / (1 / size + pull.clamp_min(0))

    kept_share = (decay / (_LOSS_CURVATURE * mean_square * size)).clamp_max(1)
    projection = (d_overlap + pull * gradient.overlaps[1]) / mean_square
    return size, (1 - kept_share) * projection


def batch_coefficients(grad_scores: Tensor, n_rows: int) -> Tensor:
    """The coefficients of d and of μ on some of a batch's `n_rows` rows, as (2, n_given)."""
    return torch.stack([grad_scores, torch.full_like(grad_scores, 1 / n_rows)])


def shrink_and_norm(
    norm: Tensor, step_size: float | Tensor, grad_norm: Tensor, overlap: Tensor, length: Tensor
) -> tuple[Tensor, Tensor]:
    """The factor `shrink` of the gradient step f ← shrink·f − step_size·d, and the new ‖f‖.

    The objective depends on f through its norm, with the derivative `grad_norm`, and through its
    scores, with the gradient c. The first gives `shrink` and the second d = Σᵢ cᵢ·k(xᵢ, ·).
    `norm` is ‖f‖, `overlap` is ⟨f, d⟩ = Σᵢ cᵢ·f(xᵢ), and `length` is ‖d‖.
    """
    shrink = torch.where(norm > 0, 1 - step_size * grad_norm / norm, 1.0)
    # The pull towards f = 0 stops there. Past it, it would reverse and magnify the model.
    shrink = shrink.clamp_min(0)
    squared = (shrink * norm) ** 2 - 2 * step_size * shrink * overlap + (step_size * length) ** 2
    return shrink, squared.clamp_min(0).sqrt()


def draw_batches(
    risk: Risk, n_steps: int, n_passes: float, rng: np.random.Generator
) -> Iterator[Risk]:
    """Yield `n_steps` unbiased samples of the risk, in about `n_passes` shuffled passes.

    The sampling is stratified: the risk's terms fill a batch in proportion to their sizes.
    """
    n_rows = sum(len(term.rows) for term in risk.values())
    batch_rows = max(n_passes * n_rows / n_steps, _MIN_BATCH_ROWS)
    batch_share = min(1.0, batch_rows / n_rows)
    schedules = {
        name: _schedule(len(term.rows), batch_share, n_steps, rng) for name, term in risk.items()
    }
    for step in range(n_steps):
        batch = {}
        for name, term in risk.items():
            drawn = schedules[name][step]
            batch[name] = Term(term.rows[drawn], term.weights[drawn])
        yield batch


def fixed_sample(risk: Risk) -> Risk:
    """A stratified sample of the risk, of evenly spaced rows. A small risk is taken whole."""
    n_rows = sum(len(term.rows) for term in risk.values())
    share = min(1.0, _MAX_FIXED_ROWS / n_rows)
    sample = {}
    for name, term in risk.items():
        size = math.ceil(share * len(term.rows))
        taken = np.arange(size) * len(term.rows) // size
        sample[name] = Term(term.rows[taken], term.weights[taken])
    return sample


def _schedule(n_rows: int, batch_share: float, n_steps: int, rng: np.random.Generator) -> Indices:
    """Which of a term's rows each step takes, as (n_steps, batch_size)."""
    batch_size = math.ceil(batch_share * n_rows)
    n_draws = batch_size * n_steps
    passes = [rng.permutation(n_rows) for _ in range(math.ceil(n_draws / n_rows))]
    return np.concatenate(passes)[:n_draws].reshape(n_steps, batch_size)


class LearningCurve:
    """The objective after each step, at the rows of `problem.sample`.

    On a step's own batch, its sampling noise would exceed all that the descent gains. It follows
    the steps f ← shrink·f + addition, so each costs only the values of its addition.
    """

    def __init__(self, problem: DescentProblem, steps: Steps) -> None:
        rows, weights = flatten(problem.sample)
        self.points = problem.data[rows]
        """The fixed rows, as (n_points, n_features) on the device."""
        self._risk_weights = torch.from_numpy(weights)
        self._objective = problem.objective
        self._steps = steps
        self._shrinks: list[Tensor] = []
        self._norms: list[Tensor] = []

    def record(self, shrink: Tensor, norm: Tensor) -> None:
        """Note a step's factor, and ‖f‖ after it."""
        self._shrinks.append(shrink)
        self._norms.append(norm)

    def averaged_norm(self) -> float:
        """The mean of ‖f‖ over the iterates that the result averages."""
        return float(torch.stack(self._norms[-self._steps.averaged :]).mean())

    def objectives(self, additions: Tensor) -> list[float]:
        """For each step, the objective of the tail average that a fit would return after it.

        `additions` is what each step added to f at `points`, as (n_steps, n_points). The norm of
        an average is taken to be the average of the norms, which is at least as large.
        """
        scores = additions.contiguous().to(CPU, torch.float64, copy=True)
        shrinks = torch.stack(self._shrinks).tolist()
        for step in range(1, len(scores)):
            scores[step].add_(scores[step - 1], alpha=shrinks[step])
        norms = torch.stack(self._norms).to(CPU, torch.float64)
        mean_scores = self._tail_averages(scores)
        mean_norms = self._tail_averages(norms[:, None])
        return self._objective.values(mean_scores, self._risk_weights, mean_norms).tolist()

    def _tail_averages(self, iterates: Tensor) -> Tensor:
        """For (n_steps, n) values, the mean of the last iterates up to each step."""
        ends = range(1, len(iterates) + 1)
        lengths = torch.tensor([self._steps.averaged_after(end) for end in ends])
        sums = torch.cat([torch.zeros_like(iterates[:1]), iterates.cumsum(dim=0)])
        return (sums[1:] - sums[torch.tensor(ends) - lengths]) / lengths[:, None]
