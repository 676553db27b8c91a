"""The inner maximisation of adversarial training, by projected gradient descent."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sdulearn.backend.linalg import Norm
from sdulearn.estimation.risks import Risk

# The steps add up to this many times epsilon: enough to cross the ball, with some to spare.
_PATH_LENGTH = 2.5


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
