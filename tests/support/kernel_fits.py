"""The parts of a Nyström fit, built directly, for the tests of its steps."""

import numpy as np
import torch
from sdulearn.objectives.likelihoods import PairLikelihood
from sdulearn.solvers.nystrom.context import FitContext
from sdulearn.solvers.nystrom.schedule import SearchSchedule

from sdulearn.core.folds import make_folds
from sdulearn.core.nystrom import KernelOperator
from sdulearn.core.training_data import TrainingData
from sdulearn.models.pair.problem import Settings


def training_data(X, budget=None):
    return TrainingData(X, np.arange(len(X)), torch.device("cpu"), budget)


def operator_on(X, n_centres, gamma, budget=None):
    """The kernel between all rows and the first `n_centres` of them."""
    data = training_data(X, budget)
    return KernelOperator(data, np.arange(len(X)), data[np.arange(n_centres)], gamma)


def context_for(problem, *, gamma=None, alpha=None, **schedule):
    """The context of a small PairClassifier, with any of the schedule's numbers replaced."""
    rng = np.random.default_rng(0)
    return FitContext(
        data=training_data(problem.X),
        supervision=problem.supervision,
        folds=make_folds(problem.supervision, 5, rng),
        make_likelihood=lambda rows, sample, device: PairLikelihood.of(sample, device),
        settings=Settings(gamma=gamma, alpha=alpha, n_components=20, max_iter=100, tol=None),
        rng=rng,
        on_fit=lambda: None,
        schedule=SearchSchedule(**schedule),
    )
