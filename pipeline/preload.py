"""Imported by the process that local workers are forked from.

Whatever is imported, compiled or read from numba's cache here is done once for all of them.
"""

import gc
from collections import Counter


def _warm() -> None:
    import numcodecs.blosc  # noqa: F401
    import numpy as np
    import scipy.sparse.csgraph  # noqa: F401
    from scipy.sparse import csr_array, eye_array

    from hankelspan.counting.block import Block
    from hankelspan.counting.corpus import Corpus
    from hankelspan.counting.partition import Branch
    from hankelspan.counting.statistic import Hankel
    from hankelspan.counting.stringset import Sieve
    from hankelspan.counting.table import Table
    from hankelspan.counting.tally import tally
    from hankelspan.counting.trie import Trie
    from hankelspan.formats.blocks import encode_block
    from hankelspan.linalg.exact import reduce_exactly, within
    from hankelspan.linalg.threads import blas
    from hankelspan.options.reading import Reading
    from hankelspan.spanning.witnesses import find_witnesses
    from hankelspan.tasks import selection  # noqa: F401

    hankel = Hankel("substring", 2)
    table = tally(Corpus.encode(["aa", "ab", "ba", "bb"], "ab"), hankel)
    trie = Trie(Table.merged([table, table]), hankel, Branch())
    trie.size()
    table.renumbered(np.array([0, 1, 3]), 3)
    (shard,) = encode_block(b"ab\n" * 10_000, "", Reading("chars"), Counter())
    tally(Corpus(shard.text, 2), hankel)
    Block.count(trie, trie.rows, Sieve(find_witnesses(trie).mirrored().rows))
    ring = eye_array(300, dtype=int) + csr_array(np.roll(np.eye(300, dtype=int), 1, 0))
    reduce_exactly(csr_array(ring), within(1e9))
    blas()


gc.disable()
_warm()
gc.freeze()
gc.enable()
