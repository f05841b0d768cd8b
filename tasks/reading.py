"""The tasks that read files into the store, as shards."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.formats.blocks import block_between, blocks_of, encode_block, splits
from hankelspan.formats.files import decompressed, is_compressed, read_lines
from hankelspan.formats.ids import have_ids
from hankelspan.formats.reader import File, Found, Part, Reader, parsed
from hankelspan.formats.records import Document, Needs, Record
from hankelspan.formats.shards import Shard, encoded, gathered
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.options.reading import Reading
from hankelspan.storage.backend import Backend
from hankelspan.storage.sources import Source
from hankelspan.tasks.work import Work

SHARD = 6_000_000  # bytes of a file, or symbols, in one shard


@dataclass(frozen=True)
class Pieces:
    """The checkpoints that a task has cut its input into, and how it read them.

    The last `counted` pieces list the ids of a log's cases. Only store format 2 has `notes`.
    """

    pieces: list[str]
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    found: Found | None = None
    counted: int = 0

    @property
    def shards(self) -> list[str]:
        return self.pieces[: len(self.pieces) - self.counted]


@dataclass(frozen=True)
class SettledLayout:
    layout: TableLayout


@dataclass(frozen=True)
class TableFiles:
    """A task's `count` files of a table. The `first` task gets some later ones too, to look ahead.

    `own` is how the run's first files were read, if this table is another.
    """

    sources: list[Source]
    count: int
    reading: Reading
    own: Reading | None
    first: bool = False

    def reader(self, work: Work, layout: TableLayout | None) -> Reader:
        files = files_of(self.sources, work.checkpoints.backend)
        return Reader(files, self.reading, Needs(own=self.own), None if self.first else layout)

    def parts(self, reader: Reader) -> Iterator[Part]:
        later = {source.name for source in self.sources[self.count :]}
        return takewhile(
            lambda part: not (part.document and part.document.name in later), reader.parts()
        )


def files_of(sources: Iterable[Source], backend: Backend) -> list[File]:
    return [File(source.name, partial(source.opened, backend)) for source in sources]


@dataclass(frozen=True)
class Unpacked:
    """A block of a compressed file's lines."""

    block: Array


@dataclass
class _Lines:
    """Reads files of lines in blocks."""

    work: Work
    reading: Reading
    counts: Counter[str] = field(default_factory=Counter)

    def file(self, source: Source) -> Iterator[Shard]:
        with (
            source.opened(self.work.checkpoints.backend) as raw,
            decompressed(raw, source.name) as stream,
        ):
            for block in blocks_of(stream, SHARD):
                yield from self.block(source, block)

    def block(self, source: Source, block: bytes) -> list[Shard]:
        """The file's opening says whether its lines have ids, and only the whole file can give an
        error's line."""
        ids = False
        if self.reading.format == "tokens":
            with self._document(source) as document:
                ids = have_ids(document.first_lines())
        try:
            return encode_block(block, source.name, self.reading, self.counts, ids)
        except InputError:
            with self._document(source) as document:
                deque(parsed(document), 0)
            raise

    def publish(self, shards: Iterable[Shard]) -> Pieces:
        return Pieces(self.work.publish_pieces(gathered(shards, SHARD)), counts=+self.counts)

    @contextmanager
    def _document(self, source: Source) -> Iterator[Document]:
        with source.opened(self.work.checkpoints.backend) as raw:
            yield Document(
                source.name, read_lines(raw, source.name, self.reading.encoding), self.reading
            )


def read_files(work: Work, sources: list[Source], reading: Reading) -> Pieces:
    if splits(reading):
        lines = _Lines(work, reading)
        return lines.publish(shard for source in sources for shard in lines.file(source))
    reader = Reader(files_of(sources, work.checkpoints.backend), reading)
    return _published(work, reader, reader.records())


def read_whole(work: Work, sources: list[Source], reading: Reading) -> Shard:
    """The files as one shard, however large."""
    return Shard.join(
        list(encoded(Reader(files_of(sources, work.checkpoints.backend), reading).records()))
    )


def settle_layout(work: Work, files: TableFiles) -> SettledLayout:
    first = next(files.reader(work, None).parts(), None)
    if first is None:
        raise InputError(f"{files.sources[0].name} is empty: it holds no sequences.")
    if first.layout is None:
        raise InputError(f"{files.sources[0].name} is no table, as the corpus is.")
    return SettledLayout(first.layout)


def read_table(work: Work, files: TableFiles, settled: str) -> Pieces:
    """Of a table whose rows are whole sequences."""
    reader = files.reader(work, work.load(SettledLayout, settled).layout)
    return _published(work, reader, reader.records_of(files.parts(reader)))


def _published(work: Work, reader: Reader, records: Iterable[Record]) -> Pieces:
    pieces = work.publish_pieces(gathered(encoded(records), SHARD))
    return Pieces(pieces, counts=+reader.counts, found=reader.found if reader.layout else None)


def read_range(work: Work, source: Source, start: int, stop: int, reading: Reading) -> Pieces:
    """If the file proves to be compressed, though its name is plain, the first range reads all."""
    with source.opened(work.checkpoints.backend) as stream:
        if is_compressed(stream):
            return Pieces([]) if start else read_files(work, [source], reading)
        block = block_between(stream, start, stop)
    lines = _Lines(work, reading)
    return lines.publish(lines.block(source, block))


def unpack(work: Work, source: Source) -> Pieces:
    """Decompressing cannot be shared out, so it is all that this task does."""
    with source.opened(work.checkpoints.backend) as raw, decompressed(raw, source.name) as stream:
        blocks = (np.frombuffer(block, np.uint8) for block in blocks_of(stream, SHARD))
        return Pieces(work.publish_pieces(map(Unpacked, blocks)))


def read_unpacked(work: Work, source: Source, piece: str, reading: Reading) -> Pieces:
    lines = _Lines(work, reading)
    return lines.publish(lines.block(source, work.load(Unpacked, piece).block.tobytes()))
