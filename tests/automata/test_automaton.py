import json
import subprocess
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.linalg import block_diag

from hankelspan import Automaton, InputError, read_automaton, write_automaton
from tests.helpers import program

STRINGS = ["".join(x) for n in range(13) for x in product("ab", repeat=n)]


def random_automaton(seed, states=3):
    rng = np.random.default_rng(seed)
    transitions = {symbol: rng.uniform(-0.1, 0.12, (states, states)) for symbol in "ab"}
    return Automaton(rng.random(states), transitions, rng.random(states))


def test_forward_and_backward_meet_at_the_weight():
    automaton = random_automaton(0)
    assert automaton.forward("ab") @ automaton.backward("ba") == pytest.approx(
        automaton.weight("abba")
    )
    assert automaton.reverse().weight("aab") == pytest.approx(automaton.weight("baa"))
    assert automaton.weight("ac") == 0


def test_sums_and_statistics_against_enumeration():
    automaton = random_automaton(1)
    weights = {x: automaton.weight(x) for x in STRINGS}
    assert automaton.total() == pytest.approx(sum(weights.values()))
    occurrences = {"prefix": str.startswith, "suffix": str.endswith, "substring": str.count}
    for statistic, count in occurrences.items():
        converted = automaton.convert("string", statistic)
        assert converted.weight("ab") == pytest.approx(
            sum(count(x, "ab") * w for x, w in weights.items()), rel=1e-4
        )
        assert (
            converted.convert(statistic, "prefix").convert("prefix", "string").equivalent(automaton)
        )
    with pytest.raises(InputError, match="diverges"):
        Automaton([1], {"a": [[1]]}, [1]).total()


@pytest.mark.parametrize("seed", range(10))
def test_minimisation_removes_a_disguised_copy(seed):
    small = random_automaton(seed)
    change = np.random.default_rng(seed).standard_normal((6, 6))
    inverse = np.linalg.inv(change)
    doubled = {s: inverse @ block_diag(m, m) @ change for s, m in small.transitions.items()}
    large = Automaton(
        np.tile(small.initial / 2, 2) @ change, doubled, inverse @ np.tile(small.final, 2)
    )
    assert large.minimize().states == 3
    assert large.minimize().equivalent(small)
    assert Automaton([0, 0], {"a": np.eye(2)}, [1, 1]).minimize().states == 0


def test_a_difference_comes_with_a_shortest_witness():
    shift = np.eye(5, k=1)
    one = Automaton(np.eye(5)[0], {"a": shift, "b": shift}, [1, 1, 1, 1, 1])
    other = Automaton(one.initial, {"a": shift, "b": shift * [1, 1, 1, 1, 1.001]}, one.final)
    witness = one.counterexample(other)
    assert len(witness) == 4
    assert one.weight(witness) != other.weight(witness)
    assert one.counterexample(Automaton(one.initial, {"a": shift}, one.final)) == ("b",)


def test_an_hmm_gives_prefix_probabilities():
    automaton = Automaton.from_hmm([1, 0], [[0.5, 0.5], [0, 1]], [[0.9, 0.1], [0.2, 0.8]])
    assert automaton.weight([0, 1]) == pytest.approx(0.9 * (0.5 * 0.1 + 0.5 * 0.8))


def test_pautomac_model_files(write):
    lines = "I: (state)|\t(0) 1.0|F: (state)|\t(1) 0.25|S: (state,symbol) |\t(0,3) 1.0|\t(1,0) 1.0"
    lines += "|T: (state,symbol,state) |\t(0,3,1) 1.0|\t(1,0,0) 0.4|\t(1,0,1) 0.6"
    automaton = read_automaton(write("m.txt", lines.replace("|", "\r\n")))
    assert automaton.weight([3, 0]) == pytest.approx(0.75 * 0.6 * 0.25)
    assert automaton.total() == pytest.approx(1)
    with pytest.raises(InputError, match="line 2"):
        read_automaton(write("bad.txt", "I: (state)\n(0,1) 1.0\n"))


def test_a_real_pautomac_model_reproduces_its_solution(data):
    automaton = read_automaton(data / "pautomac" / "4.pautomac_model.txt")
    rows = (data / "pautomac" / "4.pautomac.test").read_text().splitlines()[1:]
    weights = np.array([automaton.weight(row.split()[1:]) for row in rows])
    solution = np.loadtxt(data / "pautomac" / "4.pautomac_solution.txt")[1:]
    assert weights / weights.sum() == pytest.approx(solution, rel=1e-6)


@pytest.mark.parametrize("symbols", [(0, 2), ("x", "y")])
def test_splearn_json_goes_both_ways(symbols, tmp_path):
    source = random_automaton(2)
    automaton = Automaton(
        source.initial, dict(zip(symbols, source.transitions.values(), strict=True)), source.final
    )
    write_automaton(automaton, tmp_path / "a.json")
    saved = json.loads((tmp_path / "a.json").read_text())["automaton"]
    assert (saved["nbS"], saved["nbL"], saved["type"]) == (3, len(saved["transitions"]), "classic")
    assert read_automaton(tmp_path / "a.json").equivalent(automaton)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"classic"', '"classical"', "not one of classic"),
        ('"type"', '"kind"', "lacks the key 'type'"),
        ('"nbS": 1,', '\n\n"nbS": 1,,', "line 3 is not valid JSON"),
        ('"b"]', '"a"]', "each of the 2 matrices once"),
        ("0.25", "NaN", "finite"),
        ('"initial":', '"initial": [1], "x":', "each array must be"),
    ],
)
def test_a_spoilt_splearn_file_is_refused_with_the_cause(old, new, words, tmp_path):
    write_automaton(Automaton([1], {"a": [[0.25]], "b": [[0.5]]}, [1]), file := tmp_path / "a.json")
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        read_automaton(file)


def test_symbols_stay_text_in_graphviz(tmp_path):
    symbols = ['"', "\\", "\\N", "<b>", "&amp;", "[red]", "$x$", "a]; x -> y", "\x1b"]
    write_automaton(Automaton([1], {s: [[0.1]] for s in symbols}, [1]), tmp_path / "a.dot")
    svg = subprocess.run(
        [program("dot"), "-Tsvg", tmp_path / "a.dot"], capture_output=True, check=True
    )
    texts = {
        node.text for node in ElementTree.fromstring(svg.stdout).iter() if node.tag.endswith("text")
    }
    assert {f"{symbol}: 0.1" for symbol in [*symbols[:-1], "\\x1b"]} <= texts


@pytest.mark.parametrize(("initial", "final"), [([1, 0], [0.5, 1]), ([1, 1], [0.5, 0])])
def test_a_loop_in_a_useless_state_does_not_stop_a_conversion(initial, final):
    automaton = Automaton(initial, {"a": [[0.5, 0], [0, 2]]}, final)
    assert automaton.convert("string", "prefix").weight("aa") == pytest.approx(0.25)
    assert automaton.convert("string", "substring").weight("aa") == pytest.approx(0.5)
