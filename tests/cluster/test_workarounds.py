"""The reasons for each workaround in `hankelspan.cluster.workarounds`.

If one of these tests fails, Dask has changed, and that workaround may no longer be needed.
"""

import inspect
import multiprocessing
import platform
import time
from unittest.mock import Mock

import dask
import distributed.utils
import pytest
from dask.task_spec import Task, TaskRef
from distributed import Client, LocalCluster, get_worker

from hankelspan.cluster import workarounds
from tests.cluster.test_access import get


@pytest.fixture(scope="module")
def client():
    """A client of a scheduler that has no HTTP routes, no dashboard and no work stealing."""
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(
            {"distributed.scheduler.http.routes": [], "distributed.scheduler.work-stealing": False}
        ),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            scheduler_kwargs=options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_dask_still_sets_the_fork_servers_preloads_unless_stopped(monkeypatch):
    set_preload = Mock()
    context = multiprocessing.get_context("forkserver")
    monkeypatch.setattr(context, "set_forkserver_preload", set_preload)
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        monkeypatch.setattr(distributed.utils, "_forkserver_preload_set", False)
        workarounds.keep_forkserver_preloads()
        distributed.utils.get_mp_context()
        set_preload.assert_not_called()
        monkeypatch.setattr(distributed.utils, "_forkserver_preload_set", False)
        distributed.utils.get_mp_context()
        set_preload.assert_called_once()


def test_a_running_scheduler_still_gets_pages_only_from_the_workaround(client):
    async def add_pages(dask_scheduler):
        workarounds.add_dashboard_pages(dask_scheduler, ["distributed.http.health"])

    scheduler = client.cluster.scheduler
    port = scheduler.http_server.port
    assert [get(port, page).status for page in ("/health", "/status")] == [404, 404]
    client.sync(add_pages, scheduler)
    assert [get(port, page).status for page in ("/health", "/status")] == [200, 200]


def test_dask_still_sends_tasks_to_their_inputs_unless_they_are_queued(client):
    def workers_used(name, make):
        def where(*_):
            time.sleep(0.1)
            return get_worker().address

        graph = {f"{name}-{i}": make(f"{name}-{i}", where, [name]) for i in range(4)}
        return set(client.get(graph | {name: Task(name, int)}, list(graph)))

    def plain(key, function, needs):
        return Task(key, function, *map(TaskRef, needs))

    assert len(workers_used("plain", plain)) == 1
    assert len(workers_used("queued", workarounds.queued_task)) == 2


def test_dask_still_cannot_ask_only_some_processes_for_their_versions(client):
    assert set(inspect.signature(client.get_versions).parameters) == {"check", "packages"}
    address = client.cluster.workers[0].address
    answers = workarounds.worker_versions(client, [address])
    assert list(answers) == [address]
    for versions in (answers[address], workarounds.scheduler_versions(client)):
        assert versions["host"]["python"].startswith(platform.python_version())
