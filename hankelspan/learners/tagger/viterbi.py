"""The parts of second-order Viterbi search that every scoring function shares.

A sequence's inputs `x` include the boundary at both ends. Step t, from 0 to len(x) - 2, scores the
pairs (a, b, c) at t - 1, t and t + 1, each counted from its input's first pair. `best[a, b]` is the
best score so far. At step 0, a is a dummy.
"""

import numpy as np

from hankelspan.compiled import Array, inline_kernel


def lattice(inputs: Array, first: Array) -> tuple[Array, Array, Array]:
    """For sequences laid out like `Corpus.text`: each place's number of pairs, where in `back` the
    back-pointers of the step from each place begin, and `back`, with room for any one sequence."""
    widths, bounds = np.diff(first)[inputs], np.flatnonzero(inputs == 0)
    running = np.append(0, np.cumsum(widths[:-1] * widths[1:]))
    offsets = running[:-1] - np.repeat(running[bounds[:-1]], np.diff(bounds))
    return widths, offsets, np.zeros(np.diff(running[bounds]).max(initial=0), np.int32)


@inline_kernel
def begin_step(ahead: Array, height: int, width: int) -> None:
    """Make any offer better than what `ahead` holds."""
    for b in range(height):
        for c in range(width):
            ahead[b, c] = -np.inf


@inline_kernel
def offer(ahead: Array, back: Array, at: int, a: int, b: int, c: int, score: float) -> None:
    """Keep a as the way to reach (b, c) if it is the best so far; `at` is b's back-pointers."""
    held, place = ahead[np.uint64(b), np.uint64(c)], np.uint64(at + c)
    ahead[np.uint64(b), np.uint64(c)] = max(held, score)
    back[place] += (a - back[place]) * (score > held)  # a branch here is mispredicted too often


@inline_kernel
def trace(
    x: Array, first: Array, widths: Array, offsets: Array, back: Array, best: Array, path: Array
) -> None:
    """Fill the inner places of `path` with the pairs of the best path.

    The last place is the boundary, which has one pair, so the search ends with c = 0. Each back-
    pointer then turns (b, c) into the (a, b) of the step before.
    """
    b = c = 0
    for candidate in range(widths[len(x) - 2]):
        if best[candidate, 0] > best[b, 0]:
            b = candidate
    for t in range(len(x) - 2, 0, -1):
        path[t] = first[x[t]] + b
        b, c = back[offsets[t] + b * widths[t + 1] + c], b
