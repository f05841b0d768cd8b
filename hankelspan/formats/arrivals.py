"""Lines of standard input as they arrive, for a command that answers each at once."""

import queue
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from threading import Thread
from typing import TypeVar

from hankelspan.formats.files import decompressed, lines_of, unlined_format
from hankelspan.formats.ids import have_ids
from hankelspan.formats.reader import File, Reader, parsed
from hankelspan.formats.records import Document, Needs, Record, format_named
from hankelspan.formats.tables.rows import sequence_records
from hankelspan.options.reading import Reading

T = TypeVar("T")

_MOST = 5000  # items in a batch
_PATIENCE = 0.05  # seconds that the first batch waits for the lines that show a file's layout


def arriving(items: Iterable[T]) -> Iterator[list[T]]:
    """Batches of all that has come, which is one item while the source is the slower side."""
    arrived: queue.Queue[T | Exception] = queue.Queue(_MOST)

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()
    patience = _PATIENCE
    while True:
        batch, last = list[T](), arrived.get()
        with suppress(queue.Empty):
            while not isinstance(last, Exception):
                batch.append(last)
                if len(batch) == _MOST:
                    break
                last = arrived.get(timeout=patience if len(batch) < 20 else 0)
        patience = 0
        if batch:
            yield batch
        if isinstance(last, StopIteration):
            return
        if isinstance(last, Exception):
            raise last


def followed(path: Path, asked: Reading, needs: Needs) -> Iterator[Iterable[Record]]:
    """Batches of records, none of which waits for a line that has not been written yet. The first
    shows the layout. Formats that spread a sequence over lines are read whole."""
    name, reader = File.at(path).name, Reader([], asked, needs)
    with decompressed(path, name, logs=True) as stream:
        if unlined_format(name, stream, asked):
            yield Reader([File.at(stream, name)], asked, needs).records()
            return
        batches, split = arriving(lines_of(stream, name, asked.encoding)), None
        for lines in batches:
            document = Document(name, lines, asked)
            if split:
                yield _each_alone(document, split, needs)
            elif part := reader.part(document):
                format = format_named(document.reading)
                if part.layout.row == "event" if part.layout else not format.splits:
                    whole = Reader([], asked, needs)
                    rest = Document(name, chain(lines, chain.from_iterable(batches)), asked)
                    yield whole.records(filter(None, [whole.part(rest)]))
                elif part.table and part.layout:
                    yield sequence_records(part.table, part.layout)
                else:
                    yield _each_alone(document, split := document.reading, needs)


def _each_alone(document: Document, reading: Reading, needs: Needs) -> Iterator[Record]:
    """Where no symbol holds a comma, a line shows by itself whether it begins with an id."""
    commas = any("," in symbol for symbol in needs.alphabet)
    ids = not commas or have_ids(document.first_lines())
    for number, line in document.lines:
        named = ids and bool(re.fullmatch(r"\s*[^\s,]+,[^,]*", line))
        yield from parsed(Document(document.name, [(number, line)], reading, ids=named))
