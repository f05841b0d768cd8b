"""Ten billion symbols for real, and a simulation of ten times that on 256 workers.

The simulation builds the real graphs and runs them on a real Dask scheduler. Its workers are
stand-ins in one other process, and each task sleeps for a time extrapolated from the real run.
"""

import math
import multiprocessing
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask
from distributed import Client, LocalCluster

from benchmarks.bench import Bench, table
from benchmarks.scale import large_files
from benchmarks.standin import QUIET, serve, sleep_instead
from hankelspan.cluster.local import SETTINGS
from hankelspan.cluster.pool import Pool
from hankelspan.formats.inputs import Input
from hankelspan.hankel.counting.keys import LAST_KEY
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.selection.plan import Extent, count_ranges
from hankelspan.limits import format_bytes
from hankelspan.options.cluster import Cluster
from hankelspan.options.learning import BasisOptions
from hankelspan.options.reading import Reading
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.reading import read_corpus
from hankelspan.pipeline.graphs.selection import plan_trees
from hankelspan.pipeline.request import Request
from hankelspan.pipeline.results import Observer
from hankelspan.pipeline.session import Session
from hankelspan.storage.store import Manifest, Store
from hankelspan.tasks.corpora import Catalogue
from hankelspan.tasks.selection import Attempt
from hankelspan.tasks.tables import Counting
from hankelspan.tasks.work import Receipt

_FACTOR = 10  # by which the simulated corpus is larger
_STARTS = 0.1  # the first windows of sequences, as a share of all distinct windows


@dataclass
class _Measured(Observer):
    """A real run: each stage's seconds and tasks, its corpus, and the sizes of its tables."""

    seconds: Counter[str] = field(default_factory=Counter)
    tasks: Counter[str] = field(default_factory=Counter)
    job: Any = None
    catalogue: Any = None
    windows: int = 0
    leaves: int = 0

    def graph(self, tasks: dict[str, tuple[float, list[str]]]) -> None:
        for name, (seconds, _) in tasks.items():
            self.seconds[name.partition("-")[0]] += seconds  # type: ignore[assignment]
            self.tasks[name.partition("-")[0]] += 1


def replay(bench: Bench) -> str:
    files = large_files(bench, copies=True)
    measured, real = _run_for_real(bench, files)
    workers = bench.pick(256, 4)
    store = Store(bench.scratch / "replay")
    sources = [
        replace(source, name=f"{copy}-{source.name}", digest="")
        for copy in range(_FACTOR)
        for source in measured.job.sources
    ]
    with _stand_ins(workers) as client, store.locked():
        pool = Pool(client, 2e9, "stand-ins", slots=workers)
        rehearsal, run = (
            kind(store, Manifest(replace(measured.job, sources=list(sources))), pool, Observer())
            for kind in (_Rehearsal, _Replay)
        )
        counts = rehearsal.play(measured)
        assert isinstance(run, _Replay)
        run.seconds = {stage: _FACTOR * measured.seconds[stage] / n for stage, n in counts.items()}
        began = time.perf_counter()
        run.play(measured)
        elapsed = time.perf_counter() - began
    work, tasks = sum(run.seconds[stage] * n for stage, n in counts.items()), counts.total()
    slowest = sorted(run.stages.values(), key=lambda stage: -stage.seconds)[:4]
    waits = ", ".join(f"`{stage.name}` {stage.seconds:.0f} s" for stage in slowest)
    simulated = (
        f"Simulated: {_FACTOR * measured.catalogue.size:,} symbols take {tasks:,} tasks of "
        f"{work:,.0f} s in all. On {workers} stand-in workers they last {elapsed:.0f} s, an "
        f"efficiency of {work / workers / elapsed:.0%}. The longest waits end with {waits}."
    )
    return f"{real}\n\n{simulated}"


def _run_for_real(bench: Bench, files: list[Path]) -> tuple[_Measured, str]:
    """Run `basis` on one copy of the corpus and on all; return the latter, and a table of both."""
    rows, root = [], bench.scratch / "real"
    cluster = bench.pick(Cluster(workers=2, memory_limit="2GB"), Cluster("none"))
    for corpus in (files[: len(files) // 10], files):
        shutil.rmtree(root, ignore_errors=True)
        measured, began = _Measured(), time.perf_counter()
        request = Request(Input.of(corpus), Reading(), BasisOptions(max_length=bench.pick(8, 4)))
        outcome = Session(root, cluster, measured, keep_strings=False).start(request.job)
        elapsed, store = time.perf_counter() - began, Store(root)
        if not (outcome.basis and outcome.basis.minimal):
            raise SystemExit("The basis is not minimal.")
        shares = measured.seconds.most_common(4)
        total = measured.seconds.total()
        rows.append(
            [
                outcome.run.corpus.symbols + outcome.run.corpus.sequences,
                outcome.basis.rank,
                f"{elapsed:.1f}",
                measured.tasks.total(),
                format_bytes(store.checkpoints.bytes_used()),
                sum(path.is_file() for path in root.rglob("*")),
                ", ".join(f"`{stage}` {seconds / total:.0%}" for stage, seconds in shares),
            ]
        )
    manifest = store.manifest()
    measured.job = manifest.job
    measured.catalogue = store.checkpoints.load(Catalogue, manifest.bases[-1]["corpus"])
    plan = store.checkpoints.facts(manifest.tasks["plan"][0])
    assert plan
    measured.windows = max(plan["extent"]["strings"])
    measured.leaves = sum(len(bounds) + 1 for bounds in plan["bounds"])
    shutil.rmtree(root)
    header = "symbols", "rank", "seconds", "tasks", "store", "files", "task time by stage"
    return measured, table(header, rows)


class _Rehearsal(Run):
    """A run that only counts its tasks, and makes up the facts that shape the next graph."""

    def play(self, measured: _Measured) -> Counter[str]:
        """Build and compute every graph of the job, and return the number of tasks by stage."""
        self.measured, self.windows = measured, dict[str, float]()
        job = self.manifest.job
        counting = Counting(HankelSpec("substring", job.basis.max_length or 0))
        (tree,) = plan_trees(self, read_corpus(self, job.sources), [counting])
        self.compute(tree.root(Attempt()))
        return Counter({stage.name: stage.planned for stage in self.stages.values()})

    def _schedule(self, tasks: list[Task]) -> None:
        for task in tasks:
            self.receipts[task.name] = Receipt(task.name, self.facts_of(task), False, 0)

    def facts_of(self, task: Task) -> dict[str, Any]:
        """Return what the driver needs of a task's result, and keep track of its table's size."""
        one, arguments = self.measured.catalogue, task.arguments
        if task.stage == "hash":
            return {"sources": [asdict(s) | {"digest": s.name} for s in arguments[0]]}
        if task.stage == "alphabet":
            shards = [replace(s, name=f"{s.name}.{n}") for n in range(_FACTOR) for s in one.shards]
            sizes = {"sequences": one.sequences * _FACTOR, "symbols": one.symbols * _FACTOR}
            self.store.checkpoints.publish(task.name, replace(one, shards=shards, **sizes))
        elif task.stage == "tally":
            self.windows[task.name] = len(arguments[0]) * self.measured.windows / len(one.shards)
        elif task.stage == "reverse":
            self.windows[task.name] = self.windows[arguments[0]]
        elif task.stage in ("cut", "combine"):
            return self._merge_facts(task)
        elif task.stage == "plan":
            leaves = math.ceil(_FACTOR * self.measured.leaves / len(task.needs))
            branches = (need.arguments[5] for need in task.needs)
            bounds = [_even_bounds(branch.low, branch.high, leaves) for branch in branches]
            return {"bounds": bounds, "extent": asdict(Extent([1], 1, 1))}
        return {}

    def _merge_facts(self, task: Task) -> dict[str, Any]:
        """Treat windows as spread evenly over the keys, and as distinct between tables."""
        starts, total = task.arguments[4], 0.0
        branch = task.arguments[5] if task.stage == "combine" else Branch()
        for need in task.needs:
            held = need.arguments[5] if need.stage == "combine" else Branch()
            overlap = min(branch.high, held.high) - max(branch.low, held.low)
            share = _STARTS if starts and need.stage == "tally" else 1
            total += share * self.windows[need.name] * overlap / (held.high - held.low)
        self.windows[task.name] = total
        return (
            {"bounds": _even_bounds(0, LAST_KEY, count_ranges(total))}
            if task.stage == "cut"
            else {}
        )


class _Replay(_Rehearsal):
    """A run on the pool, in which each task sleeps for the `seconds` of its stage."""

    seconds: dict[str, float]

    def _schedule(self, tasks: list[Task]) -> None:
        for task in tasks:
            task.function = self.seconds[task.stage], self.facts_of(task)  # type: ignore[assignment]
        with patch("hankelspan.pipeline.engine.graph.execute", sleep_instead):
            Run._schedule(self, tasks)


def _even_bounds(low: int, high: int, parts: int) -> list[int]:
    """Return the bounds that cut a range of keys into equal parts."""
    return [low + (high - low) * part // parts for part in range(1, parts)]


@contextmanager
def _stand_ins(workers: int) -> Iterator[Client]:
    """Start a scheduler here and the workers in one other process, all on loopback."""
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
    with (
        dask.config.set(SETTINGS | QUIET),
        LocalCluster(**options) as cluster,
        Client(cluster) as client,
    ):
        arguments = cluster.scheduler_address, workers
        process = multiprocessing.get_context("spawn").Process(target=serve, args=arguments)
        process.start()
        try:
            client.wait_for_workers(workers, timeout=300)
            yield client
        finally:
            client.close()
            process.kill()
            process.join()
