"""PairClassifier learns from unlabeled rows, known labels and groups too."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs, make_moons

from kernel_fits import pair_problem
from sdulearn import DataWarning, PairClassifier
from sdulearn.core.pairs import Supervision
from sdulearn.models.pair.distillation import imitate
from sdulearn.models.pair.global_search import fit_pilot
from sdulearn.models.pair.graph import fit_teacher, on_graph
from sdulearn.models.pair.propagation import corrected

pytestmark = [
    pytest.mark.filterwarnings("ignore::sdulearn.DataWarning"),
    pytest.mark.usefixtures("short_search"),
]

QUICK = {"gamma": 0.1, "alpha": 1e-4, "n_components": 120, "random_state": 0}


def answered(y, n_pairs):
    pairs = np.random.default_rng(0).permutation(len(y))[: 2 * n_pairs].reshape(-1, 2)
    is_same = np.equal(*y[pairs].T)
    return {"similar": pairs[is_same], "dissimilar": pairs[~is_same]}


def spirals(n_rows, seed):
    """Two arms that wind around each other, too long for a few pairs to trace."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    turns = np.sqrt(rng.uniform(0.1, 4, n_rows))
    points = turns * np.exp(1j * np.pi * (2 * turns + y))
    return np.column_stack([points.real, points.imag]) + rng.normal(0, 0.02, (n_rows, 2)), y


def accuracy_up_to_naming(model, X, y):
    return max(model.score(X, y), model.score(X, 1 - y))


@pytest.mark.slow
def test_unlabeled_rows_teach_and_the_model_keeps_its_certificate():
    X, y = spirals(1000, seed=0)
    X_test, y_test = spirals(500, seed=1)
    pairs = answered(y, 50)
    taught = PairClassifier(n_components=150, random_state=0).fit(X, **pairs)
    alone = PairClassifier(n_components=150, random_state=0).fit(X, **pairs, unlabeled=[])
    assert taught.uses_graph_
    assert not alone.uses_graph_
    assert taught.n_components_ == 150
    assert accuracy_up_to_naming(taught, X_test, y_test) > 0.97
    assert accuracy_up_to_naming(alone, X_test, y_test) < 0.9
    assert np.median(taught.certified_radius(X_test)) > 0


def test_the_graph_is_left_out_where_it_misleads():
    # The answers follow the last feature, which is too narrow to matter to a neighbour.
    X = np.random.default_rng(0).normal(size=(2000, 8)) * [1, 1, 1, 1, 1, 1, 1, 0.3]
    y = (X[:, -1] > 0).astype(int)
    model = PairClassifier(gamma=0.02, n_components=50, random_state=0).fit(X, **answered(y, 300))
    assert not model.uses_graph_
    assert accuracy_up_to_naming(model, X, y) > 0.9


def test_a_folds_student_does_not_depend_on_the_folds_answers():
    X, y = make_moons(400, noise=0.1, random_state=0)
    supervision = Supervision(**answered(y, 60), unlabeled=np.arange(400))

    def scores_of_students(flips_first_fold):
        problem = pair_problem(X, supervision, gamma=2.0, n_components=30, tol=1e-6)
        graph = on_graph(problem, 2).problem
        sample = graph.full_sample
        if flips_first_fold:
            sample.likelihood.pairs.answers[sample.held_out[0]] *= -1
        # One kernel and one penalty, since their choice does read the held-out answers.
        teacher = fit_pilot(graph)
        # The folds' models are named like the full one, which does change.
        return imitate(problem, teacher, graph.supervision.unlabeled).scores.abs()

    honest, misled = scores_of_students(False), scores_of_students(True)
    np.testing.assert_allclose(misled[1], honest[1], atol=0.02)
    assert (misled[2] - honest[2]).abs().max() > 0.2


@pytest.fixture(scope="module")
def unasked_region():
    """Four clusters of two classes, with pairs among the first two only."""
    centres = [[0, 0], [8, 0], [0, 20], [8, 20]]
    X, cluster = make_blobs([100, 200, 50, 50], centers=centres, shuffle=False, random_state=0)
    y = np.array([0, 1, 1, 0])[cluster]
    return X, y, answered(y[:300], 100)


def test_labels_teach_where_no_pair_does(unasked_region):
    X, y, pairs = unasked_region
    known = np.where(np.arange(400) % 5 == 0, y, -1)
    assert PairClassifier(**QUICK).fit(X, **pairs).score(X[300:], y[300:]) < 0.7
    model = PairClassifier(**QUICK).fit(X, known, **pairs, unlabeled=[])
    assert model.score(X, y) > 0.99
    assert model.label_accuracy_ > 0.95


def test_groups_teach_where_no_pair_does(unasked_region):
    X, y, pairs = unasked_region
    groups = [np.flatnonzero(y == label)[::5] for label in (0, 1)]
    model = PairClassifier(**QUICK).fit(X, **pairs, groups=groups)
    assert model.score(X, y) > 0.99


def test_labels_of_another_question_are_found_out(unasked_region):
    X, _, pairs = unasked_region
    known = np.full(400, -1)
    known[:300:6] = np.random.default_rng(0).integers(2, size=50)
    with pytest.warns(DataWarning, match="known labels right when they are held out"):
        model = PairClassifier(**QUICK).fit(X, known, **pairs)
    assert model.label_accuracy_ < 0.75


def test_propagation_puts_right_the_rows_that_a_teacher_has_wrong():
    X, y = make_blobs([200, 200], centers=[[0, 0], [4, 0]], random_state=0)
    supervision = Supervision(**answered(y, 60), unlabeled=np.arange(400))
    graph = on_graph(pair_problem(X, supervision), 2)
    teacher = fit_teacher(graph.problem)
    is_flipped = torch.arange(len(teacher.sample.rows)) % 5 == 0
    spoilt = replace(teacher, scores=torch.where(is_flipped, -teacher.scores, teacher.scores))
    fit = corrected(graph, spoilt, spoilt)
    assert fit.loss < 0.5 * spoilt.loss
    sides = fit.scores[0, 0].numpy() > 0
    assert abs(np.mean(sides == y[fit.sample.rows]) - 0.5) > 0.45
