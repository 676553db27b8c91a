"""cross_val_pair_score."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sdulearn.backend.settings import check_settings
from sdulearn.errors import warn_data
from sdulearn.model_selection._problem import RULES, make_problem
from sdulearn.model_selection.scoring import Scoring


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
