"""Pointwise risks. Each is R(f) = Σᵢ aᵢ·ℓ(f(xᵢ)) + bᵢ·ℓ(−f(xᵢ)) with its own signed weights."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdulearn.errors import InputError
from sdulearn.objectives.losses import Loss
from sdulearn.supervision.pairs import Positions, Supervision


@dataclass(frozen=True)
class Term:
    """The mean over `rows` of a·ℓ(f(x)) + b·ℓ(−f(x)); `weights` holds each row's (a, b)."""

    rows: Positions
    weights: NDArray[np.float64]


Risk = dict[str, Term]
"""The terms to add, each under the name of its set of rows."""


def sdu_risk(
    supervision: Supervision, prior: float, *, su: float = 0.0, du: float = 0.0, sd: float = 0.0
) -> Risk:
    """A mix of the SU, DU and SD risks. It is unbiased when su + du + sd = 1."""
    plus, minus = prior, 1 - prior
    alike, unlike = plus**2 + minus**2, 2 * plus * minus
    return _risk(
        supervision,
        plus - minus,
        similar=(alike * (su + sd * plus), -alike * (su + sd * minus)),
        dissimilar=(-unlike * (du + sd * minus), unlike * (du + sd * plus)),
        unlabeled=(du * plus - su * minus, su * plus - du * minus),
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
    """SU, where the share `noise` of the "similar" pairs is in truth dissimilar."""
    plus, minus = prior, 1 - prior
    alike, unlike = plus**2 + minus**2, 2 * plus * minus
    if noise >= unlike:
        raise InputError(
            f"noise_rate is {noise:g}, but only {unlike:.2g} of random pairs are dissimilar at a "
            f"class share of {prior:.2g}, so such pairs would say nothing. Check both numbers."
        )
    extra = alike * noise / (unlike - noise)
    return _risk(
        supervision,
        plus - minus,
        similar=(alike + extra, -alike - extra),
        unlabeled=(-minus - extra, plus + extra),
    )


def noisy_sd_risk(supervision: Supervision, prior: float, flips: tuple[float, float]) -> Risk:
    """SD, where the answers on similar and on dissimilar pairs are wrong at the rates `flips`."""
    plus, minus = prior, 1 - prior
    # How often a row of each class, and any row, is in a pair that is called similar.
    if_plus = plus * (1 - flips[0]) + minus * flips[1]
    if_minus = minus * (1 - flips[0]) + plus * flips[1]
    alike = plus * if_plus + minus * if_minus
    return _risk(
        supervision,
        if_plus - if_minus,
        similar=(alike * (1 - if_minus), -alike * (1 - if_plus)),
        dissimilar=(-(1 - alike) * if_minus, (1 - alike) * if_plus),
    )


def sconf_risk(supervision: Supervision, prior: float) -> Risk:
    """Random pairs, each with a confidence that it is similar. An answer is a sure confidence."""
    if supervision.confidence is None:
        return sdu_risk(supervision, prior, sd=1)
    confidence = supervision.confidence.repeat(2)
    weights = np.stack([confidence - (1 - prior), prior - confidence], axis=1) / (2 * prior - 1)
    return {"paired": Term(supervision.pairs.ravel(), weights)}


def corrected_risk(
    scores: Tensor, weights: Tensor, loss: Loss, correction: str | None
) -> tuple[Tensor, Tensor]:
    """The risk and its derivative by each score.

    The a-sum and the b-sum each estimate one class's loss, so a negative one is overfitting.
    "relu" counts it as 0 and "abs" as its size.
    """
    margins = torch.stack([scores, -scores], dim=1)
    sums = (weights * loss.value(margins)).sum(dim=0)
    slopes = torch.ones_like(sums)
    if correction is not None:
        size = (sums**2 + 1e-6).sqrt()  # |sums|, rounded off so that L-BFGS can follow the crease.
        share = {"relu": 0.5, "abs": 1.0}[correction]
        sums, slopes = sums + share * (size - sums), slopes + share * (sums / size - 1)
    by_margin = slopes * weights * loss.slope(margins)
    return sums.sum(), by_margin[:, 0] - by_margin[:, 1]


def by_row(risk: Risk) -> tuple[Positions, NDArray[np.float64]]:
    """Like `flatten`, with each row once."""
    rows, weights = flatten(risk)
    distinct, place = np.unique(rows, return_inverse=True)
    return distinct, np.stack([np.bincount(place, column) for column in weights.T], axis=1)


def flatten(risk: Risk) -> tuple[Positions, NDArray[np.float64]]:
    """The rows of all terms and their (a, b), divided so that the risk is one plain sum."""
    rows = np.concatenate([term.rows for term in risk.values()])
    return rows, np.concatenate([term.weights / len(term.rows) for term in risk.values()])


def _risk(supervision: Supervision, divisor: float, **weights: tuple[float, float]) -> Risk:
    risk = {}
    for name, pair in weights.items():
        if any(pair):
            rows = getattr(supervision, name).ravel()
            risk[name] = Term(rows, np.broadcast_to(np.divide(pair, divisor), (len(rows), 2)))
    return risk
