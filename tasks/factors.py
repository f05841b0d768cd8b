"""The tasks that factor a block: in one, or by the randomised SVD in blocks of rows.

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
from hankelspan.hankel.spectral.factors import Factoring, Factors
from hankelspan.linalg.products import times
from hankelspan.linalg.svd import principal_axes
from hankelspan.linalg.threads import blas
from hankelspan.models.base import Spectral
from hankelspan.tasks.work import Work

_NARROW = 256  # states up to which BLAS's idle threads slow the sparse products more than they help


@dataclass(frozen=True)
class Scaled:
    """The matrix to factor and its transpose, and how it was made."""

    matrices: list[csr_array]
    how: Factoring


@dataclass(frozen=True)
class Product:
    block: Array
    gram: Array


@dataclass(frozen=True)
class Axes:
    """A product's singular values and right singular vectors."""

    values: Array
    vectors: Array

    @property
    def whitening(self) -> Array:
        found: Array = self.vectors / self.values.astype(self.vectors.dtype)
        return found


def factorise(work: Work, kind: str, blocks: str, states: int, seed: int) -> Factors:
    counted, how = _counted(work, kind, blocks, seed)
    with blas().limit(limits=1 if states <= _NARROW else None):
        return Factors.of(counted, states, how, seed)


def scale_block(work: Work, kind: str, blocks: str, seed: int) -> Scaled:
    counted, how = _counted(work, kind, blocks, seed)
    matrix = how.matrix(counted).astype(how.dtype)
    return Scaled([matrix, matrix.T.tocsr()], how)


def multiply_random(
    work: Work, scaled: str, part: int, parts: int, width: int, seed: int
) -> Product:
    def block(number: int, rows: int, dtype: np.dtype[np.float64]) -> Array:
        return np.random.default_rng([seed, number]).standard_normal((rows, width), dtype)

    pieces = _pieces(work.load(Scaled, scaled).matrices[0], part, parts)
    return _product(sum(times(m, block(i, m.shape[1], m.dtype)) for i, m in enumerate(pieces)))


def multiply(work: Work, scaled: str, side: int, part: int, last: list[str], axes: str) -> Product:
    pieces = _pieces(work.load(Scaled, scaled).matrices[side], part, len(last))
    blocks = (work.peek(Product, name).block[:] for name in last)
    return _product(sum(map(times, pieces, blocks)) @ work.load(Axes, axes).whitening)


def find_axes(work: Work, products: list[str]) -> Axes:
    parts = [work.peek(Product, name) for name in products]
    gram = np.sum([part.gram[:] for part in parts], axis=0)
    return Axes(*principal_axes(gram, parts[0].block.dtype))


def join_factors(
    work: Work, blocks: str, scaled: str, states: int, ranges: list[str], range_axes: str,
    projections: list[str], axes: str,
) -> Factors:  # fmt: skip
    """With Q the whitened `ranges`, the `projections` are Hᵀ Q = V Λ Rᵀ, and U is Q R."""
    counted, found = work.load(SpectralBlocks, blocks), work.load(Axes, axes)
    rotation = work.load(Axes, range_axes).whitening @ found.vectors[:, :states]
    left, right = (
        np.concatenate([work.peek(Product, name).block[:] @ by for name in names])
        for names, by in ((ranges, rotation), (projections, found.whitening[:, :states]))
    )
    return Factors.from_svd(
        counted, work.peek(Scaled, scaled).how, left, found.values[:states], right
    )


def _counted(work: Work, kind: str, blocks: str, seed: int) -> tuple[SpectralBlocks, Factoring]:
    counted = work.load(SpectralBlocks, blocks)
    if not counted.hankel.nnz:
        raise InputError(
            f"The chosen block holds only zeros. Raise {option('size')} or {option('max_length')}."
        )
    return counted, Spectral.named(kind).factoring(counted, seed)


def _pieces(matrix: csr_array, part: int, parts: int) -> list[csr_array]:
    """One of `parts` blocks of rows, cut into as many blocks of columns."""
    rows, columns = (np.arange(parts + 1) * side // parts for side in matrix.shape)
    own = matrix[rows[part] : rows[part + 1]]
    return [own[:, columns[i] : columns[i + 1]] for i in range(parts)]


def _product(block: Array | int) -> Product:
    precise = np.asarray(block, np.float64)
    return Product(np.asarray(block), precise.T @ precise)
