"""Monitor a Dask cluster, and report the problems for which Dask would wait silently."""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any

from distributed import Client

from hankelspan.cluster.pool import Pool, StoreLocation, Workers, is_executing
from hankelspan.cluster.workarounds import scheduler_versions, worker_versions
from hankelspan.errors import RunError, option
from hankelspan.version import build_id

POLL_SECONDS = 1.0
PAUSED_SECONDS = 5.0  # the run ends when every worker has been paused for this long
ANSWER_SECONDS = 10.0  # how long the driver waits for new workers to be checked


@dataclass
class ConditionTimer:
    """Measures how long a condition has held without a break."""

    _since: float | None = None

    def seconds(self, holds: bool) -> float:
        """Record whether the condition `holds` now, and return how long it has held, or 0."""
        now = time.monotonic()
        self._since = (self._since or now) if holds else None
        return now - (self._since or now)


class Watcher:
    """Monitors a cluster's workers, by installing itself as `pool.poll` and `pool.diagnose`.

    It acts only when one of those is called. At most once a second, `poll` passes the current
    workers to `on_workers`, which may request more or raise. With a `site`, each new worker's
    software and access to the store are checked, in a thread so that a silent one blocks nothing.
    """

    def __init__(
        self,
        pool: Pool,
        client: Client,
        on_workers: Callable[[Workers], None],
        site: StoreLocation | None,
    ) -> None:
        """Watch the workers of `client`, by setting the `poll` and `diagnose` hooks of `pool`.

        `on_workers` gets the current workers at each poll. Unless `site` is None, each new worker's
        software and access to that store are checked.
        """
        self._pool = pool
        self._client = client
        self._on_workers = on_workers
        self._site = site
        self._known_workers: set[str] = set()
        self._checks: list[Thread] = []
        self._errors: list[RunError] = []
        self._paused = ConditionTimer()
        self._last_poll = -POLL_SECONDS
        pool.poll = self.poll
        pool.diagnose = self.diagnose

    def poll(self) -> None:
        """Poll the workers at most once a second. Raise a `RunError` if the run cannot go on."""
        if self._errors:
            raise self._errors[0]
        if time.monotonic() - self._last_poll < POLL_SECONDS:
            return
        self._last_poll = time.monotonic()
        workers = self._refresh_workers()
        self._on_workers(workers)
        stuck = bool(workers) and all(map(_is_paused_and_idle, workers.values()))
        if self._paused.seconds(stuck) > PAUSED_SECONDS:
            raise RunError(
                "Every worker has paused for lack of memory. Give the workers more memory."
            )
        for future in self._pool.finished:
            if not future.done():  # lost with its worker: Dask would compute it again, for nothing
                future.release()

    def diagnose(self) -> None:
        """Raise a `RunError` if a worker has the wrong software or cannot reach the store.

        It waits up to `ANSWER_SECONDS` for the background checks that are still running.
        """
        self._refresh_workers()
        deadline = time.monotonic() + ANSWER_SECONDS
        while self._checks and not self._errors:
            self._checks.pop().join(max(deadline - time.monotonic(), 0))
        if self._errors:
            raise self._errors[0]

    def _refresh_workers(self) -> Workers:
        """Return the workers, and start checking new ones' versions and access to the store."""
        workers = list_workers(self._client)
        self._pool.slots = sum(worker["nthreads"] for worker in workers.values())
        if self._site and (new := sorted(workers.keys() - self._known_workers)):
            self._known_workers.update(new)
            self._checks.append(
                Thread(target=self._record_check, args=(self._site, new), daemon=True)
            )
            self._checks[-1].start()
        return workers

    def _record_check(self, site: StoreLocation, addresses: list[str]) -> None:
        """Check the software of the workers at `addresses`, and their access to the store `site`.

        A failure is saved for `poll` or `diagnose` to raise.
        """
        try:
            _check_workers(self._client, site, addresses)
        except RunError as error:
            self._errors.append(error)
        except (Exception, asyncio.CancelledError):  # the scheduler is gone, which `poll` reports
            return


def list_workers(client: Client) -> Workers:
    """Return the scheduler's description of each worker, or raise if it is unreachable."""
    with suppress(OSError):
        if client.status == "running" and client.scheduler:
            identity = client.scheduler.identity
            return dict(client.sync(identity, n_workers=-1, callback_timeout=60)["workers"])
    raise RunError("The connection to the Dask scheduler was lost.")


def check_scheduler(client: Client) -> None:
    """Raise a `RunError` unless the scheduler has the driver's Python and hankelspan.

    It needs both because it unpickles the task graph.
    """
    _check_python("The scheduler", scheduler_versions(client))
    _check_version("The scheduler", client.run_on_scheduler(_version_reader()))


def _check_workers(client: Client, site: StoreLocation, addresses: list[str]) -> None:
    """Raise a `RunError` if a worker has another Python or hankelspan, or cannot reach the store.

    The order matters. The first check sends no code, because code pickled by another Python crashes
    a worker, and the second does not need hankelspan there. A worker that does not answer is left
    to Dask, which drops it unless it comes back.
    """
    systems = worker_versions(client, addresses)
    for address, system in systems.items():
        _check_python(f"The worker {address}", system)
    versions = client.run(_version_reader(), workers=list(systems), on_error="ignore")
    for address, version in versions.items():
        _check_version(f"The worker {address}", version)
    answers = client.run(asyncio.to_thread, site.visible, workers=list(versions), on_error="return")
    for address, answer in answers.items():
        cut_off = isinstance(answer, OSError) and not isinstance(answer, PermissionError)
        if not cut_off and (not answer or isinstance(answer, Exception)):
            cause = f" ({type(answer).__name__})" if answer else ""  # its text may hold a secret
            raise RunError(
                f"The worker {address} cannot see the store {site.name}{cause}. Put "
                f"{option('store')} on a file system that the workers share, or in a bucket "
                "that they have credentials for."
            )


def _check_python(who: str, versions: dict[str, Any]) -> None:
    """Raise a `RunError` unless the reported `versions` show the driver's Python X.Y."""
    theirs = ".".join(versions["host"]["python"].split(".")[:2])
    ours = f"{sys.version_info.major}.{sys.version_info.minor}"
    if theirs != ours:
        raise RunError(
            f"{who} runs Python {theirs}, and the driver runs {ours}. Use the same version on both."
        )


def _version_reader() -> Callable[[], str | None]:
    """Return a function that reads a remote process's hankelspan build.

    The function is nested so that it is pickled by value, and runs where hankelspan is missing.
    """

    def read() -> str | None:
        """Return the build id, an old release's version, or None if hankelspan is missing."""
        try:
            from hankelspan import version
        except ImportError:
            return None
        return version.build_id() if hasattr(version, "build_id") else version.VERSION

    return read


def _check_version(who: str, version: str | None) -> None:
    """Raise a `RunError` unless `version`, reported by `who`, is the driver's build id."""
    if version != build_id():
        installed = f"hankelspan {version}" if version else "no hankelspan"
        raise RunError(
            f"{who} has {installed}, and the driver has {build_id()}. "
            "Install the same version on both."
        )


def _is_paused_and_idle(worker: dict[str, Any]) -> bool:
    """Return whether Dask has paused a worker for lack of memory, and it is running no task."""
    return worker.get("status") == "paused" and not is_executing(worker)
