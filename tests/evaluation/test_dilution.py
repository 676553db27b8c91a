"""Rates of noise against those with which the answers were spoiled."""

import numpy as np
import pytest

from problems import make_problem
from sdulearn.evaluation.dilution import contamination_rate, dilution_from_scores, flip_rate


@pytest.mark.parametrize("wrong", [0.0, 0.1, 0.3])
def test_both_rates_are_recovered_from_scores_that_separate_the_classes(wrong):
    problem = make_problem(20_000, 20_000, prior=0.8, wrong=wrong, gap=8.0, width=1)
    dilution = dilution_from_scores(problem.supervision, problem.X[:, 0])
    first, second = problem.y[problem.similar].T
    assert flip_rate(dilution, 0.8) == pytest.approx(wrong, abs=0.015)
    assert contamination_rate(dilution, 0.8) == pytest.approx(np.mean(first != second), abs=0.015)


@pytest.mark.parametrize("gap", [0.0, 0.7, 1.5])
def test_overlapping_classes_are_not_taken_for_wrong_answers(gap):
    problem = make_problem(3000, 3000, gap=gap, width=1)
    assert dilution_from_scores(problem.supervision, problem.X[:, 0]) == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_wrong_answers_are_found_among_overlapping_classes(sign):
    problem = make_problem(10_000, 10_000, wrong=0.2, gap=2.0, width=1)
    dilution = dilution_from_scores(problem.supervision, sign * problem.X[:, 0])
    assert flip_rate(dilution, 0.7) == pytest.approx(0.2, abs=0.04)


def test_constant_scores_show_no_noise(problem):
    assert dilution_from_scores(problem.supervision, np.ones(len(problem.X))) == 0
