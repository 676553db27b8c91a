import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from problems import Problem, answer, gaussians, make_problem
from sdulearn import PairClassifier

SMALL = {"gamma": 0.05, "alpha": 3e-4, "n_components": 30, "random_state": 0}


def from_labels(X, y, n_pairs, n_train):
    pairs = np.arange(2 * n_pairs).reshape(-1, 2)
    return Problem(X[:n_train], y[:n_train], *answer(pairs, y), X[n_train:], y[n_train:])


@pytest.fixture(scope="module")
def digits():
    X, digit = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    return from_labels(X[order] / 16, (digit[order] < 7).astype(int), 450, 1200)


@pytest.fixture(scope="module")
def clean(digits):
    return digits.fit(PairClassifier(random_state=0))


@pytest.mark.slow
def test_pairs_come_close_to_labels_on_real_data(digits, clean):
    given_labels = SVC(C=10).fit(digits.X[:900], digits.y[:900])
    assert digits.accuracy(clean) > digits.accuracy(given_labels) - 0.02
    low, high = clean.accuracy_interval_
    assert 0.9 < low < clean.accuracy_ < high
    assert clean.accuracy_ == pytest.approx(digits.accuracy(clean), abs=0.025)


@pytest.mark.slow
def test_robust_training_certifies_more(digits, clean):
    robust = digits.fit(PairClassifier(epsilon=0.4, random_state=0))

    def certified(model):
        right = model.predict(digits.X_test) == digits.y_test
        return np.mean(right & (model.certified_radius(digits.X_test) >= 0.4))

    assert certified(robust) > max(certified(clean) + 0.05, digits.y_test.mean() + 0.02)
    low, high = robust.accuracy_interval_
    assert low < digits.accuracy(robust) < high


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
@pytest.mark.slow
def test_a_radius_that_flattens_the_clean_models_kernel_gets_a_wider_one():
    X, digit = load_digits(return_X_y=True)
    is_kept = np.isin(digit, [3, 6, 8])
    X, y = X[is_kept] / 16, digit[is_kept] != 6
    pairs = np.random.default_rng(0).permutation(len(X))[:300].reshape(-1, 2)
    similar, dissimilar = answer(pairs, y)

    model = PairClassifier(epsilon=1.0, random_state=0)
    model.fit(X, similar=similar, dissimilar=dissimilar)
    assert np.mean(model.predict(X) == y) > 0.85  # The constant answer gets 0.66.


@pytest.mark.filterwarnings("ignore:.*paired rows are not typical")
@pytest.mark.usefixtures("short_search")
def test_robust_training_covers_the_unlabeled_rows():
    problem = make_problem(100, 0)
    far_rows = np.random.default_rng(0).normal(size=(300, 4)) + np.array([2, 12, 0, 0])
    X = np.r_[problem.X, far_rows]

    def n_far_centres(unlabeled):
        model = problem.fit(PairClassifier(**SMALL, epsilon=0.5), X=X, unlabeled=unlabeled)
        centres = model._expansion.centres + model._expansion.origin
        return int((centres[:, 1] > 6).sum())

    assert n_far_centres(unlabeled=None) > 5
    assert n_far_centres(unlabeled=[]) == 0


@pytest.mark.filterwarnings("ignore:.*paired rows are not typical")
@pytest.mark.parametrize("n_hubs", [4, 20])
@pytest.mark.usefixtures("short_search")
def test_hub_rows_give_an_accurate_fit_and_if_they_are_many_an_interval_that_covers_it(n_hubs):
    rng = np.random.default_rng(0)
    X, y = gaussians(1000, rng)
    n_negative = round(0.3 * n_hubs)
    hubs = np.r_[np.flatnonzero(y == 0)[:n_negative], np.flatnonzero(y == 1)[: n_hubs - n_negative]]
    pairs = np.c_[np.resize(hubs, 500), np.arange(200, 700)]
    problem = Problem(X, y, *answer(pairs, y), *gaussians(1000, rng))
    model = problem.fit(PairClassifier(**SMALL))
    low, high = model.accuracy_interval_
    assert problem.accuracy(model) > 0.95
    assert low < problem.accuracy(model) < high if n_hubs == 20 else np.isnan(model.accuracy_)


@pytest.mark.usefixtures("short_search")
def test_the_search_does_not_depend_on_the_units():
    X, y = make_moons((300, 700), noise=0.15, random_state=0)
    fits = [from_labels(X * unit, y, 150, 500) for unit in (1, 1024)]
    models = [problem.fit(PairClassifier(n_components=50, random_state=0)) for problem in fits]
    assert models[0].gamma_ == pytest.approx(models[1].gamma_ * 1024**2)
    assert fits[0].accuracy(models[0]) == fits[1].accuracy(models[1]) > 0.96


@pytest.mark.slow
def test_features_that_tell_nothing_are_scaled_down():
    X, y = make_moons((900, 2100), noise=0.15, random_state=0)
    X = np.c_[X, np.random.default_rng(0).normal(size=(len(X), 10))]
    problem = from_labels(X, y, 400, 800)
    model = problem.fit(PairClassifier(n_components=100, random_state=0))
    assert model.feature_scales_[2:].max() < model.feature_scales_[:2].min() / 3
    assert problem.accuracy(model) > problem.accuracy(SVC(C=10).fit(problem.X, problem.y)) + 0.03


@pytest.mark.usefixtures("short_search")
def test_the_selection_shows_each_candidate_and_one_winner():
    problem = make_problem(100, 500)
    selection = problem.fit(PairClassifier(random_state=0)).selection_
    assert {"graph", "kernel"} <= set(selection["candidate"])
    assert selection["won"].sum() == 1
    assert selection["loss"].between(0, 0.1).all()  # A constant answer's Brier score is 0.24.


@pytest.mark.usefixtures("short_search")
def test_given_settings_are_used(problem):
    model = problem.fit(PairClassifier(**SMALL))
    assert (model.gamma_, model.alpha_, model.n_components_) == (0.05, 3e-4, 30)
    assert (model.feature_scales_ == 1).all()


@pytest.mark.parametrize("counts", [None, (1500, 1500)])
@pytest.mark.usefixtures("short_search")
@pytest.mark.slow
def test_probabilities_match_the_true_posterior(counts):
    problem = make_problem(3000, 1000, counts=counts, prior=0.85, gap=2.5)
    model = problem.fit(PairClassifier(**SMALL))
    probabilities = model.predict_proba(problem.X_test)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    posterior = expit(2.5 * problem.X_test[:, 0] + np.log(0.85 / 0.15))
    assert np.abs(probabilities[:, 1] - posterior).mean() < 0.025
    assert model.prior_ == pytest.approx(0.85, abs=0.02)


@pytest.mark.parametrize(
    "collected",
    [{"n_pairs": 50}, {"n_pairs": 500, "wrong": 0.2, "seed": 1}, {"prior": 0.92, "seed": 2}],
    ids=str,
)
@pytest.mark.slow
def test_the_defaults_cope_with_few_noisy_or_lopsided_pairs(collected):
    problem = make_problem(**collected)
    model = problem.fit(PairClassifier(n_components=60, random_state=0))
    assert problem.accuracy(model) > 0.94


def test_a_short_set_is_named_and_the_fit_goes_on(problem):
    with pytest.warns(UserWarning, match="3 dissimilar pairs are too few for 5 folds.*thumb"):
        model = PairClassifier(random_state=0).fit(
            problem.X, similar=problem.similar[:20], dissimilar=problem.dissimilar[:3]
        )
    assert np.isnan([model.accuracy_, *model.accuracy_interval_]).all()
    assert problem.accuracy(model) > 0.8


@pytest.mark.parametrize("epsilon", [0, 0.3])
@pytest.mark.usefixtures("short_search")
def test_stopping_early_is_a_convergence_warning(problem, epsilon):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        problem.fit(PairClassifier(**SMALL, epsilon=epsilon, max_iter=2))


@pytest.mark.filterwarnings("ignore::sdulearn.core.errors.DataWarning")
@pytest.mark.usefixtures("short_search")
def test_random_answers_are_not_taken_for_accuracy():
    problem = make_problem(400, 0, gap=0.0, prior=0.5, width=30)
    model = problem.fit(PairClassifier(gamma=0.03, alpha=1e-6, random_state=0))
    agree = [
        np.equal(*model.predict(problem.X)[pairs].T).mean() for pairs in problem.pairs.values()
    ]
    assert agree[0] - agree[1] > 0.9  # It has learned its training pairs by heart.
    assert model.accuracy_interval_[0] < 0.55


@pytest.mark.usefixtures("short_search")
def test_a_weak_signal_does_not_push_the_rows_into_one_class():
    problem = make_problem(1500, 1000, gap=1.2, width=100)
    model = problem.fit(PairClassifier(gamma=0.005, alpha=1e-4, n_components=300, random_state=0))
    assert model.prior_ == pytest.approx(0.7, abs=0.06)
