"""Score a model file on labels or on held-out pairs: clean, attacked and certified."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from sdulearn.commands.class_matching import ClassMatching, match_classes
from sdulearn.commands.evaluator import MAX_ATTACKED_ROWS, Evaluator, Measurement, ScoredRows
from sdulearn.commands.predict import open_model
from sdulearn.commands.truth import (
    class_share,
    held_out_pairs,
    labelled_rows,
    sampling_rng,
    two_classes_from_labels,
)
from sdulearn.errors import InputError, setting
from sdulearn.estimation.accuracy import recall_and_precision
from sdulearn.estimation.assessment import assess
from sdulearn.evaluation.naming import class_indices
from sdulearn.evaluation.scorers import needed_rows, pair_scorer
from sdulearn.supervision.pairs import Supervision
from sdulearn.tabular.spec import TableSpec
from sdulearn.tabular.task import load_task, read_points

# Both rows of every pair are attacked, so their number is limited.
_MAX_ATTACKED_PAIRS = 5000


@dataclass(frozen=True, kw_only=True)
class EvaluateRequest:
    """The arguments of `sdulearn evaluate`."""

    model: Path
    points: Path
    spec: TableSpec
    pairs: Sequence[Path]
    label_column: str | None
    positive: str | None
    trusted: Sequence[str]
    threshold: float | None
    change: str | None
    epsilon: float | None
    norm: str | None
    device: str


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """Rows by true class and by predicted class."""

    classes: list[str]
    true_classes: list[str]
    """What each of `classes` stands for, and then the labels that no class has."""
    entries: NDArray[np.int64] | NDArray[np.float64]
    """(len(true_classes), len(classes)): counts of labelled rows, or else estimated shares."""
    recall: NDArray[np.float64]
    precision: NDArray[np.float64]

    @classmethod
    def of(cls, entries: NDArray[Any], classes: list[str], true_classes: list[str]) -> "Confusion":
        """From square `entries`, in which the labels that no class has are never predicted."""
        recall, precision = recall_and_precision(entries)
        return cls(
            classes=classes,
            true_classes=true_classes,
            entries=entries[:, : len(classes)],
            recall=recall,
            precision=precision[: len(classes)],
        )


@dataclass(frozen=True, kw_only=True)
class PairFigures:
    """How a model of many classes agrees with the answers."""

    precision: float
    recall: float
    share_alike: float
    """The precision of putting all rows in one class."""


@dataclass(frozen=True, kw_only=True)
class EvaluateResult:
    """What `sdulearn evaluate` found."""

    basis: str
    """What the figures come from, in words."""
    withheld_reason: str | None = None
    """Why the pairs give no accuracy, and what to do about it."""
    measurement: Measurement | None = None
    """With a `withheld_reason`, it takes every prediction as right, and counts those that hold."""
    interval: tuple[float, float] | None = None
    """The 95% interval of the clean accuracy, if that is an estimate from pairs."""
    confusion: Confusion | None = None
    matched: dict[str, str] = field(default_factory=dict)
    """For each class that had no name, the label that suits it best."""
    pair_figures: PairFigures | None = None


def evaluate_files(request: EvaluateRequest) -> EvaluateResult:
    """Measure a saved model on a points file, by its labels or by pairs files."""
    _check_request(request)
    model = open_model(request.model, request.spec, device=request.device, trusted=request.trusted)
    has_two_classes = len(model.classes_) == 2
    if request.positive is not None and not has_two_classes:
        raise InputError(
            f"{setting('positive')} names one of two classes, and this model has "
            f"{len(model.classes_)}. Leave it out."
        )
    evaluator = Evaluator(
        model,
        threshold=request.threshold,
        change=request.change,
        epsilon=request.epsilon,
        norm=request.norm,
    )
    if not request.pairs:
        label_column = request.label_column
        points = read_points(request.points, request.spec, label_column=label_column, model=model)
        return _on_labels(evaluator, evaluator.score(points), request)

    task = load_task(request.points, request.pairs, request.spec, model=model)
    rows = evaluator.score(task.points)
    return _on_pairs(evaluator, rows, held_out_pairs(task.answers, rows.X, model))


def _on_labels(evaluator: Evaluator, rows: ScoredRows, request: EvaluateRequest) -> EvaluateResult:
    estimator = evaluator.decider.estimator
    classes = [str(name) for name in estimator.classes_]
    labelled = labelled_rows(rows.points)
    predicted = rows.predicted[labelled]
    if evaluator.decider.has_two_classes:
        truth = two_classes_from_labels(rows.points, labelled, estimator.classes_, request.positive)
        matching = ClassMatching(truth=truth, others=[], matched={})
    else:
        assert rows.points.labels is not None
        matching = match_classes(rows.points.labels[labelled], predicted, estimator)

    true_classes = [matching.matched.get(name, name) for name in classes] + matching.others
    known = np.array([*estimator.classes_, *matching.others], object)
    true = class_indices(matching.truth, known)
    counts = confusion_matrix(true, predicted, labels=np.arange(len(known)))
    basis = f"{len(labelled):,} labelled rows"
    if len(labelled) > MAX_ATTACKED_ROWS and request.change is None:
        basis += f", of which {MAX_ATTACKED_ROWS:,} are attacked"
    if len(labelled) < len(rows.points):
        basis += f"; {len(rows.points) - len(labelled):,} rows with no label were skipped"
    return EvaluateResult(
        basis=basis,
        measurement=evaluator.measure(rows, labelled, matching.truth),
        confusion=Confusion.of(counts, classes, true_classes),
        matched=matching.matched,
    )


def _on_pairs(evaluator: Evaluator, rows: ScoredRows, pairs: Supervision) -> EvaluateResult:
    decider = evaluator.decider
    classes = decider.estimator.classes_
    prior = class_share(pairs, rows.class_scores, decider.estimator)
    # A threshold is the score of class 0. It moves the predictions, and not the model's beliefs.
    logits = rows.class_scores - decider.threshold * np.eye(len(classes))[0]
    assessment = assess(
        rows.X,
        pairs,
        pairs,
        lambda positions: logits[positions],
        judged=(lambda positions: rows.class_scores[positions]) if decider.threshold else None,
        prior=prior,
        rng=sampling_rng(),
    )
    at_random = pairs.drawn_at_random()
    result = EvaluateResult(
        basis=f"{len(at_random.pairs):,} pairs", withheld_reason=assessment.withheld_reason
    )
    if not decider.has_two_classes:
        share_alike = len(at_random.similar) / len(at_random.pairs)
        figures = PairFigures(
            precision=assessment.pair_precision,
            recall=assessment.pair_recall,
            share_alike=share_alike,
        )
        result = replace(result, pair_figures=figures)

    if assessment.reason is None:
        needed, sample = needed_rows(at_random.at_most(_MAX_ATTACKED_PAIRS, sampling_rng()))
        scorer = pair_scorer(sample, n_classes=len(classes), prior=prior)
        scorer = replace(scorer, assessed=assessment.accuracy)
        confusion = None
        if decider.has_two_classes:
            names = [str(name) for name in classes]
            confusion = Confusion.of(scorer.confusion(rows.predicted[needed]), names, names)
        return replace(
            result,
            basis=f"{result.basis}, so every figure is an estimate",
            measurement=evaluator.measure(rows, needed, scorer),
            interval=assessment.interval,
            confusion=confusion,
        )
    if decider.has_two_classes:
        return result
    attacked = sampling_rng().permutation(np.unique(at_random.pairs))[:MAX_ATTACKED_ROWS]
    return replace(
        result,
        basis=f"{result.basis}, and {len(attacked):,} of their rows",
        measurement=evaluator.measure(rows, attacked, classes[rows.predicted[attacked]]),
    )


def _check_request(request: EvaluateRequest) -> None:
    if (not request.pairs) == (request.label_column is None):
        raise InputError(
            f"Give either {setting('pairs')} or {setting('label_column')}, to score the model on."
        )
    if request.change is not None and (request.epsilon is not None or request.norm is not None):
        raise InputError(
            f"{setting('change')} says how far each column may move, so it takes the place of "
            f"{setting('epsilon')} and {setting('norm')}. Give one or the other."
        )
