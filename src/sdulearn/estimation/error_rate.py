"""Estimates of a classifier's error rate from held-out pairs, without labels."""

import numpy as np
from numpy.typing import NDArray

from sdulearn.objectives.risks import dissimilar_share, flatten, noisy_sd_risk, paper_risk
from sdulearn.supervision.pairs import Supervision

# Closer than this to ½, dividing by π₊ − π₋ leaves mostly noise.
_MIN_DISTANCE_FROM_HALF = 0.0501
# Five of them fall beyond each end of a 95% interval.
_N_BOOTSTRAP_DRAWS = 200


def label_free_error(
    held_out: Supervision,
    prior: float,
    positive: NDArray[np.bool_],
    flipped: NDArray[np.bool_] | None = None,
    wrong_answers: float = 0.0,
) -> float:
    """Estimate the error rate of the predictions `positive`, of shape (n_rows,).

    A row that an attack `flipped` is wrong whichever class it has. The estimate is the SD risk
    under the 0-1 loss, corrected for a known share of wrong answers. It is unbiased, so it is not
    clipped and may fall outside [0, 1]. With one kind of pair, it is the SU or the DU risk.
    """
    if flipped is None:
        flipped = np.zeros_like(positive)
    if not held_out.has_both_kinds:
        risk = paper_risk(held_out, prior, du_weight=0)
    elif abs(prior - 0.5) < _MIN_DISTANCE_FROM_HALF:
        return error_from_agreement(held_out, prior, positive, flipped, trust=1 - 2 * wrong_answers)
    else:
        risk = noisy_sd_risk(held_out, prior, flips=(wrong_answers, wrong_answers))
    rows, weights = flatten(risk)
    wrong_if_positive = ~positive | flipped
    wrong_if_negative = positive | flipped
    losses = np.stack([wrong_if_positive, wrong_if_negative], axis=1)
    return float((weights * losses[rows]).sum())


def accuracy_from_one_kind(
    held_out: Supervision, prior: float, positive: NDArray[np.bool_], rng: np.random.Generator
) -> tuple[float, tuple[float, float]]:
    """The accuracy by one kind of pair and unlabeled rows, and its 95% bootstrap interval."""

    def accuracy_on(sets: Supervision) -> float:
        return float(np.clip(1 - label_free_error(sets, prior, positive), 0, 1))

    def resampled() -> Supervision:
        similar, dissimilar, unlabeled = (
            rng.choice(rows, len(rows)) if len(rows) else rows for rows in held_out.sets.values()
        )
        return Supervision(similar, dissimilar, unlabeled)

    accuracy = accuracy_on(held_out)
    draws = [accuracy_on(resampled()) for _ in range(_N_BOOTSTRAP_DRAWS)]
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return accuracy, (min(low, accuracy), max(high, accuracy))


def error_from_agreement(
    held_out: Supervision,
    prior: float,
    positive: NDArray[np.bool_],
    flipped: NDArray[np.bool_],
    trust: float = 1.0,
) -> float:
    """Estimate the error rate from how often the predictions on a pair agree with its answer.

    Let h be +1 on the rows predicted `positive`, −1 on the others, and 0 on `flipped` rows. Over
    random pairs, E[answer·h·h′] = trust·(E[y·h])², where `trust` is 1 − 2·(the rate of wrong
    answers). That is far less noisy than a risk, but cannot tell a model from its opposite.
    """
    votes = np.where(positive, 1.0, -1.0) * ~flipped
    pair_votes = votes[held_out.pairs]
    weights = random_pair_weights(held_out, prior)
    squared_edge = weights @ (held_out.answers * pair_votes.prod(axis=1)) / trust
    # The edge E[y·h] is the share of right votes less that of wrong ones. The signed root keeps
    # the order of models that are worse than chance.
    edge = np.sign(squared_edge) * np.sqrt(abs(squared_edge))
    voting_share = weights @ np.abs(pair_votes).mean(axis=1)
    accuracy = (voting_share + edge) / 2
    return float(1 - accuracy)


def random_pair_weights(supervision: Supervision, prior: float) -> NDArray[np.float64]:
    """Importance weights, as (n_pairs,), that give each kind its share among random pairs."""
    pi_d = dissimilar_share(prior)
    counts = [len(supervision.similar), len(supervision.dissimilar)]
    weight_of_kind = np.divide([1 - pi_d, pi_d], counts)
    return np.repeat(weight_of_kind, counts)
