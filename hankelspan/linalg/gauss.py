"""The paper's other reducer: floating-point Gaussian elimination with partial pivoting."""

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, kernel
from hankelspan.errors import option
from hankelspan.limits import require_memory
from hankelspan.linalg.selection import Reducer, Selection

TOLERANCE = 1e-11  # an entry this far below the terms that made it counts as zero


def reduce_by_gauss(matrix: csr_array, memory: float) -> Selection:
    """Take the rows sparsest first, each reduced by the pivot rows before it."""
    order = np.argsort(np.diff(matrix.indptr), kind="stable")
    ordered = matrix[order].astype(np.float64)
    parts = ordered.indptr.astype(np.int32), ordered.indices.astype(np.int32), ordered.data
    room = 4 * matrix.nnz
    while True:
        needed = 12 * room  # an int32 column and a float64 value for each entry
        require_memory(needed, memory, "Gaussian elimination", f"Use {option('reducer', 'exact')}")
        rows, columns, fitted = _eliminate(*parts, matrix.shape[1], room)
        if fitted:
            return Selection(order[rows], columns, "floating point")
        room *= 4


@kernel
def _eliminate(
    pointers: Array, places: Array, values: Array, width: int, room: int
) -> tuple[Array, Array, bool]:
    height = len(pointers) - 1
    rows, columns = np.empty(height, np.int32), np.empty(height, np.int32)
    ends = np.zeros(height + 1, np.int64)  # the pivot rows, in CSR form, with pivots of 1
    held = np.empty(room, np.int32)
    weights = np.empty(room)
    work = np.zeros(width)
    magnitude = np.zeros(width)
    touched = np.empty(width, np.int32)
    rank = 0
    for row in range(height):
        count = 0
        for at in range(pointers[row], pointers[row + 1]):
            touched[count] = places[at]
            work[places[at]] = values[at]
            magnitude[places[at]] = abs(values[at])
            count += 1
        for k in range(rank):
            factor, size = work[columns[k]], magnitude[columns[k]]
            if abs(factor) > TOLERANCE * size:
                for at in range(ends[k], ends[k + 1]):
                    if magnitude[held[at]] == 0:
                        touched[count] = held[at]
                        count += 1
                    work[held[at]] -= factor * weights[at]
                    magnitude[held[at]] += abs(factor * weights[at]) + 1e-300
        if ends[rank] + count > room:
            return rows, columns, False
        end = ends[rank]
        pivot = 0.0
        for column in touched[:count]:
            if abs(work[column]) > TOLERANCE * magnitude[column]:
                held[end] = column
                weights[end] = work[column]
                end += 1
                if abs(work[column]) > abs(pivot):
                    pivot = work[column]
                    columns[rank] = column
            work[column] = magnitude[column] = 0
        if pivot:
            for at in range(ends[rank], end):
                weights[at] /= pivot
            rows[rank], ends[rank + 1] = row, end
            rank += 1
    return rows[:rank], columns[:rank], True


REDUCER = Reducer(lambda matrix, _seed, memory: reduce_by_gauss(matrix, memory))
