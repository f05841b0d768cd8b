"""The tasks that take a block's SVD: in one task, or as a randomised SVD in blocks of rows.

The second multiplies by the matrix and by its transpose in turn. A task makes one block of a
product, and its Gram matrix. Their sum gives the k × k matrix that makes the product's columns
orthonormal, and the next product applies it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.errors import InputError, option
from hankelspan.hankel.spectral.blocks import SpectralBlocks
from hankelspan.hankel.spectral.factors import Factoring, Factors, spectral_step
from hankelspan.linalg.products import sparse_times_dense
from hankelspan.linalg.svd import principal_axes
from hankelspan.linalg.threads import blas
from hankelspan.models.base import Spectral
from hankelspan.tasks.work import Work

# With few states, BLAS's idle threads slow the sparse products more than they help.
_SINGLE_THREAD_STATES = 256


@dataclass(frozen=True)
class ScaledBlock:
    """The scaled matrix to factor and its transpose, and `how` it was scaled."""

    matrices: list[csr_array]
    how: Factoring


@dataclass(frozen=True)
class Product:
    """One block of rows of a product, and its Gram matrix in double precision."""

    block: Array
    gram: Array


@dataclass(frozen=True)
class Axes:
    """A product's singular values and right singular vectors."""

    values: Array
    vectors: Array

    @property
    def whitening(self) -> Array:
        """The matrix V Λ⁻¹, which turns the decomposed Y = U Λ Vᵀ into the orthonormal U."""
        matrix: Array = self.vectors / self.values.astype(self.vectors.dtype)
        return matrix


def factorise(work: Work, kind: str, blocks: str, states: int, seed: int) -> Factors:
    """Compute the rank-`states` SVD of the Hankel matrix in the checkpoint `blocks`, in one task.

    The matrix is first scaled for this `kind` of model. Returns the automaton in factored form.
    """
    counted, factoring = _load_blocks(work, kind, blocks, seed)
    with blas().limit(limits=1 if states <= _SINGLE_THREAD_STATES else None):
        return spectral_step(counted, states, factoring, seed)


def scale_block(work: Work, kind: str, blocks: str, seed: int) -> ScaledBlock:
    """Return the Hankel matrix H, scaled for the SVD of this `kind` of model, and its transpose.

    `blocks` names the checkpoint that holds H.
    """
    counted, factoring = _load_blocks(work, kind, blocks, seed)
    matrix = factoring.matrix(counted).astype(factoring.dtype)
    return ScaledBlock([matrix, matrix.T.tocsr()], factoring)


def multiply_random(
    work: Work, scaled: str, part: int, parts: int, width: int, seed: int
) -> Product:
    """Return row block `part`, of `parts`, of H Ω: the first product of the randomised SVD.

    H is the matrix in `scaled`, and Ω is a Gaussian matrix of `width` columns.
    """

    def block(number: int, rows: int, dtype: np.dtype[np.float64]) -> Array:
        """Return row block `number` of Ω, which is the same in every task."""
        return np.random.default_rng([seed, number]).standard_normal((rows, width), dtype)

    pieces = _row_block_tiles(work.load(ScaledBlock, scaled).matrices[0], part, parts)
    return _with_gram(
        sum(sparse_times_dense(m, block(i, m.shape[1], m.dtype)) for i, m in enumerate(pieces))
    )


def multiply(work: Work, scaled: str, side: int, part: int, last: list[str], axes: str) -> Product:
    """Return row block `part` of H Q, or of Hᵀ Q if `side` is 1: a step of the randomised SVD.

    The strings name checkpoints: `scaled` holds H, and `last` the row blocks of the previous step's
    product. Q is that product, made orthonormal by its SVD in `axes`.
    """
    pieces = _row_block_tiles(work.load(ScaledBlock, scaled).matrices[side], part, len(last))
    blocks = (work.load_lazily(Product, name).block[:] for name in last)
    return _with_gram(
        sum(map(sparse_times_dense, pieces, blocks)) @ work.load(Axes, axes).whitening
    )


def find_axes(work: Work, products: list[str]) -> Axes:
    """Return the singular values and right singular vectors of a tall matrix stored in blocks.

    `products` names the checkpoints of its row blocks. Only their Gram matrices are read.
    """
    parts = [work.load_lazily(Product, name) for name in products]
    gram = np.sum([part.gram[:] for part in parts], axis=0)
    return Axes(*principal_axes(gram, parts[0].block.dtype))


def join_factors(
    work: Work,
    blocks: str,
    scaled: str,
    states: int,
    ranges: list[str],
    range_axes: str,
    projections: list[str],
    axes: str,
) -> Factors:
    """Finish the randomised SVD of a Hankel matrix H; return its automaton in factored form.

    The leading `states` singular vectors are kept. Every string names a checkpoint. `scaled` holds
    H, and `blocks` the unscaled H and each symbol's H_σ. `ranges` hold the row blocks of the last
    product with H, and `range_axes` its SVD, which gives an orthonormal basis Q. `projections` hold
    the row blocks of Hᵀ Q = V Λ Rᵀ, and `axes` holds Λ and R. Then H ≈ (Q R) Λ Vᵀ.
    """
    counted = work.load(SpectralBlocks, blocks)
    final_axes = work.load(Axes, axes)
    rotation = work.load(Axes, range_axes).whitening @ final_axes.vectors[:, :states]
    left, right = (
        np.concatenate([work.load_lazily(Product, name).block[:] @ by for name in names])
        for names, by in ((ranges, rotation), (projections, final_axes.whitening[:, :states]))
    )
    return Factors.from_svd(
        counted, work.load_lazily(ScaledBlock, scaled).how, left, final_axes.values[:states], right
    )


def _load_blocks(work: Work, kind: str, blocks: str, seed: int) -> tuple[SpectralBlocks, Factoring]:
    """Load the checkpoint `blocks`; return its Hankel blocks and how to scale them for the SVD.

    The blocks are H and each symbol's H_σ. The scaling depends on the `kind` of model. Raises an
    `InputError` if H holds only zeros.
    """
    counted = work.load(SpectralBlocks, blocks)
    if not counted.hankel.nnz:
        raise InputError(
            f"The chosen block holds only zeros. Raise {option('size')} or {option('max_length')}."
        )
    return counted, Spectral.named(kind).factoring(counted, seed)


def _row_block_tiles(matrix: csr_array, part: int, parts: int) -> list[csr_array]:
    """Cut a matrix into a grid of `parts` × `parts` tiles, and return those of grid row `part`."""
    rows, columns = (np.arange(parts + 1) * side // parts for side in matrix.shape)
    row_block = matrix[rows[part] : rows[part + 1]]
    return [row_block[:, columns[i] : columns[i + 1]] for i in range(parts)]


def _with_gram(block: Array | int) -> Product:
    """Return `block`, some rows B of a matrix product, with its Gram matrix BᵀB in float64."""
    precise = np.asarray(block, np.float64)
    return Product(np.asarray(block), precise.T @ precise)
