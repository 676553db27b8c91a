"""Mini-batches against the risk that they sample."""

import numpy as np
import pytest

from problems import make_problem
from sdulearn.estimation.risks import (
    flatten,
    paper_risk,
)
from sdulearn.solvers.stochastic.batches import draw_batches
from sdulearn.supervision.pairs import Supervision


def logistic(z):
    return np.logaddexp(0, -z)


def risk_value(risk, scores):
    rows, weights = flatten(risk)
    return weights[:, 0] @ logistic(scores[rows]) + weights[:, 1] @ logistic(-scores[rows])


def test_batches_average_to_the_risk_over_one_pass():
    supervision = make_problem().supervision
    even = Supervision(supervision.similar[:100], supervision.dissimilar[:50], np.arange(300))
    risk, scores = paper_risk(even, 0.7, 0.5), np.random.default_rng(0).standard_normal(900)
    batches = draw_batches(risk, 2, 1.0, np.random.default_rng(0))
    mean = np.mean([risk_value(batch, scores) for batch in batches])
    assert mean == pytest.approx(risk_value(risk, scores))


@pytest.mark.parametrize(("n_passes", "n_rows"), [(5.0, 450), (1.0, 256), (100.0, 900)])
def test_passes_set_the_size_of_a_batch_within_limits(problem, n_passes, n_rows):
    risk = paper_risk(problem.supervision, 0.7, 0.5)
    batches = list(draw_batches(risk, 10, n_passes, np.random.default_rng(0)))
    sizes = [len(flatten(batch)[0]) for batch in batches]
    assert sizes == pytest.approx([n_rows] * 10, abs=len(risk))  # Each term rounds up.
