"""Row and column weights for H before its SVD, which decide what the states preserve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.linalg.products import sparse_times_dense

_PRIOR_COUNT = 50.0  # keeps the scaling from amplifying rows that were seen a few times
_PROBES = 32  # random vectors that estimate Σ σ⁴


@dataclass(frozen=True)
class Scaling:
    """A weighting of H that divides each row and each column by a power of its smoothed sum."""

    row_power: float
    column_power: float

    def factors(self, hankel: csr_array) -> tuple[Array, Array]:
        """Return (row multipliers, column multipliers) that normalise `hankel` before its SVD.

        Each is a negative power of the row's or column's smoothed sum: its sum plus `_PRIOR_COUNT`.
        """
        rows, columns = (hankel.sum(axis=axis) + _PRIOR_COUNT for axis in (1, 0))
        return rows**-self.row_power, columns**-self.column_power


UNSCALED = Scaling(0, 0)
EVEN_NOISE = Scaling(0.5, 0.5)  # every entry gets about the same sampling noise
FREQUENT_FIRST = Scaling(0, 0.25)  # rare contexts, however regular, get few states
REFITTING = Scaling(0.3, 0)  # the row weights of the least-squares refit


def scale_matrix(hankel: csr_array, rows: Array, columns: Array) -> csr_array:
    """Return diag(`rows`) · `hankel` · diag(`columns`)."""
    factors = np.repeat(rows, np.diff(hankel.indptr)) * columns[hankel.indices]
    return csr_array((hankel.data * factors, hankel.indices, hankel.indptr), hankel.shape)


def estimate_min_states(hankel: csr_array, seed: int) -> float:
    """Estimate, on the low side, how many states the source of these counts has.

    A matrix's rank is at least (Σ σ²)² / Σ σ⁴, over its singular values σ. They are taken of
    `hankel` scaled by `EVEN_NOISE`. The first sum is corrected for the counts' Poisson noise, and
    the second is estimated from random probes.
    """
    rows, columns = EVEN_NOISE.factors(hankel)
    matrix = scale_matrix(hankel, rows, columns)
    squares = np.square(matrix.data).sum() - rows**2 @ hankel @ columns**2
    probes = np.random.default_rng(seed).standard_normal((matrix.shape[1], _PROBES))
    return float(
        squares**2 * _PROBES / np.square(matrix.T @ sparse_times_dense(matrix, probes)).sum()
    )
