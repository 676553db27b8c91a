"""Read the result rows back from MLflow, with their predictions, to compare them."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from zipfile import BadZipFile

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from sdulearn.core.errors import InputError, suggestion
from sdulearn.experiments.comparison.standings import Entry
from sdulearn.experiments.predictions import Predictions
from sdulearn.experiments.results import is_reference
from sdulearn.experiments.tracking.store import Experiment, open_experiment
from sdulearn.models.method_table import METHODS

RESULT_ROWS = "params.stage = 'result'"
FINISHED_ROWS = f"{RESULT_ROWS} AND attributes.status = 'FINISHED'"
PREDICTIONS_TAG = "predictions"
"""The name of the artifact that holds them."""
ROLE_TAG = "role"

_IDENTITY = ("stage", "dataset", "method", "experiment")
_TOO_OLD = (
    "No interval is given, since an earlier sdulearn kept no predictions of the test rows. Run the "
    "experiment again to get one."
)
_LOST = (
    "No interval is given, since the predictions cannot be read among the run's artifacts. Restore "
    "those, or run the experiment again."
)


def read_entries(mlflow_experiment: str, patterns: Sequence[str]) -> list[Entry]:
    """The results of the DVC experiments that match, or of all. The oldest experiment is first."""
    experiment = open_experiment(mlflow_experiment)
    rows = _result_rows(experiment)
    names = list(dict.fromkeys(row.data.params["experiment"] for row in rows))
    if not names:
        raise InputError("MLflow has no results of this project yet. Run `dvc repro` first.")
    chosen = set() if patterns else set(names)
    for pattern in patterns:
        matches = {pattern} if pattern in names else {n for n in names if fnmatchcase(n, pattern)}
        if not matches:
            raise InputError(f"There is no experiment {pattern}. {suggestion(pattern, names)}")
        chosen |= matches
    return [
        _with_predictions(experiment.client, row)
        for row in rows
        if row.data.params["experiment"] in chosen
    ]


def _result_rows(experiment: Experiment) -> list[Run]:
    """The oldest experiment's first, and each experiment's in the order of its params.yaml."""
    newest_first = experiment.runs(FINISHED_ROWS)
    names = list(dict.fromkeys(row.data.params["experiment"] for row in reversed(newest_first)))
    return sorted(newest_first, key=lambda row: names.index(row.data.params["experiment"]))


def as_entry(row: Run) -> Entry:
    """Without its predictions."""
    params, tags = row.data.params, row.data.tags
    if ROLE_TAG in tags:
        competes = tags[ROLE_TAG] != "reference"
    else:  # An earlier release logged it.
        built_in = METHODS.get(params["method"])
        competes = built_in is None or not is_reference(built_in)
    return Entry(
        dataset=params["dataset"],
        method=params["method"],
        experiment=params["experiment"],
        is_reference=not competes,
        figures=row.data.metrics,
        settings={
            key: value
            for key, value in params.items()
            if key not in _IDENTITY and not key.startswith("chosen.")
        },
        lacks=tags.get("refused") or tags.get("withheld"),
    )


def _with_predictions(client: MlflowClient, row: Run) -> Entry:
    entry = as_entry(row)
    if entry.lacks is not None:
        return entry
    if PREDICTIONS_TAG not in row.data.tags:
        return replace(entry, lacks=_TOO_OLD)
    with tempfile.TemporaryDirectory() as folder:
        try:
            file = client.download_artifacts(
                row.info.run_id, row.data.tags[PREDICTIONS_TAG], folder
            )
            return replace(entry, predictions=Predictions.read(Path(file)))
        except (MlflowException, OSError, BadZipFile, EOFError, ValueError):
            return replace(entry, lacks=_LOST)
