"""Choose the column of a log that gives its durations, and convert its times to seconds."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hankelspan.compiled import Array
from hankelspan.formats.tables import cases, times
from hankelspan.formats.tables.events import Events, Spellings
from hankelspan.formats.tables.layout import TableLayout
from hankelspan.options.reading import Clock


@dataclass(frozen=True)
class Timer:
    """The time column number `index` of `TableLayout.clocks`, and how it is read.

    Without a `clock` the log gives no durations, and any `problem` says why.
    """

    index: int = 0
    clock: Clock | None = None
    problem: str | None = None

    def seconds(self, events: Events) -> Array | None:
        """Return each event's time in seconds (NaN if missing), or None without a time column."""
        if self.clock is None:
            return None
        kinds = events.kinds[:, self.index]
        seconds = cases.whole_seconds(events, self.index, bool(self.clock.month_first))
        seconds = seconds + events.fractions[:, self.index]
        numbers = kinds == times.NUMBER
        seconds[numbers] = times.seconds_of_numbers(seconds[numbers], self.clock.unit)
        return np.where(kinds >= 0, seconds, np.nan)


def known_index(layout: TableLayout) -> int | None:
    """Return the index in `layout.clocks` of the time column that the model was trained with.

    Returns None if no such column is known, or this table lacks it.
    """
    names = [cases.clock_name(layout, index) for index in range(len(layout.clocks))]
    known = layout.known_clock
    return names.index(known.column) if known and known.column in names else None


def with_known_order(layout: TableLayout, spellings: list[Spellings]) -> list[Spellings]:
    """Return `spellings`, with an ambiguous date order resolved as in the model's training data.

    `spellings` says for each time column whether its dates are day-first or month-first. The dates
    of a few unfinished cases may all fit both.
    """
    index, known, settled = known_index(layout), layout.known_clock, list(spellings)
    if known and index is not None and len(cases.date_orders(spellings[index])) > 1:
        if known.month_first:
            settled[index] = replace(spellings[index], month_first="the model's corpus")
        elif known.month_first is not None:
            settled[index] = replace(spellings[index], day_first="the model's corpus")
    return settled


def choose_timer(
    layout: TableLayout, spellings: list[Spellings], steps: list[cases.Steps], order: cases.Order
) -> Timer:
    """Return a `Timer`: which time column gives an event log's durations, and how to read it.

    It is the column that `order` sorts the events by; or else the one used in training the model;
    or else the first whose times change within cases, and only forward. With none, or ambiguous
    dates, the timer gives no times. For each time column, `spellings` says whether its dates are
    day-first or month-first, and `steps` whether they rise or fall from row to row.
    """
    index = order.clock if order.clock is not None else known_index(layout)
    rising = (i for i, each in enumerate(steps) if any(each.forward) and not all(each.backward))
    if index is None and (index := next(rising, None)) is None:
        return Timer()
    spelled, moves = spellings[index], steps[index]
    sides = cases.date_orders(spelled)
    if order.clock is None:  # the rows are in order, which may rule out one reading of the dates
        sides = [side for side in sides if not moves.backward[side]] or sides
    if problem := cases.ambiguity(spelled, moves, len(sides) > 1 and "swap" in moves.places):
        return Timer(problem=problem)
    return timer_of(layout, index, sides)


def timer_of(layout: TableLayout, index: int, sides: list[int]) -> Timer:
    """Return a `Timer`, which reads the time column `layout.clocks[index]` as seconds.

    `sides` has the date orders that fit it: 0 for day-first, and 1 for month-first. If a model was
    trained with this column, plain numbers are read in the unit that they had then.
    """
    unit, known = layout.units[index], layout.known_clock
    if known and known.unit and unit and known_index(layout) == index:
        unit = known.unit  # a few numbers of seconds can look like days, or like a date
    month_first = None if len(sides) > 1 else bool(sides[0])
    return Timer(index, Clock(cases.clock_name(layout, index), month_first, unit))
