"""Pointwise risks. Each is R(f) = Σᵢ aᵢ·ℓ(f(xᵢ)) + bᵢ·ℓ(−f(xᵢ)) with its own signed weights.

The members of similar pairs (S), the members of dissimilar pairs (D) and the unlabeled rows (U)
are three mixtures of the two classes, and any two can be unmixed. That gives unbiased estimates
of the labelled risk, and with the 0-1 loss of the error rate. Names follow docs/method.md: π₊ is
`prior`, the share of the positive class, and π₋ the other's; π_S and π_D are the shares of random
pairs that are similar and dissimilar.
"""

from dataclasses import dataclass

import numpy as np

from sdulearn.core.errors import InputError, setting, warn_data
from sdulearn.core.pairs import Supervision, pair_worth
from sdulearn.core.types import Floats, Mask, Positions

# Closer than this to ½, dividing by π₊ − π₋ leaves mostly noise.
_MIN_DISTANCE_FROM_HALF = 0.0501
# A given prior closer to ½ than this is refused.
_MIN_PRIOR_FROM_HALF = 0.005
# Below this, a typical pair shares a row with about ten others.
_MIN_MEAN_PAIR_WORTH = 0.1
# Five of them fall beyond each end of a 95% interval.
_N_BOOTSTRAP_DRAWS = 200


@dataclass(frozen=True)
class Term:
    """The mean over `rows` of a·ℓ(f(x)) + b·ℓ(−f(x))."""

    rows: Positions
    """(n_rows,). A row that is in several pairs is repeated."""
    weights: Floats
    """The (a, b) of each row, as (n_rows, 2)."""


Risk = dict[str, Term]
"""The terms to add, each under the name of its set of rows."""


def similar_share(prior: float) -> float:
    """π_S = π₊² + π₋², the chance that a random pair is similar."""
    return prior**2 + (1 - prior) ** 2


def dissimilar_share(prior: float) -> float:
    """π_D = 2π₊π₋, the chance that a random pair is dissimilar."""
    return 2 * prior * (1 - prior)


def sdu_risk(
    supervision: Supervision, prior: float, *, su: float = 0.0, du: float = 0.0, sd: float = 0.0
) -> Risk:
    """A mix of the SU, DU and SD risks. It is unbiased when su + du + sd = 1."""
    pi_plus = prior
    pi_minus = 1 - prior
    pi_s = similar_share(prior)
    pi_d = dissimilar_share(prior)
    return _risk_on_sets(
        supervision,
        divisor=pi_plus - pi_minus,
        similar=(pi_s * (su + sd * pi_plus), -pi_s * (su + sd * pi_minus)),
        dissimilar=(-pi_d * (du + sd * pi_minus), pi_d * (du + sd * pi_plus)),
        unlabeled=(du * pi_plus - su * pi_minus, su * pi_plus - du * pi_minus),
    )


def paper_risk(supervision: Supervision, prior: float, du_weight: float) -> Risk:
    """The paper's mix of DU and SD or, where a set is empty, the one risk that does without it."""
    if not len(supervision.dissimilar):
        return sdu_risk(supervision, prior, su=1)
    if not len(supervision.similar):
        return sdu_risk(supervision, prior, du=1)
    if not len(supervision.unlabeled):
        return sdu_risk(supervision, prior, sd=1)
    return sdu_risk(supervision, prior, du=du_weight, sd=1 - du_weight)


def nsu_risk(supervision: Supervision, prior: float, noise: float) -> Risk:
    """The noisy SU risk, where the share `noise` of the "similar" pairs is in truth dissimilar."""
    pi_plus = prior
    pi_minus = 1 - prior
    pi_s = similar_share(prior)
    pi_d = dissimilar_share(prior)
    if noise >= pi_d:
        raise InputError(
            f"noise_rate is {noise:g}, but only {pi_d:.2g} of random pairs are dissimilar at a "
            f"class share of {prior:.2g}, so such pairs would say nothing. Check both numbers."
        )
    # Noise makes S more like U, so their difference needs this much more weight than in SU.
    extra = pi_s * noise / (pi_d - noise)
    return _risk_on_sets(
        supervision,
        divisor=pi_plus - pi_minus,
        similar=(pi_s + extra, -pi_s - extra),
        unlabeled=(-pi_minus - extra, pi_plus + extra),
    )


def noisy_sd_risk(supervision: Supervision, prior: float, flips: tuple[float, float]) -> Risk:
    """The SD risk for noisy answers.

    `flips` are the rates of wrong answers on truly similar and on truly dissimilar pairs.
    """
    pi_plus = prior
    pi_minus = 1 - prior
    similar_flips, dissimilar_flips = flips
    # The chance that a pair is called similar: given a positive row, a negative row, and any row.
    s_if_plus = pi_plus * (1 - similar_flips) + pi_minus * dissimilar_flips
    s_if_minus = pi_minus * (1 - similar_flips) + pi_plus * dissimilar_flips
    called_similar = pi_plus * s_if_plus + pi_minus * s_if_minus
    called_dissimilar = 1 - called_similar
    return _risk_on_sets(
        supervision,
        divisor=s_if_plus - s_if_minus,
        similar=(called_similar * (1 - s_if_minus), -called_similar * (1 - s_if_plus)),
        dissimilar=(-called_dissimilar * s_if_minus, called_dissimilar * s_if_plus),
    )


def sconf_risk(supervision: Supervision, prior: float) -> Risk:
    """The similarity-confidence risk: random pairs, each with its probability of being similar.

    Without confidences, the answers stand for 0 and 1, and it is the SD risk.
    """
    if supervision.confidence is None:
        return sdu_risk(supervision, prior, sd=1)
    confidence = supervision.confidence.repeat(2)  # For both rows of each pair.
    a = confidence - (1 - prior)
    b = prior - confidence
    weights = np.stack([a, b], axis=1) / (2 * prior - 1)
    return {"paired": Term(supervision.pairs.ravel(), weights)}


def flatten(risk: Risk) -> tuple[Positions, Floats]:
    """A risk as one plain sum: the (n_rows,) rows of all terms, and their (n_rows, 2) weights."""
    rows = np.concatenate([term.rows for term in risk.values()])
    weights = np.concatenate([term.weights / len(term.rows) for term in risk.values()])
    return rows, weights


def by_row(risk: Risk) -> tuple[Positions, Floats]:
    """A risk as one plain sum over distinct rows: those rows, and their (n_rows, 2) weights."""
    rows, weights = flatten(risk)
    distinct_rows, inverse = np.unique(rows, return_inverse=True)
    a = np.bincount(inverse, weights[:, 0])
    b = np.bincount(inverse, weights[:, 1])
    return distinct_rows, np.stack([a, b], axis=1)


def _risk_on_sets(
    supervision: Supervision, *, divisor: float, **weights_of_set: tuple[float, float]
) -> Risk:
    """Give every row of each named set its (a, b)/divisor. A set with (0, 0) is left out."""
    risk = {}
    for name, (a, b) in weights_of_set.items():
        if a == 0 and b == 0:
            continue
        rows = supervision.sets[name].ravel()
        weights = np.divide((a, b), divisor)
        risk[name] = Term(rows, np.broadcast_to(weights, (len(rows), 2)))
    return risk


def label_free_error(
    held_out: Supervision,
    prior: float,
    positive: Mask,
    flipped: Mask | None = None,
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
    held_out: Supervision, prior: float, positive: Mask, rng: np.random.Generator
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
    positive: Mask,
    flipped: Mask,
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


def random_pair_weights(supervision: Supervision, prior: float) -> Floats:
    """Importance weights, as (n_pairs,), that give each kind its share among random pairs."""
    pi_d = dissimilar_share(prior)
    counts = [len(supervision.similar), len(supervision.dissimilar)]
    weight_of_kind = np.divide([1 - pi_d, pi_d], counts)
    return np.repeat(weight_of_kind, counts)


def check_prior(prior: float | None) -> None:
    """Refuse balanced classes, for which no pointwise risk exists."""
    if prior is not None and abs(prior - 0.5) < _MIN_PRIOR_FROM_HALF:
        raise InputError(
            f"prior is {prior}, but this risk divides by the difference between the class shares, "
            f"so it does not exist for balanced classes. Use {setting('method', 'pair')}, which "
            "does."
        )


def check_sets(supervision: Supervision) -> None:
    """Refuse fewer than the two sets that a pointwise risk needs, and warn of hub rows."""
    n_sets = sum(len(rows) > 0 for rows in supervision.sets.values())
    if supervision.confidence is None and n_sets < 2:
        raise InputError(
            "There are pairs of one kind only, and no unlabeled rows. Add pairs of the other "
            "kind, or rows that are in no pair."
        )
    if pair_worth(supervision.pairs).mean() < _MIN_MEAN_PAIR_WORTH:
        n_uses = np.bincount(supervision.pairs.ravel())
        warn_data(
            f"Row {n_uses.argmax()} is in {n_uses.max()} of the {len(supervision.pairs)} pairs, "
            "but this risk assumes that the members of pairs are independent draws, so it is "
            f"biased. Use {setting('method', 'pair')}, which does not."
        )
