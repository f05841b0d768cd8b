"""XES event logs (IEEE 1849) as tables: a row for each event, with its trace's attributes."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import NoReturn
from xml.parsers import expat

from hankelspan.errors import InputError, option
from hankelspan.formats.records import CHECK_FORMAT, OPENING, Document, FileFormat, excerpt
from hankelspan.formats.tables.delimited import write_log
from hankelspan.formats.tables.table import ACTIVITY, CASE, LIFECYCLE, NO_EVENT, TIME, Row, Table

_CHUNK = 1 << 20  # bytes parsed before the finished traces are given out
_DEEPEST = 1000
_LONGEST = 16 << 20  # bytes from one element to the next
_MAGIC = rb"(\xef\xbb\xbf)?\s*(<!--.*?-->\s*|<\?[^>]*>\s*)*+<(!DOCTYPE )?(\w+:)?log[\s>/\[]"

Attributes = dict[str, str]
_Event = tuple[int, Attributes]


def xes_table(document: Document) -> Table:
    """Open an XES log as a table with a row for each event.

    The columns are the case, activity, timestamp and lifecycle transition, and then the other
    attributes of the first events and of their traces. A trace attribute's name has the prefix
    `case:`. A trace without events gets one row, whose activity is `NO_EVENT`.
    """
    events = _XesParser(document).events()
    first = list(islice(events, OPENING))
    keys = chain([CASE, ACTIVITY, TIME, LIFECYCLE], *(attributes for _, attributes in first))
    header = [key for key in dict.fromkeys(keys) if key != NO_EVENT]

    def row(line: int, event: Attributes) -> Row:
        """Return an event's row. That of a trace without events is filled with `NO_EVENT`."""
        if NO_EVENT in event:
            event = {key: NO_EVENT for key in header if not key.startswith("case:")} | event
        return line, [event.get(key, "") for key in header]

    def rows(_: Collection[int]) -> Iterator[Row]:
        """Yield a row for each event."""
        return (row(*event) for event in chain(first, events))

    opening = [row(*event) for event in first]
    line = first[0][0] if first else 1
    return Table("xes", f"{document.name}, line", header, len(header), line, opening, rows)


class _XesParser:
    """Parses XES with expat. A trace or an event has only the attributes directly inside it."""

    def __init__(self, document: Document) -> None:
        """Set up expat for the document's stream of bytes, without reading any yet."""
        self._document, encoding = document, document.reading.encoding
        self._parser = parser = expat.ParserCreate(None if encoding == "utf-8" else encoding)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = self._doctype
        self._depth = self._checksum = 0
        self._top: Attributes = {}  # of the open element, whose children are at the depth `_within`
        self._within = 0
        self._globals: dict[str, Attributes] = {"trace": {}, "event": {}}
        self._trace: _Event | None = None
        self._events: list[_Event] = []  # of that trace
        self._finished: list[_Event] = []
        self._names = Counter[str]()

    def events(self) -> Iterator[_Event]:
        """Yield each event's line and attributes, with those of its trace."""
        assert self._document.stream is not None
        chunk, fed = b" ", 0
        while chunk:
            chunk = self._document.stream.read(_CHUNK)
            self._checksum = self._checksum or zlib.crc32(chunk)
            self._feed(chunk)
            if (fed := fed + len(chunk)) - self._parser.CurrentByteIndex > _LONGEST:
                self._refuse(f"a tag or a comment runs on for over {_LONGEST:,} bytes. Close it.")
            finished, self._finished = self._finished, []
            yield from finished

    def _feed(self, chunk: bytes) -> None:
        """Parse the next bytes. An empty chunk ends the file."""
        try:
            self._parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            advice = f"If its encoding is not the one that it states, give {option('encoding')}."
            advice = advice if chunk else "Is the file cut short?"
            problem = f"this is not well-formed XML: {expat.ErrorString(error.code)}. {advice}"
            raise self._document.error(problem, error.lineno) from None
        except InputError:
            raise
        except (LookupError, ValueError) as error:
            self._refuse(f"its encoding cannot be read ({error}). Save the file as UTF-8.")

    def _doctype(self, _: str, system: str | None, __: str | None, has_subset: int) -> None:
        """Refuse a DOCTYPE that could declare entities, which XES does not use."""
        if system or has_subset:
            self._refuse("a DOCTYPE's entities are never expanded. Write them out, and remove it.")

    def _start(self, tag: str, fields: Attributes) -> None:
        """Handle a start tag: record an attribute, or open an element."""
        self._depth = depth = self._depth + 1
        if depth == self._within and "key" in fields and not tag.endswith("event"):
            self._top[fields["key"]] = unicodedata.normalize("NFC", fields.get("value", "").strip())
        elif depth <= 3:
            self._open(tag.rpartition(":")[2], fields)
        elif depth > _DEEPEST:
            self._refuse(f"elements are nested over {_DEEPEST:,} deep. Is a closing tag missing?")

    def _open(self, tag: str, fields: Attributes) -> None:
        """Begin the element `tag`, with the XML attributes `fields`, and refuse one out of place.

        A trace, an event or the <global> defaults becomes the holder of the attributes that follow.
        """
        depth, line = self._depth, self._parser.CurrentLineNumber
        if depth == 1 and tag != "log":
            self._refuse(f"an XES file begins with <log>, not {excerpt(tag)}. {CHECK_FORMAT}")
        elif depth == 2 and tag == "trace":
            self._top, self._within = self._defaults("trace"), 3
            self._trace = line, self._top
        elif depth == 2 and tag == "global":
            self._top, self._within = self._globals.get(fields.get("scope", "event"), {}), 3
        elif depth == 3 and tag == "event" and self._trace:
            self._top, self._within = self._defaults("event"), 4
            self._events.append((line, self._top))
        elif tag in ("event", "trace"):
            self._refuse(f"this <{tag}> is out of place. A log holds traces, and a trace events.")

    def _defaults(self, scope: str) -> Attributes:
        """Return the default attributes that the log's <global> declares for a trace or event.

        `scope` says which. Only the default of the lifecycle transition is kept, since the others
        are placeholders. With the reading option `verbatim`, all but the timestamp are kept.
        """
        defaults = self._globals[scope]
        kept = defaults.keys() - {TIME} if self._document.reading.verbatim else {LIFECYCLE}
        return {key: value for key, value in defaults.items() if key in kept}

    def _end(self, _: str) -> None:
        """Handle an end tag: go back to the trace after an event, or finish the trace."""
        self._depth = depth = self._depth - 1
        if depth == 2 and self._within == 4 and self._trace:
            self._top, self._within = self._trace[1], 3
        elif depth == 1:
            if self._trace:
                self._finish(*self._trace)
            self._trace, self._events, self._within = None, [], 0

    def _finish(self, line: int, attributes: Attributes) -> None:
        """Queue the events of the trace that began at `line`, each with the trace's `attributes`.

        A trace without events gets one placeholder. A missing or repeated name is made unique by a
        suffix after a NUL, which is never shown.
        """
        case = {f"case:{key}": value for key, value in attributes.items()}
        name = attributes.get(ACTIVITY, "")
        self._names[name] += 1
        if not name or self._names[name] > 1:
            case[CASE] = f"{name}\0{self._document.name} {self._checksum} {self._names[name]}"
        events = self._events or [(line, {NO_EVENT: ""})]
        self._finished += [(number, event | case) for number, event in events]

    def _refuse(self, problem: str) -> NoReturn:
        """Raise an error at the parser's current line."""
        raise self._document.error(problem, self._parser.CurrentLineNumber)


XES = FileFormat(None, write_log, r"\.xes$", magic=_MAGIC)
