"""Pointwise risks. Each is R(f) = Σᵢ aᵢ·ℓ(f(xᵢ)) + bᵢ·ℓ(−f(xᵢ)) with its own signed weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdulearn.supervision.pairs import Positions, Supervision


@dataclass(frozen=True)
class Term:
    """The mean over `rows` of a·ℓ(f(x)) + b·ℓ(−f(x)); `weights` holds each row's (a, b)."""

    rows: Positions
    weights: NDArray[np.float64]


Risk = dict[str, Term]
"""The terms to add, under the names "similar", "dissimilar" and "unlabeled"."""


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
