"""Start the process that local workers are forked from, while the driver is still importing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from hankelspan.cluster.signals import interrupts_ignored
from hankelspan.options.cluster import Cluster

CAN_FORK = hasattr(os, "fork")

# glibc would return each large array to the system, and fault its pages in again for the next.
_MALLOC_SETTINGS = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(200 << 20),
}


def warm_up(cluster: object, preload: str) -> None:
    """Start the fork server, importing the module `preload`, if `cluster` is sure to be local.

    The server's children ignore Ctrl-C, because the driver stops them.
    """
    if not (CAN_FORK and isinstance(cluster, Cluster) and cluster.resolved(0).kind == "local"):
        return
    from multiprocessing import forkserver, resource_tracker

    forkserver.set_forkserver_preload([preload, "distributed"])
    with interrupts_ignored():
        # The tracker removes the semaphores of a run that is cut short, and would warn that it did.
        with _temporary_environment({"PYTHONWARNINGS": "ignore"}):
            resource_tracker.ensure_running()
        with _temporary_environment(_MALLOC_SETTINGS | dict(os.environ)):
            forkserver.ensure_running()


@contextmanager
def _temporary_environment(variables: dict[str, str]) -> Iterator[None]:
    """Set environment variables within the block, and restore the environment afterwards."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
