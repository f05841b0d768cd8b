"""Gather events into cases, in order of time.

Any set of whole cases can be gathered alone. How to order them is a decision on the whole log: each
set gives its `Steps`, and `choose_order` takes their sum.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.formats.records import VERBATIM, Record, Several, excerpt
from hankelspan.formats.tables import times
from hankelspan.formats.tables.events import PHASE, TIME_ADVICE, Events, Spellings
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.table import NO_EVENT

_LISTED = f'To keep the order of the rows, give an empty {option("time_column")}, "".'


@dataclass(frozen=True)
class Order:
    """By which clock events are sorted, if by any, and whether its month stands before its day.
    Events of one time keep the order of their rows: from the bottom up, if those run `upward`."""

    clock: int | None = None
    month_first: bool = False
    upward: bool = False


@dataclass(frozen=True)
class Steps:
    """How one clock moves from each row of a case to the next.

    `forward` and `backward` count the steps, with the day first and with the month first. `differ`
    says whether those two readings give different orders. `places` names the first row of each
    kind of trouble.
    """

    forward: list[int]
    backward: list[int]
    differ: bool = False
    places: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: Steps) -> Steps:
        return Steps(
            np.add(self.forward, other.forward).tolist(),
            np.add(self.backward, other.backward).tolist(),
            self.differ or other.differ,
            other.places | self.places,
        )


def by_case(events: Events) -> Events:
    """The events with each case's together, and still in the order of their rows."""
    return events[np.argsort(events.cases, kind="stable")]


def steps_of(events: Events, clock: int) -> Steps:
    """`events` are `by_case`."""
    timed = np.flatnonzero(events.kinds[:, clock] >= 0)
    cases = events.cases[timed]
    kinds = events.kinds[timed, clock]
    fractions = events.fractions[timed, clock]
    within = cases[1:] == cases[:-1]
    sides = [_seconds(events, clock, side)[timed] for side in (False, True)]
    moves = [
        np.sign(np.where(np.diff(s) != 0, np.diff(s), np.diff(fractions))) * within for s in sides
    ]
    gaps = np.isin(events.cases, events.cases[events.kinds[:, clock] < 0])
    troubles = {
        "back": moves[0] < 0,
        "mixed": within & (kinds[1:] != kinds[:-1]),
        "hour": kinds[1:] == times.HOUR,
        "gap": within & gaps[timed][1:],
        "gap and back": gaps[timed][1:] & (moves[0] < 0) & (moves[1] < 0),
        "leap": within & (kinds[1:] == times.YEARLESS) & (abs(np.diff(sides[0])) > 183 * times.DAY),
    }
    troubles["back"] |= moves[1] < 0
    places = {name: timed[1:][found] for name, found in troubles.items() if found.any()}
    orders = (
        [np.lexsort((fractions, s, cases)) for s in sides] if events.swaps[:, clock].any() else []
    )
    return Steps(
        [int((move > 0).sum()) for move in moves],
        [int((move < 0).sum()) for move in moves],
        bool(orders) and not np.array_equal(orders[0], orders[1]),
        {name: events.place(rows[events.places[rows].argmin()]) for name, rows in places.items()},
    )


def choose_order(
    layout: TableLayout, spellings: Sequence[Spellings], steps: Sequence[Steps]
) -> Order:
    """The order that the whole log calls for. Refuses one that it leaves open."""
    sides = [
        [side for side, no in enumerate((s.month_first, s.day_first)) if not no] or [0]
        for s in spellings
    ]
    moving = [clock for clock, own in enumerate(steps) if any(own.forward + own.backward)]
    back = [
        min(own.backward[side] for side in possible)
        for own, possible in zip(steps, sides, strict=True)
    ]
    if layout.roles.time:
        return _checked(0, spellings[0], steps[0], sides[0])
    reversed_ = any(back[clock] > max(steps[clock].forward) for clock in moving)
    if not moving or (not all(back[clock] for clock in moving) and not reversed_):
        return Order()
    clock = max(moving, key=back.__getitem__)
    if len(moving) > 1 or "hour" in steps[clock].places:
        names = " or ".join(excerpt(clock_name(layout, each)) for each in moving)
        raise InputError(
            f"{steps[clock].places['back']}: the case goes back in time. Name the column that "
            f"orders its events with {option('time_column')}: {names}. {_LISTED}"
        )
    return _checked(clock, spellings[clock], steps[clock], sides[clock])


def clock_name(layout: TableLayout, clock: int) -> str:
    return "+".join(
        layout.header[p].strip() if layout.header else str(p + 1) for p in layout.clocks[clock]
    )


def _checked(clock: int, spellings: Spellings, steps: Steps, sides: list[int]) -> Order:
    order = Order(clock, sides == [1], steps.backward[sides[0]] > steps.forward[sides[0]])
    places, problem = steps.places, None
    if "mixed" in places:
        problem = (
            f"{places['mixed']}: the time is of another kind than the one before it in its case. "
            "Write all with a zone, without one, or as numbers."
        )
    elif spellings.day_first and spellings.month_first:
        problem = f"{spellings.month_first} has the month first, and {spellings.day_first} the day."
    elif len(sides) > 1 and steps.differ:
        problem = f"{spellings.either} could be day-first or month-first, and no other settles it."
    elif _year_may_lead(list(spellings.short)):
        problem = f"{next(iter(spellings.short.values()))} could have its year first or last."
    elif "leap" in places:
        problem = f"{places['leap']}: the time has no year, and the case may run into a new one."
    elif gap := places.get("gap and back") or (order.upward and places.get("gap")):
        problem = (
            f"{gap}: the case must be put in order of time, and one of its times is missing or "
            "cannot be read."
        )
    if problem:
        raise InputError(f"{problem} {TIME_ADVICE}")
    return order


def _year_may_lead(dates: list[str]) -> bool:
    """In 24/01/31 the year could stand at either end. It changes less often than the day."""
    firsts, months, lasts = ({int(date[i : i + 2]) for date in dates} for i in (0, 3, 6))
    return len(lasts) > len(firsts) and max(months) <= 12 and min(lasts) > 0 and max(lasts) <= 31


def _seconds(events: Events, clock: int, month_first: bool) -> Array:
    days = month_first * events.swaps[:, clock].astype(float)
    return np.asarray(events.seconds[:, clock] + times.DAY * days)


@dataclass(frozen=True)
class Cases:
    """Events, with each case's together and in their order. Cases stand as they first appear in
    the log: case i has the events from `bounds[i]` on, and its first row is event `firsts[i]`."""

    events: Events
    bounds: Array
    firsts: Array
    alphabet: list[str]

    @classmethod
    def of(cls, events: Events, order: Order, phased: bool) -> Cases:
        """`events` are `by_case`. With `phased`, a symbol is an activity with its transition."""
        changes = np.append(True, events.cases[1:] != events.cases[:-1])
        starts = np.flatnonzero(changes[: len(events)])
        sizes = np.diff(starts, append=len(events))
        begins = np.repeat(events.places[starts], sizes)
        keys = [-events.places if order.upward else events.places]
        if order.clock is not None:
            timed = np.repeat(np.minimum.reduceat(events.kinds[:, order.clock], starts) >= 0, sizes)
            keys += [
                events.fractions[:, order.clock] * timed,
                _seconds(events, order.clock, order.month_first) * timed,
            ]
        rows = np.lexsort([*keys, begins])
        bounds = np.append(0, sizes[np.argsort(events.places[starts])].cumsum())
        events = events[rows]
        parts = (symbol.partition(PHASE) for symbol in events.alphabet)
        alphabet = [f"{name}+{phase}" if phased and phase else name for name, _, phase in parts]
        return cls(events, bounds, np.flatnonzero(events.places == begins[rows]), alphabet)

    def records(self, names: dict[int, str]) -> Iterator[Record]:
        events, bounds = self.events, self.bounds.tolist()
        symbols = np.array(self.alphabet, object)[events.symbols]
        heads = zip(
            *(own[self.firsts].tolist() for own in (events.cases, events.files, events.lines)),
            strict=True,
        )
        for start, stop, (case, file, line) in zip(bounds, bounds[1:], heads, strict=False):
            own = [symbol for symbol in symbols[start:stop] if symbol != NO_EVENT]
            label = None
            if events.classes != [""]:
                labels = (
                    events.classes[n] for n in dict.fromkeys(events.labels[start:stop].tolist())
                )
                found = Several(label for label in labels if label.strip(NO_EVENT))
                label = found if len(found) > 1 else "".join(found)
            yield Record(
                line, own, names[case].partition("\0")[0] or None, label, events.origins[file]
            )


def check_cases(
    name: str, layout: TableLayout, cases: int, events: int, alphabet: Sequence[str]
) -> None:
    """Refuse to learn from a log whose rows were not grouped, or that spells a number two ways."""
    if layout.reading.verbatim:
        return
    if cases == events > 3:
        raise InputError(
            f"{name}: each id has one row, so each sequence would be one symbol. Check "
            f"{option('id_column')}; if a cell holds a sequence, give "
            f"{option('format', 'chars')} or tokens. {VERBATIM}"
        )
    known = set(alphabet)
    for twin in (s for s in alphabet if re.fullmatch(r"\d+\.0", s) and s[:-2] in known):
        raise InputError(
            f"{name}: both {twin[:-2]!r} and {twin!r} are events. Spell them alike. {VERBATIM}"
        )


def total(parts: Sequence[Sequence[Steps]]) -> list[Steps]:
    return [reduce(Steps.__add__, own) for own in zip(*parts, strict=True)]
