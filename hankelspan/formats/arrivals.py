"""Read lines of standard input as they arrive, for a command that answers each at once."""

import queue
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from threading import Thread

from hankelspan.formats.files import binary_format, lines_of, open_decompressed
from hankelspan.formats.ids import have_ids
from hankelspan.formats.reader import File, Reader, parse_records
from hankelspan.formats.records import Document, Line, Needs, Record, format_of
from hankelspan.formats.tables.rows import sequence_records
from hankelspan.options.reading import Reading

_BATCH = 5000  # lines
_PATIENCE = 0.05  # seconds that the first batch waits for each of 20 lines, to show the layout


def _ready_batches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Read `lines` in a thread, and yield batches of those that have arrived so far.

    A slow source gives single lines. Only the first batch waits briefly for more, so that the
    format can be detected from it.
    """
    arrived: queue.Queue[Line | Exception] = queue.Queue(_BATCH)

    def read() -> None:
        """Queue every line, and then the exception that ended them."""
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()
    patience = _PATIENCE
    while True:
        batch, last = list[Line](), arrived.get()
        with suppress(queue.Empty):
            while not isinstance(last, Exception):
                batch.append(last)
                if len(batch) == _BATCH:
                    break
                last = arrived.get(timeout=patience if len(batch) < 20 else 0)
        patience = 0
        if batch:
            yield batch
        if isinstance(last, StopIteration):
            return
        if isinstance(last, Exception):
            raise last


def stream_records(path: Path, asked: Reading, needs: Needs) -> Iterator[Iterable[Record]]:
    """Yield batches of records without waiting for lines that have not been written yet.

    `asked` is the user's reading options, and `needs` what the model expects. The first batch
    decides the format. Binary formats, and those that spread a sequence over lines, are read whole.
    """
    name, reader = File.at(path).name, Reader([], asked, needs)
    with open_decompressed(path, name, logs=True) as stream:
        if binary_format(name, stream, asked.format):
            yield Reader([File.at(stream, name)], asked, needs).records()
            return
        batches, reading = _ready_batches(lines_of(stream, name, asked.encoding)), None
        for lines in batches:
            document = Document(name, lines, reading or asked)
            if reading:
                yield _parse_singly(document, needs)
            elif part := reader.part(document):
                format = format_of(document.reading)
                if part.layout.row == "event" if part.layout else not format.splits:
                    whole = Reader([], asked, needs)
                    rest = Document(name, chain(lines, chain.from_iterable(batches)), asked)
                    yield whole.records(filter(None, [whole.part(rest)]))
                elif part.table and part.layout:
                    yield sequence_records(part.table, part.layout)
                else:
                    reading = document.reading
                    yield _parse_singly(document, needs)


def _parse_singly(document: Document, needs: Needs) -> Iterator[Record]:
    """Yield the record of each line as soon as it is read, without looking at the next.

    A line with exactly one comma is an id and a sequence. If the model has a symbol that holds a
    comma, that is so only if the first lines look like ids.
    """
    commas = any("," in symbol for symbol in needs.alphabet)
    ids = not commas or have_ids(document.first_lines())
    for number, line in document.lines:
        named = ids and bool(re.fullmatch(r"\s*[^\s,]+,[^,]*", line))
        yield from parse_records(
            Document(document.name, [(number, line)], document.reading, ids=named)
        )
