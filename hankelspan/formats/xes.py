"""XES event logs (IEEE 1849), streamed: a trace is a case, and its events are the symbols."""

import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NoReturn
from xml.parsers import expat

from hankelspan import limits
from hankelspan.errors import InputError
from hankelspan.formats.eventlog import write_log
from hankelspan.formats.logs import ACTIVITY, LIFECYCLE, OPTIONS, TIME, Columns, note_phases
from hankelspan.formats.ordering import Timeline, Times
from hankelspan.formats.records import Document, FileFormat, Record, excerpt

_CHUNK = 1 << 20  # bytes parsed before the finished traces are given out
_DEEPEST = 1000
_LONGEST = 16 << 20  # bytes from one element to the next

Attributes = dict[str, str]


@dataclass
class _Trace:
    line: int
    attributes: Attributes = field(default_factory=dict)
    events: list[str] = field(default_factory=list)
    times: Times = field(default_factory=lambda: ([], []))


class _Log:
    """Only the attributes directly inside a trace or an event are its own; nested ones are not."""

    def __init__(self, document: Document) -> None:
        self._document, self._timeline = document, Timeline(document)
        encoding = document.reading.encoding
        self._parser = parser = expat.ParserCreate(None if encoding == "utf-8" else encoding)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = self._doctype
        self._depth = self._event_line = 0
        self._own: Attributes = {}  # of the element whose children are at the depth `_within`
        self._within = 0
        self._globals: dict[str, Attributes] = {"trace": {}, "event": {}}
        self._trace: _Trace | None = None
        self._finished: list[_Trace] = []
        self._columns: Columns | None = None
        self._phases: set[str] = set()
        self._told: set[str] = set()

    def records(self, stream: BinaryIO) -> Iterator[Record]:
        chunk, fed = b" ", 0
        while chunk:
            self._feed(chunk := stream.read(_CHUNK))
            if (fed := fed + len(chunk)) - self._parser.CurrentByteIndex > _LONGEST:
                self._refuse(f"a tag or a comment runs on for over {_LONGEST:,} bytes. Close it.")
            yield from self._flush()
        note_phases(self._document, self._phases, self._columns.event if self._columns else ())

    def _feed(self, chunk: bytes) -> None:
        try:
            self._parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            advice = "If its encoding is not the one that it states, give --encoding."
            advice = advice if chunk else "Is the file cut short?"
            problem = f"this is not well-formed XML: {expat.ErrorString(error.code)}. {advice}"
            raise self._document.error(error.lineno, problem) from None
        except InputError:
            raise
        except (LookupError, ValueError) as error:
            self._refuse(f"its encoding cannot be read ({error}). Save the file as UTF-8.")

    def _doctype(self, _: str, system: str | None, __: str | None, has_subset: int) -> None:
        if system or has_subset:
            self._refuse(
                "a DOCTYPE can declare entities, which XES does not use and which are never "
                "expanded. Remove it, and write their text in place."
            )

    def _start(self, tag: str, fields: Attributes) -> None:
        self._depth = depth = self._depth + 1
        if depth == self._within and "key" in fields and not tag.endswith("event"):
            self._own[fields["key"]] = fields.get("value", "")
        elif depth <= 3:
            self._open(tag.rpartition(":")[2], fields)
        elif depth > _DEEPEST:
            self._refuse(f"elements are nested over {_DEEPEST:,} deep. Is a closing tag missing?")

    def _open(self, tag: str, fields: Attributes) -> None:
        depth, line = self._depth, self._parser.CurrentLineNumber
        if depth == 1 and tag != "log":
            self._refuse(f"an XES file begins with <log>, not {excerpt(tag)}. Check --format.")
        elif depth == 2 and tag == "trace":
            self._trace = _Trace(line)
            self._own, self._within = self._trace.attributes, 3
        elif depth == 2 and tag == "global":
            self._own, self._within = self._globals.get(fields.get("scope", "event"), {}), 3
        elif depth == 3 and tag == "event" and self._trace:
            self._own, self._within, self._event_line = {}, 4, line
        elif tag in ("event", "trace"):
            self._refuse(f"this <{tag}> is out of place. A log holds traces, and a trace events.")

    def _end(self, _: str) -> None:
        self._depth = depth = self._depth - 1
        if depth == 2 and self._within == 4 and self._trace:
            self._add(self._trace, self._event_line, self._own)
            self._own, self._within = self._trace.attributes, 3
        elif depth == 1:
            self._finished += [self._trace] if self._trace else []
            self._trace, self._within = None, 0

    def _add(self, trace: _Trace, line: int, event: Attributes) -> None:
        columns = self._columns = self._columns or self._choose(trace, event)
        parts = [
            event.get(key, "").strip() or self._default("event", key, line, event)
            for key in columns.event
        ]
        trace.events.append(sys.intern(unicodedata.normalize("NFC", "+".join(parts))))
        if len(trace.events) > limits.SEQUENCE_LENGTH:
            self._refuse(f"a trace has over {limits.SEQUENCE_LENGTH:,} events, the limit.")
        if columns.time and (columns.time in event or columns.time != TIME):
            now = self._timeline.read(line, event.get(columns.time))
            trace.times[0].append(now.day_first)
            trace.times[1].append(now.month_first)
        if LIFECYCLE in event and len(self._phases) < 100:
            self._phases.add(event[LIFECYCLE])

    def _choose(self, trace: _Trace, event: Attributes) -> Columns:
        """As for the log's table, in which a trace's attributes begin with `case:`."""
        own = [ACTIVITY, *trace.attributes, *self._globals["trace"]]
        keys = [ACTIVITY, TIME, LIFECYCLE, *event, *self._globals["event"]]
        columns = Columns.among([*keys, *(f"case:{key}" for key in own)], self._document.reading)
        return (
            columns._replace(time=TIME) if self._document.reading.time_column is None else columns
        )

    def _default(self, scope: str, key: str, line: int, own: Attributes) -> str:
        if not (value := self._globals[scope].get(key, "").strip()):
            keys = ", ".join(map(excerpt, list(own)[:20])) or "none"
            flag = "--column" if scope == "event" else "--id-column or --label-column"
            problem = f"the {scope} has no {key!r}; its attributes are {keys}. Check {flag}."
            raise self._document.error(line, problem)
        self._tell(
            line, f"the {scope} has no {key!r}, and takes the log's default, {excerpt(value)}."
        )
        return value

    def _flush(self) -> Iterator[Record]:
        traces, self._finished = self._finished, []
        timed = [trace for trace in traces if len(trace.times[0]) == len(trace.events)]
        found = self._timeline.ordered([(trace.events, trace.times) for trace in timed])
        for trace, events in zip(timed, found, strict=True):
            if events != trace.events:
                self._tell(trace.line, "the trace goes back in time; events are put in its order.")
            trace.events = events
        for trace in traces:
            if 0 < len(trace.times[0]) < len(trace.events):
                self._tell(trace.line, "a trace with times on only some events is read as listed.")
            columns = self._columns or self._choose(trace, {})
            named = columns.case not in (None, f"case:{ACTIVITY}")
            name = self._value(trace, columns.case) if named else trace.attributes.get(ACTIVITY)
            yield Record(trace.line, trace.events, name, self._value(trace, columns.label))

    def _value(self, trace: _Trace, column: str | None) -> str | None:
        if column is None:
            return None
        own = trace.attributes
        key = column if column in own else column.removeprefix("case:")
        value = own.get(key, "").strip() or self._default("trace", key, trace.line, own)
        return unicodedata.normalize("NFC", value)

    def _tell(self, line: int, finding: str) -> None:
        if finding not in self._told:
            self._told.add(finding)
            self._document.note(line, finding)

    def _refuse(self, problem: str) -> NoReturn:
        raise self._document.error(self._parser.CurrentLineNumber, problem)


def _parse(document: Document) -> Iterator[Record]:
    assert document.stream is not None
    return _Log(document).records(document.stream)


XES = FileFormat(
    _parse,
    write_log,
    r"\.xes$",
    options=OPTIONS,
    magic=rb"(\xef\xbb\xbf)?\s*(<!--.*?-->\s*|<\?[^>]*>\s*)*+<(!DOCTYPE )?(\w+:)?log[\s>/\[]",
)
