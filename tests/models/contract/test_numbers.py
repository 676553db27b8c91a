"""What every estimator makes of awkward numbers, seeds and settings."""

import random

import numpy as np
import pytest
import torch

import sdulearn
from sdulearn.core.errors import DataWarning
from sdulearn.expansions.capabilities import Certifiable


def outputs(model):
    methods = [model.decision_function, model.predict]
    if isinstance(model, Certifiable):
        methods.append(model.certified_radius)
    return methods


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.before_solver
def test_missing_and_infinite_values_are_refused(make, fitted, problem, value, message):
    X = problem.X.copy()
    X[3, 1] = value
    for call in (lambda X: problem.fit(make(), X=X), *outputs(fitted)):
        with pytest.raises(ValueError, match=message):
            call(X)


@pytest.mark.before_solver
def test_no_rows_and_a_wrong_width_are_refused(make, fitted, problem):
    with pytest.raises(ValueError, match="0 sample"):
        problem.fit(make(), X=np.empty((0, 4)))
    with pytest.raises(ValueError, match="0 sample"):
        fitted.predict(np.empty((0, 4)))
    with pytest.raises(ValueError, match=r"3 features.*expecting 4"):
        fitted.predict(problem.X[:, :3])


@pytest.mark.before_solver
def test_identical_rows_are_refused(make, problem):
    with pytest.raises(ValueError, match="identical"):
        problem.fit(make(), X=np.ones_like(problem.X))


def test_a_few_distinct_rows_near_a_million_with_a_constant_column_give_a_sound_fit(make, problem):
    def change(X):
        return np.c_[2 * np.round(X[:, :2] / 2.5 + 0.5), np.full(len(X), 7.0)] + 1e6

    model = problem.fit(make(), X=change(problem.X))
    assert model.score(change(problem.X_test), problem.y_test) > 0.9


@pytest.mark.kernel
def test_far_outliers_do_no_harm(make, problem):
    X = problem.X.copy()
    X[0], X[2] = 1e4, 1e30
    model = problem.fit(make(), X=X)
    assert problem.accuracy(model) > 0.9
    assert np.isfinite(model.decision_function(X)).all()
    radius = model.certified_radius(X)
    assert (radius >= 0).all()
    assert np.median(radius) > 0.3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.kernel
def test_raw_pixels_with_gamma_1_get_a_warning_and_finite_output(make, problem):
    X = np.random.default_rng(0).integers(0, 256, (len(problem.X), 20), dtype=np.uint8)
    with pytest.warns(DataWarning, match="underflows"):
        model = problem.fit(make(gamma=1.0), X=X)
    assert np.isfinite(model.decision_function(X)).all()
    assert (model.certified_radius(X) >= 0).all()


@pytest.mark.before_solver
def test_inputs_may_be_read_only(make, problem, fitted):
    X, similar, dissimilar = arrays = [a.copy() for a in (problem.X, *problem.pairs.values())]
    for array in arrays:
        array.flags.writeable = False
    model = problem.fit(make(), X=X, similar=similar, dissimilar=dissimilar)
    for ours, theirs in zip(outputs(model), outputs(fitted), strict=True):
        np.testing.assert_array_equal(ours(X), theirs(problem.X))
    np.testing.assert_array_equal(X, problem.X)


def test_a_seed_fixes_the_fit_and_global_state_is_neither_read_nor_changed(make, problem, fitted):
    def global_state():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()

    before = global_state()
    unseeded = problem.fit(make(random_state=None)).decision_function(problem.X)
    torch.set_default_dtype(torch.float64)
    try:
        same = problem.fit(make()).decision_function(problem.X)
    finally:
        torch.set_default_dtype(torch.float32)
    assert global_state() == before
    np.testing.assert_array_equal(same, fitted.decision_function(problem.X))
    assert not np.array_equal(same, unseeded)


def test_a_loaded_model_is_the_saved_one(fitted, problem, tmp_path):
    sdulearn.save(fitted, tmp_path / "model.sdu")
    loaded = sdulearn.load(tmp_path / "model.sdu")
    for ours, theirs in zip(outputs(loaded), outputs(fitted), strict=True):
        np.testing.assert_array_equal(ours(problem.X), theirs(problem.X))
    assert loaded.get_params() == fitted.get_params()
    state = [{k: repr(v) for k, v in vars(m).items() if k[0] != "_"} for m in (loaded, fitted)]
    assert state[0] == state[1]


def test_a_bad_setting_is_named(make, problem):
    for name in make().get_params().keys() - {"verbose"}:
        for value in (-1, "tpu"):
            with pytest.raises(ValueError, match=f"^{name} is {value!r}"):
                problem.fit(make(**{name: value}))
