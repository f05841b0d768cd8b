"""The graphs that read a corpus into the store, and draw samples of it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, takewhile

from hankelspan.formats.blocks import is_splittable
from hankelspan.formats.files import COMPRESSION_SUFFIX
from hankelspan.formats.inputs import blank_line_notes
from hankelspan.hankel.selection.plan import grain
from hankelspan.options.reading import Reading
from hankelspan.pipeline.engine.graph import Task
from hankelspan.pipeline.engine.run import Run
from hankelspan.pipeline.graphs.logs import table_reads
from hankelspan.pipeline.results import SHOWN, CorpusSummary
from hankelspan.sequences.shards import Shard
from hankelspan.storage.codec import restore
from hankelspan.storage.legacy import format1
from hankelspan.storage.sources import READER_VERSION, Source
from hankelspan.storage.store import ADDED_SOURCE_NAME
from hankelspan.tasks import corpora, migration, reading
from hankelspan.tasks.corpora import Catalogue

_COMPRESSION_RATIO = 4  # assumed for every compressed file
_MOST_SHARDS = 16  # that one task reads
_MOST_COPIED = 200_000  # symbols
_MIN_SHARD_SAMPLE = 40_000  # symbols; a sample skips shards rather than take fewer from each


@dataclass(frozen=True)
class StoredCorpus:
    """A corpus in the store: the `name` of its catalogue's checkpoint, and that catalogue.

    The catalogue's arrays are not loaded. If data has been added, `first` is the corpus before the
    first addition.
    """

    name: str
    catalogue: Catalogue
    first: StoredCorpus | None = None
    timed: tuple[str, ...] = ()  # checkpoints with samples of a log's cases and their times

    @classmethod
    def made_by(cls, run: Run, task: Task) -> StoredCorpus:
        """Run `task`, which saves a corpus's alphabet and list of shards; return that corpus."""
        run.compute(task)
        return cls(task.name, run.store.checkpoints.load_lazily(Catalogue, task.name))

    def sample(
        self, run: Run, max_symbols: int, seed: int, like: StoredCorpus | None = None
    ) -> StoredCorpus:
        """Return a random sample of about `max_symbols` symbols, or the whole corpus if no larger.

        A sample may cut long sequences into pieces, and skip whole shards. It uses the alphabet of
        `like`, or else of this corpus. Weighted sequences are repeated in proportion to their
        weights, which makes the sample at most about `_MOST_COPIED` symbols larger than the corpus.
        """
        shards: list[Task] | list[str] = [shard.name for shard in self.catalogue.shards]
        if self.catalogue.weighted:
            size = min(max_symbols, self.catalogue.size + _MOST_COPIED)
            arguments = min(size / sum(self.catalogue.counted), 1.0), size // 10, seed
            shards = [Task("copy", corpora.draw_copies, name, *arguments) for name in shards]
        elif self.catalogue.size > max_symbols:
            drawn = self.catalogue.shards[
                :: math.ceil(len(shards) * _MIN_SHARD_SAMPLE / max_symbols)
            ]
            share = max_symbols / sum(shard.size for shard in drawn)
            quotas = ((shard.name, max(round(share * shard.size), 10)) for shard in drawn)
            shards = [Task("draw", corpora.sample_shard, *quota, seed) for quota in quotas]
        elif like is None:
            return self
        task = Task("alphabet", corpora.catalogue_shards, shards, (like or self).name)
        return StoredCorpus.made_by(run, task)

    def split(
        self, run: Run, seed: int, fold: int = 0, hide: bool = False
    ) -> tuple[StoredCorpus, StoredCorpus]:
        """Return (the part to fit, the part held out) of a corpus that one task can hold.

        About a tenth is held out, up to a cap, and sequences may be cut; see `heldout.split`.
        `seed` fixes the random split, and `fold` chooses which of its parts is held out. With
        `hide`, held-out symbols that the fitted part lacks count as unseen.
        """
        options = seed, fold, hide
        sides = (
            Task("split", corpora.split_corpus, self.name, held, *options) for held in (False, True)
        )
        fit, held = (Task("alphabet", corpora.catalogue_shards, [s], self.name) for s in sides)
        run.compute(fit, held)
        return StoredCorpus.made_by(run, fit), StoredCorpus.made_by(run, held)


def read_corpus(run: Run, sources: list[Source]) -> StoredCorpus:
    """Read `sources`, the job's own or its validation files, into the store as one corpus.

    Each batch of added files is read alone, so that adding one renames no task of another. Later
    tables, and validation data, are read with the columns that were detected in the first table.
    Missing digests of `sources` are filled in, in place. The job's own corpus gets the job's
    weights, and is recorded as `run.first_read`.
    """
    job = run.manifest.job
    _hash_sources(run, sources)
    first_reading = None
    if sources is not job.sources and job.reading.of_table:
        first_reading = run.detected_reading(read_corpus(run, job.sources).catalogue).reading
    first_batch = None
    reads: list[Task] = []
    counted: list[str] = []  # checkpoints that list the cases of earlier batches
    timed: list[str] = []
    for _, group in groupby(sources, lambda source: source.batch):
        batch = list(group)
        tasks = _batch_reads(run, batch, first_reading, list(counted))
        reads += tasks
        first_batch = first_batch or _build_catalogue(run, tasks, sources[0].name)
        if job.reading.of_table:
            first_reading = first_reading or run.detected_reading(first_batch.catalogue).reading
            pieces = [restore(reading.Pieces, facts, {}) for facts in run.compute(*tasks)]
            counted += [name for read in pieces for name in read.case_lists]
            if batch[0].name != ADDED_SOURCE_NAME:  # whose times only number the steps
                timed += [name for read in pieces for name in read.timed_cases]
    assert first_batch
    stored = first_batch
    if sources[-1].batch:
        stored = replace(_build_catalogue(run, reads, sources[0].name), first=first_batch)
    if sources is job.sources and job.weights:
        stored = _weighted(run, stored, job.weights)
    if sources is job.sources:
        run.first_read = stored.catalogue
    for note in blank_line_notes(stored.catalogue.counts.get("blank", 0)):
        run.note(note)
    return replace(stored, timed=tuple(timed))


def _weighted(run: Run, corpus: StoredCorpus, weights: Source) -> StoredCorpus:
    """Return the corpus with a weight for each sequence, from a file that has them in order."""
    shards, first = [], 0
    for shard in corpus.catalogue.shards:
        arguments, identity = (shard.name, weights, first), [shard.name, weights.digest, first]
        shards.append(Task("weigh", corpora.weigh_shard, *arguments, identity=identity))
        first += run.store.checkpoints.load_lazily(Shard, shard.name).sequences
    task = Task("alphabet", corpora.catalogue_shards, shards, corpus.name)
    return StoredCorpus.made_by(run, task)


def _hash_sources(run: Run, sources: list[Source]) -> None:
    """Fill in the content digests of `sources` in place, and save the run's manifest.

    The workers hash the files. Nothing is done if every source already has a digest.
    """
    if not all(source.digest for source in sources):
        groups = _group_small_files(sources, _task_bytes(sources))
        results = run.compute(*(Task("hash", reading.hash_files, group) for group in groups))
        sources[:] = chain(*(restore(reading.HashedFiles, facts, {}).sources for facts in results))
        run.save()


def _task_bytes(sources: list[Source]) -> int:
    """Return the bytes of input to give each reading task; more for a larger total of `sources`."""
    return reading.SHARD * grain(sum(map(estimated_size, sources)) / reading.SHARD, _MOST_SHARDS)


def _build_catalogue(run: Run, reads: list[Task], name: str) -> StoredCorpus:
    """Run the reading tasks, and return the corpus of their shards, which messages call `name`."""
    identity = [[task.name for task in reads]]
    return StoredCorpus.made_by(
        run, Task("alphabet", corpora.catalogue_reads, reads, name, identity=identity)
    )


def summarise(run: Run, catalogue: Catalogue) -> CorpusSummary:
    """Return the summary of the job's corpus: its sizes, how it was read, and how it begins.

    `catalogue` gives the sizes; it may have been restricted to a vocabulary since it was read.
    """
    read = run.first_read or catalogue
    shard = run.store.checkpoints.load_lazily(Shard, read.shards[0].name)
    detected = run.detected_reading(read)
    first = [
        shard.alphabet[code - 1] for code in takewhile(bool, shard.text[1 : SHOWN + 1].tolist())
    ]
    sizes = *catalogue.counted, len(catalogue.alphabet)
    source = len(run.manifest.job.sources), str(detected.reading.format), detected.reading.encoding
    blank, padded = (read.counts.get(kind, 0) for kind in ("blank", "padded"))
    return CorpusSummary(*source, *sizes, blank, padded, detected.columns, detected.skipped, first)


def _batch_reads(
    run: Run, sources: list[Source], first_reading: Reading | None, counted: list[str]
) -> list[Task]:
    """Return the tasks that read one batch of files, those that were added together, into shards.

    For a table, `first_reading` is how the run's first files were read, or None if these are the
    first, and `counted` names the checkpoints that list earlier batches' cases. An older release's
    reads are reused, but a table that it did not finish is read afresh.
    """
    options = run.manifest.job.reading
    version = sources[0].reader
    if inherited := _format1_reads(run, sources):
        return inherited
    if version < READER_VERSION and options.of_table:
        tasks = list(_file_reads(run, sources, options, version))
        if set(run.store.checkpoints.names()).issuperset(task.name for task in tasks):
            return tasks
    if (
        options.tagged
        and options.format != "conllu"
        and (version == READER_VERSION or options.of_table)
    ):
        identity = [[source.content for source in sources], options]
        return [Task("read", reading.read_files, sources, options, identity=identity)]
    if options.of_table:
        return table_reads(run, _group_small_files(sources, reading.SHARD), first_reading, counted)
    return list(_file_reads(run, sources, options, version))


def _file_reads(run: Run, sources: list[Source], options: Reading, version: int) -> Iterator[Task]:
    """Yield tasks that parse `sources` with `options`, and save the sequences in the store.

    A large file of lines gets several tasks, and small files share one. Large compressed files are
    unpacked first, by tasks that are run here. A task is named by the bytes that it reads, not by
    their path, and by `version`, the version of the reader that created the store.
    """
    task_bytes = _task_bytes(sources) if version > 1 else reading.SHARD  # as the store began
    groups = _group_small_files(sources, task_bytes)
    large = {g[0] for g in groups if estimated_size(g[0]) > task_bytes and is_splittable(options)}
    unpacked = {
        s: Task("unpack", reading.unpack, s, identity=s.digest)
        for s in large
        if _looks_compressed(s)
    }
    run.compute(*sorted(unpacked.values(), key=lambda task: task.name))
    for source, *others in groups:
        identity: list[object]
        if source in unpacked and (pieces := run.compute(unpacked[source])[0]["pieces"]):
            for number, piece in enumerate(pieces):
                identity = [piece, number == 0, options]
                yield Task(
                    "read",
                    reading.read_unpacked,
                    source,
                    piece,
                    options,
                    identity=identity,
                    version=version,
                )
        elif source in large and not _looks_compressed(source):
            parts = math.ceil(source.size / task_bytes)
            for part in range(parts):
                start, stop = source.size * part // parts, source.size * (part + 1) // parts
                identity = [source.digest, start, stop, options]
                arguments = source, start, stop, options
                yield Task(
                    "read", reading.read_range, *arguments, identity=identity, version=version
                )
        else:
            files = [source, *others]
            identity = [[each.digest for each in files], options]
            yield Task(
                "read", reading.read_files, files, options, identity=identity, version=version
            )


def _group_small_files(sources: list[Source], task_bytes: int) -> list[list[Source]]:
    """Group consecutive files up to `task_bytes`; a larger file stands alone."""
    groups: list[list[Source]] = []
    size = 0
    for source in sources:
        if not groups or size + estimated_size(source) > task_bytes:
            groups.append([])
            size = 0
        groups[-1].append(source)
        size += estimated_size(source)
    return groups


def _looks_compressed(source: Source) -> bool:
    """Return whether the file's name ends in a compression suffix."""
    return bool(COMPRESSION_SUFFIX.search(source.name))


def estimated_size(source: Source) -> int:
    """Estimate the file's size in bytes once it is decompressed."""
    return source.size * (_COMPRESSION_RATIO if _looks_compressed(source) else 1)


def _format1_reads(run: Run, sources: list[Source]) -> list[Task]:
    """Return tasks that reuse the work of an old (format 1) store in reading these files.

    The list is empty if the store holds no such reading of any of them.
    """
    options = run.manifest.job.reading
    if sources[0].batch or not format1.could_read(options):
        return []
    parts = format1.parts_of(sources, options)
    tasks = [
        Task("read", migration.adopt_part, name, files, options, identity=name)
        for name, files in parts
    ]
    present = set(run.store.checkpoints.names())
    stored = present & {*(name for name, _ in parts), *(task.name for task in tasks)}
    return tasks if stored else []
