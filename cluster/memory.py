"""How much memory a worker has, and how much of that a task may use."""

import resource

from dask.utils import parse_bytes

from hankelspan.errors import InputError
from hankelspan.limits import gigabytes

_PROCESS = 300e6  # Python, the libraries and the compiled kernels
_LEAST = 400e6


def as_bytes(size: str | int, flag: str) -> int:
    try:
        return int(parse_bytes(size))
    except (ValueError, OverflowError):
        raise InputError(f"{flag} is {size!r}; write a size such as 4GB or 512MiB.") from None


def machine_memory() -> int:
    """What this process may use: the machine's memory, or less under a cgroup or a ulimit."""
    from distributed.system import MEMORY_LIMIT

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return int(MEMORY_LIMIT if cap == resource.RLIM_INFINITY else min(MEMORY_LIMIT, cap * 0.6))


def spare(limit: float) -> float:
    """What is left for a task's arrays below the level at which Dask pauses a worker."""
    if limit < _LEAST:
        raise InputError(
            f"A worker would have {gigabytes(limit)} of memory, and needs at least "
            f"{gigabytes(_LEAST)}. Raise --memory-limit, or lower --workers."
        )
    return max(0.8 * limit - _PROCESS, 50e6)
