"""One MLflow run for each data set, method and experiment, which sums up the stages' runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import Run

from sdulearn.experiments.files import MethodFiles, content_digest
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import Result, is_reference
from sdulearn.experiments.tracking import descriptions
from sdulearn.experiments.tracking.descriptions import plain
from sdulearn.experiments.tracking.lineage import Lineage, StageRun, logged_stage, logged_stages
from sdulearn.experiments.tracking.runs import (
    NOTE_TAG,
    RunRecord,
    as_text,
    dvc_experiment,
    provenance_tags,
)
from sdulearn.experiments.tracking.tracked_results import (
    FINISHED_ROWS,
    PREDICTIONS_TAG,
    ROLE_TAG,
)
from sdulearn.experiments.tracking.tracker import dataset_records, shaping_settings
from sdulearn.experiments.tracking.view import WARNING_TAG
from sdulearn.experiments.tracking.writer import MlflowWriter

_CONTENT_TAG = "content"
_REPORT_TAG = "report_run"
# As in metrics.json. MLflow's table shows every digit that it is given.
_DECIMALS = 4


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
    report = logged_stage(writer, "report")
    assert report is not None
    logged = writer.experiment.runs(FINISHED_ROWS)
    experiment = dvc_experiment() or _name_for_repro(rows, logged)
    earlier = [run for run in logged if run.data.params["experiment"] == experiment]
    by_content = {run.data.tags[_CONTENT_TAG]: run for run in earlier}
    # MLflow lists the newest run first, and the rows are to read in the order of params.yaml.
    for row in reversed(rows):
        if row.content in by_content:
            _link_to_report(writer.client, by_content[row.content], report.id)
        else:
            _log_row(writer, row, experiment, report.id)
    if dvc_experiment():
        # DVC has replaced the experiment of this name. MLflow keeps its runs under Deleted.
        present = {row.content for row in rows}
        for run in earlier:
            if run.data.tags[_CONTENT_TAG] not in present:
                writer.client.delete_run(run.info.run_id)
    return experiment


def _link_to_report(client: MlflowClient, row: Run, report_id: str) -> None:
    """A row outlives its report, if other methods were added or left out."""
    earlier = row.data.tags.get(_REPORT_TAG, report_id)
    if earlier != report_id:
        note = row.data.tags.get(NOTE_TAG, "").replace(earlier, report_id)
        client.set_tag(row.info.run_id, NOTE_TAG, note)
        client.set_tag(row.info.run_id, _REPORT_TAG, report_id)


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


def _log_row(writer: MlflowWriter, row: _Row, experiment: str, report_id: str) -> None:
    result = row.result
    lineage = Lineage.of(writer, row.stages)
    identity = {"stage": "result", "dataset": result.dataset, "method": result.name}
    record = RunRecord(
        name=f"{result.name} on {result.dataset} ({experiment})",
        params=identity | {"experiment": experiment} | row.settings | _chosen_settings(result),
        tags=provenance_tags() | lineage.tags(),
        metrics={name: round(figure, _DECIMALS) for name, figure in result.figures.items()},
        datasets=dataset_records(result.dataset, with_test_set=True),
    )
    record.tags |= {
        _CONTENT_TAG: row.content,
        "experiment": experiment,
        _REPORT_TAG: report_id,
        ROLE_TAG: "reference" if is_reference(result.method) else "method",
        NOTE_TAG: _describe(result, lineage, report_id),
    }
    if any(result.metric("one_class")):
        record.tags[WARNING_TAG] = "one class"
    if result.predictions is not None:
        file = MethodFiles(result.dataset, result.name).predictions
        record.artifacts.append(file.as_posix())
        record.tags[PREDICTIONS_TAG] = file.name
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


def _describe(result: Result, lineage: Lineage, report_id: str) -> str:
    """MLflow folds a description of over five lines, and then only its first two take clicks."""
    info = result.info
    parts = [
        f"**{plain(result.name)}** is {plain(result.method.description)}. It was given "
        f"{info.pairs:,} pairs and {info.unlabeled:,} unlabeled rows of {plain(result.dataset)}."
    ]
    if info.source_rows and info.used_rows:
        parts.append(f"Training and testing use {info.used_rows:,} of {info.source_rows:,} rows.")
    if result.refusal is not None:
        parts.append(f"It was not run. {plain(result.refusal)}")
    elif info.withheld is not None:
        parts.append(f"**Its accuracy is not estimated.** {plain(info.withheld)}")
    elif not info.labelled:
        parts.append(
            f"**There are no labels: every figure is an estimate from {result.attack.pairs:,} "
            "held-out pairs.** The report gives its interval."
        )
    if any(result.metric("one_class")):
        parts.insert(0, descriptions.ONE_CLASS)
    if info.embedded:
        parts.append(descriptions.OF_EMBEDDINGS)
    report = lineage.experiment.page(f"runs/{report_id}/artifacts/report.html")
    links = f"[Report]({report}). {lineage.links()}"
    return "\n\n".join([links, " ".join(parts), lineage.links_by_seed()])
