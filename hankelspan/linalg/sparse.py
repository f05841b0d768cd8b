"""Gaussian elimination modulo a prime, for as long as the matrix stays sparse."""

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, kernel
from hankelspan.linalg.selection import Core, Selection, complement_indices

DENSE_ENOUGH = 0.01  # past this share of non-zeros, BLAS is quicker
MOST_ENTRIES = 1 << 23  # non-zeros at which the rounds stop, and the most fill-in of one round
SMALL = 1 << 12  # cells of a matrix that is not worth a round
_STALL_RATIO = 500  # the rounds stop when one takes less than 1 / this of the possible pivots


def modulo(matrix: csr_array, prime: int) -> csr_array:
    """Return an int64 copy of the matrix modulo `prime`, with stored entries in 1..prime - 1."""
    reduced = matrix.astype(np.int64)
    reduced.data %= prime
    reduced.eliminate_zeros()
    return reduced


def inverses(values: Array, prime: int) -> Array:
    """Return the inverse of each value modulo `prime`, by Fermat's little theorem."""
    result = np.ones(len(values), np.int64)
    square = values.astype(np.int64) % prime
    for bit in reversed(f"{prime - 2:b}"):
        if bit == "1":
            result = result * square % prime
        square = square * square % prime
    return result


def eliminate_sparse(matrix: csr_array, prime: int) -> tuple[Selection, Core]:
    """Eliminate cheap pivots modulo `prime`; return them and their Schur complement.

    Each round takes pivots of low Markowitz cost that form a diagonal block, so that one sparse
    product eliminates them all. The rounds stop, perhaps before the first, once what is left is
    small or too dense, or a round finds few pivots. The complement has no empty rows or columns.
    """
    core = Core.from_nonempty(modulo(matrix, prime))
    pivots = []
    while _is_sparse(core.matrix):
        rows, columns = _cheap_pivots(core.matrix)
        pivots.append(Selection(core.rows[rows], core.columns[columns]))
        stalled = _STALL_RATIO * len(rows) < min(core.matrix.shape)
        core = _schur_complement(core.matrix, rows, columns, prime).in_parent(
            core.rows, core.columns
        )
        if stalled:
            break
    return Selection.union(pivots), core


def _is_sparse(matrix: csr_array) -> bool:
    """Return whether sparse Gaussian elimination is likely to beat dense on this matrix."""
    cells = matrix.shape[0] * matrix.shape[1]
    return bool(cells > SMALL and matrix.nnz < min(DENSE_ENOUGH * cells, MOST_ENTRIES))


def _cheap_pivots(matrix: csr_array) -> tuple[Array, Array]:
    """Return the rows and columns of pivots of low Markowitz cost that form a diagonal block.

    Each row offers its entry in the sparsest column. No row may be empty.
    """
    indptr = matrix.indptr.astype(np.int32, copy=False)
    indices = matrix.indices.astype(np.int32, copy=False)
    column_counts = np.bincount(indices, minlength=matrix.shape[1])
    # For each row, its sparsest column: the count in the high 32 bits, the column in the low ones.
    best = np.minimum.reduceat(column_counts[indices] << 32 | indices, indptr[:-1])
    costs = (np.diff(indptr) - 1) * ((best >> 32) - 1)
    order = np.argsort(costs, kind="stable")
    order = order[costs[order] <= max(4 * costs[order[len(order) // 50]], 4)]
    order = order[: max(np.searchsorted(np.cumsum(costs[order]), MOST_ENTRIES), 1)]
    columns = best[order] & 0xFFFFFFFF
    chosen = _choose_diagonal(indptr, indices, order, columns, matrix.shape[1])
    return order[chosen], columns[chosen]


@kernel
def _choose_diagonal(
    indptr: Array, indices: Array, rows: Array, columns: Array, width: int
) -> Array:
    """Return a mask of the candidate pivots that are greedily accepted into a diagonal block.

    Candidate i is (`rows[i]`, `columns[i]`) in a CSR pattern of `width` columns. It is accepted if
    its row has no entry in an accepted column, and its column none in an accepted row.
    """
    touched, taken = np.zeros(width, np.bool_), np.zeros(width, np.bool_)
    chosen = np.zeros(len(rows), np.bool_)
    for i, row in enumerate(rows):
        chosen[i] = not touched[columns[i]]
        for at in range(indptr[row], indptr[row + 1]):
            chosen[i] &= not taken[indices[at]]
        if chosen[i]:
            taken[columns[i]] = True
            for at in range(indptr[row], indptr[row + 1]):
                touched[indices[at]] = True
    return chosen


def _schur_complement(matrix: csr_array, rows: Array, columns: Array, prime: int) -> Core:
    """Return the Schur complement modulo `prime` of the diagonal block on `rows`, `columns`."""
    remaining = complement_indices(rows, matrix.shape[0])
    pivot_rows, rest = matrix[rows], matrix[remaining]
    scale = inverses(pivot_rows[:, columns].diagonal(), prime)
    pivot_rows.data = pivot_rows.data * np.repeat(scale, np.diff(pivot_rows.indptr)) % prime
    complement = modulo(rest - rest[:, columns] @ pivot_rows, prime)
    return Core.from_nonempty(complement).in_parent(remaining, np.arange(matrix.shape[1]))
