"""MLflow's model registry: numbered versions under a name, and an alias for the one in use."""

import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException

from sdulearn.core.errors import InputError
from sdulearn.experiments.tracking.meter import hardware
from sdulearn.experiments.tracking.runs import Run, provenance_tags, start_run
from sdulearn.experiments.tracking.writer import MlflowWriter

# Fetching one small file needs no progress bar.
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

# These can stand in an address and in a shell command as they are.
_NAME = re.compile(r"\w[\w.-]*")
_ALIAS = re.compile(r"[\w-]+")
# In MLflow's addresses these mean a version.
_RESERVED_ALIAS = re.compile(r"latest|v\d+", re.IGNORECASE)

_MODEL_DESCRIPTION = (
    "A classifier learned from pairs, by sdulearn. Each version says how it was chosen and fitted."
)


@dataclass(frozen=True)
class Address:
    """A registered model's name, and the alias that is to point at its new version."""

    name: str
    alias: str

    def __post_init__(self) -> None:
        # MLflow would refuse an alias only once the version had been made.
        if not _NAME.fullmatch(self.name):
            raise InputError(
                f"{self.name!r} cannot name a registered model. Give --name, with letters, digits, "
                "dots, hyphens and underscores."
            )
        if not _ALIAS.fullmatch(self.alias) or _RESERVED_ALIAS.fullmatch(self.alias):
            raise InputError(
                f"{self.alias!r} cannot be an alias. Use letters, digits, hyphens and underscores, "
                "and neither latest nor a version such as v1."
            )

    @property
    def uri(self) -> str:
        return f"models:/{self.name}@{self.alias}"


@dataclass(frozen=True)
class Version:
    number: int
    tags: dict[str, str]


def current_version(client: MlflowClient, address: Address) -> Version | None:
    """The version that has the alias, or else the newest. None if the name has no version."""
    query = f"name = '{address.name}'"
    newest = client.search_model_versions(query, max_results=1, order_by=["version_number DESC"])
    if not newest:
        return None
    aliases = client.get_registered_model(address.name).aliases
    number = aliases.get(address.alias, newest[0].version)
    return Version(int(number), client.get_model_version(address.name, str(number)).tags)


def download_model_file(client: MlflowClient, name: str, version: Version, folder: Path) -> Path:
    """Copy a version's model file into `folder`, without its code."""
    location = client.get_model_version_download_uri(name, str(version.number))
    try:
        data = download_artifacts(
            f"{location}/data", dst_path=str(folder), tracking_uri=client.tracking_uri
        )
    except (MlflowException, OSError) as error:
        raise InputError(f"Its model file cannot be fetched ({error}).") from None
    return next(Path(data).iterdir())


def add_version(
    client: MlflowClient,
    address: Address,
    model_id: str,
    *,
    tags: Mapping[str, str],
    description: str,
) -> Version:
    """Make a logged model the next version, and move the alias to it."""
    if not client.search_registered_models(f"name = '{address.name}'"):
        client.create_registered_model(address.name, description=_MODEL_DESCRIPTION)
    model = client.get_logged_model(model_id)
    # Given models:/MODEL_ID as the source, MLflow would look for it in its default store.
    version = client.create_model_version(
        address.name,
        source=model.artifact_location,
        run_id=model.source_run_id,
        tags=dict(tags),
        description=description,
        model_id=model_id,
    )
    client.set_registered_model_alias(address.name, address.alias, version.version)
    return Version(int(version.version), dict(tags))


def model_logged_by(client: MlflowClient, run_id: str) -> str:
    """The id of the one model that a run has logged."""
    outputs = client.get_run(run_id).outputs
    assert outputs is not None
    return outputs.model_outputs[0].model_id


@dataclass(frozen=True, kw_only=True)
class Registration:
    address: Address
    version: Version
    previous: Version | None
    """The version that had the alias, or else was the newest."""
    notes: list[str]
    """Sentences on where the model came from, and on its classes."""


def registration_run(
    writer: MlflowWriter, address: Address, params: Mapping[str, Any], *, device: str = "cpu"
) -> AbstractContextManager[Run]:
    """The run that logs a model which no stage has logged."""
    return start_run(
        writer,
        f"register {address.name}",
        {"stage": "register", **params},
        tags=provenance_tags(),
        hardware=hardware(device),
    )
