"""Fits and predictions against their bare arithmetic, and certificates against an attack."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed.bench import PRIOR, Bench
from sdulearn import PairClassifier, QSGClassifier
from sdulearn.attacks import pgd
from sdulearn.core.devices import resolve_device

_N_FEATURES = 54
_EPSILON = 0.3
_N_STEPS = 100
_FREQUENCIES_PER_STEP = 32
_N_CENTRES = 2000
# The numbers in a block. Each half of the floor takes the size that suits it better.
_BLOCKS = {"cpu": (1 << 18, 1 << 20), "cuda": (1 << 24, 1 << 27)}

_Multiply = Callable[[Tensor, Tensor, Tensor], object]
"""Computes rows·basisᵀ, in the third argument if it can."""


@dataclass(frozen=True)
class _Matrix:
    """The product of some rows with a basis, to which each function is applied before a sum."""

    n_rows: int
    n_columns: int
    functions: tuple[Callable[..., Tensor], ...]


def against_the_floor(bench: Bench) -> None:
    X = bench.split.X_train[: bench.scaled(100_000)]
    sets = bench.draw(100_000, 100_000)
    qsg = QSGClassifier(
        epsilon=_EPSILON,
        prior=PRIOR,
        n_steps=_N_STEPS,
        n_components=_FREQUENCIES_PER_STEP,
        **bench.common,
    )
    pair = _pair(bench)
    # A step takes the cosines and the sines of all the frequencies so far.
    batch = len(sets.rows) // _N_STEPS
    steps = [
        _Matrix(batch, _FREQUENCIES_PER_STEP * (n + 1), (torch.cos, torch.sin))
        for n in range(_N_STEPS)
    ]
    waves = _Matrix(len(X), _N_STEPS * _FREQUENCIES_PER_STEP, (torch.cos,))
    kernel = _Matrix(len(X), pair.n_components_, (torch.exp2,))

    bench.header("work", "seconds", "floor", "its product", "share", "floor in float32")
    _against_floor(bench, "qsg fit", bench.fitting(qsg, sets), steps, torch.float32)
    _against_floor(bench, "qsg predict", partial(qsg.predict, X), [waves], torch.float64)
    _against_floor(bench, "pair predict", partial(pair.predict, X), [kernel], torch.float64)


def certificate_against_pgd(bench: Bench) -> None:
    X = bench.split.X_test[: bench.scaled(10_000)]
    y = bench.split.y_test[: len(X)]
    qsg = QSGClassifier(epsilon=_EPSILON, prior=PRIOR, **bench.common)
    models = {
        "pair": _pair(bench),
        "qsg-atsdu": qsg.fit(bench.split.X_train, **bench.draw(10_000, 10_000).sets),
        "pair-robust": _pair(bench, epsilon=_EPSILON, n_components=1000),
    }
    bench.header("model", "certified_radius", "10-step PGD", "times as fast")
    for name, model in models.items():
        certify = partial(model.certified_radius, X)
        attack = partial(pgd, model, X, y, epsilon=_EPSILON, n_steps=10, n_restarts=0)
        ours, theirs = bench.race({f"certify {name}": certify, f"attack {name}": attack})
        bench.row(name, ours, theirs, bench.ratio(f"{name} over_pgd", theirs / ours))


def _pair(bench: Bench, epsilon: float = 0.0, n_components: int = _N_CENTRES) -> PairClassifier:
    model = PairClassifier(gamma=1, alpha=1e-6, epsilon=epsilon, n_components=n_components)
    return model.set_params(**bench.common).fit(bench.split.X_train, **bench.draw(5000).sets)


def _against_floor(
    bench: Bench, name: str, work: Callable[[], Any], matrices: list[_Matrix], dtype: torch.dtype
) -> None:
    (seconds,) = bench.race({name: work})
    floors = {kind: _floor(bench, matrices, kind) for kind in {dtype, torch.float32}}
    floor, library = floors[dtype]
    share = bench.ratio(f"{name} floor", floor / seconds)
    bench.row(name, seconds, floor, library, share, floors[torch.float32][0])


def _floor(bench: Bench, matrices: list[_Matrix], dtype: torch.dtype) -> tuple[float, str]:
    """The seconds of the fastest product plus those of the rest, and that product's library."""
    device = resolve_device(bench.device)

    def least_seconds(multiply: _Multiply | None) -> float:
        return min(
            bench.seconds(partial(_bare, matrices, multiply, block, dtype=dtype, device=device))
            for block in _BLOCKS[device.type]
            for _ in range(bench.repeats)
        )

    libraries = _products(dtype, device)
    seconds = {library: least_seconds(multiply) for library, multiply in libraries.items()}
    fastest = min(seconds, key=seconds.__getitem__)
    return seconds[fastest] + least_seconds(None), fastest


def _products(dtype: torch.dtype, device: torch.device) -> dict[str, _Multiply]:
    """Each library's matrix product that can run here. oneDNN has none in float64 for a CPU."""
    products: dict[str, _Multiply] = {
        "torch.mm": lambda rows, basis, out: torch.mm(rows, basis.T, out=out)
    }
    if device.type != "cpu":
        return products
    products["NumPy"] = lambda rows, basis, out: np.matmul(
        rows.numpy(), basis.numpy().T, out=out.numpy()
    )
    if dtype == torch.float32 and torch.backends.mkldnn.is_available():
        products["oneDNN"] = lambda rows, basis, _out: torch.nn.functional.linear(
            rows.to_mkldnn(), basis
        )
    return products


def _bare(
    matrices: list[_Matrix],
    multiply: _Multiply | None,
    block: int,
    *,
    dtype: torch.dtype,
    device: torch.device,
) -> None:
    """The products alone, or without `multiply` the functions and the sums, a block at a time."""
    max_columns = max(matrix.n_columns for matrix in matrices)
    max_rows = max(min(block // matrix.n_columns, matrix.n_rows) for matrix in matrices)
    rows = torch.rand(max_rows, _N_FEATURES, dtype=dtype, device=device)
    bases = torch.rand(max_columns, _N_FEATURES, dtype=dtype, device=device)
    weights = bases[:, 0].contiguous()
    arguments = rows.new_full((block,), -1.5)
    results = torch.empty_like(arguments)
    for matrix in matrices:
        width = matrix.n_columns
        for start in range(0, matrix.n_rows, block // width):
            count = min(block // width, matrix.n_rows - start)
            out = results[: count * width].view(count, width)
            if multiply is None:
                for function in matrix.functions:
                    function(arguments[: out.numel()].view_as(out), out=out) @ weights[:width]
            else:
                multiply(rows[:count], bases[:width], out)
