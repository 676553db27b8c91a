"""A spectral start: the direction along which similar rows agree and dissimilar rows differ."""

import numpy as np
import torch
from torch import Tensor
from torch.linalg import solve_triangular

from sdulearn.core.nystrom import KernelOperator

# A start may be rough, and the eigenproblem costs the cube of this number.
_MAX_CENTRES = 200
# Added to the kernel's eigenvalues, so that whitening does not blow up float32's rounding.
_EIGENVALUE_JITTER = 1e-5
# Keeps the covariance of constant features positive definite.
_MIN_RIDGE = 1e-12


def pair_direction(features: Tensor, pairs: Tensor, answers: Tensor, ridge: float) -> Tensor:
    """The top generalised eigenvector of Σ(s − s̄)(φφ′ᵀ + φ′φᵀ) against the covariance of φ.

    `features` φ are (n_rows, n_features), and must be centred. `pairs` are (n_pairs, 2) and their
    `answers` s are ±1. The first matrix then estimates a multiple of Cov(y, φ)Cov(y, φ)ᵀ, however
    many pairs of each kind were collected, so the result is Fisher's discriminant up to its sign
    and length. `ridge` is a share of the total variance.
    """
    has_both_kinds = answers.min() < answers.max()
    weights = answers - answers.mean() if has_both_kinds else answers
    first = features[pairs[:, 0]]
    second = features[pairs[:, 1]]
    cross = ((first.T * weights) @ second).double()
    agreement = cross + cross.T

    covariance = (features.T @ features).double() / len(features)
    covariance.diagonal().add_(ridge * covariance.trace() + _MIN_RIDGE)

    # With covariance = LLᵀ, it is the ordinary eigenproblem of L⁻¹·agreement·L⁻ᵀ.
    factor = torch.linalg.cholesky(covariance)
    half_whitened = solve_triangular(factor, agreement, upper=False)
    whitened = solve_triangular(factor, half_whitened.T, upper=False)
    top_eigenvector = torch.linalg.eigh(whitened).eigenvectors[:, -1:]
    return solve_triangular(factor.T, top_eigenvector, upper=True)[:, 0].to(features)


def centred_nystrom_features(operator: KernelOperator) -> Tensor:
    """Nyström features of the operator's rows on its first few centres, less their mean."""
    centres = operator.centres[:_MAX_CENTRES]
    small = KernelOperator(operator.data, operator.rows, centres, operator.gamma, cached=False)
    eigenvalues, eigenvectors = torch.linalg.eigh(small.gram())
    whitening = eigenvectors / (eigenvalues.clamp_min(0) + _EIGENVALUE_JITTER).sqrt()
    features = small.dense(np.arange(len(operator.rows))) @ whitening.float()
    features -= features.mean(dim=0)
    return features
