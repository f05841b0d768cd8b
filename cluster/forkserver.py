"""Start the process that local workers are forked from, while the driver is still importing."""

import multiprocessing.forkserver
import os

from hankelspan.cluster.signals import interrupts_ignored

# glibc would return each large array to the system, and fault its pages in again for the next.
_ALLOCATOR = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


def start_forkserver(*modules: str) -> None:
    """It imports `modules`. Its children leave Ctrl-C to the driver, which stops them."""
    multiprocessing.set_forkserver_preload([*modules, "distributed"])
    added = _ALLOCATOR.keys() - os.environ.keys()
    os.environ.update({name: _ALLOCATOR[name] for name in added})
    try:
        with interrupts_ignored():
            multiprocessing.forkserver.ensure_running()
    finally:
        for name in added:
            del os.environ[name]
