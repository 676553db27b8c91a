"""Stand-in confidences against the true probabilities of two Gaussians."""

import numpy as np
import pytest
from scipy.special import expit

from problems import make_problem
from sdulearn.core.errors import InputError
from sdulearn.experiments.datasets.sampling import class_probabilities


def test_probabilities_are_near_the_true_ones_and_use_no_paired_rows_label():
    problem = make_problem(100, 1500, gap=2.0, width=1)
    paired = problem.supervision.pairs.ravel()
    probabilities = class_probabilities(problem.X, problem.y, problem.supervision)
    true = expit(2 * problem.X[:, 0] + np.log(0.7 / 0.3))
    assert np.abs(probabilities - true)[paired].mean() < 0.03
    assert np.isnan(probabilities[problem.supervision.unlabeled]).all()

    spoiled = problem.y.copy()
    spoiled[paired] ^= 1
    np.testing.assert_array_equal(
        class_probabilities(problem.X, spoiled, problem.supervision), probabilities
    )


def test_unlabeled_rows_of_one_class_are_refused(problem):
    with pytest.raises(InputError, match="must hold both classes"):
        class_probabilities(problem.X, np.ones_like(problem.y), problem.supervision)
