"""Test what an estimate of accuracy assumes: that the pairs are random, and enough."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtri
from sklearn.metrics.pairwise import paired_euclidean_distances

from sdulearn.backend.arrays import Matrix
from sdulearn.estimation.answer_errors import max_error_rates, max_rate
from sdulearn.estimation.likeness import Floats, likeness_of_traits, z_score_of_sum
from sdulearn.estimation.matched_accuracy import MIN_PAIRS_OF_A_KIND, PredictedPairs
from sdulearn.estimation.reasons import Reason, Withheld
from sdulearn.estimation.sampling import (
    Distances,
    Mask,
    Sample,
    column_traits,
    excess_of_near_pairs,
    measure_distances,
    shift_from_unlabeled,
    take_sample,
)
from sdulearn.estimation.signal import HeldOut, has_signal
from sdulearn.supervision.faults import is_mostly_dissimilar
from sdulearn.supervision.pairs import Positions, Supervision, evenly_spaced

# The chance that one test rejects random pairs. There are about ten, so some 2% lose their figure.
_FALSE_ALARM_RATE = 0.002
# Right answers push this test's statistic the other way, so it can afford a lower bar.
_FALSE_ALARM_RATE_OF_INVERSION = 0.01
# The allowance for wrong answers keeps this test's true rate well below the nominal one.
_FALSE_ALARM_RATE_OF_MANY_CLASSES = 0.02
# With fewer pairs of a kind, neither these tests nor the bootstrap can be believed.
_MIN_PAIRS_FOR_TWO_CLASSES = 10
# A model that shows no signal cannot reveal a selection by answer. So few of a kind suggest one.
_MIN_PAIRS_WITHOUT_SIGNAL = 30
# Fewer unlabeled rows say too little about the population to compare the paired rows with.
_MIN_UNLABELED_ROWS = 30
# Of many classes, each of two tests rejects random pairs about once in 400 times.
_MAX_Z_SCORE = 3.0
# This many pairs show a selection by distance.
_MAX_MEASURED_PAIRS = 1000


def check_two_classes(
    X: Matrix, supervision: Supervision, scores: Floats, *, held_out: Supervision | None = None
) -> Withheld | None:
    """Why no accuracy may be estimated from these pairs and what to do, or None if one may.

    `supervision` holds positions in `X`. `held_out` is the part of it that the estimate rests on,
    by default all. `scores`, of shape (n_rows,), are read at the rows of that part, and must come
    from models that did not train on those rows. Chosen pairs are left out.
    """
    needs_both_kinds = supervision.has_both_kinds
    # Choosing pairs takes particular rows out of the unlabeled ones, which are then no sample.
    has_population = supervision.is_chosen is None
    held_out = _testable(supervision if held_out is None else held_out, has_population)
    supervision = _testable(supervision, has_population)
    if not needs_both_kinds:
        return _test_one_kind(X, supervision)

    too_few = _too_few(held_out, _MIN_PAIRS_FOR_TWO_CLASSES)
    if _too_few(supervision, _MIN_PAIRS_FOR_TWO_CLASSES):
        return too_few
    sample = take_sample(X, supervision)
    distances = measure_distances(sample)
    max_rates = _max_error_rates(held_out, scores, distances)
    # A fault in the collection comes first, because more pairs of that sort would not mend it.
    return (
        _test_features(sample, distances, max_rates)
        or too_few
        or _test_scores(held_out, scores, max_rates)
    )


def check_many_classes(X: Matrix, predicted: PredictedPairs) -> Withheld | None:
    """The same for more than two classes, whose pairs must not even be selected by answer."""
    counts = {"similar": predicted.is_similar.sum(), "dissimilar": (~predicted.is_similar).sum()}
    for kind, count in counts.items():
        if count < MIN_PAIRS_OF_A_KIND:
            return Reason.TOO_FEW_FOR_MANY_CLASSES.explain(count=count, pairs=f"{kind} pairs")
    z_scores = (_excess_of_one_class(predicted), _excess_of_closeness(X, predicted.pairs))
    return Reason.NOT_RANDOM.explain() if np.abs(z_scores).max() > _MAX_Z_SCORE else None


def _testable(supervision: Supervision, has_population: bool) -> Supervision:
    """The random pairs, with the unlabeled rows only if those are a sample of the population."""
    at_random = supervision.drawn_at_random()
    if not has_population or len(at_random.unlabeled) < _MIN_UNLABELED_ROWS:
        return replace(at_random, unlabeled=at_random.unlabeled[:0])
    return at_random


def _max_error_rates(
    held_out: Supervision, scores: Floats, distances: Distances
) -> tuple[float, float]:
    """Bounds on wrong "yes" and wrong "no". Neighbours tighten the second where the model fails."""
    wrong_yes, wrong_no = max_error_rates(held_out, scores)
    neighbours = distances.neighbours
    answers_to_neighbours = neighbours.supervision.answers[neighbours.within[:, 0] > 0]
    return wrong_yes, min(wrong_no, max_rate(answers_to_neighbours < 0))


def _test_features(
    sample: Sample, distances: Distances, max_rates: tuple[float, float]
) -> Withheld | None:
    """Were the pairs drawn without regard to their features, and answered the right way round?"""
    traits = column_traits(sample)
    columns = likeness_of_traits(sample.supervision, traits)

    by_distance = np.concatenate(
        [distances.closeness.excess(max_rates), distances.neighbours.excess(max_rates)]
    )
    if _is_significant(by_distance) or _is_significant(columns.excess(max_rates)):
        return Reason.TOO_NEAR.explain()
    if _is_significant(-by_distance):
        return Reason.TOO_FAR.explain()
    if _is_significant(-distances.closeness.contrast(), _FALSE_ALARM_RATE_OF_INVERSION):
        return Reason.INVERTED.explain()
    if _is_significant(-columns.contrast()):
        return Reason.INVERTED.explain()
    if _is_untypical(sample.supervision, traits):
        return Reason.UNTYPICAL.explain()
    return None


def _test_scores(
    held_out: Supervision, scores: Floats, max_rates: tuple[float, float]
) -> Withheld | None:
    """Do the model's scores fit two classes, and are the paired rows as hard as the others?"""
    if not has_signal(HeldOut.from_rows(held_out, scores)):
        if is_mostly_dissimilar(len(held_out.similar), len(held_out.dissimilar)):
            return Reason.UNEXPLAINED.explain()
        return _too_few(held_out, _MIN_PAIRS_WITHOUT_SIGNAL)

    rows, held_out = held_out.compact()
    scores = scores[rows]
    predictions = likeness_of_traits(held_out, np.column_stack([scores > 0, expit(scores)]))
    if _is_significant(predictions.excess(max_rates), _FALSE_ALARM_RATE_OF_MANY_CLASSES):
        return Reason.MANY_CLASSES.explain()
    confidence = np.abs(scores[:, None])
    if _is_untypical(held_out, confidence > np.median(confidence)):
        return Reason.UNTYPICAL.explain()
    return None


def _test_one_kind(X: Matrix, supervision: Supervision) -> Withheld | None:
    """The weaker tests that remain without the contrast between two kinds of pair."""
    is_similar = len(supervision.similar) > 0
    if len(supervision.pairs) < _MIN_PAIRS_FOR_TWO_CLASSES:
        return Reason.TOO_FEW.explain(count=len(supervision.pairs), pairs="pairs")
    sample = take_sample(X, supervision)
    if _is_significant(-measure_distances(sample).closeness.contrast()):
        return (Reason.FAR_OR_INVERTED if is_similar else Reason.NEAR_OR_INVERTED).explain()
    has_population = len(supervision.unlabeled) > 0
    if is_similar and has_population and _is_significant(excess_of_near_pairs(sample)):
        return Reason.TOO_NEAR.explain()
    return None


def _too_few(held_out: Supervision, minimum: int) -> Withheld | None:
    for kind in ("dissimilar", "similar"):
        count = len(held_out.sets[kind])
        if count < minimum:
            return Reason.TOO_FEW.explain(count=count, pairs=f"{kind} pairs")
    return None


def _is_untypical(supervision: Supervision, traits: Mask) -> bool:
    if not len(supervision.unlabeled):
        return False
    # A shift may go either way.
    return _is_significant(shift_from_unlabeled(supervision, traits), _FALSE_ALARM_RATE / 2)


def _is_significant(statistics: Floats | float, rate: float = _FALSE_ALARM_RATE) -> bool:
    """Whether the largest of some standard normal statistics is too large, by Bonferroni's rule."""
    return bool(np.max(statistics) > -ndtri(rate / np.size(statistics)))


def _excess_of_one_class(predicted: PredictedPairs) -> float:
    """By how much more often two members get one class than two independent rows would."""
    shares = predicted.shares
    # The part that the members' own classes explain is taken off, as in a U-statistic.
    expected = shares[predicted.classes].sum(axis=1) - shares @ shares
    return z_score_of_sum(predicted.predicts_similar - expected, predicted.pairs)


def _excess_of_closeness(X: Matrix, pairs: Positions) -> float:
    """By how much closer two members are than the first is to a member of another pair."""
    pairs = evenly_spaced(pairs, _MAX_MEASURED_PAIRS)
    # The pairs are sorted by their answer, so neighbours in the list are not independent.
    pairs = np.random.default_rng(0).permutation(pairs)
    first, second = pairs.T
    within = paired_euclidean_distances(X[first], X[second])
    across = paired_euclidean_distances(X[first], X[np.roll(second, 1)])
    return z_score_of_sum(np.sign(across - within), pairs)
