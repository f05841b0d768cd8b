"""A sparse-by-dense matrix product that is several times faster than SciPy's for wide operands."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, simd_kernel
from hankelspan.linalg.threads import allowed_threads

_WORTH_A_THREAD = 10_000_000  # multiplications


def sparse_times_dense(sparse: csr_array, dense: Array) -> Array:
    """Return `sparse @ dense` in the dtype of `dense`, on up to `allowed_threads` if large."""
    product = np.zeros((sparse.shape[0], dense.shape[1]), dense.dtype)
    indptr = sparse.indptr.astype(np.int32, copy=False)
    indices = sparse.indices.astype(np.int32, copy=False)
    values = sparse.data.astype(dense.dtype)
    dense = np.ascontiguousarray(dense)

    def fill(first: int, last: int) -> None:
        """Compute rows `first:last` of the product."""
        _times(indptr[first : last + 1], indices, values, dense, product[first:last])

    useful_threads = len(values) * dense.shape[1] // _WORTH_A_THREAD
    if useful_threads < 2:
        fill(0, len(product))
        return product
    threads = min(useful_threads, allowed_threads.get())
    firsts = np.searchsorted(indptr, np.arange(threads) * len(values) // threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, firsts, [*firsts[1:], len(product)]))
    return product


@simd_kernel
def _times(indptr: Array, indices: Array, values: Array, dense: Array, product: Array) -> None:
    """Add a CSR matrix times `dense` to `product`.

    Entries are taken four at a time, so that a row of the product is read and written less often.
    """
    for i in range(len(product)):
        at = indptr[i] + 0  # adding 0 widens it to int64
        end = indptr[i + 1]
        while at + 4 <= end:
            a, b, c, d = indices[at], indices[at + 1], indices[at + 2], indices[at + 3]
            p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
            for j in range(dense.shape[1]):
                product[i, j] += (
                    p * dense[a, j] + q * dense[b, j] + r * dense[c, j] + s * dense[d, j]
                )
            at += 4
        for rest in range(at, end):
            a, p = indices[rest], values[rest]
            for j in range(dense.shape[1]):
                product[i, j] += p * dense[a, j]
