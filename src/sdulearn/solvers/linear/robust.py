"""The paper's robust objective, by L-BFGS on all the rows at once."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sdulearn.backend.linalg import unit
from sdulearn.objectives.losses import Loss
from sdulearn.objectives.robust_risk import RobustRisk
from sdulearn.solvers.lbfgs import Stopping, lbfgs
from sdulearn.solvers.linear.base import LinearFit, LinearProblem

# ‖w‖ at the starts. Negative weights make the objective non-convex, so one start is near w = 0,
# where any descent from there would begin, and one is where scores are already large.
_START_NORMS = (0.01, 10.0)


@dataclass(frozen=True)
class RobustSolver:
    """Minimises the problem with every margin cut by `radius`·‖w‖, for a smooth loss.

    The cut makes a kink at w = 0, which is the minimum when the classes lie too close for the
    radius. The weights are then exactly 0.
    """

    stopping: Stopping
    loss: Loss
    radius: float
    """ε′, from `feature_space_radius`."""

    def solve(self, problem: LinearProblem) -> LinearFit:
        features = problem.features
        risk = RobustRisk(self.loss, problem.alpha, self.radius)

        def objective(weights: Tensor) -> tuple[Tensor, Tensor]:
            """The (n_starts,) values and the gradients at (n_starts, n_components) weights."""
            by_start = [
                risk.evaluate(scores, problem.risk_weights, norm)
                for scores, norm in zip(weights @ features.T, weights.norm(dim=1), strict=True)
            ]
            values, grad_scores, grad_norms = map(torch.stack, zip(*by_start, strict=True))
            return values, grad_scores @ features + grad_norms[:, None] * unit(weights)

        zero = features.new_zeros(1, features.shape[1])
        value_at_zero, gradient_at_zero = objective(zero)
        starts = -features.new_tensor(_START_NORMS)[:, None] * unit(gradient_at_zero)
        # The cut acts as a ridge, which leaves too little for a preconditioner to gain.
        minimum = lbfgs(objective, starts, torch.clone, self.stopping)

        best = int(minimum.history[:, -1].argmin())
        history = minimum.history[best].tolist()
        if history[-1] >= float(value_at_zero):
            return LinearFit(zero[0], [*history, float(value_at_zero)], converged=True)
        return LinearFit(minimum.point[best], history, bool(minimum.converged[best]))
