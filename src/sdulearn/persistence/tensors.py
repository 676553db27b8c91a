"""Let skops store torch's objects. It stores a module by its attributes, but knows no tensor.

Each is written as a call of one of the `restore_` functions below, with plain data. Model files
name those functions, so they never move. Everything is restored on the CPU.

skops has no public way to add a type, so `teach_skops` uses its private one. Loading does not.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

Node = dict[str, Any]
"""An object in the schema of skops."""


def restore_tensor(content: bytes, is_parameter: bool, requires_grad: bool) -> Tensor:
    tensor = safetensors.torch.load(content)["tensor"]
    if is_parameter:
        return nn.Parameter(tensor, requires_grad)
    return tensor.requires_grad_(requires_grad)


def restore_dtype(name: str) -> torch.dtype:
    return {str(one): one for one in vars(torch).values() if type(one) is torch.dtype}[name]


def restore_device() -> torch.device:
    """That of the restored tensors."""
    return torch.device("cpu")


def restore_generator(seed: int, state: Tensor | None) -> torch.Generator:
    generator = torch.Generator().manual_seed(seed)
    return generator if state is None else generator.set_state(state)


def restore_optimizer_state(entries: list[tuple[Tensor, Any]]) -> dict[Tensor, Any]:
    return defaultdict(dict, entries)


_RESTORERS: tuple[Callable[..., Any], ...] = (
    restore_tensor,
    restore_dtype,
    restore_device,
    restore_generator,
    restore_optimizer_state,
)
_LAYERS: list[Callable[..., Any]] = [
    kind
    for kind in vars(nn).values()
    if isinstance(kind, type) and kind.__module__.startswith("torch.nn.modules.")
]
SAFE_TORCH_TYPES = {
    "torch.Size",
    "torch.nn.modules.linear.NonDynamicallyQuantizableLinear",  # A part of every attention layer.
    *(f"{one.__module__}.{one.__name__}" for one in (*_RESTORERS, *_LAYERS)),
}
"""These need no trust: they only compute, and import and open nothing. Whatever a layer holds, such
as a hook or a layer of another class, is judged by itself."""


@cache
def teach_skops() -> None:
    """Register torch's types with skops, for the rest of this process."""
    from skops.io._utils import _get_state, get_state

    def call(function: Callable[..., Any], arguments: tuple[Any, ...], context: Any) -> Node:
        return {
            "__class__": function.__name__,
            "__module__": function.__module__,
            "__loader__": "ConstructorFromReduceNode",
            "content": get_state(arguments, context),
        }

    def store_as(
        kind: type, function: Callable[..., Any], arguments: Callable[[Any], tuple[Any, ...]]
    ) -> None:
        _get_state.register(kind, lambda value, context: call(function, arguments(value), context))

    def store_optimizer(optimizer: torch.optim.Optimizer, context: Any) -> Node:
        attributes = optimizer.__getstate__() | {"state": _OptimizerState(optimizer.state.items())}
        return {
            "__class__": type(optimizer).__name__,
            "__module__": type(optimizer).__module__,
            "__loader__": "ObjectNode",
            "content": get_state(attributes, context),
        }

    store_as(Tensor, restore_tensor, _parts_of_tensor)
    store_as(torch.dtype, restore_dtype, lambda dtype: (str(dtype),))
    store_as(torch.device, restore_device, lambda _: ())
    store_as(torch.Generator, restore_generator, _parts_of_generator)
    store_as(_OptimizerState, restore_optimizer_state, lambda entries: (list(entries),))
    _get_state.register(torch.optim.Optimizer, store_optimizer)


class _OptimizerState(list[tuple[Tensor, Any]]):
    """The items of a dict whose keys are tensors, which JSON cannot have as keys."""


def _parts_of_tensor(tensor: Tensor) -> tuple[bytes, bool, bool]:
    if type(tensor) not in (Tensor, nn.Parameter) or tensor.layout != torch.strided:
        raise TypeError(f"a {type(tensor).__name__} of {tensor.layout} is no plain, dense tensor")
    # A copy, since safetensors refuses a view of a part of another tensor.
    values = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
    content = safetensors.torch.save({"tensor": values})
    return content, isinstance(tensor, nn.Parameter), tensor.requires_grad


def _parts_of_generator(generator: torch.Generator) -> tuple[int, Tensor | None]:
    """A GPU's generator has a state of another kind, so only its seed is kept."""
    state = generator.get_state() if generator.device.type == "cpu" else None
    return generator.initial_seed(), state
