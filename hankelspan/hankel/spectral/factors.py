"""The spectral step: a truncated SVD of H, and the automaton that it defines."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.hankel.spectral.blocks import SpectralBlocks
from hankelspan.hankel.spectral.scaling import REFITTING, UNSCALED, Scaling, scale_matrix
from hankelspan.linalg.products import sparse_times_dense
from hankelspan.linalg.svd import truncated_svd


@dataclass(frozen=True)
class Factoring:
    """The settings of the spectral step.

    Before the SVD, counts are raised to `power` and weighted by `scaling`. `single` chooses float32
    over float64, and `refit` applies `Factors.refit` afterwards.
    """

    power: float = 1.0
    scaling: Scaling = UNSCALED
    single: bool = False
    refit: bool = False

    @property
    def dtype(self) -> type:
        """The floating-point type of the SVD and of the factors."""
        return np.float32 if self.single else np.float64

    def damped(self, blocks: SpectralBlocks) -> SpectralBlocks:
        """Return the blocks with their counts raised to `power`."""
        return blocks if self.power == 1 else blocks.damped(self.power)

    def matrix(self, blocks: SpectralBlocks) -> csr_array:
        """Return the matrix to take the SVD of: H, raised to `power` entrywise and scaled."""
        hankel = blocks.hankel if self.power == 1 else blocks.hankel.power(self.power, float)
        return scale_matrix(hankel, *self.scaling.factors(hankel))


@dataclass(frozen=True)
class Factors:
    """A weighted automaton in factored form, A_σ = `left`ᵀ H_σ `right`.

    `left` is U Λ⁻¹, of shape (prefixes, states), and `right` is V, of shape (suffixes, states),
    with any scaling of H folded in. H_σ stays sparse, so a rare symbol takes little memory. After
    `refit`, `left` and `right` are no longer those of the SVD, but `singular_values` still is.
    """

    blocks: SpectralBlocks
    left: Array
    right: Array
    singular_values: Array

    @classmethod
    def from_svd(
        cls, blocks: SpectralBlocks, factoring: Factoring, left: Array, values: Array, right: Array
    ) -> Factors:
        """Return a weighted automaton, in factored form, from a truncated SVD of its Hankel block.

        `left`, `values` and `right` are U, Λ and V of `factoring.matrix(blocks)`. `left` and
        `right` may be overwritten. `blocks` has the raw counts; the result has them raised to
        `factoring.power`, and is refitted if `factoring.refit` is set.
        """
        blocks = factoring.damped(blocks)
        rows, columns = factoring.scaling.factors(blocks.hankel)
        left, right = (np.require(side, factoring.dtype, "C") for side in (left, right))
        left *= rows[:, None]
        left /= values
        right *= columns[:, None]
        factors = cls(blocks, left, right, values)
        return factors.refit() if factoring.refit else factors

    @property
    def states(self) -> int:
        """The number of states."""
        return int(self.left.shape[1])

    @property
    def symbols(self) -> int:
        """The size of the alphabet."""
        return len(self.blocks.bounds) - 1

    def refit(self) -> Factors:
        """Refit the transitions by weighted least squares, keeping the same state space.

        A rare prefix weighs more here than it did in the SVD. The leading states of the result
        still solve their own least-squares problem, so it can be truncated.
        """
        hankel, dtype = self.blocks.hankel, self.right.dtype
        weights = REFITTING.factors(hankel)[0][:, None]
        states = sparse_times_dense(hankel, self.right) * weights
        basis = np.linalg.inv(np.linalg.cholesky(states.T @ states)).T
        left = (states @ basis * weights).astype(dtype)
        return replace(self, left=left, right=self.right @ basis.astype(dtype))

    def leading(self, states: int) -> Factors:
        """Return the smaller automaton that has only the first `states` states.

        `singular_values` is left whole.
        """
        left, right = (np.ascontiguousarray(side[:, :states]) for side in (self.left, self.right))
        return replace(self, left=left, right=right)

    def astype(self, dtype: type) -> Factors:
        """Return the factors with `left` and `right` converted to `dtype`."""
        return replace(self, left=np.asarray(self.left, dtype), right=np.asarray(self.right, dtype))

    @property
    def initial(self) -> Array:
        """The initial vector α₀ᵀ = H[ε, S] V."""
        initial: Array = (self.blocks.hankel[:1] @ self.right)[0]
        return initial

    @property
    def final(self) -> Array:
        """The final vector α∞ = Λ⁻¹ Uᵀ H[P, ε]."""
        final: Array = (self.blocks.hankel[:, :1].T @ self.left)[0]
        return final

    def halves(self, symbol: int) -> tuple[Array, Array]:
        """Return two matrices whose product is A_σ, for a `symbol` counted from 1.

        Their inner dimension is the number of non-zero rows of H_σ.
        """
        rows = slice(self.blocks.bounds[symbol - 1], self.blocks.bounds[symbol])
        return self.left[self.blocks.prefix[rows]].T, sparse_times_dense(
            self.blocks.shifted[rows], self.right
        )

    def transitions(self) -> Array:
        """Return every A_σ as one dense array, of shape (symbols, states, states)."""
        return np.stack([np.matmul(*self.halves(symbol + 1)) for symbol in range(self.symbols)])

    def readout(self) -> Array:
        """Return A_σ α∞ for every σ, of shape (states, symbols).

        A forward vector times this gives f of its prefix followed by each symbol.
        """
        blocks = self.blocks
        weights = blocks.shifted @ (self.right @ self.final)
        by_symbol = csr_array(
            (weights, blocks.prefix, blocks.bounds), (self.symbols, len(self.left))
        )
        return np.ascontiguousarray((by_symbol @ self.left).T)


def spectral_step(
    blocks: SpectralBlocks, states: int, factoring: Factoring, seed: int = 0
) -> Factors:
    """Run the spectral step: learn a weighted automaton from a truncated SVD of the Hankel block.

    With H[P, S] ≈ U Λ Vᵀ and H_σ[p, s] = f(pσs),

        α₀ᵀ = H[ε, S] V
        A_σ = Λ⁻¹ Uᵀ H_σ V
        α∞  = Λ⁻¹ Uᵀ H[P, ε]

    and f(σ₁…σₙ) ≈ α₀ᵀ A_σ₁ … A_σₙ α∞. The result has at most `states` states. On a basis, with as
    many states as the rank, it reproduces f (raised to `factoring.power`) exactly.

    Those formulas are for the default `factoring`. Another may raise the counts to a power, scale
    the rows and columns before the SVD, and refit the transitions after it.
    """
    left, values, right = truncated_svd(factoring.matrix(blocks), states, seed, factoring.dtype)
    return Factors.from_svd(blocks, factoring, left, values, right)
