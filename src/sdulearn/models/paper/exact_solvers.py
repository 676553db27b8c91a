"""The minimum of a pointwise risk on Nyström features, by the solver that suits its loss."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from threadpoolctl import threadpool_limits
from torch import Tensor

from sdulearn.core.arrays import blocks
from sdulearn.core.devices import check_memory
from sdulearn.core.kernels import rbf_kernel
from sdulearn.core.lbfgs import Stopping, lbfgs
from sdulearn.core.linalg import stable_cholesky, unit
from sdulearn.core.nystrom import MIN_ROWS_PER_CENTRE, mean_centres
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Floats, Positions
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.models.paper.objectives import (
    LOGISTIC_CURVATURE,
    LOSSES,
    Loss,
    RobustRisk,
    corrected_risk,
)

# Up to here, the most centres that hide the rows are quick to factorise.
_MAX_ROWS_FOR_MOST_CENTRES = 6000
# With more rows, the default is as many centres as keep Φ within 2 GiB of float64,
_MAX_ENTRIES = 1 << 28
# but enough for a useful model,
_MIN_CENTRES = 100
# and no more than are quick to factorise.
_MAX_CENTRES = 2000
# Repeated rows would make the centres' kernel matrix singular.
_JITTER = 1e-8


# ‖w‖ at the starts. Negative weights make the objective non-convex, so one start is near w = 0,
# where any descent from there would begin, and one is where scores are already large.
_START_NORMS = (0.01, 10.0)

# Only the duality gap and `max_iter` may end the search, so SciPy's other criteria are off.
_NO_OTHER_STOP = {"maxfun": 10**9, "ftol": 0, "gtol": 0}


class NystromFeatures:
    """Features Φ such that ΦΦᵀ is the kernel on the rows, or its Nyström approximation.

    So a model with the weights w has the scores Φw, and the norm ‖w‖ in the kernel's Hilbert
    space. `matrix` is Φ, as (n_rows, n_centres) in float64.
    """

    def __init__(
        self,
        data: TrainingData,
        rows: Positions,
        gamma: float,
        n_centres: int | None,
        rng: np.random.Generator,
    ) -> None:
        """With a centre for each row the kernel is exact. Fewer, as by default, are means."""
        n_rows = len(rows)
        n_centres = min(n_centres or _default_n_centres(n_rows), n_rows)
        is_exact = n_centres == n_rows
        check_memory(
            # In float64: Φ, three square matrices, and two copies of the centres.
            8 * n_centres * (n_rows + 3 * n_centres + 2 * data.n_features),
            data.device,
            job=f"A kernel of {n_rows:,} rows and {n_centres:,} centres",
            way_out="Lower n_components, or use PairClassifier or QSGClassifier, which need less.",
        )
        self.data = data
        self.gamma = gamma
        self.centres = data[rows] if is_exact else mean_centres(data, rows, n_centres, rng)
        centres = self.centres.double()
        gram = rbf_kernel(centres, centres, gamma).fill_diagonal_(1 + _JITTER)
        self._factor = stable_cholesky(gram)
        self.matrix = self._factor if is_exact else self._features_of(rows)

    def expansion(self, weights: Tensor) -> RBFExpansion:
        """The function that has the (n_centres,) `weights` on these features."""
        on_centres = torch.linalg.solve_triangular(self._factor.T, weights[:, None], upper=True)
        return RBFExpansion(
            weights=on_centres[:, 0],
            bias=0.0,
            origin=self.data.origin,
            scales=self.data.scales,
            centres=self.centres,
            gamma=self.gamma,
        )

    def _features_of(self, rows: Positions) -> Tensor:
        """The kernel between the rows and the centres, whitened by the centres' Cholesky factor."""
        centres = self.centres.double()
        features = centres.new_empty(len(rows), len(centres))
        for block in blocks(len(rows), len(centres), self.data.device):
            kernel = rbf_kernel(self.data[rows[block]].double(), centres, self.gamma)
            features[block] = torch.linalg.solve_triangular(self._factor, kernel.T, upper=False).T
        return features


def _default_n_centres(n_rows: int) -> int:
    if n_rows <= _MAX_ROWS_FOR_MOST_CENTRES:
        return max(n_rows // MIN_ROWS_PER_CENTRE, 1)
    return max(_MIN_CENTRES, min(_MAX_CENTRES, _MAX_ENTRIES // n_rows))


@dataclass(frozen=True)
class LinearProblem:
    """Minimise Σᵢ aᵢ·ℓ(φᵢ·w) + bᵢ·ℓ(−φᵢ·w) + (α/2)‖w‖² over w. The solver brings the loss ℓ.

    A weight may be negative, but every risk has aᵢ + bᵢ ≥ 0. That makes the problem convex for
    the losses with ℓ(z) − ℓ(−z) = −z: the squared, the logistic and the double hinge.
    """

    features: Tensor
    """The φᵢ, as (n_rows, n_components)."""
    risk_weights: Tensor
    """The (aᵢ, bᵢ), as (n_rows, 2)."""
    alpha: float


@dataclass(frozen=True)
class LinearFit:
    """The solution of a `LinearProblem`."""

    weights: Tensor
    """w, as (n_components,)."""
    history: list[float]
    """The objective at each iteration. A closed form has none."""
    converged: bool


def solve_squared(problem: LinearProblem) -> LinearFit:
    """Weighted ridge regression: w = (Σᵢ (aᵢ + bᵢ)φᵢφᵢᵀ + 2αI)⁻¹ Σᵢ (aᵢ − bᵢ)φᵢ."""
    a, b = problem.risk_weights.T
    factor = _curvature_factor(problem.features, a + b, ridge=2 * problem.alpha)
    right_side = (a - b) @ problem.features
    weights = torch.cholesky_solve(right_side[:, None], factor)[:, 0]
    return LinearFit(weights, history=[], converged=True)


def solve_smooth(
    problem: LinearProblem, stopping: Stopping, loss: Loss, correction: str | None = None
) -> LinearFit:
    """Any loss and `correction`: L-BFGS from w = 0, preconditioned with the Hessian there."""
    features = problem.features
    alpha = problem.alpha
    row_curvatures = problem.risk_weights.sum(dim=1) * LOGISTIC_CURVATURE
    factor = _curvature_factor(features, row_curvatures, ridge=alpha)

    # `lbfgs` solves a batch of problems, so weights and gradients are (1, n_components).
    def objective(weights: Tensor) -> tuple[Tensor, Tensor]:
        scores = features @ weights[0]
        risk, grad_scores = corrected_risk(scores, problem.risk_weights, loss, correction)
        penalty = alpha / 2 * weights.square().sum(dim=1)
        return risk + penalty, grad_scores @ features + alpha * weights

    def precondition(gradient: Tensor) -> Tensor:
        halfway = torch.linalg.solve_triangular(factor, gradient.T, upper=False)
        return torch.linalg.solve_triangular(factor.T, halfway, upper=True).T

    start = features.new_zeros(1, features.shape[1])
    minimum = lbfgs(objective, start, precondition, stopping)
    return LinearFit(minimum.point[0], minimum.history[0].tolist(), bool(minimum.converged))


def solve_robust(
    problem: LinearProblem, stopping: Stopping, loss: Loss, radius: float
) -> LinearFit:
    """A smooth loss with every margin cut by `radius`·‖w‖, by L-BFGS.

    The cut makes a kink at w = 0, which is the minimum when the classes lie too close for the
    radius. The weights are then exactly 0.
    """
    features = problem.features
    risk = RobustRisk(loss, problem.alpha, radius)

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
    minimum = lbfgs(objective, starts, torch.clone, stopping)

    best = int(minimum.history[:, -1].argmin())
    history = minimum.history[best].tolist()
    if history[-1] >= float(value_at_zero):
        return LinearFit(zero[0], [*history, float(value_at_zero)], converged=True)
    return LinearFit(minimum.point[best], history, bool(minimum.converged[best]))


def solve_double_hinge(problem: LinearProblem, stopping: Stopping) -> LinearFit:
    """L-BFGS-B on the dual, until the duality gap is below `stopping.tol`.

    That gap bounds how far the objective is above its minimum.
    """
    dual = _Dual(problem)
    history = []

    def stop_if_gap_is_closed(_: object) -> None:
        history.append(dual.lowest_primal)
        if dual.gap <= stopping.tol:
            raise StopIteration

    # SciPy's threads would compete with torch's for the same cores.
    with threadpool_limits(1, user_api="blas"):
        minimize(
            dual.negated_value_and_gradient,
            x0=np.zeros(2 * len(problem.features)),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(0, 1),
            callback=stop_if_gap_is_closed,
            options={"maxiter": stopping.max_iter, **_NO_OTHER_STOP},
        )
    return LinearFit(dual.best_weights, history, converged=dual.gap <= stopping.tol)


class _Dual:
    """The dual objective, which remembers the best primal and dual values that it has met.

    With v = a + b, it is ½Σᵢ vᵢ(1 − |βᵢ|) − (α/2)‖w‖² for β in [−1, 1]ⁿ, and its primal point is
    w = Σᵢ (aᵢ − bᵢ − vᵢβᵢ)φᵢ/(2α). Splitting β into a positive and a negative part makes it smooth.
    """

    def __init__(self, problem: LinearProblem) -> None:
        self._problem = problem
        a, b = problem.risk_weights.T
        self._v = a + b
        # Each row's share of the dual is about 1/n_rows, and the solver's first step assumes 1.
        self._scale = len(self._v) / float(self._v.sum())
        self.best_weights = problem.features.new_zeros(problem.features.shape[1])
        self.lowest_primal = np.inf
        self.highest_dual = -np.inf

    @property
    def gap(self) -> float:
        return self.lowest_primal - self.highest_dual

    def negated_value_and_gradient(self, beta_parts: Floats) -> tuple[float, Floats]:
        """What SciPy minimises. `beta_parts` is (2·n_rows,): the positive parts, then the rest."""
        features = self._problem.features
        alpha = self._problem.alpha
        a, b = self._problem.risk_weights.T
        v = self._v
        loss = LOSSES["double-hinge"].value

        positive, negative = torch.tensor(beta_parts).to(v).view(2, -1)
        weights = (a - b - v * (positive - negative)) @ features / (2 * alpha)
        scores = features @ weights
        penalty = alpha / 2 * float(weights @ weights)
        dual = float(v @ (1 - positive - negative)) / 2 - penalty
        primal = float(a @ loss(scores) + b @ loss(-scores)) + penalty

        if primal < self.lowest_primal:
            self.lowest_primal = primal
            self.best_weights = weights
        self.highest_dual = max(self.highest_dual, dual)

        gradient = torch.cat([v * (1 - scores), v * (1 + scores)]) / 2
        return -self._scale * dual, self._scale * gradient.cpu().numpy()


def _curvature_factor(features: Tensor, row_weights: Tensor, ridge: float) -> Tensor:
    """The lower Cholesky factor of Σᵢ row_weightᵢ·φᵢφᵢᵀ + ridge·I."""
    n_rows, n_components = features.shape
    gram = features.new_zeros(n_components, n_components)
    for block in blocks(n_rows, n_components, features.device):
        gram.addmm_(features[block].T * row_weights[block], features[block])
    gram.diagonal().add_(ridge)
    return stable_cholesky(gram)
