"""Attacks and certificates on every kernel model."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from problems import make_problem
from sdulearn.attacks import carlini_wagner, fgsm, pgd
from sdulearn.evaluation.metrics import class_logits
from sdulearn.expansions.prototypes import Prototypes

pytestmark = pytest.mark.kernel

ORDERS = {"l2": 2, "linf": np.inf, "l1": 1}
ATTACKS = [
    *((fgsm, norm) for norm in ORDERS),
    *((partial(pgd, n_steps=4, n_restarts=1), norm) for norm in ORDERS),
    (partial(carlini_wagner, n_steps=8), "l2"),
]


@pytest.fixture
def rows(problem):
    return problem.X_test[:60], problem.y_test[:60]


@pytest.mark.parametrize(("attack", "norm"), ATTACKS)
@pytest.mark.after_solver
def test_the_scale_of_the_scores_does_not_matter(fitted, rows, attack, norm):
    louder, expansion = copy.copy(fitted), fitted._expansion
    linear_parts = vars(expansion).keys() & {"weights", "bias", "biases"}
    if isinstance(expansion, Prototypes):
        linear_parts.add("offsets")
    # A power of two adds no rounding, which a descent on a hinge could magnify.
    louder._expansion = replace(
        expansion, **{name: 1024 * getattr(expansion, name) for name in linear_parts}
    )
    X, y = rows
    scores = [m.score(attack(m, X, y, epsilon=1.2, norm=norm), y) for m in (fitted, louder)]
    assert scores[0] == scores[1] < fitted.score(X, y)


@pytest.mark.parametrize(("attack", "norm"), ATTACKS)
@pytest.mark.after_solver
def test_changes_keep_to_the_budget_and_are_clipped_only_on_request(fitted, rows, attack, norm):
    # Feature 0 tells the classes apart, so an attack on the last wants to go below its bound.
    X, y = rows
    X, y = X[y == y.max()], y[y == y.max()]
    low = np.array([X[:, 0].mean() - 1.5, -np.inf, -np.inf, -np.inf])
    X = np.maximum(X, low)
    X.flags.writeable = False
    free = attack(fitted, X, y, epsilon=2.0, norm=norm)
    boxed = attack(fitted, X, y, epsilon=2.0, norm=norm, bounds=(low, np.inf))
    assert 1 < np.linalg.norm(free - X, ORDERS[norm], axis=1).max() <= 2
    assert np.linalg.norm(boxed - X, ORDERS[norm], axis=1).max() <= 2
    assert free[:, 0].min() < low[0] - 0.1
    assert boxed[:, 0].min() >= low[0]


@pytest.mark.parametrize("norm", ORDERS)
def test_certified_attacked_and_clean_accuracy_are_ordered_and_fall_with_epsilon(
    fitted, rows, norm
):
    X, y = rows
    correct = fitted.predict(X) == y
    radius = fitted.certified_radius(X, norm=norm)
    accuracies = [correct.mean()]
    for epsilon in (0.1, 0.5, 1.0, 2.0):
        moved = pgd(fitted, X, y, epsilon=epsilon, norm=norm, n_steps=10, n_restarts=1)
        survived = fitted.predict(moved) == y
        assert survived[correct & (radius >= epsilon)].all()
        accuracies.append(survived.mean())
    assert (correct & (radius >= 0.1)).mean() > 0.5
    assert accuracies == sorted(accuracies, reverse=True)
    assert accuracies[-1] < accuracies[0]


@pytest.mark.parametrize("n_features", [30, 120])
@pytest.mark.slow
@pytest.mark.after_solver
def test_a_strong_attack_breaks_no_certificate_in_many_dimensions(make, draw, n_features):
    problem = make_problem(width=n_features, gap=8.0, draw=draw)
    model, X = problem.fit(make(gamma=0.5 / n_features)), problem.X_test[:30]
    predicted = model.predict(X)
    for norm, quantile in [("l2", 0.1), ("l2", 0.7), ("linf", 0.5), ("l1", 0.5)]:
        radius = model.certified_radius(X, norm=norm)
        assert np.median(radius) > 0.01
        epsilon = np.quantile(radius, quantile)
        moved = pgd(model, X, predicted, epsilon=epsilon, norm=norm, n_steps=20)
        assert (model.predict(moved) == predicted)[radius >= epsilon].all()


def test_radii_are_converted_between_norms(fitted, rows):
    l2, linf, l1 = (fitted.certified_radius(rows[0], norm=norm) for norm in ORDERS)
    if isinstance(fitted._expansion, Prototypes):  # They have a certificate for each norm.
        assert (np.diff([l2 / 2, linf, l2, l1], axis=0) > 0).all()
    else:
        np.testing.assert_array_equal(linf, l2 / 2)  # √4 features.
        np.testing.assert_array_equal(l1, l2)


def test_the_torch_module_has_the_scores_and_their_gradients(fitted, rows):
    module, X = fitted.to_torch(), torch.tensor(rows[0][:3])
    logits = module(X.float().view(3, 2, 2))
    assert logits.dtype == torch.float32
    np.testing.assert_allclose(logits.diff(), np.diff(class_logits(fitted, X)), atol=1e-4)
    assert torch.autograd.gradcheck(module, X.requires_grad_())
