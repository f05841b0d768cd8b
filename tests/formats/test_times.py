"""`--time-column`: every way of writing a time gives the order that the times have."""

import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.helpers import refused
from tests.reading import read_text


def read(rows, time_column="time", **options):
    """Rows are (case, event, time)."""
    text = "".join(f'{c},{e},"{t}"\n' for c, e, t in [("case", "event", "time"), *rows])
    found = read_text(text, column="event", id_column="case", time_column=time_column, **options)
    return list(map(" ".join, found))


def one_case(*times, **options):
    return read([(1, "abcdefg"[i], time) for i, time in enumerate(times)], **options)


LOCAL = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S,%f", "%Y/%m/%d %H:%M:%S.%f", "%Y%m%dT%H%M%S"),
    *("%d.%m.%Y %H:%M", "%d/%m/%y %H:%M", "%-m/%-d/%Y %-I:%M:%S %p", "%d-%m-%Y, %H:%M:%S"),
    *("%d-%b-%y %H:%M", "%B %d, %Y %I:%M%p", "%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M:%S UTC"),
    *("%Y-%m-%d-%H.%M.%S.%f", "%Y/%-m/%-d %-H:%-M:%-S"),
]
ZONED = ["%Y-%m-%d %H:%M:%S%z", "%d/%b/%Y:%H:%M:%S %z", "%a, %d %b %Y %H:%M:%S %z"]
WRITERS = {
    **{layout: lambda t, layout=layout: t.astimezone(UTC).strftime(layout) for layout in LOCAL},
    **{layout: lambda t, layout=layout: t.strftime(layout) for layout in ZONED},
    "iso": datetime.isoformat,
    "seconds": lambda t: t.timestamp(),
    "nanoseconds": lambda t: int(t.timestamp()) * 10**9,
    "a spreadsheet's days": lambda t: f"{t.timestamp() / 86400 + 25569:.6f}".replace(".", ","),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_shuffled_rows_come_back_in_order(writer):
    chance, moment, rows = random.Random(0), datetime(2001, 6, 1, tzinfo=UTC), []
    for step in range(150):
        moment += timedelta(minutes=chance.choice([1, 50, 700, 9000]))
        zone = timezone(timedelta(minutes=chance.choice([-480, 0, 330])))
        rows.append((1, f"e{step}", WRITERS[writer](moment.astimezone(zone))))
    expected = [" ".join(event for _, event, _ in rows)]
    chance.shuffle(rows)
    assert read(rows) == read(rows, None) == expected
    assert read(rows, "") == [" ".join(event for _, event, _ in rows)]


def test_equal_times_follow_the_direction_of_the_other_steps():
    assert one_case(1, 3, 3, 2, 4) == ["a d b c e"]
    times = [(1, 2, 3), (1, 1, 2), (1, 2, 2), (4, 4, 4)]
    rows = [(case, e, t) for case, own in enumerate(times) for e, t in zip("abc", own, strict=True)]
    assert read(rows) == read(rows[::-1]) == read(rows[::-1], None) == ["a b c"] * 4


@pytest.mark.parametrize(
    "times",
    [
        ["2024-10-27 02:10 CET", "2024-10-27 02:30 CEST"],
        ["20240314-22:15:29:45", "20240314-22:15:29:6"],
        ["1700000000000000002", "1700000000000000001"],
    ],
)
def test_times_that_are_easily_misordered(times):
    assert one_case(*times) == ["b a"]


def test_any_other_spelling_can_be_given():
    times = "Dec 10 06:55:46", "Dec  9 23:00:00"
    with refused("--time-format"):
        one_case(*times)
    assert one_case(*times, time_format="%b %d %H:%M:%S") == ["b a"]
    with refused("no year"):
        one_case("Dec 31 06:55:46", "Jan  1 00:00:00", time_format="%b %d %H:%M:%S")


def test_a_date_and_a_time_of_day_in_two_columns():
    text = (
        "case,event,Date,Time\n1,c,2024-03-16,07:00\n1,b,2024-03-14,22:00\n1,a,2024-03-14,08:00\n"
    )
    assert read_text(text, time_column="Date+Time") == read_text(text) == [list("abc")]
    with refused(r"--time-column 'Date\+Time'"):
        read_text(text, time_column="Time")


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (["2024-01-01", "soon"], "line 3: the time 'soon' cannot be read"),
        (["2024-01-01", "2024-02-30"], "line 3: .*cannot be read"),
        (["2024-01-01", "2024-01-01 25:00"], "line 3: .*cannot be read"),
        (["2024-01-01", ""], "line 3: the time is missing"),
        (["1", "nan"], "line 3: the time 'nan' is missing"),
        (["1", "1,000"], "line 3: .*whole number or a fraction"),
        (["1.7E+12"], "line 2: .*rounded"),
        (["2024-01-01", "17"], "line 3: .*another kind"),
        (["2024-01-01T10:00Z", "2024-01-01T11:00"], "line 3: .*another kind"),
        (["2024-01-01 10:00 CET", "2024-06-01 10:00 EST"], "line 3: .*another kind"),
        (["01/01/2024", "01/02/2024", "02/01/2024"], "line 3: .*day-first or month-first"),
        (["24-01-30", "24-01-31", "24-02-01"], "line 2: .*'24-01-30' could have its year first"),
        (["13/01/2024", "01/13/2024"], "line 3: .*has the month first, and .*line 2"),
    ],
)
def test_a_time_in_doubt_names_its_line(times, words):
    with refused(words):
        one_case(*times)


def test_one_date_settles_where_the_day_stands():
    assert one_case("01/02/2024", "02/01/2024", "13/03/2024") == ["b a c"]
    assert one_case("01/02/2024", "02/01/2024", "03/13/2024") == ["a b c"]
    assert one_case("01/03/2024", "01/02/2024") == ["b a"]


def test_a_time_that_was_not_named_refuses_no_log_that_is_in_order():
    assert one_case("01/02/2024", "02/01/2024", time_column=None) == ["a b"]
    assert one_case("2024-01-01", "", "2024-01-03", time_column=None) == ["a b c"]
    with refused(r"line 4: .*missing"):
        one_case("2024-01-03", "", "2024-01-01", time_column=None)


def test_a_time_column_that_is_not_there_or_has_no_use(cli, write):
    with refused(r"--time-column is 'when'. The columns are 'case'"):
        one_case(1, time_column="when")
    cli("basis", write("a.txt", "ab\n"), "--time-column", "t").refused("--time-column is 't'")
