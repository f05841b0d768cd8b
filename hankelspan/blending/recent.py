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
def _weigh(text: Array, at: int, rarity: Array, weights: Array, totals: Array) -> tuple[int, int]:
    """Fill `weights[d]` for the symbol d places before `text[at]`, and their `totals`. Return
    how many of those the sequence has, and the longest match. An unseen symbol gets no weight."""
    size = longest = 0
    slow = fast = near = far = 0.0
    while size < SPAN and text[at - size]:
        place, match = at - size, 0
        while match < MATCH and text[place - 1 - match] == text[at - match]:
            match += 1
        rare = rarity[text[place]]
        known = rare > 0
        weights[size, 0], weights[size, 1] = rare * _SLOW[size], known * _FAST[size]
        weights[size, 2] = known * (match > 0) * _SLOW[size]
        weights[size, 3] = known * (match > 1) * match**3
        slow, fast = slow + weights[size, 0], fast + weights[size, 1]
        near, far = near + weights[size, 2], far + weights[size, 3]
        size, longest = size + 1, max(longest, match)
    totals[0], totals[1], totals[2], totals[3] = slow, fast, near, far
    return size, longest


@simd_kernel
def observe(
    text: Array, places: Array, targets: Array, rarity: Array, features: Array, priors: Array,
    chances: Array,
) -> None:  # fmt: skip
    """As `Grams.observe`, after each `text[place]`. `rarity` is by symbol, and 0 for an unseen."""
    weights, totals = np.empty((SPAN, EXPERTS)), np.empty(EXPERTS)
    for i in range(len(places)):
        size, longest = _weigh(text, places[i], rarity, weights, totals)
        for d in range(size):
            if text[places[i] - d] == targets[i] + 1:
                for k in range(EXPERTS):
                    chances[i, k] += weights[d, k]
        for k in range(EXPERTS):
            features[i, k] = 1 + totals[k]
            if totals[k]:
                priors[i, k], chances[i, k] = _PRIOR, chances[i, k] / totals[k]
        features[i, EXPERTS] = 1 + longest


@simd_kernel
def spread(text: Array, places: Array, rarity: Array, shares: Array, rows: Array) -> None:
    """As `Grams.spread`."""
    weights, totals = np.empty((SPAN, EXPERTS)), np.empty(EXPERTS)
    for i in range(len(places)):
        for d in range(_weigh(text, places[i], rarity, weights, totals)[0]):
            for k in range(EXPERTS):
                if weights[d, k]:
                    rows[i, text[places[i] - d] - 1] += shares[i, k] * weights[d, k] / totals[k]
