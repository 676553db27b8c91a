"""The paper's Algorithms 1 and 2: gradient descent with new random features at every step."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sdulearn.core.arrays import blocks, to_device
from sdulearn.core.devices import check_memory
from sdulearn.core.kernels import draw_frequencies, waves_gradient
from sdulearn.core.linalg import Norm
from sdulearn.core.types import Positions
from sdulearn.evaluation.risks import Risk, flatten
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.models.paper.descent import (
    Descent,
    DescentProblem,
    Gradient,
    LearningCurve,
    Steps,
    batch_coefficients,
)
from sdulearn.models.paper.objectives import RobustRisk

# The steps add up to this many times epsilon: enough to cross the ball, with some to spare.
_PATH_LENGTH = 2.5

# The learning curve evaluates this many steps' additions in one pass over its rows.
_MAX_PENDING_STEPS = 128
# A small problem's rows are read at once, and their waves are kept. This many numbers take 64 MiB.
_MAX_KEPT_NUMBERS = 1 << 24

Waves = Iterator[tuple[slice, Tensor, Tensor]]
"""Each block of points with its cos ω·x and sin ω·x, which are valid until the next is taken."""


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
    *,
    reuse: bool = False,
    adversary: Adversary | None = None,
) -> Descent:
    """Doubly stochastic gradients: each step samples both the rows and the Fourier features.

    A step shrinks the weights of the old blocks of features, and adds `block_size` frequencies.
    It estimates the gradient on that block or, with `reuse`, on all the blocks so far, whose
    waves the batch's scores need anyway. An `adversary` attacks each batch before its step.
    """
    data = problem.data
    n_frequencies = block_size * steps.count
    # The frequencies in float32, and to predict in float64; two weights for each pending step.
    bytes_per_frequency = (4 + 8) * data.n_features + 8 * min(steps.count, _MAX_PENDING_STEPS)
    check_memory(
        n_frequencies * bytes_per_frequency,
        data.device,
        job=f"A model of {n_frequencies:,} frequencies on {data.n_features:,} features",
        way_out="Lower n_steps or n_components.",
    )
    frequencies = draw_frequencies(n_frequencies, data.n_features, problem.gamma, rng)
    frequencies = frequencies.to(data.device)
    weights = frequencies.new_zeros(n_frequencies, 2)
    averaged_weights = torch.zeros_like(weights)
    norm = 0.0
    curve = LearningCurve(problem, steps)
    # An adversary moves the points, so their waves cannot be kept from step to step.
    is_small = len(problem.rows) * (2 * n_frequencies + data.n_features) <= _MAX_KEPT_NUMBERS
    source = _KeptWaves if is_small and adversary is None else _FreshWaves
    waves_at = source(problem, frequencies)
    additions = _Additions(partial(waves_at, curve.rows), weights, steps.count)

    for step, batch in enumerate(problem.batches):
        old = slice(0, step * block_size)
        new = slice(old.stop, old.stop + block_size)
        drawn = slice(0, new.stop)
        free = drawn if reuse else new

        rows, batch_weights = flatten(batch)
        risk_weights = torch.from_numpy(batch_weights).to(weights)
        if adversary is None:
            waves = waves_at(rows, drawn)
        else:
            grad_f = partial(waves_gradient, frequencies=frequencies[old], weights=weights[old])
            points, risk_weights = adversary.perturb(batch, data[rows], risk_weights, grad_f)
            waves = _waves_by_block(points, frequencies[drawn])
        gradient, directions = _gradient(
            problem.objective, waves, risk_weights, weights[drawn], norm, free
        )
        shrink, factors, norm = steps.take(step, norm, gradient)

        addition = factors[0] * directions[0] + factors[1] * directions[1]
        weights[old] *= shrink
        weights[free] += addition
        averaged_weights.add_(weights, alpha=steps.share(step))
        curve.record(shrink, norm)
        additions.record(free, addition)

    expansion = FourierExpansion(
        weights=averaged_weights.double(), bias=0.0, origin=data.origin, frequencies=frequencies
    )
    history = curve.objectives(additions.values())
    return Descent(expansion, history, norm, curve.averaged_norm())


def _gradient(
    objective: RobustRisk,
    waves: Waves,
    risk_weights: Tensor,
    weights: Tensor,
    norm: float,
    free: slice,
) -> tuple[Gradient, Tensor]:
    """A batch's gradient, and the (2, n_free, 2) weights of its d and μ on the `free` frequencies.

    A row's part in d depends on no other row's score, so one pass over the waves gives both.
    """
    by_norm = weights.new_tensor(objective.alpha * norm)
    overlaps = weights.new_zeros(2)
    n_free = free.stop - free.start
    cosine_sums, sine_sums = weights.new_zeros(2, 2, n_free)
    cosine_weights, sine_weights = weights.T.contiguous()
    for block, cosines, sines in waves:
        scores = torch.addmv(cosines @ cosine_weights, sines, sine_weights)
        grad_scores, grad_norm = objective.risk_gradient(scores, risk_weights[block], norm)
        coefficients = batch_coefficients(grad_scores, len(risk_weights))
        by_norm += grad_norm
        overlaps.addmv_(coefficients, scores)
        cosine_sums.addmm_(coefficients, cosines[:, free])
        sine_sums.addmm_(coefficients, sines[:, free])

    # The kernel is the mean over the frequencies of cos·cos′ + sin·sin′.
    sums = torch.stack([cosine_sums, sine_sums], dim=2)
    directions = sums / n_free
    gram = directions.flatten(1) @ sums.flatten(1).T
    return Gradient.of(by_norm, overlaps, gram), directions


def _waves_by_block(points: Tensor, frequencies: Tensor) -> Waves:
    phases, sines = points.new_empty(0), points.new_empty(0)
    for block in blocks(len(points), 2 * len(frequencies), points.device):
        shape = (block.stop - block.start, len(frequencies))
        torch.mm(points[block], frequencies.T, out=phases.resize_(shape))
        torch.sin(phases, out=sines.resize_(shape))
        yield block, phases.cos_(), sines


class _FreshWaves:
    """Computes the waves of some of the frequencies at some of the rows."""

    def __init__(self, problem: DescentProblem, frequencies: Tensor) -> None:
        self._data = problem.data
        self._frequencies = frequencies

    def __call__(self, rows: Positions, drawn: slice) -> Waves:
        return _waves_by_block(self._data[rows], self._frequencies[drawn])


class _KeptWaves:
    """Looks them up, for a small problem whose batches meet each row again and again."""

    def __init__(self, problem: DescentProblem, frequencies: Tensor) -> None:
        self._rows = np.unique(problem.rows)
        phases = problem.data[self._rows] @ frequencies.T
        self._sines = phases.sin()
        self._cosines = phases.cos_()

    def __call__(self, rows: Positions, drawn: slice) -> Waves:
        taken = to_device(np.searchsorted(self._rows, rows), self._sines.device)
        cosines = self._cosines[:, drawn].index_select(0, taken)
        sines = self._sines[:, drawn].index_select(0, taken)
        yield slice(None), cosines, sines


class _Additions:
    """What each step adds to f, at the learning curve's rows."""

    def __init__(self, waves: Callable[[slice], Waves], weights: Tensor, n_steps: int) -> None:
        self._waves = waves
        self._pending = weights.new_zeros(2, min(n_steps, _MAX_PENDING_STEPS), len(weights))
        self._n_pending = 0
        self._n_drawn = 0
        self._values: list[Tensor] = []

    def record(self, changed: slice, addition: Tensor) -> None:
        """Note a step's (n_changed, 2) addition to the weights. No later frequency is in use."""
        if self._n_pending == self._pending.shape[1]:
            self._evaluate_pending()
        self._pending[:, self._n_pending, changed] = addition.T
        self._n_pending += 1
        self._n_drawn = changed.stop

    def values(self) -> Tensor:
        """(n_steps, n_points), after the last step."""
        self._evaluate_pending()
        return torch.cat(self._values)

    def _evaluate_pending(self) -> None:
        on_cosines, on_sines = self._pending[:, : self._n_pending, : self._n_drawn]
        waves = self._waves(slice(0, self._n_drawn))
        parts = [on_cosines @ cosines.T + on_sines @ sines.T for _, cosines, sines in waves]
        self._values.append(torch.cat(parts, dim=1))
        self._pending.zero_()
        self._n_pending = 0
