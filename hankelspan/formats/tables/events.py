"""Convert the rows of an event log into arrays, which can be stored, sliced and joined."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import count, islice
from operator import itemgetter
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.formats.records import excerpt
from hankelspan.formats.tables import times
from hankelspan.formats.tables.cells import Cell, text_of, unescape_formula
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.policy import MISSING, marks_missing
from hankelspan.formats.tables.rows import data_rows
from hankelspan.formats.tables.table import LIFECYCLE, NO_EVENT, Table

PHASE = "\x1f"  # stands between an activity and its transition, until all of those are known
KEEP_ORDER = f'To keep the order of the rows, give an empty {option("time_column")}, "".'
TIME_ADVICE = f"Give its spelling with {option('time_format')}, in strptime's codes. {KEEP_ORDER}"

_BATCH = 10_000  # rows
_ROUNDED = re.compile(r"(?m)^[0-9](?:[.,][0-9]+)?E\+[0-9]+$")
_SHORT_DATE = re.compile(r"\d\d([-/.])\d\d\1\d\d(?!\d)")


@dataclass(frozen=True)
class Events:
    """Arrays with an entry for each row of a log.

    The four arrays of times have a column for each candidate time column, `TableLayout.clocks`.

    places: The row's number in the whole log.
    cases: A 64-bit hash of the case's id.
    symbols, labels, files: Indices into `alphabet`, `classes` and `origins`.
    seconds, fractions: The time is their sum, and is missing where `kinds` is -1.
    swaps: The days to add if the month stands before the day.
    kinds: The kind of time, such as local or zoned. Only times of one kind can be compared.
    """

    places: Array
    cases: Array
    symbols: Array
    labels: Array
    files: Array
    lines: Array
    seconds: Array
    fractions: Array
    swaps: Array
    kinds: Array
    alphabet: list[str]
    classes: list[str]
    origins: list[str]

    def __len__(self) -> int:
        """Return the number of events."""
        return len(self.cases)

    def __getitem__(self, rows: Any) -> Events:
        """Return the events that a slice, a mask or an array of indices selects."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    @classmethod
    def join(cls, parts: Sequence[Events]) -> Events:
        """Concatenate parts, recoding their symbols, labels and files over common lists."""
        args: dict[str, Any] = {name: [getattr(part, name) for part in parts] for name in _ARRAYS}
        for name, listed in (("symbols", "alphabet"), ("labels", "classes"), ("files", "origins")):
            numbers = defaultdict[str, int](count().__next__)
            tables = (_encode(getattr(part, listed), numbers) for part in parts)
            args[name] = [codes[array] for codes, array in zip(tables, args[name], strict=True)]
            args[listed] = list(numbers)
        args |= {name: np.concatenate(args[name]) for name in _ARRAYS}
        return cls(**args)

    def location(self, row: int) -> str:
        """Return a row's file and line, for a message."""
        return f"{self.origins[self.files[row]]} {self.lines[row]}"


_ARRAYS = [each.name for each in fields(Events) if each.type == "Array"]


@dataclass
class Spellings:
    """Which date orders a time column uses, each with its first example as a message's phrase."""

    day_first: str = ""
    month_first: str = ""
    either: str = ""
    short: dict[str, str] = field(default_factory=dict)  # by date, of those with a two-digit year

    def __or__(self, other: Spellings) -> Spellings:
        """Merge the date orders seen in two parts of a log, preferring this part's examples."""
        return Spellings(
            self.day_first or other.day_first,
            self.month_first or other.month_first,
            self.either or other.either,
            other.short | self.short,
        )


class EventReader:
    """Turns the parts of one log into `Events`, and keeps what must be known of the whole log.

    `names`, if it is given, collects the id of each hash.
    """

    def __init__(self, clocks: int, names: dict[int, str] | None = None) -> None:
        """Start a log that has `clocks` candidate time columns.

        If `names` is given, reading fills it with the id of each case, by the id's hash.
        """
        self.rows, self._names = 0, names
        self.phases: set[str] = set()  # the lifecycle transitions seen
        self.spellings = [Spellings() for _ in range(clocks)]

    def read(self, table: Table, layout: TableLayout) -> Iterator[Events]:
        """Yield the events of one part of the log, in batches."""
        self._table, self._layout, self._verbatim = table, layout, layout.reading.verbatim
        rows = data_rows(table, layout)
        while batch := list(islice(rows, _BATCH)):
            self._lines, self._cells = zip(*batch, strict=True)
            cases = self._case_hashes()
            alphabet, symbols = self._symbols()
            classes, labels = self._distinct(layout.roles.label)
            clocks = np.zeros((4, len(batch), len(layout.clocks)))
            for clock, columns in enumerate(layout.clocks):
                clocks[:, :, clock] = self._times(columns, self.spellings[clock])
            yield Events(
                places=np.arange(len(batch)) + self.rows,
                cases=cases,
                symbols=symbols,
                labels=labels,
                files=np.zeros(len(batch), np.int32),
                lines=np.array(self._lines, np.uint32),
                seconds=clocks[0].copy(),
                fractions=clocks[1].copy(),
                swaps=clocks[2].astype(np.int16),
                kinds=clocks[3].astype(np.int16),
                alphabet=alphabet,
                classes=classes,
                origins=[table.origin],
            )
            self.rows += len(batch)

    def _distinct(self, columns: list[int], joiner: str = "+") -> tuple[list[str], Array]:
        """Return the batch's distinct texts in some columns, and each row's index among them.

        Several columns' texts are joined by `joiner`. With no columns, every row has "".
        """
        if not columns:
            return [""], np.zeros(len(self._cells), np.int32)
        numbers = defaultdict[Any, int](count().__next__)
        codes = _encode(map(itemgetter(*columns), self._cells), numbers)
        if len(columns) == 1:
            return list(map(self._text, numbers)), codes
        return [joiner.join(map(self._text, parts)) for parts in numbers], codes

    def _text(self, cell: Cell) -> str:
        """Return a cell as text. White space alone is kept, unless the table is CSV-like."""
        return text_of(cell) or (cell if isinstance(cell, str) and not self._table.dialect else "")

    def _require(self, columns: list[int], role: str) -> None:
        """Raise an error if a cell of the batch in `columns` is empty or a marker such as "N/A".

        `role`, "id" or "event", selects which markers count as missing; none does with the reading
        option `verbatim`. The column of lifecycle transitions may have empty cells.
        """
        table, marks = self._table, frozenset() if self._verbatim else MISSING[role]
        for column in columns:
            texts, codes = self._distinct([column])
            wrong = marks if table.name(column) == LIFECYCLE else marks | {""}
            if (text := min(wrong.intersection(texts), key=texts.index, default=None)) is not None:
                empty = f"the row has nothing in {table.title(column)}. Fill it, or drop the row."
                problem = marks_missing(role, text) if text else empty
                raise table.error(problem, self._line_of(codes, texts.index(text)))

    def _case_hashes(self) -> Array:
        """Return the hash of the case id of each row in the current batch.

        If the reader was given a `names` dict, each id is stored there under its hash. "7.0" is the
        same id as "7". Missing ids, and those that a spreadsheet rounded, are refused. With the
        reading option `verbatim`, ids are taken as written, and only empty ones are refused.
        """
        columns = self._layout.roles.id
        ids, codes = self._distinct(columns)
        if len(columns) > 1 or "" in ids or not MISSING["id"].isdisjoint(ids):
            self._require(columns, "id")
        text = "\n".join(ids)
        if "E+" in text and (rounded := _ROUNDED.search(text)) and not self._verbatim:
            line = self._line_of(codes, next(i for i, name in enumerate(ids) if rounded[0] in name))
            problem = f"the id {rounded[0]!r} was rounded by a spreadsheet, which joins cases."
            raise self._table.doubt(f"{problem} Export the ids as text.", line)
        floats = ".0" in text and not self._verbatim
        keys = [re.sub(r"^(\d+)\.0$", r"\1", name) for name in ids] if floats else ids
        hashes = list(map(case_hash, keys))
        if self._names is not None:
            self._names.update(zip(hashes, ids, strict=True))
        return np.array(hashes, np.uint64)[codes]

    def _symbols(self) -> tuple[list[str], Array]:
        """Return the batch's distinct symbols, and each row's index among them.

        Missing events are refused. If the log has lifecycle transitions (such as "start"), a symbol
        is the activity, the separator `PHASE` and the transition, which is also added to `phases`.
        """
        columns, phase = self._layout.roles.symbols, self._layout.phase
        self._require(columns, "event")
        alphabet, codes = self._distinct(columns + phase, PHASE if phase else "+")
        if not phase and self._table.name(columns[-1]) == LIFECYCLE:
            alphabet = [symbol.removesuffix("+") for symbol in alphabet]
        alphabet = [NO_EVENT if symbol[:1] == NO_EVENT else symbol for symbol in alphabet]
        self.phases |= {symbol.partition(PHASE)[2].lower() for symbol in alphabet if phase} - {""}
        return list(map(unescape_formula, alphabet)) if self._table.dialect else alphabet, codes

    def _times(self, columns: list[int], spellings: Spellings) -> tuple[Array, ...]:
        """Parse the batch's times in `columns`, and return (seconds, fractions, swaps, kinds).

        Each has an entry for each row. A swap is the days to add if the month comes first, and a
        kind says which times can be compared (-1 if missing). The date orders seen are noted in
        `spellings`.
        """
        texts, codes = self._distinct(columns, " ")
        if not self._layout.reading.time_format and (bulk := times.parse_in_bulk(texts)):
            kind, seconds, fractions = bulk
            return seconds[codes], fractions[codes], np.zeros(len(codes)), np.full(len(codes), kind)
        rows = [self._time(text, codes, code, spellings) for code, text in enumerate(texts)]
        return tuple(np.array(rows)[codes].T)

    def _time(self, text: str, codes: Array, code: int, spellings: Spellings) -> tuple[float, ...]:
        """Parse one time into (seconds, fraction, swap, kind); note its date order in `spellings`.

        `swap` is the days to add if the month comes first, and only times of one `kind` can be
        compared. The rows with this `text` are those where `codes` is `code`. A bad time is refused
        if an option, a model or the header `time:timestamp` names the column, unless it is an empty
        one in XES. Otherwise it counts as missing, and has the kind -1.
        """
        table, time_format = self._table, self._layout.reading.time_format

        def describe() -> str:
            """Return the time's file, line and text, for a message."""
            time = f"the time {excerpt(text)}" if text else "the time"
            return f"{table.origin} {self._line_of(codes, code)}: {time}"

        try:
            kind, day_first, month_first, fraction = times.parse_time(text, time_format)
        except ValueError as error:
            if not self._layout.roles.time or (table.format == "xes" and not text.strip(NO_EVENT)):
                return 0, 0, 0, -1
            advice = TIME_ADVICE if text else f"Fill it, or drop the row. {KEEP_ORDER}"
            raise InputError(f"{describe()} {error}. {advice}") from None
        seconds = [each for each in (day_first, month_first) if each is not None]
        side = "either" if seconds[1:] else "month_first" if day_first is None else "day_first"
        if day_first != month_first and not getattr(spellings, side):
            setattr(spellings, side, describe())
        short = _SHORT_DATE.match(text)
        if short and short[0] not in spellings.short and len(spellings.short) < 1000:
            spellings.short[short[0]] = describe()
        return seconds[0], fraction, (seconds[-1] - seconds[0]) // times.DAY, kind

    def _line_of(self, codes: Array, code: int) -> int:
        """Return the line of the batch's first row whose entry in `codes` is `code`."""
        return int(self._lines[int(np.argmax(codes == code))])


def case_hash(name: str) -> int:
    """Return the 64-bit hash of a case's id. Stores keep these, so it must not change."""
    return xxh3_64_intdigest(name.encode(errors="surrogatepass"))


def _encode(items: Iterable[Any], numbers: dict[Any, int]) -> Array:
    """Return each item's entry in `numbers`, as int32. A `defaultdict` gains the new items."""
    return np.fromiter(map(numbers.__getitem__, items), np.int32)
