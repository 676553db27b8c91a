"""Test what an estimate of accuracy assumes, and say why it must be withheld.

Every front end shows these sentences, so they name no argument and no flag.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtri

from sdulearn.backend.arrays import Matrix
from sdulearn.errors import WithheldEstimateWarning, warn_data
from sdulearn.estimation.answer_errors import max_error_rates, max_rate
from sdulearn.estimation.held_out import HeldOut
from sdulearn.estimation.likeness import Floats, likeness_of_traits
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
from sdulearn.estimation.signal import has_signal
from sdulearn.supervision.faults import is_mostly_dissimilar
from sdulearn.supervision.pairs import Supervision

# The chance that one test rejects random pairs. There are about ten, so some 2% lose their figure.
_FALSE_ALARM_RATE = 0.002
# Right answers push this test's statistic the other way, so it can afford a lower bar.
_FALSE_ALARM_RATE_OF_INVERSION = 0.01
# The allowance for wrong answers keeps this test's true rate well below the nominal one.
_FALSE_ALARM_RATE_OF_MANY_CLASSES = 0.02
# With fewer pairs of a kind, neither these tests nor the bootstrap can be believed.
_MIN_PAIRS_OF_A_KIND = 10
# A model that shows no signal cannot reveal a selection by answer. So few of a kind suggest one.
_MIN_PAIRS_WITHOUT_SIGNAL = 30
# Fewer unlabeled rows say too little about the population to compare the paired rows with.
_MIN_UNLABELED_ROWS = 30

NOTHING_HELD_OUT = (
    "Too few random pairs of each kind could be held out. Answer 100 random pairs, among rows "
    "that are in no pair yet."
)
_CURE = (
    "To get an estimate, answer 100 random pairs, and mark as chosen every pair that was not "
    "drawn at random."
)
_TOO_FEW = (
    "There are too few {pairs} that were drawn at random and could be held out: only {count}. "
    "Answer 100 random pairs, or as many as it takes to get 30 of each kind."
)
_TOO_NEAR = (
    "Paired rows are more alike than random pairs from two classes would be. Either the pairs were "
    "picked for it, as neighbours, matches or blocks are, or there are more than two classes. "
    + _CURE
)
_TOO_FAR = f"Paired rows lie further apart than random pairs would. {_CURE}"
_INVERTED = (
    'The rows of "similar" pairs lie further apart than those of "dissimilar" pairs, so the '
    "answers look inverted, as when 0 stands for similar. Check which answer means similar."
)
_NEAR_OR_INVERTED = (
    'The rows of "dissimilar" pairs lie closer together than random rows do. Check which answer '
    f"means similar. If that is right, the pairs were picked for being alike. {_CURE}"
)
_FAR_OR_INVERTED = (
    'The rows of "similar" pairs lie further apart than random rows do. Check which answer '
    f"means similar. If that is right, the pairs were picked for being unlike. {_CURE}"
)
_UNTYPICAL = f"The paired rows are not typical of the rows that are in no pair. {_CURE}"
_MANY_CLASSES = (
    "Too many pairs that the model puts in one class are called dissimilar, so there seem to be "
    "more than two classes, which one binary model cannot describe. Ask a question that splits "
    "the rows in two, and answer 100 random pairs."
)
_UNEXPLAINED = (
    "Most pairs are dissimilar, and the model finds no two classes in them. Check which answer "
    "means similar, and that there are only two classes. Then answer 100 random pairs."
)
PREFERS_MORE_CLASSES = (
    "There seem to be more than two classes, which one binary model cannot describe. Give their "
    "number, or have them counted."
)
SIGNS_OF_MANY_CLASSES = (_TOO_NEAR, _MANY_CLASSES, _UNEXPLAINED)
"""The reasons that more than two classes would explain."""


def reason_to_withhold(
    X: Matrix, supervision: Supervision, scores: Floats, *, held_out: Supervision | None = None
) -> str | None:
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

    too_few = _too_few(held_out, _MIN_PAIRS_OF_A_KIND)
    if _too_few(supervision, _MIN_PAIRS_OF_A_KIND):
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


def warn_withheld(reason: str) -> None:
    """Tell the user that there is no estimate, for a `reason` of `reason_to_withhold`."""
    warn_data(f"The accuracy is not estimated. {reason}", WithheldEstimateWarning)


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
) -> str | None:
    """Were the pairs drawn without regard to their features, and answered the right way round?"""
    traits = column_traits(sample)
    columns = likeness_of_traits(sample.supervision, traits)

    by_distance = np.concatenate(
        [distances.closeness.excess(max_rates), distances.neighbours.excess(max_rates)]
    )
    if _is_significant(by_distance) or _is_significant(columns.excess(max_rates)):
        return _TOO_NEAR
    if _is_significant(-by_distance):
        return _TOO_FAR
    if _is_significant(-distances.closeness.contrast(), _FALSE_ALARM_RATE_OF_INVERSION):
        return _INVERTED
    if _is_significant(-columns.contrast()):
        return _INVERTED
    if _is_untypical(sample.supervision, traits):
        return _UNTYPICAL
    return None


def _test_scores(
    held_out: Supervision, scores: Floats, max_rates: tuple[float, float]
) -> str | None:
    """Do the model's scores fit two classes, and are the paired rows as hard as the others?"""
    if not has_signal(HeldOut.from_rows(held_out, scores)):
        if is_mostly_dissimilar(len(held_out.similar), len(held_out.dissimilar)):
            return _UNEXPLAINED
        return _too_few(held_out, _MIN_PAIRS_WITHOUT_SIGNAL)

    rows, held_out = held_out.compact()
    scores = scores[rows]
    predictions = likeness_of_traits(held_out, np.column_stack([scores > 0, expit(scores)]))
    if _is_significant(predictions.excess(max_rates), _FALSE_ALARM_RATE_OF_MANY_CLASSES):
        return _MANY_CLASSES
    confidence = np.abs(scores[:, None])
    if _is_untypical(held_out, confidence > np.median(confidence)):
        return _UNTYPICAL
    return None


def _test_one_kind(X: Matrix, supervision: Supervision) -> str | None:
    """The weaker tests that remain without the contrast between two kinds of pair."""
    is_similar = len(supervision.similar) > 0
    if len(supervision.pairs) < _MIN_PAIRS_OF_A_KIND:
        return _TOO_FEW.format(count=len(supervision.pairs), pairs="pairs")
    sample = take_sample(X, supervision)
    if _is_significant(-measure_distances(sample).closeness.contrast()):
        return _FAR_OR_INVERTED if is_similar else _NEAR_OR_INVERTED
    has_population = len(supervision.unlabeled) > 0
    if is_similar and has_population and _is_significant(excess_of_near_pairs(sample)):
        return _TOO_NEAR
    return None


def _too_few(held_out: Supervision, minimum: int) -> str | None:
    for kind in ("dissimilar", "similar"):
        count = len(held_out.sets[kind])
        if count < minimum:
            return _TOO_FEW.format(count=count, pairs=f"{kind} pairs")
    return None


def _is_untypical(supervision: Supervision, traits: Mask) -> bool:
    if not len(supervision.unlabeled):
        return False
    # A shift may go either way.
    return _is_significant(shift_from_unlabeled(supervision, traits), _FALSE_ALARM_RATE / 2)


def _is_significant(statistics: Floats | float, rate: float = _FALSE_ALARM_RATE) -> bool:
    """Whether the largest of some standard normal statistics is too large, by Bonferroni's rule."""
    return bool(np.max(statistics) > -ndtri(rate / np.size(statistics)))
