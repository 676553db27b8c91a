"""`sdulearn fit`: choose a method that suits the answers, train it, and write the model."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import clone
from typer import echo

from sdulearn.asking.asked import AskedPairs
from sdulearn.asking.group_names import names_beside
from sdulearn.cli.fit_summary import FitSummary
from sdulearn.cli.options import Fit
from sdulearn.core.errors import InputError, MissingCellsWarning, suggestion, warn_data
from sdulearn.core.types import Matrix
from sdulearn.expansions.capabilities import ChecksSettings, LearnsManyClasses
from sdulearn.models.method import LabelAccess, accepted_by
from sdulearn.models.method_table import METHODS
from sdulearn.persistence.model_file import check_is_model, save
from sdulearn.tables.answerers import fit_without_guessers
from sdulearn.tables.answers import Answers, AnswerTable
from sdulearn.tables.classifier import table_model
from sdulearn.tables.decisions import DecisionRule
from sdulearn.tables.io.paths import check_outputs
from sdulearn.tables.io.writing import check_format, check_holds, write_table
from sdulearn.tables.task import Task, load_task

# The method that fits the trees and the kernel model, and keeps the better on held-out pairs.
_AUTO = "auto"
# The trees come first, so that a missing extra costs no wait.
_AUTO_METHODS = ("pair-trees", "pair")
_OFFERED_METHODS = [_AUTO, *(name for name, row in METHODS.items() if not row.reference)]
# The methods that learn many classes, and from groups.
_PAIR_METHODS = ("pair", "pair-robust", "pair-trees", _AUTO)

# Someone is waiting at a terminal, so the search is shorter than the pipeline's
N_TRIALS = 20
# and sees fewer pairs.
_MAX_PAIRS = 3000
# Each fold costs a fit in every trial, and with two, a fit would see only half of the pairs.
_N_FOLDS = 3
# Of attacked beside clean accuracy. With much more, the constant answer would win the search.
_ATTACKED_WEIGHT = 0.25

# If the model contradicts fewer answers, those that it supports least make up this number.
_MIN_REVIEWED = 20
_N_LISTED_LABELS = 3


def fit(options: Fit) -> str:
    """Write the model and the review, and print and return the summary."""
    _check_options(options)
    with _collecting_doubts() as doubts:
        summary = fit_model(options)
        _measure(summary)
        save(summary.model, options.output)
        if options.review:
            write_table(options.review, [_doubtful_answers(summary)])
    text = summary.text(doubts)
    echo(text)
    return text


@contextmanager
def _collecting_doubts() -> Iterator[list[Warning]]:
    """Yield a list that gets the block's distinct warnings. If it fails, they are printed."""
    doubts: list[Warning] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)

        def collect(message: Warning | str, *_: Any, **__: Any) -> None:
            if isinstance(message, UserWarning) and all(message.args != one.args for one in doubts):
                doubts.append(message)

        warnings.showwarning = collect
        try:
            yield doubts
        except Exception:
            for doubt in doubts:
                echo(f"warning: {doubt}", err=True)
            raise


def _check_options(options: Fit) -> None:
    """Refuse what can be seen to be wrong before any file is read."""
    inputs = [options.points, *options.pairs, options.labels, options.groups]
    check_outputs([options.output, options.review], inputs)
    check_is_model(options.output)
    if options.review:
        check_format(options.review)
        check_holds(options.review, ("first", "second", "support"), "review")
    method = options.method
    if options.labels is not None and options.label_column is not None:
        raise InputError("Give either --labels or --label-column.")
    if options.prior is not None and options.n_classes != 2:
        raise InputError("--prior is for two classes. Leave it out.")
    if method is not None and method not in _OFFERED_METHODS:
        raise InputError(f"There is no method {method}. {suggestion(method, _OFFERED_METHODS)}")
    if _needs_pair_method(options) and method not in (None, *_PAIR_METHODS):
        raise InputError(f"{method} learns two classes, and from no groups. Use --method pair.")
    needs = METHODS[method].labels if method in METHODS else None
    if needs is LabelAccess.FEW_LABELS and options.label_column is None and options.labels is None:
        raise InputError(
            f"{method} needs a few labels. Name their column with --label-column, or use "
            "--method pair."
        )
    if needs is LabelAccess.CONFIDENCES:
        raise InputError(
            f"{method} needs a confidence for each pair, which a pairs file does not hold. Use "
            "--method pair."
        )


def _needs_pair_method(options: Fit) -> bool:
    return options.n_classes not in (2, "auto") or options.groups is not None


def labels_file(options: Fit) -> Path | None:
    """The one that was given, or else the names that `ask` keeps beside a pairs file."""
    if options.labels or options.label_column or options.method not in (None, *_PAIR_METHODS):
        return options.labels
    return next(filter(Path.exists, map(names_beside, reversed(options.pairs))), None)


def fit_model(options: Fit) -> FitSummary:
    options = replace(options, labels=labels_file(options))
    task = load_task(
        options.points,
        options.pairs,
        options.spec,
        label_column=options.label_column,
        labels=options.labels,
        groups=options.groups,
    )
    method = _choose_method(options, task.answers)
    has_signs = task.labels is not None and set(task.labels) - {None} == {-1, 1}
    if options.n_classes == "auto" and (has_signs or method not in _PAIR_METHODS):
        options = replace(options, classes="2")
    if options.method in METHODS and METHODS[method].robust and options.epsilon is None:
        warn_data(f"{method} was trained to withstand no change, since no --epsilon was given.")
    y, classes = _known_labels(task, options.n_classes)
    # Wrong settings are refused before the encoding, which may take long.
    candidates = _AUTO_METHODS if method == _AUTO else [method]
    estimators = {name: build_estimator(options, name) for name in candidates}
    # The summary counts the missing cells.
    with warnings.catch_warnings(action="ignore", category=MissingCellsWarning):
        encoder, X = task.encode(options.device)

    def train(name: str) -> Any:
        groups = {"groups": task.groups} if task.groups else {}
        return fit_without_guessers(
            lambda sets: _train(name, estimators[name], X, y, seed=options.seed, **sets | groups),
            task.answers,
            X,
        )

    agreements: dict[str, float] = {}
    if method == _AUTO:
        trained, agreements = _train_better(train, task.answers)
        method = next(iter(agreements))
    else:
        trained = train(method)
    rule = DecisionRule.of(trained)
    if classes is not None:
        rule.estimator.classes_ = classes
    return FitSummary(
        options=options,
        task=task,
        n_labels=0 if y is None else sum(one is not None and str(one) != "-1" for one in y),
        encoder=encoder.encoder_,
        X=X,
        n_missing_cells=encoder.n_missing_cells_,
        method=method,
        agreements=agreements,
        model=table_model(rule.estimator, encoder.encoder_, task.spec, norm=options.norm),
        assessed=trained,
        class_scores=rule.class_scores(X),
        importances=rule.importances_if_few(encoder.encoder_, X),
    )


def _measure(summary: FitSummary) -> None:
    """Store in the model what the answers of a check say of it, if the files hold any."""
    answers = summary.task.answers
    if not any(table.n_checks for table in answers.tables):
        return
    if (findings := summary.checker().findings(AskedPairs.in_files(answers))) is None:
        warn_data(
            "Too few answers of the check hold for this model to measure it. Go on with the step "
            "Measure of `sdulearn ask`."
        )
        return
    findings.measurement.store_in(summary.model.estimator_)
    for twins in summary.model.classes_[np.array(findings.twins, np.int64)].tolist():
        warn_data(
            f"The check's answers call {twins[0]} and {twins[1]} one class. Give them one name."
        )


def _known_labels(
    task: Task, n_classes: int | str
) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
    """The `y` of the fit, and the names to give its classes afterwards if `y` cannot hold them."""
    labels, source = task.labels, task.labels_table.source
    if labels is None:
        return None, None
    names = set(labels) - {None}
    others = sorted(str(name) for name in names if str(name) != "-1")
    if n_classes == 2 and names == {-1, 1}:
        if task.labels_table.sparse_features is None and None not in set(labels):
            warn_data(
                f"The labels -1 and 1 in {source} were taken for two classes. If -1 means "
                "unknown, leave those cells empty."
            )
        return np.where(labels == -1, 0, labels), np.array([-1, 1])

    if n_classes == 2:
        # They must name both, or be a lone 0 or 1.
        if len(others) > 2 or (len(others) == 1 and others[0] not in ("0", "1")):
            cure = "Label a few rows of each of two classes, and leave the other cells empty."
            if len(others) > 2:
                cure = (
                    f"Fit with --classes {len(others)} and --method pair, or merge them into two."
                )
            raise InputError(
                f"The labels in {source} name {len(others):,} class(es), such as "
                f"{', '.join(others[:_N_LISTED_LABELS])}. {cure}"
            )
    elif isinstance(n_classes, int) and len(others) > n_classes:
        raise InputError(
            f"The labels in {source} name {len(others):,} classes, and --classes is {n_classes}. "
            "Merge some, or raise it."
        )
    # Only if every class has another name is it certain that -1 is none of them.
    elif len(others) not in (len(names), n_classes):
        raise InputError(
            f"The label -1 in {source} may be a class, or mean unknown. Give that class another "
            "name, or leave those cells empty."
        )
    return labels, None


def _choose_method(options: Fit, answers: Answers) -> str:
    """The method that was asked for, or else one that can learn from these kinds of answer."""
    method = options.method
    has_both_kinds = answers.alike.any() and not answers.alike.all()
    # Trees need both kinds of answer, and cannot be made robust.
    if method == _AUTO and has_both_kinds and not options.epsilon:
        return _AUTO
    if method is None or method == _AUTO:
        if not has_both_kinds and not _needs_pair_method(options):
            return "su-sl" if answers.alike.all() and not options.epsilon else "qsg-atsdu"
        method = "pair"
    if options.epsilon and method == "pair":
        return "pair-robust"
    if options.epsilon and not METHODS[method].robust:
        raise InputError(f"{method} cannot train for --epsilon. Use pair-robust or qsg-atsdu.")
    return method


def build_estimator(options: Fit, method: str) -> Any:
    """An unfitted estimator of `method`, whose settings are checked."""
    estimator = METHODS[method].build(
        prior=options.prior,
        epsilon=options.epsilon or 0.0,
        device=options.device,
        seed=options.seed,
    )
    offered = {"verbose": sys.stderr.isatty(), "norm": options.norm, "n_classes": options.n_classes}
    estimator.set_params(**accepted_by(estimator, offered))
    if isinstance(estimator, ChecksSettings):
        estimator._check_settings()
    return estimator


def _train(
    method: str, estimator: Any, X: Matrix, y: ArrayLike | None, *, seed: int, **sets: Any
) -> Any:
    """A fitted search if `method` needs tuning and the pairs allow it, or else a fitted clone."""
    row = METHODS[method]
    # A method that learns from a few labels cannot spare any for folds.
    if row.search and row.labels is not LabelAccess.FEW_LABELS:
        # Imported late, because the default method has no use for Optuna.
        from sdulearn.model_selection.search_cv import PairSearchCV
        from sdulearn.model_selection.validation import NoFoldsError

        search = PairSearchCV(
            estimator,
            n_trials=N_TRIALS,
            cv=_N_FOLDS,
            max_pairs=_MAX_PAIRS,
            attacked_weight=_ATTACKED_WEIGHT,
            # The search has one progress bar, so its many fits need none.
            cheaper=row.cheaper | accepted_by(estimator, {"verbose": False}),
            random_state=seed,
            verbose=True,
        )
        try:
            return search.fit(X, y, **sets)
        except NoFoldsError as error:
            warn_data(f"{error} So {method} was not tuned, and its accuracy is not estimated.")
    return clone(estimator).fit(X, y, **sets)


def _train_better(train: Callable[[str], Any], answers: Answers) -> tuple[Any, dict[str, float]]:
    """The better of `_AUTO_METHODS`, and the `agreement` of each, the better first.

    One seed gives both the same folds. Unless the trees are seen to be better, the kernel is, since
    it has a certificate. Only the winner's warnings are shown.
    """
    at_random = answers.alike[~answers.chosen]
    similar_share = float(at_random.mean()) if len(at_random) else math.nan
    fits, doubts, agreements = {}, {}, {}
    for method in _AUTO_METHODS:
        with warnings.catch_warnings(record=True) as doubts[method]:
            fits[method] = train(method)
        agreements[method] = agreement(fits[method], similar_share)
    trees, kernel = _AUTO_METHODS
    ranked = [trees, kernel] if agreements[trees] > agreements[kernel] else [kernel, trees]
    for doubt in doubts[ranked[0]]:
        warnings.warn(doubt.message, stacklevel=2)
    return fits[ranked[0]], {method: agreements[method] for method in ranked}


def agreement(model: LearnsManyClasses, similar_share: float) -> float:
    """The share of held-out answers that `model` predicts, if `similar_share` of them are "yes"."""
    if model.pair_precision_ == 0:
        return math.nan
    found = similar_share * model.pair_recall_
    missed = similar_share - found
    false_alarms = found / model.pair_precision_ - found
    return 1 - missed - false_alarms


def _doubtful_answers(summary: FitSummary) -> pd.DataFrame:
    """The answers that the model contradicts, the most firmly so first.

    Each has its file if there are several, its line, and its `support`: the probability that it is
    right less the probability that it is wrong, if the softmax of the scores gives the classes'
    probabilities.
    """
    answers = summary.task.answers
    chance_alike = softmax(summary.class_scores, axis=1)[answers.pairs].prod(axis=1).sum(axis=1)
    support = np.where(answers.alike, 1, -1) * (2 * chance_alike - 1)
    n_reviewed = max((support < 0).sum(), _MIN_REVIEWED)
    order = np.argsort(support, kind="stable")[:n_reviewed]

    review = pd.concat([_as_typed(part) for part in answers.tables]).iloc[order]
    if len(answers.tables) == 1:
        review = review.drop(columns="file")
    index_words = {part.table.index_word for part in answers.tables}
    index_word = index_words.pop() if len(index_words) == 1 else "line"
    review = review.assign(**{index_word: review.index}, support=support[order].round(4))
    first, second = (list(map(summary.caption, rows)) for rows in answers.pairs[order].T.tolist())
    return review.assign(first_item=first, second_item=second) if any(first) else review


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
