"""Cache experts, which predict that the sequence repeats its own recent symbols.

Each divides its mass among the last `SPAN` symbols. The four favour, in order: rare symbols, the
most recent ones, those that followed the same last symbol, and those that followed a longer match
of the present context.
"""

import numpy as np

from hankelspan.allocation import zeros
from hankelspan.compiled import Array, inline_kernel, simd_kernel

SPAN = 256
MATCH = 8  # symbols of context that are compared
EXPERTS = 4
FEATURES = EXPERTS + 1
_PRIOR = 0.01
_SLOW_DECAY = 1 / (1 + np.arange(SPAN) / 40)
_FAST_DECAY = 1 / (1 + np.arange(SPAN)) ** 1.5


@inline_kernel
def _weigh_history(text: Array, positions: Array, i: int, rarity: Array, work: Array) -> int:
    """Weigh the symbols up to `text[positions[i]]` as candidates to recur; return their number.

    `work[k, d]` is set to predictor (expert) k's weight for the symbol d steps back. `rarity` is
    each symbol's base weight, and an unseen symbol gets none.

    The last row of `work` holds how far each candidate's context matches the current one, and must
    be as the call for i - 1 left it. A match grows by one or ends, so after a jump in `positions`
    the last `MATCH` steps restore it.
    """
    position = positions[i]
    matches = work[EXPERTS]
    size = 0
    while size < SPAN + MATCH and text[np.uint64(position - size)]:
        size += 1
    jump = position - positions[i - 1] if i else MATCH
    for lag in range(min(jump, MATCH, size) - 1, -1, -1):
        symbol = text[position - lag]
        for d in range(min(size - lag, SPAN)):
            same = text[np.uint64(position - lag - 1 - d)] == symbol
            matches[d] = min(matches[d] + 1, MATCH) if same else 0
    for d in range(min(size, SPAN)):
        rare = rarity[np.uint64(text[np.uint64(position - d)])]
        match = matches[d]
        work[0, d] = rare * _SLOW_DECAY[d]
        work[1, d] = _FAST_DECAY[d] if rare else 0
        work[2, d] = _SLOW_DECAY[d] if rare * match else 0
        work[3, d] = match * match * match if rare * match > rare else 0
    return min(size, SPAN)


@simd_kernel
def observe(
    text: Array,
    positions: Array,
    targets: Array,
    rarity: Array,
    features: Array,
    priors: Array,
    probabilities: Array,
) -> None:
    """Evaluate the cache experts after each `text[positions[i]]`, into row i of three arrays.

    A cache expert predicts a repeat of a recent symbol, by giving each a weight. `features` gets 1
    plus each expert's total weight, and then 1 plus the length of the longest earlier match of the
    current context, up to `MATCH`. `priors` gets each expert's prior mixture weight, and
    `probabilities` its probability of the outcome `targets[i]` (a symbol's code minus 1); both are
    left alone for an expert with no weight. The positions ascend. `rarity` is the weight of each
    symbol, and 0 for an unseen one.
    """
    work = zeros((EXPERTS + 1, SPAN))
    for i in range(len(positions)):
        size = _weigh_history(text, positions, i, rarity, work)
        position, target = positions[i], targets[i]
        longest = 0
        for k in range(EXPERTS):
            total = on_target = 0.0
            for d in range(size):
                total += work[k, d]
                on_target += work[k, d] if text[np.uint64(position - d)] == target + 1 else 0
            features[i, k] = 1 + total
            if total:
                priors[i, k], probabilities[i, k] = _PRIOR, on_target / total
        for d in range(size):
            longest = max(longest, int(work[EXPERTS, d]))
        features[i, EXPERTS] = 1 + longest


@simd_kernel
def add_distributions(
    text: Array, positions: Array, rarity: Array, weights: Array, rows: Array
) -> None:
    """Add to `rows[i]` each cache expert k's next-symbol distribution, times `weights[i, k]`.

    A cache expert predicts a repeat of a recent symbol, here of those up to `text[positions[i]]`.
    `rarity` is the weight of each symbol.
    """
    work = zeros((EXPERTS + 1, SPAN))
    for i in range(len(positions)):
        size = _weigh_history(text, positions, i, rarity, work)
        for k in range(EXPERTS):
            total = work[k, :size].sum()
            for d in range(size):
                if work[k, d]:
                    rows[i, text[positions[i] - d] - 1] += weights[i, k] * work[k, d] / total
