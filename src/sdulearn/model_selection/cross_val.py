"""`cross_val_pair_score`, and the checks of a user's arguments that `PairSearchCV` shares."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import check_array, get_tags

from sdulearn.core.arrays import ARRAY_CHECKS, from_torch
from sdulearn.core.devices import CPU
from sdulearn.core.errors import warn_data, without_data_warnings
from sdulearn.core.labels import check_labels
from sdulearn.core.pair_arguments import check_supervision
from sdulearn.core.pairs import Supervision
from sdulearn.core.settings import (
    COMMON_RULES,
    COUNT,
    FRACTION,
    check_settings,
    make_generator,
    number,
)
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Matrix
from sdulearn.evaluation.class_share import resolve_prior
from sdulearn.evaluation.risks import check_sets
from sdulearn.expansions.capabilities import ChecksSettings
from sdulearn.model_selection.validation import CrossValidation, Scoring
from sdulearn.models.method import accepted_by

RULES = {
    "n_trials": COUNT,
    "cv": number("a whole number of folds from 2 up", lambda count: count >= 2, Integral),
    "max_pairs": COUNT,
    "attacked_weight": FRACTION,
    "wrong_answers": number("a number from 0 to below 0.5", lambda share: 0 <= share < 0.5),
    "random_state": COMMON_RULES["random_state"],
}


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A user's rows and pairs, checked."""

    X: Matrix
    y: ArrayLike | None
    """The labels, if the estimator learns from them. Naming the classes changes no score."""
    supervision: Supervision
    prior: float | None
    """The share of class 1. None unless the estimator is to learn two classes."""
    median_squared_distance: float
    estimator: Any
    """A clone that is told `prior` and has a seed, so that folds differ in their pairs alone."""
    seed: int

    def cross_validation(self, n_folds: int, max_pairs: int, seed: int) -> CrossValidation:
        return CrossValidation(
            self.X, self.supervision, self.y, n_folds=n_folds, max_pairs=max_pairs, seed=seed
        )


def make_problem(
    estimator: Any, X: ArrayLike, y: ArrayLike | None, sets: dict[str, Any], random_state: Any
) -> Problem:
    """Check the arguments of a fit. `sets` holds the keywords of `check_supervision`."""
    if isinstance(estimator, ChecksSettings):
        estimator._check_settings()
    seed = _as_seed(random_state)
    rows = check_array(from_torch(X), **ARRAY_CHECKS)
    params = estimator.get_params()
    shared: dict[str, Any] = {}
    if params.get("random_state") is None:
        shared["random_state"] = seed

    with without_data_warnings():  # A fit on all the pairs gives them.
        supervision, _ = check_supervision(rows.shape[0], **sets)
        check_sets(supervision)
        if params.get("n_classes") == "auto":  # Once, so that all the folds' models compare.
            counter = clone(estimator).set_params(**accepted_by(estimator, shared))
            counted = counter.fit(rows, y, **supervision.fit_keywords)
            shared["n_classes"] = params["n_classes"] = len(counted.classes_)
        y = from_torch(y) if get_tags(estimator).target_tags.required else None
        data = TrainingData(rows, supervision.rows, CPU)
        prior = None
        if params.get("n_classes", 2) == 2:
            prior = _class_share(params.get("prior"), data, supervision, y, seed)

    shared["prior"] = prior
    return Problem(
        X=rows,
        y=y,
        supervision=supervision,
        prior=prior,
        median_squared_distance=data.median_squared_distance,
        estimator=clone(estimator).set_params(**accepted_by(estimator, shared)),
        seed=seed,
    )


def _class_share(
    given: float | None, data: TrainingData, supervision: Supervision, y: Any, seed: int
) -> float:
    share = resolve_prior(given, data, supervision, np.random.default_rng(seed))
    if given is None and check_labels(y, data.X.shape[0]).signs.sum() < 0:
        # The estimate is the share of the larger class, and the labels say that this is class 0.
        return 1 - share
    return share


def _as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(make_generator(random_state).integers(2**31))


def cross_val_pair_score(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    similar: ArrayLike | None = None,
    dissimilar: ArrayLike | None = None,
    unlabeled: ArrayLike | None = None,
    confidence: ArrayLike | None = None,
    chosen: ArrayLike | None = None,
    cv: int = 5,
    wrong_answers: float = 0.0,
    random_state: Any = None,
) -> NDArray[np.float64]:
    """Estimate an estimator's accuracy on each fold of the pairs, with no labels.

    The estimate is the SD risk under the 0-1 loss. It takes the pairs for random ones, and class 1
    to have the share of the estimator's `prior`, or else to be the larger class. It is unbiased,
    so a small fold may score above 1: read the mean. If the pairs fail the tests of what the
    estimate assumes, a `DataWarning` says so, and the scores serve only to compare estimators.

    With more than two classes, it is the accuracy under the best one-to-one matching of the
    classes, from a latent class model of the answers.

    Parameters
    ----------
    estimator : estimator
        One whose `fit` takes `similar`, `dissimilar` and `unlabeled`. Each fold fits a clone.
    X, y, similar, dissimilar, unlabeled, confidence, chosen
        As in the estimator's `fit`. `y` is used only by one that needs labels, as SemiBoost does.
    cv : int
        Number of folds. No row is on both sides of one.
    wrong_answers : float
        The share of wrong answers, if it is known. The estimate allows for it.
    random_state : int or NumPy generator, optional
        It deals the folds, and seeds an estimator that has no seed.

    Returns
    -------
    scores : array of shape (cv,)

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import SDUClassifier
    >>> from sdulearn.model_selection import cross_val_pair_score
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> scores = cross_val_pair_score(
    ...     SDUClassifier(), X, similar=pairs[same], dissimilar=pairs[~same], random_state=0
    ... )
    >>> print(scores.shape, scores.mean())
    (5,) 0.9...

    References
    ----------
    Shimada, Bao, Sato and Sugiyama, "Classification from pairwise similarities/dissimilarities and
    unlabeled data via empirical risk minimization", Neural Computation 33(5), 2021. The SD risk.
    """
    check_settings({"cv": cv, "wrong_answers": wrong_answers, "random_state": random_state}, RULES)
    sets = {
        "similar": similar,
        "dissimilar": dissimilar,
        "unlabeled": unlabeled,
        "confidence": confidence,
        "chosen": chosen,
    }
    problem = make_problem(estimator, X, y, sets, random_state)
    no_limit = max(len(problem.supervision.pairs), len(problem.supervision.unlabeled))
    validation = problem.cross_validation(cv, no_limit, problem.seed)
    scoring = Scoring(prior=problem.prior, wrong_answers=wrong_answers)
    models = list(validation.fold_models(problem.estimator))
    assessment = validation.assess(models, prior=problem.prior, wrong_answers=wrong_answers)
    reason = assessment.withheld_reason
    if reason is not None:
        warn_data(f"These scores are not to be read as accuracies. {reason}")
    estimates = [scoring.estimate(model, validation.X, held_out) for model, held_out in models]
    return np.array([estimate.clean for estimate in estimates])
