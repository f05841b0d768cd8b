"""XES event logs (IEEE 1849) as tables: a row for each event, with its trace's attributes."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import NoReturn
from xml.parsers import expat

from hankelspan.errors import InputError, option
from hankelspan.formats.records import OPENING, Document, FileFormat, excerpt
from hankelspan.formats.tables.delimited import write_log
from hankelspan.formats.tables.table import ACTIVITY, CASE, LIFECYCLE, NO_EVENT, TIME, Row, Table

_CHUNK = 1 << 20  # bytes parsed before the finished traces are given out
_DEEPEST = 1000
_LONGEST = 16 << 20  # bytes from one element to the next

Attributes = dict[str, str]
_Event = tuple[int, Attributes]


def xes_table(document: Document) -> Table:
    """The attributes of the first events are the columns, and a trace's begin with `case:`."""
    events = _Log(document).events()
    first = list(islice(events, OPENING))
    keys = chain([CASE, ACTIVITY, TIME, LIFECYCLE], *(attributes for _, attributes in first))
    header = [key for key in dict.fromkeys(keys) if key != NO_EVENT]

    def row(line: int, event: Attributes) -> Row:
        if NO_EVENT in event:
            return line, [
                event.get(key, "" if key.startswith("case:") else NO_EVENT) for key in header
            ]
        return line, [event.get(key, "") for key in header]

    def rows(_: Collection[int]) -> Iterator[Row]:
        return (row(*event) for event in chain(first, events))

    opening = [row(*event) for event in first]
    line = first[0][0] if first else 1
    return Table("xes", f"{document.name}, line", header, len(header), line, opening, rows)


class _Log:
    """Only the attributes directly inside a trace or an event are its own; nested ones are not."""

    def __init__(self, document: Document) -> None:
        self._document, encoding = document, document.reading.encoding
        self._parser = parser = expat.ParserCreate(None if encoding == "utf-8" else encoding)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = self._doctype
        self._depth = self._checksum = 0
        self._own: Attributes = {}  # of the element whose children are at the depth `_within`
        self._within = 0
        self._globals: dict[str, Attributes] = {"trace": {}, "event": {}}
        self._trace: _Event | None = None
        self._events: list[_Event] = []  # of that trace
        self._finished: list[_Event] = []
        self._names = Counter[str]()

    def events(self) -> Iterator[_Event]:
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
        try:
            self._parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            advice = f"If its encoding is not the one that it states, give {option('encoding')}."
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
            self._own[fields["key"]] = unicodedata.normalize("NFC", fields.get("value", "").strip())
        elif depth <= 3:
            self._open(tag.rpartition(":")[2], fields)
        elif depth > _DEEPEST:
            self._refuse(f"elements are nested over {_DEEPEST:,} deep. Is a closing tag missing?")

    def _open(self, tag: str, fields: Attributes) -> None:
        depth, line = self._depth, self._parser.CurrentLineNumber
        if depth == 1 and tag != "log":
            self._refuse(
                f"an XES file begins with <log>, not {excerpt(tag)}. Check {option('format')}."
            )
        elif depth == 2 and tag == "trace":
            self._own, self._within = self._defaults("trace"), 3
            self._trace = line, self._own
        elif depth == 2 and tag == "global":
            self._own, self._within = self._globals.get(fields.get("scope", "event"), {}), 3
        elif depth == 3 and tag == "event" and self._trace:
            self._own, self._within = self._defaults("event"), 4
            self._events.append((line, self._own))
        elif tag in ("event", "trace"):
            self._refuse(f"this <{tag}> is out of place. A log holds traces, and a trace events.")

    def _defaults(self, scope: str) -> Attributes:
        """A log's defaults are placeholders, such as `__INVALID__`, but for the transition's."""
        kept = (
            self._globals[scope].keys() - {TIME} if self._document.reading.verbatim else {LIFECYCLE}
        )
        return {key: value for key, value in self._globals[scope].items() if key in kept}

    def _end(self, _: str) -> None:
        self._depth = depth = self._depth - 1
        if depth == 2 and self._within == 4 and self._trace:
            self._own, self._within = self._trace[1], 3
        elif depth == 1:
            if self._trace:
                self._finish(*self._trace)
            self._trace, self._events, self._within = None, [], 0

    def _finish(self, line: int, attributes: Attributes) -> None:
        """A trace is a case of its own even if it has no name, or that of another in its file. What
        tells it apart then follows a NUL, and is not shown."""
        own = {f"case:{key}": value for key, value in attributes.items()}
        name = attributes.get(ACTIVITY, "")
        self._names[name] += 1
        if not name or self._names[name] > 1:
            own[CASE] = f"{name}\0{self._document.name} {self._checksum} {self._names[name]}"
        self._finished += [
            (n, event | own) for n, event in self._events or [(line, {NO_EVENT: ""})]
        ]

    def _refuse(self, problem: str) -> NoReturn:
        raise self._document.error(self._parser.CurrentLineNumber, problem)


XES = FileFormat(
    None,
    write_log,
    r"\.xes$",
    magic=rb"(\xef\xbb\xbf)?\s*(<!--.*?-->\s*|<\?[^>]*>\s*)*+<(!DOCTYPE )?(\w+:)?log[\s>/\[]",
)
