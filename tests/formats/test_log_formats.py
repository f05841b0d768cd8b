"""One log gives the same cases from XES, CSV, Parquet and a data frame, in any order of rows."""

import csv
import gzip
import sys
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow
import pytest
from pyarrow import parquet as pq

import hankelspan
from hankelspan import InputError
from hankelspan.labelled.files import needs_of
from hankelspan.labelled.given import Labelled
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from tests.helpers import refused
from tests.reading import records

NAMES = {"id_column": "case", "column": "activity", "time_column": "timestamp"}
STANDARD = {"case": "case:concept:name", "activity": "concept:name", "timestamp": "time:timestamp"}
ROWS = [("7", "pay", "2024-03-02", "late"), ("8", "ask", "2024-03-01", "soon")]
ROWS += [("7", "ask", "2024-03-01", "late"), ("7", "ship", "2024-03-03", "late")]
CASES = {"7": ["ask", "pay", "ship"], "8": ["ask"]}


def cases(source, **options):
    return {record.name: list(record.symbols) for record in records(source, **options)}


def labelled(source, **options):
    needs = needs_of(TrainOptions("classifier"), False)
    return Labelled.of(source, None, Reading(**options), needs).examples()


def attributes(**values):
    return "".join(f'<string key="{STANDARD.get(k, k)}" value="{v}"/>' for k, v in values.items())


def trace(name, *events, **own):
    inside = "".join(f"<event>{event}</event>\n" for event in events)
    return f"<trace>{attributes(**{'concept:name': name}, **own)}\n{inside}</trace>\n"


def log(*parts):
    return "<log>\n" + "".join(parts) + "</log>\n"


def holders(frame, folder):
    """A pandas frame in each form that a table may take."""
    frame.to_csv(folder / "log.csv", index=False)
    frame.to_parquet(folder / "log.parquet")
    return [folder / "log.csv", folder / "log.parquet", frame, pl.from_pandas(frame)]


@pytest.fixture
def frame():
    table = pd.DataFrame(ROWS, columns=[*STANDARD, "outcome"])
    return table.assign(timestamp=pd.to_datetime(table["timestamp"]))


@pytest.fixture
def xes_file(write):
    def events(case):
        return (attributes(activity=a, timestamp=t) for c, a, t, _ in ROWS if c == case)

    traces = trace("7", *events("7"), outcome="late"), trace("8", *events("8"), outcome="soon")
    return write("log.xes", log(*traces))


@pytest.mark.parametrize("name", ["helpdesk", "receipt"])
def test_real_logs_give_the_same_cases_from_every_source(data, tmp_path, name):
    path, expected = data / "eventlogs" / f"{name}.csv.gz", {}
    with gzip.open(path, "rt") as stream:
        for row in csv.DictReader(stream):
            expected.setdefault(row["case"], []).append(row["activity"])
    assert cases(data / "eventlogs" / f"{name}.xes.gz") == expected
    assert cases(path, id_column="case", column="activity") == expected
    frame = pd.read_csv(path)
    frame["timestamp"] = pd.to_datetime(frame["timestamp"]).dt.tz_convert("Europe/Rome")
    for source in holders(frame, tmp_path):
        assert cases(source, **NAMES) == expected
    latest_first = frame.sort_values("timestamp", kind="stable")[::-1]
    for source in holders(latest_first.rename(columns=STANDARD), tmp_path):
        assert cases(source) == expected


def test_every_source_gives_labels(frame, xes_file, tmp_path):
    for source in [xes_file, *holders(frame.rename(columns=STANDARD), tmp_path)]:
        assert labelled(source, label_column="outcome") == [
            (CASES["7"], "late"),
            (CASES["8"], "soon"),
        ]
        with refused(r"'result'.*--label-column|--label-column.*'result'"):
            labelled(source, label_column="result")


@pytest.mark.parametrize(
    ("outcomes", "words"),
    [(["a", "a", "b", "a"], "has both 'b' and 'a'"), (["a", None, "a", None], "has no label")],
)
def test_a_case_has_one_label(frame, tmp_path, outcomes, words):
    for source in holders(frame.assign(outcome=outcomes), tmp_path):
        with refused(rf"(line|row) \d: .*{words}"):
            labelled(source, **NAMES, label_column="outcome")


def test_typed_times_keep_their_nanoseconds_and_missing_ones_are_refused(tmp_path):
    times = pd.to_datetime([10**18 + 2, 10**18 + 1], utc=True)
    frame = pd.DataFrame({"case": 1, "activity": [5, 6], "timestamp": times})
    for source in holders(frame, tmp_path):
        assert cases(source, **NAMES) == {"1": ["6", "5"]}
    for source in holders(frame.assign(timestamp=[times[0], pd.NaT]), tmp_path):
        with refused(r"(line 3|row 2): the time is missing"):
            cases(source, **NAMES)


def test_a_model_reads_any_source_and_a_running_case(cli, write, frame, xes_file, tmp_path):
    table, parquet, *frames = holders(frame, tmp_path)
    flags = "--id-column", "case", "--column", "activity", "--time-column", "timestamp"
    assert cli("learn", table, *flags, "--model", "m", "--store", "run").code == 0
    model = hankelspan.load(tmp_path / "m")
    expected = model.score(list(CASES.values())).tolist()
    for source in [table, parquet, xes_file, *frames, frame.rename(columns=STANDARD)]:
        assert model.score(source).tolist() == expected
    running = cli("predict", "m", write("now.csv", "case,activity\n9,ask\n9,pay\n"), "--json")
    assert (running.json["id"], running.json["symbols"][0]) == ("9", "ship")
    assert hankelspan.add(tmp_path / "run", [["ask", "drop"]]).alphabet[1] == "drop"


def test_an_estimator_takes_a_frame_with_the_standard_names(frame):
    table = frame.assign(timestamp=frame["timestamp"].dt.to_period("D")).rename(columns=STANDARD)
    learner = hankelspan.SpectralLearner().fit(table)
    assert learner.model_.alphabet == ["ask", "pay", "ship"]
    assert learner.score(table) == learner.score(list(CASES.values()))


def test_an_xes_run_takes_more_logs_and_samples_as_a_table(cli, write, frame, xes_file, tmp_path):
    assert cli("learn", xes_file, "--model", "m", "--store", "run").code == 0
    parquet = holders(frame.rename(columns=STANDARD), tmp_path)[1]
    cli("add", "run", parquet).refused("already counted")
    holders(frame.assign(case=frame["case"] + "x").rename(columns=STANDARD), tmp_path)
    assert cli("add", "run", parquet, "--json").json["corpus"]["sequences"] == 4
    drawn = cli("sample", "m", "--seed", 1).out
    assert set().union(*cases(write("drawn.txt", drawn)).values()) <= {"ask", "pay", "ship"}


def test_content_tells_the_format_where_the_name_does_not(write, frame, xes_file, tmp_path):
    packed = holders(frame.rename(columns=STANDARD), tmp_path)[1].read_bytes()
    for name in ("a.xml", "a.csv", "a"):
        for content in (xes_file.read_bytes(), packed, gzip.compress(packed)):
            assert cases(write(name, content)) == CASES
    with refused("give --format xes"):
        cases(xes_file, format="chars")


def test_parquet_with_a_list_in_each_row(tmp_path):
    pd.DataFrame({"id": ["a", "b"], "calls": [[1, 2], [3]]}).to_parquet(path := tmp_path / "a.pq")
    assert cases(path, id_column="id", column="calls") == {"a": ["1", "2"], "b": ["3"]}
    assert [r.symbols for r in records(path, column="calls")] == [["1", "2"], ["3"]]
    assert cases(path) == {"a": ["1", "2"], "b": ["3"]}


def test_parquet_that_is_damaged_or_lacks_its_library(write, frame, tmp_path, monkeypatch):
    path = holders(frame, tmp_path)[1]
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        cases(write("cut.parquet", path.read_bytes()[:-9]), **NAMES)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with refused("the parquet extra"):
        cases(path, **NAMES)


def test_xes_namespaces_nested_attributes_and_globals(write):
    nested = f'<string key="note" value="x">{attributes(activity="inner")}</string>'
    defaults = f'<global scope="event">{attributes(activity="?", timestamp="1970-01-01")}</global>'
    events = attributes(activity="a &amp; e\u0301") + nested, nested
    text = log(attributes(activity="the log"), defaults, trace("1", *events), trace("2"))
    prefixed = text.replace("<", "<x:").replace("<x:/", "</x:")
    for each in (text, prefixed.replace("<x:log>", '<x:log xmlns:x="urn:x">')):
        assert cases(write("a.xes", each), verbatim=True) == {"1": ["a & é", "?"], "2": []}
        with refused("line 4: the row has nothing in 'concept:name'"):
            cases(write("a.xes", each))
    for encoding in ("utf-16", "cp1252"):
        stated = f'<?xml version="1.0" encoding="{encoding}"?>' + text.replace("e\u0301", "é")
        assert cases(write("a.xes", stated.encode(encoding)), verbatim=True)["1"][0] == "a & é"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('<!DOCTYPE log [<!ENTITY a "b">]>' + log(trace("&a;")), "line 1: .*entities"),
        ('<!DOCTYPE log SYSTEM "log.dtd">' + log(trace("&a;")), "line 1: .*entities"),
        (log(trace("&a;")), "line 2: .*undefined entity"),
        (log(trace("1", attributes(activity="a")))[:-9], "cut short"),
        (log(trace("1", attributes(kind="a"))), "line 3: .*nothing in 'concept:name'"),
        (log(trace("1", attributes(activity="a", timestamp="soon"))), "line 3: the time 'soon'"),
        (log("<event/>"), "line 2: .*out of place"),
        (log("<a>" * 2000), "nested"),
        ("<html/>", "begins with <log>"),
        ('<?xml version="1.0" encoding="x"?><log/>', "encoding"),
        (log(), "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_xes_is_refused(write, text, words):
    with refused(words):
        cases(write("a.xes", text))


def test_a_table_is_sorted_by_its_one_time_and_refused_if_it_has_several(frame, tmp_path):
    for source in holders(frame.assign(due="2025-01-01")[["due", *STANDARD]], tmp_path):
        assert cases(source) == CASES
        assert cases(source, time_column="")["7"] == ["pay", "ask", "ship"]
    for source in holders(frame.assign(ended=frame["timestamp"]), tmp_path):
        with refused(r"(line 4|row 3): .*--time-column: 'timestamp' or 'ended'"):
            cases(source)


def test_several_transitions_join_the_activity(cli, write, tmp_path):
    rows = [{"activity": "a", "lifecycle:transition": phase} for phase in ("start", "complete")]
    file = write("a.xes", log(trace("1", *(attributes(**row) for row in rows))))
    table = pd.DataFrame(rows).assign(case="1").rename(columns=STANDARD)
    for source in [file, *holders(table, tmp_path)]:
        assert cases(source) == {"1": ["a+start", "a+complete"]}
        assert cases(source, column="concept:name") == {"1": ["a", "a"]}
    assert cases(table[1:]) == {"1": ["a"]}
    model = hankelspan.learn(file)
    assert model.score(table[:1]).tolist() == model.score([["a+start"]]).tolist()


def test_times_beyond_the_range_of_nanoseconds(tmp_path):
    times = pyarrow.array([datetime(9999, 12, 31), datetime(2024, 1, 1)], pyarrow.timestamp("us"))
    table = pyarrow.table({"case": [1, 1], "activity": ["end", "start"], "timestamp": times})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert cases(tmp_path / "a.parquet", **NAMES) == {"1": ["start", "end"]}


def test_traces_of_one_name_stay_apart_and_each_may_have_its_own_kind_of_time(write):
    events = [attributes(activity="a", timestamp=f"2024-01-01T10:00{zone}") for zone in ("", "Z")]
    found = records(write("a.xes", log(*(trace("1", event, event) for event in events))))
    assert [(record.name, record.symbols) for record in found] == [("1", ["a", "a"])] * 2
