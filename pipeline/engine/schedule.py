"""Run a Dask graph, in this process or on a cluster, and report each task as it finishes."""

from __future__ import annotations

import queue
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Thread
from typing import TYPE_CHECKING

import dask.threaded
from dask.base import annotate

from hankelspan.cluster.pool import Pool
from hankelspan.errors import RunError, message_of, option
from hankelspan.linalg.threads import limit_threads
from hankelspan.pipeline.engine.graph import Graph, batch_sizes
from hankelspan.tasks.work import Receipt

if TYPE_CHECKING:
    from distributed import Client, Future

Finished = Callable[[list[Receipt]], None]

_TEND_SECONDS = 0.25  # the longest wait between two checks of the pool


def schedule(pool: Pool, graph: Graph, finished: Finished) -> None:
    """Run `graph` on `pool`, and call `finished`, in this thread, with each node's receipts."""
    if pool.client:
        _run_on_cluster(pool, pool.client, graph, finished)
    else:
        with limit_threads(
            1
        ):  # BLAS has one limit for the process; tasks that overlap must find this one
            _run_in_threads(pool.threads, graph, finished)


def _run_in_threads(threads: int, graph: Graph, finished: Finished) -> None:
    """Run the graph on a thread pool in this process; the kernels release the GIL.

    After an error the running tasks may finish; after Ctrl-C nothing waits for them. `dask.compute`
    is avoided because it imports `distributed`.
    """
    # Dask's hooks are (start, start_state, pretask, posttask, finish).
    hooks = None, None, None, lambda _key, receipts, *_: finished(receipts), None
    executor = ThreadPoolExecutor(threads)
    try:
        dask.threaded.get(graph, list(graph), pool=executor, callbacks=[hooks])
    except Exception:
        executor.shutdown(cancel_futures=True)
        raise
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def _run_on_cluster(pool: Pool, client: Client, graph: Graph, finished: Finished) -> None:
    """Run the graph on a Dask cluster, and call `finished` with each task's completion report.

    Larger batches start first. The pool's health is checked while waiting. Reports are fetched by
    another thread, because a fetch from a worker that is cut off blocks until Dask gives it up.
    """
    with annotate(priority=defaultdict(int, batch_sizes(graph)).__getitem__):
        futures = client.get(graph, list(graph), sync=False, retries=pool.retries)
    arrivals: queue.SimpleQueue[list[list[Receipt]] | BaseException] = queue.SimpleQueue()
    waiting = len(futures)
    try:
        Thread(target=_fetch_receipts, args=(client, futures, arrivals.put), daemon=True).start()
        while waiting:
            pool.poll()
            try:
                batch = arrivals.get(timeout=_TEND_SECONDS)
            except queue.Empty:
                continue
            if isinstance(batch, BaseException):
                pool.diagnose()
                raise _explain_failure(batch)
            for receipts in batch:
                finished(receipts)
            waiting -= len(batch)
    except BaseException:
        for future in futures:
            future.release()
        raise
    pool.finished += futures


def _fetch_receipts(
    client: Client,
    futures: list[Future[list[Receipt]]],
    deliver: Callable[[list[list[Receipt]] | BaseException], None],
) -> None:
    """Pass finished tasks' reports to `deliver` in batches, or else the first error.

    Each request fetches all the tasks that finished during the previous request. Releasing the
    futures ends the loop.
    """
    from distributed import as_completed

    try:
        for batch in as_completed(futures, loop=client.loop).batches():
            deliver(client.gather(batch))
    except BaseException as error:
        deliver(error)


def _explain_failure(error: BaseException) -> BaseException:
    """Turn Dask's errors for dead workers or a lost scheduler into a `RunError`; keep others."""
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return RunError(
            f"{error.allowed_failures + 1} workers in turn died while running the task "
            f"{error.task}. It may need more {option('Cluster.memory_limit')}, or a longer "
            f"{option('Cluster.walltime')}."
        )
    if isinstance(error, CancelledError):
        return RunError(
            f"The Dask scheduler dropped the run's tasks, or was lost: {message_of(error)}"
        )
    return error
