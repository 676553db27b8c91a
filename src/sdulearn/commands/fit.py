"""From a points file and pairs files to a model file, and a review of the doubtful answers."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from sdulearn.backend.arrays import Matrix
from sdulearn.capabilities import (
    Certifiable,
    ChecksSettings,
    EstimatesErrors,
    HasClassShare,
    HasThreat,
    LearnsManyClasses,
    MayUseGraph,
)
from sdulearn.commands.fit_request import FitRequest, check_request, choose_method, known_labels
from sdulearn.commands.training import (
    AUTO,
    AUTO_METHODS,
    AccuracyEstimate,
    Trained,
    train,
    train_better,
)
from sdulearn.errors import MissingCellsWarning
from sdulearn.estimation.reasons import suggests_more_classes
from sdulearn.io.paths import check_outputs
from sdulearn.io.writing import check_format, write_table
from sdulearn.methods.method import accepted_by
from sdulearn.methods.table import METHODS
from sdulearn.persistence.model_file import save
from sdulearn.supervision.pairs import Positions
from sdulearn.tabular.answers import Answers, AnswerTable
from sdulearn.tabular.classifier import TableClassifier, table_model
from sdulearn.tabular.decisions import Decider, leads
from sdulearn.tabular.encoder import Encoder, InputColumns
from sdulearn.tabular.explanations import can_explain, column_importances
from sdulearn.tabular.task import Task

# A robust method that is asked for by name, with no --epsilon, trains against the paper's budget.
_DEFAULT_EPSILON = 0.3
# Enough for a person to recognise a class by.
_N_TYPICAL_ROWS = 2

# If the model contradicts fewer answers, those that it supports least make up this number.
_MIN_REVIEWED = 20


@dataclass(frozen=True, kw_only=True)
class FitResult:
    """What `sdulearn fit` read and learned."""

    task: Task
    n_labels: int
    columns: InputColumns
    n_missing_cells: int
    method: str
    agreements: dict[str, float]
    """If methods were compared: the share of held-out answers that each predicts, or NaN."""
    model: TableClassifier
    has_certificate: bool
    uses_graph: bool
    epsilon: float
    """The budget that the model was trained for, or 0."""
    class_scores: NDArray[np.float64]
    """(n_rows, n_classes), of the points."""
    typical_rows: Positions
    """(n_classes, a few): the points that are most clearly of each class."""
    class_shares: NDArray[np.float64]
    """Of each of the model's `classes_`."""
    estimate: AccuracyEstimate | None
    withheld_reason: str | None
    """Why there is no estimate, and what to do about it."""
    may_have_more_classes: bool
    """Whether two classes were assumed, and more would explain why there is no estimate."""
    errors: EstimatesErrors | None
    """The estimator, if it estimates recall, precision and the rates of wrong answers."""
    learner: LearnsManyClasses | None
    """The estimator, if it reports on held-out pairs and labels."""
    importances: dict[str, float] | None
    """Each column's share of the scores' movement, the largest first. None if they are too many."""


def fit_files(request: FitRequest) -> FitResult:
    """Fit a model, and write it and the review."""
    inputs = [request.points, *request.pairs, request.labels, request.groups]
    check_outputs([request.output, request.review], inputs)
    if request.review:
        check_format(request.review)
    result = fit_model(request)
    save(result.model, request.output)
    if request.review:
        write_table(request.review, [_doubtful_answers(result.task.answers, result.class_scores)])
    return result


def fit_model(request: FitRequest) -> FitResult:
    """Read the tables, and fit a method that suits them. Nothing is written."""
    check_request(request)
    task = request.load_task()
    labels = known_labels(task.labels, task.labels_table, request.n_classes)
    method = choose_method(request, task.answers)
    candidates = AUTO_METHODS if method == AUTO else [method]
    # Wrong settings are refused before the encoding, which may take long.
    estimators = {name: _build_estimator(request, name) for name in candidates}
    # The summary counts the missing cells.
    with warnings.catch_warnings(action="ignore", category=MissingCellsWarning):
        encoder, X = task.encode(request.device)

    def fit(name: str) -> Trained:
        sets = task.answers.sets | ({"groups": task.groups} if task.groups else {})
        return train(name, estimators[name], X, labels.y, seed=request.seed, **sets)

    if method == AUTO:
        trained, agreements = train_better(fit, _similar_share(task.answers))
    else:
        trained, agreements = fit(method), {}
    estimator = trained.estimator
    if labels.classes is not None:
        estimator.classes_ = labels.classes
    model = table_model(estimator, encoder.encoder_, request.spec, norm=request.norm)

    class_scores = Decider.of(estimator).class_scores(X)
    return FitResult(
        task=task,
        n_labels=labels.count,
        columns=encoder.encoder_.input_columns,
        n_missing_cells=encoder.n_missing_cells_,
        method=trained.method,
        agreements=agreements,
        model=model,
        has_certificate=isinstance(estimator, Certifiable),
        uses_graph=isinstance(estimator, MayUseGraph) and estimator.uses_graph_,
        epsilon=estimator.epsilon if isinstance(estimator, HasThreat) else 0.0,
        class_scores=class_scores,
        typical_rows=np.argsort(-leads(class_scores), axis=0)[:_N_TYPICAL_ROWS].T,
        class_shares=_class_shares(estimator, class_scores),
        estimate=trained.estimate,
        withheld_reason=trained.withheld_reason,
        may_have_more_classes=request.n_classes == 2
        and suggests_more_classes(trained.withheld_code),
        errors=estimator if isinstance(estimator, EstimatesErrors) else None,
        learner=estimator if isinstance(estimator, LearnsManyClasses) else None,
        importances=_importances(estimator, encoder.encoder_, X),
    )


def _similar_share(answers: Answers) -> float:
    """Of the answers to random pairs, or NaN if there are none."""
    at_random = answers.alike[~answers.chosen]
    return float(at_random.mean()) if len(at_random) else math.nan


def _class_shares(estimator: Any, class_scores: NDArray[np.float64]) -> NDArray[np.float64]:
    if isinstance(estimator, LearnsManyClasses):
        return estimator.class_shares_
    if isinstance(estimator, HasClassShare):
        return np.array([1 - estimator.prior_, estimator.prior_])
    return np.bincount(class_scores.argmax(axis=1), minlength=2) / len(class_scores)


def _importances(estimator: Any, encoder: Encoder, X: Matrix) -> dict[str, float] | None:
    if not can_explain(encoder):
        return None
    return column_importances(Decider.of(estimator), encoder, X).to_dict()


def _build_estimator(request: FitRequest, method: str) -> Any:
    epsilon = request.epsilon
    if epsilon is None:
        epsilon = _DEFAULT_EPSILON if request.method == method else 0.0
    estimator = METHODS[method].build(
        prior=request.prior,
        epsilon=epsilon,
        norm=request.norm,
        device=request.device,
        seed=request.seed,
    )
    offered = {"verbose": request.verbose, "norm": request.norm, "n_classes": request.n_classes}
    estimator.set_params(**accepted_by(estimator, offered))
    if isinstance(estimator, ChecksSettings):
        estimator._check_settings()
    return estimator


def _doubtful_answers(answers: Answers, class_scores: NDArray[np.float64]) -> pd.DataFrame:
    """The answers that the (n_rows, n_classes) scores contradict, the most firmly so first.

    Each has its file if there are several, its line, and its `support`: the probability that it is
    right less the probability that it is wrong, if the softmax of the scores gives the classes'
    probabilities.
    """
    chance_alike = softmax(class_scores, axis=1)[answers.pairs].prod(axis=1).sum(axis=1)
    support = np.where(answers.alike, 1, -1) * (2 * chance_alike - 1)
    n_reviewed = max((support < 0).sum(), _MIN_REVIEWED)
    order = np.argsort(support, kind="stable")[:n_reviewed]

    review = pd.concat([_as_typed(part) for part in answers.tables]).iloc[order]
    if len(answers.tables) == 1:
        review = review.drop(columns="file")
    index_words = {part.table.index_word for part in answers.tables}
    index_word = index_words.pop() if len(index_words) == 1 else "line"
    return review.assign(**{index_word: review.index}, support=support[order].round(4))


def _as_typed(part: AnswerTable) -> pd.DataFrame:
    """One file's answers, with their lines as the index."""
    typed = part.table.cells
    review = typed.iloc[:, :2].set_axis(["first", "second"], axis=1)
    has_answer_column = typed.shape[1] == 3
    if has_answer_column:
        review["answer"] = typed.iloc[:, 2]
    else:
        review["answer"] = np.where(part.alike, "similar", "dissimilar")
    return review.assign(file=part.table.source)
