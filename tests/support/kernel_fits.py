"""The parts of a kernel fit, built directly, for the tests of its steps."""

import numpy as np

from sdulearn.core.devices import CPU
from sdulearn.core.folds import make_folds
from sdulearn.core.labels import check_labels
from sdulearn.core.nystrom import KernelOperator
from sdulearn.core.training_data import TrainingData
from sdulearn.models.pair.problem import PairProblem, Settings, stratified_ranks


def training_data(X, budget=None):
    return TrainingData(X, np.arange(len(X)), CPU, budget)


def operator_on(X, n_centres, gamma, budget=None):
    """The kernel between all rows and the first `n_centres` of them."""
    data = training_data(X, budget)
    return KernelOperator(data, np.arange(len(X)), data[np.arange(n_centres)], gamma)


def pair_problem(X, supervision, **settings):
    """Of two classes, in five folds."""
    rng = np.random.default_rng(0)
    return PairProblem(
        data=training_data(X),
        supervision=supervision,
        labels=check_labels(None, len(X)),
        folds=make_folds(supervision, 5, rng),
        ranks=stratified_ranks(supervision.answers, rng),
        settings=Settings(max_iter=100, **settings),
        rng=rng,
    )
