import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.base import clone

from problems import make_problem
from sdulearn import (
    InputError,
    PairClassifier,
    QSGClassifier,
    SDUClassifier,
    SemiBoostClassifier,
    TableClassifier,
)
from sdulearn.model_selection import PairSearchCV, cross_val_pair_score

pytestmark = pytest.mark.usefixtures("short_search")

QUICK = SDUClassifier(n_components=20)


class Spy(SDUClassifier):
    """Notes the rows and the labels that each fit is given, by their first feature."""

    fits = []  # noqa: RUF012

    def fit(self, X, y=None, **sets):
        rows = np.concatenate([part.ravel() for part in sets.values() if part is not None])
        self.seen_ = set(X[rows, 0])
        self.fits.append(self)
        return super().fit(X, y, **sets)

    def predict(self, X):
        self.scored_ = set(X[:, 0])
        return super().predict(X)


def test_it_tunes_qsg_without_labels_whatever_the_scale_of_the_rows(problem):
    X, X_test = 100 * problem.X, 100 * problem.X_test
    untuned = QSGClassifier(n_steps=20, gamma=1.0, epsilon=10, average=0.3)
    search = PairSearchCV(untuned, n_trials=6, cv=2, random_state=0).fit(X, **problem.pairs)
    accuracy = search.score(X_test, problem.y_test)
    assert accuracy > 0.93
    assert search.accuracy_interval_[0] - 0.02 < accuracy < search.accuracy_interval_[1] + 0.02
    assert search.best_params_.keys() == {"gamma", "alpha", "du_weight"}
    assert search.best_params_.items() <= search.best_estimator_.get_params().items()
    assert search.best_score_ == search.study_.best_value
    assert search.certified_radius(X_test).max() > 10
    assert not hasattr(search, "predict_proba")


def test_every_way_to_write_a_space_gives_the_same_search(problem):
    as_yaml = {
        "gamma": {"low": 0.01, "high": 1, "log": True},
        "n_components": {"low": 5, "high": 20, "whole": True},
        "risk": {"choices": ["sd", "sdu"]},
    }
    as_optuna = {
        "gamma": FloatDistribution(0.01, 1, log=True),
        "n_components": IntDistribution(5, 20),
        "risk": ["sd", "sdu"],
    }
    verbosity = optuna.logging.get_verbosity()
    first, second = (
        problem.fit(PairSearchCV(QUICK, space, n_trials=3, random_state=1))
        for space in (as_yaml, as_optuna)
    )
    assert [t.params for t in first.study_.trials] == [t.params for t in second.study_.trials]
    np.testing.assert_array_equal(*(s.decision_function(problem.X) for s in (first, second)))
    assert optuna.logging.get_verbosity() == verbosity


def test_it_rejects_a_hopeless_setting(problem):
    search = problem.fit(PairSearchCV(QUICK, {"gamma": [1e3, 0.1]}, n_trials=4, random_state=0))
    assert {trial.params["gamma"] for trial in search.study_.trials} == {1e3, 0.1}
    assert search.best_params_ == {"gamma": 0.1}


def test_cheaper_settings_do_not_reach_the_final_fit(problem):
    Spy.fits.clear()
    search = PairSearchCV(Spy(n_components=20), n_trials=1, cheaper={"n_components": 5})
    problem.fit(search)
    *folds, final = sorted(fit.n_components for fit in Spy.fits)
    assert (set(folds), final) == ({5}, 20)
    assert search.best_estimator_.n_components == 20


def test_it_works_inside_a_table_classifier_and_labels_name_the_classes(problem):
    names = np.array(["yes", "no"])
    y = np.where(np.arange(len(problem.y)) < 20, names[problem.y], None)
    model = TableClassifier(PairSearchCV(QUICK, n_trials=3, random_state=0))
    clone(model).set_params(estimator__n_trials=2)
    model.fit(pd.DataFrame(problem.X), y, **problem.pairs)
    assert model.score(pd.DataFrame(problem.X_test), names[problem.y_test]) > 0.9
    assert model.estimator_.accuracy_ > 0.9


def test_no_row_is_on_both_sides_of_a_fold(problem):
    Spy.fits.clear()
    chain = np.c_[np.arange(400), np.arange(1, 401)]  # Each row is in two pairs.
    alike = problem.y[chain[:, 0]] == problem.y[chain[:, 1]]
    spy = Spy(n_components=10)
    cross_val_pair_score(spy, problem.X, similar=chain[alike], dissimilar=chain[~alike], cv=3)
    assert len(Spy.fits) == 3
    for fit in Spy.fits:
        assert len(fit.scored_) > 50
        assert not fit.scored_ & fit.seen_


@pytest.mark.parametrize("wrong", [0.0, 0.15])
def test_the_scores_estimate_the_true_accuracy(wrong):
    problem = make_problem(n_pairs=6000, gap=2.0, wrong=wrong)
    estimator = SDUClassifier(risk="noisy-sd", noise_rate=wrong, prior=0.7, n_components=20)
    scores = cross_val_pair_score(
        estimator, problem.X, **problem.pairs, wrong_answers=wrong, random_state=0
    )
    truth = problem.accuracy(problem.fit(estimator.set_params(random_state=0)))
    assert scores.shape == (5,)
    assert 0.8 < truth < 0.9
    assert scores.mean() == pytest.approx(truth, abs=0.03)


def test_semiboost_is_scored_rightly_when_class_1_is_the_smaller():
    problem = make_problem(prior=0.3)
    y = np.where(np.arange(len(problem.y)) >= 860, problem.y, -1)
    estimator = SemiBoostClassifier(n_estimators=2)
    scores = cross_val_pair_score(estimator, problem.X, y, **problem.pairs, cv=2, random_state=0)
    assert scores.mean() > 0.85


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (PairSearchCV(PairClassifier(n_classes=2)), "no built-in search"),
        (PairSearchCV(QUICK, {"gama": [1]}), "Did you mean gamma"),
        (PairSearchCV(QUICK, {"gamma": (0.1, 1)}), "Give a list of choices"),
        (PairSearchCV(QUICK, {"gamma": {"low": 2, "high": 1}}), "must be below high"),
        (PairSearchCV(QUICK, {"gamma": [-1]}, n_trials=2), "Every trial .* gamma is -1"),
        (PairSearchCV(QUICK, cv=1), "cv is 1"),
        (PairSearchCV(QUICK, cv=500), "too few for 500 folds"),
    ],
)
def test_a_fault_is_named(problem, search, message):
    with pytest.raises(InputError, match=message):
        problem.fit(search)
