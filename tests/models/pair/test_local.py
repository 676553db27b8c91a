"""PairClassifier with local kernels, and its choice between the two forms."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import sdulearn
from problems import Problem, answer, make_problem
from sdulearn import DataWarning, InputError, PairClassifier
from sdulearn.attacks import pgd
from sdulearn.attacks.limits import ChangeLimits
from sdulearn.evaluation.certificates import certified_within_limits
from sdulearn.expansions.local import LocalExpansion
from sdulearn.models.pair import engine, local_search
from sdulearn.models.references import SupervisedReference
from simulated_gpu import simulated_gpu

pytestmark = pytest.mark.slow

FIXED = {"local": True, "alpha": 1e-5, "n_components": 256, "random_state": 0}


def waves(n_pairs, n_classes=2):
    """Bands with wavy borders in two features, beside two useless ones. Class 0 is the smallest."""
    rng = np.random.default_rng(0)

    def draw(n_rows):
        X = rng.random((n_rows, 4))
        height = X[:, 1] + 0.15 * np.sin(6 * X[:, 0])
        return X, np.digitize(height, [0.3] if n_classes == 2 else [0.5, 0.8])

    X, y = draw(2 * n_pairs)
    return Problem(X, y, *answer(np.arange(2 * n_pairs).reshape(-1, 2), y), *draw(2000))


@pytest.fixture
def few_pairs_suffice(monkeypatch):
    monkeypatch.setattr(engine, "_MIN_PAIRS_FOR_LOCAL_KERNELS", 100)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_learns_knows_its_accuracy_and_is_stored(n_classes, tmp_path):
    problem = waves(1500, n_classes)
    model = problem.fit(PairClassifier(n_classes=n_classes, **FIXED))
    assert (model.n_cells_, model.n_components_) == (8, 256)
    assert problem.accuracy(model) > 0.94
    assert model.accuracy_ == pytest.approx(problem.accuracy(model), abs=0.03)

    sdulearn.save(model, tmp_path / "model.sdu")
    loaded = sdulearn.load(tmp_path / "model.sdu")
    X = problem.X_test[:100]
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    np.testing.assert_array_equal(loaded.certified_radius(X), model.certified_radius(X))
    limits = ChangeLimits(features=[0], half_widths=0.01)
    is_certified = certified_within_limits(model, X, limits)
    np.testing.assert_array_equal(is_certified, model.certified_radius(X) > 0.01)


def test_the_search_shrinks_useless_features():
    problem = waves(1000)
    model = problem.fit(PairClassifier(local=True, random_state=0))
    assert problem.accuracy(model) > 0.96
    assert model.feature_scales_[2:].max() < 0.5 * model.feature_scales_[:2].min()


def chessboard():
    """A chessboard of 240 squares beside a plain. The constant answer gets 0.7."""
    X = np.random.default_rng(0).random((14_000, 2))
    is_white = (20 * X).astype(int).sum(axis=1) % 2 == 0
    y = (is_white | (X[:, 0] < 0.4)).astype(int)
    similar, dissimilar = answer(np.arange(12_000).reshape(-1, 2), y)
    return X, y, {"similar": similar, "dissimilar": dissimilar}


def test_held_out_pairs_take_local_kernels_for_a_fine_pattern(few_pairs_suffice):
    X, y, pairs = chessboard()
    model = PairClassifier(random_state=0).fit(X[:12_000], **pairs)
    assert model.n_cells_ > 1
    assert model.score(X[12_000:], y[12_000:]) > 0.88


@pytest.mark.usefixtures("short_search")
def test_a_simple_pattern_keeps_a_global_kernel(few_pairs_suffice):
    model = make_problem(100, 0, gap=2.5).fit(PairClassifier(random_state=0))
    assert model.n_cells_ == 1
    assert not model.selection_.set_index("candidate").loc["local kernels", "won"]


@pytest.mark.parametrize("given", [{"gamma": 1.0}, {"alpha": 1e-4}, {"n_components": 20}])
@pytest.mark.usefixtures("short_search")
def test_a_given_setting_is_that_of_a_global_kernel(few_pairs_suffice, given):
    model = make_problem(100, 0).fit(PairClassifier(**given, n_classes=2, random_state=0))
    assert model.selection_["candidate"].tolist() == ["kernel"]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.usefixtures("short_search")
def test_with_very_many_pairs_it_goes_on_from_a_part_to_all(n_classes, monkeypatch):
    problem = waves(1500, n_classes)
    model = PairClassifier(n_classes=n_classes, **FIXED | {"n_components": 128})
    at_once = problem.fit(clone(model))
    monkeypatch.setattr(local_search, "_MAX_PAIRS_AT_ONCE", 1000)
    continued = problem.fit(model)
    assert continued.n_iter_ == local_search._N_ITERATIONS_ON_ALL
    assert continued.loss_curve_[-1] < continued.loss_curve_[0]
    assert problem.accuracy(continued) > problem.accuracy(at_once) - 0.02


def test_the_supervised_ceiling_takes_local_kernels_too(few_pairs_suffice):
    X, y, pairs = chessboard()
    model = SupervisedReference(random_state=0).fit(X[:12_000], y[:12_000], **pairs)
    assert isinstance(model._expansion, LocalExpansion)
    assert model.score(X[12_000:], y[12_000:]) > 0.88


@pytest.mark.usefixtures("short_search")
def test_a_given_gamma_is_that_of_every_cell():
    model = waves(1000).fit(PairClassifier(gamma=5.0, **FIXED))
    assert model.gamma_ == 5.0
    assert (model._expansion.cell_scales == 1).all()


@pytest.mark.usefixtures("short_search")
def test_neither_the_budget_nor_sparse_rows_change_the_result():
    problem = waves(1000)
    expected = problem.fit(PairClassifier(**FIXED)).decision_function(problem.X_test)
    with pytest.warns(DataWarning, match="local centres.*over the budget"):
        model = problem.fit(PairClassifier(memory_gib=1e-6, **FIXED), X=sparse.csr_array(problem.X))
    np.testing.assert_array_equal(model.decision_function(problem.X_test), expected)


@pytest.mark.usefixtures("short_search")
def test_heaps_of_equal_rows_stay_together():
    problem = waves(4000)
    X = (problem.X[:, :2] > 0.7).astype(float)
    y = (X.sum(axis=1) != 1).astype(int)
    similar, dissimilar = answer(np.arange(len(X)).reshape(-1, 2), y)
    model = PairClassifier(**FIXED).fit(X, similar=similar, dissimilar=dissimilar)
    assert model.score(X, y) == 1
    assert model.certified_radius(np.unique(X, axis=0)).min() > 0.01


@pytest.mark.parametrize(("n_classes", "settings"), [(2, {"alpha": None}), (3, {})])
@pytest.mark.usefixtures("short_search")
def test_a_gpu_agrees_with_the_cpu(n_classes, settings):
    problem = waves(500, n_classes)
    model = PairClassifier(n_classes=n_classes, tol=0.05, device="cuda", **FIXED | settings)
    X, y = problem.X_test[:200], problem.y_test[:200]
    with simulated_gpu():
        problem.fit(model)
        assert model._expansion.device.type == "cuda"
        radii = model.certified_radius(X)
        moved = pgd(model, X, y, epsilon=0.05, n_steps=2)
        model.set_params(device="cpu")
        np.testing.assert_allclose(model.certified_radius(X), radii, rtol=1e-3)
    assert model.score(moved, y) < model.score(X, y)
    assert model.score(X, y) > 0.9


@pytest.mark.usefixtures("short_search")
def test_local_kernels_teach_a_robust_model():
    problem = make_problem()
    model = problem.fit(PairClassifier(n_classes=2, epsilon=0.3, **FIXED | {"local": True}))
    assert model.selection_.query("won")["candidate"].tolist() == ["local kernels", "robust kernel"]
    is_right = model.predict(problem.X_test) == problem.y_test
    assert np.mean(is_right & (model.certified_radius(problem.X_test) >= 0.3)) > 0.85


def test_a_wrong_setting_is_refused():
    with pytest.raises(InputError, match="True, False or 'auto'"):
        make_problem().fit(PairClassifier(local="yes"))
