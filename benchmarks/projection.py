"""The critical path of a large run, and what its task times and bytes project for larger ones."""

import heapq
import math
import shutil
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.bench import Bench, table
from benchmarks.measure import timed
from benchmarks.scale import large_files
from hankelspan.formats.inputs import Input
from hankelspan.limits import format_bytes
from hankelspan.options.cluster import Cluster
from hankelspan.options.learning import BasisOptions
from hankelspan.options.reading import Reading
from hankelspan.pipeline.request import Request
from hankelspan.pipeline.results import Observer
from hankelspan.pipeline.session import Session
from hankelspan.storage.sources import Source
from hankelspan.storage.store import Store

Graph = dict[str, tuple[float, list[str]]]

_BANDWIDTH = 10e9  # bytes a second that the store is assumed to give all workers together
_WORKERS = 64, 256, 1024


@dataclass
class _Timeline(Observer):
    """A run's graphs, the bytes of its checkpoints, and the driver's CPU seconds."""

    graphs: list[Graph] = field(default_factory=list)
    stored: int = 0
    driver: float = 0
    symbols: int = 0

    def graph(self, tasks: Graph) -> None:
        self.graphs.append(tasks)

    @property
    def tasks(self) -> int:
        return sum(map(len, self.graphs))

    def span(self, workers: int) -> float:
        return sum(makespan(graph, workers) for graph in self.graphs)

    def by_stage(self) -> Counter[str]:
        seconds = Counter[str]()
        for name, (own, _) in (task for graph in self.graphs for task in graph.items()):
            seconds[name.partition("-")[0]] += own  # type: ignore[assignment]
        return seconds


def makespan(graph: Graph, workers: int) -> float:
    """The time of a greedy schedule. With a worker for each task, it is the critical path."""
    free, ends, waiting = [0.0] * workers, dict[str, float](), dict(graph)
    while waiting:
        ready = (
            (max((ends.get(need, 0) for need in needs), default=0), -seconds, name)
            for name, (seconds, needs) in waiting.items()
            if not any(need in waiting for need in needs)
        )
        earliest, _, name = min(ready)
        ends[name] = max(earliest, heapq.heappop(free)) + waiting.pop(name)[0]
        heapq.heappush(free, ends[name])
    return max(ends.values())


def _measured(bench: Bench, files: list[Path]) -> _Timeline:
    timeline, store, began = _Timeline(), bench.scratch / "timed", time.process_time()
    request = Request(Input.of(files), Reading(), BasisOptions(max_length=bench.pick(8, 4)))
    session = Session(store, Cluster(workers=2, memory_limit="2GB"), timeline, keep_strings=False)
    timeline.symbols = session.start(request.job).run.corpus.symbols
    timeline.driver = time.process_time() - began
    timeline.stored = Store(store).checkpoints.bytes_used()
    shutil.rmtree(store)
    return timeline


def projection(bench: Bench) -> str:
    files = large_files(bench)
    tenth, whole = (_measured(bench, own) for own in (files[: len(files) // 10], files))
    total, path = whole.span(1), whole.span(whole.tasks)
    stages = ", ".join(f"`{name}` {s / total:.0%}" for name, s in whole.by_stage().most_common(5))
    measured = (
        f"On all 100 files the {whole.tasks:,} tasks add up to {total:.0f} s ({stages}). The "
        f"critical path is {path:.2f} s, or {path / total:.2%}, of which the root is "
        f"{whole.by_stage()['basis']:.2f} s. They write {format_bytes(whole.stored)}, and the "
        "driver "
        f"spends {1000 * whole.driver / whole.tasks:.0f} ms of CPU on each."
    )
    hashing = timed(lambda: Source.of("", files[0]), 3)[0] / files[0].stat().st_size
    header = "symbols", "tasks", "written", *(f"{n:,} workers" for n in _WORKERS)
    header += "critical path", "driver", "store"
    rows = [_projected(tenth, whole, decades, hashing) for decades in (1, 2)]
    return f"{measured}\n\n{table(header, rows)}"


def _projected(tenth: _Timeline, whole: _Timeline, decades: int, hashing: float) -> list[object]:
    """Each stage, the tasks and the bytes grow by what they grew from 10 files to 100. The root
    does so as one task; the rest of the path grows by a level of merging for each decade."""

    def grown(small: float, large: float) -> float:
        return large * min(large / (small or large), 10) ** decades

    before, after = tenth.by_stage(), whole.by_stage()
    work = sum(grown(before[stage], seconds) for stage, seconds in after.items())
    rest = whole.span(whole.tasks) - after["basis"]
    path = grown(before["basis"], after["basis"]) + rest * (1 + decades / 2)
    tasks, stored = grown(tenth.tasks, whole.tasks), grown(tenth.stored, whole.stored)
    symbols = whole.symbols * 10**decades
    driver = tasks * whole.driver / whole.tasks
    store = 3 * stored / _BANDWIDTH  # written once, and read about twice
    times = (hashing * symbols + max(work / n + path, driver, store) for n in _WORKERS)
    limits = (f"{math.ceil(seconds):,} s" for seconds in (*times, path, driver, store))
    return [f"{symbols / 1e9:,.0f} billion", int(round(tasks, -3)), format_bytes(stored), *limits]
