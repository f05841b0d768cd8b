"""A running cluster, as the pipeline sees it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hankelspan.errors import RunError

if TYPE_CHECKING:
    from distributed import Client, Future

Workers = dict[str, dict[str, Any]]  # by address, as the scheduler describes them
Notify = Callable[[str], None]

REMOTE_RETRIES = 2  # a task on another machine may fail only because its link was down


def is_executing(worker: dict[str, Any]) -> bool:
    """Return whether a worker, as the scheduler describes it, is running a task."""
    counts = worker.get("metrics", {}).get("task_counts", {})
    return bool(counts.get("executing") or counts.get("long-running"))


def is_on_worker() -> bool:
    """Return whether this thread is running a task of a Dask worker."""
    if "distributed" not in sys.modules:
        return False
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


class ClusterRefusedError(RunError):
    """The cluster rejected its settings before any work, so the same flags would fail again."""


@dataclass(frozen=True)
class StoreLocation:
    """A store's location, as far as a cluster needs to know it.

    `folder` is a local folder for scratch/, logs/ and the TLS keys. `name` is for messages.
    `visible` is pickled and called on each new worker, and returns whether that worker can reach
    the store.
    """

    folder: Path
    name: str
    visible: Callable[[], bool]


@dataclass
class Pool:
    """The workers or threads that run a job's tasks.

    `client` is None if tasks run in `threads` threads of this process. Otherwise `slots` is how
    many tasks the workers could run at once, at the last poll. `memory` is the bytes that one
    worker, or this process, may allocate; on a cluster that was joined, one thread of a worker. A
    task that raises is run again `retries` times.

    Call `poll` often while waiting for tasks; it raises once they can no longer finish. Call
    `diagnose` after a task has failed; it raises if a worker has the wrong software or cannot reach
    the store. `finished` keeps the futures of earlier graphs, because the dashboard counts only
    tasks that are still referenced.
    """

    client: Client | None
    memory: float
    description: str
    threads: int = 1
    slots: int = 1
    retries: int = 0
    dashboard: str | None = None
    poll: Callable[[], None] = lambda: None
    diagnose: Callable[[], None] = lambda: None
    finished: list[Future[Any]] = field(default_factory=list)
