"""PairClassifier, given pairs, against scikit-learn's kernel pipelines, given the labels."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.speed.bench import ACCURACY, TIMING, Bench
from sdulearn import PairClassifier
from sdulearn.supervision.pairs import Supervision

Make = Callable[[float, float], Any]
"""From gamma and a cost, which is 1/(alpha × rows) and the C of an SVM, to an unfitted model."""


def against_nystroem(bench: Bench) -> None:
    def ridge(gamma: float, cost: float, size: int) -> Any:
        features = Nystroem(gamma=gamma, n_components=size, random_state=0)
        return make_pipeline(features, RidgeClassifier(alpha=1 / cost, copy_X=False))

    def logistic(gamma: float, cost: float, size: int) -> Any:
        features = Nystroem(gamma=gamma, n_components=size, random_state=0)
        return make_pipeline(features, LogisticRegression(C=cost))

    sets, times = bench.draw(100_000), []
    bench.header("model", "gamma, cost", TIMING, ACCURACY)
    makers: dict[str, Callable[..., Any]] = {
        "Nystroem + ridge": ridge,
        "Nystroem + logistic": logistic,
        "PairClassifier": partial(_ours, bench, 100_000),
    }
    for name, make in makers.items():
        small = partial(_ours, bench, 20_000) if name == "PairClassifier" else make
        best = _best(
            bench, partial(small, size=1000), 20_000, (0.25, 0.5, 1, 2, 4), (20, 500, 10_000)
        )
        model = make(*best, size=2000)
        times.append(bench.time(name, partial(_fit, bench, model, sets)))
        bench.row(name, "{:g}, {:g}".format(*best), times[-1], bench.accuracy(model))
    lead = min(timing.seconds for timing in times[:2]) / times[2].seconds
    bench.say(f"\nFaster than the faster peer: {bench.ratio('over_nystroem', lead)}×")


def against_svc(bench: Bench) -> None:
    def svc(gamma: float, cost: float) -> Any:
        return SVC(gamma=gamma, C=cost, cache_size=2000)

    bench.header("model", "rows", "gamma, cost", TIMING, ACCURACY)

    def measure(name: str, model: Any, n_pairs: int, settings: Sequence[float] = ()) -> None:
        work = partial(_fit, bench, model, bench.draw(n_pairs))
        timing = bench.time(f"{name} on {n_pairs} pairs", work, once=True)
        shown = ", ".join(f"{value:g}" for value in settings) or "its own search"
        bench.row(name, f"{2 * n_pairs:,}", shown, timing, bench.accuracy(model))

    best = _best(bench, svc, 4000, (3, 9, 27), (10, 100))
    for n_pairs in (2500, 4000, 7000, 12_000, 18_000):
        measure("SVC", svc(*best), n_pairs, best)
    small = partial(_ours, bench, 20_000, size=1000, tol=0.02)
    best = _best(bench, small, 20_000, (1, 2, 4), (100, 1000))
    for n_pairs, size in ((20_000, 600), (35_000, 1200), (100_000, 2200), (150_000, 4000)):
        model = _ours(bench, n_pairs, *best, size, tol=0.02)
        measure(f"pairs, {size:,} centres", model, n_pairs, best)
    measure("pairs, defaults", PairClassifier(**bench.common), 100_000)


def _ours(
    bench: Bench, n_pairs: int, gamma: float, cost: float, size: int, tol: float | None = None
) -> Any:
    alpha = 1 / (cost * 2 * n_pairs)
    return PairClassifier(gamma=gamma, alpha=alpha, n_components=size, tol=tol, **bench.common)


def _fit(bench: Bench, model: Any, sets: Supervision) -> Any:
    X, rows = bench.split.X_train, sets.pairs.ravel()
    if isinstance(model, PairClassifier):
        return model.fit(X, similar=sets.similar, dissimilar=sets.dissimilar, unlabeled=[])
    return model.fit(X[rows], bench.split.y_train[rows])


def _best(
    bench: Bench, make: Make, n_pairs: int, gammas: Sequence[float], costs: Sequence[float]
) -> tuple[float, float]:
    """The settings that do best on labelled training rows that the fit has not seen."""
    sets = bench.draw(n_pairs, 5000)
    X, y = bench.split.X_train[sets.unlabeled], bench.split.y_train[sets.unlabeled]
    return max(product(gammas, costs), key=lambda one: _fit(bench, make(*one), sets).score(X, y))
