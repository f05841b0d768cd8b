"""Sums, multiples, products and log-weights, against the weights of strings."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hankelspan import Automaton
from tests.helpers import refused


def signed(seed, alphabet, states):
    draw = np.random.default_rng(seed).normal
    transitions = {symbol: draw(size=(states, states)) for symbol in alphabet}
    return Automaton(draw(size=states), transitions, draw(size=states))


@settings(max_examples=40)
@given(st.integers(0, 1000), st.text("aabbcd", max_size=5))
def test_each_operation_acts_on_each_weight(seed, string):
    f, g = signed(seed, "abc", 2), signed(seed + 1, "dba", 3)
    x, y = f.weight(string), g.weight(string)
    results = f + g, f - g, f * g, 2.5 * f, np.float64(3) * f, f * 2, f / 4, -f, sum([f, g, f])
    expected = x + y, x - y, x * y, 2.5 * x, 3 * x, 2 * x, x / 4, -x, 2 * x + y
    assert [result.weight(string) for result in results] == pytest.approx(expected)
    logarithm = (f if x >= 0 else -f).log_weight(string)
    assert logarithm == pytest.approx(math.log(abs(x)) if x else -math.inf)


def test_a_log_weight_neither_underflows_nor_loses_a_state_that_is_far_behind():
    behind = Automaton([1], {"a": [[1e-3]], "b": [[0.5]]}, [0.25])
    ahead = Automaton([1], {"a": [[20]]}, [1])
    assert behind.weight("a" * 5000) == 0
    expected = 5000 * math.log(1e-3) + math.log(0.125)
    assert (behind + ahead).log_weight("a" * 5000 + "b") == pytest.approx(expected)
    assert (behind + ahead).log_weight("a" * 5000) == pytest.approx(5000 * math.log(20))


def test_what_cannot_be_done():
    f = Automaton([1], {"a": [[-0.5]]}, [1])
    with refused("negative"):
        f.log_weight("a")
    with refused("total weight 0"):
        f.eventually("b", "a")
    with refused("finite"):
        f * math.inf
    with refused("The product has 40,000 states"):
        signed(0, "a", 200) * signed(1, "a", 200)
    for operation in (lambda: f + 1, lambda: 1 + f, lambda: f * "2", lambda: f / f):
        with pytest.raises(TypeError):
            operation()


def test_a_loop_that_no_string_reaches_does_not_make_the_total_diverge():
    assert Automaton([1, 0], {"a": [[0.5, 0], [0, 1]]}, [0.5, 0]).total() == pytest.approx(1)
