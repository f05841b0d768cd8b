"""A job's life: claim a store, start workers, run, and keep finished work whatever happens."""

from __future__ import annotations

import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hankelspan.errors import DamageError, InputError
from hankelspan.options import Cluster
from hankelspan.pipeline.warmup import warm_up
from hankelspan.results import Observer, Outcome
from hankelspan.storage.durable import check_writable
from hankelspan.storage.store import Job, Manifest, Store

if TYPE_CHECKING:
    from distributed import Client

    from hankelspan.pipeline.run import Run

_ATTEMPTS = 3


@dataclass(frozen=True)
class Session:
    """Without a `store`, a temporary one is used, and kept only if the run is cut short.

    With `keep_strings` false, a basis is spelled out only if it is to be written to a file.
    """

    store: str | PathLike[str] | None
    cluster: Cluster | Client
    observer: Observer
    keep_strings: bool = True

    def start(self, describe: Callable[[Store], Job]) -> Outcome:
        """Run the job that `describe` makes; it gets the store, to copy streams into."""
        with self._claimed() as store:
            job = describe(store)
            old = store.manifest() if store.exists() else None
            manifest = _admit(store, old, job)
            try:
                return self._finish(store, manifest)
            except InputError:  # the store must not refuse the corrected command
                store.save(old) if old and not _difference(old.job, job) else store.clear()
                raise

    def resume(self) -> Outcome:
        Store(Path(self.store or "")).manifest()
        with self._claimed() as store:
            manifest = store.manifest()
            _check_output(manifest.job, manifest.written)
            return self._finish(store, manifest)

    @contextmanager
    def running(self, store: Store, manifest: Manifest, recorded: bool = True) -> Iterator[Run]:
        if isinstance(self.cluster, Cluster) and self.cluster.report:
            check_writable(Path(self.cluster.report), "--report")
        warm_up(self.cluster)

        from hankelspan.cluster.connect import connect
        from hankelspan.pipeline import jobs  # noqa: F401
        from hankelspan.pipeline.run import Run
        from hankelspan.tasks.corpora import load_corpus

        try:
            with connect(self.cluster, store.root, self.observer.note) as pool:
                self.observer.started(str(store.root), pool.description)
                yield Run(store, manifest, pool, self.observer, recorded)
        finally:
            load_corpus.cache_clear()

    def _finish(self, store: Store, manifest: Manifest) -> Outcome:
        store.save(manifest)
        with self.running(store, manifest) as run:
            from hankelspan.pipeline.jobs import perform

            for attempts_left in reversed(range(_ATTEMPTS)):
                try:
                    outcome = perform(run, self.keep_strings)
                    break
                except DamageError as error:
                    if not attempts_left:
                        raise
                    run.note(f"{error} It is being made again.")
                    run.receipts.clear()
            manifest.finished = True
            run.save()
            return outcome

    @contextmanager
    def _claimed(self) -> Iterator[Store]:
        store = Store(Path(self.store or self._temporary()))
        discard = not self.store
        try:
            with store.locked():
                try:
                    yield store
                except InputError:
                    raise
                except BaseException as error:
                    if store.exists():
                        discard = False
                        error.add_note(f"Finished work is kept. To go on: {self._command(store)}")
                    raise
        finally:
            if discard:
                shutil.rmtree(store.root, ignore_errors=True)

    def _temporary(self) -> str:
        """Other machines see the working folder, as a rule, but not the system's temporary one."""
        here = isinstance(self.cluster, Cluster) and self.cluster.kind in ("local", "none")
        try:
            return tempfile.mkdtemp(prefix="hankelspan-store-", dir=None if here else Path.cwd())
        except OSError as error:
            raise InputError(f"No temporary store can be made: {error}. Give --store.") from None

    def _command(self, store: Store) -> str:
        words = ["hankelspan", "resume", str(store.root)]
        for name, value in vars(self.cluster).items() if isinstance(self.cluster, Cluster) else ():
            flag = {"kind": "cluster", "directives": "directive"}.get(name, name.replace("_", "-"))
            if value != getattr(Cluster(), name):
                values = value if isinstance(value, tuple | list) else [value]
                words += ["--no-tls"] if name == "tls" else [f"--{flag}={v}" for v in values]
        return shlex.join(words)


def _admit(store: Store, old: Manifest | None, job: Job) -> Manifest:
    """The manifest to go on with. A store keeps to one corpus and one set of basis parameters."""
    changed = _difference(old.job, job) if old else None
    if changed and not job.overwrite:
        raise InputError(
            f"The store {store.root} belongs to another run: {changed}. "
            "Give another --store, or --overwrite to discard it."
        )
    same = old is not None and not changed and _asked(old.job) == _asked(job)
    _check_output(job, old.written if old and same else None)
    if old is None:
        return Manifest(job)
    if changed:
        store.clear()
        return Manifest(job)
    return replace(old, job=job) if same else Manifest(job, dropped=old.dropped)


def _asked(job: Job) -> list[Any]:
    return [job.learning, job.tagging, [source.digest for source in job.validation], job.output]


def _difference(old: Job, new: Job) -> str | None:
    if [source.digest for source in old.sources] != [source.digest for source in new.sources]:
        return f"its corpus, read from {old.sources[0].name}, is another or has changed"
    for before, after in ((old.reading, new.reading), (old.basis, new.basis)):
        for name, value in vars(before).items():
            if value != getattr(after, name):
                was, now = ("unset" if v is None else v for v in (value, getattr(after, name)))
                return f"--{name.replace('_', '-')} was {was}, and is now {now}"
    return None


def _check_output(job: Job, written: str | None) -> None:
    """A model may take the place of the one that this very job wrote, and of no other."""
    if job.output is None:
        return
    output, is_model = Path(job.output), job.command != "basis"
    flag = "--model" if is_model else "--output"
    check_writable(output, flag)
    if job.output in (source.path for source in job.sources + job.validation):
        raise InputError(f"{flag} {output} is one of the input files.")
    if is_model and output.exists() and not job.overwrite:
        from hankelspan.storage.modelfile import checksum_of

        if written is None or checksum_of(output) != written:
            raise InputError(
                f"{output} already exists. Give another --model, or --overwrite to replace it."
            )
