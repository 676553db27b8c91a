"""A user's module. The files tests/release/models/own-*.sdu name these classes."""

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin

import sdulearn


class OwnPairClassifier(sdulearn.PairClassifier):
    pass


class OwnBoostingClassifier(sdulearn.PairBoostingClassifier):
    pass


class Committee(ClassifierMixin, BaseEstimator):
    """It holds two of our estimators as attributes."""

    def fit(self, X, y=None, **sets):
        pair = sdulearn.PairClassifier(gamma=0.2, alpha=1e-3, n_components=8, random_state=0)
        qsg = sdulearn.QSGClassifier(n_steps=4, n_components=4, prior=0.7, random_state=0)
        self.pair_ = pair.fit(X, **sets)
        self.qsg_ = qsg.fit(X, **sets)
        self.classes_ = pair.classes_
        return self

    def decision_function(self, X):
        return self.pair_.decision_function(X) + self.qsg_.decision_function(X)

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


class Network(ClassifierMixin, BaseEstimator):
    """It keeps a torch network with a buffer, and the state of its optimiser."""

    def fit(self, X, y=None, *, similar, dissimilar):
        torch.manual_seed(0)
        layers = [torch.nn.BatchNorm1d(X.shape[1]), torch.nn.Linear(X.shape[1], 3)]
        self.network_ = torch.nn.Sequential(*layers).double()
        self.optimiser_ = torch.optim.Adam(self.network_.parameters(), lr=0.1)
        first, second = torch.tensor(X[np.concatenate([similar, dissimilar]).T])
        same = torch.arange(len(first)) < len(similar)
        for _ in range(50):
            self.optimiser_.zero_grad()
            sdulearn.pair_loss(self.network_(first), self.network_(second), same).backward()
            self.optimiser_.step()
        self.network_.eval()
        self.classes_ = np.arange(3)
        return self

    @torch.no_grad()
    def decision_function(self, X):
        return self.network_(torch.tensor(X)).numpy()

    def predict(self, X):
        return self.classes_[self.decision_function(X).argmax(axis=1)]
