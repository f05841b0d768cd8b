"""Times as logs write them, made into numbers that sort. Nothing is guessed from one cell: where
the day and the month could change places, both readings are kept."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hankelspan.formats.cells import MISSING

NUMBER, LOCAL, ZONED = "a number", "a time without a zone", "a time with a zone"
ISO_ADVICE = "Write times as in 2024-01-31T17:30:00, with or without a zone, or as numbers."

_SECOND, _MICROSECOND = 10**9, timedelta(microseconds=1)
_LOCAL_EPOCH, _EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?")
_NUMBER = re.compile(r"[-+]?(\d{1,30}([.,]\d{1,30})?|\d\.\d{9,20}[eE][-+]?\d\d?)")
_CLOCK = re.compile(
    r"(?i)(?:^|[T ,:_-])(\d\d?):(\d\d)(?::(\d\d)(?:[.,:](\d{1,12}))?)?(?!\d) ?(?:([AP])\.?M\b\.?)?"
    r" ?([A-Z]{1,5})? ?(?:([-+])(\d\d?):?(\d\d)?)?( \d{4})?$"
)
_DIGITS = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?")
_WORDED = "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%Y%m%d"
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")


class Instant(NamedTuple):
    """Those of one `kind` can be compared. A reading is None if it gives no date."""

    kind: str
    day_first: Any
    month_first: Any


def instant(cell: Any) -> Instant:
    """A text, a number or a `datetime`. A `ValueError` says what it is instead."""
    if isinstance(cell, str):
        return _of_text(cell.strip())
    if cell is None or type(cell).__name__ in ("NAType", "NaTType") or _is_nan(cell):
        raise ValueError("is missing")
    cell = getattr(cell, "start_time", cell)  # of a pandas period
    if isinstance(cell, np.datetime64):  # those of one column have one unit
        return Instant(LOCAL, *[int(cell.astype(np.int64))] * 2)
    if isinstance(cell, datetime):
        return _of_datetime(cell)
    if isinstance(cell, date | time):
        return _of_text(cell.isoformat())
    if isinstance(cell, Real | Decimal | timedelta) and not isinstance(cell, bool):
        return Instant(NUMBER, *[cell.total_seconds() if isinstance(cell, timedelta) else cell] * 2)
    raise ValueError("cannot be read")


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float | Decimal | np.floating | np.datetime64) and bool(cell != cell)


def _of_datetime(moment: datetime) -> Instant:
    zoned = moment.tzinfo is not None
    if (count := getattr(moment, "value", None)) is None:  # which pandas has, in nanoseconds
        count = (moment - (_EPOCH if zoned else _LOCAL_EPOCH)) // _MICROSECOND * 1000
    return Instant(ZONED if zoned else LOCAL, count, count)


def _of_text(text: str) -> Instant:
    if not text or MISSING.fullmatch(text):
        raise ValueError("is missing")
    if re.fullmatch(r"[0-9]{1,3},[0-9]{3}", text):
        raise ValueError("may be a whole number or a fraction")
    if _NUMBER.fullmatch(text):
        number = int(text) if text.isdigit() else Decimal(text.replace(",", "."))
        return Instant(NUMBER, number, number)
    with suppress(ValueError, OverflowError):
        if len(text) <= 80:
            plain = _ISO.fullmatch(text) or re.match(r"\d{8}T\d{4}", text)
            return _of_datetime(datetime.fromisoformat(text)) if plain else _of_parts(text)
    rounded = re.fullmatch(r"\d([.,]\d+)?E\+\d+", text)
    raise ValueError("was rounded by a spreadsheet" if rounded else "cannot be read")


def _of_parts(text: str) -> Instant:
    kind, within = LOCAL, 0
    if clock := _CLOCK.search(text):
        (kind, within), text = _time_of_day(clock), text[: clock.start()] + (clock[10] or "")
        if not text:
            return Instant("a time of day" + " with a zone" * (kind != LOCAL), within, within)
    days = _days(text.rstrip(", "))
    if days == (None, None):
        raise ValueError
    return Instant(kind, *(None if day is None else day * 86400 * _SECOND + within for day in days))


def _time_of_day(clock: re.Match[str]) -> tuple[str, int]:
    """Its kind, and nanoseconds since midnight. A zone's name is no offset, so it is a kind."""
    hour, minute, second, hours, minutes = (int(clock[i] or 0) for i in (1, 2, 3, 8, 9))
    half, zone = (clock[5] or "").upper(), (clock[6] or "").upper()
    if hour > (12 if half else 24) or minute > 59 or second > 60 or hours > 23 or minutes > 59:
        raise ValueError
    hour = hour % 12 + 12 * (half == "P") if half else hour
    offset = (hours * 60 + minutes) * (-1 if clock[7] == "-" else 1)
    fraction = int((clock[4] or "").ljust(9, "0")[:9])
    kind = ZONED if clock[7] or zone in ("Z", "UTC", "GMT") else f"a time in {zone}" if zone else ""
    return kind or LOCAL, ((hour * 60 + minute - offset) * 60 + second) * _SECOND + fraction


@lru_cache(maxsize=1 << 14)
def _days(text: str) -> tuple[int | None, int | None]:
    """Days since 1970 if the day stands before the month, and if it stands after it."""
    text = _WEEKDAY.sub("", text)
    if not (digits := _DIGITS.fullmatch(text)):
        day = _day(" ".join(re.split(r"[-/., ]+", text)), *_WORDED)
        return day, day
    fields, year = " ".join(digits.group(1, 3, 4)), "%Y" if len(digits[4]) == 4 else "%y"
    if len(digits[1]) == 4:
        return _day(fields, "%Y %m %d"), _day(fields, "%Y %m %d")
    return _day(fields, f"%d %m {year}"), _day(fields, f"%m %d {year}")


def _day(text: str, *layouts: str) -> int | None:
    for layout in layouts:
        with suppress(ValueError):
            return (datetime.strptime(text, layout) - _LOCAL_EPOCH).days
    return None
