"""Explicit features of the RBF kernel, on which a kernel model is a linear one."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.backend.arrays import blocks
from sdulearn.backend.devices import check_memory
from sdulearn.backend.linalg import stable_cholesky
from sdulearn.backend.training_data import TrainingData
from sdulearn.expansions.rbf import RBFExpansion
from sdulearn.kernels.nystrom import choose_centres
from sdulearn.kernels.rbf import rbf_kernel

# The exact kernel's factorisation takes time cubic in the rows, which up to here is seconds.
_MAX_EXACT_ROWS = 6000
# With more rows, the default is as many centres as keep Φ within 2 GiB of float64,
_MAX_ENTRIES = 1 << 28
# but enough for a useful model,
_MIN_CENTRES = 100
# and no more than are quick to factorise.
_MAX_CENTRES = 2000
# Repeated rows would make the centres' kernel matrix singular.
_JITTER = 1e-8


class NystromFeatures:
    """Features Φ such that ΦΦᵀ is the kernel on the rows, or its Nyström approximation.

    So a model with the weights w has the scores Φw, and the norm ‖w‖ in the kernel's Hilbert
    space. `matrix` is Φ, as (n_rows, n_centres) in float64.
    """

    def __init__(
        self,
        data: TrainingData,
        rows: NDArray[np.int64],
        gamma: float,
        n_centres: int | None,
        rng: np.random.Generator,
    ) -> None:
        """With a centre for each row the kernel is exact. None takes that where it is cheap."""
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
        self.centres = data[rows] if is_exact else choose_centres(data, rows, n_centres, rng)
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

    def _features_of(self, rows: NDArray[np.int64]) -> Tensor:
        """The kernel between the rows and the centres, whitened by the centres' Cholesky factor."""
        centres = self.centres.double()
        features = centres.new_empty(len(rows), len(centres))
        for block in blocks(len(rows), len(centres), self.data.device):
            kernel = rbf_kernel(self.data[rows[block]].double(), centres, self.gamma)
            features[block] = torch.linalg.solve_triangular(self._factor, kernel.T, upper=False).T
        return features


def _default_n_centres(n_rows: int) -> int:
    if n_rows <= _MAX_EXACT_ROWS:
        return n_rows
    return max(_MIN_CENTRES, min(_MAX_CENTRES, _MAX_ENTRIES // n_rows))
