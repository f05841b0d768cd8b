"""The job of `distill`. The driver learns, and each batch of queries is a task."""

from __future__ import annotations

import hashlib
import uuid
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import DamageError, InputError, option
from hankelspan.formats.records import Record, excerpt
from hankelspan.learners.distill.learner import ActiveLearner, Distillate
from hankelspan.learners.distill.oracle import corpus_of, strings_of
from hankelspan.options.cluster import Cluster
from hankelspan.options.distilling import DistillOptions
from hankelspan.options.learning import BasisOptions
from hankelspan.options.reading import Reading
from hankelspan.pipeline.engine.claim import claimed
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

_CHECKED = 32  # of the shortest stored answers, of the heaviest, and of all
_ROUNDING = 1e-4  # by which single precision may move an answer from one batch to another


def distill(
    session: Session, box: BlackBox, options: DistillOptions, given: list[str], overwrite: bool
) -> tuple[Distillate, list[str]]:
    """The result and the run's notes. `given` are strings as the oracle spells them."""
    session = replace(session, cluster=_one_at_a_time(session.cluster))
    with claimed(session.store, session.shared) as store:
        manifest = _admitted(store, options, overwrite)
        try:
            with session.running(store, manifest) as run:
                _check_portable(run, box)
                found = ActiveLearner(
                    _Queries(run, box, options), options, given, run.note
                ).distill()
                manifest.finished, manifest.job = True, replace(manifest.job, notes=[])
                run.save()
                return found, run.notes
        except BaseException as error:
            if not store.checkpoints.names():
                store.release()
            elif not isinstance(error, InputError):
                error.add_note(
                    "Finished work is kept. To go on, call distill again with "
                    f"store={str(store.root)!r}."
                )
            raise


def _one_at_a_time(cluster: Cluster | Client) -> Cluster | Client:
    """Few functions are safe to call from several threads, so that has to be asked for."""
    if isinstance(cluster, Cluster) and (cluster := cluster.resolved(0)).kind == "none":
        return replace(cluster, workers=cluster.workers or 1)
    return cluster


def _admitted(store: Store, options: DistillOptions, overwrite: bool) -> Manifest:
    """A store keeps to one function and one alphabet. Its answers serve any other options."""
    old = store.manifest() if store.exists() else None
    before = old.job.distilling if old else None
    if old and not overwrite and (before is None or before.alphabet != options.alphabet):
        cause = "its alphabet differs" if before else f"it is of `{old.job.command}`"
        raise InputError(
            f"The store {store.root} belongs to another run: {cause}. "
            f"Give another {option('store')}, or {option('overwrite', True)} to discard it."
        )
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
    if run.pool.client:
        from distributed.protocol.pickle import dumps

        try:
            dumps(box)
        except Exception as error:
            raise InputError(
                f"The function cannot be sent to workers: {error}. Let it load what it needs "
                f"when it is first called, or give {option('cluster', 'none')}."
            ) from None


class _Queries:
    """Weighs strings: from the store's answers where it has them, and otherwise by tasks."""

    def __init__(self, run: Run, box: BlackBox, options: DistillOptions) -> None:
        self.run, self.box, self.options = run, box, options
        self.alphabet = run.manifest.job.sources[0].digest
        self.stored: dict[str, float] = {}
        for name in run.store.checkpoints.names():
            if name.startswith("query-"):
                self._recall(name)
        if self.stored:
            self._check_function()

    def _check_function(self) -> None:
        """Ask again for a sample of the stored answers, and refuse a function that gives others.

        A noisy function may differ from the store by about as much as it differs from itself.
        """
        strings = sorted(self.stored, key=lambda string: (len(string), string))
        heaviest = sorted(strings, key=lambda string: -abs(self.stored[string]))
        spread = strings[:: max(len(strings) // _CHECKED, 1)]
        sample = sorted({*strings[:_CHECKED], *heaviest[:_CHECKED], *spread})
        stored, fresh = np.array([self.stored[s] for s in sample]), self._ask_again(sample)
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
        """By tasks that no checkpoint answers for, and that leave none."""
        run, attempt = replace(self.run, recorded=False), uuid.uuid4().hex
        run.manifest = replace(run.manifest, tasks={})
        batches = [
            self._task(own, attempt) for own in even_groups(strings, self.options.batch_size)
        ]
        checkpoints = run.store.checkpoints
        try:
            run.compute(*batches)
            return np.concatenate([checkpoints.load(Answers, b.name).weights for b in batches])
        finally:
            for batch in batches:
                checkpoints.discard(batch.name)

    def __call__(self, strings: list[str]) -> Array:
        if new := sorted((s for s in strings if s not in self.stored), key=len):
            batches = list(map(self._task, even_groups(new, self.options.batch_size)))
            self.run.compute(*batches)
            for batch in batches:
                self._load(batch.name)
        return np.array([self.stored.pop(string) for string in strings])

    def _task(self, strings: list[str], attempt: str = "") -> Task:
        corpus = corpus_of(strings, len(self.options.alphabet))
        identity = [self.alphabet, hashlib.sha256(corpus.text.tobytes()).hexdigest()]
        arguments = self.box, self.alphabet, corpus
        if attempt:
            return Task("recheck", tasks.ask, *arguments, identity=[*identity, attempt])
        return Task("query", tasks.ask, *arguments, identity=identity)

    def _load(self, name: str) -> None:
        answers = self.run.store.checkpoints.load(Answers, name)
        if answers.alphabet == self.alphabet:
            strings = strings_of(answers.sequences)
            self.stored.update(zip(strings, answers.weights.tolist(), strict=True))

    def _recall(self, name: str) -> None:
        try:
            self._load(name)
        except DamageError as error:
            self.run.store.checkpoints.discard(name)
            self.run.note(f"{error} Its sequences are asked for again.")
            listed = self.run.manifest.tasks.get("query", [])
            self.run.manifest.tasks["query"] = [each for each in listed if each != name]


def _relative_gaps(one: Array, other: Array) -> Array:
    gaps: Array = abs(one - other) / np.maximum(np.maximum(abs(one), abs(other)), 1e-300)
    return gaps
