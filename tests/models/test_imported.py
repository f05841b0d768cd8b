from collections import Counter
from copy import deepcopy
from itertools import product

import numpy as np
import pytest

import hankelspan
from hankelspan import Automaton, InputError, Model, write_automaton
from hankelspan.models.imported import import_automaton

STRINGS = ["".join(x) for n in range(6) for x in product("ab", repeat=n)]


def stochastic(seed, symbols="ab", states=3, end=0.6):
    rng = np.random.default_rng(seed)
    rows = (1 - end) * rng.dirichlet(np.ones(len(symbols) * states), states)
    transitions = dict(zip(symbols, np.split(rows, len(symbols), axis=1), strict=True))
    return Automaton(rng.dirichlet(np.ones(states)), transitions, np.full(states, end))


@pytest.mark.filterwarnings("error")
def test_scores_predictions_and_samples_are_those_of_the_weights():
    automaton = stochastic(0)
    model, weights = Model.from_automaton(automaton), [automaton.weight(x) for x in STRINGS]
    assert np.exp(model.score(STRINGS)) == pytest.approx(weights, rel=1e-12)
    onward = [sum(automaton.weight("b" + s + x) for x in STRINGS) for s in "ab"]
    expected = np.array([*onward, automaton.weight("b")])
    assert model.predict_proba(["b"])[0] == pytest.approx(expected / expected.sum(), rel=0.01)
    drawn = Counter(map("".join, model.sample(10_000, seed=0)))
    assert [drawn[x] / 10_000 for x in STRINGS] == pytest.approx(weights, abs=0.015)
    result = model.evaluate(STRINGS)
    assert result.bits_per_symbol == pytest.approx(-np.log2(weights).sum() / result.symbols)
    assert result.baselines == {}


def test_it_is_saved_and_copied_as_any_model(cli):
    model = Model.from_automaton(stochastic(1))
    model.save("m")
    for copy in (hankelspan.load("m"), deepcopy(model)):
        assert copy.score(STRINGS).tolist() == model.score(STRINGS).tolist()
        assert copy.to_automaton().equivalent(stochastic(1))
    assert cli("inspect", "m", "--json", "--plot", "m.png").json["kind"] == "imported"


def test_what_is_ruled_out_is_very_unlikely_and_the_rest_goes_on():
    model = Model.from_automaton(
        Automaton(
            [1, 0],
            {"a": [[0, 1], [0, 0]], "b": [[0, 0], [0, 0.5]], "c": np.zeros((2, 2))},
            [0, 0.5],
        )
    )
    (scores,) = model.score_symbols(["bb"])
    assert -80 < scores[0] < -60
    assert scores[1:] == pytest.approx(np.log([0.5, 0.5]))
    assert (np.exp(model.score(["acb", "azb"])) < 1e-29).all()
    assert np.isfinite(model.score(["acb", "azb", "ccc"])).all()


def test_weights_that_are_no_distribution():
    one = stochastic(2)
    with pytest.warns(UserWarning, match="sum to 3, not 1"):
        model = Model.from_automaton(Automaton(3 * one.initial, one.transitions, one.final))
    assert np.exp(model.score(["ab"])[0]) == pytest.approx(one.weight("ab"))
    with pytest.warns(UserWarning, match="negative entries"):
        signed = Model.from_automaton(Automaton([1], {"a": [[0.6]], "b": [[-0.1]]}, [0.5]))
    rows = signed.predict_proba(STRINGS)
    assert rows.min() > 0
    assert rows.sum(1) == pytest.approx(1)
    with pytest.raises(InputError, match="diverges"):
        Model.from_automaton(Automaton.from_hmm([1], [[1]], [[0.5, 0.5]]))
    with pytest.raises(InputError, match="sum to 0"):
        Model.from_automaton(Automaton([1], {"a": [[0.5]]}, [0]))
    idle_loop = Automaton([1, 0], {"a": [[0.5, 0], [0, 1]]}, [0.5, 0])
    assert np.exp(Model.from_automaton(idle_loop).score(["a"])) == pytest.approx([0.25])


def test_the_commands_take_an_automatons_file(cli, write):
    automaton = stochastic(3, symbols=(0, 1))
    write_automaton(automaton, "a.json")
    for name, text in {"t.txt": "1 0 0\n", "t.pautomac": "1 2\n3 1 0 0\n"}.items():
        found = cli("score", "a.json", write(name, text), "--json")
        assert found.json["log_probability"] == pytest.approx(np.log(automaton.weight("100")))
        assert found.err == ""
    assert cli("predict", "a.json", "t.txt", "--json").json["symbols"][0] is None
    assert cli("sample", "a.json", "-n", 1, "--prompt", "1 0", "--temperature", 0).out == "1 0\n"
    assert cli("inspect", "a.json", "--json").json["total"] == pytest.approx(1)
    write_automaton(Automaton([1], {"a": [[2]]}, [1]), "b.json")
    cli("score", "b.json", "t.txt").refused("no distribution", "diverges")
    assert "no finite sum" in cli("inspect", "b.json").out
    cli("score", write("c.json", '{"x": 1}'), "t.txt").refused("not a scikit-splearn automaton")
    cli("score", "t.txt", "t.txt").refused("not a hankelspan model")


@pytest.mark.parametrize("problem", [1, 4, 7])
def test_a_true_pautomac_model_has_no_excess(cli, data, problem):
    stem = data / "pautomac" / f"{problem}.pautomac"
    solution = "--solution", f"{stem}_solution.txt"
    found = cli("evaluate", f"{stem}_model.txt", f"{stem}.test", *solution, "--json")
    assert found.json["pautomac_excess"] == pytest.approx(0, abs=1e-12)
    assert found.err == ""


def test_a_plot_of_an_imported_automaton_leads_with_its_most_visited_state():
    automaton = Automaton([1, 0], {"a": [[0, 1], [0, 0.9]]}, [0, 0.1])
    assert import_automaton(automaton).predictor.leading(1)[0].tolist() == [1]
