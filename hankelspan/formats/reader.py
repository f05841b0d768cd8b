"""Read files as sequences. This is the one way in, for every job and every format."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple, TypeVar
from urllib.parse import unquote

from hankelspan.errors import InputError, option
from hankelspan.formats import tagged
from hankelspan.formats.files import STDIN, decompressed, lines_of, plain_name, unlined_format
from hankelspan.formats.identify import binary_table, identify
from hankelspan.formats.records import OPENING, Document, Needs, Record, format_named
from hankelspan.formats.tables.cases import (
    Cases,
    Order,
    by_case,
    check_cases,
    choose_order,
    clock_name,
    steps_of,
)
from hankelspan.formats.tables.delimited import continued
from hankelspan.formats.tables.events import EventReader, Events
from hankelspan.formats.tables.headers import flagged
from hankelspan.formats.tables.layout import TableLayout, find_layout
from hankelspan.formats.tables.rows import sequence_records
from hankelspan.formats.tables.table import LIFECYCLE, Row, Table
from hankelspan.options.reading import Reading

T = TypeVar("T")
_SKIPS = 5  # that a summary names


class File(NamedTuple):
    """What messages call a file, and how to get at its bytes."""

    name: str
    open: Callable[[], AbstractContextManager[Path | BinaryIO]]

    @classmethod
    def at(cls, path: Path | BinaryIO, name: str | None = None) -> File:
        own = "standard input" if str(path) == STDIN else str(path)
        return cls(name or own, lambda: nullcontext(path))


@dataclass(frozen=True)
class Found:
    """How files were read: what a model remembers of that, the column of each role, and what was
    skipped as no data."""

    reading: Reading
    columns: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


class Part(NamedTuple):
    """One file, which is lines in its reading's format unless it has a `table`."""

    document: Document | None
    table: Table | None = None
    layout: TableLayout | None = None


class Reader:
    """Several files are one corpus, and several tables one table.

    With a `layout`, the files are later parts of the table that it was found in.
    """

    def __init__(
        self, files: Iterable[File], asked: Reading, needs: Needs | None = None,
        layout: TableLayout | None = None,
    ) -> None:  # fmt: skip
        self.needs, self.layout, self.counts = needs or Needs(), layout, Counter[str]()
        if asked.tagged and self.needs.labels is None:
            self.needs = replace(self.needs, labels=tagged.Tags(), use="required")
        own = self.needs.own or asked
        time_format, verbatim = asked.time_format or own.time_format, asked.verbatim or own.verbatim
        self._asked = replace(asked, time_format=time_format, verbatim=verbatim)
        self._files, self._waiting = iter(files), deque[tuple[Document, Table | None, ExitStack]]()
        self._lines: Reading | None = None  # of the first file that is no table
        self._order, self._phased, self._name, self._skipped = Order(), False, "", list[str]()

    @property
    def found(self) -> Found:
        if self.layout is None:
            return Found(self._lines or self._asked)
        return found_in(self.layout, self._skipped, self._order, self._phased)

    def records(self, parts: Iterable[Part] | None = None) -> Iterator[Record]:
        """Each sequence; in tagged text, of (input, tag) pairs. A corpus without any is refused."""
        if self._asked.tagged:
            return (sentence.record() for sentence in self.sentences(parts))
        return self._read(self.records_of, parts)

    def sentences(self, parts: Iterable[Part] | None = None) -> Iterator[tagged.Sentence]:
        return self._read(partial(tagged.sentences, needs=self.needs), parts)

    def of_table(self, table: Table) -> Iterator[Part]:
        """The parts of a table that is in no file."""
        self._name = table.origin.rpartition(",")[0]
        if table.opening:
            self.layout = find_layout(table, self._asked, self.needs)
            yield Part(None, table, self.layout)
            self._skipped += table.skipped

    def parts(self) -> Generator[Part, None, None]:
        """Each is open until the next is asked for."""
        with ExitStack() as self._stack:
            while self._waiting or self._open_next():
                document, table, closing = self._waiting.popleft()
                self._name = self._name or document.name
                with closing:
                    if (part := self.part(document, table)) is not None:
                        yield part
                        self._skipped += part.table.skipped if part.table else []
                self.counts.update(document.counts)

    def part(self, document: Document, table: Table | None = None) -> Part | None:
        """None for a file that holds nothing to settle a layout by."""
        document.reading = self._asked
        if table is None:
            if document.complete and not (document.first_lines() or self._asked.keep_blank):
                document.counts["blank"] += len(document.opening)
                return None
            if isinstance(found := self._identified(document), str):
                return self._of_lines(document, found)
            _add_folder_columns(table := found, document.name)
        if self.layout is None:
            self._extend_opening(table, document)
        if table.opening and self.layout:
            return Part(document, table, self.layout.adapted(table, self.needs))
        if table.opening:
            self.layout = find_layout(table, self._asked, self.needs)
            return Part(document, table, self.layout)
        for number, _ in (row for row in table.rows(range(table.width)) if row[1]):
            raise table.error(
                f"no row stands in the first {OPENING:,} lines. Remove those.", number
            )
        return None

    def _identified(self, document: Document) -> Table | str:
        """A later file is read as the first was, where it can be."""
        first, needs = self.layout, self.needs
        if first and first.dialect and not document.signatures():
            width = first.width - first.added
            if table := continued(document, needs, first.header[:width], width, first.dialect):
                return table
        own = needs.own or (first.remembered if first else self._lines)
        return identify(document, self._ahead(document), replace(needs, own=own))

    def _of_lines(self, document: Document, format: str) -> Part:
        asked, own = self._asked, self.needs.own
        if own and own.format == format:
            column = asked.column or (own.column if format == "conllu" else None)
            asked = replace(asked, keep_blank=asked.keep_blank or own.keep_blank, column=column)
        document.reading = replace(asked, format=format)
        self._lines = self._lines or document.reading
        return Part(document)

    def records_of(self, parts: Iterable[Part]) -> Iterator[Record]:
        """The untagged sequences of some parts, which may hold none."""
        for of_events, run in groupby(
            parts, lambda part: bool(part.layout and part.layout.row == "event")
        ):
            if of_events:
                yield from self._cases(run)
                continue
            for document, table, layout in run:
                if table and layout:
                    yield from sequence_records(table, layout)
                elif document:
                    yield from parsed(document)

    def _cases(self, parts: Iterable[Part]) -> Iterator[Record]:
        """The whole log is held, at about 50 bytes an event."""
        layout, names = self.layout, dict[int, str]()
        assert layout
        reader = EventReader(len(layout.clocks), names)
        batches = [b for _, table, own in parts if table and own for b in reader.read(table, own)]
        if not batches:
            return
        events = by_case(Events.join(batches))
        batches.clear()
        steps = [steps_of(events, clock) for clock in range(len(layout.clocks))]
        self._order = choose_order(layout, reader.spellings, steps)
        self._phased = len(reader.phases) > 1
        cases = Cases.of(events, self._order, self._phased)
        if self.needs.own is None:
            check_cases(self._name, layout, len(cases.firsts), len(events), cases.alphabet)
        yield from cases.records(names)

    def _read(
        self, read: Callable[[Iterable[Part]], Iterator[T]], parts: Iterable[Part] | None
    ) -> Iterator[T]:
        """A refusal passes through the open file, in case damage to that is its cause."""
        item, own = None, self.parts()
        try:
            for item in read(own if parts is None else parts):
                yield item
        except InputError as error:
            own.throw(error)
        if item is None:
            raise InputError(f"{self._name} is empty: it holds no sequences.")

    def _open_next(self) -> bool:
        if (file := next(self._files, None)) is None:
            return False
        closing, asked, table = self._stack.enter_context(ExitStack()), self._asked, None
        stream = closing.enter_context(
            decompressed(closing.enter_context(file.open()), file.name, logs=True)
        )
        if format := unlined_format(file.name, stream, asked):
            document = Document(file.name, (), asked, stream=stream)
            table = binary_table(document, format)
            _add_folder_columns(table, file.name)
            document.complete = len(table.opening) < OPENING
        else:
            document = Document(file.name, lines_of(stream, file.name, asked.encoding), asked)
        if document.complete:
            closing.close()
        self._waiting.append((document, table, closing))
        return True

    def _following(self, document: Document) -> Iterator[tuple[Document, Table | None]]:
        """The next files of the same kind, for as long as those before them have been seen
        whole."""
        suffix = PurePath(plain_name(document.name)).suffix
        for place in range(OPENING if self.layout is None and self._lines is None else 0):
            if not document.complete or not (place < len(self._waiting) or self._open_next()):
                return
            document, table, _ = self._waiting[place]
            numbered = re.fullmatch(r"\.\d+", suffix)
            if not numbered and PurePath(plain_name(document.name)).suffix != suffix:
                return
            yield document, table

    def _ahead(self, document: Document) -> Document:
        """The document's opening, filled up from the files after it, so that a table reads alike
        wherever it was cut into files."""
        later = (line for other, _ in self._following(document) for _, line in other.opening)
        lines = chain((line for _, line in document.opening), later)
        return Document(document.name, enumerate(lines, 1), document.reading)

    def _extend_opening(self, table: Table, document: Document) -> None:
        for _, other in self._following(document) if document.stream else ():
            if other is None or other.header != table.header or len(table.opening) >= OPENING:
                return
            table.opening = [*table.opening, *other.opening][:OPENING]


def found_in(layout: TableLayout, skipped: list[str], order: Order, phased: bool) -> Found:
    """With the transitions and the time that the whole log has settled."""
    reading = layout.remembered
    if phased:
        reading = replace(reading, column=f"{reading.column}+{LIFECYCLE}")
    if order.clock is not None:
        reading = replace(reading, time_column=clock_name(layout, order.clock))
    more = [f"{len(skipped) - _SKIPS:,} more"] * (len(skipped) > _SKIPS)
    return Found(reading, replace(layout, remembered=reading).columns, skipped[:_SKIPS] + more)


def parsed(document: Document) -> Iterator[Record]:
    """The records of a document that is no table, in its reading's format."""
    parse = format_named(document.reading).parse
    assert parse
    origin = f"{document.name}, line"
    return (Record(*record[:4], origin) for record in parse(document))


def read_records(path: Path | BinaryIO, name: str, reading: Reading) -> Iterator[Record]:
    return Reader([File.at(path, name)], reading).records()


def settled(files: list[File], asked: Reading) -> Reading:
    """`asked` with the format that the files have, and with a column if only that shows a table."""
    reader, formats = Reader(files, asked), dict[str, str]()
    for document, table, layout in reader.parts():
        assert document
        if table and layout:
            if formats:
                formats[table.format] = document.name
                break
            format = asked.format or (
                "columns" if asked.tagged and table.format != "jsonl" else table.format
            )
            keyed = format == "jsonl" and not (asked.tagged or flagged(asked))
            return replace(
                asked, format=format, column=layout.remembered.column if keyed else asked.column
            )
        formats.setdefault(str(document.reading.format), document.name)
    if len(formats) > 1:
        examples = " and ".join(f"{name} ({format})" for format, name in formats.items())
        raise InputError(f"The files have different formats: {examples}. Give {option('format')}.")
    return replace(
        asked, format=next(iter(formats), asked.format or ("columns" if asked.tagged else "chars"))
    )


def _add_folder_columns(table: Table, name: str) -> None:
    """A partitioned table has a folder `key=value` for each value of a column that its files
    lack."""
    pairs = (re.fullmatch(r"([^=]+)=(.*)", part) for part in PurePath(name).parent.parts)
    added = {unquote(m[1]): unquote(m[2]) for m in pairs if m and not table.places(unquote(m[1]))}
    if not (added and table.header):
        return
    values = ["" if value == "__HIVE_DEFAULT_PARTITION__" else value for value in added.values()]
    width, rows = table.width, table.rows

    def widened(needed: Collection[int]) -> Iterator[Row]:
        own = rows({place for place in needed if place < width})
        return ((number, cells and [*cells[:width], *values]) for number, cells in own)

    table.opening = [(number, [*cells[:width], *values]) for number, cells in table.opening]
    table.header, table.rows = [*table.header, *added], widened
    table.width, table.added = len(table.header), len(added)
