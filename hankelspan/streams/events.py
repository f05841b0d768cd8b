"""Read a stream whose rows are the interleaved events of many cases."""

import re
from collections.abc import Iterator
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
from hankelspan.formats.tables.events import TIME_ADVICE, EventReader, Events, Spellings
from hankelspan.formats.tables.headers import named_columns
from hankelspan.formats.tables.layout import TableLayout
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

    If the lines are refused, fewer are tried, since one of them may be bad. Without a header or a
    flag, the columns are the id, the event and any time.
    """
    needs = replace(needs, events=True)
    readings = [asked]
    if not named_columns(asked) and (width := _positional_width(opening, needs)):
        time = "3" if width > 2 and asked.time_column is None else asked.time_column
        readings.append(replace(asked, id_column="1", column="2", time_column=time))
    for reading in readings:
        for lines in (opening, opening[:2], opening[:3:2], opening[:1], opening[1:3]):
            with suppress(InputError):
                part = Reader([], reading, needs).part(Document(NAME, lines, reading))
                layout = part.layout if part else None
                if layout and layout.row == "event" and (layout.header or named_columns(reading)):
                    return part
    return None


def _positional_width(opening: list[Line], needs: Needs) -> int:
    """Return the number of cells in the first line that looks like id, event and any time, or 0."""
    for _, line in opening[:_MOST_HELD]:
        cells = _cells(line)
        if len(cells) not in (2, 3) or line.lstrip()[0] in "[{" or needs.knows(line):
            continue
        timed = len(cells) == 3 and times.kind_of_column("time", cells[2:], None)
        named = needs.format != "chars" and re.search(r"\d", cells[0])
        tokens = needs.format == "tokens" and needs.knows(cells[1])
        if cells[1] in needs.alphabet or tokens or timed or named:
            return len(cells)
    return 0


class _EventTable:
    """Parses batches of lines as parts of one table of events."""

    def __init__(self, layout: TableLayout, needs: Needs) -> None:
        """Take the layout of the first lines. Any time column must then be filled."""
        self._needs = replace(needs, events=True)
        if layout.clocks:
            index = durations.known_index(layout) or 0
            clock, unit = layout.clocks[index], layout.units[index]
            roles = replace(layout.roles, time=clock)
            layout = replace(layout, roles=roles, clocks=[clock], units=[unit])
        self._layout = layout
        self._spellings = [Spellings() for _ in layout.clocks]
        own = needs.own
        # A model of lines has no symbol with a space, so a cell may hold several of its symbols.
        self._split = own.format if own and not own.id_column else None

    def rows(self, lines: list[Line]) -> Iterator[EventRow]:
        """Yield the event of each row among `lines`, or raise an `InputError` if one is bad."""
        asked = self._layout.reading
        part = Reader([], asked, self._needs, self._layout).part(Document(NAME, lines, asked))
        if part is None:
            return
        if not (part.table and part.layout):
            raise InputError("this is not a row of the table.")
        names: dict[int, str] = {}
        reader = EventReader(len(self._layout.clocks), names)
        for events in reader.read(part.table, part.layout):
            cells = [self._symbols(cell) for cell in events.alphabet]
            columns = events.lines, events.cases, events.symbols, self._seconds(events, reader)
            for line, case, code, seconds in zip(*(c.tolist() for c in columns), strict=True):
                yield EventRow(line, names[case], cells[code], seconds)
        if part.table.skipped:  # as a title, units or a total
            raise InputError("this is not a row of events.")

    def _symbols(self, cell: str) -> list[str]:
        """Return the symbols in a cell: itself, unless the model's corpus was lines to be split."""
        return {"tokens": cell.split(), "chars": list(cell)}.get(self._split or "", [cell])

    def _seconds(self, events: Events, reader: EventReader) -> Array:
        """Return the events' times, NaN without any. Ambiguous dates are refused if times matter.

        The order of day and month is that of the stream's dates so far, or else the model's.
        """
        if not self._layout.clocks:
            return np.full(len(events), np.nan)
        seen = [self._spellings[0] | reader.spellings[0]]
        if seen[0].day_first and seen[0].month_first:
            raise InputError(f"the day and the month have changed places. {TIME_ADVICE}")
        self._spellings = seen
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
