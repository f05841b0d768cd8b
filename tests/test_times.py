"""`--time-column`: every way of writing a time gives the order that the times have."""

import io
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from hankelspan import InputError
from hankelspan.formats.parsing import read_records
from hankelspan.options.reading import Reading


def read(rows, time_column="time"):
    """Rows are (case, event, time)."""
    text, notes = "".join(f'{c},{e},"{t}"\n' for c, e, t in [("case", "event", "time"), *rows]), []
    how = Reading("csv", column="event", id_column="case", time_column=time_column)
    found = read_records(io.BytesIO(text.encode()), "log", how, notes)
    return [" ".join(record.symbols) for record in found], " ".join(notes)


def one_case(*times, **options):
    return read([(1, "abcdefg"[i], time) for i, time in enumerate(times)], **options)


LOCAL = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S,%f", "%Y/%m/%d %H:%M:%S.%f", "%Y%m%dT%H%M%S"),
    *("%d.%m.%Y %H:%M", "%d/%m/%y %H:%M", "%-m/%-d/%Y %-I:%M:%S %p", "%d-%m-%Y, %H:%M:%S"),
    *("%d-%b-%y %H:%M", "%B %d, %Y %I:%M%p", "%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M:%S UTC"),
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
    assert read(rows, None) == (expected, "")
    chance.shuffle(rows)
    assert read(rows) == (expected, "")
    assert "goes back in time" in read(rows, None)[1]
    assert read(rows, "") == ([" ".join(event for _, event, _ in rows)], "")


def test_equal_times_keep_the_order_of_their_rows():
    found, note = one_case(1, 3, 3, 2, 4)
    assert found == ["a d b c e"]
    assert "as listed" in note
    assert one_case(1, 1, 2) == (["a b c"], "")


@pytest.mark.parametrize("turned", [True, False])
def test_equal_times_in_a_log_that_runs_latest_first(turned):
    times = [(1, 2, 3), (1, 1, 2), (1, 2, 2), (4, 4, 4)]
    rows = [(case, e, t) for case, own in enumerate(times) for e, t in zip("abc", own, strict=True)]
    rows = rows[::-1] if turned else sorted(rows, key=lambda row: -row[2])
    found, note = read(rows)
    assert found == ["a b c"] * 4
    assert ("bottom up" if turned else "as listed") in note


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (["2024-01-01", "soon"], "line 3: the time 'soon' cannot be read"),
        (["2024-01-01", "2024-02-30"], "line 3: .*cannot be read"),
        (["2024-01-01", "2024-01-01 25:00"], "line 3: .*cannot be read"),
        (["2024-01-01", ""], "line 3: the time is missing"),
        (["1", "nan"], "line 3: the time is missing"),
        (["1", "1,000"], "line 3: .*whole number or a fraction"),
        (["1.7E+12"], "line 2: .*rounded"),
        (["2024-01-01", "17"], "line 3: .*is a number, but '2024-01-01' in line 2"),
        (["2024-01-01T10:00Z", "2024-01-01T11:00"], "line 3: .*without a zone"),
        (["2024-01-01 10:00 CET", "2024-06-01 10:00 EST"], "line 3: .*in EST"),
        (["01/01/2024", "01/02/2024", "02/01/2024"], "line 3: .*day-first or month-first"),
        (["24-01-30", "24-01-31", "24-02-01"], "line 2: .*'24-01-30' could have its year first"),
        (["13/01/2024", "01/13/2024"], "line 3: .*has the month first, and '13/01/2024' in line 2"),
    ],
)
def test_a_time_in_doubt_names_its_line(times, words):
    with pytest.raises(InputError, match=words):
        one_case(*times)


def test_one_date_settles_where_the_day_stands():
    assert one_case("01/02/2024", "02/01/2024", "13/03/2024") == (["b a c"], "")
    assert one_case("01/02/2024", "02/01/2024", "03/13/2024") == (["a b c"], "")
    found, note = one_case("01/03/2024", "01/02/2024")
    assert found == ["b a"]
    assert "line 2: '01/03/2024' could be day-first or month-first" in note


def test_slash_dates_are_noted_if_they_go_back_however_they_are_read():
    assert "line 3" in one_case("03/02/2024", "01/02/2024", time_column=None)[1]
    assert not one_case("01/02/2024", "02/01/2024", time_column=None)[1]
    assert "line 3" in one_case("01/02/2024", "02/01/2024", "13/03/2024", time_column=None)[1]


def test_a_time_column_that_is_not_there_or_has_no_use(cli, write):
    with pytest.raises(InputError, match="--time-column is 'when'; the columns are 'case'"):
        one_case(1, time_column="when")
    cli("basis", write("a.txt", "ab\n"), "--time-column", "t").refused("--time-column applies")
