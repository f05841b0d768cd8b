"""`complete` and `eventually`, against enumeration."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hankelspan import Automaton, Model
from tests.helpers import refused
from tests.models.kinds import KINDS, PROBABILISTIC, continuations, model_of
from tests.models.test_imported import stochastic

PREFIXES, PATTERNS = st.text("ab", max_size=3), st.text("ab", min_size=1, max_size=4)
ORDERS = {"open": [[0, 1], [0, 0]], "ask back": [[0, 0], [0, 0.5]]}


def enumerated(model, prefix, pattern, longest):
    """The probability of the listed continuations with the pattern, and of those not listed."""
    found = {rest: np.exp(x) for rest, x in continuations(model, prefix, longest).items()}
    return sum(p for rest, p in found.items() if pattern in rest), 1 - sum(found.values())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6)
@given(PREFIXES, st.integers(1, 12))
def test_the_completions_are_the_likeliest_of_all(kind, prefix, top):
    model = model_of(kind)
    scores = continuations(model, prefix, 7)
    (found,) = model.complete([prefix], top, max_length=7)
    best = sorted(scores.values(), reverse=True)[:top]
    assert [score for _, score in found] == pytest.approx(best, abs=1e-5)
    assert [scores["".join(rest)] for rest, _ in found] == pytest.approx(best, abs=1e-5)
    assert len({tuple(rest) for rest, _ in found}) == top


def test_a_narrow_beam_says_that_it_may_have_missed_one():
    """After the likelier a, the mass splits in two; after b it does not."""
    moves = {s: np.zeros((3, 3)) for s in "ab"}
    moves["a"][0, 1], moves["b"][0, 2], moves["a"][1, 2], moves["b"][1, 2] = 0.6, 0.4, 0.5, 0.5
    model = Model.from_automaton(Automaton([1, 0, 0], moves, [0, 0, 1]))
    with pytest.warns(UserWarning, match="1 of 1 prefixes, a likelier continuation"):
        assert model.complete([""], 1, beam=1)[0][0][1] == pytest.approx(np.log(0.3))
    (found,) = model.complete([""], 10)
    assert [("".join(rest), round(np.exp(x), 9)) for rest, x in found] == [
        ("b", 0.4),
        ("aa", 0.3),
        ("ab", 0.3),
    ]
    assert model.complete([""], max_length=0) == [[]]


@settings(max_examples=20)
@given(st.integers(0, 1000), PREFIXES, PATTERNS)
def test_an_automatons_pattern_probability_is_exact(seed, prefix, pattern):
    automaton = stochastic(seed, end=0.85)
    model = Model.from_automaton(automaton)
    listed, unlisted = enumerated(model, prefix, pattern, 9)
    ((probability, error),) = model.eventually([prefix], pattern)
    assert error == 0
    assert unlisted < 1e-8
    assert probability == pytest.approx(listed, abs=1e-8)
    signed = automaton.minimize()
    assert signed.eventually(prefix, pattern) == pytest.approx(probability, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("prefix", "pattern"), [("", "b"), ("b", "ab"), ("a", "bab"), ("", "aa")])
def test_every_kinds_pattern_probability_is_within_its_error(kind, prefix, pattern):
    listed, unlisted = enumerated(model_of(kind), prefix, pattern, 10)
    ((probability, error),) = model_of(kind).eventually([prefix], pattern)
    assert (error == 0) == (kind in PROBABILISTIC)
    assert max(error, unlisted) < 0.02
    assert listed - 4 * error - 1e-9 <= probability <= listed + unlisted + 4 * error + 1e-9


def test_the_stated_error_is_the_spread_between_seeds():
    model = model_of("ngram")
    found = np.array([model.eventually([""], "bab", count=300, seed=s)[0] for s in range(60)])
    assert found[:, 0].std() == pytest.approx(found[:, 1].mean(), rel=0.3)
    assert model.eventually(["b", ""], "bab", count=300, seed=0)[1] == tuple(found[0])


def test_bad_patterns_and_options():
    model = model_of("window")
    for empty in ("", [], None):
        with refused("at least one symbol"):
            model.eventually(["a"], empty)
    with refused("'az', which is not made of the model's symbols"):
        model.eventually(["a"], "az")
    with refused("--beam is 0"):
        model.complete(["a"], beam=0)
    with refused("--top is .* the limit is"):
        model.complete(["a"], 10**9)


def test_the_command(cli, write):
    Model.from_automaton(Automaton([1, 0], ORDERS, [0, 0.5])).save("m")
    file = write("open.jsonl", '["open"]\n')
    assert cli("predict", "m", file, "--complete", "--top", 2).out == (
        "1\t⟨end⟩ -0.6931\task back, ⟨end⟩ -1.3863\n"
    )
    assert cli("predict", "m", file, "--complete", "--top", 2, "--json").json == {
        "line": 1,
        "continuations": [[], ["ask back"]],
        "log_probabilities": pytest.approx(np.log([0.5, 0.25])),
        "proven": True,
    }
    assert cli("predict", "m", file, "--eventually", "ask back, ask back").out == "1\t0.25\texact\n"
    found = cli("predict", "m", file, "--eventually", "open", "--json").json
    assert found == {"line": 1, "probability": pytest.approx(0, abs=1e-15), "standard_error": 0}
    cli("predict", "m", file, "--complete", "--eventually", "open").refused("not both")
    cli("predict", "m", file, "--beam", 3).refused("--beam needs --complete")
    cli("predict", "m", file, "--eventually", "shut").refused("--eventually is 'shut'")
    model_of("window").save("w")
    assert "\t± 0.0" in cli("predict", "w", write("a.txt", "a\n"), "--eventually", "bb").out
