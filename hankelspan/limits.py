"""The documented size limits, and the check that work fits in memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hankelspan.errors import CapacityError, option

# The largest supported values.
ALPHABET = 1_000_000  # distinct symbols
SEQUENCE_LENGTH = 50_000_000  # symbols in one sequence
MAX_LENGTH = 512  # the option `max_length`
WEIGHTED_SIZE = 10**15  # symbols and ends of a corpus with its weights, so that floats are exact
STATES = 10_000  # states of a model

PROCESS_BYTES = 300e6  # Python, the libraries and the compiled kernels
USABLE = 0.8  # the fraction of its memory limit above which Dask pauses a worker

_concurrent_tasks = ContextVar("concurrent_tasks", default=1)


def format_bytes(size: float) -> str:
    """Format a byte count as "1.5 GB" or "300 MB". A positive count is at least "1 MB"."""
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    megabytes = max(size / 1e6, 1) if size > 0 else 0
    return f"{megabytes:,.0f} MB"


@contextmanager
def shared_by(tasks: int) -> Iterator[None]:
    """Make `limit_for` assume, within the block, that `tasks` tasks share the process's memory."""
    token = _concurrent_tasks.set(tasks)
    try:
        yield
    finally:
        _concurrent_tasks.reset(token)


def limit_for(needed: float) -> str:
    """Return a worker's memory limit, such as "1.7GB", that lets a task allocate `needed` bytes.

    It allows for the process itself, for Dask's margin, and for as many such tasks at once as
    `shared_by` has set.
    """
    tenths = math.ceil((needed * _concurrent_tasks.get() + PROCESS_BYTES) / USABLE / 1e8)
    return f"{tenths / 10:g}GB" if tenths >= 10 else f"{tenths}00MB"


def require_memory(needed: float, available: float, work: str, remedy: str) -> None:
    """Raise a `CapacityError` if `needed` bytes exceed those `available`.

    In the message, `work` is the subject of a sentence, and `remedy` says how to need less.
    """
    if needed > available:
        error = CapacityError(
            f"{work} needs about {format_bytes(needed)} of memory, and a worker can spare "
            f"{format_bytes(available)}. {remedy}, or give "
            f"{option('Cluster.memory_limit', limit_for(needed))}."
        )
        error.memory_limit = limit_for(needed)
        raise error
