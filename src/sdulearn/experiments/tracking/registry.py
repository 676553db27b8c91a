"""MLflow's model registry: numbered versions under a name, and an alias for the one in use."""

import json
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from sdulearn.core.errors import InputError, warn_data
from sdulearn.experiments.tracking.meter import hardware
from sdulearn.experiments.tracking.runs import Run, provenance_tags, start_run
from sdulearn.experiments.tracking.writer import MlflowWriter

# These can stand in an address and in a shell command as they are.
_NAME = re.compile(r"\w[\w.-]*")
_ALIAS = re.compile(r"[\w-]+")
# In MLflow's addresses these mean a version.
_RESERVED_ALIAS = re.compile(r"latest|v\d+", re.IGNORECASE)

_HELD_BACK_TAG = "held_back"
_MODEL_DESCRIPTION = (
    "A classifier learned from pairs, by sdulearn. Each version says how it was chosen and fitted."
)


@dataclass(frozen=True)
class Address:
    """A registered model's name, and the alias that is to point at its new version."""

    name: str
    given_alias: str | None
    """One that the user names is moved whatever the version's accuracy."""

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
    def alias(self) -> str:
        return "champion" if self.given_alias is None else self.given_alias


@dataclass(frozen=True)
class Version:
    number: int
    tags: dict[str, str]


def current_version(client: MlflowClient, address: Address) -> Version | None:
    """The version that has the alias, or else the newest that was not held back from one."""
    versions = _newest_first(client, address.name)
    if not versions:
        return None
    holder = client.get_registered_model(address.name).aliases.get(address.alias)
    if holder is not None:
        return next(version for version in versions if version.number == int(holder))
    return next((version for version in versions if _HELD_BACK_TAG not in version.tags), None)


def same_model(client: MlflowClient, address: Address, tags: Mapping[str, str]) -> Version | None:
    """The version with the alias, or else the newest, if it has these tags of its source."""
    recent = [current_version(client, address), *_newest_first(client, address.name)[:1]]
    return next((one for one in recent if one and tags.items() <= one.tags.items()), None)


def _newest_first(client: MlflowClient, name: str) -> list[Version]:
    found = client.search_model_versions(f"name = '{name}'", order_by=["version_number DESC"])
    return [Version(int(version.version), version.tags) for version in found]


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
    """Make a logged model the next version."""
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
    # A model's page reads its versions from this tag, which only MLflow's global interface sets.
    listed = json.loads(model.tags.get(MLFLOW_MODEL_VERSIONS, "[]"))
    listed.append({"name": address.name, "version": version.version})
    client.set_logged_model_tags(model_id, {MLFLOW_MODEL_VERSIONS: json.dumps(listed)})
    return Version(int(version.version), dict(tags))


def move_alias(
    client: MlflowClient, address: Address, version: Version, *, beats_constant: bool
) -> bool:
    """Give the version the alias, unless it seems to be of no use. Returns whether it has it."""
    number = str(version.number)
    if not beats_constant:
        warn_data(
            f"Version {number} seems no more accurate than always answering the largest class. Add "
            "answers or try other methods before you rely on it."
        )
    if beats_constant or address.given_alias is not None:
        client.set_registered_model_alias(address.name, address.alias, number)
        if _HELD_BACK_TAG in version.tags:
            client.delete_model_version_tag(address.name, number, _HELD_BACK_TAG)
        return True
    aliases = client.get_model_version(address.name, number).aliases
    if not aliases:
        client.set_model_version_tag(address.name, number, _HELD_BACK_TAG, "under the constant")
    return address.alias in aliases


def model_logged_by(client: MlflowClient, run_id: str) -> str:
    """The id of the one model that a run has logged."""
    outputs = client.get_run(run_id).outputs
    assert outputs is not None
    return outputs.model_outputs[0].model_id


@dataclass(frozen=True, kw_only=True)
class Registration:
    address: Address
    version: Version
    is_new: bool
    """False if the same model had been registered before."""
    has_alias: bool
    previous: Version | None
    """The version that had the alias, or else was the newest."""
    notes: list[str]
    """Sentences on where the model came from, and on its classes."""

    @property
    def uri(self) -> str:
        version = f"@{self.address.alias}" if self.has_alias else f"/{self.version.number}"
        return f"models:/{self.address.name}{version}"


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
