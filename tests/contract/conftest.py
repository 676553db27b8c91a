"""One suite that every estimator must pass. Add a new estimator to ESTIMATORS."""

from functools import partial

import pytest

from sdulearn import PairClassifier, QSGClassifier

# Small and given settings, to be quick. test_scikit_learn.py tries the defaults too.
SMALL_PAIR = partial(PairClassifier, gamma=0.1, alpha=1e-3, n_components=40, random_state=0)
ESTIMATORS = {
    "pair": SMALL_PAIR,
    "pair-robust": partial(SMALL_PAIR, epsilon=0.3),
    "qsg-atsdu": partial(QSGClassifier, n_steps=40, epsilon=0.1, random_state=0),
}


@pytest.fixture(scope="session", params=ESTIMATORS)
def make(request):
    """A constructor, which takes further settings."""
    return ESTIMATORS[request.param]


@pytest.fixture(scope="session")
def fitted(make, problem):
    return problem.fit(make())
