"""A running cluster, as the pipeline sees it."""

from __future__ import annotations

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


class Refused(RunError):
    """The cluster rejected its settings before any work, so the same flags would fail again."""


@dataclass(frozen=True)
class Site:
    """What a cluster needs to know of a store.

    `folder` is local, and takes scratch/, logs/ and the TLS keys. `name` is for messages.
    `visible` is pickled and called on each new worker, and tells whether it reaches the store.
    """

    folder: Path
    name: str
    visible: Callable[[], bool]


@dataclass
class Pool:
    """`client` is None where tasks run in `threads` of this process. `memory` is what one worker,
    or this process, may allocate. A task that raises is run again `retries` times.

    `tend` is to be called often while waiting; it raises once waiting has become hopeless.
    `diagnose` is to be called when a task has failed; it raises if the workers are unfit.
    `finished` holds the futures of earlier graphs, which the dashboard counts only while held.
    """

    client: Client | None
    memory: float
    description: str
    threads: int = 1
    retries: int = 0
    dashboard: str | None = None
    tend: Callable[[], None] = lambda: None
    diagnose: Callable[[], None] = lambda: None
    finished: list[Future[Any]] = field(default_factory=list)
