"""Experts that repeat what the sequence itself has just said.

Each shares its mass among the last `SPAN` symbols: by how recent they are, by how rare, and by how
far the context before one matches the present context.
"""

import numpy as np

from hankelspan.compiled import Array, inline_kernel, simd_kernel

SPAN = 256
MATCH = 8  # symbols of context that are compared
EXPERTS = 4
FEATURES = EXPERTS + 1
_PRIOR = 0.01
_SLOW = 1 / (1 + np.arange(SPAN) / 40)
_FAST = 1 / (1 + np.arange(SPAN)) ** 1.5


@inline_kernel
def _weigh(text: Array, places: Array, i: int, rarity: Array, work: Array) -> int:
    """`work[k, d]` becomes expert k's weight for the symbol d places before `text[places[i]]`.
    Returns how many of those the sequence has. An unseen symbol gets no weight.

    The last row holds how far each one's context matches, and comes as place i - 1 left it. A
    match grows by one or ends, so after a jump the last `MATCH` steps restore it.
    """
    at, size, matches = places[i], 0, work[EXPERTS]
    while size < SPAN + MATCH and text[np.uint64(at - size)]:
        size += 1
    for late in range(min(at - places[i - 1] if i else MATCH, MATCH, size) - 1, -1, -1):
        symbol = text[at - late]
        for d in range(min(size - late, SPAN)):
            same = text[np.uint64(at - late - 1 - d)] == symbol
            matches[d] = min(matches[d] + 1, MATCH) if same else 0
    for d in range(min(size, SPAN)):
        rare, match = rarity[np.uint64(text[np.uint64(at - d)])], matches[d]
        work[0, d], work[1, d] = rare * _SLOW[d], _FAST[d] if rare else 0
        work[2, d] = _SLOW[d] if rare * match else 0
        work[3, d] = match * match * match if rare * match > rare else 0
    return min(size, SPAN)


@simd_kernel
def observe(
    text: Array, places: Array, targets: Array, rarity: Array, features: Array, priors: Array,
    chances: Array,
) -> None:  # fmt: skip
    """As `Grams.observe`, after each `text[place]`. `rarity` is by symbol, and 0 for an unseen."""
    work = np.zeros((EXPERTS + 1, SPAN))
    for i in range(len(places)):
        size, at, target, longest = _weigh(text, places, i, rarity, work), places[i], targets[i], 0
        for k in range(EXPERTS):
            total = own = 0.0
            for d in range(size):
                total += work[k, d]
                own += work[k, d] if text[np.uint64(at - d)] == target + 1 else 0
            features[i, k] = 1 + total
            if total:
                priors[i, k], chances[i, k] = _PRIOR, own / total
        for d in range(size):
            longest = max(longest, int(work[EXPERTS, d]))
        features[i, EXPERTS] = 1 + longest


@simd_kernel
def spread(text: Array, places: Array, rarity: Array, shares: Array, rows: Array) -> None:
    """As `Grams.spread`."""
    work = np.zeros((EXPERTS + 1, SPAN))
    for i in range(len(places)):
        size = _weigh(text, places, i, rarity, work)
        for k in range(EXPERTS):
            total = work[k, :size].sum()
            for d in range(size):
                if work[k, d]:
                    rows[i, text[places[i] - d] - 1] += shares[i, k] * work[k, d] / total
