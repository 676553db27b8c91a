"""Certificates and attacks within `ChangeLimits`, on fitted models."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from problems import make_problem
from sdulearn import PairClassifier, QSGClassifier
from sdulearn.attacks import pgd
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.attacks.within_limits import attack_within_limits
from sdulearn.core.errors import InputError
from sdulearn.evaluation.certificates import certified_radius, certified_within_limits
from sdulearn.evaluation.evaluate import BrokenCertificateError, evaluate_model

N_NUMERIC = 12
GROUPS = [[12, 13, 14], [15, 16]]
MODELS = {
    "rbf": PairClassifier(n_classes=2, gamma=0.05, alpha=1e-4, n_components=60, random_state=0),
    "fourier": QSGClassifier(gamma=0.05, n_steps=20, learning_rate=8, prior=0.7, random_state=0),
}


@pytest.fixture(scope="module")
def table():
    """Numbers, and two columns of categories that say something of the class. Some are empty."""
    rng = np.random.default_rng(0)

    def with_categories(X, y):
        first = np.where(rng.random(len(y)) < 0.6, y, rng.integers(4, size=len(y)))
        second = np.where(rng.random(len(y)) < 0.5, y, rng.integers(2, size=len(y)))
        return np.column_stack([X, np.eye(4)[first, :3], np.eye(2)[second]])

    problem = make_problem(width=N_NUMERIC, gap=3.0)
    y_test = problem.y_test[:120]
    X_test = with_categories(problem.X_test[:120], y_test)
    return replace(problem, X=with_categories(problem.X, problem.y), X_test=X_test, y_test=y_test)


@pytest.fixture(scope="module", params=[*MODELS, "linear"])
def model(request, table):
    if request.param == "linear":
        return LogisticRegression().fit(table.X, table.y)
    return table.fit(MODELS[request.param])


def is_flipped(model, X, moved, threshold=0.0):
    return (model.decision_function(moved) > threshold) != (model.decision_function(X) > threshold)


@pytest.mark.parametrize("threshold", [0.0, 0.7])
@pytest.mark.slow
def test_certificate_and_attack_agree_with_brute_force(model, table, threshold):
    X = table.X_test
    half_widths = 0.3 * np.abs(X[:, [1, 0]])
    can_flip = np.zeros(len(X), bool)
    steps = np.linspace(-1, 1, 5)
    for first, second, *step in product([0, 1, 2, None], [0, 1], steps, steps):
        moved = X.copy()
        moved[:, [1, 0]] += half_widths * step
        if first is not None:
            moved[:, GROUPS[0]] = np.eye(3)[first]
        moved[:, GROUPS[1]] = np.eye(2)[second]
        can_flip |= is_flipped(model, X, moved, threshold)
    assert 0.1 < can_flip.mean() < 0.9

    limits = ChangeLimits(features=[1, 0], half_widths=half_widths, categories=GROUPS)
    is_certified = certified_within_limits(model, X, limits, threshold=threshold)
    np.testing.assert_array_equal(is_certified, ~can_flip)
    predicted = (model.decision_function(X) > threshold).astype(int)
    moved = attack_within_limits(model, X, predicted, limits, threshold=threshold)
    np.testing.assert_array_equal(is_flipped(model, X, moved, threshold), can_flip)

    assert (np.abs(moved - X)[:, [1, 0]] <= half_widths).all()
    np.testing.assert_array_equal(moved[:, 2:N_NUMERIC], X[:, 2:N_NUMERIC])
    assert np.isin(moved[:, N_NUMERIC:], (0, 1)).all()
    for group in GROUPS:
        n_categories = moved[:, group].sum(axis=1)
        assert ((X[:, group].sum(axis=1) <= n_categories) & (n_categories <= 1)).all()


def test_in_twelve_dimensions_no_attack_flips_a_certified_row_and_few_others_survive(model, table):
    X = table.X_test
    predicted = model.predict(X)
    limits = ChangeLimits(features=range(N_NUMERIC), half_widths=0.3)
    is_certified = certified_within_limits(model, X, limits)
    ours = is_flipped(model, X, attack_within_limits(model, X, predicted, limits))
    strong = pgd(
        model, X, predicted, epsilon=0.3, norm="linf", fixed=range(12, 17), n_steps=50, n_restarts=8
    )
    can_flip = ours | is_flipped(model, X, strong)
    assert ours.mean() == can_flip.mean() > 0.05
    assert not (is_certified & can_flip).any()
    assert np.mean(~is_certified & ~can_flip) < 0.05


def test_the_corners_find_what_a_single_step_misses(table):
    model = table.fit(QSGClassifier(gamma=2.0, n_steps=5, prior=0.7, random_state=0))
    X = table.X_test
    can_flip = np.zeros(len(X), bool)
    for corner in product([-0.3, 0.3], repeat=4):
        can_flip |= is_flipped(model, X, X + np.pad(corner, (0, X.shape[1] - 4)))
    limits = ChangeLimits(features=range(4), half_widths=0.3)
    moved = attack_within_limits(model, X, model.predict(X), limits, n_steps=1, n_restarts=0)
    assert can_flip.any()
    assert is_flipped(model, X, moved)[can_flip].all()


def test_small_blocks_and_sparse_rows_change_nothing(model, table, monkeypatch):
    limits = ChangeLimits(features=[0, 1], half_widths=[0.5, 1.0], categories=GROUPS)
    X = table.X_test
    expected = certified_within_limits(model, X, limits)
    monkeypatch.setattr("sdulearn.core.arrays._CPU_BLOCK", 1)
    rows = sparse.csr_array(X)
    np.testing.assert_array_equal(certified_within_limits(model, rows, limits), expected)
    moved = attack_within_limits(model, rows, model.predict(X), limits)
    np.testing.assert_array_equal(is_flipped(model, X, moved), ~expected)


def test_every_row_withstands_limits_that_allow_nothing(model, table):
    X = table.X_test
    assert certified_within_limits(model, X, ChangeLimits()).all()
    np.testing.assert_array_equal(attack_within_limits(model, X, table.y_test, ChangeLimits()), X)


@pytest.mark.parametrize("norm", ["l2", "linf", "l1"])
def test_no_attack_crosses_a_threshold_inside_its_radius(model, table, norm):
    X = table.X_test
    radius = certified_radius(model, X, norm=norm, threshold=0.7)
    epsilon = float(np.median(radius))
    predicted = (model.decision_function(X) > 0.7).astype(int)
    moved = pgd(model, X, predicted, epsilon=epsilon, norm=norm, threshold=0.7)
    was_flipped = is_flipped(model, X, moved, 0.7)
    assert was_flipped.any()
    assert radius[was_flipped].max() <= epsilon


def test_evaluate_model_takes_limits_and_checks_the_proofs(table, monkeypatch):
    model = table.fit(MODELS["rbf"])
    X, y = table.X_test, table.y_test
    limits = ChangeLimits(features=[0, 1], half_widths=0.5 * np.abs(X[:, :2]))
    metrics = evaluate_model(model, X, y, limits, threshold=0.7).metrics
    is_right = (model.decision_function(X) > 0.7) == y
    is_certified = certified_within_limits(model, X, limits, threshold=0.7)
    assert metrics.worst == metrics.certified == np.mean(is_right & is_certified) < metrics.clean

    def certify_all(*arguments, **options):
        return np.ones(len(X), bool)

    monkeypatch.setattr("sdulearn.evaluation.evaluate.certified_within_limits", certify_all)
    with pytest.raises(BrokenCertificateError, match="within the limits"):
        evaluate_model(model, X, y, limits)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"features": [17]}, "from 0 to 16"),
        ({"features": [-1]}, "from 0 to 16"),
        ({"features": ["Age"]}, "indices of features"),
        ({"categories": [12, 13]}, "categories holds 12"),
        ({"features": [12], "categories": GROUPS}, "feature 12 twice"),
        ({"features": [0, 1], "half_widths": [1, 2, 3]}, r"shape \(120, 2\)"),
        ({"features": [0], "half_widths": -1}, "half_widths"),
        ({"features": [0], "half_widths": np.nan}, "half_widths"),
        ({"categories": [[0, 1]]}, "not one-hot"),
        ({"categories": [range(12, 17)]}, "not one-hot"),
    ],
)
def test_limits_that_do_not_fit_are_named(table, limits, message):
    model = LogisticRegression().fit(table.X, table.y)
    with pytest.raises(InputError, match=message):
        certified_within_limits(model, table.X_test, ChangeLimits(**limits))


def test_too_many_combinations_are_refused_before_any_is_tried():
    limits = ChangeLimits(categories=np.arange(300).reshape(3, 100).tolist())
    with pytest.raises(InputError, match="1,000,000 combinations"):
        limits.checked(n_rows=1, n_features=300)
