"""Where the arithmetic runs, how much memory it may take there, and the refusal of more."""

import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor

from sdulearn.core.errors import InputError, TooLargeError, setting, warn_data

CPU = torch.device("cpu")
GIB = 1 << 30
FLOAT32_BYTES = 4

# torch has one precision for the whole process, so threads must take turns to change it.
_PRECISION_LOCK = Lock()
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By the controllers of versions 2 and 1. Cached files are given back, so they do not count as used.
_CGROUP_NAMES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
# A larger cache gains little, and other programs may need the memory.
_MAX_DEFAULT_BUDGET = 8 * GIB
# With the libraries themselves, the process then stays within 2 GiB.
_MAX_BUDGET_FOR_MEMORY_MAP = 7 * GIB // 4
# BLAS rounds differently by where a matrix starts, and torch starts its own at multiples of this.
_ALIGNMENT_BYTES = 64


def resolve_device(name: str | torch.device) -> torch.device:
    """The device that a name stands for: "auto" is a CUDA GPU if one works."""
    if name == "auto":
        return _best_device()
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise InputError(f"device is {name!r}. Choose 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    if kind == "cpu":
        return CPU
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {name!r}, but torch sees {torch.cuda.device_count()} CUDA GPUs. "
            "Choose 'auto' or 'cpu', or install a CUDA build of torch."
        )
    try:
        return _tried_gpu(int(index) if index else torch.cuda.current_device())
    except RuntimeError as error:
        raise InputError(f"device is {name!r}. {_explain(error)} Or choose 'cpu'.") from error


def _best_device() -> torch.device:
    if not torch.cuda.is_available():
        return CPU
    try:
        return _tried_gpu(torch.cuda.current_device())
    except RuntimeError as error:
        warnings.warn(f"{_explain(error)} The CPU is used.", RuntimeWarning, stacklevel=2)
        return CPU


@cache
def _tried_gpu(index: int) -> torch.device:
    """A GPU on which one operation has worked. torch also lists those that it has no code for."""
    device = torch.device("cuda", index)
    torch.ones(1, device=device).exp().item()
    return device


def _explain(error: RuntimeError) -> str:
    reason = str(error).partition("\n")[0]  # The other lines are advice on debugging CUDA.
    return (
        f"torch cannot compute on the GPU ({reason}). "
        "If it is an older one, install a build of torch that supports it."
    )


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Keep all 24 bits in float32 matrix products, where the user has let a GPU use TF32's 11."""
    if device.type != "cuda":
        yield
        return
    matmul = torch.backends.cuda.matmul
    with _PRECISION_LOCK:
        if matmul.fp32_precision != "tf32":
            yield
            return
        matmul.fp32_precision = "ieee"
        try:
            yield
        finally:
            matmul.fp32_precision = "tf32"


def free_bytes(device: torch.device) -> int:
    """The memory that is free on a device now."""
    if device.type == "cuda":
        free, _total = torch.cuda.mem_get_info(device)
        # The driver counts torch's cache of freed blocks as used, but torch can use it again.
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return free + cached
    return min(psutil.virtual_memory().available, _left_in_cgroup())


def _left_in_cgroup() -> int:
    """What a container, or a job of Slurm or systemd, may still take. psutil sees only the host."""
    left = sys.maxsize
    for folder, limit_file, counter in _cgroup_folders():
        # Most folders have no limit, or no such files.
        with suppress(OSError, ValueError, KeyError):
            lines = (folder / "memory.stat").read_text().splitlines()
            used = int(dict(line.split() for line in lines)[counter])
            left = min(left, max(int((folder / limit_file).read_text()) - used, 0))
    return left


@cache
def _cgroup_folders() -> list[tuple[Path, str, str]]:
    """This process's cgroups and their parents, each with its limit's file and its use's name."""
    folders = []
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in _CGROUP_NAMES:
                own = Path(name.lstrip("/"))
                root = _CGROUP_ROOT / controllers
                folders += [
                    (root / part, *_CGROUP_NAMES[controllers]) for part in (own, *own.parents)
                ]
    return folders


def default_budget(X: Any, device: torch.device) -> int:
    """The bytes that a fit on `X` may hold: half of the free memory, up to a limit on the CPU."""
    half = free_bytes(device) // 2
    if device.type == "cuda":
        return half
    if isinstance(X, np.memmap):  # Someone who maps their rows from a file has little to spare.
        return min(half, _MAX_BUDGET_FOR_MEMORY_MAP)
    return min(half, _MAX_DEFAULT_BUDGET)


def solver_bytes(n_centres: int, n_rows: int) -> int:
    """The bytes that a Nyström fit holds beside its cache of the kernel."""
    square_matrices = 64 * n_centres**2
    indices_and_scores = 160 * n_rows
    return square_matrices + indices_and_scores


def check_memory(needed: int, device: torch.device, job: str, way_out: str) -> None:
    """Refuse a job that needs more bytes than are free.

    `job` is the subject of the message, and `way_out` a sentence that says what to do instead.
    """
    free = free_bytes(device)
    if needed > free:
        raise TooLargeError(
            f"{job} needs about {needed / GIB:,.1f} GiB, and {free / GIB:,.1f} GiB are free. "
            f"{way_out}"
        )


def check_solver_budget(needed: int, budget: int, device: torch.device, job: str) -> None:
    """Refuse a solver that needs more bytes than are free, and warn of one over the budget."""
    check_memory(needed, device, job, "Lower n_components.")
    if needed > budget:
        warn_data(
            f"{job} takes about {needed / GIB:.2g} GiB even with nothing cached, which is over the "
            f"budget of {budget / GIB:.2g} GiB. Lower n_components, or raise memory_gib."
        )


@contextmanager
def refusing_out_of_memory(device: torch.device) -> Iterator[None]:
    """Turn a GPU's running out of memory during a fit into a `TooLargeError`.

    No estimate beforehand can rule it out, since other programs share the GPU.
    """
    try:
        yield
    except torch.OutOfMemoryError as error:
        # The traceback would keep the failed fit's tensors alive, and the next fit would fail too.
        traceback.clear_frames(error.__traceback__)
        raise TooLargeError(
            f"The fit ran out of memory on {device}. Lower n_components or the number of rows, "
            f"stop other programs on that GPU, or use {setting('device', 'cpu')}."
        ) from error


def allocate(n_rows: int, n_columns: int, device: torch.device) -> Tensor:
    """An uninitialised float32 matrix of shape (n_rows, n_columns)."""
    if device.type == "cuda":
        return torch.empty(n_rows, n_columns, dtype=torch.float32, device=device)
    size = n_rows * n_columns
    padding = _ALIGNMENT_BYTES // FLOAT32_BYTES
    # NumPy asks for huge pages, which fill several times faster than torch's.
    flat = torch.from_numpy(np.empty(size + padding, np.float32))
    start = (-flat.data_ptr() % _ALIGNMENT_BYTES) // FLOAT32_BYTES
    return flat[start : start + size].view(n_rows, n_columns)
