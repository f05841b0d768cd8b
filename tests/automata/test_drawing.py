import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import hankelspan
from hankelspan import Automaton, InputError, Model, write_automaton
from hankelspan.automata.diagram import END, START
from hankelspan.formats.folders import files_in
from hankelspan.options.learning import KINDS
from tests.helpers import program

# After "open" and after "fix" comes "check", but only the second one is followed by "close".
PROCESS = {
    0: {"open": (1, 1.0)},
    1: {"check": (2, 1.0)},
    2: {"wait": (2, 0.3), "fix": (3, 0.7)},
    3: {"check": (4, 1.0)},
    4: {"close": (5, 1.0)},
}


def process():
    transitions = defaultdict(lambda: np.zeros((6, 6)))
    for state, moves in PROCESS.items():
        for symbol, (target, probability) in moves.items():
            transitions[symbol][state, target] = probability
    return Automaton(np.eye(6)[0], transitions, np.eye(6)[5])


def disguised(automaton):
    change = np.random.default_rng(0).standard_normal((automaton.states,) * 2)
    inverse = np.linalg.inv(change)
    transitions = {s: inverse @ m @ change for s, m in automaton.transitions.items()}
    return Automaton(automaton.initial @ change, transitions, inverse @ automaton.final)


def probability(diagram, sequence):
    """As a reader of the picture would work it out."""
    weights = Counter({START: 1.0})
    for symbol in [None, *sequence, None]:
        moved = Counter()
        for edge in diagram.edges:
            moved[edge.target] += weights[edge.source] * edge.weight * (edge.symbol == symbol)
        weights = moved
    return weights[END]


def assert_tells_the_process(diagram, tolerance):
    for waits in range(3):
        sequence = ["open", "check", *["wait"] * waits, "fix", "check", "close"]
        assert probability(diagram, sequence) == pytest.approx(0.7 * 0.3**waits, abs=tolerance)
    assert_adds_up(diagram)


def assert_adds_up(diagram):
    assert all(edge.weight > 0 for edge in diagram.edges)
    assert END in {edge.target for edge in diagram.edges}
    for state, rest in diagram.rest.items():
        assert rest + sum(e.weight for e in diagram.edges if e.source == state) == pytest.approx(1)


def texts(svg):
    nodes = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return [node.text.replace("\xa0", " ").strip() for node in nodes]


@pytest.mark.parametrize("disguise", [lambda automaton: automaton, disguised])
def test_an_automaton_is_drawn_as_its_process_whatever_its_basis(disguise):
    diagram = disguise(process())._diagram(0.01)
    assert_tells_the_process(diagram, 1e-6)
    assert len(diagram.edges) == 8


@pytest.mark.parametrize(
    "options", [*({"kind": kind} for kind in KINDS), {"refine": True}], ids=str
)
def test_every_kind_of_model_is_drawn_as_its_process(options):
    corpus = Model.from_automaton(process()).sample(1500, seed=0)
    diagram = hankelspan.learn(corpus, max_length=5, **options)._diagram(0.01)
    assert_tells_the_process(diagram, 0.05)
    assert len(diagram.edges) <= 14


def test_a_rare_end_is_still_drawn():
    assert_adds_up(Automaton([1], {"a": [[0.999]]}, [0.001])._diagram(0.01))


def test_weights_are_scaled_to_probabilities():
    one = Automaton([2, 1], {"a": [[0.1, 0.4], [0, 0.2]], "b": [[0, 0.3], [0.5, 0]]}, [3, 0.5])
    diagram = one._diagram(0.01)
    for string in ("", "a", "ba", "abba"):
        assert probability(diagram, string) == pytest.approx(one.weight(string) / one.total())
    assert "scaled" in diagram.caption


def test_a_large_automaton_fits_a_page_and_the_threshold_shows_more_or_less():
    rng = np.random.default_rng(0)
    rows = rng.dirichlet([0.02] * 60, 20).reshape(20, 3, 20)
    transitions = dict(zip("abc", 0.8 * rows.swapaxes(0, 1), strict=True))
    large = Automaton(np.eye(20)[0], transitions, np.full(20, 0.2))
    usual, strict, whole = (large._diagram(threshold) for threshold in (0.01, 0.15, 0))
    for diagram in (usual, strict, whole):
        assert_adds_up(diagram)
    assert len(usual.rest) <= 13
    assert len(strict.edges) < len(usual.edges) <= 35 < len(whole.edges)
    assert sum(edge.weight < 0.15 for edge in strict.edges) <= 1  # one shows a common symbol
    assert probability(whole, "abc") == pytest.approx(large.weight("abc"), abs=1e-9)


@pytest.mark.parametrize(
    ("automaton", "words"),
    [
        (Automaton([1, 0], {"a": [[0, 1], [1, 0]], "b": np.eye(2)}, [0, 1]), "its weights, not"),
        (Automaton([1], {"a": [[-2]]}, [1]), "without signs"),
        (Automaton([1], {"a": [[0.5]]}, [-1]), "without signs"),
        (Automaton([1], {"a": [[0.5]]}, [0]), "the weight 0"),
        (Automaton([], {}, []), "the weight 0"),
        (Automaton([1], {}, [1]), "probabilities"),
        (Automaton([-1], {}, [-1]), "probabilities"),
    ],
)
def test_odd_automata_are_drawn_and_say_what_they_are(automaton, words):
    program("dot")
    shown = " ".join(texts(automaton._repr_svg_()))
    assert words in shown
    assert "start" in shown
    assert not re.search(r"-\d|nan", shown)


def test_names_stay_text_on_edges():
    program("dot")
    names = [
        'say "hi"',
        "a\\",
        "\\N\\l",
        "<html>",
        "<<b>x</b>>",
        "R&D &lt;",
        "x\ny",
        "{a|b}",
        "é日",
    ]
    chain = {name: np.outer(np.eye(10)[i], np.eye(10)[i + 1]) for i, name in enumerate(names)}
    shown = texts(Automaton(np.eye(10)[0], chain, np.eye(10)[9])._repr_svg_())
    assert {name.replace("\n", "\\n") + ": 1" for name in names} <= set(shown)


def test_pictures(cli):
    write_automaton(process(), "a.json")
    for name, opening in {"a.png": b"\x89PNG", "a.pdf": b"%PDF", "a.svg": b"<?xml"}.items():
        program("dot")
        assert cli("export", "a.json", name).code == 0
        assert Path(name).read_bytes().startswith(opening)
    assert {"start", "end", "fix: 0.7", "wait: 0.3"} <= set(texts(Path("a.svg").read_bytes()))
    assert not list(files_in(Path(), []))  # none is taken for a corpus
    cli("export", "a.json", "a.png", "--threshold", 0.5).refused("--overwrite")
    cli("export", "a.json", "a.dot", "--threshold", -1).refused("--threshold")
    assert cli("export", "a.json", "a.dot").code == 0
    subprocess.run([program("dot"), "-Tsvg", "a.dot"], capture_output=True, check=True)


def test_without_graphviz(tmp_path, monkeypatch):
    model = Model.from_automaton(process())
    monkeypatch.setenv("PATH", str(tmp_path))
    assert model._repr_svg_() is None
    assert "&lt;Model" in model._repr_html_()
    assert "Install Graphviz" in process()._repr_html_()
    with pytest.raises(InputError, match="needs Graphviz"):
        model.draw(tmp_path / "m.png")
    model.draw(tmp_path / "m.dot")
    assert [file.name for file in tmp_path.iterdir()] == ["m.dot"]


def test_the_helpdesk_process_can_be_told(data):
    log = data / "eventlogs" / "helpdesk.csv.gz"
    model = hankelspan.learn(log, id_column="case", column="activity", max_length=7)
    diagram = model._diagram(0.01)
    usual = ["Assign seriousness", "Take in charge ticket", "Resolve ticket", "Closed"]
    assert probability(diagram, usual) == pytest.approx(np.exp(model.score([usual])[0]), abs=0.04)
    assert len(diagram.edges) <= 30
