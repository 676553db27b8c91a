"""The paper's Algorithm 3: gradient descent with the exact kernel and the exact norm."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sdulearn.core.arrays import blocks, to_device
from sdulearn.core.devices import check_memory
from sdulearn.core.kernels import rbf_kernel
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Positions
from sdulearn.evaluation.risks import flatten
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.models.paper.descent import (
    Descent,
    DescentProblem,
    Gradient,
    LearningCurve,
    Steps,
    batch_coefficients,
)

_NOT_A_CENTRE = -1


def descend_with_exact_kernel(problem: DescentProblem, steps: Steps) -> Descent:
    """Functional SGD. A row becomes a centre when a batch first holds it, so steps grow dearer."""
    data = problem.data
    gamma = problem.gamma
    centres = _GrowingCentres(data, capacity=len(problem.rows))
    weights = torch.zeros(len(problem.rows), dtype=torch.float32, device=data.device)
    averaged_weights = torch.zeros_like(weights)
    norm = 0.0
    curve = LearningCurve(problem, steps)
    updates = []

    for step, batch in enumerate(problem.batches):
        rows, batch_weights = flatten(batch)
        points = data[rows]
        risk_weights = torch.from_numpy(batch_weights).to(points)
        scores = _kernel_product(points, centres.points, weights[: centres.count], gamma)
        grad_scores, grad_norm = problem.objective.risk_gradient(scores, risk_weights, norm)
        by_norm = grad_norm + problem.objective.alpha * norm

        coefficients = batch_coefficients(grad_scores, len(rows))
        gram = coefficients @ _kernel_product(points, points, coefficients.T, gamma)
        gradient = Gradient.of(by_norm, overlaps=coefficients @ scores, gram=gram)
        shrink, factors, norm = steps.take(step, norm, gradient)
        addition = coefficients.new_tensor(factors) @ coefficients
        update = _Update(indices=centres.include(rows), weights=addition)
        weights.mul_(shrink)
        weights.index_put_((update.indices,), update.weights, accumulate=True)
        averaged_weights.add_(weights, alpha=steps.share(step))

        curve.record(shrink, norm)
        updates.append(update)

    expansion = RBFExpansion(
        weights=averaged_weights[: centres.count].double(),
        bias=0.0,
        origin=data.origin,
        scales=data.scales,
        centres=centres.points.clone(),
        gamma=gamma,
    )
    additions = _values_of(updates, data[curve.rows], centres.points, gamma)
    return Descent(expansion, curve.objectives(additions), norm, curve.averaged_norm())


@dataclass(frozen=True)
class _Update:
    """What one step adds to f: these weights on the centres with these indices."""

    indices: Tensor
    weights: Tensor


class _GrowingCentres:
    """The rows that the batches have held so far, each once, in the order of their arrival."""

    def __init__(self, data: TrainingData, capacity: int) -> None:
        # Prediction holds them in float64 too, beside a float64 block of the kernel on 256 rows.
        bytes_per_centre = (4 + 8) * data.n_features + 8 * 256
        check_memory(
            capacity * bytes_per_centre,
            data.device,
            job=f"Keeping {capacity:,} rows of {data.n_features:,} features as centres",
            way_out="Use QSGClassifier, which approximates this with random features.",
        )
        self._data = data
        self._room = torch.empty(capacity, data.n_features, dtype=torch.float32, device=data.device)
        self._index_of_row = np.full(data.X.shape[0], _NOT_A_CENTRE)
        self.count = 0

    @property
    def points(self) -> Tensor:
        """The centres, as (count, n_features)."""
        return self._room[: self.count]

    def include(self, rows: Positions) -> Tensor:
        """Add those of `rows` that are new, and return the index of each among the centres."""
        new_rows = np.unique(rows[self._index_of_row[rows] == _NOT_A_CENTRE])
        new_count = self.count + len(new_rows)
        self._index_of_row[new_rows] = np.arange(self.count, new_count)
        self._room[self.count : new_count] = self._data[new_rows]
        self.count = new_count
        return torch.from_numpy(self._index_of_row[rows]).to(self._data.device)


def _values_of(updates: list[_Update], points: Tensor, centres: Tensor, gamma: float) -> Tensor:
    """Each update's value at each point, as (n_updates, n_points).

    A centre is in many updates, and this computes its kernel only once.
    """
    steps = np.repeat(np.arange(len(updates)), [len(update.indices) for update in updates])
    indices = torch.cat([update.indices for update in updates]).cpu().numpy()
    weights = torch.cat([update.weights for update in updates]).cpu().numpy()
    weights_by_step = sparse.csc_array((weights, (steps, indices)), (len(updates), len(centres)))

    values = points.new_zeros(len(updates), len(points))
    for block in blocks(len(centres), len(points) + len(updates), points.device):
        block_weights = to_device(weights_by_step[:, block].toarray(), points.device)
        values.addmm_(block_weights, rbf_kernel(centres[block], points, gamma))
    return values


def _kernel_product(points: Tensor, centres: Tensor, weights: Tensor, gamma: float) -> Tensor:
    """Σⱼ weightⱼ·k(centreⱼ, x) at each point x, for a vector of weights or for each column."""
    total = points.new_zeros(len(points), *weights.shape[1:])
    for block in blocks(len(centres), len(points), points.device):
        total += rbf_kernel(points, centres[block], gamma) @ weights[block]
    return total
