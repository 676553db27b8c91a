"""A user's module. The files tests/release/models/own-*.sdu name these classes."""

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
