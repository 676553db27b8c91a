"""`sdulearn evaluate`: clean, attacked and certified accuracy, on labels or on held-out pairs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix
from typer import echo

from sdulearn.attacks.limits import ChangeLimits
from sdulearn.cli.layout import Line, aligned, grid, listed, pair_figures, percent, with_interval
from sdulearn.cli.options import Evaluate
from sdulearn.cli.predict import OpenedModel
from sdulearn.cli.truth import (
    class_share,
    has_trained_on,
    held_out_pairs,
    match_many_classes,
    match_two_classes,
)
from sdulearn.core.errors import InputError, warn_data
from sdulearn.core.types import Matrix, Positions
from sdulearn.evaluation.accuracy import recall_and_precision
from sdulearn.evaluation.assessment import assess
from sdulearn.evaluation.evaluate import AttackPlan, Truth, evaluate_model
from sdulearn.evaluation.measurement import Measurement
from sdulearn.evaluation.metrics import Metrics
from sdulearn.evaluation.reasons import Reason
from sdulearn.evaluation.scorers import needed_rows, pair_scorer
from sdulearn.expansions.capabilities import own_epsilon
from sdulearn.tables.classifier import norm_of
from sdulearn.tables.ids import Points
from sdulearn.tables.io.raw_table import RawTable
from sdulearn.tables.task import Task, load_task, read_points

# The attacks take most of the time, and this many rows give a figure to about two points.
_MAX_ATTACKED_ROWS = 2000
# Both rows of every pair are attacked, so their number is limited.
_MAX_ATTACKED_PAIRS = 5000
# For a model that was trained for no budget: a small change, in the units of any scaling.
_DEFAULT_EPSILON = 0.1
# A balanced accuracy this far below one half is unlikely to be chance.
_MIN_BALANCED_ACCURACY = 0.45
# A matrix of more classes would be wider than a screen.
_MAX_CLASSES_IN_MATRIX = 12
_GIVE_ONE = "Give either --pairs or --label-column, to score the model on."
_OF_PREDICTIONS = "The figures below count the predictions that hold, right or wrong"


def evaluate(options: Evaluate) -> None:
    if options.pairs and options.label_column is not None:
        raise InputError(_GIVE_ONE)
    if options.change and (options.epsilon is not None or options.norm is not None):
        raise InputError(
            "--change says how far each column may move, so it takes the place of --epsilon and "
            "--norm. Give one or the other."
        )
    evaluator = _Evaluator(options)
    model, spec = evaluator.model, options.spec
    if options.positive is not None and len(model.classes_) != 2:
        raise InputError(
            f"--positive names one of two classes, and this model has {len(model.classes_)}. Leave "
            "it out."
        )
    if options.pairs:
        lines = evaluator.on_pairs(load_task(options.points, options.pairs, spec, model=model))
    elif options.label_column is None:
        lines = evaluator.on_rows(read_points(options.points, spec, model=model))
    else:
        points = read_points(options.points, spec, label_column=options.label_column, model=model)
        lines = evaluator.on_labels(points)
    echo(aligned(list(lines)))


class _Evaluator(OpenedModel):
    """The threat is the model's `limits`, or else a ball. By default it is the one trained for."""

    def __init__(self, options: Evaluate) -> None:
        super().__init__(options)
        self._options = options
        self._classes = [str(name) for name in self.model.classes_]
        estimator = self.model.estimator_
        usual_epsilon = own_epsilon(estimator) or _DEFAULT_EPSILON
        # Another threshold makes other predictions than those that were measured.
        self._measured = None if options.threshold else Measurement.stored_in(estimator)
        self._ball = AttackPlan(
            epsilon=usual_epsilon if options.epsilon is None else options.epsilon,
            norm=options.norm or norm_of(self.model),
            fixed=self.encoder.discrete_features,
            max_rows=_MAX_ATTACKED_ROWS,
        )

    def on_labels(self, points: Points) -> Iterator[Line]:
        assert points.labels is not None
        X = self.encoder.transform(points.table)
        # They are shuffled, because the attacks take the first of them.
        rows = _rng().permutation(np.flatnonzero(pd.notna(points.labels)))
        if not len(rows):
            raise InputError(
                f"No row of {points.table.source} has a label. Add some, or use --pairs."
            )
        basis = f"{len(rows):,} labelled rows"
        if len(rows) > _MAX_ATTACKED_ROWS and self.limits is None:
            basis += f", of which {_MAX_ATTACKED_ROWS:,} are attacked"
        if len(rows) < len(points):
            basis += f"; {len(points) - len(rows):,} rows with no label were skipped"
        yield "Scored on", basis

        classes = self.model.classes_
        predicted = self.rule.class_scores(X).argmax(axis=1)[rows]
        matched: dict[str, str] = {}
        others: list[str] = []
        if self.rule.has_two_classes:
            true = match_two_classes(points, rows, classes, self._options.positive)
            truth = classes[true]
        else:
            estimator = self.rule.estimator
            true, matched, others = match_many_classes(points.labels[rows], predicted, estimator)
            truth = np.array([*classes, *others], object)[true]
        if matched:
            matches = listed([f"{name} as {label}" for name, label in matched.items()])
            caveat = (
                "These classes had no names, so they got the labels under which most rows are "
                "right. That flatters a model if the rows are few"
            )
            yield "Matched", f"{matches}. {caveat}"
        true_classes = [matched.get(name, name) for name in self._classes] + others
        counts = confusion_matrix(true, predicted, labels=np.arange(len(true_classes)))
        metrics = self._measure(points.table, X, rows, truth)
        yield from self._accuracy(metrics, None, _confusion(counts, self._classes, true_classes))
        yield from self._robustness(metrics)

    def on_rows(self, points: Points) -> Iterator[Line]:
        """With no truth but the accuracy that was measured for the model."""
        if self._measured is None:
            raise InputError(_GIVE_ONE)
        X = self.encoder.transform(points.table)
        rows = _rng().permutation(len(points))[:_MAX_ATTACKED_ROWS]
        yield "Scored on", f"the model's own check, and {len(rows):,} rows"
        yield "Clean", f"{self._measured}. {_OF_PREDICTIONS}"
        yield from self._robustness(
            self._measure(points.table, X, rows, self.rule.predict(X[rows]))
        )

    def on_pairs(self, task: Task) -> Iterator[Line]:
        rule, classes, table = self.rule, self.model.classes_, task.points.table
        X = self.encoder.transform(table)
        if self._measured and (task.answers.chosen.all() or has_trained_on(task, X, self.model)):
            yield from self.on_rows(task.points)
            return
        scores = rule.class_scores(X)
        pairs = held_out_pairs(task, X, self.model)
        prior = class_share(pairs, scores, rule.estimator)
        # A threshold is the score of class 0. It moves the predictions, not the model's beliefs.
        logits = scores - rule.threshold * np.eye(len(classes))[0]
        assessment = assess(
            X,
            pairs,
            pairs,
            lambda positions: logits[positions],
            judged=(lambda positions: scores[positions]) if rule.threshold else None,
            prior=prior,
            rng=_rng(),
        )
        at_random = pairs.drawn_at_random()
        basis = f"{len(at_random.pairs):,} pairs"
        agreement = []
        if has_trained_on(task, X, self.model):
            assessment = assessment.withheld(Reason.TRAINED_ON)
        elif not rule.has_two_classes:
            figures = pair_figures(assessment.pair_precision, assessment.pair_recall)
            constant = percent(len(at_random.similar) / len(at_random.pairs))
            agreement = [("Pairs", f"{figures}. One class for all rows gets {constant} and 100%")]

        withheld = f"not estimated. {assessment.withheld_reason}"
        if self._measured is not None:
            agreement.append(("Measured", str(self._measured)))
        if assessment.reason is None:
            rows, sample = needed_rows(at_random.at_most(_MAX_ATTACKED_PAIRS, _rng()))
            scorer = pair_scorer(sample, n_classes=len(classes), prior=prior)
            scorer = replace(scorer, assessed=assessment.accuracy)
            confusion = None
            if rule.has_two_classes:
                shares = scorer.confusion(scores[rows].argmax(axis=1))
                confusion = _confusion(shares, self._classes, self._classes)
            metrics = self._measure(table, X, rows, scorer)
            yield "Scored on", f"{basis}, so every figure is an estimate"
            yield from agreement
            yield from self._accuracy(metrics, assessment.interval, confusion)
            yield from self._robustness(metrics)
        elif rule.has_two_classes:
            yield "Scored on", basis
            yield from agreement
            yield "Clean", withheld
        else:
            rows = _rng().permutation(np.unique(at_random.pairs))[:_MAX_ATTACKED_ROWS]
            predicted = classes[scores[rows].argmax(axis=1)]
            yield "Scored on", f"{basis}, and {len(rows):,} of their rows"
            yield from agreement
            yield "Clean", f"{withheld} {_OF_PREDICTIONS}"
            yield from self._robustness(self._measure(table, X, rows, predicted))

    def _measure(self, table: RawTable, X: Matrix, rows: Positions, truth: Truth) -> Metrics:
        """The figures on some `rows`, whose classes `truth` tells."""
        rule, X = self.rule, X[rows]
        plan: AttackPlan | ChangeLimits = self._ball
        if self.limits is not None:
            plan = self.limits.encode(table.take(rows), X)
        metrics = evaluate_model(rule.estimator, X, truth, plan, threshold=rule.threshold).metrics
        if rule.has_two_classes and metrics.balanced < _MIN_BALANCED_ACCURACY:
            warn_data(
                "The model is worse than chance here, so its classes may be named the other way "
                "round."
            )
        return metrics

    def _accuracy(
        self, metrics: Metrics, interval: tuple[float, float] | None, confusion: str | None
    ) -> Iterator[Line]:
        threshold = self._options.threshold
        if threshold is not None:
            yield "Threshold", f"class {self._classes[1]} above a probability of {threshold:g}"
        context = f"balanced {metrics.balanced:.1%}, constant {metrics.constant:.1%}"
        yield "Clean", f"{with_interval(metrics.clean, interval)}; {context}"
        if confusion is not None:
            yield "Confusion", confusion
        if metrics.one_class:
            yield "Doubt", "the model predicts one class for nearly every row"
        elif metrics.clean <= metrics.constant and threshold is None:
            yield "Doubt", "always answering the largest class is at least as accurate"

    def _robustness(self, metrics: Metrics) -> Iterator[Line]:
        ball = self._ball
        if self.limits is None:
            yield "Budget", f"{ball.norm} {ball.epsilon:g}, in {self.encoder.units(ball.norm)}"
            yield "Attacked", self._attacks_in_ball(metrics)
        else:
            yield "Budget", f"{self.limits}, and no other column"
            yield "Attacked", f"{metrics.worst:.1%} survive an attack within these limits"
        if metrics.certified is None:
            yield "Certified", "this model has no certificate"
        else:
            yield "Certified", percent(metrics.certified)

    def _attacks_in_ball(self, metrics: Metrics) -> str:
        # Every row survives an attack that may move nothing, which shows nothing.
        if not self.encoder.has_numbers:
            return "not run. The model reads only categories and dates, which --change can move"
        if metrics.worst is None:
            return (
                "not run. A model with no gradient is attacked only with labels, on a table of "
                "numbers"
            )
        if metrics.box is not None and metrics.pgd is None:
            return f"{metrics.box:.1%} by a black-box attack on {self._ball.black_box_rows} rows"
        by_attack = {
            "FGSM": metrics.fgsm,
            "PGD": metrics.pgd,
            "Carlini-Wagner": metrics.cw,
            "black-box": metrics.box,
        }
        each = [f"{name} {share:.1%}" for name, share in by_attack.items() if share is not None]
        text = f"{metrics.worst:.1%} survive all of: {', '.join(each)}"
        if len(self._ball.fixed):
            text += ". They move only numbers. --change moves categories and dates too"
        return text


def _rng() -> np.random.Generator:
    """A fixed seed, so that the same files always give the same sample and the same figures."""
    return np.random.default_rng(0)


def _confusion(entries: NDArray[Any], classes: list[str], true_classes: list[str]) -> str:
    """A square matrix of counts or estimated shares, by true class and by predicted class.

    `true_classes` says what each of `classes` stands for, and then which labels no class has.
    """
    recall, precision = (list(map(percent, shares)) for shares in recall_and_precision(entries))
    n_classes = len(classes)
    is_counted = entries.dtype.kind == "i"
    entries = entries[:, :n_classes]
    if n_classes <= _MAX_CLASSES_IN_MATRIX:
        rows = [["true \\ predicted", *classes, "recall"]]
        for name, row, found in zip(true_classes, entries, recall, strict=True):
            rows.append([name, *(f"{one:,}" if is_counted else percent(one) for one in row), found])
        return grid([*rows, ["precision", *precision[:n_classes], ""]])

    # A line for each true class, with the wrong class that its rows get most often.
    rows = [["true", "class", "rows", "recall", "precision", "mistaken for"]]
    for index, (name, counts) in enumerate(zip(true_classes, entries, strict=True)):
        own, own_precision = (classes[index], precision[index]) if index < n_classes else ("-", "-")
        mistakes = np.where(np.arange(n_classes) == index, 0, counts)
        worst = f"{classes[mistakes.argmax()]} ({mistakes.max():,})" if mistakes.any() else "-"
        rows.append([name, own, f"{counts.sum():,}", recall[index], own_precision, worst])
    return grid(rows)
