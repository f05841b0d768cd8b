"""The watch over a Dask cluster, which turns its silent waits into notes and errors."""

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

from hankelspan.cluster.pool import Pool, Site, Workers
from hankelspan.errors import RunError, option
from hankelspan.version import build_id

LOOK_SECONDS = 1.0
PAUSED_SECONDS = 5.0
ANSWER_SECONDS = 10.0  # how long the driver waits for new workers to be vetted


@dataclass
class Spell:
    """Measures how long a condition has held without a break."""

    _began: float | None = None

    def seconds(self, holds: bool) -> float:
        now = time.monotonic()
        self._began = (self._began or now) if holds else None
        return now - (self._began or now)


class Watch:
    """Becomes the `tend` and `diagnose` of `pool`.

    `supply` is shown the workers once a second, and looks after their arrival. With a `site`, each
    new worker is vetted, in a thread so that one which does not answer holds nothing up.
    """

    def __init__(
        self, pool: Pool, client: Client, supply: Callable[[Workers], None], site: Site | None
    ) -> None:
        self._pool, self._client, self._supply, self._site = pool, client, supply, site
        self._met: set[str] = set()
        self._vetting: list[Thread] = []
        self._faults: list[RunError] = []
        self._paused, self._looked = Spell(), -LOOK_SECONDS
        pool.tend, pool.diagnose = self.tend, self.diagnose

    def tend(self) -> None:
        if self._faults:
            raise self._faults[0]
        if time.monotonic() - self._looked < LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        workers = self._meet()
        self._supply(workers)
        stuck = bool(workers) and all(map(_idles_paused, workers.values()))
        if self._paused.seconds(stuck) > PAUSED_SECONDS:
            raise RunError("Every worker has paused for lack of memory. Give the workers more.")
        for future in self._pool.finished:
            if not future.done():  # lost with its worker: Dask would compute it again, for nothing
                future.release()

    def diagnose(self) -> None:
        self._meet()
        deadline = time.monotonic() + ANSWER_SECONDS
        while self._vetting and not self._faults:
            self._vetting.pop().join(max(deadline - time.monotonic(), 0))
        if self._faults:
            raise self._faults[0]

    def _meet(self) -> Workers:
        workers = workers_of(self._client)
        if self._site and (new := sorted(workers.keys() - self._met)):
            self._met.update(new)
            self._vetting.append(Thread(target=self._vet, args=(self._site, new), daemon=True))
            self._vetting[-1].start()
        return workers

    def _vet(self, site: Site, addresses: list[str]) -> None:
        try:
            _vet_workers(self._client, site, addresses)
        except RunError as fault:
            self._faults.append(fault)
        except (Exception, asyncio.CancelledError):  # the scheduler is gone, which `tend` reports
            return


def workers_of(client: Client) -> Workers:
    with suppress(OSError):
        if client.status == "running" and client.scheduler:
            ask = client.scheduler.identity
            return dict(client.sync(ask, n_workers=-1, callback_timeout=60)["workers"])
    raise RunError("The connection to the Dask scheduler was lost.")


def vet_scheduler(client: Client) -> None:
    """The scheduler unpickles the graph, so it needs the same software as the workers."""
    assert client.scheduler
    _check_python("The scheduler", client.sync(client.scheduler.versions))
    _check_version("The scheduler", client.run_on_scheduler(_version_reader()))


def _vet_workers(client: Client, site: Site, addresses: list[str]) -> None:
    """Each question is safe only after the one before: the first sends no code, since code
    pickled by another Python crashes a worker, and the second needs no hankelspan there.
    A worker that does not answer is left to Dask, which drops it unless it comes back."""
    assert client.scheduler
    question = {"msg": {"op": "versions"}, "workers": addresses, "on_error": "ignore"}
    systems = client.sync(client.scheduler.broadcast, **question)
    for address, system in systems.items():
        _check_python(f"The worker {address}", system)
    versions = client.run(_version_reader(), workers=list(systems), on_error="ignore")
    for address, version in versions.items():
        _check_version(f"The worker {address}", version)
    seen = client.run(asyncio.to_thread, site.visible, workers=list(versions), on_error="return")
    for address, sees in seen.items():
        cut_off = isinstance(sees, OSError) and not isinstance(sees, PermissionError)
        if not cut_off and (not sees or isinstance(sees, Exception)):
            cause = f" ({type(sees).__name__})" if sees else ""  # its text may hold a secret
            raise RunError(
                f"The worker {address} cannot see the store {site.name}{cause}. Put "
                f"{option('store')} on a "
                "file system that the workers share, or in a bucket that they have the keys to."
            )


def _check_python(who: str, versions: dict[str, Any]) -> None:
    theirs = ".".join(versions["host"]["python"].split(".")[:2])
    ours = f"{sys.version_info.major}.{sys.version_info.minor}"
    if theirs != ours:
        raise RunError(
            f"{who} runs Python {theirs}, and the driver runs {ours}. Use the same version on both."
        )


def _version_reader() -> Callable[[], str | None]:
    def read() -> str | None:  # nested, so that it travels by value
        try:
            from hankelspan import version
        except ImportError:
            return None
        return version.build_id() if hasattr(version, "build_id") else version.VERSION

    return read


def _check_version(who: str, version: str | None) -> None:
    if version != build_id():
        found = f"hankelspan {version}" if version else "no hankelspan"
        raise RunError(
            f"{who} has {found}, and the driver has {build_id()}. Install the same version on both."
        )


def _idles_paused(worker: dict[str, Any]) -> bool:
    running = worker.get("metrics", {}).get("task_counts", {}).get("executing", 0)
    return bool(worker.get("status") == "paused" and not running)
