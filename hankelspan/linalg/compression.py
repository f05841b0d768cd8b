"""The randomised reducer of Cheung, Kwok and Lau, which first compresses the columns."""

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.errors import option
from hankelspan.limits import require_memory
from hankelspan.linalg.dense import dense_bytes, eliminate_dense
from hankelspan.linalg.primes import primes_for
from hankelspan.linalg.selection import Reducer, Selection
from hankelspan.linalg.sparse import modulo

_FIRST_GUESS = 32  # of the rank


def reduce_by_compression(matrix: csr_array, seed: int, memory: float) -> Selection:
    """Return the indices of a row basis, and of a column basis within it, by random compression.

    The work is modulo one prime, so the rank is right with high probability. Raises a
    `CapacityError` if it needs more than `memory` bytes.
    """
    generator = np.random.default_rng(seed)
    prime = primes_for(matrix)[0]
    matrix = modulo(matrix, prime)
    rows = _independent_rows(matrix, _FIRST_GUESS, prime, generator, memory)
    columns = _independent_rows(matrix[rows].T.tocsr(), len(rows) + 1, prime, generator, memory)
    return Selection(rows, columns, "randomised")


def _independent_rows(
    matrix: csr_array, guess: int, prime: int, generator: np.random.Generator, memory: float
) -> Array:
    """Return the indices of a row basis modulo `prime`, with high probability.

    The columns are randomly compressed to a few more than `guess`, and the result is eliminated
    within `memory` bytes. `guess` doubles until it exceeds the rank that is found.
    """
    while True:
        compressed = _compress(matrix, guess, prime, generator)
        needed = dense_bytes(*compressed.shape)
        require_memory(needed, memory, "The random reducer", f"Use {option('reducer', 'exact')}")
        rows = eliminate_dense(compressed, prime).rows
        if len(rows) < guess:
            return rows
        guess *= 2


def _compress(
    matrix: csr_array, guess: int, prime: int, generator: np.random.Generator
) -> csr_array:
    """Return a matrix with the same rows and about 1.5 × `guess` + 96 columns, at most.

    Each column is added, with random weights, to three random buckets. Any `guess` independent
    columns almost surely match to distinct buckets, so a rank of up to `guess` is preserved.
    """
    width = matrix.shape[1]
    third = guess // 2 + 32
    if width <= 3 * third:
        return matrix
    buckets = generator.integers(third, size=(width, 3)) + third * np.arange(3)
    weights = generator.integers(1, prime, size=3 * width)
    mixing = csr_array((weights, buckets.ravel(), 3 * np.arange(width + 1)), (width, 3 * third))
    return modulo(matrix @ mixing, prime)


REDUCER = Reducer(reduce_by_compression, seeded=True)
