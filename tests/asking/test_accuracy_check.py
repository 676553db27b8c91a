"""The measured accuracy, against known classes and a closed form."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.datasets import make_blobs

import sdulearn
from problems import answer
from sdulearn import AccuracyCheck, InputError, PairClassifier
from sdulearn.asking.asked import AskedPairs, Question
from sdulearn.asking.checker import Checker
from sdulearn.asking.hardness import missed_errors
from sdulearn.asking.replay import simulate_answers
from sdulearn.evaluation.measurement import Posterior

pytestmark = pytest.mark.filterwarnings("ignore::sdulearn.DataWarning")

X, Y = make_blobs([700, 500, 300], centers=2.2 * np.eye(3), random_state=0)
X[200:260] = X[:60]  # Copies of paired rows.
Y[200:260] = Y[:60]
PAIRS = dict(zip(("similar", "dissimilar"), answer(np.arange(200).reshape(-1, 2), Y), strict=True))
QUICK = {"gamma": 0.1, "alpha": 1e-3, "n_components": 30, "random_state": 0}


@pytest.fixture(scope="module")
def fitted():
    return PairClassifier(n_classes=3, **QUICK).fit(X, **PAIRS)


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def run(check, n_batches=3, *, y=Y, wrong=0.0, unsure=0.0, seed=0):
    rng = np.random.default_rng(seed)
    asked = []
    for _ in range(n_batches):
        asked.append(questions := check.ask(100))
        answers = (y[questions.a] == y[questions.b]) ^ (rng.random(len(questions)) < wrong)
        check.tell(questions, np.where(rng.random(len(questions)) < unsure, None, answers))
    return pd.concat(asked)


def true_precisions(model, y=Y):
    counts = pd.crosstab(model.predict(X), y)
    return counts.max(axis=1).sum() / len(y), (counts.max(axis=1) / counts.sum(axis=1)).to_numpy()


def test_pairs_that_were_not_sure_while_teaching_are_not_asked_to_measure():
    checker = Checker(X, X, AskedPairs.of([], []), rng=np.random.default_rng(0))
    first = checker.questions(AskedPairs.of([], []), 30)
    unsure = AskedPairs.of([Question(one.a, one.b) for one in first], ["not sure"] * 30)
    assert len(unsure.unasked(checker.questions(unsure, 30))) == 30


def test_answers_that_never_disagree_give_jeffreys_interval():
    is_right = np.arange(150) < 120
    accuracy, (low, high) = Posterior(2 * is_right, 2 * ~is_right).accuracy(unjudged_share=0)
    expected = beta.ppf([0.5, 0.025, 0.975], 120.5, 30.5)
    assert [accuracy, low, high] == pytest.approx(expected, abs=0.008)


@pytest.mark.parametrize(("wrong", "unsure", "max_width"), [(0, 0.1, 0.2), (0.1, 0, 0.26)])
@pytest.mark.slow
def test_the_interval_covers_and_the_rate_of_wrong_answers_is_found(
    model, wrong, unsure, max_width, monkeypatch
):
    monkeypatch.setattr("sdulearn.asking.hardness._MAX_ROWS", 500)
    truth, precisions = true_precisions(model)
    checks = [AccuracyCheck(model, X, **PAIRS, random_state=seed) for seed in range(5)]
    for seed, check in enumerate(checks):
        run(check, wrong=wrong, unsure=unsure, seed=seed)
    low, high = np.transpose([check.accuracy_interval_ for check in checks])
    assert ((low <= truth) & (truth <= high)).sum() >= 4
    assert np.mean(high - low) < max_width
    assert np.mean([check.accuracy_ for check in checks]) == pytest.approx(truth, abs=0.04)
    assert np.mean([check.noise_rates_[1] for check in checks]) == pytest.approx(wrong, abs=0.04)
    assert np.mean([check.precision_ for check in checks], axis=0) == pytest.approx(
        precisions, abs=0.1
    )


def test_it_checks_so_many_rows_and_none_that_the_model_knew(model):
    check = AccuracyCheck(
        model, X, **PAIRS, y=np.where(np.arange(1500) < 700, Y, -1), n_rows=40, random_state=0
    )
    assert np.isnan(check.accuracy_)
    asked = run(check, 4)
    assert check.ask(10).empty
    assert model.measured_["n_rows"] == 40
    assert len(set(map(frozenset, asked.to_numpy()))) == len(asked)
    twice = asked.a[asked.a.duplicated()]
    assert (twice >= 700).sum() >= 40 > 4 * (twice < 700).sum()  # The others confirm members.


@pytest.mark.slow
def test_the_easy_rows_that_questions_leave_of_a_small_table_do_not_flatter_the_model():
    X, y = make_blobs(3200, centers=2.8 * np.eye(4, 12), random_state=0)
    asked = simulate_answers(X[:200], y[:200], 150, n_classes=4, random_share=0).first(150)
    model = PairClassifier(n_classes=4, random_state=0).fit(X[:200], **asked)
    names = pd.crosstab(model.predict(X[:200]), y[:200]).idxmax(axis=1)
    is_right = names[model.predict(X)].to_numpy() == y

    pairs = {"similar": asked["similar"], "dissimilar": asked["dissimilar"]}
    check = AccuracyCheck(model, X[:200], **pairs, random_state=0)
    run(check, 6, y=y)
    on_leftovers = np.delete(is_right[:200], asked["chosen"].ravel()).mean()
    on_new_rows = is_right[200:].mean()
    assert abs(check.accuracy_ - on_new_rows) < (on_leftovers - on_new_rows) / 2
    assert check.accuracy_interval_[0] < on_new_rows < check.accuracy_interval_[1]


def test_the_rows_in_the_other_groups_cluster_are_the_hard_ones():
    X, groups = make_blobs([50, 50], centers=[[0, 0], [20, 0]], shuffle=False, random_state=0)
    groups[:5] = 1
    rows = np.arange(100)
    assert missed_errors(X, groups, taught=rows[:20], free=rows[20:]) == pytest.approx(0.05)
    assert missed_errors(X, groups, taught=rows[80:], free=rows[:80]) == 0


def test_two_groups_of_one_class_are_both_right_and_are_named(model):
    check = AccuracyCheck(model, X, similar=PAIRS["similar"][:1], random_state=0)
    run(check, 2, y=np.minimum(model.predict(X), 1))
    assert check.accuracy_ > 0.97
    assert (check.n_groups_, check.twin_groups_) == (3, [(1, 2)])


def test_the_figure_is_saved_with_a_table_model_until_it_is_fitted_again(tmp_path):
    table = pd.DataFrame(X, columns=list("pqr"))
    model = sdulearn.TableClassifier(sdulearn.QSGClassifier(n_steps=10, prior=0.7, random_state=0))
    model.fit(table, **PAIRS)
    check = AccuracyCheck(model, table, **PAIRS, random_state=0)
    run(check, 1)
    sdulearn.save(model, tmp_path / "model.sdu")
    assert (
        sdulearn.load(tmp_path / "model.sdu").estimator_.measured_["interval"]
        == check.accuracy_interval_
    )

    questions = check.ask(2)
    model.estimator_.fit(X, **PAIRS)
    assert not hasattr(model.estimator_, "measured_")
    with pytest.raises(InputError, match="fitted again"):
        check.tell(questions, [True, True])


def test_bad_input_is_named(model):
    check = AccuracyCheck(model, X, **PAIRS, random_state=0)
    questions = check.ask(2)
    for given, answers, words in [
        (questions, [True], "2 questions and 1"),
        (questions, ["yes", True], "'yes' is no answer"),
        ([[0, 1]], [True], "did not ask"),
    ]:
        with pytest.raises(InputError, match=words):
            check.tell(given, answers)
    with pytest.raises(InputError, match="pairs that the model was fitted on"):
        AccuracyCheck(model, X)
    with pytest.raises(InputError, match="Add new rows"):
        AccuracyCheck(model, X[:205], **PAIRS)
