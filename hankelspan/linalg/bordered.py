"""The rank of a block modulo a prime, and whether its border raises it.

This is `verify`'s elimination. It shares no code with the reducers, so that a fault in one is not
repeated by the other, and it is written to be plain before it is quick.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array

from hankelspan.compiled import Array, kernel
from hankelspan.limits import require_memory

_DENSE = 0.02  # the share of non-zeros from which sparse rounds no longer pay
_STEP = 256  # pivots between dense updates; sums of as many products are exact in doubles
_MOST_PIVOTS = 1 << 20  # in a round, so that sums of products fit an int64


def bordered_rank(matrix: csr_array, prime: int, memory: float) -> tuple[int, int]:
    """The rank without the last row and column, and the rank with them.

    Pivots come from the block alone. When it is spent, the border's remains give the difference.
    """
    matrix = _trimmed(matrix, prime)
    rank = 0
    generator = np.random.default_rng(0)
    block = matrix[:-1, :-1].tocoo()
    while 0 < block.nnz < _DENSE * np.prod(block.shape, dtype=float):
        rows, columns = _apart(block.row, block.col, block.shape, generator)
        scales = diags_array(_inverted(matrix[rows, columns], prime), dtype=np.int64)
        scaled = _reduced(scales @ matrix[rows], prime)
        matrix = _trimmed(matrix - matrix[:, columns] @ scaled, prime)
        rank = rank + len(rows)
        block = matrix[:-1, :-1].tocoo()
    column, row = matrix[:, -1:].toarray()[:, 0], matrix[-1:].toarray()[0]
    if block.nnz:
        needed = 4 * np.prod(matrix.shape, dtype=float) + 40 * _STEP * sum(matrix.shape)
        require_memory(needed, memory, "Checking this basis", "Use a larger machine")
        cells = matrix.astype(np.float32).toarray()
        rank += _eliminate(cells, prime)
        column, row = cells[:, -1], cells[-1]
    sides = int(column[:-1].any()) + int(row[:-1].any())
    return rank, rank + (sides or int(row[-1] != 0))


def _reduced(matrix: csr_array, prime: int) -> csr_array:
    matrix = csr_array(matrix, dtype=np.int64, copy=True)
    matrix.data %= prime
    matrix.eliminate_zeros()
    return matrix


def _trimmed(matrix: csr_array, prime: int) -> csr_array:
    """Without empty rows and columns, but for the border."""
    matrix = _reduced(matrix, prime)
    rows = np.diff(matrix.indptr) > 0
    columns = np.zeros(matrix.shape[1], bool)
    rows[-1] = columns[-1] = columns[matrix.indices] = True
    return matrix[np.flatnonzero(rows)][:, np.flatnonzero(columns)]


def _apart(
    rows: Array, columns: Array, shape: tuple[int, int], generator: np.random.Generator
) -> tuple[Array, Array]:
    """Cheap entries that form a diagonal block. Each has a priority, and is taken if no entry in
    its row or its column lies in the column or the row of a candidate that comes before it."""
    cost = (np.bincount(rows)[rows] - 1.0) * (np.bincount(columns)[columns] - 1)
    cheap = np.flatnonzero(cost <= 2 * np.partition(cost, len(cost) // 50)[len(cost) // 50])
    cheap = generator.permutation(cheap)
    for side in (rows, columns):
        cheap = cheap[np.sort(np.unique(side[cheap], return_index=True)[1])]
    never = len(cheap)  # the priority of a row or column that has no candidate
    cheap = cheap[:_MOST_PIVOTS]
    of_row, of_column = np.full(shape[0], never), np.full(shape[1], never)
    of_row[rows[cheap]] = of_column[columns[cheap]] = np.arange(len(cheap))
    one, other = of_row[rows], of_column[columns]
    beaten = np.maximum(one, other)[one != other]
    taken = np.delete(cheap, beaten[beaten < never])
    return rows[taken], columns[taken]


def _inverted(values: Array, prime: int) -> Array:
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([pow(int(value), -1, prime) for value in distinct])[which]


def _eliminate(cells: Array, prime: int) -> int:
    """Eliminate in place, a strip of rows at a time, until the block is zero; count pivots."""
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
            _take(below, below[:, columns].astype(np.float64) @ pivots, prime)
    return rank


@kernel
def _take(cells: Array, amounts: Array, prime: int) -> None:
    for i in range(len(cells)):
        for j in range(cells.shape[1]):
            value = cells[i, j] - amounts[i, j]
            cells[i, j] = value - prime * np.floor(value / prime)


@kernel
def _reduce_strip(strip: Array, prime: int) -> tuple[Array, Array]:
    """Gauss-Jordan: each pivot becomes 1, and the only entry of the strip in its column."""
    rows = np.empty(len(strip), np.int64)
    columns = np.empty(len(strip), np.int64)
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
