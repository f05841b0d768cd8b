"""Imported by the process that local workers are forked from.

Whatever is imported, compiled or read from numba's cache here is done once for all of them.
"""

import gc

import numpy as np
import zarr  # noqa: F401

from hankelspan.counting.block import Block
from hankelspan.counting.corpus import Corpus
from hankelspan.counting.partition import Branch
from hankelspan.counting.statistic import Hankel
from hankelspan.counting.trie import Trie
from hankelspan.elimination.exact import reduce_exactly
from hankelspan.spanning.witnesses import find_witnesses
from hankelspan.tasks import selection  # noqa: F401

gc.disable()
_trie = Trie(Corpus.encode(["aa", "ab", "ba", "bb"], "ab"), Hankel("substring", 2), Branch())
find_witnesses(_trie)
reduce_exactly(Block.count(_trie, _trie.rows).matrix, np.inf)
gc.freeze()
gc.enable()
