"""The rank of a bordered matrix modulo a prime, for `verify`.

The border is the last row and the last column, and the block is the rest. This elimination shares
no code with the reducers, so that a bug in them cannot be repeated here. It prefers simplicity to
speed.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array

from hankelspan.allocation import empty
from hankelspan.compiled import Array, kernel
from hankelspan.limits import require_memory

_DENSE = 0.02  # the share of non-zeros from which sparse rounds no longer pay
_STEP = 256  # pivots between dense updates; sums of as many products are exact in doubles
_MOST_PIVOTS = 1 << 20  # in a round, so that sums of products fit an int64


def bordered_rank(matrix: csr_array, prime: int, memory: float) -> tuple[int, int]:
    """Return a matrix's ranks modulo `prime`, without its last row and column and with them.

    Those two are the border, and the rest is the block. Pivots come from the block alone: in sparse
    rounds first, then densely, which raises a `CapacityError` if it needs over `memory` bytes. Once
    the block is zero, what remains of the border adds 0, 1 or 2 to the rank.
    """
    matrix = _drop_empty_lines(matrix, prime)
    rank = 0
    generator = np.random.default_rng(0)
    block = matrix[:-1, :-1].tocoo()
    while 0 < block.nnz < _DENSE * np.prod(block.shape, dtype=float):
        rows, columns = _diagonal_pivots(block.row, block.col, block.shape, generator)
        scales = diags_array(_inverses(matrix[rows, columns], prime), dtype=np.int64)
        scaled = _modulo(scales @ matrix[rows], prime)
        matrix = _drop_empty_lines(matrix - matrix[:, columns] @ scaled, prime)
        rank = rank + len(rows)
        block = matrix[:-1, :-1].tocoo()
    column, row = matrix[:, -1:].toarray()[:, 0], matrix[-1:].toarray()[0]
    if block.nnz:
        needed = 4 * np.prod(matrix.shape, dtype=float) + 40 * _STEP * sum(matrix.shape)
        require_memory(needed, memory, "Checking this basis", "Use a larger machine")
        cells = matrix.astype(np.float32).toarray()
        rank += _eliminate(cells, prime)
        column, row = cells[:, -1], cells[-1]
    nonzero_borders = int(column[:-1].any()) + int(row[:-1].any())
    return rank, rank + (nonzero_borders or int(row[-1] != 0))


def _modulo(matrix: csr_array, prime: int) -> csr_array:
    """Return an int64 copy of the matrix modulo `prime`, with no stored zeros."""
    matrix = csr_array(matrix, dtype=np.int64, copy=True)
    matrix.data %= prime
    matrix.eliminate_zeros()
    return matrix


def _drop_empty_lines(matrix: csr_array, prime: int) -> csr_array:
    """Return the matrix modulo `prime`, without its all-zero rows and columns.

    The last row and the last column are always kept.
    """
    matrix = _modulo(matrix, prime)
    rows = np.diff(matrix.indptr) > 0
    columns = np.zeros(matrix.shape[1], bool)
    rows[-1] = columns[-1] = columns[matrix.indices] = True
    return matrix[np.flatnonzero(rows)][:, np.flatnonzero(columns)]


def _diagonal_pivots(
    rows: Array, columns: Array, shape: tuple[int, int], generator: np.random.Generator
) -> tuple[Array, Array]:
    """Return the rows and columns of cheap pivots that form a diagonal block.

    `rows` and `columns` list the non-zeros. The candidates are entries of low Markowitz cost, at
    most one in each row and column, in a random order of priority. Where a non-zero lies in the row
    of one candidate and the column of another, the later candidate is dropped.
    """
    cost = (np.bincount(rows)[rows] - 1.0) * (np.bincount(columns)[columns] - 1)
    cheap = np.flatnonzero(cost <= 2 * np.partition(cost, len(cost) // 50)[len(cost) // 50])
    cheap = generator.permutation(cheap)
    for side in (rows, columns):
        cheap = cheap[np.sort(np.unique(side[cheap], return_index=True)[1])]
    never = len(cheap)  # the priority of a row or column that has no candidate
    cheap = cheap[:_MOST_PIVOTS]
    row_priority, column_priority = np.full(shape[0], never), np.full(shape[1], never)
    row_priority[rows[cheap]] = column_priority[columns[cheap]] = np.arange(len(cheap))
    one, other = row_priority[rows], column_priority[columns]
    beaten = np.maximum(one, other)[one != other]
    taken = np.delete(cheap, beaten[beaten < never])
    return rows[taken], columns[taken]


def _inverses(values: Array, prime: int) -> Array:
    """Return the inverse of each value modulo `prime`."""
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([pow(int(value), -1, prime) for value in distinct])[which]


def _eliminate(cells: Array, prime: int) -> int:
    """Eliminate the dense matrix `cells` modulo `prime`, in place; return the number of pivots.

    The last row and the last column give no pivot. Afterwards all other entries are zero.
    """
    rank = 0
    height = len(cells) - 1
    for top in range(0, height, _STEP):
        bottom = min(top + _STEP, height)
        strip = cells[top:bottom].astype(np.float64)
        rows, columns = _reduce_strip(strip, prime)
        pivots = strip[rows]
        strip[rows] = 0
        rank += len(rows)
        cells[top:bottom] = strip
        if not len(rows):
            continue
        for first in range(bottom, len(cells), _STEP):
            below = cells[first : first + _STEP]
            _subtract(below, below[:, columns].astype(np.float64) @ pivots, prime)
    return rank


@kernel
def _subtract(cells: Array, amounts: Array, prime: int) -> None:
    """Subtract `amounts` from `cells` in place, modulo `prime`."""
    for i in range(len(cells)):
        for j in range(cells.shape[1]):
            value = cells[i, j] - amounts[i, j]
            cells[i, j] = value - prime * np.floor(value / prime)


@kernel
def _reduce_strip(strip: Array, prime: int) -> tuple[Array, Array]:
    """Gauss-Jordan eliminate a strip of rows in place; return the pivots' rows and columns.

    Each pivot becomes 1 and the strip's only entry in its column. The last column gives no pivot.
    """
    rows = empty(len(strip), np.int64)
    columns = empty(len(strip), np.int64)
    count = 0
    for i, row in enumerate(strip):
        column = np.argmax(row != 0)
        if row[column] == 0 or column == len(row) - 1:
            continue
        scale = 1
        square = int(row[column])
        exponent = prime - 2
        while exponent:  # the pivot's inverse, by Fermat's little theorem
            if exponent & 1:
                scale = scale * square % prime
            square = square * square % prime
            exponent = exponent >> 1
        for j in range(len(row)):
            row[j] = row[j] * scale - prime * np.floor(row[j] * scale / prime)
        for k, other in enumerate(strip):
            factor = other[column]
            if k == i or not factor:
                continue
            for j in range(len(row)):
                value = other[j] - factor * row[j]
                other[j] = value - prime * np.floor(value / prime)
        rows[count] = i
        columns[count] = column
        count = count + 1
    return rows[:count], columns[:count]
