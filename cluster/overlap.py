"""Let a worker compute its next task while the last one waits for the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from hankelspan.cluster.pool import is_on_worker

_waiting = Lock()  # held by the task that has stepped aside


@contextmanager
def stepping_aside() -> Iterator[bool]:
    """Give this thread's place on a Dask worker to another task, for good; yield whether it did.

    Only one task in a process does so at a time, so a slow store cannot fill the memory with
    results. Any other keeps its place, as does a task that is not on a worker.
    """
    if not (is_on_worker() and _waiting.acquire(blocking=False)):
        yield False
        return
    try:
        from distributed import secede

        secede()
        yield True
    finally:
        _waiting.release()
