"""One suite that every estimator must pass. Add a new estimator to VARIANTS.

The marks in EXEMPT leave out the estimators to which a test does not apply.
"""

from functools import cache, partial

import pytest

from problems import gaussians, make_problem, three_gaussians
from sdulearn import (
    AdversarialSDUClassifier,
    KernelSGDClassifier,
    PairBoostingClassifier,
    PairClassifier,
    QSGClassifier,
    SDUClassifier,
    SemiBoostClassifier,
)

# Small and given settings, to be quick. ../test_defaults.py tries the defaults.
PAIR = partial(
    PairClassifier, n_classes=2, gamma=0.1, alpha=1e-3, n_components=40, tol=0.02, random_state=0
)
TREES = partial(
    PairBoostingClassifier, n_classes=2, max_leaf_nodes=4, learning_rate=0.4, random_state=0
)
SDU = partial(SDUClassifier, n_components=40, random_state=0)
DESCENT = {"n_steps": 40, "epsilon": 0.1, "random_state": 0}
# One estimator for each way into a fit.
MAIN = {
    "pair": PAIR,
    "pair-trees": TREES,
    "many": partial(PAIR, n_classes=3),
    "su-sl": partial(SDU, risk="su"),
    "semiboost": partial(SemiBoostClassifier, n_estimators=3, random_state=0),
}
# These differ from one of those in their solver. Their tests are marked slow.
VARIANTS = {
    "pair-local": partial(PAIR, local=True, n_components=64),
    "pair-robust": partial(PAIR, epsilon=0.3),
    "many-local": partial(PAIR, n_classes=3, local=True, n_components=64),
    "many-robust": partial(PAIR, n_classes=3, epsilon=0.3),
    "many-trees": partial(TREES, n_classes=3),
    "qsg-atsdu": partial(QSGClassifier, **DESCENT),
    "sgd-sdu": partial(KernelSGDClassifier, **DESCENT),
    "at-sdu": partial(AdversarialSDUClassifier, **DESCENT, attack_steps=2, n_components=16),
    "exact-atsdu": partial(SDU, loss="logistic", epsilon=0.1),
    "sdu-dh": partial(SDU, loss="double-hinge", tol=1e-3),
    "nsu": partial(SDU, risk="nsu"),
    "sconf": partial(SDU, risk="sconf", loss="logistic", correction="abs"),
    "noisy-sd": partial(SDU, risk="noisy-sd"),
}
ESTIMATORS = MAIN | VARIANTS
MANY_CLASSES = {name for name in ESTIMATORS if name.startswith("many")}
EXEMPT = {
    "pairs": {"semiboost"},
    "kernel": {"semiboost", "pair-trees", "many-trees"},
    "two_classes": MANY_CLASSES,
    "many_classes": ESTIMATORS.keys() - MANY_CLASSES,
    "before_solver": VARIANTS.keys(),
    "after_solver": {"at-sdu", "exact-atsdu", "sdu-dh", "nsu", "sconf", "noisy-sd"},
}


def pytest_generate_tests(metafunc):
    if "make" not in metafunc.fixturenames:
        return
    marks = [mark.name for mark in metafunc.definition.iter_markers()]
    exempt = {name for mark in marks for name in EXEMPT.get(mark, ())}
    cases = [
        pytest.param(make, id=name, marks=[pytest.mark.slow] if name in VARIANTS else [])
        for name, make in ESTIMATORS.items()
        if name not in exempt
    ]
    metafunc.parametrize("make", cases)


@pytest.fixture(autouse=True)
def _short_search(short_search):
    """For every test, since some compare their fits with `fitted` bit for bit."""


@pytest.fixture
def draw(make):
    """Draws rows of as many classes as `make` learns. That is a constructor that takes settings."""
    return _draw_for(make)


@pytest.fixture
def problem(draw):
    return make_problem(draw=draw)


@pytest.fixture
def fitted(make):
    """`make()` fitted on `problem`."""
    return _fitted(make)


def _draw_for(make):
    return three_gaussians if make.keywords.get("n_classes") == 3 else gaussians


@cache
def _fitted(make):
    return make_problem(draw=_draw_for(make)).fit(make())
