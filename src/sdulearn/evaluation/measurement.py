"""An accuracy from answers to "is this random row of the kind of that member of its group?".

A row is right or wrong, and each answer about it may be a mistake. So its answers come from a
mixture of two distributions, whose weight is the accuracy. People who err on a row tend to err on
it again, so each is a beta-binomial. The posterior is taken on a grid, and does not depend on why
some rows got more answers than others.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import betaln, softmax

from sdulearn.core.types import Floats, Indices

STORED_AS = "measured_"
"""The attribute of an estimator that holds the fields of its `Measurement`."""

# Evenly spaced in the arcsine of their roots, which makes Jeffreys' prior uniform.
_ACCURACIES = np.sin(np.linspace(0, np.pi / 2, 241)) ** 2
_ERROR_RATES = np.array([0.003, 0.01, 0.02, 0.04, 0.06, 0.09, 0.12, 0.16, 0.2, 0.25, 0.31, 0.38])
# Before any answer, a rate is e times less likely for each step of this size.
_SCALE_OF_RATES = 0.1
# The logarithms of the two rates differ by about this much.
_SD_BETWEEN_RATES = 1.0
# Between two mistakes on one row, with their prior weights. Two crowds gave 0.04 to 0.14.
_CORRELATIONS = np.array([0.001, 0.12, 0.3])
_WEIGHTS_OF_CORRELATIONS = np.array([0.55, 0.38, 0.07])
# The interval allows new rows between half and twice the further errors that are expected of them.
_DOUBT_OF_MISSED_ERRORS = 2.0
# People who err more often than this also confuse whole classes, and so pass rows that are wrong.
_MAX_RATE_OF_SLIPS = 0.14
_TAIL = 0.025


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A model's accuracy, once each of its groups has the name of its members' class."""

    accuracy: float
    interval: tuple[float, float]
    noise_rates: tuple[float, float]
    """Of wrong "yes" about rows that are wrong, and of wrong "no" about rows that are right."""
    n_rows: int
    n_groups: int
    constant: float
    """The share of the largest group."""

    @classmethod
    def stored_in(cls, estimator: Any) -> "Measurement | None":
        fields = getattr(estimator, STORED_AS, None)
        return None if fields is None else cls(**fields)

    def store_in(self, estimator: Any) -> None:
        setattr(estimator, STORED_AS, asdict(self))

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"{self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}), measured on "
            f"{self.n_rows:,} random rows, for {self.n_groups} groups; always answering the "
            f"largest gets about {self.constant:.1%}"
        )


class Posterior:
    """Of the accuracy and of the answers' mistakes, from each row's numbers of "yes" and "no"."""

    def __init__(self, n_yes: Indices, n_no: Indices) -> None:
        patterns, self._pattern_of_row, counts = np.unique(
            np.column_stack([n_yes, n_no]), axis=0, return_inverse=True, return_counts=True
        )
        # The axes: wrong "yes", wrong "no", their correlation, the accuracy, the patterns.
        if_wrong = _chances(*patterns.T)[:, None, :, None]
        if_right = _chances(*patterns.T[::-1])[None, :, :, None]
        as_right = _ACCURACIES[:, None] * if_right
        chances = as_right + (1 - _ACCURACIES[:, None]) * if_wrong
        gaps = np.subtract.outer(np.log(_ERROR_RATES), np.log(_ERROR_RATES)) / _SD_BETWEEN_RATES
        of_rates = -(gaps**2) / 2 - np.add.outer(_ERROR_RATES, _ERROR_RATES) / 2 / _SCALE_OF_RATES
        log_prior = np.add.outer(of_rates, np.log(_WEIGHTS_OF_CORRELATIONS))[..., None]
        self._weights = softmax(log_prior + np.log(chances) @ counts)
        self._right_by_pattern = np.tensordot(self._weights, as_right / chances, axes=4)

    def accuracy(
        self, unjudged_share: float, missed_errors: float = 0.0
    ) -> tuple[float, tuple[float, float]]:
        """The median and the 95% interval, if a share of the rows got no answer and may be any.

        New rows are expected to have `missed_errors` more than those that could be checked.
        """
        cumulative = self._weights.sum(axis=(0, 1, 2)).cumsum()
        low, median, high = _ACCURACIES[np.searchsorted(cumulative, [_TAIL, 0.5, 1 - _TAIL])]
        if (self.chances_of_right > 0.5).all():
            high = 1.0
        confused = max(self.noise_rates[1] - _MAX_RATE_OF_SLIPS, 0.0)
        low = max(low - confused - missed_errors * _DOUBT_OF_MISSED_ERRORS, 0.0)
        median = max(median - missed_errors, 0.0)
        high = max(high - missed_errors / _DOUBT_OF_MISSED_ERRORS, 0.0)
        judged = 1 - unjudged_share
        return judged * median + unjudged_share / 2, (judged * low, 1 - judged * (1 - high))

    @property
    def noise_rates(self) -> tuple[float, float]:
        """The means of the rates of wrong "yes" and of wrong "no"."""
        of_rates = self._weights.sum(axis=(2, 3))
        return float(_ERROR_RATES @ of_rates.sum(axis=1)), float(
            of_rates.sum(axis=0) @ _ERROR_RATES
        )

    @property
    def chances_of_right(self) -> Floats:
        """(n_rows,)."""
        return self._right_by_pattern[self._pattern_of_row]


def _chances(n_mistakes: Indices, n_others: Indices) -> Floats:
    """(n_rates, n_correlations, n_patterns): of one sequence of answers with these counts."""
    strengths = (1 / _CORRELATIONS - 1)[:, None]
    rates = _ERROR_RATES[:, None, None]
    alpha, beta = rates * strengths, (1 - rates) * strengths
    return np.exp(betaln(alpha + n_mistakes, beta + n_others) - betaln(alpha, beta))
