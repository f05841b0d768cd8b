"""The graph of `distill`: this process runs the learner, and each batch of queries is a task."""

from __future__ import annotations

import hashlib
import uuid
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import DamageError, InputError, message_of, option
from hankelspan.formats.records import Record, excerpt
from hankelspan.learners.distill.learner import ActiveLearner, Distillate
from hankelspan.learners.distill.oracle import corpus_of, strings_of
from hankelspan.options.cluster import Cluster
from hankelspan.options.distilling import DistillOptions
from hankelspan.options.learning import BasisOptions
from hankelspan.options.reading import Reading
from hankelspan.pipeline.admission import foreign_store_error
from hankelspan.pipeline.engine.claim import claim_store
from hankelspan.pipeline.engine.graph import Task, even_groups
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.request import save_lines
from hankelspan.pipeline.session import Session
from hankelspan.pipeline.upkeep import retire_previous
from hankelspan.storage.store import Job, Manifest, Store
from hankelspan.tasks import distilling as tasks
from hankelspan.tasks.distilling import Answers, BlackBox

if TYPE_CHECKING:
    from distributed import Client

_RECHECKED = 32  # stored answers of each sort: the shortest, the heaviest, and evenly spread ones
_ROUNDING = 1e-4  # relative change of an answer between batches that single precision explains


def distill(
    session: Session, box: BlackBox, options: DistillOptions, given: list[str], overwrite: bool
) -> tuple[Distillate, list[str]]:
    """Learn an automaton by querying the function in `box`; return it and the run's notes.

    `given` are the user's own sequences, each a string whose code points are its symbols' numbers.
    Answers already in the session's store are reused, unless `overwrite` discards them.
    """
    session = replace(session, cluster=_single_threaded(session.cluster))
    with claim_store(session.store, session.shared) as store:
        manifest = _admit(store, options, overwrite)
        try:
            with session.running(store, manifest) as run:
                _check_portable(run, box)
                queries = _StoredQueries(run, box, options)
                distillate = ActiveLearner(queries, options, given, run.note).distill()
                manifest.finished = True
                manifest.job = replace(manifest.job, notes=[])
                run.save()
                return distillate, run.notes
        except BaseException as error:
            if not store.checkpoints.names():
                store.delete_manifest()
            elif not isinstance(error, InputError):
                error.add_note(
                    "Finished work is kept. To go on, call distill again with "
                    f"store={str(store.root)!r}."
                )
            raise


def _single_threaded(cluster: Cluster | Client) -> Cluster | Client:
    """Default an in-process cluster to one worker, since few functions are thread-safe."""
    if isinstance(cluster, Cluster) and (cluster := cluster.resolved(0)).kind == "none":
        return replace(cluster, workers=cluster.workers or 1)
    return cluster


def _admit(store: Store, options: DistillOptions, overwrite: bool) -> Manifest:
    """Record a `distill` job in the checkpoint `store`, and return the saved manifest.

    A store of another command or alphabet is refused. Otherwise its answers to earlier queries are
    reused, whatever the other options are. With `overwrite`, no store is refused, and all its
    checkpoints are deleted.
    """
    old = store.manifest() if store.exists() else None
    before = old.job.distilling if old else None
    if old and not overwrite and (before is None or before.alphabet != options.alphabet):
        cause = "its alphabet differs" if before else f"it is of `{old.job.command}`"
        raise foreign_store_error(store, cause)
    source = store.spool("the alphabet", partial(save_lines, [Record(1, options.alphabet)]))
    manifest = Manifest(Job([source], Reading("jsonl"), BasisOptions(), distilling=options))
    if overwrite:
        manifest.previous = old or Manifest(manifest.job)
        retire_previous(store, manifest)
    elif old and before:
        present = set(store.checkpoints.names())
        manifest.tasks = {"query": sorted(present.intersection(old.tasks.get("query", ())))}
    store.save(manifest)
    return manifest


def _check_portable(run: Run, box: BlackBox) -> None:
    """Refuse a function that cannot be pickled, if it has to be sent to workers."""
    if run.pool.client:
        # Not in Dask's public API, but it is what Dask sends a task with. Neither pickle nor
        # cloudpickle alone accepts the same objects.
        from distributed.protocol.pickle import dumps

        try:
            dumps(box)
        except Exception as error:
            raise InputError(
                f"The function cannot be sent to workers: {message_of(error)}. Let it load what it "
                f"needs when it is first called, or give {option('cluster', 'none')}."
            ) from None


class _StoredQueries:
    """A callable that weighs strings, by the store's answers or else by running tasks.

    `stored` holds the answers that were loaded and not yet asked for; each is dropped once it is
    returned.
    """

    def __init__(self, run: Run, box: BlackBox, options: DistillOptions) -> None:
        """Load the store's answers, and refuse a `box` that now answers a sample differently."""
        self.run, self.box, self.options = run, box, options
        self.alphabet = run.manifest.job.sources[0].digest
        self.stored: dict[str, float] = {}
        for name in run.store.checkpoints.names():
            if name.startswith("query-"):
                self._load_or_discard(name)
        if self.stored:
            self._check_function()

    def _check_function(self) -> None:
        """Raise `InputError` if the black-box function no longer gives the stored answers.

        A sample of the stored strings is queried again. A noisy function may differ from the store
        by about as much as it differs from itself.
        """
        strings = sorted(self.stored, key=lambda string: (len(string), string))
        heaviest = sorted(strings, key=lambda string: -abs(self.stored[string]))
        spread = strings[:: max(len(strings) // _RECHECKED, 1)]
        sample = sorted({*strings[:_RECHECKED], *heaviest[:_RECHECKED], *spread})
        stored = np.array([self.stored[string] for string in sample])
        fresh = self._ask_again(sample)
        gaps = _relative_gaps(stored, fresh)
        if gaps.max() <= max(self.options.tolerance, _ROUNDING):
            return
        noise = _relative_gaps(fresh, self._ask_again(sample))
        if gaps.mean() > 2 * noise.mean():
            worst = int(gaps.argmax())
            symbols = [self.options.alphabet[ord(code) - 1] for code in sample[worst]]
            raise InputError(
                f"The store {self.run.store.root} holds the answers of another function: "
                f"{excerpt(symbols)} weighed {stored[worst]:.6g}, and now weighs "
                f"{fresh[worst]:.6g}. Give another {option('store')}, or "
                f"{option('overwrite', True)} to discard it."
            )

    def _ask_again(self, strings: list[str]) -> Array:
        """Query the user's function again for `strings`, and return the weight of each.

        No stored answer is reused, and the new answers are not kept in the store.
        """
        run = replace(self.run, recorded=False)
        attempt = uuid.uuid4().hex
        run.manifest = replace(run.manifest, tasks={})
        batches = [
            self._task(group, attempt) for group in even_groups(strings, self.options.batch_size)
        ]
        checkpoints = run.store.checkpoints
        try:
            run.compute(*batches)
            return np.concatenate([checkpoints.load(Answers, b.name).weights for b in batches])
        finally:
            for batch in batches:
                checkpoints.discard(batch.name)

    def __call__(self, strings: list[str]) -> Array:
        """Return the weight of each string, querying the function for those not stored."""
        if new := sorted((s for s in strings if s not in self.stored), key=len):
            batches = list(map(self._task, even_groups(new, self.options.batch_size)))
            self.run.compute(*batches)
            for batch in batches:
                self._load(batch.name)
        return np.array([self.stored.pop(string) for string in strings])

    def _task(self, strings: list[str], attempt: str = "") -> Task:
        """Return the task that asks the function for the weights of `strings`.

        A non-empty `attempt` goes into the task's name, so that no stored answer is reused.
        """
        corpus = corpus_of(strings, len(self.options.alphabet))
        identity = [self.alphabet, hashlib.sha256(corpus.text.tobytes()).hexdigest()]
        arguments = self.box, self.alphabet, corpus
        if attempt:
            return Task("recheck", tasks.query_batch, *arguments, identity=[*identity, attempt])
        return Task("query", tasks.query_batch, *arguments, identity=identity)

    def _load(self, name: str) -> None:
        """Add the string weights in the checkpoint `name` to `stored`, if its alphabet matches."""
        answers = self.run.store.checkpoints.load(Answers, name)
        if answers.alphabet == self.alphabet:
            strings = strings_of(answers.sequences)
            self.stored.update(zip(strings, answers.weights.tolist(), strict=True))

    def _load_or_discard(self, name: str) -> None:
        """Load the answers of an earlier run's checkpoint, or discard it if it is damaged."""
        try:
            self._load(name)
        except DamageError as error:
            self.run.store.checkpoints.discard(name)
            self.run.note(f"{message_of(error)} Its sequences are asked for again.")
            listed = self.run.manifest.tasks.get("query", [])
            self.run.manifest.tasks["query"] = [each for each in listed if each != name]


def _relative_gaps(one: Array, other: Array) -> Array:
    """Return |one − other| relative to the larger magnitude, elementwise; 0 where both are 0."""
    gaps: Array = abs(one - other) / np.maximum(np.maximum(abs(one), abs(other)), 1e-300)
    return gaps
