"""`PairSearchCV`, and its search space: the user's own, or else that of the method table."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import optuna
from numpy.typing import ArrayLike, NDArray
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sdulearn.core.errors import InputError, suggestion
from sdulearn.core.labels import accuracy_on_known
from sdulearn.core.settings import check_settings
from sdulearn.evaluation.assessment import warn_of_assessment
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.evaluation.metrics import class_logits
from sdulearn.expansions.capabilities import (
    Certifiable,
    HasClassShare,
    KnowsItsData,
    Probabilistic,
    own_epsilon,
    own_norm,
)
from sdulearn.model_selection.cross_val import RULES, Problem, make_problem
from sdulearn.model_selection.sampler import make_pruner
from sdulearn.model_selection.search import Search, quiet_optuna
from sdulearn.model_selection.validation import CrossValidation, NoFoldsError, Scoring
from sdulearn.models.method import accepted_by
from sdulearn.models.method_table import METHODS
from sdulearn.models.spaces import Choices, Range, SearchSpace, range_or_choices

# With more pairs than this, the accuracy is estimated on five folds, and otherwise on three.
_MIN_PAIRS_FOR_FIVE_FOLDS = 100

# As multiples of 1 over the median squared distance, since users' rows have no common scale.
_MIN_GAMMA = 0.05
_MAX_GAMMA = 10.0


def _if_estimator_is(capability: type) -> Any:
    return available_if(lambda search: isinstance(search.estimator, capability))


class PairSearchCV(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Tune an estimator with Optuna, by its accuracy on held-out pairs. It needs no labels.

    The folds share no row. The first 12 trials cover each range evenly, the later ones come from
    TPE, and a trial whose first folds are poor is pruned. Then the best settings are fitted on
    all pairs. This is the search that the pipeline's tune stage and `sdulearn fit` run.

    Parameters
    ----------
    estimator : estimator
        One whose `fit` takes `similar`, `dissimilar` and `unlabeled`. If its `epsilon` is above 0,
        every trial is also scored under an attack of that size.
    search_space : dict, optional
        For each parameter, a list of choices, an Optuna distribution, or a range as in
        params.yaml: `{"low": 1e-3, "high": 1, "log": True}`. By default the built-in method's
        space, with gamma scaled to the distances in `X`.
    n_trials : int
        The number of settings to try.
    cv : int
        Number of folds.
    max_pairs : int
        The search uses at most this many pairs, and as many unlabeled rows.
    attacked_weight : float
        The weight of attacked beside clean accuracy. Near 1, the constant answer tends to win.
    wrong_answers : float
        The share of wrong answers, if it is known. The score allows for it.
    cheaper : dict, optional
        Parameters that hold during the search only, to make it quick.
    random_state : int or NumPy generator, optional
        It deals the folds, picks the trials, and seeds an estimator that has no seed.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    best_estimator_ : estimator
        A clone with `best_params_`, fitted on all pairs. It is the model to attack and to save.
    best_params_ : dict
    best_score_ : float
        The best trial's score. It was picked for being high, so it flatters the model.
    accuracy_ : float
        The clean accuracy of the best settings, estimated on folds that are dealt anew. It assumes
        that the classes are named correctly. NaN where it cannot be trusted.
    accuracy_interval_ : (float, float)
        Its 95% interval.
    withheld_reason_ : str or None
        Why those are NaN, and what to do about it. A `DataWarning` says the same.
    withheld_code_ : str or None
        A short name of that reason, for programs.
    study_ : optuna.Study
        Every trial. `study_.trials_dataframe()` is a table of them.
    classes_ : array of shape (n_classes,)

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sdulearn import SDUClassifier
    >>> from sdulearn.model_selection import PairSearchCV
    >>> X, y = make_blobs([200, 400], centers=[[-2, 0], [2, 0]], random_state=0)
    >>> pairs = np.arange(400).reshape(-1, 2)
    >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
    >>> space = {"alpha": {"low": 1e-3, "high": 1, "log": True}, "gamma": [0.03, 0.3]}
    >>> search = PairSearchCV(SDUClassifier(), space, n_trials=5, random_state=0)
    >>> search = search.fit(X, similar=pairs[same], dissimilar=pairs[~same])
    >>> sorted(search.best_params_)
    ['alpha', 'gamma']
    >>> search.accuracy_, search.score(X, y)  # Estimated without labels, and true.
    (0.9..., 0.9...)

    References
    ----------
    Akiba, Sano, Yanase, Ohta and Koyama, "Optuna: a next-generation hyperparameter optimization
    framework", KDD 2019.
    """

    def __init__(
        self,
        estimator: Any,
        search_space: Mapping[str, Any] | None = None,
        *,
        n_trials: int = 30,
        cv: int = 3,
        max_pairs: int = 10_000,
        attacked_weight: float = 0.25,
        wrong_answers: float = 0.0,
        cheaper: Mapping[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.search_space = search_space
        self.n_trials = n_trials
        self.cv = cv
        self.max_pairs = max_pairs
        self.attacked_weight = attacked_weight
        self.wrong_answers = wrong_answers
        self.cheaper = cheaper
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        similar: ArrayLike | None = None,
        dissimilar: ArrayLike | None = None,
        unlabeled: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
        chosen: ArrayLike | None = None,
    ) -> Self:
        """Search, and fit the best settings. The arguments are those of the estimator's `fit`."""
        check_settings(self.get_params(deep=False), RULES)
        sets = {"similar": similar, "dissimilar": dissimilar, "unlabeled": unlabeled}
        if confidence is not None:
            sets["confidence"] = confidence
        if chosen is not None:
            sets["chosen"] = chosen
        problem = make_problem(self.estimator, X, y, sets, self.random_state)

        validation = problem.cross_validation(self.cv, self.max_pairs, problem.seed)
        search = self._make_search(problem, validation)
        best = search.lead(verbose=self.verbose)

        seed = {"random_state": problem.estimator.get_params().get("random_state")}
        final = clone(self.estimator).set_params(**accepted_by(self.estimator, seed))
        self.best_estimator_ = final.set_params(**best.params).fit(X, y, **sets)
        self.classes_ = self.best_estimator_.classes_
        self.best_params_ = best.params
        self.best_score_ = best.values[0]
        self.study_ = search.study
        self._estimate_accuracy(problem, validation, best.params)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """The score of each row. Above 0 means `classes_[1]`."""
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the rows whose class `y` gives. -1, None and NaN are skipped."""
        return accuracy_on_known(self.predict(X), y, sample_weight)

    @_if_estimator_is(KnowsItsData)  # type: ignore[untyped-decorator]
    def is_outside_data(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Whether each row lies so far outside the training data that its prediction is a guess."""
        check_is_fitted(self)
        return self.best_estimator_.is_outside_data(X)

    @_if_estimator_is(Probabilistic)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The probability of each class, in the order of `classes_`."""
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    @_if_estimator_is(Certifiable)  # type: ignore[untyped-decorator]
    def certified_radius(self, X: ArrayLike, *, norm: str | None = None) -> NDArray[np.float64]:
        """For each row, a distance within which no change can flip its prediction."""
        check_is_fitted(self)
        return self.best_estimator_.certified_radius(X, norm=norm)

    def _make_search(self, problem: Problem, validation: CrossValidation) -> Search:
        if self.search_space is None:
            space = _default_space(self.estimator, problem.median_squared_distance)
        else:
            space = _checked_space(self.search_space, self.estimator)
        scoring = Scoring(
            prior=problem.prior,
            wrong_answers=self.wrong_answers,
            epsilon=own_epsilon(self.estimator),
            norm=own_norm(self.estimator),
            attacked_weight=self.attacked_weight,
        )

        def objective(trial: optuna.Trial, settings: dict[str, Any]) -> float:
            candidate = self._candidate(problem, settings)
            return validation.run_trial(trial, candidate, scoring).for_optuna()

        with quiet_optuna():
            study = optuna.create_study(
                study_name=type(self.estimator).__name__, direction="maximize", pruner=make_pruner()
            )
        return Search(
            study=study, space=space, objective=objective, n_trials=self.n_trials, seed=problem.seed
        )

    def _candidate(self, problem: Problem, settings: dict[str, Any]) -> Any:
        return clone(problem.estimator).set_params(**{**settings, **(self.cheaper or {})})

    def _estimate_accuracy(
        self, problem: Problem, searched: CrossValidation, settings: dict[str, Any]
    ) -> None:
        """Score other folds than those that chose the settings, to count less of their luck."""
        n_folds = 5 if len(problem.supervision.pairs) > _MIN_PAIRS_FOR_FIVE_FOLDS else 3
        candidate = self._candidate(problem, settings)
        seed = problem.seed + 1
        try:
            validation = problem.cross_validation(n_folds, self.max_pairs, seed)
            candidate.set_params(**accepted_by(candidate, {"random_state": seed}))
        except NoFoldsError:
            validation = searched
        has_two_classes = len(self.classes_) == 2
        assessment = validation.assess(
            validation.fold_models(candidate),
            prior=problem.prior if has_two_classes else None,
            wrong_answers=self.wrong_answers,
        )
        self.accuracy_ = assessment.accuracy
        self.accuracy_interval_ = assessment.interval
        self.withheld_reason_ = assessment.withheld_reason
        self.withheld_code_ = assessment.withheld_code
        warn_of_assessment(assessment, self._class_shares(problem, validation))

    @ignoring_outside_rows()
    def _class_shares(self, problem: Problem, validation: CrossValidation) -> NDArray[np.float64]:
        final = self.best_estimator_
        prior = final.prior_ if isinstance(final, HasClassShare) else problem.prior
        if len(self.classes_) == 2 and prior is not None:
            return np.array([1 - prior, prior])
        predicted = class_logits(final, validation.X).argmax(axis=1)
        return np.bincount(predicted, minlength=len(self.classes_)) / len(predicted)


def _default_space(estimator: Any, median_squared_distance: float) -> SearchSpace:
    """The space of the built-in method that the estimator is, or else of another of its class."""
    params = estimator.get_params()
    related = [row for row in METHODS.values() if isinstance(estimator, row.estimator_class())]
    same = [row for row in related if all(params[k] == v for k, v in row.fixed.items())]
    # Of the rows that match, the one that fixes most describes the estimator best.
    candidates = sorted(same, key=lambda row: -len(row.fixed)) or related
    if not candidates or not candidates[0].search:
        raise InputError(
            f"There is no built-in search for a {type(estimator).__name__}, which may tune itself. "
            "Fit it as it is, or give search_space."
        )
    space = dict(candidates[0].search)
    if "gamma" in space:
        space["gamma"] = Range(
            low=_MIN_GAMMA / median_squared_distance,
            high=_MAX_GAMMA / median_squared_distance,
            log=True,
        )
    return space


def _checked_space(given: Any, estimator: Any) -> SearchSpace:
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"search_space is {given!r}. Map each parameter to its values.")
    known = estimator.get_params()
    space = {}
    for name, values in given.items():
        if name not in known:
            kind = type(estimator).__name__
            raise InputError(f"A {kind} has no parameter {name}. {suggestion(str(name), known)}")
        try:
            space[name] = _read_values(values)
        except ValidationError as error:
            raise InputError(
                f"search_space[{name!r}] is {values!r} ({error.errors()[0]['msg']}). Give a list "
                "of choices, {'low': ..., 'high': ..., 'log': ...}, or an Optuna distribution "
                "with no step."
            ) from None
    return space


def _read_values(values: Any) -> Range | Choices:
    match values:
        case list():
            return Choices(choices=values)
        case CategoricalDistribution():
            return Choices(choices=list(values.choices))
        case FloatDistribution(step=None):
            return Range(low=values.low, high=values.high, log=values.log)
        case IntDistribution(step=1):
            return Range(low=values.low, high=values.high, log=values.log, whole=True)
        case _:
            return range_or_choices(values)
