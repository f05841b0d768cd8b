"""Read files as sequences. Every job and every format goes through `Reader`."""

import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple, Self, TypeVar

from hankelspan.errors import InputError, option
from hankelspan.formats import tagged
from hankelspan.formats.files import STDIN, binary_format, lines_of, open_decompressed, plain_name
from hankelspan.formats.identify import binary_table, identify
from hankelspan.formats.records import OPENING, Document, Needs, Record, format_of
from hankelspan.formats.tables import cases
from hankelspan.formats.tables.delimited import later_table
from hankelspan.formats.tables.durations import Timer, choose_timer, with_known_order
from hankelspan.formats.tables.events import TIME_ADVICE, EventReader, Events
from hankelspan.formats.tables.headers import named_columns
from hankelspan.formats.tables.layout import TableLayout, find_layout
from hankelspan.formats.tables.rows import sequence_records
from hankelspan.formats.tables.table import LIFECYCLE, Table
from hankelspan.options.reading import Reading

T = TypeVar("T")
_SKIPS = 5  # skipped rows that a summary names


class File(NamedTuple):
    """An input file: what messages call it, and how to get at its bytes."""

    name: str
    open: Callable[[], AbstractContextManager[Path | BinaryIO]]

    @classmethod
    def at(cls, path: Path | BinaryIO, name: str | None = None) -> Self:
        """Return the file at a path or in an open stream. By default, the path is its name."""
        default = "standard input" if str(path) == STDIN else str(path)
        return cls(name or default, lambda: nullcontext(path))


@dataclass(frozen=True)
class ReadingReport:
    """How files were read: the reading that a model keeps, each role's column, and skipped rows."""

    reading: Reading
    columns: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


class Part(NamedTuple):
    """One identified file: a `table` with its layout, or else lines in the document's format."""

    document: Document | None
    table: Table | None = None
    layout: TableLayout | None = None


class Reader:
    """Reads files as one corpus, or as one table. With a `layout`, they continue its table."""

    def __init__(
        self,
        files: Iterable[File],
        asked: Reading,
        needs: Needs | None = None,
        layout: TableLayout | None = None,
    ) -> None:
        """Prepare to read `files` with the options `asked`, without opening any yet.

        `needs` has the job's labels and any model's reading options, whose `time_format` and
        `verbatim` are inherited. With a `layout`, the files continue a table that was laid out
        before.
        """
        self.needs, self.layout = needs or Needs(), layout
        if asked.tagged and self.needs.labels is None:
            self.needs = replace(self.needs, labels=tagged.TagLabels(), use="required")
        if model := self.needs.own:
            asked = replace(asked, time_format=asked.time_format or model.time_format)
            asked = replace(asked, verbatim=asked.verbatim or model.verbatim)
        self._files, self._asked = iter(files), asked
        self.counts = Counter[str]()  # of blank and of padded lines
        self._waiting = deque[tuple[Document, Table | None, ExitStack]]()  # opened, not yet read
        self._lines: Reading | None = None  # the reading of the first file that is not a table
        self._name = ""  # of the first file
        self._skipped: list[str] = []
        self._order, self._phased = cases.Order(), False  # of a log's events
        self._timer = Timer()

    @property
    def found(self) -> ReadingReport:
        """How the files were read. It is complete once they all have been."""
        if self.layout is None:
            return ReadingReport(self._lines or self._asked)
        return report_reading(self.layout, self._skipped, self._order, self._phased, self._timer)

    def records(self, parts: Iterable[Part] | None = None) -> Iterator[Record]:
        """Yield the sequences of the files, or of `parts`. Tagged ones are (input, tag) pairs.

        Raises `InputError` if there are none.
        """
        if self._asked.tagged:
            return (sentence.record() for sentence in self.sentences(parts))
        return self._read(self.records_of, parts)

    def sentences(self, parts: Iterable[Part] | None = None) -> Iterator[tagged.Sentence]:
        """Yield the sentences of tagged files, or of `parts`."""
        return self._read(partial(tagged.sentences, needs=self.needs), parts)

    def table_parts(self, table: Table) -> Iterator[Part]:
        """Detect the column roles of an in-memory table, and yield both together as one `Part`.

        The table is a data frame, for example. An empty one yields nothing.
        """
        self._name = table.origin.rpartition(",")[0]
        if table.opening:
            self.layout = find_layout(table, self._asked, self.needs)
            yield Part(None, table, self.layout)
            self._skipped += table.skipped

    def parts(self) -> Generator[Part, None, None]:
        """Open each file in turn, detect its format, and yield it as a `Part` if it holds data.

        A file stays open until the next is asked for.
        """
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
        """Detect a file's format and any table's columns, and return it as a `Part`.

        `table` is given for XES and Parquet, which are opened as tables. The first table sets
        `layout`. Return None if the file holds no data.
        """
        document.reading = self._asked
        if table is None:
            if document.complete and not (document.first_lines() or self._asked.keep_blank):
                document.counts["blank"] += len(document.opening)
                return None
            if isinstance(identity := self._identify(document), str):
                return self._lines_part(document, identity)
            table = identity
            table.add_folder_columns(document.name)
        for _, later in self._following(document) if document.stream else ():
            if later is None or later.header != table.header or len(table.opening) >= OPENING:
                break
            table.opening = [*table.opening, *later.opening][:OPENING]
        if table.opening and self.layout:
            return Part(document, table, self.layout.adapt(table, self.needs))
        if table.opening:
            self.layout = find_layout(table, self._asked, self.needs)
            return Part(document, table, self.layout)
        if line := next((line for line, cells in table.rows(range(table.width)) if cells), None):
            raise table.error(f"the first {OPENING:,} lines hold no row. Remove those.", line)
        return None

    def _identify(self, document: Document) -> Table | str:
        """Detect a file's format: return a `Table` if it is one, and otherwise the format's name.

        The first file's format is preferred. A short file is judged together with the first lines
        of later ones, so a table reads alike wherever it was cut into files.
        """
        first, needs = self.layout, self.needs
        if first and (table := later_table(document, needs, first)):
            return table
        later = (other for other, _ in self._following(document))
        lines = (line for each in chain([document], later) for _, line in each.opening)
        ahead = Document(document.name, enumerate(lines, 1), document.reading)
        earlier = needs.own or (first.remembered if first else self._lines)
        return identify(document, ahead, replace(needs, own=earlier))

    def _lines_part(self, document: Document, format: str) -> Part:
        """Wrap a non-tabular file in a `Part`, and set it to be parsed as `format`.

        If the data is for a trained model that read the same format, the options `keep_blank` and
        CoNLL-U's `column` default to that model's. The first such file's options are kept for the
        report of what was read.
        """
        asked, model = self._asked, self.needs.own
        if model and model.format == format:
            column = asked.column or (model.column if format == "conllu" else None)
            asked = replace(asked, keep_blank=asked.keep_blank or model.keep_blank, column=column)
        document.reading = replace(asked, format=format)
        self._lines = self._lines or document.reading
        return Part(document)

    def records_of(self, parts: Iterable[Part]) -> Iterator[Record]:
        """Yield the untagged sequences in `parts`. Unlike `records`, allow there to be none."""
        for is_log, run in groupby(parts, lambda part: part.layout and part.layout.row == "event"):
            if is_log:
                yield from self._cases(run)
                continue
            for document, table, layout in run:
                if table and layout:
                    yield from sequence_records(table, layout)
                elif document:
                    yield from parse_records(document)

    def _cases(self, parts: Iterable[Part]) -> Iterator[Record]:
        """Yield a record for each case of the event log in `parts`, with its events in order.

        The whole log is held in memory, at about 50 bytes an event.
        """
        layout, names = self.layout, dict[int, str]()
        assert layout
        reader = EventReader(len(layout.clocks), names)
        batches = [b for _, table, its in parts if table and its for b in reader.read(table, its)]
        if not batches:
            return
        events = cases.by_case(Events.join(batches))
        batches.clear()
        steps = [cases.steps_of(events, clock) for clock in range(len(layout.clocks))]
        spellings = with_known_order(layout, reader.spellings)
        self._order = cases.choose_order(layout, spellings, steps)
        self._timer = choose_timer(layout, spellings, steps, self._order)
        if self._timer.problem and self.needs.timed:
            raise InputError(f"{self._timer.problem} {TIME_ADVICE}")
        self._phased = len(reader.phases) > 1
        log = cases.Cases.of(events, self._order, self._phased)
        if self.needs.own is None:
            cases.check_cases(self._name, layout, len(log.firsts), len(events), log.alphabet)
        yield from log.records(names, self._timer.seconds(log.events))

    def _read(
        self, read: Callable[[Iterable[Part]], Iterator[T]], parts: Iterable[Part] | None
    ) -> Iterator[T]:
        """Yield the items of `read(parts)`, raising an `InputError` if there are none.

        If `parts` is None, the reader's own files are opened and passed to `read`.
        """
        item, files = None, self.parts()
        try:
            for item in read(files if parts is None else parts):
                yield item
        except InputError as error:
            files.throw(error)  # so that the open file can report damage as the real cause
        if item is None:
            raise InputError(f"{self._name} is empty: it holds no sequences.")

    def _open_next(self) -> bool:
        """Open the next file and add it to those waiting. Return False if there is none."""
        if (file := next(self._files, None)) is None:
            return False
        closing = self._stack.enter_context(ExitStack())
        source = closing.enter_context(file.open())
        stream = closing.enter_context(open_decompressed(source, file.name, logs=True))
        asked, table = self._asked, None
        if format := binary_format(file.name, stream, asked.format):
            document = Document(file.name, (), asked, stream=stream)
            table = binary_table(document, format)
            table.add_folder_columns(file.name)
            document.complete = len(table.opening) < OPENING
        else:
            document = Document(file.name, lines_of(stream, file.name, asked.encoding), asked)
        if document.complete:
            closing.close()
        self._waiting.append((document, table, closing))
        return True

    def _following(self, document: Document) -> Iterator[tuple[Document, Table | None]]:
        """Yield the next files, whose first lines help to detect a short first file's format.

        Each is (document, table), where only XES and Parquet have a table. Files are yielded while
        they have the first's suffix (any, if that is a number such as `.1`), and the one before was
        short enough to be sampled whole. Nothing is yielded once the format is known.
        """
        suffix = PurePath(plain_name(document.name)).suffix
        numbered = re.fullmatch(r"\.\d+", suffix)
        for index in range(OPENING if self.layout is None and self._lines is None else 0):
            if not document.complete or not (index < len(self._waiting) or self._open_next()):
                return
            document, table, _ = self._waiting[index]
            if not numbered and PurePath(plain_name(document.name)).suffix != suffix:
                return
            yield document, table


def report_reading(
    layout: TableLayout, skipped: list[str], order: cases.Order, phased: bool, timer: Timer
) -> ReadingReport:
    """Return the report of how a table was read: its options, columns and skipped rows.

    `order` gives the time column that sorted the events, and `phased` says that symbols include the
    lifecycle transition (such as "start"). Both are known only once the whole log has been read.
    `timer` says how the events' durations were read, or why they could not be.
    """
    reading = replace(layout.remembered, clock=timer.clock)
    if timer.problem:
        skipped = [f"the durations, since {timer.problem.removesuffix('.')}", *skipped]
    if phased:
        reading = replace(reading, column=f"{reading.column}+{LIFECYCLE}")
    if order.clock is not None:
        reading = replace(reading, time_column=cases.clock_name(layout, order.clock))
    more = [f"{len(skipped) - _SKIPS:,} more"] if len(skipped) > _SKIPS else []
    return ReadingReport(
        reading, replace(layout, remembered=reading).columns, skipped[:_SKIPS] + more
    )


def parse_records(document: Document) -> Iterator[Record]:
    """Yield the records of a document that is not a table, in its reading's format."""
    parse, origin = format_of(document.reading).parse, f"{document.name}, line"
    assert parse
    return (Record(*record[:4], origin) for record in parse(document))


def read_records(path: Path | BinaryIO, name: str, reading: Reading) -> Iterator[Record]:
    """Yield the sequences of one file, which messages call `name`."""
    return Reader([File.at(path, name)], reading).records()


def settle_reading(files: list[File], asked: Reading) -> Reading:
    """Detect the files' format, and return the options `asked` with it filled in.

    Files are examined up to the first table, and refused if those differ in format. For JSON
    objects the symbols' column is filled in too, since only that shows that they are a table.
    """
    examples: dict[str, str] = {}  # a file of each format
    for document, table, layout in Reader(files, asked).parts():
        assert document
        if table and examples:
            examples[table.format] = document.name
            break
        if table and layout:
            format = asked.format or (layout.remembered.format if asked.tagged else table.format)
            keyed = format == "jsonl" and not (asked.tagged or named_columns(asked))
            column = layout.remembered.column if keyed else asked.column
            return replace(asked, format=format, column=column)
        examples.setdefault(str(document.reading.format), document.name)
    if len(examples) > 1:
        listed = " and ".join(f"{name} ({format})" for format, name in examples.items())
        raise InputError(f"The files have different formats: {listed}. Give {option('format')}.")
    default = asked.format or ("columns" if asked.tagged else "chars")
    return replace(asked, format=next(iter(examples), default))
