"""Start the process that local workers are forked from, while the driver is still importing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from hankelspan.cluster.signals import interrupts_ignored
from hankelspan.options.cluster import Cluster

# A socket's path has at most 103 bytes on some systems.
_LONGEST_TEMPORARY_FOLDER = 103 - len("/pymp-12345678/listener-12345678")

# glibc would return each large array to the system, and fault its pages in again for the next.
_MALLOC_SETTINGS = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(200 << 20),
}


def can_fork() -> bool:
    """Return whether workers can come from a fork server. Otherwise they must be spawned.

    The system must have `fork`, and the server's socket must fit below the temporary folder.
    """
    return hasattr(os, "fork") and len(tempfile.gettempdirb()) <= _LONGEST_TEMPORARY_FOLDER


def warm_up(cluster: object, preload: str) -> None:
    """Start the fork server, importing the module `preload`, if `cluster` is sure to be local.

    The server's children ignore Ctrl-C, because the driver stops them.
    """
    if not (isinstance(cluster, Cluster) and cluster.resolved(0).kind == "local" and can_fork()):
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
