"""One table reads alike for every job, in every container, and however it is cut into files."""

import csv
import io
import json
import random
import re
import tracemalloc
from itertools import pairwise

import pandas as pd
import polars as pl
import pytest

import hankelspan
from hankelspan import InputError
from hankelspan.formats.inputs import Input
from hankelspan.formats.reader import read_records
from hankelspan.labelled.files import needs_of
from hankelspan.labelled.given import Labelled
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from hankelspan.tasks import logs, reading
from tests.helpers import refused
from tests.reading import read, records

WORDS = [a + b + c for a in "bdk" for b in "aio" for c in "mn"]
JOBS = {  # a job's header, and its rows for the n-th word
    "learn": (["id", "text", "size"], lambda n, w: [[f"r{n}", w, "3"]]),
    "log": (["case", "event", "size"], lambda n, w: [[f"c{n}", s, "1"] for s in w]),
    "detector": (["id", "text", "label"], lambda n, w: [[f"r{n}", w, "01"[n % 2]]]),
    "classifier": (["id", "text", "label"], lambda n, w: [[f"r{n}", w, "xy"[n % 2]]]),
    "regressor": (["id", "text", "value"], lambda n, w: [[f"r{n}", w, f"{n}.5"]]),
    "transducer": (["id", "word", "phones"], lambda n, w: [[f"r{n}", w, " ".join(w.upper())]]),
    "tagger": (["sentence", "word", "tag"], lambda n, w: [[f"s{n}", s, s.upper()] for s in w]),
}
CONTAINERS = "csv", "tsv", "semicolons", "jsonl", "parquet", "pandas", "polars"
QUIRKS = [
    "none",
    "title",
    "units",
    "total",
    "repeated",
    "quotes",
    "breaks",
    "lists",
    "missing",
    "null",
    "files",
]


def saved(container, header, rows, path, title=False):
    if container in ("csv", "tsv", "semicolons"):
        text, separator = io.StringIO(), {"csv": ",", "tsv": "\t"}.get(container, ";")
        above = [["Exported in May"], []] * title
        csv.writer(text, delimiter=separator).writerows([*above, header, *rows])
        (path := path.with_suffix(".tsv" if container == "tsv" else ".csv")).write_text(
            text.getvalue()
        )
        return path
    frame = pd.DataFrame([[cell or None for cell in row] for row in rows], columns=header)
    if container == "jsonl":
        frame.to_json(path := path.with_suffix(".jsonl"), orient="records", lines=True)
    elif container == "parquet":
        frame.to_parquet(path := path.with_suffix(".parquet"))
    return {"pandas": frame, "polars": pl.from_pandas(frame)}.get(container, path)


def outcome(job, source):
    """Each sequence's symbols; or the cause of the refusal, without its place."""
    try:
        if job in ("learn", "log", "tagger"):
            found = read(source, tagged=job == "tagger")
            return [[symbol.rpartition("\t")[0] or symbol for symbol in each] for each in found]
        needs = needs_of(TrainOptions(job), False)
        return [
            list(each.symbols) for each in Labelled.of(source, None, Reading(), needs).examples()
        ]
    except InputError as error:
        return re.fullmatch(r".*?, (?:line|row) \d+: (.*)", str(error))[1]


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("quirk", QUIRKS)
def test_every_container_agrees_on_each_quirk(tmp_path, job, quirk):
    (header, rows_of), by_event = JOBS[job], job in ("log", "tagger")
    rows, expected = (
        [row for n, w in enumerate(WORDS) for row in rows_of(n, w)],
        list(map(list, WORDS)),
    )
    if quirk in ("units", "total", "repeated"):
        place, row = {
            "units": (0, ["-", "(text)", "[unit]"]),
            "total": (len(rows), ["Total", "", "54"]),
            "repeated": (6, header),
        }[quirk]
        rows.insert(place, row)
    elif quirk in ("quotes", "breaks"):
        odd = 'a "b", c;' if quirk == "quotes" else "x\ny"
        rows[-1][1], expected[-1] = odd, [*WORDS[-1][:2], odd] if by_event else list(odd)
    elif quirk == "lists":
        columns = list(
            zip(*(zip(*rows_of(n, w), strict=True) for n, w in enumerate(WORDS)), strict=True)
        )
        tags = [repr(list(own)) if job == "tagger" else own[0] for own in columns[2]]
        rows = [
            [ids[0], repr(list(w)), tag]
            for ids, w, tag in zip(columns[0], WORDS, tags, strict=True)
        ]
    elif quirk in ("missing", "null"):
        rows[6][2 if job == "tagger" else 1] = "" if quirk == "missing" else "#N/A"
    found = {}
    for container in CONTAINERS:
        cuts = (
            [0, 4, 4, 5, len(rows)]
            if quirk == "files" and container not in CONTAINERS[-2:]
            else [0, len(rows)]
        )
        parts = [
            saved(container, header, rows[a:b], tmp_path / f"{container}{a}-{b}", quirk == "title")
            for a, b in pairwise(cuts)
        ]
        found[container] = outcome(job, parts if parts[1:] else parts[0])
    if quirk in ("missing", "null"):
        expected = found["csv"]
        assert re.search("has nothing in|has no tag|marks a missing value", expected)
    assert found == dict.fromkeys(CONTAINERS, expected)


def random_log(chance, cases):
    """Interleaved rows in any order of time, and each case's events by time."""
    rows = [
        (f"c{case}", chance.choice(["ask", "pay", "ship", "ring"]), time)
        for case in range(cases)
        for time in chance.sample(range(10, 29), chance.randint(1, 6))
    ]
    chance.shuffle(rows)
    by_time = sorted(rows, key=lambda row: row[2])
    expected = {case: [e for c, e, _ in by_time if c == case] for case, _, _ in rows}
    return [(case, event, f"{time}/02/2024 10:00") for case, event, time in rows], expected


def cut_into_files(chance, header, rows, folder, headed):
    cuts = sorted({0, len(rows), *chance.choices(range(len(rows)), k=chance.randint(1, 12))})
    folder.mkdir()
    for number, (start, stop) in enumerate(pairwise(cuts)):
        lines = [header] * bool(header and (headed or not start)) + rows[start:stop]
        (folder / f"part-{number}.csv").write_text("".join(",".join(row) + "\n" for row in lines))
    return folder


@pytest.mark.parametrize("seed", range(40))
def test_cutting_a_table_into_files_changes_nothing(tmp_path, seed):
    chance, headed = random.Random(seed), seed % 2
    rows, expected = random_log(chance, 12)
    folder = cut_into_files(chance, ("case", "event", "when"), rows, tmp_path / "log", headed)
    assert {r.name: r.symbols for r in records(folder)} == expected
    assert [r.name for r in records(folder)] == list(expected)
    for job, (header, rows_of) in JOBS.items():
        rows = [row for n, word in enumerate(WORDS) for row in rows_of(n, word)]
        if job in ("classifier", "regressor") and seed % 4 == 0:
            header, rows = None, [row[1:] for row in rows]
        folder = (
            cut_into_files(chance, header, rows, tmp_path / job, headed) if job != "log" else folder
        )
        assert job == "log" or outcome(job, folder) == list(map(list, WORDS))


@pytest.fixture
def many_tasks(monkeypatch):
    monkeypatch.setattr(reading, "SHARD", 400)
    monkeypatch.setattr(logs, "PIECE", 50)
    monkeypatch.setattr("hankelspan.formats.tables.events._BATCH", 20)


def basis_of(cli, *arguments):
    found = cli(
        "basis", *arguments, "--statistic", "string", "-o", "b.json", "--overwrite", "--json"
    ).json
    with open("b.json") as stream:  # noqa: PTH123
        return found, json.load(stream)


@pytest.mark.parametrize("seed", range(3))
def test_many_tasks_gather_the_same_cases(cli, write, tmp_path, many_tasks, seed):
    rows, expected = random_log(chance := random.Random(seed), 80)
    folder = cut_into_files(chance, ("case", "event", "when"), rows, tmp_path / "log", seed % 2)
    found, basis = basis_of(cli, folder)
    plain = write("plain", "".join(" ".join(each) + "\n" for each in expected.values()))
    assert basis == basis_of(cli, plain, "--format", "tokens")[1]
    stages, corpus = {stage["name"]: stage["run"] for stage in found["stages"]}, found["corpus"]
    assert stages["rows"] > 1 and stages["cases"] > 4
    assert (corpus["sequences"], corpus["first"]) == (80, next(iter(expected.values())))
    assert corpus["columns"] == {"id": "case", "symbols": "event", "time": "when"}


def test_a_log_s_store_resumes_without_its_files_and_refuses_counted_cases(cli, write, many_tasks):
    top = "case,event\n"
    first = write("1.csv", top + "".join(f"{n % 40},e{n % 7}\n" for n in range(200)))
    assert cli("basis", first, "--store", "s", "-T", 2).code == cli("clean", "s").code == 0
    first.unlink()
    assert cli("resume", "s", "--json").json["tasks_run"] == 0
    cli("add", "s", write("2.csv", top + "41,e1\n7,e2\n")).refused(
        "2.csv, line 3", "already counted"
    )
    assert (
        cli("add", "s", write("3.csv", top + "41,e1\n41,e2\n"), "--json").json["corpus"][
            "sequences"
        ]
        == 41
    )
    for case in (3, 41):
        cli("add", "s", write("4.csv", f"{top}{case},e1\n")).refused("already counted")
    for more in (["e1", "e3"], ["e2"]):
        hankelspan.add("s", [more])
    with refused("already counted"):
        hankelspan.add("s", pd.DataFrame({"case": [41], "event": ["e1"]}))


def test_a_frame_s_store_refuses_counted_cases(tmp_path, write):
    frame = pd.DataFrame({"case": [1, 1, 2], "event": ["in", "out", "in"]})
    hankelspan.basis(frame, store=tmp_path / "s")
    assert hankelspan.add(tmp_path / "s", frame.assign(case=[3, 4, 4])).minimal
    for more in (frame.assign(case=[5, 4, 5]), write("a.csv", "case,event\n2,out\n")):
        with refused("already counted"):
            hankelspan.add(tmp_path / "s", more)


def test_a_summary_shows_the_reading(cli, write):
    rows = (
        "My export\nsequence;value\n"
        + "".join(f"{w};{n},5\n" for n, w in enumerate(WORDS))
        + "Total;162\n"
    )
    shown = cli("regressor", "train", write("a.csv", rows), "-m", "m", "--states", 1).err
    for line in (
        "Columns +symbols: sequence, label: value",
        "Skipped +the title .* the total in .*line 21",
        "First +b a m → 0.5",
    ):
        assert re.search(line, shown), shown
    assert re.search(
        'First +"log in" pay\n', cli("basis", write("b.csv", "case,event\n1,log in\n1,pay\n")).err
    )


def test_folders_of_parts(write, tmp_path):
    frame = pd.DataFrame({"case": ["c 1", "c 1", "c2", "c2"], "step": list("ABAC")})
    frame.to_parquet(tmp_path / "log", partition_cols=["case"])
    for name in ("_SUCCESS", "README.md"):
        write(f"log/{name}", "# My log" * (name != "_SUCCESS"))
    given = Input.of(tmp_path / "log")
    assert {r.name: r.symbols for r in given.records()} == {"c 1": ["A", "B"], "c2": ["A", "C"]}
    assert "README.md" in given.notes[0]


def test_a_log_is_held_in_arrays(write):
    path = write("a.csv", "case,event\n" + "".join(f"{n % 50},e{n % 7}\n" for n in range(100_000)))
    tracemalloc.start()
    assert sum(len(record.symbols) for record in Input.of(path).records()) == 100_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250 * 100_000


@pytest.mark.parametrize("sentences", [10, 600])
def test_blank_rows_of_a_typed_table_end_sentences_whatever_its_size(sentences, tmp_path):
    rows = [["the", "D"], ["dog", "N"], [None, None]] * sentences
    pd.DataFrame(rows, columns=["word", "tag"]).to_parquet(tmp_path / "tags.parquet")
    records = read_records(tmp_path / "tags.parquet", "tags.parquet", Reading(tagged=True))
    assert [len(record.symbols) for record in records] == [2] * sentences


@pytest.mark.parametrize("text", ["{}\n{}\n", "[{}]"])
def test_json_objects_without_keys_are_refused(text, write):
    with pytest.raises(InputError, match="no objects with keys"):
        list(read_records(write("a.jsonl", text), "a.jsonl", Reading()))
