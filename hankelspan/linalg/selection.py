"""What every reducer returns, and how it narrows a matrix."""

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
    """A rank is no surer than the least sure step towards it."""
    return max(evidence, key=EVIDENCE.index, default="proved")


@dataclass(frozen=True)
class Selection:
    """Rows and columns whose sub-block has the rank of the whole matrix.

    They are independent, and their number is the rank, unless `unfinished` is set: the bytes that
    finishing would have needed. `evidence` says how sure the rank is.
    """

    rows: Array
    columns: Array
    evidence: str = "proved"
    unfinished: int = 0

    @classmethod
    def union(cls, parts: Sequence[Selection]) -> Selection:
        nothing = np.empty(0, np.int32)
        return cls(
            np.concatenate([nothing, *(part.rows for part in parts)]),
            np.concatenate([nothing, *(part.columns for part in parts)]),
            weakest(part.evidence for part in parts),
            max((part.unfinished for part in parts), default=0),
        )

    def within(self, rows: Array, columns: Array) -> Selection:
        """Renumber a selection made in the sub-block of `rows` and `columns`."""
        return Selection(rows[self.rows], columns[self.columns], self.evidence, self.unfinished)


@dataclass(frozen=True)
class Reducer:
    """A way to select: `select(matrix, seed, memory)`, for a matrix that is not all zeros.

    `at_once` is how many rows it should be given at a time, and `require` refuses before a run
    if it cannot work here. One that is not `seeded` gives the same result for every seed.
    """

    select: Callable[[csr_array, int, float], Selection]
    at_once: int = 2048
    seeded: bool = False
    require: Callable[[], None] = lambda: None

    @staticmethod
    def named(name: str) -> Reducer:
        found: Reducer = resolve_name(REDUCERS[name])
        return found


@dataclass(frozen=True)
class Core:
    """What remains to be eliminated: `matrix`, on these rows and columns of the original."""

    matrix: csr_array
    rows: Array
    columns: Array

    @classmethod
    def trimmed(cls, matrix: csr_array) -> Core:
        """A matrix without its empty rows and columns."""
        rows = indices(np.diff(matrix.indptr))
        pointers = np.append(matrix.indptr[rows], matrix.indptr[-1])
        packed = csr_array((matrix.data, matrix.indices, pointers), (len(rows), matrix.shape[1]))
        narrow, columns = without_empty_columns(packed)
        return cls(narrow, rows, columns)

    def within(self, rows: Array, columns: Array) -> Core:
        return Core(self.matrix, rows[self.rows], columns[self.columns])


def others(taken: Array, count: int) -> Array:
    """The numbers below `count` that are not in `taken`."""
    free = np.ones(count, bool)
    free[taken] = False
    return indices(free)


def without_empty_columns(matrix: csr_array) -> tuple[csr_array, Array]:
    """The matrix on the columns that hold an entry, and those columns."""
    if matrix.nnz * 16 < matrix.shape[1]:
        columns, places = np.unique(matrix.indices, return_inverse=True)
    else:
        used = np.zeros(matrix.shape[1], bool)
        used[matrix.indices] = True
        columns = indices(used)
        places = (np.cumsum(used, dtype=np.int32) - 1)[matrix.indices]
    parts = matrix.data, places.astype(np.int32, copy=False), matrix.indptr
    return csr_array(parts, (matrix.shape[0], len(columns))), columns
