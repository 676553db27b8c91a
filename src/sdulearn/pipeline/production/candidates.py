"""The methods that may be registered, and the runs that made their present results."""

from dataclasses import dataclass

from sdulearn.errors import InputError, suggestion
from sdulearn.pipeline.artifacts.arrays import read_arrays
from sdulearn.pipeline.artifacts.files import read_json
from sdulearn.pipeline.artifacts.layout import DatasetFiles
from sdulearn.pipeline.artifacts.results import Result, read_result
from sdulearn.pipeline.own_data.entries import ColumnToEmbed, columns_to_embed, read_item_table
from sdulearn.pipeline.params import OwnData, Params
from sdulearn.pipeline.sources import files_digest, has_texts_or_pictures
from sdulearn.pipeline.tracking.lineage import StageRun, logged_stages
from sdulearn.pipeline.tracking.result_rows import RESULT_ROWS
from sdulearn.pipeline.tracking.runs import as_text
from sdulearn.pipeline.tracking.tracker import shaping_settings
from sdulearn.pipeline.tracking.writer import MlflowWriter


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
