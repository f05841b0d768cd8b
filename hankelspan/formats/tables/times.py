"""Parse the times in logs into numbers that sort.

Nothing is guessed from one cell: where day and month could change places, both readings are kept.
"""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hankelspan.compiled import Array
from hankelspan.formats.tables import names
from hankelspan.formats.tables.policy import MISSING

NUMBER, LOCAL, ZONED, HOUR, YEARLESS = range(5)  # kinds of time; named zones have higher ones
DAY = 86_400

_EPOCH = datetime(1970, 1, 1)
_ZEROED = str.maketrans("123456789", "0" * 9)
_ISO = re.compile(r"(0000-00-00(?:[T ]00:00(?::00)?)?)(?:(?<=:00:00)\.(0{1,9}))?(Z|[-+]00:00)?")
_NUMBER = re.compile(r"[-+]?(\d{1,30}([.,]\d{1,30})?|\d\.\d{1,20}e[-+]?\d\d?)")
_CLOCK = re.compile(
    r"(?i)(?:^|[T ,:_-])(\d\d?):(\d\d?)(?::(\d\d?)(?:([.,:])(\d{1,12}))?)?(?!\d) "
    r"?(?:([AP])\.?M\b\.?)?"
    r" ?([A-Z]{1,5})? ?(?:([-+])(\d\d?):?(\d\d)?)?( \d{4})?$"
)
_DOTTED = re.compile(r"(?<=\d{2}[-T ])(\d\d?)\.(\d\d)\.(\d\d)(?=$|[. ])")  # as DB2 writes a clock
_COMPACT = re.compile(r"(\d{8})T(\d\d)(\d\d)(\d\d)?")
_DIGITS = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?")
_WORDED = "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%Y%m%d"
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_DATE_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6}| \d{1,6})?")
_SERIAL_DAY = re.compile(r"[345]\d{4}([.,]\d+)?")  # a spreadsheet's days, from 1982 to 2064
_SUMMER = {"CEST": "CET", "EEST": "EET", "WEST": "WET", "MESZ": "MEZ", "BST": "GMT"}


class Instant(NamedTuple):
    """A parsed time: seconds read day-first and month-first (None if invalid), and `fraction`."""

    kind: int  # only times of one kind can be compared
    day_first: float | None
    month_first: float | None
    fraction: float = 0.0


def parse_time(text: str, time_format: str | None = None) -> Instant:
    """Parse a time, or raise a `ValueError` whose message completes "the time …".

    `time_format`, in `strptime`'s codes, is tried first. With it, the only other spellings accepted
    are numbers and ISO dates. A plain number keeps its value, in whatever unit; see
    `seconds_of_numbers`.
    """
    if not text or text in MISSING["time"]:
        raise ValueError("is missing")
    with suppress(ValueError, OverflowError, re.error):
        if time_format:
            return _by_format(text, time_format)
    if re.fullmatch(r"[0-9]{1,3},[0-9]{3}", text):
        raise ValueError("may be a whole number or a fraction")
    if pair := re.fullmatch(r"(\d{5,8}) (\d{1,6})", text):  # a date's and a clock's digits
        text = pair[1] + pair[2].zfill(6)
    if _NUMBER.fullmatch(text):
        near = float(number := Decimal(text.replace(",", ".")))
        return Instant(NUMBER, near, near, float(number - Decimal(near)))
    with suppress(ValueError, OverflowError):
        if len(text) <= 80 and (not time_format or re.match(r"\d{4}-\d\d-\d\d", text)):
            text = _COMPACT.sub(lambda m: f"{m[1]}T{m[2]}:{m[3]}:{m[4] or 0}", text)
            return _by_patterns(_DOTTED.sub(r"\1:\2:\3", text))
    rounded = re.fullmatch(r"\d([.,]\d+)?E\+\d+", text)
    raise ValueError("was rounded by a spreadsheet" if rounded else "cannot be read")


def parse_in_bulk(texts: Sequence[str]) -> tuple[int, Array, Array] | None:
    """Parse many times at once with NumPy, and return (kind, seconds, fractions).

    `kind` is one code for them all: `NUMBER`, `LOCAL` or `ZONED`. The arrays have each time's whole
    and fractional seconds. Return None unless all are whole numbers, or ISO times of one layout.
    """
    joined = "\n".join(texts)
    shapes = set(joined.translate(_ZEROED).split("\n"))
    if len(texts) != joined.count("\n") + 1:  # a cell holds a line break
        return None
    if all(0 < len(shape) < 16 and not shape.strip("0") for shape in shapes):
        return NUMBER, np.array(list(map(int, texts)), float), np.zeros(len(texts))
    if len(shapes) > 1 or not (iso := _ISO.fullmatch(shape := shapes.pop())):
        return None
    letters = np.array(texts, "S").view(np.uint8).reshape(len(texts), -1)

    def number(start: int, stop: int) -> Array:
        """Return each text's digits at `start:stop` as an integer."""
        return np.asarray((letters[:, start:stop] - ord("0")) @ 10 ** np.arange(stop - start)[::-1])

    try:
        seconds = letters[:, : iso.end(1)].copy().view(f"S{iso.end(1)}").astype("M8[s]")
    except ValueError:
        return None
    seconds = seconds.ravel().astype(np.int64)
    if iso[3] and iso[3] != "Z":
        minutes = 60 * number(len(shape) - 5, len(shape) - 3) + number(len(shape) - 2, len(shape))
        seconds -= minutes * (-60 if iso[3][0] == "-" else 60)
    fractions = number(*iso.span(2)) / 10 ** len(iso[2]) if iso[2] else np.zeros(len(texts))
    return ZONED if iso[3] else LOCAL, seconds.astype(float), fractions


def kind_of_column(name: str, cells: Sequence[str], time_format: str | None) -> str | None:
    """Classify a column by its first cells: "day" for dates, "hour" for times of day, or "time".

    Return None if it holds no times. Numbers count only if the column's `name` suggests a time; a
    small one under a name such as `wait_time` is a duration.
    """
    times, cells = [], cells[:50]
    for count, cell in enumerate(cells):
        with suppress(ValueError):
            times.append(parse_time(cell, time_format))
        if count - len(times) > 1 + len(cells) // 10:
            return None
    if not times or len(times) < len(cells) / 2:
        return None
    kinds, largest = {now.kind for now in times}, max(abs(now.day_first or 0) for now in times)
    if NUMBER not in kinds:
        hours = any(":" in cell or len(cell) > 20 for cell in cells) or time_format
        return "hour" if kinds == {HOUR} else "time" if hours else "day"
    if name == "date" and all(re.fullmatch(r"\d{5,8}", cell) for cell in cells):
        return "day"
    if name == "time" and largest > 9999 and all(re.fullmatch(r"\d{1,6}", cell) for cell in cells):
        return "hour"
    named = names.TIME.fullmatch(name) or (largest > 1e7 and names.TIMELIKE.search(name))
    return "time" if named else None


def unit_of(cells: Sequence[str]) -> str | None:
    """Return the unit of the plain numbers in a time column that begins with `cells`.

    It is "digits" for dates such as 20240131, "days" for a spreadsheet's serial dates, or else
    "seconds". It is None if no cell is a plain number.
    """
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell.replace(" ", ""))]
    if not numbers:
        return None
    if all(map(_DATE_DIGITS.fullmatch, numbers)):
        return "digits"
    return "days" if all(map(_SERIAL_DAY.fullmatch, numbers)) else "seconds"


def seconds_of_numbers(numbers: Array, unit: str | None) -> Array:
    """Convert times that are plain numbers to seconds.

    `unit` is "days", "digits" (a date such as 20240131), or else taken as seconds. In that case,
    values that would lie thousands of years after 1970 are read as milli-, micro- or nanoseconds.
    """
    if unit == "days":
        return numbers * DAY
    if unit != "digits":
        return np.asarray(numbers / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], abs(numbers)))
    padded = numbers * np.select([numbers < 1e8, numbers < 1e12], [1e6, 1e2], 1)
    digits = np.clip(padded, 0, 1e14).astype(np.int64)
    second, minute, hour, day, month = (digits // 100**place % 100 for place in range(5))
    months = (digits // 100**5 - 1970) * 12 + month - 1
    days = months.astype("M8[M]").astype("M8[D]").astype(np.int64) + day - 1
    return np.asarray(days * DAY + hour * 3600 + minute * 60 + second, float)


def _by_format(text: str, time_format: str) -> Instant:
    """Parse a time with `strptime`. Without a year, a leap year is used, so every day exists."""
    if not (dated := re.search("%[YyGcx]", time_format)):
        text, time_format = f"2000 {text}", f"%Y {time_format}"
    moment = datetime.strptime(text, time_format)
    kind = YEARLESS if not dated else ZONED if moment.tzinfo else LOCAL
    naive = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    seconds = (naive.replace(microsecond=0) - _EPOCH).total_seconds()
    return Instant(kind, seconds, seconds, moment.microsecond / 10**6)


def _by_patterns(text: str) -> Instant:
    """Parse a date, a time of day, or both, in any known spelling, or raise a `ValueError`."""
    kind, within, fraction = LOCAL, 0, 0.0
    if clock := _CLOCK.search(text):
        (kind, within), text = _time_of_day(clock), text[: clock.start()] + (clock[11] or "")
        digits = (clock[5] or "0").zfill(3 if clock[4] == ":" else 1)  # unpadded milliseconds
        fraction = int(digits) / 10 ** len(digits)
        if not text:
            return Instant(HOUR, within, within, fraction)
    if (days := _days(text.rstrip(", "))) == (None, None):
        raise ValueError
    first, second = (None if day is None else day * DAY + within for day in days)
    return Instant(kind, first, second, fraction)


def _time_of_day(clock: re.Match[str]) -> tuple[int, int]:
    """Convert a matched time of day to (kind, seconds since midnight less any UTC offset).

    The kind is a code for the time zone: none, a known offset, or a particular name. Only times of
    one kind can be compared. A name such as CST is ambiguous, so it is not converted to an offset,
    except that its summer time is an hour ahead.
    """
    hour, minute, second, hours, minutes = (int(clock[i] or 0) for i in (1, 2, 3, 9, 10))
    half, zone = (clock[6] or "").upper(), (clock[7] or "").upper()
    if hour > (12 if half else 24) or minute > 59 or second > 60 or hours > 23 or minutes > 59:
        raise ValueError
    hour = hour % 12 + 12 * (half == "P") if half else hour
    offset = (hours * 60 + minutes) * (-1 if clock[8] == "-" else 1)
    winter = _SUMMER.get(zone) or re.sub("DT$", "ST", zone)
    offset += 60 * (winter != zone and not clock[8])
    kind = YEARLESS + 1 + zlib.crc32(winter.encode()) % 30_000 if zone else LOCAL
    kind = ZONED if clock[8] or winter in ("Z", "UTC", "GMT") else kind
    return kind, (hour * 60 + minute - offset) * 60 + second


@lru_cache(maxsize=1 << 14)
def _days(text: str) -> tuple[int | None, int | None]:
    """Return a date's days since 1970, read day-first and month-first; None where invalid."""
    text = _WEEKDAY.sub("", text)
    if not (digits := _DIGITS.fullmatch(text)):
        day = _day(" ".join(re.split(r"[-/., ]+", text)), *_WORDED)
        return day, day
    fields, year = " ".join(digits.group(1, 3, 4)), "%Y" if len(digits[4]) == 4 else "%y"
    if len(digits[1]) == 4:
        return _day(fields, "%Y %m %d"), _day(fields, "%Y %m %d")
    return _day(fields, f"%d %m {year}"), _day(fields, f"%m %d {year}")


def _day(text: str, *layouts: str) -> int | None:
    """Return the days since 1970 by the first `strptime` layout that fits, or None."""
    for layout in layouts:
        with suppress(ValueError):
            return (datetime.strptime(text, layout) - _EPOCH).days
    return None
