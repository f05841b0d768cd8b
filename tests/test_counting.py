import random

import numpy as np
import pytest

from hankelspan.counting.block import Block
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.partition import Branch, Sample
from hankelspan.counting.statistic import UNLIMITED, Hankel
from hankelspan.counting.strings import Strings, StringSet
from hankelspan.counting.trie import Trie
from tests import oracle


def counted(sequences, alphabet, hankel, backward=False):
    corpus = Corpus.encode(sequences, alphabet)
    trie = Trie(corpus, hankel, Branch(backward))
    block = Block.count(trie, trie.rows)
    rows, columns = (oracle.spell(side, corpus, alphabet) for side in (block.rows, block.columns))
    cells = block.matrix.todok().items()
    return {(rows[i], columns[j])[:: -1 if backward else 1]: value for (i, j), value in cells}


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("statistic", oracle.STATISTICS)
def test_entries_are_the_oracles(statistic, backward):
    for seed in range(60):
        rng = random.Random(seed)
        sequences = oracle.random_sequences(rng, count=40)
        length, side = rng.randint(1, 8), rng.choice([None, 1, 2, 3])
        expected = oracle.entries(oracle.counts(sequences, statistic, length), side)
        hankel = Hankel(statistic, length, side or UNLIMITED)
        assert counted(sequences, "abcde", hankel, backward) == expected


@pytest.mark.parametrize(("symbols", "length"), [(6722, 4), (81, 12), (70_000, 7), (2, 34)])
def test_windows_longer_than_one_key(symbols, length):
    rng, alphabet = random.Random(symbols), [str(i) for i in range(symbols)]
    phrases = [rng.choices(alphabet, k=length - 1) for _ in range(3)]
    sequences = [[s for phrase in rng.choices(phrases, k=2) for s in phrase] for _ in range(80)]
    expected = oracle.entries(oracle.counts(sequences, "substring", length))
    assert counted(sequences, alphabet, Hankel("substring", length)) == expected


def test_strings_with_equal_codes_stay_apart():
    thue_morse = [bin(i).count("1") % 2 for i in range(2048)]
    corpus = Corpus.encode([["ab"[bit ^ flip] for bit in thue_morse] for flip in (0, 1, 0)], "ab")
    strings = Strings.at(corpus, corpus.bounds[:-1] + 1, corpus.lengths)
    assert len(set(strings.code.tolist())) == 1
    assert StringSet(corpus, strings).numbers.tolist() == [0, 1, 0]
    assert StringSet(corpus, strings[:1]).find(strings).tolist() == [0, -1, 0]


def test_leaves_are_even_when_one_symbol_dominates():
    rng = np.random.default_rng(0)
    flat = rng.choice(np.arange(1, 6), 200_000, p=[0.6, 0.2, 0.1, 0.05, 0.05])
    corpus, hankel = Corpus.from_flat(flat, np.full(1000, 200), 5), Hankel("substring", 10)
    bounds = [None, *Sample(corpus, hankel, False).cuts(12), None]
    sizes = [len(Branch(False, *bounds[i : i + 2]).windows(corpus, hankel)) for i in range(12)]
    assert sum(sizes) == 201_000
    assert max(sizes) < 1.6 * np.mean(sizes)
