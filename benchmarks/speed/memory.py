"""Millions of memory-mapped pairs against a tenth of them, with each fit in a fresh process."""

import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.bench import ACCURACY, CONSTANT, PRIOR, Bench
from sdulearn import PairClassifier
from sdulearn.experiments.datasets.sampling import draw_rows, most_rows
from sdulearn.experiments.tracking.meter import Meter, hardware

_N_PAIRS = 5_000_000
# Covertype's first features are numbers in [0, 1], and the others are one-hot.
_N_NUMERIC_FEATURES = 10
_NOISE = 0.01
_ROWS_PER_WRITE = 100_000


@dataclass(frozen=True)
class _Fit:
    model: PairClassifier
    seconds: float
    peak_mib: float
    """Of the process, less the mapped rows."""


def against_a_tenth_of_the_pairs(bench: Bench) -> None:
    """`PairClassifier()` on Covertype's training rows, drawn again and again with some noise."""
    bench.header("pairs", "seconds", "times the first", "peak MiB", ACCURACY)
    n_pairs = bench.scaled(_N_PAIRS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npy")
        y = _write_rows(bench, path, 2 * n_pairs)
        fits = []
        for size in (n_pairs // 10, n_pairs):
            model = PairClassifier(**bench.common)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                fit = pool.submit(_fit, model, path, y[: 2 * size], bench.clock).result()
            fits.append(fit)
            bench.run.log_metrics({f"{size} pairs mib": fit.peak_mib})
            growth = bench.ratio(f"{size} pairs time", fit.seconds / fits[0].seconds)
            peak = f"{fit.peak_mib:,.0f}"
            bench.row(f"{size:,}", fit.seconds, growth, peak, bench.accuracy(fit.model))
    bench.say(f"\n{CONSTANT}")


def _write_rows(bench: Bench, path: Path, n_rows: int) -> NDArray[np.int8]:
    """Write the rows as a .npy file, and return their labels."""
    split = bench.split
    rng = np.random.default_rng(0)
    pool = draw_rows(split.y_train, most_rows(split.y_train, PRIOR), PRIOR, rng)
    origins = rng.choice(pool, n_rows)
    mapped = np.lib.format.open_memmap(path, "w+", np.float32, (n_rows, split.X_train.shape[1]))
    for start in range(0, n_rows, _ROWS_PER_WRITE):
        block = slice(start, start + _ROWS_PER_WRITE)
        rows = split.X_train[origins[block]]
        rows[:, :_N_NUMERIC_FEATURES] += rng.normal(0, _NOISE, (len(rows), _N_NUMERIC_FEATURES))
        mapped[block] = rows
    return split.y_train[origins].astype(np.int8)


def _fit(model: PairClassifier, path: Path, y: NDArray[Any], clock: str) -> _Fit:
    """Fit on the first rows of the file, each paired with the next."""
    warnings.simplefilter("ignore")
    X = np.load(path, mmap_mode="r")[: len(y)]
    pairs = np.arange(len(y)).reshape(-1, 2)
    is_alike = np.equal(*y[pairs].T)
    now = getattr(time, clock)
    meter = Meter(hardware("cpu"))
    start = now()
    # The fit's check for NaN brings all of X into memory, so the peak holds it.
    model.fit(X, similar=pairs[is_alike], dissimilar=pairs[~is_alike])
    seconds = now() - start
    return _Fit(model, seconds, meter.stop()["peak_mib"] - X.nbytes / 2**20)
