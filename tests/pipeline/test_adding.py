"""Adding data to a finished store gives the result of all the data, and loses nothing."""

import gzip
import io
import json
import sys
from pathlib import Path

import pytest

import hankelspan
from hankelspan.errors import InputError, RunError
from hankelspan.options.cluster import Cluster
from hankelspan.pipeline.results import Observer
from hankelspan.pipeline.session import Session
from hankelspan.storage.checkpoints import Checkpoints
from hankelspan.storage.store import Store
from tests.helpers import checkpoints, sentences

OLD, NEW = sentences(60), [*sentences(40, seed=1), "new symbols: xyz!"]
WINDOW = "--kind", "window", "-T", 2, "--states", 4


pytestmark = pytest.mark.usefixtures("cli")  # for its working folder


def add(corpus, output=None, store="s"):
    return Session(store, Cluster("none"), Observer()).add(corpus, output)


def rank_of(sequences, **how):
    return hankelspan.basis(sequences, max_length=3, **how).rank


@pytest.fixture
def more(cli, write):
    """The file to add to the finished store `s`."""
    old = write("old.txt", "\n".join(OLD))
    assert cli("basis", old, "-T", 3, "--store", "s", "--output", "b.json").code == 0
    return write("new.txt", "\n".join(NEW))


@pytest.fixture
def interrupt(monkeypatch):
    def interrupted(corpus):
        write = Checkpoints.write

        def fail_at_the_basis(self, checkpoint):
            if checkpoint.name.startswith("basis"):
                raise RunError("Interrupted.")
            write(self, checkpoint)

        with monkeypatch.context() as patch, pytest.raises(RunError, match="Interrupted"):
            patch.setattr(Checkpoints, "write", fail_at_the_basis)
            add(corpus)

    return interrupted


def test_adding_gives_the_result_of_all_the_data(cli, write, more):
    before, last = checkpoints("s"), write("last.txt.gz", gzip.compress(b"QQR\n"))
    assert add(more).basis.rank == rank_of(OLD + NEW)
    outcome = add(last)
    assert outcome.basis.rank == rank_of([*OLD, *NEW, "QQR"])
    assert outcome.run.corpus.sequences == len(OLD + NEW) + 1
    assert len(json.loads(Path("b.json").read_text())["prefixes"]) == outcome.basis.rank
    assert [source.batch for source in Store("s").manifest().job.sources] == [0, 1, 2]
    assert not [name for name in checkpoints("s") if name.startswith("basis") and name in before]
    assert cli("verify", "s").code == 0


def test_adding_needs_no_old_file(more):
    Path("old.txt").unlink()
    assert add(more).basis.rank == rank_of(OLD + NEW)


def test_a_model_is_replaced_only_if_this_store_wrote_it(cli, write):
    old, new = write("old.txt", "\n".join(OLD)), write("new.txt", "\n".join(NEW))
    assert cli("learn", old, *WINDOW, "--store", "s", "--model", "m", "--overwrite").code == 0
    add(new)
    assert "!" in hankelspan.load("m").alphabet
    assert cli("learn", old, *WINDOW, "--model", "m", "--overwrite").code == 0
    theirs = Path("m").read_bytes()
    with pytest.raises(InputError, match="did not write it"):
        add(["more"])
    add(["more?"], "other")
    assert "?" in hankelspan.load("other").alphabet
    assert Path("m").read_bytes() == theirs


def test_another_run_s_basis_is_not_replaced(cli, more):
    assert cli("basis", more, "--output", "b.json", "--overwrite").code == 0
    with pytest.raises(InputError, match="did not write it"):
        add(more)


@pytest.mark.parametrize("again", [True, False])
def test_an_interrupted_add_loses_neither_result(cli, write, more, interrupt, again):
    result, before = Path("b.json").read_bytes(), checkpoints("s")
    interrupt(more)
    assert Path("b.json").read_bytes() == result
    assert before.items() <= checkpoints("s").items()
    with pytest.raises(InputError, match=r"new\.txt has not finished"):
        add(write("third.txt", "abc\n"))
    if again:
        add(more)
    found = cli("resume", "s", "--json").json
    assert found["rank"] == rank_of(OLD + NEW)
    assert len(Store("s").manifest().job.sources) == 2
    assert Path("b.json").read_bytes() != result


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("bad.txt", b"ab\n\xff\xfe\xfd\n", "bad.txt"),
        ("empty.txt", b"", "empty"),
        ("log.csv", b"a,b\n", "implies csv"),
        ("copy.txt", "\n".join(OLD).encode(), "copy.txt is already in the store"),
    ],
)
def test_bad_input_leaves_the_store_finished(write, more, name, content, words):
    manifest, result = Path("s/run.json").read_bytes(), Path("b.json").read_bytes()
    with pytest.raises(InputError, match=words):
        add([more, write(name, content)])
    assert (Path("s/run.json").read_bytes(), Path("b.json").read_bytes()) == (manifest, result)


def test_bad_input_that_only_a_resume_finds_is_taken_back(cli, write, more, monkeypatch):
    def interrupted(*_):
        raise RunError("Interrupted.")

    with monkeypatch.context() as patch, pytest.raises(RunError):
        patch.setattr("hankelspan.pipeline.session.perform", interrupted)
        add(write("bad.txt", b"ab\n\xff\xfe\xfd\n"))
    cli("resume", "s").refused("bad.txt", "back at")
    assert cli("resume", "s", "--json").json["rank"] == rank_of(OLD)


def test_sequences_and_standard_input_are_added_in_the_store_s_format(more, monkeypatch):
    with pytest.raises(InputError, match="cannot hold sequence 2"):
        add([["a", "b"], ["two", "words"]])
    assert add(NEW).basis.rank == rank_of(OLD + NEW)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"QQR\n")))
    assert add("-").basis.rank == rank_of([*OLD, *NEW, "QQR"])


@pytest.mark.parametrize(
    ("content", "how"),
    [
        ("case,event\nx,1\nx,2\n", {"format": "csv", "id_column": "case", "column": "event"}),
        ("1 2\n".encode("utf-16"), {"format": "tokens", "encoding": "utf-16"}),
        ("1 3\n2 1 2\n", {"format": "pautomac"}),
        ('["1", "2"]\n', {"format": "jsonl"}),
    ],
)
def test_sequences_are_added_to_files_of_any_format(write, content, how):
    rank_of(write("old", content), store="s", **how)
    expected = hankelspan.basis([[1, 2], [7, 1, 7], [2]], max_length=3)
    found = hankelspan.add("s", [[7, 1, 7], [2]])
    assert (found.rank, found.nonzeros) == (expected.rank, expected.nonzeros)


@pytest.mark.parametrize("format", [None, "tokens"])
def test_a_corpus_from_python_takes_strings_and_files_alike(cli, write, format):
    rank_of(OLD, format=format, store="s")
    add(NEW)
    expected = rank_of([*OLD, *NEW, "Q QR"], format=format)
    assert add(write("last.txt", "Q QR\n")).basis.rank == expected


def test_what_cannot_be_added_to(cli):
    rank_of([["a", "b"]], store="s")
    with pytest.raises(InputError, match="ambiguous"):
        add(["a b"])
    with pytest.raises(InputError, match="not a hankelspan store"):
        add(["ab"], store="typo")
    assert not Path("typo").exists()
