"""Read a file of lines in blocks, each of which a task can encode alone."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO, cast

import numpy as np

from hankelspan import limits
from hankelspan.compiled import Array, kernel
from hankelspan.formats.files import lines_of
from hankelspan.formats.reader import parsed
from hankelspan.formats.records import Document, format_named
from hankelspan.formats.shards import Shard, encoded, sorted_alphabet
from hankelspan.options.reading import Reading

_SMALL = 1 << 14  # bytes; for fewer, the parser is as quick
_BYTEWISE = re.compile(
    r"utf-8|ascii|iso8859-\d+|cp125\d"
)  # a line end is never part of a character


def splits(reading: Reading) -> bool:
    lines = format_named(reading).splits and not reading.of_table
    return lines and bool(_BYTEWISE.fullmatch(reading.encoding))


def blocks_of(stream: BinaryIO, size: int) -> Iterator[bytes]:
    """Whole lines, `size` bytes at a time or a little more."""
    text = io.BufferedReader(cast(io.RawIOBase, stream))
    while block := text.read(size):
        yield block + _rest_of_line(text, block[-1:])
    text.detach()


def block_between(stream: BinaryIO, start: int, stop: int) -> bytes:
    """The lines that begin at a byte in [start, stop)."""
    stream.seek(max(start - 1, 0))
    text = io.BufferedReader(cast(io.RawIOBase, stream))
    start += len(_rest_of_line(text, text.read(1))) if start else 0
    block = text.read(max(stop - start, 0))
    block += _rest_of_line(text, block[-1:]) if block else b""
    text.detach()
    return block


def _rest_of_line(text: "io.BufferedReader[io.RawIOBase]", last: bytes) -> bytes:
    """What follows the byte `last` in its line. Of a line past the limit, enough to refuse it."""
    pieces, size = list[bytes](), 0
    while last not in b"\r\n" and size <= 4 * limits.SEQUENCE_LENGTH + 4:
        ahead = text.peek()
        end = re.search(rb"[\r\n]", ahead)
        pieces.append(text.read(end.end() if end else len(ahead)))
        last, size = pieces[-1][-1:], size + len(pieces[-1])
    return b"".join(pieces) + (text.read(1) if last == b"\r" and text.peek()[:1] == b"\n" else b"")


def encode_block(
    block: bytes, name: str, reading: Reading, counts: Counter[str], ids: bool = False
) -> list[Shard]:
    """Errors number the block's lines from 1. `ids` says whether the file's lines begin with
    one."""
    plain = reading.format == "chars" and not reading.keep_blank and len(block) > _SMALL
    if plain and (shard := _characters(block, reading.encoding, counts)):
        return [shard]
    document = Document(name, lines_of(io.BytesIO(block), name, reading.encoding), reading, ids=ids)
    shards = list(encoded(parsed(document)))
    counts.update(document.counts)
    return shards


def _characters(block: bytes, encoding: str, counts: Counter[str]) -> Shard | None:
    """What the `chars` parser would give, with no Python for each line. None where it is needed:
    for anything that it refuses or skips, and for a byte order mark inside the block."""
    if block.isascii():
        points = np.frombuffer(block, np.uint8)
    else:
        try:
            text = unicodedata.normalize("NFC", block.decode(encoding).removeprefix("\ufeff"))
        except UnicodeError:
            return None
        if "\ufeff" in text:
            return None
        points = np.frombuffer(text.encode("utf-32-le"), "<u4")
    spaces = np.array([chr(point).isspace() for point in range(min(int(points.max()), 0x3000) + 1)])
    kept, sequences, longest, blank, padded = _lines(points, np.append(spaces, False))
    if b"\0" in block or b"\x1a" in block or longest > limits.SEQUENCE_LENGTH or not sequences:
        return None
    counts.update(blank=blank, padded=padded)
    table = _present(kept, np.zeros(int(points.max()) + 1, points.dtype))
    alphabet = sorted_alphabet(map(chr, np.flatnonzero(table[1:]) + 1))
    table[[0, *map(ord, alphabet)]] = np.arange(len(alphabet) + 1)
    text_ = _translated(kept, table).astype(np.min_scalar_type(len(alphabet)), copy=False)
    return Shard(text_, alphabet, sequences, len(kept) - sequences - 1, longest)


@kernel
def _lines(points: Array, spaces: Array) -> tuple[Array, int, int, int, int]:
    """Code points laid out as a `Corpus.text`, without blank lines; then how many lines are kept,
    the longest, how many are blank, and how many end in white space."""
    kept, size, first = np.zeros(len(points) + 2, points.dtype), np.uint64(1), 0
    sequences = longest = blank = padded = 0
    while first < len(points):
        last = np.uint64(first)
        while last < np.uint64(len(points)) and points[last] != 10 and points[last] != 13:
            kept[size + last - np.uint64(first)] = points[last]
            last += np.uint64(1)
        end = filled = int(np.int64(last))
        while filled > first and spaces[min(points[filled - 1], len(spaces) - 1)]:
            filled -= 1
        if filled > first:
            kept[int(np.int64(size)) + end - first] = 0
            size += np.uint64(end - first + 1)
            sequences, longest = sequences + 1, max(longest, end - first)
        blank, padded = blank + (filled == first), padded + (first < filled < end)
        first = end + 1 + (end + 1 < len(points) and points[end] == 13 and points[end + 1] == 10)
    return kept[:size], sequences, longest, blank, padded


@kernel
def _present(points: Array, table: Array) -> Array:
    for point in points:
        table[point] = 1
    return table


@kernel
def _translated(points: Array, table: Array) -> Array:
    """In place; NumPy would first widen every index to 64 bits."""
    for i in range(len(points)):
        points[i] = table[points[i]]
    return points
