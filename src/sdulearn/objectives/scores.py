"""Estimates of a classifier's error rate from held-out pairs, without labels."""

import numpy as np
from numpy.typing import NDArray

from sdulearn.objectives.risks import flatten, noisy_sd_risk
from sdulearn.supervision.pairs import Supervision

# Closer than this to ½, dividing by π₊ − π₋ leaves mostly noise.
_NEAR_HALF = 0.05


def label_free_error(
    held_out: Supervision,
    prior: float,
    positive: NDArray[np.bool_],
    flipped: NDArray[np.bool_] | None = None,
    wrong_answers: float = 0.0,
) -> float:
    """Estimate the error rate of the predictions `positive`, which has an entry for each row.

    A row that an attack `flipped` is wrong whichever class it has. The estimate is the SD risk
    under the 0-1 loss, corrected for a known share of wrong answers. It is unbiased, so it is not
    clipped and may fall outside [0, 1].
    """
    flipped = np.zeros_like(positive) if flipped is None else flipped
    if abs(prior - 0.5) < _NEAR_HALF:
        return _error_from_agreement(held_out, positive, flipped, 1 - 2 * wrong_answers)
    rows, weights = flatten(noisy_sd_risk(held_out, prior, (wrong_answers, wrong_answers)))
    wrong_if = np.stack([~positive | flipped, positive | flipped], axis=1)
    return float((weights * wrong_if[rows]).sum())


def _error_from_agreement(
    held_out: Supervision, positive: NDArray[np.bool_], flipped: NDArray[np.bool_], trust: float
) -> float:
    """For balanced classes, where trust·(E[y·h])² = E[s·h·h′]; h is 0 on a flipped row."""
    votes = np.where(positive, 1.0, -1.0) * ~flipped
    alike, unlike = (votes[p].prod(axis=1).mean() for p in (held_out.similar, held_out.dissimilar))
    square = (alike - unlike) / 2 / trust
    # The signed root keeps the order of models that are worse than chance.
    lead = np.sign(square) * np.sqrt(abs(square))
    return float(1 - (1 - flipped[held_out.pairs].mean() + lead) / 2)
