"""What each setting may be. A name means the same in every estimator and every attack."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from sdulearn.core.errors import InputError

# A fit holds several numbers for each row and class, and pairs show a class only slowly.
MAX_CLASSES = 500


@dataclass(frozen=True)
class Rule:
    """A test of a parameter's value, and the words that complete "It must be …"."""

    wording: str
    allows: Callable[[Any], bool]

    def or_none(self) -> "Rule":
        """The same rule, which also allows None."""
        return Rule(f"{self.wording}, or None", lambda value: value is None or self.allows(value))


def number(wording: str, allows: Callable[[float], bool], kind: type = Real) -> Rule:
    """A rule for a finite number of the type `kind`. A bool is not a number here."""

    def check(value: Any) -> bool:
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        return is_number and math.isfinite(value) and allows(value)

    return Rule(wording, check)


def one_of(choices: Collection[str]) -> Rule:
    """A rule for a name among `choices`."""
    wording = f"one of {', '.join(map(repr, choices))}"
    return Rule(wording, lambda value: isinstance(value, str) and value in choices)


POSITIVE = number("a number above 0", lambda value: value > 0)
NON_NEGATIVE = number("a number from 0 up", lambda value: value >= 0)
FRACTION = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
COUNT = number("a whole number above 0", lambda value: value > 0, Integral)
WHOLE = number("a whole number from 0 up", lambda value: value >= 0, Integral)


def _is_random_state(value: Any) -> bool:
    return WHOLE.allows(value) or isinstance(value, np.random.Generator | np.random.RandomState)


def _is_n_classes(value: Any) -> bool:
    return (
        value == "auto"
        if isinstance(value, str)
        else COUNT.allows(value) and 2 <= value <= MAX_CLASSES
    )


def _is_switch(value: Any) -> bool:
    return value == "auto" if isinstance(value, str) else isinstance(value, bool | np.bool_)


N_CLASSES = Rule(f"a whole number from 2 to {MAX_CLASSES}, or 'auto'", _is_n_classes)
SWITCH = Rule("True, False or 'auto'", _is_switch)
COMMON_RULES = {
    "gamma": POSITIVE.or_none(),
    "epsilon": NON_NEGATIVE,
    "norm": one_of(("l2", "linf", "l1")),
    "prior": number("a number between 0 and 1", lambda value: 0 < value < 1).or_none(),
    "random_state": Rule(f"{WHOLE.wording}, a NumPy generator", _is_random_state).or_none(),
}


def check_settings(settings: dict[str, Any], rules: dict[str, Rule]) -> None:
    """Refuse the first setting that breaks its rule. One without a rule passes."""
    for name, value in settings.items():
        if name in rules and not rules[name].allows(value):
            raise InputError(f"{name} is {value!r}. It must be {rules[name].wording}.")


def make_generator(random_state: Any) -> np.random.Generator:
    """A generator of our own, so that a fit never touches the global random state."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)
