"""Find the methods that may be registered, and rank them by one figure, estimated from pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sdulearn.core.errors import InputError, suggestion
from sdulearn.core.progress import progress
from sdulearn.evaluation.assessment import assess
from sdulearn.evaluation.evaluate import AttackPlan, evaluate_model
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.evaluation.metrics import class_logits
from sdulearn.evaluation.scorers import ManyClassPairScorer, PairScorer, needed_rows, pair_scorer
from sdulearn.experiments.draws import read_pairs
from sdulearn.experiments.entries import OwnData, files_digest, has_texts_or_pictures
from sdulearn.experiments.files import DatasetFiles, MethodFiles, read_arrays, read_json, read_rows
from sdulearn.experiments.job import Job
from sdulearn.experiments.own_data.entries import ColumnToEmbed, columns_to_embed, read_item_table
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import Result, is_reference, mean_figures, read_result
from sdulearn.experiments.tracking.lineage import StageRun, logged_stages
from sdulearn.experiments.tracking.runs import as_text
from sdulearn.experiments.tracking.tracked_results import FINISHED_ROWS
from sdulearn.experiments.tracking.tracker import shaping_settings
from sdulearn.experiments.tracking.writer import MlflowWriter
from sdulearn.experiments.trained import load_trained, read_test_set
from sdulearn.model_selection.validation import CrossValidation

Figure = Literal["clean", "attacked", "certified"]

_METRIC_OF_FIGURE = {"clean": "clean", "attacked": "worst", "certified": "certified"}


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A method that learned from pairs alone, with its results on one data set."""

    result: Result
    stages: dict[str, StageRun]
    result_run: str
    """The id of the run that sums the results up."""
    experiment: str
    """The name of the DVC experiment that they belong to."""


def choose_dataset(params: Params, dataset: str | None) -> str:
    """The data set that was asked for, or else the only one."""
    selected = params.run.datasets
    if dataset is None and len(selected) > 1:
        raise InputError(f"Say which data set, with --dataset: {', '.join(selected)}.")
    if dataset is not None and dataset not in selected:
        cure = suggestion(dataset, selected)
        raise InputError(f"run.datasets in params.yaml does not select {dataset}. {cure}")
    return dataset or selected[0]


def find_candidates(
    writer: MlflowWriter, params: Params, dataset: str, method: str | None
) -> list[Candidate]:
    """Every method that may be registered, or just `method`. Their results must be up to date."""
    names = [name for name in params.run.methods if not is_reference(params.method(name))]
    if method is not None:
        _check_forced(params, method)
        names = [method]
    _check_files_unchanged(params, dataset)

    results = [read_result(params, dataset, name) for name in names]
    trained = [result for result in results if result.refusal is None]
    if not trained:
        reasons = "".join(f" {result.name} was not run: {result.refusal}" for result in results)
        raise InputError(
            f"There is no model of {dataset} to register.{reasons} Put a method that needs no "
            "labels, such as pair, under run.methods, and run `dvc repro`."
        )
    found = [_in_each_experiment(writer, params, result) for result in trained]
    # A result that a change left alone is in several experiments. The workspace's has them all.
    shared = [name for name in found[0] if all(name in candidates for candidates in found)]
    return [candidates[next(iter(shared or candidates))] for candidates in found]


def _check_forced(params: Params, method: str) -> None:
    if method not in params.run.methods:
        cure = suggestion(method, params.run.methods)
        raise InputError(f"run.methods in params.yaml does not select {method}. {cure}")
    if is_reference(params.method(method)):
        raise InputError(
            f"{method} is a reference, or is given true labels, and serves only for comparison. "
            "Choose a method that learns from the pairs alone."
        )


def _check_files_unchanged(params: Params, dataset: str) -> None:
    entry = params.datasets[dataset]
    if not isinstance(entry, OwnData):
        return
    fetched = read_arrays(DatasetFiles(dataset).fetched)
    if fetched.get("digest") != files_digest(entry):
        raise InputError(
            f"{' or '.join(entry.files.values())} has changed since the results were made. Run "
            "`dvc repro` first."
        )
    if has_texts_or_pictures(entry):
        encoded = read_json(DatasetFiles(dataset).encoded_columns, list[ColumnToEmbed])
        if encoded != columns_to_embed(entry, read_item_table(entry)):
            raise InputError(
                f"A picture or a pretrained model of {dataset} has changed since the results were "
                "made. Run `dvc repro` first."
            )


def _in_each_experiment(
    writer: MlflowWriter, params: Params, result: Result
) -> dict[str, Candidate]:
    """Find the result runs, newest first, that have the present stages' runs and settings."""
    stages = logged_stages(writer, result.dataset, result.name)
    settings = as_text(shaping_settings(params, "result", result.dataset, result.name))
    conditions = [f"tags.{stage}_run = '{found.id}'" for stage, found in stages.items()]
    candidates = [
        Candidate(
            result=result,
            stages=stages,
            result_run=run.info.run_id,
            experiment=run.data.params["experiment"],
        )
        for run in writer.experiment.runs(" AND ".join([FINISHED_ROWS, *conditions]))
        if settings.items() <= run.data.params.items()
    ]
    if not candidates:
        raise InputError(
            f"MLflow has no result of {result.name} on {result.dataset} for params.yaml as it is "
            "now. Run `dvc repro` first."
        )
    return {candidate.experiment: candidate for candidate in candidates}


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A candidate's estimated accuracies."""

    candidate: Candidate
    value: float | None
    """The figure that ranks it. None if the model can be neither attacked nor certified."""
    clean: float
    balanced: float
    constant: float
    """The accuracy of always answering the largest class."""

    @property
    def method(self) -> str:
        return self.candidate.result.name


@dataclass(frozen=True, kw_only=True)
class Ranking:
    figure: Figure
    basis: str
    """What the figures were estimated from, in words."""
    standings: list[Standing]
    """The best first. Equals stay in the order of params.yaml."""

    @property
    def best(self) -> Standing:
        return self.standings[0]


def rank(params: Params, candidates: Sequence[Candidate], figure: Figure) -> Ranking:
    """Rank candidates of one data set. No true label is read."""
    results = [candidate.result for candidate in candidates]
    if results[0].info.withheld is not None:
        raise InputError(
            f"The methods cannot be ranked, as no accuracy is estimated on {results[0].dataset}. "
            f"{results[0].info.withheld} To register a model with no estimate, make it with "
            "`sdulearn fit`, and give its file to `sdulearn register`."
        )
    if results[0].info.labelled:
        # The attack stage's figures come from test labels, and a study's best score is flattered.
        validation = _shared_folds(params, results[0].dataset)
        basis = f"{len(validation.folds)} folds of the first seed's training pairs"
        wrong_answers = params.pairs.wrong_answers
        measured = [
            _cross_validate(params, result, validation, figure)
            for result in progress(results, "methods")
        ]
    else:
        basis = f"{results[0].attack.pairs:,} held-out pairs"
        measured = [result.figures for result in results]
        # All methods share the answers, and the most accurate one shows best how many are wrong.
        wrong_answers = _wrong_answers(max(results, key=lambda result: result.figures["clean"]))

    if wrong_answers:
        basis += f", allowing for {wrong_answers:.0%} wrong answers"
    # The scorer of many classes has allowed for them already.
    uncorrected = wrong_answers if results[0].info.n_classes == 2 else 0.0
    standings = [
        _standing(candidate, figures, figure, uncorrected)
        for candidate, figures in zip(candidates, measured, strict=True)
    ]
    standings.sort(key=lambda one: (one.value is not None, one.value or 0.0), reverse=True)
    if standings[0].value is None:
        raise InputError(
            f"No {figure} accuracy can be estimated for a model with no gradient. Use --by clean, "
            "or a method such as pair-robust."
        )
    return Ranking(figure=figure, basis=basis, standings=standings)


def _shared_folds(params: Params, dataset: str) -> CrossValidation:
    files = DatasetFiles(dataset)
    return CrossValidation(
        read_rows(files),
        read_pairs(files, seed=0),
        n_folds=params.tune.folds,
        max_pairs=params.tune.most_pairs,
        seed=params.tune.seed + 1,  # Not the folds that the searches fitted their settings to.
    )


def _cross_validate(
    params: Params, result: Result, validation: CrossValidation, figure: Figure
) -> dict[str, float]:
    """The folds' mean figures for a method with its chosen settings."""
    estimator = Job(params, result.dataset, result.name).build(result.best, seed=0)
    plan = _attack_plan(params, figure)
    wrong_answers, prior = params.pairs.wrong_answers, result.info.prior
    if prior is not None:
        # The share that the answers seem to show. `_standing` undoes this for every figure.
        prior = 0.5 + (prior - 0.5) * _shrinkage(wrong_answers)
    folds = []
    for model, held_out in validation.fold_models(estimator):
        rows, pairs = needed_rows(held_out)
        scorer = pair_scorer(pairs, n_classes=result.info.n_classes, prior=prior)
        if isinstance(scorer, ManyClassPairScorer):
            scorer = replace(scorer, wrong_answers=wrong_answers)
        folds.append(evaluate_model(model, validation.X[rows], scorer, plan).metrics)
    return mean_figures(folds)


def _wrong_answers(result: Result) -> float:
    """Their share among a user's held-out pairs, as the first seed's model shows it."""
    X, scorer = read_test_set(result.dataset)
    assert isinstance(scorer, PairScorer)
    model = load_trained(MethodFiles(result.dataset, result.name).model(seed=0))
    with ignoring_outside_rows():
        logits = class_logits(model, X)
    rng = np.random.default_rng(0)
    return assess(X, scorer.pairs, scorer.pairs, lambda rows: logits[rows], rng=rng).wrong_answers


def _attack_plan(params: Params, figure: Figure) -> AttackPlan | None:
    """No more work than the figure needs."""
    threat = params.threat
    match figure:
        case "clean":
            return None
        case "certified":
            return AttackPlan(epsilon=threat.epsilon, norm=threat.norm, attacks=())
        case "attacked":
            return AttackPlan(
                epsilon=threat.epsilon,
                norm=threat.norm,
                steps=params.attack.steps,
                restarts=params.attack.restarts,
            )


def _shrinkage(wrong_answers: float) -> float:
    """The factor by which wrong answers shrink a lead over chance, for two classes."""
    return math.sqrt(1 - 2 * wrong_answers)


def _standing(
    candidate: Candidate, figures: dict[str, float], figure: Figure, wrong_answers: float
) -> Standing:
    def corrected(accuracy: float) -> float:
        lead = max(accuracy - 0.5, 0.0)
        return min(accuracy + lead * (1 / _shrinkage(wrong_answers) - 1), 1.0)

    clean = corrected(figures["clean"])
    value = figures.get(_METRIC_OF_FIGURE[figure])
    if value:
        value = clean * (value / figures["clean"])
    return Standing(
        candidate=candidate,
        value=value,
        clean=clean,
        balanced=corrected(figures["balanced"]),
        constant=corrected(figures["constant"]),
    )
