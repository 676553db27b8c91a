import numpy as np
import pytest
import torch
from scipy.special import expit, logit
from sdulearn.objectives.likelihoods import PairLikelihood


@pytest.mark.parametrize("answer", [1.0, -1.0])
def test_the_pair_likelihood_and_its_posterior_match_enumeration(answer):
    scores = torch.tensor([1.3, -0.4])
    wrong = 0.1
    likelihood = PairLikelihood(torch.tensor([[0, 1]]), torch.tensor([answer]))
    answer_params = torch.tensor([0.0, logit(1 - 2 * wrong)]).float()

    first, second = expit(scores.numpy())
    joint = np.outer([1 - first, first], [1 - second, second])
    joint *= np.where(np.eye(2) == (answer > 0), 1 - wrong, wrong)
    chance = joint.sum()
    posterior = np.array([joint[1].sum(), joint[:, 1].sum()]) / chance

    arguments = (scores, answer_params)
    np.testing.assert_allclose(likelihood.losses(*arguments), -np.log(chance), 1e-3)
    np.testing.assert_allclose(likelihood.held_out_losses(*arguments), (1 - chance) ** 2, 1e-3)
    np.testing.assert_allclose(likelihood.member_probabilities(*arguments), posterior, 1e-3)
