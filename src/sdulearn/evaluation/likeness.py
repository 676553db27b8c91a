"""How alike the members of pairs are, and what two classes and random pairs allow for that.

Let k be any measure of how alike two rows are. Write k_S and k_D for its mean within similar and
within dissimilar pairs, and k_SD for its mean between a member of one kind and a member of the
other. If there are two classes and the pairs were drawn without regard to their features, then

    k_S + k_D − 2·k_SD = 0.

That holds for any class shares, any selection by answer, and any one rate of wrong answers. The
left side, the *excess*, is positive for near or blocked pairs and for more than two classes, and
negative for far pairs.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Floats, Mask, Positions

MIN_SIGNAL = 2.5
"""The z-score that shows a model to have learned. It is above the usual 2, since the same pairs
chose the model among many."""

# Keeps a measure that is the same for all rows from being divided by 0.
_MIN_VARIANCE = 1e-24


@dataclass(frozen=True)
class Likeness:
    """Some measures of likeness on a set of pairs. Each array is (n_pairs, n_measures)."""

    supervision: Supervision
    within: Floats
    """Between the two members of each pair."""
    to_similar: Floats
    """The mean from each pair's members to those of the similar pairs."""
    to_dissimilar: Floats
    """The mean from each pair's members to those of the dissimilar pairs."""
    step: float
    """How far one stray pair may lie from the rest: 1 for a trait, and 0 for a smooth measure."""

    def excess(self, max_error_rates: tuple[float, float]) -> Floats:
        """Each measure's excess in standard errors, beyond what unequal error rates explain.

        If a wrong "no" is likelier than a wrong "yes" by b, the excess is about b·contrast.
        `max_error_rates` bounds the rates of wrong "yes" and of wrong "no".
        """
        max_wrong_yes, max_wrong_no = max_error_rates
        to_other_kind = np.where(self._is_similar, self.to_dissimilar, self.to_similar)
        # k_SD occurs in the mean of each kind, but each kind's sampling error moves it twice.
        excess = self._sum_of_means(self.within - to_other_kind)
        error = self._standard_error(self.within - 2 * to_other_kind)
        contrast = self._contrast().clip(min=0)
        explained = excess.clip(-max_wrong_yes * contrast, max_wrong_no * contrast)
        return (excess - explained) / error

    def contrast(self) -> Floats:
        """The covariance within similar pairs less that within dissimilar ones, in standard errors.

        For a positive definite measure it is above 0, unless the answers are inverted.
        """
        signs = np.where(self._is_similar, 1, -1)
        influences = signs * (self.within - 2 * self._to_own_kind)
        return self._contrast() / self._standard_error(influences)

    def _contrast(self) -> Floats:
        signs = np.where(self._is_similar, 1, -1)
        return self._sum_of_means(signs * (self.within - self._to_own_kind))

    @property
    def _is_similar(self) -> Mask:
        return self.supervision.is_similar[:, None]

    @property
    def _to_own_kind(self) -> Floats:
        return np.where(self._is_similar, self.to_similar, self.to_dissimilar)

    def _by_kind(self, values: Floats) -> list[Floats]:
        """The values of each kind of pair that there is."""
        parts = np.split(values, [len(self.supervision.similar)])
        return [part for part in parts if len(part)]

    def _sum_of_means(self, values: Floats) -> Floats:
        return np.sum([part.mean(axis=0) for part in self._by_kind(values)], axis=0)

    def _standard_error(self, influences: Floats) -> Floats:
        """That of `_sum_of_means`. One stray pair of each kind is allowed for, if none was seen."""
        parts = self._by_kind(influences)
        residuals = np.concatenate([(part - part.mean(axis=0)) / len(part) for part in parts])
        stray = sum((self.step / len(part)) ** 2 for part in parts)
        variance = dyadic_variance(residuals, self.supervision.pairs)
        return np.sqrt(variance + stray + _MIN_VARIANCE)


def likeness_of_traits(supervision: Supervision, traits: Mask | Floats) -> Likeness:
    """Two rows are alike in a trait if both have it or neither.

    `traits`, of shape (n_rows, n_traits), says whether each row has each, or with what probability.
    """
    first = traits[supervision.pairs[:, 0]].astype(np.float64)
    second = traits[supervision.pairs[:, 1]].astype(np.float64)
    share_in_pair = (first + second) / 2

    def to_kind(is_kind: Mask) -> Floats:
        share = share_in_pair[is_kind].sum(axis=0) / max(is_kind.sum(), 1)
        return share_in_pair * share + (1 - share_in_pair) * (1 - share)

    return Likeness(
        supervision,
        within=first * second + (1 - first) * (1 - second),
        to_similar=to_kind(supervision.is_similar),
        to_dissimilar=to_kind(~supervision.is_similar),
        step=1.0,
    )


def likeness_of_kernel(
    supervision: Supervision, kernel: NDArray[np.floating], *, step: float
) -> Likeness:
    """One measure, from its symmetric (n_rows, n_rows) matrix, whose diagonal is not read."""
    pairs = supervision.pairs

    def to_kind(kind: Positions) -> Floats:
        n_uses = np.bincount(kind.ravel(), minlength=len(kernel)).astype(kernel.dtype)
        totals = kernel @ n_uses - kernel.diagonal() * n_uses
        of_row = totals / np.maximum(kind.size - n_uses, 1)
        return of_row[pairs].mean(axis=1, keepdims=True, dtype=np.float64)

    return Likeness(
        supervision,
        within=kernel[pairs[:, :1], pairs[:, 1:]].astype(np.float64),
        to_similar=to_kind(supervision.similar),
        to_dissimilar=to_kind(supervision.dissimilar),
        step=step,
    )


def dyadic_variance(residuals: Floats, pairs: Positions) -> Floats:
    """The variance of each column's sum over the pairs, given that pairs may share rows.

    `residuals` is (n_pairs, n_columns). It is the dyadic cluster-robust estimate, but never less
    than that for independent pairs.
    """
    n_pairs = len(pairs)
    places = (pairs.ravel(), np.arange(n_pairs).repeat(2))
    incidence = sparse.csr_array((np.ones(2 * n_pairs), places))
    if_independent = np.square(residuals).sum(axis=0)
    # Summing by row counts each pair's own square twice.
    if_linked = np.square(incidence @ residuals).sum(axis=0) - if_independent
    return np.maximum(if_independent, if_linked)


def z_score_of_sum(terms: Floats, pairs: Positions) -> float:
    """The sum of a term for each pair, over its standard error."""
    (variance,) = dyadic_variance((terms - terms.mean())[:, None], pairs)
    return float(terms.sum() / np.sqrt(variance + 1e-12))
