"""The parts of second-order Viterbi search that the table and the factored model share.

A sequence's inputs `x` include the boundary at both ends. Step t, from 0 to len(x) - 2, scores the
pairs (a, b, c) at positions t - 1, t and t + 1, each counted from its input's first pair. It reads
`best[a, b]`, the best score so far, and fills `ahead[b, c]`. At step 0, a is a dummy.
"""

import numpy as np

from hankelspan.compiled import Array, inline_kernel


def allocate_trellis(inputs: Array, first: Array) -> tuple[Array, Array, Array]:
    """Allocate the Viterbi back-pointers for `inputs`, and return (`widths`, `offsets`, `back`).

    `inputs` has the sequences' symbols end to end, with a 0 before and after each sequence. Symbol
    s has `first[s + 1] - first[s]` candidate tags, and `widths[t]` is that count at position t.
    `back` has room for any one sequence's back-pointers; those of the step from t begin at
    `offsets[t]`.
    """
    widths = np.diff(first)[inputs]
    bounds = np.flatnonzero(inputs == 0)
    running = np.append(0, np.cumsum(widths[:-1] * widths[1:]))
    offsets = running[:-1] - np.repeat(running[bounds[:-1]], np.diff(bounds))
    return widths, offsets, np.zeros(np.diff(running[bounds]).max(initial=0), np.int32)


@inline_kernel
def reset_scores(ahead: Array, height: int, width: int) -> None:
    """Set the Viterbi scores `ahead[:height, :width]` to minus infinity, for the next step."""
    for b in range(height):
        for c in range(width):
            ahead[b, c] = -np.inf


@inline_kernel
def relax(ahead: Array, back: Array, offset: int, a: int, b: int, c: int, score: float) -> None:
    """Do a Viterbi update: if `score` beats `ahead[b, c]`, store it, with a as the back-pointer.

    a, b and c are the choices at three consecutive positions. The back-pointers of b begin at
    `back[offset]`. Unsigned indices spare numba's test for a negative one.
    """
    current = ahead[np.uint64(b), np.uint64(c)]
    cell = np.uint64(offset + c)
    ahead[np.uint64(b), np.uint64(c)] = max(current, score)
    back[cell] += (a - back[cell]) * (score > current)  # a branch here is mispredicted too often


@inline_kernel
def backtrack(
    x: Array, first: Array, widths: Array, offsets: Array, back: Array, best: Array, path: Array
) -> None:
    """Follow the Viterbi back-pointers of the sequence `x`, and write its best tagging to `path`.

    Each position, except the boundaries at both ends, gets the number of an (input, tag) pair;
    input s's pairs are numbered from `first[s]`. `best` holds the last step's scores. `widths[t]`
    counts the candidate tags at t, whose back-pointers begin at `back[offsets[t]]`. With a, b and c
    the choices at consecutive positions, each back-pointer turns (b, c) into (a, b). The final
    boundary has one choice, so c starts at 0.
    """
    b = c = 0
    for candidate in range(widths[len(x) - 2]):
        if best[candidate, 0] > best[b, 0]:
            b = candidate
    for t in range(len(x) - 2, 0, -1):
        path[t] = first[x[t]] + b
        b, c = back[offsets[t] + b * widths[t + 1] + c], b
