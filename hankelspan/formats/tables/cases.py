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
from hankelspan.formats.records import VERBATIM, ConflictingLabels, Record, excerpt
from hankelspan.formats.tables import times
from hankelspan.formats.tables.events import KEEP_ORDER, PHASE, TIME_ADVICE, Events, Spellings
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.formats.tables.table import NO_EVENT
from hankelspan.sequences.corpus import TimedSequence


@dataclass(frozen=True)
class Order:
    """How the events of each case are sorted."""

    clock: int | None = None  # an index into `TableLayout.clocks`; None keeps the rows' order
    month_first: bool = False
    upward: bool = False  # the log is listed latest first, so ties are taken from the bottom up


@dataclass(frozen=True)
class Steps:
    """How the times in one candidate time column (a clock) move from row to row within cases.

    `forward` and `backward` count the steps, with the day first and with the month first. `differ`
    says whether those two readings give different orders. `places` has the file and line of the
    first row with each kind of trouble that `steps_of` looks for.
    """

    forward: list[int]
    backward: list[int]
    differ: bool = False
    places: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: Steps) -> Steps:
        """Add the counts of forward and backward time steps from two parts of a log.

        If both parts had the same kind of bad row, `places` keeps the file and line from `self`.
        """
        return Steps(
            np.add(self.forward, other.forward).tolist(),
            np.add(self.backward, other.backward).tolist(),
            self.differ or other.differ,
            other.places | self.places,
        )


def by_case(events: Events) -> Events:
    """Return the events grouped by case, and within a case in the order of their rows."""
    return events[np.argsort(events.cases, kind="stable")]


def steps_of(events: Events, clock: int) -> Steps:
    """Count how often time column `clock` goes forward and back between a case's rows.

    Also record the first place of each obstacle to sorting, such as a missing time or mixed kinds
    of time. `events` must be grouped `by_case`.
    """
    timed = np.flatnonzero(events.kinds[:, clock] >= 0)
    cases = events.cases[timed]
    kinds = events.kinds[timed, clock]
    fractions = events.fractions[timed, clock]
    within = cases[1:] == cases[:-1]
    sides = [whole_seconds(events, clock, side)[timed] for side in (False, True)]
    moves = [np.sign(np.where(d != 0, d, np.diff(fractions))) * within for d in map(np.diff, sides)]
    gaps = np.isin(events.cases, events.cases[events.kinds[:, clock] < 0])
    troubles = {
        "back": (moves[0] < 0) | (moves[1] < 0),
        "mixed": within & (kinds[1:] != kinds[:-1]),
        "hour": kinds[1:] == times.HOUR,
        "gap": within & gaps[timed][1:],
        "gap and back": gaps[timed][1:] & (moves[0] < 0) & (moves[1] < 0),
        "swap": within & (np.diff(sides[0]) != np.diff(sides[1])),
        "midnight": within & (kinds[1:] == times.HOUR) & (np.diff(sides[0]) < -times.DAY / 2),
        "leap": within & (kinds[1:] == times.YEARLESS) & (abs(np.diff(sides[0])) > 183 * times.DAY),
    }
    places = {name: timed[1:][mask] for name, mask in troubles.items() if mask.any()}
    swapped = bool(events.swaps[:, clock].any())
    orders = [np.lexsort((fractions, seconds, cases)) for seconds in sides if swapped]
    return Steps(
        [int((move > 0).sum()) for move in moves],
        [int((move < 0).sum()) for move in moves],
        swapped and not np.array_equal(orders[0], orders[1]),
        {
            name: events.location(rows[events.places[rows].argmin()])
            for name, rows in places.items()
        },
    )


def choose_order(layout: TableLayout, spellings: list[Spellings], steps: list[Steps]) -> Order:
    """Decide whether to sort each case's events, and by which time column.

    `spellings` and `steps` describe each candidate column over the whole log. A column that the
    user named is always used. Otherwise only columns whose time changes within cases count. The
    rows keep their order if one of those never goes back, and none mostly does. Else they are
    sorted by the only such column. If there are several, or its times have no date, the log is
    refused.
    """
    if layout.roles.time:
        return _sort_by(0, spellings[0], steps[0])
    moving = [clock for clock, each in enumerate(steps) if any(each.forward + each.backward)]
    back = {c: min(steps[c].backward[side] for side in date_orders(spellings[c])) for c in moving}
    latest_first = any(back[clock] > max(steps[clock].forward) for clock in moving)
    if not moving or not (all(back.values()) or latest_first):
        return Order()
    clock = max(moving, key=back.__getitem__)
    if len(moving) > 1 or "hour" in steps[clock].places:
        names = " or ".join(excerpt(clock_name(layout, each)) for each in moving)
        raise InputError(
            f"{steps[clock].places['back']}: the case goes back in time. Name the column that "
            f"orders its events with {option('time_column')}: {names}. {KEEP_ORDER}"
        )
    return _sort_by(clock, spellings[clock], steps[clock])


def clock_name(layout: TableLayout, clock: int) -> str:
    """Return the value of `time_column` that selects candidate `clock`, such as "date+time"."""
    columns, header = layout.clocks[clock], layout.header
    return "+".join(header[column].strip() if header else str(column + 1) for column in columns)


def date_orders(spellings: Spellings) -> list[int]:
    """Return the date orders that fit a column's dates: 0 for day-first, and 1 for month-first.

    Dates that contradict each other give [0]; `ambiguity` reports those.
    """
    return [0] if spellings.day_first else [1] if spellings.month_first else [0, 1]


def _sort_by(clock: int, spellings: Spellings, steps: Steps) -> Order:
    """Return the `Order` that sorts by time column `clock`, or refuse times that are ambiguous.

    `spellings` has the column's date orders, and `steps` how its times move within cases. If they
    mostly go back, the log is taken to be listed latest first. A missing time in a case that needs
    sorting is refused too.
    """
    sides = date_orders(spellings)
    order = Order(clock, sides == [1], steps.backward[sides[0]] > steps.forward[sides[0]])
    places = steps.places
    problem = ambiguity(spellings, steps, len(sides) > 1 and steps.differ)
    gap = places.get("gap and back") or (order.upward and places.get("gap"))
    if gap and not problem:
        problem = f"{gap}: the case must be sorted, and one of its times is missing or unreadable."
    if problem:
        raise InputError(f"{problem} {TIME_ADVICE}")
    return order


def ambiguity(spellings: Spellings, steps: Steps, order_matters: bool) -> str | None:
    """Return the sentence that says why a column's times cannot be compared, or None if they can.

    With `order_matters`, dates that could have either the day or the month first are such a reason.
    """
    if "mixed" in steps.places:
        problem = f"{steps.places['mixed']}: the time is of another kind than the one before it."
        return f"{problem} In a case, write all with a zone, without one, or as numbers."
    if spellings.day_first and spellings.month_first:
        return f"{spellings.month_first} has the month first, and {spellings.day_first} the day."
    if order_matters:
        return f"{spellings.either} could be day-first or month-first, and no other settles it."
    if _year_may_lead(list(spellings.short)):
        return f"{next(iter(spellings.short.values()))} could have its year first or last."
    if "leap" in steps.places:
        return f"{steps.places['leap']}: the time has no year, and the case may run into a new one."
    if "midnight" in steps.places:
        return f"{steps.places['midnight']}: the time has no date, and the case may pass midnight."
    return None


def _year_may_lead(dates: list[str]) -> bool:
    """Return whether dates like 24/01/31 could be year/month/day.

    They could if all months and days are then in range, and the last field takes more distinct
    values than the first.
    """
    firsts, months, lasts = ({int(date[i : i + 2]) for date in dates} for i in (0, 3, 6))
    return len(lasts) > len(firsts) and max(months) <= 12 and min(lasts) > 0 and max(lasts) <= 31


def whole_seconds(events: Events, clock: int, month_first: bool) -> Array:
    """Return each event's time in seconds in time column `clock`, read day- or month-first."""
    days = month_first * events.swaps[:, clock].astype(float)
    return np.asarray(events.seconds[:, clock] + times.DAY * days)


@dataclass(frozen=True)
class Cases:
    """Sorted events, grouped into cases in the order in which those first appear in the log.

    Case i has the events `bounds[i]:bounds[i + 1]`, and its first row is event `firsts[i]`.
    """

    events: Events
    bounds: Array
    firsts: Array
    alphabet: list[str]

    @classmethod
    def of(cls, events: Events, order: Order, phased: bool) -> Cases:
        """Return a log's cases, with the events of each sorted by `order`.

        `events` must already be grouped by case. A case with a missing time is not sorted by time.
        With `phased`, a symbol includes its lifecycle transition, as in "pay+complete".
        """
        changes = np.append(True, events.cases[1:] != events.cases[:-1])
        starts = np.flatnonzero(changes[: len(events)])
        sizes = np.diff(starts, append=len(events))
        begins = np.repeat(events.places[starts], sizes)
        keys = [-events.places if order.upward else events.places]
        if order.clock is not None:
            timed = np.repeat(np.minimum.reduceat(events.kinds[:, order.clock], starts) >= 0, sizes)
            keys.append(events.fractions[:, order.clock] * timed)
            keys.append(whole_seconds(events, order.clock, order.month_first) * timed)
        rows = np.lexsort([*keys, begins])
        bounds = np.append(0, sizes[np.argsort(events.places[starts])].cumsum())
        events = events[rows]
        parts = (symbol.partition(PHASE) for symbol in events.alphabet)
        alphabet = [f"{name}+{phase}" if phased and phase else name for name, _, phase in parts]
        return cls(events, bounds, np.flatnonzero(events.places == begins[rows]), alphabet)

    def records(self, names: dict[int, str], seconds: Array | None) -> Iterator[Record]:
        """Yield each case as a record. `names` maps the hash of a case's id to that id.

        With the `seconds` of each event, a record's symbols are a `TimedSequence`. Rows that only
        say that their case exists give no symbol. The label is the one that the case's rows share,
        blanks aside, or else their `ConflictingLabels`.
        """
        events, bounds = self.events, self.bounds.tolist()
        symbols = np.array(self.alphabet, object)[events.symbols]
        heads = (each[self.firsts].tolist() for each in (events.cases, events.files, events.lines))
        for start, stop, case, file, line in zip(bounds, bounds[1:], *heads, strict=False):
            sequence = [symbol for symbol in symbols[start:stop] if symbol != NO_EVENT]
            if sequence and seconds is not None:
                sequence = TimedSequence(sequence, seconds[start:stop].tolist())
            name, label = names[case].partition("\0")[0] or None, None
            if events.classes != [""]:
                codes = dict.fromkeys(events.labels[start:stop].tolist())
                labels = [events.classes[n] for n in codes if events.classes[n].strip(NO_EVENT)]
                label = ConflictingLabels(labels) if len(labels) > 1 else "".join(labels)
            yield Record(line, sequence, name, label, events.origins[file])


def check_cases(
    name: str, layout: TableLayout, cases: int, events: int, alphabet: list[str]
) -> None:
    """Refuse a log whose every case has one event, or that has both "1" and "1.0" as events.

    `cases` and `events` are counts, and `name` is the file's. The first check needs at least four
    cases. Nothing is refused with `verbatim`.
    """
    if layout.reading.verbatim:
        return
    if cases == events > 3:
        raise InputError(
            f"{name}: each id has one row. Check {option('id_column')}; if a cell holds a whole "
            f"sequence, give {option('format', 'chars')} or tokens. {VERBATIM}"
        )
    known = set(alphabet)
    if twin := next((s for s in alphabet if re.fullmatch(r"\d+\.0", s) and s[:-2] in known), None):
        problem = f"both {twin[:-2]!r} and {twin!r} are events. Spell them alike."
        raise InputError(f"{name}: {problem} {VERBATIM}")


def sum_steps(parts: Sequence[Sequence[Steps]]) -> list[Steps]:
    """Total each candidate time column's forward and backward steps over the parts of a log.

    `parts[i][c]` counts how often column c's time rises and falls between a case's rows in part i.
    """
    return [reduce(Steps.__add__, steps) for steps in zip(*parts, strict=True)]
