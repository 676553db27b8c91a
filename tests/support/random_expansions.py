"""Expansions of every kind with random weights."""

from dataclasses import replace

import numpy as np
import torch
from sklearn.base import BaseEstimator

from sdulearn.core.kernels import draw_frequencies
from sdulearn.evaluation.certificates import certified_radius
from sdulearn.expansions.base import LinearExpansion
from sdulearn.expansions.fourier import FourierExpansion
from sdulearn.expansions.local import LocalExpansion, LocalMulticlassExpansion
from sdulearn.expansions.multiclass import MulticlassExpansion
from sdulearn.expansions.rbf import RBFExpansion


def rbf(rng, n_features, gamma, size, bias, scaled=False):
    weights, origin = torch.tensor(rng.normal(size=size)), torch.tensor(rng.normal(size=n_features))
    centres = torch.tensor(rng.normal(size=(size, n_features))).float()
    scales = torch.tensor(rng.choice([0.4, 1, 1], n_features) if scaled else np.ones(n_features))
    return RBFExpansion(
        weights=weights, bias=bias, origin=origin, scales=scales, centres=centres, gamma=gamma
    )


def scaled(*arguments):
    return rbf(*arguments, scaled=True)


def second_order(*arguments):
    return replace(rbf(*arguments), order=2)


def trained(*arguments):
    return replace(second_order(*arguments), trained_radius=0.2)


def fourier(rng, n_features, gamma, size, bias):
    weights, origin = (
        torch.tensor(rng.normal(size=(size, 2))),
        torch.tensor(rng.normal(size=n_features)),
    )
    return FourierExpansion(weights, bias, origin, draw_frequencies(size, n_features, gamma, rng))


def linear(rng, n_features, gamma, size, bias):
    return LinearExpansion(torch.tensor(rng.normal(size=n_features)), bias)


def many_classes(rng, n_features, gamma, size, n_classes, order=1):
    shared = scaled(rng, n_features, gamma, size, 0.0)
    return MulticlassExpansion(
        weights=torch.tensor(rng.normal(size=(size, n_classes))),
        biases=torch.tensor(0.3 * rng.normal(size=n_classes)),
        origin=shared.origin,
        scales=shared.scales,
        centres=shared.centres,
        gamma=gamma,
        order=order,
    )


class ManyClassModel(BaseEstimator):
    """A fitted model whose scores are a given expansion, and whose classes are "a", "b", …"""

    def __init__(self, expansion, n_features=None):
        self.expansion = expansion
        self.classes_ = np.array(list("abcdefghijklmnop"[: expansion.n_classes]))
        self.n_features = n_features
        self.n_features_in_ = n_features or len(expansion.origin)

    def fit(self, X, y):
        raise NotImplementedError

    def decision_function(self, X):
        return self.expansion.over_rows(self.expansion.value, X)

    def predict(self, X):
        return self.classes_[self.decision_function(X).argmax(axis=1)]

    def certified_radius(self, X, *, norm=None):
        return certified_radius(self, X, norm=norm)

    def _placed_expansion(self):
        return self.expansion


def random_local(rng, n_classes, *, n_features=2, depth=3, n_centres=5):
    def normal(*shape):
        return torch.tensor(rng.normal(size=shape))

    n_cells = 2**depth
    n_scores = 1 if n_classes == 2 else n_classes
    fields = {
        "weights": normal(n_cells, n_centres, n_scores),
        "biases": 0.5 * normal(n_cells, n_scores),
        "normals": torch.nn.functional.normalize(normal(n_cells - 1, n_features), dim=1),
        "offsets": 0.5 * normal(n_cells - 1),
        "origins": normal(n_cells, n_features),
        "cell_scales": torch.tensor(rng.uniform(0.5, 2, (n_cells, n_features))),
        "centres": normal(n_cells, n_centres, n_features).float(),
        "gamma": 0.3,
    }
    if n_classes == 2:
        return LocalExpansion(**fields, bias=0.2)
    return LocalMulticlassExpansion(**fields)
