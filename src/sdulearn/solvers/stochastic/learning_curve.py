"""The objective after each step of a descent, on rows that stay the same.

The objective on a step's own batch is no learning curve, as its sampling noise exceeds all that
the descent gains. Nor is that of the iterate, which a large constant step makes oscillate.
"""

import torch
from torch import Tensor

from sdulearn.backend.devices import CPU
from sdulearn.estimation.risks import flatten
from sdulearn.solvers.stochastic.descent import DescentProblem, Steps


class LearningCurve:
    """Follows the steps f ← shrink·f + addition at the rows of `problem.sample`.

    So each step costs only the values of its addition, and never a whole prediction.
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
        objectives = self._values(self._tail_averages(scores), self._tail_averages(norms[:, None]))
        return objectives.tolist()

    def _tail_averages(self, iterates: Tensor) -> Tensor:
        """For (n_steps, n) values, the mean of the last iterates up to each step."""
        ends = range(1, len(iterates) + 1)
        lengths = torch.tensor([self._steps.averaged_after(end) for end in ends])
        sums = torch.cat([torch.zeros_like(iterates[:1]), iterates.cumsum(dim=0)])
        return (sums[1:] - sums[torch.tensor(ends) - lengths]) / lengths[:, None]

    def _values(self, scores: Tensor, norms: Tensor) -> Tensor:
        """The objective of (n_steps, n_points) scores with (n_steps, 1) norms, all in one pass."""
        objective = self._objective
        a, b = self._risk_weights.unbind(dim=1)
        cuts = objective.radius * norms
        negative_cuts = -cuts if objective.as_printed else cuts
        if_positive = objective.loss.value(scores - cuts) @ a
        if_negative = objective.loss.value(-scores - negative_cuts) @ b
        return if_positive + if_negative + objective.alpha / 2 * norms[:, 0] ** 2
