"""Read a file of lines in blocks, each of which a task can encode alone."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO, cast

import numpy as np

from hankelspan import limits
from hankelspan.compiled import Array
from hankelspan.formats.files import lines_of
from hankelspan.formats.reader import parse_records
from hankelspan.formats.records import Document, format_of
from hankelspan.options.reading import Reading
from hankelspan.sequences.shards import Shard, encode_lines, encode_shards

_SMALL = 1 << 14  # bytes; for fewer, the parser is as quick
_BYTEWISE = re.compile(r"utf-8|ascii|iso8859-\d+|cp125\d")  # no character holds a line end's byte


def is_splittable(reading: Reading) -> bool:
    """Return whether files of this format and encoding can be parsed in separate line blocks."""
    lines = format_of(reading).splits and not reading.of_table
    return lines and bool(_BYTEWISE.fullmatch(reading.encoding))


def blocks_of(stream: BinaryIO, size: int) -> Iterator[bytes]:
    """Yield whole lines, `size` bytes at a time or a little more."""
    text = io.BufferedReader(cast(io.RawIOBase, stream))
    while block := text.read(size):
        yield block + _rest_of_line(text, block[-1:])
    text.detach()


def block_between(stream: BinaryIO, start: int, stop: int) -> bytes:
    """Return the whole lines that begin at a byte in [start, stop), as undecoded bytes."""
    stream.seek(max(start - 1, 0))
    text = io.BufferedReader(cast(io.RawIOBase, stream))
    start += len(_rest_of_line(text, text.read(1))) if start else 0
    block = text.read(max(stop - start, 0))
    block += _rest_of_line(text, block[-1:]) if block else b""
    text.detach()
    return block


def _rest_of_line(text: "io.BufferedReader[io.RawIOBase]", last: bytes) -> bytes:
    """Read to the end of the current line, and return those bytes with the line end.

    `last` is the byte that was read last. Of an overlong line, only enough is read to refuse it.
    """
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
    """Parse a block of lines from the file `name`, and return its sequences as encoded shards.

    `counts` gains the numbers of "blank" lines and of "padded" ones, which end in white space.
    `ids` says whether the file's lines begin with an id. Errors number the block's lines from 1.
    """
    plain = reading.format == "chars" and not reading.keep_blank and len(block) > _SMALL
    points = _code_points(block, reading.encoding) if plain else None
    if points is not None and (result := encode_lines(points)):
        shard, blank, padded = result
        counts.update(blank=blank, padded=padded)
        return [shard]
    lines = lines_of(io.BytesIO(block), name, reading.encoding)
    return list(encode_shards(parse_records(Document(name, lines, reading, counts, ids))))


def _code_points(block: bytes, encoding: str) -> Array | None:
    """Decode `block`, and return its NFC-normalised code points as an array.

    Returns None if it needs the line-by-line reader: it cannot be decoded, or holds a NUL, a
    Ctrl-Z, or a byte-order mark after its start.
    """
    if b"\0" in block or b"\x1a" in block:
        return None
    if block.isascii():
        return np.frombuffer(block, np.uint8)
    try:
        text = unicodedata.normalize("NFC", block.decode(encoding).removeprefix("\ufeff"))
    except UnicodeError:
        return None
    return None if "\ufeff" in text else np.frombuffer(text.encode("utf-32-le"), "<u4")
