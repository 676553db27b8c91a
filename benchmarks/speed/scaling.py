"""Our own methods against each other, and against themselves on fewer rows."""

from functools import partial
from pathlib import Path

from benchmarks.speed.bench import PRIOR, Bench
from sdulearn import AdversarialSDUClassifier, QSGClassifier
from sdulearn.experiments.draws import Draw, give_labels
from sdulearn.experiments.params import load_params
from sdulearn.models.method_table import METHODS

# One method of each solver that trains on the unlabeled rows.
_GROWING_METHODS = ("qsg-atsdu", "sgd-sdu", "sdu-dh", "at-sdu-all", "semiboost")
_N_UNLABELED = (2000, 20_000, 200_000)
# The others would take minutes on the largest size.
_METHODS_AT_EVERY_SIZE = ("qsg-atsdu", "semiboost")


def against_adversarial_training(bench: Bench) -> None:
    sets = bench.draw(30_000, 30_000)
    shared = {"epsilon": 0.3, "prior": PRIOR, **bench.common}
    models = {
        "qsg-atsdu": QSGClassifier(**shared),
        "at-sdu-all": AdversarialSDUClassifier(perturb="all", **shared),
        "at-sdu-u": AdversarialSDUClassifier(perturb="unlabeled", **shared),
    }
    bench.header("model", "seconds", "times the first")
    times = bench.race({name: bench.fitting(model, sets) for name, model in models.items()})
    for name, seconds in zip(models, times, strict=True):
        bench.row(name, seconds, bench.ratio(f"{name} time", seconds / times[0]))


def against_a_tenth_of_the_rows(bench: Bench) -> None:
    """Each method with its fixed settings, and 500 pairs."""
    params = load_params(Path(__file__).parents[2] / "params.yaml")
    X = bench.split.X_train
    y = bench.split.y_train
    bench.header("method", "unlabeled rows", "seconds", "times the last")
    for method in _GROWING_METHODS:
        row = METHODS[method]
        sizes = _N_UNLABELED if method in _METHODS_AT_EVERY_SIZE else _N_UNLABELED[:-1]
        last = None
        for size in sizes:
            sets = bench.draw(500, size)
            draw = Draw.of(sets, row.labels, give_labels(row.labels, X, y, sets, params.pairs))
            model = row.build(prior=PRIOR, epsilon=params.threat.epsilon, device=bench.device)
            (seconds,) = bench.race({f"{method} on {size}": partial(draw.fit, model, X)})
            growth = "" if last is None else bench.ratio(f"{method} to {size}", seconds / last)
            bench.row(method, f"{len(sets.unlabeled):,}", seconds, growth)
            last = seconds
