"""A scheduler in this process, and workers on this machine."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
import distributed.utils
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security

from hankelspan.cluster.dashboard import Dashboard
from hankelspan.cluster.memory import CORE_MEMORY, as_bytes, machine_memory, spare
from hankelspan.cluster.pool import Pool, Workers
from hankelspan.cluster.signals import interrupts_ignored
from hankelspan.cluster.warmup import CAN_FORK
from hankelspan.cluster.watch import Spell, Watch
from hankelspan.errors import InputError, RunError, option
from hankelspan.limits import gigabytes
from hankelspan.options.cluster import Cluster

LOOPBACK = "127.0.0.1"
NO_WORKER_SECONDS = 30.0
_ATTEMPTS = 5
_NO_WORKER_PAGES = "def dask_setup(worker): worker.http_server.stop()"
_SETTINGS: dict[str, Any] = {
    "distributed.worker.multiprocessing-method": "forkserver" if CAN_FORK else "spawn",
    # Results live in the store, so a worker has nothing to spill, and a pause would free nothing.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.http.routes": [],
    "distributed.scheduler.http.routes": [],  # until the dashboard's token is shown
    # 15 s after a death, Dask would end that worker for good if it happened to be restarting.
    "distributed.deploy.lost-worker-timeout": "365 days",
    # Dask would set OMP_NUM_THREADS=1, here too, and a worker could not tell that from the user's.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.scheduler.allowed-failures": 5,
    "distributed.scheduler.worker-saturation": 1.0,
}


def worker_preloads() -> list[str]:
    """Those of Dask's configuration, and one that closes the HTTP port that each worker opens."""
    return [_NO_WORKER_PAGES, *dask.config.get("distributed.worker.preload")]


@contextmanager
def scheduler(
    cluster: Cluster, folder: Path, security: Security | None, **options: Any
) -> Iterator[tuple[Client, str | None]]:
    """A client of a new cluster, and its dashboard's address. Dask runs code for whoever connects,
    so with `security` every connection needs that key. HTTP ports get explicit addresses, because
    Dask would open them on every interface."""
    settings = {**_SETTINGS, "temporary-directory": str(folder / "scratch")}
    settings["distributed.worker.profile.enabled"] = bool(cluster.report)
    shown = cluster.dashboard != "off"
    address = cluster.dashboard if ":" in cluster.dashboard else f"{LOOPBACK}:{cluster.dashboard}"
    port = address.rpartition(":")[2]
    if shown and not (port.isdecimal() and int(port) < 1 << 16):
        raise InputError(
            f"{option('Cluster.dashboard')} is {cluster.dashboard!r}; give PORT, HOST:PORT or off."
        )
    dashboard = Dashboard(shown)
    options |= {"security": security, "protocol": "tls://" if security else "tcp://"}
    options["scheduler_kwargs"] = {
        **options.get("scheduler_kwargs", {}),
        "plugins": [dashboard],
        "dashboard": False,
        "dashboard_address": address if shown else f"{LOOPBACK}:0",
    }
    with dask.config.set(settings):
        started = _start(options)
        # It reports a message to a worker that has just been stopped, with a traceback.
        logging.getLogger("distributed.batched").setLevel(logging.WARNING)
        client = Client(started, set_as_default=False)
        try:
            yield client, f"{client.dashboard_link}?token={dashboard.token}" if shown else None
        finally:
            with interrupts_ignored(), suppress(OSError):  # a dropped link spoils no result
                client.sync(_kill_workers, started)
                client.close()
                started.close()


async def _kill_workers(cluster: LocalCluster) -> None:
    """Asked to stop, a worker would wait for its task. It holds nothing that the store lacks."""
    for nanny in cluster.workers.values():
        nanny.close_gracefully()  # so that it starts no other
        if nanny.pid:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(nanny.pid).kill()


def _start(options: dict[str, Any]) -> LocalCluster:
    """Dask replaces a worker that dies later, but gives up if one dies while starting."""
    # The fork server is running; Dask would import pandas and more here, to list them for it.
    distributed.utils._forkserver_preload_set = True
    for _ in range(_ATTEMPTS):
        try:
            with warnings.catch_warnings(action="ignore"):
                return LocalCluster(silence_logs=logging.CRITICAL + 1, **options)
        except (RuntimeError, OSError) as error:
            cause = error.__cause__ or error
    raise RunError(f"The Dask cluster did not start: {cause!r}. Try {option('cluster', 'none')}.")


@contextmanager
def local_pool(cluster: Cluster, folder: Path) -> Iterator[Pool]:
    total = machine_memory()
    given = cluster.memory_limit and as_bytes(cluster.memory_limit, option("Cluster.memory_limit"))
    workers = cluster.workers or max(min(CPU_COUNT, total // int(given or CORE_MEMORY)), 1)
    limit = total // workers if cluster.memory_limit is None else int(given or 0)
    memory, deserted = spare(limit), Spell()

    def supply(present: Workers) -> None:
        if deserted.seconds(not present) > NO_WORKER_SECONDS:
            raise RunError(
                f"Every worker is gone, and no new one starts. Try {option('cluster', 'none')}."
            )

    with scheduler(
        cluster,
        folder,
        Security.temporary(),
        preload=worker_preloads(),
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=limit,
        host=LOOPBACK,
        worker_dashboard_address=None,
    ) as (client, dashboard):
        description = f"{workers} local worker{'s' * (workers > 1)} of {gigabytes(limit)}"
        pool = Pool(client, memory, description, dashboard=dashboard)
        Watch(pool, client, supply, site=None)
        yield pool
