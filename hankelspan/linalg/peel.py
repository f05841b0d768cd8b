"""Peeling: the pivots that the pattern of non-zeros alone proves independent."""

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, kernel
from hankelspan.linalg.selection import Core, Selection, others


def peel(matrix: csr_array) -> tuple[Selection, Core]:
    """Take each entry that is alone in its column, then each alone in its row, until none is left.

    Pivots come in the order taken, and rank(matrix) = pivots + rank(core). Taking one kind never
    creates the other, so two passes suffice, and only what the first leaves is transposed.
    """
    rows, columns = lone_in_column(matrix)
    left = others(rows, matrix.shape[0])
    rest = Core.trimmed(matrix[left])
    flipped = rest.matrix.T.tocsr()
    more_columns, more_rows = lone_in_column(flipped)
    core_columns = others(more_columns, flipped.shape[0])
    core = Core.trimmed(flipped[core_columns].T.tocsr())
    second = Selection(more_rows, more_columns).within(left[rest.rows], rest.columns)
    pivots = Selection.union([Selection(rows, columns), second])
    return pivots, core.within(left[rest.rows], rest.columns[core_columns])


def lone_in_column(matrix: csr_array, eligible: Array | None = None) -> tuple[Array, Array]:
    """Pivots, each alone in its column once the rows of those before it are deleted."""
    pointers = matrix.indptr.astype(np.int32, copy=False)
    places = matrix.indices.astype(np.int32, copy=False)
    state = np.zeros((matrix.shape[1], 2), np.int32)
    if eligible is not None:
        state[:, 0] = 2 * ~eligible  # its count never falls to 1
    return _peel_columns(pointers, places, state)


@kernel
def _peel_columns(pointers: Array, places: Array, state: Array) -> tuple[Array, Array]:
    """A column keeps its count of rows and their XOR, which names the row once one is left."""
    height = len(pointers) - 1
    width = len(state)
    for row in range(height):
        for at in range(pointers[row], pointers[row + 1]):
            state[places[at], 0] += 1
            state[places[at], 1] ^= row
    queue = np.empty(width + 1, np.int32)
    tail = 0
    for column in range(width):
        queue[tail] = column
        tail += state[column, 0] == 1
    rows, columns = np.empty(min(height, width), np.int32), np.empty(min(height, width), np.int32)
    head = count = 0
    while head < tail:
        column = queue[head]
        head += 1
        if state[column, 0] == 1:
            row = state[column, 1]
            rows[count], columns[count] = row, column
            count += 1
            for at in range(pointers[row], pointers[row + 1]):
                state[places[at], 0] -= 1
                state[places[at], 1] ^= row
                queue[tail] = places[at]
                tail += state[places[at], 0] == 1
    return rows[:count], columns[:count]
