"""One run of a job: it computes tasks, keeps the manifest current, and tells an observer."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from hankelspan.cluster.pool import Pool
from hankelspan.formats.reader import Found
from hankelspan.linalg.threads import blas_threads
from hankelspan.pipeline.engine.graph import Task, as_graph, in_order
from hankelspan.pipeline.engine.schedule import schedule
from hankelspan.pipeline.results import CorpusSummary, Observer, RunSummary, Stage
from hankelspan.storage.store import Manifest, Store
from hankelspan.tasks.corpora import Catalogue
from hankelspan.tasks.work import Receipt, Work


@dataclass
class Run:
    """With `recorded` false, as for `verify`, the manifest on disk is left alone."""

    store: Store
    manifest: Manifest
    pool: Pool
    observer: Observer
    recorded: bool = True
    stages: dict[str, Stage] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    receipts: dict[str, Receipt] = field(default_factory=dict)
    first_read: Catalogue | None = None  # the job's corpus, once it has been read
    _groups: list[str] = field(default_factory=list)

    def found(self, read: Catalogue | None) -> Found:
        """How that corpus was read. Only a table has more to say than the job does."""
        return (read and read.found) or Found(self.manifest.job.reading)

    def compute(self, *targets: Task) -> list[dict[str, Any]]:
        """Run what the targets need, as one Dask graph, and return each target's facts."""
        tasks = in_order(targets, partial(self._wanted, cache(self._sound)))
        if tasks:
            self._record(tasks)
            self._schedule(tasks)
        return [self.receipts[target.name].facts for target in targets]

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            self.observer.note(message)

    def summary(self, corpus: CorpusSummary) -> RunSummary:
        return RunSummary(corpus, list(self.stages.values()), self.notes)

    def save(self) -> None:
        if self.recorded:
            self.store.save(self.manifest)

    def _wanted(self, sound: Callable[[str], bool], task: Task, needed_by: Task | None) -> bool:
        """A checkpoint that was dropped on purpose is made again only for a task that must run."""
        if task.name in self.receipts:
            return False
        if needed_by is None or task.name not in self.manifest.dropped:
            return True
        return not sound(needed_by.name)

    def _sound(self, name: str) -> bool:
        return self.store.checkpoints.facts(name, thorough=True) is not None

    def _record(self, tasks: list[Task]) -> None:
        for stage, count in Counter(task.stage for task in tasks).items():
            self.stages.setdefault(stage, Stage(stage)).planned += count
            names = (task.name for task in tasks if task.stage == stage)
            self.manifest.tasks[stage] = sorted({*self.manifest.tasks.get(stage, []), *names})
            self.observer.stage(self.stages[stage])
        self.save()

    def _schedule(self, tasks: list[Task]) -> None:
        stage_of = {task.name: self.stages[task.stage] for task in tasks}
        all_threads, last = None if self.pool.client else blas_threads(), time.perf_counter()
        thorough = not self.manifest.adding  # there, what is used is checked as it is read

        def work(name: str, alone: bool) -> Work:
            shares = (all_threads, 1) if alone else (1, self.pool.threads)
            return Work(self.store.checkpoints, name, self.pool.memory, *shares, thorough)

        def finished(receipt: Receipt) -> None:
            nonlocal last
            self.receipts[receipt.name] = receipt
            stage, now = stage_of[receipt.name], time.perf_counter()
            stage.run += not receipt.reused
            stage.reused += receipt.reused
            stage.seconds, last = stage.seconds + now - last, now
            self.observer.stage(stage)

        schedule(self.pool, as_graph(tasks, work, self._groups), finished)
        self.observer.graph(
            {t.name: (self.receipts[t.name].seconds, [n.name for n in t.needs]) for t in tasks}
        )
