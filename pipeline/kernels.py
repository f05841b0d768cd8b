"""Load or compile the kernels that count and reduce, before any task needs them."""

from collections import Counter

import numpy as np
from scipy.sparse import csr_array, eye_array

from hankelspan.formats.blocks import encode_block
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.hankel.counting.packed import reversed_prefixes
from hankelspan.hankel.counting.partition import Branch
from hankelspan.hankel.counting.statistic import HankelSpec
from hankelspan.hankel.counting.stringset import Sieve
from hankelspan.hankel.counting.table import WindowTable
from hankelspan.hankel.counting.tally import tally
from hankelspan.hankel.counting.trie import Trie
from hankelspan.hankel.selection.witnesses import find_witnesses, survey_leaf
from hankelspan.linalg.exact import dense_eliminator, reduce_exactly
from hankelspan.linalg.threads import blas
from hankelspan.options.reading import Reading
from hankelspan.sequences.corpus import Corpus


def call_counting_kernels() -> None:
    """Compile or load the numba kernels that count and reduce, by calling them on tiny inputs."""
    hankel = HankelSpec("substring", 2)
    table = tally(Corpus.encode(["aa", "ab", "ba", "bb"], "ab"), hankel)
    trie = Trie(WindowTable.merged([table, table]), hankel, Branch())
    trie.size()
    survey_leaf(table, hankel, Branch())
    table.renumbered(np.array([0, 1, 3]), 3)
    (shard,) = encode_block(b"ab\n" * 10_000, "", Reading("chars"), Counter())
    reversed_prefixes(tally(Corpus(shard.text, 2), hankel), [2], 2)
    HankelBlock.count(trie, trie.rows, Sieve([find_witnesses(trie).mirrored().rows]))
    ring = eye_array(300, dtype=int) + csr_array(np.roll(np.eye(300, dtype=int), 1, 0))
    reduce_exactly(csr_array(ring), dense_eliminator(1e9))
    blas()
