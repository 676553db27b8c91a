"""How often each person's answers go against a model, and who only guesses.

A model is drawn towards the answers that it was fitted on. So the person who agrees least with it
is only a suspect, and is judged by a second model that has seen none of their answers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sdulearn.core.errors import InputError, warn_data, without_data_warnings
from sdulearn.core.types import Mask, Matrix
from sdulearn.tables.answers import Answers

Model = TypeVar("Model")

# In standard errors: a suspect's shortfall from the others, and the margin on a verdict.
_MIN_SHORTFALL = 3.0
_MARGIN = 2.0
# Right answers have an informedness of 1, and guesses of 0. Below this they do more harm than good.
_MIN_INFORMEDNESS = 0.35


@dataclass(frozen=True)
class TrackRecord:
    """Some answers against a model's classes. Half an answer of each kind is added to each rate."""

    n_answers: int
    wrong_yes: float
    """The share of "yes" among the pairs that the model puts in two classes."""
    wrong_no: float
    """The share of "no" among those that it puts in one."""
    variance: float
    """Of `informedness`."""

    @classmethod
    def of(cls, is_yes: Mask, is_together: Mask) -> "TrackRecord":
        counts = np.array([np.sum(~is_together), np.sum(is_together)]) + 1
        misses = np.array([np.sum(is_yes & ~is_together), np.sum(~is_yes & is_together)]) + 0.5
        wrong_yes, wrong_no = rates = misses / counts
        return cls(len(is_yes), wrong_yes, wrong_no, float(np.sum(rates * (1 - rates) / counts)))

    @property
    def informedness(self) -> float:
        """Youden's J, which is 0 for any answers that ignore the items, such as always "no"."""
        return 1 - self.wrong_yes - self.wrong_no


def records_of(answers: Answers, classes: NDArray[Any]) -> dict[str, TrackRecord]:
    """Each named answerer's, by the (n_rows,) classes of a model."""
    names = sorted(set(answers.answerers) - {""})
    return {name: _record(answers, classes, answers.answerers == name) for name in names}


def fit_without_guessers(
    fit: Callable[[dict[str, Any]], Model], answers: Answers, X: Matrix
) -> Model:
    """Call `fit` with the sets of pairs, less the answers of anyone who is shown to guess."""
    is_kept = np.ones(len(answers.pairs), bool)
    if len(set(answers.answerers)) > 1:
        with without_data_warnings():
            is_kept, guessers = _vet(lambda sets: _classes(fit(sets), X), answers)
        for name in guessers:
            warn_data(f"The answers of {name} are no better than guesses, and were left out.")
    return fit(answers.sets_of(is_kept))


def _vet(
    classify: Callable[[dict[str, Any]], NDArray[Any]], answers: Answers
) -> tuple[Mask, list[str]]:
    """The answers to keep, and the people who gave the others."""
    is_kept = np.ones(len(answers.pairs), bool)
    guessers: list[str] = []
    classes = classify(answers.sets)
    while (suspect := _suspect(answers, classes, is_kept)) is not None:
        is_theirs = answers.answerers == suspect
        try:
            classes = classify(answers.sets_of(is_kept & ~is_theirs))
        except InputError:  # The other answers are too few to judge by.
            break
        record = _record(answers, classes, is_theirs)
        if record.informedness + _MARGIN * record.variance**0.5 > _MIN_INFORMEDNESS:
            break
        is_kept &= ~is_theirs
        guessers.append(suspect)
    return is_kept, guessers


def _suspect(answers: Answers, classes: NDArray[Any], is_kept: Mask) -> str | None:
    """The person who agrees with the model least, if that is clearly less than the others do."""

    def shortfall(name: str) -> float:
        is_theirs = answers.answerers == name
        own, others = (_record(answers, classes, is_kept & m) for m in (is_theirs, ~is_theirs))
        return (others.informedness - own.informedness) / (own.variance + others.variance) ** 0.5

    names = sorted(set(answers.answerers[is_kept]) - {""})
    worst = max(names, key=shortfall, default=None)
    return worst if worst is not None and shortfall(worst) > _MIN_SHORTFALL else None


def _record(answers: Answers, classes: NDArray[Any], among: Mask) -> TrackRecord:
    return TrackRecord.of(answers.alike[among], np.equal(*classes[answers.pairs[among]].T))


def _classes(model: Any, X: Matrix) -> NDArray[Any]:
    return np.unique(model.predict(X), return_inverse=True)[1]
