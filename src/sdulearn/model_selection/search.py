"""An Optuna search that several processes can share, and that resumes where a kill left it."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import optuna
from optuna.exceptions import ExperimentalWarning, UpdateFinishedTrialError
from optuna.trial import FrozenTrial, TrialState

from sdulearn.core.errors import InputError, TooLargeError
from sdulearn.core.processes import has_died, this_process
from sdulearn.core.progress import progress
from sdulearn.model_selection.sampler import (
    RETRIES_SLOT,
    SlotSampler,
    attempts_by_slot,
    is_settled,
    settled_trials,
    slot_of,
    suggest_settings,
)
from sdulearn.models.spaces import SearchSpace

GRACE_SECONDS = 60
"""A trial whose process has given no sign of life for this long is taken for lost."""
_POLL_SECONDS = 0.3

Objective = Callable[[optuna.Trial, dict[str, Any]], float]
"""Takes a trial and its settings, and returns the score to maximise."""
OnLost = Callable[[FrozenTrial], None]


class _SurplusTrialError(Exception):
    """Two processes reached for the last slot at once."""


@dataclass(frozen=True, kw_only=True)
class Search:
    """One process leads a search. Any number of others may call `try_one` on the same study."""

    study: optuna.Study
    space: SearchSpace
    objective: Objective
    n_trials: int
    seed: int

    def lead(self, on_lost: OnLost | None = None, *, verbose: bool = True) -> FrozenTrial:
        """Run trials, wait for those of other processes, retry lost ones, and return the best."""
        bar = progress(None, "trials", total=self.n_trials, disable=not verbose)
        with bar, quiet_optuna():
            while True:
                self._fail_abandoned_trials()
                self._retry_lost_trials(on_lost)
                settled = settled_trials(self.study, self.n_trials)
                bar.update(len(settled) - bar.n)
                if len(settled) == self.n_trials and not self._running_trials():
                    return self._best(settled)
                if not self.try_one():
                    time.sleep(_POLL_SECONDS)

    def try_one(self) -> bool:
        """Run a trial. Returns False if none is left to start."""
        opened = attempts_by_slot(self.study).values()
        retry_waits = any(attempts[-1].state == TrialState.WAITING for attempts in opened)
        if len(opened) >= self.n_trials and not retry_waits:
            return False
        self.study.sampler = SlotSampler(self.space, self.seed)
        try:
            with quiet_optuna():
                self.study.optimize(self._attempt, 1, catch=(InputError, _SurplusTrialError))
        except ValueError as error:
            # This process stalled for so long that its trial was given up, and will be retried.
            if "Cannot tell a FAIL trial" not in str(error):
                raise
        return True

    def _attempt(self, trial: optuna.Trial) -> float:
        trial.set_user_attr("process", this_process())
        if slot_of(self.study, trial.number) >= self.n_trials:
            raise _SurplusTrialError
        try:
            return self.objective(trial, suggest_settings(trial, self.space))
        except InputError as error:
            trial.set_user_attr("error", str(error))
            trial.set_user_attr("too_large", isinstance(error, TooLargeError))
            raise

    def _running_trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING])

    def _fail_abandoned_trials(self) -> None:
        optuna.storages.fail_stale_trials(self.study)
        for trial in filter(_is_abandoned, self._running_trials()):
            with suppress(UpdateFinishedTrialError):
                self.study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True)

    def _retry_lost_trials(self, on_lost: OnLost | None) -> None:
        """Queue each lost trial again. Only the leader does this, so none is retried twice."""
        for slot, attempts in attempts_by_slot(self.study).items():
            last = attempts[-1]
            is_lost = last.state == TrialState.FAIL and not is_settled(attempts)
            if is_lost and slot < self.n_trials:
                if on_lost is not None:
                    on_lost(last)
                self.study.enqueue_trial(last.params, {RETRIES_SLOT: slot})

    def _best(self, settled: list[FrozenTrial]) -> FrozenTrial:
        complete = [trial for trial in settled if trial.state == TrialState.COMPLETE]
        if complete:
            return max(complete, key=lambda trial: trial.values[0])
        last = settled[-1].user_attrs
        error = last.get("error", "its process was lost again and again.")
        if last.get("too_large"):
            raise TooLargeError(error)
        raise InputError(f"Every trial of {self.study.study_name} failed. The last one: {error}")


def _is_abandoned(trial: FrozenTrial) -> bool:
    """Whether a running trial is lost in a way that Optuna's heartbeat sees late, or never."""
    owner = trial.user_attrs.get("process")
    if owner is not None:
        return has_died(owner)
    # Its process ended before it could name itself. Its clock may be in another time zone.
    age = datetime.now() - (trial.datetime_start or datetime.now())
    return abs(age.total_seconds()) > GRACE_SECONDS


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Without Optuna's line for each trial, and its notes on experimental features."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
