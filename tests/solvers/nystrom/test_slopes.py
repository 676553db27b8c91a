import numpy as np
import pytest
import torch
from sdulearn.solvers.nystrom.scores import expansion_of
from sdulearn.solvers.nystrom.slopes import Slopes

from kernel_fits import operator_on


@pytest.mark.parametrize("n_features", [3, 50])
def test_slopes_match_the_expansions_gradient_and_differentiate(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, n_features))
    operator = operator_on(X, 10, 1 / n_features)
    weights = torch.tensor(rng.normal(size=10))

    def exact(weights):
        expansion = expansion_of(operator, weights, 0)
        values, gradients = expansion.value_and_gradient(torch.tensor(X), torch.float64)
        return torch.stack([values, gradients.square().sum(dim=1)])

    leaf = weights.float().requires_grad_()
    ours = torch.stack(Slopes(operator).at(leaf))
    np.testing.assert_allclose(ours.detach(), exact(weights), atol=1e-4)

    ours.sum().backward()
    steps = 1e-6 * torch.eye(10).double()
    differences = [(exact(weights + step) - exact(weights - step)).sum() / 2e-6 for step in steps]
    np.testing.assert_allclose(leaf.grad, differences, rtol=1e-3)
