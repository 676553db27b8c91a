"""The Optuna studies: where they are kept, and what they say of themselves in the dashboard.

They are in a file of the project, or in a database that several machines share.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna
import sqlalchemy
from optuna.storages import RDBStorage

from sdulearn.core.errors import InputError
from sdulearn.experiments.job import Job
from sdulearn.experiments.tracking.databases import (
    OPTUNA_FILE,
    STUDY_URI,
    creation_lock,
    prepare_database,
    sqlite_uri,
    store_folder,
)
from sdulearn.experiments.tracking.runs import dvc_experiment
from sdulearn.experiments.tracking.tracker import shaping_settings
from sdulearn.model_selection.sampler import make_pruner
from sdulearn.model_selection.search import GRACE_SECONDS, quiet_optuna
from sdulearn.model_selection.validation import Scoring

_HEARTBEAT_SECONDS = 15
_KEY_LETTERS = 3
# Any number, as long as every sdulearn process asks PostgreSQL for the same lock.
_CREATION_LOCK = 0x5D0
_CONNECTING: dict[str, dict[str, Any]] = {
    "sqlite": {"timeout": 60},
    "postgresql": {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 15},
}


def study_uri() -> str:
    uri = os.environ.get(STUDY_URI) or sqlite_uri(store_folder() / OPTUNA_FILE)
    scheme, _, rest = uri.partition("://")
    if scheme.partition("+")[0] not in ("postgres", *_CONNECTING):
        raise InputError(
            f"{STUDY_URI} must start with postgresql:// or sqlite:///. Mend or unset it."
        )
    return f"postgresql+psycopg://{rest}" if scheme in ("postgres", "postgresql") else uri


def open_storage() -> RDBStorage:
    uri = study_uri()
    try:
        kind = sqlalchemy.make_url(uri).get_backend_name()
        options = {"connect_args": _CONNECTING[kind], "pool_pre_ping": True}
        engine = sqlalchemy.create_engine(uri, **options)
    except ImportError as error:
        raise InputError(
            f'{STUDY_URI} needs a driver. Run: pip install "psycopg[binary]"'
        ) from error
    except (ValueError, sqlalchemy.exc.ArgumentError):
        raise InputError(f"{STUDY_URI} must be postgresql://USER@HOST:PORT/DATABASE.") from None
    with creation_lock(), quiet_optuna():
        if not os.environ.get(STUDY_URI):
            prepare_database(OPTUNA_FILE, create_tables=RDBStorage)
        with _creation_lock_across_machines(engine):
            return RDBStorage(
                uri, options, heartbeat_interval=_HEARTBEAT_SECONDS, grace_period=GRACE_SECONDS
            )


def load_studies(storage: RDBStorage, **attributes: str) -> list[optuna.Study]:
    """The studies that have these user attributes."""
    return [
        optuna.load_study(study_name=study.study_name, storage=storage, pruner=make_pruner())
        for study in storage.get_all_studies()
        if attributes.items() <= study.user_attrs.items()
    ]


def open_study(key: str, name: str) -> optuna.Study:
    """Reopen the study that has this key. Or else create it, under `name` and the key's start."""
    storage = open_storage()
    with creation_lock(), quiet_optuna():
        if found := load_studies(storage, key=key):
            return found[0]
        taken = optuna.get_all_study_names(storage)
        names = [f"{name}.{key[:length]}" for length in range(_KEY_LETTERS, len(key))]
        study = optuna.create_study(
            storage=storage,
            study_name=next((one for one in names if one not in taken), f"{name}.{key}"),
            direction="maximize",
            pruner=make_pruner(),
            load_if_exists=True,
        )
        study.set_metric_names(["score"])
        study.set_user_attr("key", key)
    return study


@contextmanager
def _creation_lock_across_machines(engine: sqlalchemy.Engine) -> Iterator[None]:
    try:
        with engine.begin() as connection:
            if engine.name == "postgresql":
                connection.execute(
                    sqlalchemy.select(sqlalchemy.func.pg_advisory_xact_lock(_CREATION_LOCK))
                )
            yield
    finally:
        engine.dispose()


def short_name(job: Job) -> str:
    """The dashboard's legends take their width from its plots, so attributes say the rest."""
    words = [job.name, dvc_experiment() or "repro"]
    return ".".join(words if len(job.params.run.datasets) == 1 else [job.dataset, *words])


def study_attributes(job: Job, scoring: Scoring) -> dict[str, Any]:
    tune = job.tune
    ranges = "; ".join(f"{name} {values}" for name, values in job.method.search.items())
    settings = shaping_settings(job.params, "tune", job.dataset, job.name)
    return {
        "dataset": job.dataset,
        "method": job.name,
        "description": (
            f"The search of {job.name} on {job.dataset}: {job.method.description}. It has "
            f"{job.info.pairs:,} pairs, {job.pairs.wrong_answers:.0%} of them answered wrongly on "
            f"purpose, and {job.info.unlabeled:,} unlabeled rows."
        ),
        "searched": ranges,
        "objective": _describe_objective(scoring, tune.folds),
        "settings": "; ".join(
            f"{key} = {value}" for key, value in settings.items() if not key.startswith("search.")
        ),
    }


def _describe_objective(scoring: Scoring, n_folds: int) -> str:
    accuracy = f"accuracy, estimated with no labels from the held-out pairs of {n_folds} folds"
    caveat = "The estimate is not clipped, and may pass 1."
    if not scoring.is_blend:
        return f"Clean {accuracy}. {caveat}"
    return (
        f"{1 - scoring.attacked_weight:g} × clean {accuracy}, plus {scoring.attacked_weight:g} × "
        f"that under PGD with the budget {scoring.norm} {scoring.epsilon:g}. {caveat}"
    )
