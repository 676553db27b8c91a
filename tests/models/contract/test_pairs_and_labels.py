"""What every estimator makes of pairs and labels, sound and faulty."""

import numpy as np
import pandas as pd
import pytest

from problems import Problem, answer, gaussians, make_problem
from sdulearn import PairBoostingClassifier, PairClassifier, SDUClassifier
from sdulearn.core.errors import (
    DataWarning,
    LabelConflictWarning,
    OutsideDataWarning,
    PriorConflictWarning,
)
from sdulearn.expansions.capabilities import HasClassShare


@pytest.mark.pairs
@pytest.mark.two_classes
def test_a_table_and_pairs_are_enough(fitted, problem):
    assert fitted.classes_.tolist() == [0, 1]
    assert problem.accuracy(fitted) > 0.9
    assert fitted.prior_ == pytest.approx(0.7, abs=0.08)
    np.testing.assert_array_equal(
        fitted.predict(problem.X), fitted.decision_function(problem.X) > 0
    )


@pytest.mark.many_classes
def test_many_classes_are_numbered_by_size_and_the_highest_score_wins(fitted, problem):
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert problem.accuracy(fitted) > 0.95
    assert fitted.class_shares_ == pytest.approx([0.5, 0.33, 0.17], abs=0.06)
    probabilities = fitted.predict_proba(problem.X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    for scores in (probabilities, fitted.decision_function(problem.X)):
        np.testing.assert_array_equal(fitted.predict(problem.X), scores.argmax(axis=1))


@pytest.mark.before_solver
def test_an_infinite_label_is_refused(make, problem):
    with pytest.raises(ValueError, match="infinity"):
        problem.fit(make(), np.where(problem.y == 0, np.inf, problem.y))


@pytest.mark.many_classes
def test_labels_name_some_of_many_classes(make, problem):
    names = np.array(["unnamed 1", "spam", "ham"])
    y = np.where((np.arange(len(problem.y)) < 30) & (problem.y > 0), names[problem.y], None)
    model = problem.fit(make(), y)
    assert model.classes_.tolist() == sorted(names)
    assert np.mean(model.predict(problem.X_test) == names[problem.y_test]) > 0.95
    with pytest.raises(ValueError, match="n_classes=4"):
        problem.fit(make(), np.arange(len(y)) % 4)


@pytest.mark.pairs
@pytest.mark.two_classes
def test_equal_counts_of_both_kinds_give_a_sound_fit(make):
    problem = make_problem(counts=(200, 200))
    model = problem.fit(make())
    assert problem.accuracy(model) > 0.88
    assert model.prior_ == pytest.approx(0.7, abs=0.1)


@pytest.mark.two_classes
def test_mostly_dissimilar_pairs_get_a_warning(make):
    problem = make_problem(counts=(100, 400))
    with pytest.warns(DataWarning, match=r"100 similar.*400 dissimilar"):
        model = problem.fit(make())
    # The SU risks read only the 100 similar pairs.
    assert problem.accuracy(model) > (
        0.8 if model.get_params().get("risk") in ("su", "nsu") else 0.88
    )


@pytest.mark.pairs
@pytest.mark.two_classes
def test_prior_below_a_half_makes_class_1_the_smaller(make):
    problem = make_problem(prior=0.3)
    model = problem.fit(make(prior=0.3))
    assert problem.accuracy(model) > 0.9
    assert model.prior_ < 0.4


@pytest.mark.pairs
@pytest.mark.two_classes
def test_balanced_classes_fit_or_name_the_estimator_that_does(make):
    problem, model = make_problem(prior=0.5), make(prior=0.5)
    if isinstance(model, PairClassifier | PairBoostingClassifier):
        with pytest.warns(UserWarning, match="arbitrary"):
            accuracy = problem.accuracy(problem.fit(model))
        assert max(accuracy, 1 - accuracy) > 0.95
    else:
        with pytest.raises(ValueError, match="Use PairClassifier"):
            problem.fit(model)


@pytest.mark.parametrize("kind", ["similar", "dissimilar"])
@pytest.mark.pairs
@pytest.mark.two_classes
def test_one_kind_of_pair_fits_or_names_an_estimator_that_does(make, kind):
    problem = make_problem(1500, 2000)
    arguments = {kind: problem.pairs[kind], "unlabeled": problem.supervision.unlabeled}
    model = make()
    risks_for_one_kind = {"similar": ("sdu", "su", "nsu"), "dissimilar": ("sdu", "du")}
    if isinstance(model, PairClassifier | PairBoostingClassifier):
        with pytest.raises(ValueError, match="use QSGClassifier"):
            model.fit(problem.X, **arguments)
        return  # That estimator takes this test too.
    if isinstance(model, SDUClassifier) and model.risk not in risks_for_one_kind[kind]:
        with pytest.raises(ValueError, match="use risk='sdu'"):
            model.fit(problem.X, **arguments)
        model.set_params(risk="sdu")
    model.fit(problem.X, **arguments)
    assert problem.accuracy(model) > 0.88


@pytest.mark.filterwarnings("ignore::sdulearn.core.errors.LabelConflictWarning")
@pytest.mark.before_solver
@pytest.mark.two_classes
def test_faulty_pairs_are_counted_and_are_no_crash(make, problem):
    (a, b), (c, d), (e, _) = problem.similar[:3]
    similar = np.concatenate([problem.similar, [[a, a], [b, a], [d, e]]])
    dissimilar = np.concatenate([problem.dissimilar, [[a, b], [c, e]]])
    with pytest.warns(DataWarning, match=r"itself.*repeated.*both"):
        model = problem.fit(make(), similar=similar, dissimilar=dissimilar)
    faults = {"self_pairs": 1, "repeated": 1, "both_answers": 1, "contradictory_groups": 2}
    assert model.pair_faults_ == faults
    assert problem.accuracy(model) > 0.9


@pytest.mark.parametrize("name", ["similar", "dissimilar", "unlabeled"])
@pytest.mark.parametrize("position", [900, -1, 2.5, np.nan])
@pytest.mark.before_solver
def test_a_bad_position_is_named(make, problem, name, position):
    bad = [0, position] if name == "unlabeled" else [[0, 1], [2, position]]
    with pytest.raises(ValueError, match=rf"^{name}\[.*\] is {position}.*from 0 to 899"):
        problem.fit(make(), **{name: bad})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no pairs"),
        ({"similar": [[1, 2, 3]]}, r"shape \(1, 3\)"),
        ({"similar": [["a", "b"]]}, "whole row positions"),
        ({"similar": [[1, 2], [3]]}, "not an array of numbers"),
        ({"similar": [[1, 2]], "unlabeled": [True, False]}, "type bool"),
    ],
)
@pytest.mark.pairs
@pytest.mark.before_solver
def test_malformed_pairs_are_explained(make, problem, arguments, message):
    with pytest.raises(ValueError, match=message):
        make().fit(problem.X, **arguments)


@pytest.mark.before_solver
def test_pairs_may_be_lists_frames_or_whole_floats(make, problem, fitted):
    forms = {
        "similar": pd.DataFrame(problem.similar * 1.0),
        "dissimilar": problem.dissimilar.tolist(),
    }
    scores = problem.fit(make(), **forms).decision_function(problem.X)
    np.testing.assert_array_equal(scores, fitted.decision_function(problem.X))


@pytest.mark.before_solver
def test_rows_that_are_left_out_play_no_part(make, problem, fitted):
    X = np.concatenate([problem.X, np.full((500, 4), 99.0)])
    y = problem.labels_for(make())
    model = make().fit(X, y if y is None else np.r_[y, [-1] * 500], **problem.supervision.sets)
    np.testing.assert_array_equal(*(m.decision_function(problem.X) for m in (model, fitted)))


@pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")
@pytest.mark.parametrize("n_hubs", [2, 20])
@pytest.mark.pairs
@pytest.mark.two_classes
def test_hub_rows_give_a_sound_fit_or_name_the_estimator_that_does(make, n_hubs):
    rng = np.random.default_rng(0)
    X, y = gaussians(1000, rng)
    share = max(1, round(0.3 * n_hubs))
    hubs = np.r_[np.flatnonzero(y == 0)[:share], np.flatnonzero(y == 1)[: n_hubs - share]]
    pairs = np.c_[np.resize(hubs, 500), np.arange(200, 700)]
    problem = Problem(X, y, *answer(pairs, y), *gaussians(1000, rng))
    model = make(prior=0.7)
    if isinstance(model, PairClassifier | PairBoostingClassifier):
        assert problem.accuracy(problem.fit(model)) > 0.88
    else:
        with pytest.warns(DataWarning, match=r"Row \d+ .*PairClassifier"):
            problem.fit(model)


@pytest.mark.parametrize(
    ("names", "unknown", "dtype"),
    [
        ((0, 1), -1, int),
        ((1, 0), np.nan, float),
        ((5, 2), -1, int),
        (("ham", "spam"), None, object),
        (("spam", "ham"), -1, object),
        (("spam", "ham"), "-1", "U4"),
        ((True, False), None, object),
    ],
)
@pytest.mark.before_solver
@pytest.mark.two_classes
def test_a_few_labels_name_and_orient_the_classes(make, problem, names, unknown, dtype):
    names, y = np.array(names), np.full(len(problem.X), unknown, dtype)
    known = np.r_[np.flatnonzero(problem.y == 0)[:3], np.flatnonzero(problem.y == 1)[:3]]
    y[known] = names[problem.y[known]].tolist()
    model = problem.fit(make(), y)
    assert model.classes_.tolist() == sorted(names.tolist())
    assert np.mean(model.predict(problem.X_test) == names[problem.y_test]) > 0.9
    if isinstance(model, HasClassShare):
        assert (model.prior_ > 0.5) == (model.classes_[1] == names[1])


@pytest.mark.parametrize(
    ("labels", "message"),
    [([-1, 1], "-1 means 'unknown'"), ([0, 1, 2], "3 classes"), (["ham", None], "only one class")],
)
@pytest.mark.before_solver
@pytest.mark.two_classes
def test_labels_that_cannot_name_two_classes_are_explained(make, problem, labels, message):
    with pytest.raises(ValueError, match=message):
        problem.fit(make(), labels * (len(problem.X) // len(labels)))


@pytest.mark.pairs
@pytest.mark.before_solver
@pytest.mark.two_classes
def test_labels_overrule_a_prior_that_contradicts_them(make, problem):
    y = np.where(np.arange(len(problem.X)) < 20, problem.y, -1)
    with pytest.warns(PriorConflictWarning):
        model = problem.fit(make(prior=0.3), y)
    assert problem.accuracy(model) > 0.9


@pytest.mark.filterwarnings("ignore::sdulearn.core.errors.WithheldEstimateWarning")
def test_chosen_pairs_are_accepted_and_must_have_an_answer(make, problem):
    assert problem.accuracy(problem.fit(make(), chosen=problem.similar[:20])) > 0.88
    with pytest.raises(ValueError, match=r"chosen\[0\] is \[0, 899\]"):
        problem.fit(make(), chosen=[[0, 899]])


@pytest.mark.before_solver
@pytest.mark.two_classes
def test_pairs_that_contradict_the_labels_are_reported(make, problem):
    y = np.where(np.arange(len(problem.X)) < 60, problem.y, -1)
    y[0] = 1 - y[0]
    with pytest.warns(LabelConflictWarning, match=r"rows 0 and 1.*PairSearchCV"):
        problem.fit(make(), y)


@pytest.mark.parametrize("unknown", [-1, np.nan, None])
@pytest.mark.before_solver
def test_score_skips_unknown_labels(fitted, problem, unknown):
    X, y = problem.X_test[:300], problem.y_test[:300]
    partly_known = [*y[:100], *[unknown] * 200]
    assert fitted.score(X, partly_known) == np.mean(fitted.predict(X[:100]) == y[:100])
    with pytest.raises(ValueError, match="no known label"):
        fitted.score(X, [unknown] * 300)


def test_rows_far_outside_the_data_are_marked_and_warned_of(fitted, problem):
    X = problem.X_test.copy()
    X[[3, 5], 1] = [15, -40]
    is_outside = fitted.is_outside_data(X)
    looks_for_new_classes = getattr(fitted, "coverage_radius_", None) is not None
    assert is_outside[[3, 5]].all()
    assert is_outside.sum() <= (200 if looks_for_new_classes else 2)
    with pytest.warns(OutsideDataWarning, match="2 of 2,000"):
        fitted.predict(X)
