"""The fit of all the cells at once, against scikit-learn in each cell."""

import numpy as np
import torch
from scipy.linalg import block_diag, sqrtm
from sdulearn.objectives.likelihoods import LabelLikelihood
from sdulearn.solvers.local.likelihood_fit import fit_cells
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from sdulearn.core.devices import CPU
from sdulearn.core.lbfgs import Stopping
from sdulearn.core.training_data import TrainingData
from sdulearn.models.pair.cells import Members, cells_of_rows, grow_tree, place_kernels
from sdulearn.models.pair.local_basis import LocalOperator


def test_with_labels_each_cell_is_a_kernel_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=400) > 0
    rows = np.arange(400)
    data = TrainingData(X, rows, CPU)
    tree = grow_tree(data, rows[:200], 2, rng)
    cell_of_row = cells_of_rows(tree, data, rows)
    np.testing.assert_array_equal(np.bincount(cell_of_row[:200]), 50)

    members = Members.of(rows, cell_of_row, n_cells=4, by=rows)
    cells = place_kernels(data, tree, members, n_centres=8, scales=data.scales)
    pairs = torch.arange(400).view(-1, 2)
    fits = fit_cells(
        LocalOperator(data, cells, members, cache_bytes=0),
        LabelLikelihood(pairs, torch.tensor(2.0 * y - 1).float()[pairs]),
        training_masks=torch.ones(1, 200, dtype=torch.bool),
        alphas=[1e-3, 4e-3],
        start_scores=torch.zeros(1, 400),
        curvatures=torch.full((400,), 0.2),
        stopping=Stopping(max_iter=50, tol=1e-7),
    )

    for cell in range(4):
        inside = cell_of_row == cell
        centres = X[inside][:8]
        kernel = np.c_[rbf_kernel(X[inside], centres, gamma=1), np.ones(inside.sum())]
        features = kernel @ np.linalg.inv(sqrtm(block_diag(rbf_kernel(centres, gamma=1), 1)))
        for scores, alpha in zip(fits.scores[:, 0], [1e-3, 4e-3], strict=True):
            peer = LogisticRegression(C=1 / (400 * alpha), fit_intercept=False, tol=1e-8)
            expected = peer.fit(features, y[inside]).decision_function(features)
            np.testing.assert_allclose(scores[inside], expected, atol=0.01)
