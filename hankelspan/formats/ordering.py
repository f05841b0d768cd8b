"""Put the events of each case in order of time, or notice that they are not."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from typing import Any

from hankelspan.errors import InputError
from hankelspan.formats.records import Document, excerpt
from hankelspan.formats.times import ISO_ADVICE, NUMBER, Instant, instant

_TIME_NAME = re.compile(r"(?i)time|date(?!d)|epoch|\bts\b|_ts$|_at$|when|zeit|datum")
_SHORT_DATE = re.compile(r"(\d\d)([-/.])(\d\d)\2(\d\d)(?!\d)")
_WATCHED = 3  # columns

Times = tuple[list[Any], list[Any]]  # of a case's events, read day first and month first


class Timeline:
    """One column of times. They must be of one kind, and agree on where the day stands."""

    def __init__(self, document: Document) -> None:
        self._document, self._first = document, (0, "", "")
        self._excluded: dict[int, tuple[int, str]] = {}  # for each reading, a cell that lacks it
        self._doubtful: tuple[int, str] | None = None
        self._short: dict[tuple[str, ...], int] = {}  # dates with a year of two digits
        self._told: set[str] = set()

    def read(self, number: int, cell: Any) -> Instant:
        try:
            now = instant(cell)
        except ValueError as error:
            raise self._refusal(number, cell, f"{error}.") from None
        if not self._first[0]:
            self._first = number, cell, now.kind
        if now.kind != self._first[2]:
            other = f"{self._quoted(*self._first[:2])} is {self._first[2]}"
            raise self._refusal(number, cell, f"is {now.kind}, but {other}.")
        if now.day_first != now.month_first:
            self._weigh(number, cell, now)
        if isinstance(cell, str) and (short := _SHORT_DATE.match(cell)):
            self._short.setdefault(short.groups(), number)
        return now

    def ordered(self, cases: Sequence[tuple[list[Any], Times]]) -> list[list[Any]]:
        """Each case's events by time. Those of one time keep the order of their rows, from the
        bottom up if the rows run from the latest to the earliest."""
        pairs = list(zip((events for events, _ in cases), self._settled(cases), strict=True))
        steps = Counter((a < b) - (a > b) for _, times in pairs for a, b in pairwise(times))
        if not steps[-1]:
            return [events for events, _ in pairs]
        runs = [_runs(events, times) for events, times in pairs]
        tied = sum(len(set(map(str, run))) > 1 for case in runs for run in case if run[1:])
        upward = steps[-1] > 9 * steps[1] and not (tied and _fit_better_as_listed(runs))
        if tied:
            way = "from the bottom up, as the rows run latest first" if upward else "as listed"
            self._tell(
                "ties",
                f"{self._document.name}: events were put in order of time. Different events of a "
                f"case share a time in {tied:,} places, and are taken {way}.",
            )
        return [[e for run in case for e in (run[::-1] if upward else run)] for case in runs]

    def _weigh(self, number: int, cell: str, now: Instant) -> None:
        self._doubtful = self._doubtful or (number, cell)
        for side, (value, part) in enumerate(zip(now[1:], ("month", "day"), strict=True)):
            if value is None:
                self._excluded.setdefault(side, (number, cell))
                if other := self._excluded.get(1 - side):
                    problem = f"has the {part} first, and {self._quoted(*other)} has not."
                    raise self._refusal(number, cell, problem)

    def _settled(self, cases: Sequence[tuple[list[Any], Times]]) -> list[list[Any]]:
        """The times by the one reading that all cells allow. If they allow both, either will do
        as long as it gives every case the same order."""
        self._check_years()
        if self._doubtful and not self._excluded:
            number, cell = self._doubtful
            doubt = "could be day-first or month-first, and no other settles it"
            if any(_runs(events, a) != _runs(events, b) for events, (a, b) in cases):
                raise self._refusal(number, cell, f"{doubt}.")
            place = f"{self._document.name}, {self._document.unit} {number}"
            self._tell("days", f"{place}: {excerpt(cell)} {doubt}. Both give the same order.")
        return [times[0 in self._excluded] for _, times in cases]

    def _check_years(self) -> None:
        """In 24/01/31 the year could stand at either end. It changes less often than the day."""
        firsts, months, lasts = ({int(date[i]) for date in self._short} for i in (0, 2, 3))
        if len(lasts) > len(firsts) and max(months) <= 12 and min(lasts) > 0 and max(lasts) <= 31:
            (first, mark, *rest), number = next(iter(self._short.items()))
            problem = "could have its year first or last."
            raise self._refusal(number, mark.join([first, *rest]), problem)

    def _tell(self, topic: str, note: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            self._document.notes.append(note)

    def _quoted(self, number: int, cell: Any) -> str:
        return f"{excerpt(str(cell))} in {self._document.unit} {number}"

    def _refusal(self, number: int, cell: Any, problem: str) -> InputError:
        shown = "" if problem == "is missing." else f"{excerpt(str(cell))} "
        way_out = 'To keep the order of the rows, give an empty --time-column, "".'
        return self._document.error(number, f"the time {shown}{problem} {ISO_ADVICE} {way_out}")


def _runs(events: list[Any], times: list[Any]) -> list[list[Any]]:
    """The events of each distinct time, earliest first, and each run in the order of its rows."""
    order = sorted(range(len(events)), key=times.__getitem__)
    return [[events[i] for i in run] for _, run in groupby(order, times.__getitem__)]


def _fit_better_as_listed(cases: list[list[list[Any]]]) -> bool:
    """A spreadsheet that sorts latest first leaves equal times in their old order, where turning
    a log over does not. The steps between events that share no time show which was done."""
    untied = (pair for runs in cases for pair in pairwise(runs) if len(pair[0] + pair[1]) == 2)
    known = Counter((str(a), str(b)) for (a,), (b,) in untied)
    ties = [pair for runs in cases for run in runs for pair in pairwise(map(str, run))]
    return sum((known[a, b] > known[b, a]) - (known[a, b] < known[b, a]) for a, b in ties) > 0


def time_like(row: dict[Any, Any]) -> list[Any]:
    """The few columns of a row that are likeliest to be times: dates, and numbers so named."""
    found = []
    for place, (column, cell) in enumerate(row.items()):
        with suppress(ValueError):
            name = str(column)
            named = bool(_TIME_NAME.search(name))
            now = instant(cell)
            if now.kind != NUMBER or (named and _is_count_of_time(name, now.day_first)):
                found.append(("timestamp" not in name.lower(), not named, place, column))
    return [column for *_, column in sorted(found)[:_WATCHED]]


def _is_count_of_time(name: str, number: Any) -> bool:
    """A small number under a name such as `wait_time` is a duration."""
    return bool(number > 1e7 or re.fullmatch(r"(?i)(event.?)?(time.?stamp|time|ts|date)", name))


class Watch:
    """A column that looks like times, and by which nothing is ordered."""

    def __init__(self, name: str) -> None:
        self.name, self.varies = name, False
        self._latest: dict[Any, Instant] = {}
        self._possible = {1, 2}  # the readings, as fields of an `Instant`
        self._back: dict[int, tuple[int, Any]] = {}

    def see(self, number: int, case: Any, cell: Any) -> None:
        try:
            now = instant(cell)
        except ValueError:
            return
        before, self._latest[case] = self._latest.get(case, now), now
        self.varies = self.varies or before != now
        for side in (1, 2):
            if now[side] is None or (side == 2 and now[1] != now[2] and _is_dotted(cell, now)):
                self._possible.discard(side)
            elif before.kind == now.kind and before[side] is not None and now[side] < before[side]:
                self._back.setdefault(side, (number, case))

    def setback(self) -> tuple[int, Any] | None:
        """The first row that is earlier than the last of its case, however dates are read."""
        sides = self._possible or set(self._back)
        return self._back[min(sides)] if sides and sides <= set(self._back) else None


def _is_dotted(cell: str, now: Instant) -> bool:
    """Dates such as 01.02.2020 are written day first."""
    return now.day_first is not None and "." in cell[:3]
