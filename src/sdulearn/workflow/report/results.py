"""What the stages measured, gathered for the report."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from sdulearn.workflow.layout import MethodFiles, read_json
from sdulearn.workflow.params import Params

NORM_SIGNS = {"l2": "ℓ₂", "linf": "ℓ∞", "l1": "ℓ₁"}


@dataclass(frozen=True)
class Result:
    """One method on one data set. `train` and `attack` hold a record for each seed."""

    method: str
    best: dict[str, Any]
    train: list[dict[str, Any]]
    test_rows: int
    attack: list[dict[str, Any]]
    ablate: list[dict[str, Any]]

    def metric(self, name: str) -> list[float]:
        return [seed["metrics"][name] for seed in self.attack]


def read_results(params: Params) -> dict[str, list[Result]]:
    """Read by the selection and not by a glob, so that what is no longer selected is left out."""
    return {
        dataset: [_read(MethodFiles(dataset, method)) for method in params.run.methods]
        for dataset in params.run.datasets
    }


def mean_and_sd(values: Iterable[float]) -> tuple[float, float]:
    values = list(values)
    return fmean(values), stdev(values) if len(values) > 1 else 0.0


def _read(files: MethodFiles) -> Result:
    best, train, attack, ablate = (
        read_json(files / f"{name}.json") for name in ("best", "train", "attack", "ablate")
    )
    return Result(files.method, best, train, attack["rows"], attack["seeds"], ablate)
