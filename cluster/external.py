"""Join a Dask cluster that is already running. It may have no workers until it is given work."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client
from distributed.utils import silence_logging_cmgr

from hankelspan.cluster.memory import (
    MIN_WORKER_MEMORY,
    machine_memory,
    memory_limit_bytes,
    usable_memory,
)
from hankelspan.cluster.pool import (
    REMOTE_RETRIES,
    ClusterRefusedError,
    Notify,
    Pool,
    StoreLocation,
    Workers,
)
from hankelspan.cluster.watch import Watcher, check_scheduler, list_workers
from hankelspan.errors import InputError
from hankelspan.options.cluster import Cluster

_ASSUMED_MEMORY = 2e9  # a worker's memory limit, until one has connected


@contextmanager
def pool_at_address(cluster: Cluster, site: StoreLocation, notify: Notify) -> Iterator[Pool]:
    """Connect to the Dask scheduler at the address `cluster.kind`, and yield its worker pool.

    `site` is the store that workers must be able to reach, and `notify` shows status messages.
    """
    limit = memory_limit_bytes(cluster)
    memory = None if limit is None else usable_memory(limit)
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            client = Client(cluster.kind, timeout=5, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise ClusterRefusedError(
                f"No Dask scheduler answers at {cluster.kind}: {error}"
            ) from None
        with client:
            yield pool_of_client(client, site, notify, memory)


def pool_of_client(
    client: Client, site: StoreLocation, notify: Notify, memory: float | None = None
) -> Pool:
    """Return a `Pool` that runs tasks on an open Dask client; refuse an unusable cluster.

    `site` is the store that workers must be able to reach, and `notify` shows status messages.
    `memory` is the bytes that a task may allocate. By default it is the smallest worker's usable
    memory per thread, and a worker is assumed to have 2 GB until one connects.
    """
    if client.asynchronous:
        raise InputError("The Dask client is asynchronous. Make one with asynchronous=False.")
    present = list_workers(client)
    check_scheduler(client)
    description = f"{len(present)} workers of {client.scheduler_info()['address']}"
    pool = Pool(
        client, memory or usable_memory(_ASSUMED_MEMORY), description, retries=REMOTE_RETRIES
    )
    if "dashboard" in client.scheduler_info().get("services", {}):
        pool.dashboard = client.dashboard_link

    def on_workers(workers: Workers) -> None:
        """Update the pool's memory from the current workers, and report if all have left."""
        nonlocal present
        if workers and not memory:
            pool.memory = min(map(_task_memory, workers.values()))
        if present and not workers:
            notify("Every worker has left the cluster. Waiting for new ones.")
        present = workers

    if not present:
        notify("The cluster has no worker yet. The tasks are submitted, and wait for one.")
    on_workers(present)
    Watcher(pool, client, on_workers, site).diagnose()
    return pool


def _task_memory(worker: dict[str, float]) -> float:
    """Return a worker's usable memory per thread, in bytes.

    A worker without a limit is assumed to have this machine's memory, and a limit below
    `MIN_WORKER_MEMORY` counts as that much.
    """
    limit = max(worker["memory_limit"] or machine_memory(), MIN_WORKER_MEMORY)
    return usable_memory(limit) / worker["nthreads"]
