"""A sparse matrix times a dense one: several times quicker than SciPy's for wide operands."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_array

from hankelspan.compiled import Array, simd_kernel
from hankelspan.linalg.threads import allowed

_WORTH_A_THREAD = 10_000_000  # multiplications


def times(sparse: csr_array, dense: Array) -> Array:
    """The product, in the dtype of `dense`."""
    product = np.zeros((sparse.shape[0], dense.shape[1]), dense.dtype)
    pointers = sparse.indptr.astype(np.int32, copy=False)
    places = sparse.indices.astype(np.int32, copy=False)
    values = sparse.data.astype(dense.dtype)
    dense = np.ascontiguousarray(dense)

    def fill(first: int, last: int) -> None:
        _times(pointers[first : last + 1], places, values, dense, product[first:last])

    useful = len(values) * dense.shape[1] // _WORTH_A_THREAD
    if useful < 2:
        fill(0, len(product))
        return product
    threads = min(useful, allowed.get())
    firsts = np.searchsorted(pointers, np.arange(threads) * len(values) // threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, firsts, [*firsts[1:], len(product)]))
    return product


@simd_kernel
def _times(pointers: Array, places: Array, values: Array, dense: Array, product: Array) -> None:
    """Four entries at a time, so that a row of the product is read and written less often."""
    for i in range(len(product)):
        at = pointers[i] + 0  # adding 0 widens it to int64
        end = pointers[i + 1]
        while at + 4 <= end:
            a, b, c, d = places[at], places[at + 1], places[at + 2], places[at + 3]
            p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
            for j in range(dense.shape[1]):
                product[i, j] += (
                    p * dense[a, j] + q * dense[b, j] + r * dense[c, j] + s * dense[d, j]
                )
            at += 4
        for rest in range(at, end):
            a, p = places[rest], values[rest]
            for j in range(dense.shape[1]):
                product[i, j] += p * dense[a, j]
