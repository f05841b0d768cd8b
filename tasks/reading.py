"""The tasks that read files into the store, as shards."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError
from hankelspan.formats.blocks import block_between, blocks_of, encode_block, is_splittable
from hankelspan.formats.files import compression_of, open_decompressed, read_lines
from hankelspan.formats.ids import have_ids
from hankelspan.formats.reader import File, Part, Reader, ReadingReport, parse_records
from hankelspan.formats.records import Document, Needs, Record
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.options.reading import Reading
from hankelspan.sequences.shards import Shard, encode_shards, join_small_shards
from hankelspan.storage.backend import Backend
from hankelspan.storage.sources import Source
from hankelspan.tasks.work import Work

SHARD = 6_000_000  # bytes of a file, or symbols, in one shard


@dataclass(frozen=True)
class Pieces:
    """The checkpoints that a task has cut its input into, and how it read them.

    `counts` tallies oddities such as blank lines, and `found` says how a table was read. For an
    event log, the shards are followed by `counted` pieces that list the hashes of its case ids, and
    then by `timed` (0 or 1) with a sample of its cases and their times. Only store format 2 has
    `notes`.
    """

    pieces: list[str]
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    found: ReadingReport | None = None
    counted: int = 0
    timed: int = 0

    @property
    def shards(self) -> list[str]:
        """The names of the checkpoints that hold encoded sequences."""
        return self.pieces[: len(self.pieces) - self.counted - self.timed]

    @property
    def case_lists(self) -> list[str]:
        """The names of the checkpoints that list the hashes of an event log's case ids."""
        return self.pieces[len(self.shards) :][: self.counted]

    @property
    def timed_cases(self) -> list[str]:
        """The name of the checkpoint with a sample of an event log's cases and their times.

        It is in a list, which is empty if there is no such checkpoint.
        """
        return self.pieces[len(self.pieces) - self.timed :]


@dataclass(frozen=True)
class SettledLayout:
    """The layout detected in a table's first file, which all its reading tasks share."""

    layout: TableLayout


@dataclass(frozen=True)
class TableFiles:
    """The files of a table that one task reads: the first `count` of `sources`.

    The `first` task is given some later files too, to look ahead. `own` is how the run's first
    files were read, or None if these are the first.
    """

    sources: list[Source]
    count: int
    reading: Reading
    own: Reading | None
    first: bool = False

    def reader(self, work: Work, layout: TableLayout | None) -> Reader:
        """Return a `Reader` of these files, which assigns their columns the roles in `layout`.

        For the task that reads the table's `first` files, `layout` is ignored and detected anew.
        """
        files = files_of(self.sources, work.checkpoints.backend)
        return Reader(files, self.reading, Needs(own=self.own), None if self.first else layout)

    def parts(self, reader: Reader) -> Iterator[Part]:
        """Yield a `Part` (an open file and its column layout) for each of the first `count` files.

        `reader` opens them. Any later files are there only so that it can look ahead.
        """
        later = {source.name for source in self.sources[self.count :]}
        return takewhile(
            lambda part: not (part.document and part.document.name in later), reader.parts()
        )


def files_of(sources: Iterable[Source], backend: Backend) -> list[File]:
    """Return the sources as files that a `Reader` can open."""
    return [File(source.name, partial(source.open, backend)) for source in sources]


@dataclass(frozen=True)
class UnpackedBlock:
    """A block of whole lines of a decompressed file, as bytes."""

    block: Array


@dataclass
class _LineReader:
    """Encodes files of one sequence a line, block by block, tallying oddities in `counts`."""

    work: Work
    reading: Reading
    counts: Counter[str] = field(default_factory=Counter)

    def read_file(self, source: Source) -> Iterator[Shard]:
        """Yield the shards of a whole file, decompressing it if need be."""
        with (
            source.open(self.work.checkpoints.backend) as raw,
            open_decompressed(raw, source.name) as stream,
        ):
            for block in blocks_of(stream, SHARD):
                yield from self.read_block(source, block)

    def read_block(self, source: Source, block: bytes) -> list[Shard]:
        """Parse `block`, some lines of `source`, into shards: batches of encoded sequences.

        The file is opened too: its first lines say whether lines have ids, and only the whole file
        can give an error's line number.
        """
        ids = False
        if self.reading.format == "tokens":
            with self._document(source) as document:
                ids = have_ids(document.first_lines())
        try:
            return encode_block(block, source.name, self.reading, self.counts, ids)
        except InputError:
            with self._document(source) as document:
                deque(parse_records(document), maxlen=0)  # raises the same error, with its line
            raise

    def publish(self, shards: Iterable[Shard]) -> Pieces:
        """Store the shards as checkpoints, joining small neighbours.

        The result has their names, and the tallies of oddities met in reading, such as blank lines.
        """
        return Pieces(
            self.work.publish_pieces(join_small_shards(shards, SHARD)), counts=+self.counts
        )

    @contextmanager
    def _document(self, source: Source) -> Iterator[Document]:
        """Open the file as a document of decoded lines."""
        with source.open(self.work.checkpoints.backend) as raw:
            yield Document(
                source.name, read_lines(raw, source.name, self.reading.encoding), self.reading
            )


@dataclass(frozen=True)
class HashedFiles:
    """Some sources, with their digests."""

    sources: list[Source]


def hash_files(work: Work, sources: list[Source]) -> HashedFiles:
    """Measure and hash local files as they are now."""
    return HashedFiles([Source.of(source.name, Path(source.path)) for source in sources])


def read_files(work: Work, sources: list[Source], reading: Reading) -> Pieces:
    """Read whole files of any format, and store their sequences as shards."""
    if is_splittable(reading):
        lines = _LineReader(work, reading)
        return lines.publish(shard for source in sources for shard in lines.read_file(source))
    reader = Reader(files_of(sources, work.checkpoints.backend), reading)
    return _publish_records(work, reader, reader.records())


def read_whole(work: Work, sources: list[Source], reading: Reading) -> Shard:
    """Return the files' sequences as one shard, however large."""
    return Shard.join(
        list(encode_shards(Reader(files_of(sources, work.checkpoints.backend), reading).records()))
    )


def detect_layout(work: Work, files: TableFiles) -> SettledLayout:
    """Detect a table's layout from its first file, or refuse an empty file or a non-table."""
    first = next(files.reader(work, None).parts(), None)
    if first is None:
        raise InputError(f"{files.sources[0].name} is empty: it holds no sequences.")
    if first.layout is None:
        raise InputError(f"{files.sources[0].name} is not a table, but the corpus is one.")
    return SettledLayout(first.layout)


def read_table(work: Work, files: TableFiles, settled: str) -> Pieces:
    """Read a table whose rows are whole sequences, and store them as shards.

    `settled` names the layout that `detect_layout` found.
    """
    reader = files.reader(work, work.load(SettledLayout, settled).layout)
    return _publish_records(work, reader, reader.records_of(files.parts(reader)))


def _publish_records(work: Work, reader: Reader, records: Iterable[Record]) -> Pieces:
    """Encode and store records as shards; return their list, with what `reader` detected."""
    pieces = work.publish_pieces(join_small_shards(encode_shards(records), SHARD))
    return Pieces(pieces, counts=+reader.counts, found=reader.found if reader.layout else None)


def read_range(work: Work, source: Source, start: int, stop: int, reading: Reading) -> Pieces:
    """Read the lines that begin at a byte in [start, stop), and store them as shards.

    If the file proves to be compressed, though its name is plain, the first range reads all of it.
    """
    with source.open(work.checkpoints.backend) as stream:
        if compression_of(stream):
            return Pieces([]) if start else read_files(work, [source], reading)
        lines, parts = _LineReader(work, reading), math.ceil((stop - start) / SHARD)
        edges = (start + (stop - start) * part // parts for part in range(parts + 1))
        blocks = (block_between(stream, *edge) for edge in pairwise(edges))
        return lines.publish(shard for block in blocks for shard in lines.read_block(source, block))


def unpack(work: Work, source: Source) -> Pieces:
    """Decompress a file, store its lines in blocks as checkpoints, and return their names.

    That cannot be done in parallel, so the parsing is left to other tasks.
    """
    with (
        source.open(work.checkpoints.backend) as raw,
        open_decompressed(raw, source.name) as stream,
    ):
        blocks = (np.frombuffer(block, np.uint8) for block in blocks_of(stream, SHARD))
        return Pieces(work.publish_pieces(map(UnpackedBlock, blocks)))


def read_unpacked(work: Work, source: Source, piece: str, reading: Reading) -> Pieces:
    """Parse one block that `unpack` has stored, and store its sequences as shards."""
    lines = _LineReader(work, reading)
    return lines.publish(lines.read_block(source, work.load(UnpackedBlock, piece).block.tobytes()))
