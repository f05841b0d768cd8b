"""The truncated singular value decomposition of a sparse matrix."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from hankelspan.compiled import Array
from hankelspan.linalg.products import sparse_times_dense

ROUNDS = 2  # power iterations: each multiplies by the transpose and then by the matrix
_DIRECT = 400  # up to this side, LAPACK's SVD is as quick


def truncated_svd(
    matrix: csr_array, rank: int, seed: int, dtype: type
) -> tuple[Array, Array, Array]:
    """Return U, the singular values and V, with at most `rank` columns.

    Singular values at the level of rounding error are dropped. A small matrix is factored directly,
    and a large one by randomised subspace iteration in the precision `dtype`.
    """
    if min(matrix.shape) <= _DIRECT and max(matrix.shape) <= 50 * _DIRECT:
        left, values, right = scipy.linalg.svd(matrix.toarray(), full_matrices=False)
        kept = min(rank, int((values > 1e-12 * values[0]).sum()))
        return left[:, :kept], values[:kept], right[:kept].T
    width = sketch_width(rank, matrix.shape)
    transposed = matrix.T.tocsr()
    generator = np.random.default_rng(seed)
    sketch = sparse_times_dense(matrix, generator.standard_normal((matrix.shape[1], width), dtype))
    for side in (transposed, matrix) * ROUNDS:
        lower = scipy.linalg.lu(sketch, permute_l=True, overwrite_a=True, check_finite=False)[0]
        sketch = sparse_times_dense(side, lower)
    sketch = scipy.linalg.qr(sketch, mode="economic", overwrite_a=True, check_finite=False)[0]
    projected = sparse_times_dense(transposed, sketch).astype(np.float64, copy=False)
    values, rotation = principal_axes(projected.T @ projected, dtype)
    values, rotation = values[:rank], rotation[:, :rank]
    right = projected.astype(dtype, copy=False) @ (rotation / values.astype(dtype))
    return sketch @ rotation, values, right


def sketch_width(rank: int, shape: Sequence[int]) -> int:
    """Return the number of random vectors for a randomised SVD: the rank plus oversampling."""
    return min(rank + max(rank // 10, 40), *shape)


def principal_axes(gram: Array, dtype: DTypeLike) -> tuple[Array, Array]:
    """Return the singular values and right singular vectors of X, given `gram` = XᵀX.

    The values descend, and those at the level of rounding error in `dtype` are dropped.
    """
    squares, vectors = np.linalg.eigh(gram)
    kept = squares > max(1e-14, 50 * np.finfo(dtype).eps ** 2) * squares[-1]
    return np.sqrt(squares[kept][::-1]), vectors[:, kept][:, ::-1].astype(dtype, order="C")
