"""Our models, given pairs, against LightGBM, given the labels of the paired rows."""

from functools import partial

from lightgbm import LGBMClassifier

from benchmarks.speed.bench import ACCURACY, CONSTANT, N_PAIRS, Bench
from sdulearn import PairBoostingClassifier, PairClassifier


def against_lightgbm(bench: Bench) -> None:
    """Our times include the search and the estimates. LightGBM's settings are given."""
    rows, sets = bench.draw(N_PAIRS).compact()
    X = bench.split.X_train[rows]
    peer = LGBMClassifier(n_estimators=300, num_leaves=255, n_jobs=0, verbose=-1)
    ours = {
        "PairClassifier": PairClassifier(**bench.common),
        "PairBoostingClassifier": PairBoostingClassifier(random_state=0),
    }
    works = {"LightGBM": partial(peer.fit, X, bench.split.y_train[rows])}
    works |= {name: partial(model.fit, X, **sets.sets) for name, model in ours.items()}
    peer_seconds, *our_seconds = bench.race(works)

    bench.header("model", "given", "seconds", "times LightGBM's", ACCURACY, "own estimate")
    name = "LightGBM, 300 trees of 255 leaves"
    bench.row(name, "labels", peer_seconds, "1", bench.accuracy(peer), "")
    for (name, model), seconds in zip(ours.items(), our_seconds, strict=True):
        ratio = bench.ratio(f"{name} over_lightgbm", seconds / peer_seconds)
        estimate = f"{100 * model.accuracy_:.1f}"
        bench.row(name, "pairs", seconds, ratio, bench.accuracy(model), estimate)
    bench.say(f"\n{CONSTANT}")
