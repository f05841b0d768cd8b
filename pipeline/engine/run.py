"""Compute a job's tasks, keep the store's manifest current, and report progress."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from hankelspan.cluster.pool import Pool
from hankelspan.formats.reader import ReadingReport
from hankelspan.linalg.threads import blas_threads
from hankelspan.pipeline.engine.graph import Task, as_graph, topological_order, waves
from hankelspan.pipeline.engine.schedule import schedule
from hankelspan.pipeline.results import CorpusSummary, Observer, RunSummary, Stage
from hankelspan.storage.store import Manifest, Store
from hankelspan.tasks.corpora import Catalogue
from hankelspan.tasks.work import Receipt, Work

_DELETERS = 4  # threads


@dataclass
class Run:
    """One execution of a job on a store and a pool of workers.

    `receipts` holds the finished tasks by name. With `recorded` false, as for `verify`, the
    manifest on disk is left alone.
    """

    store: Store
    manifest: Manifest
    pool: Pool
    observer: Observer
    recorded: bool = True
    stages: dict[str, Stage] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    receipts: dict[str, Receipt] = field(default_factory=dict)
    keep_strings: bool = True  # whether a `basis` returns its prefixes and suffixes
    first_read: Catalogue | None = None  # the job's corpus, once it has been read
    _groups: list[str] = field(default_factory=list)  # see `as_graph`
    _deleters: ThreadPoolExecutor = field(default_factory=partial(ThreadPoolExecutor, _DELETERS))
    _deletions: dict[str, Future[None]] = field(default_factory=dict)  # by checkpoint

    def detected_reading(self, catalogue: Catalogue | None) -> ReadingReport:
        """Return the report of how a corpus was parsed, as its `catalogue` recorded it.

        Without such a record, the report holds only the job's reading options.
        """
        return (catalogue and catalogue.found) or ReadingReport(self.manifest.job.reading)

    def compute(self, *targets: Task) -> list[dict[str, Any]]:
        """Run the targets and their dependencies on the pool, and return each target's facts.

        The facts are the JSON form of a task's result, without its arrays. Tasks that this run has
        already finished are not scheduled again. A task whose checkpoint is already in the store
        reuses it.
        """
        tasks = self._needed_tasks(targets)
        deleting = {name.partition(".")[0] for name in self._deletions}
        if any(task.name in deleting for task in tasks):
            self.finish_deletions()
            tasks = self._needed_tasks(targets)
        if tasks:
            self._record(tasks)
            self._schedule(tasks)
        return [self.receipts[target.name].facts for target in targets]

    def drop(self, names: set[str]) -> None:
        """Delete the named checkpoints and their pieces, and list them as dropped in the manifest.

        The caller must first have stored every result that needs them. The files are removed in
        the background, so that the workers do not wait.
        """
        checkpoints = self.store.checkpoints
        doomed = [name for name in checkpoints.names() if name.partition(".")[0] in names]
        self.manifest.dropped = sorted({*self.manifest.dropped, *names, *doomed})
        self.save()
        for name in doomed:
            self.receipts.pop(name, None)
            if name not in self._deletions:
                self._deletions[name] = self._deleters.submit(checkpoints.discard, name)

    def finish_deletions(self) -> None:
        """Wait until the checkpoints given to `drop` are gone, and raise any error in that."""
        while self._deletions:
            self._deletions.popitem()[1].result()

    def close(self) -> None:
        """Stop deleting checkpoints in the background. Deletions that have begun are awaited."""
        self._deleters.shutdown(cancel_futures=True)

    def note(self, message: str) -> None:
        """Record a message for the user and pass it to the observer, unless it is a repeat."""
        if message not in self.notes:
            self.notes.append(message)
            self.observer.note(message)

    def summary(self, corpus: CorpusSummary) -> RunSummary:
        """Return the summary of the run so far: its corpus, stages and notes."""
        return RunSummary(corpus, list(self.stages.values()), self.notes)

    def save(self) -> None:
        """Write the run's manifest to the store, or do nothing if `self.recorded` is false."""
        if self.recorded:
            self.store.save(self.manifest)

    def is_intact(self, name: str) -> bool:
        """Return whether a checkpoint exists and all of it matches its checksums."""
        return self.store.checkpoints.facts(name, thorough=True) is not None

    def _dropped(self) -> set[str]:
        """Return the names of the checkpoints that were deleted on purpose.

        They include those of the store's earlier run, if this one adds data to it or overwrites it.
        """
        previous = self.manifest.previous
        return {*self.manifest.dropped, *(previous.dropped if previous else ())}

    def _needed_tasks(self, targets: Iterable[Task]) -> list[Task]:
        """Return the targets and dependencies that have to be scheduled, in topological order."""
        present = cache(lambda: set(self.store.checkpoints.names()))
        is_needed = partial(self._is_needed, self._dropped(), present, cache(self.is_intact))
        return topological_order(targets, is_needed)

    def _is_needed(
        self,
        dropped: set[str],
        present: Callable[[], set[str]],
        is_intact: Callable[[str], bool],
        task: Task,
        needed_by: Task | None,
    ) -> bool:
        """Return whether `task` has to be scheduled; it does not if this run has finished it.

        `needed_by` is the task that depends on it, or None for a target. A task in `dropped`, whose
        checkpoint was deleted on purpose, runs again only if it is a target or if `needed_by` has
        no intact checkpoint. `present()` lists the store's checkpoints.
        """
        if task.name in self.receipts:
            return False
        if needed_by is None or task.name not in dropped:
            return True
        return not (needed_by.name in present() and is_intact(needed_by.name))

    def _record(self, tasks: list[Task]) -> None:
        """Add the tasks to the stages' totals and to the manifest, before any of them runs."""
        for stage, count in Counter(task.stage for task in tasks).items():
            self.stages.setdefault(stage, Stage(stage)).planned += count
            names = (task.name for task in tasks if task.stage == stage)
            self.manifest.tasks[stage] = sorted({*self.manifest.tasks.get(stage, []), *names})
            self.observer.stage(self.stages[stage])
        self.save()

    def _schedule(self, tasks: list[Task]) -> None:
        """Run the tasks on the pool, collecting their completion reports and showing progress."""
        stage_of = {task.name: self.stages[task.stage] for task in tasks}
        all_threads = None if self.pool.client else blas_threads()
        thorough = not self.manifest.adding  # an `add` checks only what it reads, as it reads it
        last_finish = time.perf_counter()

        def work(name: str, alone: bool) -> Work:
            """Return the context of the task `name`. If `alone`, it gets all threads and memory."""
            threads = all_threads if alone else 1
            sharing = 1 if alone else self.pool.threads
            return Work(self.store.checkpoints, name, self.pool.memory, threads, sharing, thorough)

        def finished(receipts: list[Receipt]) -> None:
            """Keep the reports of finished tasks, and update their stages' counts and times."""
            nonlocal last_finish
            for receipt in receipts:
                self.receipts[receipt.name] = receipt
                stage = stage_of[receipt.name]
                if receipt.reused:
                    stage.reused += 1
                else:
                    stage.run += 1
                now = time.perf_counter()
                stage.seconds += now - last_finish
                last_finish = now
                self.observer.stage(stage)

        for wave in waves(tasks, self.pool.slots):
            schedule(self.pool, as_graph(wave, work, self._groups, self.pool.slots), finished)
        self.observer.graph(
            {t.name: (self.receipts[t.name].seconds, [n.name for n in t.needs]) for t in tasks}
        )
