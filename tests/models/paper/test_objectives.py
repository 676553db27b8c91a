"""The losses and the risks, against their definitions, finite differences and brute force."""

import numpy as np
import pytest
import torch

from sdulearn.models.paper.objectives import (
    DECREASING,
    LOSSES,
    RobustRisk,
    corrected_risk,
    feature_space_radius,
)

MARGINS = np.array([-3.0, 0.0, 0.5, 3.0])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("squared", [4, 0.25, 0.0625, 1]),
        ("logistic", np.log1p(np.exp(-MARGINS))),
        ("hinge", [4, 1, 0.5, 0]),
        ("double-hinge", [3, 0.5, 0.25, 0]),
    ],
)
def test_a_loss_has_its_textbook_values(name, values):
    np.testing.assert_allclose(LOSSES[name].value(torch.tensor(MARGINS)), values)


@pytest.mark.parametrize(
    ("correction", "mend"), [(None, float), ("relu", lambda x: max(x, 0)), ("abs", abs)]
)
@pytest.mark.parametrize("loss", LOSSES)
def test_the_correction_and_its_derivative(loss, correction, mend):
    rng = np.random.default_rng(0)
    scores, direction = torch.tensor(rng.normal(0, 2, (2, 30)))
    weights, value_of = torch.tensor(rng.normal([-1, 1], size=(30, 2))), LOSSES[loss].value
    sums = float(weights[:, 0] @ value_of(scores)), float(weights[:, 1] @ value_of(-scores))
    assert sums[0] < 0 < sums[1]
    value, slope = corrected_risk(scores, weights, LOSSES[loss], correction)
    assert value == pytest.approx(mend(sums[0]) + mend(sums[1]))
    moved = corrected_risk(scores + 1e-6 * direction, weights, LOSSES[loss], correction)[0]
    assert (moved - value) / 1e-6 == pytest.approx(float(slope @ direction), abs=1e-4)


@pytest.mark.parametrize("as_printed", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_robust_risk_derivatives_match_finite_differences(loss, as_printed):
    rng = np.random.default_rng(0)
    scores, weights = torch.tensor(rng.normal(0, 2, 30)), torch.tensor(rng.normal(size=(30, 2)))
    norm, direction, step = torch.tensor(1.7).double(), torch.tensor(rng.normal(size=30)), 1e-6
    risk = RobustRisk(LOSSES[loss], 0.1, 0.4, as_printed)
    value, grad_scores, grad_norm = risk.evaluate(scores, weights, norm)
    moved = risk.evaluate(scores + step * direction, weights, norm)[0]
    assert (moved - value) / step == pytest.approx(float(grad_scores @ direction), abs=1e-4)
    grown = risk.evaluate(scores, weights, norm + step)[0]
    assert (grown - value) / step == pytest.approx(float(grad_norm), abs=1e-4)


@pytest.mark.parametrize("loss", DECREASING)
def test_corrected_objective_is_the_worst_case_and_the_printed_one_the_best(loss):
    score, norm, negative_row = torch.tensor([0.2]), torch.tensor(2.0), torch.tensor([[0.0, 1.0]])
    reachable = LOSSES[loss].value(-(score + torch.linspace(-0.6, 0.6, 101)))
    for as_printed, expected in ((False, reachable.max()), (True, reachable.min())):
        risk = RobustRisk(LOSSES[loss], 0.0, 0.3, as_printed)
        assert risk.evaluate(score, negative_row, norm)[0] == pytest.approx(float(expected))


def test_feature_space_radius_is_the_distance_between_feature_vectors():
    kernel = np.exp(-0.7 * 0.4**2)
    assert feature_space_radius(0.7, 0.4) == pytest.approx(np.sqrt(1 + 1 - 2 * kernel))
