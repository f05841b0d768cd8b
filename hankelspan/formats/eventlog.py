"""Event logs: tables in which the rows that share an id form a sequence."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from hankelspan.errors import InputError
from hankelspan.formats.cases import reviewed
from hankelspan.formats.cells import (
    SEPARATORS,
    as_cell,
    folded,
    from_cell,
    holds_units,
    join_rows,
    reader,
    split_row,
)
from hankelspan.formats.logs import ACTIVITY, CASE, OPTIONS, Cases, Columns
from hankelspan.formats.records import Document, FileFormat, Record, Sample, excerpt

_OPEN_QUOTE = 'Is a quote left open? Close or remove it; inside quotes, write a quote as "".'


class _Row(NamedTuple):
    """A row's first line number, its cells, and its lines: several if a quoted cell has breaks."""

    number: int
    cells: list[str]
    lines: list[str]


class _Log:
    """The cases of the rows so far. Each row adds an event, is noted, or is refused by its line;
    only blank rows and repeated headers pass in silence."""

    def __init__(self, document: Document, separator: str, header: _Row) -> None:
        self._document, self._separator = document, separator
        self._columns = Columns.among(map(folded, header.cells), document.reading)
        self.cases = Cases(document, self._columns)
        self._folds: list[tuple[_Row, set[str], set[str]]] = []
        self._adopt(header)
        self._watch(header)

    def add(self, row: _Row, first: bool) -> None:
        cells = row.cells + [""] * (len(self._names) - len(row.cells))
        case, event = cells[self._case], cells[self._event]
        self._watch(row)
        if folded(event) in self._names and _is_header(self._document, cells):
            self._adopt(row)
        elif first and holds_units([case, event], cells):
            self._document.note(
                row.number, f"{excerpt(row.lines[0])} is skipped as a row of units."
            )
        else:
            self._check(row.number, cells)
            if self._parts:
                event = "+".join([event, *(cells[part] for part in self._parts)])
            self.cases.add(
                row.number, case, from_cell(event), dict(zip(self._names, cells, strict=False))
            )

    def check_folds(self) -> None:
        """Two stray quotes make one valid cell of the rows between them. Lines in a cell that
        have a row's shape are therefore noted, and refused if they hold a known id or event."""
        events = set[str]().union(*(events for _, events in self.cases.events.values()))
        for row, held_ids, held_events in self._folds:
            if any(case in self.cases.events for case in held_ids) or held_events & events:
                raise self._document.error(row.number, f"{_runs_on(row)}, over rows. {_OPEN_QUOTE}")
        if doubtful := next((row for row, held_ids, _ in self._folds if held_ids), None):
            finding = f"{_runs_on(doubtful)}. Those lines have the shape of rows, and are not read."
            self._document.note(doubtful.number, f"{finding} {_OPEN_QUOTE}")

    def _adopt(self, header: _Row) -> None:
        self._names, wanted = list(map(folded, header.cells)), self._columns.names()
        if absent := [name for name in wanted if name not in self._names]:
            listed = ", ".join(map(excerpt, header.cells[:20]))
            problem = f"{self._columns.flag(absent[0])} is {absent[0]!r}; the columns are {listed}."
            raise self._document.error(header.number, problem)
        if any(self._names.count(name) > 1 for name in wanted):
            raise self._document.error(header.number, "two columns have the same name; rename one.")
        read = wanted[: 1 + len(self._columns.event)]
        self._case, self._event, *self._parts = map(self._names.index, read)

    def _watch(self, row: _Row) -> None:
        """Keep what the later lines of a row would hold if they were rows. Only a line with all
        its cells gives an id, since a number before a comma is common in prose."""
        if row.lines[1:]:
            cut = [[cell.strip(' "') for cell in line.split(self._separator)] for line in row.lines]
            rows = [cells for cells in cut if len(cells) > max(self._case, self._event)]
            if len(rows) > 1:
                ids = {cells[self._case] for cells in rows[1:] if len(cells) >= len(self._names)}
                self._folds.append((row, ids, {cells[self._event] for cells in rows[1:]}))

    def _check(self, number: int, cells: list[str]) -> None:
        error, names = self._document.error, self._names
        if any(cells[len(names) :]):
            problem = f"the row has {len(cells)} cells, and the header {len(names)}."
            advice = "Put quotes around a cell that holds a separator."
            if not self.cases.events and len(cells) == len(names) + 1:
                advice += " If R wrote the file, give it row.names=FALSE."
            raise error(number, f"{problem} {advice}")
        for column in (self._case, self._event, *self._parts):
            if not cells[column]:
                raise error(number, f"the row has nothing in the column {names[column]!r}.")
            if "\n" in cells[column]:
                raise error(number, f"{names[column]!r} spans lines. {_OPEN_QUOTE}")


def _parse(document: Document) -> Iterator[Record]:
    above, separator = _find_header(document)
    if any(re.search(r"\w", line) and line[:4] != "sep=" for _, line in document.opening[:above]):
        document.note(above + 1, "this is the header, and what stands above it is skipped.")
    rows = _rows(document, islice(document, above, None), separator)
    header = next(rows)
    if not _is_header(document, header.cells):
        raise document.error(header.number, f"the header does not end. {_OPEN_QUOTE}")
    log = _Log(document, separator, header)
    for index, row in enumerate(rows):
        log.add(row, first=not index)
    log.check_folds()
    records = log.cases.records()
    yield from reviewed(document, records) if records else ()


def _rows(document: Document, lines: Iterable[tuple[int, str]], separator: str) -> Iterator[_Row]:
    """The rows that are not blank. A row on one line is read leniently, as spreadsheets do. One
    on several must be quoted by RFC 4180, or a stray quote would swallow the rows after it."""
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        for pair in lines:
            taken.append(pair)
            yield pair[1] + "\n"
        if taken:
            raise csv.Error("a quoted cell runs on to the end of the file")

    try:
        for cells in reader(feed(), separator):
            row = _Row(taken[0][0], [cell.strip() for cell in cells], [line for _, line in taken])
            if len(taken) > 1:
                _check_quotes(row, separator)
            taken.clear()
            if any(row.cells):
                yield row
    except csv.Error as error:
        raise document.error(taken[0][0], f"{error}. {_OPEN_QUOTE}") from None


def _check_quotes(row: _Row, separator: str) -> None:
    unpadded = (re.sub(rf'" +(?=[{separator}]|$)', '"', line) + "\n" for line in row.lines)
    try:
        list(reader(unpadded, separator, strict=True))
    except csv.Error:
        raise csv.Error(f"{_runs_on(row)}, and ends badly") from None


def _runs_on(row: _Row) -> str:
    return f"a quoted cell runs on to line {row.number + len(row.lines) - 1}"


def _wanted(document: Document) -> list[str]:
    return [folded(name or "") for name in (document.reading.id_column, document.reading.column)]


def _is_header(document: Document, cells: list[str]) -> bool:
    names = set(map(folded, cells)) - {""}
    case, event, *_ = Columns.among(names, document.reading)
    return bool(event) and names >= {case, *event}


def _find_header(document: Document) -> tuple[int, str]:
    """How many lines stand above the first row that holds both names, and its separator."""
    lines, seen = [line[:100_000] + "\n" for _, line in document.opening], []
    for above in range(len(lines)):
        for separator in SEPARATORS:
            cells = next(reader(lines[above : above + 20], separator))
            if _is_header(document, cells):
                return above, separator
            seen.append([cell.strip() for cell in cells if cell.strip()])
    likely = ", ".join(map(excerpt, max(seen, key=len, default=[])[:20]))
    if not likely:
        raise InputError(f"{document.name} is empty: it holds no sequences.")
    wanted = _wanted(document)
    problem = f"has no header with both {wanted[0]!r} and {wanted[1]!r}"
    if max(map(len, seen)) == 1:
        raise InputError(
            f"{document.name} is read as an event log, but has one column, which begins {likely}. "
            "To give a sequence a line, give --format jsonl and write each as a JSON list, such "
            'as ["Order", "Pay"]. A log needs a header, with an --id-column and a --column.'
            f"{document.hint()}"
        )
    raise InputError(
        f"{document.name} {problem if all(wanted) else 'is read as an event log'}. Name the column "
        f"that groups rows with --id-column, and the one that holds symbols with --column, or "
        f"give another --format, such as jsonl for a JSON list of events a line. "
        f"Its columns seem to be {likely}.{document.hint()}"
    )


def write_log(sample: Sample) -> Iterator[str]:
    """As CSV, which is read wherever another format of logs is. Steps stand in for times."""
    reading = sample.reading
    names = [reading.id_column or CASE, reading.column or ACTIVITY, reading.time_column]
    width = 3 if reading.time_column else 2
    yield join_rows([[as_cell(name) for name in names if name]])
    for number, sequence in enumerate(sample.sequences, 1):
        steps = enumerate(sequence or [""], 1)  # an empty case has a row without an event
        yield join_rows((number, as_cell(s), step)[:width] for step, s in steps)


def _resembles(lines: list[str]) -> bool:
    """Names that never come again, above rows of as many cells."""
    for separator in SEPARATORS:
        names, *rows = (split_row(line, separator) for line in lines)
        named = all(re.fullmatch(r"([^\W\d][\w :#()/.-]{0,40})?", name) for name in names)
        even = len(names) > 1 < len(rows) and all(len(row) == len(names) for row in rows)
        columns = filter(any, zip(*rows, strict=True)) if even else ()
        repeats = any(len(set(cells)) < len(rows) for cells in columns)
        if named and repeats and set(filter(None, names)).isdisjoint(chain(*rows)):
            return True
    return False


CSV = FileFormat(_parse, write_log, r"\.[ct]sv$", _resembles, OPTIONS)
