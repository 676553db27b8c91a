import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from problems import make_problem
from sdulearn.core.spectral import pair_direction


@pytest.mark.parametrize("counts", [None, (500, 1500)])
def test_pairs_give_the_scores_of_fishers_discriminant(counts):
    problem = make_problem(2000, 0, counts=counts, gap=2.0)
    mixing = np.random.default_rng(0).normal(size=(4, 4))
    X = (problem.X - problem.X.mean(axis=0)) @ mixing
    pairs = torch.tensor(problem.supervision.pairs)
    answers = torch.tensor(problem.supervision.answers)
    direction = pair_direction(torch.tensor(X), pairs, answers, ridge=0).numpy()
    expected = LinearDiscriminantAnalysis().fit(X, problem.y).decision_function(X)
    assert abs(np.corrcoef(X @ direction, expected)[0, 1]) > 0.99
