"""CSV as it is really saved. No line may go missing without a word."""

import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hankelspan import InputError
from hankelspan.formats.tables.policy import TOTALS
from tests.helpers import refused
from tests.reading import read_text


def read(text, **options):
    return read_text(text, **{"column": "event", "id_column": "case"} | options)


@pytest.mark.parametrize(
    "text",
    [
        "case,event,x\n1,a," + "x" * 200_000 + "\n1,b,\n",
        'case,"time\n(s)",event\n1,0,a\n1,0,b\n',
        '"time\n(s)";"case\n";event\n0;1;a\n0;1;b\n',
        'case,event,x\n1,a,"two\n\nlines, ""quoted""" \n1,b,5" nail\n',
        "case,event\n1,a\nevent,case\nb,1\n",
        "case,event,time\n,,s\n1,a,0\n1,b,0\n",
        "case,event,area\nno.,,m2\n1,a,0\n1,b,0\n",
        "case,event\n[-],(name)\n1,a\n1,b\n",
        "| case | event |\n|---|:---|\n| 1 | a |\n| 1 | b |\n",
        '"case"\t"event"\n"1"\t7\t"a"\n"2"\t7\t"b"\n',
        "case,event\n1,a\n1.0,b\nTotal,2\n",
        "case,event\nb7,\"['a', 'b']\"\n",
        'case,event\nb7,"[""\\u0061"",""b""]"\n',
        'case,event\nb7,"[a,b]"\n',
        "case,event\nb7,['a' 'b']\n",
        'case,event,x\n1,a,"Dear Al,\nyes, no, or maybe"\n1,b,\n',
    ],
    ids=lambda value: repr(value)[:30],
)
def test_dialects_give_the_clean_result(text):
    assert read(text) == [["a", "b"]]


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize("later", ["x", '"7 inch', '7"', '"a, b"'])
def test_a_stray_quote_in_an_unread_column_names_its_line(separator, later):
    rows = ["case,event,size", "1,a,x", '1,a,"5 inch', *["2,a,x"] * 9, "3,a," + later, "3,b,x"]
    with refused(r"line 3: .*quote"):
        read("\n".join(rows).replace(",", separator))


def test_a_quote_that_never_closes_is_refused_whatever_follows():
    with refused(r"line 2: .* the end of the file"):
        read('case,event,size\n1,a,"5 inch\n2,b,x\n')


def test_short_rows_between_two_stray_quotes_are_missed_too():
    with refused(r"line 2: .* line 4"):
        read('case,event,size,more\n1,a,"5\n2,a\n3,b,7"\n')


@pytest.mark.parametrize("cell", ["[1 2 ... 9]", "[[1] [2]]", "['a]"])
def test_a_list_that_is_not_all_there_is_refused(cell):
    with refused("line 2"):
        read(f"case,event\n1,{cell}\n")


NOISE = st.lists(st.sampled_from(['"', '"', '""', ",", " ", "x", "'", "\\", "\t"]), max_size=3)
LINES = st.lists(st.tuples(st.booleans(), NOISE.map("".join)), min_size=1, max_size=8)


@settings(max_examples=1000)
@given(LINES)
def test_every_line_is_accounted_for_or_named(lines):
    """Each line is a row with an event of its own and any tail, or else noise."""
    rows = [f"1,e{i},{noise}" if whole else noise for i, (whole, noise) in enumerate(lines)]
    try:
        sequences = read("\n".join(["case,event,remark", "1,first,", "1,next,", *rows]))
    except InputError as error:
        assert 4 <= int(re.match(r"log, line (\d+): ", str(error))[1]) < 4 + len(rows)
        return
    events = [event for sequence in sequences for event in sequence if re.match(r"e\d", event)]
    assert events == [f"e{i}" for i, (whole, _) in enumerate(lines) if whole]


@settings(max_examples=1000)
@given(st.text(st.sampled_from(',,,"\n\n 1ab') | st.characters(codec="utf-8")))
def test_any_text_gives_an_event_for_each_row_or_names_a_line(text):
    try:
        sequences = read("case,event\n1,first\n1,next\n" + text)
    except InputError as error:
        assert re.match(r"log, line \d+: ", str(error))
        return
    lines = [line.removeprefix("\ufeff") for line in re.split("\r\n|\r|\n", text)]
    rows = [line for line in lines if line.strip(' ,"').lower() not in TOTALS]
    filled = sum(1 for line in rows if re.search(r'[^\s,"]', line))
    assert 2 + (filled > 0) <= sum(map(len, sequences)) <= 2 + len(lines)
    assert '"' in text or sum(map(len, sequences)) >= 2 + filled


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.sampled_from("12"), st.sampled_from("ab"), st.text(' ",;\nx')), min_size=1
    ),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read(rows, separator):
    text, cases = io.StringIO(), {}
    csv.writer(text, delimiter=separator).writerows([("case", "event", "remark"), *rows])
    for case, event, _ in rows:
        cases.setdefault(case, []).append(event)
    assert read(text.getvalue()) == list(cases.values())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("9,z\ncase,event\n1,a\n1,b\n", "line 1: this row looks like data"),
        ("case,event\n1,['a']\n1,['b']\n", "is a list"),
        ("case,event\n1,a\n1,b\nNA,a\n", "line 4: the id 'NA' marks a missing"),
        ("case,event\n1,a\n1,NULL\n", "line 3: the event 'NULL' marks a missing"),
        ("case,event\n1.23457E+11,a\n1.23457E+11,b\n", "line 2: .*rounded"),
        ("case,event\n1,7\n2,7.0\n", "both '7' and '7.0'"),
        ("case,event\n1,a\n2,b\n3,a\n4,b\n", "each id has one row"),
        ('case,event,x\n1,a,"5\n8,y,z\n9,z,7"\n1,b,\n', "line 2: .* what look like rows"),
    ],
)
def test_doubtful_rows_are_refused_with_the_flag_that_reads_them(text, words):
    with refused(f"{words}.*--verbatim"):
        read(text)
    assert read(text, verbatim=True)


def test_a_cell_of_codes_beside_an_id_is_a_sequence():
    assert read("case,event\n1,5 5 22\n2,5 11\n") == [["5", "5", "22"], ["5", "11"]]


def test_rows_of_events_need_their_id():
    text = "Node,EventId\n" + "".join(f"n{n % 3},E{n % 4}\n" for n in range(12))
    with refused("--id-column"):
        read_text(text, column="EventId")
    assert read_text(text, column="EventId", format="chars")[0] == ["E", "0"]
