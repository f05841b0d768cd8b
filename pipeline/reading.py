"""The graphs that read a corpus into the store, and draw samples of it."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby

from hankelspan.formats.blocks import splits
from hankelspan.formats.parsing import count_notes
from hankelspan.options.reading import Reading
from hankelspan.pipeline.graph import Task
from hankelspan.pipeline.results import CorpusSummary
from hankelspan.pipeline.run import Run
from hankelspan.storage import format1
from hankelspan.storage.sources import Source
from hankelspan.tasks import corpora, migration, reading
from hankelspan.tasks.corpora import Catalogue

_MOST_NOTES = 5
_PACKED = 4  # times its size, at a guess, that a compressed file holds
_LEAST_DRAW = 40_000  # symbols from one shard


@dataclass(frozen=True)
class Stored:
    """A corpus in the store: its catalogue's checkpoint, and all of that but the arrays.

    If data has been added to it, `first` is the corpus that it began as.
    """

    name: str
    catalogue: Catalogue
    first: Stored | None = None

    @classmethod
    def made_by(cls, run: Run, task: Task) -> Stored:
        run.compute(task)
        return cls(task.name, run.store.checkpoints.peek(Catalogue, task.name))

    def sample(self, run: Run, most: int, seed: int, like: Stored | None = None) -> Stored:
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
        return Stored.made_by(run, task)

    def split(
        self, run: Run, seed: int, fold: int = 0, hide: bool = False
    ) -> tuple[Stored, Stored]:
        """(the part to fit, the part held out) of a corpus that one task can hold."""
        how = seed, fold, hide
        sides = (Task("split", corpora.split_off, self.name, held, *how) for held in (False, True))
        fit, held = (Task("alphabet", corpora.catalogue_shards, [s], self.name) for s in sides)
        run.compute(fit, held)
        return Stored.made_by(run, fit), Stored.made_by(run, held)


def read_corpus(run: Run, sources: list[Source]) -> Stored:
    """Each batch is read alone, so that adding one renames no task of another."""
    how = run.manifest.job.reading
    batches = [list(batch) for _, batch in groupby(sources, lambda source: source.batch)]
    reads = [_inherited(run, batch) or list(_reads(run, batch, how)) for batch in batches]
    stored = Stored.made_by(run, Task("alphabet", corpora.catalogue_reads, list(chain(*reads))))
    if len(reads) > 1:
        first = Stored.made_by(run, Task("alphabet", corpora.catalogue_reads, reads[0]))
        stored = replace(stored, first=first)
    tell(run, stored.catalogue.notes)
    counts = Counter(stored.catalogue.counts)
    for note in count_notes(counts, how, sources[0].name if len(sources) == 1 else "The corpus"):
        run.note(note)
    return stored


def tell(run: Run, notes: list[str]) -> None:
    """Pass on the first few notes on files."""
    for note in notes[:_MOST_NOTES]:
        run.note(note)
    if len(notes) > _MOST_NOTES:
        run.note(f"There are {len(notes) - _MOST_NOTES:,} more notes on other files.")


def summarise(run: Run, catalogue: Catalogue) -> CorpusSummary:
    files, how = len(run.manifest.job.sources), run.manifest.job.reading
    sizes = catalogue.sequences, catalogue.symbols, len(catalogue.alphabet)
    return CorpusSummary(
        files, str(how.format), how.encoding, *sizes, catalogue.counts.get("blank", 0)
    )


def _reads(run: Run, sources: list[Source], how: Reading) -> Iterator[Task]:
    """A large file of lines is shared out, and small files share a task. A task is named by the
    bytes that it reads, and not by where they are."""
    groups = _groups(sources)
    large = {g[0] for g in groups if _size(g[0]) > reading.SHARD and splits(how)}
    unpacked = {
        s: Task("unpack", reading.unpack, s, identity=s.digest) for s in large if _packed(s)
    }
    run.compute(*sorted(unpacked.values(), key=lambda task: task.name))
    for source, *others in groups:
        if source in unpacked and (pieces := run.compute(unpacked[source])[0]["pieces"]):
            for number, piece in enumerate(pieces):
                arguments = piece, number == 0, how
                yield Task("read", reading.read_unpacked, source, *arguments, identity=arguments)
        elif source in large and not _packed(source):
            parts = math.ceil(source.size / reading.SHARD)
            for part in range(parts):
                own = source.size * part // parts, source.size * (part + 1) // parts, how
                yield Task("read", reading.read_range, source, *own, identity=[source.digest, *own])
        else:
            identity = [[each.digest for each in (source, *others)], how]
            yield Task("read", reading.read_files, [source, *others], how, identity=identity)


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
    return bool(re.search(r"(?i)\.(gz|bgz|bz2|xz|zst)$", source.name))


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
