"""Wall time and peak memory of a piece of work, and on CUDA its GPU time and memory."""

import platform
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

import psutil

_MEBIBYTE = 2**20


@dataclass(frozen=True)
class Hardware:
    name: str
    gpu: int | None = None
    """The CUDA device's index, if the work runs on one."""


@cache
def hardware(device: str) -> Hardware:
    """Describe a device, and warm a GPU up so that its start-up is not timed."""
    if device != "cpu":
        import torch

        from sdulearn.core.devices import resolve_device

        resolved = resolve_device(device)
        if resolved.type == "cuda":
            ones = torch.ones(64, 64, device=resolved)
            (ones @ ones).exp().sum().item()
            return Hardware(torch.cuda.get_device_name(resolved), resolved.index)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return Hardware(f"CPU ({models[0] if models else platform.machine()})")


class Meter:
    """Measures from its creation to `stop`. Meters may be nested."""

    _on_gpu: ClassVar[list["Meter"]] = []

    def __init__(self, on: Hardware) -> None:
        self._gpu, self._gpu_peak = on.gpu, 0
        if self._gpu is not None:
            import torch

            self._collect_gpu_peak()
            self._on_gpu.append(self)
            self._events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
            self._events[0].record(torch.cuda.current_stream(self._gpu))
        self._process, self._peak, self._done = psutil.Process(), 0, threading.Event()
        # The system's own high-water mark cannot be reset for a trial, so sample instead.
        self._sampler = threading.Thread(target=self._sample, daemon=True)
        self._sampler.start()
        self._started = time.perf_counter()

    def stop(self) -> dict[str, float]:
        figures = {}
        if self._gpu is not None:
            import torch

            start, end = self._events
            end.record(torch.cuda.current_stream(self._gpu))
            end.synchronize()
            self._collect_gpu_peak()
            self._on_gpu.remove(self)
            figures = {
                "gpu_s": start.elapsed_time(end) / 1e3,
                "gpu_mib": self._gpu_peak / _MEBIBYTE,
            }
        wall = time.perf_counter() - self._started
        self._done.set()
        self._sampler.join()
        peak = max(self._peak, self._process.memory_info().rss)
        return figures | {"wall_s": wall, "peak_mib": peak / _MEBIBYTE}

    def _sample(self) -> None:
        while not self._done.wait(0.02):
            self._peak = max(self._peak, self._process.memory_info().rss)

    def _collect_gpu_peak(self) -> None:
        """torch keeps one peak, so hand it to every open meter before resetting it."""
        import torch

        for meter in self._on_gpu:
            meter._gpu_peak = max(meter._gpu_peak, torch.cuda.max_memory_allocated(self._gpu))
        torch.cuda.reset_peak_memory_stats(self._gpu)
