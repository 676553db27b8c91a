"""PairBoostingClassifier and its ceiling, beyond the contract that every estimator keeps."""

import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, confusion_matrix

import sdulearn
from problems import Problem, answer, make_problem
from sdulearn import InputError, PairBoostingClassifier
from sdulearn.evaluation.evaluate import AttackPlan, evaluate_model
from sdulearn.expansions.capabilities import Certifiable, Differentiable, LearnsManyClasses
from sdulearn.models.pair import tree_search
from sdulearn.models.pair.tree_search import column_ranks
from sdulearn.models.references import SupervisedTreesReference

pytestmark = pytest.mark.usefixtures("short_search")


def quick(**settings):
    return PairBoostingClassifier(max_leaf_nodes=4, random_state=0, **settings)


def problem_of(X, y, n_pairs):
    """Rows that are in no pair are the test rows."""
    n_paired = 2 * n_pairs
    similar, dissimilar = answer(np.arange(n_paired).reshape(-1, 2), y)
    return Problem(X[:n_paired], y[:n_paired], similar, dissimilar, X[n_paired:], y[n_paired:])


def three_classes():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 1600, p=[0.2, 0.5, 0.3])
    X = np.array([[0, 0], [5, 0], [0, 5]])[y] + rng.normal(size=(1600, 2))
    return problem_of(np.exp(X), y, 300)


@pytest.fixture(scope="module")
def fitted(problem):
    return problem.fit(quick())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_pilots_features_are_each_columns_ranks(form):
    X = np.random.default_rng(0).integers(-2, 4, (30, 5)).astype(float)
    X[:, 1] = 0
    X[:, 2] += 10
    rows = np.arange(3, 30, 2)
    ours = column_ranks(form(X), rows).toarray()[rows]
    expected = rankdata(X[rows], axis=0) / len(rows)
    np.testing.assert_allclose(ours - ours[0], expected - expected[0], atol=1e-12)


@pytest.mark.parametrize(("make", "n_classes"), [(make_problem, 2), (three_classes, 3)])
@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.slow
def test_with_many_pairs_the_first_trees_follow_local_kernels(make, n_classes, monkeypatch):
    monkeypatch.setattr(tree_search, "_MIN_LOCAL_PILOT_PAIRS", 100)
    monkeypatch.setattr(tree_search, "_MAX_LOCAL_PILOT_PAIRS", 200)
    problem = make()
    model = problem.fit(quick(n_classes=n_classes))
    n_rounds = model._forest.text.count("Tree=") // (1 if n_classes == 2 else n_classes)
    assert n_rounds == model.n_iter_ + tree_search._N_LOCAL_PILOT_ROUNDS
    assert adjusted_rand_score(problem.y_test, model.predict(problem.X_test)) > 0.8


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_a_rule_is_found_among_skewed_and_useless_columns():
    X = np.random.default_rng(0).lognormal(sigma=2, size=(2000, 12)) * 10.0 ** np.arange(12)
    y = ((X[:, 0] < 5) & (X[:, 1] > 0.5)).astype(int)
    problem = problem_of(X, y, 400)
    assert problem.accuracy(problem.fit(quick())) > 0.96


def test_the_estimate_sees_through_wrong_answers():
    problem = make_problem(1000, wrong=0.15)
    model = problem.fit(quick())
    assert problem.accuracy(model) > 0.95
    # Taking the answers for right gives about 0.9, where the interval begins.
    assert model.accuracy_interval_[0] < 0.9 < model.accuracy_


def test_random_answers_are_not_taken_for_accuracy():
    problem = make_problem(wrong=0.5)
    with pytest.warns(sdulearn.DataWarning):
        model = problem.fit(quick())
    assert not model.accuracy_ > 0.7


def test_votes_are_read_as_their_majority(problem):
    pairs = np.tile(problem.supervision.pairs, (3, 1))
    similar, dissimilar = answer(pairs, problem.y, np.random.default_rng(0), wrong=0.2)
    with pytest.warns(UserWarning, match="repeated"):
        model = problem.fit(quick(), similar=similar, dissimilar=dissimilar)
    assert problem.accuracy(model) > 0.94


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_classes_are_counted_ordered_by_size_and_stored(tmp_path):
    problem = three_classes()
    model = problem.fit(quick(n_classes="auto"))
    assert isinstance(model, LearnsManyClasses)
    assert model.class_shares_ == pytest.approx([0.5, 0.3, 0.2], abs=0.05)
    table = confusion_matrix(problem.y_test, model.predict(problem.X_test))
    assert linear_sum_assignment(-table)[1].tolist() == [2, 0, 1]
    accuracy = table.max(axis=1).sum() / table.sum()
    assert accuracy > 0.95
    assert model.accuracy_ == pytest.approx(accuracy, abs=0.04)

    sdulearn.save(model, tmp_path / "model.sdu")
    loaded = sdulearn.load(tmp_path / "model.sdu")
    np.testing.assert_array_equal(loaded.predict_proba(problem.X), model.predict_proba(problem.X))


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_a_few_labels_name_many_classes():
    problem = three_classes()
    names = np.array(["oak", "elm", "ash"], object)
    known = np.where(np.arange(len(problem.y)) < 20, names[problem.y], None)
    model = problem.fit(quick(n_classes=3), known)
    assert np.mean(model.predict(problem.X_test) == names[problem.y_test]) > 0.95
    assert model.label_accuracy_ > 0.8


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_the_ceiling_learns_from_the_labels_of_the_paired_rows():
    problem = three_classes()
    reference = SupervisedTreesReference(n_classes=3, max_leaf_nodes=4, random_state=0)
    assert problem.accuracy(problem.fit(reference, problem.y)) > 0.96
    with pytest.raises(InputError, match="a label in y for every paired row"):
        problem.fit(reference)


@pytest.mark.slow
def test_many_pairs_get_larger_trees_and_an_estimate_from_a_part():
    problem = make_problem(21_000, gap=2.0, width=2)
    model = problem.fit(PairBoostingClassifier(learning_rate=0.5, random_state=0))
    assert model.max_leaf_nodes_ > 12
    assert problem.accuracy(model) > 0.84  # The best rule gets 0.86.
    assert model.accuracy_ == pytest.approx(problem.accuracy(model), abs=0.03)


def test_running_out_of_rounds_is_warned_of(problem):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        problem.fit(quick(max_iter=2))


def test_it_faces_the_black_box_attack_and_claims_no_certificate(fitted, problem):
    assert not isinstance(fitted, Certifiable | Differentiable)
    plan = AttackPlan(epsilon=1.5, black_box_rows=30, black_box_queries=80)
    metrics = evaluate_model(fitted, problem.X_test, problem.y_test, plan).metrics
    assert metrics.certified is None
    assert metrics.box < metrics.clean - 0.1


def test_without_lightgbm_the_error_says_what_to_install(fitted, problem, tmp_path, monkeypatch):
    sdulearn.save(fitted, tmp_path / "model.sdu")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(InputError, match=r"pip install 'sdulearn\[trees\]'"):
        problem.fit(quick())
    with pytest.raises(InputError, match=r"pip install 'sdulearn\[trees\]'"):
        sdulearn.load(tmp_path / "model.sdu").predict(problem.X)
