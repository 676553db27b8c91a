"""One MLflow run for each data set, method and experiment, which sums up the stages' runs."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import stdev

from mlflow.entities import Run

from sdulearn.experiments.files import content_digest
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import Result, mean_figures
from sdulearn.experiments.tracking import descriptions
from sdulearn.experiments.tracking.descriptions import plain
from sdulearn.experiments.tracking.lineage import Lineage, StageRun, logged_stages
from sdulearn.experiments.tracking.runs import (
    NOTE_TAG,
    RunRecord,
    as_text,
    dvc_experiment,
    now_ms,
    provenance_tags,
)
from sdulearn.experiments.tracking.store import Experiment
from sdulearn.experiments.tracking.tracker import dataset_records, shaping_settings
from sdulearn.experiments.tracking.writer import MlflowWriter

RESULT_ROWS = "params.stage = 'result'"

_CONTENT_TAG = "content"
# As in metrics.json. MLflow's table shows every digit that it is given.
_DECIMALS = 4
# MLflow's page that compares runs cuts a metric's name after ten characters.
_SPREADS = {"clean": "clean_sd", "balanced": "bal_sd", "worst": "worst_sd", "certified": "cert_sd"}

_VIEW_KEY = "results"
_VIEW_FIGURES = (
    "clean",
    "clean_sd",
    "balanced",
    "constant",
    "worst",
    "certified",
    "fit_s",
    "fit_gpu_s",
)
# More would push the figures off the screen. Compare shows every difference.
_MAX_CHANGED_SETTINGS = 3
_COLUMN_WIDTH = 125
_FIGURE_WIDTH = 88


@dataclass(frozen=True)
class _Row:
    result: Result
    stages: dict[str, StageRun]
    settings: dict[str, str]

    @property
    def content(self) -> str:
        """A digest that changes whenever the row would."""
        return content_digest([self.settings, [stage.id for stage in self.stages.values()]])


def log_result_rows(writer: MlflowWriter, params: Params, results: Sequence[Result]) -> str:
    """Log the rows that the store lacks, and return the name of their experiment."""
    rows = [
        _Row(
            result,
            logged_stages(writer, result.dataset, result.name),
            as_text(shaping_settings(params, "result", result.dataset, result.name)),
        )
        for result in results
        if not params.skips(result.dataset, result.name)
    ]
    logged = writer.experiment.runs(f"{RESULT_ROWS} AND attributes.status = 'FINISHED'")
    experiment = dvc_experiment() or _name_for_repro(rows, logged)
    earlier = {
        (run.data.params["dataset"], run.data.params["method"]): run
        for run in logged
        if run.data.params["experiment"] == experiment
    }
    # MLflow lists the newest run first, and the rows are to read in the order of params.yaml.
    for row in reversed(rows):
        old = earlier.get((row.result.dataset, row.result.name))
        if old is not None and old.data.tags[_CONTENT_TAG] == row.content:
            continue
        _log_row(writer, row, experiment)
        if old is not None:
            # DVC has replaced the experiment of this name. MLflow keeps the run under Deleted.
            writer.client.delete_run(old.info.run_id)
    return experiment


def _name_for_repro(rows: list[_Row], logged: list[Run]) -> str:
    """`dvc repro` names nothing. Take the experiment that has these rows, or the next number."""
    contents = defaultdict(set)
    for run in logged:
        contents[run.data.params["experiment"]].add(run.data.tags[_CONTENT_TAG])
    for experiment, has in contents.items():
        if all(row.content in has for row in rows):
            return experiment
    number = 1
    while f"repro-{number}" in contents:
        number += 1
    return f"repro-{number}"


def _log_row(writer: MlflowWriter, row: _Row, experiment: str) -> None:
    result = row.result
    lineage = Lineage.of(writer, row.stages)
    identity = {"stage": "result", "dataset": result.dataset, "method": result.name}
    record = RunRecord(
        name=f"{result.name} on {result.dataset} ({experiment})",
        params=identity | {"experiment": experiment} | row.settings | _chosen_settings(result),
        tags=provenance_tags() | lineage.tags(),
        metrics=_figures(result),
        datasets=dataset_records(result.dataset, with_test_set=True),
    )
    record.tags |= {
        _CONTENT_TAG: row.content,
        "experiment": experiment,
        NOTE_TAG: _describe(result, lineage),
    }
    if result.refusal is not None:
        record.tags["refused"] = result.refusal
    elif result.info.withheld is not None:
        record.tags["withheld"] = result.info.withheld
    else:
        record.tags["device"] = result.train[0].device
        record.tags["judged_by"] = "labels" if result.info.labelled else "held-out pairs"
        record.curves = row.stages["attack"].record.curves

    run_id = writer.open(record, None)
    lineage.link_back(run_id, plain(record.name))
    lineage.give_models_their_figures(result, experiment)
    writer.close(run_id, record)


def _figures(result: Result) -> dict[str, float]:
    if result.refusal is not None:
        return {}
    measured = [seed.metrics for seed in result.attack.seeds]
    figures = mean_figures(measured) if measured else {}
    for name, spread in _SPREADS.items():
        if len(result.metric(name)) > 1:
            figures[spread] = stdev(result.metric(name))
    fit = mean_figures([seed.metrics for seed in result.train])
    figures |= {name: fit[name] for name in ("fit_s", "fit_gpu_s", "est_clean") if name in fit}
    return {name: round(figure, _DECIMALS) for name, figure in figures.items()}


def _chosen_settings(result: Result) -> dict[str, str]:
    """What Optuna chose, and what a method that tunes itself chose for each seed."""
    chosen = {name: [value] for name, value in result.best.items()}
    own_choices = {
        "gamma": [seed.metrics.gamma for seed in result.train],
        "alpha": [seed.metrics.alpha for seed in result.train],
    }
    for name, values in own_choices.items():
        if name not in chosen and any(values):
            chosen[name] = list(values) if len(set(values)) > 1 else [values[0]]
    return {f"chosen.{name}": ", ".join(map(_short, values)) for name, values in chosen.items()}


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _describe(result: Result, lineage: Lineage) -> str:
    info = result.info
    parts = [
        f"**{plain(result.name)}** is {plain(result.method.description)}. It was given "
        f"{info.pairs:,} pairs and {info.unlabeled:,} unlabeled rows of {plain(result.dataset)}."
    ]
    if result.refusal is not None:
        parts.append(f"It was not run. {plain(result.refusal)}")
    elif info.withheld is not None:
        parts.append(f"**Its accuracy is not estimated.** {plain(info.withheld)}")
    elif not info.labelled:
        parts.append(
            f"**There are no labels: every figure is an estimate from {result.attack.pairs:,} "
            "held-out pairs.** The report gives its interval."
        )
    if info.embedded:
        parts.append(descriptions.OF_EMBEDDINGS)
    return "\n\n".join([*parts, lineage.links(), descriptions.METRICS])


def save_view(experiment: Experiment) -> str:
    """Save a view of the runs page with the rows side by side, and return its address in the UI."""
    page = experiment.page("runs")
    rows = experiment.runs(RESULT_ROWS)
    if not rows:
        return page
    figures = [f"metrics.`{name}`" for name in _VIEW_FIGURES if _any_has(rows, name)]
    changed = [f"params.`{key}`" for key in _changed_settings(rows)[:_MAX_CHANGED_SETTINGS]]
    columns = ["params.`experiment`", *changed, *figures, "params.`dataset`", "params.`method`"]
    state = {
        "searchFilter": RESULT_ROWS,
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": dict.fromkeys(columns, _COLUMN_WIDTH)
        | dict.fromkeys(figures, _FIGURE_WIDTH),
        "runsHiddenMode": "SHOW_ALL",
    }
    view = {"name": "Results", "createdAt": now_ms(), "state": json.dumps(state)}
    tag = f"mlflow.sharedViewState.{_VIEW_KEY}"
    experiment.client.set_experiment_tag(experiment.id, tag, json.dumps(view))
    return f"{page}&viewStateShareKey={_VIEW_KEY}"


def _any_has(rows: list[Run], metric: str) -> bool:
    return any(metric in row.data.metrics for row in rows)


def _changed_settings(rows: list[Run]) -> list[str]:
    """The settings in which some method's experiments on one data set differ."""
    by_job = defaultdict(list)
    for row in rows:
        by_job[row.data.params["dataset"], row.data.params["method"]].append(row.data.params)
    changed = set()
    for experiments in by_job.values():
        keys = {key for params in experiments for key in params}
        changed |= {key for key in keys if len({params.get(key) for params in experiments}) > 1}
    return sorted(key for key in changed if key != "experiment" and not key.startswith("chosen."))
