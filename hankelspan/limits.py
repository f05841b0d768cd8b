"""The stated limits, and the refusal of work that would not fit in memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hankelspan.errors import CapacityError, option

ALPHABET = 1_000_000
SEQUENCE_LENGTH = 50_000_000
MAX_LENGTH = 512
STATES = 10_000

PROCESS_BYTES = 300e6  # Python, the libraries and the compiled kernels
USABLE = 0.8  # of a memory limit; above this Dask pauses a worker

_sharing = ContextVar("sharing", default=1)


def gigabytes(size: float) -> str:
    """A byte count as people read it."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, size > 0):,.0f} MB"


@contextmanager
def shared_by(tasks: int) -> Iterator[None]:
    """Within the block, a process's memory is taken to be divided among that many tasks."""
    token = _sharing.set(tasks)
    try:
        yield
    finally:
        _sharing.reset(token)


def limit_for(needed: float) -> str:
    """A `--memory-limit` under which a task may allocate `needed` bytes."""
    tenths = math.ceil((needed * _sharing.get() + PROCESS_BYTES) / USABLE / 1e8)
    return f"{tenths / 10:g}GB" if tenths >= 10 else f"{tenths}00MB"


def require_memory(needed: float, available: float, work: str, remedy: str) -> None:
    """Refuse `work` before it starts if it needs more bytes than are available."""
    if needed > available:
        error = CapacityError(
            f"{work} needs about {gigabytes(needed)} of memory, and a worker can spare "
            f"{gigabytes(available)}. {remedy}, or give "
            f"{option('Cluster.memory_limit', limit_for(needed))}."
        )
        error.memory_limit = limit_for(needed)
        raise error
