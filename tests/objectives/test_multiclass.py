from itertools import product

import numpy as np
import torch
from sdulearn.objectives.multiclass import MulticlassPairLikelihood

PAIRS = torch.tensor([[0, 1], [2, 3]])
ANSWERS = torch.tensor([1.0, -1.0])
SCORES = torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
WRONG_YES = 0.1
WRONG_NO = 0.3
ANSWER_PARAMS = torch.tensor([0.5, 2 * WRONG_YES, 2 * WRONG_NO]).logit()


def joint_chances(pair):
    """By enumeration: the chance of each two classes of a pair's members, and of its answer."""
    first, second = SCORES.softmax(dim=0).T[PAIRS[pair]].numpy()
    chances = np.empty((3, 3))
    for a, b in product(range(3), repeat=2):
        yes = 1 - WRONG_NO if a == b else WRONG_YES
        chances[a, b] = first[a] * second[b] * (yes if ANSWERS[pair] > 0 else 1 - yes)
    return chances


def test_the_loss_sums_over_the_classes_of_both_members():
    losses = MulticlassPairLikelihood(PAIRS, ANSWERS, 3).losses(SCORES, ANSWER_PARAMS)
    expected = [-np.log(joint_chances(pair).sum()) for pair in range(2)]
    np.testing.assert_allclose(losses, expected, atol=1e-3)


def test_a_members_posterior_is_that_of_bayes_rule():
    likelihood = MulticlassPairLikelihood(PAIRS, ANSWERS, 3)
    posterior = likelihood.member_probabilities(SCORES, ANSWER_PARAMS)
    marginals = np.array([joint_chances(pair).sum(axis) for pair in range(2) for axis in (1, 0)])
    np.testing.assert_allclose(posterior.T, marginals / marginals.sum(1, keepdims=True), atol=1e-3)
