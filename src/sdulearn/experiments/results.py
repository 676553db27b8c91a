"""What the stages find out. The records' fields are the keys of their files."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from sdulearn.core.records import Record
from sdulearn.evaluation.metrics import CleanMetrics, Evaluation, Metrics
from sdulearn.experiments.files import (
    DatasetFiles,
    DatasetInfo,
    MethodFiles,
    journal_file,
    read_dataset_info,
    read_json,
    stage_label,
)
from sdulearn.experiments.params import Params
from sdulearn.experiments.predictions import Predictions
from sdulearn.experiments.tracking.runs import RunRecord
from sdulearn.models.method import Method
from sdulearn.models.spaces import Setting

SPREADS = {"clean": "clean_sd", "balanced": "bal_sd", "worst": "worst_sd", "certified": "cert_sd"}
"""The names of the seeds' standard deviations. MLflow's Compare cuts a name after ten letters."""


class FitMetrics(Record):
    """What a fit cost, and what it chose or estimated, as far as the method has it."""

    fit_s: float
    fit_gpu_s: float | None = None
    prior: float | None = None
    gamma: float | None = None
    alpha: float | None = None
    est_clean: float | None = None
    """The model's own estimate of its accuracy, from held-out pairs."""
    est_low: float | None = None
    est_high: float | None = None
    """The ends of that estimate's 95% interval."""


class TrainedSeed(Record):
    """train.json holds one for each seed."""

    metrics: FitMetrics
    loss: list[float]
    """The learning curve. A closed form has none."""
    run: str
    """The MLflow run that the stage logged the model to."""
    device: str
    withheld: str | None = None
    """Why the model gave no estimate of its own, if it is one that gives them."""


class AttackedSeed(Evaluation):
    base: Evaluation | None = None
    """For an ensemble, the same figures of its base learner alone."""
    interval: tuple[float, float] | None = None
    """The 95% interval of the clean accuracy, where that is estimated from pairs."""


class AttackResults(Record):
    """attack.json."""

    rows: int
    pairs: int | None = None
    """The number of held-out pairs, where they stand in for labels."""
    seeds: list[AttackedSeed]


class AblatedSeed(Metrics):
    pairs: int
    unlabeled: int
    fit_s: float
    objective: float | None = None
    """Where the solver is what changes, the value that it reached on the training rows."""


class AblationPoint(Record):
    """ablate.json holds one for each value of each sweep."""

    sweep: str
    value: Setting = None
    seeds: list[AblatedSeed]


class ReplayedSeed(Record):
    """One seed's test figures. A curve is by the number of answers, where those gave a model."""

    chosen: dict[int, CleanMetrics]
    random: dict[int, CleanMetrics]
    labels: dict[int, CleanMetrics] = {}
    """With the labels of random rows in place of the answers."""
    kmeans: CleanMetrics


class ReplayResults(Record):
    """replay.json. It has no seeds if the replay was not asked for, or was refused."""

    rows: int = 0
    """The number of training rows that could be asked about."""
    seeds: list[ReplayedSeed] = []
    refusal: str | None = None

    @property
    def curves(self) -> dict[str, dict[int, list[CleanMetrics]]]:
        """For each kind of question and number of answers, every seed's figures."""
        return {
            "chosen": _common_points([seed.chosen for seed in self.seeds]),
            "random": _common_points([seed.random for seed in self.seeds]),
            "labels": _common_points([seed.labels for seed in self.seeds]),
        }

    @property
    def kmeans(self) -> list[CleanMetrics]:
        return [seed.kmeans for seed in self.seeds]


def _common_points(curves: list[dict[int, CleanMetrics]]) -> dict[int, list[CleanMetrics]]:
    """A mean over only the seeds that gave a model would flatter, so such a point is left out."""
    counts = [count for count in curves[0] if all(count in curve for curve in curves)]
    return {count: [curve[count] for curve in curves] for count in counts}


class Convergence(Record):
    """convergence.json."""

    steps: list[int]
    """Each number of steps T that was tried."""
    squared_norms: list[list[float]]
    """For each T and seed, the mean squared gradient norm over the iterates."""


class SearchOutcome(CleanMetrics):
    """What one search chose, with the test accuracy at those settings."""

    fits: int
    """The number of fits that the search took."""
    score: float
    """The label-free score of the chosen settings."""
    settings: dict[str, float]


class GridComparison(Record):
    """grid.json. Each search has an outcome for each seed."""

    grid: list[SearchOutcome]
    optuna: list[SearchOutcome]


def figures_of(record: Record) -> dict[str, float]:
    """The figures that a record of numbers has, by name."""
    return record.model_dump(exclude_none=True)


def mean_figures(records: Sequence[Record]) -> dict[str, float]:
    """The mean over the seeds of each figure that they all have."""
    seeds = [figures_of(record) for record in records]
    names = [name for name in seeds[0] if all(name in seed for seed in seeds)]
    return {name: fmean(seed[name] for seed in seeds) for name in names}


def is_reference(method: Method) -> bool:
    """Whether it only puts the others in their place, as one that is given labels does too."""
    return method.reference or method.labels is not None


@dataclass(frozen=True, kw_only=True)
class Result:
    """If the method was refused, `refusal` says why, and there are no seeds.

    If `info.withheld` gives a reason, the seeds were trained but not measured.
    """

    dataset: str
    name: str
    method: Method
    info: DatasetInfo
    best: dict[str, Setting]
    train: list[TrainedSeed]
    attack: AttackResults
    ablate: list[AblationPoint]
    refusal: str | None = None
    share_of_rows: float = 1.0
    """The share of the pairs and of the unlabeled rows that it was trained on."""
    predictions: Predictions | None = None
    search_seconds: float = 0.0
    """Of all Optuna's trials together. A method that tunes itself does so within its fit."""

    def metric(self, name: str) -> list[float]:
        """Each seed's figure, or none if it was not measured. An unknown name is an error."""
        if name not in Metrics.model_fields:
            raise AttributeError(f"There is no metric {name}.")
        figures = [getattr(seed.metrics, name) for seed in self.attack.seeds]
        return [figure for figure in figures if figure is not None]

    @property
    def fit_seconds(self) -> float:
        return fmean(seed.metrics.fit_s for seed in self.train)

    @property
    def figures(self) -> dict[str, float]:
        """The means and spreads of all that was measured, and the times."""
        if self.refusal is not None:
            return {}
        measured = [seed.metrics for seed in self.attack.seeds]
        figures = mean_figures(measured) if measured else {}
        for name, spread in SPREADS.items():
            if len(self.metric(name)) > 1:
                figures[spread] = stdev(self.metric(name))
        fit = mean_figures([seed.metrics for seed in self.train])
        figures |= {name: fit[name] for name in ("fit_s", "fit_gpu_s", "est_clean") if name in fit}
        return figures | {"total_s": self.search_seconds + self.fit_seconds}


def read_results(params: Params) -> dict[str, list[Result]]:
    """By data set. It goes by the selection and not by a glob, which would find old results."""
    return {
        dataset: [read_result(params, dataset, method) for method in params.run.methods]
        for dataset in params.run.datasets
    }


def read_replays(params: Params) -> dict[str, ReplayResults]:
    """By data set, for those that params.yaml asks a replay on."""
    return {
        dataset: read_json(DatasetFiles(dataset).replay, ReplayResults)
        for dataset in params.run.datasets
        if params.replay_on(dataset) is not None
    }


def read_result(params: Params, dataset: str, method: str) -> Result:
    files = MethodFiles(dataset, method)
    return Result(
        dataset=dataset,
        name=method,
        method=params.method_on(dataset, method),
        info=read_dataset_info(dataset),
        best=read_json(files.best, dict[str, Setting]),
        train=read_json(files.train, list[TrainedSeed]),
        attack=read_json(files.attack, AttackResults),
        ablate=read_json(files.ablate, list[AblationPoint]),
        refusal=files.refusal.read_text(encoding="utf-8") if files.refusal.exists() else None,
        share_of_rows=params.budget(dataset).share_of_rows(method),
        predictions=Predictions.read(files.predictions),
        search_seconds=_search_seconds(dataset, method),
    )


def _search_seconds(dataset: str, method: str) -> float:
    """From the trials, since the stage's own time leaves out its workers and any earlier start."""
    journal = journal_file(stage_label("tune", dataset, method))
    search: RunRecord | None = None
    if journal.exists():
        search = read_json(journal, RunRecord | None)  # type: ignore[arg-type]
    return sum(trial.metrics.get("wall_s", 0.0) for trial in search.children) if search else 0.0
