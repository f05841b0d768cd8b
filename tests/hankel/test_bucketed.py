import numpy as np
import pytest

from hankelspan.hankel.counting.bucketed import count_in_buckets, fits_buckets
from hankelspan.hankel.counting.keys import Packing
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.sequences.corpus import Corpus


@pytest.mark.parametrize("symbols", [2, 5, 81, 300, 70_000, 1_000_000])
@pytest.mark.parametrize("seed", range(8))
def test_buckets_give_the_table_that_sorting_positions_does(symbols, seed):
    draw, width = np.random.default_rng(seed), Packing(symbols).width
    length = draw.choice([n for n in range(50) if fits_buckets(symbols, n)]).item()
    used = [0, 1, symbols, draw.integers(1, symbols + 1)]
    ending = draw.choice([0.3, 1 / width / 2])
    text = draw.choice(used, draw.choice([40, 5000]), p=[ending, *[(1 - ending) / 3] * 3])
    corpus = Corpus(np.pad(text, 1).astype(np.int32), symbols)
    for first, last in ((0, len(text) + 1), sorted(draw.choice(len(text), 2, replace=False))):
        found = count_in_buckets(corpus, length, first, last)
        expected = WindowTable.of(corpus, np.arange(first + 1, last + 1, dtype=np.int32), length)
        for name, value in vars(expected).items():
            assert np.array_equal(getattr(found, name), value), name
