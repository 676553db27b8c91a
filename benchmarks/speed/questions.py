"""Choosing questions and fitting their groups, for many classes and ever more rows."""

import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.preprocessing import normalize

from benchmarks.speed.bench import Bench
from sdulearn import PairClassifier, suggest_pairs
from sdulearn.asking.replay import simulate_answers
from sdulearn.experiments.tracking.meter import Meter, hardware

# The sizes of CLINC150's embedded requests.
_N_ROWS = 15_000
_N_FEATURES = 384
_N_CLASSES = 150
_N_ANSWERS = 2000
_BATCH_SIZE = 50
# So that a row is a little nearer to its own class than to the others.
_SPREAD = 12.0


def against_a_tenth_of_the_items(bench: Bench) -> None:
    bench.header("rows", "a batch, seconds", "the fit, seconds", "peak MiB", "classes found")
    for n_rows in (bench.scaled(_N_ROWS), bench.scaled(10 * _N_ROWS)):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            batch, fit, peak_mib, n_classes = pool.submit(
                _ask_and_fit, n_rows, bench.clock
            ).result()
        bench.run.log_metrics({f"{n_rows} items batch_s": batch, f"{n_rows} items fit_s": fit})
        bench.row(f"{n_rows:,}", batch, fit, f"{peak_mib:,.0f}", n_classes)


def _ask_and_fit(n_rows: int, clock: str) -> tuple[float, float, float, int]:
    warnings.simplefilter("ignore")
    X, y = make_blobs(n_rows, _N_FEATURES, centers=_N_CLASSES, cluster_std=_SPREAD, random_state=0)
    X = normalize(X).astype(np.float32)
    asked = simulate_answers(X, y, _N_ANSWERS, n_classes="auto", random_share=0).first(_N_ANSWERS)
    now = getattr(time, clock)
    meter = Meter(hardware("cpu"))
    start = now()
    suggest_pairs(X, _BATCH_SIZE, **asked, random_share=0, random_state=0)
    middle = now()
    model = PairClassifier(random_state=0, device="cpu").fit(X, **asked)
    return middle - start, now() - middle, meter.stop()["peak_mib"], model.n_classes_
