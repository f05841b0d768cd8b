"""The reducer interface, its result, and helpers that cut a matrix down to a submatrix.

A *reducer* selects linearly independent rows and columns that have the rank of a whole matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, indices
from hankelspan.options.learning import REDUCERS

EVIDENCE = ("proved", "two primes", "randomised", "floating point")  # from the strongest down


def weakest(evidence: Iterable[str]) -> str:
    """Return the least certain of some `EVIDENCE` levels, which say how a rank was established.

    A rank is only as certain as its weakest step.
    """
    return max(evidence, key=EVIDENCE.index, default="proved")


@dataclass(frozen=True)
class Selection:
    """Indices of rows and columns whose submatrix has the rank of the whole matrix.

    They are independent, and their number is the rank, unless `unfinished` is non-zero: it is then
    the bytes that finishing would have needed. `evidence`, one of `EVIDENCE`, says how certain the
    rank is.
    """

    rows: Array
    columns: Array
    evidence: str = "proved"
    unfinished: int = 0

    @classmethod
    def union(cls, parts: Sequence[Selection]) -> Selection:
        """Join disjoint selections of rows and columns into one.

        Its rank is as certain as the least certain part's, and it is unfinished if any part is.
        """
        nothing = np.empty(0, np.int32)
        return cls(
            np.concatenate([nothing, *(part.rows for part in parts)]),
            np.concatenate([nothing, *(part.columns for part in parts)]),
            weakest(part.evidence for part in parts),
            max((part.unfinished for part in parts), default=0),
        )

    def in_parent(self, rows: Array, columns: Array) -> Selection:
        """Map indices in the submatrix on `rows` and `columns` to indices in its parent matrix."""
        return Selection(rows[self.rows], columns[self.columns], self.evidence, self.unfinished)


@dataclass(frozen=True)
class Reducer:
    """An algorithm that selects a basis, with what the pipeline has to know about it.

    `select(matrix, seed, memory)` takes a matrix that is not all zeros. `at_once` is the most rows
    it should be given at a time. Unless it is `seeded`, every seed gives the same result. `require`
    raises before a run if the reducer cannot work on this machine.
    """

    select: Callable[[csr_array, int, float], Selection]
    at_once: int = 2048
    seeded: bool = False
    require: Callable[[], None] = lambda: None

    @staticmethod
    def named(name: str) -> Reducer:
        """Import and return the reducer that a value of the `reducer` option names."""
        reducer: Reducer = resolve_name(REDUCERS[name])
        return reducer


@dataclass(frozen=True)
class Core:
    """The part of a matrix that remains to be eliminated.

    `rows` and `columns` give the indices of `matrix` in the original.
    """

    matrix: csr_array
    rows: Array
    columns: Array

    @classmethod
    def from_nonempty(cls, matrix: csr_array) -> Core:
        """Return a matrix without its empty rows and columns, with the indices of those kept."""
        rows = indices(np.diff(matrix.indptr))
        pointers = np.append(matrix.indptr[rows], matrix.indptr[-1])
        packed = csr_array((matrix.data, matrix.indices, pointers), (len(rows), matrix.shape[1]))
        narrow, columns = without_empty_columns(packed)
        return cls(narrow, rows, columns)

    def in_parent(self, rows: Array, columns: Array) -> Core:
        """Map indices in the submatrix on `rows` and `columns` to indices in its parent matrix."""
        return Core(self.matrix, rows[self.rows], columns[self.columns])


def pattern(matrix: csr_array) -> tuple[Array, Array]:
    """Return the matrix's row pointers and column indices, as the int32 arrays of the kernels."""
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)


def complement_indices(taken: Array, count: int) -> Array:
    """Return the indices below `count` that are not in `taken`, in order."""
    free = np.ones(count, bool)
    free[taken] = False
    return indices(free)


def without_empty_columns(matrix: csr_array) -> tuple[csr_array, Array]:
    """Return the matrix without its empty columns, and the indices of the columns kept."""
    if matrix.nnz * 16 < matrix.shape[1]:
        columns, new_indices = np.unique(matrix.indices, return_inverse=True)
    else:
        used = np.zeros(matrix.shape[1], bool)
        used[matrix.indices] = True
        columns = indices(used)
        new_indices = (np.cumsum(used, dtype=np.int32) - 1)[matrix.indices]
    parts = matrix.data, new_indices.astype(np.int32, copy=False), matrix.indptr
    return csr_array(parts, (matrix.shape[0], len(columns))), columns
