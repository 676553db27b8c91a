import numpy as np
import torch
from sdulearn.objectives.label_terms import TeacherLikelihood
from sdulearn.objectives.likelihoods import LabelLikelihood
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression

from kernel_fits import operator_on
from sdulearn.core.lbfgs import Stopping
from sdulearn.models.pair.solver import fit_likelihood


def test_a_fit_on_labels_matches_scikit_learn_for_each_penalty_and_subset(problem):
    X, y = problem.X[:600], problem.y[:600]
    alphas = [1e-2, 1e-4]
    row_counts = [600, 400]
    pairs = torch.arange(600).view(-1, 2)
    fits = fit_likelihood(
        operator_on(X, 30, 0.3),
        LabelLikelihood(pairs, torch.tensor(2.0 * y - 1).float()[pairs]),
        training_masks=torch.stack([pairs[:, 0] < n_rows for n_rows in row_counts]),
        alphas=alphas,
        start_scores=torch.zeros(2, 600),
        stopping=Stopping(200, 1e-7),
        rng=np.random.default_rng(0),
    )
    features = Nystroem(gamma=0.3, n_components=30).fit(X[:30]).transform(X)
    for alpha, scores_by_model in zip(alphas, fits.scores, strict=True):
        for n_rows, scores in zip(row_counts, scores_by_model, strict=True):
            peer = LogisticRegression(C=1 / (alpha * n_rows), tol=1e-10, max_iter=5000)
            expected = peer.fit(features[:n_rows], y[:n_rows]).decision_function(features)
            np.testing.assert_allclose(scores, expected, atol=0.03)


def test_a_fit_of_many_classes_matches_scikit_learn(problem):
    X = problem.X[:400]
    y = np.digitize(X[:, 0], np.quantile(X[:, 0], [0.3, 0.7]))
    alpha = 1e-3
    fits = fit_likelihood(
        operator_on(X, 30, 0.3),
        TeacherLikelihood(torch.eye(3)[None, :, y]),
        training_masks=torch.ones(1, 400, dtype=torch.bool),
        alphas=[1.0, alpha],
        start_scores=torch.zeros(1, 3, 400),
        stopping=Stopping(300, 1e-7),
        rng=np.random.default_rng(0),
    )
    features = Nystroem(gamma=0.3, n_components=30).fit(X[:30]).transform(X)
    # The fit halves the mean loss of a term.
    peer = LogisticRegression(C=1 / (alpha * 2 * 400), tol=1e-10, max_iter=5000).fit(features, y)
    probabilities = fits.scores[1, 0].softmax(dim=0).T
    np.testing.assert_allclose(probabilities, peer.predict_proba(features), atol=0.01)
