"""The graphs that read a corpus into the store, and draw samples of it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, takewhile

from hankelspan.formats.blocks import splits
from hankelspan.formats.files import plain_name
from hankelspan.formats.inputs import blank_lines
from hankelspan.formats.shards import Shard
from hankelspan.options.reading import Reading
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.logs import table_reads
from hankelspan.pipeline.results import SHOWN, CorpusSummary
from hankelspan.storage.codec import restore
from hankelspan.storage.legacy import format1
from hankelspan.storage.sources import READER, Source
from hankelspan.tasks import corpora, migration, reading
from hankelspan.tasks.corpora import Catalogue

_PACKED = 4  # times its size, at a guess, that a compressed file holds
_LEAST_DRAW = 40_000  # symbols from one shard


@dataclass(frozen=True)
class StoredCorpus:
    """A corpus in the store: its catalogue's checkpoint, and all of that but the arrays.

    If data has been added to it, `first` is the corpus that it began as.
    """

    name: str
    catalogue: Catalogue
    first: StoredCorpus | None = None

    @classmethod
    def made_by(cls, run: Run, task: Task) -> StoredCorpus:
        run.compute(task)
        return cls(task.name, run.store.checkpoints.peek(Catalogue, task.name))

    def sample(
        self, run: Run, most: int, seed: int, like: StoredCorpus | None = None
    ) -> StoredCorpus:
        """About `most` symbols, or all if there are no more; numbered as `like` is, or as this."""
        shards: list[Task] | list[str] = [shard.name for shard in self.catalogue.shards]
        if self.catalogue.size > most:
            drawn = self.catalogue.shards[:: math.ceil(len(shards) * _LEAST_DRAW / most)]
            share = most / sum(shard.size for shard in drawn)
            quotas = ((shard.name, max(round(share * shard.size), 10)) for shard in drawn)
            shards = [Task("draw", corpora.draw_from, *quota, seed) for quota in quotas]
        elif like is None:
            return self
        task = Task("alphabet", corpora.catalogue_shards, shards, (like or self).name)
        return StoredCorpus.made_by(run, task)

    def split(
        self, run: Run, seed: int, fold: int = 0, hide: bool = False
    ) -> tuple[StoredCorpus, StoredCorpus]:
        """(the part to fit, the part held out) of a corpus that one task can hold."""
        how = seed, fold, hide
        sides = (Task("split", corpora.split_off, self.name, held, *how) for held in (False, True))
        fit, held = (Task("alphabet", corpora.catalogue_shards, [s], self.name) for s in sides)
        run.compute(fit, held)
        return StoredCorpus.made_by(run, fit), StoredCorpus.made_by(run, held)


def read_corpus(run: Run, sources: list[Source]) -> StoredCorpus:
    """Each batch is read alone, so that adding one renames no task of another. Later tables, and
    validation data, are read with the columns that the first table turned out to have."""
    job, own, counted, reads, first = run.manifest.job, None, list[str](), list[Task](), None
    if sources is not job.sources and job.reading.of_table:
        own = run.found(read_corpus(run, job.sources).catalogue).reading
    for _, batch in groupby(sources, lambda source: source.batch):
        reads += (tasks := _batch_reads(run, list(batch), own, list(counted)))
        first = first or _catalogued(run, tasks, sources[0].name)
        if job.reading.of_table:
            own = own or run.found(first.catalogue).reading
            pieces = (restore(reading.Pieces, facts, {}) for facts in run.compute(*tasks))
            counted += [name for read in pieces for name in read.pieces[len(read.shards) :]]
    assert first
    stored = (
        replace(_catalogued(run, reads, sources[0].name), first=first)
        if sources[-1].batch
        else first
    )
    if sources is job.sources:
        run.first_read = stored.catalogue
    for note in blank_lines(stored.catalogue.counts.get("blank", 0)):
        run.note(note)
    return stored


def _catalogued(run: Run, reads: list[Task], name: str) -> StoredCorpus:
    identity = [[task.name for task in reads]]
    return StoredCorpus.made_by(
        run, Task("alphabet", corpora.catalogue_reads, reads, name, identity=identity)
    )


def summarise(run: Run, catalogue: Catalogue) -> CorpusSummary:
    """`catalogue` may have been restricted to a vocabulary since it was read."""
    read = run.first_read or catalogue
    shard, found = run.store.checkpoints.peek(Shard, read.shards[0].name), run.found(read)
    first = [
        shard.alphabet[code - 1] for code in takewhile(bool, shard.text[1 : SHOWN + 1].tolist())
    ]
    sizes = catalogue.sequences, catalogue.symbols, len(catalogue.alphabet)
    how = len(run.manifest.job.sources), str(found.reading.format), found.reading.encoding
    blank, padded = (read.counts.get(kind, 0) for kind in ("blank", "padded"))
    return CorpusSummary(*how, *sizes, blank, padded, found.columns, found.skipped, first)


def _batch_reads(
    run: Run, sources: list[Source], own: Reading | None, counted: list[str]
) -> list[Task]:
    """A table that an older release began to read, and did not finish, is read afresh."""
    how, version = run.manifest.job.reading, sources[0].reader
    if inherited := _inherited(run, sources):
        return inherited
    if version < READER and how.of_table:
        tasks = list(_reads(run, sources, how, version))
        if set(run.store.checkpoints.names()).issuperset(task.name for task in tasks):
            return tasks
    if how.tagged and how.format != "conllu" and (version == READER or how.of_table):
        identity = [[source.content for source in sources], how]
        return [Task("read", reading.read_files, sources, how, identity=identity)]
    if how.of_table:
        return table_reads(run, _groups(sources), own, counted)
    return list(_reads(run, sources, how, version))


def _reads(run: Run, sources: list[Source], how: Reading, version: int) -> Iterator[Task]:
    """A large file of lines is shared out, and small files share a task. A task is named by the
    bytes that it reads, and not by where they are."""
    groups = _groups(sources)
    large = {g[0] for g in groups if _size(g[0]) > reading.SHARD and splits(how)}
    unpacked = {
        s: Task("unpack", reading.unpack, s, identity=s.digest) for s in large if _packed(s)
    }
    run.compute(*sorted(unpacked.values(), key=lambda task: task.name))
    for source, *others in groups:
        identity: list[object]
        if source in unpacked and (pieces := run.compute(unpacked[source])[0]["pieces"]):
            for number, piece in enumerate(pieces):
                identity = [piece, number == 0, how]
                yield Task(
                    "read",
                    reading.read_unpacked,
                    source,
                    piece,
                    how,
                    identity=identity,
                    version=version,
                )
        elif source in large and not _packed(source):
            parts = math.ceil(source.size / reading.SHARD)
            for part in range(parts):
                own = source.size * part // parts, source.size * (part + 1) // parts, how
                identity = [source.digest, *own]
                yield Task(
                    "read", reading.read_range, source, *own, identity=identity, version=version
                )
        else:
            files = [source, *others]
            identity = [[each.digest for each in files], how]
            yield Task("read", reading.read_files, files, how, identity=identity, version=version)


def _groups(sources: list[Source]) -> list[list[Source]]:
    groups, size = list[list[Source]](), 0
    for source in sources:
        if not groups or size + _size(source) > reading.SHARD:
            groups.append([])
            size = 0
        groups[-1].append(source)
        size += _size(source)
    return groups


def _packed(source: Source) -> bool:
    return not source.name.lower().endswith(plain_name(source.name))


def _size(source: Source) -> int:
    return source.size * (_PACKED if _packed(source) else 1)


def _inherited(run: Run, sources: list[Source]) -> list[Task]:
    """The tasks that take over what a store of format 1 has read of these files, if it has any."""
    how = run.manifest.job.reading
    if sources[0].batch or not format1.could_read(how):
        return []
    parts = format1.parts_of(sources, how)
    tasks = [
        Task("read", migration.adopt_part, name, own, how, identity=name) for name, own in parts
    ]
    present = set(run.store.checkpoints.names())
    found = present & {*(name for name, _ in parts), *(task.name for task in tasks)}
    return tasks if found else []
