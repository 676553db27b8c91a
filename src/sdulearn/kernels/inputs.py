"""Turn what users pass into what the expansions read: a table and a device."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from sdulearn.errors import InputError

ARRAY_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
"""Arguments for scikit-learn's checks that leave floating-point input uncopied."""


def from_torch(values: Any) -> Any:
    """Turn a tensor into its NumPy or SciPy counterpart. Anything else passes through."""
    if not isinstance(values, torch.Tensor):
        return values
    values = values.detach().cpu()
    if values.dtype == torch.bfloat16:
        values = values.float()
    if values.layout == torch.strided:
        return values.numpy()
    values = values.to_sparse_coo().coalesce()
    rows, columns = values.indices().int().numpy()  # Much of scikit-learn refuses int64 here.
    return sparse.csr_array((values.values().numpy(), (rows, columns)), tuple(values.shape))


def resolve_device(name: str | torch.device) -> torch.device:
    """The device that a name stands for: "auto" is a CUDA GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise InputError(f"device is {name!r}. Choose 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    if kind == "cpu":
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {name!r}, but torch sees {torch.cuda.device_count()} CUDA GPUs. "
            "Choose 'auto' or 'cpu', or install a CUDA build of torch."
        )
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())
