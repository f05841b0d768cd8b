"""The spectral step recovers the function that a Hankel matrix holds."""

import random
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array

import hankelspan
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import StringSet
from hankelspan.hankel.counting.tally import tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.spectral.blocks import SpectralBlocks, gather_entries
from hankelspan.hankel.spectral.factors import Factoring, spectral_step
from hankelspan.hankel.spectral.scaling import (
    EVEN_NOISE,
    FREQUENT_FIRST,
    REFITTING,
    estimate_min_states,
)
from hankelspan.linalg.threads import blas_threads, limit_threads
from hankelspan.models import backoff
from hankelspan.models.automaton import AutomatonModel
from hankelspan.models.base import Design
from hankelspan.models.ngram import NgramBaseline, Trigrams
from hankelspan.pipeline.graphs import factoring
from hankelspan.sequences.corpus import Corpus
from tests import oracle
from tests.helpers import sentences


def automaton_of(factors, alphabet):
    transitions = dict(zip(alphabet, factors.transitions(), strict=True))
    return hankelspan.Automaton(factors.initial, transitions, factors.final)


def strings(alphabet, longest):
    return [x for n in range(longest + 1) for x in product(alphabet, repeat=n)]


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_as_many_states_as_the_rank_reproduce_f(statistic):
    for seed in range(4):
        sequences = ["a", *oracle.random_sequences(random.Random(seed), count=20, longest=5)]
        basis = hankelspan.basis(sequences, statistic=statistic, max_length=4)
        corpus = Corpus.encode(sequences, "abcde")
        trie = Trie(tally(corpus, HankelSpec(statistic, 4)), HankelSpec(statistic, 4), Branch())
        joined = "|" + "|".join(sequences)

        def located(side, corpus=corpus, joined=joined):
            side = ["", *map("".join, side)]
            places = np.array([[joined.index(x), len(x)] for x in side]).T
            return StringSet(Strings.at(corpus.text, 5, *places))

        prefixes, suffixes = located(basis.prefixes), located(basis.suffixes)
        shape = len(prefixes.members), len(suffixes.members)
        blocks = SpectralBlocks.assemble(gather_entries(trie, prefixes, suffixes), shape, 5)
        f = oracle.counts(sequences, statistic, 4)
        for factors in (
            spectral_step(blocks, 10_000, Factoring()),
            spectral_step(blocks, 10_000, Factoring(scaling=EVEN_NOISE)),
            spectral_step(blocks, 10_000, Factoring(scaling=FREQUENT_FIRST)).refit(),
        ):
            assert factors.states == basis.rank
            automaton = automaton_of(factors, "abcde")
            assert max(abs(automaton.weight(x) - f[x]) for x in strings("abcde", 5)) < 1e-6


def test_the_leading_states_of_refitted_factors_solve_their_own_least_squares():
    rng = np.random.default_rng(0)
    places = np.array(list(product(range(30), range(3), range(20)))).T
    blocks = SpectralBlocks.assemble(np.vstack([places, rng.integers(1, 999, 1800)]), (30, 20), 2)
    factors = spectral_step(blocks, 9, Factoring(scaling=FREQUENT_FIRST)).refit().leading(4)
    weights = REFITTING.factors(blocks.hankel)[0][:, None]
    before, after = (
        part @ factors.right * weights for part in (blocks.hankel, blocks.shifted[:30])
    )
    assert factors.transitions()[0] == pytest.approx(np.linalg.lstsq(before, after)[0])


@pytest.mark.parametrize("statistic", ["substring", "string"])
def test_automata_that_are_tuned_together_score_as_each_does_when_built_alone(statistic):
    rng = np.random.default_rng(0)
    places = np.array(list(product(range(30), range(6), range(20)))).T
    blocks = SpectralBlocks.assemble(np.vstack([places, rng.integers(1, 999, 3600)]), (30, 20), 5)
    factors, design = spectral_step(blocks, 9, Factoring()), Design("automaton", statistic, 5)
    held, unigram = Corpus.encode(["abc", "cab", "bb"], "abc"), np.full(4, 0.25)
    tried = AutomatonModel.tune(design, factors, [*map(design.candidate, (1, 4, 9))], unigram, held)
    assert len({candidate.bits for candidate in tried}) == 3
    for candidate in tried:
        alone = AutomatonModel.build(design, factors, candidate, unigram)
        assert alone.states == candidate.states
        assert candidate.scored(alone.probabilities(held.text)).bits == pytest.approx(
            candidate.bits
        )


@pytest.mark.parametrize("states", [3, 40, 200])
def test_the_least_number_of_states_sees_through_noise(states):
    """Each prefix and suffix belongs to one state, so all singular values are about equal."""
    state = np.arange(1000) % states
    counts = np.random.default_rng(0).poisson(2 * states * (state[:, None] == state))
    assert 0.7 * states < estimate_min_states(csr_array(counts), 0) < 1.3 * states


def test_the_two_state_automaton_of_the_slides_is_recovered():
    transitions = {"a": [[0.4, 0.2], [0.1, 0.1]], "b": [[0.1, 0.3], [0.1, 0.1]]}
    truth, side = hankelspan.Automaton([1, 0], transitions, [0, 0.6]), strings("ab", 2)
    places = list(product(range(len(side)), range(3), range(len(side))))
    values = [truth.weight(side[p] + ((), ("a",), ("b",))[m] + side[s]) for p, m, s in places]
    entries = np.array([*np.transpose(places), np.rint(np.array(values) * 1e7)], np.int64)
    found = automaton_of(
        spectral_step(SpectralBlocks.assemble(entries, (7, 7), 2), 7, Factoring()), "ab"
    )
    assert found.states == 2
    assert truth.equivalent(
        hankelspan.Automaton(found.initial / 1e7, found.transitions, found.final)
    )


def test_the_back_off_gradient():
    rng = np.random.default_rng(0)
    evidence, weights = rng.random((20, 3, 2 * backoff.BINS + 1)), backoff.default_weights(3)
    gradient, direction = np.zeros_like(weights), 1e-7 * rng.standard_normal(weights.shape)
    backoff._back_off(evidence, weights, 5, gradient)
    low, high = (
        -np.log(backoff.backoff_probabilities(evidence, weights + s * direction, 5)).sum()
        for s in (-1, 1)
    )
    assert (high - low) / 2 == pytest.approx((gradient * direction).sum(), rel=1e-4)


def test_the_bigram_baseline_by_hand():
    trigrams = Trigrams.of(Corpus.encode(["ab", "ab", "aa"], "ab"))
    text = Corpus.encode(["a"], "ab").text
    (rows,) = NgramBaseline(trigrams, 2).distributions(text, np.array([False, True]))
    lower = (np.array([2, 1, 2]) - 0.75) / 5 + 0.75 * 3 / 5 / 3  # distinct symbols before a, b, end
    assert rows[0] == pytest.approx((np.array([1, 2, 1]) - 0.75) / 4 + 0.75 * 3 / 4 * lower)


def test_learning_leaves_the_callers_blas_threads_alone():
    with limit_threads(2):
        hankelspan.learn(sentences(100), max_length=3)
        assert blas_threads() == 2


def test_the_svd_in_blocks_of_rows_gives_the_same_model(monkeypatch, cli, text):
    flags = "--kind", "window", "-T", 6, "--states", 40, "--json"
    cli("learn", text, "-m", "whole", *flags)
    monkeypatch.setattr(factoring, "WHOLE", 0)
    monkeypatch.setattr(factoring, "_BLOCK", 5000)
    stages = cli("learn", text, "-m", "parts", *flags).json["stages"]
    assert {stage["name"]: stage["run"] for stage in stages}["product"] >= 2 * 6 * 3
    whole, parts = (cli("inspect", m, "--json").json["singular_values"] for m in ("whole", "parts"))
    assert parts == pytest.approx(whole, rel=0.01)
    whole, parts = (hankelspan.load(m).score(sentences(50, 1)).sum() for m in ("whole", "parts"))
    assert parts == pytest.approx(whole, rel=0.02)
