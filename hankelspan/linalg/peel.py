"""Peeling: find pivots that the pattern of non-zeros alone proves independent."""

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import empty
from hankelspan.compiled import Array, kernel
from hankelspan.linalg.selection import Core, Selection, complement_indices, pattern


def peel(matrix: csr_array) -> tuple[Selection, Core]:
    """Repeatedly pivot on entries alone in their column or row; return the pivots and the core.

    The core is what is left without the pivots' rows and columns, and without empty ones. Pivots
    are in the order taken, and rank(matrix) = number of pivots + rank(core). Removing one kind
    never creates the other, so one pass for columns and one for rows suffice, and only what the
    first pass leaves is transposed.
    """
    rows, columns = lone_in_column(matrix)
    remaining = complement_indices(rows, matrix.shape[0])
    rest = Core.from_nonempty(matrix[remaining])
    transposed = rest.matrix.T.tocsr()
    more_columns, more_rows = lone_in_column(transposed)
    core_columns = complement_indices(more_columns, transposed.shape[0])
    core = Core.from_nonempty(transposed[core_columns].T.tocsr())
    second = Selection(more_rows, more_columns).in_parent(remaining[rest.rows], rest.columns)
    pivots = Selection.union([Selection(rows, columns), second])
    return pivots, core.in_parent(remaining[rest.rows], rest.columns[core_columns])


def lone_in_column(matrix: csr_array, eligible: Array | None = None) -> tuple[Array, Array]:
    """Return the rows and columns of the pivots found by peeling columns that have one entry.

    Each is alone in its column once the rows of earlier pivots are deleted. The mask `eligible`
    limits the columns that may give a pivot.
    """
    state = np.zeros((matrix.shape[1], 2), np.int32)
    if eligible is not None:
        state[:, 0] = 2 * ~eligible  # its count never falls to 1
    return _peel_columns(*pattern(matrix), state)


@kernel
def _peel_columns(indptr: Array, indices: Array, state: Array) -> tuple[Array, Array]:
    """Peel single-entry columns of a CSR pattern from a queue; return the pivots' rows and columns.

    `state`, of shape (columns, 2), is overwritten with each column's count of rows and the XOR of
    their indices, which is the row itself once only one is left. It arrives as zeros, but a column
    whose count starts at 2 is never peeled.
    """
    height = len(indptr) - 1
    width = len(state)
    for row in range(height):
        for at in range(indptr[row], indptr[row + 1]):
            state[indices[at], 0] += 1
            state[indices[at], 1] ^= row
    queue = empty(width + 1, np.int32)
    tail = 0
    for column in range(width):
        queue[tail] = column
        tail += state[column, 0] == 1
    rows, columns = empty(min(height, width), np.int32), empty(min(height, width), np.int32)
    head = count = 0
    while head < tail:
        column = queue[head]
        head += 1
        if state[column, 0] == 1:
            row = state[column, 1]
            rows[count], columns[count] = row, column
            count += 1
            for at in range(indptr[row], indptr[row + 1]):
                state[indices[at], 0] -= 1
                state[indices[at], 1] ^= row
                queue[tail] = indices[at]
                tail += state[indices[at], 0] == 1
    return rows[:count], columns[:count]
