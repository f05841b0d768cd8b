"""What the four learners share: stores, model files, the Python API and the output."""

import os
import pickle
import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import hankelspan
from hankelspan import InputError
from hankelspan.cli.tables import measures_text
from hankelspan.options.distilling import DistillOptions
from hankelspan.options.learning import BasisOptions
from hankelspan.options.reading import Reading
from hankelspan.storage.store import Job, Manifest, Store
from tests.toy_learner import Remembering

pytestmark = pytest.mark.usefixtures("toy_learners")

ROWS = {
    "detector": ("ab\nabb\n", [None, None], "anomalous", [False, False]),
    "classifier": ("ab\tx\nabb\ty\n", ["x", "y"], "label", ["x", "y"]),
    "regressor": ("ab\t1.5\nabb\t-2\n", [1.5, -2], "value", [1.5, -2]),
    "transducer": ("ab\tA B\nabb\tC\n", [["A", "B"], ["C"]], "output", [["A", "B"], ["C"]]),
}


@pytest.mark.parametrize("kind", ROWS)
def test_train_apply_evaluate_and_inspect(cli, write, kind):
    text, labels, key, answers = ROWS[kind]
    rows, bare = write("rows.tsv" if "\t" in text else "rows", text), write("bare", "ab\nabb\n")
    model = cli(kind, "train", rows, "--model", "m", "--json").json["model"]
    assert (model["kind"], model["total"], model["labels"]) == (kind, 4, labels)
    assert [c["held_out_score"] for c in model["candidates"]] == [1, 2]
    for file in (rows, bare):
        lines = cli(kind, "apply", "m", file, "--json").lines
        assert [(line["line"], line[key]) for line in lines] == list(enumerate(answers, 1))
        assert len(cli(kind, "apply", "m", file).out.splitlines()) == 2
    assert cli(kind, "evaluate", "m", rows, "--json").json["labels"] == answers
    assert "sequences" in cli(kind, "evaluate", "m", rows).out
    assert cli("inspect", "m").out.startswith(kind.capitalize())
    loaded = pickle.loads(pickle.dumps(hankelspan.load("m")))
    assert type(loaded) is getattr(hankelspan, kind.capitalize())
    assert [result[key] for result in loaded.apply(["ab", "abb"])] == answers
    cli("score", "m", bare).refused(f"is a {kind}", f"`hankelspan {kind}`")
    cli("tagger", "tag", "m", bare).refused(f"`hankelspan {kind}`")
    cli("export", "m", "m.json").refused("no single automaton")


def test_python_values_in_every_shape():
    frame = pd.DataFrame({"s": ["ab", "abb"], "y": [1, 2], "other": 0})
    log = pd.DataFrame({"case": [7, 8, 7, 8, 8], "e": list("aabbb"), "y": [1, 2, 1, 2, 2]})
    for arguments, keywords in [
        ([["ab", "abb"], np.array([1, 2])], {}),
        ([["ab", "abb"], np.array([[1], [2]])], {}),
        ([zip(["a b", "a b b"], "12", strict=True)], {"format": "tokens"}),
        ([{1: ["ab"], 2: [list("abb")]}], {}),
        ([frame], {"column": "s", "label_column": "y"}),
        ([frame[["s", "y"]]], {}),
        ([log], {"column": "e", "label_column": "y", "id_column": "case"}),
        ([[["a", "b", "-"], list("abb")], [1, 2]], {"padding": "-"}),
    ]:
        found = hankelspan.train_classifier(*arguments, **keywords).describe()
        assert (found["sequences"], found["labels"]) == ([list("ab"), list("abb")], ["1", "2"])


def test_a_transducer_s_outputs_lose_their_padding_too():
    inputs = np.array([[1, 2], [3, 0]])
    for outputs in (np.array([[4, 0], [5, 6]]), [(4, 0), (5, 6)]):
        trained = hankelspan.train_transducer(inputs, outputs, padding=0)
        assert trained.describe()["labels"] == [["4"], ["5", "6"]]
        fitted = hankelspan.HankelTransducer(padding=0).fit(inputs, outputs)
        assert fitted.predict(inputs) == [[4], [5, 6]]
    ragged = hankelspan.train_transducer(inputs, [[4, 0], [0]], padding=0)
    assert ragged.describe()["labels"] == [["4", "0"], ["0"]]


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("regressor", [["a", "b"], [1, float("nan")]], "Example 2: the label 'nan' is not"),
        ("regressor", [["a", "b"], [1]], "2 sequences, and 1 numbers"),
        ("regressor", [["a", "b"], [[1, 2], [3, 4]]], "one value"),
        ("classifier", [["ab", "ba"]], "must be a pair"),
        ("classifier", [["a", "b"], ["x", None]], "Example 2: it has no label"),
        ("classifier", [[]], "no examples"),
        ("transducer", [{"a": ["A"], "b": []}], "Example 2: it has no output"),
    ],
)
def test_python_values_that_are_refused(kind, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(hankelspan, f"train_{kind}")(*arguments)


def test_a_search_resumes(cli, write, monkeypatch):
    rows, held = write("rows", "a\t1\nb\t2\n" * 3), write("held", "c\t3\n")
    train = "regressor", "train", rows, "-m", "m", "--store", "s", "--validation", held, "--json"
    with monkeypatch.context() as patch:
        patch.setattr(Remembering, "fails", {"sum"})
        cli(*train).refused("Finished work is kept", "Seven examples are few", code=1)
    status = cli("status", "s", "--json").json
    assert (status["command"], status["stages"]["trial"]["done"]) == ("regressor train", 2)
    done = cli("resume", "s", "--json").json
    assert (done["tasks_run"], done["tasks_reused"]) == (2, 3)
    assert (done["model"]["total"], done["model"]["validation"]) == (14, 1)
    assert done["notes"] == ["Seven examples are few."]
    assert cli("verify", "s").code == cli("clean", "s").code == 0
    assert cli(*train).json["tasks_run"] == 0
    cli("add", "s", held).refused("regressor's store")


def test_a_store_of_distill_asks_for_its_function(cli, text):
    store = Store("s")
    with store.locked():
        store.save(Manifest(Job([], Reading(), BasisOptions(), distilling=DistillOptions(["a"]))))
    for command in (["resume", "s"], ["verify", "s"], ["add", "s", text]):
        cli(*command).refused("call hankelspan.distill again")


def test_a_detector_s_labels_anomalies_and_alarms(cli, write):
    mixed = write("mixed.tsv", "ab\tnormal\nac\tattack\nb\tnormal\n")
    trained = cli("detector", "train", mixed, "-m", "m", "--json").json
    assert trained["model"]["sequences"] == [["a", "b"], ["b"]]
    assert "anomalous are left out, 1 in all" in trained["notes"][0]
    evaluate = "detector", "evaluate", "m", "--json"
    assert cli(*evaluate, mixed).json["labels"] == [False, True, False]
    assert cli(*evaluate, write("a", "a\n"), "--anomalies", "a").json["labels"] == [False, True]
    assert hankelspan.load("m").evaluate(["a", "b"], [1, -1])["labels"] == [False, True]
    alarm = cli("detector", "apply", "m", mixed).out.splitlines()[1]
    assert alarm == "2\t1.0000\tanomalous\tnew; symbol 2 is c; expected b or the end"


@pytest.mark.parametrize(("normal", "other"), [("green", "red"), (True, False), (1, 0), (0, 1)])
def test_a_detector_trains_on_the_rows_of_a_frame_that_normal_names(normal, other):
    frame = pd.DataFrame({"s": ["a", "b", "c"], "y": [normal, other, normal]})
    with pytest.warns(UserWarning, match="left out, 1 in all"):
        detector = hankelspan.train_detector(frame, column="s", label_column="y", normal=normal)
    assert detector.describe()["sequences"] == [["a"], ["c"]]


def test_a_detector_answers_each_line_of_a_stream_before_the_next(cli, write, monkeypatch):
    cli("detector", "train", write("normal", "a b\n"), "--format", "tokens", "-m", "m")
    (source, sink), answers, given = os.pipe(), queue.Queue(), []

    def feed():
        with open(sink, "wb", 0) as pipe:  # noqa: PTH123
            for line in (b"one,a b\n", b"\nb a\n", b"three,c\n"):
                pipe.write(line)
                given.append(answers.get(timeout=20))

    monkeypatch.setattr("hankelspan.cli.learners.emit_json", answers.put)
    with open(source) as pipe, ThreadPoolExecutor() as threads:  # noqa: PTH123
        monkeypatch.setattr("sys.stdin", pipe)
        fed = threads.submit(feed)
        assert cli("detector", "apply", "m", "-", "--json").code == 0
        fed.result()
    found = [(answer["line"], answer.get("id"), answer["anomalous"]) for answer in given]
    assert found == [(1, "one", False), (3, None, True), (4, "three", True)]


def test_a_confusion_matrix_is_a_table():
    text = measures_text({"accuracy": 0.75, "confusion": {"x": {"y": 1, "x": 2}, "y": {"y": 1}}})
    assert [line.split() for line in text.splitlines()] == [
        ["accuracy", "75.00%"], [], ["true", "\\", "predicted", "x", "y"], list("x21"), list("y01")
    ]  # fmt: skip


def test_alignments_are_shown_on_request(cli, write):
    cli("transducer", "train", write("rows", "ab\tA B\n"), "-m", "m")
    assert cli("transducer", "apply", "m", "rows").out == "ab\tA B\n"
    assert cli("transducer", "apply", "m", "rows", "--alignments").out == "ab\tA B\tab:A+B\n"
