"""How much memory a job may take, and the refusal of one that needs more."""

import psutil
import torch

from sdulearn.errors import TooLargeError

CPU = torch.device("cpu")


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


def check_memory(needed: int, device: torch.device, job: str, way_out: str) -> None:
    if needed > (free := free_bytes(device)):
        raise TooLargeError(
            f"{job} needs about {needed / 2**30:,.1f} GiB, and {free / 2**30:,.1f} GiB are free. "
            + way_out
        )
