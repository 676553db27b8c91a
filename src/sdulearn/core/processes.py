"""This machine's processes and ports.

A run or a trial is marked with its process, so that one which a kill left behind can be told.
"""

import socket
from contextlib import suppress

import psutil

from sdulearn.core.errors import InputError

LOOPBACK = "127.0.0.1"


def this_process() -> str:
    process = psutil.Process()
    return f"{socket.gethostname()} {process.pid} {process.create_time():.0f}"


def has_died(owner: str) -> bool:
    """Whether `owner` was on this machine and is gone. Nothing is known of other machines."""
    host, _, rest = owner.partition(" ")
    if host != socket.gethostname():
        return False
    pid, started = rest.split()
    try:
        process = psutil.Process(int(pid))
        # The start time tells a reused id apart. It moves a little when the clock is set.
        reused = abs(process.create_time() - float(started)) > 5
        return reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def choose_port(asked: int | None, *, usual: int, flag: str) -> int:
    """The port that was asked for. Otherwise the usual one or, if that is taken, any free one."""
    candidates = [usual, 0] if asked is None else [asked]
    for port in candidates:
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    raise InputError(f"Port {asked} is in use. Give another with {flag}, or leave that out.")
