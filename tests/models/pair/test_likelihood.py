"""The likelihood against enumeration, and its written-out gradient against finite differences."""

from itertools import product

import numpy as np
import pytest
import torch

from sdulearn.models.pair.likelihood import LabelTerms, Likelihood, PairTerms
from sdulearn.models.pair.scores import class_probabilities, count_scores

PAIRS = torch.tensor([[0, 1], [2, 3]])
ANSWERS = torch.tensor([1.0, -1.0])


def random_scores(n_models, n_classes, n_rows):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(n_models, count_scores(n_classes), n_rows, generator=generator)


def joint_chances(scores, pair, wrong_yes, wrong_no):
    """The chance of each two classes of a pair's members, together with its answer."""
    first, second = class_probabilities(scores).T[PAIRS[pair]].numpy()
    chances = np.empty((len(first), len(first)))
    for a, b in product(range(len(first)), repeat=2):
        yes = 1 - wrong_no if a == b else wrong_yes
        chances[a, b] = first[a] * second[b] * (yes if ANSWERS[pair] > 0 else 1 - yes)
    return chances


@pytest.mark.parametrize(("n_classes", "rates"), [(2, (0.2, 0.1)), (3, (0.1, 0.3))])
def test_the_loss_and_the_posterior_sum_over_the_classes_of_both_members(n_classes, rates):
    terms = PairTerms(pairs=PAIRS, answers=ANSWERS, n_classes=n_classes)
    scores = random_scores(1, n_classes, 4)
    params = torch.tensor([[0.5, 2 * rates[0], 2 * rates[1]]]).logit()
    joints = [joint_chances(scores[0], pair, *rates) for pair in range(2)]
    chances = np.array([joint.sum() for joint in joints])

    # With no pair marked, the prior of the parameters is left.
    masks = torch.tensor([[0.0, 0.0], [1, 0], [0, 1]])
    prior, *values = terms.loss(scores.expand(3, -1, -1), params.expand(3, -1), masks).value
    np.testing.assert_allclose(np.array(values) - float(prior), -np.log(chances), atol=2e-3)
    np.testing.assert_allclose(terms.brier_scores(scores, params)[0], (1 - chances) ** 2, atol=1e-3)

    posterior = terms.posterior(scores[0], params[0], torch.ones(2))
    marginals = np.array([joint.sum(axis) / joint.sum() for joint in joints for axis in (1, 0)])
    np.testing.assert_allclose(posterior.T, marginals, atol=1e-3)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kind", ["plain", "votes", "neighbours"])
def test_the_gradient_is_that_of_finite_differences(n_classes, kind):
    rng = np.random.default_rng(0)
    pairs = PairTerms(
        pairs=torch.tensor(rng.integers(6, size=(9, 2))),
        answers=torch.tensor(rng.choice([-1.0, 1.0], 9)),
        n_classes=n_classes,
        reliability=torch.tensor(rng.random(9)) if kind == "votes" else None,
        are_neighbours=kind == "neighbours",
    )
    labels = LabelTerms.of(torch.tensor([1, 4]), torch.tensor([1, 0]), n_classes)
    likelihood = Likelihood(n_classes=n_classes, pairs=pairs, labels=labels)
    masks = torch.tensor(rng.random((2, 11)) < 0.8).double()
    scores = random_scores(2, n_classes, 6).double()
    params = torch.tensor(rng.normal(size=(2, 3)))
    loss = likelihood.loss(scores, params, masks)

    for _ in range(5):
        step = 1e-6 * torch.tensor(rng.normal(size=scores.shape))
        shift = 1e-6 * torch.tensor(rng.normal(size=params.shape))
        ahead = likelihood.loss(scores + step, params + shift, masks).value
        behind = likelihood.loss(scores - step, params - shift, masks).value
        slope = (loss.grad_scores * step).sum(dim=(1, 2)) + (loss.grad_params * shift).sum(dim=1)
        np.testing.assert_allclose(slope, (ahead - behind) / 2, rtol=1e-4)
