"""Given labels, the solver is a kernel logistic regression on either basis."""

import numpy as np
import pytest
import torch
from scipy.linalg import block_diag, sqrtm
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from kernel_fits import operator_on, training_data
from sdulearn.core.lbfgs import Stopping
from sdulearn.models.pair.cells import Members, cells_of_rows, grow_tree, place_kernels
from sdulearn.models.pair.global_basis import GlobalBasis
from sdulearn.models.pair.likelihood import LabelTerms, Likelihood
from sdulearn.models.pair.local_basis import LocalBasis, LocalOperator
from sdulearn.models.pair.scores import class_probabilities
from sdulearn.models.pair.solver import fit_likelihood

ROWS = np.arange(400)


def fit_labels(basis, y, row_counts):
    """(n_alphas, n_models, n_rows, n_classes): the probabilities of models of the first rows."""
    n_classes = int(y.max()) + 1
    labels = LabelTerms.of(torch.tensor(ROWS), torch.tensor(y), n_classes)
    likelihood = Likelihood(n_classes=n_classes, labels=labels)
    masks = torch.tensor(ROWS) < torch.tensor(row_counts)[:, None]
    start = torch.zeros(len(masks), likelihood.n_scores, len(y))
    solution = fit_likelihood(basis, likelihood, masks, start, Stopping(300, 1e-7))
    return class_probabilities(solution.scores).mT


@pytest.mark.parametrize("quantiles", [[0.3], [0.3, 0.7]], ids=["two classes", "three"])
def test_a_global_kernel_matches_scikit_learn_for_each_penalty_and_subset(problem, quantiles):
    X = problem.X[ROWS]
    y = np.digitize(X[:, 0], np.quantile(X[:, 0], quantiles))
    alphas, row_counts = [1e-2, 1e-3], [400, 300]
    basis = GlobalBasis(operator_on(X, 30, 0.3), alphas, 0.1, np.random.default_rng(0))
    features = Nystroem(gamma=0.3, n_components=30).fit(X[:30]).transform(X)

    for alpha, by_model in zip(alphas, fit_labels(basis, y, row_counts), strict=True):
        for n_rows, probabilities in zip(row_counts, by_model, strict=True):
            peer = LogisticRegression(C=1 / (alpha * n_rows), tol=1e-10, max_iter=5000)
            expected = peer.fit(features[:n_rows], y[:n_rows]).predict_proba(features)
            np.testing.assert_allclose(probabilities, expected, atol=0.01)


def test_local_kernels_match_scikit_learn_in_each_cell():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = (X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=400) > 0).astype(int)
    data = training_data(X)
    tree = grow_tree(data, ROWS[:200], 2, rng)
    cell_of_row = cells_of_rows(tree, data, ROWS)
    np.testing.assert_array_equal(np.bincount(cell_of_row[:200]), 50)

    members = Members.of(ROWS, cell_of_row, n_cells=4, by=ROWS)
    cells = place_kernels(data, tree, members, n_centres=8, scales=data.scales)
    alphas = [1e-3, 4e-3]
    basis = LocalBasis(LocalOperator(data, cells, members, 0), alphas, torch.full((400,), 0.2))
    by_alpha = fit_labels(basis, y, [400])[:, 0]

    for cell in range(4):
        inside = cell_of_row == cell
        centres = X[inside][:8]
        kernel = np.c_[rbf_kernel(X[inside], centres, gamma=1), np.ones(inside.sum())]
        features = kernel @ np.linalg.inv(sqrtm(block_diag(rbf_kernel(centres, gamma=1), 1)))
        for probabilities, alpha in zip(by_alpha, alphas, strict=True):
            peer = LogisticRegression(C=1 / (400 * alpha), fit_intercept=False, tol=1e-8)
            expected = peer.fit(features, y[inside]).predict_proba(features)
            np.testing.assert_allclose(probabilities[inside], expected, atol=0.003)


def test_the_local_penalty_is_never_negative_though_close_centres_lie_far_out():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    X[40:64] = 100 + 0.01 * X[40:64]
    data = training_data(X)
    members = Members.of(ROWS, np.zeros(400, int), n_cells=1, by=ROWS)
    tree = grow_tree(data, ROWS, 0, rng)
    cells = place_kernels(data, tree, members, n_centres=64, scales=data.scales)
    basis = LocalBasis(LocalOperator(data, cells, members, 0), [1e-3], torch.full((400,), 0.2))
    assert torch.linalg.eigvalsh(basis.gram_product(torch.eye(65)).double()).min() > 0
