"""How much memory a worker has, and how much of that a task may use."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from dask.utils import parse_bytes

from hankelspan.errors import InputError, option
from hankelspan.limits import PROCESS_BYTES, USABLE, format_bytes
from hankelspan.options.cluster import Cluster

MEMORY_PER_CORE = 2_000_000_000  # by default, a core is used only if there is this much for it
MIN_WORKER_MEMORY = 400e6
_MIN_USABLE_MEMORY = 50e6


def parse_size(size: str | int, flag: str) -> int:
    """Parse a size such as "4GB" into bytes. `flag` names the option in the error message."""
    try:
        return int(parse_bytes(size))
    except (ValueError, OverflowError):
        raise InputError(f"{flag} is {size!r}; write a size such as 4GB or 512MiB.") from None


def memory_limit_bytes(cluster: Cluster) -> int | None:
    """Return the `memory_limit` setting in bytes, or None if it is not set."""
    if cluster.memory_limit is None:
        return None
    return parse_size(cluster.memory_limit, option("Cluster.memory_limit"))


@cache
def machine_memory() -> int:
    """Return the bytes that this process may use: all memory, or less under a cgroup or ulimit."""
    import psutil

    limits = [psutil.virtual_memory().total, *_cgroup_limits(Path("/"))]
    with suppress(ImportError):  # Windows has no such limits
        import resource

        for kind, share in ((resource.RLIMIT_RSS, 1), (resource.RLIMIT_AS, 0.6)):
            limits.append(resource.getrlimit(kind)[0] * share)
    return int(min(limit for limit in limits if limit > 0))


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's cgroup and its ancestors, read below `root`.

    SLURM and systemd set their limit on an ancestor.
    """
    listing = root / "proc/self/cgroup"
    if not listing.exists():
        return
    for line in listing.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):  # cgroups version 2, and version 1
            innermost = Path(path.lstrip("/"))
            for group in (innermost, *innermost.parents):
                for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        yield int((root / "sys/fs/cgroup" / controllers / group / name).read_text())


def usable_memory(limit: float) -> float:
    """Return the bytes that tasks may allocate in a worker with the memory limit `limit`.

    That keeps the worker below the level at which Dask pauses it. Too small a limit raises an
    `InputError`.
    """
    if limit < MIN_WORKER_MEMORY:
        raise InputError(
            f"A worker would have {format_bytes(limit)} of memory, and needs at least "
            f"{format_bytes(MIN_WORKER_MEMORY)}. Raise {option('Cluster.memory_limit')}, or lower "
            f"{option('Cluster.workers')}."
        )
    return max(USABLE * limit - PROCESS_BYTES, _MIN_USABLE_MEMORY)
