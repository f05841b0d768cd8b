import json
from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

import hankelspan
from hankelspan import Automaton, InputError, Model, write_automaton
from hankelspan.api.comparison import compare
from hankelspan.automata.distance import l2
from tests.automata.test_automaton import random_automaton
from tests.models.test_imported import stochastic


def strings(symbols, longest):
    return ["".join(x) for n in range(longest + 1) for x in product(symbols, repeat=n)]


def weights(pair, every):
    return (np.array([automaton.weight(x) for x in every]) for automaton in pair)


def test_distances_and_differences_against_enumeration():
    pair, every = (stochastic(0), stochastic(1, states=2, end=0.5)), strings("ab", 11)
    (p, q), found = weights(pair, every), compare(*pair, top=4)
    assert found.l2 == pytest.approx(np.linalg.norm(p - q), rel=1e-6)
    exact = jensenshannon(p, q, base=2) ** 2
    assert found.jensen_shannon == pytest.approx(exact, abs=3 * found.jensen_shannon_error)
    assert found.jensen_shannon_error < exact / 10
    assert found.kl == pytest.approx(entropy(p, q, base=2), rel=0.1)
    assert found.reverse_kl == pytest.approx(entropy(q, p, base=2), rel=0.1)
    assert found.differences == [
        (list(every[i]), pytest.approx(p[i]), pytest.approx(q[i]))
        for i in np.argsort(-abs(p - q))[:4]
    ]


def test_l2_of_signed_weights_and_of_long_sequences():
    pair = random_automaton(0), random_automaton(1, states=5)
    p, q = weights(pair, strings("ab", 9))
    assert l2(*pair) == pytest.approx(np.linalg.norm(p - q), rel=1e-6)
    slow = [Automaton([1], {"a": [[1 - end]]}, [end]) for end in (1e-3, 1e-4)]
    lengths = np.arange(400_000)
    assert l2(*slow) == pytest.approx(
        np.linalg.norm(1e-3 * 0.999**lengths - 1e-4 * 0.9999**lengths)
    )
    cancelling = Automaton([1], {"a": [[0.9]], "b": [[-0.9]]}, [1])  # its squares have no sum
    assert l2(cancelling, slow[0]) is None


def test_a_model_does_not_differ_from_itself():
    found = compare(stochastic(0), Model.from_automaton(stochastic(0)), count=200)
    assert (found.l2, found.jensen_shannon, found.kl) == pytest.approx((0, 0, 0), abs=1e-7)
    assert found.differences == []


def test_different_alphabets(cli):
    pair, every = (stochastic(0, "ab", end=0.7), stochastic(1, "cb", end=0.7)), strings("abc", 7)
    for automaton, name in zip(pair, ("a.json", "b.json"), strict=True):
        write_automaton(automaton, name)
    result, (p, q) = cli("compare", "a.json", "b.json", "--json"), weights(pair, every)
    found = json.loads(result.out, parse_constant=pytest.fail)
    assert found["l2"] == pytest.approx(np.linalg.norm(p - q), rel=1e-5)
    assert found["jensen_shannon"] == pytest.approx(jensenshannon(p, q, base=2) ** 2, abs=0.02)
    assert (found["kl"], found["only_first"], found["only_second"]) == (None, ["a"], ["c"])
    row = next(row for row in found["differences"] if row["symbols"] == ["a"])
    assert (row["first"], row["second"]) == (pytest.approx(pair[0].weight("a")), 0)
    assert "infinite: B rules out" in cli("compare", "a.json", "b.json").out


def test_drift_between_learned_models_is_named(cli):
    before = hankelspan.learn(["abc"] * 300 + ["ac"] * 100, kind="window", max_length=4)
    after = hankelspan.learn(["abc"] * 300 + ["acb"] * 100, kind="automaton", max_length=7)
    before.save("before")
    found = compare("before", after, top=2, count=300)
    assert found.l2 is None
    assert found.jensen_shannon == pytest.approx(0.25, abs=0.06)
    assert {"".join(sequence) for sequence, *_ in found.differences} == {"ac", "acb"}
    for sequence, *probabilities in found.differences:
        assert np.log(probabilities) == pytest.approx(
            [m.score([sequence])[0] for m in (before, after)]
        )


def test_a_symbol_outside_a_vocabulary_has_probability_zero():
    corpus, how = ["aa", "bb", "cc"] * 50, {"kind": "window", "max_length": 4}
    with pytest.warns(UserWarning, match="read as <unk>"):
        few = hankelspan.learn(corpus, vocabulary=["a"], **how)
    found = compare(hankelspan.learn(corpus, **how), few, top=3, count=300)
    assert {"".join(sequence): q for sequence, _, q in found.differences}["bb"] == 0
    assert found.kl == np.inf


def test_what_cannot_be_compared():
    with pytest.raises(InputError, match=r"The second: .* diverges"):
        compare(stochastic(0), Automaton([1], {"a": [[1]]}, [1]))
    with pytest.raises(InputError, match="The first is a list"):
        compare(["ab"], stochastic(0))
    with pytest.raises(InputError, match="count is 0"):
        compare(stochastic(0), stochastic(0), count=0)
