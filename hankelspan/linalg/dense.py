"""Dense Gaussian elimination modulo a prime, with nearly all the work in BLAS's matrix product.

Residues are doubles in [-p/2, p/2]. With p < 2²¹ a sum of 4,096 products stays below 2⁵³, so every
floating-point operation is exact, in any order and on any number of threads.
"""

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, inline_kernel, kernel
from hankelspan.linalg.selection import Selection

_TERMS = 4096  # products that are summed before the sum is reduced
_STRIP = 1024  # rows multiplied at a time, which bounds the scratch space
_FEW = 8  # rows that are eliminated one by one, at the base of the recursion


def dense_bytes(height: int, width: int) -> int:
    """Return the memory that `eliminate_dense` needs for a matrix of this shape."""
    short, long = sorted((int(height), int(width)))
    return 8 * long * (short + min(short, _STRIP))


def eliminate_dense(matrix: csr_array, prime: int) -> Selection:
    """Return the row and column indices of a largest submatrix non-singular modulo `prime`.

    The entries of `matrix` must be in 0..prime - 1.
    """
    if matrix.shape[0] > matrix.shape[1]:
        transposed = eliminate_dense(matrix.T.tocsr(), prime)
        return Selection(transposed.columns, transposed.rows)
    echelon = Echelon(centred_residues(matrix, prime), prime)
    rank = echelon.reduce(0, matrix.shape[0], 0, needed_later=False)
    return Selection(echelon.labels[:rank], pivot_columns(echelon.swaps[:rank], matrix.shape[1]))


def centred_residues(matrix: csr_array, prime: int) -> Array:
    """Return the matrix as a dense float64 array of residues in [-prime/2, prime/2]."""
    residues = matrix.astype(np.float64)
    residues.data -= prime * np.rint(residues.data / prime)
    cells: Array = residues.toarray()
    return cells


def pivot_columns(swaps: Array, width: int) -> Array:
    """Return the original column of each pivot, where pivot k swapped columns k and `swaps[k]`."""
    columns = np.arange(width, dtype=np.float64)
    _swap_columns(columns[None], swaps, 0)
    return columns[: len(swaps)].astype(np.int32)


def eliminate_pivot_columns(
    cells: Array, left: int, swaps: Array, rest: Array, prime: int, scratch: Array
) -> None:
    """Eliminate the pivot columns of the reduced rows [I | `rest`] from `cells`, in place.

    The pivots' column `swaps` are first applied to `cells`, which puts I at column `left`. Only the
    columns to the right of I are updated: the zeros under it are not written. `scratch` holds the
    product for one strip of rows.
    """
    _swap_columns(cells, swaps, left)
    rank, width = rest.shape
    if not width:
        return
    for first in range(0, len(cells), _STRIP):
        strip = cells[first : first + _STRIP]
        product = scratch[: len(strip) * width].reshape(len(strip), width)
        for term in range(0, rank, _TERMS):
            stop = min(term + _TERMS, rank)
            np.matmul(strip[:, left + term : left + stop], rest[term:stop], out=product)
            _subtract(strip, left + rank, product, prime)


class Echelon:
    """Recursive Gauss-Jordan elimination of `cells` modulo `prime`, in place.

    Pivot k comes from the original row `labels[k]`, and swaps columns k and `swaps[k]`.
    """

    def __init__(self, cells: Array, prime: int) -> None:
        """Prepare to eliminate `cells` in place: float64 residues in [-prime/2, prime/2]."""
        self.cells, self.prime = cells, prime
        self.labels = np.arange(len(cells), dtype=np.int32)
        self.swaps = np.empty(len(cells), np.int64)
        self.scratch = np.empty(min(len(cells), _STRIP) * cells.shape[1])

    def reduce(self, top: int, bottom: int, left: int, needed_later: bool = True) -> int:
        """Reduce rows `top:bottom` to the form [I | X] from column `left` on; return their rank.

        The reduced rows move to the top of the range. If they are not `needed_later`, back
        substitution is skipped and only `labels` and `swaps` are valid.
        """
        cells = self.cells
        if bottom - top <= _FEW:
            return _reduce_row_by_row(cells, self.labels, self.swaps, top, bottom, left, self.prime)
        middle = (top + bottom) // 2
        upper = self.reduce(top, middle, left)
        self._clear(middle, bottom, top, left, upper)
        lower = self.reduce(middle, bottom, left + upper, needed_later)
        if needed_later:
            self._clear(top, top + upper, middle, left + upper, lower)
            if top + upper < middle:  # close the gap that dependent rows have left
                for i in range(lower):
                    cells[top + upper + i] = cells[middle + i]
        self.labels[top + upper : top + upper + lower] = self.labels[middle : middle + lower]
        return upper + lower

    def _clear(self, top: int, bottom: int, pivot_row: int, left: int, rank: int) -> None:
        """Eliminate `rank` pivot columns from the rows `top:bottom` of `cells`, in place.

        The reduced pivot rows begin at row `pivot_row`, and their identity block at column `left`.
        """
        swaps, rest = self.swaps[left : left + rank], self.cells[pivot_row : pivot_row + rank]
        eliminate_pivot_columns(
            self.cells[top:bottom], left, swaps, rest[:, left + rank :], self.prime, self.scratch
        )


@inline_kernel
def _centred_residue(value: float, prime: int) -> float:
    """Return the residue of `value` in [-prime/2, prime/2]."""
    return value - prime * np.rint(value * (1.0 / prime))  # type: ignore[no-any-return]


@kernel
def _subtract(cells: Array, left: int, product: Array, prime: int) -> None:
    """Subtract `product` from the columns of `cells` from `left` on, modulo `prime`."""
    for i in range(len(product)):
        row, subtrahend = cells[i, left:], product[i]
        for j in range(len(row)):
            row[j] = _centred_residue(row[j] - subtrahend[j], prime)


@kernel
def _swap_columns(cells: Array, swaps: Array, left: int) -> None:
    """Swap columns `left + j` and `swaps[j]` in place, for each j in order."""
    for i in range(len(cells)):
        for j, other in enumerate(swaps):
            cells[i, left + j], cells[i, other] = cells[i, other], cells[i, left + j]


@kernel
def _inverse(value: float, prime: int) -> float:
    """Return the inverse of a residue modulo `prime`, by Fermat's little theorem."""
    result = 1.0
    exponent = prime - 2
    while exponent:
        if exponent & 1:
            result = _centred_residue(result * value, prime)
        value = _centred_residue(value * value, prime)
        exponent = exponent >> 1
    return result


@kernel
def _reduce_row_by_row(
    cells: Array, labels: Array, swaps: Array, top: int, bottom: int, left: int, prime: int
) -> int:
    """Gauss-Jordan eliminate rows `top:bottom` of `cells` from column `left` on; return the rank.

    This is the base case of `Echelon.reduce`, in place and modulo `prime`. The pivot rows move to
    the top of the range, and their `labels` with them. `swaps[k]` is set to the column that was
    swapped into pivot column k.

    At step i, the rows before `top + rank` are reduced, those from there to i are used up, and the
    rest are zero in every pivot's column.
    """
    rank = 0
    for i in range(top, bottom):
        column = nonzero = left + rank
        while nonzero < cells.shape[1] and cells[i, nonzero] == 0:
            nonzero += 1
        if nonzero == cells.shape[1]:
            continue
        swaps[column] = nonzero
        labels[top + rank] = labels[i]
        _swap_columns(cells[top:bottom], swaps[column : column + 1], column)
        source, pivot = cells[i, column:], cells[top + rank, column:]
        scale = _inverse(source[0], prime)
        for j in range(len(pivot)):
            pivot[j] = _centred_residue(source[j] * scale, prime)
        for other in range(top, bottom):
            factor = cells[other, column]
            if factor and (other < top + rank or other > i):
                row = cells[other, column:]
                for j in range(len(row)):
                    row[j] = _centred_residue(row[j] - factor * pivot[j], prime)
        rank += 1
    return rank
