"""The contest's rule, the walk along a grid, and the samples and folds that both judge by."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.stats import ttest_rel

from kernel_fits import pair_problem
from problems import make_problem
from sdulearn.models.pair.engine import KernelLearner
from sdulearn.models.pair.selection import hill_climb, simplest_unbeaten


def candidate(losses):
    return SimpleNamespace(held_out_losses=torch.tensor(losses), loss=losses.mean())


def test_the_simpler_candidate_wins_unless_a_paired_t_statistic_is_above_1():
    rng = np.random.default_rng(0)
    winners = []
    for _ in range(50):
        shared = rng.random(1000)
        simple, flexible = shared + rng.normal([[0.003], [0]], 0.05, (2, 1000))
        winner = simplest_unbeaten({"simple": candidate(simple), "flexible": candidate(flexible)})
        assert (winner == "flexible") == (ttest_rel(simple, flexible).statistic > 1)
        winners.append(winner)
    assert 10 < winners.count("simple") < 40


@pytest.mark.parametrize(("lowest", "found"), [(-3, -3), (7, 7), (40, 9)])
def test_climbing_finds_the_lowest_step_and_tries_none_twice(lowest, found):
    tried = []

    def attempt(step):
        tried.append(step)
        return step

    assert hill_climb(attempt, (0, 2), range(-10, 10), lambda step: abs(step - lowest)) == found
    assert len(tried) == len(set(tried)) < 12


def test_samples_nest_and_hold_both_answers_in_proportion(problem):
    whole = pair_problem(problem.X, problem.supervision)
    small, large = whole.sample(50), whole.sample(200)
    assert np.isin(small.rows, large.rows).all()
    for sample in (small, large):
        mean_answer = float(sample.likelihood.pairs.answers.mean())
        assert mean_answer == pytest.approx(problem.supervision.answers.mean(), abs=0.04)


def test_a_folds_model_sees_no_row_of_its_fold_and_names_the_classes_alike(problem):
    given = pair_problem(problem.X, problem.supervision, gamma=0.05, alpha=3e-4, n_components=20)
    fit = KernelLearner(given).run_contest(range(2, 3)).fit
    sample = fit.sample
    pairs = sample.likelihood.pairs.pairs
    assert sample.held_out.sum(dim=1).tolist() == [60] * 5
    for fold, is_held_out in enumerate(sample.held_out):
        assert not np.intersect1d(pairs[sample.training[1 + fold]], pairs[is_held_out]).size
        assert (fit.scores[1 + fold].sign() == fit.scores[0].sign()).double().mean() > 0.95


@pytest.mark.usefixtures("short_search")
def test_many_pairs_are_searched_again_on_a_larger_sample():
    problem = make_problem(15_000, 0)
    given = pair_problem(problem.X, problem.supervision, n_components=20)
    fit = KernelLearner(given).run_contest(range(2, 3)).fit
    agreement = np.mean((fit.scores[0, 0].numpy() > 0) == problem.y)
    assert max(agreement, 1 - agreement) > 0.975  # The best rule gets 0.98.
