"""The parts of second-order Viterbi search that every scoring function shares.

A sequence's inputs `x` include the boundary at both ends. Step t, from 0 to len(x) - 2, scores the
pairs (a, b, c) at t - 1, t and t + 1, each counted from its input's first pair. `best[a, b]` is the
best score so far. At step 0, a is a dummy.
"""

import numpy as np

from hankelspan.compiled import Array, inline_kernel, kernel


@kernel
def open_lattice(x: Array, first: Array) -> tuple[Array, Array, Array]:
    """Each place's number of pairs, where each step's back-pointers begin, and room for them."""
    widths, offsets = np.empty(len(x), np.int64), np.zeros(len(x), np.int64)
    for t in range(len(x)):
        widths[t] = first[x[t] + 1] - first[x[t]]
        if t:
            offsets[t] = offsets[t - 1] + widths[t - 1] * widths[t]
    return widths, offsets, np.zeros(offsets[-1], np.int32)


@inline_kernel
def begin_step(ahead: Array, height: int, width: int) -> None:
    for b in range(height):
        for c in range(width):
            ahead[b, c] = -np.inf


@inline_kernel
def offer(ahead: Array, back: Array, at: int, a: int, b: int, c: int, score: float) -> None:
    """Keep a as the way to reach (b, c) if it is the best so far; `at` is b's back-pointers."""
    if score > ahead[b, c]:
        ahead[b, c], back[at + c] = score, a


@kernel
def trace(
    x: Array, first: Array, widths: Array, offsets: Array, back: Array, best: Array, path: Array
) -> None:
    """Fill the inner places of `path` with the pairs of the best path."""
    b = c = 0
    for candidate in range(widths[-2]):
        if best[candidate, 0] > best[b, 0]:
            b = candidate
    for t in range(len(x) - 2, 0, -1):
        path[t] = first[x[t]] + b
        b, c = back[offsets[t] + b * widths[t + 1] + c], b
