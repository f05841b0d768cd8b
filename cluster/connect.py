"""Turn `Cluster` settings into a running `Pool`. Each kind imports only what it uses."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, cast

from dask.system import CPU_COUNT

from hankelspan.cluster.memory import (
    MEMORY_PER_CORE,
    machine_memory,
    memory_limit_bytes,
    usable_memory,
)
from hankelspan.cluster.pool import Notify, Pool, StoreLocation, is_on_worker
from hankelspan.options.cluster import Cluster

if TYPE_CHECKING:
    from distributed import Client

_MAX_THREADS = 8  # more would mostly wait for the GIL


def current_client() -> Client | None:
    """Return the caller's open Dask client, or None if there is none or this is a Dask task."""
    if "distributed" not in sys.modules or is_on_worker():
        return None
    from distributed import Client

    with suppress(ValueError):
        return cast("Client", Client.current())
    return None


@contextmanager
def connect(cluster: Cluster | Client, site: StoreLocation, notify: Notify) -> Iterator[Pool]:
    """Start or join `cluster` for the store at `site`, and stop whatever was started on exit.

    `notify` receives messages about waits, and about problems that do not end the run. If
    `cluster.report` is set, Dask's performance report is saved there after a run that succeeds.
    """
    cluster = cluster.resolved(0) if isinstance(cluster, Cluster) else cluster
    with _open_pool(cluster, site, notify) as pool:
        hidden = isinstance(cluster, Cluster) and cluster.dashboard == "off"
        if pool.dashboard and not hidden:
            pool.description += f"; dashboard at {pool.dashboard}"
        try:
            with _performance_report(
                cluster.report if isinstance(cluster, Cluster) else None, pool
            ):
                yield pool
        finally:
            if not isinstance(cluster, Cluster):  # a client of our own drops them as it closes
                for future in pool.finished:
                    future.release()


def _open_pool(
    cluster: Cluster | Client, site: StoreLocation, notify: Notify
) -> AbstractContextManager[Pool]:
    """Return a context manager that starts or joins `cluster`, and yields its pool."""
    if not isinstance(cluster, Cluster):
        from hankelspan.cluster.external import pool_of_client

        return nullcontext(pool_of_client(cluster, site, notify))
    if cluster.kind == "none":
        limit = memory_limit_bytes(cluster)
        memory = machine_memory() if limit is None else limit
        threads = cluster.workers or max(min(CPU_COUNT, _MAX_THREADS, memory // MEMORY_PER_CORE), 1)
        return nullcontext(Pool(None, usable_memory(memory), "this process", threads))
    if cluster.kind == "local":
        from hankelspan.cluster.local import local_pool

        return local_pool(cluster, site.folder)
    if cluster.kind == "slurm":
        from hankelspan.cluster.slurm import slurm_pool

        return slurm_pool(cluster, site, notify)
    from hankelspan.cluster.external import pool_at_address

    return pool_at_address(cluster, site, notify)


@contextmanager
def _performance_report(file: str | None, pool: Pool) -> Iterator[None]:
    """Record Dask's performance report of the `with` block, and save it to `file`.

    Nothing is saved if `file` is None, if the pool has no Dask client, or if the block raises.
    """
    if not (file and pool.client):
        yield
        return
    from distributed import performance_report

    with pool.client.as_current():
        report = performance_report(file, mode="inline")
        report.__enter__()
    yield  # a failed run may have no scheduler left to ask
    with pool.client.as_current():
        report.__exit__(None, None, None)
