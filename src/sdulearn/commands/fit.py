"""From a points file and pairs files to a model file."""

import math
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
from sdulearn.commands.best_method import AUTO, fit_both
from sdulearn.commands.fit_request import FitRequest, check_request, choose_method
from sdulearn.commands.labels import KnownLabels, known_labels
from sdulearn.commands.review import doubtful_answers
from sdulearn.commands.tune import AccuracyEstimate, MethodTrainer
from sdulearn.errors import MissingCellsWarning
from sdulearn.estimation.reasons import suggests_more_classes
from sdulearn.estimators.pair import PairClassifier
from sdulearn.io.paths import check_outputs
from sdulearn.io.writing import check_format, write_table
from sdulearn.methods.method import accepted_by
from sdulearn.methods.table import METHODS
from sdulearn.persistence.model_file import save
from sdulearn.supervision.pairs import Positions
from sdulearn.tabular.answers import Answers
from sdulearn.tabular.classifier import (
    InputColumns,
    TableClassifier,
    encoder_of,
    input_columns,
    preview_encoding,
    transform_and_count,
    with_estimator,
)
from sdulearn.tabular.counts import CellCounts
from sdulearn.tabular.decisions import Decider, leads
from sdulearn.tabular.explanations import can_explain, column_importances
from sdulearn.tabular.listings import Listing
from sdulearn.tabular.points import Points, read_listing, read_points

# A robust method that is asked for by name, with no --epsilon, trains against the paper's budget.
_DEFAULT_EPSILON = 0.3
# Enough for a person to recognise a class by.
_N_TYPICAL_ROWS = 2


@dataclass(frozen=True, kw_only=True)
class FitResult:
    """What `sdulearn fit` read and learned."""

    points: Points
    answers: Answers
    groups: list[Positions]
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
        write_table(request.review, [doubtful_answers(result.answers, result.class_scores)])
    return result


def fit_model(request: FitRequest) -> FitResult:
    """Read the tables, and fit a method that suits them. Nothing is written."""
    check_request(request)
    points = read_requested_points(request)
    answers = points.read_pairs(
        request.pairs,
        request.options,
        request.first_row,
        request.pair_columns,
        request.answer_options,
    )
    points = points.with_ids(answers.id_column)
    labels = _read_labels(request, points, answers)
    groups = []
    if request.groups is not None:
        groups = _read_listing(request, request.groups, answers, holds="group").groups()
    method = choose_method(request, answers)
    fit = partial(_fit, request, points=points, answers=answers, labels=labels, groups=groups)
    candidates = fit_both(fit, _similar_share(answers)) if method == AUTO else []
    model, trainer = candidates[0].fitted if candidates else fit(method)

    estimator = model.estimator_
    counts = CellCounts()
    X = transform_and_count(model, points, counts)
    class_scores = Decider.of(estimator).class_scores(X)
    return FitResult(
        points=points,
        answers=answers,
        groups=groups,
        n_labels=labels.count,
        columns=input_columns(model),
        n_missing_cells=counts.missing,
        method=trainer.method,
        agreements={candidate.method: candidate.agreement for candidate in candidates},
        model=model,
        has_certificate=isinstance(estimator, Certifiable),
        uses_graph=isinstance(estimator, MayUseGraph) and estimator.uses_graph_,
        epsilon=estimator.epsilon if isinstance(estimator, HasThreat) else 0.0,
        class_scores=class_scores,
        typical_rows=np.argsort(-leads(class_scores), axis=0)[:_N_TYPICAL_ROWS].T,
        class_shares=_class_shares(estimator, class_scores),
        estimate=trainer.estimate_,
        withheld_reason=trainer.withheld_reason_,
        may_have_more_classes=request.n_classes == 2
        and suggests_more_classes(trainer.withheld_code_),
        errors=estimator if isinstance(estimator, EstimatesErrors) else None,
        learner=estimator if isinstance(estimator, LearnsManyClasses) else None,
        importances=_importances(model, X),
    )


def read_requested_points(request: FitRequest) -> Points:
    """The rows of the request's table, or of its folder of pictures."""
    return read_points(
        request.points,
        request.options,
        request.id_column,
        request.label_column,
        embedded=[*request.text, *request.image],
    )


def encode_points(request: FitRequest, points: Points) -> tuple[InputColumns, Matrix]:
    """The columns and the features that `fit_model` would learn from. It needs no pairs."""
    # The estimator is not fitted. It only says on which device texts and pictures are encoded.
    return preview_encoding(_table_model(request, PairClassifier(device=request.device)), points)


def _read_labels(request: FitRequest, points: Points, answers: Answers) -> KnownLabels:
    if request.labels is None:
        return known_labels(points.labels, points.table, request.n_classes)
    listing = _read_listing(request, request.labels, answers, holds="label")
    return known_labels(listing.labels(len(points)), listing.table, request.n_classes)


def _read_listing(request: FitRequest, path: Path, answers: Answers, *, holds: str) -> Listing:
    skips = request.answer_options.skip_unknown_ids
    return read_listing(path, request.options, answers.finder, holds=holds, skip_unknown_ids=skips)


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


def _importances(model: TableClassifier, X: Matrix) -> dict[str, float] | None:
    encoder = encoder_of(model)
    if not can_explain(encoder):
        return None
    return column_importances(Decider.of(model.estimator_), encoder, X).to_dict()


def _fit(
    request: FitRequest,
    method: str,
    points: Points,
    answers: Answers,
    *,
    labels: KnownLabels,
    groups: list[Positions],
) -> tuple[TableClassifier, MethodTrainer]:
    trainer = MethodTrainer(
        method,
        _build_estimator(request, method),
        check_features=answers.check_matching,
        seed=request.seed,
    )
    model = _table_model(request, trainer)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MissingCellsWarning)  # The summary counts them.
        model.fit(points, labels.y, groups=groups or None, **answers.sets)
    trained = model.estimator_
    if labels.classes is not None:
        trained.estimator_.classes_ = labels.classes
    return with_estimator(model, trained.estimator_), trained


def _table_model(request: FitRequest, estimator: Any) -> TableClassifier:
    return TableClassifier(
        estimator,
        scaling=request.scaling,
        ignore=request.ignore,
        categorical=request.categorical,
        keep=request.keep,
        text=request.text,
        image=request.image,
        text_model=request.text_model,
        image_model=request.image_model,
        date_order=request.date_order,
        first_row=request.first_row,
        norm=request.norm,
    )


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
