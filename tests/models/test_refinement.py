"""`--refine`: its kernels against every path, its choices, and what it makes of known sources."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.stats import chi2_contingency

import hankelspan
from hankelspan.models.candidates import Candidate
from hankelspan.models.refine import ascent, merges, mixing
from hankelspan.models.refine.chain import Rung
from hankelspan.models.refine.counts import StateCounts
from hankelspan.models.refine.gibbs import GibbsChain
from hankelspan.models.refine.pfa import DistinctSequences
from hankelspan.sequences.corpus import Corpus
from tests.models.test_models import divergence, drawn

PRIORS = np.array([1.5, 1.0, 0.7])


def random_counts(hidden, states=3, symbols=2):
    rng, rows = np.random.default_rng(0), 1 + states * (1 if hidden else symbols)
    shapes = (symbols + 1, states), (rows, states)
    return StateCounts(*(20 * rng.random(shape, np.float32) ** 3 for shape in shapes), hidden)


def every_path(machine, sequence):
    symbols = np.array(list(map("ab".index, sequence)), int)
    paths = np.array(list(product(range(len(machine.final)), repeat=len(symbols) + 1)))
    weights = machine.initial[paths[:, 0]] * machine.final[paths[:, -1]]
    return paths, weights * machine.transitions[symbols, paths[:, :-1], paths[:, 1:]].prod(axis=1)


def test_the_passes_against_every_path():
    machine, sequences = random_counts(False).posterior_mean(PRIORS), ["abb", "", "ba"]
    corpus, found = Corpus.encode(sequences, "ab"), [every_path(machine, x) for x in sequences]
    totals = [weights.sum() for _, weights in found]
    assert DistinctSequences.of(corpus).log_probabilities(machine) == pytest.approx(
        np.log(totals), rel=1e-5
    )
    expected = [np.bincount(states, w) / w.sum() for paths, w in found for states in paths.T]
    assert np.multiply(*machine.forward_backward(corpus.text)) == pytest.approx(
        np.array(expected), abs=1e-5
    )


@pytest.mark.parametrize("hidden", [False, True])
def test_the_expected_counts_against_every_path(hidden):
    counts, sequences = random_counts(hidden), ["abb", "", "ba"]
    machine, emits, moves = counts.posterior_mean(PRIORS), 0 * counts.emits, 0 * counts.moves
    for sequence in sequences:
        paths, weights = every_path(machine, sequence)
        rows = np.zeros(len(paths), int)
        for states, symbol in zip(paths.T, [*map(" ab".index, sequence), 0], strict=True):
            np.add.at(moves, (rows, states), weights / weights.sum())
            np.add.at(emits, (symbol, states), weights / weights.sum())
            rows = 1 + states + (0 if hidden else 3 * (symbol - 1))
    found = ascent.expected_counts(machine, Corpus.encode(sequences, "ab").text, hidden)
    assert found.emits == pytest.approx(emits, abs=1e-5)
    assert found.moves == pytest.approx(moves, abs=1e-5)


@pytest.mark.parametrize("hidden", [False, True])
def test_ascent_makes_the_corpus_as_likely_as_its_source_does(hidden):
    source, rng = random_counts(hidden), np.random.default_rng(1)
    machine, sequences = source.posterior_mean(PRIORS), []
    for state in rng.choice(3, 2000, p=machine.initial):
        sequences.append("")
        while rng.random() > machine.final[state]:
            weights = machine.transitions[:, state].ravel().astype(float)
            symbol, state = divmod(rng.choice(6, p=weights / weights.sum()), 3)
            sequences[-1] += "ab"[symbol]
    corpus = Corpus.encode(sequences, "ab")
    start = StateCounts(
        *(1 + rng.random(a.shape, "f4") for a in (source.emits, source.moves)), hidden
    )
    before, after, true = (
        DistinctSequences.of(corpus).log_probabilities(counts.posterior_mean(PRIORS))
        @ DistinctSequences.of(corpus).weights
        for counts in (start, ascent.ascend(start, corpus, 150, rng), source)
    )
    assert before + 50 < true < after + 5


def test_an_unseen_symbol_is_passed_over():
    logs = DistinctSequences.of(Corpus.encode(["a?b", "ab"], "ab")).log_probabilities(
        random_counts(False).posterior_mean(PRIORS)
    )
    assert logs[0] == pytest.approx(logs[1])


def drawn_paths(sequence, hidden):
    """From a chain whose other places have fixed counts; and the automaton that those give."""
    counts, corpus = random_counts(hidden), Corpus.encode([sequence], "ab")
    counts = StateCounts(50_000 * counts.emits, 50_000 * counts.moves, hidden)  # dwarfing its own
    chain, paths = GibbsChain(corpus, counts, np.random.default_rng(0), PRIORS), []
    state, chain._unigram = chain._state, counts.unigram
    state.emits[...] += counts.emits
    state.visits[...] += counts.visits
    state.moves[...] += counts.moves
    state.departures[...] += counts.moves.sum(1)
    for _ in range(10_000):
        chain.run(1)
        paths.append(state.path[1:-1].copy())
    return np.array(paths), counts.posterior_mean(PRIORS)


@pytest.mark.parametrize("hidden", [False, True])
def test_the_chain_draws_each_path_as_often_as_it_is_likely(hidden):
    found, machine = drawn_paths("abb", hidden)
    seen, (paths, weights) = Counter(map(tuple, found)), every_path(machine, "abb")
    shares = [seen[tuple(path)] / len(found) for path in paths]
    assert shares == pytest.approx(weights / weights.sum(), abs=0.015)


@pytest.mark.parametrize("hidden", [False, True])
def test_blocks_and_the_beam_leave_each_states_probability_as_it_is(hidden):
    found, machine = drawn_paths(sequence := "abbaaab" * 12, hidden)
    forward, backward = machine.forward_backward(Corpus.encode([sequence], "ab").text)
    assert np.eye(3)[found].mean(0) == pytest.approx(forward * backward, abs=0.03)


@pytest.mark.parametrize("hidden", [False, True])
def test_counts_stay_those_of_a_path_through_long_sequences(hidden):
    corpus = Corpus.encode(["abb" * 100, "", "ba" * 33], "ab")
    chain = GibbsChain(corpus, random_counts(hidden), np.random.default_rng(0))
    chain.run(20)
    emits, moves = chain.counts.emits, chain.counts.moves
    assert min(emits.min(), moves.min()) >= 0
    assert emits.sum(1).tolist() == [3, 133, 233]
    assert moves.sum(0).tolist() == emits.sum(0).tolist()
    assert moves[1:].sum(1).tolist() == (emits[1:].sum(0) if hidden else emits[1:].ravel()).tolist()


def test_a_state_and_its_copy_are_merged_first():
    whole, twice = random_counts(True), [0, 1, 2, 1]
    counts = StateCounts(whole.emits[:, twice], whole.moves[[0, 1, 2, 3, 2]][:, twice], True)
    text = Corpus.encode(["abba", "b", "aab", "babab"], "ab").text
    loss = merges.merge_losses(counts.posterior_mean(PRIORS), text, counts.visits)
    assert loss[1, 3] == pytest.approx(0, abs=1e-6)
    assert (labels := merges.cheapest_merges(loss, 1)).tolist() == twice
    assert counts.merge_states(labels).visits == pytest.approx(whole.visits * [1, 2, 1])


def test_untying_symbol_and_move_costs_half_their_chi_square():
    emits, moves = np.array([[5.0, 9], [30, 10], [10, 50]]), np.array([[1.0, 1], [36, 4], [15, 45]])
    joint = emits[1:] @ (moves[1:] / moves[1:].sum(1, keepdims=True))
    expected = chi2_contingency(joint, correction=False).statistic / 2
    assert merges.untying_losses(StateCounts(emits, moves, True))[0, 1] == pytest.approx(
        expected, 0.01
    )


def test_a_mixture_shares_out_by_the_sequences_that_each_member_explains():
    logs, weights = np.log([[0.5, 1e-30], [1e-30, 0.5], [1e-3, 1e-3]]), np.array([299.0, 99.0])
    assert mixing.fit_shares(logs, weights, [5, 5, 5], 320) == pytest.approx([0.75, 0.25, 0])
    assert mixing.fit_shares(logs, weights, [200, 200, 5], 320).tolist() == [1, 0, 0]


@pytest.mark.parametrize(("symbols", "members"), [(10, 5), (30_000, 4)])
def test_a_mixture_over_many_symbols_has_fewer_states(symbols, members):
    """Each of five automata of 8 states explains one sequence. 2²⁵ cells hold 33 states here."""
    ladders, held = (
        [],
        DistinctSequences(np.array([0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0], np.int32), np.ones(5)),
    )
    for own in range(1, 6):
        emits = np.zeros((symbols + 1, 8))
        emits[[0, own]] = 100
        ladders.append([Rung(StateCounts(emits, np.ones((9, 8)), True), np.ones(3), 0.0)])
    *_, last = mixing.choices(ladders, held, held, single=False)
    assert len(last.members) == members


@pytest.mark.parametrize(
    ("kind", "states", "lead", "wins"),
    [
        ("automaton", 40, 0.01, False),
        ("automaton", 40, 0.1, True),
        ("automaton", 8, 0.01, True),
        ("automaton", 8, -0.01, False),
        ("window", 8, 0.01, False),
    ],
)
def test_a_rival_wins_if_measurably_better_or_better_and_smaller(kind, states, lead, wins):
    refined = Candidate("refined", 5, 10, [], 2.0, [1.9, 2.1] * 16)
    rival = Candidate(kind, 5, states, [], 2 - lead, [2 - lead] * 32)
    assert mixing.loses_to(refined, rival, 500) == wins
    assert mixing.loses_to(refined, rival, 50_000) == (lead == 0.1)


def test_a_source_of_three_states_gets_at_most_four():
    model = hankelspan.learn(drawn(1800), refine=True, kind="automaton", max_length=5)
    automaton = model.to_automaton()
    assert model.states <= 4
    assert divergence(model) < 0.012
    assert min(matrix.min() for matrix in automaton.transitions.values()) > 0
    assert automaton.total() == pytest.approx(1)


def test_the_states_that_are_asked_for_are_kept(cli, write):
    flags = "--refine", "--kind", "automaton", "-T", 5, "--states", 5, "--json"
    found = cli("learn", write("c", "\n".join(drawn(600))), "-m", "m", *flags).json["model"]
    assert [c["states"] for c in found["candidates"] if c["kind"] == "refined"] == [5]
