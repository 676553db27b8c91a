"""Send run records to MLflow, and log their models so that it can serve them with no pickle."""

import tempfile
import warnings
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import (
    Dataset,
    DatasetInput,
    InputTag,
    LoggedModelOutput,
    Metric,
    Param,
    Run,
    RunTag,
)
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from pydantic_core import to_json

import sdulearn
from sdulearn.core.processes import has_died, this_process
from sdulearn.experiments.tracking.runs import (
    KEY_TAG,
    PARENT_TAG,
    ColumnRecord,
    DatasetRecord,
    ModelRecord,
    RunRecord,
    now_ms,
)
from sdulearn.experiments.tracking.store import Experiment, open_experiment
from sdulearn.experiments.tracking.workarounds import unchecked_requirements

CARRIED_CODE = (str(Path(sdulearn.__file__).resolve().parent),)
"""The package goes with each model, so that it runs where sdulearn is not installed.

It goes whole, since loading the model puts this copy before any installed one.
"""

# All that the loader and the estimators import. They are stated, because MLflow's inference is slow
# and pins a build of torch that pip cannot find.
_REQUIREMENTS = (
    "lazy-loader",
    "narwhals",
    "networkx",
    "numpy",
    "pandas",
    "psutil",
    "pyarrow",
    "pydantic",
    "safetensors",
    "scikit-learn",
    "scipy",
    "skops",
    "threadpoolctl",
    "torch",
    "tqdm",
)


class MlflowWriter:
    """A `Writer` in this process. It opens the store when it is first used."""

    def __init__(self, experiment_name: str) -> None:
        self._experiment_name = experiment_name
        self._open_runs: set[str] = set()

    @cached_property
    def experiment(self) -> Experiment:
        return open_experiment(self._experiment_name)

    @property
    def client(self) -> MlflowClient:
        return self.experiment.client

    def connect(self) -> None:
        _ = self.experiment

    def open(self, record: RunRecord, parent_id: str | None) -> str:
        tags = record.tags | {KEY_TAG: record.key, "process": this_process()}
        if parent_id is not None:
            tags[PARENT_TAG] = parent_id
        run = self.client.create_run(self.experiment.id, record.start_ms, tags, record.name)
        run_id = run.info.run_id
        self._open_runs.add(run_id)
        self.experiment.keep_artifacts_here(run.info.artifact_uri)
        self.client.log_batch(run_id, params=_params(record))
        return run_id

    def close(self, run_id: str, record: RunRecord) -> None:
        model_id = None
        if record.model is not None:
            model_id = _log_model(self.experiment, run_id, record.model, record.params)
        tags = [RunTag(name, value) for name, value in record.tags.items()]
        self.client.log_batch(run_id, _metrics(record, model_id), _params(record), tags)
        if record.datasets:
            self.client.log_inputs(run_id, [_dataset_input(one) for one in record.datasets])
        for artifact in record.artifacts:
            if Path(artifact).is_dir():
                self.client.log_artifacts(run_id, artifact)
            else:
                self.client.log_artifact(run_id, artifact)
        self.client.set_terminated(run_id, record.status, record.end_ms)
        self._open_runs.discard(run_id)

    def write(self, record: RunRecord, parent_id: str | None = None) -> str:
        """Log a finished record with all its children, and return its run's id."""
        run_id = self.open(record, parent_id)
        for child in record.children:
            self.write(child, run_id)
        self.close(run_id, record)
        return run_id

    def read(self, run_id: str) -> RunRecord | None:
        run = self.find(run_id)
        if run is None:
            return None
        tags = dict(run.data.tags)
        tags.pop(PARENT_TAG, None)
        tags.pop("process", None)
        return RunRecord(
            key=tags.pop(KEY_TAG, run_id),
            name=run.info.run_name,
            params=run.data.params,
            tags=tags,
            metrics=run.data.metrics,
            status=run.info.status,
            start_ms=run.info.start_time,
            end_ms=run.info.end_time,
        )

    def find(self, run_id: str) -> Run | None:
        try:
            return self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def is_running(self, run_id: str) -> bool:
        run = self.client.get_run(run_id)
        return run.info.status == "RUNNING" and not has_died(run.data.tags.get("process", ""))

    def end_lost(self, run_id: str) -> None:
        run = self.find(run_id)
        if run is not None and run.info.status == "RUNNING":
            self.client.set_terminated(run_id, "KILLED")

    def disconnect(self) -> None:
        while self._open_runs:
            self.client.set_terminated(self._open_runs.pop(), "KILLED")


def _params(record: RunRecord) -> list[Param]:
    return [Param(name, value) for name, value in record.params.items()]


def _metrics(record: RunRecord, model_id: str | None) -> list[Metric]:
    """The single figures are the model's too, if the run has one."""
    when = record.end_ms or now_ms()
    figures = record.metrics.items()
    metrics = [Metric(name, value, when, 0, model_id=model_id) for name, value in figures]
    for name, points in record.curves.items():
        metrics += [Metric(name, value, when, step) for step, value in points]
    return metrics


def _dataset_input(record: DatasetRecord) -> DatasetInput:
    dataset = Dataset(
        name=record.name,
        digest=record.digest,
        source_type="local",
        source=to_json({"uri": record.path}).decode(),
        profile=to_json(record.profile).decode(),
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", record.context)])


def _log_model(
    experiment: Experiment, run_id: str, model: ModelRecord, params: Mapping[str, str]
) -> str:
    """Log the model under its name and as `runs:/RUN_ID/model`, and return its id."""
    client = experiment.client
    logged = client.create_logged_model(experiment.id, model.name, run_id, params=dict(params))
    experiment.keep_artifacts_here(logged.artifact_location)
    with tempfile.TemporaryDirectory() as temporary:
        folder = str(Path(temporary, "model"))
        _save_for_mlflow(model, folder)
        client.log_model_artifacts(logged.model_id, folder)
        # MLflow finds a run's model by its name, so the address that ends in /model needs a copy.
        client.log_artifacts(run_id, folder, "model")
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    return logged.model_id


def _save_for_mlflow(model: ModelRecord, folder: str) -> None:
    requirements = [*_REQUIREMENTS, *model.requirements]
    with warnings.catch_warnings(), unchecked_requirements():
        # MLflow asks for an example, which would copy a row of the user's data into the store.
        warnings.filterwarnings("ignore", category=UserWarning, module="mlflow")
        mlflow.pyfunc.save_model(
            folder,
            loader_module="sdulearn.serving",
            data_path=model.file,
            code_paths=[*CARRIED_CODE, *model.own_code],
            # MLflow enforces a signature's inputs, and no type of column will do: "double" refuses
            # whole numbers, and "any" refuses CSV. The model's encoder checks every cell itself.
            signature=ModelSignature(outputs=_schema(model.outputs)),
            metadata={"inputs": [column.model_dump(exclude_none=True) for column in model.inputs]},
            pip_requirements=[f"{name}=={_public_version(name)}" for name in requirements],
        )


def _schema(columns: list[ColumnRecord]) -> Schema:
    return Schema([ColSpec(column.type, column.name) for column in columns])


@cache
def _public_version(name: str) -> str:
    """Without a build's mark, such as +cpu."""
    return version(name).partition("+")[0]
