"""What the default settings get right unasked: the count, copies, names and probabilities."""

from unittest.mock import Mock

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from kernel_fits import pair_problem
from problems import answer, gaussians, make_problem
from sdulearn import PairBoostingClassifier, PairClassifier
from sdulearn.models.pair import class_count
from sdulearn.models.pair.calibration import calibrated
from sdulearn.models.pair.global_search import fit_global

pytestmark = pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")


def fit_on_random_pairs(model, X, y, n_pairs, *, wrong=0.0, known=None):
    rng = np.random.default_rng(0)
    pairs = rng.permutation(len(X))[: 2 * n_pairs].reshape(-1, 2)
    similar, dissimilar = answer(pairs, y, rng, wrong)
    return model.fit(X, known, similar=similar, dissimilar=dissimilar)


@pytest.mark.parametrize(
    "model",
    [PairClassifier(random_state=0), PairBoostingClassifier(max_leaf_nodes=4, random_state=0)],
    ids=["kernels", "trees"],
)
@pytest.mark.slow
def test_a_third_class_of_a_tenth_is_found_and_the_count_stops_at_twice_that(model, monkeypatch):
    fit_pilot = Mock(wraps=class_count.fit_pilot)
    monkeypatch.setattr(class_count, "fit_pilot", fit_pilot)
    X, y = make_blobs([330, 210, 60], centers=6 * np.eye(3), random_state=0)
    assert fit_on_random_pairs(model, X, y, 300).score(X, y) > 0.97
    assert max(call.args[0].n_classes for call in fit_pilot.call_args_list) == 6


@pytest.mark.usefixtures("short_search")
def test_a_prior_means_two_classes():
    X, y = make_blobs([330, 210, 60], centers=6 * np.eye(3), random_state=0)
    model = PairClassifier(prior=0.6, n_components=20, random_state=0)
    assert fit_on_random_pairs(model, X, y, 300).n_classes_ == 2


@pytest.mark.slow
def test_uneven_classes_with_wrong_answers_get_an_interval_that_holds():
    X, y = make_blobs([424, 216, 104, 56], centers=5 * np.eye(4), random_state=0)
    model = fit_on_random_pairs(PairClassifier(random_state=0), X, y, 300, wrong=0.1)
    low, high = model.accuracy_interval_
    assert model.n_classes_ >= 3
    assert np.isnan(low) or low <= model.score(X, y) <= high


def test_items_that_are_listed_three_times_do_not_flatter_the_estimate():
    rng = np.random.default_rng(0)
    X, y = gaussians(200, rng, gap=1.5, width=30)
    model = PairClassifier(random_state=0)
    fit_on_random_pairs(model, X.repeat(3, axis=0), y.repeat(3), 300)
    accuracy = model.score(*gaussians(4000, rng, gap=1.5, width=30))
    assert model.accuracy_interval_[0] <= max(accuracy, 1 - accuracy) < 0.85


@pytest.mark.slow
def test_noisy_pairs_do_not_spoil_what_the_labels_alone_teach():
    sizes = (400 / np.arange(1, 13)).astype(int)
    X, y = make_blobs(sizes, centers=6 * np.eye(12), random_state=0)
    known = np.full(len(y), -1)
    for name in range(12):
        known[np.flatnonzero(y == name)[:2]] = name
    model = fit_on_random_pairs(PairClassifier(random_state=0), X, y, 300, wrong=0.1, known=known)
    assert model.score(X, y) > 0.97


@pytest.mark.parametrize("factor", [0.4, 3.0])
def test_scores_that_are_too_sure_or_too_unsure_are_calibrated(factor):
    problem = make_problem(3000, 0, gap=2.5, prior=0.5)
    given = pair_problem(problem.X, problem.supervision, gamma=0.02, alpha=1e-4, n_components=20)
    fit = calibrated(fit_global(given).scaled(factor))
    confidence = expit(fit.scores[0, 0].abs().numpy())
    # By Bayes' rule, the log-odds are the gap times the first feature.
    assert confidence.mean() == pytest.approx(expit(2.5 * abs(problem.X[:, 0])).mean(), abs=0.03)


def test_too_few_similar_pairs_for_many_classes_leave_the_clusters():
    X, y = make_blobs([30] * 20, centers=8 * np.eye(20), random_state=0)
    model = fit_on_random_pairs(PairClassifier(n_classes=20, random_state=0), X, y, 60)
    assert adjusted_rand_score(y, model.predict(X)) > 0.9
