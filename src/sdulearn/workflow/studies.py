"""Optuna studies that persist, and resume exactly where a kill left them."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import PartialFixedSampler, TPESampler
from optuna.storages import RDBStorage, RetryHeartbeatStaleTrialCallback
from optuna.trial import FrozenTrial, TrialState

from sdulearn.errors import InputError, TooLargeError
from sdulearn.workflow.progress import progress
from sdulearn.workflow.tracking.owner import has_died, this_process
from sdulearn.workflow.tracking.store import creation_lock, sqlite_uri, store_folder

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", category=ExperimentalWarning, module="sdulearn|optuna")


def study_file() -> Path:
    return store_folder() / "optuna.db"


def has_studies() -> bool:
    return study_file().exists() and bool(optuna.get_all_study_names(sqlite_uri(study_file())))


def open_study(name: str, metric: str) -> optuna.Study:
    """Create or reopen a study that maximises `metric`."""
    with creation_lock():
        storage = RDBStorage(
            sqlite_uri(study_file()),
            engine_kwargs={"connect_args": {"timeout": 60}},
            heartbeat_interval=30,
            heartbeat_stale_trial_callback=RetryHeartbeatStaleTrialCallback(max_retry=2),
        )
        study = optuna.create_study(
            storage=storage,
            study_name=name,
            direction="maximize",
            # One fold's score is noisy, so only the worst quarter is pruned.
            pruner=optuna.pruners.PercentilePruner(75.0, n_startup_trials=5),
            load_if_exists=True,
        )
    study.set_metric_names([metric])
    # The heartbeat would notice only after a minute. A process on this machine is known now.
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        if has_died(trial.user_attrs.get("process", "")):
            study.tell(trial.number, state=TrialState.FAIL)
    return study


def search(
    study: optuna.Study,
    objective: Callable[[optuna.Trial], float],
    opening: list[dict[str, Any]],
    n_trials: int,
    seed: int,
) -> FrozenTrial:
    """Run the trials that the study still lacks, and return the best of its first `n_trials`.

    The first trials take their settings from `opening`, and TPE chooses the rest.
    """

    def attempt(trial: optuna.Trial) -> float:
        trial.set_user_attr("process", this_process())
        try:
            return objective(trial)
        except InputError as error:
            trial.set_user_attr("error", str(error))
            trial.set_user_attr("too_large", isinstance(error, TooLargeError))
            raise

    with progress(None, "trials", total=n_trials, initial=min(len(_ended(study)), n_trials)) as bar:
        while (count := len(_ended(study))) < n_trials:
            # A seed for each trial makes a resumed search the same as an unbroken one.
            trial_seed = int(np.random.SeedSequence([seed, count]).generate_state(1)[0])
            sampler = TPESampler(
                seed=trial_seed, constant_liar=False, n_startup_trials=len(opening)
            )
            study.sampler = PartialFixedSampler(
                opening[count] if count < len(opening) else {}, sampler
            )
            study.optimize(attempt, n_trials=1, catch=(InputError,))
            bar.update()
    trials = _ended(study)[:n_trials]
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if not complete and trials[-1].user_attrs["too_large"]:
        raise TooLargeError(trials[-1].user_attrs["error"])
    if not complete:
        raise InputError(
            f"Every trial of {study.study_name} failed. The last one said: "
            + trials[-1].user_attrs["error"]
        )
    return max(complete, key=lambda trial: trial.values[0])


def _ended(study: optuna.Study) -> list[FrozenTrial]:
    """The trials that count. One that was killed says nothing of its settings, so it does not."""
    return [
        trial
        for trial in study.get_trials(deepcopy=False)
        if trial.state in (TrialState.COMPLETE, TrialState.PRUNED) or "error" in trial.user_attrs
    ]
