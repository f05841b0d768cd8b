"""Read a stream whose rows are the interleaved events of many cases."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.formats.reader import Part, Reader
from hankelspan.formats.records import Document, Line, Needs
from hankelspan.formats.tables import durations, times
from hankelspan.formats.tables.cases import date_orders
from hankelspan.formats.tables.delimited import later_table
from hankelspan.formats.tables.dialects import Dialect
from hankelspan.formats.tables.events import TIME_ADVICE, EventReader, Events, Spellings
from hankelspan.formats.tables.headers import named_columns
from hankelspan.formats.tables.layout import TableLayout, find_layout
from hankelspan.formats.tables.table import Row, Table
from hankelspan.formats.tables.typed import json_table
from hankelspan.learners.detector.following import EventRow
from hankelspan.options.reading import LOGS, Reading
from hankelspan.streams.arrivals import BadLines, is_text
from hankelspan.streams.sequences import NAME, stream_records

_SEPARATORS = re.compile(r"[,;\t|]")
_MOST_HELD = 10  # lines that may be a title or a header, and wait for the first row of data


def stream_events(
    batches: Iterator[list[Line]], asked: Reading, needs: Needs, bad: BadLines
) -> Iterator[list[EventRow]]:
    """Yield the events in each batch of lines, without waiting for later ones.

    They are rows of a table with a header, JSON objects, or rows of id, event and any time. Lines
    of any other format are sequences, which continue the case of their id if they have one.
    """
    held: list[Line] = []
    part = None
    for lines in batches:
        held += lines
        opening = [line for line in held if line[1].strip() and is_text(line)]
        if lines and (part := _event_table(opening, asked, needs)):
            break
        telling = opening[:1] if needs.format in LOGS else opening[-1:]
        if len(opening) > _MOST_HELD or not all(_may_be_header(x, needs) for _, x in telling):
            break
    if part and part.table and part.layout:
        table = _EventTable(part.layout, needs)
        first = part.table.line if part.table.skipped else 0  # below any title
        rest = chain([[line for line in held if line[0] >= first]], batches)
        yield from (bad.read(lines, table.rows) for lines in rest)
    elif not _is_only_header(held, needs):
        for records in stream_records(chain([held], batches), asked, needs, bad):
            yield [EventRow(record.line, record.name, record.symbols) for record in records]


def _cells(line: str) -> list[str]:
    """Split a line roughly into cells, at any usual separator."""
    return [cell.strip(' "') for cell in _SEPARATORS.split(line)]


def _may_be_header(line: str, needs: Needs) -> bool:
    """Return whether a line has no digit or known symbol, and could head a table."""
    cells = _cells(line)
    is_data = re.search(r"\d|^\s*[\[{]", line) or needs.knows(line)
    return (
        (len(cells) > 1 or needs.format in LOGS)
        and not is_data
        and needs.alphabet.isdisjoint(cells)
    )


def _is_only_header(lines: list[Line], needs: Needs) -> bool:
    """Return whether the lines of a stream that has ended are just a header."""
    filled = [line for _, line in lines if line.strip()]
    return len(filled) == 1 and _may_be_header(filled[0], needs)


def _event_table(opening: list[Line], asked: Reading, needs: Needs) -> Part | None:
    """Return a stream's first lines as a table if they are rows of events, or else None.

    If the lines cannot be parsed together, subsets are tried, since one of them may be bad.
    """
    needs = replace(needs, events=True)
    for lines in (opening, opening[:2], opening[:3:2], opening[:1], opening[1:3]):
        with suppress(InputError):
            part = Reader([], asked, needs).part(Document(NAME, lines, asked))
            layout = part.layout if part else None
            if layout and layout.row == "event" and (layout.header or named_columns(asked)):
                return part
    return None if named_columns(asked) else _positional_table(opening, asked, needs)


def _positional_table(opening: list[Line], asked: Reading, needs: Needs) -> Part | None:
    """Detect a headerless stream whose columns are id, event and optional time.

    Returns a `Part` with the column layout and a one-row table, both made from the first such row
    among the `opening` lines, or None if there is no such row.
    """
    for number, line in opening[:_MOST_HELD]:
        if not (dialect := _positional_dialect(line, needs)):
            continue
        rows = dialect.sample([(number, line)])
        header = ["id", "event", "time"][: len(rows[0][1])]
        time = "time" if len(header) > 2 and asked.time_column is None else ""
        reading = replace(asked, id_column="id", column="event", time_column=time)
        first: list[Row] = [(number, list(rows[0][1]))]
        table = Table("csv", f"{NAME}, line", header, len(header), number, first, _no_rows, dialect)
        layout = find_layout(table, reading, needs)
        clock = layout.known_clock and replace(layout.known_clock, column="time")
        return Part(None, table, replace(layout, known_clock=clock))
    return None


def _no_rows(_: Collection[int]) -> Iterator[Row]:
    """Return an empty iterator, as the row reader of a table built only to detect its columns."""
    return iter(())


def _positional_dialect(line: str, needs: Needs) -> Dialect | None:
    """Return the CSV dialect that splits `line` into id, event and optional time, or None.

    The cells must also look like an event: the model knows the second, the third is a time, or the
    first has a digit. A line of JSON, or one that the model knows whole, gives None. A space counts
    as a separator only if the model was trained on an event log, since other models read lines of
    tokens.
    """
    if line.lstrip()[0] in "[{" or needs.knows(line):
        return None
    for separator in "\t,;|" + " " * (needs.format in LOGS):
        dialect = Dialect.of(separator, [line])
        cells = next((cells for _, cells in dialect.sample([(1, line)])), [])
        if len(cells) not in (2, 3):
            continue
        timed = len(cells) == 3 and times.kind_of_column("time", cells[2:], None)
        named = needs.format != "chars" and separator != " " and re.search(r"\d", cells[0])
        tokens = needs.format == "tokens" and needs.knows(cells[1])
        if cells[1] in needs.alphabet or tokens or timed or named:
            return dialect
    return None


class _EventTable:
    """Parses batches of lines as parts of one table of events."""

    def __init__(self, layout: TableLayout, needs: Needs) -> None:
        """Prepare to parse a stream's rows with the column `layout` found in its first lines.

        One candidate time column, if there is any, is chosen, and every row must then have a time.
        """
        self._needs = replace(needs, events=True)
        if layout.clocks:
            index = durations.known_index(layout) or 0
            clock, unit = layout.clocks[index], layout.units[index]
            roles = replace(layout.roles, time=clock)
            layout = replace(layout, roles=roles, clocks=[clock], units=[unit])
        self._layout = layout
        self._spellings = [Spellings() for _ in layout.clocks]
        self._kinds: set[int] = set()  # of the times so far: one at most
        own = needs.own
        # A model of lines has no symbol with a space, so a cell may hold several of its symbols.
        self._split = own.format if own and not own.id_column else None

    def rows(self, lines: list[Line]) -> Iterator[EventRow]:
        """Yield the event of each row among `lines`, or raise an `InputError` if one is bad."""
        layout, document = self._layout, Document(NAME, lines, self._layout.reading)
        if not document.first_lines():
            return
        if not layout.dialect:
            table = json_table(document, document)
        elif later := later_table(document, self._needs, layout):
            table = later
        else:
            raise InputError(f"this is not a row of the table, which has {layout.width} columns.")
        names: dict[int, str] = {}
        reader = EventReader(len(layout.clocks), names)
        for events in reader.read(table, layout.adapt(table, self._needs)):
            cells = [self._symbols(cell) for cell in events.alphabet]
            columns = events.lines, events.cases, events.symbols, self._seconds(events, reader)
            for line, case, code, seconds in zip(*(c.tolist() for c in columns), strict=True):
                yield EventRow(line, names[case], cells[code], seconds)
        if table.skipped:  # as a title, units or a total
            raise InputError("this is not a row of events.")

    def _symbols(self, cell: str) -> list[str]:
        """Return the symbols in a row's event `cell`: by default, the whole cell as one symbol.

        It is split into tokens or characters if the model's training data was split that way.
        """
        return {"tokens": cell.split(), "chars": list(cell)}.get(self._split or "", [cell])

    def _seconds(self, events: Events, reader: EventReader) -> Array:
        """Return each event's time in seconds, or all NaN if the table has no time column.

        The order of day and month is that of the stream's dates so far, or else the model's. If it
        is still ambiguous, raise an `InputError` if times are needed, and otherwise return all NaN.
        Times that contradict the earlier ones, in that order or in kind (with a zone, without one,
        or numbers), raise an `InputError` too.
        """
        if not self._layout.clocks:
            return np.full(len(events), np.nan)
        seen = [self._spellings[0] | reader.spellings[0]]
        if seen[0].day_first and seen[0].month_first:
            raise InputError(f"the day and the month have changed places. {TIME_ADVICE}")
        if len(kinds := self._kinds.union(events.kinds[:, 0].tolist())) > 1:
            raise InputError(
                "the time is of another kind than those before it. Write all with a zone, without "
                "one, or as numbers."
            )
        self._spellings, self._kinds = seen, kinds
        sides = date_orders(durations.with_known_order(self._layout, seen)[0])
        if len(sides) > 1 and events.swaps.any():
            if not self._needs.timed:
                return np.full(len(events), np.nan)
            raise InputError(
                f"the date could be day-first or month-first. Give {option('time_format')}."
            )
        seconds = durations.timer_of(self._layout, 0, sides).seconds(events)
        assert seconds is not None
        return seconds
