"""Torch estimators as a researcher writes them, with no code for storing them."""

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn

from sdulearn import pair_loss


class Residual(nn.Module):
    """With a buffer, tied weights, a function and a plain tensor."""

    def __init__(self, n_features, n_logits):
        super().__init__()
        self.register_buffer("shift", torch.rand(n_features))
        self.gain = torch.rand(n_features, 2)[:, 1] + 1
        self.first, self.second = (nn.Linear(n_features, n_features) for _ in range(2))
        self.second.weight = self.first.weight
        self.activation = torch.tanh
        self.head = nn.Linear(n_features, n_logits)

    def forward(self, rows):
        rows = self.gain * (rows - self.shift)
        return self.head(rows + self.second(self.activation(self.first(rows))))


class Recurrent(nn.Module):
    def __init__(self, n_features, n_logits):
        super().__init__()
        self.memory = nn.LSTM(1, 4, batch_first=True)
        self.attention = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        self.head = nn.LazyLinear(n_logits)

    def forward(self, rows):
        return self.head(self.attention(self.memory(rows[..., None])[0]).flatten(1))


class Stairs(nn.Linear):
    """Its gradient is 0 everywhere."""

    def forward(self, rows):
        return super().forward((100 * rows).round() / 100)


def sequential(n_features, n_logits):
    hidden = [nn.Linear(n_features, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.2)]
    return nn.Sequential(*hidden, nn.Linear(8, n_logits))


def with_lambda(n_features, n_logits):
    network = Residual(n_features, n_logits)
    network.activation = lambda rows: rows * rows.sigmoid()
    return network


def for_pictures(n_features, n_logits):
    return with_lambda(28 * 28, n_logits)


NETWORKS = {
    "linear": nn.Linear,
    "sequential": sequential,
    "residual": Residual,
    "recurrent": Recurrent,
    "stairs": Stairs,
    "lambda": with_lambda,
    "pictures": for_pictures,
}


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, kind="sequential", n_classes=2, n_steps=3):
        self.kind = kind
        self.n_classes = n_classes
        self.n_steps = n_steps

    def fit(self, X, y=None, *, similar, dissimilar, unlabeled=None):
        torch.manual_seed(0)
        n_logits = 1 if self.n_classes == 2 else self.n_classes
        self.network_ = NETWORKS[self.kind](X.shape[1], n_logits)
        first, second = torch.tensor(X).float()[np.concatenate([similar, dissimilar]).T]
        same = torch.arange(len(first)) < len(similar)
        for _ in range(self.n_steps):
            self.network_.zero_grad()
            pair_loss(self.network_(first), self.network_(second), same).backward()
            for weights in self.network_.parameters():
                weights.data -= 0.5 * weights.grad
        self.network_.eval()
        self.classes_ = np.arange(self.n_classes)
        self.n_features_in_ = X.shape[1]
        return self

    def to_torch(self):
        return self.network_

    @torch.no_grad()
    def decision_function(self, X):
        return self.network_(torch.tensor(X).float()).squeeze(1).double().numpy()

    def predict(self, X):
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


class ModuleClassifier(NetworkClassifier, nn.Module):
    """It is itself a module."""

    def __init__(self, kind="sequential", n_classes=2, n_steps=3):
        nn.Module.__init__(self)
        super().__init__(kind, n_classes, n_steps)


class StillTraining(NetworkClassifier):
    def fit(self, X, y=None, **sets):
        super().fit(X, **sets).network_.train()
        return self


class Mismatched(NetworkClassifier):
    def to_torch(self):
        return self.network_[:-1]


class Forgetful(NetworkClassifier):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "network_"}
