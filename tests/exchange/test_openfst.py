"""OpenFst's text format, against OpenFst's own programs."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hankelspan
from hankelspan import Automaton, read_automaton, write_automaton
from hankelspan.exchange.escapes import escape, unescape
from tests.helpers import program, refused
from tests.models.kinds import CORPUS, PROBABILISTIC, model_of, strings

ODD = [" ", "a b", "\t", "\n", "", "<eps>", "@0@", "0", "é", "<U+0020>", "#", "\xa0", "\ufeff"]
TABLES = "--isymbols=m.syms", "--osymbols=m.syms"

pytestmark = pytest.mark.usefixtures("cli")  # for its folder


def fst(name, *arguments, input=b""):
    command = [program(name), *arguments]
    return subprocess.run(command, input=input, capture_output=True, check=True).stdout


def openfst_scores(sequences):
    """Compile m.att, compose it with a chain for each sequence, and sum each chain's paths."""
    fst("fstcompile", "--arc_type=log", *TABLES, "m.att", "unsorted.fst")
    fst("fstarcsort", "unsorted.fst", "m.fst")
    scores = []
    for words in sequences:
        arcs = "".join(f"{n} {n + 1} {word} {word}\n" for n, word in enumerate(words))
        chain = fst("fstcompile", "--arc_type=log", *TABLES, input=f"{arcs}{len(words)}".encode())
        paths = fst("fstcompose", "-", "m.fst", input=chain)
        costs = fst("fstshortestdistance", "--reverse", input=paths).split()
        scores.append(-float(costs[1]) if costs else -np.inf)
    return scores


@pytest.mark.parametrize("kind", [*PROBABILISTIC, "ngram"])
def test_openfst_gives_the_models_scores(cli, kind):
    model, probes = model_of(kind), ["", "b", "abb", "baa", "aabab", "bbbbaaab" * 3]
    model.save("m")
    assert cli("export", "m", "m.att").code == 0
    assert openfst_scores(probes) == pytest.approx(model.score(probes), abs=1e-4)
    assert hankelspan.load("m.att").score(probes) == pytest.approx(model.score(probes), abs=1e-8)


def test_any_symbol_survives_openfst():
    weights = np.arange(1, len(ODD) + 1) / 100
    automaton = Automaton([1], dict(zip(ODD, weights.reshape(-1, 1, 1), strict=True)), [0.09])
    write_automaton(automaton, "m.att")
    words = Path("m.syms").read_text("utf-8").split()[2::2]
    assert words[:6] == ["<U+0020>", "a<U+0020>b", "<U+0009>", "<U+000A>", "<U+>", "<U+003C>eps>"]
    assert openfst_scores([words]) == pytest.approx([automaton.log_weight(ODD)], abs=1e-4)
    Path("m.att").write_bytes(fst("fstprint", *TABLES, "m.fst"))
    assert read_automaton("m.att").alphabet == ODD
    assert read_automaton("m.att").equivalent(automaton, 1e-6)


@given(st.lists(st.sampled_from([*ODD, "<", "U+", ">", "<s>"]) | st.text()).map("".join))
def test_an_escape_is_one_word_and_is_undone(symbol):
    word = escape(symbol, ["<s>"])
    assert (word.split(), unescape(word)) == ([word], symbol)
    assert word != "<s>"


@pytest.mark.parametrize("options", [TABLES, ("--acceptor", TABLES[0]), (), ("--acceptor",)])
def test_what_fstprint_writes_is_read(write, options):
    """It has epsilon loops, parallel arcs, a start that is not 0, and costs left out."""
    write("m.syms", "<eps> 0\nb 5\na 2\nunused 9\n")
    arcs = "3 1 a a 1\n3 1 a a 2\n3 0 <eps> <eps> 1.5\n0 3 <eps> <eps> 2\n0 1 b b\n1 0 b b 2.5\n"
    write("m.att", arcs + "1 0.5\n0\n")
    probes = strings(2)
    expected = np.exp(openfst_scores(probes))
    write("m.att", fst("fstprint", *options, "m.fst"))
    automaton = read_automaton("m.att")
    assert automaton.alphabet == ["a", "b"]
    assert list(map(automaton.weight, probes)) == pytest.approx(expected, rel=1e-4)


def test_a_file_without_a_table_as_people_save_it(cli, write):
    write("m.ATT", "\ufeff\r\n 0  1 a 0.5 \r\n\r\n1\t0\t<eps>\t2\r\n1 1 b Infinity\r\n1")
    assert read_automaton("m.ATT").weight("aa") == pytest.approx(np.exp(-3))
    assert cli("score", "m.ATT", write("t.txt", "aa\n")).code == 0


@pytest.mark.parametrize(
    ("text", "table", "problem"),
    [
        ("\n", None, "is empty"),
        ("0 1 a b 0.5\n1", None, "line 1: .* two equal labels"),
        ("0 1 a b\n1", None, "two equal labels"),
        ("0 1 a a 1\nx 1", None, "line 2: .* neither an arc"),
        ("0 1 a a 1 2\n1", None, "neither an arc"),
        ("0 1 a a nan\n1", None, "must end in a cost"),
        ("0 1 a a 0,5\n1", None, "must end in a cost"),
        ("0 1 a a -1e9\n1", None, "must end in a cost"),
        ("0 1 1 2\n1", None, "a label or in a cost"),
        ("0 1 0 0 1\n1", None, "label 0 may be a symbol or epsilon"),
        ("0 0 <eps>\n0", None, "epsilon loops"),
        ("0 1 a\n1", "<eps> 0\nb 1", "label 'a', which .*m.syms lacks"),
        ("0 1 a\n1", "<eps> 0\na", "m.syms, line 2"),
        pytest.param(
            "".join(f"{n} {n + 1} a\n" for n in range(10_001)), None, "10,002 states", id="large"
        ),
    ],
)
def test_a_bad_file_is_refused(write, text, table, problem):
    if table:
        write("m.syms", table)
    with refused(problem):
        read_automaton(write("m.att", text))


def test_models_without_an_exact_automaton_are_refused():
    for kind in ("blend", "both", "window"):
        with refused(r"no exact automaton.* \.arpa.*--refine"):
            hankelspan.export(model_of(kind), "m.att")
    for signed in (model_of("automaton"), Automaton([1], {"a": [[-0.5]]}, [1])):
        with refused("negative weights.*--refine"):
            hankelspan.export(signed, "m.att")
    assert not list(Path().iterdir())


def test_a_spectral_model_of_one_state_and_the_zero_automaton():
    model = hankelspan.learn(CORPUS, kind="automaton", max_length=3, states=1)
    hankelspan.export(model, "m.att")
    assert openfst_scores(["", "abb"]) == pytest.approx(model.score(["", "abb"]), abs=1e-4)
    write_automaton(Automaton([1], {"a": [[1]]}, [0]), "m.att", overwrite=True)
    assert openfst_scores(["", "a"]) == [-np.inf] * 2
    assert read_automaton("m.att").total() == 0


@pytest.mark.parametrize("name", ["m.att", "m.syms"])
def test_neither_file_is_replaced_or_left_alone(cli, write, name):
    model_of("imported").save("m")
    write(name, "mine")
    cli("export", "m", "m.att").refused(f"{name} already exists", "--overwrite")
    assert {file.name for file in Path().iterdir()} == {"m", name}
    assert Path(name).read_text() == "mine"
    assert cli("export", "m", "m.att", "--overwrite").code == cli("export", "m", "m.att").code == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_classifiers_dfa_accepts_one_class(cli):
    examples = strings(8)
    labels = [f"rest {x.count('a') % 3}" for x in examples]
    hankelspan.train_classifier(examples, labels, output="c")
    cli("export", "c", "m.att").refused("--label", "'rest 0', 'rest 1'")
    assert cli("export", "c", "m.att", "--label", "rest 2").code == 0
    assert openfst_scores(["ab" * 20, "ab" * 21]) == [0, -np.inf]
    assert read_automaton("m.att").states == 3
    model_of("imported").save("m")
    cli("export", "m", "m.dot", "--label", "x").refused("only for a classifier")
    even = hankelspan.train_classifier(examples, [x.count("a") % 2 == 0 for x in examples])
    assert [even.to_automaton().weight(x) for x in ("ab" * 20, "ab" * 21)] == [1, 0]
