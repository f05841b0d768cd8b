import csv
import re

import numpy as np
import pandas as pd
import pytest

import hankelspan
from hankelspan import limits
from tests.helpers import DATA


@pytest.mark.parametrize(
    ("sequences", "rank"),
    [
        (["a", "ac", "bc"], 3),
        (["aa", "ab", "ba", "bb"], 3),
        (["aa", "aa", "ab", "ba", "bb"], 4),
        (["a"], 2),
        ([""], 1),
    ],
)
def test_ranks_of_whole_strings(sequences, rank):
    found = hankelspan.basis(sequences, statistic="string")
    assert found.rank == len(found.prefixes) == len(found.suffixes) == rank
    assert found.minimal


@pytest.mark.parametrize(
    "options", [{}, {"statistic": "string"}, {"kind": "automaton"}, {"refine": True}]
)
@pytest.mark.parametrize("corpus", [["a"], [""]])
@pytest.mark.filterwarnings("ignore:Refinement")
def test_the_smallest_corpora_learn_and_score(corpus, options):
    scores = hankelspan.learn(corpus, **options).score([*corpus, "aaa"])
    assert -np.inf < scores[1] < scores[0] <= 0


def test_a_substring_inside_the_matrix():
    found = hankelspan.basis(["01"], max_length=2, method="all")
    assert ("0",) in found.prefixes
    assert ("1",) in found.suffixes
    assert (found.rows, found.nonzeros) == (4, 8)  # ε; 0 and 1 cut twice; 01 cut three times


@pytest.mark.parametrize("kind", ["auto", "window", "automaton"])
def test_states_are_capped_with_a_notice(cli, write, kind):
    result = cli(
        "learn", write("c", "00\n01\n10\n11\n"), "-m", "m", "--states", 50, "--kind", kind, "--json"
    )
    assert result.json["model"]["states"] < 50
    assert "capped" in result.err
    assert np.isfinite(cli("score", "m", write("t", "000"), "--json").json["log_probability"])


def test_one_symbol_a_hundred_thousand_times(cli, write):
    line = write("line", "a" * 100_000)
    assert cli("basis", line, "--statistic", "string", "--json").json["rank"] == 100_001
    assert cli("basis", line, "--json").json["rank"] == 6
    learned = cli("learn", line, "-m", "m")
    designs = re.findall(r"\d  ([a-z ]+, length \d+)", learned.out + learned.err)
    assert (learned.code, len(set(designs))) == (0, len(designs)) and len(designs) > 2
    assert -2000 < cli("score", "m", line, "--json").json["log_probability"] < 0


def test_an_unseen_symbol_is_counted(cli, write):
    cli("learn", write("c", "1 2 3"), "-m", "m", "--format", "tokens")
    result = cli("score", "m", write("t", "4"), "--json")
    assert np.isfinite(result.json["log_probability"])
    assert result.json["unseen_symbols"] == 1
    assert "unseen" in result.err


def test_every_shape_of_python_input(write):
    lists = [[1, 2], [2], [2, 2, 1]]
    shapes = [
        lists,
        iter(lists),
        (np.array(x) for x in lists),
        ["12", "2", "221"],
        [write("c", "12\n2\n221")],
    ]
    assert len({str(hankelspan.basis(shape).prefixes) for shape in shapes}) == 1
    model = hankelspan.learn(["go home", "go go"], format="tokens")
    assert model.alphabet == ["go", "home"]
    assert model.score(["go home"]) == model.score([["go", "home"]])


@pytest.mark.parametrize("corpus", [[], 5, [[1.5]], [None], [b"ab"], "absent.txt"])
def test_bad_python_input(corpus):
    with pytest.raises(hankelspan.InputError):
        hankelspan.basis(corpus)


def test_limits_are_refused_by_flag(cli, write, text, monkeypatch):
    cli("basis", write("long", "ab" * 2000), "-T", 1000).refused("--max-length", "512")
    assert cli("basis", write("short", "abc"), "-T", 1000, "--json").json["rank"] == 4
    cli("learn", text, "-m", "m", "--states", 10_001).refused("--states", "10,000")
    monkeypatch.setattr(limits, "ALPHABET", 5)
    cli("basis", text).refused("distinct symbols", "--format")
    monkeypatch.setattr(limits, "SEQUENCE_LENGTH", 10)
    cli("basis", text).refused("line 1", "limit")
    cli("basis", write("a.fa", ">x\n" + "ACGT\n" * 5)).refused("line 1", "limit")


def test_a_plan_too_large_for_memory_is_refused_before_it_runs(cli, write):
    letters = np.random.default_rng(0).integers(97, 123, (300, 1000), np.uint8)
    letters[:, -1] = ord("\n")
    result = cli(
        "basis", write("c", letters.tobytes()), "-T", 400, "--memory-limit", "1GB", "--store", "s"
    )
    result.refused("--max-length", "--memory-limit")
    assert cli("basis", "c", "-T", 3, "--store", "s").code == 0


def references():
    if not DATA.is_dir():
        return [{}]
    with (DATA / "ranks.tsv").open() as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if int(row["nonzeros"]) < 8e6]


@pytest.mark.parametrize("known", references(), ids=lambda row: "-".join([*row.values()][:4]))
def test_reference_ranks(cli, data, known):
    options = ["--format", known["format"], "--statistic", known["statistic"], "--json"]
    options += ["-T", known["max_length"]] if known["max_length"] else []
    found = cli("basis", data / known["corpus"], *options).json
    assert all(found[key] == int(known[key]) for key in ("rows", "columns", "nonzeros", "rank"))
    assert found["prefixes"] == found["suffixes"] == found["rank"]


def test_an_open_file_reads_as_its_path_does(write):
    path = write("c.txt", "\ufeffab\r\n\r\nba\r\n")
    with path.open(encoding="utf-8", newline="") as file:
        assert hankelspan.basis(file).prefixes == hankelspan.basis(path).prefixes


def test_likely_mistakes_in_python_input_are_named(write):
    with pytest.raises(hankelspan.InputError, match="that column"):
        hankelspan.basis(pd.DataFrame({"left": ["ba"], "right": ["ab"]}))
    with pytest.raises(hankelspan.InputError, match="put it in a list"):
        hankelspan.basis("abab")
    with pytest.raises(hankelspan.InputError, match="pathlib"):
        hankelspan.basis([str(write("c.txt", "ab"))])
    with pytest.raises(hankelspan.InputError, match="line break"):
        hankelspan.basis(["ab\n", "ba\n"])
    with pytest.raises(hankelspan.InputError, match="to_automaton"):
        hankelspan.write_automaton(hankelspan.learn(["ab"]), "a.json")
