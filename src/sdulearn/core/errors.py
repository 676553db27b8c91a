"""The errors and the warnings that are addressed to the user."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

# The columns of a wide table would fill the screen.
_MAX_LISTED_NAMES = 30
# The methods that messages advise, as a Python program knows them.
_ESTIMATOR_OF_METHOD: dict[object, str] = {
    "pair": "PairClassifier",
    "qsg-atsdu": "QSGClassifier",
    "sdu-dh": "SDUClassifier",
}


class InputError(ValueError):
    """Something that the user can mend. The message names the cause and the cure."""


class RefusalError(InputError):
    """A method that cannot run on this data. A pipeline goes on without it."""


class TooLargeError(RefusalError):
    """A job that cannot fit in memory, refused before it starts."""


class DataWarning(UserWarning):
    """The data can be used, but there is reason to doubt it."""


class LabelConflictWarning(DataWarning):
    """The known labels disagree with the pairs, or with the model that the pairs give."""


class PriorConflictWarning(DataWarning):
    """The known labels say that the given prior is the share of the other class."""


class ClassCountWarning(DataWarning):
    """The number of classes may be wrong."""


class UnnamedClassesWarning(DataWarning):
    """Two classes are too even for their sizes to tell which is which."""


class WithheldEstimateWarning(DataWarning):
    """The accuracy is not estimated, for the model's `withheld_reason_`."""


class MissingCellsWarning(DataWarning):
    """Missing cells were filled."""


class OutsideDataWarning(DataWarning):
    """Some rows to predict lie far outside the training data."""


class StoredRowsWarning(DataWarning):
    """A model file holds training rows."""


def warn_data(message: str, category: type[DataWarning] = DataWarning) -> None:
    """Issue a warning from the caller's line. Code tells warnings apart by `category` alone."""
    warnings.warn(message, category, stacklevel=2)


@contextmanager
def without_data_warnings(*, but: type[DataWarning] | None = None) -> Iterator[None]:
    """For work whose doubts are expected, or are reported elsewhere."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        if but is not None:
            warnings.simplefilter("always", but)
        yield


@contextmanager
def importing_extra() -> Iterator[None]:
    """Around an import from the extra `embed`: turn telemetry off, and explain a failure."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"Texts and pictures need {error.name}, which is not installed. Run: "
            "pip install 'sdulearn[embed]'"
        ) from error


Wording = Callable[[str, object], str]
"""Writes a setting, given its Python name and a value. With the value None, only the name."""


def _as_argument(name: str, value: object) -> str:
    if name == "method" and value in _ESTIMATOR_OF_METHOD:
        return _ESTIMATOR_OF_METHOD[value]
    return name if value is None else f"{name}={value!r}"


_wording: ContextVar[Wording] = ContextVar("wording", default=_as_argument)


def setting(name: str, value: object = None) -> str:
    """A setting for a message, as the user would type it: first_row=1, or --first-row 1."""
    return _wording.get()(name, value)


@contextmanager
def settings_worded(wording: Wording) -> Iterator[None]:
    """Within this block, messages name settings by `wording`, and not as Python arguments."""
    token = _wording.set(wording)
    try:
        yield
    finally:
        _wording.reset(token)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence for an error about an unknown name: the closest known one, or the choices."""
    names = list(known)
    closest = get_close_matches(name, names, n=1)
    if closest:
        return f"Did you mean {closest[0]}?"
    listed = ", ".join(names[:_MAX_LISTED_NAMES])
    if len(names) > _MAX_LISTED_NAMES:
        return f"Choose among {listed}, …"
    return f"Choose among {listed}."
