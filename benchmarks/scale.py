"""More text, more workers, and more of everything else."""

import heapq
from dataclasses import dataclass, field

import numpy as np

from benchmarks.bench import Bench, table
from benchmarks.measure import command
from hankelspan.limits import gigabytes
from hankelspan.options import BasisOptions, Cluster, Reading
from hankelspan.pipeline.request import Request
from hankelspan.pipeline.session import Session
from hankelspan.results import Observer

Graph = dict[str, tuple[float, list[str]]]


@dataclass
class _Timeline(Observer):
    graphs: list[Graph] = field(default_factory=list)

    def graph(self, tasks: Graph) -> None:
        self.graphs.append(tasks)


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


def scale(bench: Bench) -> str:
    novels = sorted((bench.data / "novels").iterdir())[bench.pick(slice(None), slice(1, 2))]
    options = "-T", bench.pick(8, 4), "--memory-limit", "2GB", "--workers"
    setups = {
        "War and Peace, 2 workers": (bench.war_and_peace(), *options, 2),
        "novels, 2 workers": (*novels, *options, 2),
        "novels, 1 worker": (*novels, *options, 1),
    }
    runs = [command("basis", *flags) for flags in setups.values()]
    rows = [
        [name, run.result["corpus"]["symbols"], f"{run.seconds:.1f}", gigabytes(run.peak_bytes)]
        for name, run in zip(setups, runs, strict=True)
    ]
    small, two, one = (run.seconds for run in runs)
    timeline = _Timeline()
    request = Request(novels, Reading(), BasisOptions(max_length=bench.pick(8, 4)))
    Session(None, Cluster(workers=2), timeline, keep_strings=False).start(request.job)

    def span(workers: int) -> float:
        return sum(makespan(graph, workers) for graph in timeline.graphs)

    tasks, counts = sum(map(len, timeline.graphs)), (8, 16, 32, 64, 128, 256)
    found = (
        f"The novels take {two / small:.1f} times as long as War and Peace. Two workers are "
        f"{one / two:.2f} times as fast as one. The {tasks} tasks add up to {span(1):.1f} s, and "
        f"the critical path is {span(tasks):.1f} s, or {span(tasks) / span(1):.1%}."
    )
    projected = ["projected speed-up", *(f"{span(1) / span(n):.1f}" for n in counts)]
    measured = table(["run", "symbols", "seconds", "largest process"], rows)
    return "\n\n".join([measured, found, table(["workers", *map(str, counts)], [projected])])


def growth(bench: Bench) -> str:
    generator, unit, rows = np.random.default_rng(0), bench.pick(1_000_000, 2000), []
    shapes = {
        "one symbol on one line; `basis --statistic string`": (
            lambda n: ["a" * n],
            ["--statistic", "string"],
        ),
        "random DNA on one line; `basis -T 5`": (
            lambda n: [generator.choice(list(b"ACGT"), n).astype("u1").tobytes().decode()],
            [],
        ),
        "Zipf tokens; `basis -T 2`": (
            lambda n: [" ".join(map(str, row)) for row in generator.zipf(1.5, (n // 20, 20))],
            ["--format", "tokens", "-T", "2"],
        ),
    }
    for name, (make, options) in list(shapes.items())[: bench.pick(None, 1)]:
        runs = [
            command("basis", bench.write("grown.txt", make(size)), *options, "--cluster", "none")  # type: ignore[no-untyped-call]
            for size in (unit, 10 * unit)
        ]
        rows.append([name, *(f"{run.seconds:.1f} s, {gigabytes(run.peak_bytes)}" for run in runs)])
    return table(["corpus", f"{unit:,} symbols", f"{10 * unit:,} symbols"], rows)
