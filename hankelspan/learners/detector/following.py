"""Follow the interleaved events of many cases, and judge each as it arrives."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from hankelspan.learners.base import Result
from hankelspan.learners.detector.monitor import Arrivals, Monitor
from hankelspan.learners.detector.running import RunningDetector

MAX_CASES = 50_000  # open ones, beyond which those that seem to have ended are forgotten


_LEAP = 7 * 86_400  # seconds, or ten timeouts, beyond which a row's time may be a mistake


class EventRow(NamedTuple):
    """The next `symbols` of the case `name`, usually one, and their time in `seconds` or NaN.

    Without a name, they are a whole prefix of their own.
    """

    line: int
    name: str | None
    symbols: Sequence[str]
    seconds: float = math.nan


@dataclass(slots=True)
class _Case:
    """An open case: its `slot` in the monitor, its length, its last event, and any alarm's keys.

    `heard` is when that event came, by the clock that timeouts go by.
    """

    name: str | None
    slot: int
    length: int = 0
    symbol: int = 0
    seconds: float = math.nan
    line: int = 0
    heard: float = -math.inf
    alarm: Result | None = None


class OpenCases:
    """The cases of a stream that have begun and are not closed. Each takes the same memory.

    A case is closed, and its end judged, once it has been silent for more than `timeout` seconds.
    That is by the latest row's time, or by the wall clock while no row with a time arrives.
    """

    def __init__(self, detector: RunningDetector, timeout: float | None) -> None:
        """Set up to track the running cases of an event stream, which `detector` scores.

        A case is closed after `timeout` seconds without an event, or never if that is None.
        """
        self._detector, self._timeout = detector, timeout
        self._monitor = Monitor(detector.views)
        self._cases: dict[str, _Case] = {}
        self._free: list[int] = []  # slots
        self._slots = 0
        self._silent: list[tuple[float, str]] = []  # a heap; a case may have been heard since
        self._offset: float | None = None  # the latest row's time, less the wall clock's then
        self._leap: float | None = None  # the latest row's time, if the clock has not followed it
        self._most = MAX_CASES
        # The events that wait for `_judge`, as rows of `Arrivals` and as the lines to answer.
        self._steps: list[tuple[int, int, int, int, float]] = []
        self._answers: list[tuple[_Case, int, str | None, bool]] = []

    def follow(self, rows: Iterable[EventRow]) -> Iterator[Result]:
        """Yield a result for each of the next `rows`, and for each case that has timed out.

        Call it without rows from time to time, so that silent cases are closed. A row without
        symbols gives no result. Without a timeout, once there are over `MAX_CASES`, old cases that
        seem finished are forgotten, with no result.
        """
        codes, wall = self._detector.codes, time.monotonic()
        now = wall + (self._offset or 0)
        for row in rows:
            heard = now if math.isnan(row.seconds) else row.seconds
            if not math.isnan(row.seconds) and self._believes(heard, now):
                now, self._offset = heard, heard - wall
            self._close_silent(now)
            case = self._cases.get(row.name) if row.name else None
            case = case or self._begin(row.name, heard)
            case.line, case.heard = row.line, max(heard, case.heard)
            for number, symbol in enumerate(row.symbols, 1):
                self._queue(case, codes.get(symbol, len(codes) + 1), row.seconds)
                self._answers.append((case, row.line, symbol, number == len(row.symbols)))
            if not row.name:
                self._free.append(case.slot)
        self._close_silent(now)
        yield from self._judge()
        if self._timeout is None and len(self._cases) > self._most:
            self._forget_ended()

    def finish(self) -> Iterator[Result]:
        """At the stream's end, yield the results of the cases timed out by its last row's time."""
        if self._leap is not None:
            self._close_silent(self._leap)
        yield from self._judge()

    def _believes(self, seconds: float, now: float) -> bool:
        """Return whether to trust a row's time, `seconds`, and move the clock there from `now`.

        A leap far ahead needs a second row, so that one mistyped year does not close every case.
        """
        far = self._offset is not None and seconds - now > max(_LEAP, 10 * (self._timeout or 0))
        self._leap = seconds if far and self._leap is None else None
        return self._leap is None

    def _begin(self, name: str | None, now: float) -> _Case:
        """Create and return a case in a free slot of the monitor's state arrays.

        A case with a `name` is remembered for its later events, and may time out.
        """
        case = _Case(name, self._free.pop() if self._free else self._slots)
        self._slots = max(self._slots, case.slot + 1)
        if name:
            self._cases[name] = case
            if self._timeout is not None:
                heappush(self._silent, (now, name))
        return case

    def _queue(self, case: _Case, symbol: int, seconds: float) -> None:
        """Record the event `symbol` at time `seconds` in `case`, and queue it for scoring.

        The symbol 0 stands for the end of the case.
        """
        self._steps.append((case.slot, case.length, symbol, case.symbol, seconds - case.seconds))
        case.length, case.symbol, case.seconds = case.length + 1, symbol, seconds

    def _close_silent(self, now: float) -> None:
        """Queue the end of each case that has been silent for longer than the timeout."""
        while self._silent and now - self._silent[0][0] > (self._timeout or 0):
            heard, name = heappop(self._silent)
            if (case := self._cases[name]).heard > heard:
                heappush(self._silent, (case.heard, name))
                continue
            self._queue(case, 0, math.nan)
            self._answers.append((case, case.line, None, True))
            self._free.append(self._cases.pop(name).slot)

    def _judge(self) -> Iterator[Result]:
        """Score the queued events for anomaly, and yield a result dict for each row or closed case.

        A case keeps the explanation of its first alarm, with the `symbol` that raised it.
        """
        if not self._steps:
            return
        detector, arrivals, answers = self._detector, _as_arrivals(self._steps), self._answers
        self._steps, self._answers = [], []
        values, contexts = self._monitor.advance(arrivals)
        scores, rarities = detector.alarm.judge(values)
        for event, (score, answer) in enumerate(zip(scores.tolist(), answers, strict=True)):
            case, line, symbol, ends_row = answer
            if score > detector.threshold and case.alarm is None:
                keys = detector.explain_event(arrivals, event, contexts[event], rarities[event])
                case.alarm = keys | {"symbol": symbol}
            if ends_row:
                head: Result = {"line": line, "id": case.name} if case.name else {"line": line}
                head |= {"event": symbol, "closed": symbol is None}
                yield head | detector.verdict(score) | (case.alarm or {})

    def _forget_ended(self) -> None:
        """Of the half of the cases that have been silent longest, forget those that seem finished.

        Those are the ones whose end would raise no alarm, or that have raised one already.
        """
        oldest = sorted(self._cases.values(), key=lambda case: case.line)[: len(self._cases) // 2]
        ends = _as_arrivals([(case.slot, case.length, 0, 0, math.nan) for case in oldest])
        scores = self._detector.alarm.judge(self._monitor.copy().advance(ends)[0])[0]
        for case, score in zip(oldest, scores.tolist(), strict=True):
            if case.alarm or score <= self._detector.threshold:
                self._free.append(self._cases.pop(str(case.name)).slot)
        self._most = max(MAX_CASES, 3 * len(self._cases) // 2)


def _as_arrivals(steps: list[tuple[int, int, int, int, float]]) -> Arrivals:
    """Turn events (slot, position, symbol, previous symbol, wait) into an array for each field.

    The wait is the seconds since the case's previous event. A negative one becomes 0.
    """
    slots, positions, symbols, previous, waits = map(np.array, zip(*steps, strict=True))
    return Arrivals(slots, positions, symbols, previous, np.maximum(waits, 0))
