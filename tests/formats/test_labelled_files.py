"""Labelled examples in files, as people save them."""

# ruff: noqa: RUF001
import gzip
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import hankelspan
from hankelspan.formats.reader import Reader
from hankelspan.labelled.files import needs_of
from hankelspan.labelled.groups import groups_of
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions
from tests.helpers import refused
from tests.reading import as_file
from tests.reading import examples as read

PEPTIDES = [(list("ACK"), 1.5), (list("KCA"), -2.0), (list("AAK"), 1300.25)]


@pytest.mark.parametrize(
    "text",
    [
        "ACK\t1.5\nKCA\t-2\nAAK\t1300.25\n",
        "\ufeffACK \t 1.5\r\n\r\n\t\r\nKCA\t−2.0\t\t\r\nAAK\t1.30025e3",
        "sequence,value\nACK,1.5\nKCA,-2\nsequence,value\nAAK,1300.25\n",
        "sep=;\nACK;1,5\nKCA;-2\nAAK;1.300,25\n",
        '"ACK"\t"1.5"\n"KCA"\t"-2"\n"AAK"\t"1,300.25"\n',
        'ACK,"1,5"\nKCA,-2\nAAK,"1 300,25"\n',
        "ACK|1.5\nKCA|-2\nAAK|1300.25\n",
        "ACK   1.5\nKCA   -2\nAAK   1300.25\n",
        "value\tpeptide\n1.5\tACK\n-2\tKCA\n1300.25\tAAK\n",
        ",seq,y\n0,ACK,1.5\n1,KCA,-2\n2,AAK,1300.25\n",
    ],
)
def test_rows_however_they_are_saved(text):
    assert read("regressor", text) == PEPTIDES


@pytest.mark.parametrize(
    "above",
    [
        "My run, May\n\n",
        "Pep\tRT (min)\n",
        "Times\nseq\trt\n",
        "Details\tValues\nsequence\tvalue\n",
        "sequence\tvalue\n\t-\n",
        "Pep\tRT\n(letters)\t[min]\n",
    ],
)
def test_what_stands_above_the_rows_is_skipped(above):
    assert read("regressor", above + "ACK\t1.5\nKCA\t-2\nAAK\t1300.25\n") == PEPTIDES


@pytest.mark.parametrize("kind", ["detector", "classifier", "regressor", "transducer"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("name", ["new.csv", "new.txt"])
@pytest.mark.parametrize("text", ["text,label\nabc,\nba,\nc,\n", "id,x,y\n1,abc,\n2,ba,\n3,c,\n"])
def test_a_column_that_awaits_its_labels(kind, separator, name, text):
    needs = replace(needs_of(TrainOptions(kind), False), use="ignored")
    rows = Reader([as_file(text.replace(",", separator), name)], Reading(), needs).records()
    assert [row.symbols for row in rows] == ["abc", "ba", "c"]


def test_a_row_of_data_is_no_heading():
    assert len(read("classifier", "ab\ty\nx\ty\nb\tz\n")) == 3
    assert read("regressor", "sequence\tvalue\n\t-1\n", keep_blank=True) == [([], -1.0)]


def test_two_columns_of_a_table_by_name_number_or_key():
    table = 'Run 7\nPep,mods,RT\nACK,"a\nb",1.5\nKCA,,-2\nAAK,x,1300.25\n'
    assert read("regressor", table, "t.csv", column="pep", label_column="RT") == PEPTIDES
    assert read("regressor", table, "t.csv", column="1", label_column="3") == PEPTIDES
    with refused(r"line 2: .*The columns are 'Pep'.*--label-column"):
        read("regressor", table, "t.csv")
    with refused("--label-column is 'time'"):
        read("regressor", table, "t.csv", column="pep", label_column="time")
    lines = '{"p": "ACK", "y": 1.5}\n{"p": ["K", "C", "A"], "y": -2}\n'
    assert read("regressor", lines, "t.jsonl", column="p") == PEPTIDES[:2]


@pytest.mark.parametrize("label", ["high", "NaN", "inf", "1e999", "1_0", "1.2.3", "5%"])
@pytest.mark.parametrize("line", [1, 3])
def test_a_label_that_is_no_number(label, line):
    rows = ["ab\t1", "ba\t2", "aa\t3", "bb\t4"]
    rows[line - 1] = f"abb\t{label}"
    with refused(f"rows.txt, line {line}: the label '{label}' is not"):
        read("regressor", "\n".join(rows))


def test_a_long_run_of_digits_before_a_letter_is_no_number():
    """A pattern that backtracks over the digits takes quadratic time here."""
    with refused(r"line 2: the label '1+… is not a finite number"):
        read("regressor", "ab\t1\nba\t" + "1" * 200_000 + "x\naa\t3\n")


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("regressor", "a\t1,234\nb\t2\n", "line 1: '1,234' may be 1234 or 1.234"),
        ("regressor", "a\t1.5\nb\t2.5\nc\t2,5\n", "line 3: '2,5' has another decimal mark"),
        ("regressor", "a\t1\nb\nc\t3\n", "line 2: the row has no number"),
        ("regressor", "a,1\nb,2\nc,3,5\n", "line 3: the row has 3 cells"),
        ("regressor", 'a,1\nb,2\n"c,3\nd,4\n', "line 3: .*quote left open"),
        ("regressor", "ab\nba\n", "line 1: the row has no number"),
        ("regressor", "sequence\tvalue\n", "empty"),
        ("classifier", "ab\nba\n", "a file or a folder for each class"),
        ("transducer", "ab\nba\tB A\nb\tB\n", "line 1: the row has no output"),
        ("transducer", "ab\tA B\nba\t \nb\tB\n", "line 2: the row has no output"),
        ("transducer", "ab\tA B\n\tA\n", "line 2: .*--keep-blank"),
        ("detector", "text\tlabel\nab\tx\nb\ty\n", "--normal"),
    ],
)
def test_refusals_name_the_line(kind, text, message):
    with refused(message):
        read(kind, text)


def test_text_keeps_its_quotes_and_spaces_and_a_sequence_may_be_empty():
    rows = [('"No," he said ', "a"), (' it was "so', "b"), ('"all of it"', "a"), ("", "b")]
    text = "".join(f"{sequence}\t{label}\n" for sequence, label in rows)
    assert read("classifier", text) == [(list(sequence), label) for sequence, label in rows]


def test_quotes_that_pandas_wrote_beside_tabs():
    rows = [('"No," he said', "a"), ("two\nlines", "b"), ("a\ttab", "a"), ("plain", "b")]
    text = pd.DataFrame(rows, columns=["text", "label"]).to_csv(sep="\t", index=False)
    assert read("classifier", text) == [(list(sequence), label) for sequence, label in rows]


def test_the_format_says_how_a_sequence_splits():
    text = "e1 e2\tx\ne2 e2 e1\ty\n"
    assert read("classifier", text, format="tokens")[0] == (["e1", "e2"], "x")
    assert read("classifier", text) == read("classifier", text, format="tokens")
    assert read("classifier", "\"['e1', 'e 2']\",x\n", "t.csv") == [(["e1", "e 2"], "x")]
    counted = read("classifier", "2 2\n1 2 a b\n0 0\n", format="abbadingo")
    assert counted == [(["a", "b"], "1"), ([], "0")]


@pytest.mark.parametrize(
    "text",
    [
        ";;; # CMUdict, with commas; and more\n" * 150 + "to  t uː\nto(2)  t ə\n#go  ɡ o\n",
        "# a comment\nto t uː # strong\nto(2) t ə\n#go  ɡ o\n",
        "word\tphones\nto\tt uː\nto\tt ə\n#go\tɡ o\n",
        "to\t/tuː/, /tə/\n#go\t/ɡo/\n",
        "to\t/t uː/, /t ə/\n#go\t[ɡ o]\n",
        "to\t0.5\t0.1\tt uː\nto\t0.5\t0.2\tt ə\n#go\t1.0\t0.1\tɡ o\n",
    ],
)
def test_dictionaries_as_they_come(text):
    pairs = [("to", "t uː"), ("to", "t ə"), ("#go", "ɡ o")]
    assert read("transducer", text) == [(list(a), b.split()) for a, b in pairs]


def test_an_empty_input_where_it_is_meant():
    pairs = [([], ["A"]), (["b"], ["B"])]
    assert read("transducer", "\tA\nb\tB\n", keep_blank=True) == pairs
    assert read("transducer", '{"input": "", "output": "A"}', "p.jsonl") == pairs[:1]


def test_an_output_splits_as_told():
    text = "".join(f"a {i}\tx{i}\n" for i in range(8))
    with refused("--output-format chars"):
        read("transducer", text)
    found = read("transducer", text, job={"output_format": "chars"}, format="tokens")
    assert found[3] == (["a", "3"], ["x", "3"])


@pytest.mark.parametrize(
    ("labels", "normal"),
    [("0 1", None), ("1 -1", None), ("Normal DoS", "normal"), ("False True", None), ("a b", "a")],
)
def test_a_detector_s_labels(labels, normal):
    text = "".join(f"ab\t{label}\n" for label in labels.split())
    found = read("detector", text, job={"normal": normal})
    assert found == [(["a", "b"], False), (["a", "b"], True)]


def test_places_name_classes(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [write(name, "x").relative_to(tmp_path) for name in ("a/x.txt", "b/x.txt", "c.txt.gz")]
    assert groups_of([Path()], files) == groups_of([Path("a"), Path("b"), files[2]], files)
    assert groups_of([Path()], files) == ["a", "b", "c"]
    assert groups_of(files[:2], files[:2]) == ["a", "b"]
    assert groups_of(files[1:], files[1:]) == ["x", "c"]
    polarity = [Path("reviews.pos"), Path("reviews.neg.gz")]
    assert groups_of(polarity, polarity) == ["pos", "neg"]


@pytest.mark.usefixtures("toy_learners")
def test_a_file_for_each_class_keeps_its_ids(cli, write):
    write("train/ok.txt", "blk_1,5 22 5\nblk_2,5 5\nblk_3,5 9\n")
    bad = write("train/bad.txt.gz", gzip.compress(b"blk_4,9 9\nblk_5,7 9\nblk_6,7 7\n"))
    model = cli("classifier", "train", "train", "-m", "m", "--json").json["model"]
    assert model["labels"] == ["bad"] * 3 + ["ok"] * 3
    assert model["sequences"][3] == ["5", "22", "5"]
    first = cli("classifier", "apply", "m", bad, "--json").lines[0]
    assert (first["id"], first["read"]) == ("blk_4", ["9", "9"])
    assert cli("classifier", "evaluate", "m", bad, "--json").json["labels"] == ["bad"] * 3
    for name in ("ok-test.txt", "ok/more.txt"):
        found = cli("classifier", "evaluate", "m", write(name, "blk_7,5 5\n"), "--json").json
        assert found["labels"] == ["ok"]
    cli("classifier", "train", bad, "-m", "n").refused("bad.txt.gz", "for each class")
    cli("classifier", "train", write("one", "a\tx\nb\tx\n"), "-m", "n").refused("one class only")
    swapped = write("swapped", "".join(f"{i % 2}\tab{i}\n" for i in range(30)))
    assert cli("classifier", "train", swapped, "-m", "n", "--json").json["model"]["labels"][:2] == [
        "0",
        "1",
    ]


@pytest.mark.usefixtures("toy_learners")
def test_apply_tells_bare_lines_from_labelled_ones(cli, write):
    def inputs(text, name="new"):
        lines = cli("transducer", "apply", "m", write(name, text), "--json").lines
        return ["".join(line["read"]) for line in lines]

    cli("transducer", "train", write("dict", "NEW  N UW\nYORK  Y AO R K\n"), "-m", "m")
    assert inputs("NEW YORK\nOLD YORK\n") == ["NEW YORK", "OLD YORK"]
    assert inputs(";;; test\nKEY  K Y\nKEY(2)  K AO\n") == ["KEY", "KEY"]
    assert inputs('word\n"A,B"\nC\n', "new.csv") == ["A,B", "C"]
    assert inputs("A\t?\nB\t\nC\t\n") == ["A", "B", "C"]


@pytest.mark.usefixtures("toy_learners")
def test_a_log_s_label_column_in_any_container(cli, write):
    pytest.importorskip("pyarrow")
    cases = {"k1": ("late", ["open", "wait"]), "k2": ("quick", ["open"])}
    rows = [(case, event, end) for case, (end, events) in cases.items() for event in events]
    frame = pd.DataFrame(rows, columns=["case:concept:name", "concept:name", "end"])
    frame.to_csv("log.csv"), frame.to_parquet("log.parquet")
    frame.set_axis(["c", "e", "end"], axis=1).to_csv("own.csv")
    name = '<string key="concept:name" value="{}"/>'.format
    traces = (
        f'<trace>{name(case)}<string key="end" value="{end}"/>'
        + "".join(f"<event>{name(event)}</event>" for event in events)
        + "</trace>"
        for case, (end, events) in cases.items()
    )
    write("log.xes", f"<log>{''.join(traces)}</log>")
    expected = [["open", "wait"], ["open"]], ["late", "quick"]
    files = "log.csv", "log.parquet", "log.xes"
    for file, *flags in [*zip(files), ("own.csv", "--id-column", "c", "--column", "e")]:
        train = "classifier", "train", file, *flags, "--label-column", "end"
        model = cli(*train, "-m", "m", "--overwrite", "--json").json["model"]
        assert (model["sequences"], model["labels"]) == expected
        for other in (*files, file):
            found = cli("classifier", "evaluate", "m", other, "--json").json
            assert (found["sequences"], found["labels"]) == expected
            assert cli("classifier", "apply", "m", other, "--json").lines[1]["id"] == "k2"
    assert hankelspan.load("m").evaluate(frame)["labels"] == expected[1]
    cli("classifier", "train", "log.xes", "-m", "n").refused("--label-column")
    pd.DataFrame({"p": ["AC", "K"], "t": [0.1, 2.0]}).to_parquet("p.parquet")
    cli("regressor", "train", "p.parquet", "--column", "p", "--label-column", "t", "-m", "r")
    for file in ("p.parquet", write("bare", "AC\nK\n")):
        assert cli("regressor", "apply", "r", file).out == "1\t0.1\n2\t2\n"


def test_a_detector_s_labels_as_they_are_typed():
    text = "".join(f"ab\t{label}\n" for label in ("Normal", "normal.", "ｎｏｒｍａｌ", "Anomaly"))
    assert [label for _, label in read("detector", text)] == [False, False, False, True]
    with refused(r"line 5: the label 'unknown' .*--normal"):
        read("detector", text + "ab\tunknown\n")
    assert read("detector", "text,label\nab,\n") == [(["a", "b"], None)]


def test_a_case_with_one_anomalous_event_is_anomalous():
    text, how = "label,node,event\n-,1,a\nALERT,1,b\n-,2,a\n-,2,b\n", {"id_column": "node"}
    assert [label for _, label in read("detector", text, job={"normal": "-"}, **how)] == [
        True,
        False,
    ]
    with refused("line 2: the case '1' has both"):
        read("classifier", text, **how)


WORDS = [a + b + c for a in "bdk" for b in "aio" for c in "mn"]


@pytest.mark.parametrize(
    ("row", "options"),
    [
        (lambda n, w: f"P{n}|x,{w},{n % 2}", {"column": "2", "label_column": "3"}),
        (lambda n, w: f"{','.join(w)},{n % 2}", {"label_column": "4"}),
        (lambda n, w: f"{n % 2} {' '.join(w)}", {"label_column": "1", "column": "2-"}),
        (lambda n, w: f"{n % 2}\t{w}", {}),
        (lambda n, w: f'"[{", ".join(w)}]",{n % 2}', {}),
    ],
)
def test_other_layouts_of_classes(row, options):
    text = "".join(row(*each) + "\n" for each in enumerate(WORDS))
    expected = [(list(word), str(n % 2)) for n, word in enumerate(WORDS)]
    assert read("classifier", text, "a.csv", **options) == expected


@pytest.mark.parametrize(
    "row",
    [
        lambda n, w: w + ("  " if n % 5 == 4 else "\t") + " ".join(w),
        lambda n, w: f"{w}\t{n % 2}\t0.5\t{' '.join(w)}",
        lambda n, w: f"{w}\t/{w}/" + ", //" * (n == 3),
        lambda n, w: f"{w}\t/{w[:2]} {w[2]}/",
    ],
)
def test_other_layouts_of_dictionaries(row):
    text = "".join(row(*each) + "\n" for each in enumerate(WORDS))
    assert read("transducer", text) == [(list(word), list(word)) for word in WORDS]


def test_columns_join_into_one_input():
    how = {"job": {"output_format": "chars"}, "column": "1+3", "label_column": "2"}
    assert read("transducer", "go\twent\tV;PST\nbe\twas\tV;PST\n", **how)[0] == (
        list("go+V;PST"),
        list("went"),
    )


@pytest.mark.parametrize(
    ("kind", "last", "words"),
    [
        ("transducer", "kan\tk a n ~ k o n", "~"),
        ("classifier", "kan\tB a M", "would be two classes"),
        ("classifier", "kan\tNULL", "missing value"),
    ],
)
def test_a_doubtful_label_is_refused(kind, last, words):
    text = (
        "".join(f"{word}\t{' '.join(word if kind == 'transducer' else 'bam')}\n" for word in WORDS)
        + last
    )
    with refused(f"line 19: .*{words}"):
        read(kind, text)
    assert len(read(kind, text, verbatim=True)) == 19
