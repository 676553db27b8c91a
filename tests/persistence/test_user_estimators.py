"""An estimator that is not ours is stored whole, and loads only if its types are trusted."""

import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import sdulearn
from sdulearn.persistence.model_file import untrusted_types

MODULE = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import sdulearn


class FirstFeature(ClassifierMixin, BaseEstimator):
    def fit(self, X, y=None, **sets):
        self.classes_ = np.arange(2)
        self._middle = np.median(X[:, 0])
        return self

    def decision_function(self, X):
        return X[:, 0] - self._middle

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


class QSGClassifier(sdulearn.QSGClassifier):
    def decision_function(self, X):
        return 2 * super().decision_function(X)
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A user's module of estimators."""
    (tmp_path / "own_models.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("own_models")
    sys.modules.pop("own_models", None)


@pytest.mark.parametrize("name", ["FirstFeature", "QSGClassifier"])
@pytest.mark.parametrize("in_table", [False, True])
def test_a_users_class_loads_only_if_it_is_trusted(own, problem, tmp_path, name, in_table):
    model = getattr(own, name)()
    model = problem.fit(sdulearn.TableClassifier(model) if in_table else model)
    path = tmp_path / "model.sdu"
    sdulearn.save(model, path)

    needed = untrusted_types(path)
    assert f"own_models.{name}" in needed
    for trusted in ([], needed[1:]):
        with pytest.raises(sdulearn.InputError, match=rf"trusted=.*own_models.{name}"):
            sdulearn.load(path, trusted=trusted)
    loaded = sdulearn.load(path, trusted=needed)
    assert type(loaded.estimator_ if in_table else loaded) is getattr(own, name)
    X = problem.X_test
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


def test_nothing_is_imported_before_it_is_trusted(own, problem, tmp_path):
    path = tmp_path / "model.sdu"
    sdulearn.save(problem.fit(own.FirstFeature()), path)
    del sys.modules["own_models"]
    needed = untrusted_types(path)
    with pytest.raises(sdulearn.InputError, match="trusted="):
        sdulearn.load(path)
    assert "own_models" not in sys.modules

    sys.path.remove(str(tmp_path))
    with pytest.raises(sdulearn.InputError, match=r"cannot be imported.*own_models"):
        sdulearn.load(path, trusted=needed)


def test_our_estimators_and_safe_ones_need_no_trust(problem, tmp_path):
    ours = problem.fit(sdulearn.QSGClassifier(n_steps=5))
    theirs = LogisticRegression().fit(problem.X_test, problem.y_test)
    for model in (ours, theirs):
        sdulearn.save(model, tmp_path / "model.sdu")
        assert untrusted_types(tmp_path / "model.sdu") == []
        assert type(sdulearn.load(tmp_path / "model.sdu")) is type(model)


@pytest.mark.parametrize("is_subclass", [False, True])
def test_the_table_of_candidates_is_stored(own, problem, tmp_path, is_subclass):
    model = problem.fit((own if is_subclass else sdulearn).QSGClassifier(n_steps=5))
    columns = {"candidate": ["global", "local"], "loss": [0.3, np.nan], "won": [True, False]}
    model.selection_ = pd.DataFrame(columns)
    path = tmp_path / "model.sdu"
    sdulearn.save(model, path)
    loaded = sdulearn.load(path, trusted=untrusted_types(path))
    pd.testing.assert_frame_equal(loaded.selection_, model.selection_)


def test_what_could_not_be_loaded_is_not_saved(own, problem, tmp_path):
    class Local(own.FirstFeature):
        pass

    with_lambda = problem.fit(own.FirstFeature())
    with_lambda.link_ = lambda score: score
    for model in (problem.fit(Local()), with_lambda):
        with pytest.raises(sdulearn.InputError, match="without pickle"):
            sdulearn.save(model, tmp_path / "model.sdu")
    assert not (tmp_path / "model.sdu").exists()
