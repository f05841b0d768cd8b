"""A job's life: claim a store, start workers, run, and keep finished work whatever happens."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING

from hankelspan.cluster.connect import connect
from hankelspan.cluster.pool import ClusterRefusedError
from hankelspan.cluster.warmup import warm_up
from hankelspan.errors import CapacityError, DamageError, InputError, flag_name, option
from hankelspan.formats.inputs import Input, Sequences
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.options.cluster import Cluster
from hankelspan.options.learning import BasisOptions, Statistic
from hankelspan.pipeline.addition import manifest_with_addition
from hankelspan.pipeline.admission import admit, check_report, check_result
from hankelspan.pipeline.engine.claim import claim_store, site_of
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.basis import find_basis
from hankelspan.pipeline.graphs.matrix import count_matrix
from hankelspan.pipeline.graphs.reading import estimated_size, read_corpus
from hankelspan.pipeline.jobs import perform, require_reducers
from hankelspan.pipeline.kernels import compiling_ahead
from hankelspan.pipeline.matrix import MatrixReader
from hankelspan.pipeline.request import result_path
from hankelspan.pipeline.results import Observer, Outcome
from hankelspan.pipeline.upkeep import edited_files, retire_previous
from hankelspan.storage.store import Job, Manifest, Store, StoredMatrix
from hankelspan.tasks.work import clear_cache

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Session:
    """Runs jobs against one store, on one cluster.

    Without a `store`, a temporary one is used, and kept only if the run is cut short.
    With `keep_strings` false, a basis is spelled out only if it is to be written to a file.
    """

    store: str | PathLike[str] | None
    cluster: Cluster | Client
    observer: Observer
    keep_strings: bool = True

    def start(self, describe: Callable[[Store], Job]) -> Outcome:
        """Lock or create the store, run a job in it to the end, and return the outcome.

        `describe(store)` makes the job; it gets the store so that it can copy streamed input into
        it. A store of another corpus or other basis options is refused, unless the job may
        overwrite it.
        """
        with claim_store(self.store, self.shared) as store:
            job = describe(store)
            old = store.manifest() if store.exists() else None
            return self._finish(store, admit(store, old, job), old)

    def resume(self) -> Outcome:
        """Finish the store's run, if it was interrupted, and return the run's outcome.

        A finished run is performed again from its checkpoints, which may write its result file
        again. Input files that have changed since they were read only cause a note.
        """
        with self._reopen() as (store, manifest):
            if manifest.finished:  # an overwrite was meant for the file that stood there then
                manifest.job = replace(manifest.job, overwrite=False)
            check_result(store, manifest, "Move it away, and resume again.")
            return self._finish(store, manifest, manifest, edited_files(store, manifest.job))

    def add(self, corpus: Sequences | Input, output: str | PathLike[str] | None = None) -> Outcome:
        """Add `corpus` to the store's finished run, and compute the result of all the data.

        The result is written to `output` if that is given, or else to the run's own result file.
        """
        with self._reopen() as (store, old):
            return self._finish(store, manifest_with_addition(store, old, corpus, output), old)

    def open_matrix(
        self, statistic: Statistic | None = None, max_length: int | None = None
    ) -> MatrixReader:
        """Open a finished store's matrix, by default of its own statistic and length.

        Another `statistic` takes its own default length. If the store lacks that matrix's tables of
        counts, they are counted and stored; only then is it locked, and do workers start.
        """
        store = Store(self.store or ".")
        manifest = store.finished_manifest()
        own, stored = manifest.job.basis, manifest.matrix
        if max_length is None and statistic in (None, own.statistic):
            max_length = own.max_length
        options = BasisOptions(statistic or own.statistic, max_length).with_default_length()
        if not (
            stored
            and stored.hankel == HankelSpec.of(options.statistic, options.max_length)
            and set(store.checkpoints.names()).issuperset(stored.tables)
        ):
            stored = self._beside_run(count_matrix, options).matrix
        assert stored
        return MatrixReader(store, stored)

    def select_basis(
        self,
        matrix: StoredMatrix,
        options: BasisOptions,
        output: str | PathLike[str] | None,
        overwrite: bool,
    ) -> Outcome:
        """Select a basis of a finished store's `matrix` with `options`, leaving its manifest alone.

        The basis is written to `output`, if given; an existing file there needs `overwrite`. A
        store whose corpus is no longer the matrix's is refused.
        """

        def select(run: Run) -> Outcome:
            """Refuse a store whose corpus has changed, or else find the basis."""
            require_reducers(options)
            if read_corpus(run, run.manifest.job.sources).name != matrix.catalogue:
                raise InputError(f"The corpus in {run.store.root} has changed. Open it again.")
            return find_basis(run, self.keep_strings)

        path = None if output is None else result_path(output, option("output"))
        return self._beside_run(select, options, path, overwrite)

    def _beside_run(
        self,
        graph: Callable[[Run], Outcome],
        options: BasisOptions,
        output: str | None = None,
        overwrite: bool = False,
    ) -> Outcome:
        """Call `graph` with a side run on a finished store's corpus, and return its outcome.

        The side run has the store's job, but with the basis `options`, `output` and `overwrite`
        given here, and without learning options or validation data. It may add checkpoints, and
        leaves the store's manifest as it is.
        """
        with self._reopen() as (store, _):
            old = store.finished_manifest()
            job = replace(old.job, basis=options, learning=None, validation=[], notes=[])
            job = replace(job, output=output, overwrite=overwrite)
            manifest = Manifest(job, dropped=old.dropped, checkpoint_format=old.checkpoint_format)
            check_result(store, manifest, f"Give another, or {option('overwrite', True)}.")
            with self.running(store, manifest, recorded=False) as run:
                return self._perform_with_repairs(run, graph)

    @contextmanager
    def running(self, store: Store, manifest: Manifest, recorded: bool = True) -> Iterator[Run]:
        """Start or join the cluster, and yield a `Run` of `manifest` on it.

        Input files are uploaded first if remote workers need them. A run that is not `recorded`
        leaves the store's manifest as it is.
        """
        cluster = self.cluster
        if isinstance(cluster, Cluster):
            if cluster.report:
                check_report(store, manifest.job, cluster.report)
            sources = manifest.job.sources + manifest.job.validation
            cluster = cluster.resolved(sum(map(estimated_size, sources)))
        warm_up(cluster, "hankelspan.pipeline.preload")
        kind = cluster.kind if isinstance(cluster, Cluster) else None
        if self.shared and not manifest.finished:
            store.upload_inputs(manifest.job)
        try:
            with (
                compiling_ahead(manifest.job.command, kind),
                site_of(store, kind == "slurm") as site,
                connect(cluster, site, self.observer.note) as pool,
            ):
                self.observer.started(str(store.root), pool.description)
                run = Run(
                    store, manifest, pool, self.observer, recorded, keep_strings=self.keep_strings
                )
                for note in manifest.job.notes if recorded or not manifest.finished else ():
                    run.note(note)
                with closing(run):
                    yield run
                    run.finish_deletions()
        finally:
            clear_cache()

    def _finish(
        self, store: Store, manifest: Manifest, old: Manifest | None, notes: Sequence[str] = ()
    ) -> Outcome:
        """Perform the job of `manifest`, mark it finished, and return its outcome.

        `old` is the manifest that the store held when this command began, to restore if the job is
        refused. `notes` are shown to the user first. What only a superseded run needed is deleted
        at the end, or at the start if this resumes an overwrite that has begun to select a basis.
        """
        if "leaf" in manifest.tasks and not manifest.adding:  # an overwrite that got under way
            retire_previous(store, manifest)
        with self._recording(store, manifest, old), self.running(store, manifest) as run:
            for note in notes:
                run.note(note)
            outcome = self._perform_with_repairs(run, perform)
            manifest.finished = True
            run.save()
        retire_previous(store, manifest)
        return outcome

    def _perform_with_repairs(self, run: Run, graph: Callable[[Run], Outcome]) -> Outcome:
        """Return `graph(run)`; if a checkpoint is damaged, discard it and call `graph` again.

        A second `DamageError` for the same checkpoint is raised.
        """
        damaged: set[str | None] = set()
        while True:
            try:
                return graph(run)
            except DamageError as error:
                if (name := error.checkpoint) in damaged:
                    raise
                damaged.add(name)
                # A store of format 1 may have no other copy of its corpus.
                if name and not (run.manifest.checkpoint_format == 1 and name.startswith("read-")):
                    run.store.checkpoints.discard(name)
                run.note(f"{error} It is being made again.")
                run.receipts.clear()

    @contextmanager
    def _recording(self, store: Store, manifest: Manifest, old: Manifest | None) -> Iterator[None]:
        """Save `manifest` in the store for a `with` block, and roll it back if the run is refused.

        After a crash or an interrupt it is kept, and the error gains a note on how to resume. It is
        also kept when a run that has begun lacks memory or disk, unless that would lose a finished
        result. After other refusals the store goes back to the run it superseded, to `old`, or to
        no manifest, so that it neither loses a result nor refuses the corrected command.
        """
        fresh = not manifest.tasks and manifest is not old
        manifest.refused = False
        store.save(manifest)
        try:
            yield
        except BaseException as error:
            previous = None if manifest.finished else manifest.previous
            unstarted = previous and not (manifest.adding or manifest.tasks)
            if not (isinstance(error, InputError | ClusterRefusedError) or (fresh and unstarted)):
                error.add_note(f"Finished work is kept. To go on: {self._resume_command(store)}")
            elif previous and (fresh or isinstance(error, InputError)):
                store.save(previous)
                error.add_note(
                    "The store is back at the run that it held before. This command's finished "
                    "work is kept there, for when it is repeated."
                )
            elif (
                isinstance(error, CapacityError)
                and manifest.tasks
                and not (fresh and old and old.finished)
            ):
                manifest.refused = not manifest.finished
                store.save(manifest)
                command = self._resume_command(store, error.memory_limit)
                error.add_note(f"Finished work is kept. To go on: {command}")
            elif fresh and old:
                store.save(old)
            elif fresh:
                store.delete_manifest()
            raise

    @contextmanager
    def _reopen(self) -> Iterator[tuple[Store, Manifest]]:
        """Lock an existing store, and yield it with its manifest."""
        root = self.store or "."
        Store(root).manifest()  # a mistyped name must not become a store
        with claim_store(root, self.shared) as store:
            yield store, store.manifest()

    @property
    def shared(self) -> bool:
        """Whether workers may be on other machines."""
        here = "auto", "local", "none"
        return not (isinstance(self.cluster, Cluster) and self.cluster.kind in here)

    def _resume_command(self, store: Store, memory_limit: str | None = None) -> str:
        """Return the shell command that resumes this run, with the session's cluster flags.

        `memory_limit`, if given, replaces the session's memory settings.
        """
        words = ["hankelspan", "resume", str(store.root)]
        settings = dict(vars(self.cluster)) if isinstance(self.cluster, Cluster) else {}
        if memory_limit:
            settings |= {"memory_limit": memory_limit, "memory": None}
        for name, value in settings.items():
            flag = flag_name(f"Cluster.{name}")
            if value != getattr(Cluster("auto"), name):
                values = value if isinstance(value, tuple | list) else [value]
                words += ["--no-tls"] if name == "tls" else [f"{flag}={v}" for v in values]
        return shlex.join(words)
