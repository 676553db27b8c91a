"""The error and the warning that are addressed to the user."""

import warnings


class InputError(ValueError):
    """Something that the user can mend. The message names the cause and the cure."""


class TooLargeError(InputError):
    """A job that cannot fit in memory, refused before it starts."""


class DataWarning(UserWarning):
    """The data can be used, but there is reason to doubt it."""


def doubt(message: str) -> None:
    """Warn about the data."""
    warnings.warn(message, DataWarning, stacklevel=2)
