"""One RBF kernel on a set of centres for all the rows: the Nyström approximation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.nn.functional import pad

from sdulearn.core.linalg import stable_cholesky
from sdulearn.core.nystrom import KernelOperator
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Positions
from sdulearn.expansions.multiclass import MulticlassExpansion
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.models.pair.cross_fit import ALL

# A rough covariance will do, since L-BFGS corrects what it misses.
_SAMPLED_ROWS_PER_CENTRE = 3
# About ten roundings of float32, in which the covariance is summed.
_JITTER = 1e-6
# Narrow enough to skip most of the upper triangle, and wide enough for a fast matrix product.
_BAND_WIDTH = 256


@dataclass(frozen=True, kw_only=True)
class GlobalModels:
    """Models on one kernel."""

    data: TrainingData
    """With the feature scales that the kernel uses."""
    centres: Tensor
    gamma: float
    weights: Tensor
    """(n_models, n_scores, n_centres), float64."""
    biases: Tensor
    """(n_models, n_scores), float64."""
    alpha: float

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        operator = KernelOperator(self.data, rows, self.centres, self.gamma, cached=False)
        biases = self.biases[models].float()
        sums = operator.matvec(self.weights[models].flatten(0, 1).float())
        return sums.unflatten(0, biases.shape) + biases[..., None]

    def scaled(self, factor: float) -> "GlobalModels":
        return replace(self, weights=self.weights * factor, biases=self.biases * factor)

    def function(self) -> RBFExpansion | MulticlassExpansion:
        weights, biases = self.weights[0], self.biases[0]
        kernel: dict[str, Any] = {
            "origin": self.data.origin,
            "scales": self.data.scales,
            "centres": self.centres,
            "gamma": self.gamma,
        }
        if len(biases) == 1:
            return RBFExpansion(weights=weights[0].clone(), bias=float(biases), **kernel)
        return MulticlassExpansion(weights=weights.T.contiguous(), biases=biases.clone(), **kernel)

    def slopes(self, rows: Positions, model: int) -> Tensor:
        """(n_features,): the length of each feature's part of one model's gradients at `rows`."""
        points = self.data[rows]
        operator = KernelOperator(self.data, rows, self.centres, self.gamma, cached=False)
        kernel = operator.dense(np.arange(len(rows)))
        squares = points.new_zeros(self.data.n_features)
        for weights in self.weights[model].float():
            moments = kernel @ (weights[:, None] * self.centres)
            squares += (moments - (kernel @ weights)[:, None] * points).square().sum(dim=0)
        return squares.double().sqrt() * self.data.scales


class GlobalBasis:
    """A function's weights are one for each centre, and then its mean score.

    The mean score stands in for the bias because the Hessian does not couple it to the weights. The
    preconditioner is curvature·Cov(K) + α·K(centres, centres), with Cov(K) from a sample of rows.
    """

    def __init__(
        self,
        operator: KernelOperator,
        alphas: Sequence[float],
        curvature: float,
        rng: np.random.Generator,
    ) -> None:
        self.operator = operator
        self.alphas = alphas
        self._curvature = curvature
        n_sampled = _SAMPLED_ROWS_PER_CENTRE * len(operator.centres)
        self._sampled_rows = rng.permutation(len(operator.rows))[:n_sampled]
        kernel = operator.dense(self._sampled_rows)
        self._kernel_mean = kernel.mean(dim=0).double()
        self._centred_kernel = kernel.sub_(self._kernel_mean.float())

        self.gram = operator.gram()
        hessian = self._loss_hessian()
        # This keeps the weights of nearly equal centres small.
        self.gram.diagonal().add_(_JITTER)
        self._factors = [
            stable_cholesky(torch.add(hessian, self.gram, alpha=alpha)) for alpha in alphas
        ]

    def split(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of the centres, and the biases."""
        of_centres = weights[..., :-1]
        return of_centres, weights[..., -1] - of_centres @ self._kernel_mean

    def matvec(self, weights: Tensor) -> Tensor:
        of_centres, biases = self.split(weights)
        return self.operator.matvec(of_centres.float()).add_(biases.float()[:, None])

    def rmatvec(self, grad_scores: Tensor) -> Tensor:
        grad_biases = grad_scores.sum(dim=1, keepdim=True)
        of_centres = self.operator.rmatvec(grad_scores) - grad_biases * self._kernel_mean
        return torch.cat([of_centres, grad_biases], dim=1)

    def gram_product(self, weights: Tensor) -> Tensor:
        return pad(weights[:, :-1] @ self.gram, (0, 1))

    def precondition(self, grad_weights: Tensor) -> Tensor:
        steps = self._solve(grad_weights[:, :-1])
        return torch.cat([steps, grad_weights[:, -1:] / self._curvature], dim=1)

    def project(self, scores: Tensor) -> Tensor:
        """A ridge regression on the sampled rows."""
        targets = scores[:, self._sampled_rows]
        mean_scores = targets.mean(dim=1, keepdim=True)
        moments = (targets - mean_scores) @ self._centred_kernel
        weights = self._solve(moments.double() * (self._curvature / len(self._sampled_rows)))
        return torch.cat([weights, mean_scores], dim=1)

    def models(self, weights: Tensor, alpha: float) -> GlobalModels:
        of_centres, biases = self.split(weights)
        return GlobalModels(
            data=self.operator.data,
            centres=self.operator.centres,
            gamma=self.operator.gamma,
            weights=of_centres,
            biases=biases,
            alpha=alpha,
        )

    def _solve(self, vectors: Tensor) -> Tensor:
        solved = []
        for factor, group in zip(self._factors, vectors.chunk(len(self.alphas)), strict=True):
            halfway = solve_triangular(factor, group.T, upper=False)
            solved.append(solve_triangular(factor.T, halfway, upper=True).T)
        return torch.cat(solved)

    def _loss_hessian(self) -> Tensor:
        """The lower triangle of curvature·Cov(K), as (n_centres, n_centres) in float64."""
        # The centres join the sample. Without them, a centre with no sampled row near it would
        # seem to have no curvature, and its steps would be far too long.
        at_centres = self.gram.float().sub_(self._kernel_mean.float())
        hessian = _lower_sum_of_squares(self._centred_kernel, at_centres).double()
        hessian *= self._curvature / (len(self._centred_kernel) + len(at_centres))
        hessian.diagonal().add_(_JITTER * hessian.diagonal().max())
        return hessian


def _lower_sum_of_squares(*matrices: Tensor) -> Tensor:
    """Σ MᵀM, filled in only as far as the lower triangle that a Cholesky factorisation reads."""
    size = matrices[0].shape[1]
    total = matrices[0].new_zeros(size, size)
    for start in range(0, size, _BAND_WIDTH):
        band = slice(start, start + _BAND_WIDTH)
        up_to_diagonal = slice(0, band.stop)
        for matrix in matrices:
            total[band, up_to_diagonal].addmm_(matrix[:, band].T, matrix[:, up_to_diagonal])
    return total
