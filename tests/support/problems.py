"""Small problems with known labels, for the tests."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import get_tags

from sdulearn.core.pairs import Supervision


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    similar: np.ndarray
    dissimilar: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def pairs(self):
        return {"similar": self.similar, "dissimilar": self.dissimilar}

    @property
    def supervision(self):
        paired = np.concatenate([self.similar, self.dissimilar])
        free = np.flatnonzero(np.bincount(paired.ravel(), minlength=len(self.X)) == 0)
        return Supervision(self.similar, self.dissimilar, free)

    def labels_for(self, model):
        """None, or 30 true labels for an estimator that cannot do without."""
        if get_tags(model).target_tags.required:
            return np.where(np.arange(len(self.y)) < 30, self.y, -1)
        return None

    def fit(self, model, y=None, X=None, **sets):
        """Fit on this problem, with any of its parts replaced."""
        y = self.labels_for(model) if y is None else y
        return model.fit(self.X if X is None else X, y, **self.pairs | sets)

    def accuracy(self, model):
        return model.score(self.X_test, self.y_test)


def gaussians(n_rows, rng, prior=0.7, gap=4.0, width=4):
    """Two unit Gaussians whose means are `gap` apart."""
    y = (rng.random(n_rows) < prior).astype(int)
    X = rng.standard_normal((n_rows, width))
    X[:, 0] += gap * (y - 0.5)
    return X, y


def three_gaussians(n_rows, rng, gap=4.0, width=4):
    """Three in a row. Class 0 is the largest, as it is in a model that was given no label."""
    y = rng.choice(3, n_rows, p=[0.5, 0.33, 0.17])
    X = rng.standard_normal((n_rows, width))
    X[:, 0] += 1.25 * gap * (y - 1)
    return X, y


def answer(pairs, y, rng=None, wrong=0.0):
    """Split pairs into the similar and the dissimilar ones."""
    alike = y[pairs[:, 0]] == y[pairs[:, 1]]
    if wrong:
        alike ^= rng.random(len(pairs)) < wrong
    return pairs[alike], pairs[~alike]


def make_problem(
    n_pairs=300, n_unlabeled=300, *, counts=None, wrong=0.0, seed=0, draw=gaussians, **shape
):
    """Random pairs or, with `counts`, that many (similar, dissimilar) pairs selected from them."""
    rng = np.random.default_rng(seed)
    drawn = n_pairs if counts is None else 6 * sum(counts)
    X, y = draw(2 * drawn + n_unlabeled, rng, **shape)
    similar, dissimilar = answer(np.arange(2 * drawn).reshape(-1, 2), y, rng, wrong)
    if counts is not None:
        free = np.arange(2 * drawn, len(X))
        rows, kept = Supervision(similar[: counts[0]], dissimilar[: counts[1]], free).compact()
        X, y, similar, dissimilar = X[rows], y[rows], kept.similar, kept.dissimilar
    return Problem(X, y, similar, dissimilar, *draw(2000, rng, **shape))
