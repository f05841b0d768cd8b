"""The child lookup of a prefix tree whose siblings are stored together, sorted by symbol."""

import numpy as np

from hankelspan.compiled import Array, inline_kernel


@inline_kernel
def find_child(symbols: Array, first: int, last: int, symbol: int) -> int:
    """Return the index of `symbol` in the sorted range `symbols[first:last]`, or -1.

    The bisection has no branch to mispredict, and unsigned indices spare a test for negative ones.
    """
    low = np.int64(first)
    size = np.int64(last) - np.int64(first)
    while size > 1:
        half = size >> 1
        low += half * (symbols[np.uint64(low + half)] <= symbol)
        size -= half
    return low if size and symbols[np.uint64(low)] == symbol else -1  # type: ignore[return-value]
