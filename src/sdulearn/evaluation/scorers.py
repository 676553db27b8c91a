"""Turn predictions into accuracies: by the rows' labels, or else by pairs of the rows.

In all, `predicted` holds the index of each row's predicted class, and `survives_attack` marks the
rows whose prediction no attack has flipped.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Floats, Indices, Mask, Matrix, Positions
from sdulearn.evaluation.assessment import assess
from sdulearn.evaluation.matched_accuracy import PredictedPairs, draw_confusions
from sdulearn.evaluation.metrics import CleanMetrics, is_one_class
from sdulearn.evaluation.risks import error_from_agreement, label_free_error, random_pair_weights

# A confusion of many classes averages this many draws, which add at most a fifth of its error.
_N_DRAWS = 32
# Fewer similar pairs than this say too little about the number of classes.
_MIN_SIMILAR_PAIRS = 10
# The same pairs and predictions always give the same figure.
_SEED = 0


@dataclass(frozen=True)
class LabelScorer:
    """Counts accuracy from the rows' true classes."""

    true: Indices

    def countable(self, predicted: Indices) -> Mask:
        """The rows that count as right until an attack flips them."""
        return predicted == self.true

    def accuracy(self, predicted: Indices, survives_attack: Mask) -> float:
        """The share of rows that are predicted rightly and survive."""
        return float(np.mean(survives_attack & self.countable(predicted)))

    def clean_metrics(self, predicted: Indices) -> CleanMetrics:
        correct = self.countable(predicted)
        classes = [self.true == index for index in np.unique(self.true)]
        return CleanMetrics(
            clean=correct.mean(),
            balanced=np.mean([correct[rows].mean() for rows in classes]).item(),
            constant=max(rows.mean() for rows in classes),
            one_class=is_one_class(np.bincount(predicted).max() / len(predicted)),
        )


@dataclass(frozen=True)
class PairScorer(ABC):
    """Estimates accuracy from held-out pairs. Whether it may be shown is for `assess` to say."""

    pairs: Supervision
    """As `needed_rows` gives them, which leaves the chosen ones out."""
    _: KW_ONLY
    n_classes: int
    prior: float | None = None
    """Of two classes, the share of class 1."""
    assessed: float | None = None
    """The model's clean accuracy by `assess`, which allows for wrong answers. If it is given, the
    accuracies under attack are scaled to it."""

    def countable(self, predicted: Indices) -> Mask:
        """Every row: whatever its class is, it is lost if its prediction can be flipped."""
        return np.ones_like(predicted, bool)

    def accuracy(self, predicted: Indices, survives_attack: Mask) -> float:
        """The share of rows that are predicted rightly and survive."""
        clean = self._estimate(predicted, self.countable(predicted))
        # By chance, an estimate may rise when rows are lost.
        attacked = min(self._estimate(predicted, survives_attack), clean)
        if self.assessed is None or clean == 0:
            return attacked
        return self.assessed * (attacked / clean)

    def interval(self, X: Matrix, logits: Floats) -> tuple[float, float] | None:
        """The 95% interval of the clean accuracy by `assess`, or None if that withholds it."""
        rng = np.random.default_rng(_SEED)
        pairs = self.pairs
        assessment = assess(X, pairs, pairs, lambda rows: logits[rows], rng=rng, prior=self.prior)
        if assessment.reason is not None:
            return None
        low, high = assessment.interval
        clean = self.clean_metrics(logits.argmax(axis=1)).clean
        return min(low, clean), max(high, clean)

    @abstractmethod
    def clean_metrics(self, predicted: Indices) -> CleanMetrics: ...

    @abstractmethod
    def confusion(self, predicted: Indices) -> Floats:
        """The shares of rows by true class and by predicted class."""

    @abstractmethod
    def _estimate(self, predicted: Indices, survives_attack: Mask) -> float: ...


@dataclass(frozen=True)
class TwoClassPairScorer(PairScorer):
    """It assumes that the answers are right, and that the classes are named correctly."""

    _: KW_ONLY
    prior: float
    n_classes: int = 2

    def clean_metrics(self, predicted: Indices) -> CleanMetrics:
        predicted_share = self._predicted_share(predicted)
        return CleanMetrics(
            clean=self._clean_accuracy(predicted),
            balanced=self._recalls(predicted).mean(),
            constant=max(self.prior, 1 - self.prior),
            one_class=is_one_class(max(predicted_share, 1 - predicted_share)),
        )

    def confusion(self, predicted: Indices) -> Floats:
        of_negatives, of_positives = self._recalls(predicted)
        rates = np.array([[of_negatives, 1 - of_negatives], [1 - of_positives, of_positives]])
        return rates * np.array([[1 - self.prior], [self.prior]])

    def _estimate(self, predicted: Indices, survives_attack: Mask) -> float:
        error_rate = error_from_agreement if self.pairs.has_both_kinds else label_free_error
        error = error_rate(self.pairs, self.prior, predicted == 1, ~survives_attack)
        return float(np.clip(1 - error, 0, 1))

    def _clean_accuracy(self, predicted: Indices) -> float:
        return self.accuracy(predicted, self.countable(predicted))

    def _recalls(self, predicted: Indices) -> Floats:
        """Of class 0 and of class 1. The accuracy and the share predicted positive fix them."""
        accuracy = self._clean_accuracy(predicted)
        true_positives = (accuracy + self._predicted_share(predicted) - (1 - self.prior)) / 2
        true_negatives = accuracy - true_positives
        return np.clip([true_negatives / (1 - self.prior), true_positives / self.prior], 0, 1)

    def _predicted_share(self, predicted: Indices) -> float:
        """The share of all rows, and not only of the paired ones, that is put in class 1."""
        if not self.pairs.has_both_kinds:
            return float(predicted[self.pairs.unlabeled].mean())
        share_in_pair = predicted[self.pairs.pairs].mean(axis=1)
        return float(random_pair_weights(self.pairs, self.prior) @ share_in_pair)


@dataclass(frozen=True)
class ManyClassPairScorer(PairScorer):
    """Its accuracy is that under the best one-to-one matching of the classes."""

    wrong_answers: float = 0.0
    """The share of wrong answers, if it is known."""

    def clean_metrics(self, predicted: Indices) -> CleanMetrics:
        confusion = self.confusion(predicted)
        true_shares = confusion.sum(axis=1)
        recalls = confusion.diagonal() / true_shares
        return CleanMetrics(
            clean=self.assessed or confusion.trace(),
            balanced=np.mean(recalls[: self.n_classes]).item(),
            constant=true_shares.max(),
            one_class=is_one_class(confusion.sum(axis=0).max()),
        )

    def confusion(self, predicted: Indices) -> Floats:
        return self._confusion(self.pairs, predicted)

    def _estimate(self, predicted: Indices, survives_attack: Mask) -> float:
        """The pairs of two survivors are random pairs of those, and tell how many are right."""
        member_survives = survives_attack[self.pairs.pairs]
        survivors = self.pairs.select(member_survives[:, 0] & member_survives[:, 1])
        if not len(survivors.pairs):
            return 0.0
        return float(member_survives.mean() * self._confusion(survivors, predicted).trace())

    def _confusion(self, pairs: Supervision, predicted: Indices) -> Floats:
        # The fewest classes that give so few similar pairs. A model with less must lose by it.
        n_similar = max(len(self.pairs.similar), _MIN_SIMILAR_PAIRS)
        n_implied_classes = math.ceil(len(self.pairs.pairs) / n_similar)
        n_classes = max(self.n_classes, int(predicted.max()) + 1, n_implied_classes)
        members = PredictedPairs(pairs.pairs, pairs.is_similar, predicted[pairs.pairs], n_classes)
        rng = np.random.default_rng(_SEED)
        return draw_confusions(members, self.wrong_answers, rng, _N_DRAWS).mean(axis=0).T


Scorer = LabelScorer | PairScorer


def pair_scorer(pairs: Supervision, *, n_classes: int, prior: float | None) -> PairScorer:
    """The scorer for this many classes. Only two have a `prior`, which is the share of class 1."""
    if prior is None or n_classes > 2:
        return ManyClassPairScorer(pairs, n_classes=n_classes)
    return TwoClassPairScorer(pairs, prior=prior)


def needed_rows(held_out: Supervision) -> tuple[Positions, Supervision]:
    """The rows that an estimate reads, and the pairs as positions among those rows.

    Chosen pairs are left out, unless the random ones lack a kind: then all can still rank a
    search's trials. Unlabeled rows are needed only if there is one kind of pair.
    """
    at_random = held_out.drawn_at_random()
    if len(at_random.pairs) and at_random.has_both_kinds == held_out.has_both_kinds:
        held_out = at_random
    if held_out.has_both_kinds:
        held_out = replace(held_out, unlabeled=held_out.unlabeled[:0])
    return held_out.compact()
