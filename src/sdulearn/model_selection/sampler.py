"""Which settings a search tries next, and which trials it stops early.

A search has numbered slots, one for each trial that it is to finish. A new trial takes the next
slot, which fixes its seed. A trial that was lost with its process is retried in the same slot. So
one process repeats a search exactly, whether or not it was killed.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, PartialFixedSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState
from scipy.stats import qmc

from sdulearn.models.spaces import Choices, SearchSpace, Setting

_N_OPENING_TRIALS = 12

RETRIES_SLOT = "retries_slot"
"""The attribute of a trial that repeats a lost one."""

# Settings that kill their process every time must not hold the search up for ever.
_MAX_ATTEMPTS = 5


class SlotSampler(BaseSampler):
    """TPE, seeded by the slot, after opening trials from a Latin hypercube.

    Much of a range may give the constant model. A random start can miss the rest, and TPE would
    then settle on that plateau. The hypercube covers each range evenly.
    """

    def __init__(self, space: SearchSpace, seed: int) -> None:
        self._space = space
        self._seed = seed

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        slot = slot_of(study, trial.number)
        seed = int(np.random.SeedSequence([self._seed, slot]).generate_state(1)[0])
        tpe = TPESampler(seed=seed, constant_liar=False, n_startup_trials=_N_OPENING_TRIALS)
        fixed = self._opening_settings(slot) if slot < _N_OPENING_TRIALS else {}
        self._inner = PartialFixedSampler(fixed, tpe)

    def infer_relative_search_space(self, *arguments: Any) -> dict[str, BaseDistribution]:
        return self._inner.infer_relative_search_space(*arguments)

    def sample_relative(self, *arguments: Any) -> dict[str, Any]:
        return self._inner.sample_relative(*arguments)

    def sample_independent(self, *arguments: Any) -> Any:
        return self._inner.sample_independent(*arguments)

    def _opening_settings(self, slot: int) -> dict[str, Setting]:
        names = sorted(self._space)
        hypercube = qmc.LatinHypercube(len(names), rng=self._seed).random(_N_OPENING_TRIALS)
        shares = zip(names, hypercube[slot], strict=True)
        return {name: self._space[name].at(float(share)) for name, share in shares}


def suggest_settings(trial: optuna.Trial, space: SearchSpace) -> dict[str, Any]:
    """Ask the trial for a value of each parameter."""
    settings: dict[str, Any] = {}
    for name, values in sorted(space.items()):
        if isinstance(values, Choices):
            settings[name] = trial.suggest_categorical(name, values.choices)
        elif values.whole:
            low, high = int(values.low), int(values.high)
            settings[name] = trial.suggest_int(name, low, high, log=values.log)
        else:
            settings[name] = trial.suggest_float(name, values.low, values.high, log=values.log)
    return settings


def make_pruner() -> optuna.pruners.BasePruner:
    """Stop a trial whose folds so far are in the worst quarter. One fold is too noisy for more."""
    return optuna.pruners.PercentilePruner(75.0, n_startup_trials=5)


def attempts_by_slot(study: optuna.Study) -> dict[int, list[FrozenTrial]]:
    """The trials of each slot that has been opened, from the first attempt to the last."""
    slots: dict[int, list[FrozenTrial]] = defaultdict(list)
    for trial in study.get_trials(deepcopy=False):
        slot = trial.user_attrs.get(RETRIES_SLOT, len(slots))
        slots[slot].append(trial)
    return slots


def slot_of(study: optuna.Study, trial_number: int) -> int:
    for slot, attempts in attempts_by_slot(study).items():
        if any(trial.number == trial_number for trial in attempts):
            return slot
    raise LookupError(f"{study.study_name} has no trial {trial_number}.")


def is_settled(attempts: list[FrozenTrial]) -> bool:
    """Whether a slot has its result. A trial that was killed says nothing of its settings."""
    last = attempts[-1]
    if last.state == TrialState.FAIL:
        return "error" in last.user_attrs or len(attempts) >= _MAX_ATTEMPTS
    return last.state.is_finished()


def settled_trials(study: optuna.Study, n_slots: int) -> list[FrozenTrial]:
    """The last attempt of each of the first `n_slots` slots that has its result."""
    return [
        attempts[-1]
        for slot, attempts in attempts_by_slot(study).items()
        if slot < n_slots and is_settled(attempts)
    ]
