"""The rows of an event log as arrays, which can be stored, cut and joined."""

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
from hankelspan.errors import message_of, option
from hankelspan.formats.records import VERBATIM, excerpt
from hankelspan.formats.tables import times
from hankelspan.formats.tables.cells import MISSING, NO_VALUE, Cell, text_of, unguarded
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.rows import data_rows
from hankelspan.formats.tables.table import LIFECYCLE, NO_EVENT, Table

PHASE = "\x1f"  # stands between an activity and its transition, until all of those are known
TIME_ADVICE = (
    f"Give its spelling with {option('time_format')}, in strptime's codes; or, to keep the "
    "order of the rows, "
    f'an empty {option("time_column")}, "".'
)

_BATCH = 10_000  # rows
_NO_EVENT = NO_VALUE | {"NA", "nan"}
_ROUNDED = re.compile(r"(?m)^[0-9](?:[.,][0-9]+)?E\+[0-9]+$")
_SHORT_DATE = re.compile(r"\d\d([-/.])\d\d\1\d\d(?!\d)")


@dataclass(frozen=True)
class Events:
    """An entry for each row. The arrays of times have a column for each clock.

    places: The row's number in the whole log.
    cases: A 64-bit hash of the case's id.
    symbols, labels, files: Numbers in `alphabet`, `classes` and `origins`.
    seconds, fractions: The time is their sum, and is missing where `kinds` is -1.
    swaps: The days to add if the month stands before the day.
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
        return len(self.cases)

    def __getitem__(self, rows: Any) -> Events:
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    @classmethod
    def join(cls, parts: Sequence[Events]) -> Events:
        found: dict[str, Any] = {name: [getattr(part, name) for part in parts] for name in _ARRAYS}
        for name, listed in (("symbols", "alphabet"), ("labels", "classes"), ("files", "origins")):
            numbers = defaultdict[str, int](count().__next__)
            own = (_numbered(getattr(part, listed), numbers) for part in parts)
            found[name] = [codes[array] for codes, array in zip(own, found[name], strict=True)]
            found[listed] = list(numbers)
        found |= {name: np.concatenate(found[name]) for name in _ARRAYS}
        return cls(**found)

    def place(self, row: int) -> str:
        return f"{self.origins[self.files[row]]} {self.lines[row]}"


_ARRAYS = [each.name for each in fields(Events) if each.type == "Array"]


@dataclass
class Spellings:
    """How one clock's dates are written: the first cell that has the day first, that has the month
    first, and that could have either; and the dates that have a year of two digits."""

    day_first: str = ""
    month_first: str = ""
    either: str = ""
    short: dict[str, str] = field(default_factory=dict)

    def __or__(self, other: Spellings) -> Spellings:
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
        self.rows, self.phases, self._names = 0, set[str](), names
        self.spellings = [Spellings() for _ in range(clocks)]

    def read(self, table: Table, layout: TableLayout) -> Iterator[Events]:
        self._table, self._layout, self._verbatim = table, layout, layout.reading.verbatim
        rows = data_rows(table, layout)
        while batch := list(islice(rows, _BATCH)):
            self._lines, self._cells = zip(*batch, strict=True)
            cases, (alphabet, symbols) = self._cases(), self._symbols()
            classes, labels = self._distinct(layout.roles.label, "+")
            clocks = np.zeros((4, len(batch), len(layout.clocks)))
            for clock, places in enumerate(layout.clocks):
                clocks[:, :, clock] = self._clock(places, self.spellings[clock])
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

    def _distinct(self, places: list[int], joiner: str) -> tuple[list[str], Array]:
        """The distinct values of a role as text, and each row's number among them."""
        if not places:
            return [""], np.zeros(len(self._cells), np.int32)
        numbers = defaultdict[Any, int](count().__next__)
        codes = _numbered(map(itemgetter(*places), self._cells), numbers)
        if len(places) == 1:
            return list(map(self._text, numbers)), codes
        return [joiner.join(map(self._text, parts)) for parts in numbers], codes

    def _text(self, cell: Cell) -> str:
        return text_of(cell) or (cell if isinstance(cell, str) and not self._table.dialect else "")

    def _require(self, places: list[int], missing: frozenset[str], what: str) -> None:
        """Refuse an empty cell in these columns, and a mark for a missing value."""
        table = self._table
        for place in places:
            texts, codes = self._distinct([place], "")
            wrong = [""] * (table.name(place) != LIFECYCLE) + ([] if self._verbatim else [*missing])
            if found := set(wrong).intersection(texts):
                code = min(map(texts.index, found))
                problem = f"the row has nothing in {table.title(place)}. Fill it, or drop the row."
                if texts[code]:
                    problem = (
                        f"the {what} {excerpt(texts[code])} marks a missing value. Fill it, or "
                        f"drop the row. {VERBATIM}"
                    )
                raise table.error(problem, self._line_of(codes, code))

    def _cases(self) -> Array:
        """An id that a program has made a float is the same id."""
        places = self._layout.roles.id
        ids, codes = self._distinct(places, "+")
        if len(places) > 1 or "" in ids or not MISSING.isdisjoint(ids):
            self._require(places, MISSING, "id")
        text = "\n".join(ids)
        if "E+" in text and (rounded := _ROUNDED.search(text)) and not self._verbatim:
            code = next(i for i, own in enumerate(ids) if rounded[0] in own)
            problem = f"the id {rounded[0]!r} was rounded by a spreadsheet, which joins cases."
            advice = f"Export the ids as text. {VERBATIM}"
            raise self._table.error(f"{problem} {advice}", self._line_of(codes, code))
        floats = ".0" in text and not self._verbatim
        keys = [re.sub(r"^(\d+)\.0$", r"\1", own) for own in ids] if floats else ids
        hashes = list(map(case_hash, keys))
        if self._names is not None:
            self._names.update(zip(hashes, ids, strict=True))
        return np.array(hashes, np.uint64)[codes]

    def _symbols(self) -> tuple[list[str], Array]:
        places, phase = self._layout.roles.symbols, self._layout.phase
        self._require(places, _NO_EVENT, "event")
        alphabet, codes = self._distinct(places + phase, PHASE if phase else "+")
        if not phase and self._table.name(places[-1]) == LIFECYCLE:
            alphabet = [symbol.removesuffix("+") for symbol in alphabet]
        alphabet = [NO_EVENT if symbol[:1] == NO_EVENT else symbol for symbol in alphabet]
        self.phases |= {symbol.partition(PHASE)[2].lower() for symbol in alphabet if phase} - {""}
        return list(map(unguarded, alphabet)) if self._table.dialect else alphabet, codes

    def _clock(self, places: list[int], spellings: Spellings) -> tuple[Array, Array, Array, Array]:
        """Each row's seconds, fraction, swap and kind."""
        (texts, codes), time_format = self._distinct(places, " "), self._layout.reading.time_format
        if not time_format and (bulk := times.iso_instants(texts)):
            kind, seconds, fractions = bulk
            return seconds[codes], fractions[codes], np.zeros(len(codes)), np.full(len(codes), kind)
        found = np.array(
            [self._instant(text, codes, code, spellings) for code, text in enumerate(texts)]
        )
        return tuple(found[codes].T)

    def _instant(
        self, text: str, codes: Array, code: int, spellings: Spellings
    ) -> tuple[float, ...]:
        """A time that was only found, and one of XES, may be missing."""
        table = self._table
        try:
            kind, day_first, month_first, fraction = times.instant(
                text, self._layout.reading.time_format
            )
        except ValueError as error:
            if not self._layout.roles.time or (table.format == "xes" and not text.strip(NO_EVENT)):
                return 0, 0, 0, -1
            problem = (
                f"the time {excerpt(text) + ' ' if text else ''}{message_of(error)}. {TIME_ADVICE}"
            )
            raise table.error(problem, self._line_of(codes, code)) from None

        def place() -> str:
            return f"{table.origin} {self._line_of(codes, code)}: the time {excerpt(text)}"

        side = (
            "month_first" if day_first is None else "day_first" if month_first is None else "either"
        )
        if day_first != month_first and not getattr(spellings, side):
            setattr(spellings, side, place())
        short = _SHORT_DATE.match(text)
        if short and short[0] not in spellings.short and len(spellings.short) < 1000:
            spellings.short[short[0]] = place()
        seconds = [each for each in (day_first, month_first) if each is not None]
        return seconds[0], fraction, (seconds[-1] - seconds[0]) // times.DAY, kind

    def _line_of(self, codes: Array, code: int) -> int:
        return int(self._lines[int(np.argmax(codes == code))])


def case_hash(name: str) -> int:
    return xxh3_64_intdigest(name.encode(errors="surrogatepass"))


def _numbered(items: Iterable[Any], numbers: dict[Any, int]) -> Array:
    return np.fromiter(map(numbers.__getitem__, items), np.int32)
