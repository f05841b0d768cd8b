"""Zhao and Penn's other reducer: floating-point Gaussian elimination with partial pivoting."""

import numpy as np
from scipy.sparse import csr_array

from hankelspan.allocation import empty, zeros
from hankelspan.compiled import Array, kernel
from hankelspan.errors import option
from hankelspan.limits import require_memory
from hankelspan.linalg.selection import Reducer, Selection

TOLERANCE = 1e-11  # an entry this far below the terms that made it counts as zero


def reduce_by_gauss(matrix: csr_array, memory: float) -> Selection:
    """Select independent rows and columns by sparse Gaussian elimination, sparsest rows first.

    The arithmetic is floating point. Raises a `CapacityError` if the fill-in needs more than
    `memory` bytes.
    """
    order = np.argsort(np.diff(matrix.indptr), kind="stable")
    ordered = matrix[order].astype(np.float64)
    parts = ordered.indptr.astype(np.int32), ordered.indices.astype(np.int32), ordered.data
    capacity = 4 * matrix.nnz
    while True:
        needed = 12 * capacity  # an int32 column and a float64 value for each entry
        require_memory(needed, memory, "Gaussian elimination", f"Use {option('reducer', 'exact')}")
        rows, columns, fitted = _eliminate(*parts, matrix.shape[1], capacity)
        if fitted:
            return Selection(order[rows], columns, "floating point")
        capacity *= 4


@kernel
def _eliminate(
    indptr: Array, indices: Array, values: Array, width: int, capacity: int
) -> tuple[Array, Array, bool]:
    """Reduce each row of a CSR matrix by the pivot rows before it.

    Returns the pivots' rows and columns, and whether the pivot rows fitted in `capacity` entries;
    if not, the result is meaningless. `magnitude` sums the absolute terms behind each entry of the
    `work` row, to tell rounding error from a non-zero.
    """
    height = len(indptr) - 1
    rows, columns = empty(height, np.int32), empty(height, np.int32)
    ends = zeros(height + 1, np.int64)  # the pivot rows, in CSR form, with pivots of 1
    pivot_indices = empty(capacity, np.int32)
    pivot_values = empty(capacity)
    work = zeros(width)
    magnitude = zeros(width)
    touched = empty(width, np.int32)
    rank = 0
    for row in range(height):
        count = 0
        for at in range(indptr[row], indptr[row + 1]):
            touched[count] = indices[at]
            work[indices[at]] = values[at]
            magnitude[indices[at]] = abs(values[at])
            count += 1
        for k in range(rank):
            factor, size = work[columns[k]], magnitude[columns[k]]
            if abs(factor) > TOLERANCE * size:
                for at in range(ends[k], ends[k + 1]):
                    if magnitude[pivot_indices[at]] == 0:
                        touched[count] = pivot_indices[at]
                        count += 1
                    work[pivot_indices[at]] -= factor * pivot_values[at]
                    magnitude[pivot_indices[at]] += abs(factor * pivot_values[at]) + 1e-300
        if ends[rank] + count > capacity:
            return rows, columns, False
        end = ends[rank]
        pivot = 0.0
        for column in touched[:count]:
            if abs(work[column]) > TOLERANCE * magnitude[column]:
                pivot_indices[end] = column
                pivot_values[end] = work[column]
                end += 1
                if abs(work[column]) > abs(pivot):
                    pivot = work[column]
                    columns[rank] = column
            work[column] = magnitude[column] = 0
        if pivot:
            for at in range(ends[rank], end):
                pivot_values[at] /= pivot
            rows[rank], ends[rank + 1] = row, end
            rank += 1
    return rows[:rank], columns[:rank], True


REDUCER = Reducer(lambda matrix, _seed, memory: reduce_by_gauss(matrix, memory))
