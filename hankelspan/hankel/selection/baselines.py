"""The baselines that Zhao and Penn compare ROW-SPAN with. Each needs the complete matrix."""

import numpy as np
import scipy.sparse

from hankelspan.compiled import Array, indices
from hankelspan.hankel.counting.block import HankelBlock
from hankelspan.linalg.qr import reduce_by_qr

Choice = tuple[Array, Array]


def select_baseline(block: HankelBlock, method: str, size: int, seed: int) -> Choice:
    """Return the indices of the rows and columns that a baseline `method` selects.

    "length" takes the strings of up to `size` symbols, "frequent" the `size` rows and columns with
    the largest sums, and "random-cuts" the halves of `size` strings drawn with `seed`. "matching"
    takes a maximum bipartite matching, and "qr" a rank-revealing QR. Any other takes everything.
    """
    match method:
        case "length":
            return indices(block.rows.length <= size), indices(block.columns.length <= size)
        case "frequent":
            return _heaviest(block, 1, size), _heaviest(block, 0, size)
        case "random-cuts":
            return _random_cuts(block, size, seed)
        case "matching":
            column_of = scipy.sparse.csgraph.maximum_bipartite_matching(
                block.matrix, perm_type="column"
            )
            return indices(column_of >= 0), column_of[column_of >= 0]
        case "qr":
            selection = reduce_by_qr(block.matrix)
            return selection.rows, selection.columns
    return np.arange(len(block.rows)), np.arange(len(block.columns))


def _heaviest(block: HankelBlock, axis: int, size: int) -> Array:
    """Return the `size` rows (`axis` 1) or columns (`axis` 0) with the largest sums."""
    return np.argsort(-block.matrix.sum(axis=axis, dtype=np.int64), kind="stable")[:size]


def _random_cuts(block: HankelBlock, size: int, seed: int) -> Choice:
    """Draw `size` strings by their value in `block`, and cut each at random into two.

    Returns the distinct row indices of the prefixes, and column indices of the suffixes. This is
    the method of Balle, Quattoni and Carreras.
    """
    entries = block.matrix.tocoo()
    splits = block.rows.length[entries.row] + block.columns.length[entries.col] + 1
    weights = entries.data / splits
    drawn = np.random.default_rng(seed).multinomial(size, weights / weights.sum()) > 0
    return np.unique(entries.row[drawn]), np.unique(entries.col[drawn])
