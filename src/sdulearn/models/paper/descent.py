"""What the stochastic descents share: mini-batches, the step, and the learning curve."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.core.devices import CPU
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Floats, Indices, Positions
from sdulearn.evaluation.risks import Risk, Term, flatten
from sdulearn.expansions.base import Expansion
from sdulearn.models.paper.objectives import LOGISTIC_CURVATURE, RobustRisk

# The paper makes one pass, which on small data would leave a batch too small to steer by.
_MIN_BATCH_ROWS = 256
# The learning curve costs one prediction on this many rows, which is under a tenth of 100 steps on
# the smallest batches. On half as many, the sample's own noise bends the curve.
_MAX_FIXED_ROWS = 1024

# Below this variance, float32 cannot tell the features from their mean well enough.
_MIN_VARIANCE = 1e-4
# Where f = 0 is the minimum, damped steps would shrink f until it underflows. They stop about here.
_MIN_NORM = 0.01
# Beyond this norm the squares of the scores overflow float32, and the descent has diverged.
_MAX_NORM = 1e19

Numbers = float | NDArray[Any]
"""One number, or one for each of several descents."""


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

    by_norm: float
    """The objective's derivative by ‖f‖."""
    overlaps: Floats
    """⟨f, d⟩ and ⟨f, μ⟩."""
    gram: Floats
    """The (2, 2) inner products among d and μ."""

    @classmethod
    def of(cls, by_norm: Tensor, overlaps: Tensor, gram: Tensor) -> Self:
        """From the device. On so few numbers, NumPy is faster than torch."""
        return cls(float(by_norm), np.array(overlaps.tolist()), np.array(gram.tolist()))


class Step(NamedTuple):
    """f ← shrink·f + factors[0]·d + factors[1]·μ, after which ‖f‖ is `norm`."""

    shrink: float
    factors: Floats
    norm: float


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

    def take(self, step: int, norm: float, gradient: Gradient) -> Step:
        """The step with this number, which counts from 0, from a function with this `norm`."""
        decay = 1 - step / self.count if self.decays else 1.0
        if self.preconditioned:
            size, along_mean = _precondition(self.size, decay, norm, gradient)
        else:
            size, along_mean = decay * self.size, 0.0
        direction = np.array([1.0, -along_mean])
        shrink, new_norm = shrink_and_norm(
            norm,
            size,
            gradient.by_norm,
            overlap=direction @ gradient.overlaps,
            squared_length=direction @ gradient.gram @ direction,
        )
        is_finite = new_norm < _MAX_NORM
        return Step(float(shrink), -size * direction, float(new_norm) if is_finite else math.nan)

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
    learning_rate: float, decay: float, norm: float, gradient: Gradient
) -> tuple[float, float]:
    """The size of a step on standardised features, and the multiple of μ to take from its gradient.

    Under a wide kernel all features lie close to their mean μ. The curvature along μ then limits
    a plain step to a size at which no other direction moves. Here μ gets at most Newton's step,
    and the other directions get `learning_rate` over the features' variance, 1 − ‖μ‖².
    """
    d_overlap, mean_square = gradient.gram[1]
    size = decay * learning_rate / max(1 - mean_square, _MIN_VARIANCE)
    # The pull towards f = 0 is taken implicitly, as in a proximal step, so it cannot overshoot.
    pull = gradient.by_norm / max(norm, _MIN_NORM)
    size = 1 / (1 / size + max(pull, 0))

    kept_share = min(decay / (LOGISTIC_CURVATURE * mean_square * size), 1)
    projection = (d_overlap + pull * gradient.overlaps[1]) / mean_square
    return size, (1 - kept_share) * projection


def batch_coefficients(grad_scores: Tensor, n_rows: int) -> Tensor:
    """The coefficients of d and of μ on some of a batch's `n_rows` rows, as (2, n_given)."""
    return torch.stack([grad_scores, torch.full_like(grad_scores, 1 / n_rows)])


def shrink_and_norm(
    norm: Numbers, step_size: float, grad_norm: Numbers, overlap: Numbers, squared_length: Numbers
) -> tuple[Numbers, Numbers]:
    """The factor `shrink` of the gradient step f ← shrink·f − step_size·d, and the new ‖f‖.

    The objective depends on f through its norm, with the derivative `grad_norm`, and through its
    scores, with the gradient c. The first gives `shrink` and the second d = Σᵢ cᵢ·k(xᵢ, ·).
    `norm` is ‖f‖, `overlap` is ⟨f, d⟩ = Σᵢ cᵢ·f(xᵢ), and `squared_length` is ‖d‖².
    """
    # The pull towards f = 0 stops there. Past it, it would reverse and magnify the model.
    shrunk_norm = np.maximum(norm - step_size * grad_norm, 0)
    shrink = shrunk_norm / np.where(norm > 0, norm, np.inf)
    squared = (shrink * norm) ** 2 - 2 * step_size * shrink * overlap
    return shrink, np.sqrt(np.maximum(squared + step_size**2 * squared_length, 0))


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
        self.rows, weights = flatten(problem.sample)
        self._risk_weights = torch.from_numpy(weights)
        self._objective = problem.objective
        self._steps = steps
        self._shrinks: list[float] = []
        self._norms: list[float] = []

    def record(self, shrink: float, norm: float) -> None:
        """Note a step's factor, and ‖f‖ after it."""
        self._shrinks.append(shrink)
        self._norms.append(norm)

    def averaged_norm(self) -> float:
        """The mean of ‖f‖ over the iterates that the result averages."""
        return float(np.mean(self._norms[-self._steps.averaged :]))

    def objectives(self, additions: Tensor) -> list[float]:
        """For each step, the objective of the tail average that a fit would return after it.

        `additions` is what each step added to f at `rows`, as (n_steps, n_rows). The norm of
        an average is taken to be the average of the norms, which is at least as large.
        """
        scores = additions.contiguous().to(CPU, torch.float64, copy=True)
        for step in range(1, len(scores)):
            scores[step].add_(scores[step - 1], alpha=self._shrinks[step])
        norms = torch.tensor(self._norms, dtype=torch.float64)
        mean_scores = self._tail_averages(scores)
        mean_norms = self._tail_averages(norms[:, None])[:, 0]
        return self._objective.values(mean_scores, self._risk_weights, mean_norms).tolist()

    def _tail_averages(self, iterates: Tensor) -> Tensor:
        """For (n_steps, n) values, the mean of the last iterates up to each step."""
        ends = range(1, len(iterates) + 1)
        lengths = torch.tensor([self._steps.averaged_after(end) for end in ends])
        sums = torch.cat([torch.zeros_like(iterates[:1]), iterates.cumsum(dim=0)])
        return (sums[1:] - sums[torch.tensor(ends) - lengths]) / lengths[:, None]
