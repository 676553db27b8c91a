"""Fits in processes of their own: against LightGBM, against a release, and beside a busy core."""

import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import pair_designs
from benchmarks.speed.bench import (
    ACCURACY,
    CONSTANT,
    DOWNLOADS,
    N_PAIRS,
    PRIOR,
    Bench,
    accuracy_cell,
)
from sdulearn.core.pairs import Supervision
from sdulearn.experiments.datasets.catalog import SOURCES, load_source, two_classes
from sdulearn.experiments.datasets.sampling import Split, draw_rows, most_rows, split_rows

_THIS_CHECKOUT = Path(__file__).parents[2]
# A draw of digits has only about 250 test rows, so several are pooled.
_N_DRAWS = 5
_N_DIGIT_PAIRS = 2000
# The threat of params.yaml.
_EPSILON = 0.3


@dataclass(frozen=True)
class _Problem:
    split: Split
    sets: Supervision

    def job(self, estimator: str = "PairClassifier", **settings: Any) -> dict[str, Any]:
        """What `fit_apart.py` needs, with no class of this checkout in it."""
        rows, sets = self.sets.compact()
        data = {"X": self.split.X_train[rows], "sets": sets.sets, "X_test": self.split.X_test}
        return {"estimator": f"sdulearn:{estimator}", "settings": settings, **data}


def against_lightgbm(bench: Bench) -> None:
    """LightGBM gets the paired rows' labels, and its settings. Our times include the search."""
    problem = _Problem(bench.split, bench.draw(N_PAIRS))
    ours = problem.job(**bench.common)
    peer = ours | {
        "estimator": "lightgbm:LGBMClassifier",
        "settings": {"n_estimators": 300, "num_leaves": 255, "n_jobs": 0, "verbose": -1},
        "sets": {"y": bench.split.y_train[problem.sets.rows]},
    }
    jobs = {
        "LightGBM, 300 trees of 255 leaves, given the labels": peer,
        "PairClassifier": ours,
        "PairBoostingClassifier": problem.job("PairBoostingClassifier", random_state=0),
    }

    bench.header("model", "seconds", "times LightGBM's", ACCURACY)
    seconds: list[float] = []
    for name, job in jobs.items():
        fits = _fit_apart(bench, _THIS_CHECKOUT, [job] * bench.repeats)
        seconds.append(float(np.median([fit["seconds"] for fit in fits])))
        ratio = bench.ratio(f"{name.partition(',')[0]} over_lightgbm", seconds[-1] / seconds[0])
        bench.row(name, seconds[-1], ratio, accuracy_cell(bench.split.y_test, fits[0]["predicted"]))
    bench.say(f"\n{CONSTANT}")


def against_a_release(bench: Bench) -> None:
    if bench.release is None:
        bench.say("Left out, since --release names no checkout.")
        return
    digits = [_digits(bench, seed) for seed in range(max(bench.scaled(_N_DRAWS), 1))]
    cases = {
        "Covertype": ([_Problem(bench.split, bench.draw(N_PAIRS))], 0.0),
        "digits": (digits, 0.0),
        "digits robust": (digits, _EPSILON),
    }
    # Covertype comes first, and so the short fits meet a process that has warmed up.
    jobs = [
        problem.job(epsilon=epsilon, **bench.common)
        for problems, epsilon in cases.values()
        for problem in problems
    ]
    checkouts = {"release": bench.release, "this": _THIS_CHECKOUT}
    results = {name: iter(_fit_apart(bench, path, jobs)) for name, path in checkouts.items()}

    bench.header("problem", "version", "seconds", "times as fast", ACCURACY, "certified")
    for case, (problems, epsilon) in cases.items():
        y = np.concatenate([problem.split.y_test for problem in problems])
        seconds = {}
        for version in checkouts:
            fits = [next(results[version]) for _ in problems]
            seconds[version] = float(np.mean([fit["seconds"] for fit in fits]))
            lead = bench.ratio(f"{case} {version} speed", seconds["release"] / seconds[version])
            predicted = np.concatenate([fit["predicted"] for fit in fits])
            certified = ""
            if epsilon > 0:
                is_certified = np.concatenate([fit["is_certified"] for fit in fits])
                certified = f"{100 * np.mean(is_certified & (predicted == y)):.1f}"
            bench.row(case, version, seconds[version], lead, accuracy_cell(y, predicted), certified)
    bench.say(f"\n{CONSTANT}")


def against_a_given_count(bench: Bench) -> None:
    """What it costs to count the classes, where they are two."""
    problems = {
        "Covertype": [_Problem(bench.split, bench.draw(N_PAIRS))],
        "digits": [_digits(bench, seed) for seed in range(max(bench.scaled(_N_DRAWS), 1))],
    }
    bench.header("problem", "seconds, given two", "counted", "times as long")
    for name, draws in problems.items():
        counts = (2, "auto", "auto", 2)  # So that a drift in the machine's speed falls on both.
        jobs = [one.job(n_classes=count, **bench.common) for one in draws for count in counts]
        seconds = [fit["seconds"] for fit in _fit_apart(bench, _THIS_CHECKOUT, jobs)]
        first, second, third, fourth = np.reshape(seconds, (-1, len(counts))).mean(axis=0)
        given, counted = (first + fourth) / 2, (second + third) / 2
        bench.row(name, given, counted, bench.ratio(f"{name} counting", counted / given))


def beside_a_busy_core(bench: Bench) -> None:
    """Each fit with the default threads: alone, and while another program keeps one core busy."""
    covertype = _Problem(bench.split, bench.draw(N_PAIRS))
    smaller = _Problem(bench.split, bench.draw(10_000, 100_000))
    digits = _digits(bench, 0)
    jobs = {
        "PairClassifier on Covertype": covertype.job(**bench.common),
        "PairClassifier on digits": digits.job(**bench.common),
        "robust PairClassifier on digits": digits.job(epsilon=_EPSILON, **bench.common),
        "PairBoostingClassifier on Covertype": smaller.job(
            "PairBoostingClassifier", random_state=0
        ),
        "QSGClassifier on Covertype": smaller.job("QSGClassifier", prior=PRIOR, **bench.common),
    }
    alone = _fit_apart(bench, _THIS_CHECKOUT, list(jobs.values()))
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            beside = _fit_apart(bench, _THIS_CHECKOUT, list(jobs.values()))
        finally:
            busy.kill()

    bench.header("fit", "seconds", "beside a busy core", "times as long", "scores differ by")
    for name, first, second in zip(jobs, alone, beside, strict=True):
        slowdown = bench.ratio(f"{name} slowdown", second["seconds"] / first["seconds"])
        difference = float(np.abs(first["scores"] - second["scores"]).max())
        bench.row(name, first["seconds"], second["seconds"], slowdown, difference)


def _digits(bench: Bench, seed: int) -> _Problem:
    """Even against odd digits. The pairs outnumber the rows, so they share them."""
    X, y = two_classes(load_source(SOURCES["digits"], DOWNLOADS), [0, 2, 4, 6, 8], [1, 3, 5, 7, 9])
    rng = np.random.default_rng(seed)
    split = split_rows(
        X, y, prior=PRIOR, test_share=0.2, most_test_rows=len(y), scaling="shared", rng=rng
    )
    rows = draw_rows(split.y_train, most_rows(split.y_train, PRIOR), PRIOR, rng)
    pairs = rows[
        pair_designs.DESIGNS["random"](
            split.X_train[rows], split.y_train[rows], bench.scaled(_N_DIGIT_PAIRS), rng
        )
    ]
    is_alike = np.equal(*split.y_train[pairs].T)
    return _Problem(split, Supervision(pairs[is_alike], pairs[~is_alike], rows[:0]))


def _fit_apart(bench: Bench, checkout: Path, jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The result of each job, from one fresh process with the package of `checkout`."""
    script = Path(__file__).with_name("fit_apart.py")
    # Importing sdulearn has set these, and they are not the defaults of a peer or a release.
    ours = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "OPENBLAS_THREAD_TIMEOUT")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    with tempfile.TemporaryDirectory() as folder:
        jobs_file = Path(folder, "jobs")
        results_file = Path(folder, "results")
        jobs_file.write_bytes(pickle.dumps(jobs))
        subprocess.run(
            [sys.executable, "-P", script, jobs_file, results_file, bench.clock],
            env=environment | {"PYTHONPATH": str(checkout.resolve() / "src")},
            check=True,
        )
        return pickle.loads(results_file.read_bytes())
