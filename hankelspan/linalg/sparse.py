"""Gaussian elimination modulo a prime, for as long as the matrix stays sparse."""

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import full, zeros
from hankelspan.compiled import Array, kernel
from hankelspan.linalg.selection import Core, Selection, complement_indices, pattern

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

    Each round takes pivots of low Markowitz cost that form a diagonal block, so that one pass
    over the rows eliminates them all. The rounds stop, perhaps before the first, once what is
    left is small or too dense, or a round finds few pivots. The complement has no empty rows or
    columns.
    """
    core = Core.from_nonempty(modulo(matrix, prime))
    column_counts = np.bincount(core.matrix.indices, minlength=core.matrix.shape[1])
    pivots = []
    while _is_sparse(core.matrix):
        rows, columns = _cheap_pivots(core.matrix, column_counts)
        pivots.append(Selection(core.rows[rows], core.columns[columns]))
        stalled = _STALL_RATIO * len(rows) < min(core.matrix.shape)
        rest, column_counts = _schur_complement(core.matrix, column_counts, rows, columns, prime)
        core = rest.in_parent(core.rows, core.columns)
        if stalled:
            break
    return Selection.union(pivots), core


def _is_sparse(matrix: csr_array) -> bool:
    """Return whether sparse Gaussian elimination is likely to beat dense on this matrix."""
    cells = matrix.shape[0] * matrix.shape[1]
    return bool(cells > SMALL and matrix.nnz < min(DENSE_ENOUGH * cells, MOST_ENTRIES))


def _cheap_pivots(matrix: csr_array, column_counts: Array) -> tuple[Array, Array]:
    """Return the rows and columns of pivots of low Markowitz cost that form a diagonal block.

    Each row offers its entry in the sparsest column, by the non-zeros in `column_counts`. No row
    may be empty.
    """
    indptr, indices = pattern(matrix)
    best = np.empty(matrix.shape[0], np.int64)
    _sparsest_columns(indptr, indices, column_counts, best)
    costs = (np.diff(indptr) - 1) * ((best >> 32) - 1)
    order = np.argsort(costs, kind="stable")
    order = order[costs[order] <= max(4 * costs[order[len(order) // 50]], 4)]
    order = order[: max(np.searchsorted(np.cumsum(costs[order]), MOST_ENTRIES), 1)]
    columns = best[order] & 0xFFFFFFFF
    chosen = _choose_diagonal(indptr, indices, order, columns, matrix.shape[1])
    return order[chosen], columns[chosen]


@kernel
def _sparsest_columns(indptr: Array, indices: Array, column_counts: Array, best: Array) -> None:
    """Write each row's sparsest column to `best`, with that column's count in the high 32 bits."""
    for row in range(len(best)):
        least = 1 << 62
        for column in indices[indptr[row] : indptr[row + 1]]:
            least = min(least, column_counts[np.uint32(column)] << 32 | column)
        best[row] = least


@kernel
def _choose_diagonal(
    indptr: Array, indices: Array, rows: Array, columns: Array, width: int
) -> Array:
    """Return a mask of the candidate pivots that are greedily accepted into a diagonal block.

    Candidate i is (`rows[i]`, `columns[i]`) in a CSR pattern of `width` columns. It is accepted if
    its row has no entry in an accepted column, and its column none in an accepted row.
    """
    touched, taken = zeros(width, np.bool_), zeros(width, np.bool_)
    chosen = zeros(len(rows), np.bool_)
    for i, row in enumerate(rows):
        chosen[i] = not touched[columns[i]]
        for at in range(indptr[row], indptr[row + 1]):
            chosen[i] &= not taken[indices[at]]
        if chosen[i]:
            taken[columns[i]] = True
            for at in range(indptr[row], indptr[row + 1]):
                touched[indices[at]] = True
    return chosen


def _schur_complement(
    matrix: csr_array, column_counts: Array, rows: Array, columns: Array, prime: int
) -> tuple[Core, Array]:
    """Return the Schur complement modulo `prime` of the diagonal block on `rows`, `columns`.

    It has no empty rows or columns. The number of non-zeros in each of its columns is returned too,
    as `column_counts` has them for `matrix`.
    """
    height, width = matrix.shape
    pivot_row, scale = np.full(width, -1, np.int32), np.zeros(width, np.int64)
    pivot_row[columns] = rows
    scale[columns] = prime - inverses(matrix[rows][:, columns].diagonal(), prime)
    room = matrix.nnz + np.diff(matrix.indptr)[rows] @ (column_counts[columns] - 1)
    remaining = complement_indices(rows, height)
    indptr, indices = np.zeros(len(remaining) + 1, np.int32), np.empty(room, np.int32)
    values, counts = np.empty(room, np.int64), np.zeros(width, np.int64)
    old, new = (*pattern(matrix), matrix.data), (indptr, indices, values)
    _eliminate(*old, remaining, pivot_row, scale, prime, *new, counts)
    filled, used, size = np.flatnonzero(np.diff(indptr)), np.flatnonzero(counts), indptr[-1]
    renumbered = (np.cumsum(counts > 0, dtype=np.int32) - 1).take(indices[:size])
    parts = values[:size], renumbered, np.append(indptr[filled], size)
    return Core(csr_array(parts, (len(filled), len(used))), remaining[filled], used), counts[used]


@kernel
def _eliminate(
    indptr: Array,
    indices: Array,
    values: Array,
    rows: Array,
    pivot_row: Array,
    scale: Array,
    prime: int,
    new_indptr: Array,
    new_indices: Array,
    new_values: Array,
    counts: Array,
) -> None:
    """Clear the pivots' columns from some `rows` of a CSR matrix, and write those as a new one.

    Column c's pivot is in `pivot_row[c]`, which is -1 if it has none, and `scale[c]` is minus its
    inverse modulo `prime`. No pivot's row has an entry in another's column. The new matrix stores
    no zeros, and its non-zeros in each column are added to `counts`.
    """
    position = full(len(counts), -1, np.int32)  # of each column in the new row
    size = 0
    for number, row in enumerate(rows):
        first = size
        is_changed = False
        for at in range(np.uint32(indptr[row]), np.uint32(indptr[row + 1])):
            new_indices[np.uint64(size)], new_values[np.uint64(size)] = indices[at], values[at]
            is_changed |= pivot_row[np.uint32(indices[at])] >= 0
            size += 1
        if is_changed:
            for at in range(first, size):
                position[new_indices[at]] = at
            for at in range(indptr[row], indptr[row + 1]):
                pivot = pivot_row[indices[at]]
                if pivot < 0:
                    continue
                factor = values[at] * scale[indices[at]] % prime
                for other in range(indptr[pivot], indptr[pivot + 1]):
                    column = indices[other]
                    if position[column] < 0:
                        position[column], new_indices[size], new_values[size] = size, column, 0
                        size += 1
                    place = position[column]
                    new_values[place] = (new_values[place] + factor * values[other]) % prime
            last, size = size, first
            for at in range(first, last):
                position[new_indices[at]] = -1
                new_indices[size], new_values[size] = new_indices[at], new_values[at]
                size += new_values[at] != 0
        for column in new_indices[first:size]:
            counts[np.uint32(column)] += 1
        new_indptr[number + 1] = size
