"""The inner attack against the exact worst case."""

import numpy as np
import pytest
import torch

from sdulearn.backend.linalg import NORMS
from sdulearn.estimation.risks import flatten, paper_risk
from sdulearn.objectives.losses import LOSSES
from sdulearn.objectives.robust_risk import RobustRisk
from sdulearn.solvers.stochastic.adversary import Adversary


@pytest.mark.parametrize(("norm", "dual"), [("l2", 2), ("linf", 1), ("l1", np.inf)])
@pytest.mark.parametrize("moved", [("similar",), ("similar", "dissimilar", "unlabeled")])
def test_the_inner_attack_reaches_the_worst_case_of_a_linear_score(problem, moved, norm, dual):
    risk = paper_risk(problem.supervision, 0.7, 0.5)
    rows, weights = flatten(risk)
    points = torch.tensor(problem.X[rows]).float()
    slope = torch.tensor([1.0, -2, 0.5, 0])

    adversary = Adversary(moved, epsilon=0.4, norm=NORMS[norm], n_steps=10)
    attacked, split = adversary.perturb(
        risk, points, torch.tensor(weights).float(), slope.expand_as
    )
    objective = RobustRisk(LOSSES["logistic"], alpha=0.0, radius=0.0)
    found, _, _ = objective.evaluate(attacked @ slope, split, torch.zeros(()))

    movable = np.concatenate([[name in moved] * len(term.rows) for name, term in risk.items()])
    drop = 0.4 * np.linalg.norm(slope, dual) * movable
    scores = (points @ slope).numpy()
    a, b = weights.T
    worst = a @ np.logaddexp(0, drop - scores) + b @ np.logaddexp(0, drop + scores)
    assert found == pytest.approx(worst, rel=1e-4)
