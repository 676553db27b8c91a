import numpy as np
import pytest
from sdulearn.solvers.nystrom.search import search_and_fit
from sdulearn.solvers.nystrom.subsample_fit import SubsampleFitter

from kernel_fits import context_for
from problems import make_problem


@pytest.fixture
def solutions(monkeypatch):
    """Every solution that is fitted during the test, in order."""
    recorded = []
    fit = SubsampleFitter.fit

    def recording_fit(fitter, gamma):
        recorded.append(fit(fitter, gamma))
        return recorded[-1]

    monkeypatch.setattr(SubsampleFitter, "fit", recording_fit)
    return recorded


def test_given_settings_need_only_a_pilot_and_a_final_fit(problem, solutions):
    final = search_and_fit(context_for(problem, gamma=0.05, alpha=3e-4))
    assert [solution.gamma for solution in solutions] == [0.05, 0.05]
    assert final.alpha == 3e-4


def test_many_pairs_are_searched_on_stratified_subsamples(solutions):
    problem = make_problem(5000, 0)
    final = search_and_fit(context_for(problem, first_n_pairs=100))
    sizes = [len(solution.subsample.pairs) for solution in solutions]
    assert sorted(set(sizes)) == [100, 200, 1000, 5000]
    assert sizes.count(5000) == 1
    for solution in solutions:
        mean_answer = float(solution.subsample.answers.mean())
        assert mean_answer == pytest.approx(problem.supervision.answers.mean(), abs=0.02)
    agreement = np.mean((final.full.scores.numpy() > 0) == problem.y)
    assert max(agreement, 1 - agreement) > 0.97


def test_a_folds_model_sees_no_row_of_its_fold_and_names_the_classes_alike(problem):
    solution = search_and_fit(context_for(problem, gamma=0.05, alpha=3e-4))
    pairs = solution.subsample.pairs
    assert len(solution.held_out) == 5
    for model, mask in zip(solution.held_out, solution.subsample.held_out_masks, strict=True):
        assert mask.sum() == 60
        assert not np.intersect1d(pairs[model.training_mask], pairs[mask]).size
        assert (model.scores.sign() == solution.full.scores.sign()).double().mean() > 0.95
