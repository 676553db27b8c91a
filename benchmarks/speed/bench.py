"""The benchmark's data, its clock and its output."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from sdulearn.core.pairs import Supervision
from sdulearn.experiments.datasets.catalog import SOURCES, load_source, two_classes
from sdulearn.experiments.datasets.sampling import Split, draw_supervision, split_rows
from sdulearn.experiments.tracking.meter import Meter
from sdulearn.experiments.tracking.runs import Run

PRIOR = 0.7
N_PAIRS = 100_000
DOWNLOADS = Path("data/downloads")
ACCURACY = "accuracy (balanced)"
CONSTANT = f"The constant answer gets {100 * PRIOR:.1f} (50.0)."

# A first call that is shorter than this only warms up.
_WARM_UP_SECONDS = 2


@dataclass(kw_only=True)
class Bench:
    """One run of the benchmark. Its fields are the options of the command."""

    run: Run
    device: str
    repeats: int
    patience: float
    cpu_seconds: bool
    scale: float
    release: Path | None
    lines: list[str] = field(default_factory=list)

    @cached_property
    def split(self) -> Split:
        """Covertype's largest class against the rest."""
        X, y = two_classes(load_source(SOURCES["covertype"], DOWNLOADS), [2], [1, 3, 4, 5, 6, 7])
        rng = np.random.default_rng(0)
        return split_rows(
            X, y, prior=PRIOR, test_share=0.2, most_test_rows=20_000, scaling="feature", rng=rng
        )

    @property
    def common(self) -> dict[str, Any]:
        return {"device": self.device, "random_state": 0}

    @property
    def clock(self) -> str:
        """The name of the clock's function in the module `time`."""
        return "process_time" if self.cpu_seconds else "perf_counter"

    def scaled(self, size: int) -> int:
        return round(self.scale * size)

    def draw(self, n_pairs: int, n_unlabeled: int = 0) -> Supervision:
        """Random pairs of training rows, correctly answered. Both sizes are scaled."""
        return draw_supervision(
            self.split.y_train,
            n_pairs=self.scaled(n_pairs),
            n_unlabeled=self.scaled(n_unlabeled),
            prior=PRIOR,
            wrong_answers=0,
            rng=np.random.default_rng(1),
        )

    def race(self, works: Mapping[str, Callable[[], object]]) -> list[float]:
        """The median seconds of each work, which is also logged as a run.

        The works take turns, so that a drift in the machine's speed falls on them all.
        """
        measured: dict[str, list[float]] = {name: [] for name in works}
        for turn in range(self.repeats):
            for name, times in measured.items():
                if sum(times) <= self.patience:
                    seconds = self.seconds(works[name])
                    is_cold = turn == 0 and seconds < _WARM_UP_SECONDS
                    times.append(self.seconds(works[name]) if is_cold else seconds)
        for name, times in measured.items():
            with self.run.child(name, {}) as child:
                child.log_metrics({"median_s": median(times), "repeats": len(times)})
        return [median(times) for times in measured.values()]

    def seconds(self, work: Callable[[], object]) -> float:
        """The time of one call. The meter waits for a GPU to finish."""
        meter = Meter(self.run.hardware)
        cpu_start = time.process_time()
        work()
        cpu_seconds = time.process_time() - cpu_start
        wall_seconds = meter.stop()["wall_s"]
        return cpu_seconds if self.cpu_seconds else wall_seconds

    def fitting(self, model: Any, sets: Supervision) -> Callable[[], object]:
        return partial(model.fit, self.split.X_train, **sets.sets)

    def accuracy(self, model: Any) -> str:
        return accuracy_cell(self.split.y_test, model.predict(self.split.X_test))

    def ratio(self, name: str, value: float) -> str:
        self.run.log_metrics({name: value})
        return f"{value:.2f}"

    def header(self, *cells: str) -> None:
        self.row(*cells)
        self.say("|:--" + "|--:" * (len(cells) - 1) + "|")

    def row(self, *cells: str | float) -> None:
        """Print a row of a table, with each number to three digits."""
        texts = [cell if isinstance(cell, str) else f"{cell:.3g}" for cell in cells]
        self.say(f"| {' | '.join(texts)} |")

    def say(self, line: str) -> None:
        self.lines.append(line)
        print(line, flush=True)


def accuracy_cell(y: NDArray[Any], predicted: NDArray[Any]) -> str:
    """The accuracy in percent, and the balanced accuracy in brackets."""
    balanced = balanced_accuracy_score(y, predicted)
    return f"{100 * accuracy_score(y, predicted):.1f} ({100 * balanced:.1f})"
