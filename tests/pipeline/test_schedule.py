"""Graphs of plain tasks on real workers: many of them, and with workers that fail."""

import os
import signal
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial

import dask
import pytest
from dask.task_spec import Task as Node
from distributed import Client, LocalCluster

from hankelspan.cluster.connect import connect
from hankelspan.cluster.pool import Pool, StoreLocation
from hankelspan.pipeline.engine.graph import Task, as_graph, waves
from hankelspan.pipeline.engine.schedule import schedule
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.store import Store
from hankelspan.tasks.work import Work
from tests.helpers import wait_until


@pytest.fixture
def pool_of(tmp_path):
    @contextmanager
    def make(**options):
        where = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(threads_per_worker=1, silence_logs=60, **where, **options) as cluster,
            Client(cluster, set_as_default=False) as client,
            connect(client, StoreLocation(tmp_path, "s", tmp_path.exists), print) as pool,
        ):
            yield pool

    return make


def run(pool, name, calls):
    found = []
    schedule(pool, {(name, i): Node((name, i), f) for i, f in enumerate(calls)}, found.append)
    return found


def test_groups_descend_along_every_graph_of_a_run():
    groups, seen = [], []
    for stages in (["read", "leaf", "merge", "merge"], ["leaf", "merge"], ["sides", "leaf"]):
        tasks = []
        for stage in stages:
            tasks.append(Task(stage, print, *tasks[-1:]))
        seen.append([key[0] for key in as_graph(tasks, lambda *_: None, groups)])
    assert seen == [
        ["99_read", "98_leaf", "97_merge", "97_merge"],
        ["98_leaf", "97_merge"],
        ["96_sides", "95_leaf"],
    ]


def test_many_tasks_wait_for_the_same_many_through_one_barrier():
    counts = [Task("count", print, number) for number in range(30)]
    settled = [Task("settle", print, counts, number) for number in range(20)]
    graph = as_graph([*counts, *settled], lambda *_: None, [])
    assert sum(len(node.dependencies) for node in graph.values()) == 30 + 20
    for key in (key for key in graph if key[0].endswith("settle")):
        (barrier,) = graph[key].dependencies
        assert {need[1][:26] for need in graph[barrier].dependencies} == {t.name for t in counts}


@pytest.mark.parametrize(("slots", "nodes"), [(2, 244), (200, 400), (600, 1000)])
def test_a_crowded_stage_runs_in_batches_after_what_it_needs(tmp_path, slots, nodes):
    checkpoints = Store(tmp_path, temporary=True).checkpoints

    def first(work, number):
        return {"value": number}

    def second(work, name):
        return {"value": 2 * checkpoints.facts(name)["value"]}

    counts = [Task("count", first, number) for number in range(1000)]
    leaves = [Task("leaf", second, counts[7 * number % 1000]) for number in range(1000)]
    graph = as_graph(counts + leaves, lambda name, _: Work(checkpoints, name, 1e9, 1), [], slots)
    assert Counter(key[0] for key in graph) == {"99_count": nodes, "98_leaf": nodes}
    receipts = []
    schedule(Pool(None, 1e9, "", threads=2), graph, receipts.extend)
    values = {receipt.name: receipt.facts["value"] for receipt in receipts}
    assert len(receipts) == 2000
    assert [values[leaf.name] for leaf in leaves] == [2 * (7 * n % 1000) for n in range(1000)]


def test_the_large_batches_of_a_stage_start_first(pool_of, tmp_path):
    checkpoints = Store(tmp_path, temporary=True).checkpoints
    counts = [Task("count", lambda _, n: {"value": n}, number) for number in range(400)]
    graph = as_graph(counts, lambda name, _: Work(checkpoints, name, 1e9, 1), [])
    receipts = []
    with pool_of(n_workers=1, processes=False) as pool:
        schedule(pool, graph, receipts.append)
    assert Counter(map(len, receipts)) == {3: 128, 1: 16}
    written = {c.name: (tmp_path / "checkpoints" / c.name).stat().st_mtime_ns for c in counts}
    starts = sorted((written[batch[0].name], len(batch)) for batch in receipts)
    assert [size for _, size in starts] == [3] * 128 + [1] * 16


def test_on_many_workers_no_node_waits_for_a_wide_level():
    counts = [Task("count", print, number) for number in range(100)]
    united = [Task("unite", print, counts[first::4]) for first in range(4)]
    leaves = [Task("leaf", print, united, number) for number in range(40)]
    tasks = [*counts, *united, *leaves, root := Task("basis", print, leaves, united)]
    assert waves(tasks, 2) == [tasks]
    assert waves(tasks, 64) == [counts, united + leaves, [root]]


def test_receipts_come_in_batches_and_futures_last_as_long_as_the_pool(pool_of):
    with pool_of(n_workers=1, processes=False) as pool:
        scheduler, gather, trips = pool.client.cluster.scheduler, pool.client.gather, []

        def far_away(batch):
            trips.append(time.sleep(0.1))
            return gather(batch)

        pool.client.gather = far_away
        assert sorted(run(pool, "a", [partial(int, i) for i in range(1000)])) == list(range(1000))
        assert len(trips) < 500
        run(pool, "b", [int])
        assert len(scheduler.tasks) == 1001


@pytest.mark.parametrize(("durable", "most"), [(True, 2), (False, 1)])
def test_a_worker_goes_on_while_one_checkpoint_waits_for_the_disk(
    pool_of, tmp_path, monkeypatch, durable, most
):
    checkpoints = Store(tmp_path, temporary=not durable).checkpoints
    write, writing, seen = Checkpoints.write, set(), []

    def slowly(self, checkpoint):
        writing.add(checkpoint.name)
        seen.append(len(writing))
        time.sleep(0.3)
        write(self, checkpoint)
        writing.remove(checkpoint.name)

    monkeypatch.setattr(Checkpoints, "write", slowly)
    counts = [Task("count", lambda _, n: {"value": n}, number) for number in range(5)]
    total = Task("unite", lambda w, names: {"of": [w.checkpoints.facts(n) for n in names]}, counts)
    graph = as_graph([*counts, total], lambda name, _: Work(checkpoints, name, 1e9, 1), [])
    with pool_of(n_workers=1, processes=False) as pool:
        schedule(pool, graph, len)
    assert max(seen) == most
    assert checkpoints.facts(total.name) == {"of": [{"value": n} for n in range(5)]}


def test_a_task_whose_link_was_down_runs_again(pool_of, tmp_path):
    def flaky():
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            raise ConnectionError
        return "done"

    with pool_of(n_workers=1, processes=False) as pool:
        assert run(pool, "a", [flaky]) == ["done"]


def test_a_silent_worker_is_replaced_and_its_old_results_let_go(pool_of, tmp_path):
    def freeze_once():
        if not (tmp_path / "frozen").exists():
            (tmp_path / "frozen").touch()
            os.kill(os.getpid(), signal.SIGSTOP)
        return 1

    with dask.config.set({"distributed.scheduler.worker-ttl": "5s"}), pool_of(n_workers=2) as pool:
        run(pool, "early", [partial(time.sleep, 0.5)] * 8)
        assert sum(run(pool, "late", [freeze_once] + [partial(int, 1)] * 20)) == 21
        early = pool.finished[:8]
        wait_until(lambda: pool.poll() or any(future.cancelled() for future in early), 10)
        assert any(future.status == "finished" for future in early)
