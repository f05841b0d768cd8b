"""Read a stream that has a sequence on each line."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

from hankelspan.formats.files import STDIN, binary_format, lines_of, open_decompressed
from hankelspan.formats.ids import have_ids
from hankelspan.formats.reader import File, Reader, parse_records
from hankelspan.formats.records import Document, Line, Needs, Record, format_of
from hankelspan.options.reading import Reading
from hankelspan.paths import as_path
from hankelspan.streams.arrivals import BadLines, is_text, ready_batches

NAME = "standard input"


@contextmanager
def standard_input(asked: Reading) -> Iterator[Iterator[list[Line]] | File]:
    """Yield standard input: a `File` if its format is binary, or else batches of its lines.

    It is decompressed if need be. Each batch holds the lines that have arrived so far.
    """
    with open_decompressed(as_path(STDIN), NAME, logs=True) as stream:
        if binary_format(NAME, stream, asked.format):
            yield File.at(stream, NAME)
        else:
            yield ready_batches(lines_of(stream, NAME, asked.encoding, lenient=True))


def stream_records(
    batches: Iterator[list[Line]], asked: Reading, needs: Needs, bad: BadLines
) -> Iterator[Iterable[Record]]:
    """Yield the records of each batch of lines, without waiting for later ones.

    `asked` is the user's reading options, `needs` what the model expects, and `bad` handles
    malformed lines. The first batch decides the format. If a sequence can span lines in that
    format, all the remaining input is yielded as one batch.
    """
    reader, reading = Reader([], asked, needs), None

    def parse(lines: list[Line]) -> Iterable[Record]:
        """Return the records of some lines, in the format that has been decided."""
        if reading:
            return _parse_singly(Document(NAME, lines, reading), needs)
        return reader.records_of(filter(None, [reader.part(Document(NAME, lines, asked))]))

    for lines in batches:
        document = Document(NAME, filter(is_text, lines), asked)
        if not (reading or reader.layout) and (part := reader.part(document)):
            if (
                part.layout.row == "event"
                if part.layout
                else not format_of(document.reading).splits
            ):
                rest = (bad.read(batch, list) for batch in chain([lines], batches))
                whole = Reader([], asked, needs)
                first = whole.part(Document(NAME, chain.from_iterable(rest), asked))
                yield whole.records(filter(None, [first]))
                return
            reading = None if part.layout else document.reading
        yield bad.read(lines, parse)


def _parse_singly(document: Document, needs: Needs) -> Iterator[Record]:
    """Yield the record of each line as soon as it is read, without looking at the next.

    A line with exactly one comma, after a single word, is read as "id,sequence". If some symbol of
    the model contains a comma, this applies only when the first lines seem to begin with ids.
    """
    commas = any("," in symbol for symbol in needs.alphabet)
    ids = not commas or have_ids(document.first_lines())
    for number, line in document.lines:
        named = ids and bool(re.fullmatch(r"\s*[^\s,]+,[^,]*", line))
        yield from parse_records(
            Document(document.name, [(number, line)], document.reading, ids=named)
        )
