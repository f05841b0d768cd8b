"""The spectral step: a truncated SVD of H, and the automaton that it defines."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.hankel.spectral.blocks import SpectralBlocks
from hankelspan.hankel.spectral.scaling import REFITTING, UNSCALED, Scaling, scaled
from hankelspan.linalg.products import times
from hankelspan.linalg.svd import truncated_svd


@dataclass(frozen=True)
class Factoring:
    """Counts are raised to `power` and scaled before the SVD, which is in `single` precision or in
    double. With `refit`, see `Factors.refitted`."""

    power: float = 1.0
    scaling: Scaling = UNSCALED
    single: bool = False
    refit: bool = False

    @property
    def dtype(self) -> type:
        return np.float32 if self.single else np.float64

    def damped(self, blocks: SpectralBlocks) -> SpectralBlocks:
        return blocks if self.power == 1 else blocks.damped(self.power)

    def matrix(self, blocks: SpectralBlocks) -> csr_array:
        """What the SVD is taken of."""
        hankel = blocks.hankel if self.power == 1 else blocks.hankel.power(self.power, float)
        return scaled(hankel, *self.scaling.factors(hankel))


@dataclass(frozen=True)
class Factors:
    """An automaton held as A_σ = `left`ᵀ H_σ `right`, so that a rare symbol takes little room.

    `left` is U Λ⁻¹ and `right` is V, with any scaling of H folded in.
    """

    blocks: SpectralBlocks
    left: Array
    right: Array
    singular_values: Array

    @classmethod
    def of(cls, blocks: SpectralBlocks, states: int, how: Factoring, seed: int = 0) -> Factors:
        return spectral_step(blocks, states, how, seed)

    @classmethod
    def from_svd(
        cls, blocks: SpectralBlocks, how: Factoring, left: Array, values: Array, right: Array
    ) -> Factors:
        """From the SVD of `how.matrix(blocks)`, whose `left` and `right` may be overwritten."""
        blocks = how.damped(blocks)
        rows, columns = how.scaling.factors(blocks.hankel)
        left, right = (np.require(side, how.dtype, "C") for side in (left, right))
        left *= rows[:, None]
        left /= values
        right *= columns[:, None]
        factors = cls(blocks, left, right, values)
        return factors.refitted() if how.refit else factors

    @property
    def states(self) -> int:
        return int(self.left.shape[1])

    @property
    def symbols(self) -> int:
        return len(self.blocks.bounds) - 1

    def refitted(self) -> Factors:
        """The same states, with transitions fitted by least squares in which a rare prefix counts
        for more than it did in the SVD. Leading states still make a smaller model of this kind."""
        hankel, dtype = self.blocks.hankel, self.right.dtype
        weights = REFITTING.factors(hankel)[0][:, None]
        states = times(hankel, self.right) * weights
        basis = np.linalg.inv(np.linalg.cholesky(states.T @ states)).T
        left = (states @ basis * weights).astype(dtype)
        return replace(self, left=left, right=self.right @ basis.astype(dtype))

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


def spectral_step(blocks: SpectralBlocks, states: int, how: Factoring, seed: int = 0) -> Factors:
    left, values, right = truncated_svd(how.matrix(blocks), states, seed, how.dtype)
    return Factors.from_svd(blocks, how, left, values, right)
