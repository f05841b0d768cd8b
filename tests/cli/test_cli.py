import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import hankelspan
from hankelspan.linalg import qr
from tests import oracle
from tests.helpers import sentences, start

COMMANDS = "basis learn score predict evaluate sample inspect export status resume add verify clean"
COMMANDS += " compare"
NASTY = ['"', "\\", "[red]", "[/]", "<b>", "$x$", "$\\frac{$", "\x1b[31m", ":smile:"]


@pytest.mark.parametrize(
    "command", [*COMMANDS.split(), "tagger train", "tagger tag", "tagger evaluate"]
)
def test_help_has_examples(cli, command):
    result = cli(*command.split(), "--help")
    assert result.code == 0
    assert f"hankelspan {command} " in result.out.partition("Example")[2]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hankelspan", "learn", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imported
    assert not {"numpy", "numba", "scipy", "zarr", "dask", "distributed"} & set(imported)


def test_basis_imports_no_part_of_the_api_that_is_for_models(text):
    command = [sys.executable, "-X", "importtime", "-m", "hankelspan", "basis", text]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "hankelspan.api.launch" in imported
    assert not {"hankelspan.api.saved", "sklearn", "matplotlib", "pandas"} & set(imported)


@pytest.mark.parametrize(
    ("name", "command"),
    [("m.json", "export m.json link.json --overwrite"), ("m.png", "inspect m.png --plot link.png")],
)
def test_nothing_is_written_over_the_model(cli, text, name, command):
    cli("learn", text, "-m", name, "--kind", "automaton", "-T", 3, "--states", 4)
    Path(name).with_stem("link").symlink_to(name)
    cli(*command.split()).refused("same file")
    assert hankelspan.load(name).states == 4


def test_a_tilde_is_home_and_a_url_is_no_path(cli, text, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cli("learn", "~/text.txt", "-m", "~/m", "-T", 2, "--store", "~/run").code == 0
    assert cli("status", "~/run", "--json").json["state"] == "finished"
    assert len(cli("score", "~/m", "~/text.txt", "--json").lines) == 300
    hankelspan.load("~/m").save("~/copy")
    assert {"m", "copy", "run", "text.txt"} == {path.name for path in tmp_path.iterdir()}
    cli("basis", text, "--store", "ftp://localhost/run").refused("ftp://")


def test_scoring_a_folder_tells_what_is_left_out(cli, write):
    corpus = write("books/c.txt", "ab\nba\n")
    cli("learn", corpus, "-m", "books/m", "-T", 2)
    result = cli("score", "books/m", "books", "--json")
    assert len(result.lines) == 2
    assert "Left out" in result.err


@pytest.mark.parametrize(("blank", "rows"), [(0, []), (3, ["3 blank lines"])])
def test_the_summary_counts_blank_lines(cli, write, blank, rows):
    lines = cli("basis", write("c.txt", "ab\n" + "\n" * blank + "ba\n")).err.splitlines()
    assert [line[7:].strip() for line in lines if line.startswith("Skipped")] == rows


def test_add_prints_what_the_first_command_did(cli, text, write):
    more = write("more.txt", "zebra\nquiz\n")
    first = cli("basis", text, "-T", 2, "--store", "b", "--json").json
    added = cli("add", "b", more, "--json", "--output", "both.json").json
    assert added.keys() == first.keys()
    assert first["rank"] < added["rank"] == cli("basis", text, more, "-T", 2, "--json").json["rank"]
    assert len(json.loads(Path("both.json").read_text())["prefixes"]) == added["rank"]
    cli("learn", text, "-m", "m", "-T", 2, "--kind", "window", "--store", "run")
    assert "302 sequences" in cli("add", "run", more, "--model", "m2").err
    assert set(hankelspan.load("m2").alphabet) > set(hankelspan.load("m").alphabet)


def test_version(cli):
    assert cli("--version").out == f"hankelspan {hankelspan.__version__}\n"


def test_basis_keeps_the_contract(cli, text):
    result = cli("basis", text, "-T", 3, "--output", "basis.json", "--json")
    cells, found = oracle.entries(oracle.counts(sentences(300), "substring", 3)), result.json
    saved = {
        side: list(map(tuple, strings))
        for side, strings in json.loads(Path("basis.json").read_text()).items()
    }
    assert found["rank"] == oracle.rank(cells) == oracle.rank(cells, **saved)
    assert found["prefixes"] == found["suffixes"] == len(saved["prefixes"]) == found["rank"]
    assert (found["nonzeros"], found["minimal"], found["tasks_reused"]) == (len(cells), True, 0)
    assert "300 sequences" in result.err
    assert "\x1b" not in result.err
    assert cli("basis", text, "--quiet").err == ""


def test_an_unreduced_root_has_no_rank(cli, text):
    found = cli("basis", text, "-T", 3, "--gamma", 5, "--json").json
    assert (found["rank"], found["minimal"]) == (None, False)


def test_models_keep_the_contract(cli, text, write):
    cli("learn", text, "--model", "m", "-T", 4)
    test = write("test", "\nthe ca\n\nthe cat\n")
    scores, predictions = (cli(name, "m", test, "--json").lines for name in ("score", "predict"))
    assert [line["line"] for line in scores + predictions] == [2, 4, 2, 4]
    assert scores[0]["log_probability"] < scores[1]["log_probability"] < 0
    assert predictions[0]["symbols"][0] == "t"
    assert set(predictions[1]["symbols"][:2]) == {" ", None}
    assert len(predictions[0]["probabilities"]) == 5
    by_symbol = cli("score", "m", test, "--json", "--by-symbol").lines[1]
    assert sum(by_symbol["symbol_log_probabilities"]) == pytest.approx(by_symbol["log_probability"])
    found = cli("evaluate", "m", text, "--json").json
    assert found["bits_per_symbol"] < found["baselines"]["bigram"]["bits_per_symbol"]
    assert len(cli("sample", "m", "--count", 7, "--seed", 1).out.splitlines()) == 7


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--alpha 9 --gamma 3", ["--alpha", "--gamma"]),
        ("--max-length 0", ["--max-length"]),
        ("--statistic string -T 1", ["--max-length"]),
        ("--statistic other", ["--statistic"]),
        ("--encoding klingon", ["--encoding"]),
        ("--memory-limit lots", ["--memory-limit"]),
        ("--memory-limit 50MB", ["--memory-limit"]),
        ("--column event", ["--column", "no header"]),
        ("--id-column case --format tokens", ["--id-column", "no header"]),
        ("--cluster cloud", ["--cluster"]),
        ("--partition short", ["--partition", "--cluster slurm"]),
        ("--output absent/b.json", ["--output"]),
        ("--output text.txt", ["--output", "input"]),
        ("--store .", ["--store"]),
        ("absent.txt", ["absent.txt", "does not exist"]),
    ],
)
def test_bad_options_name_their_flag(cli, text, arguments, words):
    cli("basis", text, *arguments.split()).refused(*words)


def test_qr_says_how_to_get_it(cli, text, monkeypatch):
    monkeypatch.setattr(qr, "find_spec", lambda _: None)
    cli("basis", text, "--reducer", "qr").refused("libsuitesparse-dev", "[qr]")


def test_a_model_is_not_overwritten_unasked(cli, text, write):
    path = write("m", "precious")
    cli("learn", text, "-m", path, "-T", 2).refused("already exists", "--overwrite")
    assert path.read_text() == "precious"
    assert cli("learn", text, "-m", path, "-T", 2, "--overwrite").code == 0
    assert hankelspan.load(path).max_length in (2, 3)


@pytest.mark.parametrize("name", ["basis.json", "export.json", "export.dot"])
def test_no_file_is_replaced_unasked(cli, text, write, name):
    cli("learn", text, "-m", "m", "--kind", "automaton", "-T", 3, "--states", 4)
    path = write(name, "precious")
    command = ("basis", text, "--output") if name == "basis.json" else ("export", "m")
    cli(*command, path).refused("already exists", "--overwrite")
    assert path.read_text() == "precious"
    assert cli(*command, path, "--overwrite").code == 0
    assert path.read_text() != "precious"


@pytest.mark.parametrize("kind", ["window", "automaton"])
def test_symbols_stay_text(cli, write, kind):
    corpus = write("[red]c.jsonl", (json.dumps(NASTY) + "\n") * 40)
    assert "[bold]m" in cli("learn", corpus, "-m", "[bold]m", "-T", 3, "--kind", kind).err
    shown = (
        cli("predict", "[bold]m", corpus, "--top", 20).out
        + cli("inspect", "[bold]m", "--plot", "m.svg").out
    )
    assert all(symbol in shown for symbol in NASTY)
    assert ElementTree.parse("m.svg").getroot().tag.endswith("svg")
    ranked = cli("predict", "[bold]m", corpus, "--top", 20, "--json").lines[0]["symbols"]
    assert set(ranked) == {*NASTY, None}
    assert NASTY in cli("sample", "[bold]m", "--seed", 0).lines


def test_export(cli, text):
    cli("learn", text, "-m", "m", "--kind", "automaton", "-T", 3, "--states", 4)
    assert cli("export", "m", "m.json").code == cli("export", "m", "m.dot").code == 0
    assert hankelspan.read_automaton("m.json").equivalent(hankelspan.load("m").to_automaton())
    cli("export", "m", "m.txt").refused(".json", ".dot")


def test_standard_input_and_a_closed_pipe(tmp_path, text):
    process = start(
        "learn", "-", "-m", tmp_path / "m", "-T", 2, "--cluster", "none", stdin=subprocess.PIPE
    )
    assert "300 sequences" in process.communicate(text.read_text())[1]
    process = start("score", tmp_path / "m", "-", "--quiet", stdin=subprocess.PIPE)
    process.stdout.close()
    assert process.communicate(text.read_text() * 20)[1] == ""
    assert process.returncode == 0


def test_progress_shows_on_a_terminal(text):
    ours, theirs = pty.openpty()
    process = start(
        "basis", text, "--cluster", "none", "--json", stderr=theirs, env={"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with (
        os.fdopen(ours, "rb", buffering=0) as terminal,
        pytest.raises(OSError, match="Input/output"),
    ):
        while True:
            shown += terminal.read(4096)
    assert b"1/1" in shown
    assert json.loads(process.communicate()[0])["minimal"]
