"""Log a model file so that MLflow can load and serve it, with no pickle."""

import tempfile
import warnings
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.entities import LoggedModelOutput
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

import sdulearn
from sdulearn.pipeline.tracking.records import ColumnRecord, ModelRecord
from sdulearn.pipeline.tracking.store import Experiment

# All that the loader and the estimators import. They are stated, because MLflow's inference is slow
# and pins a build of torch that pip cannot find.
_REQUIREMENTS = (
    "lazy-loader",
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


def log_model(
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
    """The package goes with the model, so that it runs where sdulearn is not installed.

    It goes whole, since loading the model puts this copy before any installed one.
    """
    requirements = [*_REQUIREMENTS, *model.requirements]
    package = Path(sdulearn.__file__).resolve().parent
    with warnings.catch_warnings():
        # An example would copy a row of the user's data into the store.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            folder,
            loader_module="sdulearn.serving",
            data_path=model.file,
            code_paths=[str(package), *model.own_code],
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
