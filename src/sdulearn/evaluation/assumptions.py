"""Test what an estimate of accuracy assumes: that the pairs are random, and enough.

The statistics are z-scores, near 0 under random sampling.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit, ndtri
from sklearn.metrics import euclidean_distances
from sklearn.metrics.pairwise import paired_euclidean_distances

from sdulearn.core.arrays import blocks, read_rows
from sdulearn.core.devices import CPU
from sdulearn.core.pairs import Supervision, evenly_spaced, is_mostly_dissimilar
from sdulearn.core.types import Floats, Mask, Matrix, Positions
from sdulearn.evaluation.accuracy import has_signal
from sdulearn.evaluation.likeness import (
    Likeness,
    dyadic_variance,
    likeness_of_kernel,
    likeness_of_traits,
    z_score_of_sum,
)
from sdulearn.evaluation.matched_accuracy import MIN_PAIRS_OF_A_KIND, PredictedPairs
from sdulearn.evaluation.noise_rates import max_error_rates, max_rate
from sdulearn.evaluation.reasons import Reason, Withheld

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

# The distances between all their members are held at once.
_MAX_PAIRS_OF_A_KIND = 500
# As many rows as those pairs have, so that neither side limits a comparison of the two.
_MAX_UNLABELED_ROWS = 2000
# A sparse table is made dense in this many of its fullest columns.
_MAX_SPARSE_COLUMNS = 1000
# Two rows are neighbours if they are closer than this share of all pairs of rows.
_NEIGHBOUR_QUANTILE = 0.1
# The quantiles of the distances come from this many rows.
_N_QUANTILE_ROWS = 40
# The kernel is as good as 0 beyond this, and an outlier's exponent would overflow.
_MAX_EXPONENT = 50
# Neighbours show so plainly that this many pairs of each kind are enough to find them.
_N_SCREENED_PAIRS = 100
# Chance goes this far about once in a billion times.
_CERTAIN_STANDARD_ERRORS = 6
# This many random pairs tie distant regions together, whatever the chosen ones are like.
_MIN_ANCHORING_PAIRS = 20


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
    closeness, neighbours = _measure_distances(X, supervision)
    max_wrong_yes, max_wrong_no = max_error_rates(held_out, scores)
    # Neighbours tighten the second bound where the model fails.
    is_yes = neighbours.supervision.is_similar[neighbours.within[:, 0] > 0]
    max_rates = max_wrong_yes, min(max_wrong_no, max_rate(~is_yes))
    # A fault in the collection comes first, because more pairs of that sort would not mend it.
    return (
        _test_features(X, supervision, closeness, neighbours, max_rates)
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


def are_clearly_neighbours(X: Matrix, supervision: Supervision) -> bool:
    """Whether even the dissimilar pairs lie much closer than chance, and none are known as random.

    It changes how a model is fitted, so its bar is one that random pairs never reach.
    """
    n_random = len(supervision.drawn_at_random().pairs)
    if supervision.is_chosen is not None and n_random >= _MIN_ANCHORING_PAIRS:
        return False
    closeness, _ = _measure_distances(X, supervision.thinned(_N_SCREENED_PAIRS))
    # A tolerance of the whole contrast leaves only what the dissimilar pairs add to the excess.
    return bool(closeness.excess((1.0, 1.0))[0] > _CERTAIN_STANDARD_ERRORS)


def _testable(supervision: Supervision, has_population: bool) -> Supervision:
    """The random pairs, with the unlabeled rows only if those are a sample of the population."""
    at_random = supervision.drawn_at_random()
    if not has_population or len(at_random.unlabeled) < _MIN_UNLABELED_ROWS:
        return replace(at_random, unlabeled=at_random.unlabeled[:0])
    return at_random


def _test_features(
    X: Matrix,
    supervision: Supervision,
    closeness: Likeness,
    neighbours: Likeness,
    max_rates: tuple[float, float],
) -> Withheld | None:
    """Were the pairs drawn without regard to their features, and answered the right way round?"""
    rows, sample = supervision.thinned(_MAX_PAIRS_OF_A_KIND, _MAX_UNLABELED_ROWS).compact()
    traits = _column_traits(X[rows])
    columns = likeness_of_traits(sample, traits)

    by_distance = np.concatenate([closeness.excess(max_rates), neighbours.excess(max_rates)])
    if _is_significant(by_distance) or _is_significant(columns.excess(max_rates)):
        return Reason.TOO_NEAR.explain()
    if _is_significant(-by_distance):
        return Reason.TOO_FAR.explain()
    if _is_significant(-closeness.contrast(), _FALSE_ALARM_RATE_OF_INVERSION):
        return Reason.INVERTED.explain()
    if _is_significant(-columns.contrast()):
        return Reason.INVERTED.explain()
    if _is_untypical(sample, traits):
        return Reason.UNTYPICAL.explain()
    return None


def _test_scores(
    held_out: Supervision, scores: Floats, max_rates: tuple[float, float]
) -> Withheld | None:
    """Do the model's scores fit two classes, and are the paired rows as hard as the others?"""
    if not has_signal(held_out, scores):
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
    closeness, _ = _measure_distances(X, supervision)
    if _is_significant(-closeness.contrast()):
        return (Reason.FAR_OR_INVERTED if is_similar else Reason.NEAR_OR_INVERTED).explain()
    has_population = len(supervision.unlabeled) > 0
    if is_similar and has_population and _is_significant(_excess_of_near_pairs(X, supervision)):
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
    return _is_significant(_shift_from_unlabeled(supervision, traits), _FALSE_ALARM_RATE / 2)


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


def _measure_distances(X: Matrix, supervision: Supervision) -> tuple[Likeness, Likeness]:
    """How close the members of pairs lie, and whether they are neighbours.

    The first is a wide Gaussian kernel, which is positive definite. The second shows a small share
    of very near pairs.
    """
    rows, pairs = supervision.thinned(_MAX_PAIRS_OF_A_KIND).compact()
    squared = _squared_distances(X[rows], X[rows])
    near, median = _distance_quantiles(squared, [_NEIGHBOUR_QUANTILE, 0.5])
    # Single precision is plenty for a mean, and much quicker.
    closeness = np.exp((squared / -median).clip(min=-_MAX_EXPONENT).astype(np.float32))
    is_neighbour = (squared <= near).astype(np.float32)
    return likeness_of_kernel(pairs, closeness, step=0.0), likeness_of_kernel(
        pairs, is_neighbour, step=1.0
    )


def _column_traits(X: Matrix) -> Mask:
    """Whether each row is above each column's mean, as (n_rows, n_columns)."""
    if sparse.issparse(X):
        n_filled = np.bincount(X.indices, minlength=X.shape[1])
        X = X[:, np.argsort(-n_filled)[:_MAX_SPARSE_COLUMNS]]
    means = np.asarray(X.mean(axis=0)).ravel()
    row_blocks = blocks(X.shape[0], X.shape[1], CPU)
    return np.concatenate([read_rows(X, block, CPU).numpy() > means for block in row_blocks])


def _shift_from_unlabeled(supervision: Supervision, traits: Mask) -> Floats:
    """How far each trait's share among the unlabeled rows is from any that the pairs allow.

    Random rows are a mixture of the members of similar and of dissimilar pairs, so that share lies
    between the shares in those two. `traits` is (n_rows, n_traits).
    """
    unlabeled = traits[supervision.unlabeled]
    share = unlabeled.mean(axis=0)
    pooled = traits.mean(axis=0)
    variance_of_row = pooled * (1 - pooled)

    def shift_of(pairs: Positions) -> Floats:
        in_pair = traits[pairs].mean(axis=1)
        mean = in_pair.mean(axis=0)
        observed = dyadic_variance((in_pair - mean) / len(pairs), pairs)
        # A rare trait that no pair happens to have shows no variance at all.
        variance = np.maximum(observed, variance_of_row / pairs.size) + 1 / len(pairs) ** 2
        return (mean - share) / np.sqrt(variance + variance_of_row / len(unlabeled))

    shifts = np.stack([shift_of(supervision.similar), shift_of(supervision.dissimilar)])
    return np.maximum(shifts.min(axis=0), -shifts.max(axis=0)).clip(min=0)


def _excess_of_near_pairs(X: Matrix, supervision: Supervision) -> float:
    """For similar pairs alone: how far their share of neighbours is above the most it can be.

    At least half of all pairs are similar, so neighbours are at most twice as common among them.
    """
    sample = supervision.thinned(_MAX_PAIRS_OF_A_KIND, _MAX_UNLABELED_ROWS)
    pairs = sample.similar
    reference = X[evenly_spaced(sample.unlabeled, _MAX_PAIRS_OF_A_KIND)]
    (near,) = _distance_quantiles(_squared_distances(reference, reference), [_NEIGHBOUR_QUANTILE])
    within = _squared_distances(X[pairs[:, 0]], X[pairs[:, 1]]).diagonal()
    max_share = 2 * _NEIGHBOUR_QUANTILE
    error = np.sqrt(max_share * (1 - max_share) / len(pairs))
    return float((np.mean(within <= near) - max_share) / error)


def _squared_distances(first: Matrix, second: Matrix) -> Floats:
    if sparse.issparse(first):
        return euclidean_distances(
            first.astype(np.float64), second.astype(np.float64), squared=True
        )
    # Large offsets would cost the digits of the differences.
    origin = np.median(first[:_N_QUANTILE_ROWS], axis=0).astype(np.float64)
    return euclidean_distances(first - origin, second - origin, squared=True)


def _distance_quantiles(squared: Floats, quantiles: list[float]) -> Floats:
    """Quantiles of the distances between different rows, or ones if all rows are the same."""
    some = squared[evenly_spaced(np.arange(len(squared)), _N_QUANTILE_ROWS)]
    # Rounding leaves equal rows a little apart.
    different = some[some > 1e-12 * np.median(some)]
    return np.quantile(different, quantiles) if len(different) else np.ones(len(quantiles))
