"""Start the process that local workers are forked from, while the driver is still importing."""

import multiprocessing.forkserver

from hankelspan.cluster.signals import interrupts_ignored


def start_forkserver(*modules: str) -> None:
    """Its children leave Ctrl-C to the driver, which stops them."""
    multiprocessing.set_forkserver_preload(["distributed", *modules])
    with interrupts_ignored():
        multiprocessing.forkserver.ensure_running()
