"""Window tables, tries and string sets, against the oracle and plain tuples."""

import random
from collections import Counter
from itertools import takewhile

import numpy as np
import pytest

from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.packed import SubstringCounter, reversed_prefixes, sum_tables
from hankelspan.hankel.counting.partition import Branch, even_bounds
from hankelspan.hankel.counting.statistic import UNLIMITED, HankelSpec
from hankelspan.hankel.counting.strings import Strings
from hankelspan.hankel.counting.stringset import Sieve, StringSet
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import piece_of, tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.sequences.corpus import Corpus
from tests import oracle


def entries_of(table, alphabet, hankel, leaves=1):
    """Count H branch by branch, and return its entries as the oracle does."""
    found, bounds = Counter(), even_bounds(table.keys, table.counts, leaves, table.packing)
    for branch in Branch().cut(bounds):
        trie = Trie(table.between(branch.low, branch.high), hankel, branch)
        block = HankelBlock.count(trie, trie.rows)
        rows, columns = (oracle.spell(side, alphabet) for side in (block.rows, block.columns))
        found.update({(rows[i], columns[j]): v for (i, j), v in block.matrix.todok().items()})
    return found


@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_entries_are_the_oracles(statistic):
    for seed in range(60):
        rng = random.Random(seed)
        sequences = oracle.random_sequences(rng, count=40)
        length, side = rng.randint(1, 8), rng.choice([None, 1, 2, 3])
        expected = oracle.entries(oracle.counts(sequences, statistic, length), side)
        corpus, hankel = (
            Corpus.encode(sequences, "abcde"),
            HankelSpec(statistic, length, side or UNLIMITED),
        )
        table = WindowTable.merged([tally(corpus, hankel, piece, 3) for piece in range(3)])
        assert entries_of(table, "abcde", hankel, rng.randint(1, 9)) == expected
        mirror = entries_of(tally(corpus.reversed(), hankel.reversed()), "abcde", hankel.reversed())
        assert {(s[::-1], p[::-1]): value for (p, s), value in mirror.items()} == expected


@pytest.mark.parametrize(
    ("symbols", "length"), [(6722, 4), (6722, 6), (81, 12), (70_000, 7), (2, 44)]
)
def test_shards_with_alphabets_of_their_own_add_up(symbols, length):
    """A shard's keys hold more symbols than the corpus's, so its tails have to be cut anew."""
    rng, alphabet = random.Random(symbols), [str(i) for i in range(symbols)]
    hankel, packing = HankelSpec("substring", length), Packing(symbols)
    phrases = [rng.choices(alphabet, k=length - 1) for _ in range(4)]
    shards = [[sum(rng.choices(phrases[i:], k=2), []) for _ in range(9)] for i in range(4)]  # noqa: RUF017
    own = [sorted({s for sequence in shard for s in sequence}, key=int) for shard in shards]
    tables = [
        tally(Corpus.encode(*pair), hankel).compacted() for pair in zip(shards, own, strict=True)
    ]
    codes = [np.array([0, *(int(s) + 1 for s in symbols_)]) for symbols_ in own]
    whole = tally(Corpus.encode([x for shard in shards for x in shard], alphabet), hankel)
    found = Counter()
    for branch in Branch().cut(even_bounds(whole.keys, whole.counts, 5, packing)):
        parts = [
            t.between(*(packing.bound_among(b, c) for b in (branch.low, branch.high))).renumbered(
                c, symbols
            )
            for t, c in zip(tables, codes, strict=True)
        ]
        merged = WindowTable.merged(parts)
        assert merged.keys.tolist() == whole.between(branch.low, branch.high).keys.tolist()
        found.update(entries_of(merged, alphabet, hankel))
    sequences = [x for shard in shards for x in shard]
    assert found == oracle.entries(oracle.counts(sequences, "substring", length))


def test_counts_pass_32_bits():
    hankel = HankelSpec("substring", 2)
    table = tally(Corpus.encode(["ab"], "ab"), hankel)
    for _ in range(40):
        table = WindowTable.merged([table.compacted().between(0, 2**63 - 1)] * 2)
    assert entries_of(table, "ab", hankel)[(), ()] == 3 * 2**40


def test_strings_with_equal_codes_stay_apart():
    thue_morse = [bin(i).count("1") % 2 for i in range(2048)]
    corpus = Corpus.encode([["ab"[bit ^ flip] for bit in thue_morse] for flip in (0, 1, 0)], "ab")
    strings = Strings.at(corpus.text, 2, corpus.bounds[:-1] + 1, corpus.lengths)
    assert len(set(strings.code.tolist())) == 1
    assert StringSet(strings).numbers.tolist() == [0, 1, 0]
    assert StringSet(strings[:1].compacted()).find(strings).tolist() == [0, -1, 0]


@pytest.mark.parametrize("symbols", [2, 300, 70_000])
def test_strings_behave_as_tuples(symbols):
    rng, alphabet = np.random.default_rng(symbols), range(1, symbols + 1)
    text = np.tile(rng.choice([1, symbols], 30), 4).astype(np.int32)
    parts = [
        Strings.at(text, symbols, rng.integers(60, size=200), rng.integers(n, size=200))
        for n in (3, 60)
    ]
    strings = Strings.concatenate(parts)
    tuples = oracle.spell(strings, alphabet)
    for changed, expected in (
        (strings.reversed(), [x[::-1] for x in tuples]),
        (strings.without_last_symbol(), [x[:-1] for x in tuples]),
    ):
        assert oracle.spell(changed.compacted(), alphabet) == expected
        held = [x in set(tuples[::2]) for x in expected]
        assert StringSet(strings[::2]).holds(changed).tolist() == held
        for room in (0, 3, 10**6):
            assert Sieve([strings[::4], strings[2::4]], room).holds(changed).tolist() == held


def test_leaves_are_even_when_one_symbol_dominates():
    rng = np.random.default_rng(0)
    flat = rng.choice(np.arange(1, 6), 200_000, p=[0.6, 0.2, 0.1, 0.05, 0.05])
    table = tally(Corpus.from_flat(flat, np.full(1000, 200), 5), HankelSpec("substring", 10))
    branches = Branch().cut(even_bounds(table.keys, np.ones(len(table.keys)), 12, table.packing))
    sizes = [len(table.between(branch.low, branch.high).keys) for branch in branches]
    assert (len(sizes), sum(sizes)) == (12, len(table.keys))
    assert max(sizes) < 1.2 * np.mean(sizes)


def as_counter(table):
    return dict(zip(table.keys.tolist(), table.counts.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(12))
def test_reversed_windows_equal_a_count_of_the_reversed_text(seed):
    """With 100 symbols and length 9, a key has no bit to spare for a count."""
    rng = random.Random(seed)
    symbols, length = rng.choice([(2, 5), (100, 8), (100, 9), (3, 1)])
    lines = [rng.choices(range(min(symbols, 3)), k=rng.randint(0, 12)) for _ in range(200)]
    corpus = Corpus.encode([*lines, [0] * 700], range(symbols))
    counter = SubstringCounter(symbols, length)
    for piece in range(3):
        counter.add(corpus.text, np.arange(symbols + 1), *piece_of(len(corpus.text) - 1, piece, 3))
    whole, starts = counter.take()
    parts = (
        reversed_prefixes(whole, [length], length),
        reversed_prefixes(starts, range(length), length),
    )
    text, expected = corpus.text[::-1].tolist(), Counter()
    for origin in range(1, len(text)):
        expected[whole.packing.key(list(takewhile(bool, text[origin : origin + length])))] += 1
    assert as_counter(WindowTable.merged(parts)) == expected
    assert as_counter(sum_tables(parts * 3)) == {key: 3 * n for key, n in expected.items()}
