"""How many classes the held-out pairs show.

The held-out loss falls until the true number and then flattens, so the answer is the smallest
number that no other clearly beats. That takes a small fit of each number. So where the answers
allow two classes, two are fitted first, and others are tried only if that fit shows a sign of them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np
from scipy.special import ndtri

from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Mask
from sdulearn.models.pair.checks import countable, fewest_classes
from sdulearn.models.pair.clusters import RowClusters, fit_clusters
from sdulearn.models.pair.cross_fit import CrossFit, Models
from sdulearn.models.pair.global_search import GlobalFit, fit_pilot
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.scores import as_logits
from sdulearn.models.pair.selection import MIN_GAIN, simplest_unbeaten

# Random pairs of two classes give each sign of more classes in one fit of twenty, at most.
_MAX_DEVIATIONS = 1.65
# A start may miss the optimum, and late classes gain little. So the count goes on to twice the best
# number so far, or this far beyond it.
_PATIENCE = 4
# With several penalties, no number of classes wins by a better-suited one.
_CS = (4.0, 24.0, 128.0)
# It takes more to overrule a user who has spoken of two classes, by their number or by labels.
_STANDARD_ERRORS_TO_OVERRULE = 3.0
# That check tries one number of classes, which need not be right to beat two.
_CLASSES_TO_OVERRULE = range(3, 11)

# The test for more classes draws from Jeffreys' posterior of each share of "yes".
_N_DRAWS = 2000
_PRIOR_COUNT = 0.5


class Fitted(Protocol):
    @property
    def problem(self) -> PairProblem:
        """With the number of classes that was fitted."""

    @property
    def fit(self) -> CrossFit[Models]: ...


FittedT_co = TypeVar("FittedT_co", bound=Fitted, covariant=True)


class Learner(Protocol[FittedT_co]):
    """Kernels or trees, on one problem."""

    def fit(self, n_classes: int) -> FittedT_co: ...

    def count(self, allowed: range) -> int:
        """By `count_classes`, in the coordinates that suit it."""

    def kernel_view(self) -> PairProblem:
        """The problem in coordinates that a kernel can read."""


def fit_counted(problem: PairProblem, allowed: range, learner: Learner[FittedT_co]) -> FittedT_co:
    """Fit the one of the `allowed` numbers of classes that held-out pairs show."""
    if problem.folds is None and len(allowed) > 1:
        fewest = fewest_classes(problem.supervision, problem.labels)
        allowed = range(fewest, fewest + 1)
    allowed = countable(problem.supervision, allowed)
    of_two = None
    if len(allowed) > 1 and allowed[0] == 2 and _may_have_two_classes(problem.supervision):
        of_two = learner.fit(2)
        if not hints_at_more_classes(of_two.problem, of_two.fit):
            return of_two
    n_classes = allowed[0]
    names_two = len(problem.labels.classes) == 2
    if len(allowed) > 1 and (not names_two or _overrules_two(learner.kernel_view())):
        n_classes = learner.count(allowed)

    fitted = None if n_classes == 2 else learner.fit(n_classes)
    if fitted is not None and occupied_classes(fitted.problem, fitted.fit).sum() > 2:
        return fitted
    return of_two or learner.fit(2)


def prefers_more_classes(
    problem: PairProblem, fit: CrossFit[Models], kernel_view: Callable[[], PairProblem]
) -> bool:
    """Whether held-out pairs clearly prefer more classes than the two that were asked for."""
    at_random = problem.supervision.drawn_at_random()
    has_excess = _excess_of_dissimilar(at_random) > _MAX_DEVIATIONS
    has_sign = has_excess or hints_at_more_classes(problem, fit)
    return has_sign and _overrules_two(kernel_view())


def occupied_classes(problem: PairProblem, fit: CrossFit[Models]) -> Mask:
    """(n_classes,): marks the classes that have a label, or are predicted for some row."""
    predicted = as_logits(fit.scores[0]).argmax(dim=0).cpu().numpy()
    return np.bincount(np.r_[predicted, problem.labels.codes], minlength=problem.n_classes) > 0


def guess_n_classes(supervision: Supervision, allowed: range) -> int:
    """The number of even classes whose random pairs are as often similar. Uneven ones are more."""
    at_random = supervision.drawn_at_random()
    guess = round(len(at_random.pairs) / max(len(at_random.similar), 1))
    return min(max(guess, allowed[0]), allowed[-1])


def count_classes(
    views: list[PairProblem], allowed: range, clusters: RowClusters | None = None
) -> int:
    """The smallest of the `allowed` numbers of classes that no other clearly beats.

    `views` are one problem in ever finer coordinates, which compete as candidates do.
    The `clusters` of the last view compete at every number, since wrong answers cannot blur them.
    """
    problem = views[-1]
    guess = guess_n_classes(problem.supervision, allowed)
    n_pairs = problem.with_classes(guess).n_search_pairs
    firsts = [_fit(view, guess, n_pairs) for view in views]
    clearest = simplest_unbeaten(dict(enumerate(map(_across_folds, firsts))))
    view, first = views[clearest], firsts[clearest]

    def best_of(n_classes: int) -> CrossFit[Models]:
        fits: list[CrossFit[Models]] = [
            first if n_classes == guess else _fit(view, n_classes, n_pairs)
        ]
        if clusters is not None:
            counted = problem.with_classes(n_classes)
            fits.append(fit_clusters(counted, counted.sample(n_pairs), clusters))
        return min(map(_across_folds, fits), key=lambda fit: fit.loss)

    pilots = {guess: best_of(guess)}
    while True:
        in_order = dict(sorted(pilots.items()))
        count = simplest_unbeaten(in_order, min_gain=MIN_GAIN)
        # Spare classes each shave a little off the loss, which must not lead the count on.
        best = simplest_unbeaten(in_order, standard_errors=0, min_gain=MIN_GAIN)
        nearby = range(count - 1, best + min(best, _PATIENCE) + 1)
        untried = [other for other in nearby if other in allowed and other not in pilots]
        if not untried:
            # A class that gets no row may still lower the loss, by softening the others.
            n_occupied = occupied_classes(problem.with_classes(count), pilots[count]).sum()
            return max(int(n_occupied), allowed[0])
        pilots[untried[0]] = best_of(untried[0])


def _across_folds(fit: CrossFit[Models]) -> CrossFit[Models]:
    """A small class is in few pairs, and a class that each fold draws elsewhere is no class."""
    return replace(fit, is_judged_across_folds=True)


def _may_have_two_classes(supervision: Supervision) -> bool:
    """Whether the pairs are random enough for a fit of two to be tested, and alike enough."""
    at_random = supervision.drawn_at_random()
    is_testable = 2 * len(at_random.pairs) >= len(supervision.pairs)
    return is_testable and _excess_of_dissimilar(at_random) <= _MAX_DEVIATIONS


def _excess_of_dissimilar(supervision: Supervision) -> float:
    """In standard deviations. Random pairs of two classes have none."""
    excess = len(supervision.dissimilar) - len(supervision.similar)
    return excess / max(len(supervision.pairs), 1) ** 0.5


def hints_at_more_classes(problem: PairProblem, fit: CrossFit[Models]) -> bool:
    """By the random pairs whose rows were both held out, alone or with the share of "no"."""
    at_random = problem.supervision.drawn_at_random()
    in_folds = problem.in_folds(at_random.pairs.ravel(), fit.n_folds).any(axis=0)
    rows, tested = at_random.select(np.logical_and(*in_folds.reshape(-1, 2).T)).compact()
    is_positive = fit.out_of_fold_logits(problem, rows).argmax(axis=1) == 1
    shortfall = ndtri(_chance_of_more_classes(tested, is_positive))
    together = (shortfall + _excess_of_dissimilar(at_random)) / 2**0.5
    return bool(max(shortfall, together) > _MAX_DEVIATIONS)


def _chance_of_more_classes(at_random: Supervision, is_positive: Mask) -> float:
    """The posterior chance that the answers do not fit two classes, given (n_rows,) predictions.

    Let m be the mean true class, as ±1, of the rows in a predicted class. With two classes, the
    mean answer on a pair of predicted classes is the product of their m, times the answers'
    reliability. So the mean answers within each class multiply to the square of the mean answer
    between them, however poor the classifier is. A third class lowers that product, and so does
    discarding too many similar pairs.
    """
    n_positive_members = is_positive[at_random.pairs].sum(axis=1)
    counts = np.full((2, 3), _PRIOR_COUNT)
    places = (at_random.is_similar.astype(np.int64), n_positive_members)
    np.add.at(counts, places, 1)
    n_no, n_yes = counts
    shares_of_yes = np.random.default_rng(0).beta(n_yes, n_no, size=(_N_DRAWS, 3))
    within_first, between, within_second = (2 * shares_of_yes - 1).T
    is_short = within_first * within_second < between**2
    return float(np.mean(is_short | (within_first + within_second < 0)))


def _overrules_two(problem: PairProblem) -> bool:
    counts = (2, guess_n_classes(problem.supervision, _CLASSES_TO_OVERRULE))
    pilots = {count: _fit(problem, count, problem.n_search_pairs) for count in counts}
    return simplest_unbeaten(pilots, standard_errors=_STANDARD_ERRORS_TO_OVERRULE) > 2


def _fit(problem: PairProblem, n_classes: int, n_pairs: int) -> GlobalFit:
    """Two classes get several starts too, so that more do not win by a better optimum."""
    problem = replace(problem.with_classes(n_classes), needs_restarts=True)
    return fit_pilot(problem, Cs=_CS, n_pairs=n_pairs)
