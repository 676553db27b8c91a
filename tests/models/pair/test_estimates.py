"""An estimate is right, or it is withheld with a reason. Each case has known labels."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics import euclidean_distances, precision_score, recall_score
from sklearn.model_selection import cross_val_score

import sdulearn
from problems import answer, gaussians, make_problem
from sdulearn import PairClassifier, SDUClassifier
from sdulearn.core.errors import DataWarning
from sdulearn.core.pairs import Supervision
from sdulearn.evaluation.assumptions import check_two_classes
from sdulearn.model_selection import PairSearchCV, cross_val_pair_score

pytestmark = pytest.mark.usefixtures("short_search")

SMALL = {"n_classes": 2, "gamma": 0.05, "alpha": 1e-3, "n_components": 30, "random_state": 0}


def fit(model, X, similar, dissimilar, **arguments):
    """The fitted model, and the text of all its warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, similar=similar, dissimilar=dissimilar, **arguments)
    assert all(issubclass(warning.category, DataWarning) for warning in caught)
    return model, " ".join(str(warning.message) for warning in caught)


def random_pairs(rows, count, rng):
    return rng.choice(rows, (count, 2), replace=False)


def neighbours(X, count, rng, places=(1, 6)):
    firsts = rng.choice(len(X), count, replace=False)
    order = euclidean_distances(X[firsts], X).argsort(axis=1)
    return np.c_[firsts, order[np.arange(count), rng.integers(*places, size=count)]]


def table(rng, **shape):
    return gaussians(1500, rng, **{"gap": 2.5, "width": 6} | shape)


def matches(rng):
    X, y = table(rng)
    similar, _ = answer(neighbours(X, 200, rng), y)
    _, dissimilar = answer(random_pairs(len(X), 400, rng), y)
    return X, similar, dissimilar


def near(rng):
    X, y = table(rng)
    return X, *answer(neighbours(X, 300, rng), y)


def far(rng):
    X, y = table(rng)
    return X, *answer(neighbours(X, 300, rng, places=(750, 1500)), y)


def blocked_on_one_column_of_many(rng):
    X, y = table(rng, width=200)
    by_column = np.argsort(X[:, 7]).reshape(-1, 2)
    return X, *answer(rng.permutation(by_column)[:300], y)


def doubtful_rows_only(rng):
    X, y = table(rng)
    return X, *answer(random_pairs(np.argsort(abs(X[:, 0] + 0.3))[:700], 300, rng), y)


def ten_digits(rng):
    X, digit = load_digits(return_X_y=True)
    similar, dissimilar = answer(rng.integers(len(X), size=(2500, 2)), digit)
    return X / 16, similar[:200], dissimilar[:200]


def four_groups(rng):
    group = rng.choice(4, 1500, p=[0.7, 0.12, 0.1, 0.08])
    X = rng.standard_normal((1500, 6)) + 4 * np.eye(6)[group]
    return X, *answer(random_pairs(len(X), 400, rng), group)


def entities(rng):
    entity = np.arange(200).repeat(2)
    X = rng.standard_normal((200, 8))[entity] + 0.1 * rng.standard_normal((400, 8))
    return X, np.arange(400).reshape(-1, 2), answer(random_pairs(400, 200, rng), entity)[1]


def six_dissimilar(rng):
    X, y = table(rng)
    similar, dissimilar = answer(random_pairs(len(X), 300, rng), y)
    return X, similar[:100], dissimilar[:6]


def inverted(rng):
    X, y = table(rng)
    similar, dissimilar = answer(random_pairs(len(X), 150, rng), y)
    return X, dissimilar, similar


WITHHELD = {
    matches: "more alike than random pairs",
    near: "more alike than random pairs",
    far: "further apart than random pairs",
    blocked_on_one_column_of_many: "more alike than random pairs",
    doubtful_rows_only: "not typical",
    ten_digits: "more than two classes",
    four_groups: "more than two classes",
    entities: "more than two classes",
    six_dissimilar: "dissimilar pairs that were drawn at random and could be held out: only 6",
    inverted: "look inverted",
}


@pytest.mark.parametrize("case", WITHHELD, ids=lambda case: case.__name__)
def test_an_estimate_whose_assumptions_fail_is_withheld(case):
    model, warned = fit(PairClassifier(**SMALL), *case(np.random.default_rng(0)))
    assert WITHHELD[case] in model.withheld_reason_
    assert model.withheld_reason_ in warned
    figures = [model.accuracy_, *model.accuracy_interval_, *model.recall_, *model.noise_rates_]
    assert np.isnan(figures).all()


@pytest.mark.parametrize("case", [matches, four_groups, inverted], ids=lambda case: case.__name__)
def test_a_search_withholds_too(case):
    estimator = SDUClassifier(n_components=30, prior=0.7)
    search = PairSearchCV(estimator, {"alpha": [0.01]}, n_trials=1, random_state=0)
    search, warned = fit(search, *case(np.random.default_rng(0)))
    assert WITHHELD[case] in warned
    assert np.isnan([search.accuracy_, *search.accuracy_interval_]).all()


def test_cross_validation_warns_that_its_scores_are_no_accuracies():
    X, similar, dissimilar = matches(np.random.default_rng(0))
    with pytest.warns(DataWarning, match="not to be read as accuracies.*100 random pairs"):
        cross_val_pair_score(
            SDUClassifier(n_components=30), X, similar=similar, dissimilar=dissimilar, cv=2
        )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kinds", [("similar", "dissimilar"), ("similar",), ("dissimilar",)])
def test_near_pairs_are_told_from_random_ones(kinds, form):
    rng = np.random.default_rng(0)
    X, y = table(rng)

    def reason(pairs):
        sets = dict(zip(("similar", "dissimilar"), answer(pairs, y), strict=True))
        sets = {name: rows if name in kinds else rows[:0] for name, rows in sets.items()}
        supervision = Supervision(**sets, unlabeled=np.setdiff1d(np.arange(len(X)), pairs))
        return check_two_classes(form(X), supervision, 2.5 * X[:, 0])

    assert reason(random_pairs(len(X), 300, rng)) is None
    assert "100 random pairs" in reason(neighbours(X, 300, rng)).sentences


@pytest.mark.parametrize(
    "collected",
    [{}, {"counts": (150, 150)}, {"counts": (80, 240)}, {"wrong": 0.2}, {"prior": 0.5}],
    ids=str,
)
@pytest.mark.slow
def test_random_pairs_are_rarely_doubted_however_they_were_selected_by_answer(collected):
    reasons = []
    for seed in range(40):
        problem = make_problem(gap=3.0, seed=seed, **collected)
        reasons.append(check_two_classes(problem.X, problem.supervision, 3 * problem.X[:, 0]))
    assert reasons.count(None) >= 38


def test_a_rare_class_gets_its_recall_and_an_interval_that_covers():
    problem = make_problem(600, 1000, prior=0.98, gap=2.0)
    model, warned = fit(PairClassifier(**SMALL), problem.X, problem.similar, problem.dissimilar)
    X, y = gaussians(20_000, np.random.default_rng(1), prior=0.98, gap=2.0)
    assert "One class is rare" in warned
    assert model.recall_[0] == pytest.approx(
        recall_score(y, model.predict(X), pos_label=0), abs=0.2
    )
    low, high = model.accuracy_interval_
    assert low < model.score(X, y) < high
    assert model.accuracy_ < 0.995


@pytest.mark.parametrize("counts", [None, (1000, 1000)])
@pytest.mark.parametrize("swapped", [False, True])
def test_recall_and_precision_match_scikit_learns_in_the_order_of_the_classes(counts, swapped):
    problem = make_problem(2000, 0, counts=counts, prior=0.85, gap=2.5)
    known = np.where(np.arange(len(problem.y)) < 40, problem.y ^ swapped, -1)
    model = problem.fit(PairClassifier(**SMALL), known)
    truth = problem.y_test ^ swapped
    predicted = model.predict(problem.X_test)
    assert model.recall_ == pytest.approx(recall_score(truth, predicted, average=None), abs=0.07)
    precision = precision_score(truth, predicted, average=None)
    assert model.precision_ == pytest.approx(precision, abs=0.07)


def test_a_model_that_has_learned_nothing_says_so_and_its_interval_covers():
    problem = make_problem(gap=0.0)
    model, warned = fit(PairClassifier(**SMALL), problem.X, problem.similar, problem.dissimilar)
    assert "learned nothing" in warned
    low, high = model.accuracy_interval_
    assert low <= problem.accuracy(model) <= high


def test_a_search_that_does_not_beat_the_constant_answer_says_so():
    problem = make_problem(gap=0.0)
    estimator = SDUClassifier(n_components=30, prior=0.8)
    search = PairSearchCV(estimator, {"alpha": [1e-5]}, n_trials=1, random_state=0)
    _, warned = fit(search, problem.X, None, problem.dissimilar)
    assert "always answering the larger class gets 80.0%" in warned


def test_chosen_pairs_train_and_only_the_random_ones_estimate():
    rng = np.random.default_rng(0)
    X, y = table(rng)
    at_random = random_pairs(len(X), 150, rng)
    _, matched, unmatched = matches(np.random.default_rng(0))
    similar, dissimilar = answer(np.r_[at_random, matched, unmatched], y)
    chosen = np.r_[matched, unmatched][:, ::-1]

    model, _ = fit(PairClassifier(**SMALL), X, similar, dissimilar, chosen=chosen)
    low, high = model.accuracy_interval_
    assert low < model.score(*table(rng)) < high
    assert model.prior_ == pytest.approx(0.7, abs=0.06)

    every_pair = np.r_[similar, dissimilar]
    model, warned = fit(PairClassifier(**SMALL), X, similar, dissimilar, chosen=every_pair)
    assert np.isnan(model.accuracy_)
    assert "100 random pairs" in warned
    assert model.score(*table(rng)) > 0.85


@pytest.mark.parametrize("n_chosen", [300, 600])
def test_a_search_estimates_from_its_random_pairs_alone(n_chosen):
    rng = np.random.default_rng(0)
    X, y = table(rng)
    pairs = np.r_[neighbours(X, 300, rng), random_pairs(len(X), 300, rng)]
    estimator = SDUClassifier(n_components=30, prior=0.7)
    search = PairSearchCV(estimator, {"alpha": [0.01]}, n_trials=1, random_state=0)
    search, _ = fit(search, X, *answer(pairs, y), chosen=pairs[:n_chosen])
    low, high = search.accuracy_interval_
    assert (low < search.score(*table(rng)) < high) == (n_chosen < len(pairs))


def test_chosen_pairs_do_not_move_a_pointwise_risks_class_share():
    rng = np.random.default_rng(0)
    X, y = gaussians(3000, rng)
    chosen = random_pairs(np.flatnonzero(y == 1), 600, rng)
    similar, dissimilar = answer(np.r_[random_pairs(len(X), 300, rng), chosen], y)
    estimator = SDUClassifier(n_components=30, random_state=0)
    model, _ = fit(estimator, X, similar, dissimilar, chosen=chosen, unlabeled=np.arange(len(X)))
    assert model.prior_ == pytest.approx(0.7, abs=0.04)


def test_pairs_of_neighbours_alone_beat_the_constant_answer():
    X, y = make_moons((600, 1400), noise=0.3, random_state=0)
    accuracies = []
    for seed in range(3):
        pairs = neighbours(X, 350, np.random.default_rng(seed))
        model = PairClassifier(gamma=0.5, alpha=1e-4, n_components=30, random_state=seed)
        accuracy = fit(model, X, *answer(pairs, y))[0].score(X, y)
        accuracies.append(max(accuracy, 1 - accuracy))
    assert np.median(accuracies) > 0.85


def test_neighbours_too_few_to_tune_by_still_find_the_classes():
    rng = np.random.default_rng(0)
    X, y = gaussians(600, rng, gap=3.0, width=10)
    similar, dissimilar = answer(neighbours(X, 150, rng), y)
    assert len(dissimilar) < 30
    model, _ = fit(
        PairClassifier(gamma=0.05, n_components=30, random_state=0), X, similar, dissimilar
    )
    assert model.score(X, y) > 0.85 > y.mean()
    assert model.decision_function(X[dissimilar.ravel()]).mean() == pytest.approx(0, abs=1e-3)


def noisy_answers(pairs, y, rng, wrong_yes, wrong_no):
    same = np.equal(*y[pairs].T)
    called_same = same ^ (rng.random(len(pairs)) < np.where(same, wrong_no, wrong_yes))
    return pairs[called_same], pairs[~called_same]


@pytest.mark.parametrize("rates", [(0.25, 0.05), (0.05, 0.25), (0.0, 0.0)], ids=str)
@pytest.mark.parametrize(("n_votes", "gap"), [(2, 5.0), (5, 2.0)])
@pytest.mark.slow
def test_the_two_rates_of_wrong_answers_are_told_apart(rates, n_votes, gap):
    rng = np.random.default_rng(0)
    X, y = gaussians(4000, rng, gap=gap)
    pairs = random_pairs(len(X), 2000, rng).repeat(n_votes, axis=0)
    if rates == (0, 0):
        rates = (0.02, 0.02)  # Votes that never disagree count as copies.
    model, _ = fit(PairClassifier(**SMALL), X, *noisy_answers(pairs, y, rng, *rates))
    assert model.noise_rates_ == pytest.approx(rates, abs=0.045)


def test_nine_votes_do_as_well_as_their_majority_and_count_as_one_pair():
    rng = np.random.default_rng(0)
    X, y = table(rng)
    pairs = random_pairs(len(X), 200, rng)
    votes = np.equal(*y[pairs].T)[:, None] ^ (rng.random((200, 9)) < 0.2)
    repeated = pairs.repeat(9, axis=0)
    majority = votes.sum(axis=1) > 4
    voted, _ = fit(PairClassifier(**SMALL), X, repeated[votes.ravel()], repeated[~votes.ravel()])
    merged, _ = fit(PairClassifier(**SMALL), X, pairs[majority], pairs[~majority])

    X_test, y_test = gaussians(20_000, rng, gap=2.5, width=6)
    assert voted.score(X_test, y_test) > merged.score(X_test, y_test) - 0.003
    assert voted.accuracy_interval_[0] == pytest.approx(merged.accuracy_interval_[0], abs=0.03)
    assert voted.pair_faults_["both_answers"] == np.sum(np.ptp(votes.astype(int), axis=1))


def test_the_estimates_are_saved(problem, tmp_path):
    model = problem.fit(PairClassifier(**SMALL))
    sdulearn.save(model, tmp_path / "model.sdu")
    loaded = sdulearn.load(tmp_path / "model.sdu")
    for name in ("recall_", "precision_", "noise_rates_", "feature_ranges_", "typical_distance_"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name))


@pytest.mark.filterwarnings("ignore:.*(nothing|not estimated|arbitrary|swapped)")
@pytest.mark.parametrize("last_row", [400, 900])
def test_scikit_learns_folds_are_named_when_they_renumber_the_rows(problem, last_row):
    pairs = answer(np.arange(last_row).reshape(-1, 2), problem.y)
    params = dict(zip(("similar", "dissimilar"), pairs, strict=True))
    with pytest.raises((DataWarning, ValueError), match="use cross_val_pair_score or PairSearchCV"):
        cross_val_score(
            PairClassifier(**SMALL), problem.X, problem.y, params=params, error_score="raise"
        )


def test_a_pointwise_risk_that_predicts_one_class_says_so():
    problem = make_problem(gap=0.0)
    estimator = SDUClassifier(n_components=30, prior=0.7, gamma=1e-3, alpha=1.0)
    _, warned = fit(estimator, problem.X, problem.similar, problem.dissimilar)
    assert "puts all of 256 training rows in one class" in warned
