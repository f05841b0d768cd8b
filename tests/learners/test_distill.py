import pickle  # noqa: TID251
import threading
import warnings
from itertools import product

import numpy as np
import pytest

import hankelspan
from benchmarks import blackboxes
from hankelspan import Automaton, InputError, RunError, distill
from hankelspan.learners.distill.learner import ActiveLearner
from hankelspan.options.distilling import DistillOptions
from tests.helpers import checkpoints


class Counted:
    """A function of one sequence as a black box, which counts what it is asked twice."""

    def __init__(self, weight, fail_at=None):
        self.weight, self.fail_at, self.asked, self.batches = weight, fail_at, set(), []
        self.repeats = 0

    def __call__(self, batch):
        if len(self.batches) == self.fail_at:
            self.fail_at = None
            raise ConnectionError("the server went away")
        new = set(map(tuple, batch))
        self.repeats += len(batch) - len(new - self.asked)
        self.asked |= new
        self.batches.append(len(batch))
        return [self.weight(sequence) for sequence in batch]


def gaussian(states, alphabet="ab", seed=0):
    rng = np.random.default_rng(seed)
    matrices = {a: rng.normal(0, states**-0.5, (states, states)) for a in alphabet}
    return Automaton(rng.normal(size=states), matrices, rng.normal(size=states))


def sparse_distribution(states, alphabet, seed=0):
    """Each state reads two symbols, with very unequal probabilities, and few may end."""
    rng = np.random.default_rng(seed)
    matrices = np.zeros((len(alphabet), states, states))
    final = np.where(np.arange(states) % 3 == 2, 0.4, 0)
    for state in range(states):
        first, second = rng.choice(len(alphabet), 2, replace=False)
        rare = 10 ** rng.uniform(-6, -0.5)
        matrices[first, state, (state + 1) % states] = (1 - final[state]) * (1 - rare)
        matrices[second, state, rng.integers(states)] = (1 - final[state]) * rare
    return Automaton(np.eye(states)[0], dict(zip(alphabet, matrices, strict=True)), final)


def difference(sequence):
    return sequence.count("a") - sequence.count("b")


@pytest.mark.parametrize("source", [gaussian(7, "abc"), sparse_distribution(12, "abcd")])
def test_an_automaton_is_recovered_exactly(source):
    function = Counted(source.weight)
    found = distill(function, source.alphabet, batch_size=500)
    assert found.states == source.states and found.equivalent(source, 1e-7)
    assert found.converged and found.tested > 100 and found.error <= found.worst_error < 1e-8
    assert not function.repeats
    assert found.queries == len(function.asked) < 20_000 and max(function.batches) <= 500


def test_symbols_arrive_as_they_were_given():
    found = distill(lambda batch: [sum(s) ** 2 for s in batch], range(-1, 3), budget=2000)
    assert found.states == 3 and found.weight([2] * 100 + [-1]) == pytest.approx(199**2)
    again = pickle.loads(pickle.dumps(found))
    assert isinstance(again, Automaton) and again.queries == found.queries


def test_single_precision_adds_no_states():
    source = gaussian(5)
    found = distill(Counted(lambda s: np.float32(source.weight(s))), "ab", sample_length=15)
    assert found.states == 5 and found.converged and found.queries < 15_000
    assert 0 < found.error < 1e-5


@pytest.mark.parametrize("budget", [24, 100, 700, 3000])
def test_a_function_of_no_finite_rank_keeps_to_the_budget(budget):
    function = Counted(lambda s: float(s == s[::-1]) - 0.5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        found = distill(function, "ab", budget=budget)
    assert found.queries == len(function.asked) <= budget
    assert budget < 700 or (not found.converged and found.error > 0.01)


def test_a_network_is_approximated_and_the_error_is_honest():
    network = blackboxes.untrained(3)
    found = distill(network, range(3), budget=1500, states=6, sample_length=20)
    sample = [s for s in network.sample(300, np.random.default_rng(0)) if len(s) > 3]
    truth, guess = network(sample), np.array([found.weight(s) for s in sample])
    error = np.mean(abs(truth - guess) / np.maximum(truth, abs(guess)))
    assert found.states <= 6 and not found.converged
    assert error < 0.15 and error / 3 < found.error < 3 * error


def test_given_sequences_reveal_what_samples_would_miss():
    secret = list("abcdefghhg")

    def function(batch):
        return [sequence == secret for sequence in batch]

    with pytest.warns(UserWarning, match="weigh 0"):
        assert distill(function, "abcdefgh", budget=2000).weight(secret) == 0
    found = distill(function, "abcdefgh", budget=5000, sequences=[secret])
    assert found.states == 11 and found.weight(secret) == pytest.approx(1)


def test_a_failed_run_resumes_and_asks_again_only_for_a_sample(tmp_path):
    source, store = gaussian(4), tmp_path / "store"
    function = Counted(source.weight, fail_at=3)
    options = {"budget": 1500, "batch_size": 100, "store": store}
    with pytest.raises(RunError, match="ConnectionError: the server went away") as caught:
        distill(function, "ab", **options)
    assert "call distill again" in caught.value.__notes__[0]
    kept = checkpoints(store)
    assert len(kept) == 3
    found = distill(function, "ab", **options)
    assert kept.items() <= checkpoints(store).items() and found.equivalent(source, 1e-7)
    assert found.queries == len(function.asked) and 0 < function.repeats <= 100
    assert distill(function, "ab", **options).queries == len(function.asked) == found.queries
    assert distill(function, "ab", **options | {"budget": 2500, "seed": 1}).states == 4


def test_a_store_keeps_to_its_alphabet_and_its_function(tmp_path, cli):
    store = tmp_path / "store"
    distill(Counted(difference), "ab", budget=300, store=store)
    with pytest.raises(InputError, match=r"alphabet differs.*overwrite=True"):
        distill(Counted(difference), "abc", store=store)
    distill(lambda batch: list(map(difference, batch)), "ab", budget=300, store=store)
    with pytest.raises(InputError, match="another function"):
        distill(Counted(len), "ab", budget=300, store=store)
    found = distill(Counted(len), "ab", budget=300, store=store, overwrite=True)
    assert found.weight("abb") == pytest.approx(3)
    assert "finished" in cli("status", store).out
    cli("resume", store).refused("distill")
    with pytest.raises(InputError, match="belongs to another run"):
        hankelspan.basis(["ab"], store=store)


def test_only_a_damaged_batch_is_asked_again(tmp_path):
    first, second = Counted(difference), Counted(difference)
    distill(first, "ab", budget=300, store=tmp_path)
    next(tmp_path.glob("checkpoints/*/zarr.json")).write_text("{}")
    with pytest.warns(UserWarning, match="asked for again"):
        assert distill(second, "ab", budget=300, store=tmp_path).states == 2
    assert len(second.batches) == 2  # the sample that checks the function, and that batch
    assert second.asked < first.asked


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda batch: [np.nan if len(s) == 1 else 1 for s in batch], r"nan for \['[ab]'\]"),
        (lambda batch: [-np.inf] * len(batch), "not their logarithms"),
        (lambda batch: [1] * (len(batch) - 1), "a list of length .* one real number for each"),
        (lambda batch: 0.5, "a single number"),
        (lambda batch: np.ones((len(batch), 2)), "an array of shape"),
        (lambda batch: None, "returned None"),
        (lambda batch: ["1"] * len(batch), "one real number"),
        (lambda batch: [1j] * len(batch), "one real number"),
        (lambda batch: (1 / len(s) for s in batch), r"ZeroDivisionError.*shortest was \[\]"),
    ],
)
def test_a_bad_answer_is_explained(function, words):
    with pytest.raises(RunError, match=words):
        distill(function, "ab")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"function": gaussian(2)}, "cannot be called"),
        ({"alphabet": ""}, "has 0 symbols"),
        ({"alphabet": 4}, "list its symbols"),
        ({"alphabet": [1, "1"]}, "list it once"),
        ({"budget": 3}, "budget is 3"),
        ({"states": 0}, "states is 0"),
        ({"tolerance": 2}, "tolerance is 2"),
        ({"sequences": ["abc"]}, "symbol 'c'"),
        ({"sequences": "ab"}, "a list of sequences"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        distill(**{"function": Counted(len), "alphabet": "ab"} | options)


def test_workers_give_the_same_automaton():
    def function(batch):
        return [sequence.count("a") ** 2 for sequence in batch]

    here, lock = distill(function, "ab", budget=400), threading.Lock()
    cluster = hankelspan.Cluster("local", workers=1, dashboard="off")
    there = distill(function, "ab", budget=400, batch_size=50, cluster=cluster)
    with pytest.raises(InputError, match="cannot be sent to workers"):
        distill(lambda batch: lock and function(batch), "ab", cluster=cluster)
    assert there.queries == here.queries and there.states == 3
    for string in product("ab", repeat=4):
        assert there.weight(string) == pytest.approx(string.count("a") ** 2, abs=1e-9)


def test_a_gross_error_that_reveals_no_state_does_not_loosen_the_tolerance(monkeypatch):
    options = DistillOptions(["a", "b"], budget=5000)
    learner = ActiveLearner(lambda strings: np.ones(len(strings)), options, [], print)
    monkeypatch.setattr(learner, "_larger_table", lambda _: learner.table)
    assert not learner.distill().converged
    assert learner.judge.tolerance == options.tolerance
