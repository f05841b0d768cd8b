"""Workarounds that depend on Dask's internals.

All are needed up to at least distributed 2026.11. For each, `tests/cluster/test_workarounds.py`
fails once Dask no longer needs or supports it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from dask.task_spec import Task, TaskRef
from dask.typing import Key

if TYPE_CHECKING:
    from distributed import Client
    from tornado import web


def queued_task(key: Key, function: Callable[..., object], needs: Iterable[Key]) -> Task:
    """Return a Dask task that waits in the scheduler's queue for whichever worker is free first.

    It calls `function` with the results of the keys `needs`. Dask would otherwise send it to a
    worker that holds one of those, however busy, though the real inputs are in the store. Its
    public settings queue only stages of more than twice as many tasks as there are threads.
    """
    return Task(key, function, *map(TaskRef, needs), _data_producer=True)


def keep_forkserver_preloads() -> None:
    """Stop Dask from setting the modules that multiprocessing's fork server preloads.

    Our fork server is already running. Dask would import pandas and its other optional packages
    in the driver just to list them, and it has no setting for that.
    """
    import distributed.utils

    distributed.utils._forkserver_preload_set = True


def add_dashboard_pages(scheduler: Any, routes: list[str]) -> web.Application:
    """Add the dashboard and the HTTP `routes` to a running scheduler, and return its application.

    Dask's public options add them only at startup, where importing Bokeh costs every run a second.
    """
    from distributed.dashboard.scheduler import connect
    from distributed.http.utils import get_handlers

    application: web.Application = scheduler.http_application
    application.add_handlers(".*", get_handlers(scheduler, routes))
    connect(application, scheduler.http_server, scheduler)
    return application


def scheduler_versions(client: Client) -> dict[str, Any]:
    """Return the versions of the scheduler's Python and packages, without sending it any code.

    `Client.get_versions` would also ask every worker, and wait for those that do not answer.
    """
    assert client.scheduler
    return dict(client.sync(client.scheduler.versions))


def worker_versions(client: Client, addresses: list[str]) -> dict[str, dict[str, Any]]:
    """Return, by address, the Python and package versions of each given worker that answers.

    `Client.get_versions` cannot be limited to some workers.
    """
    assert client.scheduler
    request = {"msg": {"op": "versions"}, "workers": addresses, "on_error": "ignore"}
    return dict(client.sync(client.scheduler.broadcast, **request))
