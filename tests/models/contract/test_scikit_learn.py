"""Every estimator follows scikit-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import sdulearn
from problems import answer
from sdulearn.expansions.capabilities import Differentiable


class PairsFromLabels:
    """scikit-learn's checks pass only X and y, so this answers some pairs by y."""

    def fit(self, X, y):
        labels = np.asarray(y).ravel()
        order = np.random.default_rng(0).permutation(len(labels))
        similar, dissimilar = answer(np.c_[order[:-1], order[1:]], labels)
        return super().fit(X, y, similar=similar, dissimilar=dissimilar, unlabeled=order)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        # The checks' classes are balanced, and for those no pointwise risk exists.
        tags.classifier_tags.poor_score = not isinstance(self, Pair | Trees)
        return tags


class Pair(PairsFromLabels, sdulearn.PairClassifier): ...


class Trees(PairsFromLabels, sdulearn.PairBoostingClassifier): ...


class SDU(PairsFromLabels, sdulearn.SDUClassifier): ...


class QSG(PairsFromLabels, sdulearn.QSGClassifier): ...


def expected_failures(estimator):
    failures = {
        "check_classifiers_classes": "-1 marks an unknown label",
        "check_supervised_y_2d": "a column of labels is taken without a warning",
    }
    if isinstance(estimator, SDU | QSG):
        failures["check_supervised_y_no_nan"] = "NaN marks an unknown label"
    if isinstance(estimator, sdulearn.SemiBoostClassifier):
        failures["check_requires_y_none"] = "the refusal is in other words"
    if isinstance(estimator, Pair | Trees):
        failures["check_classifiers_one_label"] = "the refusal speaks of pairs, and not of classes"
    if isinstance(estimator, SDU | QSG):
        failures["check_classifiers_one_label"] = "labels only name the classes"
    if isinstance(estimator, Trees):
        failures["check_non_transformer_estimators_n_iter"] = "the pilot's trees may need no more"
    return failures


@parametrize_with_checks(
    [
        Pair(n_classes="auto", gamma=0.1, alpha=1e-3, n_components=10, max_iter=5, random_state=0),
        Trees(n_classes=2, max_leaf_nodes=4, learning_rate=0.3, max_iter=2, random_state=0),
        SDU(prior=0.7, random_state=0),
        QSG(prior=0.7, n_steps=5, random_state=0),  # The other descents share its base class.
        sdulearn.SemiBoostClassifier(n_estimators=2, random_state=0),
    ],
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
def test_scikit_learns_own_checks(estimator, check):
    if getattr(estimator, "n_classes", None) == "auto" and check.keywords.get("readonly_memmap"):
        estimator = clone(estimator).set_params(n_classes=2)  # The plain check has counted them.
    check(estimator)


def test_a_clone_is_unfitted(fitted, problem):
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(problem.X)


def through_pickle(holder):
    return pickle.loads(pickle.dumps(holder))


def through_skops(holder):
    content = skops.io.dumps(holder)
    types = skops.io.get_untrusted_types(data=content)
    assert not [name for name in types if name.startswith("torch")]
    return skops.io.loads(content, trusted=types)


@pytest.mark.parametrize("round_trip", [through_pickle, through_skops])
def test_an_object_that_holds_a_fitted_model_can_be_stored(fitted, problem, round_trip):
    scores = fitted.decision_function(problem.X)  # This fills the caches, which are not stored.
    restored = round_trip(Pipeline([("model", fitted)]))
    np.testing.assert_array_equal(restored.decision_function(problem.X), scores)


@pytest.mark.before_solver
def test_a_pipeline_passes_the_pairs_on(make, problem):
    def pipeline(model):
        return Pipeline([("scale", StandardScaler()), ("model", model)])

    y = problem.labels_for(make())
    named = pipeline(make()).fit(
        problem.X, y, **{f"model__{k}": v for k, v in problem.pairs.items()}
    )
    assert problem.accuracy(named) > 0.87
    with sklearn.config_context(enable_metadata_routing=True):
        routed = problem.fit(pipeline(make().set_fit_request(similar=True, dissimilar=True)), y)
    np.testing.assert_array_equal(routed.predict(problem.X), named.predict(problem.X))


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        np.asfortranarray,
        sparse.csr_matrix,
        sparse.coo_array,
        np.ndarray.tolist,
        lambda X: torch.tensor(X, requires_grad=True),
        lambda X: torch.tensor(X).to_sparse(),
    ],
)
@pytest.mark.before_solver
@pytest.mark.slow
def test_every_form_of_table_gives_the_same_model(make, problem, fitted, form):
    scores = problem.fit(make(), X=form(problem.X)).decision_function(form(problem.X_test))
    assert type(scores) is np.ndarray
    np.testing.assert_allclose(scores, fitted.decision_function(problem.X_test), atol=1e-12)


def test_a_score_does_not_depend_on_the_other_rows_or_their_type(fitted, problem):
    X = problem.X_test.astype(np.float32)
    together = fitted.decision_function(X.astype(np.float64))
    np.testing.assert_allclose(fitted.decision_function(X[5:6]), together[5:6], atol=1e-9)


@pytest.mark.before_solver
def test_feature_names_are_kept_and_checked(make, problem, tmp_path):
    frame = pd.DataFrame(problem.X, columns=list("abcd"))
    sdulearn.save(problem.fit(make(), X=frame), tmp_path / "model.sdu")
    model = sdulearn.load(tmp_path / "model.sdu")
    assert model.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[list("bacd")])
    if isinstance(model, Differentiable):
        assert sdulearn.attacks.fgsm(model, frame, problem.y, epsilon=0.1).shape == frame.shape
