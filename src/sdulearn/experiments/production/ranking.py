"""Find the methods that may be registered, and rank them by one figure, estimated from pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from sdulearn.core.errors import InputError, suggestion
from sdulearn.core.progress import progress
from sdulearn.evaluation.assessment import Assessment, assess
from sdulearn.evaluation.evaluate import AttackPlan, evaluate_model
from sdulearn.evaluation.extent import ignoring_outside_rows
from sdulearn.evaluation.metrics import class_logits
from sdulearn.evaluation.scorers import PairScorer, needed_rows, pair_scorer
from sdulearn.experiments.draws import read_pairs
from sdulearn.experiments.entries import OwnData, files_digest, has_texts_or_pictures
from sdulearn.experiments.files import DatasetFiles, MethodFiles, read_arrays, read_json, read_rows
from sdulearn.experiments.job import Job
from sdulearn.experiments.own_data.entries import ColumnToEmbed, columns_to_embed, read_item_table
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import Result, mean_figures, read_result
from sdulearn.experiments.tracking.lineage import StageRun, logged_stages
from sdulearn.experiments.tracking.result_rows import RESULT_ROWS
from sdulearn.experiments.tracking.runs import as_text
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
    names = [name for name in params.run.methods if _learns_from_pairs_alone(params, name)]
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
    return [_with_its_runs(writer, params, result) for result in trained]


def _learns_from_pairs_alone(params: Params, name: str) -> bool:
    method = params.method(name)
    return not method.reference and method.labels is None


def _check_forced(params: Params, method: str) -> None:
    if method not in params.run.methods:
        cure = suggestion(method, params.run.methods)
        raise InputError(f"run.methods in params.yaml does not select {method}. {cure}")
    if not _learns_from_pairs_alone(params, method):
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


def _with_its_runs(writer: MlflowWriter, params: Params, result: Result) -> Candidate:
    """Find the result run that has the present stages' runs, and the settings of params.yaml."""
    stages = logged_stages(writer, result.dataset, result.name)
    settings = as_text(shaping_settings(params, "result", result.dataset, result.name))
    conditions = [RESULT_ROWS, "attributes.status = 'FINISHED'"]
    conditions += [f"tags.{stage}_run = '{found.id}'" for stage, found in stages.items()]
    for run in writer.experiment.runs(" AND ".join(conditions)):
        if settings.items() <= run.data.params.items():
            return Candidate(
                result=result,
                stages=stages,
                result_run=run.info.run_id,
                experiment=run.data.params["experiment"],
            )
    raise InputError(
        f"MLflow has no result of {result.name} on {result.dataset} for params.yaml as it is now. "
        "Run `dvc repro` first."
    )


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


@dataclass(frozen=True)
class _Measured:
    figures: dict[str, float]
    """A method's mean metrics, which take every answer as right."""
    assess: Callable[[], Assessment]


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
        measured = [
            _cross_validate(params, result, validation, figure)
            for result in progress(results, "methods")
        ]
    else:
        basis = f"{results[0].attack.pairs:,} held-out pairs"
        measured = [_as_attacked(result) for result in results]

    # All methods share the answers, and the most accurate one shows best how many are wrong.
    wrong_answers = max(measured, key=lambda one: one.figures["clean"]).assess().wrong_answers
    if wrong_answers:
        basis += f", allowing for {wrong_answers:.0%} wrong answers"
    standings = [
        _standing(candidate, one.figures, figure, wrong_answers)
        for candidate, one in zip(candidates, measured, strict=True)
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
) -> _Measured:
    """The folds' figures for a method with its chosen settings."""
    estimator = Job(params, result.dataset, result.name).build(result.best, seed=0)
    plan = _attack_plan(params, figure)
    models = list(validation.fold_models(estimator))
    folds = []
    for model, held_out in models:
        rows, pairs = needed_rows(held_out)
        scorer = pair_scorer(pairs, n_classes=result.info.n_classes, prior=result.info.prior)
        folds.append(evaluate_model(model, validation.X[rows], scorer, plan).metrics)
    return _Measured(
        mean_figures(folds), partial(validation.assess, models, prior=result.info.prior)
    )


def _as_attacked(result: Result) -> _Measured:
    """The attack stage's figures, which came from the held-out pairs."""

    def assess_first_seed() -> Assessment:
        X, scorer = read_test_set(result.dataset)
        assert isinstance(scorer, PairScorer)
        model = load_trained(MethodFiles(result.dataset, result.name).model(seed=0))
        with ignoring_outside_rows():
            logits = class_logits(model, X)
        rng = np.random.default_rng(0)
        return assess(X, scorer.pairs, scorer.pairs, lambda rows: logits[rows], rng=rng)

    figures = mean_figures([seed.metrics for seed in result.attack.seeds])
    return _Measured(figures, assess_first_seed)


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


def _standing(
    candidate: Candidate, figures: dict[str, float], figure: Figure, wrong_answers: float
) -> Standing:
    def corrected(accuracy: float) -> float:
        # Wrong answers shrink a lead over chance by √(1 − 2·their share). See estimation.accuracy.
        lead = max(accuracy - 0.5, 0.0)
        return min(accuracy + lead * ((1 - 2 * wrong_answers) ** -0.5 - 1), 1.0)

    clean = corrected(figures["clean"])
    value = figures.get(_METRIC_OF_FIGURE[figure])
    if value:
        value = clean * (value / figures["clean"])
    return Standing(
        candidate=candidate,
        value=value,
        clean=clean,
        balanced=corrected(figures["balanced"]),
        constant=figures["constant"],
    )
