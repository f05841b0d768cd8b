import io
import json
import subprocess
import sys

import pytest

import hankelspan
from hankelspan.learners.detector import following
from hankelspan.streams import arrivals
from tests.helpers import ROOT
from tests.learners.test_detector import sessions
from tests.logs import orders

HEADER = "case,activity,timestamp\n"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detectors")
    orders(500, 0).to_csv(folder / "log.csv", index=False)
    hankelspan.train_detector(folder / "log.csv", output=folder / "timed")
    hankelspan.train_detector(sessions(500, 0), output=folder / "lines")
    return folder


@pytest.fixture
def follow(cli, models, monkeypatch):
    def run(model, text, *flags):
        data = text if isinstance(text, bytes) else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        return cli("detector", "apply", models / model, "-", "--open", *flags)

    return run


def answers(result):
    return [json.loads(line) for line in result.out.splitlines()]


def with_faults(count):
    log = orders(count, 1)
    log.loc[log.index % 37 == 5, "activity"] = "hold"
    return log


@pytest.mark.parametrize("batch", [1, 7, 2000])
def test_each_answer_is_that_of_the_prefix_however_the_rows_arrive(
    follow, models, monkeypatch, batch
):
    monkeypatch.setattr(arrivals, "_BATCH", batch)
    log = with_faults(40)
    lines = follow("timed", log.to_csv(index=False), "--json").lines
    assert [line["line"] for line in lines] == list(range(2, len(log) + 2))
    detector = hankelspan.load(models / "timed")
    for row in log.index[::3]:
        prefix = log[(log.case == log.case[row]) & (log.index <= row)]
        [expected] = detector.apply(prefix, open=True)
        assert {key: lines[row][key] for key in expected} == expected
    assert 0 < sum(line["anomalous"] for line in lines) < len(lines) / 4


LAYOUTS = {
    "no header": lambda log: log.to_csv(index=False, header=False),
    "tabs": lambda log: log.to_csv(index=False, sep="\t"),
    "semicolons and a title": lambda log: "Orders\n\n" + log.to_csv(index=False, sep=";"),
    "other order": lambda log: log[log.columns[::-1]].rename(columns=str.upper).to_csv(index=False),
    "JSON": lambda log: log.to_json(orient="records", lines=True, date_format="iso"),
    "Windows": lambda log: "\ufeff" + log.to_csv(index=False, lineterminator="\r\n"),
}


@pytest.mark.parametrize("batch", [1, 2000])
@pytest.mark.parametrize("save", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_of_the_rows_gives_the_same_answers(follow, monkeypatch, save, batch):
    log = with_faults(12)
    expected = follow("timed", log.to_csv(index=False), "--json").lines
    monkeypatch.setattr(arrivals, "_BATCH", batch)
    found = follow("timed", save(log), "--json").lines
    assert [line | {"line": 0} for line in found] == [line | {"line": 0} for line in expected]


@pytest.mark.parametrize("header", ["", "id,event\n"])
def test_a_model_of_lines_follows_rows_of_id_and_event(follow, header):
    lines = follow("lines", header + "s1,login\ns2,login\ns1,open read\ns2,close\n", "--json").lines
    assert [(each["id"], each["anomalous"]) for each in lines] == [
        ("s1", False),
        ("s2", False),
        ("s1", False),
        ("s2", True),
    ]
    assert follow("lines", "login open\nlogin close\n").out.split()[2::3][:2] == [
        "normal",
        "anomalous",
    ]


BAD = [
    b"nonsense",
    b"9,order,soon",
    b",order,2024-03-14",
    b"9,a,2024-03-14,b,c",
    b"9,\xff,1",
    b'9,"a',
]


@pytest.mark.parametrize("place", [1, 2, 20])
@pytest.mark.parametrize("bad", BAD)
def test_a_bad_line_is_named_and_the_stream_goes_on(follow, bad, place):
    rows = orders(10, 1).to_csv(index=False).encode().splitlines()
    good = follow("timed", b"\n".join(rows), "--json").lines
    result = follow("timed", b"\n".join([*rows[:place], bad, *rows[place:]]), "--json", "--quiet")
    result.refused(f"line {place + 1}:", "1 in all")
    assert [each["score"] for each in answers(result)] == [each["score"] for each in good]


def test_a_silent_case_is_closed_and_its_end_is_judged(follow):
    rows = [
        "1,order,2024-03-14 00:00",
        "2,order,2024-03-14 00:10",
        "1,check,2024-03-14 01:30",
        "1,ship,2024-03-14 12:30",
        "3,order,2024-03-20 00:00",
    ]
    lines = follow("timed", HEADER + "\n".join(rows), "--timeout", "3d", "--json").lines
    closed = [(each["id"], each["line"], each["reason"]) for each in lines if each["closed"]]
    assert sorted(closed) == [("1", 5, None), ("2", 3, "an unlikely end")]
    assert lines[-1]["id"] == "3" and not lines[-1]["closed"]
    text = follow("timed", HEADER + "\n".join(rows), "--timeout", "3d").out
    assert "anomalous\tclosed; an unlikely end; ends after symbol 1; expected check" in text
    follow("timed", HEADER, "--timeout", "soon").refused("--timeout", "90m")
    assert follow("timed", HEADER).lines == []


def test_memory_follows_the_open_cases_and_no_unfinished_one_is_lost(follow, monkeypatch):
    slots, advance = [], following.Monitor.advance

    def spy(monitor, events):
        slots.append(events.slots.max())
        return advance(monitor, events)

    monkeypatch.setattr(following.Monitor, "advance", spy)
    monkeypatch.setattr(following, "MAX_CASES", 60)
    monkeypatch.setattr(arrivals, "_BATCH", 50)
    rows = orders(600, 1)[["case", "activity"]].to_csv(index=False, header=False)
    lines = follow("timed", f"case,activity\nslow,order\n{rows}slow,check\n", "--json").lines
    assert not any(line["anomalous"] for line in lines) and max(slots) < 120
    slots.clear()
    assert follow("timed", orders(600, 1).to_csv(index=False), "--timeout", "2d").code == 0
    assert max(slots) < 120


def test_a_live_pipe_is_answered_row_by_row_and_times_out_by_the_wall_clock(models):
    line = "-m", "hankelspan", "detector", "apply", models / "timed", "-", "--open", "--json"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(
        [sys.executable, *line, "--timeout", "0.5"], cwd=ROOT, **pipes
    ) as process:
        process.stdin.write("case,activity\n7,order\n")
        first, closing = (json.loads(process.stdout.readline()) for _ in range(2))
        assert (first["event"], first["anomalous"]) == ("order", False)
        assert closing["closed"] and closing["anomalous"]
        process.stdin.write("8,ship\n")
        assert json.loads(process.stdout.readline())["anomalous"]
        process.stdin.close()
    assert process.returncode == 0


def test_one_mistyped_year_closes_no_other_case(follow):
    rows = ["1,order,2024-03-14 00:00", "2,order,2042-03-14 00:10", "1,check,2024-03-14 01:30"]

    def closed(rows):
        lines = follow("timed", HEADER + "\n".join(rows), "--timeout", "3h", "--json").lines
        return [each["id"] for each in lines if each["closed"]]

    assert closed(rows) == []
    assert closed(rows[:2]) == closed([*rows[:2], "2,check,2042-03-14 01:30"]) == ["1"]


@pytest.mark.parametrize(
    ("text", "event"),
    [
        ("blk_1,a b\n", "a b"),
        ("x order\n", "order"),
        ("1,order,Mar 14 2024 10:00:01\n", "order"),
        ('1;"a;b";2024-03-14\n', "a;b"),
    ],
)
def test_a_single_row_without_a_header_is_id_event_and_time(follow, text, event):
    assert [line["event"] for line in follow("timed", text, "--json").lines] == [event]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [("x", "3 columns"), ("{bad", "3 columns"), ("2,order,2024-03-14T00:10Z", "another kind")],
)
def test_a_bad_line_s_message_names_its_cause(follow, bad, cause):
    follow("timed", f"{HEADER}1,order,2024-03-14 00:00\n{bad}\n").refused("line 3:", cause)


def test_rows_without_a_header_have_the_date_order_of_the_model(follow, models):
    orders(500, 0).to_csv(models / "us.csv", index=False, date_format="%m/%d/%Y %H:%M:%S")
    hankelspan.train_detector(models / "us.csv", output=models / "us")
    lines = follow(
        "us", "1,order,03/04/2024 23:30:00\n1,check,03/05/2024 01:00:00\n", "--json"
    ).lines
    assert [line["anomalous"] for line in lines] == [False, False]
