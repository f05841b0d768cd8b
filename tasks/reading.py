"""The tasks that read files into the store, as shards."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.formats.blocks import block_between, blocks_of, encode_block, splits
from hankelspan.formats.encoding import Shard, encoded, gathered
from hankelspan.formats.files import decompressed, is_compressed
from hankelspan.formats.parsing import begins_with_ids, read_records
from hankelspan.options.reading import Reading
from hankelspan.storage.sources import Source
from hankelspan.tasks.work import Work

SHARD = 6_000_000  # bytes of a file, or symbols, in one shard


@dataclass(frozen=True)
class Pieces:
    """The checkpoints that a task has cut its input into, and what reading noticed."""

    pieces: list[str]
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Unpacked:
    """A block of a compressed file's lines."""

    block: Array


@dataclass
class _Reader:
    work: Work
    reading: Reading
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def file(self, source: Source) -> Iterator[Shard]:
        with source.opened(self.work.checkpoints.backend) as raw:
            if not splits(self.reading):
                records = read_records(raw, source.name, self.reading, self.notes, self.counts)
                yield from encoded(records)
                return
            with decompressed(raw, source.name) as stream:
                blocks = blocks_of(stream, SHARD)
                yield from self.block(source, next(blocks, b""), first=True)
                for block in blocks:
                    yield from self.block(source, block, first=False)

    def block(self, source: Source, block: bytes, first: bool) -> list[Shard]:
        """Only the whole file can give an error's line, or be called empty. If it reads well, a
        first block that was refused has merely begun with blank lines."""
        notes, counts = self.notes if first else None, Counter[str]()
        ids = not first and self._has_ids(source)
        try:
            shards = encode_block(block, source.name, self.reading, notes, counts, ids)
        except InputError:
            with source.opened(self.work.checkpoints.backend) as raw:
                deque(read_records(raw, source.name, self.reading, []), 0)
            if not first:
                raise
            return self.block(source, block, first=False)
        self.counts.update(counts)
        return shards

    def _has_ids(self, source: Source) -> bool:
        """The file's opening decides for all its blocks."""
        if self.reading.format != "tokens":
            return False
        with source.opened(self.work.checkpoints.backend) as raw:
            return begins_with_ids(raw, source.name, self.reading)

    def publish(self, shards: Iterable[Shard]) -> Pieces:
        return Pieces(self.work.publish_pieces(gathered(shards, SHARD)), self.notes, +self.counts)


def read_files(work: Work, sources: list[Source], reading: Reading) -> Pieces:
    reader = _Reader(work, reading)
    return reader.publish(shard for source in sources for shard in reader.file(source))


def read_whole(work: Work, sources: list[Source], reading: Reading) -> tuple[Shard, list[str]]:
    """The files as one shard, however large, and the notes on them."""
    reader = _Reader(work, reading)
    return Shard.join([shard for source in sources for shard in reader.file(source)]), reader.notes


def read_range(work: Work, source: Source, start: int, stop: int, reading: Reading) -> Pieces:
    """If the file proves to be compressed, though its name is plain, the first range reads all."""
    with source.opened(work.checkpoints.backend) as stream:
        if is_compressed(stream):
            return Pieces([]) if start else read_files(work, [source], reading)
        block = block_between(stream, start, stop)
    reader = _Reader(work, reading)
    return reader.publish(reader.block(source, block, first=not start))


def unpack(work: Work, source: Source) -> Pieces:
    """Decompressing cannot be shared out, so it is all that this task does."""
    with source.opened(work.checkpoints.backend) as raw, decompressed(raw, source.name) as stream:
        blocks = (np.frombuffer(block, np.uint8) for block in blocks_of(stream, SHARD))
        return Pieces(work.publish_pieces(map(Unpacked, blocks)))


def read_unpacked(work: Work, source: Source, piece: str, first: bool, reading: Reading) -> Pieces:
    reader = _Reader(work, reading)
    return reader.publish(reader.block(source, work.load(Unpacked, piece).block.tobytes(), first))
