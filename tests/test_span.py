"""The real task graph, on trees cut at random, against exact arithmetic."""

import random
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import hankelspan
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.partition import Sample
from hankelspan.counting.statistic import UNLIMITED, Hankel
from hankelspan.pipeline import selection
from hankelspan.pipeline.graph import Task, in_order
from hankelspan.spanning import span
from hankelspan.spanning.plan import make_plan
from hankelspan.spanning.span import Reduction
from hankelspan.tasks import selection as tasks
from hankelspan.tasks import verification
from hankelspan.tasks.corpora import View
from tests import oracle
from tests.helpers import missing, sentences

ALPHABET = "abcde"


class Memory(dict):
    """Stands in for a store, so that thousands of trees take seconds."""

    memory, checkpoints = np.inf, None

    def load(self, kind, name):
        return self[name]

    def compute(self, target):
        for task in in_order([target], lambda task, _: task.name not in self):
            self[task.name] = task.function(self, *task.arguments)
        return self[target.name]


def random_cuts(rng, corpus, hankel, backward):
    sample, cuts = Sample(corpus, hankel, backward), {}
    for origin, length in zip(sample.origins.tolist(), sample.lengths.tolist(), strict=True):
        if length and rng.random() < rng.choice([0, 0.1, 0.5]):
            depth = rng.randint(1, length)
            places = origin + np.arange(depth) * (-1 if backward else 1)
            cuts[tuple(corpus.text[places])] = [origin, depth]
    return [cuts[key] for key in sorted(cuts)]


class Case:
    def __init__(self, seed, statistic, how, monkeypatch, side=None):
        rng = random.Random(seed)
        sequences = [*oracle.random_sequences(rng, count=rng.choice([4, 30])), "a"]
        length = rng.choice([1, 2, 3, 4, 6] + [None] * 3 * (statistic == "string"))
        self.corpus = corpus = Corpus.encode(sequences, ALPHABET)
        self.cells = oracle.entries(oracle.counts(sequences, statistic, length), side)
        monkeypatch.setattr(tasks, "load_corpus", lambda *_: corpus)
        monkeypatch.setattr(selection, "FAN_IN", rng.choice([2, 3, 8]))
        monkeypatch.setattr(span, "_SMALLEST_GROUP", rng.choice([8, 64]))
        hankel = Hankel(statistic, length or UNLIMITED, side or UNLIMITED)
        forward, backward = (random_cuts(rng, corpus, hankel, way) for way in (False, True))
        plan = replace(make_plan(corpus, hankel, how), forward_cuts=forward, backward_cuts=backward)
        self.tree, self.store = selection.Tree(tasks.Matrix(View(""), hankel), how, plan), Memory()
        root = self.tree.root()
        if not self.store.compute(root).reduced:
            root = Task("pair", tasks.pair_passes, root, self.tree.root(backward=True))
        self.found = self.store.compute(root)

    def block_rank(self, found):
        sides = (
            oracle.spell(side, self.corpus, ALPHABET) for side in (found.prefixes, found.suffixes)
        )
        return oracle.rank(self.cells, *sides)

    def faults(self, found):
        name = f"claim{len(self.store)}"
        self.store[name], prime = found, 2097131
        probes = [
            Task("probe", verification.probe_leaf, self.tree.matrix, branch, name, prime)
            for branch in self.tree.plan.branches(False)
        ]
        return " ".join(
            self.store.compute(Task("v", verification.judge, name, probes, prime)).faults
        )


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_the_default_basis_is_minimal(statistic, monkeypatch):
    for seed in range(120):
        case = Case(seed, statistic, Reduction(), monkeypatch)
        found, rank = case.found, oracle.rank(case.cells)
        assert found.shape == [rank, rank]
        assert found.rank == rank == case.block_rank(found)
        assert found.size == tasks.Size(*map(len, oracle.sides(case.cells)), len(case.cells))


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_blocks_with_short_sides(statistic, monkeypatch):
    for seed in range(40):
        case = Case(seed, statistic, Reduction(), monkeypatch, side=1 + seed % 3)
        assert case.found.rank == oracle.rank(case.cells) == case.block_rank(case.found)


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_any_alpha_and_gamma_keep_the_rank(statistic, monkeypatch):
    unreduced = 0
    for seed in range(80):
        rng = random.Random(-seed)
        alpha, gamma = sorted(rng.choices([1, 2, 3, 5, 10, 20, 50, 200, UNLIMITED], k=2))
        how = Reduction(alpha=alpha, gamma=gamma, doubling=rng.random() < 0.3)
        case = Case(seed, statistic, how, monkeypatch)
        rank = oracle.rank(case.cells)
        assert case.block_rank(case.found) == rank
        assert case.found.rank is None or case.found.shape == [rank, rank]
        assert not case.faults(case.found)
        unreduced += case.found.rank is None
    assert 0 < unreduced < 80


@pytest.mark.parametrize("reducer", ["qr", "gauss", "random"])
def test_reducers_agree(reducer, monkeypatch):
    if reducer == "qr" and not find_spec("sparseqr"):
        missing("the qr extra is not installed")
    for seed in range(60):
        case = Case(seed, oracle.STATISTICS[seed % 4], Reduction(reducer, seed=seed), monkeypatch)
        assert case.found.rank == oracle.rank(case.cells) == case.block_rank(case.found)


def test_the_checker_agrees_with_the_oracle_on_altered_bases(monkeypatch):
    verdicts = set()
    for seed in range(120):
        case = Case(seed, oracle.STATISTICS[seed % 4], Reduction(), monkeypatch)
        found, rng = case.found, np.random.default_rng(seed)
        assert not case.faults(found)
        assert "does not span" in case.faults(replace(found, prefixes=found.prefixes[1:]))
        rows = case.tree.matrix.trie(case.store, selection.Branch()).nodes
        kept = found.prefixes[np.delete(np.arange(found.rank), rng.integers(found.rank))]
        swapped = replace(
            found, prefixes=rows.concatenate([kept, rows[rng.integers(len(rows), size=1)]])
        )
        sound = case.block_rank(swapped) == found.rank
        assert ("not independent" not in case.faults(swapped)) == sound
        verdicts.add(sound)
    assert verdicts == {True, False}


@pytest.mark.parametrize("method", ["all", "length", "frequent", "random-cuts", "matching", "qr"])
def test_rivals_report_their_true_rank(method):
    if method == "qr" and not find_spec("sparseqr"):
        missing("the qr extra is not installed")
    corpus = sentences(20)
    cells = oracle.entries(oracle.counts(corpus, "substring", 4))
    found = hankelspan.basis(corpus, max_length=4, method=method)
    assert found.rank == oracle.rank(cells)
    assert found.block_rank == oracle.rank(cells, found.prefixes, found.suffixes)
    assert hankelspan.learn(corpus, max_length=3, method=method).score(["the cat"])[0] < 0


def test_a_matching_loses_rank():
    found = hankelspan.basis(["aa", "ab", "ba", "bb"], statistic="string", method="matching")
    assert (len(found.prefixes), found.rank, found.minimal) == (4, 3, False)
