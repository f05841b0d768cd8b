"""Someone else's Dask cluster, which may have no workers until it is given work."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client
from distributed.utils import silence_logging_cmgr

from hankelspan.cluster.memory import as_bytes, machine_memory, spare
from hankelspan.cluster.pool import REMOTE_RETRIES, Notify, Pool, Refused, Site, Workers
from hankelspan.cluster.watch import Watch, vet_scheduler, workers_of
from hankelspan.errors import InputError, option
from hankelspan.options.cluster import Cluster

_UNSEEN_MEMORY = 2e9  # assumed of a worker until one has come


@contextmanager
def pool_at_address(cluster: Cluster, site: Site, notify: Notify) -> Iterator[Pool]:
    limit = cluster.memory_limit
    memory = None if limit is None else spare(as_bytes(limit, option("Cluster.memory_limit")))
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            client = Client(cluster.kind, timeout=5, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise Refused(f"No Dask scheduler answers at {cluster.kind}: {error}") from None
        with client:
            yield pool_of_client(client, site, notify, memory)


def pool_of_client(client: Client, site: Site, notify: Notify, memory: float | None = None) -> Pool:
    """Without `memory`, a task may use what the smallest worker has for each of its threads."""
    if client.asynchronous:
        raise InputError("The Dask client is asynchronous. Make one with asynchronous=False.")
    present = workers_of(client)
    vet_scheduler(client)
    description = f"{len(present)} workers of {client.scheduler_info()['address']}"
    pool = Pool(client, memory or spare(_UNSEEN_MEMORY), description, retries=REMOTE_RETRIES)
    if "dashboard" in client.scheduler_info().get("services", {}):
        pool.dashboard = client.dashboard_link

    def supply(workers: Workers) -> None:
        nonlocal present
        if workers and not memory:
            pool.memory = min(map(_task_memory, workers.values()))
        if present and not workers:
            notify("Every worker has left the cluster. Waiting for new ones.")
        present = workers

    if not present:
        notify("The cluster has no worker yet. The tasks are submitted, and wait for one.")
    supply(present)
    Watch(pool, client, supply, site).diagnose()
    return pool


def _task_memory(worker: dict[str, float]) -> float:
    return spare(max(worker["memory_limit"] or machine_memory(), 400e6)) / worker["nthreads"]
