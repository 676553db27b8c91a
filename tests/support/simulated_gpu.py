"""A stand-in for a CUDA GPU, so that a machine without one runs the `cuda` branches.

    with simulated_gpu() as gpu:
        model = PairClassifier(device="cuda").fit(...)
    assert gpu.n_operations > 0

The numbers are real and live in host memory. The simulation only keeps a list of the storages
that are "on the GPU", and raises where torch would if one met a host tensor or NumPy. It shows
nothing of CUDA's own kernels, rounding or speed. It acts on the calling thread alone, so run a
stage in the test's process.
"""

import time
import weakref
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode

from sdulearn.core import devices
from sdulearn.experiments.tracking.meter import hardware

DEVICE = torch.device("cuda", 0)
NAME = "Simulated GPU"

_ASK_FOR_SHAPE = {"__len__", "dim", "numel", "size"}
_NEED_HOST_MEMORY = {"numpy", "__array__"}
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
_MAY_MIX = {"copy_", "expand_as", "view_as"}
_MATRIX_PRODUCTS = {"mm", "bmm", "matmul", "__matmul__", "addmm", "addmm_"}
_IN_PLACE_OPERATORS = {"__iadd__", "__isub__", "__imul__", "__itruediv__", "__ior__", "__iand__"}
_SEQUENCES = (list, tuple)
_CONTAINERS = (*_SEQUENCES, dict)
# TF32 keeps 10 of float32's 23 bits after the point.
_TF32_BITS = 11


class SimulatedGPU(TorchFunctionMode):
    """Intercepts every torch call. Its public attributes are for tests to read and to set."""

    def __init__(self, capacity, has_kernels):
        super().__init__()
        self.capacity = capacity
        """Bytes. An operation that goes beyond them raises `torch.OutOfMemoryError`."""
        self.has_kernels = has_kernels
        """False is a GPU that torch lists, but was not compiled for."""
        self.allocated = 0
        self.reserved = 0
        """As with torch's caching allocator, the driver never gets freed memory back."""
        self.peak = 0
        self.n_operations = 0
        self.uploaded_bytes = 0
        self.eigenproblem_shapes = []
        self._storages = {}
        self._watchers = {}

    def _holds(self, tensor):
        """Whether the tensor, or the one that it is a view of, is on the GPU."""
        return tensor.layout == torch.strided and id(tensor.untyped_storage()) in self._storages

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__name__
        if name in _ASK_FOR_SHAPE:
            return function(*args, **kwargs)
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return self._transfer(name, args[0], args[1:], kwargs)
        if name == "_has_compatible_shallow_copy_type":
            return False  # So `Module.to` makes new parameters, whose storages can be followed.
        if kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            return self._create(function, args, kwargs)
        are_held = set(map(self._holds, _tensors_in((*args, *kwargs.values()))))
        if True not in are_held:
            return function(*args, **kwargs)
        return self._compute(function, args, kwargs, is_mixed=False in are_held)

    def _attribute(self, getter, tensor):
        value = getter(tensor)
        if not self._holds(tensor):
            return value
        on_gpu = {"device": DEVICE, "is_cuda": True, "is_cpu": False}
        return self._adopt(on_gpu.get(getter.__self__.__name__, value))

    def _transfer(self, name, tensor, args, kwargs):
        from_gpu = self._holds(tensor)
        to_gpu = {"cuda": True, "cpu": False, "to": from_gpu}[name]
        dtype = tensor.dtype
        for argument in [*args, *kwargs.values()]:
            if isinstance(argument, Tensor):
                to_gpu = self._holds(argument)
                dtype = argument.dtype
            elif isinstance(argument, torch.dtype):
                dtype = argument
            elif isinstance(argument, str | torch.device):
                to_gpu = torch.device(argument).type == "cuda"
        result = tensor.to(dtype, copy=to_gpu != from_gpu or kwargs.get("copy", False))
        if to_gpu and not from_gpu:
            self.uploaded_bytes += result.nbytes
        return self._adopt(result) if to_gpu else result

    def _create(self, factory, args, kwargs):
        to_gpu = torch.device(kwargs["device"]).type == "cuda"
        result = factory(*args, **kwargs | {"device": "cpu"})
        if factory is torch.as_tensor:  # It may share its argument's memory.
            result = result.clone()
        return self._adopt(result) if to_gpu else result

    def _compute(self, function, args, kwargs, *, is_mixed):
        name = function.__name__
        if not self.has_kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        if name in _NEED_HOST_MEMORY:
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        if name in ("backward", "grad"):
            return self._differentiate(function, args, kwargs)
        if is_mixed:
            self._refuse_mixing(name, args, kwargs)
        self.n_operations += 1
        if name == "linalg_eigvalsh":
            self.eigenproblem_shapes.append(tuple(args[0].shape))
        if name in _MATRIX_PRODUCTS and torch.backends.cuda.matmul.fp32_precision == "tf32":
            args = (*args[:-2], *_as_tf32(*args[-2:]))
        result = function(*args, **kwargs)
        return result if name == "copy_" else self._adopt(result)

    def _differentiate(self, function, args, kwargs):
        """Run autograd, whose engine works unseen. Only a custom `backward` is simulated."""
        run_backward = BackwardCFunction.apply

        def backward_on_gpu(node, *gradients):
            gradients = self._adopt([gradient.clone() for gradient in gradients])
            with self:
                return run_backward(node, *gradients)

        with mock.patch.object(BackwardCFunction, "apply", backward_on_gpu):
            return self._adopt(function(*args, **kwargs))

    def _refuse_mixing(self, name, args, kwargs):
        """Raise if the arguments are on both devices, in a way that torch does not allow."""
        if name in _MAY_MIX:
            return
        operands = _tensors_in([args, kwargs])
        if name in _INDEXING:
            indices = _tensors_in(args[1])
            if not self._holds(args[0]) and any(map(self._holds, indices)):
                raise RuntimeError("indices should be on the cpu, as the indexed tensor is")
            if not indices:  # Assigning to a slice is a copy, which may cross.
                return
            operands = [args[0], *_tensors_in(args[2:])]

        written = _tensors_in(kwargs.get("out"))
        if name in _IN_PLACE_OPERATORS or (name.endswith("_") and not name.endswith("__")):
            written.append(args[0])
        # A host tensor without dimensions counts as a plain number, unless it is joined.
        read = [tensor for tensor in operands if tensor.dim() > 0 or name in ("cat", "stack")]
        if not all(map(self._holds, written + read)):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")

    def _adopt(self, result):
        """Put the tensors of a result on the GPU, and count their memory until they are freed."""
        for tensor in _tensors_in(result):
            storage = tensor.untyped_storage()
            key, size = id(storage), storage.nbytes()
            if key not in self._storages:
                self._watchers[key] = weakref.ref(storage, partial(self._free, key))
            self.allocated += size - self._storages.get(key, 0)  # It may be resized.
            self._storages[key] = size
        if self.allocated > self.capacity:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        self.peak = max(self.peak, self.allocated)
        self.reserved = max(self.reserved, self.allocated)
        return result

    def _free(self, key, _watcher):
        del self._watchers[key]
        self.allocated -= self._storages.pop(key)

    def _cuda_functions(self):
        """Replacements for the members of `torch.cuda` that sdulearn uses."""

        def reset_peak(device=None):
            self.peak = self.allocated

        return {
            "is_available": lambda: True,
            "device_count": lambda: 1,
            "current_device": lambda: DEVICE.index,
            "get_device_name": lambda device=None: NAME,
            "current_stream": lambda device=None: SimpleNamespace(device=DEVICE),
            "synchronize": lambda device=None: None,
            "Event": _HostClockEvent,
            "mem_get_info": lambda device=None: (self.capacity - self.reserved, self.capacity),
            "memory_allocated": lambda device=None: self.allocated,
            "memory_reserved": lambda device=None: self.reserved,
            "max_memory_allocated": lambda device=None: self.peak,
            "reset_peak_memory_stats": reset_peak,
        }


class _HostClockEvent:
    """A `torch.cuda.Event`, with the same demands on the order of its calls."""

    def __init__(self, enable_timing=False):
        self._can_time = enable_timing
        self._seconds = None
        self._is_complete = False

    def record(self, stream=None):
        self._seconds = time.perf_counter()

    def synchronize(self):
        self._is_complete = self._seconds is not None

    def elapsed_time(self, end_event):
        if not (self._can_time and end_event._can_time and end_event._is_complete):
            raise RuntimeError("Both events must have timing enabled, and be completed.")
        return (end_event._seconds - self._seconds) * 1000


@contextmanager
def simulated_gpu(*, capacity=8 << 30, has_kernels=True):
    """Give torch one GPU, cuda:0, and yield its `SimulatedGPU`.

    Tensors that outlive the block are ordinary host tensors.
    """
    gpu = SimulatedGPU(capacity, has_kernels)

    def forget_devices():
        devices._tried_gpu.cache_clear()
        hardware.cache_clear()

    forget_devices()
    try:
        with mock.patch.multiple(torch.cuda, **gpu._cuda_functions()), gpu:
            yield gpu
    finally:
        forget_devices()


def _tensors_in(value):
    """The tensors in nested lists, tuples and dicts."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    tensors = []
    for item in value if isinstance(value, _SEQUENCES) else ():
        if isinstance(item, Tensor):
            tensors.append(item)
        elif isinstance(item, _CONTAINERS):
            tensors += _tensors_in(item)
    return tensors


def _as_tf32(left, right):
    """The factors of a product as tensor cores read them. Products with a vector use none."""
    if left.dtype != torch.float32 or min(left.dim(), right.dim()) < 2:
        return left, right

    def rounded(matrix):
        mantissa, exponent = torch.frexp(matrix.detach())
        short = torch.ldexp((mantissa * 2**_TF32_BITS).round(), exponent - _TF32_BITS)
        return matrix + (short - matrix.detach())  # Gradients still reach the matrix.

    return rounded(left), rounded(right)
