"""Run a Dask scheduler in this process, and workers on this machine."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security

from hankelspan.cluster.dashboard import Dashboard
from hankelspan.cluster.memory import (
    MEMORY_PER_CORE,
    machine_memory,
    memory_limit_bytes,
    usable_memory,
)
from hankelspan.cluster.pool import Pool, Workers
from hankelspan.cluster.signals import interrupts_ignored
from hankelspan.cluster.warmup import can_fork
from hankelspan.cluster.watch import ConditionTimer, Watcher
from hankelspan.cluster.workarounds import keep_forkserver_preloads
from hankelspan.errors import InputError, RunError, option
from hankelspan.limits import format_bytes
from hankelspan.options.cluster import Cluster

LOOPBACK = "127.0.0.1"
NO_WORKER_SECONDS = 30.0
_START_ATTEMPTS = 5
_STOP_HTTP_PRELOAD = "def dask_setup(worker): worker.http_server.stop()"
SETTINGS: dict[str, Any] = {
    "distributed.worker.multiprocessing-method": "forkserver" if can_fork() else "spawn",
    # Results live in the store, so a worker has nothing to spill, and a pause would free nothing.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.http.routes": [],
    "distributed.scheduler.http.routes": [],  # until the dashboard's token is shown
    # 15 s after a worker dies, Dask would remove it for good if it happened to be restarting.
    "distributed.deploy.lost-worker-timeout": "365 days",
    # Dask would set OMP_NUM_THREADS=1, here too, and a worker could not tell that from the user's.
    "distributed.nanny.pre-spawn-environ": {},
    # By default each process wakes 50 times a second, and takes that time from the tasks.
    "distributed.admin.tick.interval": "500ms",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.allowed-failures": 5,
    "distributed.scheduler.worker-saturation": 1.0,
}


def worker_preloads() -> list[str]:
    """Return the workers' preloads: one that closes their HTTP port, and the configured ones."""
    return [_STOP_HTTP_PRELOAD, *dask.config.get("distributed.worker.preload")]


@contextmanager
def start_scheduler(
    cluster: Cluster, folder: Path, security: Security | None, **options: Any
) -> Iterator[tuple[Client, str | None]]:
    """Start a `LocalCluster` with `options`, and yield its client and its dashboard's URL or None.

    Dask runs code for whoever connects, so with `security` every connection needs that key. HTTP
    ports get explicit addresses, because Dask would open them on every interface. Temporary files
    go below `folder`. On exit its workers are killed, without waiting for their tasks.
    """
    settings = {**SETTINGS, "temporary-directory": str(folder / "scratch")}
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
        started = _start_cluster(options)
        # This logger prints a traceback for each message to a worker that has just stopped.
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
    """Kill the worker processes, since a graceful stop would wait for their running tasks.

    Nothing is lost, because every result is in the store.
    """
    for nanny in cluster.workers.values():
        nanny.close_gracefully()  # so that it starts no other
        if nanny.pid:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(nanny.pid).kill()


def _start_cluster(options: dict[str, Any]) -> LocalCluster:
    """Create a `LocalCluster`, retrying because Dask gives up if a worker dies while starting."""
    keep_forkserver_preloads()
    for _ in range(_START_ATTEMPTS):
        try:
            with warnings.catch_warnings(action="ignore"):
                return LocalCluster(silence_logs=logging.CRITICAL + 1, **options)
        except (RuntimeError, OSError) as error:
            cause = error.__cause__ or error
    raise RunError(f"The Dask cluster did not start: {cause!r}. Try {option('cluster', 'none')}.")


@contextmanager
def local_pool(cluster: Cluster, folder: Path) -> Iterator[Pool]:
    """Start single-threaded worker processes on loopback, behind TLS, and yield their pool."""
    total = machine_memory()
    given = memory_limit_bytes(cluster)
    workers = cluster.workers or max(min(CPU_COUNT, total // (given or MEMORY_PER_CORE)), 1)
    limit = total // workers if given is None else given
    memory = usable_memory(limit)
    no_workers = ConditionTimer()

    def on_workers(present: Workers) -> None:
        """Raise a `RunError` once there has been no worker for `NO_WORKER_SECONDS`."""
        if no_workers.seconds(not present) > NO_WORKER_SECONDS:
            raise RunError(
                f"Every worker is gone, and no new one starts. Try {option('cluster', 'none')}."
            )

    with start_scheduler(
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
        noun = "workers" if workers > 1 else "worker"
        description = f"{workers} local {noun} of {format_bytes(limit)}"
        pool = Pool(client, memory, description, dashboard=dashboard)
        Watcher(pool, client, on_workers, site=None)
        yield pool
