import numpy as np
import torch
from sdulearn.solvers.nystrom.scores import expansion_of

from kernel_fits import operator_on
from sdulearn.models.pair.certified_risk import certified_margins


def test_the_training_margin_is_positive_where_the_certificate_holds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    operator = operator_on(X, 10, 0.3)
    weights = torch.tensor(rng.normal(size=10))
    expansion = expansion_of(operator, weights, 0.1)
    scores, gradients = expansion.value_and_gradient(torch.tensor(X), torch.float64)
    margins = certified_margins(
        values=scores - 0.1,
        squared_slopes=gradients.square().sum(dim=1),
        squared_norm=weights @ operator.gram() @ weights,
        bias=torch.tensor(0.1),
        gamma=0.3,
        radius=0.3,
        order=1,
    )
    holds = expansion.certified_radius(torch.tensor(X)) >= 0.3
    assert 50 < holds.sum() < 450
    assert ((margins.amax(dim=0) > 0) == holds).double().mean() > 0.995
