"""Model selection on held-out pairs: the contest between candidates, and a search along a grid."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from sdulearn.models.pair.cross_fit import CrossFit, Models

MIN_GAIN = 1.5
"""In summed Brier score: about what two more right answers gain."""

Key = TypeVar("Key")
Result = TypeVar("Result")


def simplest_unbeaten(
    candidates: Mapping[Key, CrossFit[Models]],
    *,
    standard_errors: float = 1.0,
    min_gain: float = 0,
) -> Key:
    """The one-standard-error rule: the first candidate that the best does not clearly beat.

    They are fits of one sample, from the simplest on, so their losses are compared pair by pair.
    """
    best = min(candidates.values(), key=lambda candidate: candidate.loss)

    def is_beaten(candidate: CrossFit[Models]) -> bool:
        gains = candidate.held_out_losses - best.held_out_losses
        standard_error = float((gains - gains.mean()).norm())
        return float(gains.sum()) > max(standard_errors * standard_error, min_gain)

    return next(key for key, candidate in candidates.items() if not is_beaten(candidate))


def hill_climb(
    attempt: Callable[[int], Result],
    first: Iterable[int],
    within: range,
    loss: Callable[[Result], float],
) -> Result:
    """The attempt at a local minimum of the loss.

    It tries the `first` steps of a grid, and walks downhill from the best, staying `within`.
    """
    tried = {step: attempt(step) for step in first}
    while True:
        best = min(tried, key=lambda step: loss(tried[step]))
        untried = [step for step in (best + 1, best - 1) if step in within and step not in tried]
        if not untried:
            return tried[best]
        tried[untried[0]] = attempt(untried[0])
