"""The direction along which similar rows agree and dissimilar rows differ."""

import torch
from torch import Tensor


def pair_direction(features: Tensor, pairs: Tensor, signs: Tensor, ridge: float) -> Tensor:
    """The top generalised eigenvector of Σ(s − s̄)(φφ′ᵀ + φ′φᵀ) against the covariance of φ.

    `features` must be centred. The first matrix then estimates a multiple of Cov(y, φ)Cov(y, φ)ᵀ,
    however many pairs of each kind were collected. `ridge` is a share of the total variance.
    """
    first, second = features[pairs[:, 0]], features[pairs[:, 1]]
    both_kinds = signs.min() < signs.max()
    weights = signs - signs.mean() if both_kinds else signs
    cross = ((first.T * weights) @ second).double()
    covariance = (features.T @ features).double() / len(features)
    covariance.diagonal().add_(ridge * covariance.trace() + 1e-12)
    factor = torch.linalg.cholesky(covariance)
    half = torch.linalg.solve_triangular(factor, cross + cross.T, upper=False)
    whitened = torch.linalg.solve_triangular(factor, half.T, upper=False)
    top = torch.linalg.eigh(whitened).eigenvectors[:, -1:]
    return torch.linalg.solve_triangular(factor.T, top, upper=True)[:, 0].to(features)
