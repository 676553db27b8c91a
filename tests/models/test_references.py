import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import sdulearn
from sdulearn.core.errors import InputError
from sdulearn.models.references import ConstantReference, KMeansReference, SupervisedReference


@pytest.mark.parametrize(("prior", "larger_class"), [(0.7, 1), (0.3, 0)])
def test_the_constant_reference_always_answers_the_larger_class(problem, prior, larger_class):
    model = problem.fit(ConstantReference(prior=prior))
    assert (model.predict(problem.X) == larger_class).all()
    assert np.isinf(model.certified_radius(problem.X)).all()


def test_the_supervised_reference_learns_from_the_labels_and_not_the_answers(problem):
    model = SupervisedReference(gamma=0.05, alpha=3e-4, n_components=30, random_state=0)
    pairs = np.arange(600).reshape(-1, 2)
    model.fit(problem.X, problem.y, similar=pairs[:200], dissimilar=pairs[200:])
    assert problem.accuracy(model) > 0.97


def test_the_supervised_reference_needs_labels(problem):
    with pytest.raises(InputError, match="every paired row"):
        problem.fit(SupervisedReference())


def blobs_and_useless_pairs(n_classes):
    X, y = make_blobs(400, centers=5 * np.eye(n_classes) + 20, random_state=0)
    pairs = np.arange(300).reshape(-1, 2)
    return X, y, {"similar": pairs[:100], "dissimilar": pairs[100:]}


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_k_means_reference_is_k_means_with_nearly_exact_radii(n_classes, tmp_path):
    X, _, pairs = blobs_and_useless_pairs(n_classes)
    fitted = KMeansReference(n_classes=n_classes, random_state=0).fit(X, **pairs)
    sdulearn.save(fitted, tmp_path / "model.sdu")
    model = sdulearn.load(tmp_path / "model.sdu")
    peer = KMeans(n_classes, n_init=10, random_state=0).fit(X)
    assert adjusted_rand_score(peer.labels_, model.predict(X)) == 1

    squares = peer.transform(X) ** 2
    centres = peer.cluster_centers_
    gaps = np.linalg.norm(centres[peer.labels_, None] - centres, axis=2)
    leads = (squares - squares.min(axis=1, keepdims=True)) / 2
    exact = np.divide(leads, gaps, out=np.full_like(gaps, np.inf), where=gaps > 0).min(axis=1)
    np.testing.assert_allclose(model.certified_radius(X), exact, rtol=0.02, atol=1e-3)


def test_of_many_classes_one_reference_is_constant_and_one_learns_the_labels():
    X, y, pairs = blobs_and_useless_pairs(5)
    constant = ConstantReference(n_classes=5).fit(X, **pairs)
    assert (constant.predict(X) == 0).all()
    assert np.isinf(constant.certified_radius(X)).all()
    supervised = SupervisedReference(n_classes=5, n_components=20, random_state=0)
    assert supervised.fit(X, y, **pairs).score(X[300:], y[300:]) > 0.97
