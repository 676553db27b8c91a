"""How many classes the held-out pairs show.

The held-out loss falls until the true number and then flattens, so the answer is the smallest
number that no other clearly beats.
"""

from dataclasses import replace

from sdulearn.core.pairs import Supervision
from sdulearn.models.pair.clusters import RowClusters, fit_clusters
from sdulearn.models.pair.global_search import GlobalFit, fit_pilot
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.scores import as_logits
from sdulearn.models.pair.selection import simplest_unbeaten

# A class must also gain this much summed Brier score: about what two more right answers do.
_MIN_GAIN = 1.5
# A start may miss the optimum, and late classes gain little. So the count goes on to twice the best
# number so far, or this far beyond it.
_PATIENCE = 4
# With several penalties, no number of classes wins by a better-suited one.
_CS = (4.0, 24.0, 128.0)
# The check of a model of two classes requires more, to limit false warnings.
_STANDARD_ERRORS_TO_WARN = 3.0
# It tries one number of classes, which need not be right to beat two.
_CLASSES_TO_WARN = range(3, 11)


def guess_n_classes(supervision: Supervision, allowed: range) -> int:
    """The number of even classes whose random pairs are as often similar. Uneven ones are more."""
    at_random = supervision.drawn_at_random()
    guess = round(len(at_random.pairs) / max(len(at_random.similar), 1))
    return min(max(guess, allowed[0]), allowed[-1])


def count_classes(
    views: list[PairProblem], allowed: range, clusters: RowClusters | None = None
) -> int:
    """The smallest of the `allowed` numbers of classes that no other clearly beats.

    `views` are one problem in ever simpler coordinates, which compete as candidates do.
    The `clusters` of the first view compete at every number, since wrong answers cannot blur them.
    """
    problem = views[0]
    guess = guess_n_classes(problem.supervision, allowed)
    n_pairs = problem.with_classes(guess).n_search_pairs
    firsts = [_fit(view, guess, n_pairs) for view in views]
    clearest = simplest_unbeaten(dict(reversed(list(enumerate(firsts)))))
    view, first = views[clearest], firsts[clearest]

    def best_of(n_classes: int) -> GlobalFit:
        fits = [first if n_classes == guess else _fit(view, n_classes, n_pairs)]
        if clusters is not None:
            counted = problem.with_classes(n_classes)
            fits.append(fit_clusters(counted, counted.sample(n_pairs), clusters))
        return min(fits, key=lambda fit: fit.loss)

    pilots = {guess: best_of(guess)}
    while True:
        in_order = dict(sorted(pilots.items()))
        count = simplest_unbeaten(in_order, min_gain=_MIN_GAIN)
        best = min(pilots, key=lambda n_classes: pilots[n_classes].loss)
        nearby = range(count - 1, best + min(best, _PATIENCE) + 1)
        untried = [other for other in nearby if other in allowed and other not in pilots]
        if not untried:
            return max(_count_occupied(pilots[count]), allowed[0])
        pilots[untried[0]] = best_of(untried[0])


def prefers_more_classes(problem: PairProblem) -> bool:
    """Whether held-out pairs clearly prefer some number of classes above the problem's two."""
    counts = (2, guess_n_classes(problem.supervision, _CLASSES_TO_WARN))
    pilots = {count: _fit(problem, count, problem.n_search_pairs) for count in counts}
    return simplest_unbeaten(pilots, standard_errors=_STANDARD_ERRORS_TO_WARN) > 2


def _count_occupied(fit: GlobalFit) -> int:
    """A class that gets no row may still lower the loss, by softening the others' probabilities."""
    return len(as_logits(fit.scores[0]).argmax(dim=0).unique())


def _fit(problem: PairProblem, n_classes: int, n_pairs: int) -> GlobalFit:
    """Two classes get several starts too, so that more do not win by a better optimum."""
    problem = replace(problem.with_classes(n_classes), needs_restarts=True)
    return fit_pilot(problem, Cs=_CS, n_pairs=n_pairs)
