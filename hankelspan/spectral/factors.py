"""The spectral step: a truncated SVD of H, and the automaton that it defines."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, diags_array

from hankelspan.compiled import Array
from hankelspan.spectral.blocks import Blocks
from hankelspan.spectral.products import times

_DIRECT = 400  # up to this side, LAPACK's SVD is as quick
_PRIOR_COUNT = 50  # keeps the scaling from amplifying rows that were seen a few times


def truncated_svd(
    matrix: csr_array, rank: int, seed: int, dtype: type
) -> tuple[Array, Array, Array]:
    """U, the singular values and V, with at most `rank` columns and no value that is rounding.

    A large matrix is factored by randomised subspace iteration, in the precision `dtype`.
    """
    if min(matrix.shape) <= _DIRECT and max(matrix.shape) <= 50 * _DIRECT:
        left, values, right = scipy.linalg.svd(matrix.toarray(), full_matrices=False)
        kept = min(rank, int((values > 1e-12 * values[0]).sum()))
        return left[:, :kept], values[:kept], right[:kept].T
    width = min(rank + max(rank // 10, 40), *matrix.shape)
    flipped, generator = matrix.T.tocsr(), np.random.default_rng(seed)
    range_ = times(matrix, generator.standard_normal((matrix.shape[1], width), dtype))
    for side in (flipped, matrix) * 2:
        range_ = times(
            side, scipy.linalg.lu(range_, permute_l=True, overwrite_a=True, check_finite=False)[0]
        )
    range_ = scipy.linalg.qr(range_, mode="economic", overwrite_a=True, check_finite=False)[0]
    projected = times(flipped, range_).astype(np.float64, copy=False)
    squares, rotation = scipy.linalg.eigh(projected.T @ projected, driver="evd")
    kept = min(rank, int((squares > max(1e-14, 50 * np.finfo(dtype).eps ** 2) * squares[-1]).sum()))
    values, rotation = np.sqrt(squares[::-1][:kept]), rotation[:, ::-1][:, :kept].astype(dtype)
    return (
        range_ @ rotation,
        values,
        projected.astype(dtype, copy=False) @ (rotation / values.astype(dtype)),
    )


@dataclass(frozen=True)
class Factors:
    """An automaton held as A_σ = `left`ᵀ H_σ `right`, so that a rare symbol takes little room.

    `left` is U Λ⁻¹ and `right` is V, with any scaling of H folded in.
    """

    blocks: Blocks
    left: Array
    right: Array
    singular_values: Array

    @classmethod
    def of(
        cls,
        blocks: Blocks,
        states: int,
        scaled: bool = False,
        seed: int = 0,
        dtype: type = np.float64,
    ) -> Factors:
        """With `scaled`, rows and columns are first given about equal sampling noise."""
        hankel = blocks.hankel
        rows, columns = (
            (hankel.sum(axis=axis) + _PRIOR_COUNT) ** (-0.5 * scaled) for axis in (1, 0)
        )
        matrix = diags_array(rows) @ hankel @ diags_array(columns)
        left, values, right = truncated_svd(matrix, states, seed, dtype)
        left, right = left.astype(dtype, order="C"), right.astype(dtype, order="C")
        left *= rows[:, None]
        left /= values
        right *= columns[:, None]
        return cls(blocks, left, right, values)

    @property
    def states(self) -> int:
        return int(self.left.shape[1])

    @property
    def symbols(self) -> int:
        return len(self.blocks.bounds) - 1

    def leading(self, states: int) -> Factors:
        left, right = (np.ascontiguousarray(side[:, :states]) for side in (self.left, self.right))
        return replace(self, left=left, right=right)

    def astype(self, dtype: type) -> Factors:
        return replace(self, left=np.asarray(self.left, dtype), right=np.asarray(self.right, dtype))

    @property
    def initial(self) -> Array:
        initial: Array = (self.blocks.hankel[:1] @ self.right)[0]
        return initial

    @property
    def final(self) -> Array:
        final: Array = (self.blocks.hankel[:, :1].T @ self.left)[0]
        return final

    def halves(self, symbol: int) -> tuple[Array, Array]:
        """Two matrices whose product is A_σ, with as many inner columns as H_σ has rows."""
        rows = slice(self.blocks.bounds[symbol - 1], self.blocks.bounds[symbol])
        return self.left[self.blocks.prefix[rows]].T, times(self.blocks.shifted[rows], self.right)

    def transitions(self) -> Array:
        """Every A_σ, dense: (symbols, states, states)."""
        return np.stack([np.matmul(*self.halves(symbol + 1)) for symbol in range(self.symbols)])

    def readout(self) -> Array:
        """A_σ α∞ for every σ: (states, symbols)."""
        blocks = self.blocks
        weights = blocks.shifted @ (self.right @ self.final)
        by_symbol = csr_array(
            (weights, blocks.prefix, blocks.bounds), (self.symbols, len(self.left))
        )
        return np.ascontiguousarray((by_symbol @ self.left).T)
