"""`pair_loss` against closed forms, finite differences and the engine's likelihood."""

import doctest
import math
from functools import partial

import numpy as np
import pytest
import torch
from scipy.special import softmax

from sdulearn import InputError, pair_loss
from sdulearn.models.pair.likelihood import MIN_ERROR_RATE, PairTerms

SAME = torch.tensor([True, False, False, True, False, True])


def random_logits(*shape):
    generator = torch.Generator().manual_seed(0)
    return 2 * torch.randn(2, len(SAME), *shape, generator=generator, dtype=torch.float64)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("wrong", [0, 0.2])
def test_it_is_the_sum_over_the_classes_of_both_rows(n_classes, wrong):
    a, b = random_logits(n_classes)
    joint = np.einsum("nj,nk->njk", softmax(a.numpy(), axis=1), softmax(b.numpy(), axis=1))
    is_right = np.eye(n_classes, dtype=bool) == SAME.numpy()[:, None, None]
    expected = -np.log((joint * np.where(is_right, 1 - wrong, wrong)).sum(axis=(1, 2)))
    loss = partial(pair_loss, a, b, wrong_answers=wrong)
    np.testing.assert_allclose(loss(SAME, reduction="none"), expected)
    np.testing.assert_allclose(loss(SAME.numpy().astype(int), reduction="sum"), expected.sum())
    np.testing.assert_allclose(loss(SAME.float().tolist()), expected.mean())


@pytest.mark.parametrize("shape", [(), (1,)])
def test_one_logit_is_the_log_odds_of_two_classes(shape):
    a, b = random_logits(*shape)
    agreement = ((a / 2).tanh() * (b / 2).tanh()).flatten()
    expected = -((1 + torch.where(SAME, agreement, -agreement)) / 2).log()
    torch.testing.assert_close(pair_loss(a, b, SAME, reduction="none"), expected)


@pytest.mark.parametrize("shape", [(), (2,), (4,)])
@pytest.mark.parametrize("scale", [0, 1, 300])
@pytest.mark.parametrize("wrong", [0, 0.1])
def test_the_gradient_is_that_of_finite_differences(shape, scale, wrong):
    logits = [(scale * one).requires_grad_() for one in random_logits(*shape)]
    loss = partial(pair_loss, same=SAME, wrong_answers=wrong, reduction="none")
    assert torch.autograd.gradcheck(loss, logits)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_is_the_engines_likelihood(n_classes):
    wrong = 0.1
    logits = random_logits(1 if n_classes == 2 else n_classes).requires_grad_()
    loss = pair_loss(*logits, SAME, wrong_answers=wrong, reduction="sum")
    loss.backward()

    pairs = torch.arange(2 * len(SAME)).reshape(2, -1).T
    terms = PairTerms(pairs=pairs, answers=2 * SAME.double() - 1, n_classes=n_classes)
    scores = logits.detach().flatten(0, 1).T.expand(2, -1, -1)
    rate = 2 * (wrong - MIN_ERROR_RATE)
    params = torch.tensor([0.5, rate, rate], dtype=torch.float64).logit().expand(2, -1)
    # The second model has no pairs, which leaves the prior of the parameters.
    masks = torch.tensor([[1.0], [0.0]], dtype=torch.float64).expand(-1, len(SAME))
    engine = terms.loss(scores, params, masks)
    torch.testing.assert_close(loss, engine.value[0] - engine.value[1])
    torch.testing.assert_close(logits.grad.flatten(0, 1).T, engine.grad_scores[0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("size", [32.0, 32768.0])
def test_a_confident_miss_costs_its_logit_and_keeps_its_gradient(dtype, size):
    a = (size * torch.eye(3, dtype=dtype)[[0, 0, 0, 0]]).requires_grad_()
    b = size * torch.eye(3, dtype=dtype)[[0, 1, 0, 1]]
    losses = pair_loss(a, b, [False, True, True, False], reduction="none")
    losses.sum().backward()
    # Either row may be of another class: in four ways to differ, and in two to agree.
    expected = [size - math.log(4), size - math.log(2), 0, 0]
    np.testing.assert_allclose(losses.detach(), expected, rtol=1e-6, atol=1e-6)
    slopes = [[0.5, -0.25, -0.25], [0.5, -0.5, 0], [0, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(a.grad.double(), slopes, atol=2e-3)


def test_a_class_may_be_masked():
    logits = random_logits(4)
    logits[..., 3] = -torch.inf
    masked, without = logits.clone().requires_grad_(), logits[..., :3].requires_grad_()
    for one in (masked, without):
        pair_loss(*one, SAME).backward()
    torch.testing.assert_close(masked.grad[..., :3], without.grad)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"logits_a": np.zeros((6, 3))}, "logits_a"),
        ({"logits_b": torch.zeros(6, 2)}, "logits_b"),
        ({"same": SAME[:, None]}, "same"),
        ({"same": 2 * SAME - 1}, "same"),
        ({"wrong_answers": 0.5}, "wrong_answers"),
        ({"reduction": "max"}, "reduction"),
    ],
)
def test_a_wrong_argument_is_named(change, named):
    arguments = {"logits_a": torch.zeros(6, 3), "logits_b": torch.zeros(6, 3), "same": SAME}
    with pytest.raises(InputError, match=named):
        pair_loss(**arguments | change)


def test_the_docstrings_examples_run():
    (examples,) = doctest.DocTestFinder().find(pair_loss)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert failed == 0 < attempted
