"""How much memory a worker has, and how much of that a task may use."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from dask.utils import parse_bytes

from hankelspan.errors import InputError, option
from hankelspan.limits import PROCESS_BYTES, USABLE, gigabytes

CORE_MEMORY = 2_000_000_000  # by default, a core is used only if there is this much for it
_LEAST = 400e6


def as_bytes(size: str | int, flag: str) -> int:
    try:
        return int(parse_bytes(size))
    except (ValueError, OverflowError):
        raise InputError(f"{flag} is {size!r}; write a size such as 4GB or 512MiB.") from None


@cache
def machine_memory() -> int:
    """What this process may use: the machine's memory, or less under a cgroup or a ulimit."""
    import psutil

    limits = [psutil.virtual_memory().total, *_cgroup_limits(Path("/"))]
    with suppress(ImportError):  # Windows has no such limits
        import resource

        for kind, share in ((resource.RLIMIT_RSS, 1), (resource.RLIMIT_AS, 0.6)):
            limits.append(resource.getrlimit(kind)[0] * share)
    return int(min(limit for limit in limits if limit > 0))


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Of this process's cgroup and those above it, since SLURM and systemd limit an ancestor."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):  # cgroups version 2, and version 1
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        yield int((root / "sys/fs/cgroup" / controllers / group / name).read_text())


def spare(limit: float) -> float:
    """What is left for a task's arrays below the level at which Dask pauses a worker."""
    if limit < _LEAST:
        raise InputError(
            f"A worker would have {gigabytes(limit)} of memory, and needs at least "
            f"{gigabytes(_LEAST)}. Raise {option('Cluster.memory_limit')}, or lower "
            f"{option('Cluster.workers')}."
        )
    return max(USABLE * limit - PROCESS_BYTES, 50e6)
