"""SemiBoost against its derivation and against its base learner."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_digits
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import sdulearn
from problems import gaussians
from sdulearn import SemiBoostClassifier
from sdulearn.core.errors import TooLargeError
from sdulearn.models.paper import semiboost

X, Y = gaussians(150, np.random.default_rng(0), gap=3.0)
FEW = np.where(np.arange(len(Y)) < 12, Y, -1)
SIMILARITY = rbf_kernel(X, gamma=0.7) - np.eye(len(X))


def stumps(**settings):
    return SemiBoostClassifier(DecisionTreeClassifier(max_depth=2), random_state=0, **settings)


def test_the_objective_is_the_derivations_and_falls_by_its_bound():
    model = stumps(similarity="rbf", gamma=0.7).fit(X, FEW)
    assert len(model.estimators_) > 5
    signs, scores = 2 * Y[:12] - 1, np.zeros(len(X) - 12)

    def objective():
        labelled = (SIMILARITY[:12, 12:] * np.exp(-2 * np.outer(signs, scores))).sum()
        free = (SIMILARITY[12:, 12:] * np.exp(scores[:, None] - scores)).sum()
        return labelled + 12 / len(scores) * free

    curve = [objective()]
    for member, weight in zip(model.estimators_, model.estimator_weights_, strict=True):
        scores += weight * member.predict(X[12:])
        curve.append(objective())
        assert weight > 0
        assert curve[-1] <= curve[-2] / np.cosh(2 * weight) * (1 + 1e-12)
    np.testing.assert_allclose(model.loss_curve_, curve)


@pytest.mark.parametrize("similarity", ["knn", "rbf"])
@pytest.mark.parametrize("base", [SVC(), DecisionTreeClassifier()], ids=str)
@pytest.mark.slow
def test_it_beats_its_base_learner_on_real_digits_with_few_labels(base, similarity):
    rows, digit = load_digits(return_X_y=True)
    gains = []
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(rows))
        X, y = rows[order] / 16, digit[order] % 2
        few = np.where(np.arange(1200) < 30, y[:1200], -1)
        model = SemiBoostClassifier(base, similarity=similarity, random_state=seed).fit(
            X[:1200], few
        )
        alone = model.base_estimator_.score(X[1200:], 2 * y[1200:] - 1)
        gains.append(model.score(X[1200:], y[1200:]) - alone)
    assert np.mean(gains) > 0.02


@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_an_svcs_votes_are_its_predictions(form):
    model = SemiBoostClassifier(n_estimators=4, random_state=0).fit(form(X), FEW)
    votes = [member.predict(form(X)) for member in model.estimators_]
    expected = model.estimator_weights_ @ votes
    np.testing.assert_array_equal(model.decision_function(form(X)), expected)
    np.testing.assert_array_equal(model.decision_function(X), expected)


def test_only_the_default_learner_has_a_limit_on_its_sample(monkeypatch):
    monkeypatch.setattr(semiboost, "_MAX_ROWS_FOR_SHARE", 50)
    monkeypatch.setattr(semiboost, "_MAX_ROWS_FOR_EXACT_NEIGHBOURS", 100)
    settings = {"n_estimators": 1, "sample_share": 0.5, "random_state": 0}
    default = SemiBoostClassifier(**settings).fit(X, FEW)
    given = SemiBoostClassifier(SVC(), **settings).fit(X, FEW)
    assert default.estimators_[0].shape_fit_[0] == 12 + 25
    assert given.estimators_[0].shape_fit_[0] > 12 + 25


def test_members_are_fresh_clones():
    model = stumps().fit(X, FEW)
    assert len({id(member) for member in model.estimators_}) == len(model.estimators_) > 1
    assert not hasattr(model.estimator, "tree_")


@pytest.mark.parametrize(
    ("similarity", "matrix"),
    [
        ("precomputed", SIMILARITY),
        ("precomputed", sparse.coo_matrix(SIMILARITY)),
        (lambda rows: rbf_kernel(rows, gamma=0.7), None),
        ("knn", None),
    ],
)
def test_every_way_to_give_one_similarity_gives_one_model(similarity, matrix):
    model = stumps(similarity=similarity, gamma=0.7, n_neighbors=len(X), n_estimators=4)
    dense = stumps(similarity="rbf", gamma=0.7, n_estimators=4).fit(X, FEW)
    np.testing.assert_allclose(
        model.fit(X, FEW, similarity_matrix=matrix).loss_curve_, dense.loss_curve_
    )


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (None, "Give similarity_matrix"),
        (SIMILARITY[:5], "shape"),
        (-SIMILARITY, "negative"),
        (np.triu(SIMILARITY), "not symmetric"),
    ],
)
def test_a_bad_similarity_is_explained(matrix, message):
    with pytest.raises(ValueError, match=message):
        stumps(similarity="precomputed").fit(X, FEW, similarity_matrix=matrix)


def test_no_labels_names_the_estimator_that_needs_none():
    with pytest.raises(ValueError, match="use PairClassifier"):
        stumps().fit(X, similar=[[0, 1]])


@pytest.mark.parametrize(
    ("model", "y", "matrix"),
    [
        (stumps(), Y, None),
        (stumps(similarity="precomputed"), FEW, np.zeros_like(SIMILARITY)),
        (
            SemiBoostClassifier(
                DummyClassifier(strategy="constant", constant=-1), similarity="rbf"
            ),
            FEW,
            None,
        ),
    ],
    ids=["no unlabeled row", "no confidence", "a useless first member"],
)
def test_with_nothing_to_gain_it_is_its_base_learner(model, y, matrix):
    model.fit(X, y, similarity_matrix=matrix)
    assert model.estimators_ == [model.base_estimator_]


def test_perfect_members_overflow_nothing():
    apart = np.c_[100.0 * Y, X[:, 1]]
    model = stumps(n_estimators=150, unlabeled_weight=0.0).fit(apart, FEW)
    assert np.abs(model.decision_function(apart)).max() > 200
    assert np.isfinite(model.loss_curve_).all()
    assert model.score(apart, Y) == 1


def test_a_dense_similarity_that_cannot_fit_is_refused():
    rows = np.arange(1e6)[:, None]
    with pytest.raises(TooLargeError, match="Use similarity='knn'"):
        stumps(similarity="rbf").fit(rows, np.r_[0, 1, np.full(len(rows) - 2, -1)])


class Threshold(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.level_ = X[:, 0].mean()
        return self

    def predict(self, X):
        return np.where(X[:, 0] > self.level_, 1, -1)


@pytest.mark.parametrize(
    ("base", "trusted"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), []),
        (RandomForestClassifier(3), ["sklearn.tree._tree.Tree"]),
        (Threshold(), [f"{__name__}.Threshold"]),
    ],
)
def test_base_learners_are_stored_and_unknown_types_need_trust(base, trusted, tmp_path):
    model = SemiBoostClassifier(base, n_estimators=2, random_state=0).fit(X, FEW)
    sdulearn.save(model, tmp_path / "model.sdu")
    if trusted:
        with pytest.raises(ValueError, match=rf"trusted=\['{trusted[0]}'\]"):
            sdulearn.load(tmp_path / "model.sdu")
    loaded = sdulearn.load(tmp_path / "model.sdu", trusted=trusted)
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
